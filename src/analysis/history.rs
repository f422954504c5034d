//! The steps in each benchmark's series of runs. `docs/health.md` has the rules.

use itertools::Itertools;
use rayon::prelude::*;

use super::steps::{self, SHORTEST_LEVEL};
use super::track::Track;
use super::{Allowance, Observation};
use crate::measure::Status;
use crate::results::Record;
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
    /// Whether it is still measured, and no later revision has replaced it.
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
    /// The median of the new one. It has none if the benchmark has failed ever since.
    pub after: Option<f64>,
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
                |runs: &[Observation<'a>]| (runs[0].row.revision, &runs[runs.len() - 1].record.origin.run);
            let revisions = all.iter().map(|runs| (&runs[0].row.benchmark, age(runs)));
            let newest = revisions.into_grouping_map().max();
            let series = |runs: Vec<Observation<'a>>| {
                let is_current = !track.is_retired && newest[&runs[0].row.benchmark] == age(&runs);
                Series::of(runs, is_current, searched)
            };
            CardHistory { series: all.into_par_iter().map(series).collect(), track }
        };
        Self { cards: tracks.into_par_iter().map(card).collect() }
    }

    pub fn series(&self) -> impl Iterator<Item = (&Track<'a>, &Series<'a>)> {
        self.cards.iter().flat_map(|card| card.series.iter().map(|series| (&card.track, series)))
    }

    /// The losses beyond `threshold` that have not been made good since.
    pub fn regressions(&self, threshold: f64) -> impl Iterator<Item = &Step<'a>> {
        self.series().flat_map(move |(_, series)| series.regressions(threshold))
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
    pub fn regressions(&self, threshold: f64) -> impl Iterator<Item = &Step<'a>> {
        let is_low = move |ratio: f64| ratio * (1.0 + threshold) < 1.0;
        let is_loss = move |step: &&Step| self.is_current && step.ratio() < 1.0 && is_low(step.ratio_now);
        let last = self.steps.iter().rfind(is_loss);
        let is_to_blame = move |step: &&Step| {
            is_low(step.ratio_regained) || last.is_some_and(|last| std::ptr::eq(last, *step))
        };
        self.steps.iter().filter(is_loss).filter(is_to_blame)
    }

    fn of(runs: Vec<Observation<'a>>, is_current: bool, searched: usize) -> Self {
        let mut series = Self { runs, steps: Vec::new(), is_current, latest_outlier: None };
        let unit = series.latest().row.unit;
        let (with_values, logs): (Vec<_>, Vec<_>) =
            series.runs.iter().filter_map(|&run| Some((run, run.log_speed()?))).unzip();
        let levels = steps::levels(&logs, searched.max(1));
        let heights = levels.iter().filter_map(|level| median(&logs[level.clone()])).collect_vec();
        let Some(&now) = heights.last() else { return series };
        let mut regained = now;
        for (level, pair) in levels[1..].iter().zip(heights.windows(2)).rev() {
            let (before, after) = (pair[0], pair[1]);
            series.steps.push(Step {
                last_before: with_values[level.start - 1],
                first: with_values[level.start],
                before: unit.value(before.exp()),
                after: Some(unit.value(after.exp())),
                ratio_now: (now - before).exp(),
                ratio_regained: (regained - before).exp(),
            });
            if after > before {
                regained = regained.max(after);
            }
        }
        series.steps.reverse();
        series.steps.extend(series.step_to_failure(unit.value(now.exp())));
        series.latest_outlier = latest_outlier(series.latest(), &logs[levels[levels.len() - 1].clone()]);
        series
    }

    /// The step to no value at all. One failure may be bad luck, unless it is a wrong result.
    fn step_to_failure(&self, before: f64) -> Option<Step<'a>> {
        let last_good = self.runs.iter().rposition(Observation::has_value)?;
        let failed = &self.runs[last_good + 1..];
        let is_broken = failed.len() > 1
            || failed.iter().any(|observation| observation.row.status == Status::WrongResult);
        let last_before = self.runs[last_good];
        is_broken.then(|| Step {
            last_before,
            first: failed[0],
            before,
            after: None,
            ratio_now: 0.0,
            ratio_regained: 0.0,
        })
    }
}

impl Step<'_> {
    /// The new speed over the old, which is 0 if the benchmark fails.
    pub fn ratio(&self) -> f64 {
        let unit = self.first.row.unit;
        self.after.map_or(0.0, |after| unit.speed(after) / unit.speed(self.before))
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
    use crate::results::testing::{failed, measured, record};

    fn nights(row: impl Fn(usize) -> Row) -> Vec<Record> {
        (0..20).map(|night| record(&format!("{night:02}"), "a", "1", vec![row(night)])).collect()
    }

    fn regressions(records: &[Record]) -> Vec<String> {
        History::of(records).regressions(0.05).map(|step| step.first.record.origin.run.clone()).collect()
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
    fn less_memory_is_a_step_unless_the_host_was_short_of_it() {
        let with_budget = |later: u64, mut records: Vec<Record>| {
            for (night, record) in records.iter_mut().enumerate() {
                record.origin.memory_budget = Some(if night < 10 { 1000 } else { later });
            }
            regressions(&records)
        };
        let point = "curve/latency/512MiB";
        let shorter =
            || {
                nights(|night| {
                    if night < 10 { measured(point, &[100.0]) } else { failed(point, Status::Unsupported) }
                })
            };
        assert_eq!([10, 1000].map(|budget| with_budget(budget, shorter()).len()), [0, 1]);

        let cached_in = |cached: std::ops::Range<usize>| {
            nights(|night| {
                let mut row = measured("global/read", &[if night < 10 { 100.0 } else { 50.0 }]);
                row.measured.as_mut().unwrap().may_fit_cache = cached.contains(&night);
                row
            })
        };
        assert_eq!([10, 1000].map(|budget| with_budget(budget, cached_in(10..20)).len()), [0, 1]);
        assert!(with_budget(1000, cached_in(0..10)).is_empty(), "the cache flattered the first nights");
        for cached in [0..20, 19..20] {
            assert_eq!(with_budget(10, cached_in(cached)), ["10"]);
        }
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

    #[test]
    fn a_benchmark_that_keeps_failing_is_a_regression_and_a_busy_card_is_not() {
        let from =
            |first, status| {
                nights(|night| {
                    if night < first { measured("flops/f32", &[1.0]) } else { failed("flops/f32", status) }
                })
            };
        assert_eq!(regressions(&from(18, Status::Crashed)), ["18"]);
        assert_eq!(regressions(&from(19, Status::WrongResult)), ["19"]);
        assert!(regressions(&from(19, Status::Crashed)).is_empty());
        assert!(regressions(&from(10, Status::Busy)).is_empty());
    }
}
