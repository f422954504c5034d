//! What is known about one row on one side while the run goes on, and the [`Row`] that this makes.

use itertools::Itertools;

use crate::manifest::Case;
use crate::measure::{Batch, Choice, Failure, Provenance, Reading, Status};
use crate::results::{Measured, Round, Row, UserKernel};
use crate::sensors::control::Control;
use crate::suite::Benchmark;
use crate::units::{Unit, size};

/// A row is left alone after this many strikes.
const MAX_STRIKES: usize = 3;
/// A row's notes tell why this many variants failed. It lists the others with their statuses alone.
const TOLD_FAILURES: usize = 10;

/// The parts of a run, in their order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Main,
    /// The rounds of the power-hungry rows. After tensor work, an H100 runs up to 1.5% above its clock.
    /// That can last for seconds, through pauses too, so only the order helps.
    Deferred,
    /// More rounds for the rows in which it is not yet clear whether two sides differ.
    Further,
}

/// How one variant did in a search: its pilot samples, or why it has none.
#[derive(Clone, Debug)]
pub struct Trial {
    pub variant: String,
    pub outcome: Result<Batch, Failure>,
}

impl Trial {
    /// The speed of its fastest pilot, or 0 if it failed.
    pub fn speed(&self) -> f64 {
        self.outcome.as_ref().map_or(0.0, Batch::best_speed)
    }
}

/// A crash, a hang or an error. Another try may go better.
struct Incident {
    round: u32,
    failure: Failure,
    strikes: usize,
    /// Whether it happened in a worker that was building ahead, and not in the row's own turn.
    is_ahead: bool,
}

pub struct RowState {
    pub benchmark: Benchmark,
    /// When it has its planned rounds.
    pub phase: Phase,
    /// The round under way.
    pub round: u32,
    pub provenance: Option<Provenance>,
    pub trials: Vec<Trial>,
    /// The winner of the search.
    pub choice: Option<Choice>,
    rounds: Vec<(u32, Batch, Option<Control>)>,
    incidents: Vec<Incident>,
    /// The rounds that it should have had, and got no value in.
    missed: Vec<u32>,
    /// A failure that another try would not change, or that voids what was measured.
    lasting_failure: Option<Failure>,
    pub notes: Vec<String>,
    pub user: Option<UserKernel>,
}

impl RowState {
    pub fn new(benchmark: Benchmark, phase: Phase) -> Self {
        let unmeasured = |case: &Case| UserKernel {
            fingerprint: case.fingerprint().into(),
            manifest: case.manifest().path().map_or_default(|path| path.to_string_lossy().into()),
            ..UserKernel::default()
        };
        Self {
            user: benchmark.user.as_ref().map(unmeasured),
            benchmark,
            phase,
            round: 1,
            provenance: None,
            trials: Vec::new(),
            choice: None,
            rounds: Vec::new(),
            incidents: Vec::new(),
            missed: Vec::new(),
            lasting_failure: None,
            notes: Vec::new(),
        }
    }

    /// Whether it is worth another round.
    pub fn is_open(&self) -> bool {
        let strikes: usize = self.incidents.iter().map(|incident| incident.strikes).sum();
        self.lasting_failure.is_none() && strikes < MAX_STRIKES
    }

    /// Whether it has neither a value nor an incident in a turn of its own yet.
    pub fn is_fresh(&self) -> bool {
        self.rounds.is_empty() && self.incidents.iter().all(|incident| incident.is_ahead)
    }

    /// Whether it is open, and has neither had nor lost the round under way. Until it has a value, it may try again.
    pub fn is_due(&self) -> bool {
        let is_lost = self.costly_incidents().any(|incident| incident.round == self.round);
        self.is_open() && self.rounds.last().is_none_or(|last| last.0 != self.round && !is_lost)
    }

