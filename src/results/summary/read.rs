//! Reads `summary.csv`.

use std::collections::btree_map::{BTreeMap, Entry};
use std::hash::BuildHasher;

use itertools::Itertools;

use crate::device::Identity;
use crate::files::FileError;
use crate::measure::{Footprint, Status};
use crate::results::format::{FormatError, check_format};
use crate::results::numbers::NumberFormat;
use crate::results::sheet::{Line, Sheet};
use crate::results::{
    DriverFiles, Measured, Origin, Record, Roofline, Round, Row, Side, TheoreticalPeak, UserKernel, format1,
    sensed,
};
use crate::stats::{self, Summary};
use crate::suite::family_of;
use crate::table::rounded;

/// The records in a summary, each with its rows in the file's order.
pub fn read(sheet: &Sheet) -> Result<Vec<Record>, FileError> {
    let records = read_in(sheet, NumberFormat::OURS).or_else(|_| read_in(sheet, number_format(sheet)))?;
    if records.is_empty() {
        return Err(sheet.error_at_end("there are no rows under the header; the file is truncated"));
    }
    for devices in records.chunk_by(|(a, _), (b, _)| a.origin.run == b.origin.run) {
        let found: usize = devices.iter().map(|(record, _)| record.rows.len()).sum();
        let (Record { origin: Origin { run, .. }, .. }, written) = &devices[0];
        if (found as u64) < *written {
            return Err(sheet.error_at_end(&format!(
                "run {run} has {found} of its {written} rows; the file is truncated, or rows were deleted"
            )));
        }
    }
    Ok(records.into_iter().map(|(record, _)| record).update(|record| record.rows.shrink_to_fit()).collect())
}

/// The format in which the most lines, from the top, make sense. Spreadsheets leave `round_values`
/// alone, and `value` has to agree with it, so a wrong format does not get far.
fn number_format(sheet: &Sheet) -> NumberFormat {
    let sense = |&format: &NumberFormat| {
        let (mut lines, mut numbers) = (0, 0);
        let _ = sheet.each_line(format, |line| {
            numbers = line.count_of_numbers();
            if is_a_result(line) {
                let upgraded = format1::upgraded_cells(line)?;
                let line = &line.with(&upgraded);
                row(line).and(record(line))?;
            }
            lines += 1;
            Ok(())
        });
        // If all stop at one line, the best says what is really wrong with it.
        (lines, numbers)
    };
    NumberFormat::ALL.into_iter().max_set_by_key(sense)[0]
}

/// Each record, with the number of rows that its run wrote.
fn read_in(sheet: &Sheet, numbers: NumberFormat) -> Result<Vec<(Record, u64)>, FileError> {
    let mut records: BTreeMap<(String, u64), (Record, u64)> = BTreeMap::new();
    // Searching a record for each new row would take quadratic time.
    let (hasher, mut hashes) = (foldhash::fast::RandomState::default(), foldhash::HashSet::default());
    sheet.each_line(numbers, |line| {
        if !is_a_result(line) {
            return Ok(());
        }
        check_format(line.count("format")?)?;
        // This is the last column, so it shows a cut anywhere in the row.
        line.flag("complete")?;
        let upgraded = format1::upgraded_cells(line)?;
        let line = &line.with(&upgraded);
        let key = (line.string("run")?, line.count("device_index")?);
        let may_repeat = !hashes.insert(hasher.hash_one((&key, line.text("benchmark")?)));
        let (record, _) = match records.entry(key) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert((record(line)?, line.count("run_rows")?)),
        };
        let row = row(line)?;
        match may_repeat.then(|| record.row(&row.benchmark)).flatten() {
            None => record.rows.push(row),
            Some(earlier) if *earlier == row => (),
            Some(_) => {
                let device = record.identity.device.clone();
                return Err(FormatError::ConflictingRows { device, benchmark: row.benchmark });
            }
        }
        Ok(())
    })?;
    Ok(records.into_values().collect())
}

/// People add totals and footnotes. Those have neither a benchmark's id nor a status.
fn is_a_result(line: &Line) -> bool {
    line.text("benchmark").is_ok_and(|id| id.contains('/')) || line.word::<Status>("status").is_ok()
}

fn record(line: &Line) -> Result<Record, FormatError> {
    Ok(Record {
        origin: Origin {
            run: line.string("run")?,
            runner: line.string("runner")?,
            machine: line.string("machine")?,
            os_kernel: line.optional("os_kernel", Line::string)?,
            commit: line.string("commit")?,
            tags: line.settings("tags")?,
            unselected: line.texts("unselected")?,
            lost_drivers: line.texts("lost_drivers")?,
            adaptive: line.flag("adaptive")?,
            control_revision: line.integer("control_revision")?.map(|revision| revision as u32),
            memory_budget: line.integer("memory_budget")?,
            complete: line.flag("complete")?,
            is_misdated: false,
        },
        driver_files: DriverFiles {
            named: line.optional("icd_path", Line::string)?,
            loaded: line.optional("library", Line::string)?,
        },
        identity: Identity {
            device: line.string("device")?,
            hardware: line.string("hardware")?,
            aliases: line.optional("hardware_aliases", Line::texts)?,
            kind: line.word("device_type")?,
            platform: line.string("platform")?,
            driver: line.version("driver")?,
            icd: line.string("icd")?,
            ordinal: line.count("ordinal")? as u32,
        },
        side: Side {
            name: line.version("side")?,
            options: line.string("options")?,
            variables: line.settings("variables")?,
        },
        index: line.count("device_index")? as usize,
        sensed: sensed::read_rounds(line)?,
        ..Record::default()
    })
}

