//! Documents as HTML.

use maud::{Markup, html};

use crate::render::{Answer, Block, printable};
use crate::suite::{self, benchmark_of};
use crate::table::{Table, Tone};

/// On a narrow screen, each row of a table with more columns than this becomes a few lines.
const NARROW_COLUMNS: usize = 2;
/// A cell with more characters than this opens on request.
const LONG_CELL: usize = 240;

pub fn document(blocks: &[Block]) -> Markup {
    html! {
        @for block in blocks.iter().filter(|block| !block.is_empty()) {
            @match block {
                Block::Answer(Answer { tone, text }) => p class={ "answer " (class(*tone)) } { (printable(text)) },
                Block::Heading(text) => h3 { (printable(text)) },
                Block::Text(text) => p { (printable(text)) },
                Block::Source(text) => p.quiet { (printable(text)) },
                Block::Command(purpose, command) => p { (purpose) ": " code { (printable(command)) } },
                Block::List(items) => ul { @for item in items { li { (printable(item)) } } },
                Block::Table(rows) => (table(rows)),
            }
        }
    }
}

pub fn table(table: &Table) -> Markup {
    let columns = table.shown_columns();
    let is_wide = columns.len() > NARROW_COLUMNS;
    // Without the header, a cell has to say what it is. A unit and the row's name do so themselves.
    let name =
        |index: usize| Some(&table.columns[index]).filter(|name| is_wide && index > 0 && *name != "unit");
    html! {
        div.sheet { table class=[is_wide.then_some("wide")] {
            thead { tr {
                @for &(index, is_number) in &columns {
                    th class=[is_number.then_some("n")] { (table.columns[index]) }
                }
            } }
            @for row in &table.rows {
                tr {
                    @for &(index, _) in &columns {
                        @let text = printable(&row[index].text());
                        td class=[row[index].tone().map(class)] data-name=[name(index).filter(|_| !text.is_empty())] {
                            @if text.len() > LONG_CELL {
                                details { summary { (format!("{text:.80}…")) } (text) }
                            } @else { (text) }
                            @if table.columns[index] == "benchmark" { (about(&text)) }
                        }
                    }
                }
            }
        } }
    }
}

/// What the benchmark with this id measures, if it is one of the suite.
pub fn about(id: &str) -> Markup {
    html! { @if let Some(benchmark) = suite::find(benchmark_of(id)) { small { (benchmark.about) } } }
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Figure => "n",
        Tone::Heading => "heading",
        Tone::Quiet => "quiet",
        Tone::Good => "good",
        Tone::Bad => "bad",
    }
}
