//! The result of `clgauge history`: the steps, by the run in which they began.

use itertools::Itertools;

use super::info::property_changes;
use super::{Answer, Block, View, figure_cell, first_lines, quiet, right, times};
use crate::analysis::compare::changes;
use crate::analysis::history::{FEWEST_RUNS, History, Series, Step};
use crate::analysis::track::Track;
use crate::analysis::{Observation, ordered_groups};
use crate::device::Device;
use crate::results::Record;
use crate::results::lists::{settings, texts};
use crate::table::{Cell, Table, Tone, table};
use crate::units::{counted, exact_percent, figure};

/// People are shown the steps of this many runs: regressions first, then the most recent.
const MOST_RUNS: usize = 20;

/// A step, with what is known about it.
struct StepLine<'a> {
    track: &'a Track<'a>,
    step: &'a Step<'a>,
    is_regression: bool,
    /// What else changed in the run, and in this row.
    in_run: Vec<String>,
    in_row: Vec<String>,
}

/// The steps of a history. Losses beyond `threshold` that last are regressions. `device` gives a
/// record's saved properties, if they are still there.
pub fn view(history: &History, threshold: f64, device: impl Fn(&Record) -> Option<Device>) -> View {
    let all = history
        .series()
        .flat_map(|(track, series)| series.steps.iter().map(move |step| (track, series, step)));
    let by_run = ordered_groups(all, |(_, _, step)| (step.first.record.key(), step.last_before.record.key()));
    let mut events = by_run.iter().map(|steps| lines(steps, threshold, &device)).collect_vec();
    events.sort_by_key(|lines| lines[0].step.first.record.key());
    let data = data(&events);

    events.sort_by_key(|lines| lines.iter().any(|line| line.is_regression));
    let mut details = events.iter().rev().take(MOST_RUNS).flat_map(|lines| event(lines)).collect_vec();
    if let others @ 1.. = events.len().saturating_sub(MOST_RUNS) {
        details.push(Block::Text(format!("--format csv has the steps of {}.", counted(others, "more run"))));
    }
    let outliers = history.series().filter_map(|(track, series)| latest_outlier(track, series)).collect_vec();
    let answer = answer(history, threshold, outliers.len());
    if !outliers.is_empty() {
        let heading = Block::Heading("Odd in the latest run, but no step yet".into());
        details.extend([heading, Block::List(first_lines(outliers, 10, "--only narrows them down"))]);
    }
    View { answer: Some(answer), overview: vec![Block::Text(scope(history))], details, data }
}

/// `outliers` counts the results that stand out in the latest runs.
fn answer(history: &History, threshold: f64, outliers: usize) -> Answer {
    let regressions = history.regressions(threshold).collect_vec();
    if let Some(worst) = regressions.iter().min_by(|a, b| a.ratio().total_cmp(&b.ratio())) {
        let what = match worst.after {
            Some(_) => format!("fell to {} on", times(worst.ratio())),
            None => "has failed since".into(),
        };
        let others = match regressions.len() - 1 {
            0 => String::new(),
            count => format!(", the worst of {} lasting losses", count + 1),
        };
        let (benchmark, when) = (&worst.first.row.benchmark, when(worst.first.record));
        return Answer::bad(format!("Regression: {benchmark} {what} {when}{others}."));
    }
    if !history.is_long_enough() {
        let remedy = "If the runner has a new name every time, add --any-runner";
        return Answer::open(format!(
            "Too few runs: finding a step takes {FEWEST_RUNS} of one card. {remedy}."
        ));
    }
    match history.series().map(|(_, series)| series.steps.len()).sum() {
        _ if outliers > 0 => Answer::open(format!(
            "No lasting loss yet, but the latest runs have {}.",
            counted(outliers, "odd result")
        )),
        0 => Answer::good("No benchmark has a step."),
        steps => Answer::good(format!(
            "No lasting loss beyond {}, among {}.",
            exact_percent(threshold),
            counted(steps, "step")
        )),
    }
}

