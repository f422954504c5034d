//! The result of `clgauge history`: the steps, by the run in which they began.

use itertools::Itertools;

use super::info::{property_changes, setup_changes};
use super::{Answer, Block, View, drivers_and_threshold, findings, first_lines, quiet, right, times, when};
use crate::analysis::compare::changes;
use crate::analysis::failures::{Finding, Gate};
use crate::analysis::history::{FEWEST_RUNS, History, Series, Step};
use crate::analysis::ordered_groups;
use crate::analysis::track::Track;
use crate::device::Device;
use crate::results::lists::{settings, texts};
use crate::results::{Accepted, Record};
use crate::table::{Cell, Table, Tone, table};
use crate::units::{counted, figure};

/// People are shown the steps of this many runs: regressions first, then the most recent.
const MOST_RUNS: usize = 20;

/// A step, with what is known about it.
struct StepLine<'a> {
    track: &'a Track<'a>,
    step: &'a Step<'a>,
    is_regression: bool,
    /// Whether it would be one without `--accept`.
    is_accepted: bool,
    /// What else changed in the run, and in this row.
    in_run: Vec<String>,
    in_row: Vec<String>,
}

/// What a history is judged by.
pub struct Criteria<'a> {
    /// Losses beyond this share that last are regressions.
    pub threshold: f64,
    pub accepted: &'a Accepted,
}

/// The findings and the steps of a history. `device` gives a record's saved properties, if they are
/// still there.
pub fn view(
    history: &History,
    found: &[Finding],
    gate: &Gate,
    criteria: &Criteria,
    device: impl Fn(&Record) -> Option<Device>,
) -> View {
    let all = history
        .series()
        .flat_map(|(track, series)| series.steps.iter().map(move |step| (track, series, step)));
    let by_run = ordered_groups(all, |(_, _, step)| (step.first.record.key(), step.last_before.record.key()));
    let mut events = by_run.iter().map(|steps| lines(steps, criteria, &device)).collect_vec();
    events.sort_by_key(|lines| lines[0].step.first.record.origin.order());
    let data = data(&events, found);

    events.sort_by_key(|lines| lines.iter().any(|line| line.is_regression));
    let mut details = events.iter().rev().take(MOST_RUNS).flat_map(|lines| event(lines)).collect_vec();
    if let others @ 1.. = events.len().saturating_sub(MOST_RUNS) {
        details.push(Block::Text(format!("--format csv has the steps of {}.", counted(others, "more run"))));
    }
    let outliers = history.series().filter_map(|(track, series)| latest_outlier(track, series)).collect_vec();
    let answer = answer(history, found, gate, criteria, outliers.len());
    if !outliers.is_empty() {
        let heading = Block::Heading("Odd in the latest run, but no step yet".into());
        details.extend([heading, Block::List(first_lines(outliers, 10, "--only narrows them down"))]);
    }
    let overview = vec![Block::List(findings::lines(found, &answer.text)), Block::Text(scope(history))];
    View { answer: Some(answer), overview, details, data }
}

/// `outliers` counts the results that stand out in the latest runs.
fn answer(history: &History, found: &[Finding], gate: &Gate, criteria: &Criteria, outliers: usize) -> Answer {
    let regressions = history.regressions(criteria.threshold, criteria.accepted);
    let current = history.cards.iter().filter(|card| card.track.is_current()).map(|card| card.track.latest());
    let mut about = current.collect_vec();
    let steps = history.series().map(|(_, series)| series.steps.len()).sum();
    let answer = match (gate, regressions.iter().min_by(|a, b| a.ratio().total_cmp(&b.ratio()))) {
        _ if let Some(failure) = findings::worst(found) => {
            about =
                found.iter().filter(|finding| finding.is_broken()).map(|finding| finding.record).collect();
            Answer::bad(format!("Regression: {failure}."))
        }
        (_, Some(worst)) => {
            about = regressions.iter().map(|step| step.first.record).collect();
            Answer::bad(format!("Regression: {}.", loss(worst, &regressions)))
        }
        (Gate::Undecidable(why), _) => return Answer::open(format!("This history cannot be judged: {why}.")),
        _ if outliers > 0 => Answer::open(format!(
            "No lasting loss yet, but the latest runs have {}.",
            counted(outliers, "odd result")
        )),
        _ if steps == 0 && found.is_empty() => Answer::good("No benchmark has a step."),
        _ if criteria.accepted.is_empty() => {
            Answer::good(format!("No lasting loss, among {}.", counted(steps, "step")))
        }
        _ => Answer::good("No lasting loss beyond what --accept allows."),
    };
    let drivers = about.iter().map(|record| record.identity.driver_label());
    Answer { text: answer.text + &drivers_and_threshold(drivers, criteria.threshold), ..answer }
}

/// The `worst` of the lasting losses, or its whole card if most rows fell with it.
fn loss(worst: &Step, all: &[&Step]) -> String {
    let record = worst.first.record;
    let together = all.iter().filter(|step| step.first.record.key() == record.key());
    let together = together.map(|step| step.ratio()).collect_vec();
    let fell = format!("fell to {} on {}", times(worst.ratio()), when(record));
    let benchmark = &worst.first.row.benchmark;
    match super::most_rows(record, &together) {
        Some(rows) => format!("{} has been slow in {rows} since {}", record.card_name(), when(record)),
        None if all.len() > 1 => format!("{benchmark} {fell}, the worst of {} lasting losses", all.len()),
        None => format!("{benchmark} {fell}"),
    }
}

