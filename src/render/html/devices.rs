//! Charts of what each device is like: its curves, its variants and the spread of its samples.

use itertools::Itertools;
use maud::{Markup, html};

use super::bars::{self, Bar, unit_label};
use super::layout::{grid, joined, short_name};
use super::plot::{Plot, Trace};
use crate::analysis::insight;
use crate::analysis::pool::Pool;
use crate::results::{Measured, Row};
use crate::suite::{self, Axis, curve_of};
use crate::units::{Unit, figure, size};

/// A chart per curve and piece of hardware, with a line per driver.
pub fn curves(charted: &[&Pool]) -> Option<Markup> {
    let coloured =
        charted.iter().enumerate().map(|(colour, pool)| (colour, *pool, pool.values())).collect_vec();
    let by_hardware = coloured
        .chunk_by(|a, b| a.1.build.identity().hardware == b.1.build.identity().hardware)
        .filter_map(|drivers| {
            let rows = drivers.iter().flat_map(|(.., values)| values).map(|&(row, _)| row);
            let curves = rows.filter_map(|row| Some((curve_of(&row.benchmark)?, row.unit)));
            // Latency comes before bandwidth, since it is what finds the caches.
            let plots = curves
                .unique_by(|&(name, _)| name)
                .sorted_by_key(|&(name, unit)| (axis(name), unit.is_rate()))
                .filter_map(|(name, unit)| chart_of_curve(name, unit, drivers));
            let charts = grid("", plots.collect())?;
            Some(html! { @if charted.len() > 1 { h3 { (drivers[0].1.build.identity().hardware) } } (charts) })
        });
    joined(by_hardware)
}

/// A build with its colour and its values.
type Coloured<'a> = (usize, &'a Pool<'a>, Vec<(&'a Row, f64)>);

fn axis(curve: &str) -> Option<Axis> {
    suite::find_curve(curve)?.axis
}

fn chart_of_curve(name: &str, unit: Unit, drivers: &[Coloured]) -> Option<Markup> {
    let axis = axis(name);
    let traces = drivers.iter().map(|(colour, pool, values)| {
        Trace::new(pool.build.label.clone(), *colour, insight::curve(values, name))
    });
    let marks = drivers.iter().map(|(.., values)| marks(axis, values)).find(|marks| !marks.is_empty());
    Plot {
        title: suite::find_curve(name).map_or(name, |benchmark| &benchmark.about).to_owned(),
        x_label: axis.map_or("point", Axis::into),
        y_label: unit_label(unit),
        logarithmic: true,
        name_x: &|x| axis.map_or(x.to_string(), |axis| axis.text(x)),
        traces: traces.filter(|trace| !trace.points.is_empty()).collect(),
        marks: marks.unwrap_or_default(),
    }
    .draw()
}

fn marks(axis: Option<Axis>, values: &[(&Row, f64)]) -> Vec<(f64, String)> {
    match axis {
        Some(Axis::WorkingSet) => {
            let levels = insight::levels(&insight::curve(values, "curve/latency"));
            let sizes = levels.into_iter().filter_map(|level| level.bytes).zip(1..);
            sizes.map(|(bytes, number)| (bytes as f64, format!("L{number} {}", size(bytes)))).collect()
        }
        Some(Axis::Intensity) => {
            Vec::from_iter(insight::ridge_point(values).map(|ridge| (ridge, format!("ridge {ridge:.1}"))))
        }
        _ => Vec::new(),
    }
}

/// The pilot value of each variant in each build's latest run.
pub fn searches(charted: &[&Pool]) -> Option<Markup> {
    let guide = "Each variant's trial value in the latest run. The key below explains their names.";
    per_build(charted, guide, |colour, rows| {
        let searched = rows.into_iter().filter(|(row, _)| row.was_searched());
        let chart = |(row, measured): (&Row, &Measured)| {
            let bar =
                |name: &str, value, text| Bar { label: name.into(), colour, value, whisker: None, text };
            let chosen = |name| if name == &measured.variant { " ✓" } else { "" };
            let pilots = measured.pilots.iter();
            let worked = pilots.map(|(name, value)| bar(name, Some(*value), figure(*value) + chosen(name)));
            let failed = row.failed_variants.iter().map(|(name, status)| bar(name, None, status.to_string()));
            bars::chart(&row.benchmark, &unit_label(row.unit), &worked.chain(failed).collect_vec())
        };
        searched.map(chart).collect()
    })
}

/// Each benchmark's samples in each build's latest run, relative to its value.
pub fn spreads(charted: &[&Pool]) -> Option<Markup> {
    let guide =
        "Bars show the median sample of the latest run, and whiskers the slowest and the fastest one.";
    per_build(charted, guide, |colour, rows| {
        let bar = |(row, measured): &(&Row, &Measured)| {
            let relative = |sample| 100.0 * row.unit.speed(sample) / row.unit.speed(measured.value);
            let (a, b) = (relative(measured.samples.min), relative(measured.samples.max));
            let (median, whisker) = (relative(measured.samples.median), (a.min(b), a.max(b)));
            let text = format!("{median:.1} ({:.0}–{:.0})", whisker.0, whisker.1);
            Bar { label: row.benchmark.clone(), colour, value: Some(median), whisker: Some(whisker), text }
        };
        let bars = rows.iter().map(bar).collect_vec();
        bars.chunks(12).map(|bars| bars::chart("Speed of samples", "% of the reported value", bars)).collect()
    })
}

fn per_build(
    charted: &[&Pool],
    guide: &str,
    charts: impl Fn(usize, Vec<(&Row, &Measured)>) -> Vec<Markup>,
) -> Option<Markup> {
    let sections = charted.iter().enumerate().filter_map(|(colour, pool)| {
        let rows = pool.rows.iter().map(|row| row.latest).filter(|row| row.point.is_none());
        let charts =
            grid("", charts(colour, rows.filter_map(|row| Some((row, row.measured.as_ref()?))).collect()))?;
        Some(html! { details open[colour == 0] { summary { (short_name(pool, charted)) } (charts) } })
    });
    joined(sections).map(|all| html! { p.quiet { (guide) } (all) })
}
