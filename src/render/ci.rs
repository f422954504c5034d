//! The formats that CI services read: github-action-benchmark, Bencher and JUnit.

use std::io::{self, Write};
use std::iter::once;

use itertools::{Itertools, chain};
use maud::{Markup, html};
use serde::Serializer;
use serde_json::{Map, json};

use super::fleet::Outliers;
use super::{compare, findings, printable};
use crate::analysis::compare::{Comparison, Verdict};
use crate::analysis::failures::Finding;
use crate::analysis::fleet::Fleet;
use crate::analysis::pool::{Pool, PooledRow};
use crate::results::Record;
use crate::table::{rounded, write_json_array};
use crate::units::{Unit, figure};

/// JSON for github-action-benchmark. One file has one direction: `rates`, or else times.
pub fn github(pools: &[Pool], rates: bool, out: &mut dyn Write) -> io::Result<()> {
    let in_direction = series(pools).filter(|(_, _, row, _)| row.latest.unit.is_rate() == rates);
    let entries = in_direction.map(|(name, pool, row, value)| {
        let (unit, extra) =
            (row.latest.unit.to_string(), with_warnings(pool.build.label.clone(), &row.warnings));
        let mut entry = json!({ "name": name, "unit": unit, "value": value, "extra": extra });
        if let Some((_, high)) = row.interval {
            entry["range"] = format!("± {}", figure(high - value)).into();
        }
        entry
    });
    write_json_array(entries, out)
}

/// Bencher Metric Format, with a measure per unit.
pub fn bencher(pools: &[Pool], out: &mut dyn Write) -> io::Result<()> {
    let entries = series(pools).map(|(name, _, row, value)| {
        // Bencher's own measure of latency is in nanoseconds.
        let (measure, scale) = match row.latest.unit {
            Unit::Gflops => ("gflop-per-second", 1.0),
            Unit::Gops => ("gop-per-second", 1.0),
            Unit::Gbps => ("gb-per-second", 1.0),
            time => ("latency", time.nanoseconds().unwrap_or(1.0)),
        };
        let bounds =
            row.interval.into_iter().flat_map(|(low, high)| [("lower_value", low), ("upper_value", high)]);
        let metric: Map<_, _> = [("value", value)]
            .into_iter()
            .chain(bounds)
            .map(|(key, number)| (key.into(), rounded(number * scale).into()))
            .collect();
        (name, json!({ measure: metric }))
    });
    serde_json::Serializer::pretty(&mut *out).collect_map(entries)?;
    writeln!(out)
}

/// Each value with a name that outlives a driver's version, so that its history goes on.
fn series<'a>(pools: &'a [Pool<'a>]) -> impl Iterator<Item = (String, &'a Pool<'a>, &'a PooledRow<'a>, f64)> {
    let family = |pool: &Pool| pool.build.lineage();
    let builds = pools.iter().counts_by(family);
    pools.iter().flat_map(move |pool| {
        let device = if builds[&family(pool)] == 1 { family(pool) } else { pool.build.title() };
        pool.rows.iter().filter_map(move |row| {
            Some((format!("{} on {device}", row.latest.benchmark), pool, row, rounded(row.value?)))
        })
    })
}

fn with_warnings(text: String, warnings: &[impl AsRef<str>]) -> String {
    warnings.iter().fold(text, |text, warning| format!("{text}; warning: {}", warning.as_ref()))
}

enum Outcome {
    Passed(String),
    Skipped(String),
    Failed(String),
}

type TestSuite = (String, Vec<(String, Outcome)>);

/// A case for each finding. Only a failure that is not accepted fails.
fn cases(found: &[Finding]) -> Vec<(String, Outcome)> {
    let case = |(finding, sentence): (&Finding, String)| {
        let outcome = if finding.is_broken() { Outcome::Failed } else { Outcome::Skipped };
        (finding.row().map_or(finding.what.clone(), |row| row.benchmark.clone()), outcome(sentence))
    };
    findings::sentences(found, Record::title).map(case).collect()
}

