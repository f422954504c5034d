//! A run: rounds in which the devices take turns, and more of them while a comparison is open.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use super::agreement::compare_outputs;
use super::budget::Budget;
use super::group::InterleavedGroup;
use super::row::{Phase, RowState};
use super::side::SideRun;
use super::writer::RunWriter;
use super::{FurtherRounds, RunConfig};
use crate::analysis::compare::{OpenRow, open_rows};
use crate::drivers::Target;
use crate::files::FileError;
use crate::results::Record;
use crate::sensors::control::ControlLoops;
use crate::worker::RowId;

const MOST_ROUNDS: u32 = 100;

/// Where a run stands.
pub struct Progress<'a> {
    /// The share of the planned rounds that is done, from 0 to 1.
    pub done: f64,
    /// The round, from 1.
    pub round: u32,
    pub device: &'a str,
    /// While kernels are built ahead there is none.
    pub benchmark: Option<&'a str>,
}

struct Run<'a, P> {
    config: &'a RunConfig<'a>,
    groups: Vec<InterleavedGroup<'a>>,
    writer: RunWriter,
    control: Option<ControlLoops>,
    /// The rows that further rounds are for, by their record and id.
    open: HashSet<(usize, String)>,
    /// The records and rows whose right outputs have been held against those of the others.
    compared: HashSet<(usize, RowId)>,
    progress: P,
}

/// Measures until the last round is over or the launcher is stopped, and saves the run in `folder`
/// as it goes. It fails only if saving does.
pub fn run(
    config: &RunConfig,
    folder: &Path,
    progress: impl FnMut(Progress),
) -> Result<Vec<Record>, FileError> {
    let (start, cache) = (Instant::now(), config.cache_folder()?);
    let group = |records: Vec<usize>| InterleavedGroup::new(config, &records, cache.as_ref());
    let groups: Vec<_> = counterparts(&config.targets).into_iter().map(group).collect();
    let further_rounds = config.further_rounds.filter(|_| groups.iter().any(|group| group.sides.len() > 1));
    let writer = RunWriter::create(config, further_rounds.is_some(), folder)?;
    let mut run = Run {
        config,
        groups,
        writer,
        control: None,
        open: HashSet::new(),
        compared: HashSet::new(),
        progress,
    };

    (1..=config.rounds).try_for_each(|round| run.round(Phase::Main, round))?;
    run.sides().for_each(|side| side.pool.reuse_workers());
    (1..=config.rounds).try_for_each(|round| run.round(Phase::Deferred, round))?;
    if let Some(further_rounds) = further_rounds {
        run.further_rounds(further_rounds, start.elapsed())?;
    }
    run.writer.finish(!config.launcher.is_stopped())
}

