//! The result of `clgauge compare`: the answer, what changed, then what may explain it.

mod answer;
mod data;

use itertools::Itertools;

pub use answer::answer;

use super::{Block, View, abridged, by_remark, figure_cell, info, right, side_arguments, warnings};
use crate::analysis::catalogue::{self, Finding};
use crate::analysis::compare::{Comparison, Design, Doubt, Judged, Pair, Vanished, Verdict};
use crate::device::Device;
use crate::results::Record;
use crate::stats::median;
use crate::suite::{Suite, curve_of, family_of, has_kernel};
use crate::table::{Cell, Table, Tone, table};
use crate::units::{counted, figure, percent};

/// Of the inconclusive rows, this many are listed: those that moved most.
const LISTED_OPEN: usize = 6;

/// How the heading above one of several pairs' tables starts.
pub(super) const ROWS_OF: &str = "Rows of";

/// The properties whose change can move a result.
const TELLING_PROPERTIES: &[&str] = &[
    "CL_DEVICE_MAX_COMPUTE_UNITS",
    "CL_DEVICE_MAX_CLOCK_FREQUENCY",
    "CL_DEVICE_MAX_WORK_GROUP_SIZE",
    "CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE",
    "CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT",
    "CL_DEVICE_MAX_MEM_ALLOC_SIZE",
    "CL_DEVICE_GLOBAL_MEM_CACHE_SIZE",
    "CL_DEVICE_LOCAL_MEM_SIZE",
    "CL_DEVICE_LOCAL_MEM_TYPE",
    "CL_DEVICE_ERROR_CORRECTION_SUPPORT",
    "CL_DEVICE_HOST_UNIFIED_MEMORY",
    "CL_DEVICE_SINGLE_FP_CONFIG",
    "CL_DEVICE_OPENCL_C_VERSION",
    "CL_DEVICE_EXTENSIONS",
];

/// The comparison, with unchanged rows folded into a count unless `all_rows` is set.
///
/// `device` gives a record's saved properties, if they are still there.
pub fn view(
    comparison: &Comparison,
    all_rows: bool,
    suite: &Suite,
    device: impl Fn(&Record) -> Option<Device>,
) -> View {
    let (tone, sentence) = answer(comparison);
    let untold = comparison.vanished.iter().map(missing).filter(|line| !sentence.contains(line));
    let notices = untold.chain(comparison.idle_entries()).collect();
    let mut document = vec![Block::Answer(tone, sentence), Block::List(notices)];
    let is_worse = |pair: &Pair| pair.rows.iter().any(|row| row.verdict.is_regression());
    let worst_first = comparison.pairs.iter().sorted_by_key(|pair| !is_worse(pair)).collect_vec();
    for pair in &worst_first {
        document.extend([Block::Heading(title(pair)), Block::List(answer::overview(pair, suite))]);
    }
    for pair in &worst_first {
        if worst_first.len() > 1 {
            document.push(Block::Heading(format!("{ROWS_OF} {}", title(pair))));
        }
        document.extend(details(pair, all_rows, &device));
    }
    if !comparison.unmatched.is_empty() {
        document.extend([Block::Heading("Not compared".into()), Block::List(comparison.unmatched.clone())]);
    }
    View { document, data: data::table(comparison) }
}

/// A line on a device that NEW lacks.
pub fn missing(gone: &Vanished) -> String {
    match &gone.accepted {
        Some(reason) => format!("{} (accepted: {reason})", gone.what),
        None => gone.what.clone(),
    }
}

pub fn title(pair: &Pair) -> String {
    match pair.design {
        Design::OtherHardware => format!("{} → {}", pair.base.title(), pair.new.title()),
        _ => format!("{} → {}", pair.base.title(), pair.new.label),
    }
}

/// A row that neither side can run is not, unless it has a verdict all the same.
fn is_of_interest(row: &Judged) -> bool {
    row.base.or(row.new).is_some() || row.verdict != Verdict::Incomparable
}

pub(super) fn details(pair: &Pair, all_rows: bool, device: impl Fn(&Record) -> Option<Device>) -> [Block; 3] {
    let rows = pair.rows.iter().filter(|row| is_of_interest(row)).collect_vec();
    let (listed, folded) = if all_rows { (rows.clone(), Vec::new()) } else { fold(&rows, pair.design) };
    let worst_first = listed.into_iter().sorted_by(|a, b| {
        a.verdict.cmp(&b.verdict).then(a.ratio.unwrap_or(0.0).total_cmp(&b.ratio.unwrap_or(0.0)))
    });
    let folded = (!folded.is_empty())
        .then(|| format!("Not listed: {} (--all-rows lists them)", answer::by_verdict(folded.into_iter())));
    let of_device = property_changes(pair.base.latest(), pair.new.latest(), device);
    let notes = folded
        .into_iter()
        .chain(reasons(&rows))
        .chain(rows.iter().filter_map(|row| Some(format!("Note on {}: {}", row.benchmark, collapse(row)?))))
        .chain(row_changes(&rows).chain(of_device).map(|change| format!("Changed: {change}")))
        .chain(warnings(
            rows.iter().flat_map(|row| {
                row.warnings.iter().map(|warning| (row.benchmark.as_str(), warning.as_str()))
            }),
        ))
        .chain(left_out(pair))
        .chain(export_commands(pair, &rows));
    [Block::Table(rows_table(worst_first)), Block::List(notes.collect()), Block::Text(method(pair))]
}

