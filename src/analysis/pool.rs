//! Statistics per hardware and driver over any number of runs.

use itertools::Itertools;

use super::observation::warnings;
use super::{DriverBuild, Observation, ordered_groups, steps};
use crate::measure::Status;
use crate::results::{Record, Row};
use crate::stats::{self, Summary};

/// One build of a driver on one kind of hardware.
#[derive(Clone, Debug)]
pub struct Pool<'a> {
    pub build: DriverBuild<'a>,
    pub rows: Vec<PooledRow<'a>>,
}

/// One benchmark over all runs of a pool.
#[derive(Clone, Debug)]
pub struct PooledRow<'a> {
    /// The latest row with a value or, without any, the latest row.
    pub latest: &'a Row,
    /// The median over cards, where a card is one device in one runner. Each counts with the median
    /// of its runs since its last step.
    pub value: Option<f64>,
    /// Its 95% interval: over cards, else over one card's runs, else over one run's rounds.
    pub interval: Option<(f64, f64)>,
    /// The cards' latest values together.
    pub cards: Option<Summary>,
    /// How many runs of its present revision failed in it. A busy GPU is no failure.
    pub failures: usize,
    /// The warnings about its values, the most recent first.
    pub warnings: Vec<&'a str>,
}

impl<'a> Pool<'a> {
    /// The pools of `records`, by hardware, then by family and version of the driver.
    pub fn of(records: &'a [Record]) -> Vec<Self> {
        let groups = DriverBuild::of(records).into_iter().sorted_by(|a, b| a.identity().order(b.identity()));
        let rows =
            |build: &DriverBuild<'a>| build.benchmarks().iter().map(|all| PooledRow::of(all)).collect();
        groups.map(|build| Self { rows: rows(&build), build }).collect()
    }

    pub fn row(&self, benchmark: &str) -> Option<&PooledRow<'a>> {
        self.rows.iter().find(|row| row.latest.benchmark == benchmark)
    }

    pub fn values(&self) -> Vec<(&'a Row, f64)> {
        self.rows.iter().filter_map(|row| Some((row.latest, row.value?))).collect()
    }
}

impl<'a> PooledRow<'a> {
    /// One run's row as it stands.
    pub fn single(row: &'a Row) -> Self {
        let value = row.measured.as_ref().map(|measured| measured.value);
        let interval = row.measured.as_ref().and_then(|measured| measured.interval);
        Self { latest: row, value, interval, cards: None, failures: 0, warnings: Vec::new() }
    }

    /// The standard deviation between cards, as a share of their mean.
    pub fn spread(&self) -> Option<f64> {
        self.cards.and_then(|cards| Some(cards.stddev? / cards.mean))
    }

