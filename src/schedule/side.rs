//! One device under one side: its rows, its workers and its sensors.

use indexmap::IndexMap;

use super::RunConfig;
use super::monitor::SensorMonitor;
use super::row::{Phase, RowState};
use super::search::{Search, build_jobs};
use super::user_kernel::{self, Peaks};
use super::writer::RunWriter;
use crate::drivers::Target;
use crate::files::FileError;
use crate::measure::{Batch, Failure, Status};
use crate::sensors::control::Control;
use crate::worker::{BuildFailure, BuildJob, RowId, WorkerPool};

/// A device sits out the rest of a round after this many lost workers running.
const PATIENCE: usize = 4;

/// What follows from the outcome of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Next {
    /// The same worker goes on.
    Continue,
    /// A new worker goes on.
    NewWorker,
    /// A new worker goes on, and this row gets a second try in this round.
    Retry,
}

pub struct SideRun<'a> {
    config: &'a RunConfig<'a>,
    /// Its index among the run's records.
    pub record: usize,
    pub target: &'a Target,
    pub rows: IndexMap<RowId, RowState>,
    pub pool: WorkerPool<'a>,
    pub monitor: SensorMonitor,
    peaks: Peaks,
    /// What happened outside any row to the workers of coming rounds, with those rounds.
    failures_to_come: Vec<(u32, Failure)>,
    /// The workers lost since the last value of this round.
    lost_workers: usize,
    has_a_value_in_round: bool,
    is_given_up: bool,
}

impl<'a> SideRun<'a> {
    pub fn new(
        config: &'a RunConfig<'a>,
        record: usize,
        pool: WorkerPool<'a>,
        rows: impl Iterator<Item = RowState>,
    ) -> Self {
        let target = config.targets[record];
        Self {
            config,
            record,
            target,
            rows: rows.map(|row| (RowId::of(&row.benchmark), row)).collect(),
            pool,
            monitor: SensorMonitor::new(&target.device, &config.inventory.host),
            peaks: Peaks::new(),
            failures_to_come: Vec::new(),
            lost_workers: 0,
            has_a_value_in_round: false,
            is_given_up: false,
        }
    }

    /// Has a worker for each of the next `rounds` build what these rows need.
    pub fn build_ahead(&mut self, ids: &[RowId], rounds: u32) -> Vec<BuildFailure> {
        if self.is_given_up || !self.pool.may_build_ahead() {
            return Vec::new();
        }
        let mut rows: Vec<_> = ids.iter().map(|id| &self.rows[id]).filter(|row| row.is_open()).collect();
        // Matrix kernels take ten times as long to compile as others, and must not start last.
        rows.sort_by_key(|row| !row.benchmark.power_hungry);
        let jobs = rows.into_iter().flat_map(|row| build_jobs(self.config, self.target, row)).collect();
        // Processors' drivers compile a kernel for its group size, at the first launch.
        let launch_once = self.target.device.limits.is_cpu();
        self.pool.build_ahead(jobs, rounds, self.config.max_workers(self.target), launch_once)
    }

    /// Charges each failure to the row that was being built, and to the round that its worker was meant for.
    pub fn add_build_failures(
        &mut self,
        failures: Vec<BuildFailure>,
        round: u32,
        writer: &RunWriter,
    ) -> Result<(), FileError> {
        for BuildFailure { job, mut failure, rounds_ahead } in failures {
            // The variant's own turn will find that again.
            if failure.status == Status::Unsupported && failure.variant.is_none() {
                continue;
            }
            // Further rounds may never come.
            let round = (round + rounds_ahead).min(round.max(self.config.rounds));
            let Some(BuildJob { row, variant }) = job else {
                self.failures_to_come.push((round, failure));
                continue;
            };
            let row = &mut self.rows[&row];
            writer.save_build_log(self.record, &row.benchmark, &mut failure)?;
            if failure.status == Status::BuildFailed {
                failure.variant = Some(variant);
            }
            row.add_build_failure(round, failure);
        }
        writer.save_output(self.record, &self.pool.take_output())
    }

    /// Begins a round of these rows. If its worker has failed already, that falls on the first row that works,
    /// as it would have in the round itself. Before any does, all rows tell of it.
    pub fn begin_round(&mut self, round: u32, ids: &[RowId]) {
        for (_, failure) in self.failures_to_come.extract_if(.., |(meant_for, _)| *meant_for <= round) {
            match ids.iter().find(|&id| self.rows[id].choice.is_some() && self.rows[id].is_open()) {
                Some(id) => self.rows[id].add_build_failure(round, failure),
                None => self.rows.values_mut().for_each(|row| row.notes.push(failure.reason.clone())),
            }
        }
        self.rows.values_mut().for_each(|row| row.round = round);
        (self.lost_workers, self.has_a_value_in_round) = (0, false);
    }