impl<'a, P: FnMut(Progress)> Run<'a, P> {
    fn sides(&mut self) -> impl Iterator<Item = &mut SideRun<'a>> {
        self.groups.iter_mut().flat_map(|group| &mut group.sides)
    }

    /// Gives the rows that are not settled one round after another, when the planned ones have taken `spent`.
    fn further_rounds(
        &mut self,
        FurtherRounds { threshold, budget: time }: FurtherRounds,
        spent: Duration,
    ) -> Result<(), FileError> {
        let RunConfig { rounds, launcher, .. } = self.config;
        let mut open = open_rows(&self.writer.records, threshold);
        let rows: usize = self.writer.records.iter().map(|record| record.rows.len()).sum();
        let likely = (spent / *rounds).mul_f64(open.len() as f64 / rows as f64);
        let mut budget = time.map_or(Budget::usual(spent), |time| Budget::of(time, likely));
        for round in rounds + 1..=MOST_ROUNDS {
            // Time that the user has set aside is spent on any open row.
            let is_worth_it = |row: &OpenRow| {
                time.is_some() || row.rounds_needed.is_none_or(|needed| budget.may_settle(round - 1, needed))
            };
            if !open.iter().any(is_worth_it) || !budget.has_room() || launcher.is_stopped() {
                break;
            }
            let start = Instant::now();
            self.open = open.into_iter().map(|row| (row.record, row.benchmark)).collect();
            self.round(Phase::Further, round)?;
            open = open_rows(&self.writer.records, threshold);
            budget.spend(start.elapsed());
        }
        Ok(())
    }

    fn round(&mut self, phase: Phase, round: u32) -> Result<(), FileError> {
        self.build_ahead(phase, round)?;
        if (phase, round) == (Phase::Main, 1) {
            self.sides().for_each(|side| side.monitor.wait_for_sensors());
            self.allow_for_exclusive_cards();
        }
        let Self { config, groups, writer, control, open, compared, progress } = self;
        // A fixed order would always favour the same device.
        fastrand::shuffle(groups);
        let count = groups.len() as f64;
        for (group, earlier) in groups.iter_mut().zip(0..).take_while(|_| !config.launcher.is_stopped()) {
            let (device, ids) =
                (&group.sides[0].target.device, group.rows(|side, row| takes_part(side, row, phase, open)));
            if ids.is_empty() {
                continue;
            }
            let control = device
                .limits
                .is_cpu()
                .then(|| control.get_or_insert_with(|| ControlLoops::new(&config.inventory.host)).measure());
            group.measure_round(round, ids, control, writer, |id, share| {
                let done = done(config, phase, round, (f64::from(earlier) + share) / count);
                progress(Progress { done, round, device: &device.identity.device, benchmark: Some(&id.0) });
            })?;
        }
        let mut sides: Vec<_> = groups.iter_mut().flat_map(|group| &mut group.sides).collect();
        if compare_outputs(&mut sides, compared) {
            sides.iter().try_for_each(|side| side.publish_all(writer))?;
            writer.save_summary()?;
        }
        Ok(())
    }

    /// Builds on all devices before any is timed, in the workers that the remaining rounds need anyway.
    fn build_ahead(&mut self, phase: Phase, round: u32) -> Result<(), FileError> {
        let Self { config, groups, writer, open, progress, .. } = self;
        // Nobody knows how many further rounds there will be, so as many are expected as there have been.
        let remaining_rounds =
            if phase == Phase::Further { round - config.rounds } else { config.rounds + 1 - round };
        for group in groups.iter_mut().take_while(|_| !config.launcher.is_stopped()) {
            let device = &group.sides[0].target.device.identity.device;
            progress(Progress { done: done(config, phase, round, 0.0), round, device, benchmark: None });
            let ids = group.rows(|side, row| phase == Phase::Main || takes_part(side, row, phase, open));
            group.build_ahead(&ids, round, remaining_rounds, writer)?;
            if (phase, round) == (Phase::Main, 1) && group.sides[0].has_rows_in(Phase::Deferred) {
                group.sides.iter_mut().for_each(|side| side.pool.keep_workers(remaining_rounds as usize));
            }
        }
        Ok(())
    }

    /// Sees to it that no worker waits on a GPU that admits only one process at a time.
    fn allow_for_exclusive_cards(&mut self) {
        // Two drivers may list the same card, so one group's workers can lock out another's.
        if self.groups.len() > 1 && self.sides().any(|side| side.pool.is_exclusive) {
            for side in self.sides() {
                side.pool.kill_all();
                side.pool.is_exclusive = true;
            }
        }
        self.groups = self.groups.drain(..).flat_map(InterleavedGroup::split_if_exclusive).collect();
    }
}

fn takes_part(side: &SideRun, row: &RowState, phase: Phase, open: &HashSet<(usize, String)>) -> bool {
    if phase == Phase::Further {
        open.contains(&(side.record, row.benchmark.id.clone()))
    } else {
        row.phase == phase
    }
}

/// The share of the run that is done, when this `share` of a round is.
fn done(config: &RunConfig, phase: Phase, round: u32, share: f64) -> f64 {
    if phase == Phase::Main { (f64::from(round - 1) + share) / f64::from(config.rounds) } else { 1.0 }
}

/// The indices of the targets that take turns: one piece of hardware under each side.
fn counterparts(targets: &[&Target]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (index, target) in targets.iter().enumerate() {
        match groups
            .iter_mut()
            .find(|group| group.iter().all(|&other| target.is_counterpart_of(targets[other])))
        {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
    }
    groups
}
