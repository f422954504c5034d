//! Documents for a terminal of any width. `console` decides whether there is colour.

use console::{Alignment, Style, measure_text_width, pad_str};
use itertools::Itertools;

use super::{Block, printable};
use crate::table::{Cell, Table, Tone};

const INDENT: &str = "  ";
const GAP: &str = "  ";
/// Columns of text are not squeezed below this, even if the table then sticks out.
const NARROWEST: usize = 8;

/// Without wrapping, one very long cell must not push a whole column aside.
const WIDEST_PADDING: usize = 60;

/// A document in lines of at most `width` columns or, without a width, with nothing wrapped.
pub fn terminal(document: &[Block], width: Option<usize>) -> String {
    let wrap = |text: &str, first: &str, rest: &str, style: Style| {
        let options =
            textwrap::Options::new(width.unwrap_or(usize::MAX)).initial_indent(first).subsequent_indent(rest);
        textwrap::wrap(&printable(text), options)
            .iter()
            .map(|line| format!("{}\n", style.apply_to(line)))
            .join("")
    };
    let block = |block: &Block| match block {
        Block::Answer(answer) => wrap(&answer.text, "", "", style(answer.tone).bold()),
        Block::Heading(text) => wrap(text, "", "", Style::new().bold()),
        Block::Text(text) => wrap(text, INDENT, INDENT, Style::new()),
        Block::Command(purpose, command) => format!("{INDENT}{purpose}: {}\n", printable(command)),
        Block::List(items) => items.iter().map(|item| wrap(item, INDENT, "    ", Style::new())).join(""),
        Block::Table(table) => self::table(table, width),
        Block::Source(_) => String::new(),
    };
    document.iter().filter(|block| !block.is_empty()).map(block).filter(|text| !text.is_empty()).join("\n")
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Figure => Style::new(),
        Tone::Heading => Style::new().bold(),
        Tone::Quiet => Style::new().dim(),
        Tone::Good => Style::new().green(),
        Tone::Bad => Style::new().red(),
    }
}

fn table(table: &Table, width: Option<usize>) -> String {
    let columns = table.shown_columns();
    let header = table.columns.iter().map(|name| Cell::Toned(Tone::Quiet, name.clone())).collect_vec();
    let rows = || [&header].into_iter().chain(&table.rows);
    let natural = |&(index, _): &(usize, bool)| {
        rows().map(|row| measure_text_width(&printable(&row[index].text()))).max().unwrap_or(0)
    };
    let mut widths = columns.iter().map(natural).collect_vec();
    let Some(width) = width else {
        widths.iter_mut().for_each(|width| *width = WIDEST_PADDING.min(*width));
        return rows().map(|row| lines(row, &columns, &widths, false)).join("");
    };
    let room = width.saturating_sub(INDENT.len() + GAP.len() * (columns.len() - 1));
    // The widest column of text gives way, one step at a time.
    for _ in room..widths.iter().sum() {
        let texts = widths
            .iter_mut()
            .zip(&columns)
            .filter(|(width, (_, is_number))| !is_number && **width > NARROWEST);
        let Some((widest, _)) = texts.max_by_key(|(width, _)| **width) else { break };
        *widest -= 1;
    }
    rows().map(|row| lines(row, &columns, &widths, true)).join("")
}

fn lines(row: &[Cell], columns: &[(usize, bool)], widths: &[usize], wraps: bool) -> String {
    let wrap = |(&(index, _), &width): (&(usize, bool), &usize)| {
        let (text, style) = (printable(&row[index].text()), row[index].tone().map_or_default(style));
        let lines = textwrap::wrap(&text, if wraps { width } else { usize::MAX });
        let styled =
            |line: &str| if line.is_empty() { String::new() } else { style.apply_to(line).to_string() };
        lines.iter().map(|line| styled(line)).collect_vec()
    };
    let cells = columns.iter().zip(widths).map(wrap).collect_vec();
    let line = |number: usize| {
        let mut pieces = itertools::izip!(&cells, columns, widths).map(|(lines, &(_, is_number), &width)| {
            let alignment = if is_number { Alignment::Right } else { Alignment::Left };
            pad_str(lines.get(number).map_or("", String::as_str), width, alignment, None)
        });
        format!("{INDENT}{}\n", pieces.join(GAP).trim_end())
    };
    (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(line).join("")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::table;

    #[test]
    fn a_narrow_terminal_wraps_text_and_keeps_numbers_whole() {
        let table = table! { for id in ["atomics/global/add-i32/private"];
            "id" => id, "n" => 123456u64, "empty" => "", "why" => "it is \x1b[31mlong"
        };
        let text = console::strip_ansi_codes(&terminal(&[Block::Table(table)], Some(40))).into_owned();
        assert!(text.lines().all(|line| measure_text_width(line) <= 40), "{text}");
        assert!(
            text.contains("123456") && text.contains("\u{fffd}[31mlong") && !text.contains("empty"),
            "{text}"
        );
    }
}