    /// Whether a row should be measured now.
    pub fn wants(&self, id: &RowId) -> bool {
        !self.is_given_up && self.lost_workers < PATIENCE && self.rows[id].is_due()
    }

    pub fn search(&mut self, id: &RowId) -> Result<(), Failure> {
        let row = &mut self.rows[id];
        let searched = Search::new(self.config, self.target, &mut self.pool, row).run(self.config.quick);
        user_kernel::describe(self.config, self.target, &mut self.pool, &mut self.peaks, row);
        searched
    }

    pub fn reconsider(&mut self, id: &RowId, variants: &[String]) -> Result<(), Failure> {
        Search::new(self.config, self.target, &mut self.pool, &mut self.rows[id]).reconsider(variants)
    }

    /// Saves the pilots of a row's search as round 0, and the logs of the variants that did not build.
    pub fn save_trials(&mut self, id: &RowId, writer: &mut RunWriter) -> Result<(), FileError> {
        let RowState { benchmark, trials, .. } = &mut self.rows[id];
        trials.iter_mut().try_for_each(|trial| match &mut trial.outcome {
            Ok(pilots) => writer.save_samples(self.record, benchmark, 0, pilots),
            Err(failure) => writer.save_build_log(self.record, benchmark, failure),
        })
    }

    /// Takes the outcome of a row in this round.
    pub fn add_outcome(
        &mut self,
        id: &RowId,
        mut outcome: Result<Batch, Failure>,
        control: Option<Control>,
        writer: &mut RunWriter,
    ) -> Result<Next, FileError> {
        let row = &mut self.rows[id];
        match &mut outcome {
            Ok(batch) => {
                self.monitor.after_sampling(&id.0, row.round, &mut writer.records[self.record]);
                writer.save_samples(self.record, &row.benchmark, row.round, batch)?;
            }
            Err(failure) => writer.save_build_log(self.record, &row.benchmark, failure)?,
        }
        let is_first_try = row.is_fresh();
        let next = match outcome.and_then(|batch| row.add_round(batch, control)) {
            Ok(()) => {
                (self.lost_workers, self.has_a_value_in_round) = (0, true);
                Next::Continue
            }
            Err(failure) if !row.add_failure(failure.clone()) || failure.status == Status::Busy => {
                Next::Continue
            }
            Err(_) => {
                self.lost_workers += 1;
                self.pool.kill_active();
                if is_first_try { Next::Retry } else { Next::NewWorker }
            }
        };
        self.publish([id], writer).map(|()| next)
    }

    /// Ends a round that was meant for these rows, and its worker.
    pub fn end_round(&mut self, ids: &[RowId]) {
        let sat_out = self.lost_workers >= PATIENCE;
        self.is_given_up |= sat_out && !self.has_a_value_in_round;
        let what = if self.is_given_up { "the device was given up in" } else { "it was left out of" };
        for id in ids {
            let row = &mut self.rows[id];
            if sat_out && row.is_due() {
                row.notes.push(format!("{what} round {}, after {PATIENCE} failures running", row.round));
            }
            row.end_round();
        }
        if let Some(failure) = self.pool.end_round().err().filter(|failure| failure.status != Status::NotRun)
        {
            self.rows.values_mut().for_each(|row| row.notes.push(failure.reason.clone()));
        }
    }

    pub fn publish_all(&self, writer: &mut RunWriter) -> Result<(), FileError> {
        self.publish(self.rows.keys(), writer)
    }

    /// Hands the writer these rows as they stand, and what the driver has printed.
    fn publish<'i>(
        &self,
        ids: impl IntoIterator<Item = &'i RowId>,
        writer: &mut RunWriter,
    ) -> Result<(), FileError> {
        for id in ids {
            let checked = self.monitor.check_against_limits(self.rows[id].row(), self.pool.probe.as_ref());
            writer.set_row(self.record, checked);
        }
        writer.save_output(self.record, &self.pool.take_output())
    }

    /// Adds a row for one variant of another, with the same rounds.
    pub fn pin(&mut self, id: &RowId, variant: &str) -> &mut RowState {
        let RowState { benchmark, phase, round, .. } = &self.rows[id];
        let (mut pinned, round) = (RowState::new(benchmark.pinned(variant), *phase), *round);
        pinned.round = round;
        self.rows.entry(RowId::of(&pinned.benchmark)).or_insert(pinned)
    }

    pub fn has_rows_in(&self, phase: Phase) -> bool {
        self.rows.values().any(|row| row.phase == phase)
    }
}
