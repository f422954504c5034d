//! One self-contained page. It has no script and loads nothing, and maud escapes all text.

mod bars;
mod devices;
mod document;
mod history;
mod plot;
mod ratios;
mod soak;

use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Block, fleet, health, info, period, printable, report};
use crate::analysis::catalogue::Profile;
use crate::analysis::compare::{Comparison, Pair};
use crate::analysis::fleet::Fleet;
use crate::analysis::history::History;
use crate::analysis::insight;
use crate::analysis::pool::Pool;
use crate::device::Device;
use crate::results::{Record, Row};
use crate::units::figure;
use document::document;
pub use soak::soak_page;

/// Charts show this many builds: one per colour.
const CHARTED: usize = 8;
/// Tables show this many builds and pieces of hardware, which keeps the page within a few megabytes.
const TABULATED: usize = 50;
const CATALOGUED: usize = 24;

#[rustfmt::skip]
const KEY: &[(&str, &str)] = &[
    ("benchmark", "One thing that is measured. Its id, such as flops/f32, selects it on the command line. After an @ comes a variant that was measured alone."),
    ("variant", super::variants::KEY),
    ("95%, interval", "The range in which the true value lies, given how much the rounds, runs or cards disagree."),
    ("spread, min, max", "How much the cards' latest values differ. A card is one device in one runner."),
    ("limit, share", "The most that the hardware can do in theory, and how much of that was reached."),
    ("ratio", "The new speed over the old one. Above 1 is faster, for times too."),
    ("slower, faster, equivalent", "The whole interval lies below, above or within the threshold."),
    ("inconclusive", "The interval crosses the threshold, or there is none. The row's note says what would settle it."),
    ("ridge", "The operations per byte read below which memory limits a kernel, and above which arithmetic does."),
    ("step", "A change that lasted for three runs or more."),
];

