//! The result of `clgauge compare`: the answer, what changed, then what may explain it.

mod answer;
mod data;
pub(super) mod details;

use itertools::Itertools;

pub use answer::answer;

use super::{Block, View};
use crate::analysis::compare::{Comparison, Gate, Pair, Undecidable, Vanished};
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
    let gate = comparison.gate();
    let is_the_answer = |gone: &Vanished| gate == Gate::Undecidable(Undecidable::Vanished(gone.what.clone()));
    let vanished = comparison.vanished.iter().filter(|gone| !is_the_answer(gone)).map(Vanished::to_string);
    let mut overview = vec![Block::List(vanished.chain(comparison.idle_entries()).collect())];
    let mut details = Vec::new();
    let is_worse = |pair: &Pair| pair.rows.iter().any(|row| row.verdict.is_regression());
    for pair in comparison.pairs.iter().sorted_by_key(|pair| !is_worse(pair)) {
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
    View { answer: Some(answer(comparison)), overview, details, data: data::table(comparison) }
}
