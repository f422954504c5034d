//! One pair of a comparison in full: its rows, what may explain them, and how they were measured.

use std::iter::repeat;

use itertools::{Itertools, chain};

use super::answer;
use crate::analysis::compare::{Comparison, Design, Pair, RowComparison, Uncertainty, Verdict};
use crate::analysis::failures::Finding;
use crate::device::Device;
use crate::render::info::{property_changes, system_changes};
use crate::render::{Block, abridged, by_remark, figure_cell, right, warnings};
use crate::results::{MissingDevice, Record};
use crate::stats::median;
use crate::suite::curve_of;
use crate::table::{Cell, Table, Tone, table};
use crate::units::{counted, figure, percent};

/// Of the inconclusive rows, this many are listed: those that moved most.
const LISTED_OPEN: usize = 6;

pub fn of_pair(pair: &Pair, all_rows: bool, device: impl Fn(&Record) -> Option<Device>) -> [Block; 3] {
    let rows = pair.rows.iter().filter(|row| row.is_of_interest()).collect_vec();
    let (listed, folded) = if all_rows { (rows.clone(), Vec::new()) } else { fold(&rows, pair.design) };
    let worst_first = listed.into_iter().sorted_by(|a, b| a.worst_first(b));
    let folded = (!folded.is_empty())
        .then(|| format!("Not listed: {} (--all-rows lists them)", answer::by_verdict(folded.into_iter())));
    let (base, new) = (pair.base.latest(), pair.new.latest());
    let of_device = chain!(system_changes(base, new), property_changes(base, new, device));
    let notes = chain!(
        folded,
        reasons(&rows),
        rows.iter().filter_map(|row| Some(format!("Note on {}: {}", row.benchmark, collapse(row)?))),
        row_changes(&rows).chain(of_device).map(|change| format!("Changed: {change}")),
        warnings(rows.iter().flat_map(|row| repeat(row.benchmark.as_str()).zip(&row.warnings))),
        left_out(pair),
    );
    [Block::Table(rows_table(worst_first)), Block::List(notes.collect()), Block::Text(method(pair))]
}

/// The rows that get a line of their own, and the rest.
fn fold<'a>(rows: &[&'a RowComparison], design: Design) -> (Vec<&'a RowComparison>, Vec<&'a RowComparison>) {
    let movement = |row: &RowComparison| row.ratio.map_or(f64::INFINITY, |ratio| ratio.ln().abs());
    let is_plain = |row: &RowComparison| curve_of(&row.benchmark).is_none();
    let open = rows.iter().filter(|row| row.verdict == Verdict::Inconclusive && is_plain(row));
    let moved_most = open.k_largest_by(LISTED_OPEN, |a, b| movement(a).total_cmp(&movement(b))).collect_vec();
    rows.iter().partition(|row| {
        // Between two kinds of hardware, the ratios are all that there is to see.
        let has_ratio_only = design == Design::OtherHardware && is_plain(row);
        row.verdict.is_change()
            || row.uncertainty > Uncertainty::Open
            || has_ratio_only
            || moved_most.contains(row)
    })
}

/// A line per reason, with the rows that have it.
fn reasons(rows: &[&RowComparison]) -> Vec<String> {
    let with_reason = rows.iter().filter(|row| !row.reason.is_empty());
    let by_reason = by_remark(with_reason.map(|row| (row.benchmark.as_str(), (row.verdict, &row.reason))));
    let line = |((verdict, reason), ids)| format!("{verdict} ({ids}): {reason}");
    by_reason.into_iter().sorted().map(line).collect()
}

/// A line per change in how the rows that moved were measured, with the rows that have it.
fn row_changes(rows: &[&RowComparison]) -> impl Iterator<Item = String> {
    let moved = rows.iter().filter(|row| row.verdict.is_change() && !row.changes.is_empty());
    let by_change = by_remark(moved.map(|row| (row.benchmark.as_str(), &row.changes)));
    by_change.into_iter().map(|(changes, ids)| format!("{ids}: {}", changes.join(", ")))
}

/// How a row's measurement changed, and the variant that collapsed.
pub fn remarks(row: &RowComparison) -> Vec<String> {
    row.changes.iter().cloned().chain(collapse(row)).collect()
}