/// A report as JUnit XML. A benchmark fails if a card stands out in it.
pub fn junit_report(pools: &[Pool], fleet: &Fleet, out: &mut dyn Write) -> io::Result<()> {
    let case = |row: &PooledRow, outliers: String| {
        let status = format!("{}: {}", row.latest.status, row.latest.reason());
        let outcome = match row.value {
            _ if !outliers.is_empty() => Outcome::Failed(outliers),
            None => Outcome::Skipped(status),
            Some(value) => Outcome::Passed(with_warnings(
                format!("{} {}", figure(value), row.latest.unit),
                &row.warnings,
            )),
        };
        (row.latest.benchmark.clone(), outcome)
    };
    let outliers = Outliers::of(fleet);
    let suite = |pool: &Pool| {
        let mut outliers = outliers.by_benchmark(pool);
        let cases = pool
            .rows
            .iter()
            .map(|row| case(row, outliers.remove(row.latest.benchmark.as_str()).unwrap_or_default()));
        (pool.build.title(), cases.collect())
    };
    let found = Some(("findings".into(), cases(&fleet.findings))).filter(|(_, cases)| !cases.is_empty());
    junit(found.into_iter().chain(pools.iter().map(suite)), out)
}

/// A comparison as JUnit XML. The gate is a test case too, so one that judged nothing fails.
pub fn junit_comparison(comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    let answer = compare::answer(comparison).text;
    let gate = if comparison.gate().passes() { Outcome::Passed(answer) } else { Outcome::Failed(answer) };
    let pairs = comparison.pairs.iter().map(|pair| {
        let cases = pair.rows.iter().map(|row| {
            let ratio = row.ratio.map(|ratio| format!("ratio {ratio:.3}"));
            let interval = row.interval.map(|(low, high)| format!("interval {low:.3} to {high:.3}"));
            let (verdict, reason) = (row.verdict.to_string(), row.reason.clone());
            let parts = chain!([verdict], ratio, interval, [reason], compare::details::remarks(row));
            let message = parts.filter(|part| !part.is_empty()).join(", ");
            let outcome = match row.verdict {
                verdict if verdict.is_regression() => Outcome::Failed,
                Verdict::Accepted | Verdict::Inconclusive | Verdict::Incomparable => Outcome::Skipped,
                _ => Outcome::Passed,
            };
            (row.benchmark.clone(), outcome(with_warnings(message, &row.warnings)))
        });
        (pair.title(), cases.collect())
    });
    let whole = once(("gate".into(), gate)).chain(cases(&comparison.findings)).collect();
    junit(once(("clgauge".into(), whole)).chain(pairs), out)
}

fn junit(suites: impl Iterator<Item = TestSuite>, out: &mut dyn Write) -> io::Result<()> {
    let suite = |(name, cases): &TestSuite| -> Markup {
        let name = printable(name);
        let failures = cases.iter().filter(|(_, outcome)| matches!(outcome, Outcome::Failed(_))).count();
        let skipped = cases.iter().filter(|(_, outcome)| matches!(outcome, Outcome::Skipped(_))).count();
        html! {
            testsuite name=(name) tests=(cases.len()) failures=(failures) errors="0" skipped=(skipped) {
                @for (case, outcome) in cases {
                    "\n"
                    testcase classname=(name) name=(printable(case)) {
                        @match outcome {
                            Outcome::Passed(message) => system-out { (printable(message)) },
                            Outcome::Skipped(message) => skipped message=(printable(message)) {},
                            Outcome::Failed(message) => failure message=(printable(message)) { (printable(message)) },
                        }
                    }
                }
            }
        }
    };
    write!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>")?;
    for each in suites {
        write!(out, "\n{}", suite(&each).into_string())?;
    }
    writeln!(out, "</testsuites>")
}