    fn of(all: &[Observation<'a>]) -> Self {
        // The runs of a user's kernel count only as far as it was what it is now.
        let kernel = all.last().and_then(|observation| observation.row.fingerprint());
        let all =
            &all.iter().copied().filter(|observation| observation.row.fingerprint() == kernel).collect_vec();
        // Older revisions mean something else, and so do values that may come from the cache.
        let rank = |observation: &Observation| (observation.row.revision, observation.has_uncached_value());
        let best = all.iter().max_by_key(|observation| (rank(observation), observation.has_value()));
        let best = *best.expect("a benchmark was observed");
        let counted = all.iter().copied().filter(|observation| {
            observation.row.revision == best.row.revision
                && observation.row.status != Status::Busy
                && (!observation.has_value() || rank(observation) == rank(&best))
        });
        let failed = counted.clone().filter(|observation| observation.row.status.is_failure());
        let failures = failed.unique_by(|observation| &observation.record.origin.run).count();
        let cards = ordered_groups(counted, |observation| {
            (observation.runner(), observation.record.identity.ordinal)
        });
        let logs = |card: &Vec<Observation>| {
            card.iter().filter_map(|run| Some(run.measured()?.value.ln())).collect_vec()
        };
        let since_last_step = |mut logs: Vec<f64>| {
            let last = steps::levels(&logs, cards.len()).pop().expect("a series has a level");
            logs.split_off(last.start)
        };
        let levels =
            cards.iter().map(logs).filter(|logs| !logs.is_empty()).map(since_last_step).collect_vec();
        let typical = levels.iter().filter_map(|level| stats::median(level)).collect_vec();
        let latest = levels.iter().map(|level| level[level.len() - 1].exp()).collect_vec();
        let counted = if let [only] = &levels[..] { only } else { &typical };
        let own = best.measured().filter(|_| counted.len() == 1);
        Self {
            latest: best.row,
            value: stats::median(counted).map(f64::exp),
            interval: interval(counted).or(own.and_then(|measured| measured.interval)),
            cards: Summary::of(&latest),
            warnings: warnings(all),
            failures,
        }
    }
}

/// The interval around the median of some logarithms. Among five or more, a wild one does not widen it.
fn interval(logs: &[f64]) -> Option<(f64, f64)> {
    let margin =
        stats::Estimate::of_trimmed_mean(logs).or(stats::Estimate::of_mean(logs))?.margin_of_median();
    stats::median(logs).map(|centre| ((centre - margin).exp(), (centre + margin).exp()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Kind;
    use crate::results::testing::{failed, measured, record};

    fn node(name: &str, driver: &str, value: f64) -> Record {
        let mut node = record(name, name, driver, vec![measured("flops/f32", &[value])]);
        node.identity.kind = Kind::Gpu;
        node
    }

    #[test]
    fn a_value_is_that_of_today_and_resists_one_disturbed_run() {
        let value = |nights: &[f64]| {
            let records = nights.iter().map(|&value| node("a", "9", value)).collect_vec();
            Pool::of(&records)[0].rows[0].value.unwrap().round()
        };
        assert_eq!(value(&[100.0, 100.0, 100.0, 100.0, 50.0]), 100.0);
        assert_eq!(value(&[[100.0; 20].as_slice(), &[80.0; 4]].concat()), 80.0);
    }

    #[test]
    fn runners_count_once_however_often_they_ran() {
        let records =
            [node("a", "9", 100.0), node("a", "9", 100.0), node("a", "9", 100.0), node("b", "9", 400.0)];
        assert!((Pool::of(&records)[0].rows[0].value.unwrap() - 200.0).abs() < 1e-9);
    }

    #[test]
    fn failures_count_runs_and_leave_out_a_busy_gpu_and_old_revisions() {
        let run = |id, status, revision| {
            record(id, "a", "9", vec![Row { revision, ..failed("flops/f32", status) }])
        };
        let records = [
            run("1", Status::Crashed, 1),
            run("2", Status::Busy, 2),
            run("3", Status::Crashed, 2),
            run("3", Status::Crashed, 2),
        ];
        assert_eq!(Pool::of(&records)[0].rows[0].failures, 1);
    }

    #[test]
    fn the_interval_holds_the_true_median_of_many_cards_95_times_in_100() {
        let mut random = fastrand::Rng::with_seed(1);
        for cards in [3, 10, 100] {
            let holds = |_: &u32| {
                let logs = (0..cards).map(|_| stats::normal(&mut random)).collect_vec();
                interval(&logs).is_some_and(|(low, high)| low <= 1.0 && 1.0 <= high)
            };
            let hits = (0..2000).filter(holds).count();
            assert!((1880..1970).contains(&hits), "{hits} of 2000 with {cards} cards");
        }
    }

    #[test]
    fn drivers_sort_as_versions() {
        let records = [node("a", "10.0", 1.0), node("b", "9.1", 1.0)];
        assert_eq!(
            Pool::of(&records).iter().map(|pool| &pool.build.label).collect_vec(),
            ["Acme 9.1", "Acme 10.0"]
        );
    }
}
