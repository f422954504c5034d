//! The result of comparing one benchmark.

use std::cmp::Ordering;

use strum::Display;

use super::remarks::Collapse;
use crate::suite::benchmark_of;
use crate::units::Unit;

/// What became of a benchmark, worst first.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// It fails, and its base does not excuse that.
    Broken,
    /// The rounds show a loss beyond the threshold, which chance does not explain.
    Slower,
    /// It is broken or may be slower, but no more than the user has accepted.
    Accepted,
    Fixed,
    /// The same for a gain.
    Faster,
    /// The data show neither a change nor its absence.
    Inconclusive,
    /// The whole interval lies within the threshold.
    Equivalent,
    /// The two values do not mean the same, or neither side has one.
    Incomparable,
}

impl Verdict {
    pub fn is_regression(self) -> bool {
        matches!(self, Self::Broken | Self::Slower)
    }

    pub fn is_change(self) -> bool {
        self < Self::Inconclusive
    }
}

/// What the data of a row leave open about a loss, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Uncertainty {
    /// Nothing, or only whether it is faster.
    None,
    /// A loss beyond the threshold could hide in it.
    Open,
    /// It looks like a large drop, and nothing explains that.
    LargeDrop,
}

/// One benchmark on both sides.
#[derive(Clone, Debug, PartialEq)]
pub struct RowComparison {
    pub benchmark: String,
    pub unit: Unit,
    pub base: Option<f64>,
    pub new: Option<f64>,
    /// Above 1 where NEW is better, for latencies too.
    pub ratio: Option<f64>,
    pub interval: Option<(f64, f64)>,
    /// The smallest change that these data could have shown, as a share.
    pub detectable: Option<f64>,
    /// Changes below this share do not matter in this row.
    pub threshold: f64,
    pub verdict: Verdict,
    pub uncertainty: Uncertainty,
    /// Its cause or, if it is inconclusive, what would settle it.
    pub reason: String,
    /// How the measurement itself changed, which may explain the verdict.
    pub changes: Vec<String>,
    pub warnings: Vec<String>,
    pub broken_variant: Option<String>,
    /// If it is slower on some runners only, those. Its figures are then those of the first.
    pub slow_runners: Vec<String>,
    /// The variants that fell far in the search, the worst first.
    pub collapses: Vec<Collapse>,
    /// If it is inconclusive and does not look like a loss, about how many rounds in all would settle it.
    pub(super) rounds_needed: Option<f64>,
}

impl RowComparison {
    /// A row that neither side can run is not, unless it has a verdict all the same.
    pub fn is_of_interest(&self) -> bool {
        self.base.or(self.new).is_some() || self.verdict != Verdict::Incomparable
    }

    pub fn worst_first(&self, other: &Self) -> Ordering {
        self.verdict
            .cmp(&other.verdict)
            .then(self.ratio.unwrap_or(0.0).total_cmp(&other.ratio.unwrap_or(0.0)))
    }

    /// Whether it measures one pinned variant, and not the best that the benchmark has.
    pub fn is_pinned(&self) -> bool {
        benchmark_of(&self.benchmark) != self.benchmark
    }
}
