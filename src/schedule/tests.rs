//! What is measured when and by which worker, and what a failure costs.

use std::assert_matches;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use itertools::Itertools;

use super::row::{Phase, RowState, Trial};
use super::search::Search;
use super::{FurtherRounds, RunConfig, run};
use crate::analysis::tuning::Tuning;
use crate::drivers::{Inventory, SideConfig};
use crate::manifest::{Manifest, VariantSample, settings_of};
use crate::measure::{Status, testing};
use crate::results::{Record, Row};
use crate::suite::{Benchmark, Variant};
use crate::units::Unit;
use crate::worker::scripted::{Action, Call, ScriptedLauncher};

const SEVEN_ROWS: &[&str] = &["a/1", "a/2", "a/3", "a/4", "b/1", "c/1", "d/1"];

fn variants_of(row: &str) -> Vec<String> {
    let names: &[&str] = if row.ends_with("/shapes") { &["x", "y", "z"] } else { &["x"] };
    names.iter().map(|&name| name.into()).collect()
}

/// A row that ends in `/shapes` has three variants, and one in the family `matrix` is power-hungry.
fn benchmark(id: &'static str) -> Benchmark {
    let variant = |name| Variant::new(name, |_| testing::plan());
    let benchmark =
        Benchmark::new(id, Unit::Gflops, "", move |_| Ok(variants_of(id).into_iter().map(variant).collect()));
    if id.starts_with("matrix/") { benchmark.power_hungry() } else { benchmark }
}

/// A run to play. By default one side has five rounds, and no worker builds ahead.
#[derive(Clone, Copy)]
struct Scenario<'a> {
    tuning: Option<&'a Tuning>,
    quick: bool,
    rows: &'static [&'static str],
    drivers: &'static [&'static str],
    rounds: u32,
    jobs: usize,
    further_rounds: Option<FurtherRounds>,
}

const LONE: Scenario = Scenario {
    tuning: None,
    quick: false,
    rows: &["a/1"],
    drivers: &["old"],
    rounds: 5,
    jobs: 1,
    further_rounds: None,
};
const PAIRED: Scenario = Scenario { drivers: &["old", "new"], ..LONE };

struct Played {
    records: Vec<Record>,
    calls: Vec<Call>,
}

impl Scenario<'_> {
    fn play(self, script: impl Fn(&Call) -> Result<f64, Status> + Send + Sync + 'static) -> Played {
        let (launcher, tuning) = (ScriptedLauncher::new(script), self.tuning.cloned().unwrap_or_default());
        let inventory =
            Inventory::take(&launcher, &self.drivers.iter().map(SideConfig::of_icd).collect_vec()).unwrap();
        let benchmarks = self.rows.iter().map(|id| benchmark(id)).collect();
        let config = RunConfig {
            rounds: self.rounds,
            jobs: Some(self.jobs),
            quick: self.quick,
            further_rounds: self.further_rounds,
            ..RunConfig::new((&launcher, &inventory, &tuning), inventory.select(&[]).unwrap(), benchmarks)
        };
        let records = run(&config, tempfile::tempdir().unwrap().path(), |_| ()).unwrap();
        Played { records, calls: launcher.calls.lock().unwrap().clone() }
    }
}

impl Played {
    fn of(&self, action: Action) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(move |call| call.action == action)
    }

    /// Each round's row and worker, as in `a/1:2`.
    fn visits(&self) -> String {
        self.of(Action::Round).map(|call| format!("{}:{}", call.row, call.worker)).join(" ")
    }

    /// The rows of the side that was named last.
    fn rows(&self) -> &[Row] {
        &self.records.last().unwrap().rows
    }
}

fn rounds(row: &Row) -> Vec<u32> {
    row.measured.iter().flat_map(|measured| &measured.rounds).map(|round| round.number).collect()
}

