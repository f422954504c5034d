//! Horizontal bars. Each has its number beside it.

use itertools::Itertools;
use maud::{Markup, html};

use super::document::about;
use super::layout::{grid, short_name};
use crate::analysis::ordered_groups;
use crate::analysis::pool::Pool;
use crate::render::margin;
use crate::results::Row;
use crate::suite::family_of;
use crate::units::{Unit, figure};

pub struct Bar {
    pub label: String,
    pub colour: usize,
    /// A row without a value has no bar.
    pub value: Option<f64>,
    pub whisker: Option<(f64, f64)>,
    pub text: String,
}

/// A chart whose axis starts at zero.
pub fn chart(title: &str, unit: &str, bars: &[Bar]) -> Markup {
    let longest = bars.iter().filter_map(|bar| bar.value).fold(0.0, f64::max);
    // One very wide interval must not squeeze all the bars.
    let highs = bars.iter().filter_map(|bar| Some(bar.whisker?.1));
    let end = highs.fold(longest, f64::max).min(1.5 * longest);
    let share = |value: f64| format!("{:.1}%", (value / end).clamp(0.0, 1.0) * 100.0);
    html! {
        figure.bars {
            figcaption { b { (title) } " " span.quiet { (unit) } (about(title)) }
            @for bar in bars {
                span.label { (bar.label) (about(&format!("{title}/{}", bar.label))) }
                span class={ "track c" (bar.colour) } {
                    @if let Some(value) = bar.value { i style={ "width:" (share(value)) } {} }
                    @if let Some((low, high)) = bar.whisker {
                        u style={ "left:" (share(low)) ";right:" (share(end - high)) } {}
                    }
                }
                span.n { (bar.text) }
            }
        }
    }
}

pub fn unit_label(unit: Unit) -> String {
    if unit.is_rate() { unit.to_string() } else { format!("{unit}, lower is better") }
}

/// One row of each benchmark that has a value in some pool, curves aside.
pub fn benchmarks<'a>(pools: impl Iterator<Item = &'a Pool<'a>>) -> impl Iterator<Item = &'a Row> {
    let rows = pools.flat_map(Pool::values).map(|(row, _)| row);
    rows.filter(|row| row.point.is_none()).unique_by(|row| &row.benchmark)
}

/// A chart per benchmark with a bar per build or, for a single build, a chart per family.
pub fn across_drivers(charted: &[&Pool]) -> Option<Markup> {
    let benchmarks =
        ordered_groups(benchmarks(charted.iter().copied()), |row| family_of(&row.benchmark)).concat();
    let bar = |label: String, colour: usize, id: &str| {
        let row = charted[colour].row(id)?;
        let text = row.value.map_or(row.latest.status.to_string(), |value| {
            format!("{} {}", figure(value), margin(value, row.interval))
        });
        Some(Bar { label, colour, value: row.value, whisker: row.interval, text })
    };
    let charts = if let [_] = charted {
        let families = ordered_groups(benchmarks, |row| (family_of(&row.benchmark), row.unit));
        let family = |rows: &[&Row]| {
            let name = family_of(&rows[0].benchmark);
            let bars = rows.iter().filter_map(|row| {
                bar(row.benchmark[name.len()..].trim_start_matches('/').into(), 0, &row.benchmark)
            });
            chart(name, &unit_label(rows[0].unit), &bars.collect_vec())
        };
        families.iter().map(|rows| family(rows)).collect_vec()
    } else {
        let benchmark = |Row { benchmark: id, unit, .. }: &Row| {
            let pools = charted.iter().enumerate();
            let bars = pools.filter_map(|(colour, pool)| bar(short_name(pool, charted), colour, id));
            chart(id, &unit_label(*unit), &bars.collect_vec())
        };
        benchmarks.into_iter().map(benchmark).collect()
    };
    grid("Whiskers show the 95% interval.", charts)
}
