//! Rows of typed cells, and their CSV and JSON forms.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serializer;
use serde_json::Value as Json;

use crate::units::Unit;

/// A spreadsheet takes text that starts with one of these as a formula. The apostrophe is the
/// guard against that, and so needs guarding itself.
const FORMULA_STARTS: [char; 7] = ['=', '+', '-', '@', '\t', '\r', '\''];

/// How text for people is shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    /// A number, aligned to the right, or news that is neither good nor bad.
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

    pub fn tone(&self) -> Option<Tone> {
        match self {
            Self::Toned(tone, _) => Some(*tone),
            Self::Number(_) | Self::Integer(_) => Some(Tone::Figure),
            Self::Empty | Self::Text(_) => None,
        }
    }

    fn json(&self) -> Json {
        match self {
            Self::Empty => Json::Null,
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

impl From<Unit> for Cell {
    fn from(unit: Unit) -> Self {
        Self::Text(unit.to_string())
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

/// Makes a table with a row per item. Each column has its name beside its value, so that the two
/// cannot drift apart.
macro_rules! table {
    (for $item:pat in $items:expr; $($name:expr => $value:expr),* $(,)?) => {
        $crate::table::Table {
            columns: vec![$($name.to_string()),*],
            rows: $items.into_iter().map(|$item| vec![$($crate::table::Cell::from($value)),*]).collect(),
        }
    };
}
pub(crate) use table;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    /// The index of each column that holds anything, and whether it holds numbers.
    pub fn shown_columns(&self) -> Vec<(usize, bool)> {
        let column = |index: usize| self.rows.iter().map(move |row| &row[index]);
        let shown =
            (0..self.columns.len()).filter(|&index| column(index).any(|cell| !cell.text().is_empty()));
        shown.map(|index| (index, column(index).any(|cell| cell.tone() == Some(Tone::Figure)))).collect()
    }

    /// Adds a row that is the heading of those that follow.
    pub fn push_heading(&mut self, heading: &str) {
        let mut row = vec![Cell::Toned(Tone::Heading, heading.into())];
        row.resize(self.columns.len(), Cell::Empty);
        self.rows.push(row);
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

    /// Writes tables that have the same columns as one CSV table. One without columns is left out.
    pub fn write_csv(parts: impl Iterator<Item = Self>, out: &mut dyn Write) -> io::Result<()> {
        let text =
            |(index, part): (usize, Self)| if index == 0 { part.csv() } else { Self::csv_lines(&part.rows) };
        let parts = parts.filter(|part| !part.columns.is_empty());
        parts.enumerate().map(text).try_for_each(|text| out.write_all(text.as_bytes()))
    }

    /// Writes them as one JSON array with an object per row.
    pub fn write_json(parts: impl Iterator<Item = Self>, out: &mut dyn Write) -> io::Result<()> {
        let objects = |Self { columns, rows }| {
            let object = move |row: Vec<Cell>| {
                Json::from_iter(columns.iter().cloned().zip(row.iter().map(Cell::json)))
            };
            rows.into_iter().map(object)
        };
        write_json_array(parts.flat_map(objects), out)
    }
}

/// Writes an array item by item. As one value, a large one would take ten times the memory of its text.
pub fn write_json_array(items: impl Iterator<Item = Json>, out: &mut dyn Write) -> io::Result<()> {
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
        let table = table! { for text in ["=1+1, \"x\""];
            "a" => text, "b" => -1.23456789, "c" => f64::INFINITY, "d" => None::<u64>
        };
        assert_eq!(table.csv(), "a,b,c,d\n\"'=1+1, \"\"x\"\"\",-1.23457,,\n");
        assert_eq!([unguarded("'=1"), unguarded("''a"), unguarded("'a")], ["=1", "'a", "'a"]);
    }
}
