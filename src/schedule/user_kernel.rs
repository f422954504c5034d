//! What a row records of a user's kernel besides its speed: what it was checked against, and its place on the roofline.

use std::collections::HashMap;

use super::RunConfig;
use super::row::RowState;
use super::search::best_variant;
use crate::drivers::Target;
use crate::manifest::Case;
use crate::measure::{Failure, Goal, Provenance, Reading};
use crate::results::Roofline;
use crate::suite;
use crate::worker::{Request, RowId, WorkerPool};

/// The values of built-in benchmarks on one device, each measured once for all rows.
pub type Peaks = HashMap<&'static str, Result<f64, Failure>>;

/// Completes the record of a row that has been searched, if it is a user's kernel.
pub fn describe<'a>(
    config: &RunConfig<'a>,
    target: &Target,
    pool: &mut WorkerPool<'a>,
    peaks: &mut Peaks,
    row: &mut RowState,
) {
    let (Some(case), Some(user)) = (&row.benchmark.user, &mut row.user) else { return };
    user.checked_against =
        row.provenance.map_or_default(|provenance| checked_against(config, case, provenance));
    if row.choice.is_none() {
        return;
    }
    let mut peak = |id| {
        let measure = || measure_peak(config, target, pool, id).inspect_err(|_| pool.kill_active());
        let peak = peaks.entry(id).or_insert_with(measure).as_ref();
        let fault = peak.err().filter(|failure| failure.status.is_failure());
        row.notes.extend(
            fault.map(|failure| format!("there is no roofline, since {id} failed: {}", failure.reason)),
        );
        peak.ok().copied()
    };
    // The lower of two roofs cannot be told from one of them.
    let wanted = case.peaks(&target.device.limits);
    let [arithmetic, memory] = wanted.map(|id| peak(id?));
    let has_all = [arithmetic.is_some(), memory.is_some()] == wanted.map(|id| id.is_some());
    let roofline = Roofline { intensity: case.intensity(&target.device.limits), arithmetic, memory };
    user.roofline = arithmetic.or(memory).filter(|_| has_all).map(|_| roofline);
}

fn checked_against(config: &RunConfig, case: &Case, provenance: Provenance) -> String {
    let mut first_versions = config.benchmarks.iter().flat_map(|benchmark| &benchmark.user);
    let is_later_version = first_versions.any(|first| first.id() == case.id() && !first.is_same_as(case));
    match provenance {
        Provenance::CachedReference | Provenance::CachedVote if is_later_version => {
            "the output of the first side's version".into()
        }
        _ if let Some(named) = case.checked_against() => named,
        Provenance::Vote(1) => "its own first launch only".into(),
        Provenance::Vote(votes) => format!("the output that {votes} variants agreed on"),
        _ => "the output of the first side or device that ran it".into(),
    }
}

fn measure_peak<'a>(
    config: &RunConfig<'a>,
    target: &Target,
    pool: &mut WorkerPool<'a>,
    id: &str,
) -> Result<f64, Failure> {
    let benchmark = suite::find(id).expect("it is built in");
    let choice = best_variant(config, target, pool, benchmark)?.choice.expect("the search has a winner");
    let round = pool.ask(Request::Measure { row: RowId::of(benchmark), choice, goal: Goal::Round })?;
    Ok(Reading::of(&[round], benchmark.unit)?.value)
}
