//! Searches the variants of a user's kernel. Any of them may crash or hang, and there may be too
//! many to try, so the parent keeps the results and asks for one variant at a time.

use std::collections::HashSet;
use std::time::Instant;

use itertools::Itertools;

use super::RunConfig;
use super::row::RowState;
use crate::drivers::Target;
use crate::manifest::Case;
use crate::measure::{Explorer, Failure, HOPELESS, MeasureError, Reading, Status, Trial, Witnessed};
use crate::plan::Element;
use crate::results::Roofline;
use crate::suite::{self, Benchmark};
use crate::units::counted;
use crate::worker::{Worker, WorkerError, WorkerPool, builders_worth};

/// Variants are built, and then tried, at least this many at a time.
const BATCH: usize = 16;
/// This many hangs are not counted against the search's time.
const FREE_HANGS: u32 = 3;

pub struct Tuner<'a, 'pool> {
    config: &'a RunConfig<'a>,
    target: &'a Target,
    pool: &'a mut WorkerPool<'pool>,
    task: &'a mut RowState,
    case: Case,
    start: Instant,
    hangs: u32,
    /// Whether the worker at work has tried a variant, which may have damaged its memory.
    is_used: bool,
}

impl<'a, 'pool> Tuner<'a, 'pool> {
    pub fn new(
        config: &'a RunConfig,
        target: &'a Target,
        pool: &'a mut WorkerPool<'pool>,
        task: &'a mut RowState,
    ) -> Self {
        let case = task.benchmark.user.clone().expect("it is a user's kernel");
        Self { config, target, pool, task, case, start: Instant::now(), hangs: 0, is_used: true }
    }

    /// Gives the task its winner. It goes on from the trials that the task has.
    pub fn search(mut self) -> Result<(), WorkerError> {
        let variants = self.task.benchmark.variants(&self.target.device.limits);
        let variants = variants.map_err(|unsupported| Failure::from(MeasureError::from(unsupported)))?;
        self.task.user_mut().variants = variants.len() as u64;
        let fatal = self.task.fatal_variants().map(|(variant, failure)| (variant.clone(), failure.clone()));
        for (variant, failure) in fatal.collect_vec() {
            self.record(Trial { variant, outcome: Err(failure) });
        }
        let explorer = Explorer::new(variants.iter().map(|variant| self.case.point(variant)).collect(), 0);
        let witnesses = [0].into_iter().chain(explorer.untried()).unique();
        self.consult(witnesses.map(|place| variants[place].clone()).collect())?;
        self.explore(&variants, explorer)?;
        self.require_majority()?;
        self.task.user_mut().roofline = self.roofline();
        loop {
            let trials = self.task.trials.clone();
            if let Some(search) = self.survive(|worker, benchmark| worker.conclude(benchmark, trials))? {
                return self.task.adopt(search);
            }
        }
    }

    /// Has the right outputs worked out, and notes where they come from.
    fn consult(&mut self, mut witnesses: Vec<String>) -> Result<(), WorkerError> {
        let authority = self.case.checked_against();
        let source = loop {
            let failed: HashSet<_> = self.failures().map(|(variant, _)| variant).collect();
            witnesses.retain(|variant| !failed.contains(variant));
            let is_hopeless = witnesses.is_empty() || failed.len() >= HOPELESS || self.is_out_of_time();
            if let Some((_, failure)) = self.failures().next().filter(|_| is_hopeless) {
                return Err(failure.clone().into());
            }
            match self.survive(|worker, benchmark| worker.consult(benchmark, witnesses.clone()))? {
                Some(Witnessed::Interrupted(variant, failure)) => self.lose(variant, failure),
                Some(Witnessed::Earlier) if self.is_later_version() => {
                    break "the output of the first side's version".into();
                }
                Some(_) if let Some(authority) = authority => break authority,
                Some(Witnessed::By(1)) => break "its own first launch only".into(),
                Some(Witnessed::By(votes)) => break format!("the output that {votes} variants agreed on"),
                Some(_) => break "the output of the first side or device that ran it".into(),
                None => (),
            }
        };
        let user = self.task.user_mut();
        if user.checked_against.is_empty() {
            user.checked_against = source;
        }
        // A slow reference must not use up the time of the search.
        (self.start, self.hangs, self.is_used) = (Instant::now(), 0, true);
        Ok(())
    }

    fn is_later_version(&self) -> bool {
        let first = self.config.benchmarks.iter().find(|first| first.id == self.task.benchmark.id);
        first.and_then(|first| first.user.as_ref()).is_some_and(|first| !first.is_same_as(&self.case))
    }

    fn explore(&mut self, variants: &[String], mut explorer: Explorer) -> Result<(), WorkerError> {
        let place_of = |name: &str| variants.iter().position(|variant| variant == name);
        for trial in &self.task.trials {
            place_of(&trial.variant).into_iter().for_each(|place| explorer.learn(place, trial.speed()));
        }
        let identity = &self.target.device.identity;
        let advice = self.config.tuning.look_up(&self.task.benchmark.id, identity, variants);
        let advised = advice
            .and_then(|(variant, _)| place_of(&variant))
            .filter(|place| explorer.untried().contains(place));
        if let Some(place) = advised {
            explorer.learn(place, self.try_variant(&variants[place])?);
        }
        let mut builders = self.pool.size().max(1);
        while explorer.untried().len() > 0 && !self.may_end() {
            let batch = explorer.offer(BATCH.next_multiple_of(builders).max(2 * builders));
            let orders = batch.iter().map(|&place| (self.task.benchmark.id.clone(), variants[place].clone()));
            let each = self.pool.build_apart(builders, &orders.collect_vec());
            let worth = builders_worth(explorer.untried().len(), each);
            builders = builders.max(worth.min(self.config.builders(self.target)));
            for place in batch {
                if !self.may_end() {
                    explorer.learn(place, self.try_variant(&variants[place])?);
                }
            }
        }
        Ok(())
    }

