//! A heat: the sides of one piece of hardware, which take turns launch by launch. A device that is
//! compared with nothing is a heat by itself.

use std::path::Path;
use std::thread;

use itertools::Itertools;

use super::RunConfig;
use super::cross_check::CrossCheck;
use super::device::{Agenda, DeviceState, Next};
use super::row::RowState;
use super::search::Tuner;
use super::writer::RunWriter;
use crate::drivers::Target;
use crate::measure::{Batch, Hint, SamplingState, Status};
use crate::results::FileError;
use crate::sensors::control::Control;
use crate::suite::Benchmark;
use crate::worker::{BuildJob, Worker, WorkerError, WorkerPool};

/// How often the sides try their disputed variants again.
const SECOND_LOOKS: usize = 3;
/// Starting its workers costs a further round as much as sampling this many rows. With fewer open
/// rows, each takes longer turns.
const ROWS_WORTH_A_ROUND: usize = 8;

/// One side in a heat. All of them have the same rows at the same places.
struct SideRun<'a> {
    /// Its place among the run's records.
    index: usize,
    target: &'a Target,
    lane: DeviceState,
    pool: WorkerPool<'a>,
    /// While a row is being measured: nothing if this side takes no part, else how it is going.
    turn: Option<Result<(), WorkerError>>,
}

impl SideRun<'_> {
    fn takes_part(&self) -> bool {
        matches!(self.turn, Some(Ok(())))
    }

    /// Does one step of a row, unless an earlier one has failed, and then gives way to the others.
    fn step<T>(
        &mut self,
        place: usize,
        act: impl FnOnce(&mut Worker, &mut RowState) -> Result<T, WorkerError>,
    ) -> Option<T> {
        if !self.takes_part() {
            return None;
        }
        let outcome = self.pool.worker().and_then(|worker| act(worker, &mut self.lane.tasks[place]));
        self.pool.rest();
        outcome.map_err(|loss| self.turn = Some(Err(loss))).ok()
    }

    /// Tells a row that has a failure which of its variants have never run on such hardware.
    fn note_untried(&mut self, place: usize, outcome: &Result<Batch, WorkerError>) {
        let task = &mut self.lane.tasks[place];
        let has_failure = outcome.is_err() || task.trials.iter().any(|trial| trial.outcome.is_err());
        if has_failure && task.benchmark.user.is_none() {
            task.untried = task.benchmark.untried(&self.target.device.limits);
        }
    }

    fn search(&mut self, place: usize, config: &RunConfig) {
        let task = &mut self.lane.tasks[place];
        if task.benchmark.user.is_some() {
            self.turn = Some(Tuner::new(config, self.target, &mut self.pool, task).search());
            return self.pool.rest();
        }
        let hint = hint(task, self.target, config);
        task.trials.clear();
        self.step(place, |worker, task| task.adopt(worker.search(&task.benchmark, hint)?));
    }
}

pub struct InterleavedGroup<'a> {
    config: &'a RunConfig<'a>,
    sides: Vec<SideRun<'a>>,
}

impl<'a> InterleavedGroup<'a> {
    /// A heat of the run's devices at these places. The answers of users' kernels go in `shelf`.
    pub fn new(config: &'a RunConfig<'a>, indices: &[usize], shelf: &Path) -> Self {
        let side_run = |&index: &usize| {
            let target = config.targets[index];
            let mut pool = target.workers(config.launcher, &config.inventory.host);
            pool.share_memory(indices.len());
            let benchmarks = config.benchmarks_of(target);
            pool.send_kernels(&benchmarks, config.shelf_of(target, shelf));
            SideRun { index, target, lane: DeviceState::new(&benchmarks), pool, turn: None }
        };
        Self { config, sides: indices.iter().map(side_run).collect() }
    }

