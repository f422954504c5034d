//! Data in, text out. Each command's result becomes a [`View`], which has every format.

pub mod ci;
pub mod compare;
mod findings;
pub mod fleet;
mod health;
pub mod history;
pub mod html;
pub mod info;
pub mod listing;
mod markdown;
pub mod prometheus;
pub mod report;
pub mod run;
pub mod soak;
mod terminal;
mod values;
mod variants;
mod view;

pub use markdown::markdown;
pub use terminal::terminal;
pub use view::{Answer, Block, View, printable};

use std::fmt::Display;
use std::hash::Hash;

use itertools::Itertools;

use crate::analysis::ordered_groups;
use crate::device::Host;
use crate::measure::Status;
use crate::results::{Origin, Record, Side, lists};
use crate::table::{Cell, Tone};
use crate::units::{exact_percent, figure, percent};

fn right(text: impl Into<String>) -> Cell {
    Cell::Toned(Tone::Figure, text.into())
}

fn quiet(text: impl Into<String>) -> Cell {
    Cell::Toned(Tone::Quiet, text.into())
}

fn figure_cell(value: Option<f64>) -> Cell {
    value.map(figure).map(right).into()
}

/// An interval as its distance from the value or, where its ends lie unlike distances away, as those ends.
fn margin(value: f64, interval: Option<(f64, f64)>) -> String {
    const LOPSIDED: f64 = 1.25;
    match interval {
        Some((low, high)) if high > LOPSIDED * value => format!("{}–{}", figure(low), figure(high)),
        Some((_, high)) => format!("±{}", percent(high / value - 1.0)),
        None => String::new(),
    }
}

/// A ratio of speeds, such as `0.90×`.
fn times(ratio: f64) -> String {
    let decimals = if ratio < 0.1 { 3 } else { 2 };
    format!("{ratio:.decimals$}×")
}

/// When a run was made and, as far as they are known, with which version of clgauge and on which system.
pub fn source(origin: &Origin, made_with: Option<(&str, &Host)>) -> Block {
    let made_with = made_with
        .map_or(format!(". Shown by clgauge {}", env!("CARGO_PKG_VERSION")), |(version, host)| {
            format!(" with clgauge {version}, on {} with {}", host.os, host.processor)
        });
    Block::Source(format!("Measured on {}{made_with}.", origin.date()))
}

/// The dates of the first and the last of some runs.
fn period<'a>(origins: impl Iterator<Item = &'a Origin>) -> String {
    let ends = origins.minmax_by_key(|origin| &origin.run).into_option();
    match ends.map(|(first, last)| (first.date(), last.date())).unwrap_or_default() {
        (first, last) if first == last => format!("on {last}"),
        (first, last) => format!("from {first} to {last}"),
    }
}

/// The first `most` lines, and one that counts the others.
fn first_lines(mut lines: Vec<String>, most: usize, rest: &str) -> Vec<String> {
    let others = lines.split_off(most.min(lines.len())).len();
    lines.extend((others > 0).then(|| format!("and {others} more; {rest}")));
    lines
}

fn status_cell(status: Status, reason: &str) -> Cell {
    Cell::Toned(if status.is_failure() { Tone::Bad } else { Tone::Quiet }, format!("{status}: {reason}"))
}

/// A line per warning, from benchmarks that each come with one.
fn warnings<'a>(found: impl Iterator<Item = (&'a str, impl Copy + Eq + Hash + Display)>) -> Vec<String> {
    const MOST_LINES: usize = 12;
    let by_warning = by_remark(found);
    let lines =
        by_warning.iter().take(MOST_LINES).map(|(warning, ids)| format!("Warning ({ids}): {warning}"));
    let rest = by_warning.len().saturating_sub(MOST_LINES);
    lines.chain((rest > 0).then(|| format!("--format csv has {rest} more warnings"))).collect()
}

/// From benchmarks that each come with a remark: every remark once, with the first few that have it.
fn by_remark<'a, R: Copy + Eq + Hash>(found: impl Iterator<Item = (&'a str, R)>) -> Vec<(R, String)> {
    let with_ids = |alike: Vec<(&str, R)>| {
        let ids = alike.iter().map(|&(id, _)| id).collect_vec();
        (alike[0].1, abridged(&ids, 3))
    };
    ordered_groups(found, |(_, remark)| remark).into_iter().map(with_ids).collect()
}

/// The first `most` of some names, and how many more there are.
fn abridged<T: AsRef<str>>(names: &[T], most: usize) -> String {
    let shown = names.iter().take(most).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if names.len() > most { format!("{shown} and {} more", names.len() - most) } else { shown }
}

/// Such as `28 of 28 rows, at 0.48× to 0.52×`, if these `ratios` are those of most of a record's rows.
fn most_rows(record: &Record, ratios: &[f64]) -> Option<String> {
    const FEWEST: usize = 3;
    let rows = record.rows.iter().filter(|row| row.measured.is_some() && row.point.is_none()).count();
    let (lowest, highest) = ratios.iter().copied().minmax().into_option()?;
    let (count, range) = (ratios.len(), [lowest, highest].map(times).into_iter().dedup().join(" to "));
    (count >= FEWEST && 2 * count >= rows).then(|| format!("{count} of {} rows, at {range}", rows.max(count)))
}

/// The sentence that says what an answer is about.
fn drivers_and_threshold(drivers: impl Iterator<Item = String>, threshold: f64) -> String {
    let drivers = abridged(&drivers.unique().collect_vec(), 3);
    if drivers.is_empty() {
        drivers
    } else {
        format!(" That is for {drivers}, at a threshold of {}.", exact_percent(threshold))
    }
}

/// The arguments that set a driver up like `side`, with the driver's file if that was chosen.
pub fn side_arguments(side: &Side, icd: Option<&str>) -> Vec<String> {
    let options = Some(("options", side.options.as_str())).filter(|(_, options)| !options.is_empty());
    let variables = side.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let settings = options.into_iter().chain(variables).collect_vec();
    if settings.is_empty() {
        return icd.into_iter().flat_map(|icd| ["--icd".into(), icd.into()]).collect();
    }
    let settings = icd.map(|icd| ("icd", icd)).into_iter().chain(settings);
    let settings = settings.map(|(key, value)| (key.to_owned(), value.to_owned())).collect_vec();
    vec!["--side".into(), format!("new {}", lists::settings(&settings))]
}

/// A run's date, with its commit if it has one.
fn when(record: &Record) -> String {
    match record.origin.commit.as_str() {
        "" => record.origin.date(),
        commit => format!("{} (commit {commit:.12})", record.origin.date()),
    }
}