/// A script in which the calls that `applies` names fail, and the variants are fastest in their order.
fn failing(status: Status, applies: impl Fn(&Call) -> bool) -> impl Fn(&Call) -> Result<f64, Status> {
    move |call| match call.variant.as_str() {
        _ if applies(call) => Err(status),
        "y" => Ok(80.0),
        "z" => Ok(10.0),
        _ => Ok(100.0),
    }
}

fn collapsing(call: &Call) -> Result<f64, Status> {
    if call.driver == "new" && call.variant == "y" { Ok(8.0) } else { sound()(call) }
}

fn sound() -> impl Fn(&Call) -> Result<f64, Status> {
    failing(Status::Crashed, |_| false)
}

#[test]
fn each_round_has_a_fresh_worker_and_only_the_first_searches() {
    let played = Scenario { rows: &["a/shapes", "b/1"], rounds: 2, ..LONE }.play(sound());
    assert_eq!(played.visits(), "a/shapes:1 b/1:1 a/shapes:2 b/1:2");
    assert!(played.of(Action::Pilot).all(|call| call.worker == 1));
    assert!(played.of(Action::Round).all(|call| call.variant == "x"));
    assert_eq!(played.of(Action::Sample).count(), 0, "a lone device needs no message for each launch");
    assert_eq!(played.of(Action::Close).count(), 2);
}

#[test]
fn the_workers_of_all_rounds_build_before_anything_is_timed() {
    let played = Scenario { rows: &["a/shapes", "b/1"], jobs: 5, ..LONE }.play(sound());
    let last_build =
        played.calls.iter().rposition(|call| matches!(call.action, Action::Open | Action::Build));
    assert!(last_build < played.calls.iter().position(|call| call.action == Action::Pilot));
    assert_eq!(played.of(Action::Build).unique_by(|call| (&call.row, &call.variant)).count(), 4);
    assert_eq!(played.of(Action::Open).count(), 5);
    assert_eq!(played.of(Action::Round).unique_by(|call| call.worker).count(), 5);
}

#[test]
fn power_hungry_rows_come_last_and_use_the_same_workers_if_all_were_there() {
    let scenario = Scenario { rows: &["matrix/1", "a/1"], rounds: 2, ..LONE };
    assert_eq!(scenario.play(sound()).visits(), "a/1:1 a/1:2 matrix/1:3 matrix/1:4");
    let played = Scenario { jobs: 2, ..scenario }.play(sound());
    assert_eq!(played.of(Action::Round).map(|call| &call.row).join(" "), "a/1 a/1 matrix/1 matrix/1");
    assert_eq!(played.of(Action::Open).count(), 2);
    let piloted = played.calls.iter().position(|call| call.action == Action::Pilot && call.row == "matrix/1");
    assert!(
        piloted > played.calls.iter().rposition(|call| call.action == Action::Round && call.row == "a/1")
    );
}

#[test]
fn sides_take_turns_sample_by_sample() {
    let played = Scenario { rounds: 1, ..PAIRED }.play(sound());
    let drivers = played.of(Action::Sample).map(|call| &call.driver).collect_vec();
    assert_eq!((drivers.len(), drivers.iter().dedup().count()), (4, 4));
}

#[test]
fn sides_take_turns_round_by_round_on_a_gpu_in_exclusive_mode() {
    let exclusive = failing(Status::LaunchFailed, |call| call.action == Action::Open && call.holders > 1);
    let played = Scenario { jobs: 4, ..PAIRED }.play(exclusive);
    assert_eq!(played.of(Action::Sample).count(), 0);
    for row in played.records.iter().map(|record| &record.rows[0]) {
        assert_eq!((rounds(row).len(), row.reason()), (5, String::new()));
    }
}

#[test]
fn only_open_rows_get_further_rounds() {
    let further_rounds = Some(FurtherRounds { threshold: 0.05, budget: Some(Duration::from_secs(600)) });
    let noisy = |call: &Call| match (call.row.as_str(), call.driver.as_str()) {
        ("b/1", "new") => Ok([97.0, 103.0][call.worker % 2]),
        _ => Ok(100.0),
    };
    let played = Scenario { rows: &["a/1", "b/1"], further_rounds, ..PAIRED }.play(noisy);
    let counts = played.rows().iter().map(|row| rounds(row).len()).collect_vec();
    assert!(counts[0] == 5 && (6..20).contains(&counts[1]), "{counts:?}");
}

