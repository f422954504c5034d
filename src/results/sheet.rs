//! Reads our CSV files, also after they have been through a spreadsheet.

use std::path::Path;
use std::str::FromStr;

use csv::{ReaderBuilder, StringRecord};
use itertools::Itertools;

use super::format::FormatError;
use super::lists;
use super::numbers::NumberFormat;
use crate::files::FileError;
use crate::table::unguarded;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How far down the header may be.
const TITLE_LINES: usize = 100;

/// A table in a text, from its header on.
pub struct Sheet<'a> {
    path: &'a Path,
    text: &'a str,
    /// The byte at which the header starts.
    start: usize,
    separator: u8,
    key_columns: &'a [&'a str],
}

/// The index of each column. Every cell is looked up in it, so its hash must be quick.
type Header = foldhash::HashMap<String, usize>;

/// The index of a column that the header has twice. It matters only if somebody asks for it.
const REPEATED: usize = usize::MAX;

impl<'a> Sheet<'a> {
    /// Finds the header: the first line that names all of `key_columns`. It also shows the separator.
    pub fn find(path: &'a Path, text: &'a str, key_columns: &'a [&'a str]) -> Result<Self, FileError> {
        let starts = [0].into_iter().chain(text.match_indices(['\n', '\r']).map(|(end, _)| end + 1));
        for (start, separator) in starts.take(2 * TITLE_LINES).cartesian_product(SEPARATORS) {
            let line = text[start..].split(['\n', '\r']).next().unwrap_or_default();
            if let Some(Ok(cells)) = reader(line, separator).into_records().next()
                && header(&cells, key_columns).is_some()
            {
                return Ok(Self { path, text, start, separator, key_columns });
            }
        }
        Err(FileError::new(
            path,
            format!("not a clgauge file of this kind: no line names the columns {}", key_columns.join(", ")),
        ))
    }

    /// Calls `take` with each row that is neither empty nor a header. Its error becomes one that
    /// names the file and the line.
    pub fn each_line(
        &self,
        numbers: NumberFormat,
        mut take: impl FnMut(&Line) -> Result<(), FormatError>,
    ) -> Result<(), FileError> {
        let mut reader = reader(&self.text[self.start..], self.separator);
        let (mut columns, mut record) = (Header::default(), StringRecord::new());
        while reader.read_record(&mut record).map_err(|cause| FileError::new(self.path, cause))? {
            // Files that were joined have several headers, which may differ.
            if let Some(header) = header(&record, self.key_columns) {
                columns = header;
            } else if record.iter().any(|cell| !cell.trim().is_empty()) {
                take(&Line { columns: &columns, record: &record, numbers, replaced: &[] })
                    .map_err(|cause| self.error_in(&record, cause))?;
            }
        }
        Ok(())
    }

    fn error_in(&self, record: &StringRecord, cause: FormatError) -> FileError {
        let from = self.start + record.position().map_or(0, |position| position.byte() as usize);
        let start = self.text.len() - self.text[from..].trim_start_matches(['\r', '\n']).len();
        FileError::new(self.path, cause).at_line(self.text[..start].matches('\n').count() + 1)
    }

    pub fn error_at_end(&self, cause: &str) -> FileError {
        FileError::new(self.path, cause).at_line(self.text.lines().count())
    }
}

/// The columns of a line, if it names all of `key_columns`.
fn header(cells: &StringRecord, key_columns: &[&str]) -> Option<Header> {
    let has = |name: &&str| {
        cells.iter().any(|cell| cell.len() >= name.len() && cell.trim().eq_ignore_ascii_case(name))
    };
    let names = cells.iter().map(|name| name.trim().to_lowercase().replace([' ', '-'], "_"));
    let indices = || names.zip(0..).into_grouping_map().reduce(|_, _, _| REPEATED).into_iter().collect();
    key_columns.iter().all(has).then(indices)
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes())
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    columns: &'a Header,
    numbers: NumberFormat,
    record: &'a StringRecord,
    replaced: &'a [(&'a str, String)],
}

