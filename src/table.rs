//! Rows of typed cells, and their CSV and JSON forms.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serializer;
use serde_json::Value;

/// A spreadsheet takes text that starts with one of these as a formula. The apostrophe is the
/// guard against that, and so needs guarding itself.
const FORMULA_STARTS: [char; 7] = ['=', '+', '-', '@', '\t', '\r', '\''];

/// How text for people is shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    /// A number, aligned to the right.
    Figure,
    /// The heading of the rows below it.
    Heading,
    Quiet,
    Good,
    Bad,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Empty,
    Text(String),
    /// Text with a style.
    Toned(Tone, String),
    Number(f64),
    Integer(u64),
}

impl Cell {
    /// The cell as plain text. Numbers keep six significant digits.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Empty => "".into(),
            Self::Text(text) | Self::Toned(_, text) => text.into(),
            Self::Number(number) => rounded(*number).to_string().into(),
            Self::Integer(integer) => integer.to_string().into(),
        }
    }

    fn json(&self) -> Value {
        match self {
            Self::Empty => Value::Null,
            Self::Text(text) | Self::Toned(_, text) => text.as_str().into(),
            Self::Number(number) => rounded(*number).into(),
            Self::Integer(integer) => (*integer).into(),
        }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<&String> for Cell {
    fn from(text: &String) -> Self {
        Self::Text(text.clone())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<f64> for Cell {
    fn from(number: f64) -> Self {
        if number.is_finite() { Self::Number(number) } else { Self::Empty }
    }
}

impl From<u64> for Cell {
    fn from(integer: u64) -> Self {
        Self::Integer(integer)
    }
}

impl From<u32> for Cell {
    fn from(integer: u32) -> Self {
        Self::Integer(integer.into())
    }
}

impl From<usize> for Cell {
    fn from(integer: usize) -> Self {
        Self::Integer(integer as u64)
    }
}

/// Spreadsheets translate `true` and `false`, and leave these alone.
impl From<bool> for Cell {
    fn from(yes: bool) -> Self {
        if yes { "yes" } else { "no" }.into()
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Empty, Into::into)
    }
}

/// Makes a row from anything that converts to a [`Cell`].
macro_rules! cells {
    ($($cell:expr),* $(,)?) => { vec![$($crate::table::Cell::from($cell)),*] };
}
pub(crate) use cells;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new(columns: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        Self {
            columns: columns.iter().map(|&name| name.to_owned()).collect(),
            rows: rows.into_iter().collect(),
        }
    }

    /// A table with a row per item. Each column has a name, and makes its cell from the item.
    pub fn of<T, F: Fn(T) -> Cell>(columns: &[(&str, F)], items: impl IntoIterator<Item = T>) -> Self
    where
        T: Copy,
    {
        let names: Vec<_> = columns.iter().map(|&(name, _)| name).collect();
        Self::new(&names, items.into_iter().map(|item| columns.iter().map(|(_, cell)| cell(item)).collect()))
    }

    /// The table as CSV, in which no text is a formula.
    pub fn csv(&self) -> String {
        Self::csv_lines([&self.columns.iter().map(Cell::from).collect()].into_iter().chain(&self.rows))
    }

    /// Rows as lines of CSV.
    pub fn csv_lines<'a>(rows: impl IntoIterator<Item = &'a Vec<Cell>>) -> String {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in rows {
            let guarded = row.iter().map(|cell| match cell {
                Cell::Text(text) | Cell::Toned(_, text) if text.starts_with(FORMULA_STARTS) => {
                    format!("'{text}")
                }
                _ => cell.text().into_owned(),
            });
            writer.write_record(guarded).expect("all rows have the same length");
        }
        String::from_utf8(writer.into_inner().expect("memory takes every write")).expect("every cell is text")
    }

    /// Writes tables that have the same columns as one CSV table.
    pub fn write_csv(parts: impl Iterator<Item = Self>, out: &mut dyn Write) -> io::Result<()> {
        let text =
            |(place, part): (usize, Self)| if place == 0 { part.csv() } else { Self::csv_lines(&part.rows) };
        parts.enumerate().map(text).try_for_each(|text| out.write_all(text.as_bytes()))
    }

    /// Writes them as one JSON array with an object per row.
    pub fn write_json(parts: impl Iterator<Item = Self>, out: &mut dyn Write) -> io::Result<()> {
        let objects = |Self { columns, rows }| {
            let object = move |row: Vec<Cell>| {
                Value::from_iter(columns.iter().cloned().zip(row.iter().map(Cell::json)))
            };
            rows.into_iter().map(object)
        };
        write_json_array(parts.flat_map(objects), out)
    }
}

/// Writes an array item by item. As one value, a large one would take ten times the memory of its text.
pub fn write_json_array(items: impl Iterator<Item = Value>, out: &mut dyn Write) -> io::Result<()> {
    serde_json::Serializer::pretty(&mut *out).collect_seq(items)?;
    writeln!(out)
}

/// The text of a CSV cell, without the guard against formulas.
pub fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| text.starts_with(FORMULA_STARTS)).unwrap_or(cell)
}

/// A number to the six significant digits that files keep.
pub fn rounded(number: f64) -> f64 {
    format!("{number:.5e}").parse().unwrap_or(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_no_formula_and_numbers_stay_numbers() {
        let table = Table::new(
            &["a", "b", "c", "d"],
            [cells!["=1+1, \"x\"", -1.23456789, f64::INFINITY, None::<u64>]],
        );
        assert_eq!(table.csv(), "a,b,c,d\n\"'=1+1, \"\"x\"\"\",-1.23457,,\n");
        assert_eq!([unguarded("'=1"), unguarded("''a"), unguarded("'a")], ["=1", "'a", "'a"]);
    }
}
