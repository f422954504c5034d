//! What a whole comparison comes to.

use super::{Comparison, Design, Pair, RowComparison, Uncertainty, Verdict};
use crate::analysis::failures::Gate;

impl Comparison<'_> {
    pub fn gate(&self) -> Gate {
        match Gate::of(&self.findings, self.rows().any(|row| row.verdict.is_regression())) {
            Gate::Regression => Gate::Regression,
            _ if self.pairs.iter().all(|pair| pair.design == Design::OtherHardware) => Gate::Undecidable(
                "the sides have no hardware in common (if they do, name it with --same-hardware)".into(),
            ),
            Gate::Pass if let Some(reason) = self.why_undecidable() => Gate::Undecidable(reason),
            Gate::Pass if self.open_rows().next().is_some() => Gate::Open,
            gate => gate,
        }
    }

    pub fn open_rows(&self) -> impl Iterator<Item = &RowComparison> {
        self.rows().filter(|row| row.uncertainty > Uncertainty::None)
    }

    fn why_undecidable(&self) -> Option<String> {
        let drops = self.rows().filter(|row| row.uncertainty == Uncertainty::LargeDrop);
        let worst_drop = drops.filter_map(|row| Some((row.ratio?, row))).min_by(|a, b| a.0.total_cmp(&b.0));
        let worst_drop = worst_drop.map(|(ratio, RowComparison { benchmark, .. })| {
            format!("{benchmark} fell to {ratio:.2}× its base, and the data neither confirm nor explain that")
        });
        let has_a_verdict = |row: &RowComparison| row.interval.is_some() || row.verdict == Verdict::Accepted;
        let no_values = !self.rows().any(has_a_verdict);
        (self.pairs.iter().find_map(mostly_unjudged).or(worst_drop))
            .or(no_values.then(|| "no benchmark has comparable values on both sides".into()))
    }
}

/// If most of a pair's rows are open without so much as an interval, the reason of one.
fn mostly_unjudged(pair: &Pair) -> Option<String> {
    let unjudged =
        pair.rows.iter().filter(|row| row.verdict == Verdict::Inconclusive && row.interval.is_none());
    let judged = pair.rows.iter().filter(|row| row.interval.is_some()).count();
    unjudged.clone().next().filter(|_| unjudged.count() >= judged).map(|row| row.reason.clone())
}