/// The rows that get a line of their own, and the rest.
fn fold<'a>(rows: &[&'a Judged], design: Design) -> (Vec<&'a Judged>, Vec<&'a Judged>) {
    let movement = |row: &Judged| row.ratio.map_or(f64::INFINITY, |ratio| ratio.ln().abs());
    let is_plain = |row: &Judged| curve_of(&row.benchmark).is_none();
    let open = rows.iter().filter(|row| row.verdict == Verdict::Inconclusive && is_plain(row));
    let moved_most = open.k_largest_by(LISTED_OPEN, |a, b| movement(a).total_cmp(&movement(b))).collect_vec();
    rows.iter().partition(|row| {
        // Between two kinds of hardware, the ratios are all that there is to see.
        let has_ratio_only = design == Design::OtherHardware && is_plain(row);
        row.verdict.is_change() || row.doubt > Doubt::Open || has_ratio_only || moved_most.contains(row)
    })
}

/// A line per reason, with the rows that have it.
fn reasons(rows: &[&Judged]) -> Vec<String> {
    let with_reason = rows.iter().filter(|row| !row.reason.is_empty());
    let by_reason = by_remark(with_reason.map(|row| (row.benchmark.as_str(), (row.verdict, &row.reason))));
    let line = |((verdict, reason), ids)| format!("{verdict} ({ids}): {reason}");
    by_reason.into_iter().sorted().map(line).collect()
}

/// A line per change in how the rows that moved were measured, with the rows that have it.
fn row_changes(rows: &[&Judged]) -> impl Iterator<Item = String> {
    let moved = rows.iter().filter(|row| row.verdict.is_change() && !row.changes.is_empty());
    let by_change = by_remark(moved.map(|row| (row.benchmark.as_str(), &row.changes)));
    by_change.into_iter().map(|(changes, ids)| format!("{ids}: {}", changes.join(", ")))
}

/// How a row's measurement changed, and the variant that collapsed.
pub fn remarks(row: &Judged) -> Vec<String> {
    row.changes.iter().cloned().chain(collapse(row)).collect()
}

fn collapse(row: &Judged) -> Option<String> {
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

/// For each row that got worse, the command that writes its kernel out as NEW built it.
fn export_commands(pair: &Pair, rows: &[&Judged]) -> impl Iterator<Item = String> {
    let (base, new) = (pair.base.latest(), pair.new.latest());
    let icd = new.identity.icd.as_str();
    let was_chosen = new.side.name == icd || !new.side.name.is_empty() && base.identity.icd != icd;
    let side = side_arguments(&new.side, was_chosen.then_some(icd));
    let worse = rows.iter().filter(|row| row.verdict.is_regression() && has_kernel(&row.benchmark));
    worse
        .unique_by(|row| curve_of(&row.benchmark).unwrap_or(&row.benchmark))
        .sorted_by_key(|row| row.verdict)
        .map(move |row| {
            let variant = row.broken_variant.iter().filter(|_| !row.is_pinned());
            let words = [&row.benchmark[..]].into_iter().chain(variant.flat_map(|name| ["--variant", name]));
            let words = shlex::try_join(words.chain(side.iter().map(String::as_str))).unwrap_or_default();
            let manifest = if family_of(&row.benchmark) == "user" { " --kernels MANIFEST" } else { "" };
            let folder = row.benchmark.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
            format!("For a bug report: clgauge export {words}{manifest} --out {folder}")
        })
}

fn left_out(pair: &Pair) -> impl Iterator<Item = String> {
    let line = |what: &str, names: String| (!names.is_empty()).then(|| format!("{what}: {names}"));
    let lines = [
        line("Not selected in NEW", abridged(&pair.only_in_base, 4)),
        line("Not selected in BASE", abridged(&pair.only_in_new, 4)),
        line(
            "Runners that ran one side only, and whose speeds do not count",
            abridged(&pair.unpaired_runners(), 4),
        ),
    ];
    lines.into_iter().flatten()
}

fn rows_table<'a>(rows: impl Iterator<Item = &'a Judged>) -> Table {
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

/// How the clocks and the properties that can move a result differ between two records' devices.
pub(super) fn property_changes(
    base: &Record,
    new: &Record,
    device: impl Fn(&Record) -> Option<Device>,
) -> Vec<String> {
    let sensed = super::health::changes(base, new);
    let Some((base, new)) = device(base).zip(device(new)) else { return sensed };
    let differences = catalogue::differences(&base.limits.properties, &new.limits.properties);
    let lines = differences.filter(|(query, ..)| TELLING_PROPERTIES.contains(&query.1)).map(
        |(query, before, after)| match after {
            Finding::Value(after) => format!(
                "{} {} → {}",
                query.1,
                info::readable(query.2, before),
                info::readable(query.2, &after)
            ),
            change => format!("{} {}", query.1, info::describe(&change, ToString::to_string, 4)),
        },
    );
    sensed.into_iter().chain(lines).collect()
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
