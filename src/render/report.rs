//! The result of `clgauge report`: statistics per hardware and driver.

use std::iter::repeat;

use itertools::{Itertools, chain};

use super::fleet::Outliers;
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

/// The report in parts: its `summary`, then each pool. `saved` gives a record's `devices.json`, if it
/// is still there.
pub fn views(
    mut summary: View,
    pools: &[Pool],
    fleet: &Fleet,
    saved: impl Fn(&Record) -> Option<DevicesFile>,
) -> impl Iterator<Item = View> {
    let outliers = Outliers::of(fleet);
    let shown =
        pools.iter().map(|pool| pools.len() <= FEW_BUILDS || outliers.has_a_card_in(pool)).collect_vec();
    if let earlier @ 1.. = shown.iter().filter(|&&shown| !shown).count() {
        summary.overview.push(Block::Text(format!(
            "Not shown: {}. `clgauge history` finds their steps, and --format csv has them all.",
            counted(earlier, "earlier build")
        )));
    }
    let part = move |(pool, shown): (&Pool, bool)| {
        let details = if shown { section(pool, saved(pool.build.latest())) } else { Vec::new() };
        View::listing(details, data(pool, &outliers))
    };
    chain!([summary], pools.iter().zip(shown).map(part))
}

fn section(pool: &Pool, saved: Option<DevicesFile>) -> Vec<Block> {
    let tables = [
        Block::Heading(pool.build.title()),
        Block::Text(extent(pool)),
        Block::Table(table(pool)),
        Block::Table(values::curves(&pool.rows)),
        Block::List(warnings(pool)),
        Block::List(variants::key(pool.rows.iter().map(|row| row.latest)).into_iter().collect()),
        Block::List(insights(pool, |record| saved.as_ref()?.device(record.index))),
    ];
    let made_with = saved.as_ref().map(|file| (file.clgauge.as_str(), &file.host));
    let source = source(&pool.build.latest().origin, made_with);
    chain!(tables, health(pool), user_kernels(pool), [source]).collect()
}

/// What the latest search of each of the user's kernels found.
pub(super) fn user_kernels(pool: &Pool) -> Vec<Block> {
    pool.rows.iter().flat_map(|row| variants::blocks(row.latest)).collect()
}

/// How the limits were derived and, if the pool has one card, how its latest run stands against them.
pub(super) fn health(pool: &Pool) -> Vec<Block> {
    let latest = pool.build.latest();
    let is_one_card = pool.build.records.iter().map(|record| record.card_name()).all_equal();
    let lines = chain!(health::derivations(latest), health::sensors(latest).filter(|_| is_one_card));
    let verdict = health::verdict(latest).filter(|_| is_one_card);
    chain!([Block::List(lines.collect())], verdict.map(Block::Answer)).collect()
}

pub(super) fn insights(pool: &Pool, device: impl Fn(&Record) -> Option<Device>) -> Vec<String> {
    let properties = device(pool.build.latest()).map_or_default(|device| device.limits.properties);
    insight::lines(&pool.values(), &properties)
}

pub(super) fn warnings(pool: &Pool) -> Vec<String> {
    super::warnings(pool.rows.iter().flat_map(|row| repeat(row.latest.benchmark.as_str()).zip(&row.warnings)))
}

pub(super) fn extent(Pool { build, .. }: &Pool) -> String {
    let (runs, runners) = (counted(build.runs().len(), "run"), counted(build.runners().len(), "runner"));
    match build.only(|record| !record.origin.complete) {
        Some(stopped) => format!("{runs} on {runners}, {} incomplete", stopped.runs().len()),
        None => format!("{runs} on {runners}"),
    }
}

pub(super) fn table(pool: &Pool) -> Table {
    values::benchmarks(&pool.rows, |row, measured| match row.failures {
        0 if measured.may_fit_cache => quiet(format!("{}; may fit in cache", measured.variant)),
        0 => quiet(&measured.variant),
        failures => Cell::Toned(Tone::Bad, format!("failed in {}", counted(failures, "run"))),
    })
}

fn data(pool: &Pool, outliers: &Outliers) -> Table {
    let record @ Record { identity, origin, side, .. } = pool.build.latest();
    let (runs, runners) = (pool.build.runs().len(), pool.build.runners().len());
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
