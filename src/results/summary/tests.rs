//! The summary reads back as it was written, also after a spreadsheet has saved it.

use std::path::Path;

use proptest::prelude::*;

use super::*;
use crate::device::Identity;
use crate::files::FileError;
use crate::measure::{Clock, Footprint, Status};
use crate::results::sheet::Sheet;
use crate::results::testing::{failed, measured, record};
use crate::results::{Measured, Origin, Record, Roofline, Round, Row, Side, UserKernel};
use crate::sensors::{SensorReading, Throttle};
use crate::stats::Summary;
use crate::table::rounded;

fn parse(text: &str) -> Result<Vec<Record>, FileError> {
    read(&Sheet::find(Path::new("s.csv"), text, KEY_COLUMNS)?)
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
    for (line, record) in
        csv::ReaderBuilder::new().has_headers(false).from_reader(sample().as_bytes()).records().enumerate()
    {
        writer.write_record(change(line, record.unwrap().iter().map(String::from).collect())).unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

#[test]
fn a_file_from_a_spreadsheet_reads_the_same() {
    let german = resaved(b';', |line, cells| {
        let respell = |cell: String| match cell.parse::<f64>() {
            Ok(_) => cell.replace('.', ","),
            Err(_) if line == 0 => cell.to_uppercase().replace('_', " "),
            Err(_) => cell,
        };
        cells.into_iter().rev().map(respell).chain(["my note".into()]).collect()
    });
    let text = format!(
        "Nightly \"results, benchmark\r\n;;;\r\n{}\r\n;;\r\n",
        german.replacen("\r\n", "\r\n\r\n", 2)
    );
    assert_eq!(parse(&text).unwrap(), parse(&sample()).unwrap());
    assert_eq!(parse(&text).unwrap()[0].value("local/latency"), Some(1.125));
}

#[test]
fn a_name_with_a_comma_is_no_number_in_our_own_file() {
    let mut records = [record("run", "runner", "3,1", vec![measured("flops/f32", &[1.5])])];
    records[0].side.name = "1,2".into();
    let read = parse(&summary_table(&records).csv()).unwrap().remove(0);
    assert_eq!([read.identity.driver, read.side.name], ["3,1", "1,2"]);
}

#[test]
fn a_cut_anywhere_is_noticed() {
    let text = sample();
    for end in 0..text.trim_end().len() {
        assert!(parse(&text[..end]).is_err(), "a cut at {end} went unnoticed");
    }
    assert!(
        parse(&text[..text.len() - 20])
            .unwrap_err()
            .to_string()
            .starts_with("s.csv: line 4: the row ends before")
    );
}

#[test]
fn other_files_are_refused_with_the_cause() {
    let with = |column: &str, value: &str| {
        let edit = |line, mut cells: Vec<String>| {
            if line == 1 {
                cells[index_of(column)] = value.into();
            }
            cells
        };
        parse(&resaved(b',', edit)).unwrap_err().to_string()
    };
    assert!(with("format", "3").starts_with("s.csv: line 2: it has format 3"));
    assert!(with("value", "600").contains("one of them was edited"));
    assert!(with("min", "2-Jan").ends_with("line 2: `min` is '2-Jan', which is no number"));
    assert!(with("round_values", "1=0").contains("not positive"));
    assert!(parse("name,score\nx,1\n").unwrap_err().to_string().contains("not a clgauge file"));
}

#[test]
fn a_total_and_a_footnote_are_skipped() {
    let total = format!("Total,2486.5{},3,\n", ",".repeat(15));
    assert_eq!(
        parse(&format!("{}{total}Exported on Monday\n", sample())).unwrap(),
        parse(&sample()).unwrap()
    );
}

#[test]
fn the_number_format_holds_for_the_whole_file() {
    let mut row = measured("flops/f32", &[66330.0]);
    row.measured.as_mut().unwrap().interval = Some((323.887, 136154.0));
    let ours = summary_table(&[record("run", "runner", "3", vec![row])]).csv();
    for text in [ours.clone(), ours.replace("323.887", "\"323,887\"")] {
        assert_eq!(parse(&text).unwrap()[0].rows[0].measured.as_ref().unwrap().interval.unwrap().0, 323.887);
    }
    let grouped = ours.replacen("66330", "66.330", 1);
    assert_eq!(parse(&grouped).unwrap()[0].rows[0].measured.as_ref().unwrap().interval.unwrap().0, 323887.0);
    let mixed = sample().replacen("1.125", "\"1,125\"", 1);
    assert!(parse(&mixed).unwrap_err().to_string().contains("line 4: `value`"));
}

#[test]
fn format_1_gives_its_lists_and_lost_rounds_and_may_share_a_file_with_format_2() {
    let format_1 = resaved(b',', |line, mut cells| {
        let reason = "in round 3, the driver hung for 30 s while running a | in round 4, CL_INVALID_VALUE (-30) \
                      | the device was given up in round 5, after 4 failures in a row | rounds disagree widely";
        let edits =
            [("format", "1"), ("run", "old"), ("tags", "a=it's so b=2"), ("lost_drivers", "x.icd, y.icd")];
        for (column, text) in edits.into_iter().chain([("reason", reason)]).filter(|_| line > 0) {
            cells[index_of(column)] = text.into();
        }
        cells.drain(index_of("time")..index_of("complete"));
        cells
    });
    let [old, new] = &parse(&(format_1 + &sample())).unwrap()[..] else { panic!("there are two runs") };
    assert_eq!(*new, parse(&sample()).unwrap()[0]);
    assert_eq!(old.origin.tags, [("a".into(), "it's so".into()), ("b".into(), "2".into())]);
    assert_eq!(old.origin.lost_drivers, ["x.icd", "y.icd"]);
    assert_eq!(old.rows[0].notes.len(), 4);
    assert_eq!(
        old.rows[0].lost_rounds,
        [(3, Status::TimedOut), (4, Status::LaunchFailed), (5, Status::NotRun)]
    );
}

#[test]
fn format_2_may_lack_the_limits_and_the_sensors() {
    let without = resaved(b',', |_, mut cells| {
        cells.drain(index_of("limit")..index_of("complete"));
        cells
    });
    assert_eq!(parse(&without).unwrap(), parse(&sample()).unwrap());
}

fn index_of(column: &str) -> usize {
    summary_table(&[]).columns.iter().position(|name| name == column).unwrap()
}

/// Numbers of every size, many of which look like whole numbers with a mark between the thousands.
fn number() -> impl Strategy<Value = f64> {
    (1..1_000_000, prop_oneof![Just(3), -2..9])
        .prop_map(|(digits, decimals)| rounded(f64::from(digits) / 10f64.powi(decimals)))
}

/// A record in which every column is filled, from these texts and numbers.
fn filled(texts: Vec<String>, numbers: Vec<f64>, bytes: u64) -> Record {
    let (mut texts, mut numbers) = (texts.into_iter().cycle(), numbers.into_iter().cycle());
    let (mut text, mut number) = (|| texts.next().unwrap(), || numbers.next().unwrap());
    let value = number();
    let measured = Measured {
        value,
        interval: Some((number(), number())),
        variant: text(),
        clock: Clock::Host,
        samples: Summary {
            count: 7,
            min: number(),
            median: number(),
            mean: number(),
            stddev: Some(number()),
            max: number(),
        },
        rounds: vec![Round { number: 2, value, control: Some(number()) }],
        working_set: Some(bytes),
        may_fit_cache: true,
        granted_bytes: Some(bytes / 2),
        pilots: vec![("a".into(), number()), ("b".into(), number())],
        limit: Some(crate::results::TheoreticalPeak {
            at_best: Some(number()),
            value: number(),
            basis: text(),
            megahertz: Some(number()),
        }),
    };
    let row = Row {
        point: Some(number()),
        notes: vec![text(), text()],
        failed_variants: vec![("c".into(), Status::Crashed)],
        lost_rounds: vec![(1, Status::Busy), (3, Status::Internal)],
        measured: Some(measured),
        benchmark: "user/gemm/64".into(),
        user: Some(Box::new(UserKernel {
            fingerprint: text(),
            manifest: text(),
            checked_against: text(),
            variants: 72,
            variants_estimated: true,
            footprint: Footprint { private_bytes: Some(0), local_bytes: Some(bytes) },
            roofline: Some(Roofline {
                intensity: Some(number()),
                arithmetic: Some(number()),
                memory: Some(number()),
            }),
        })),
        ..failed("flops/f32", Status::Ok)
    };
    let mut record = record("20270102T030405Z-abc", &text(), &text(), vec![row]);
    record.identity = Identity {
        device: text(),
        hardware: text(),
        aliases: vec![text(), text()],
        platform: text(),
        icd: text(),
        ordinal: 3,
        ..record.identity
    };
    let sensed = SensorReading {
        megahertz: Some(number()),
        memory_megahertz: Some(number()),
        watts: Some(number()),
        power_limit: Some(number()),
        celsius: Some(number()),
        throttles: vec![Throttle::Heat, Throttle::Power],
        link: None,
    };
    record.sensed = vec![(2, sensed)];
    record.side = Side {
        name: text(),
        options: text(),
        variables: vec![("A".into(), text()), ("B".into(), String::new())],
    };
    record.driver_files = crate::results::DriverFiles { named: text(), loaded: text() };
    record.origin = Origin {
        os_kernel: text(),
        machine: text(),
        commit: text(),
        tags: vec![("a b".into(), text()), ("c".into(), text())],
        unselected: vec![text(), text()],
        lost_drivers: vec![text(), text()],
        adaptive: true,
        control_revision: Some(2),
        memory_budget: Some(bytes),
        ..record.origin
    };
    record
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn every_column_reads_back(
        texts in prop::collection::vec("[=+@'\"|#a-]([ -~é\n]| \\| ){0,12}[a-z|]", 7),
        numbers in prop::collection::vec(number(), 12),
        bytes: u64,
    ) {
        let written = vec![filled(texts, numbers, bytes)];
        let table = summary_table(&written);
        prop_assert!(table.rows[0].iter().all(|cell| !cell.text().is_empty()));
        prop_assert_eq!(parse(&table.csv()).unwrap(), written);
    }
}
