//! `summary.csv`: a row per device and benchmark. This file writes it.

mod draft;
mod read;
#[cfg(test)]
mod tests;

use itertools::Itertools;

pub use draft::Draft;
pub use read::read;

use super::format::FORMAT;
use super::lists::{pairs, settings, texts};
use super::{Measured, Record, Round, Row, UserKernel, sensed};
use crate::table::{Cell, Table, rounded};

/// The columns by which the header is found.
pub const MARKS: &[&str] = &["benchmark", "status", "format"];

/// What one line of the file is made from.
#[derive(Clone, Copy)]
struct Source<'a> {
    record: &'a Record,
    row: &'a Row,
    measured: Option<&'a Measured>,
    rounds: &'a [Round],
    user: Option<&'a UserKernel>,
    run_rows: usize,
    /// These cells are the same in all of a record's rows.
    sensed: &'a [Cell],
}

impl<'a> Source<'a> {
    fn new(record: &'a Record, row: &'a Row, sensed: &'a [Cell], run_rows: usize) -> Self {
        let measured = row.measured.as_ref();
        let rounds = measured.map_or(&[][..], |measured| &measured.rounds);
        Self { record, row, measured, rounds, user: row.user.as_deref(), run_rows, sensed }
    }
}

type Column = (&'static str, fn(Source) -> Cell);

#[rustfmt::skip]
const COLUMNS: &[Column] = &[
    ("benchmark", |of| of.row.benchmark.as_str().into()),
    ("value", |of| of.measured.map(|m| m.value).into()),
    ("unit", |of| of.row.unit.to_string().into()),
    ("ci_low", |of| of.measured.and_then(|m| m.interval).map(|(low, _)| low).into()),
    ("ci_high", |of| of.measured.and_then(|m| m.interval).map(|(_, high)| high).into()),
    ("status", |of| of.row.status.to_string().into()),
    ("reason", |of| texts(&of.row.notes).into()),
    ("variant", |of| of.measured.map(|m| &m.variant).into()),
    ("rounds", |of| of.rounds.len().into()),
    ("clock", |of| of.measured.map(|m| m.clock.to_string()).into()),
    ("device", |of| of.record.identity.device.as_str().into()),
    ("hardware", |of| of.record.identity.hardware.as_str().into()),
    ("platform", |of| of.record.identity.platform.as_str().into()),
    ("driver", |of| of.record.identity.driver.as_str().into()),
    ("runner", |of| of.record.origin.runner.as_str().into()),
    ("run", |of| of.record.origin.run.as_str().into()),
    ("format", |_| FORMAT.into()),
    ("samples", |of| of.measured.map(|m| m.samples.count).into()),
    ("min", |of| of.measured.map(|m| m.samples.min).into()),
    ("median", |of| of.measured.map(|m| m.samples.median).into()),
    ("mean", |of| of.measured.map(|m| m.samples.mean).into()),
    ("stddev", |of| of.measured.and_then(|m| m.samples.stddev).into()),
    ("max", |of| of.measured.map(|m| m.samples.max).into()),
    ("round_values", |of| by_round(of.rounds, |round| Some(round.value))),
    ("round_controls", |of| by_round(of.rounds, |round| round.control)),
    ("working_set", |of| of.measured.and_then(|m| m.working_set).into()),
    ("may_fit_cache", |of| of.measured.map(|m| m.may_fit_cache).into()),
    ("point", |of| of.row.point.map(with_all_digits).into()),
    ("pilots", |of| of.measured.map(pilots).into()),
    ("failed_variants", |of| pairs(of.row.failed_variants.iter().cloned()).into()),
    ("revision", |of| of.row.revision.into()),
    ("device_type", |of| of.record.identity.kind.to_string().into()),
    ("icd", |of| of.record.identity.icd.as_str().into()),
    ("ordinal", |of| of.record.identity.ordinal.into()),
    ("device_index", |of| of.record.index.into()),
    ("run_rows", |of| of.run_rows.into()),
    ("tags", |of| settings(&of.record.origin.tags).into()),
    ("commit", |of| of.record.origin.commit.as_str().into()),
    ("machine", |of| of.record.origin.machine.as_str().into()),
    ("hardware_aliases", |of| texts(&of.record.identity.aliases).into()),
    ("unselected", |of| texts(&of.record.origin.unselected).into()),
    ("lost_drivers", |of| texts(&of.record.origin.lost_drivers).into()),
    ("time", |of| of.record.origin.started().map(|time| time.to_string()).into()),
    ("side", |of| of.record.side.name.as_str().into()),
    ("options", |of| of.record.side.options.as_str().into()),
    ("variables", |of| settings(&of.record.side.variables).into()),
    ("adaptive", |of| of.record.origin.adaptive.into()),
    ("lost_rounds", |of| pairs(of.row.lost_rounds.iter().copied()).into()),
    ("control_revision", |of| of.record.origin.control_revision.into()),
    ("memory_budget", |of| of.record.origin.memory_budget.into()),
    ("granted_bytes", |of| of.measured.and_then(|m| m.granted_bytes).into()),
    ("limit", |of| of.measured.and_then(|m| m.limit.as_ref()).map(|limit| limit.value).into()),
    ("limit_basis", |of| of.measured.and_then(|m| m.limit.as_ref()).map(|limit| &limit.basis).into()),
    ("limit_mhz", |of| of.measured.and_then(|m| m.limit.as_ref()?.megahertz).into()),
    ("round_mhz", |of| of.sensed[0].clone()),
    ("round_memory_mhz", |of| of.sensed[1].clone()),
    ("round_watts", |of| of.sensed[2].clone()),
    ("round_power_limit", |of| of.sensed[3].clone()),
    ("round_celsius", |of| of.sensed[4].clone()),
    ("round_throttles", |of| of.sensed[5].clone()),
    ("fingerprint", |of| of.row.fingerprint().into()),
    ("checked_against", |of| of.user.map(|user| &user.checked_against).into()),
    ("variants", |of| of.user.map(|user| user.variants).into()),
    ("private_bytes", |of| of.user.and_then(|user| user.footprint.private_bytes).into()),
    ("local_bytes", |of| of.user.and_then(|user| user.footprint.local_bytes).into()),
    ("intensity", |of| of.user.and_then(|user| user.roofline).map(|roofline| roofline.intensity).into()),
    ("peak_arithmetic", |of| of.user.and_then(|user| user.roofline).map(|roofline| roofline.arithmetic).into()),
    ("peak_memory", |of| of.user.and_then(|user| user.roofline).map(|roofline| roofline.memory).into()),
    // This one stays last. It is never empty, so it shows a cut anywhere in the line.
    ("complete", |of| of.record.origin.complete.into()),
];

pub fn summary_table(records: &[Record]) -> Table {
    let run_rows =
        records.iter().map(|record| (&record.origin.run, record.rows.len())).into_grouping_map().sum();
    let sensed = records.iter().map(|record| sensed::by_round(&record.sensed)).collect_vec();
    let rows = records.iter().zip(&sensed).flat_map(|of| of.0.rows.iter().map(move |row| (of, row)));
    let sources =
        rows.map(|((record, sensed), row)| Source::new(record, row, sensed, run_rows[&record.origin.run]));
    Table::of(COLUMNS, sources)
}

fn by_round(rounds: &[Round], number: fn(&Round) -> Option<f64>) -> Cell {
    pairs(rounds.iter().filter_map(|round| Some((round.number, rounded(number(round)?))))).into()
}

fn pilots(measured: &Measured) -> String {
    pairs(measured.pilots.iter().map(|(variant, value)| (variant, rounded(*value))))
}

/// A point may be a size, which six digits would not hold.
fn with_all_digits(point: f64) -> Cell {
    if point.fract() == 0.0 { Cell::Integer(point as u64) } else { point.into() }
}
