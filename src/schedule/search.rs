//! Finds a row's fastest variant from pilot samples, which are never reported as results.
//!
//! Any variant may crash or hang, and there may be too many to try. So the parent keeps the trials,
//! and asks a worker for one variant at a time.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::RunConfig;
use super::explore::Explorer;
use super::row::{Phase, RowState, Trial};
use crate::analysis::tuning::MatchLevel;
use crate::drivers::Target;
use crate::manifest::VariantSample;
use crate::measure::{
    Batch, Choice, Failure, Goal, MAX_FAILED_VOTERS, MeasureError, Provenance, SamplingPolicy, Status,
};
use crate::suite::Benchmark;
use crate::units::counted;
use crate::worker::{BuildJob, Request, RowId, WorkerPool};

/// Variants are built, and then tried, at least this many at a time.
const BUILT_AT_ONCE: usize = 16;
/// This many hangs are not counted against the search's time.
const FREE_HANGS: u32 = 3;
/// Up to this many variants that reach this share of the leader are tried again, since one pilot can be unlucky.
const FINALISTS: usize = 3;
const CONTENDER: f64 = 0.6;
/// In a space too large to list, this many of the fastest variants bring in new ones like them before each batch.
const LEADERS: usize = 4;

pub struct Search<'s, 'a> {
    config: &'s RunConfig<'a>,
    target: &'s Target,
    pool: &'s mut WorkerPool<'a>,
    row: &'s mut RowState,
    /// The time that counts against [`RunConfig::search`] starts here.
    start: Instant,
    hangs: u32,
    /// Whether the active worker may have run another variant.
    is_worker_used: bool,
    /// What has gone wrong with variants that are built, and not yet tried.
    build_failures: HashMap<String, Failure>,
}

/// The fastest variant of a benchmark outside a run. The tuning table is believed where it knows this very
/// hardware and driver.
pub fn best_variant<'a>(
    config: &RunConfig<'a>,
    target: &Target,
    pool: &mut WorkerPool<'a>,
    benchmark: &Benchmark,
) -> Result<RowState, Failure> {
    let mut row = RowState::new(benchmark.clone(), Phase::Main);
    Search::new(config, target, pool, &mut row).run(true).map(|()| row)
}

/// The variants that a row's next round will surely need.
pub fn build_jobs(config: &RunConfig, target: &Target, row: &RowState) -> Vec<BuildJob> {
    let variants = match &row.choice {
        Some(choice) => vec![choice.variant.clone()],
        None => {
            let limits = &target.device.limits;
            let is_blameless = |variant: &str| row.blamed_variants().all(|(blamed, _)| blamed != variant);
            let is_offered =
                |variant: &str| is_blameless(variant) && row.benchmark.has_variant(variant, limits);
            let mut variants = row.benchmark.variants(limits).unwrap_or_default();
            variants.retain(|variant| is_blameless(variant));
            match config.tuning.look_up(&row.benchmark.id, &target.device.identity, is_offered) {
                Some((best, MatchLevel::Exact)) if config.quick => vec![best],
                _ if row.benchmark.is_exhaustive => variants,
                // Its search builds as it goes. One job gets the workers started.
                _ => variants.into_iter().take(1).collect(),
            }
        }
    };
    variants.into_iter().map(|variant| BuildJob { row: RowId::of(&row.benchmark), variant }).collect()
}

impl<'s, 'a> Search<'s, 'a> {
    pub fn new(
        config: &'s RunConfig<'a>,
        target: &'s Target,
        pool: &'s mut WorkerPool<'a>,
        row: &'s mut RowState,
    ) -> Self {
        Self {
            config,
            target,
            pool,
            row,
            start: Instant::now(),
            hangs: 0,
            is_worker_used: true,
            build_failures: HashMap::new(),
        }
    }

    /// Gives the row its choice. If it `trusts_table`, a variant that the tuning table knows to be the best
    /// on this very hardware and driver ends the search. A wrong guess could cost a factor of 26.
    pub fn run(mut self, trusts_table: bool) -> Result<(), Failure> {
        let found = self.find_winner(trusts_table);
        // The search may have ended before the turn of a variant that failed to build.
        for (variant, failure) in std::mem::take(&mut self.build_failures) {
            self.record(&variant, Err(failure));
        }
        found.map_err(|failure| {
            let case = self.row.benchmark.user.as_ref().filter(|_| failure.status == Status::BuildFailed);
            match case.and_then(|case| case.manifest().name_clash(&failure.reason)) {
                Some(mistake) => Failure { reason: mistake.to_string(), ..failure },
                None => failure,
            }
        })
    }

