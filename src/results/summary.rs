//! `summary.csv`: a row per device and benchmark.

use std::collections::btree_map::{BTreeMap, Entry};

use itertools::Itertools;

use super::sheet::{Line, Sheet, pairs};
use super::{FORMAT, FileError, Measured, Origin, Record, Round, Row, check_format};
use crate::device::Identity;
use crate::measure::Status;
use crate::stats::{self, Summary};
use crate::suite;
use crate::table::{Cell, Table, cells, rounded};

/// The columns by which the header is found.
pub const MARKS: &[&str] = &["benchmark", "status", "format"];

#[rustfmt::skip]
const COLUMNS: &[&str] = &[
    "benchmark", "value", "unit", "ci_low", "ci_high", "status", "reason", "variant", "rounds", "clock",
    "device", "hardware", "platform", "driver", "runner", "run", "format",
    "samples", "min", "median", "mean", "stddev", "max",
    "round_values", "round_controls", "working_set", "may_fit_cache", "point", "pilots", "failed_variants", "revision",
    "device_type", "icd", "ordinal", "device_index", "run_rows", "tags", "commit", "machine", "unselected",
    "lost_drivers", "complete",
];

/// The rows of `summary.csv`.
pub fn summary_table(records: &[Record]) -> Table {
    let run_rows =
        records.iter().map(|record| (&record.origin.run, record.rows.len())).into_grouping_map().sum();
    Table::new(
        COLUMNS,
        records.iter().flat_map(|record| {
            record.rows.iter().map(|row| row_cells(record, row, run_rows[&record.origin.run]))
        }),
    )
}

#[rustfmt::skip]
fn row_cells(record: &Record, row: &Row, run_rows: usize) -> Vec<Cell> {
    let (Record { origin, identity, .. }, measured) = (record, row.measured.as_ref());
    let (interval, samples) = (measured.and_then(|m| m.interval), measured.map(|m| m.samples));
    let rounds = measured.map_or(&[][..], |m| &m.rounds);
    cells![
        &row.benchmark, measured.map(|m| m.value), row.unit.to_string(), interval.map(|i| i.0), interval.map(|i| i.1),
        row.status.to_string(), &row.reason, measured.map(|m| &m.variant), rounds.len(), measured.map(|m| m.clock.to_string()),
        &identity.device, &identity.hardware, &identity.platform, &identity.driver, &origin.runner, &origin.run, FORMAT,
        samples.map(|s| s.count), samples.map(|s| s.min), samples.map(|s| s.median),
        samples.map(|s| s.mean), samples.and_then(|s| s.stddev), samples.map(|s| s.max),
        pairs(rounds.iter().map(|round| (round.number, rounded(round.value)))),
        pairs(rounds.iter().filter_map(|round| Some((round.number, rounded(round.control?))))),
        measured.and_then(|m| m.working_set), measured.map(|m| m.may_fit_cache),
        // Sizes need all their digits.
        row.point.map(|point| if point.fract() == 0.0 { Cell::Integer(point as u64) } else { point.into() }),
        pairs(measured.iter().flat_map(|m| &m.pilots).map(|(variant, value)| (variant, rounded(*value)))),
        pairs(row.failed_variants.iter().cloned()), row.revision,
        identity.kind.to_string(), &identity.icd, identity.ordinal, record.index, run_rows,
        &origin.tags, &origin.commit, &origin.machine, &origin.unselected, &origin.lost_drivers, origin.complete,
    ]
}

