//! The cards and runners that stand out, in words.

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;

use super::{Block, abridged, first_lines, health, history, times};
use crate::analysis::fleet::{Card, Concern, Fleet, Node};
use crate::analysis::ordered_groups;
use crate::analysis::pool::Pool;
use crate::measure::Status;
use crate::results::{Record, Row, lists};
use crate::table::{Cell, Table, Tone, table};
use crate::units::{counted, figure};

const MOST_LINES: usize = 30;
const UNCOMPARED: &str = "There are too few runners and runs for one to stand out.";

/// The sentence that answers the question, what stands out, and how much was looked at.
pub fn summary(pools: &[Pool], fleet: &Fleet) -> Vec<Block> {
    let (tone, sentence) = answer(fleet);
    let lines = fleet.nodes.iter().filter_map(shortage).chain(odd_cards(fleet).into_iter().map(line));
    let unsound = fleet.cards.iter().filter(|_| fleet.cards.len() > 1).filter_map(|card| {
        let (_, verdict) = health::verdict(card.record).filter(|(tone, _)| *tone == Tone::Bad)?;
        Some(format!("{}: {verdict}", card.title))
    });
    let is_told = fleet.cards.len() == 1 && sentence.contains(health::NOT_JUDGED);
    let open = left_open(fleet).into_iter().filter(|_| !is_told);
    let lines = lines.chain(unsound).chain(lost_sides(fleet)).chain(open);
    let lines = lines.filter(|line| !sentence.contains(line)).collect();
    vec![
        Block::Answer(tone, sentence),
        Block::List(first_lines(lines, MOST_LINES, "--format csv names the cards")),
        Block::Text(scope(pools)),
    ]
}

pub fn answer(fleet: &Fleet) -> (Tone, String) {
    let (short, odd) = (fleet.nodes.iter().filter(|node| node.missing() > 0).collect_vec(), odd_cards(fleet));
    let runners =
        short.iter().map(|node| node.runner).chain(odd.iter().map(|card| card.record.origin.runner.as_str()));
    let sentence = match (&short[..], &odd[..], &runners.unique().collect_vec()[..]) {
        ([], [], _) => return all_clear(fleet),
        ([], [card], _) => format!("{} stands out: {}", card.record.card(), worst_first(card)[0].1),
        ([node], [], _) => shortage(node).expect("it lacks cards"),
        (_, _, [runner]) => format!("{runner} stands out"),
        (_, _, runners) => format!("{} runners stand out: {}", runners.len(), abridged(runners, 4)),
    };
    (Tone::Bad, sentence + ".")
}

/// Lines on the cards whose present state is not wholly known, one for each reason.
pub(super) fn left_open(fleet: &Fleet) -> Vec<String> {
    let open = fleet.cards.iter().filter_map(|card| Some((card.left_open?, card.record)));
    let line = |open: Vec<(Status, &Record)>| {
        let cards = abridged(&open.iter().map(|(_, record)| record.card()).unique().collect_vec(), 4);
        format!("{} in the latest run, because {}: {cards}", health::NOT_JUDGED, health::why_open(open[0].0))
    };
    ordered_groups(open, |(status, _)| status).into_iter().map(line).collect()
}

/// A line on each side that a runner's latest run was to measure, and that gave no device.
pub(super) fn lost_sides(fleet: &Fleet) -> Vec<String> {
    let origins =
        fleet.cards.iter().map(|card| &card.record.origin).sorted_by_key(|origin| Reverse(&origin.run));
    let latest = origins.unique_by(|origin| &origin.runner);
    let lost = latest.flat_map(|origin| origin.lost_drivers.iter().map(|side| (side, &origin.runner)));
    lost.map(|(side, runner)| format!("The side {side} gave no device on {runner}")).collect()
}

/// The cards that stand out, the worst first.
fn odd_cards<'a>(fleet: &'a Fleet) -> Vec<&'a Card<'a>> {
    let odd = fleet.cards.iter().filter_map(|card| Some((worst_first(card).first()?.0, card)));
    odd.sorted_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, card)| card).collect()
}

