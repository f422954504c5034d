//! The tables of one device's values, whether they are from one run or pooled over many.

use itertools::Itertools;

use super::health::whole_percent;
use super::{figure_cell, margin, quiet, right, status_cell};
use crate::analysis::pool::PooledRow;
use crate::results::{Measured, Row};
use crate::suite::curve_of;
use crate::table::{Cell, Table, table};
use crate::units::{figure, percent};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const QUOTED_POINTS: usize = 5;

/// A line per row that is no point of a curve. `note` gives the last cell of a row that has a value.
pub fn benchmarks<'a>(
    rows: impl IntoIterator<Item = &'a PooledRow<'a>>,
    note: impl Fn(&PooledRow, &Measured) -> Cell,
) -> Table {
    let rows = rows.into_iter().filter(|row| row.latest.point.is_none());
    let rows = rows.map(|row| (row, row.cards.filter(|cards| cards.count > 1)));
    table! { for (row @ &PooledRow { latest, value, .. }, several_cards) in rows;
        "benchmark" => &latest.benchmark,
        "value" => right(value.map_or("–".into(), figure)),
        "unit" => value.map(|_| latest.unit),
        "95%" => value.map(|value| right(margin(value, row.interval))),
        "limit" => figure_cell(latest.limit().map(|limit| limit.value)),
        "share" => value.zip(latest.limit()).map(|(value, limit)| right(whole_percent(value / limit.value))),
        "spread" => row.spread().map(percent).map(right),
        "min" => figure_cell(several_cards.map(|cards| cards.min)),
        "max" => figure_cell(several_cards.map(|cards| cards.max)),
        "variant" => match &latest.measured {
            Some(measured) => note(row, measured),
            None => status_cell(latest.status, &latest.reason()),
        },
    }
}

/// A line per curve, with a sparkline and a few of its points, and one more if some failed.
pub fn curves(rows: &[PooledRow]) -> Table {
    let mut lines = Vec::new();
    let points = rows.iter().filter(|row| row.latest.point.is_some());
    for (name, points) in &points.chunk_by(|row| curve_of(&row.latest.benchmark)) {
        let points = points.collect_vec();
        let measured = points.iter().filter_map(|row| Some((label(row.latest), row.value?))).collect_vec();
        if let Some(last) = measured.len().checked_sub(1) {
            let quoted = (0..QUOTED_POINTS).map(|step| step * last / (QUOTED_POINTS - 1)).dedup();
            let quoted = quoted.map(|index| format!("{}: {}", measured[index].0, figure(measured[index].1)));
            let shape = sparkline(measured.iter().map(|&(_, value)| value));
            lines.push((name, shape, Some(points[0].latest.unit), quiet(quoted.format(", ").to_string())));
        }
        let missing = points.iter().filter(|row| row.latest.status.is_failure() || measured.is_empty());
        if let Some(first) = missing.clone().next().map(|row| row.latest) {
            let which = format!("{} of {} points, from {}", missing.count(), points.len(), label(first));
            lines.push((name, which, None, status_cell(first.status, &first.reason())));
        }
    }
    table! { for (name, shape, unit, points) in lines;
        "curve" => name,
        "shape (log scale)" => shape,
        "unit" => unit,
        "points" => points,
    }
}

fn label(point: &Row) -> &str {
    point.benchmark.rsplit('/').next().unwrap_or_default()
}

fn sparkline(values: impl Iterator<Item = f64> + Clone) -> String {
    let (least, most) = values.clone().minmax().into_option().unwrap_or((1.0, 1.0));
    // A flat curve must look flat, so the scale spans at least a factor of two.
    let span = (most / least).max(2.0).ln();
    values
        .map(|value| BARS[((1.0 - (most / value).ln() / span) * (BARS.len() - 1) as f64).round() as usize])
        .collect()
}