/// The records in a summary, whatever the order of its rows.
pub fn read(sheet: &Sheet) -> Result<Vec<Record>, FileError> {
    let mut records: BTreeMap<(String, u64), (Record, u64)> = BTreeMap::new();
    sheet.each_line(|line| {
        check_format(line.count("format")?)?;
        // This is the last column, so it shows a cut anywhere in the row.
        line.flag("complete")?;
        let key = (line.text("run")?.to_owned(), line.count("device_index")?);
        let (record, _) = match records.entry(key) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert((record(line)?, line.count("run_rows")?)),
        };
        let row = row(line)?;
        match record.row(&row.benchmark) {
            None => record.rows.push(row),
            Some(earlier) if *earlier == row => (),
            Some(_) => {
                return Err(format!(
                    "{} has two different rows for {}",
                    record.identity.device, row.benchmark
                ));
            }
        }
        Ok(())
    })?;
    if records.is_empty() {
        return Err(sheet.error_at_end("there are no rows under the header; the file is truncated"));
    }
    for (run, devices) in &records.iter().chunk_by(|((run, _), _)| run) {
        let (found, written) = devices
            .fold((0, 0), |(found, _), (_, (record, written))| (found + record.rows.len() as u64, *written));
        if found < written {
            return Err(sheet.error_at_end(format!(
                "run {run} has {found} of its {written} rows; the file is truncated, or rows were deleted"
            )));
        }
    }
    let in_order = |(mut record, _): (Record, u64)| {
        record.rows.sort_by_cached_key(|row| suite::position(&row.benchmark).unwrap_or(usize::MAX));
        record.rows.shrink_to_fit();
        record
    };
    Ok(records.into_values().map(in_order).collect())
}

fn record(line: &Line) -> Result<Record, String> {
    let text = |column| line.text(column).map(String::from);
    Ok(Record {
        origin: Origin {
            run: text("run")?,
            runner: text("runner")?,
            machine: text("machine")?,
            commit: text("commit")?,
            tags: text("tags")?,
            unselected: text("unselected")?,
            lost_drivers: text("lost_drivers")?,
            complete: line.flag("complete")?,
        },
        identity: Identity {
            device: text("device")?,
            hardware: text("hardware")?,
            kind: line.word("device_type")?,
            platform: text("platform")?,
            driver: line.version("driver")?,
            icd: text("icd")?,
            ordinal: line.count("ordinal")? as u32,
        },
        index: line.count("device_index")? as usize,
        ..Record::default()
    })
}

fn row(line: &Line) -> Result<Row, String> {
    let status = line.word("status")?;
    let benchmark = line.text("benchmark")?;
    Ok(Row {
        benchmark: benchmark.to_owned(),
        unit: line.word("unit")?,
        revision: line.count("revision")? as u32,
        point: line.number("point", suite::find(benchmark).and_then(|known| known.point).unwrap_or(1.0))?,
        status,
        reason: line.text("reason")?.to_owned(),
        failed_variants: line.pairs("failed_variants")?,
        measured: (status == Status::Ok).then(|| measured(line)).transpose()?,
    })
}

fn measured(line: &Line) -> Result<Measured, String> {
    let positive = |column| {
        let pairs: Vec<(String, f64)> = line.pairs(column)?;
        let usable = pairs.iter().all(|(_, value)| value.is_finite() && *value > 0.0);
        if usable { Ok(pairs) } else { Err(format!("`{column}` holds a value that is not positive")) }
    };
    let controls = positive("round_controls")?;
    let round = |(number, value): (String, f64)| {
        let control = controls.iter().find(|(other, _)| *other == number).map(|&(_, control)| control);
        Ok::<_, String>(Round {
            number: number.parse().map_err(|_| format!("'{number}' is no round"))?,
            value,
            control,
        })
    };
    let rounds: Vec<Round> = positive("round_values")?.into_iter().map(round).try_collect()?;
    // Spreadsheets leave the list of rounds alone, so it settles how their numbers are meant.
    let centre = stats::median(&rounds.iter().map(|round| round.value).collect_vec())
        .ok_or("`round_values` is empty in an `ok` row")?;
    let required =
        |column| line.number(column, centre)?.ok_or_else(|| format!("`{column}` is empty in an `ok` row"));
    let (min, max) = (required("min")?, required("max")?);
    Ok(Measured {
        value: exact(required("value")?, centre)?,
        interval: line.number("ci_low", centre)?.zip(line.number("ci_high", centre)?),
        variant: line.text("variant")?.to_owned(),
        clock: line.word("clock")?,
        samples: Summary {
            count: line.count("samples")? as usize,
            min,
            median: required("median")?,
            mean: required("mean")?,
            stddev: line.number("stddev", (max - min) / 4.0)?,
            max,
        },
        rounds,
        working_set: line.integer("working_set")?,
        may_fit_cache: line.flag("may_fit_cache")?,
        pilots: positive("pilots")?,
    })
}