fn row(line: &Line) -> Result<Row, FormatError> {
    let status = line.word("status")?;
    Ok(Row {
        benchmark: line.string("benchmark")?,
        unit: line.word("unit")?,
        revision: line.count("revision")? as u32,
        point: line.number("point")?,
        status,
        notes: line.texts("reason")?,
        failed_variants: line.pairs("failed_variants")?,
        lost_rounds: line.pairs("lost_rounds")?,
        measured: (status == Status::Ok).then(|| measured(line)).transpose()?,
        user: (family_of(line.text("benchmark")?) == "user").then(|| user(line).map(Box::new)).transpose()?,
    })
}

fn user(line: &Line) -> Result<UserKernel, FormatError> {
    let (arithmetic, memory) = (line.number("peak_arithmetic")?, line.number("peak_memory")?);
    let roofline = Roofline { intensity: line.number("intensity")?, arithmetic, memory };
    Ok(UserKernel {
        fingerprint: line.string("fingerprint")?,
        manifest: line.optional("manifest", Line::string)?,
        checked_against: line.string("checked_against")?,
        variants: line.count("variants")?,
        variants_estimated: !line.text("variants_estimated")?.is_empty()
            && line.flag("variants_estimated")?,
        footprint: Footprint {
            private_bytes: line.integer("private_bytes")?,
            local_bytes: line.integer("local_bytes")?,
        },
        roofline: arithmetic.or(memory).map(|_| roofline),
    })
}

fn measured(line: &Line) -> Result<Measured, FormatError> {
    let rounds = rounds(line)?;
    let centre = stats::median(&rounds.iter().map(|round| round.value).collect_vec())
        .ok_or_else(|| FormatError::bad_cell("round_values", "is empty in an `ok` row"))?;
    let required =
        |column| line.number(column)?.ok_or_else(|| FormatError::bad_cell(column, "is empty in an `ok` row"));
    Ok(Measured {
        value: exact(required("value")?, centre)?,
        interval: line.number("ci_low")?.zip(line.number("ci_high")?),
        variant: line.string("variant")?,
        clock: line.word("clock")?,
        samples: Summary {
            count: line.count("samples")? as usize,
            min: required("min")?,
            median: required("median")?,
            mean: required("mean")?,
            stddev: line.number("stddev")?,
            max: required("max")?,
        },
        rounds,
        working_set: line.integer("working_set")?,
        may_fit_cache: line.flag("may_fit_cache")?,
        granted_bytes: line.integer("granted_bytes")?,
        pilots: positive(line, "pilots")?,
        limit: limit(line)?,
    })
}

fn limit(line: &Line) -> Result<Option<TheoreticalPeak>, FormatError> {
    let Some(value) = line.optional("limit", Line::number)?.filter(|&value| value > 0.0) else {
        return Ok(None);
    };
    let basis = line.optional("limit_basis", Line::string)?;
    Ok(Some(TheoreticalPeak {
        value,
        basis,
        megahertz: line.optional("limit_mhz", Line::number)?,
        at_best: line.optional("limit_at_best", Line::number)?,
    }))
}

fn rounds(line: &Line) -> Result<Vec<Round>, FormatError> {
    let controls: BTreeMap<u32, f64> = positive(line, "round_controls")?.into_iter().collect();
    let round =
        |&(number, value): &(u32, f64)| Round { number, value, control: controls.get(&number).copied() };
    Ok(positive(line, "round_values")?.iter().map(round).collect())
}

fn positive<K: std::str::FromStr>(line: &Line, column: &str) -> Result<Vec<(K, f64)>, FormatError> {
    let pairs: Vec<(K, f64)> = line.pairs(column)?;
    let usable = pairs.iter().all(|(_, value)| value.is_finite() && *value > 0.0);
    if usable { Ok(pairs) } else { Err(FormatError::bad_cell(column, "holds a value that is not positive")) }
}

/// The value with the digits that a spreadsheet may have rounded away.
fn exact(shown: f64, centre: f64) -> Result<f64, FormatError> {
    const FILE_PRECISION: f64 = 2e-5;
    if (shown / centre - 1.0).abs() < FILE_PRECISION {
        return Ok(shown);
    }
    let rounds_to =
        |decimals| (shown - (centre * 10f64.powi(decimals)).round() / 10f64.powi(decimals)).abs() < 1e-9;
    if (shown / centre - 1.0).abs() < 0.005 || (0..6).any(rounds_to) {
        return Ok(rounded(centre));
    }
    Err(FormatError::bad_cell(
        "value",
        format!("is {shown}, but `round_values` gives {}; one of them was edited", rounded(centre)),
    ))
}
