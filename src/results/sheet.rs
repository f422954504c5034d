//! Reads our CSV files, also after they have been through a spreadsheet.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs;
use std::path::Path;
use std::str::FromStr;

use csv::{ReaderBuilder, StringRecord};
use itertools::Itertools;

use super::{FileError, MAX_FILE_BYTES};
use crate::table::unguarded;
use crate::units::size;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How far down the header may be.
const TITLE_LINES: usize = 100;

/// The text of a file, unless it is larger than [`MAX_FILE_BYTES`].
pub fn read_text(path: &Path) -> Result<String, FileError> {
    let failed = |cause| FileError::new(path, cause);
    let bytes = fs::metadata(path).map_err(failed)?.len();
    if bytes > MAX_FILE_BYTES {
        return Err(FileError::new(
            path,
            format!("at {} it is over the limit of {}", size(bytes), size(MAX_FILE_BYTES)),
        ));
    }
    Ok(encoding_rs::UTF_8.decode(&fs::read(path).map_err(failed)?).0.into_owned())
}

/// A table in a text, from its header on.
pub struct Sheet<'a> {
    path: &'a Path,
    text: &'a str,
    /// The byte at which the header starts.
    start: usize,
    separator: u8,
    columns: HashMap<String, usize>,
    header: StringRecord,
}

impl<'a> Sheet<'a> {
    /// Finds the header: the first line that names all of `marks`. It also shows the separator.
    pub fn find(path: &'a Path, text: &'a str, marks: &[&str]) -> Result<Self, FileError> {
        let starts = [0].into_iter().chain(text.match_indices(['\n', '\r']).map(|(end, _)| end + 1));
        for (start, separator) in starts.take(2 * TITLE_LINES).cartesian_product(SEPARATORS) {
            let line = text[start..].split(['\n', '\r']).next().unwrap_or_default();
            let Some(Ok(header)) = reader(line, separator).into_records().next() else { continue };
            let names =
                header.iter().map(|name| name.trim().to_lowercase().replace([' ', '-'], "_")).collect_vec();
            if marks.iter().all(|mark| names.iter().any(|name| name == mark)) {
                // A repeated column is ambiguous only if somebody asks for it.
                let places = names.into_iter().zip(0..).into_grouping_map().reduce(|_, _, _| usize::MAX);
                return Ok(Self { path, text, start, separator, columns: places, header });
            }
        }
        Err(FileError::new(
            path,
            format!("not a clgauge file of this kind: no line names the columns {}", marks.join(", ")),
        ))
    }

    /// Calls `take` with each row that is neither empty nor the header again. Its error becomes
    /// one that names the file and the line.
    pub fn each_line(&self, mut take: impl FnMut(&Line) -> Result<(), String>) -> Result<(), FileError> {
        let mut reader = reader(&self.text[self.start..], self.separator);
        let mut record = StringRecord::new();
        while reader.read_record(&mut record).map_err(|cause| FileError::new(self.path, cause))? {
            if record.iter().all(|cell| cell.trim().is_empty()) || record == self.header {
                continue;
            }
            take(&Line { sheet: self, record: &record }).map_err(|cause| {
                let from = self.start + record.position().map_or(0, |position| position.byte() as usize);
                let start = self.text.len() - self.text[from..].trim_start_matches(['\r', '\n']).len();
                FileError::new(
                    self.path,
                    format!("line {}: {cause}", self.text[..start].matches('\n').count() + 1),
                )
            })?;
        }
        Ok(())
    }

    /// An error about the end of the file.
    pub fn error_at_end(&self, cause: impl Display) -> FileError {
        FileError::new(self.path, format!("line {}: {cause}", self.text.lines().count()))
    }
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes())
}

/// One row of a sheet.
pub struct Line<'a> {
    sheet: &'a Sheet<'a>,
    record: &'a StringRecord,
}

