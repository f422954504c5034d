//! What logs, terminals and mail do to the lines of clinfo's text.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::labels::labelled;
use crate::device::Encoding;

/// What may follow the last line of a dump without a line break.
const CLOSERS: [&str; 3] = ["`", "[/", "</"];
/// Two labels that every device has, in plain text and in `--raw`.
const ANCHORS: [[&str; 2]; 2] =
    [["Max compute units", "CL_DEVICE_MAX_COMPUTE_UNITS"], ["Local memory type", "CL_DEVICE_LOCAL_MEM_TYPE"]];
/// Where clinfo's values start at the latest. Mail drops the padding before one that it moves down.
const VALUE_COLUMN: usize = 68;
/// No log puts more words before each line.
const LONGEST_PREFIX: usize = 16;

/// A line without what comes before its label: a `prefix` of so many words, and whatever starts with
/// no letter, such as `[POCL/0]` or the time in a log.
pub(super) fn bare(line: &str, prefix: usize) -> &str {
    let start = word_starts(line).nth(prefix).unwrap_or(line.len());
    CLOSERS.iter().fold(&line[start..], |line, closer| line.split(closer).next().unwrap_or(line)).trim()
}

/// The lengths in words of the prefixes that dumps have here, as in `Oct 01 02:00:00 host clinfo[7]:`.
pub(super) fn prefixes(lines: &[&str]) -> BTreeSet<usize> {
    let [first, second] = ANCHORS.map(|labels| {
        let before = |line: &&str| {
            labels.iter().find_map(|label| Some(word_starts(line.split_once(label)?.0).count()))
        };
        lines.iter().filter_map(before).filter(|&words| words <= LONGEST_PREFIX).collect::<BTreeSet<_>>()
    });
    first.intersection(&second).copied().chain([0]).collect()
}

/// The offsets of the words that start as a label can.
fn word_starts(line: &str) -> impl Iterator<Item = usize> {
    let words = line.split_inclusive(char::is_whitespace);
    let starts = words.scan(0, |end, word| Some((std::mem::replace(end, *end + word.len()), word)));
    starts
        .filter(|(_, word)| word.starts_with(|first: char| first.is_alphabetic() || first == '_'))
        .map(|(start, _)| start)
}

/// Whether any dump in `text` was wrapped. Each may have a width of its own.
pub(super) fn has_wrapped_dump(text: &str) -> bool {
    text.split("Number of platforms").flat_map(|part| part.split("#PLATFORMS")).any(is_wrapped)
}

/// Whether values were broken at some width. The extensions, which are the longest, can be joined again,
/// but nothing tells whether a name had a space there.
fn is_wrapped(text: &str) -> bool {
    let form = |line: &str| labelled(bare(line, 0)).map(|(_, queries, _)| queries[0].2);
    let wider =
        |width, line: &str| if line.len() > width && form(line).is_some() { line.len() } else { width };
    let width = text.lines().fold(0, wider);
    let is_broken = |&(line, next): &(&str, &str)| {
        let word = next.split_whitespace().next();
        word.is_some_and(|word| line.len().max(VALUE_COLUMN) + 1 + word.len() > width) && form(next).is_none()
    };
    // Prose may follow the last line of any dump, so it takes the extensions and another.
    let broken = text.lines().tuple_windows().filter(is_broken).filter_map(|(line, _)| form(line));
    !broken.map(|form| matches!(form, Encoding::Words)).all_equal()
}
