//! The failures of one row that its base does not excuse.

use std::collections::HashMap;

use itertools::{Itertools, chain};

use super::{Finding, Subject};
use crate::analysis::Observation;
use crate::measure::Status;
use crate::results::{Accepted, Measured};
use crate::units::size;

/// How a row failed, and in which variant if others may have worked.
type Failure<'a> = (Status, Option<&'a str>);

/// What some runs of a row have shown that it can do.
#[derive(Default)]
pub struct Baseline<'a> {
    /// The failures that every run had, as far as it tried the variant.
    usual: Vec<Failure<'a>>,
    /// Of the runs with a value, the one that was granted the most memory.
    best: Option<Observation<'a>>,
}

impl<'a> Baseline<'a> {
    pub fn of(runs: &[Observation<'a>]) -> Self {
        let is_usual = |&(status, variant): &Failure| {
            let has_it = |run| failures(run).any(|failure| failure == (status, variant));
            runs.iter().all(|&run| has_it(run) || variant.is_some_and(|variant| !has_tried(run, variant)))
        };
        let memory = |run: &Observation| {
            run.measured().map(|it| (!it.may_fit_cache, it.granted_bytes.unwrap_or(u64::MAX)))
        };
        Self {
            usual: runs.iter().flat_map(|&run| failures(run)).unique().filter(is_usual).collect(),
            best: runs.iter().copied().filter(Observation::has_value).max_by_key(memory),
        }
    }

    /// For a base that nobody chose: it excuses only what one of these runs had, and no wrong result.
    pub fn excusing_only(mut self, runs: impl Iterator<Item = Observation<'a>>) -> Self {
        let known = runs.flat_map(failures).collect_vec();
        self.usual.retain(|failure| failure.0 != Status::WrongResult && known.contains(failure));
        self
    }

    /// What is broken in another run of the row.
    pub fn judge(&self, run: Observation<'a>, accepted: &Accepted) -> Option<Finding<'a>> {
        let Observation { record, row } = run;
        let is_news = |&(status, variant): &Failure| {
            !self.usual.contains(&(status, variant)) && !self.usual.contains(&(status, None))
        };
        let failure = failures(run).filter(is_news).min_by_key(|&(status, _)| status != Status::WrongResult);
        let what = match failure {
            Some((status, Some(variant))) => format!("{status} in variant {variant}"),
            Some((status, None)) if run.has_value() => {
                let rounds = row.lost_rounds.iter().filter(|lost| lost.1 == status).collect_vec();
                let noun = if rounds.len() == 1 { "round" } else { "rounds" };
                format!("{status} in {noun} {}", rounds.iter().map(|lost| lost.0).format(", "))
            }
            Some(_) => status_and_reason(run),
            None => lack(self.best?, run)?,
        };
        Some(Finding::new(record, Subject::Row(row, failure.and_then(|failure| failure.1)), what, accepted))
    }
}

/// What is broken in `tested`. Each run is held against the nearest of `base`: the other side of its own
/// run, or else its own runner, or else all. One flaky machine therefore excuses no other.
pub fn against<'a>(
    base: &[Observation<'a>],
    tested: &[Observation<'a>],
    accepted: &Accepted,
) -> Vec<Finding<'a>> {
    let scopes = |run: Observation<'a>| [(run.record.origin.run.as_str(), "run"), run.runner(), ("", "")];
    let suspects = tested.iter().copied().filter(|run| run.is_informative() && is_suspect(run)).collect_vec();
    let base = base.iter().filter(|run| !suspects.is_empty() && run.is_informative());
    let filed = base.flat_map(|&run| scopes(run).map(|scope| (scope, run)));
    let baselines: HashMap<_, _> =
        filed.into_group_map().into_iter().map(|(scope, runs)| (scope, Baseline::of(&runs))).collect();
    let judge = |run| {
        let nearest = scopes(run).iter().find_map(|scope| baselines.get(scope));
        nearest.unwrap_or(&Baseline::default()).judge(run, accepted)
    };
    suspects.into_iter().filter_map(judge).collect()
}

/// Whether any baseline could call it broken. Few runs are, and only those need one.
pub fn is_suspect(run: &Observation) -> bool {
    failures(*run).next().is_some()
        || run.measured().is_none_or(|it| it.may_fit_cache || it.granted_bytes.is_some())
}

/// The driver is not to blame for a busy GPU, for clgauge's own errors, or for what a stopped run missed.
fn failures(Observation { record, row }: Observation<'_>) -> impl Iterator<Item = Failure<'_>> {
    let rounds = row.lost_rounds.iter().map(|&(_, status)| (status, None));
    let variants = row.failed_variants.iter().map(|(variant, status)| (*status, Some(variant.as_str())));
    chain!([(row.status, None)], rounds, variants).filter(|&(status, _)| {
        status.is_failure()
            && !status.spares_the_driver()
            && (record.origin.complete || status != Status::NotRun)
    })
}

/// The search of a user's kernel may leave variants out.
fn has_tried(run: Observation, variant: &str) -> bool {
    let has_pilot = |it: &Measured| it.pilots.iter().any(|(name, _)| name == variant);
    run.measured().is_some_and(|measured| run.row.user.is_none() || has_pilot(measured))
}

/// The value or the memory that `before` had and `now` lacks, unless the host was short of memory.
fn lack(before: Observation, now: Observation) -> Option<String> {
    let then = before.measured()?;
    let Some(measured) = now.measured() else {
        return (!now.row.is_out_of_reach() || now.had_memory_for(before)).then(|| status_and_reason(now));
    };
    let shrank = then.working_set.zip(measured.working_set).map(|(then, now)| now < then);
    let refused =
        measured.granted_bytes.is_some_and(|bytes| then.granted_bytes.is_none_or(|more| more > bytes));
    let offers_less = measured.may_fit_cache && !then.may_fit_cache && now.had_memory_for(before);
    let bytes = measured.granted_bytes.or(measured.working_set)?;
    ((refused && shrank != Some(false)) || (offers_less && shrank == Some(true)))
        .then(|| format!("the driver grants only {} of memory", size(bytes)))
}

fn status_and_reason(Observation { row, .. }: Observation) -> String {
    if row.notes.is_empty() { row.status.to_string() } else { format!("{}: {}", row.status, row.reason()) }
}
