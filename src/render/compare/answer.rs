//! The first lines of a comparison: the verdict, and each pair of drivers in a few figures.

use itertools::Itertools;

use crate::analysis::compare::{Comparison, Overview, Pair, RowComparison, Verdict};
use crate::analysis::failures::Gate;
use crate::analysis::ordered_groups;
use crate::render::{Answer, abridged, drivers_and_threshold, findings, times};
use crate::suite::Suite;
use crate::table::rounded;
use crate::units::{counted, percent};

pub fn answer(comparison: &Comparison) -> Answer {
    let tally = by_verdict(comparison.rows().filter(|row| row.is_of_interest()));
    let answer = match comparison.gate() {
        Gate::Pass if has_exceptions(comparison) => {
            Answer::good(format!("No regression beyond what --accept allows: {tally}."))
        }
        Gate::Pass => Answer::good(format!("No regression: {tally}.")),
        Gate::Open => {
            Answer::open(format!("Not settled: {}. No row is shown to be worse: {tally}.", open(comparison)))
        }
        Gate::Undecidable(reason) => Answer::bad(format!("This comparison cannot be judged: {reason}.")),
        Gate::Regression => {
            let slower = comparison.rows().filter(|row| row.verdict == Verdict::Slower);
            let worst = lowest(slower, |row| row.ratio).map(|(ratio, row)| {
                let runners = abridged(&row.slow_runners, 3);
                let place = if runners.is_empty() { runners } else { format!(" on {runners}") };
                format!("the worst is {} at {} its base{place}", row.benchmark, times(ratio))
            });
            let parts = [findings::worst(&comparison.findings), Some(tally), worst];
            Answer::bad(format!(
                "Regression: {}.",
                parts.iter().flatten().filter(|part| !part.is_empty()).join("; ")
            ))
        }
    };
    let drivers =
        worse_first(comparison).map(|pair| format!("{} against {}", pair.new.label, pair.base.label));
    Answer { text: answer.text + &drivers_and_threshold(drivers, comparison.options.threshold), ..answer }
}

pub fn worse_first<'a>(comparison: &'a Comparison) -> impl Iterator<Item = &'a Pair<'a>> {
    comparison.pairs.iter().sorted_by_key(|pair| !pair.rows.iter().any(|row| row.verdict.is_regression()))
}

fn has_exceptions(comparison: &Comparison) -> bool {
    let is_excepted = |row: &RowComparison| {
        row.verdict == Verdict::Accepted || row.threshold > rounded(comparison.options.threshold)
    };
    !comparison.findings.is_empty() || comparison.rows().any(is_excepted)
}

/// Such as `2 slower, 40 equivalent`.
pub fn by_verdict<'a>(rows: impl Iterator<Item = &'a RowComparison>) -> String {
    let counts = rows.counts_by(|row| row.verdict);
    counts.iter().sorted().map(|(verdict, count)| format!("{count} {verdict}")).join(", ")
}

/// How many rows are open, and how large a loss could hide in them.
fn open(comparison: &Comparison) -> String {
    let count = comparison.open_rows().count();
    let (low, row) = lowest(comparison.open_rows(), |row| Some(row.interval.map_or(0.0, |(low, _)| low)))
        .expect("a row is open");
    let loss = if low > 0.0 { format!("up to {}", percent(1.0 - low)) } else { "any size".into() };
    let verb = if count == 1 { "is" } else { "are" };
    format!("{} {verb} open, and a loss of {loss} could hide in {}", counted(count, "row"), row.benchmark)
}

fn lowest<'a>(
    rows: impl Iterator<Item = &'a RowComparison>,
    key: fn(&RowComparison) -> Option<f64>,
) -> Option<(f64, &'a RowComparison)> {
    rows.filter_map(|row| Some((key(row)?, row))).min_by(|a, b| a.0.total_cmp(&b.0))
}

