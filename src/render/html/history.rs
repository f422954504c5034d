//! Each benchmark over driver versions and over time.

use std::cmp::Reverse;

use itertools::Itertools;
use jiff::Timestamp;
use maud::{Markup, html};

use super::bars::unit_label;
use super::plot::{Plot, Series};
use super::{CHARTED, grid};
use crate::analysis::pool::Pool;
use crate::results::Row;
use crate::stats::median;

/// A line over time has at most this many points, each the median of the runs in its period.
const PERIODS: f64 = 40.0;
const MOST_VERSIONS: usize = 80;

/// The pools of each hardware and family of drivers, whose versions are in order. The most recently
/// measured come first.
fn lineages<'a>(pools: &'a [Pool<'a>]) -> impl Iterator<Item = (String, &'a [Pool<'a>])> {
    let lineages = pools.chunk_by(|a, b| a.group.lineage() == b.group.lineage());
    let latest =
        |lineage: &&'a [Pool]| Reverse(lineage.iter().map(|pool| &pool.group.latest().origin.run).max());
    lineages.sorted_by_key(latest).map(|lineage| (lineage[0].group.lineage(), lineage))
}

/// One row of each benchmark that has a value, curves aside.
fn benchmarks<'a>(pools: impl IntoIterator<Item = &'a Pool<'a>>) -> Vec<&'a Row> {
    let rows = pools.into_iter().flat_map(Pool::values).map(|(row, _)| row);
    rows.filter(|row| row.point.is_none()).unique_by(|row| &row.benchmark).collect()
}

pub fn over_versions(pools: &[Pool]) -> Option<Markup> {
    let sections = lineages(pools).filter(|(_, lineage)| lineage.len() > 1).take(CHARTED).filter_map(
        |(name, lineage)| {
            let lineage = &lineage[lineage.len().saturating_sub(MOST_VERSIONS)..];
            let version = |place: f64| lineage[place as usize].group.identity().driver.clone();
            let plot = |row: &Row| {
                let points = lineage
                    .iter()
                    .zip(0..)
                    .filter_map(|(pool, place)| Some((f64::from(place), pool.row(&row.benchmark)?.value?)));
                let series = vec![Series {
                    name: lineage[0].group.identity().platform.clone(),
                    colour: 0,
                    points: points.collect(),
                }];
                line_plot(row, "driver version", &version, series)
            };
            let charts = grid("", benchmarks(lineage).into_iter().filter_map(plot).collect())?;
            Some(html! { details open[lineage.len() > 2] { summary { (name) } (charts) } })
        },
    );
    sections.reduce(|all, section| html! { (all) (section) })
}

pub fn over_time(pools: &[Pool]) -> Option<Markup> {
    let dated = |lineage: &'_ [Pool<'_>]| -> Vec<f64> {
        lineage
            .iter()
            .flat_map(|pool| &pool.group.records)
            .map(|record| record.origin.started().map_or(f64::NAN, |time| time.as_second() as f64))
            .collect()
    };
    let lineages = lineages(pools).map(|(name, lineage)| (name, lineage, dated(lineage)));
    let lineages = lineages
        .filter(|(.., times)| !times.iter().filter(|time| time.is_finite()).all_equal())
        .take(CHARTED)
        .collect_vec();
    let (first, last) = lineages
        .iter()
        .flat_map(|(.., times)| times)
        .copied()
        .filter(|time| time.is_finite())
        .minmax()
        .into_option()?;
    let period = ((last - first) / PERIODS).max(1.0);
    let format = if period < 86400.0 { "%m-%d %H:%M" } else { "%Y-%m-%d" };
    let date = |second: f64| {
        Timestamp::from_second(second as i64)
            .map(|time| time.strftime(format).to_string())
            .unwrap_or_default()
    };
    let plot = |row: &Row| {
        let series = lineages.iter().enumerate().map(|(colour, (name, lineage, times))| {
            let runs = lineage
                .iter()
                .flat_map(|pool| &pool.group.records)
                .zip(times)
                .filter(|(_, time)| time.is_finite());
            let periods = runs
                .filter_map(|(record, time)| {
                    Some((((time - first) / period).round() as u32, record.value(&row.benchmark)?))
                })
                .into_group_map();
            let points = periods
                .into_iter()
                .sorted_by_key(|(place, _)| *place)
                .filter_map(|(place, values)| Some((first + f64::from(place) * period, median(&values)?)));
            Series { name: name.clone(), colour, points: points.collect() }
        });
        line_plot(row, "date (UTC)", &date, series.filter(|series| !series.points.is_empty()).collect())
    };
    let rows = benchmarks(lineages.iter().flat_map(|(_, lineage, _)| *lineage));
    grid("Each point is the median of the runs in its period.", rows.into_iter().filter_map(plot).collect())
}

fn line_plot(
    row: &Row,
    x_label: &str,
    name_x: &dyn Fn(f64) -> String,
    series: Vec<Series>,
) -> Option<Markup> {
    Plot {
        title: row.benchmark.clone(),
        x_label,
        y_label: unit_label(row.unit),
        logarithmic: false,
        name_x,
        series,
        marks: Vec::new(),
    }
    .draw()
}