impl Line<'_> {
    /// The text in a column.
    pub fn text(&self, column: &str) -> Result<&str, String> {
        match self.sheet.columns.get(column) {
            None => Err(format!("the header has no column `{column}`")),
            Some(&usize::MAX) => Err(format!("the header has the column `{column}` twice; remove one")),
            Some(&place) => match self.record.get(place) {
                Some(cell) => Ok(unguarded(cell.trim())),
                None => Err(format!("the row ends before `{column}`; the file is truncated")),
            },
        }
    }

    /// A driver's version. With decimal commas, a spreadsheet takes `3.1` for a number too.
    pub fn version(&self, column: &str) -> Result<String, String> {
        let text = self.text(column)?;
        let is_decimal = text
            .split_once(',')
            .is_some_and(|(whole, part)| whole.parse::<u32>().is_ok() && part.parse::<u32>().is_ok());
        Ok(if is_decimal { text.replace(',', ".") } else { text.to_owned() })
    }

    /// One of the words that `T` knows.
    pub fn word<T: FromStr>(&self, column: &str) -> Result<T, String> {
        let text = self.text(column)?;
        text.parse().map_err(|_| format!("`{column}` cannot be '{text}'"))
    }

    /// `yes` or `no`.
    pub fn flag(&self, column: &str) -> Result<bool, String> {
        match self.text(column)?.to_lowercase().as_str() {
            "yes" | "true" => Ok(true),
            "no" | "false" => Ok(false),
            other => Err(format!("`{column}` is '{other}', not yes or no; the file may be truncated")),
        }
    }

    /// A number, or nothing. Where `1.234` could be 1234, it is whichever is nearer to `near`.
    pub fn number(&self, column: &str, near: f64) -> Result<Option<f64>, String> {
        let text = self.text(column)?;
        if text.is_empty() {
            return Ok(None);
        }
        let distance = |number: &f64| (number / near).ln().abs();
        let number = ['.', ',']
            .into_iter()
            .filter_map(|mark| parse_number(text, mark))
            .min_by(|a, b| distance(a).total_cmp(&distance(b)));
        number.map(Some).ok_or_else(|| format!("`{column}` is '{text}', which is no number"))
    }

    /// A whole number, or nothing.
    pub fn integer(&self, column: &str) -> Result<Option<u64>, String> {
        match self.text(column)?.parse() {
            Ok(integer) => Ok(Some(integer)),
            // Of two readings, the larger one is the whole number.
            Err(_) => Ok(self.number(column, f64::from(u32::MAX))?.map(|number| number.round() as u64)),
        }
    }

    /// A whole number that must be there.
    pub fn count(&self, column: &str) -> Result<u64, String> {
        self.integer(column)?.ok_or_else(|| format!("`{column}` is empty"))
    }

    /// A list of `key=value` with spaces between them.
    pub fn pairs<K: FromStr, V: FromStr>(&self, column: &str) -> Result<Vec<(K, V)>, String> {
        let pair = |text: &str| {
            text.split_once('=').and_then(|(key, value)| key.parse().ok().zip(value.parse().ok()))
        };
        self.text(column)?
            .split_whitespace()
            .map(|text| pair(text).ok_or_else(|| format!("`{column}` cannot hold '{text}'")))
            .collect()
    }
}

/// The list that [`Line::pairs`] reads.
pub fn pairs(pairs: impl IntoIterator<Item = (impl Display, impl Display)>) -> String {
    pairs.into_iter().map(|(key, value)| format!("{key}={value}")).join(" ")
}

/// Reads a number that has this decimal mark, and perhaps another mark between its thousands.
fn parse_number(text: &str, mark: char) -> Option<f64> {
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let mut groups = whole.split(['.', ',', ' ', '\'', '’', '\u{a0}', '\u{202f}']);
    let first = groups.next()?;
    let grouped = groups.clone().all(|group| group.len() == 3 && first.len() <= 3 && first != "0");
    let digits = [first]
        .into_iter()
        .chain(groups)
        .chain([if fraction.is_empty() { "" } else { "." }, fraction])
        .collect::<String>();
    digits.parse().ok().filter(|number: &f64| grouped && number.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(cell: &str, near: f64) -> Result<Option<f64>, FileError> {
        let (text, mut found) = (format!("a;b\n{cell};1\n"), None);
        Sheet::find(Path::new("x.csv"), &text, &["a", "b"])?
            .each_line(|line| line.number("a", near).map(|number| found = number))?;
        Ok(found)
    }

    #[test]
    fn numbers_are_read_as_spreadsheets_spell_them() {
        for cell in ["66123.4", "66123,4", "66.123,4", "66,123.4", "66 123,4", "66'123.4", "6,61234E+04"] {
            assert_eq!(number(cell, 1.0), Ok(Some(66123.4)), "{cell}");
        }
        assert_eq!(number("1.234", 1.2), Ok(Some(1.234)));
        assert_eq!(number("1.234", 1200.0), Ok(Some(1234.0)));
        assert_eq!(number("0,123", 100.0), Ok(Some(0.123)));
    }

    #[test]
    fn what_is_no_number_is_named_with_its_line() {
        for cell in ["inf", "NaN", "1.2.3", "2-Jan"] {
            assert_eq!(
                number(cell, 1.0).unwrap_err().to_string(),
                format!("x.csv: line 2: `a` is '{cell}', which is no number")
            );
        }
    }
}