#[test]
fn a_variant_that_collapses_on_one_side_gets_a_row_of_its_own() {
    let played = Scenario { rows: &["a/shapes", "b/1"], ..PAIRED }.play(collapsing);
    let rows = played.rows().iter().map(|row| (row.benchmark.as_str(), rounds(row).len())).collect_vec();
    assert_eq!(rows, [("a/shapes", 5), ("a/shapes@y", 5), ("b/1", 5)]);
}

#[test]
fn a_variant_that_crashes_costs_only_itself() {
    let played =
        Scenario { rows: &["a/shapes"], ..LONE }.play(failing(Status::Crashed, |call| call.variant == "x"));
    let row = &played.rows()[0];
    assert_eq!((rounds(row).len(), row.measured.as_ref().unwrap().variant.as_str()), (5, "y"));
    assert_eq!(row.failed_variants, [("x".into(), Status::Crashed)]);
}

#[test]
fn a_family_that_crashes_waits_behind_the_others() {
    let played = Scenario { rows: SEVEN_ROWS, rounds: 1, ..LONE }
        .play(failing(Status::Crashed, |call| call.row.starts_with("a/")));
    let tried = played.of(Action::Pilot).map(|call| &call.row).take(5).join(" ");
    assert_eq!(tried, "a/1 b/1 c/1 d/1 a/2");
    assert!(played.rows()[4..].iter().all(|row| row.status == Status::Ok && row.notes.is_empty()));
}

#[test]
fn a_driver_that_dies_from_some_round_on_loses_every_later_round_of_every_row() {
    for status in [Status::Crashed, Status::LaunchFailed, Status::BuildFailed, Status::TimedOut] {
        let dying = failing(status, |call| call.action == Action::Round && call.worker >= 3);
        let played = Scenario { rows: SEVEN_ROWS, ..LONE }.play(dying);
        assert_eq!(played.of(Action::Round).count(), 2 * SEVEN_ROWS.len() + 4, "the device is given up");
        for row in played.rows() {
            assert_eq!(row.lost_rounds.iter().map(|lost| lost.0).collect_vec(), [3, 4, 5]);
            assert_eq!(rounds(row), [1, 2]);
        }
    }
}

#[test]
fn a_row_is_tried_as_often_as_its_failure_is_worth() {
    let tries = |status| {
        let played = Scenario { rows: SEVEN_ROWS, ..LONE }.play(failing(status, |call| call.row == "a/1"));
        assert_eq!(played.rows()[0].status, status);
        played.calls.iter().filter(|call| call.row == "a/1").count()
    };
    use Status::*;
    assert_eq!(
        [Unsupported, WrongResult, TimedOut, Crashed, LaunchFailed, Busy].map(tries),
        [1, 1, 2, 3, 3, 5]
    );
}

#[test]
fn a_busy_gpu_costs_only_the_rounds_in_which_it_was_busy() {
    let played = LONE.play(failing(Status::Busy, |call| call.action == Action::Round && call.worker == 1));
    assert_eq!(
        (played.rows()[0].status, &played.rows()[0].lost_rounds[..]),
        (Status::Ok, &[(1, Status::Busy)][..])
    );
}

#[test]
fn a_row_that_a_deferred_search_adds_gets_all_of_its_rounds() {
    let played = Scenario { rows: &["matrix/shapes", "b/1"], ..PAIRED }.play(collapsing);
    let rows = played.rows().iter().map(|row| (row.benchmark.as_str(), rounds(row).len())).collect_vec();
    assert_eq!(rows, [("matrix/shapes", 5), ("matrix/shapes@y", 5), ("b/1", 5)]);
}

