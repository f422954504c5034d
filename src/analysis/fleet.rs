//! A fleet as it is now: each card's latest run, against its peers and against its own past.

use std::collections::HashSet;

use itertools::Itertools;

use super::failures::latest::{self, FEWEST_PEERS};
use super::failures::{Finding, Gate};
use super::history::{CardHistory, History, Series, Step, tolerance};
use super::steps::SHORTEST_LEVEL;
use super::{Allowance, DriverBuild, Observation, ordered_groups};
use crate::results::{Accepted, Record};
use crate::stats::median;

/// A step down names a card if it is beyond this share and the allowance between runs.
const LEAST_STEP: f64 = 0.05;

pub struct Fleet<'a> {
    /// Each card that is still there, under each of its drivers.
    pub cards: Vec<CardStatus<'a>>,
    pub findings: Vec<Finding<'a>>,
}

/// One card as it is now.
pub struct CardStatus<'a> {
    /// Its name, its hardware and its driver.
    pub title: String,
    /// Its latest run.
    pub record: &'a Record,
    /// Whether it had enough peers or enough of a past to stand out from.
    pub was_compared: bool,
    /// Whether one of the fleet's findings is a row that broke on it.
    pub is_broken: bool,
    /// The benchmarks in which its speed stands out.
    pub concerns: Vec<Concern<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Concern<'a> {
    pub benchmark: &'a str,
    /// Its speed over that of the reference.
    pub ratio: f64,
    pub reference: Reference<'a>,
    /// A run that had the usual speed.
    pub usual: &'a Record,
}

#[derive(Clone, Copy, Debug)]
pub enum Reference<'a> {
    Peers,
    /// Its own earlier runs.
    Past,
    /// Its own runs before this one, with which a step began.
    Before(&'a Record),
}

impl<'a> Fleet<'a> {
    /// The fleet in `records`, which are oldest first and have this `history`.
    pub fn of(records: &'a [Record], history: &History<'a>, accepted: &Accepted) -> Self {
        let cards = history.cards.iter().filter(|card| card.track.is_current());
        let mut cards = cards.map(CardStatus::against_itself).collect_vec();
        let latest = cards.iter().map(|card| card.record).collect_vec();
        let builds = ordered_groups(0..cards.len(), |index| {
            (&latest[index].identity.hardware, DriverBuild::key(latest[index]))
        });
        for peers in builds.iter().filter(|peers| peers.len() >= FEWEST_PEERS) {
            // A value that may come from the cache cannot be compared with one that does not.
            let rows = peers.iter().flat_map(|&index| {
                Observation::all(latest[index])
                    .filter(Observation::has_uncached_value)
                    .map(move |row| (index, row))
            });
            for rows in ordered_groups(rows, |(_, observation)| observation.row.meaning()) {
                against_peers(&rows, &mut cards);
            }
        }
        let findings = latest::findings(records, history, accepted);
        let broken = findings.iter().filter(|finding| finding.is_broken() && finding.row().is_some());
        let broken: HashSet<_> = broken.map(|finding| finding.record.key()).collect();
        for CardStatus { record, is_broken, concerns, .. } in &mut cards {
            *is_broken = broken.contains(&record.key());
            concerns.retain(|it| it.ratio > 1.0 || it.ratio < accepted.floor(record, it.benchmark, 0.0));
            concerns.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
        }
        Self { cards, findings }
    }

    pub fn gate(&self) -> Gate {
        Gate::of(&self.findings, self.cards.iter().any(|card| !card.concerns.is_empty()))
    }
}

impl<'a> CardStatus<'a> {
    fn against_itself(CardHistory { track, series }: &CardHistory<'a>) -> Self {
        let current = series.iter().filter(|series| series.is_current);
        Self {
            title: track.title_in(track.latest()),
            record: track.latest(),
            was_compared: current.clone().any(|series| series.values().count() > SHORTEST_LEVEL),
            is_broken: false,
            concerns: current.filter_map(own_concern).collect(),
        }
    }
}

fn own_concern<'a>(series: &Series<'a>) -> Option<Concern<'a>> {
    let Observation { record, row } = series.latest();
    let (benchmark, measured) = (row.benchmark.as_str(), row.measured.as_ref()?);
    if let Some(ratio) = series.latest_outlier {
        let usual = series.runs[series.runs.len() - 2].record;
        return Some(Concern { benchmark, ratio, reference: Reference::Past, usual });
    }
    let threshold = Allowance::DRIFT.for_row(record, measured).exp_m1().max(LEAST_STEP);
    // A card that has just been mended is not compared with the days before.
    let is_still_slow =
        |step: &&Step| row.unit.speed(measured.value) * (1.0 + threshold) < row.unit.speed(step.before);
    let steps = series.regressions(threshold, &Accepted::default()).into_iter().filter(is_still_slow);
    let step = steps.filter(|_| row.point.is_none()).min_by(|a, b| a.ratio().total_cmp(&b.ratio()))?;
    let reference = Reference::Before(step.first.record);
    Some(Concern { benchmark, ratio: step.ratio_now, reference, usual: step.last_before.record })
}

/// Compares the values of one benchmark with each other. Each comes with the index of its card.
fn against_peers<'a>(rows: &[(usize, Observation<'a>)], cards: &mut [CardStatus<'a>]) {
    let speeds = rows.iter().filter_map(|&(index, row)| Some((row.log_speed()?, index, row)));
    let speeds = speeds.sorted_by(|a, b| a.0.total_cmp(&b.0)).collect_vec();
    // Two halves would hide each other behind a median between them, so the faster half gets the vote.
    let logs = speeds.iter().skip(1 - speeds.len() % 2).map(|speed| speed.0).collect_vec();
    let (.., middle) = speeds[speeds.len() / 2];
    let enough = median(&logs).zip(tolerance(middle, &logs)).filter(|_| logs.len() >= FEWEST_PEERS);
    let Some((typical, tolerance)) = enough else { return };
    for (log, index, Observation { row, .. }) in speeds {
        cards[index].was_compared = true;
        cards[index].concerns.extend(((log - typical).abs() > tolerance).then(|| Concern {
            benchmark: &row.benchmark,
            ratio: (log - typical).exp(),
            reference: Reference::Peers,
            usual: middle.record,
        }));
    }
}