fn scope(history: &History) -> String {
    let origins = || history.cards.iter().flat_map(|card| &card.track.records).map(|record| &record.origin);
    let tracks = || history.cards.iter().map(|card| &card.track);
    let short =
        tracks().filter(|track| track.records.len() < FEWEST_RUNS).map(Track::card_key).unique().count();
    let short =
        if short > 0 { format!(" {short} of them had too few runs for a step.") } else { String::new() };
    let cards = counted(tracks().map(Track::card_key).unique().count(), "card");
    let runs = counted(origins().map(|origin| &origin.run).unique().count(), "run");
    format!("{runs} of {cards}, {}.{short}", super::period(origins()))
}

fn latest_outlier(track: &Track, series: &Series) -> Option<String> {
    let (latest, ratio) = (series.latest(), series.latest_outlier.filter(|_| series.is_current)?);
    Some(format!(
        "{}: {} at {} its earlier speed",
        track.title_in(latest.record),
        latest.row.benchmark,
        times(ratio)
    ))
}

/// The steps of one card between the same two runs.
fn lines<'a>(
    steps: &[(&'a Track<'a>, &'a Series<'a>, &'a Step<'a>)],
    &Criteria { threshold, accepted }: &Criteria,
    device: impl Fn(&Record) -> Option<Device>,
) -> Vec<StepLine<'a>> {
    let (before, after) = (steps[0].2.last_before.record, steps[0].2.first.record);
    let in_run = [setup_changes(before, after), property_changes(before, after, device)].concat();
    let line = |&(track, series, step): &(&'a Track, &'a Series, &'a Step)| {
        let lasts =
            |accepted| series.regressions(threshold, accepted).iter().any(|it| std::ptr::eq(*it, step));
        StepLine {
            track,
            step,
            is_regression: lasts(accepted),
            is_accepted: !lasts(accepted) && lasts(&Accepted::default()),
            in_run: in_run.clone(),
            in_row: changes(&[step.last_before], &[step.first]),
        }
    };
    steps.iter().map(line).sorted_by(|a, b| a.step.ratio().total_cmp(&b.step.ratio())).collect()
}

fn event(lines: &[StepLine]) -> [Block; 3] {
    let StepLine { track, step, in_run, .. } = &lines[0];
    let run = |record: &Record| format!("{}, {}", record.origin.run, when(record));
    let mut facts = vec![
        format!("First changed run: {}", run(step.first.record)),
        format!("Last run before it: {}", run(step.last_before.record)),
    ];
    facts.extend(in_run.iter().map(|change| format!("Changed then: {change}")));
    let table = table! { for line @ StepLine { step, in_row, .. } in lines;
        "benchmark" => &step.first.row.benchmark,
        "before" => right(figure(step.before)),
        "after" => right(figure(step.after)),
        "unit" => step.first.row.unit,
        "ratio" => right(format!("{:.3}", step.ratio())),
        "verdict" => verdict(line),
        "also changed" => in_row.join(", "),
    };
    let heading = format!("{}: {}", step.first.record.origin.date(), track.title_in(step.first.record));
    [Block::Heading(heading), Block::Table(table), Block::List(facts)]
}

fn verdict(line @ StepLine { step, .. }: &StepLine) -> Cell {
    match step.ratio() {
        _ if line.is_regression => Cell::Toned(Tone::Bad, "slower".into()),
        _ if line.is_accepted => quiet("accepted"),
        ratio if ratio > 1.0 => Cell::Toned(Tone::Good, "faster".into()),
        ratio if step.ratio_regained > ratio.sqrt() => quiet("slower, since made good"),
        _ => quiet("slower"),
    }
}

/// A row per step, and then one per finding.
fn data(events: &[Vec<StepLine>], found: &[Finding]) -> Table {
    let steps = events.iter().flatten().map(|line @ StepLine { step, .. }| {
        (Some(step.last_before.record), step.first.record, Some(step.first.row), Some(line), None)
    });
    let found = found.iter().map(|finding| {
        let (before, first) = finding.onset.map(|[before, first]| (before, first)).unzip();
        let record = first.filter(|_| finding.row().is_some()).unwrap_or(finding.record);
        (before, record, finding.row(), None, Some(finding))
    });
    table! { for (before, record, row, line, finding) in steps.chain(found);
        "benchmark" => row.map(|row| &row.benchmark),
        "run" => &record.origin.run,
        "time" => record.origin.started().map(|time| time.to_string()),
        "commit" => &record.origin.commit,
        "before" => line.map(|line| line.step.before),
        "after" => line.map(|line| line.step.after),
        "ratio" => line.map(|line| line.step.ratio()),
        "unit" => row.map(|row| row.unit),
        "status" => row.map(|row| row.status.to_string()),
        "regression" => line.is_some_and(|line| line.is_regression) || finding.is_some_and(Finding::is_broken),
        "previous_run" => before.map(|before| &before.origin.run),
        "previous_commit" => before.map(|before| &before.origin.commit),
        "changes" => texts(&match line {
            Some(line) => [&line.in_run[..], &line.in_row].concat(),
            None => row.and(before).map_or_default(|before| setup_changes(before, record)),
        }),
        "runner" => &record.origin.runner,
        "card" => record.identity.ordinal,
        "hardware" => &record.identity.hardware,
        "driver" => record.identity.driver_label(),
        "side" => record.side_name(),
        "tags" => settings(&record.origin.tags),
        "finding" => finding.map(findings::text),
    }
}