#[test]
fn one_side_warms_the_device_up_for_all_even_if_another_fails_at_that() {
    assert_eq!(PAIRED.play(sound()).of(Action::WarmUp).count(), 5);
    let played =
        PAIRED.play(failing(Status::Crashed, |call| call.action == Action::WarmUp && call.driver == "new"));
    for (index, _) in played
        .calls
        .iter()
        .enumerate()
        .filter(|(_, call)| call.action == Action::Round && call.driver == "old")
    {
        let mut later = played.calls[index..].iter().map(|call| call.action);
        let first = later.find(|action| matches!(action, Action::WarmUp | Action::Sample));
        assert_ne!(first, Some(Action::Sample));
    }
}

#[test]
fn a_failure_while_building_ahead_costs_what_it_would_cost_in_its_turn() {
    let ahead = Scenario { rows: &["a/shapes", "b/1"], jobs: 5, ..LONE };
    for status in [Status::Crashed, Status::TimedOut, Status::BuildFailed, Status::LaunchFailed] {
        // It happens once, in any worker, so only the record of it can tell.
        let once = |row: &'static str, variant: &'static str| {
            let has_failed = AtomicBool::new(false);
            ahead.play(failing(status, move |call| {
                (call.action, &*call.row, &*call.variant) == (Action::Build, row, variant)
                    && !has_failed.swap(true, Ordering::SeqCst)
            }))
        };
        for (played, index) in [(once("b/1", "x"), 1), (once("a/shapes", "y"), 0)] {
            let (row, other) = (&played.rows()[index], &played.rows()[1 - index]);
            assert!(row.reason().contains("it failed") && rounds(row).len() >= 4, "{row:?}");
            assert_eq!((rounds(other).len(), other.reason()), (5, String::new()));
            if index == 0 && status.ends_the_worker() {
                assert_eq!(
                    (&row.failed_variants[..], &row.lost_rounds[..]),
                    (&[("y".into(), status)][..], &[][..])
                );
            }
        }
    }
}

#[test]
fn a_worker_that_dies_while_it_builds_ahead_loses_its_round() {
    // Two workers at a time: those of rounds 3 and 4 both die, and one fault counts once.
    let dying = failing(Status::Crashed, |call| call.action == Action::Open && matches!(call.worker, 3 | 4));
    let played = Scenario { jobs: 2, ..LONE }.play(dying);
    let row = &played.rows()[0];
    assert_matches!(row.lost_rounds[..], [(3 | 4, Status::Crashed)]);
    assert_eq!(rounds(row).len(), 4);
}

#[test]
fn a_search_goes_on_past_any_number_of_variants_that_return_errors() {
    for status in [Status::BuildFailed, Status::LaunchFailed] {
        let played = Scenario { rows: &["a/shapes"], jobs: 5, ..LONE }
            .play(failing(status, |call| matches!(&*call.variant, "x" | "y")));
        let row = &played.rows()[0];
        assert_eq!((rounds(row).len(), row.measured.as_ref().unwrap().variant.as_str()), (5, "z"));
        assert_eq!(row.failed_variants, [("x".into(), status), ("y".into(), status)]);
    }
}

#[test]
fn only_a_quick_run_believes_the_tuning_table_and_only_while_its_variant_works() {
    let scenario = Scenario { rows: &["a/shapes"], rounds: 1, ..LONE };
    let y_is_best = scenario.play(|call| Ok(if call.variant == "y" { 2.0 } else { 1.0 }));
    let tuning = Tuning::of(&y_is_best.records);
    let tried = |quick, broken: &'static str| {
        let script = failing(Status::WrongResult, move |call| call.variant == broken);
        let played = Scenario { tuning: Some(&tuning), quick, ..scenario }.play(script);
        played.of(Action::Pilot).map(|call| &call.variant).unique().join("")
    };
    assert_eq!([tried(true, "z"), tried(false, "none"), tried(true, "y")], ["y", "yxz", "yxz"]);
}

