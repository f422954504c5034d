//! How a list is written into one cell, and read from it again.

use std::fmt::Display;

use itertools::Itertools;

const BETWEEN_TEXTS: &str = " | ";

/// `key=value` pairs with spaces between them, for keys and values that have no spaces.
pub fn pairs(pairs: impl IntoIterator<Item = (impl Display, impl Display)>) -> String {
    pairs.into_iter().map(|(key, value)| format!("{key}={value}")).join(" ")
}

/// `key=value` pairs of any text, quoted as for a shell.
pub fn settings(settings: &[(String, String)]) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    let quoted = |text| quoter.quote(text).expect("only NUL can fail, and it is allowed");
    pairs(settings.iter().map(|(key, value)| (quoted(key), quoted(value))))
}

pub(super) fn read_settings(cell: &str) -> Option<Vec<(String, String)>> {
    let setting = |word: &String| word.split_once('=').map(|(key, value)| (key.into(), value.into()));
    shlex::split(cell)?.iter().map(setting).collect()
}

/// Texts with a bar between them. A bar within a text is doubled.
pub fn texts(texts: &[impl AsRef<str>]) -> String {
    texts.iter().map(|text| text.as_ref().replace('|', "||")).join(BETWEEN_TEXTS)
}

pub(super) fn read_texts(cell: &str) -> Vec<String> {
    cell.split(BETWEEN_TEXTS).filter(|text| !text.is_empty()).map(|text| text.replace("||", "|")).collect()
}
