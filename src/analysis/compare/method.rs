//! The two ways from some values to an interval. All values are logarithms of speeds.

use itertools::Itertools;

use crate::stats::{Estimate, order_margin};

/// Values that agree better than this do so by luck, or by a coarse clock.
const LEAST_NOISE: f64 = 0.002;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// What both allow.
    pub fn and(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    /// What either allows.
    pub fn or(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }
}

#[derive(Clone, Copy)]
pub struct Method {
    pub statistic: Statistic,
    /// The chance, at most, that an end of the interval is wrong.
    pub risk: f64,
}

#[derive(Clone, Copy)]
pub enum Statistic {
    /// Student's t. It is the narrower, but a very slow round widens it at both ends.
    Student,
    /// The range of the values, and a margin for BASE's noise. A slower round of NEW cannot raise its ends.
    Range,
}

/// The values of two sides.
#[derive(Clone, Copy)]
pub enum Samples<'a> {
    Paired { differences: &'a [f64], base: &'a [f64] },
    Separate { base: &'a [f64], new: &'a [f64] },
}

type Estimator = fn(&[f64]) -> Option<Estimate>;

impl Method {
    /// All values together make the most of steady ones, and trimmed ones are not upset by a wild one.
    /// Each way gets half of the risk, so whichever end is tighter may be taken.
    pub fn interval(self, samples: Samples) -> Option<Interval> {
        [false, true].into_iter().filter_map(|trims| self.half(samples, trims)).reduce(Interval::and)
    }

    /// The interval at half of the risk, from all values or without the highest and the lowest fifth.
    pub fn half(self, samples: Samples, trims: bool) -> Option<Interval> {
        let estimator: Estimator = if trims { Estimate::of_trimmed_mean } else { Estimate::of_mean };
        let estimate = match (self.statistic, samples) {
            (Statistic::Range, _) => return range_interval(samples, estimator, trims, self.risk / 2.0),
            (_, Samples::Paired { differences, .. }) => estimator(differences)?,
            (_, Samples::Separate { base, new }) => estimator(new)?.minus(estimator(base)?),
        };
        let margin = estimate.margin(self.risk);
        Some(Interval { low: estimate.centre - margin, high: estimate.centre + margin })
    }
}

fn range_interval(samples: Samples, estimator: Estimator, trims: bool, risk: f64) -> Option<Interval> {
    // So many values on one side of the truth are rare whatever their distribution (Hoeffding's bound).
    let enough = |count: f64| (count / 2.0 + (-risk.ln() * count / 2.0).sqrt()).ceil() as usize;
    let rank = |count: usize| if trims { enough(count as f64).min(count - count / 5) } else { count };
    let range = |values: &[f64]| {
        let (sorted, rank) =
            (values.iter().sorted_by(|a, b| a.total_cmp(b)).collect_vec(), rank(values.len()));
        (rank > 1).then(|| Interval { low: *sorted[values.len() - rank], high: *sorted[rank - 1] })
    };
    let (range, base, count) = match samples {
        Samples::Paired { differences, base } => (range(differences)?, base, differences.len()),
        Samples::Separate { base, new } => {
            let (before, after) = (range(base)?, range(new)?);
            let range = Interval { low: after.low - before.high, high: after.high - before.low };
            (range, base, base.len().min(new.len()))
        }
    };
    // A difference has the noise of two values.
    let of_base = estimator(base)?;
    let noise = (of_base.error * (2.0 * base.len() as f64).sqrt()).max(LEAST_NOISE);
    let margin = noise * order_margin(rank(count), count, of_base.freedom, risk);
    Some(Interval { low: range.low - margin, high: range.high + margin })
}
