//! What is known about one row while the run goes on.

use itertools::Itertools;

use crate::measure::{Batch, Choice, Failure, Reading, Search, Status, Trial};
use crate::results::{Measured, Round, Row, UserKernel};
use crate::sensors::control::Control;
use crate::suite::Benchmark;
use crate::units::{Unit, size};
use crate::worker::WorkerError;

/// A benchmark is left alone after this many strikes.
const STRIKES: usize = 3;
/// A row's notes tell why this many variants failed. It lists the others with their statuses alone.
const TOLD_FAILURES: usize = 10;

pub struct RowState {
    pub benchmark: Benchmark,
    pub choice: Option<Choice>,
    pub trials: Vec<Trial>,
    rounds: Vec<(u32, Batch, Option<Control>)>,
    /// Crashes, hangs and errors, with their rounds. Another try may go better.
    incidents: Vec<(u32, WorkerError)>,
    /// The rounds that it should have had, and was not tried in.
    missed: Vec<u32>,
    /// A failure that another try would not change, or that voids what was measured.
    verdict: Option<Failure>,
    /// The variants whose failures say nothing about the driver.
    pub untried: Vec<String>,
    /// What happened to the device as a whole.
    pub notes: Vec<String>,
    user: Option<UserKernel>,
}

impl RowState {
    pub fn new(benchmark: Benchmark) -> Self {
        Self {
            user: benchmark
                .user
                .as_ref()
                .map(|case| UserKernel { fingerprint: case.fingerprint().into(), ..UserKernel::default() }),
            benchmark,
            choice: None,
            trials: Vec::new(),
            rounds: Vec::new(),
            incidents: Vec::new(),
            missed: Vec::new(),
            verdict: None,
            untried: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// What is known of a user's kernel.
    pub fn user_mut(&mut self) -> &mut UserKernel {
        self.user.as_mut().expect("it is a user's kernel")
    }

    /// Whether it is worth another round.
    pub fn is_open(&self) -> bool {
        let strikes = self.incidents.iter().map(|(_, loss)| match loss.failure.status {
            // A hang costs time.
            Status::TimedOut => 2,
            Status::Busy => 0,
            _ => 1,
        });
        self.verdict.is_none() && strikes.sum::<usize>() < STRIKES
    }

    /// Whether it has neither a value nor an incident yet.
    pub fn is_fresh(&self) -> bool {
        self.rounds.is_empty() && self.incidents.is_empty()
    }

    pub fn has_value_in(&self, round: u32) -> bool {
        self.rounds.last().is_some_and(|last| last.0 == round)
    }

    /// Takes the result of a search, and fails if it has no winner.
    pub fn adopt(&mut self, search: Search) -> Result<(), WorkerError> {
        (self.trials, self.choice) = (search.trials, search.choice.clone().ok());
        // A failed launch can spoil the context for the variants after it.
        let spoiler = self.failed_trials().find(|(_, failure)| failure.status == Status::LaunchFailed);
        search
            .choice
            .map(drop)
            .map_err(|failure| WorkerError { failure, variant: spoiler.map(|(variant, _)| variant.clone()) })
    }

    /// Keeps a round. It fails if the driver no longer grants the memory of the earlier ones,
    /// since a smaller working set would give another value.
    pub fn add_round(
        &mut self,
        round: u32,
        batch: Batch,
        control: Option<Control>,
    ) -> Result<(), WorkerError> {
        if let Some(first) =
            self.batches().next().filter(|first| batch.choice.memory_bytes < first.choice.memory_bytes)
        {
            let before = first.working_set.map(|bytes| format!(" for a working set of {}", size(bytes)));
            let reason = format!("the driver no longer grants the memory{}", before.unwrap_or_default());
            return Err(Failure::new(Status::LaunchFailed, reason).into());
        }
        // The round may have had to lower a limit. Launches that were shortened need not stay so.
        if !batch.shared {
            self.choice = Some(batch.choice.clone());
        }
        self.rounds.push((round, batch, control));
        Ok(())
    }

    /// Keeps a failure, and tells whether another try may go better.
    pub fn add_loss(&mut self, round: u32, loss: WorkerError) -> bool {
        let lasting = matches!(loss.failure.status, Status::Unsupported | Status::BuildFailed);
        if loss.failure.status == Status::WrongResult || (lasting && self.rounds.is_empty()) {
            self.verdict = Some(loss.failure);
            return false;
        }
        // With nothing measured yet, another variant can still take over.
        if self.rounds.is_empty() {
            self.choice = None;
        }
        self.incidents.push((round, loss));
        true
    }

    /// Notes that a round is over which it was meant to have.
    pub fn end_round(&mut self, round: u32) {
        if !self.has_value_in(round) && self.incidents.iter().all(|incident| incident.0 != round) {
            self.missed.push(round);
        }
    }

    /// The variants that took a worker with them.
    pub fn fatal_variants(&self) -> impl Iterator<Item = (&String, &Failure)> {
        self.incidents.iter().filter_map(|(_, loss)| Some((loss.variant.as_ref()?, &loss.failure)))
    }

    fn failed_trials(&self) -> impl Iterator<Item = (&String, &Failure)> {
        let failed =
            self.trials.iter().filter_map(|trial| Some((&trial.variant, trial.outcome.as_ref().err()?)));
        failed.filter(|(_, failure)| failure.status.is_fault())
    }

    pub fn row(&self) -> Row {
        let footprint = self.batches().next().map(|batch| batch.footprint).unwrap_or_default();
        let mut row = Row {
            benchmark: self.benchmark.id.clone(),
            unit: self.benchmark.unit,
            revision: self.benchmark.revision,
            point: self.benchmark.point,
            status: Status::Ok,
            notes: Vec::new(),
            lost_rounds: Vec::new(),
            failed_variants: self.failed_variants(),
            measured: None,
            user: self.user.clone().map(|user| Box::new(UserKernel { footprint, ..user })),
        };
        match self.reading() {
            Ok(reading) => {
                let variants = self.failed_trials().take(TOLD_FAILURES).map(|(variant, failure)| {
                    format!("variant {variant}: {}", self.told(Some(variant), failure))
                });
                let incidents = self
                    .told_incidents()
                    .map(|(round, failure)| format!("in round {round}, {}", failure.reason));
                row.notes = variants.chain(incidents).chain(reading.notes.clone()).collect();
                (row.lost_rounds, row.measured) = (self.lost_rounds(), Some(self.measured(reading)));
            }
            Err(failure) => (row.status, row.notes) = (failure.status, vec![failure.reason]),
        }
        match (&self.user, row.status) {
            (Some(_), Status::TimedOut) => {
                row.notes.push("if a launch just takes this long, raise --timeout".into())
            }
            (Some(user), Status::WrongResult) if !user.checked_against.is_empty() => {
                row.notes.push(format!("it was checked against {}", user.checked_against))
            }
            _ => (),
        }
        if row.status != Status::Unsupported {
            row.notes.extend(self.notes.clone());
        }
        row
    }

    fn failed_variants(&self) -> Vec<(String, Status)> {
        let is_chosen =
            |variant: &String| self.choice.as_ref().is_some_and(|choice| choice.variant == *variant);
        // One lost round may be bad luck.
        let keeps_failing = self.fatal_variants().filter(|(variant, _)| is_chosen(variant)).count() > 1;
        let fatal = self.fatal_variants().filter(|(variant, failure)| {
            failure.status.is_failure() && (keeps_failing || !is_chosen(variant))
        });
        // A user wants to know of the variants that do not fit, too.
        let unfit = self.trials.iter().filter(|_| self.user.is_some());
        let unfit = unfit.filter_map(|trial| Some((&trial.variant, trial.outcome.as_ref().err()?)));
        let failed = self.failed_trials().chain(fatal).chain(unfit).unique_by(|&(variant, _)| variant);
        let blamed = failed.filter(|(variant, _)| !self.untried.contains(variant));
        blamed.map(|(variant, failure)| (variant.clone(), failure.status)).collect()
    }

    /// A failure as the results tell it.
    fn told(&self, variant: Option<&String>, failure: &Failure) -> Failure {
        let is_untried = variant.is_some_and(|variant| self.untried.contains(variant));
        if is_untried { failure.clone().of_untried_code() } else { failure.clone() }
    }

    fn told_incidents(&self) -> impl Iterator<Item = (u32, Failure)> {
        self.incidents.iter().map(|(round, loss)| (*round, self.told(loss.variant.as_ref(), &loss.failure)))
    }

    fn lost_rounds(&self) -> Vec<(u32, Status)> {
        let failed = self.told_incidents().map(|(round, failure)| (round, failure.status));
        let all = failed.chain(self.missed.iter().map(|&round| (round, Status::NotRun)));
        let lost = all.filter(|(round, _)| self.rounds.iter().all(|kept| kept.0 != *round));
        lost.unique_by(|&(round, _)| round).sorted_by_key(|&(round, _)| round).collect()
    }

    fn reading(&self) -> Result<Reading, Failure> {
        // A busy GPU must not hide what the driver did.
        let failures = self.told_incidents().map(|(_, failure)| failure);
        let gravest =
            failures.min_by_key(|failure| (!failure.status.is_failure(), failure.status == Status::Busy));
        match (&self.verdict, gravest) {
            (Some(verdict), _) => Err(verdict.clone()),
            (None, Some(failure)) if self.rounds.is_empty() => Err(failure),
            _ => Reading::of(&self.batches().cloned().collect_vec(), self.benchmark.unit),
        }
    }

    fn batches(&self) -> impl Iterator<Item = &Batch> {
        self.rounds.iter().map(|(_, batch, _)| batch)
    }

    fn measured(&self, reading: Reading) -> Measured {
        let unit = self.benchmark.unit;
        let working_set = self.batches().filter_map(|batch| batch.working_set).min();
        let speed = |control: Control| {
            if unit == Unit::Gbps && working_set.is_some() { control.memory } else { control.arithmetic }
        };
        let round =
            |(&(number, _, control), value)| Round { number, value, control: Option::map(control, speed) };
        let pilot = |trial: &Trial| {
            Some((trial.variant.clone(), unit.value(trial.outcome.as_ref().ok()?.best_speed())))
        };
        Measured {
            value: reading.value,
            interval: reading.interval,
            variant: reading.variant,
            clock: reading.clock,
            samples: reading.samples,
            rounds: self.rounds.iter().zip(reading.rounds).map(round).collect(),
            working_set,
            may_fit_cache: self.batches().any(|batch| batch.may_fit_cache),
            granted_bytes: self.batches().find_map(|batch| batch.choice.granted_bytes()),
            pilots: self.trials.iter().filter_map(pilot).collect(),
            limit: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::testing::batch;
    use crate::suite::Suite;

    #[test]
    fn a_round_with_less_memory_than_the_first_is_lost() {
        let mut task = RowState::new(Suite::built_in().resolve("global/read").unwrap());
        let mut batch = batch("plain", 1.0);
        task.add_round(1, batch.clone(), None).unwrap();
        batch.choice.memory_bytes /= 2;
        let refusal = task.add_round(2, batch, None).unwrap_err();
        task.add_loss(2, refusal);
        assert_eq!(task.row().lost_rounds, [(2, Status::LaunchFailed)]);
        assert!(task.row().reason().contains("no longer grants the memory"));
    }
}
