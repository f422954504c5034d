//! The result of `clgauge compare`: the answer, what changed, then what may explain it.

mod answer;
mod bug_report;
mod data;
pub(super) mod details;

pub use answer::answer;

use super::{Block, View, findings};
use crate::analysis::compare::Comparison;
use crate::device::Device;
use crate::results::Record;
use crate::suite::Suite;

/// The comparison, with unchanged rows folded into a count unless `all_rows` is set.
///
/// `device` gives a record's saved properties, if they are still there.
pub fn view(
    comparison: &Comparison,
    all_rows: bool,
    suite: &Suite,
    device: impl Fn(&Record) -> Option<Device>,
) -> View {
    let answer = answer(comparison);
    let found = findings::lines(&comparison.findings, &answer.text);
    let mut overview = vec![Block::List([found, details::idle_entries(comparison)].concat())];
    let mut details = Vec::new();
    for pair in answer::worse_first(comparison) {
        overview.extend([Block::Heading(pair.title()), Block::List(answer::overview(pair, suite))]);
        if comparison.pairs.len() > 1 {
            details.push(Block::Heading(format!("Rows of {}", pair.title())));
        }
        details.extend(details::of_pair(pair, all_rows, &device));
    }
    if !comparison.unmatched.is_empty() {
        // Without any pair, this is what explains the answer.
        let section = if comparison.pairs.is_empty() { &mut overview } else { &mut details };
        section.extend([Block::Heading("Not compared".into()), Block::List(comparison.unmatched.clone())]);
    }
    details
        .extend(bug_report::command(comparison).map(|command| Block::Command("For a bug report", command)));
    View { answer: Some(answer), overview, details, data: data::table(comparison) }
}
