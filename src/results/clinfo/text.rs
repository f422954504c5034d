//! Reads clinfo's plain text, its `--raw` form, and the text of AMD's program of the same name.
//!
//! A line is known by its label, and never by its columns, since forums squeeze the spaces out.

use std::collections::{HashMap, VecDeque};

use itertools::Itertools;

use super::labels::{constant, labelled};
use super::lines::{bare, prefixes};
use super::section::{PlatformSection, refusal};
use crate::device::queries::Query;
use crate::device::{Encoding, Properties, Value};

pub(super) fn sections(lines: &[&str]) -> Vec<PlatformSection> {
    prefixes(lines).into_iter().flat_map(|prefix| sections_after(prefix, lines)).collect()
}

/// The dumps whose lines have a prefix of so many words.
fn sections_after(prefix: usize, lines: &[&str]) -> Vec<PlatformSection> {
    let mut lines = lines.iter().map(|line| bare(line, prefix)).filter(|line| !line.is_empty()).peekable();
    let mut sections = vec![PlatformSection::default()];
    while let Some(line) = lines.next() {
        let Some((label, queries, text)) = labelled(line) else { continue };
        for (index, query) in queries.iter().enumerate() {
            let Some(mut value) = refusal(text).or_else(|| value(query.2, text, index)) else { continue };
            while lines.next_if(|line| extend(&mut value, query.2, line).is_some()).is_some() {}
            add(&mut sections, label, query, value);
        }
    }
    with_whole_platforms(sections)
}

/// Adds an answer to the platform or the device that it is about. Of two answers, the first counts.
fn add(sections: &mut Vec<PlatformSection>, label: &str, &Query(_, name, _): &Query, value: Value) {
    let section = sections.last_mut().expect("there is one from the start");
    if name.starts_with("CL_PLATFORM") {
        let platform = Properties::from([(name, value)]);
        if section.devices.is_empty() && !section.platform.0.contains_key(name) {
            return section.platform.0.extend(platform.0);
        }
        return sections.push(PlatformSection { platform, devices: Vec::new() });
    }
    // A device starts with its name, but under AMD's program with its type, and its `Name:` comes late.
    let starts_another = |last: &Properties| match name {
        "CL_DEVICE_NAME" => !label.eq_ignore_ascii_case("Name:"),
        "CL_DEVICE_TYPE" => last.0.contains_key(name),
        _ => false,
    };
    match section.devices.last_mut().filter(|last| !starts_another(last)) {
        Some(last) => drop(last.0.entry(name.into()).or_insert(value)),
        None => section.devices.push(Properties::from([(name, value)])),
    }
}

/// clinfo first describes all platforms, and then names each again above its devices.
fn with_whole_platforms(mut sections: Vec<PlatformSection>) -> Vec<PlatformSection> {
    let mut described: HashMap<String, VecDeque<Properties>> = HashMap::new();
    for PlatformSection { platform, .. } in &mut sections {
        let namesakes = described.entry(platform.text("CL_PLATFORM_NAME").into()).or_default();
        if platform.0.len() > 1 {
            namesakes.push_back(platform.clone());
        } else if let Some(whole) = namesakes.pop_front() {
            *platform = whole;
        }
    }
    sections
}

/// The answer in `text`. A line such as `16384x16384 pixels` holds several, and `index` says which.
fn value(form: Encoding, text: &str, index: usize) -> Option<Value> {
    let text = if text == "(n/a)" { "" } else { text };
    let items = || text.split([',', '|']).map(str::trim);
    Some(match form {
        Encoding::Text | Encoding::Words | Encoding::Uuid | Encoding::PciAddress => form.of_text(text),
        Encoding::Number | Encoding::Bytes | Encoding::Version => form.of_number(numbers(text).nth(index)?),
        Encoding::Sizes => Value::Numbers(numbers(text).collect()),
        Encoding::Bool => Value::Bool(yes_or_no(items().nth(index)?)?),
        Encoding::Choice(_) => Value::Text(constant(form, text)?.into()),
        Encoding::Bits(_) | Encoding::Partitions => {
            Value::List(items().filter_map(|item| constant(form, item)).map(String::from).collect())
        }
        Encoding::NamedVersions => Encoding::named_versions(named_versions(text)),
    })
}

/// Adds `line` to a list, if it goes on with it.
fn extend(value: &mut Value, form: Encoding, line: &str) -> Option<()> {
    match (value, form) {
        (Value::List(flags), Encoding::Bits(_)) => {
            let (label, answer) = line.rsplit_once(char::is_whitespace)?;
            let flag = constant(form, label.trim().trim_end_matches(':').trim())?;
            flags.extend(yes_or_no(answer)?.then(|| flag.into()));
        }
        (Value::List(names), Encoding::NamedVersions) if labelled(line).is_none() && line.ends_with(')') => {
            let Value::List(more) = Encoding::named_versions(named_versions(line)) else { return None };
            names.push(more.into_iter().next()?);
        }
        (Value::List(names), Encoding::Words) => unwrap(names, line)?,
        (Value::Numbers(sizes), _) => {
            sizes.extend(numbers(line.strip_prefix("Max work items[")?.split_once(':')?.1.trim()))
        }
        _ => return None,
    }
    Some(())
}

/// Terminals and mail break the long line of extensions, even within a name.
fn unwrap(names: &mut Vec<String>, line: &str) -> Option<()> {
    let is_of_a_name = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '_' | ' ');
    if !line.chars().all(is_of_a_name) || !line.contains('_') {
        return None;
    }
    let mut words = line.split_whitespace().peekable();
    if let Some(rest) = words.next_if(|word| !word.starts_with("cl_") && !word.starts_with("cles_")) {
        names.last_mut()?.push_str(rest);
    }
    names.extend(words.map(String::from));
    Some(())
}

/// The numbers in a text that starts with one.
fn numbers(text: &str) -> impl Iterator<Item = u64> {
    let first = text.split_whitespace().next().unwrap_or_default();
    let hexadecimal = first.strip_prefix("0x").or(first.strip_suffix('h'));
    let hexadecimal = hexadecimal.and_then(|digits| u64::from_str_radix(digits, 16).ok());
    let is_decimal = hexadecimal.is_none() && text.starts_with(|first: char| first.is_ascii_digit());
    let decimals = text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    hexadecimal.into_iter().chain(decimals.filter(move |_| is_decimal))
}

fn yes_or_no(text: &str) -> Option<bool> {
    match text.split('-').next()? {
        "Yes" | "CL_TRUE" | "1" | "Little" => Some(true),
        "No" | "CL_FALSE" | "0" | "Big" => Some(false),
        _ => None,
    }
}

/// Reads `OpenCL C:0x400000 OpenCL C:0x401000`, or `OpenCL C    0x400000 (1.0.0)`.
fn named_versions(text: &str) -> impl Iterator<Item = (String, u64)> {
    let pieces = text.split("0x").enumerate().map(|(index, piece)| match index {
        0 => ("", piece),
        _ => piece.split_once(' ').unwrap_or((piece, "")),
    });
    pieces.tuple_windows().filter_map(|((_, name), (version, _))| {
        Some((name.trim().trim_end_matches(':').to_owned(), u64::from_str_radix(version, 16).ok()?))
    })
}