    fn find_winner(&mut self, trusts_table: bool) -> Result<(), Failure> {
        let limits = &self.target.device.limits;
        let sample = self.row.benchmark.sample(limits, VariantSample::MOST).map_err(MeasureError::from)?;
        if let Some(user) = &mut self.row.user {
            (user.variants, user.variants_estimated) = (sample.total, sample.is_estimate);
        }
        let (is_whole, variants) = (sample.is_whole(), IndexSet::from_iter(sample.names));
        self.rule_out_blamed(&variants);
        let explorer =
            Explorer::new(variants.iter().map(|variant| self.row.benchmark.point_of(variant)).collect(), 0);
        let voters = [0].into_iter().chain(explorer.untried()).unique();
        let provenance = self.find_outputs(voters.map(|index| variants[index].clone()).collect())?;
        self.row.provenance.get_or_insert(provenance);

        let mut is_settled = false;
        let is_offered = |variant: &str| self.row.benchmark.has_variant(variant, limits);
        if let Some((advised, level)) =
            self.config.tuning.look_up(&self.row.benchmark.id, &self.target.device.identity, is_offered)
        {
            is_settled = self.first_pilots(&advised)? > 0.0 && trusts_table && level == MatchLevel::Exact;
        }
        if !is_settled {
            self.explore(variants, explorer, is_whole)?;
        }
        if matches!(provenance, Provenance::Vote(_) | Provenance::CachedVote) {
            self.require_majority()?;
        }
        for _ in 0..SamplingPolicy::of(self.target.device.limits.kind).final_passes {
            self.further_pilots(&finalists(&self.row.trials))?;
        }
        self.choose()
    }

    /// Gives some variants of a finished search more pilots, and chooses again.
    pub fn reconsider(mut self, variants: &[String]) -> Result<(), Failure> {
        self.further_pilots(variants)?;
        self.choose()
    }

    /// A variant that has had a strike is not tried again, unless no other is left.
    fn rule_out_blamed(&mut self, variants: &IndexSet<String>) {
        // An audited kernel fails only through the driver, which may do better this time.
        if self.row.benchmark.is_audited {
            self.row.trials.clear();
        }
        let blamed: IndexMap<_, _> =
            self.row.blamed_variants().map(|(variant, failure)| (variant.clone(), failure.clone())).collect();
        if variants.iter().all(|variant| blamed.contains_key(variant)) {
            return self.row.trials.retain(|trial| !blamed.contains_key(&trial.variant));
        }
        for (variant, failure) in blamed {
            self.record(&variant, Err(failure));
        }
    }

    fn find_outputs(&mut self, mut voters: Vec<String>) -> Result<Provenance, Failure> {
        loop {
            let failed: HashSet<_> = self.row.failed_trials().map(|(variant, _)| variant).collect();
            voters.retain(|variant| !failed.contains(variant));
            let is_hopeless = voters.is_empty() || failed.len() >= MAX_FAILED_VOTERS || self.is_out_of_time();
            if is_hopeless && !failed.is_empty() && failed.len() == self.row.trials.len() {
                return Err(self.gravest_failure());
            }
            let (row, start) = (RowId::of(&self.row.benchmark), Instant::now());
            match self.pool.ask(Request::FindOutputs { row, voters: voters.clone() }) {
                Ok(provenance) => {
                    // A slow reference must not use up the time of the search.
                    (self.start, self.hangs, self.is_worker_used) = (Instant::now(), 0, true);
                    return Ok(provenance);
                }
                Err(failure) => match failure.variant.clone().filter(|variant| voters.contains(variant)) {
                    Some(variant) => {
                        self.replace_worker(&failure, start.elapsed());
                        self.record(&variant, Err(failure));
                    }
                    None => return Err(failure),
                },
            }
        }
    }