/// What a page opens with.
pub enum Lead<'a> {
    Fleet(&'a Fleet<'a>),
    History(&'a [Block]),
    Comparison(&'a Comparison<'a>, &'a [Block], &'a [Pair<'a>]),
}

/// A part of a page, if there is anything in it.
type Section = (&'static str, Option<Markup>);

/// The page for some records. `device` gives a record's saved properties, if they are still there.
pub fn page(
    records: &[Record],
    lead: Lead,
    catalogue: &[Profile],
    device: impl Fn(&Record) -> Option<Device>,
) -> String {
    let (pools, history) = (&Pool::of(records), &History::of(records));
    let charted = most_recent(pools, CHARTED);
    let cards = charted.iter().enumerate().map(|(colour, pool)| card(pool, colour, &device));
    let figures = html! {
        (left_out(pools.len(), CHARTED, "Charts show the most recently measured"))
        div.cards { @for card in cards { (card) } }
    };
    let (figures, over_time) =
        (("Headline figures", Some(figures)), ("Over time", history::over_time(history, &charted)));
    let (answer, first) = match lead {
        Lead::Fleet(now) => (fleet::summary(pools, now), vec![figures, over_time]),
        Lead::History(blocks) => {
            let (answer, steps) = blocks.split_at(2);
            (
                answer.to_vec(),
                vec![("Steps", (!steps.is_empty()).then(|| document(steps))), over_time, figures],
            )
        }
        Lead::Comparison(comparison, blocks, others) => {
            let overview = blocks.iter().take_while(|block| !starts_details(block)).count();
            let mut answer = blocks[..overview].to_vec();
            answer.push(Block::Source(format!(
                "The base is before each arrow. Measured {}.",
                period(records.iter().map(|record| &record.origin))
            )));
            let charts = comparison.pairs.iter().take(CHARTED).map(ratios::chart);
            let first = vec![
                ("Verdicts", Some(document(&blocks[overview..]))),
                ("Ratios", charts.reduce(|all, chart| html! { (all) (chart) })),
                ("Other pairs", ratios::others(others)),
                figures,
                over_time,
            ];
            (answer, first)
        }
    };
    let rest = [
        ("Your kernels", own_kernels(&charted)),
        ("Curves and roofline", devices::curves(&charted)),
        ("Benchmarks", bars::across_drivers(&charted)),
        ("Driver versions", history::over_versions(pools, &charted)),
        ("Variant search", devices::searches(&charted)),
        ("Spread of samples", devices::spreads(&charted)),
        ("All numbers", Some(tables(pools))),
        ("Device properties", (!catalogue.is_empty()).then(|| properties(catalogue))),
        ("Key", Some(html! { dl.key { @for (term, meaning) in KEY { dt { (term) } dd { (meaning) } } } })),
    ];
    frame(&answer, first.into_iter().chain(rest))
}

/// Whether a comparison's overview ends before this block.
fn starts_details(block: &Block) -> bool {
    matches!(block, Block::Table(_))
        || matches!(block, Block::Heading(text) if text.starts_with(super::compare::ROWS_OF))
}

/// A whole page, which has its answer as its title.
fn frame(answer: &[Block], sections: impl Iterator<Item = Section>) -> String {
    let sections = sections
        .filter_map(|(title, body)| Some((title, title.to_lowercase().replace(' ', "-"), body?)))
        .collect_vec();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                link rel="icon" href="data:,";
                title { @if let Some(Block::Answer(_, text)) = answer.first() { (printable(text)) " · " } "clgauge" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header {
                    h1 { "clgauge" }
                    (document(answer))
                    nav { @for (title, id, _) in &sections { a href={ "#" (id) } { (title) } } }
                }
                @for (title, id, body) in &sections { section id=(id) { h2 { (title) } (body) } }
                footer {
                    "Made by clgauge " (env!("CARGO_PKG_VERSION")) ". Every value comes from launches whose output was verified."
                }
            }
        }
    };
    page.into_string()
}

/// The colour of a record's build or else of its device's newest charted build. Any other is grey.
fn colour_of(record: &Record, charted: &[&Pool]) -> usize {
    let is_its_build = |pool: &&Pool| pool.group.records.iter().any(|member| member.key() == record.key());
    let is_its_device = |pool: &&Pool| {
        let (theirs, its) = (pool.group.identity(), &record.identity);
        (&theirs.hardware, &theirs.platform) == (&its.hardware, &its.platform)
    };
    charted.iter().position(is_its_build).or(charted.iter().rposition(is_its_device)).unwrap_or(CHARTED)
}

/// The pools that were measured last, in their usual order.
fn most_recent<'a>(pools: &'a [Pool<'a>], most: usize) -> Vec<&'a Pool<'a>> {
    let places = (0..pools.len()).k_largest_by_key(most, |&place| &pools[place].group.latest().origin.run);
    places.sorted().map(|place| &pools[place]).collect()
}

fn left_out(count: usize, most: usize, what: &str) -> Markup {
    html! {
        @if count > most {
            p.quiet { (what) " " (most) " of " (count) ". The formats csv and json hold them all." }
        }
    }
}

/// A name that is as short as it can be among `charted`.
fn short_name(pool: &Pool, charted: &[&Pool]) -> String {
    let one_hardware = charted.iter().map(|pool| &pool.group.identity().hardware).all_equal();
    if one_hardware { pool.group.label.clone() } else { pool.group.title() }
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
            h3 { (pool.group.identity().hardware) }
            p.quiet { (pool.group.label) " · " (report::extent(pool)) }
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

fn own_kernels(charted: &[&Pool]) -> Option<Markup> {
    let of_pool = |pool: &&Pool| {
        let blocks = report::own_kernels(pool).collect_vec();
        (!blocks.is_empty()).then(|| html! { p.quiet { (pool.group.title()) } (document(&blocks)) })
    };
    charted.iter().filter_map(of_pool).reduce(|all, next| html! { (all) (next) })
}

fn tables(pools: &[Pool]) -> Markup {
    html! {
        (left_out(pools.len(), TABULATED, "These are the most recently measured"))
        @for pool in most_recent(pools, TABULATED) {
            details open[pools.len() == 1] {
                summary { (pool.group.title()) } (document(&[Block::Table(report::table(pool)), Block::List(report::warnings(pool))]))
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

/// Charts side by side under a line on how to read them, if there are any.
fn grid(guide: &str, charts: Vec<Markup>) -> Option<Markup> {
    (!charts.is_empty()).then(|| {
        html! {
            @if !guide.is_empty() { p.quiet { (guide) } }
            div.grid { @for chart in charts { (chart) } }
        }
    })
}
