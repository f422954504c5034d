//! The cards and runners that stand out, in words.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::iter::repeat;

use itertools::{Itertools, chain};

use super::{Answer, Block, View, abridged, first_lines, health, history, times};
use crate::analysis::fleet::{CardStatus, Concern, Fleet, RunnerStatus};
use crate::analysis::history::Step;
use crate::analysis::ordered_groups;
use crate::analysis::pool::Pool;
use crate::measure::Status;
use crate::results::{Record, Row, lists};
use crate::table::{Cell, Table, Tone, table};
use crate::units::{counted, figure};

const MOST_LINES: usize = 30;
const UNCOMPARED: &str = "There are too few runners and runs for one to stand out.";

/// The cards and the values that are missing from a fleet, in words.
pub(super) struct Gaps {
    /// The name of each runner that lacks cards, and a line on it.
    pub shortages: Vec<(String, String)>,
    pub lost_sides: Vec<String>,
    pub unjudged: Vec<String>,
}

impl Gaps {
    pub fn of(fleet: &Fleet) -> Self {
        let shortages = fleet.runners.iter().filter(|runner| runner.missing() > 0);
        Self {
            shortages: shortages.map(|runner| (runner.name.into(), shortage(runner))).collect(),
            lost_sides: lost_sides(fleet),
            unjudged: unjudged(fleet),
        }
    }
}

/// The answer, what stands out, and how much was looked at.
pub fn summary(pools: &[Pool], fleet: &Fleet) -> View {
    let (mut gaps, outliers) = (Gaps::of(fleet), outlying_cards(fleet));
    let answer = answer(fleet, &outliers, &mut gaps);
    let unhealthy = fleet.cards.iter().filter(|_| fleet.cards.len() > 1).filter_map(|card| {
        let verdict = health::verdict(card.record).filter(|verdict| verdict.tone == Tone::Bad)?;
        Some(format!("{}: {}", card.title, verdict.text))
    });
    let shortages = gaps.shortages.into_iter().map(|(_, line)| line);
    let lines = chain!(shortages, outliers.into_iter().map(line), unhealthy, gaps.lost_sides, gaps.unjudged);
    let lines = first_lines(lines.collect(), MOST_LINES, "--format csv names the cards");
    View {
        answer: Some(answer),
        overview: vec![Block::List(lines), Block::Text(scope(pools))],
        ..View::default()
    }
}

/// A line that the answer says itself is taken out of `gaps`.
fn answer(fleet: &Fleet, outliers: &[&CardStatus], gaps: &mut Gaps) -> Answer {
    let short = gaps.shortages.iter().map(|(runner, _)| runner);
    let runners = short.chain(outliers.iter().map(|card| &card.record.origin.runner)).unique().collect_vec();
    let sentence = match (gaps.shortages.len(), outliers, &runners[..]) {
        (0, [], _) => return all_clear(fleet, gaps),
        (0, [card], _) => format!("{} stands out: {}", card.record.card_name(), worst_first(card)[0].1),
        (1, [], _) => gaps.shortages.remove(0).1,
        (_, _, [runner]) => format!("{runner} stands out"),
        (_, _, runners) => format!("{} runners stand out: {}", runners.len(), abridged(runners, 4)),
    };
    Answer::bad(sentence + ".")
}

/// Lines on the cards whose present state is not wholly known, one for each reason.
fn unjudged(fleet: &Fleet) -> Vec<String> {
    let open = fleet.cards.iter().filter_map(|card| Some((card.unjudged?, card.record)));
    let line = |open: Vec<(Status, &Record)>| {
        let cards = abridged(&open.iter().map(|(_, record)| record.card_name()).unique().collect_vec(), 4);
        format!("{} in the latest run, because {}: {cards}", health::NOT_JUDGED, health::why_open(open[0].0))
    };
    ordered_groups(open, |(status, _)| status).into_iter().map(line).collect()
}

