//! The result of `clgauge report`: statistics per hardware and driver.

use itertools::Itertools;

use super::fleet::{self, Outliers};
use super::{Block, View, curve, figure_cell, health, margin, quiet, right, source, status_cell, variants};
use crate::analysis::fleet::Fleet;
use crate::analysis::insight;
use crate::analysis::pool::{Pool, Pooled};
use crate::device::Device;
use crate::results::{DevicesFile, Record, lists};
use crate::table::{Cell, Table, Tone, cells};
use crate::units::{counted, percent};

/// Among more builds than this, people are shown only those that some card still has.
const FEW_BUILDS: usize = 8;

/// The report in parts: the answer, then each pool. `saved` gives a record's `devices.json`, if it
/// is still there.
pub fn views(
    pools: &[Pool],
    fleet: &Fleet,
    saved: impl Fn(&Record) -> Option<DevicesFile>,
) -> impl Iterator<Item = View> {
    let outliers = Outliers::of(fleet);
    let is_shown = |pool: &&Pool| pools.len() <= FEW_BUILDS || outliers.has_a_card_in(pool);
    let shown = pools.iter().map(|pool| is_shown(&pool)).collect_vec();
    let mut answer = fleet::summary(pools, fleet);
    if let earlier @ 1.. = shown.iter().filter(|&&shown| !shown).count() {
        answer.push(Block::Text(format!(
            "Not shown: {}. `clgauge history` finds their steps, and --format csv has them all.",
            counted(earlier, "earlier build")
        )));
    }
    let part = move |(pool, shown): (&Pool, bool)| View {
        document: if shown { section(pool, saved(pool.group.latest())) } else { Vec::new() },
        data: data(pool, &outliers),
    };
    let answer = View { document: answer, data: Table::of(COLUMNS, []) };
    [answer].into_iter().chain(pools.iter().zip(shown).map(part))
}

fn section(pool: &Pool, saved: Option<DevicesFile>) -> Vec<Block> {
    let tables = [
        Block::Heading(pool.group.title()),
        Block::Text(extent(pool)),
        Block::Table(table(pool)),
        Block::Table(curve::table(pool.rows.iter().map(|row| (row.latest, row.value)))),
        Block::List(warnings(pool)),
        Block::List(variants::key(pool.rows.iter().map(|row| row.latest)).into_iter().collect()),
        Block::List(insights(pool, |record| saved.as_ref()?.device(record.index))),
    ];
    let made_with = saved.as_ref().map(|file| (file.clgauge.as_str(), &file.host));
    let source = source(&pool.group.latest().origin, made_with);
    tables.into_iter().chain(health(pool)).chain(own_kernels(pool)).chain([source]).collect()
}

/// What the latest search of each of the user's kernels found.
pub(super) fn own_kernels<'a>(pool: &'a Pool) -> impl Iterator<Item = Block> + 'a {
    pool.rows.iter().flat_map(|row| variants::blocks(row.latest))
}

/// How the limits were derived and, if the pool has one card, how its latest run stands against them.
pub(super) fn health(pool: &Pool) -> Vec<Block> {
    let latest = pool.group.latest();
    let is_one_card = pool.group.records.iter().map(|record| record.card()).all_equal();
    let sensors = health::sensors(latest).filter(|_| is_one_card);
    let verdict =
        health::verdict(latest).filter(|_| is_one_card).map(|(tone, text)| Block::Answer(tone, text));
    [Block::List(health::derivations(latest).into_iter().chain(sensors).collect())]
        .into_iter()
        .chain(verdict)
        .collect()
}

pub(super) fn insights(pool: &Pool, device: impl Fn(&Record) -> Option<Device>) -> Vec<String> {
    insight::lines(
        &pool.values(),
        &device(pool.group.latest()).map(|seen| seen.limits.properties).unwrap_or_default(),
    )
}

pub(super) fn warnings(pool: &Pool) -> Vec<String> {
    super::warnings(
        pool.rows
            .iter()
            .flat_map(|row| row.warnings.iter().map(|&warning| (row.latest.benchmark.as_str(), warning))),
    )
}

pub(super) fn extent(pool: &Pool) -> String {
    let incomplete = pool
        .group
        .records
        .iter()
        .filter(|record| !record.origin.complete)
        .unique_by(|record| &record.origin.run)
        .count();
    let incomplete = if incomplete > 0 { format!(", {incomplete} incomplete") } else { String::new() };
    format!(
        "{} on {}{incomplete}",
        counted(pool.group.runs().len(), "run"),
        counted(pool.group.runners().len(), "runner")
    )
}