fn collapse(row: &RowComparison) -> Option<String> {
    let (worst, others) = row.collapses.split_first()?;
    let others = match others.len() {
        0 => String::new(),
        count => format!(", and {} fell far too", counted(count, "other")),
    };
    let (variant, base, new) = (&worst.variant, figure(worst.base), figure(worst.new));
    Some(format!(
        "variant {variant} went from {base} to {new} {} in the search{others}; `--variant {variant}` measures it properly",
        row.unit
    ))
}

/// A line on each entry of the `--accept` file that did nothing in a comparison.
pub fn idle_entries(comparison: &Comparison) -> Vec<String> {
    let is_fine = |row: &&RowComparison| {
        row.verdict > Verdict::Accepted
            && row.verdict != Verdict::Incomparable
            && row.uncertainty == Uncertainty::None
    };
    let mut lines = Vec::new();
    for known in &comparison.options.accepted.regressions {
        let is_named = |pair: &Pair, id| pair.new.records.iter().any(|record| known.names(record, id));
        let all = comparison.pairs.iter().flat_map(|pair| repeat(pair).zip(&pair.rows));
        let rows = all.filter(|(pair, row)| is_named(pair, &row.benchmark)).map(|it| it.1).collect_vec();
        let is_used = |it: &Finding| it.row().is_some_and(|row| known.names(it.record, &row.benchmark));
        if rows.iter().all(is_fine) && !comparison.findings.iter().any(is_used) {
            let why = if rows.is_empty() { "names no row that was compared" } else { "is no longer needed" };
            let (benchmark, reason) = (&known.benchmark, &known.reason);
            lines.push(format!("The accepted regression of {benchmark} {why} ({reason})"));
        }
    }
    for entry @ MissingDevice { device, reason } in &comparison.options.accepted.missing {
        if !comparison.findings.iter().any(|finding| entry.is_among(&finding.missing_names())) {
            lines.push(format!("The entry for the missing '{device}' is no longer needed ({reason})"));
        }
    }
    lines
}

fn left_out(pair: &Pair) -> impl Iterator<Item = String> {
    let records = pair.base.records.iter().chain(&pair.new.records);
    let misdated =
        records.map(|record| &record.origin).filter(|origin| origin.is_misdated).map(|origin| &origin.run);
    let lists = [
        ("Runs whose dates cannot be right", abridged(&misdated.unique().collect_vec(), 4)),
        ("Not selected in NEW", abridged(&pair.only_in_base, 4)),
        ("Not selected in BASE", abridged(&pair.only_in_new, 4)),
        (
            "Runners that ran one side only, and whose speeds do not count",
            abridged(&pair.unpaired_runners(), 4),
        ),
    ];
    lists.into_iter().filter(|(_, names)| !names.is_empty()).map(|(what, names)| format!("{what}: {names}"))
}

fn rows_table<'a>(rows: impl Iterator<Item = &'a RowComparison>) -> Table {
    let tone = |verdict| match verdict {
        Verdict::Broken | Verdict::Slower => Tone::Bad,
        Verdict::Fixed | Verdict::Faster => Tone::Good,
        _ => Tone::Quiet,
    };
    table! { for row in rows;
        "benchmark" => &row.benchmark,
        "base" => figure_cell(row.base),
        "new" => figure_cell(row.new),
        "unit" => row.unit,
        "ratio" => row.ratio.map(|ratio| right(format!("{ratio:.3}"))),
        "interval" => row.interval.map(|(low, high)| right(format!("{low:.3}–{high:.3}"))),
        "verdict" => Cell::Toned(tone(row.verdict), row.verdict.to_string()),
    }
}

/// How the sides were measured, and how small a change that can show.
fn method(pair: &Pair) -> String {
    let how = match pair.design {
        Design::PairedRounds => "The sides took turns in one run",
        Design::TwoRuns => "These runs were made on one runner at different times",
        Design::PairedRunners => "Several runners ran both sides",
        Design::Runners => "Each side has several runners of its own",
        Design::LoneRunner => "These runs were made on different runners, which can differ by themselves",
        Design::OtherHardware => "The hardware differs, so there are only ratios",
    };
    match median(&pair.rows.iter().filter_map(|row| row.detectable).collect_vec()) {
        Some(typical) => {
            format!("{how}. In a typical row, it takes a change of {} to be sure of one.", percent(typical))
        }
        None => format!("{how}."),
    }
}
