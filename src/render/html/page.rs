//! The page of `report`, `history` and `compare`.

use itertools::Itertools;
use maud::{Markup, html};

use super::document::document;
use super::layout::{CHARTED, frame, joined};
use super::{bars, devices, history, ratios};
use crate::analysis::catalogue::Profile;
use crate::analysis::compare::Comparison;
use crate::analysis::history::History;
use crate::analysis::insight;
use crate::analysis::pool::Pool;
use crate::device::Device;
use crate::render::{Block, View, health, info, period, report, variants};
use crate::results::{Record, Row};
use crate::units::figure;

/// Tables show this many builds and pieces of hardware, which keeps the page within a few megabytes.
const TABULATED: usize = 50;
const CATALOGUED: usize = 24;

#[rustfmt::skip]
const KEY: &[(&str, &str)] = &[
    ("benchmark", "One thing that is measured. Its id, such as flops/f32, selects it on the command line. After an @ comes a variant that was measured alone."),
    ("variant", variants::KEY),
    ("95%, interval", "The range in which the true value lies, given how much the rounds, runs or cards disagree."),
    ("spread, min, max", "How much the cards' latest values differ. A card is one device in one runner."),
    ("limit, share", "The most that the hardware can do in theory, and how much of that was reached."),
    ("ratio", "The new speed over the old one. Above 1 is faster, for times too."),
    ("slower, faster, equivalent", "The whole interval lies below, above or within the threshold, and chance does not explain a change."),
    ("inconclusive", "The data show neither a change nor its absence. The row's note says what would settle it."),
    ("ridge", "The operations per byte read below which memory limits a kernel, and above which arithmetic does."),
    ("step", "A change that lasted for three runs or more."),
];

/// The command that a page is for, which decides the sections that come first.
pub enum PageKind<'a> {
    Report,
    History,
    Comparison(&'a Comparison<'a>),
}

/// The page for some records and a command's `view` of them. `device` gives a record's saved
/// properties, if they are still there.
pub fn page(
    records: &[Record],
    kind: PageKind,
    mut view: View,
    catalogue: &[Profile],
    device: impl Fn(&Record) -> Option<Device>,
) -> String {
    let pools = &Pool::of(records);
    let charted = most_recent(pools, CHARTED);
    let figures = html! {
        (left_out(pools.len(), CHARTED, "Charts show the most recently measured"))
        div.cards { @for (colour, pool) in charted.iter().enumerate() { (card(pool, colour, &device)) } }
    };
    let figures = ("Headline figures", Some(figures));
    let over_time = ("Over time", history::over_time(&History::of(records), &charted));
    let details = (!view.details.is_empty()).then(|| document(&view.details));
    let first = match kind {
        PageKind::Report => vec![figures, over_time],
        PageKind::History => vec![("Steps", details), over_time, figures],
        PageKind::Comparison(comparison) => {
            let period = period(records.iter().map(|record| &record.origin));
            view.overview.push(Block::Source(format!("The base is before each arrow. Measured {period}.")));
            let ratios = ("Ratios", joined(comparison.pairs.iter().take(CHARTED).map(ratios::chart)));
            let others = ("Other pairs", ratios::others(&comparison.other_pairs(records)));
            vec![("Verdicts", details), ratios, others, figures, over_time]
        }
    };
    let rest = [
        ("Your kernels", user_kernels(&charted)),
        ("Curves and roofline", devices::curves(&charted)),
        ("Benchmarks", bars::across_drivers(&charted)),
        ("Driver versions", history::over_versions(pools, &charted)),
        ("Variant search", devices::searches(&charted)),
        ("Spread of samples", devices::spreads(&charted)),
        ("All numbers", Some(tables(pools))),
        ("Device properties", (!catalogue.is_empty()).then(|| properties(catalogue))),
        ("Key", Some(html! { dl.key { @for (term, meaning) in KEY { dt { (term) } dd { (meaning) } } } })),
    ];
    frame(&view, first.into_iter().chain(rest))
}

/// The pools that were measured last, in their usual order.
fn most_recent<'a>(pools: &'a [Pool<'a>], most: usize) -> Vec<&'a Pool<'a>> {
    let indices =
        (0..pools.len()).k_largest_by_key(most, |&index| pools[index].build.latest().origin.order());
    indices.sorted().map(|index| &pools[index]).collect()
}

fn left_out(count: usize, most: usize, what: &str) -> Markup {
    html! {
        @if count > most {
            p.quiet { (what) " " (most) " of " (count) ". The formats csv and json hold them all." }
        }
    }
}

fn card(pool: &Pool, colour: usize, device: impl Fn(&Record) -> Option<Device>) -> Markup {
    let values = pool.values();
    let mut headlines = insight::headlines(&values);
    if headlines.is_empty() {
        let first = values.iter().take(insight::HEADLINES.len());
        headlines = first.map(|&(row, value)| (row.benchmark.as_str(), row, value)).collect();
    }
    html! {
        article class={ "card c" (colour) } {
            h3 { (pool.build.identity().hardware) }
            p.quiet { (pool.build.label) " · " (report::extent(pool)) }
            dl {
                @for (name, row, value) in headlines {
                    div { dt { (name) } dd { b { (figure(value)) } " " (row.unit) (share(row, value)) } }
                }
            }
            (document(&[Block::List(report::insights(pool, device)), Block::List(report::warnings(pool))]))
            (document(&report::health(pool)))
        }
    }
}

fn share(row: &Row, value: f64) -> Markup {
    let limit = row.limit();
    html! { @if let Some(limit) = limit { br; (health::whole_percent(value / limit.value)) " of its limit" } }
}

fn user_kernels(charted: &[&Pool]) -> Option<Markup> {
    let of_pool = |pool: &&Pool| {
        let blocks = report::user_kernels(pool);
        (!blocks.is_empty()).then(|| html! { p.quiet { (pool.build.title()) } (document(&blocks)) })
    };
    joined(charted.iter().filter_map(of_pool))
}

fn tables(pools: &[Pool]) -> Markup {
    html! {
        (left_out(pools.len(), TABULATED, "These are the most recently measured"))
        @for pool in most_recent(pools, TABULATED) {
            details open[pools.len() == 1] {
                summary { (pool.build.title()) } (document(&[Block::Table(report::table(pool)), Block::List(report::warnings(pool))]))
            }
        }
    }
}

fn properties(catalogue: &[Profile]) -> Markup {
    html! {
        (left_out(catalogue.len(), CATALOGUED, "These are the first"))
        @for profile in catalogue.iter().take(CATALOGUED) {
            details { summary { (profile.hardware) } (document(&info::profile(profile, false))) }
        }
    }
}
