//! What pages and their charts share: the frame, the grid, and the builds' names and colours.

use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::document::document;
use crate::analysis::pool::Pool;
use crate::render::{Block, View, printable};
use crate::results::Record;

/// Charts show this many builds: one per colour.
pub const CHARTED: usize = 8;

/// A whole page, with the answer and the overview of `view` in its header. Empty sections are left out.
pub fn frame(view: &View, sections: impl IntoIterator<Item = (&'static str, Option<Markup>)>) -> String {
    let sections = sections
        .into_iter()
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
                title { @if let Some(answer) = &view.answer { (printable(&answer.text)) " · " } "clgauge" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header {
                    h1 { "clgauge" }
                    (document(view.answer.clone().map(Block::Answer).as_slice()))
                    (document(&view.overview))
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
pub fn colour_of(record: &Record, charted: &[&Pool]) -> usize {
    let is_its_build = |pool: &&Pool| pool.build.records.iter().any(|member| member.key() == record.key());
    let is_its_device = |pool: &&Pool| {
        let (theirs, its) = (pool.build.identity(), &record.identity);
        (&theirs.hardware, &theirs.platform) == (&its.hardware, &its.platform)
    };
    charted.iter().position(is_its_build).or(charted.iter().rposition(is_its_device)).unwrap_or(CHARTED)
}

/// A name that is as short as it can be among `charted`.
pub fn short_name(pool: &Pool, charted: &[&Pool]) -> String {
    let one_hardware = charted.iter().map(|pool| &pool.build.identity().hardware).all_equal();
    if one_hardware { pool.build.label.clone() } else { pool.build.title() }
}

/// Charts side by side under a line on how to read them, if there are any.
pub fn grid(guide: &str, charts: Vec<Markup>) -> Option<Markup> {
    (!charts.is_empty()).then(|| {
        html! {
            @if !guide.is_empty() { p.quiet { (guide) } }
            div.grid { @for chart in charts { (chart) } }
        }
    })
}

/// Parts one after the other, if there are any.
pub fn joined(parts: impl Iterator<Item = Markup>) -> Option<Markup> {
    parts.reduce(|all, part| html! { (all) (part) })
}
