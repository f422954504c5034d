//! A comparison's ratios as bars to the left and to the right of 1.

use itertools::Itertools;
use maud::{Markup, html};

use super::document::{about, document};
use super::layout::joined;
use crate::analysis::compare::{Pair, RowComparison, Verdict};
use crate::render::{compare, times};
use crate::suite::curve_of;

/// A chart has the rows that moved most, up to this many.
const MOST_ROWS: usize = 40;

/// A chart of one pair, the slowest row first.
pub fn chart(pair: &Pair) -> Markup {
    let rated = pair.rows.iter().filter(|row| curve_of(&row.benchmark).is_none() || row.verdict.is_change());
    let rated = rated.filter_map(|row| Some((row.ratio?, row))).collect_vec();
    let distance = |ratio: f64| ratio.ln().abs();
    let moved_most = rated.iter().k_largest_by(MOST_ROWS, |a, b| distance(a.0).total_cmp(&distance(b.0)));
    let rows = moved_most.sorted_by(|a, b| a.0.total_cmp(&b.0)).collect_vec();
    // Noise must look small, so the axis spans at least a factor of 1.25 each way.
    let reach = rows.iter().map(|(ratio, _)| distance(*ratio)).fold(1.25f64.ln(), f64::max);
    let span = |low: f64, high: f64| {
        let position = |ratio: f64| (50.0 + 50.0 * ratio.ln() / reach).clamp(0.0, 100.0);
        format!("left:{:.1}%;right:{:.1}%", position(low), 100.0 - position(high))
    };
    html! {
        @if !rows.is_empty() {
            figure.ratios {
                figcaption {
                    b { (pair.new.label) } " against the base, " b { (pair.base.label) } ", on " (pair.new.identity().hardware) ". "
                    span.quiet {
                        "Bars to the left are slower."
                        @if rated.len() > rows.len() { " These are the " (rows.len()) " of " (rated.len()) " rows that moved most." }
                    }
                }
                @for &&(ratio, row) in &rows {
                    div class=(class(row)) {
                        span.label { (row.benchmark) (about(&row.benchmark)) }
                        span.track {
                            i style=(span(ratio.min(1.0), ratio.max(1.0))) {}
                            @if let Some((low, high)) = row.interval { u style=(span(low, high)) {} }
                        }
                        span.n { (times(ratio)) ", " (row.verdict) }
                    }
                }
            }
        }
    }
}

/// Pairs that the comparison itself does not have, each to be opened.
pub fn others(pairs: &[Pair]) -> Option<Markup> {
    let section = |pair: &Pair| {
        let details = compare::details::of_pair(pair, false, |_| None);
        html! { details { summary { (pair.title()) } (chart(pair)) (document(&details)) } }
    };
    joined(pairs.iter().map(section))
}

fn class(row: &RowComparison) -> &'static str {
    match row.verdict {
        verdict if verdict.is_regression() => "worse",
        Verdict::Faster => "better",
        _ => "same",
    }
}