    /// The speed of a variant, or 0 if it fails.
    fn try_variant(&mut self, variant: &str) -> Result<f64, WorkerError> {
        let was_used = std::mem::replace(&mut self.is_used, true);
        if let Some(trial) = self.survive(|worker, benchmark| worker.trial(benchmark, variant))? {
            self.record(trial);
        }
        let trial = self.task.trials.last().expect("it has been recorded");
        let (speed, failure) = (trial.speed(), trial.outcome.as_ref().err().cloned());
        match failure.as_ref().map(|failure| failure.status) {
            Some(Status::Crashed | Status::LaunchFailed) => {
                self.pool.kill_active();
                self.is_used = false;
                // An earlier variant may be to blame, so only a new worker's word counts.
                if was_used { self.try_variant(variant) } else { Ok(speed) }
            }
            Some(Status::Busy) => {
                self.task.trials.pop();
                Err(failure.expect("it has a status").into())
            }
            _ => Ok(speed),
        }
    }

    /// Asks the worker. If a variant takes the worker with it, that becomes the variant's result.
    fn survive<T>(
        &mut self,
        ask: impl FnOnce(&mut Worker, &Benchmark) -> Result<T, WorkerError>,
    ) -> Result<Option<T>, WorkerError> {
        match self.pool.worker().and_then(|worker| ask(worker, &self.task.benchmark)) {
            Err(WorkerError { failure, variant: Some(variant) }) if self.is_to_blame(&variant, &failure) => {
                self.lose(variant, failure);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    fn lose(&mut self, variant: String, failure: Failure) {
        self.pool.kill_active();
        self.is_used = false;
        self.hangs += u32::from(failure.status == Status::TimedOut);
        self.record(Trial { variant, outcome: Err(failure) });
    }

    fn is_to_blame(&self, variant: &str, failure: &Failure) -> bool {
        let is_ours = self
            .case
            .variants(&self.target.device.limits, Some(variant))
            .is_ok_and(|found| !found.is_empty());
        is_ours && failure.status != Status::NotRun
    }

    fn record(&mut self, trial: Trial) {
        self.task.trials.retain(|earlier| earlier.variant != trial.variant);
        self.task.trials.push(trial);
    }

    fn failures(&self) -> impl Iterator<Item = (&String, &Failure)> {
        self.task.trials.iter().filter_map(|trial| Some((&trial.variant, trial.outcome.as_ref().err()?)))
    }

    fn is_out_of_time(&self) -> bool {
        let allowance = self.config.launcher.timeout().saturating_mul(self.hangs.min(FREE_HANGS));
        self.start.elapsed() > self.config.search.saturating_add(allowance)
    }

    /// However short the time is, a search looks for one variant that works.
    fn may_end(&self) -> bool {
        let failed = || self.failures().filter(|(_, failure)| failure.status.is_failure()).count();
        self.is_out_of_time()
            && (self.task.trials.iter().any(|trial| trial.outcome.is_ok()) || failed() >= BATCH)
    }

    /// Without a reference, the variants that gave the answers may be the wrong ones.
    fn require_majority(&self) -> Result<(), Failure> {
        let agreeing = self.task.trials.iter().filter(|trial| trial.outcome.is_ok()).count();
        let wrong = self.failures().filter(|(_, failure)| failure.status == Status::WrongResult).count();
        if self.case.checked_against().is_some() || agreeing == 0 || agreeing > wrong {
            return Ok(());
        }
        let (agreeing, wrong) = (counted(agreeing, "variant"), counted(wrong, "other"));
        let reason = format!(
            "{agreeing} and {wrong} give different outputs; a `reference` would tell which are right"
        );
        Err(Failure::new(Status::WrongResult, reason))
    }

    fn roofline(&mut self) -> Option<Roofline> {
        let (intensity, element) = self.case.intensity(&self.target.device.limits)?;
        let arithmetic = self.peak(if element == Element::Double { "flops/f64" } else { "flops/f32" })?;
        Some(Roofline { intensity, arithmetic, memory: self.peak("global/read")? })
    }

    /// The value of a built-in benchmark, measured once for all rows.
    fn peak(&mut self, id: &'static str) -> Option<f64> {
        if let Some(&known) = self.pool.peaks.get(id) {
            return known;
        }
        let benchmark = suite::find(id).expect("it is built in");
        let hint = self.config.tuning.hint(benchmark, &self.target.device);
        let measured = self.pool.worker().and_then(|worker| {
            let choice = worker.search(benchmark, hint)?.choice?;
            Ok(Reading::of(&[worker.measure(benchmark, &choice, None)?], benchmark.unit)?.value)
        });
        let peak = measured.inspect_err(|_| self.pool.kill_active()).ok();
        *self.pool.peaks.entry(id).or_insert(peak)
    }
}
