//! What a whole comparison comes to.

use itertools::Itertools;

use super::{Comparison, Design, Doubt, Judged, Pair, Verdict};

/// What a gate makes of a comparison.
#[derive(Clone, Debug, PartialEq)]
pub enum Gate {
    /// The data show that nothing got worse.
    Pass,
    /// Nothing is shown to be worse, but a loss could hide in some rows.
    Open,
    /// A row is slower or broken, or a device vanished.
    Regression,
    /// It cannot tell, for this reason.
    Blind(String),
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
        } else if let Some(reason) = self.blind_spot() {
            Gate::Blind(reason)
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

    pub fn open_rows(&self) -> impl Iterator<Item = &Judged> {
        self.rows().filter(|row| row.doubt > Doubt::None)
    }

    fn blind_spot(&self) -> Option<String> {
        let with = |doubt| self.rows().filter(move |row| row.doubt == doubt);
        let worst_drop = with(Doubt::LargeDrop)
            .filter_map(|row| Some((row.ratio?, row)))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        let has_a_verdict = |row: &Judged| row.interval.is_some() || row.verdict == Verdict::Accepted;
        Some(if !self.incomplete.is_empty() {
            format!("run {} is incomplete", self.incomplete.iter().join(", "))
        } else if let Some(row) = with(Doubt::OurFault).next() {
            format!("clgauge itself failed in {}, which is no fault of the driver", row.benchmark)
        } else if self.pairs.iter().all(|pair| pair.design == Design::OtherHardware) {
            "the sides have no hardware in common (if they do, name it with --same-hardware)".into()
        } else if let Some(gone) = self.vanished.iter().find(|gone| gone.accepted.is_none()) {
            gone.what.clone()
        } else if let Some(row) = self.pairs.iter().find_map(mostly_unjudged) {
            row.reason.clone()
        } else if let Some((ratio, row)) = worst_drop {
            format!(
                "{} fell to {ratio:.2}× its base, and the data neither confirm nor explain that",
                row.benchmark
            )
        } else if !self.rows().any(has_a_verdict) {
            "no benchmark has comparable values on both sides".into()
        } else {
            return None;
        })
    }
}

/// If most of a pair's rows are open without so much as an interval, one of those.
fn mostly_unjudged<'a>(pair: &'a Pair) -> Option<&'a Judged> {
    let unjudged = pair
        .rows
        .iter()
        .filter(|row| row.verdict == Verdict::Inconclusive && row.interval.is_none())
        .collect_vec();
    let judged = pair.rows.iter().filter(|row| row.interval.is_some()).count();
    unjudged.first().copied().filter(|_| unjudged.len() >= judged)
}
