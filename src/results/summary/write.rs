//! The columns of `summary.csv`.

use itertools::Itertools;

use crate::results::format::FORMAT;
use crate::results::lists::{pairs, settings, texts};
use crate::results::{Measured, Record, Row};
use crate::sensors::SensorReading;
use crate::table::{Cell, Table, rounded, table};

pub fn summary_table(records: &[Record]) -> Table {
    let run_rows =
        records.iter().map(|record| (&record.origin.run, record.rows.len())).into_grouping_map().sum();
    let mut table = lines(&Record::default(), &[], 0);
    for record in records {
        table.rows.extend(lines(record, &record.rows, run_rows[&record.origin.run]).rows);
    }
    table
}

/// The lines of some of a record's rows. Its whole run has `run_rows`.
pub(super) fn lines(record: &Record, rows: &[Row], run_rows: usize) -> Table {
    let Record { origin, identity, side, sensed, .. } = record;
    let sensor = |number: fn(&SensorReading) -> Option<f64>| {
        by_round(sensed.iter().map(|(round, sensed)| (*round, number(sensed))))
    };
    let (mhz, memory_mhz) = (sensor(|sensed| sensed.megahertz), sensor(|sensed| sensed.memory_megahertz));
    let (watts, power_limit) = (sensor(|sensed| sensed.watts), sensor(|sensed| sensed.power_limit));
    let celsius = sensor(|sensed| sensed.celsius);
    let throttles =
        pairs(sensed.iter().flat_map(|(round, sensed)| sensed.throttles.iter().map(move |why| (round, why))));
    let rows = rows.iter().map(|row| (row, row.measured.as_ref(), row.user.as_deref()));
    table! { for (row, measured, user) in rows;
        "benchmark" => &row.benchmark,
        "value" => measured.map(|measured| measured.value),
        "unit" => row.unit,
        "ci_low" => measured.and_then(|measured| measured.interval).map(|(low, _)| low),
        "ci_high" => measured.and_then(|measured| measured.interval).map(|(_, high)| high),
        "status" => row.status.to_string(),
        "reason" => texts(&row.notes),
        "variant" => measured.map(|measured| &measured.variant),
        "rounds" => row.rounds().len(),
        "clock" => measured.map(|measured| measured.clock.to_string()),
        "device" => &identity.device,
        "hardware" => &identity.hardware,
        "platform" => &identity.platform,
        "driver" => &identity.driver,
        "runner" => &origin.runner,
        "run" => &origin.run,
        "format" => FORMAT,
        "samples" => measured.map(|measured| measured.samples.count),
        "min" => measured.map(|measured| measured.samples.min),
        "median" => measured.map(|measured| measured.samples.median),
        "mean" => measured.map(|measured| measured.samples.mean),
        "stddev" => measured.and_then(|measured| measured.samples.stddev),
        "max" => measured.map(|measured| measured.samples.max),
        "round_values" => by_round(row.rounds().iter().map(|round| (round.number, Some(round.value)))),
        "round_controls" => by_round(row.rounds().iter().map(|round| (round.number, round.control))),
        "working_set" => measured.and_then(|measured| measured.working_set),
        "may_fit_cache" => measured.map(|measured| measured.may_fit_cache),
        "point" => row.point.map(with_all_digits),
        "pilots" => measured.map(pilots),
        "failed_variants" => pairs(row.failed_variants.iter().cloned()),
        "revision" => row.revision,
        "device_type" => identity.kind.to_string(),
        "icd" => &identity.icd,
        "ordinal" => identity.ordinal,
        "device_index" => record.index,
        "run_rows" => run_rows,
        "tags" => settings(&origin.tags),
        "commit" => &origin.commit,
        "machine" => &origin.machine,
        "hardware_aliases" => texts(&identity.aliases),
        "unselected" => texts(&origin.unselected),
        "lost_drivers" => texts(&origin.lost_drivers),
        "time" => origin.started().map(|time| time.to_string()),
        "side" => &side.name,
        "options" => &side.options,
        "variables" => settings(&side.variables),
        "adaptive" => origin.adaptive,
        "lost_rounds" => pairs(row.lost_rounds.iter().copied()),
        "control_revision" => origin.control_revision,
        "memory_budget" => origin.memory_budget,
        "granted_bytes" => measured.and_then(|measured| measured.granted_bytes),
        "limit" => row.limit().map(|limit| limit.value),
        "limit_basis" => row.limit().map(|limit| &limit.basis),
        "limit_mhz" => row.limit().and_then(|limit| limit.megahertz),
        "limit_at_best" => row.limit().and_then(|limit| limit.at_best),
        "round_mhz" => &mhz,
        "round_memory_mhz" => &memory_mhz,
        "round_watts" => &watts,
        "round_power_limit" => &power_limit,
        "round_celsius" => &celsius,
        "round_throttles" => &throttles,
        "fingerprint" => row.fingerprint(),
        "checked_against" => user.map(|user| &user.checked_against),
        "variants" => user.map(|user| user.variants),
        "private_bytes" => user.and_then(|user| user.footprint.private_bytes),
        "local_bytes" => user.and_then(|user| user.footprint.local_bytes),
        "intensity" => user.and_then(|user| user.roofline?.intensity),
        "peak_arithmetic" => user.and_then(|user| user.roofline?.arithmetic),
        "peak_memory" => user.and_then(|user| user.roofline?.memory),
        "variants_estimated" => user.map(|user| user.variants_estimated),
        "manifest" => user.map(|user| &user.manifest),
        "icd_path" => &record.driver_files.named,
        "library" => &record.driver_files.loaded,
        "os_kernel" => &origin.os_kernel,
        // This one stays last. It is never empty, so it shows a cut anywhere in the line.
        "complete" => origin.complete,
    }
}

fn by_round(numbers: impl Iterator<Item = (u32, Option<f64>)>) -> String {
    pairs(numbers.filter_map(|(round, number)| Some((round, rounded(number?)))))
}

fn pilots(measured: &Measured) -> String {
    pairs(measured.pilots.iter().map(|(variant, value)| (variant, rounded(*value))))
}

/// A point may be a size, which six digits would not hold.
fn with_all_digits(point: f64) -> Cell {
    if point.fract() == 0.0 { Cell::Integer(point as u64) } else { point.into() }
}