pub(super) fn table(pool: &Pool) -> Table {
    let line = |row: &Pooled| {
        let (Some(value), Some(measured)) = (row.value, &row.latest.measured) else {
            return cells![
                &row.latest.benchmark,
                right("–"),
                "",
                "",
                "",
                "",
                "",
                "",
                "",
                status_cell(row.latest.status, &row.latest.reason())
            ];
        };
        let several = row.cards.filter(|cards| cards.count > 1);
        let note = match row.failures {
            0 if measured.may_fit_cache => quiet(format!("{}; may fit in cache", measured.variant)),
            0 => quiet(&measured.variant),
            failures => Cell::Toned(Tone::Bad, format!("failed in {}", counted(failures, "run"))),
        };
        let (least, most) =
            (figure_cell(several.map(|cards| cards.min)), figure_cell(several.map(|cards| cards.max)));
        let [limit, share] = health::limit_cells(row.latest, value);
        cells![
            &row.latest.benchmark,
            figure_cell(Some(value)),
            row.latest.unit.to_string(),
            right(margin(value, row.interval)),
            limit,
            share,
            row.spread().map(percent).map(right),
            least,
            most,
            note
        ]
    };
    let lines = pool.rows.iter().filter(|row| row.latest.point.is_none()).map(line);
    Table::new(
        &["benchmark", "value", "unit", "95%", "limit", "share", "spread", "min", "max", "variant"],
        lines,
    )
}

#[derive(Clone, Copy)]
struct Line<'a> {
    record: &'a Record,
    row: &'a Pooled<'a>,
    runs: usize,
    runners: usize,
    outliers: Option<&'a String>,
}

type Column = (&'static str, fn(Line) -> Cell);

#[rustfmt::skip]
const COLUMNS: &[Column] = &[
    ("benchmark", |of| of.row.latest.benchmark.as_str().into()),
    ("value", |of| of.row.value.into()),
    ("unit", |of| of.row.latest.unit.to_string().into()),
    ("ci_low", |of| of.row.interval.map(|(low, _)| low).into()),
    ("ci_high", |of| of.row.interval.map(|(_, high)| high).into()),
    ("status", |of| of.row.latest.status.to_string().into()),
    ("variant", |of| of.row.latest.measured.as_ref().map(|measured| &measured.variant).into()),
    ("hardware", |of| of.record.identity.hardware.as_str().into()),
    ("platform", |of| of.record.identity.platform.as_str().into()),
    ("driver", |of| of.record.identity.driver.as_str().into()),
    ("icd", |of| of.record.identity.icd.as_str().into()),
    ("tags", |of| lists::settings(&of.record.origin.tags).into()),
    ("runs", |of| of.runs.into()),
    ("runners", |of| of.runners.into()),
    ("cards", |of| of.row.cards.map(|cards| cards.count).into()),
    ("min", |of| of.row.cards.map(|cards| cards.min).into()),
    ("median", |of| of.row.cards.map(|cards| cards.median).into()),
    ("max", |of| of.row.cards.map(|cards| cards.max).into()),
    ("spread", |of| of.row.spread().into()),
    ("failures", |of| of.row.failures.into()),
    ("outliers", |of| of.outliers.into()),
    ("side", |of| of.record.side_name().into()),
    ("options", |of| of.record.side.options.as_str().into()),
    ("variables", |of| lists::settings(&of.record.side.variables).into()),
    ("reason", |of| reason(of.row).into()),
    ("limit", |of| of.row.latest.limit().map(|limit| limit.value).into()),
];

fn data(pool @ Pool { group, rows }: &Pool, outliers: &Outliers) -> Table {
    let (record, runs, runners) = (group.latest(), group.runs().len(), group.runners().len());
    let outliers = outliers.by_benchmark(pool);
    let lines = rows.iter().map(|row| Line {
        record,
        row,
        runs,
        runners,
        outliers: outliers.get(row.latest.benchmark.as_str()),
    });
    Table::of(COLUMNS, lines)
}

/// Why it has no value, or the warnings about its values.
fn reason(row: &Pooled) -> String {
    if row.value.is_some() { lists::texts(&row.warnings) } else { lists::texts(&row.latest.notes) }
}