/// A line on each side that a runner's latest run was to measure, and that gave no device.
fn lost_sides(fleet: &Fleet) -> Vec<String> {
    let origins =
        fleet.cards.iter().map(|card| &card.record.origin).sorted_by_key(|origin| Reverse(&origin.run));
    let latest = origins.unique_by(|origin| &origin.runner);
    let lost = latest.flat_map(|origin| origin.lost_drivers.iter().map(|side| (side, &origin.runner)));
    lost.map(|(side, runner)| format!("The side {side} gave no device on {runner}")).collect()
}

/// The cards that stand out, the worst first.
fn outlying_cards<'a>(fleet: &'a Fleet) -> Vec<&'a CardStatus<'a>> {
    let outliers = fleet.cards.iter().filter_map(|card| Some((worst_first(card).first()?.0, card)));
    outliers.sorted_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, card)| card).collect()
}

/// The answer if nothing stands out. All cards may still fall short alike.
fn all_clear(fleet: &Fleet, gaps: &mut Gaps) -> Answer {
    let were_compared = fleet.cards.iter().any(|card| card.was_compared);
    let clear = if were_compared { "No runner or card stands out. " } else { "" };
    let verdicts = fleet.cards.iter().filter_map(|card| health::verdict(card.record)).collect_vec();
    let unhealthy = verdicts.iter().filter(|verdict| verdict.tone == Tone::Bad).count();
    let devices = |count| counted(count, "device");
    match &verdicts[..] {
        _ if unhealthy == 0 && !gaps.lost_sides.is_empty() => {
            Answer::bad(format!("{clear}{}.", gaps.lost_sides.remove(0)))
        }
        [Answer { tone, text }] if fleet.cards.len() == 1 && (unhealthy > 0 || !were_compared) => {
            // A verdict that is neither good nor bad is about the rows that were not judged.
            if *tone == Tone::Figure {
                gaps.unjudged.clear();
            }
            Answer { tone: *tone, text: format!("{clear}{text}") }
        }
        _ if unhealthy > 0 => Answer::bad(format!(
            "{clear}Below the limits or failing: {unhealthy} of {}.",
            devices(fleet.cards.len())
        )),
        _ if were_compared => Answer::good(clear.trim_end()),
        _ if !gaps.unjudged.is_empty() => Answer::open(gaps.unjudged.remove(0) + "."),
        [] => Answer::open(lone_value(fleet).unwrap_or_default() + UNCOMPARED),
        all => Answer::good(format!("As they should be: {} with known limits.", devices(all.len()))),
    }
}

/// If there is only one card, a sentence on its first value.
fn lone_value(fleet: &Fleet) -> Option<String> {
    let [CardStatus { record, .. }] = &fleet.cards[..] else { return None };
    let (row, value) = record.rows.iter().find_map(|row| Some((row, row.measured.as_ref()?.value)))?;
    Some(format!("{} is at {} {}. ", row.benchmark, figure(value), row.unit))
}

/// Such as `6 runs on 2 runners, from … to …`.
fn scope(pools: &[Pool]) -> String {
    let origins = || pools.iter().flat_map(|pool| &pool.build.records).map(|record| &record.origin);
    let runs = counted(origins().map(|origin| &origin.run).unique().count(), "run");
    let runners = counted(origins().map(|origin| origin.runner_key()).unique().count(), "runner");
    let build = if let [only] = pools { format!(": {}", only.build.title()) } else { String::new() };
    format!("{runs} on {runners}, {}{build}.", super::period(origins()))
}

fn shortage(runner: &RunnerStatus) -> String {
    let usual = if runner.had >= runner.peers_have {
        format!("it had {}", runner.had)
    } else {
        format!("its peers have {}", runner.peers_have)
    };
    format!("{} has {}, and {usual}", runner.name, counted(runner.cards, "card"))
}

fn line(card: &CardStatus) -> String {
    let concerns = worst_first(card).into_iter().map(|(_, text)| text).collect_vec();
    let concerns = first_lines(concerns, 4, "--format csv has all").join("; ");
    format!("{}, in its run of {}: {concerns}", card.title, card.record.origin.date())
}

