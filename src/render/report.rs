//! The result of `clgauge report`: statistics per hardware and driver.

use itertools::Itertools;

use super::fleet::{self, Outliers};
use super::{Block, View, health, quiet, source, values, variants};
use crate::analysis::fleet::Fleet;
use crate::analysis::insight;
use crate::analysis::pool::Pool;
use crate::device::Device;
use crate::results::{DevicesFile, Record, lists};
use crate::table::{Cell, Table, Tone, table};
use crate::units::counted;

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
    let answer = View { document: answer, data: Table::default() };
    [answer].into_iter().chain(pools.iter().zip(shown).map(part))
}

fn section(pool: &Pool, saved: Option<DevicesFile>) -> Vec<Block> {
    let tables = [
        Block::Heading(pool.group.title()),
        Block::Text(extent(pool)),
        Block::Table(table(pool)),
        Block::Table(values::curves(&pool.rows)),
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
    values::benchmarks(&pool.rows, |row, measured| match row.failures {
        0 if measured.may_fit_cache => quiet(format!("{}; may fit in cache", measured.variant)),
        0 => quiet(&measured.variant),
        failures => Cell::Toned(Tone::Bad, format!("failed in {}", counted(failures, "run"))),
    })
}

fn data(pool: &Pool, outliers: &Outliers) -> Table {
    let record @ Record { identity, origin, side, .. } = pool.group.latest();
    let (runs, runners) = (pool.group.runs().len(), pool.group.runners().len());
    let outliers = outliers.by_benchmark(pool);
    table! { for row in &pool.rows;
        "benchmark" => &row.latest.benchmark,
        "value" => row.value,
        "unit" => row.latest.unit,
        "ci_low" => row.interval.map(|(low, _)| low),
        "ci_high" => row.interval.map(|(_, high)| high),
        "status" => row.latest.status.to_string(),
        "variant" => row.latest.measured.as_ref().map(|measured| &measured.variant),
        "hardware" => &identity.hardware,
        "platform" => &identity.platform,
        "driver" => &identity.driver,
        "icd" => &identity.icd,
        "tags" => lists::settings(&origin.tags),
        "runs" => runs,
        "runners" => runners,
        "cards" => row.cards.map(|cards| cards.count),
        "min" => row.cards.map(|cards| cards.min),
        "median" => row.cards.map(|cards| cards.median),
        "max" => row.cards.map(|cards| cards.max),
        "spread" => row.spread(),
        "failures" => row.failures,
        "outliers" => outliers.get(row.latest.benchmark.as_str()),
        "side" => record.side_name(),
        "options" => &side.options,
        "variables" => lists::settings(&side.variables),
        "reason" => if row.value.is_some() { lists::texts(&row.warnings) } else { lists::texts(&row.latest.notes) },
        "limit" => row.latest.limit().map(|limit| limit.value),
    }
}
