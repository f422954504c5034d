//! A fleet's latest runs in Prometheus's text format.

use std::io::{self, Write};

use itertools::Itertools;

use super::printable;
use crate::analysis::failures::Subject;
use crate::analysis::fleet::{CardStatus, Fleet};
use crate::results::lists::settings;
use crate::results::{Record, Row};
use crate::table::rounded;
use crate::units::Unit;

/// A gauge's name, its help, and its value for an item if it has one.
type Gauge<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

const OF_ROWS: &[Gauge<Row>] = &[
    ("operations_per_second", "A benchmark's rate of operations.", |row| {
        value(row).filter(|_| matches!(row.unit, Unit::Gflops | Unit::Gops)).map(|rate| rounded(rate * 1e9))
    }),
    ("bytes_per_second", "A benchmark's bandwidth.", |row| {
        value(row).filter(|_| row.unit == Unit::Gbps).map(|rate| rounded(rate * 1e9))
    }),
    ("duration_seconds", "A benchmark's time per operation.", |row| {
        Some(rounded(value(row)? * row.unit.nanoseconds()? / 1e9))
    }),
    ("limit_ratio", "A benchmark's value over its theoretical limit.", |row| {
        row.measured.as_ref()?.share().map(rounded)
    }),
    ("benchmark_failed", "1 if a benchmark failed.", |row| Some(row.status.is_fault().into())),
];

fn value(row: &Row) -> Option<f64> {
    row.measured.as_ref().map(|measured| measured.value)
}

/// Writes a gauge per kind of value, in base units.
pub fn write(fleet: &Fleet, out: &mut dyn Write) -> io::Result<()> {
    let cards = fleet.cards.iter().map(|card| (card_labels(card), card));
    // Two samples with the same labels would spoil the whole file.
    let newest_first = cards.sorted_by(|a, b| b.1.record.origin.order().cmp(&a.1.record.origin.order()));
    let cards = newest_first.unique_by(|(labels, _)| labels.clone()).collect_vec();
    for (name, help, value) in OF_ROWS {
        let samples = cards.iter().flat_map(|(labels, card)| {
            let rows = card.record.rows.iter();
            rows.filter_map(move |row| {
                Some((format!("{},{labels}", label("benchmark", &row.benchmark)), value(row)?))
            })
        });
        gauge(name, help, samples, out)?;
    }
    let stand_out = cards
        .iter()
        .map(|(labels, card)| (labels.clone(), f64::from(card.is_broken || !card.concerns.is_empty())));
    gauge("card_stands_out", "1 if the report names a card.", stand_out, out)?;
    let times = cards.iter().filter_map(|(labels, card)| {
        Some((labels.clone(), card.record.origin.started()?.as_second() as f64))
    });
    gauge("run_timestamp_seconds", "When a card's latest run started.", times, out)?;
    let lacking = fleet.findings.iter().filter(|finding| finding.is_broken()).filter_map(|finding| {
        if let Subject::Cards(count) = finding.subject { Some((finding.record, count)) } else { None }
    });
    // Each side of a run may lack the same cards.
    let lacking =
        lacking.unique_by(|(Record { origin, identity, .. }, _)| (&origin.runner, &identity.hardware));
    let counts = fleet.cards.iter().map(|card| (card.record, 0)).chain(lacking);
    let counts = counts.map(|(record, count)| (&record.origin.runner, count)).into_grouping_map().sum();
    let missing = counts.into_iter().sorted().map(|(runner, count)| (label("runner", runner), count as f64));
    gauge("missing_cards", "How many cards a runner lacks.", missing, out)
}

fn gauge(
    name: &str,
    help: &str,
    mut samples: impl Iterator<Item = (String, f64)>,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "# HELP clgauge_{name} {help}\n# TYPE clgauge_{name} gauge")?;
    samples.try_for_each(|(labels, value)| writeln!(out, "clgauge_{name}{{{labels}}} {value}"))
}

fn card_labels(CardStatus { record, .. }: &CardStatus) -> String {
    let labels = [
        ("runner", record.origin.runner.clone()),
        ("card", record.identity.ordinal.to_string()),
        ("hardware", record.identity.hardware.clone()),
        ("device", record.identity.device.clone()),
        ("driver", record.identity.driver_label()),
        ("side", record.side.name.clone()),
        ("tags", settings(&record.origin.tags)),
    ];
    labels.iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| label(name, text)).join(",")
}

fn label(name: &str, text: &str) -> String {
    format!("{name}=\"{}\"", printable(text).replace('\\', "\\\\").replace('"', "\\\""))
}