    /// Keeps a round. It fails if the driver no longer grants the memory of the earlier ones,
    /// since a smaller working set would give another value.
    pub fn add_round(&mut self, batch: Batch, control: Option<Control>) -> Result<(), Failure> {
        if let Some(first) =
            self.batches().next().filter(|first| batch.choice.memory_bytes < first.choice.memory_bytes)
        {
            let before =
                first.working_set.map_or_default(|bytes| format!(" for a working set of {}", size(bytes)));
            return Err(Failure::new(
                Status::LaunchFailed,
                format!("the driver no longer grants the memory{before}"),
            ));
        }
        // The round may have had to lower a limit. Launches that were shortened need not stay so.
        if !batch.shared {
            self.choice = Some(batch.choice.clone());
        }
        self.rounds.push((self.round, batch, control));
        Ok(())
    }

    /// Keeps a failure of the round under way, and tells whether another try may go better.
    pub fn add_failure(&mut self, failure: Failure) -> bool {
        let cannot_run =
            matches!(failure.status, Status::Unsupported | Status::BuildFailed) && failure.variant.is_none();
        if failure.status == Status::WrongResult || (cannot_run && self.rounds.is_empty()) {
            self.lasting_failure = Some(failure);
            return false;
        }
        // With nothing measured yet, another variant can still take over.
        if self.rounds.is_empty() {
            self.choice = None;
        }
        self.incidents.push(Incident {
            round: self.round,
            strikes: strikes(failure.status),
            failure,
            is_ahead: false,
        });
        true
    }

    /// Keeps a failure of a worker that was building for `round`. Only a crash or a hang is a strike,
    /// since a search also goes on past any number of variants that return an error.
    pub fn add_build_failure(&mut self, round: u32, failure: Failure) {
        let strikes = if failure.status.ends_the_worker() { strikes(failure.status) } else { 0 };
        self.incidents.push(Incident { round, failure, strikes, is_ahead: true });
    }

    pub fn end_round(&mut self) {
        self.missed.extend(self.rounds.iter().all(|kept| kept.0 != self.round).then_some(self.round));
    }

    /// The variants that have had a strike.
    pub fn blamed_variants(&self) -> impl Iterator<Item = (&String, &Failure)> {
        let strikes = self.incidents.iter().filter(|incident| incident.strikes > 0);
        strikes.filter_map(|Incident { failure, .. }| Some((failure.variant.as_ref()?, failure)))
    }

    pub fn failed_trials(&self) -> impl Iterator<Item = (&String, &Failure)> {
        self.trials.iter().filter_map(|trial| Some((&trial.variant, trial.outcome.as_ref().err()?)))
    }

    pub fn trial_of(&self, variant: &str) -> Option<&Result<Batch, Failure>> {
        self.trials.iter().find(|trial| trial.variant == variant).map(|trial| &trial.outcome)
    }

    /// The incidents that cost their round. What a variant did while building ahead costs only that
    /// variant, unless it turns out to work.
    fn costly_incidents(&self) -> impl Iterator<Item = &Incident> {
        let works =
            |variant: &String| self.has_chosen(variant) || self.trial_of(variant).is_some_and(Result::is_ok);
        self.incidents
            .iter()
            .filter(move |incident| !incident.is_ahead || incident.failure.variant.as_ref().is_none_or(works))
    }

    fn has_chosen(&self, variant: &str) -> bool {
        self.choice.as_ref().is_some_and(|choice| choice.variant == variant)
    }

    fn batches(&self) -> impl Iterator<Item = &Batch> {
        self.rounds.iter().map(|(_, batch, _)| batch)
    }