/// A line on the peaks, one on ordinary code, and the kinds of code that changed.
pub fn overview(pair: &Pair, suite: &Suite) -> Vec<String> {
    let figures = [("Peaks", pair.peaks()), ("Ordinary code", pair.ordinary_code())];
    let figures =
        figures.into_iter().filter_map(|(name, overview)| Some(format!("{name}: {}", in_figures(overview?))));
    let with_topics = pair.rows.iter().filter_map(|row| Some((suite.find(&row.benchmark)?.topic?, row)));
    let kinds = ordered_groups(with_topics, |(topic, _)| topic);
    let lists = [("Slower", Verdict::Slower), ("Faster", Verdict::Faster)]
        .map(|(name, verdict)| (name, kinds_with(verdict, &kinds)));
    let changed = lists.into_iter().filter(|(_, list)| !list.is_empty());
    figures.chain(changed.map(|(name, list)| format!("{name} kinds of code: {list}"))).collect()
}

fn in_figures(Overview { rows, mean, worst, best }: Overview) -> String {
    let named = |(ratio, benchmark)| format!("{} ({benchmark})", times(ratio));
    match rows {
        1 => named(worst),
        _ => format!("{} over {rows} rows, from {} to {}", times(mean), named(worst), named(best)),
    }
}

/// The kinds that have rows with this verdict, each with its largest change, the largest first.
fn kinds_with(verdict: Verdict, kinds: &[Vec<(&str, &RowComparison)>]) -> String {
    let size = |ratio: f64| ratio.ln().abs();
    let changed = kinds.iter().filter_map(|rows| {
        let ratios = rows.iter().filter(|(_, row)| row.verdict == verdict).filter_map(|(_, row)| row.ratio);
        Some((rows[0].0, ratios.max_by(|&a, &b| size(a).total_cmp(&size(b)))?))
    });
    let direction = if verdict == Verdict::Slower { "down" } else { "up" };
    let largest_first = changed.sorted_by(|a, b| size(b.1).total_cmp(&size(a.1)));
    largest_first.map(|(topic, ratio)| format!("{topic} ({direction} to {})", times(ratio))).join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::compare::Options;
    use crate::results::testing::{measured, record};
    use crate::results::{Record, Row};
    use crate::suite::Benchmark;
    use crate::units::Unit;

    #[test]
    fn the_overview_keeps_peaks_and_code_apart_and_names_the_kinds_that_changed() {
        let rows = [
            ("flops/f32", None, 1.0),
            ("flops/f32@scalar", None, 0.01),
            ("code/a", Some("loops"), 0.5),
            ("code/b", Some("vectors"), 0.25),
            ("code/c", Some("vectors"), 0.2),
            ("code/d", Some("barriers"), 2.5),
        ];
        let benchmark = |(id, topic, _)| {
            let mut benchmark = Benchmark::new(id, Unit::Gflops, "", |_| Ok(Vec::new()));
            benchmark.topic = topic;
            benchmark
        };
        let row = |id: &str, speed| Row { benchmark: id.into(), ..measured("flops/f32", &[speed; 5]) };
        let run = [
            record("run", "runner", "1", rows.map(|(id, ..)| row(id, 1.0)).into()),
            Record {
                index: 1,
                ..record("run", "runner", "2", rows.map(|(id, _, speed)| row(id, speed)).into())
            },
        ];
        let comparison = Comparison::within(&run, [None; 2], &Options::default()).unwrap();
        let expected = [
            "Peaks: 1.00× (flops/f32)",
            "Ordinary code: 0.50× over 4 rows, from 0.20× (code/c) to 2.50× (code/d)",
            "Slower kinds of code: vectors (down to 0.20×); loops (down to 0.50×)",
            "Faster kinds of code: barriers (up to 2.50×)",
        ];
        assert_eq!(overview(&comparison.pairs[0], &rows.into_iter().map(benchmark).collect()), expected);
    }
}
