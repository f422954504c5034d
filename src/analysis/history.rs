//! The steps in each benchmark's series of runs. `docs/health.md` has the rules.

use itertools::Itertools;
use rayon::prelude::*;

use super::observation::usable;
use super::steps::{self, SHORTEST_LEVEL};
use super::track::Track;
use super::{Allowance, Observation};
use crate::results::{Accepted, Record};
use crate::stats::{median, robust_stddev};

/// A series needs this many runs before it can have a step.
pub const FEWEST_RUNS: usize = 2 * SHORTEST_LEVEL;

pub struct History<'a> {
    pub cards: Vec<CardHistory<'a>>,
}

pub struct CardHistory<'a> {
    pub track: Track<'a>,
    pub series: Vec<Series<'a>>,
}

/// One revision of one benchmark on one card.
pub struct Series<'a> {
    /// Its rows, oldest first, with or without a value.
    pub runs: Vec<Observation<'a>>,
    /// Its steps, oldest first.
    pub steps: Vec<Step<'a>>,
    /// Whether a later revision has replaced it.
    pub is_replaced: bool,
    /// Whether it is still measured.
    pub is_current: bool,
    /// The speed of the latest run over that of the runs before it, if it is an outlier on the slow side.
    pub latest_outlier: Option<f64>,
}

/// A lasting change in one benchmark.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    /// The last run at the old level.
    pub last_before: Observation<'a>,
    /// The first run at the new one.
    pub first: Observation<'a>,
    /// The median of the old level.
    pub before: f64,
    /// The median of the new one.
    pub after: f64,
    /// The speed of the series' latest level over that of the old level.
    pub ratio_now: f64,
    /// The same for the highest level to which a later step has raised it, if that is more.
    pub ratio_regained: f64,
}

impl<'a> History<'a> {
    /// The history of `records`, which are oldest first.
    pub fn of(records: &'a [Record]) -> Self {
        let tracks: Vec<_> =
            Track::all(records).into_par_iter().map(|track| (track.series(), track)).collect();
        let searched =
            tracks.iter().flat_map(|(all, _)| all).filter(|runs| runs.len() >= FEWEST_RUNS).count();
        let card = |(all, track): (Vec<Vec<Observation<'a>>>, Track<'a>)| {
            // The versions of a user's kernel share a revision, and the one that ran last counts.
            let age =
                |runs: &[Observation<'a>]| (runs[0].row.revision, runs[runs.len() - 1].record.origin.order());
            let revisions = all.iter().map(|runs| (&runs[0].row.benchmark, age(runs)));
            let newest = revisions.into_grouping_map().max();
            let series = |runs: Vec<Observation<'a>>| {
                let is_replaced = newest[&runs[0].row.benchmark] != age(&runs);
                let is_current = !is_replaced && track.is_recent(runs[runs.len() - 1].record);
                Series { runs, steps: Vec::new(), is_replaced, is_current, latest_outlier: None }
                    .searched(searched)
            };
            CardHistory { series: all.into_par_iter().map(series).collect(), track }
        };
        Self { cards: tracks.into_par_iter().map(card).collect() }
    }

    pub fn series(&self) -> impl Iterator<Item = (&Track<'a>, &Series<'a>)> {
        self.cards.iter().flat_map(|card| card.series.iter().map(|series| (&card.track, series)))
    }

    /// The losses beyond `threshold` that have not been made good since, and are not accepted.
    pub fn regressions(&self, threshold: f64, accepted: &Accepted) -> Vec<&Step<'a>> {
        self.series().flat_map(|(_, series)| series.regressions(threshold, accepted)).collect()
    }

    /// Whether any series is long enough to have a step.
    pub fn is_long_enough(&self) -> bool {
        self.series().any(|(_, series)| series.values().count() >= FEWEST_RUNS)
    }
}

impl<'a> Series<'a> {
    /// The rows that have a value, with that value.
    pub fn values(&self) -> impl Iterator<Item = (Observation<'a>, f64)> {
        self.runs.iter().filter_map(|&observation| Some((observation, observation.measured()?.value)))
    }

    pub fn latest(&self) -> Observation<'a> {
        self.runs[self.runs.len() - 1]
    }

    /// The steps down from a level that it is now more than `threshold` below. One that was made good
    /// is not blamed if a later one can be.
    pub fn regressions(&self, threshold: f64, accepted: &Accepted) -> Vec<&Step<'a>> {
        let Observation { record, row } = self.latest();
        let is_low = move |ratio: f64| ratio < accepted.floor(record, &row.benchmark, threshold);
        let is_loss = move |step: &&Step| self.is_current && step.ratio() < 1.0 && is_low(step.ratio_now);
        let last = self.steps.iter().rfind(is_loss);
        let is_to_blame = move |step: &&Step| {
            is_low(step.ratio_regained) || last.is_some_and(|last| std::ptr::eq(last, *step))
        };
        self.steps.iter().filter(is_loss).filter(is_to_blame).collect()
    }

    /// The series with its steps, as one of `searched` that share the chance of a false one.
    fn searched(mut self, searched: usize) -> Self {
        let unit = self.latest().row.unit;
        let (with_values, logs): (Vec<_>, Vec<_>) =
            usable(&self.runs).into_iter().filter_map(|run| Some((run, run.log_speed()?))).unzip();
        let levels = steps::levels(&logs, searched.max(1));
        let heights = levels.iter().filter_map(|level| median(&logs[level.clone()])).collect_vec();
        let Some(&now) = heights.last() else { return self };
        let mut regained = now;
        for (level, pair) in levels[1..].iter().zip(heights.windows(2)).rev() {
            let (before, after) = (pair[0], pair[1]);
            self.steps.push(Step {
                last_before: with_values[level.start - 1],
                first: with_values[level.start],
                before: unit.value(before.exp()),
                after: unit.value(after.exp()),
                ratio_now: (now - before).exp(),
                ratio_regained: (regained - before).exp(),
            });
            if after > before {
                regained = regained.max(after);
            }
        }
        self.steps.reverse();
        let latest = with_values.last().filter(|last| std::ptr::eq(last.row, self.latest().row));
        self.latest_outlier =
            latest.and_then(|&latest| latest_outlier(latest, &logs[levels[levels.len() - 1].clone()]));
        self
    }
}