    pub fn row(&self) -> Row {
        let footprint = self.batches().next().map_or_default(|batch| batch.footprint);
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
                row.notes = self.told_failures().chain(reading.notes.clone()).collect();
                (row.lost_rounds, row.measured) = (self.lost_rounds(), Some(self.measured(reading)));
            }
            Err(failure) => {
                (row.status, row.notes) = (failure.status, vec![failure.reason]);
                row.notes.extend(self.user.as_ref().and_then(|user| advice(user, failure.status)));
            }
        }
        if row.status != Status::Unsupported {
            row.notes.extend(self.notes.clone());
        }
        row
    }

    fn reading(&self) -> Result<Reading, Failure> {
        // A busy GPU must not hide what the driver did.
        let of_the_row = self.incidents.iter().filter(|incident| !incident.is_ahead || incident.strikes > 0);
        let gravest = Failure::gravest(of_the_row.rev().map(|incident| &incident.failure));
        match self.lasting_failure.as_ref().or(gravest.filter(|_| self.rounds.is_empty())) {
            Some(failure) => Err(failure.clone()),
            None => Reading::of(&self.batches().cloned().collect_vec(), self.benchmark.unit),
        }
    }

    /// What went wrong in a row that has a value all the same.
    fn told_failures(&self) -> impl Iterator<Item = String> {
        let faults = self
            .failed_trials()
            .filter(|(_, failure)| failure.status.is_fault() || failure.variant.is_some());
        let of_variants =
            faults.take(TOLD_FAILURES).map(|(variant, failure)| format!("variant {variant}: {failure}"));
        let is_told = |variant: &String| self.trial_of(variant).is_some_and(Result::is_err);
        let others = self
            .incidents
            .iter()
            .filter(move |incident| !incident.failure.variant.as_ref().is_some_and(is_told));
        of_variants.chain(
            others.map(|Incident { round, failure, .. }| format!("in round {round}, {}", failure.reason)),
        )
    }

    fn failed_variants(&self) -> Vec<(String, Status)> {
        // Of a sampled search, one wants to know of the variants that do not fit, too.
        let is_listed = |status: Status| status.is_fault() || !self.benchmark.is_exhaustive;
        // One lost round of the chosen variant may be bad luck.
        let keeps_failing =
            self.blamed_variants().filter(|(variant, _)| self.has_chosen(variant)).count() > 1;
        let blamed = self.blamed_variants().filter(|(variant, _)| keeps_failing || !self.has_chosen(variant));
        let failed = self.failed_trials().chain(blamed).filter(|(_, failure)| is_listed(failure.status));
        failed
            .unique_by(|&(variant, _)| variant)
            .map(|(variant, failure)| (variant.clone(), failure.status))
            .collect()
    }

    fn lost_rounds(&self) -> Vec<(u32, Status)> {
        let failed = self.costly_incidents().map(|incident| (incident.round, incident.failure.status));
        let all = failed.chain(self.missed.iter().map(|&round| (round, Status::NotRun)));
        let lost = all.filter(|(round, _)| self.rounds.iter().all(|kept| kept.0 != *round));
        lost.unique_by(|&(round, _)| round).sorted_by_key(|&(round, _)| round).collect()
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

fn strikes(status: Status) -> usize {
    match status {
        // A hang costs time.
        Status::TimedOut => 2,
        Status::Busy => 0,
        _ => 1,
    }
}

fn advice(user: &UserKernel, status: Status) -> Option<String> {
    match status {
        Status::TimedOut => Some("if a launch just takes this long, raise --timeout".into()),
        Status::WrongResult if !user.checked_against.is_empty() => {
            Some(format!("it was checked against {}", user.checked_against))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::testing::batch;
    use crate::suite::Suite;

    #[test]
    fn a_round_with_less_memory_than_the_first_is_lost() {
        let mut row = RowState::new(Suite::built_in().resolve("global/read").unwrap(), Phase::Main);
        let mut batch = batch("plain", 1.0);
        row.add_round(batch.clone(), None).unwrap();
        (row.round, batch.choice.memory_bytes) = (2, batch.choice.memory_bytes / 2);
        let refusal = row.add_round(batch, None).unwrap_err();
        row.add_failure(refusal);
        assert_eq!(row.row().lost_rounds, [(2, Status::LaunchFailed)]);
        assert!(row.row().reason().contains("no longer grants the memory"));
    }
}