    /// Tries `variants` until the time is up. Unless they are the whole space, more are drawn on the way.
    fn explore(
        &mut self,
        mut variants: IndexSet<String>,
        mut explorer: Explorer,
        is_whole: bool,
    ) -> Result<(), Failure> {
        let benchmark = self.row.benchmark.clone();
        let index_of = |variant: String, variants: &mut IndexSet<String>, explorer: &mut Explorer| {
            let (index, is_new) = variants.insert_full(variant);
            if is_new {
                explorer.add(benchmark.point_of(&variants[index]));
            }
            index
        };
        for trial in &self.row.trials {
            let index = index_of(trial.variant.clone(), &mut variants, &mut explorer);
            explorer.learn(index, trial.speed());
        }
        while explorer.untried().len() > 0 && !self.may_end() {
            for variant in if is_whole || self.is_out_of_time() { Vec::new() } else { self.draw_more() } {
                index_of(variant, &mut variants, &mut explorer);
            }
            let workers = self.pool.size().max(1);
            let batch = explorer.offer(BUILT_AT_ONCE.next_multiple_of(workers).max(2 * workers));
            self.build(batch.iter().map(|&index| &variants[index]), explorer.untried().len())?;
            for index in batch {
                if !self.may_end() {
                    explorer.learn(index, self.first_pilots(&variants[index])?);
                }
            }
        }
        Ok(())
    }

    /// Variants like the fastest so far, and some from anywhere. One on which a condition has no result
    /// spoils only its own draw.
    fn draw_more(&self) -> Vec<String> {
        let Some(case) = &self.row.benchmark.user else { return Vec::new() };
        let leaders = ranked(&self.row.trials).into_iter().take(LEADERS);
        let origins = leaders.map(|leader| Some(leader.choice.variant.as_str())).chain([None]);
        let draw = |(near, seed)| {
            case.draw(&self.target.device.limits, BUILT_AT_ONCE, near, seed).unwrap_or_default()
        };
        origins.zip(self.row.trials.len() as u64..).flat_map(draw).collect()
    }