/// A text per benchmark, each after the share of its speed that is left.
fn worst_first(card: &CardStatus) -> Vec<(f64, String)> {
    let left = |concern: &Concern| match *concern {
        Concern::WrongResult(_) => -1.0,
        Concern::NoValue(_) => 0.0,
        Concern::FailingVariant(..) => 1.0,
        Concern::AgainstPeers(ratio) | Concern::AgainstPast(ratio) => ratio,
        Concern::Stepped(step) => step.ratio_now,
    };
    let texts = card.concerns.iter().copied().into_group_map().into_iter().map(|(benchmark, concerns)| {
        let text = format!("{benchmark} {}", concerns.iter().map(how).join(" and "));
        (concerns.iter().map(left).fold(f64::INFINITY, f64::min), text)
    });
    texts.sorted_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1))).collect()
}

fn how(concern: &Concern) -> String {
    match *concern {
        Concern::WrongResult(None) => "gives wrong results".into(),
        Concern::WrongResult(Some(variant)) => format!("gives wrong results in variant {variant}"),
        Concern::NoValue(status) => format!("has no value ({status})"),
        Concern::FailingVariant(variant, status) => {
            format!("fails in variant {variant} ({status}), unlike its peers")
        }
        Concern::AgainstPeers(ratio) => format!("at {} its peers' speed", times(ratio)),
        Concern::AgainstPast(ratio) => format!("at {} its earlier speed", times(ratio)),
        Concern::Stepped(Step { ratio_now, first, .. }) => {
            format!("at {} its earlier speed since {}", times(ratio_now), history::when(first.record))
        }
    }
}

/// The cards of a fleet, by the run and the index of their latest records.
pub(super) struct Outliers<'a>(HashMap<(&'a str, usize), &'a CardStatus<'a>>);

impl<'a> Outliers<'a> {
    pub fn of(fleet: &'a Fleet) -> Self {
        Self(fleet.cards.iter().map(|card| (card.record.key(), card)).collect())
    }

    pub fn has_a_card_in(&self, pool: &Pool) -> bool {
        pool.build.records.iter().any(|record| self.0.contains_key(&record.key()))
    }

    /// For each benchmark of a pool in which cards stand out, a text that names them.
    pub fn by_benchmark(&self, pool: &Pool<'a>) -> HashMap<&'a str, String> {
        let cards = pool.build.records.iter().filter_map(|record| self.0.get(&record.key()));
        let concerns = cards.flat_map(|card| repeat(card.record.card_name()).zip(&card.concerns));
        let texts =
            concerns.map(|(card, (benchmark, concern))| (*benchmark, format!("{card} {}", how(concern))));
        texts.into_grouping_map().reduce(|all, _, text| format!("{all}; {text}"))
    }
}

/// A row per card and run with a column per benchmark, in parts.
pub fn cards(records: &[Record]) -> impl Iterator<Item = Table> {
    let benchmarks =
        records.iter().flat_map(|record| &record.rows).unique_by(|row| &row.benchmark).collect_vec();
    let failed = |rows: &[Row]| {
        lists::pairs(
            rows.iter().filter(|row| row.status.is_failure()).map(|row| (&row.benchmark, row.status)),
        )
    };
    records.chunks(1000).map(move |part| {
        let mut table = table! { for record @ Record { origin, identity, .. } in part;
            "run" => &origin.run,
            "time" => origin.started().map(|time| time.to_string()),
            "runner" => &origin.runner,
            "card" => identity.ordinal,
            "hardware" => &identity.hardware,
            "driver" => identity.driver_label(),
            "side" => record.side_name(),
            "commit" => &origin.commit,
            "tags" => lists::settings(&origin.tags),
            "failed" => failed(&record.rows),
        };
        table.columns.extend(benchmarks.iter().map(|row| format!("{} ({})", row.benchmark, row.unit)));
        for (line, record) in table.rows.iter_mut().zip(part) {
            line.extend(benchmarks.iter().map(|row| Cell::from(record.value(&row.benchmark))));
        }
        table
    })
}