/// A run's date, with its commit if it has one.
pub(super) fn when(record: &Record) -> String {
    match record.origin.commit.as_str() {
        "" => record.origin.date(),
        commit => format!("{} (commit {commit:.12})", record.origin.date()),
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
    let latest = series.latest();
    let had_value = series.runs.iter().rev().nth(1).is_some_and(Observation::has_value);
    let is_a_step = series.steps.last().is_some_and(|step| step.after.is_none());
    let how = match series.latest_outlier {
        Some(ratio) => format!("at {} its earlier speed", times(ratio)),
        None if had_value && !latest.has_value() && !is_a_step => latest.row.status.to_string(),
        None => return None,
    };
    std::ptr::eq(latest.record, track.latest())
        .then(|| format!("{}: {} {how}", track.title(), latest.row.benchmark))
}

/// The steps of one card between the same two runs.
fn lines<'a>(
    steps: &[(&'a Track<'a>, &'a Series<'a>, &'a Step<'a>)],
    threshold: f64,
    device: impl Fn(&Record) -> Option<Device>,
) -> Vec<StepLine<'a>> {
    let (before, after) = (steps[0].2.last_before.record, steps[0].2.first.record);
    let in_run = [setup_changes(before, after), property_changes(before, after, device)].concat();
    let line = |&(track, series, step): &(&'a Track, &'a Series, &'a Step)| StepLine {
        track,
        step,
        is_regression: series.regressions(threshold).any(|lasting| std::ptr::eq(lasting, step)),
        in_run: in_run.clone(),
        in_row: changes(&[step.last_before], &[step.first]),
    };
    steps.iter().map(line).sorted_by(|a, b| a.step.ratio().total_cmp(&b.step.ratio())).collect()
}

fn setup_changes(before: &Record, after: &Record) -> Vec<String> {
    let aspects = |Record { identity, origin, side, .. }: &Record| {
        [
            ("driver", identity.driver.clone()),
            ("device", identity.device.clone()),
            (".icd file", identity.icd.clone()),
            ("options", side.options.clone()),
            ("variables", settings(&side.variables)),
            ("tags", settings(&origin.tags)),
            ("machine", origin.machine.clone()),
        ]
    };
    let shown = |text: String| if text.is_empty() { "(none)".into() } else { text };
    let changed = aspects(before).into_iter().zip(aspects(after)).filter(|(old, new)| old != new);
    changed.map(|((what, old), (_, new))| format!("{what} {} → {}", shown(old), shown(new))).collect()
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
        "after" => figure_cell(step.after),
        "unit" => step.first.row.unit,
        "ratio" => step.after.map(|_| right(format!("{:.3}", step.ratio()))),
        "verdict" => verdict(line),
        "also changed" => in_row.join(", "),
    };
    let heading = format!("{}: {}", step.first.record.origin.date(), track.title());
    [Block::Heading(heading), Block::Table(table), Block::List(facts)]
}

fn verdict(StepLine { step, is_regression, .. }: &StepLine) -> Cell {
    match step.after {
        None => Cell::Toned(Tone::Bad, step.first.row.status.to_string()),
        Some(_) if *is_regression => Cell::Toned(Tone::Bad, "slower".into()),
        Some(_) if step.ratio() > 1.0 => Cell::Toned(Tone::Good, "faster".into()),
        Some(_) if step.ratio_regained > step.ratio().sqrt() => quiet("slower, since made good"),
        Some(_) => quiet("slower"),
    }
}

fn data(events: &[Vec<StepLine>]) -> Table {
    let lines = events.iter().flatten().map(|line| (line, line.step, line.step.first));
    table! { for (line, step, Observation { record, row }) in lines;
        "benchmark" => &row.benchmark,
        "run" => &record.origin.run,
        "time" => record.origin.started().map(|time| time.to_string()),
        "commit" => &record.origin.commit,
        "before" => step.before,
        "after" => step.after,
        "ratio" => step.after.map(|_| step.ratio()),
        "unit" => row.unit,
        "status" => row.status.to_string(),
        "regression" => line.is_regression,
        "previous_run" => &step.last_before.record.origin.run,
        "previous_commit" => &step.last_before.record.origin.commit,
        "changes" => texts(&[&line.in_run[..], &line.in_row].concat()),
        "runner" => &record.origin.runner,
        "card" => record.identity.ordinal,
        "hardware" => &record.identity.hardware,
        "driver" => record.identity.driver_label(),
        "side" => record.side_name(),
        "tags" => settings(&record.origin.tags),
    }
}
