//! Each benchmark over driver versions and over time.

use std::cmp::Reverse;

use itertools::Itertools;
use jiff::Timestamp;
use maud::{Markup, html};

use super::bars::unit_label;
use super::layout::{CHARTED, colour_of, grid, joined};
use super::plot::{Plot, Point, Series};
use crate::analysis::history::{self, CardHistory, History};
use crate::analysis::pool::Pool;
use crate::analysis::versions::{Lineage, benchmarks};
use crate::analysis::{Observation, ordered_groups};
use crate::render::history::when;
use crate::render::times;
use crate::results::Row;

/// All charts over time share about this many points, which keeps the page within a few megabytes.
const POINTS: usize = 8000;
const MOST_VERSIONS: usize = 80;
const MOST_MARKS: usize = 4;

pub fn over_versions(pools: &[Pool], charted: &[&Pool]) -> Option<Markup> {
    let lineages = Lineage::all(pools)
        .filter(|lineage| !lineage.pools.iter().map(|pool| &pool.group.identity().driver).all_equal());
    joined(lineages.take(CHARTED).filter_map(|lineage| versions_of(lineage.latest(MOST_VERSIONS), charted)))
}

fn versions_of(lineage: Lineage, charted: &[&Pool]) -> Option<Markup> {
    let version = |place: f64| lineage.pools[place as usize].group.identity().driver.clone();
    let newest = lineage.pools.last()?.group.latest();
    let plot = |row: &Row| {
        let points = lineage.over_versions(&row.benchmark);
        let series = Series::new(newest.identity.platform.clone(), colour_of(newest, charted), points);
        line_plot(row, "driver version", &version, vec![series]).draw()
    };
    let charts = grid("", benchmarks(&[lineage]).into_iter().filter_map(plot).collect())?;
    Some(html! { details open[lineage.pools.len() > 2] { summary { (lineage.name()) } (charts) } })
}

/// A chart per benchmark with a line per card. Cards and benchmarks in which something happened come first.
pub fn over_time(history: &History, charted: &[&Pool]) -> Option<Markup> {
    let is_calm = |series: &history::Series| series.steps.is_empty() && series.odd_latest.is_none();
    let cards = history.cards.iter().filter(|card| card.track.records.len() > 1);
    let cards = cards
        .sorted_by_cached_key(|card| (card.series.iter().all(is_calm), Reverse(card.track.latest().key())))
        .collect_vec();
    let all = cards.iter().take(CHARTED).enumerate().flat_map(|(place, card)| {
        let shown = card
            .series
            .iter()
            .filter(|series| series.latest().row.point.is_none() || !series.steps.is_empty());
        shown.map(move |series| (place, *card, series))
    });
    let most_points = (POINTS / all.clone().count().max(1)).clamp(10, 200);
    let mut by_benchmark = ordered_groups(all, |(.., series)| &series.latest().row.benchmark);
    by_benchmark.sort_by_key(|lines| lines.iter().all(|(.., series)| is_calm(series)));

    let mut setups = cards.iter().map(|card| {
        (
            card.track.latest().identity.driver_label(),
            &card.track.latest().identity.hardware,
            &card.track.marks,
        )
    });
    let are_alike = cards.len() > 1 && setups.all_equal();
    let name = |card: &CardHistory| if are_alike { card.track.latest().card() } else { card.track.title() };
    let plot = |lines: &Vec<(usize, &CardHistory, &history::Series)>| {
        let line = |&(place, card, series): &(usize, &CardHistory, &history::Series)| Series {
            name: name(card)
                + &if series.is_current {
                    String::new()
                } else if let Some(fingerprint) = series.latest().row.fingerprint() {
                    format!(" (kernel {fingerprint})")
                } else {
                    format!(" (revision {})", series.latest().row.revision)
                },
            colour: colour_of(card.track.latest(), charted),
            // Only the first card has a solid line.
            dashes: Some(if place == 0 { 0 } else { 1 + place % 2 }),
            points: points(series, most_points),
        };
        let steps = lines.iter().flat_map(|(.., series)| &series.steps);
        let largest =
            steps.sorted_by(|a, b| b.ratio().ln().abs().total_cmp(&a.ratio().ln().abs())).take(MOST_MARKS);
        let marks = largest.filter_map(|step| {
            let size = step.after.map_or(step.first.row.status.to_string(), |_| times(step.ratio()));
            Some((second(step.first)?, format!("{size} on {}", when(step.first.record))))
        });
        let row = lines[0].2.latest().row;
        Plot {
            marks: marks.collect(),
            ..line_plot(row, "date (UTC)", &day, lines.iter().map(line).collect())
        }
        .draw()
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

fn points(series: &history::Series, most: usize) -> Vec<Point> {
    let count = series.values().count();
    let is_at_a_step = |seen: Observation| {
        let mut ends = series.steps.iter().take(most).flat_map(|step| [step.last_before, step.first]);
        ends.any(|end| std::ptr::eq(end.row, seen.row))
    };
    let kept = series.values().enumerate().filter(|&(place, (seen, _))| {
        (count - 1 - place).is_multiple_of(count.div_ceil(most)) || is_at_a_step(seen)
    });
    let point = |(_, (seen, y)): (usize, (Observation, f64))| {
        let name = format!("{}, {}", when(seen.record), seen.record.identity.driver_label());
        Some(Point { x: second(seen)?, y, name: Some(name) })
    };
    kept.filter_map(point).collect()
}

fn second(seen: Observation) -> Option<f64> {
    seen.record.origin.started().map(|time| time.as_second() as f64)
}

fn day(second: f64) -> String {
    Timestamp::from_second(second as i64)
        .map(|time| time.strftime("%Y-%m-%d").to_string())
        .unwrap_or_default()
}

fn line_plot<'a>(
    row: &Row,
    x_label: &'a str,
    name_x: &'a dyn Fn(f64) -> String,
    series: Vec<Series>,
) -> Plot<'a> {
    Plot {
        title: row.benchmark.clone(),
        x_label,
        y_label: unit_label(row.unit),
        logarithmic: false,
        name_x,
        series,
        marks: Vec::new(),
    }
}