#[test]
fn a_variant_that_fails_to_build_ahead_costs_the_row_neither_its_retry_nor_its_status() {
    let scenario = Scenario { rows: &["a/shapes"], rounds: 1, jobs: 5, ..LONE };
    let with_broken_y = |status, applies: fn(&Call) -> bool| {
        scenario.play(move |call| {
            if call.variant == "y" { Err(Status::BuildFailed) } else { failing(status, applies)(call) }
        })
    };
    let crashing = with_broken_y(Status::Crashed, |call| call.action == Action::Pilot && call.variant == "x");
    assert_eq!(crashing.rows()[0].measured.as_ref().unwrap().variant, "z");
    assert_eq!(
        with_broken_y(Status::Busy, |call| call.action == Action::Pilot).rows()[0].status,
        Status::Busy
    );
}

#[test]
fn a_worker_that_dies_outside_any_row_is_not_hidden_by_an_unsupported_one() {
    for worker in [1, 2] {
        let played =
            Scenario { rows: &["a/1", "b/1"], jobs: 2, ..LONE }.play(move |call| match call.action {
                Action::Open if call.worker == worker => Err(Status::Crashed),
                _ if call.row == "a/1" => Err(Status::Unsupported),
                _ => Ok(1.0),
            });
        assert!(played.rows()[1].reason().contains("it failed"), "{:?}", played.rows());
    }
}

#[test]
fn a_round_in_which_two_variants_crash_stays_lost() {
    let played = Scenario { rows: &["a/shapes"], ..LONE }
        .play(failing(Status::Crashed, |call| matches!(&*call.variant, "x" | "y")));
    assert_eq!(
        (rounds(&played.rows()[0]), &played.rows()[0].lost_rounds[..]),
        (vec![2, 3, 4, 5], &[(1, Status::Crashed)][..])
    );
}

/// Each step of each parameter away from 7 costs a tenth.
fn speed_by_settings(variant: &str) -> f64 {
    let steps = settings_of(variant).map(|(_, value)| (value.parse::<i32>().unwrap() - 7).abs());
    0.9f64.powi(steps.sum())
}

#[test]
fn among_a_billion_combinations_the_search_finds_better_variants_than_its_first_sample_has() {
    let tune = ('A'..='I').map(|name| format!("{name} = {:?}", (0..10).collect_vec())).join("\n");
    let manifest = format!(
        "source = 'k.cl'\nkernel = 'k'\nglobal = [1]\nrequire = ['A == I']
             args = [{{ type = 'int', count = 1, output = true }}]\n[tune]\n{tune}"
    );
    let case = Manifest::of_text("k.toml".as_ref(), manifest, "").unwrap().cases().next().unwrap();
    let (benchmark, tuning, pilots) = (Benchmark::of_case(case), Tuning::default(), AtomicUsize::new(0));
    // A count ends the search, where the clock would.
    let launcher = ScriptedLauncher::new(move |call| match call.action {
        Action::Pilot if pilots.fetch_add(1, Ordering::SeqCst) == 256 => Err(Status::NotRun),
        _ => Ok(speed_by_settings(&call.variant)),
    });
    let inventory = Inventory::take(&launcher, &[SideConfig::of_icd("only")]).unwrap();
    let target = &inventory.targets[0];
    let config = RunConfig::new((&launcher, &inventory, &tuning), vec![target], Vec::new());
    let mut row = RowState::new(benchmark.clone(), Phase::Main);
    Search::new(&config, target, &mut config.workers(target, 1, None), &mut row).run(false).unwrap_err();

    let sample = benchmark.sample(&target.device.limits, VariantSample::MOST).unwrap();
    let sampled = sample.names.iter().map(|variant| speed_by_settings(variant)).fold(0.0, f64::max);
    let found = row.trials.iter().map(Trial::speed).fold(0.0, f64::max);
    assert!(found > 0.8 && sampled < 0.7, "{found} and {sampled}");
}
