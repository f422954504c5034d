//! Finds what worked on one side and fails on the other.
//!
//! A failure is news unless the other side failed in the same way. A runner is compared with its own
//! past where it has one, so that one flaky machine excuses no other.

use std::collections::HashMap;

use itertools::Itertools;

use super::interval::by_runner;
use crate::analysis::Observation;
use crate::measure::Status;
use crate::results::{Record, Row};
use crate::units::size;

/// A failure that the other side also has is still news if its share of the runs rose by more than this.
const RISE: f64 = 0.5;

/// What worked `before` and fails `after`, if anything.
pub fn breakage(before: &[Observation], after: &[Observation]) -> Option<String> {
    let (before, after) = (about_the_driver(before), about_the_driver(after));
    // Where nothing is known of the past, only a wrong result is news.
    if before.is_empty() {
        let wrong = after.iter().find(|observation| observation.row.status == Status::WrongResult)?;
        return Some(with_notes(wrong.row.status.to_string(), wrong.row));
    }
    let ever_worked = before.iter().any(Observation::has_value);
    let pasts = by_runner(&before);
    let (known, newcomers): (Vec<_>, Vec<_>) =
        by_runner(&after).into_iter().partition(|(runner, _)| pasts.contains_key(runner));
    let newcomers = newcomers.into_iter().flat_map(|(_, runs)| runs).collect_vec();
    let cases = known.iter().map(|(runner, runs)| (&pasts[runner], runs)).chain([(&before, &newcomers)]);
    let (observation, what) = cases.filter(|(past, _)| !past.is_empty()).find_map(|(past, runs)| {
        let endings = [Endings::of(past), Endings::of(runs)];
        runs.iter().find_map(|&observation| {
            let what = lasting_failure(past, &endings, observation, ever_worked)
                .or_else(|| repeated_losses(past, observation))
                .or_else(|| less_memory(past, observation))
                .or_else(|| {
                    failing_variant(past, observation).map(|(name, how)| format!("variant {name}: {how}"))
                })?;
            Some((observation, what))
        })
    })?;
    let several_runners = !after.iter().map(|observation| observation.runner()).all_equal();
    Some(if several_runners { format!("{what} (on {})", observation.record.origin.runner) } else { what })
}

/// Whether the row's only lost round is its last one. One more round shows whether that was bad luck.
pub fn may_recover(observation: &Observation) -> bool {
    observation.has_value()
        && ending(observation).is_some()
        && losses(observation.record, observation.row).count() == 1
}

fn about_the_driver<'a>(side: &[Observation<'a>]) -> Vec<Observation<'a>> {
    side.iter().copied().filter(|observation| !observation.row.status.spares_the_driver()).collect()
}

/// The rounds of a row that the driver lost. It did not lose those that a stopped run never reached.
fn losses(record: &Record, row: &Row) -> impl Iterator<Item = (u32, Status)> {
    let by_the_driver =
        |status: Status| !status.spares_the_driver() && (record.origin.complete || status != Status::NotRun);
    row.lost_rounds.iter().copied().filter(move |&(_, status)| by_the_driver(status))
}

/// The failure that a row did not recover from and, if it had values until then, its first round.
fn ending(observation: &Observation) -> Option<(Status, Option<u32>)> {
    let Some(measured) = observation.measured() else { return Some((observation.row.status, None)) };
    let last_value = measured.rounds.iter().map(|round| round.number).max()?;
    let since = losses(observation.record, observation.row).filter(|&(round, _)| round > last_value);
    since.min_by_key(|&(round, _)| round).map(|(round, status)| (status, Some(round)))
}

/// How some runs of a row ended.
struct Endings {
    counts: HashMap<Status, usize>,
    runs: usize,
    any_works: bool,
}

impl Endings {
    fn of(runs: &[Observation]) -> Self {
        let counts = runs.iter().filter_map(ending).counts_by(|(status, _)| status);
        Self { counts, runs: runs.len(), any_works: runs.iter().any(Observation::has_value) }
    }