/// The answer if nothing stands out. All cards may still fall short alike.
fn all_clear(fleet: &Fleet) -> (Tone, String) {
    let were_compared = fleet.cards.iter().any(|card| card.was_compared);
    let clear = if were_compared { "No runner or card stands out. " } else { "" };
    let verdicts = fleet.cards.iter().filter_map(|card| health::verdict(card.record)).collect_vec();
    let unsound = verdicts.iter().filter(|(tone, _)| *tone == Tone::Bad).count();
    let (lost, open) = (lost_sides(fleet), left_open(fleet));
    match &verdicts[..] {
        _ if unsound == 0 && !lost.is_empty() => (Tone::Bad, format!("{clear}{}.", lost[0])),
        [(tone, only)] if fleet.cards.len() == 1 && (unsound > 0 || !were_compared) => {
            (*tone, format!("{clear}{only}"))
        }
        _ if unsound > 0 => (
            Tone::Bad,
            format!(
                "{clear}Below the limits or failing: {unsound} of {}.",
                counted(fleet.cards.len(), "device")
            ),
        ),
        _ if were_compared => (Tone::Good, clear.trim_end().into()),
        _ if !open.is_empty() => (Tone::Figure, format!("{}.", open[0])),
        [] => (Tone::Figure, lone_value(fleet).unwrap_or_default() + UNCOMPARED),
        all => {
            (Tone::Good, format!("As they should be: {} with known limits.", counted(all.len(), "device")))
        }
    }
}

/// If there is only one card, a sentence on its first value.
fn lone_value(fleet: &Fleet) -> Option<String> {
    let [Card { record, .. }] = &fleet.cards[..] else { return None };
    let (row, value) = record.rows.iter().find_map(|row| Some((row, row.measured.as_ref()?.value)))?;
    Some(format!("{} is at {} {}. ", row.benchmark, figure(value), row.unit))
}

/// Such as `6 runs on 2 runners, from … to …`.
fn scope(pools: &[Pool]) -> String {
    let origins = || pools.iter().flat_map(|pool| &pool.group.records).map(|record| &record.origin);
    let runs = counted(origins().map(|origin| &origin.run).unique().count(), "run");
    let runners = counted(origins().map(|origin| origin.runner_key()).unique().count(), "runner");
    let build = if let [only] = pools { format!(": {}", only.group.title()) } else { String::new() };
    format!("{runs} on {runners}, {}{build}.", super::period(origins()))
}

/// A line on a runner that lacks cards, if it does.
pub fn shortage(node: &Node) -> Option<String> {
    let usual = if node.had >= node.peers_have {
        format!("it had {}", node.had)
    } else {
        format!("its peers have {}", node.peers_have)
    };
    (node.missing() > 0).then(|| format!("{} has {}, and {usual}", node.runner, counted(node.cards, "card")))
}

fn line(card: &Card) -> String {
    let concerns = worst_first(card).into_iter().map(|(_, text)| text).collect_vec();
    let concerns = first_lines(concerns, 4, "--format csv has all").join("; ");
    format!("{}, in its run of {}: {concerns}", card.title, card.record.origin.date())
}

/// A text per benchmark, each after the share of its speed that is left.
fn worst_first(card: &Card) -> Vec<(f64, String)> {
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
        Concern::Stepped(step) => {
            format!(
                "at {} its earlier speed since {}",
                times(step.ratio_now),
                history::when(step.first.record)
            )
        }
    }
}

/// The cards of a fleet, by the run and the index of their latest records.
pub(super) struct Outliers<'a>(HashMap<(&'a str, usize), &'a Card<'a>>);

impl<'a> Outliers<'a> {
    pub fn of(fleet: &'a Fleet) -> Self {
        Self(fleet.cards.iter().map(|card| (card.record.key(), card)).collect())
    }

    pub fn has_a_card_in(&self, pool: &Pool) -> bool {
        pool.group.records.iter().any(|record| self.0.contains_key(&record.key()))
    }

    /// For each benchmark of a pool in which cards stand out, a text that names them.
    pub fn by_benchmark(&self, pool: &Pool<'a>) -> HashMap<&'a str, String> {
        let cards = pool.group.records.iter().filter_map(|record| self.0.get(&record.key()));
        let texts = cards.flat_map(|card| {
            card.concerns
                .iter()
                .map(|(benchmark, concern)| (*benchmark, format!("{} {}", card.record.card(), how(concern))))
        });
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