    pub fn target(&self) -> &'a Target {
        self.sides[0].target
    }

    /// The places of the rows that `wanted` names for any of its records.
    pub fn places(&self, wanted: impl Fn(usize, &str) -> bool) -> Vec<usize> {
        let is_wanted =
            |task: &RowState| self.sides.iter().any(|side_run| wanted(side_run.index, &task.benchmark.id));
        self.sides[0].lane.tasks.iter().positions(is_wanted).collect()
    }

    /// Has the workers of up to `rounds` rounds build what the rows at `places` need, all at once.
    pub fn build_ahead(&mut self, places: &[usize], rounds: usize) {
        let (config, most) = (self.config, self.config.builders(self.target()));
        let workers = most.min(rounds);
        // A lone builder gains nothing, unless helpers may join it.
        let at_once = if self.sides[0].pool.has_built() { workers } else { most };
        if at_once * self.sides.len() <= 1 {
            return;
        }
        thread::scope(|scope| {
            for SideRun { target, lane, pool, .. } in &mut self.sides {
                let open = places.iter().map(|&place| &lane.tasks[place]).filter(|task| task.is_open());
                // Matrix kernels take ten times as long to compile as others, and must not start last.
                let open = open.sorted_by_key(|task| !task.benchmark.power_hungry);
                let orders = open.flat_map(|task| orders(task, target, config)).collect_vec();
                let recruits = pool.recruit(if orders.is_empty() { 0 } else { workers });
                scope.spawn(move || pool.build_ahead(recruits, &orders, most));
            }
        });
    }

    /// The workers of each side.
    pub fn crews(&mut self) -> impl Iterator<Item = &mut WorkerPool<'a>> {
        self.sides.iter_mut().map(|side_run| &mut side_run.pool)
    }

    /// Rearranges `heats` so that no worker waits on a card that admits only one process at a time.
    pub fn allow_for_exclusive_cards(heats: &mut Vec<Self>) {
        // Two drivers may list the same card, so one heat's workers can lock out another's.
        if heats.len() > 1 && heats.iter_mut().flat_map(Self::crews).any(|pool| pool.has_failed_ahead()) {
            heats.iter_mut().flat_map(Self::crews).for_each(WorkerPool::stop_building_ahead);
        }
        *heats = heats.drain(..).flat_map(Self::split_if_exclusive).collect();
    }

    /// Itself or, if its sides can open the device only one at a time, a heat for each.
    fn split_if_exclusive(mut self) -> Vec<Self> {
        let opens = |side_run: &mut SideRun| {
            let opens = side_run.pool.worker().is_ok();
            side_run.pool.rest();
            opens
        };
        if self.sides.len() == 1 || self.sides.iter_mut().all(opens) {
            return vec![self];
        }
        let opens_alone = |side_run: &mut SideRun| {
            let opens = opens(side_run);
            side_run.pool.kill_all();
            opens
        };
        self.sides.iter_mut().for_each(|side_run| side_run.pool.kill_all());
        if !self.sides.iter_mut().all(opens_alone) {
            return vec![self];
        }
        self.sides.into_iter().map(|side_run| Self { config: self.config, sides: vec![side_run] }).collect()
    }

    /// Measures one round of the rows at `places`. `progress` hears of each, and of the share that
    /// is done.
    pub fn measure_round(
        &mut self,
        round: u32,
        mut places: Vec<usize>,
        control: Option<Control>,
        writer: &mut RunWriter,
        mut progress: impl FnMut(&Benchmark, f64),
    ) -> Result<(), FileError> {
        self.sides.iter_mut().for_each(|side_run| side_run.lane.begin_round(round));
        let is_further = round > self.config.rounds;
        let stretch = if is_further { (ROWS_WORTH_A_ROUND / places.len()).max(1) } else { 1 };
        let mut agenda = Agenda(places.clone().into());
        while let Some(place) = agenda.0.pop_front() {
            let benchmark = self.sides[0].lane.tasks[place].benchmark.clone();
            progress(&benchmark, 1.0 - (agenda.0.len() + 1) as f64 / places.len() as f64);
            self.sides
                .iter_mut()
                .for_each(|side_run| side_run.turn = side_run.lane.wants(place).then_some(Ok(())));
            for added in self.search(place, writer)? {
                agenda.0.push_front(added);
                places.push(added);
            }
            let batches = self.sample(place, stretch);
            if self.config.launcher.is_stopped() {
                return Ok(());
            }
            for (side_run, batch) in self.sides.iter_mut().zip(batches) {
                let Some(turn) = side_run.turn.take() else { continue };
                let mut outcome = turn.map(|()| batch.expect("a side that has not failed has samples"));
                match &mut outcome {
                    Ok(batch) => writer.samples(side_run.index, &benchmark, round, batch)?,
                    Err(loss) => writer.build_log(side_run.index, &benchmark, &mut loss.failure)?,
                }
                side_run.note_untried(place, &outcome);
                let next = side_run.lane.record(place, outcome, control);
                if next != Next::Continue {
                    side_run.pool.kill_active();
                }
                agenda.follow(next, place, &side_run.lane);
                writer.output(side_run.index, &side_run.pool.take_output())?;
                writer.monitors[side_run.index].learn(side_run.pool.probe.as_ref());
                writer.set_row(side_run.index, side_run.lane.tasks[place].row());
            }
            writer.save()?;
        }
        self.end_round(&places, writer)
    }

    fn end_round(&mut self, places: &[usize], writer: &mut RunWriter) -> Result<(), FileError> {
        let closed = thread::scope(|scope| {
            let threads =
                self.sides.iter_mut().map(|SideRun { pool, .. }| scope.spawn(|| pool.close())).collect_vec();
            threads.into_iter().map(|thread| thread.join().expect("closing does not panic")).collect_vec()
        });
        for (SideRun { index, lane, pool, .. }, closed) in self.sides.iter_mut().zip(closed) {
            lane.end_round(places);
            if let Some(loss) = closed.err().filter(|loss| loss.failure.status != Status::NotRun) {
                lane.note(&loss.failure.reason);
            }
            writer.output(*index, &pool.take_output())?;
            lane.rows().into_iter().for_each(|row| writer.set_row(*index, row));
        }
        writer.save()
    }

    /// Searches on the sides that have no variant yet, and gives the places of the rows that this adds.
    fn search(&mut self, place: usize, writer: &mut RunWriter) -> Result<Vec<usize>, FileError> {
        let config = self.config;
        let mut searched = Vec::new();
        for (side, side_run) in self.sides.iter_mut().enumerate() {
            if side_run.takes_part() && side_run.lane.tasks[place].choice.is_none() {
                side_run.search(place, config);
                searched.push(side);
            }
        }
        let added = if searched.len() > 1 { self.settle_contest(place, &searched) } else { Vec::new() };
        for side in searched {
            let SideRun { index, lane, .. } = &mut self.sides[side];
            let RowState { benchmark, trials, .. } = &mut lane.tasks[place];
            for trial in trials {
                match &mut trial.outcome {
                    Ok(pilots) => writer.samples(*index, benchmark, 0, pilots)?,
                    Err(failure) => writer.build_log(*index, benchmark, failure)?,
                }
            }
        }
        Ok(added)
    }

    /// The searches of those `sides` that have a winner, if that is two or more.
    fn contest(&self, place: usize, sides: &[usize]) -> Option<(Vec<usize>, CrossCheck<'_>)> {
        let search = |&side: &usize| {
            let task = &self.sides[side].lane.tasks[place];
            let winner = task.choice.as_ref().filter(|_| self.sides[side].takes_part())?;
            Some((side, (&task.trials[..], winner)))
        };
        let (sides, searches): (Vec<_>, Vec<_>) = sides.iter().filter_map(search).unzip();
        (sides.len() > 1).then_some((sides, CrossCheck(searches)))
    }

    /// Has the sides try each other's winners, and adds a row for each variant that has collapsed.
    fn settle_contest(&mut self, place: usize, sides: &[usize]) -> Vec<usize> {
        // Of a user's many variants, some always differ. The row is about the best.
        let is_own = self.sides[0].lane.tasks[place].benchmark.user.is_some();
        for _ in 0..SECOND_LOOKS {
            let disputed = |(_, contest): (_, CrossCheck)| {
                if is_own { contest.rival_winners() } else { contest.disputed() }
            };
            let disputed = self.contest(place, sides).map(disputed).unwrap_or_default();
            for &side in sides.iter().filter(|_| !disputed.is_empty()) {
                self.sides[side].step(place, |worker, task| {
                    task.adopt(worker.reconsider(&task.benchmark, task.trials.clone(), disputed.clone())?)
                });
            }
        }
        let Some((sides, contest)) = self.contest(place, sides) else { return Vec::new() };
        let mut choices = vec![(place, contest.choices())];
        let benchmark = self.sides[0].lane.tasks[place].benchmark.clone();
        let rows = self.sides[0].lane.tasks.iter().map(|task| &task.benchmark.id).collect_vec();
        let mut collapsed = contest.collapsed();
        collapsed.retain(|variant| !is_own && !rows.contains(&&benchmark.pinned(variant).id));
        choices.extend((rows.len()..).zip(collapsed.iter().map(|variant| contest.choices_of(variant))));

        for side_run in &mut self.sides {
            side_run
                .lane
                .tasks
                .extend(collapsed.iter().map(|variant| RowState::new(benchmark.pinned(variant))));
        }
        for (place, choices) in &choices {
            for (&side, choice) in sides.iter().zip(choices) {
                self.sides[side].lane.tasks[*place].choice = Some(choice.clone());
            }
        }
        choices[1..].iter().map(|&(place, _)| place).collect()
    }

    /// Each side's samples of one round. The sides take turns, so that whatever the machine does
    /// meanwhile falls on all of them alike.
    fn sample(&mut self, place: usize, stretch: usize) -> Vec<Option<Batch>> {
        let chosen = |task: &RowState| task.choice.clone().expect("a search comes first");
        if let [only] = &mut self.sides[..] {
            return vec![
                only.step(place, |worker, task| worker.measure(&task.benchmark, &chosen(task), None)),
            ];
        }
        let mut needs = vec![None; self.sides.len()];
        let mut order = (0..self.sides.len()).collect_vec();
        fastrand::shuffle(&mut order);
        for &side in &order {
            let started =
                self.sides[side].step(place, |worker, task| worker.start(&task.benchmark, &chosen(task)));
            needs[side] = started.map(|()| SamplingState::More);
        }
        while needs.contains(&Some(SamplingState::More)) {
            for &side in &order {
                if needs[side] != Some(SamplingState::Done) {
                    needs[side] = self.sides[side].step(place, |worker, _| worker.sample(stretch));
                }
            }
        }
        self.sides.iter_mut().map(|side_run| side_run.step(place, |worker, _| worker.finish())).collect()
    }
}

fn hint(task: &RowState, target: &Target, config: &RunConfig) -> Hint {
    let known = config.tuning.hint(&task.benchmark, &target.device);
    let avoid = task.fatal_variants().map(|(variant, _)| variant.clone()).collect();
    Hint { trusted: known.trusted && config.quick, avoid, ..known }
}

/// The variants that a row's next round will need.
fn orders(task: &RowState, target: &Target, config: &RunConfig) -> Vec<BuildJob> {
    let variants = match &task.choice {
        Some(choice) => vec![choice.variant.clone()],
        // Its search builds as it goes. One order gets the workers started.
        None if task.benchmark.user.is_some() => {
            task.benchmark.variants(&target.device.limits).into_iter().flatten().take(1).collect()
        }
        None => match hint(task, target, config) {
            Hint { first: Some(first), trusted: true, .. } => vec![first],
            Hint { avoid, .. } => {
                let all = task.benchmark.variants(&target.device.limits).unwrap_or_default();
                all.into_iter().filter(|variant| !avoid.contains(variant)).collect()
            }
        },
    };
    variants.into_iter().map(|variant| (task.benchmark.id.clone(), variant)).collect()
}
