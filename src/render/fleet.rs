//! The cards and runners that stand out, in words.

use std::collections::HashMap;

use itertools::{Itertools, chain};

use super::{Answer, Block, View, abridged, findings, first_lines, health, most_rows, times, when};
use crate::analysis::failures::Gate;
use crate::analysis::fleet::{CardStatus, Concern, Fleet, Reference};
use crate::analysis::ordered_groups;
use crate::analysis::pool::Pool;
use crate::results::{Record, Row, lists};
use crate::table::{Cell, Table, Tone, table};
use crate::units::{counted, figure};

const MOST_LINES: usize = 30;
const UNCOMPARED: &str = "There are too few runners and runs for one to stand out.";

/// The answer, what stands out, and how much was looked at.
pub fn summary(pools: &[Pool], fleet: &Fleet) -> View {
    let outliers = fleet.cards.iter().filter(|card| !card.concerns.is_empty());
    let outliers =
        outliers.sorted_by(|a, b| a.concerns[0].ratio.total_cmp(&b.concerns[0].ratio)).collect_vec();
    let answer = answer(fleet, &outliers);
    let line = |card: &&CardStatus| {
        let concerns = first_lines(concerns(card), 4, "--format csv has all").join("; ");
        format!("{}, in its run of {}: {concerns}", card.title, card.record.origin.date())
    };
    let unhealthy =
        fleet.cards.iter().filter(|card| fleet.cards.len() > 1 && !card.is_broken).filter_map(|card| {
            let verdict = health::verdict(card.record).filter(|verdict| verdict.tone != Tone::Good)?;
            Some(format!("{}: {}", card.title, verdict.text))
        });
    let lines = first_lines(
        chain!(outliers.iter().map(line), unhealthy).collect(),
        MOST_LINES,
        "--format csv names the cards",
    );
    let lines = [findings::lines(&fleet.findings, &answer.text), lines].concat();
    View {
        answer: Some(answer),
        overview: vec![Block::List(lines), Block::Text(scope(pools))],
        ..View::default()
    }
}

fn answer(fleet: &Fleet, outliers: &[&CardStatus]) -> Answer {
    let broken = fleet.findings.iter().filter(|finding| finding.is_broken()).map(|finding| finding.record);
    let records = broken.chain(outliers.iter().map(|card| card.record));
    let runners = records.map(|record| &record.origin.runner).unique().collect_vec();
    Answer::bad(match (&runners[..], findings::worst(&fleet.findings), outliers) {
        ([], ..) if let Gate::Undecidable(why) = fleet.gate() => {
            return Answer::open(format!("Not fully judged: {why}."));
        }
        ([], ..) => return all_clear(fleet),
        ([runner], Some(failure), _) => format!("{runner} stands out: {failure}."),
        (_, None, [card]) => format!("{} stands out: {}.", card.record.card_name(), concerns(card)[0]),
        ([runner], None, _) => {
            format!("{runner} stands out: {} are slow or odd.", counted(outliers.len(), "card"))
        }
        _ => format!("{} runners stand out: {}.", runners.len(), abridged(&runners, 4)),
    })
}

/// The answer if nothing stands out. All cards may still fall short alike.
fn all_clear(fleet: &Fleet) -> Answer {
    let were_compared = fleet.cards.iter().any(|card| card.was_compared);
    let clear = if were_compared { "No runner or card stands out. " } else { "" };
    let verdicts = fleet.cards.iter().filter_map(|card| health::verdict(card.record)).collect_vec();
    let unhealthy = verdicts.iter().filter(|verdict| verdict.tone == Tone::Bad).count();
    let devices = |count| counted(count, "device");
    match &verdicts[..] {
        [Answer { tone, text }] if fleet.cards.len() == 1 && (unhealthy > 0 || !were_compared) => {
            Answer { tone: *tone, text: format!("{clear}{text}") }
        }
        _ if unhealthy > 0 => Answer::bad(format!(
            "{clear}Below the limits or failing: {unhealthy} of {}.",
            devices(fleet.cards.len())
        )),
        _ if were_compared => Answer::good(clear.trim_end()),
        some if some.iter().any(|verdict| verdict.tone != Tone::Good) => Answer::open(UNCOMPARED),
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

/// A text per benchmark, the worst first, or one for the whole card if it is slow in most.
fn concerns(card: &CardStatus) -> Vec<String> {
    let by_benchmark = ordered_groups(&card.concerns, |concern| concern.benchmark);
    let slow = by_benchmark.iter().map(|all| all[0].ratio).filter(|&ratio| ratio < 1.0).collect_vec();
    let worst = &card.concerns[0];
    if let Some(rows) = most_rows(card.record, &slow) {
        let cause = cause(card.record, worst.usual).map_or_default(|cause| format!("{cause}. It is "));
        return vec![format!("{cause}slow in {rows} {}", reference(worst))];
    }
    let text =
        |all: Vec<&Concern>| format!("{} {}", all[0].benchmark, all.iter().copied().map(how).join(" and "));
    by_benchmark.into_iter().map(text).collect()
}

/// What the sensors show in a slow run, and not in a `usual` one.
fn cause(slow: &Record, usual: &Record) -> Option<String> {
    let throttles =
        |record: &Record| record.sensed.iter().flat_map(|(_, it)| it.throttles.clone()).collect_vec();
    let throttle = throttles(slow).into_iter().filter(|throttle| !throttles(usual).contains(throttle)).min();
    let signs =
        chain!(throttle.map(|throttle| health::reason(throttle).to_owned()), health::changes(usual, slow));
    Some(signs.format("; ").to_string()).filter(|signs| !signs.is_empty())
}

fn how(concern: &Concern) -> String {
    format!("at {} {}", times(concern.ratio), reference(concern))
}

fn reference(concern: &Concern) -> String {
    match concern.reference {
        Reference::Peers => "its peers' speed".into(),
        Reference::Past => "its earlier speed".into(),
        Reference::Before(first) => format!("its earlier speed since {}", when(first)),
    }
}

/// What stands out, by the run and the index of each card's latest record: a benchmark and a text.
pub(super) struct Outliers<'a>(HashMap<(&'a str, usize), Vec<(&'a str, String)>>);

impl<'a> Outliers<'a> {
    pub fn of(fleet: &'a Fleet) -> Self {
        let concerns =
            |card: &'a CardStatus| card.concerns.iter().map(|it| (it.benchmark, how(it))).collect_vec();
        let mut cards: HashMap<_, _> =
            fleet.cards.iter().map(|card| (card.record.key(), concerns(card))).collect();
        for finding in fleet.findings.iter().filter(|finding| finding.is_broken()) {
            if let Some((card, row)) = cards.get_mut(&finding.record.key()).zip(finding.row()) {
                card.push((&row.benchmark, findings::text(finding)));
            }
        }
        Self(cards)
    }

    pub fn has_a_card_in(&self, pool: &Pool) -> bool {
        pool.build.records.iter().any(|record| self.0.contains_key(&record.key()))
    }

    /// For each benchmark of a pool in which cards stand out, a text that names them.
    pub fn by_benchmark(&self, pool: &Pool<'a>) -> HashMap<&'a str, String> {
        let of_card = |record: &&'a Record| {
            let (card, texts) = (record.card_name(), self.0.get(&record.key()).into_iter().flatten());
            texts.map(move |(benchmark, text)| (*benchmark, format!("{card} {text}")))
        };
        let texts = pool.build.records.iter().flat_map(of_card);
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
