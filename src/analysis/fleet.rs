//! A fleet as it is now: each card's latest run, against its peers and against its own past.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::history::{CardHistory, History, Series, Step, tolerance};
use super::steps::SHORTEST_LEVEL;
use super::{Allowance, DriverBuild, Observation, ordered_groups};
use crate::device::Kind;
use crate::measure::Status;
use crate::results::Record;
use crate::stats::median;

/// It takes this many cards or runners to tell which is the odd one.
const FEWEST_PEERS: usize = 3;
/// A step down names a card if it is beyond this share and the allowance between runs.
const LEAST_STEP: f64 = 0.05;

pub struct Fleet<'a> {
    /// Each card that is still there, under each of its drivers.
    pub cards: Vec<CardStatus<'a>>,
    /// Each runner that has or had cards other than its processor.
    pub runners: Vec<RunnerStatus<'a>>,
}

/// One card as it is now.
pub struct CardStatus<'a> {
    /// Its name, its hardware and its driver.
    pub title: String,
    /// Its latest run that says anything about it.
    pub record: &'a Record,
    /// The status of the first row that its very latest run left open, if there is one.
    pub unjudged: Option<Status>,
    /// Whether it had enough peers or enough of a past to stand out from.
    pub was_compared: bool,
    /// What is the matter with it, by benchmark.
    pub concerns: Vec<(&'a str, Concern<'a>)>,
}

/// Why a card stands out in a benchmark. Ratios are of speeds.
#[derive(Clone, Copy, Debug)]
pub enum Concern<'a> {
    /// It computed a wrong result, in this variant if others worked.
    WrongResult(Option<&'a str>),
    /// It has no value, where its peers have one or where it had one itself.
    NoValue(Status),
    /// This variant fails on it, and on no more than a few of its peers.
    FailingVariant(&'a str, Status),
    /// It is far from the median of its peers.
    AgainstPeers(f64),
    /// Its latest run is far below its earlier ones.
    AgainstPast(f64),
    /// It has been slower since this step.
    Stepped(Step<'a>),
}

/// How many cards a runner has.
pub struct RunnerStatus<'a> {
    pub name: &'a str,
    /// The cards in its latest run.
    pub cards: usize,
    /// The most that it ever had.
    pub had: usize,
    /// What most runners with the same hardware have, or 0 if they do not agree.
    pub peers_have: usize,
}

impl RunnerStatus<'_> {
    pub fn missing(&self) -> usize {
        self.had.max(self.peers_have) - self.cards
    }
}

impl<'a> Fleet<'a> {
    /// The fleet in `records`, which are oldest first and have this `history`.
    pub fn of(records: &'a [Record], history: &History<'a>) -> Self {
        let cards_by_run = cards_by_run(records);
        let is_gone = |record: &Record| {
            let latest = cards_by_run.get(record.origin.runner.as_str()).and_then(|runs| runs.last());
            record.identity.kind != Kind::Cpu
                && latest.is_some_and(|run| run.id > record.origin.run.as_str() && !run.has(record))
        };
        let cards =
            history.cards.iter().filter(|card| !card.track.is_retired && !is_gone(card.track.latest()));
        let mut cards = cards.filter_map(CardStatus::against_itself).collect_vec();
        let latest = cards.iter().map(|card| card.record).collect_vec();
        let builds = ordered_groups(0..cards.len(), |index| {
            (&latest[index].identity.hardware, DriverBuild::key(latest[index]))
        });
        for peers in builds.iter().filter(|peers| peers.len() >= FEWEST_PEERS) {
            let rows = peers.iter().flat_map(|&index| {
                Observation::informative(latest[index]).map(move |observation| (index, observation))
            });
            for rows in ordered_groups(rows, |(_, observation)| observation.row.meaning()) {
                against_peers(&rows, &mut cards);
            }
        }
        Self { cards, runners: runners(&cards_by_run) }
    }

    pub fn standing_out(&self) -> usize {
        let cards = self.cards.iter().filter(|card| !card.concerns.is_empty()).count();
        cards + self.runners.iter().filter(|runner| runner.missing() > 0).count()
    }
}

impl<'a> CardStatus<'a> {
    fn against_itself(CardHistory { track, series }: &CardHistory<'a>) -> Option<Self> {
        let record =
            *track.records.iter().rfind(|record| Observation::informative(record).next().is_some())?;
        let current = series.iter().filter(|series| std::ptr::eq(series.latest().record, record));
        let concern =
            |series: &Series<'a>| Some((series.latest().row.benchmark.as_str(), own_concern(series)?));
        Some(Self {
            title: track.title(),
            record,
            unjudged: Observation::unjudged(track.latest()).next().map(|observation| observation.row.status),
            was_compared: current.clone().any(|series| series.values().count() > SHORTEST_LEVEL),
            concerns: current.filter_map(concern).collect(),
        })
    }
}

fn own_concern<'a>(series: &Series<'a>) -> Option<Concern<'a>> {
    let Observation { record, row } = series.latest();
    let wrong_variant = row.failed_variants.iter().find(|(_, status)| *status == Status::WrongResult);
    if row.status == Status::WrongResult || wrong_variant.is_some() {
        let variant = wrong_variant.filter(|_| row.status == Status::Ok);
        return Some(Concern::WrongResult(variant.map(|(name, _)| name.as_str())));
    }
    let Some(measured) = &row.measured else {
        return series.values().next().map(|_| Concern::NoValue(row.status));
    };
    let threshold = Allowance::DRIFT.for_row(record, measured).exp_m1().max(LEAST_STEP);
    // A card that has just been mended is not compared with the days before.
    let is_still_slow =
        |step: &&Step| row.unit.speed(measured.value) * (1.0 + threshold) < row.unit.speed(step.before);
    let steps = series.regressions(threshold).filter(is_still_slow).filter(|_| row.point.is_none());
    let largest = steps.min_by(|a, b| a.ratio().total_cmp(&b.ratio()));
    series.latest_outlier.map(Concern::AgainstPast).or(largest.map(|&step| Concern::Stepped(step)))
}

