//! The result of `clgauge run`.

use std::path::Path;

use itertools::{Itertools, chain};

use super::{Block, View, health, quiet, values, variants};
use crate::analysis::pool::PooledRow;
use crate::analysis::{DriverBuild, insight};
use crate::device::Properties;
use crate::results::{Measured, Record, Row, summary_table};
use crate::suite::family_of;
use crate::table::Table;
use crate::units::figure;

/// A table with no more rows than this can be taken in at a glance, and needs no headlines or headings.
const SHORT: usize = 10;

/// The headings of a long table, each with its families. The last also takes those that are not listed.
const HEADINGS: &[(&str, &[&str])] = &[
    ("Arithmetic", &["flops", "int", "special", "matrix"]),
    ("Memory", &["global", "image", "local"]),
    ("Atomics and synchronisation", &["atomics", "sync"]),
    ("Between host and device", &["transfer", "launch", "host", "compile"]),
    ("Ordinary code", &["code"]),
    ("Your kernels", &["user"]),
    ("Other", &[]),
];

/// A section per record. `properties` holds those of each record's device, and `folder` the run.
pub fn view(records: &[Record], properties: &[&Properties], folder: &Path) -> View {
    let builds = DriverBuild::of(records);
    let heading = |record: &Record| {
        let build = builds.iter().find(|build| build.records.iter().any(|each| each.index == record.index));
        format!("{} · {}", record.identity.device_label(), build.expect("each record is in a build").label)
    };
    let sections = records
        .iter()
        .zip(properties)
        .flat_map(|(record, properties)| section(heading(record), record, properties));
    let has_several_drivers = !builds.iter().map(|build| &build.identity().hardware).all_unique();
    let pointer = has_several_drivers.then(|| {
        let folder = folder.to_string_lossy();
        let folder = shlex::try_quote(&folder).unwrap_or_default();
        Block::Command("To see what differs between the drivers", format!("clgauge compare {folder}"))
    });
    View::listing(sections.chain(pointer).collect(), summary_table(records))
}

fn section(heading: String, record: &Record, properties: &Properties) -> Vec<Block> {
    let plain = record.rows.iter().filter(|row| row.point.is_none()).collect_vec();
    let footnotes =
        plain.iter().filter(|row| row.measured.is_some()).flat_map(|row| &row.notes).unique().collect_vec();
    let rows = record.rows.iter().map(PooledRow::single).collect_vec();
    let values = record.rows.iter().filter_map(|row| Some((row, row.measured.as_ref()?.value))).collect_vec();
    let facts = chain!(
        variants::key(&record.rows),
        insight::lines(&values, properties),
        health::derivations(record),
        health::sensors(record)
    );
    let opening = chain!([Block::Heading(heading)], record.rows.iter().flat_map(variants::answer));
    let blocks = [
        Block::List(headlines(&values).filter(|_| plain.len() > SHORT).into_iter().collect()),
        Block::Table(table(&rows, &footnotes, plain.len() > SHORT)),
        Block::List(footnotes.iter().zip(1..).map(|(note, number)| format!("[{number}] {note}")).collect()),
        Block::Table(values::curves(&rows)),
        Block::List(facts.collect()),
    ];
    let user_kernels = record.rows.iter().flat_map(variants::details);
    chain!(opening, blocks, health::verdict(record).map(Block::Answer), user_kernels).collect()
}

fn headlines(values: &[(&Row, f64)]) -> Option<String> {
    let figures = insight::headlines(values)
        .into_iter()
        .map(|(name, row, value)| format!("{name} {} {}", figure(value), row.unit));
    Some(figures.format(" · ").to_string()).filter(|line| !line.is_empty())
}

fn table(rows: &[PooledRow], footnotes: &[&String], has_headings: bool) -> Table {
    let note = |row: &PooledRow, measured: &Measured| {
        let numbers = footnotes.iter().positions(|note| row.latest.notes.contains(note));
        quiet(measured.variant.clone() + &numbers.map(|index| format!(" [{}]", index + 1)).join(""))
    };
    let heading_of = |row: &PooledRow| {
        let has_it = |(_, families): &&(&str, &[&str])| families.contains(&family_of(&row.latest.benchmark));
        HEADINGS.iter().find_or_last(has_it)
    };
    let mut table = values::benchmarks([], note);
    for heading in HEADINGS {
        let lines = values::benchmarks(rows.iter().filter(|row| heading_of(row) == Some(heading)), note).rows;
        if has_headings && !lines.is_empty() {
            table.push_heading(heading.0);
        }
        table.rows.extend(lines);
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::terminal;
    use crate::results::testing::{measured, record};
    use crate::suite::Suite;

    fn lines(records: &[Record]) -> Vec<String> {
        let properties = Properties::default();
        let view = view(records, &vec![&properties; records.len()], Path::new("my run"));
        let text = terminal(&view.document(), None);
        console::strip_ansi_codes(&text)
            .lines()
            .filter(|line| !line.is_empty())
            .map(|line| line.trim().to_owned())
            .collect()
    }

    #[test]
    fn a_long_table_opens_with_headlines_and_has_a_heading_for_every_family() {
        let rows = Suite::built_in().benchmarks().map(|benchmark| measured(&benchmark.id, &[2.0])).collect();
        let lines = lines(&[record("run", "runner", "1", rows)]);
        assert!(lines[1].starts_with("float 2.000 GFLOP/s · "), "{}", lines[1]);
        assert_eq!(lines[3], "Arithmetic");
        assert!(!lines.iter().any(|line| line == "Other" || line.contains("clgauge compare")));
    }

    #[test]
    fn a_run_with_two_sides_names_them_and_points_to_compare() {
        let side = |index, name: &str| {
            let mut side = record("run", "runner", "1", vec![measured("flops/f32", &[2.0])]);
            (side.index, side.side.name) = (index, name.into());
            side
        };
        let lines = lines(&[side(0, "old"), side(1, "new")]);
        assert_eq!([&lines[0], &lines[3]], ["Chip · Acme 1 (old)", "Chip · Acme 1 (new)"]);
        assert!(lines[6].ends_with("clgauge compare 'my run'"));
    }
}