/// The value with the digits that a spreadsheet may have rounded away.
fn exact(shown: f64, centre: f64) -> Result<f64, String> {
    const FILE_PRECISION: f64 = 2e-5;
    if (shown / centre - 1.0).abs() < FILE_PRECISION {
        return Ok(shown);
    }
    let rounds_to =
        |decimals| (shown - (centre * 10f64.powi(decimals)).round() / 10f64.powi(decimals)).abs() < 1e-9;
    if (shown / centre - 1.0).abs() < 0.005 || (0..6).any(rounds_to) {
        return Ok(rounded(centre));
    }
    Err(format!("`value` is {shown}, but `round_values` gives {}; one of them was edited", rounded(centre)))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::prelude::*;

    use super::*;
    use crate::results::testing::{failed, measured, record};

    fn parse(text: &str) -> Result<Vec<Record>, String> {
        Sheet::find(Path::new("s.csv"), text, MARKS)
            .and_then(|sheet| read(&sheet))
            .map_err(|error| error.to_string())
    }

    fn sample() -> String {
        let rows = vec![
            measured("flops/f32", &[1234.5, 1250.25]),
            failed("flops/f64", Status::Crashed),
            measured("local/latency", &[1.125]),
        ];
        summary_table(&[record("run", "runner", "3.1", rows)]).csv()
    }

    fn resaved(separator: u8, change: impl Fn(usize, Vec<String>) -> Vec<String>) -> String {
        let mut writer = csv::WriterBuilder::new()
            .delimiter(separator)
            .terminator(csv::Terminator::CRLF)
            .from_writer(Vec::new());
        for (line, record) in csv::ReaderBuilder::new()
            .has_headers(false)
            .from_reader(sample().as_bytes())
            .records()
            .enumerate()
        {
            writer.write_record(change(line, record.unwrap().iter().map(String::from).collect())).unwrap();
        }
        String::from_utf8(writer.into_inner().unwrap()).unwrap()
    }

    #[test]
    fn a_file_from_a_spreadsheet_reads_the_same() {
        let german = resaved(b';', |line, cells| {
            let spell = |cell: String| match cell.parse::<f64>() {
                Ok(_) => cell.replace('.', ","),
                Err(_) if line == 0 => cell.to_uppercase().replace('_', " "),
                Err(_) => cell,
            };
            cells.into_iter().rev().map(spell).chain(["my note".into()]).collect()
        });
        let text = format!(
            "Nightly \"results, benchmark\r\n;;;\r\n{}\r\n;;\r\n",
            german.replacen("\r\n", "\r\n\r\n", 2)
        );
        assert_eq!(parse(&text), parse(&sample()));
        assert_eq!(parse(&text).unwrap()[0].value("local/latency"), Some(1.125));
    }

    #[test]
    fn a_cut_anywhere_is_noticed() {
        let text = sample();
        for end in 0..text.trim_end().len() {
            assert!(parse(&text[..end]).is_err(), "a cut at {end} went unnoticed");
        }
        assert!(
            parse(&text[..text.len() - 40]).unwrap_err().starts_with("s.csv: line 4: the row ends before")
        );
    }

    #[test]
    fn other_files_are_refused_with_the_cause() {
        let with = |column: &str, value: &str| {
            let place = COLUMNS.iter().position(|&name| name == column).unwrap();
            let edit = |line, mut cells: Vec<String>| {
                if line == 1 {
                    cells[place] = value.into();
                }
                cells
            };
            parse(&resaved(b',', edit)).unwrap_err()
        };
        assert!(with("format", "2").starts_with("s.csv: line 2: it has format 2"));
        assert!(with("value", "600").contains("one of them was edited"));
        assert!(with("round_values", "1=0").contains("not positive"));
        assert!(parse("name,score\nx,1\n").unwrap_err().contains("not a clgauge file"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_name_and_value_read_back(name in "[=+@'\"a-][ -~é\n]{0,12}[a-z]", values in prop::collection::vec(1e-4..1e7, 1..6)) {
            let mut written = record("run", &name, &name, vec![measured("flops/f32", &values)]);
            written.identity.device = name.clone();
            let text = summary_table(&[written]).csv();
            let read = parse(&text).unwrap();
            prop_assert_eq!(&read[0].identity.device, &name);
            prop_assert_eq!(summary_table(&read).csv(), text);
        }
    }
}
