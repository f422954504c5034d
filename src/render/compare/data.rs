//! A comparison for programs, with every row.

use super::details::remarks;
use crate::analysis::compare::{Comparison, Pair, RowComparison, Uncertainty, Verdict};
use crate::render::findings;
use crate::results::lists::texts;
use crate::table::{Table, table};

/// A line of the table: a benchmark, or something that could not be compared.
struct Line<'a> {
    benchmark: &'a str,
    verdict: Verdict,
    reason: String,
    row: Option<&'a RowComparison>,
    pair: Option<&'a Pair<'a>>,
}

pub fn table(comparison: &Comparison) -> Table {
    let bare = |verdict, reason: String| Line { benchmark: "", verdict, reason, row: None, pair: None };
    let mut lines = Vec::new();
    for pair in &comparison.pairs {
        for row in &pair.rows {
            let judged = bare(row.verdict, row.reason.clone());
            lines.push(Line { benchmark: &row.benchmark, row: Some(row), pair: Some(pair), ..judged });
        }
        for (ids, reason) in
            [(&pair.only_in_base, "not selected in NEW"), (&pair.only_in_new, "not selected in BASE")]
        {
            lines.extend(ids.iter().map(|id| Line {
                benchmark: id,
                pair: Some(pair),
                ..bare(Verdict::Incomparable, reason.into())
            }));
        }
    }
    for finding in &comparison.findings {
        let verdict = match finding.accepted {
            Some(_) => Verdict::Accepted,
            None if finding.is_certain => Verdict::Broken,
            None => Verdict::Inconclusive,
        };
        let place = finding.row().map_or_default(|_| format!(" (on {})", finding.record.title()));
        let benchmark = finding.row().map_or("", |row| &row.benchmark);
        lines.push(Line { benchmark, ..bare(verdict, findings::text(finding) + &place) });
    }
    lines.extend(comparison.unmatched.iter().map(|line| bare(Verdict::Incomparable, line.clone())));
    table! { for Line { benchmark, verdict, reason, row, pair } in lines;
        "benchmark" => benchmark,
        "base" => row.and_then(|row| row.base),
        "new" => row.and_then(|row| row.new),
        "ratio" => row.and_then(|row| row.ratio),
        "ratio_low" => row.and_then(|row| row.interval).map(|(low, _)| low),
        "ratio_high" => row.and_then(|row| row.interval).map(|(_, high)| high),
        "verdict" => verdict.to_string(),
        "reason" => reason,
        "unit" => row.map(|row| row.unit),
        "detectable" => row.and_then(|row| row.detectable),
        "changes" => row.map(|row| remarks(row).join(", ")),
        "hardware" => pair.map(|pair| &pair.new.identity().hardware),
        "base_driver" => pair.map(|pair| &pair.base.label),
        "new_driver" => pair.map(|pair| &pair.new.label),
        "method" => pair.map(|pair| pair.design.to_string()),
        "threshold" => row.map(|row| row.threshold),
        "open" => row.map(|row| row.uncertainty > Uncertainty::None),
        "warnings" => row.map(|row| texts(&row.warnings)),
    }
}
