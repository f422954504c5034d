//! Reads `clinfo --json`, key by key.
//!
//! As a whole it is often no valid JSON: it has bare hexadecimal numbers, stray commas, line breaks in
//! strings and repeated keys, and drivers print into the middle of it.

use itertools::Itertools;
use serde_json::{Deserializer, Value as Json};

use super::labels::query_named;
use super::section::{PlatformSection, refusal};
use crate::device::{Encoding, Properties, Value};

/// A key, and the text from its colon to the next key.
type Entry<'a> = (&'a str, &'a str);

pub(super) fn sections(text: &str) -> Vec<PlatformSection> {
    let (mut platforms, mut lists) = (Vec::new(), Vec::new());
    let entries = entries(text);
    // The keys within a value are never those of a query.
    let is_within_value = |_: &Entry, (key, _): &Entry| !key.starts_with("CL_") && *key != "online";
    for group in entries.chunk_by(is_within_value) {
        let (key, _) = group[0];
        if key == "online" {
            lists.push(Vec::new());
        }
        let Some(query) = query_named(key) else { continue };
        let records = if key.starts_with("CL_PLATFORM") { Some(&mut platforms) } else { lists.last_mut() };
        if let Some((records, value)) = records.zip(value(group, query.2)) {
            add(records, query.1, value);
        }
    }
    let mut platforms = platforms.into_iter();
    lists
        .into_iter()
        .map(|devices| PlatformSection { platform: platforms.next().unwrap_or_default(), devices })
        .collect()
}

/// Whether lines were broken anywhere, and not only between words. Some key is then in two.
pub(super) fn is_wrapped(text: &str) -> bool {
    let is_in_two = |key: &str| key.contains(' ') && query_named(&key.replace(' ', "")).is_some();
    text.split('"').filter(|key| key.starts_with("CL_")).any(|key| is_in_two(key.trim()))
}

/// Adds an answer to the last record, or starts the next if that has one already.
fn add(records: &mut Vec<Properties>, name: &str, value: Value) {
    match records.last_mut().filter(|last| !last.0.contains_key(name)) {
        Some(last) => drop(last.0.insert(name.into(), value)),
        None => records.push(Properties::from([(name, value)])),
    }
}

fn entries(text: &str) -> Vec<Entry<'_>> {
    // Each key, with where it starts and where its value starts.
    let quotes = text.match_indices('"').map(|(at, _)| at);
    let keys = quotes.tuple_windows().filter_map(|(open, close)| {
        let value = text[close + 1..].trim_start().strip_prefix(':')?;
        Some((text[open + 1..close].trim(), open, text.len() - value.len()))
    });
    let with_ends = keys.chain([("", text.len(), text.len())]).tuple_windows();
    with_ends.map(|((key, _, start), (_, end, _))| (key, &text[start.min(end)..end])).collect()
}

/// The value of the first of `entries`. The others are within it, if it is an object.
fn value(entries: &[Entry], form: Encoding) -> Option<Value> {
    let first_in =
        |text: &str| Deserializer::from_str(&text.replace('\t', " ")).into_iter::<Json>().next()?.ok();
    let raw = |&(key, text): &Entry| first_in(text).filter(|_| key == "raw")?.as_u64();
    Some(match (first_in(entries[0].1), form) {
        (Some(Json::Bool(flag)), _) => Value::Bool(flag),
        (Some(Json::Number(number)), _) => form.of_number(number.as_u64()?),
        (Some(Json::String(text)), _) => refusal(&text).unwrap_or_else(|| form.of_text(&text)),
        (Some(Json::Array(items)), Encoding::Sizes) => {
            Value::Numbers(items.iter().filter_map(Json::as_u64).collect())
        }
        (Some(Json::Array(items)), _) => {
            Value::List(items.iter().filter_map(Json::as_str).map(String::from).collect())
        }
        (_, Encoding::NamedVersions) => Encoding::named_versions(
            entries
                .iter()
                .tuple_windows()
                .filter_map(|((name, _), next)| Some((name.to_string(), raw(next)?))),
        ),
        _ => form.of_number(entries.iter().find_map(raw)?),
    })
}
