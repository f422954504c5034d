//! Each benchmark over driver versions and over time.

use std::cmp::Reverse;

use itertools::Itertools;
use jiff::Timestamp;
use maud::{Markup, html};

use super::bars::{benchmarks, unit_label};
use super::layout::{CHARTED, colour_of, grid, joined};
use super::plot::{Plot, Point, Trace};
use crate::analysis::history::{CardHistory, History, Series};
use crate::analysis::pool::Pool;
use crate::analysis::{Observation, ordered_groups};
use crate::render::{times, when};
use crate::results::Row;

/// All charts over time share about this many points, which keeps the page within a few megabytes.
const POINTS: usize = 8000;
const MOST_VERSIONS: usize = 80;
const MOST_MARKS: usize = 4;

/// For each piece of hardware under one family of drivers, the most recently measured first.
pub fn over_versions(pools: &[Pool], charted: &[&Pool]) -> Option<Markup> {
    let lineages = pools.chunk_by(|a, b| a.build.lineage() == b.build.lineage());
    let lineages = lineages
        .filter(|builds| !builds.iter().map(|pool| &pool.build.identity().driver).all_equal())
        .sorted_by_cached_key(|builds| {
            Reverse(builds.iter().map(|pool| pool.build.latest().origin.order()).max())
        });
    let newest = lineages.take(CHARTED).map(|builds| &builds[builds.len().saturating_sub(MOST_VERSIONS)..]);
    joined(newest.filter_map(|builds| versions_of(builds, charted)))
}

/// A chart per benchmark for some builds, which are in the order of their versions.
fn versions_of(builds: &[Pool], charted: &[&Pool]) -> Option<Markup> {
    let version = |index: f64| builds[index as usize].build.identity().driver.clone();
    let newest = builds.last()?.build.latest();
    let plot = |row: &Row| {
        let points = values_by_build(builds, &row.benchmark)?;
        let trace = Trace::new(newest.identity.platform.clone(), colour_of(newest, charted), points);
        Plot::linear(&row.benchmark, "driver version", unit_label(row.unit), &version, vec![trace]).draw()
    };
    let charts = grid("", benchmarks(builds.iter()).filter_map(plot).collect())?;
    Some(html! { details open[builds.len() > 2] { summary { (builds[0].build.lineage()) } (charts) } })
}

/// Other revisions than the latest, or versions of a user's kernel, would look like a driver's doing.
fn values_by_build(builds: &[Pool], benchmark: &str) -> Option<Vec<(f64, f64)>> {
    let rows = builds.iter().zip(0..).filter_map(|(pool, index)| Some((pool, pool.row(benchmark)?, index)));
    let (_, latest, _) = rows.clone().max_by_key(|(pool, ..)| pool.build.latest().origin.order())?;
    let current = rows.filter(|(_, row, _)| row.latest.meaning() == latest.latest.meaning());
    Some(current.filter_map(|(_, row, index)| Some((f64::from(index), row.value?))).collect())
}

/// A chart per benchmark with a line per card. Cards and benchmarks in which something happened come first.
pub fn over_time(history: &History, charted: &[&Pool]) -> Option<Markup> {
    let is_steady = |series: &Series| series.steps.is_empty() && series.latest_outlier.is_none();
    let cards = history.cards.iter().filter(|card| card.track.records.len() > 1);
    let cards = cards
        .sorted_by_cached_key(|card| {
            (card.series.iter().all(is_steady), Reverse(card.track.latest().origin.order()))
        })
        .collect_vec();
    let is_shown = |series: &Series| series.latest().row.point.is_none() || !series.steps.is_empty();
    let all = cards.iter().take(CHARTED).enumerate().flat_map(|(index, &card)| {
        card.series.iter().filter(|series| is_shown(series)).map(move |series| (index, card, series))
    });
    let most_points = (POINTS / all.clone().count().max(1)).clamp(10, 200);
    let mut by_benchmark = ordered_groups(all, |(.., series)| &series.latest().row.benchmark);
    by_benchmark.sort_by_key(|lines| lines.iter().all(|(.., series)| is_steady(series)));

    let mut setups = cards.iter().map(|CardHistory { track, .. }| {
        (track.latest().identity.driver_label(), &track.latest().identity.hardware, &track.qualifiers)
    });
    let are_alike = cards.len() > 1 && setups.all_equal();
    let name = |card: &CardHistory| {
        if are_alike { card.track.latest().card_name() } else { card.track.title_in(card.track.latest()) }
    };
    let plot = |lines: &Vec<(usize, &CardHistory, &Series)>| {
        let line = |&(index, card, series): &(usize, &CardHistory, &Series)| Trace {
            name: name(card) + &outdated(series),
            colour: colour_of(card.track.latest(), charted),
            // Only the first card has a solid line.
            dashes: Some(if index == 0 { 0 } else { 1 + index % 2 }),
            points: points(series, most_points),
        };
        let steps = lines.iter().flat_map(|(.., series)| &series.steps);
        let largest =
            steps.sorted_by(|a, b| b.ratio().ln().abs().total_cmp(&a.ratio().ln().abs())).take(MOST_MARKS);
        let marks = largest.filter_map(|step| {
            Some((second(step.first)?, format!("{} on {}", times(step.ratio()), when(step.first.record))))
        });
        let row = lines[0].2.latest().row;
        let plot = Plot::linear(
            &row.benchmark,
            "date (UTC)",
            unit_label(row.unit),
            &day,
            lines.iter().map(line).collect(),
        );
        Plot { marks: marks.collect(), ..plot }.draw()
    };
    let mut guide = "Each point is one run, and a dashed upright line is a step.".to_owned();
    if cards.len() > CHARTED {
        guide += &format!(" The charts show {CHARTED} of {} cards, those that changed first.", cards.len());
    }
    if cards.iter().take(CHARTED).any(|card| card.track.records.len() > most_points) {
        guide += " Long series show runs at even intervals, those around a step, and the latest.";
    }
    grid(&guide, by_benchmark.iter().filter_map(plot).collect())
}

/// What tells a series from the one that has replaced it.
fn outdated(series: &Series) -> String {
    match series.latest().row.fingerprint() {
        _ if !series.is_replaced => String::new(),
        Some(fingerprint) => format!(" (kernel {fingerprint})"),
        None => format!(" (revision {})", series.latest().row.revision),
    }
}

fn points(series: &Series, most: usize) -> Vec<Point> {
    let count = series.values().count();
    let is_at_a_step = |observation: Observation| {
        let mut ends = series.steps.iter().take(most).flat_map(|step| [step.last_before, step.first]);
        ends.any(|end| std::ptr::eq(end.row, observation.row))
    };
    let kept = series.values().enumerate().filter(|&(index, (observation, _))| {
        (count - 1 - index).is_multiple_of(count.div_ceil(most)) || is_at_a_step(observation)
    });
    let point = |(_, (observation, y)): (usize, (Observation, f64))| {
        let name = format!("{}, {}", when(observation.record), observation.record.identity.driver_label());
        Some(Point { x: second(observation)?, y, name: Some(name) })
    };
    kept.filter_map(point).collect()
}

fn second(observation: Observation) -> Option<f64> {
    observation.record.origin.started().map(|time| time.as_second() as f64)
}

fn day(second: f64) -> String {
    Timestamp::from_second(second as i64).map_or_default(|time| time.strftime("%Y-%m-%d").to_string())
}