    fn build<'v>(&mut self, variants: impl Iterator<Item = &'v String>, later: usize) -> Result<(), Failure> {
        let jobs = variants
            .map(|variant| BuildJob { row: RowId::of(&self.row.benchmark), variant: variant.clone() });
        let jobs = jobs.collect();
        self.pool.activate()?;
        for failed in self.pool.build_batch(jobs, later, self.config.max_workers(self.target)) {
            match failed.job {
                Some(job) => drop(self.build_failures.insert(job.variant, failed.failure)),
                None => self.row.add_build_failure(self.row.round, failed.failure),
            }
        }
        Ok(())
    }

    /// Tries a variant unless that has been done, and gives its speed, or 0 if it fails.
    fn first_pilots(&mut self, variant: &str) -> Result<f64, Failure> {
        if self.row.trial_of(variant).is_none() {
            let outcome = self.pilots(Choice::first_try(variant), Goal::FirstPilots)?;
            self.record(variant, outcome);
        }
        Ok(self
            .row
            .trial_of(variant)
            .and_then(|outcome| outcome.as_ref().ok())
            .map_or(0.0, Batch::best_speed))
    }

    /// The variants take turns, so that a slow moment of the machine does not fall on one alone.
    fn further_pilots(&mut self, variants: &[String]) -> Result<(), Failure> {
        for variant in variants {
            let Some(Ok(earlier)) = self.row.trial_of(variant).cloned() else {
                // The search may have ended before it came to this one.
                self.first_pilots(variant)?;
                continue;
            };
            let mut outcome = self.pilots(earlier.choice.clone(), Goal::FurtherPilots)?;
            if let Ok(batch) = &mut outcome
                && batch.choice == earlier.choice
            {
                batch.timings.splice(0..0, earlier.timings);
            }
            self.record(variant, outcome);
        }
        Ok(())
    }

    /// A variant's pilots or its own failure. The outer error is one that ends the search.
    fn pilots(&mut self, choice: Choice, goal: Goal) -> Result<Result<Batch, Failure>, Failure> {
        let (variant, start) = (choice.variant.clone(), Instant::now());
        let was_used = std::mem::replace(&mut self.is_worker_used, true);
        let request = Request::Measure { row: RowId::of(&self.row.benchmark), choice: choice.clone(), goal };
        let failure = match self.build_failures.remove(&variant).map_or_else(|| self.pool.ask(request), Err) {
            Ok(batch) => return Ok(Ok(batch)),
            Err(failure) => failure,
        };
        if failure.variant.as_ref() != Some(&variant) {
            let is_the_variants =
                matches!(failure.status, Status::Unsupported | Status::BuildFailed | Status::WrongResult);
            return if is_the_variants { Ok(Err(failure)) } else { Err(failure) };
        }
        // If sound kernels crash or hang, the driver is in trouble. The row's strikes limit what that costs.
        if self.row.benchmark.is_audited && failure.status.ends_the_worker() {
            return Err(failure);
        }
        self.replace_worker(&failure, start.elapsed());
        if self.row.benchmark.is_audited || !was_used || failure.status == Status::TimedOut {
            return Ok(Err(failure));
        }
        // An earlier variant may have written over the worker's memory, so only a new worker's word counts.
        let second_try = self.pilots(choice, goal)?;
        if second_try.is_ok() {
            self.row
                .notes
                .push(format!("variant {variant} failed once, after others had run: {}", failure.reason));
        }
        Ok(second_try)
    }

    fn replace_worker(&mut self, failure: &Failure, time_lost: Duration) {
        self.pool.kill_active();
        self.is_worker_used = false;
        if failure.status == Status::TimedOut && self.hangs < FREE_HANGS {
            (self.start, self.hangs) = (self.start + time_lost, self.hangs + 1);
        }
    }

    fn record(&mut self, variant: &str, outcome: Result<Batch, Failure>) {
        match self.row.trials.iter_mut().find(|trial| trial.variant == variant) {
            Some(trial) => trial.outcome = outcome,
            None => self.row.trials.push(Trial { variant: variant.into(), outcome }),
        }
    }

    fn is_out_of_time(&self) -> bool {
        !self.row.benchmark.is_exhaustive && self.start.elapsed() > self.config.search
    }

    /// However short the time is, a search looks for one variant that works.
    fn may_end(&self) -> bool {
        let failed = || self.row.failed_trials().filter(|(_, failure)| failure.status.is_failure()).count();
        self.is_out_of_time()
            && (self.row.trials.iter().any(|trial| trial.outcome.is_ok()) || failed() >= BUILT_AT_ONCE)
    }

    /// The variants that won the vote may be the wrong ones.
    fn require_majority(&self) -> Result<(), Failure> {
        let agreeing = self.row.trials.iter().filter(|trial| trial.outcome.is_ok()).count();
        let wrong =
            self.row.failed_trials().filter(|(_, failure)| failure.status == Status::WrongResult).count();
        (agreeing == 0 || agreeing > wrong).ok_or_else(|| {
            let (agreeing, wrong) = (counted(agreeing, "variant"), counted(wrong, "other"));
            let reason = format!(
                "{agreeing} and {wrong} give different outputs; a `reference` would tell which are right"
            );
            Failure::new(Status::WrongResult, reason)
        })
    }

    fn choose(&mut self) -> Result<(), Failure> {
        self.row.choice = ranked(&self.row.trials).first().map(|winner| winner.choice.clone());
        self.row.choice.is_some().ok_or_else(|| self.gravest_failure())
    }

    /// Why no variant works. That is the row's failure, and no longer that of one variant.
    fn gravest_failure(&self) -> Failure {
        let gravest = Failure::gravest(self.row.failed_trials().map(|(_, failure)| failure));
        Failure { variant: None, ..gravest.expect("some variant has failed").clone() }
    }
}

/// The pilots of the variants that worked, fastest first. One that had to shrink into the cache has an
/// unfair advantage, and comes last.
fn ranked(trials: &[Trial]) -> Vec<&Batch> {
    let worked = trials.iter().filter_map(|trial| trial.outcome.as_ref().ok());
    worked
        .sorted_by(|a, b| {
            a.may_fit_cache.cmp(&b.may_fit_cache).then(b.best_speed().total_cmp(&a.best_speed()))
        })
        .collect()
}

fn finalists(trials: &[Trial]) -> Vec<String> {
    let ranked = ranked(trials);
    let close = ranked
        .iter()
        .take(FINALISTS)
        .filter(|batch| batch.best_speed() >= CONTENDER * ranked[0].best_speed());
    let close = close.map(|batch| batch.choice.variant.clone()).collect_vec();
    if close.len() > 1 { close } else { Vec::new() }
}