    fn share(&self, status: Status) -> f64 {
        self.counts.get(&status).map_or(0.0, |&count| count as f64 / self.runs as f64)
    }
}

/// The row has no value, or none from some round on. It is one of the runs that `now` counts.
fn lasting_failure(
    past: &[Observation],
    [then, now]: &[Endings; 2],
    observation: Observation,
    ever_worked: bool,
) -> Option<String> {
    let (status, since) = ending(&observation)?;
    let stopped_working = then.any_works && !now.any_works;
    let is_news =
        then.share(status) == 0.0 || now.share(status) - then.share(status) > RISE || stopped_working;
    // A row that never worked cannot break, unless it now gives wrong results without any error.
    let matters = ever_worked || status == Status::WrongResult;
    // How far a curve reaches depends on the memory that the host had free.
    let out_of_reach =
        || observation.row.is_out_of_reach() && !past.iter().any(|&old| observation.had_memory_for(old));
    let since = since.map(|round| format!(" from round {round} on")).unwrap_or_default();
    (is_news && matters && !out_of_reach()).then(|| with_notes(format!("{status}{since}"), observation.row))
}

/// The row lost a round and recovered. One such round in a run may be bad luck, but more are not.
fn repeated_losses(past: &[Observation], observation: Observation) -> Option<String> {
    let happened_before = |status| {
        past.iter().any(|old| {
            old.row.status == status || losses(old.record, old.row).any(|(_, other)| other == status)
        })
    };
    let (round, status) = losses(observation.record, observation.row)
        .find(|&(_, status)| status != Status::NotRun && !happened_before(status))?;
    let in_run = |record: &Record| {
        record.rows.iter().flat_map(|row| losses(record, row)).filter(|&(_, other)| other == status).count()
    };
    let usual = past.iter().filter(|old| old.has_value()).map(|old| in_run(old.record)).max()?;
    let count = in_run(observation.record);
    (count > 2 * usual + 1).then(|| {
        with_notes(format!("{status} in round {round}, and {count} times in the run"), observation.row)
    })
}

/// The driver refuses memory that it granted, or offers so little that the working set may fit in cache.
fn less_memory(past: &[Observation], observation: Observation) -> Option<String> {
    let now = observation.measured()?;
    let had_more = |old: &Observation| {
        let Some(then) = old.measured() else { return false };
        let shrank = then.working_set.zip(now.working_set).map(|(then, now)| now < then);
        let refused =
            now.granted_bytes.is_some_and(|bytes| then.granted_bytes.is_none_or(|more| more > bytes));
        let offers_less = now.may_fit_cache && !then.may_fit_cache && observation.had_memory_for(*old);
        (refused && shrank != Some(false)) || (offers_less && shrank == Some(true))
    };
    let bytes = now.granted_bytes.or(now.working_set)?;
    let always_had_more =
        past.iter().any(Observation::has_value) && past.iter().filter(|old| old.has_value()).all(had_more);
    always_had_more.then(|| format!("the driver grants only {} of memory", size(bytes)))
}

/// The variant that used to work, and for which another now stands in.
pub fn failing_variant<'a>(
    past: &[Observation],
    observation: Observation<'a>,
) -> Option<&'a (String, Status)> {
    let is_news = |failure @ (variant, status): &&(String, Status)| {
        let pilots = past.iter().filter_map(|old| old.measured()).flat_map(|measured| &measured.pilots);
        let worked = pilots.into_iter().any(|(name, _)| name == variant);
        // A user's variant that no longer fits has not failed.
        worked
            && status.is_failure()
            && !status.spares_the_driver()
            && !past.iter().any(|old| old.row.failed_variants.contains(failure))
    };
    observation.row.failed_variants.iter().find(is_news)
}

fn with_notes(what: String, row: &Row) -> String {
    if row.measured.is_some() || row.notes.is_empty() { what } else { format!("{what}: {}", row.reason()) }
}
