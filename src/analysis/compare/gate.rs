//! What a whole comparison comes to.

use strum::Display;

use super::{Comparison, Design, Pair, RowComparison, Uncertainty, Verdict};

/// What a gate makes of a comparison.
#[derive(Clone, Debug, PartialEq)]
pub enum Gate {
    /// The data show that nothing got worse.
    Pass,
    /// Nothing is shown to be worse, but a loss could hide in some rows.
    Open,
    /// A row is slower or broken, or a device vanished.
    Regression,
    Undecidable(Undecidable),
}

/// Why a gate cannot tell.
#[derive(Clone, Debug, Display, PartialEq)]
pub enum Undecidable {
    #[strum(to_string = "run {0} is incomplete")]
    IncompleteRuns(String),
    #[strum(to_string = "clgauge itself failed in {benchmark}, which is no fault of the driver")]
    InternalError { benchmark: String },
    #[strum(to_string = "the sides have no hardware in common (if they do, name it with --same-hardware)")]
    NoCommonHardware,
    #[strum(to_string = "{0}")]
    Vanished(String),
    #[strum(to_string = "{reason}")]
    TooFewIntervals { reason: String },
    #[strum(
        to_string = "{benchmark} fell to {ratio:.2}× its base, and the data neither confirm nor explain that"
    )]
    LargeDrop { benchmark: String, ratio: f64 },
    #[strum(to_string = "no benchmark has comparable values on both sides")]
    NoValues,
}

impl Gate {
    pub fn passes(&self) -> bool {
        matches!(self, Self::Pass | Self::Open)
    }
}

impl Comparison<'_> {
    pub fn gate(&self) -> Gate {
        let lost_a_device = self.vanished.iter().any(|gone| gone.verdict() == Verdict::Broken);
        if lost_a_device || self.has_a_worse_row() {
            Gate::Regression
        } else if let Some(reason) = self.why_undecidable() {
            Gate::Undecidable(reason)
        } else if self.open_rows().next().is_some() {
            Gate::Open
        } else {
            Gate::Pass
        }
    }

    /// Whether a row is slower or broken.
    pub fn has_a_worse_row(&self) -> bool {
        self.rows().any(|row| row.verdict.is_regression())
    }

    pub fn open_rows(&self) -> impl Iterator<Item = &RowComparison> {
        self.rows().filter(|row| row.uncertainty > Uncertainty::None)
    }

    fn why_undecidable(&self) -> Option<Undecidable> {
        let with = |uncertainty| self.rows().filter(move |row| row.uncertainty == uncertainty);
        let worst_drop = with(Uncertainty::LargeDrop)
            .filter_map(|row| Some((row.ratio?, row)))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        let has_a_verdict = |row: &RowComparison| row.interval.is_some() || row.verdict == Verdict::Accepted;
        Some(if !self.incomplete.is_empty() {
            Undecidable::IncompleteRuns(self.incomplete.join(", "))
        } else if let Some(row) = with(Uncertainty::InternalError).next() {
            Undecidable::InternalError { benchmark: row.benchmark.clone() }
        } else if self.pairs.iter().all(|pair| pair.design == Design::OtherHardware) {
            Undecidable::NoCommonHardware
        } else if let Some(gone) = self.vanished.iter().find(|gone| gone.accepted.is_none()) {
            Undecidable::Vanished(gone.what.clone())
        } else if let Some(row) = self.pairs.iter().find_map(mostly_unjudged) {
            Undecidable::TooFewIntervals { reason: row.reason.clone() }
        } else if let Some((ratio, row)) = worst_drop {
            Undecidable::LargeDrop { benchmark: row.benchmark.clone(), ratio }
        } else if !self.rows().any(has_a_verdict) {
            Undecidable::NoValues
        } else {
            return None;
        })
    }
}

/// If most of a pair's rows are open without so much as an interval, one of those.
fn mostly_unjudged<'a>(pair: &'a Pair) -> Option<&'a RowComparison> {
    let unjudged =
        pair.rows.iter().filter(|row| row.verdict == Verdict::Inconclusive && row.interval.is_none());
    let judged = pair.rows.iter().filter(|row| row.interval.is_some()).count();
    unjudged.clone().next().filter(|_| unjudged.count() >= judged)
}
