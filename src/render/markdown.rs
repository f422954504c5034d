//! Documents as GitHub's and GitLab's Markdown.

use itertools::Itertools;

use super::{Block, printable};
use crate::table::{Cell, Table, Tone};

/// A document in which no text can become markup.
pub fn markdown(document: &[Block]) -> String {
    let block = |block: &Block| match block {
        Block::Answer(answer) => format!("**{}**\n", escape(&answer.text)),
        Block::Heading(text) => format!("### {}\n", escape(text)),
        Block::Text(text) | Block::Source(text) => format!("{}\n", escape(text)),
        Block::Command(purpose, command) => format!("{purpose}:\n\n    {}\n", printable(command)),
        Block::List(items) => items.iter().map(|item| format!("- {}\n", escape(item))).join(""),
        Block::Table(table) => self::table(table),
    };
    document.iter().filter(|block| !block.is_empty()).map(block).join("\n")
}

fn table(table: &Table) -> String {
    let columns = table.shown_columns();
    let line = |cell: &dyn Fn(usize, bool) -> String| {
        format!("| {} |\n", columns.iter().map(|&(index, is_number)| cell(index, is_number)).join(" | "))
    };
    let row = |row: &Vec<Cell>| {
        line(&|index, _| match &row[index] {
            Cell::Toned(Tone::Bad | Tone::Heading, text) => format!("**{}**", escape(text)),
            cell => escape(&cell.text()),
        })
    };
    let header = [
        line(&|index, _| escape(&table.columns[index])),
        line(&|_, is_number| if is_number { "--:" } else { "---" }.into()),
    ];
    header.into_iter().chain(table.rows.iter().map(row)).join("")
}

fn escape(text: &str) -> String {
    let text = printable(text);
    let special = |(index, c): (usize, char)| {
        let starts_a_list = index == 0 && "-+=".contains(c);
        let starts_a_link = c == ':' && text.trim()[index..].starts_with("://");
        if starts_a_list || starts_a_link || "\\`*_[]<>|&~$#@".contains(c) {
            format!("\\{c}")
        } else {
            c.into()
        }
    };
    text.trim().char_indices().map(special).collect()
}
