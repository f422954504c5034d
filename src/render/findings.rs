//! What is broken, missing or unknown, in words.

use itertools::Itertools;

use super::info::setup_changes;
use super::{abridged, first_lines, when};
use crate::analysis::failures::Finding;
use crate::analysis::ordered_groups;
use crate::results::Record;

const MOST_LINES: usize = 30;

/// What was found, with its start in a history and with the reason for which it is accepted.
pub fn text(finding: &Finding) -> String {
    let since = finding.onset.map_or_default(|[_, first]| format!(", since {}", when(first)));
    let accepted = finding.accepted.as_ref().map_or_default(|reason| format!(" (accepted: {reason})"));
    format!("{}{since}{accepted}", finding.what)
}

/// A sentence on each finding, the gravest first. Rows that share one on a card share its sentence.
pub fn sentences<'a>(
    findings: &'a [Finding],
    card: fn(&Record) -> String,
) -> impl Iterator<Item = (&'a Finding<'a>, String)> {
    let gravest_first = findings.iter().sorted_by_key(|finding| (!finding.is_broken(), !finding.is_open()));
    let sentence = move |alike: Vec<&'a Finding>| {
        let ids = alike.iter().filter_map(|finding| Some(&finding.row()?.benchmark)).collect_vec();
        let place = if ids.is_empty() {
            String::new()
        } else {
            format!("{} on {}: ", abridged(&ids, 3), card(alike[0].record))
        };
        (alike[0], place + &text(alike[0]))
    };
    ordered_groups(gravest_first, |finding| (finding.row().map(|_| finding.record.key()), text(finding)))
        .into_iter()
        .map(sentence)
}

/// A short sentence on the gravest finding, if that is a failure.
pub fn worst(findings: &[Finding]) -> Option<String> {
    sentences(findings, Record::card_name)
        .next()
        .filter(|(finding, _)| finding.is_broken())
        .map(|(_, sentence)| sentence)
}

/// A line on each finding, with what else changed when it began, unless the `answer` has said it all.
pub fn lines(findings: &[Finding], answer: &str) -> Vec<String> {
    let line = |(finding, sentence): (&Finding, String)| {
        // The onset of a missing device or side is known by its run alone.
        let changes = finding
            .onset
            .filter(|_| finding.row().is_some())
            .map_or_default(|[before, first]| setup_changes(before, first));
        if changes.is_empty() {
            sentence
        } else {
            format!("{sentence}. Changed then: {}", changes.join(", "))
        }
    };
    let lines = sentences(findings, Record::title).map(line).filter(|line| !answer.contains(line));
    first_lines(lines.collect(), MOST_LINES, "--only narrows them down")
}