impl<'a> Line<'a> {
    /// The same line with these cells, each under its column's name, in place of its own.
    pub fn with(self, replaced: &'a [(&'a str, String)]) -> Self {
        Self { replaced, ..self }
    }

    pub fn text(&self, column: &str) -> Result<&str, FormatError> {
        if let Some((_, text)) = self.replaced.iter().find(|(name, _)| *name == column) {
            return Ok(text);
        }
        match self.columns.get(column) {
            None => Err(FormatError::MissingColumn(column.into())),
            Some(&REPEATED) => Err(FormatError::RepeatedColumn(column.into())),
            Some(&index) => match self.record.get(index) {
                Some(cell) => Ok(unguarded(cell.trim())),
                None => Err(FormatError::TruncatedRow(column.into())),
            },
        }
    }

    /// What `read` makes of a column, or nothing if the file is older than that column.
    pub fn optional<T: Default>(
        &self,
        column: &str,
        read: impl Fn(&Self, &str) -> Result<T, FormatError>,
    ) -> Result<T, FormatError> {
        if self.columns.contains_key(column) { read(self, column) } else { Ok(T::default()) }
    }

    /// A driver's version. With decimal commas, a spreadsheet takes `3.1` for a number too.
    pub fn version(&self, column: &str) -> Result<String, FormatError> {
        let text = self.text(column)?;
        let is_decimal = text
            .split_once(',')
            .is_some_and(|(whole, part)| whole.parse::<u32>().is_ok() && part.parse::<u32>().is_ok());
        Ok(if is_decimal && self.numbers != NumberFormat::OURS {
            text.replace(',', ".")
        } else {
            text.to_owned()
        })
    }

    /// One of the words that `T` knows.
    pub fn word<T: FromStr>(&self, column: &str) -> Result<T, FormatError> {
        let text = self.text(column)?;
        text.parse().map_err(|_| FormatError::bad_cell(column, format!("cannot be '{text}'")))
    }

    pub fn flag(&self, column: &str) -> Result<bool, FormatError> {
        match self.text(column)?.to_lowercase().as_str() {
            "yes" | "true" => Ok(true),
            "no" | "false" => Ok(false),
            other => Err(FormatError::bad_cell(
                column,
                format!("is '{other}', not yes or no; the file may be truncated"),
            )),
        }
    }

    pub fn number(&self, column: &str) -> Result<Option<f64>, FormatError> {
        let text = self.text(column)?;
        match self.numbers.parse(text) {
            None if text.is_empty() => Ok(None),
            None if NumberFormat::ALL.iter().any(|format| format.parse(text).is_some()) => {
                Err(FormatError::bad_cell(
                    column,
                    format!(
                        "is '{text}', but the file's other numbers have another decimal mark; spell all alike"
                    ),
                ))
            }
            None => Err(FormatError::bad_cell(column, format!("is '{text}', which is no number"))),
            number => Ok(number),
        }
    }

    pub fn count_of_numbers(&self) -> usize {
        self.record.iter().filter_map(|cell| self.numbers.parse(cell.trim())).count()
    }

    /// A whole number, or nothing.
    pub fn integer(&self, column: &str) -> Result<Option<u64>, FormatError> {
        let text = self.text(column)?;
        if let Ok(integer) = text.parse() {
            return Ok(Some(integer));
        }
        match self.number(column)? {
            Some(number) if number < 0.0 || number.fract() != 0.0 => {
                Err(FormatError::bad_cell(column, format!("is '{text}', which is no whole number")))
            }
            number => Ok(number.map(|number| number as u64)),
        }
    }

    /// A whole number that must be there.
    pub fn count(&self, column: &str) -> Result<u64, FormatError> {
        self.integer(column)?.ok_or_else(|| FormatError::bad_cell(column, "is empty"))
    }

    pub fn string(&self, column: &str) -> Result<String, FormatError> {
        self.text(column).map(String::from)
    }

    /// What [`lists::texts`] wrote.
    pub fn texts(&self, column: &str) -> Result<Vec<String>, FormatError> {
        self.text(column).map(lists::read_texts)
    }

    /// What [`lists::settings`] wrote.
    pub fn settings(&self, column: &str) -> Result<Vec<(String, String)>, FormatError> {
        let text = self.text(column)?;
        lists::read_settings(text).ok_or_else(|| {
            FormatError::bad_cell(column, format!("is '{text}', which is no list of key=value"))
        })
    }

    /// A list of `key=value` with spaces between them.
    pub fn pairs<K: FromStr, V: FromStr>(&self, column: &str) -> Result<Vec<(K, V)>, FormatError> {
        let pair = |text: &str| {
            text.split_once('=').and_then(|(key, value)| key.parse().ok().zip(value.parse().ok()))
        };
        self.text(column)?
            .split_whitespace()
            .map(|text| {
                pair(text).ok_or_else(|| FormatError::bad_cell(column, format!("cannot hold '{text}'")))
            })
            .collect()
    }
}