/// Compares the rows of one benchmark with each other. Each comes with the index of its card.
fn against_peers<'a>(rows: &[(usize, Observation<'a>)], cards: &mut [CardStatus<'a>]) {
    // A value that may come from the cache cannot be compared with one that does not.
    let log_speed =
        |observation: Observation| observation.log_speed().filter(|_| observation.has_uncached_value());
    let mut logs = rows
        .iter()
        .filter_map(|&(_, observation)| log_speed(observation))
        .sorted_by(f64::total_cmp)
        .collect_vec();
    let most_have_values = 2 * logs.len() > rows.len();
    // Two halves would hide each other behind a median between them, so the faster half gets the vote.
    if logs.len() > FEWEST_PEERS && logs.len() % 2 == 0 {
        logs.remove(0);
    }
    let Some(typical) = median(&logs).filter(|_| rows.len() >= FEWEST_PEERS) else { return };
    let mut with_values = rows.iter().filter(|(_, observation)| observation.has_value());
    let tolerance = with_values
        .find_map(|&(_, observation)| tolerance(observation, &logs))
        .filter(|_| logs.len() >= FEWEST_PEERS);
    let failing = rows
        .iter()
        .flat_map(|(_, observation)| &observation.row.failed_variants)
        .counts_by(|(variant, _)| variant);
    for &(index, observation @ Observation { row, .. }) in rows {
        let card = &mut cards[index];
        card.was_compared = true;
        let mut add = |concern| card.concerns.push((row.benchmark.as_str(), concern));
        if let Some((log, tolerance)) = log_speed(observation).zip(tolerance)
            && (log - typical).abs() > tolerance
        {
            add(Concern::AgainstPeers((log - typical).exp()));
        }
        for (variant, status) in row.failed_variants.iter().filter(|_| row.status == Status::Ok) {
            if *status != Status::WrongResult && 2 * failing[variant] < rows.len() {
                add(Concern::FailingVariant(variant, *status));
            }
        }
        let lacks_value = row.measured.is_none() && (row.status.is_failure() || most_have_values);
        if lacks_value && card.concerns.iter().all(|(benchmark, _)| *benchmark != row.benchmark) {
            card.concerns.push((&row.benchmark, Concern::NoValue(row.status)));
        }
    }
}

/// The cards that one run saw, processors aside: each one's model and ordinal.
struct RunCards<'a> {
    id: &'a str,
    cards: HashSet<(&'a str, u32)>,
}

impl RunCards<'_> {
    fn has(&self, record: &Record) -> bool {
        self.cards.contains(&(record.identity.model(), record.identity.ordinal))
    }
}

/// Each runner's runs, oldest first, without those whose options may have hidden a card.
fn cards_by_run(records: &[Record]) -> HashMap<&str, Vec<RunCards<'_>>> {
    let is_card = |record: &&Record| record.identity.kind != Kind::Cpu;
    let kinds: HashSet<_> = records.iter().filter(is_card).map(|record| &record.identity.hardware).collect();
    let mut known = HashMap::<_, HashSet<_>>::new();
    let runs = records.chunk_by(|a, b| a.origin.run == b.origin.run).filter_map(|run| {
        let origin = &run[0].origin;
        let cards: HashSet<_> =
            run.iter().filter(is_card).map(|card| (card.identity.model(), card.identity.ordinal)).collect();
        let left_cards_out = origin.unselected.iter().any(|hardware| kinds.contains(hardware));
        // The models that the runner has had, each with its family of drivers.
        let known = known.entry(&origin.runner).or_default();
        known.extend(run.iter().filter(is_card).map(|card| (card.identity.model(), &card.identity.platform)));
        let lacks_driver_of = |&(model, platform): &(&str, &String)| {
            run.iter().all(|card| card.identity.model() != model && card.identity.platform != *platform)
        };
        let chose_other_drivers =
            !run[0].side.name.is_empty() && (cards.is_empty() || known.iter().any(lacks_driver_of));
        (!left_cards_out && !chose_other_drivers)
            .then(|| (origin.runner.as_str(), RunCards { id: &origin.run, cards }))
    });
    runs.into_group_map()
}

fn runners<'a>(cards_by_run: &HashMap<&'a str, Vec<RunCards<'a>>>) -> Vec<RunnerStatus<'a>> {
    let latest =
        |runs: &[RunCards<'a>]| runs[runs.len() - 1].cards.iter().map(|card| card.0).sorted().collect_vec();
    let kinds = |cards: &[&'a str]| cards.iter().copied().dedup().collect_vec();
    let counts = cards_by_run.values().map(|runs| latest(runs)).map(|cards| (kinds(&cards), cards.len()));
    let majority = |counts: Vec<usize>| {
        let usual = counts.iter().counts().into_iter().find(|&(_, runners)| 2 * runners > counts.len());
        usual.filter(|_| counts.len() >= FEWEST_PEERS).map_or(0, |(&count, _)| count)
    };
    let usual: HashMap<_, _> =
        counts.into_group_map().into_iter().map(|(kinds, counts)| (kinds, majority(counts))).collect();
    let runners = cards_by_run.iter().map(|(&name, runs)| {
        let (cards, had) = (latest(runs), runs.iter().map(|run| run.cards.len()).max().unwrap_or(0));
        RunnerStatus { name, cards: cards.len(), had, peers_have: usual[&kinds(&cards)] }
    });
    runners.filter(|runner| runner.had > 0).sorted_by_key(|runner| runner.name).collect()
}