impl Step<'_> {
    /// The new speed over the old.
    pub fn ratio(&self) -> f64 {
        let unit = self.first.row.unit;
        unit.speed(self.after) / unit.speed(self.before)
    }
}

fn latest_outlier(latest: Observation, level: &[f64]) -> Option<f64> {
    let (last, earlier) = level.split_last().filter(|(_, earlier)| earlier.len() >= SHORTEST_LEVEL)?;
    let distance = last - median(earlier)?;
    (distance < -tolerance(latest, earlier)?).then(|| distance.exp())
}

/// How far a value may lie from the median of `others` without standing out. All are logarithms.
pub(super) fn tolerance(observation: Observation, others: &[f64]) -> Option<f64> {
    const DEVIATIONS: f64 = 4.0;
    const LEAST_SHARE: f64 = 0.05;
    // Single points of a curve are too jumpy to accuse a card.
    let measured = observation.measured().filter(|_| observation.row.point.is_none())?;
    let allowance = Allowance::RUNNER.for_row(observation.record, measured);
    Some((DEVIATIONS * robust_stddev(others)?).max(LEAST_SHARE.ln_1p()).max(allowance))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Row;
    use crate::results::testing::{measured, record};

    fn nights(row: impl Fn(usize) -> Row) -> Vec<Record> {
        (0..20).map(|night| record(&format!("{night:02}"), "a", "1", vec![row(night)])).collect()
    }

    fn regressions(records: &[Record]) -> Vec<String> {
        let history = History::of(records);
        history
            .regressions(0.05, &Accepted::default())
            .iter()
            .map(|step| step.first.record.origin.run.clone())
            .collect()
    }

    #[test]
    fn a_longer_time_is_a_regression_until_it_is_made_good() {
        let slow_in = |slow: std::ops::Range<usize>| {
            nights(|night| measured("launch/round-trip", &[if slow.contains(&night) { 12.0 } else { 10.0 }]))
        };
        assert_eq!(regressions(&slow_in(8..20)), ["08"]);
        assert!(regressions(&slow_in(8..14)).is_empty());
        assert_eq!(History::of(&slow_in(8..14)).cards[0].series[0].steps.len(), 2);
    }

    #[test]
    fn a_loss_that_was_made_good_is_blamed_only_if_no_later_one_can_be() {
        let blamed =
            |speeds: [f64; 4]| regressions(&nights(|night| measured("flops/f32", &[speeds[night / 5]])));
        assert_eq!(blamed([100.0, 50.0, 100.0, 90.0]), ["15"]);
        assert_eq!(blamed([100.0, 90.0, 96.0, 93.0]), ["05"]);
    }

    #[test]
    fn values_that_may_come_from_the_cache_count_only_if_all_may() {
        let steps = |cached: std::ops::Range<usize>| {
            let row = |night| {
                let mut row = measured("global/read", &[if night < 10 { 100.0 } else { 50.0 }]);
                row.measured.as_mut().unwrap().may_fit_cache = cached.contains(&night);
                row
            };
            regressions(&nights(row)).len()
        };
        assert_eq!([0..10, 10..20, 0..20, 19..20].map(steps), [0, 0, 1, 1]);
    }

    #[test]
    fn an_edited_kernel_is_no_step_and_only_its_latest_version_is_current() {
        let row = |night: usize| Row {
            user: Some(Box::new(crate::results::UserKernel {
                fingerprint: (night / 10).to_string(),
                ..Default::default()
            })),
            ..measured("flops/f32", &[if night < 10 { 100.0 } else { 50.0 }])
        };
        let records = nights(row);
        let found = History::of(&records)
            .series()
            .map(|(_, series)| (series.steps.len(), series.is_current))
            .collect_vec();
        assert_eq!(found, [(0, false), (0, true)]);
    }

    #[test]
    fn a_new_revision_is_no_step() {
        let row = |night| Row {
            revision: if night < 10 { 1 } else { 2 },
            ..measured("flops/f32", &[if night < 10 { 100.0 } else { 50.0 }])
        };
        assert!(History::of(&nights(row)).series().all(|(_, series)| series.steps.is_empty()));
    }
}
