//! The sides of one piece of hardware, which take turns launch by launch. A device that is compared
//! with nothing is a group by itself.

use std::collections::VecDeque;

use itertools::Itertools;

use super::RunConfig;
use super::cross_check::CrossCheck;
use super::row::{Phase, RowState};
use super::side::{Next, SideRun};
use super::writer::RunWriter;
use crate::files::FileError;
use crate::measure::{Batch, Choice, Failure, Goal, SamplingState};
use crate::sensors::control::Control;
use crate::suite::{Benchmark, family_of};
use crate::threads::on_each;
use crate::worker::{Request, RowId, TemporaryFolder};

/// How often the sides try their disputed variants again.
const SECOND_LOOKS: usize = 3;
/// Starting its workers costs a further round as much as sampling this many rows. With fewer open
/// rows, each gets more samples.
const ROWS_WORTH_A_ROUND: usize = 8;
/// Sides whose best samples lie within this factor need no longer turns.
const AGREEING: f64 = 1.02;

/// All of its sides have the same rows.
pub struct InterleavedGroup<'a> {
    config: &'a RunConfig<'a>,
    pub sides: Vec<SideRun<'a>>,
}

impl<'a> InterleavedGroup<'a> {
    /// The group of the run's targets with these indices.
    pub fn new(config: &'a RunConfig<'a>, records: &[usize], cache: Option<&TemporaryFolder>) -> Self {
        let has_others = config.benchmarks.iter().any(|benchmark| !benchmark.power_hungry);
        // Sides take turns, so a row waits on all of them if any can run it.
        let runs = |benchmark: &Benchmark| {
            records.iter().any(|&record| benchmark.variants(&config.targets[record].device.limits).is_ok())
        };
        let row = |benchmark: Benchmark| {
            let is_deferred = benchmark.power_hungry && has_others && runs(&benchmark);
            RowState::new(benchmark, if is_deferred { Phase::Deferred } else { Phase::Main })
        };
        let side = |&record: &usize| {
            let target = config.targets[record];
            let pool = config.workers(target, records.len(), cache);
            SideRun::new(config, record, pool, config.benchmarks_of(target).into_iter().map(row))
        };
        Self { config, sides: records.iter().map(side).collect() }
    }

    /// The rows that any side wants.
    pub fn rows(&self, is_wanted: impl Fn(&SideRun, &RowState) -> bool) -> Vec<RowId> {
        let ids = self.sides[0].rows.keys();
        ids.filter(|&id| self.sides.iter().any(|side| is_wanted(side, &side.rows[id]))).cloned().collect()
    }

    /// Has the workers of `round` and of the next ones, `rounds` in all, build what these rows need.
    pub fn build_ahead(
        &mut self,
        ids: &[RowId],
        round: u32,
        rounds: u32,
        writer: &RunWriter,
    ) -> Result<(), FileError> {
        let max_workers = self.config.max_workers(self.sides[0].target) as u32;
        let rounds = rounds.min(max_workers);
        // A lone builder gains nothing, unless helpers may join it.
        let builders = if self.sides[0].pool.has_built() { rounds } else { max_workers };
        if builders as usize * self.sides.len() <= 1 {
            return Ok(());
        }
        let failures = on_each(&mut self.sides, |side| side.build_ahead(ids, rounds));
        self.sides
            .iter_mut()
            .zip(failures)
            .try_for_each(|(side, failures)| side.add_build_failures(failures, round, writer))
    }

    /// Itself or, if its sides can open the device only one at a time, a group for each.
    pub fn split_if_exclusive(mut self) -> Vec<Self> {
        let opens = |side: &mut SideRun| {
            let opens = side.pool.activate().is_ok();
            side.pool.pause();
            opens
        };
        if self.sides.len() == 1 || self.sides.iter_mut().all(opens) {
            return vec![self];
        }
        let opens_alone = |side: &mut SideRun| {
            let opens = opens(side);
            side.pool.kill_all();
            opens
        };
        self.sides.iter_mut().for_each(|side| side.pool.kill_all());
        if !self.sides.iter_mut().all(opens_alone) {
            return vec![self];
        }
        self.sides.into_iter().map(|side| Self { config: self.config, sides: vec![side] }).collect()
    }

    /// Measures one round of some rows. `progress` hears of each, and of the share that is done.
    pub fn measure_round(
        &mut self,
        round: u32,
        mut ids: Vec<RowId>,
        control: Option<Control>,
        writer: &mut RunWriter,
        mut progress: impl FnMut(&RowId, f64),
    ) -> Result<(), FileError> {
        self.sides.iter_mut().for_each(|side| side.begin_round(round, &ids));
        let stretch = if round > self.config.rounds { (ROWS_WORTH_A_ROUND / ids.len()).max(1) } else { 1 };
        let mut queue = VecDeque::from(ids.clone());
        while let Some(id) = queue.pop_front() {
            progress(&id, 1.0 - (queue.len() + 1) as f64 / ids.len() as f64);
            let wanting = self.sides.iter_mut().filter(|side| side.wants(&id));
            let mut attempts = wanting.map(|side| Attempt { side, id: &id, failure: None }).collect_vec();
            let collapsed = search(&mut attempts, writer)?;
            let outcomes = sample(&mut attempts, stretch);
            if self.config.launcher.is_stopped() {
                return Ok(());
            }
            let mut next = Next::Continue;
            for (attempt, outcome) in attempts.into_iter().zip(outcomes) {
                next = next.max(attempt.side.add_outcome(&id, outcome, control, writer)?);
            }
            writer.save_summary()?;

            for pinned in collapsed.into_iter().filter_map(|variant| self.pin(&id, variant)).collect_vec() {
                queue.push_front(pinned.clone());
                ids.push(pinned);
            }
            // The rest of a family that has cost a worker waits, so that one bad kernel file cannot get the device given up.
            if next >= Next::NewWorker {
                queue.make_contiguous().sort_by_key(|waiting| family_of(&waiting.0) == family_of(&id.0));
            }
            queue.extend((next == Next::Retry).then_some(id));
        }
        on_each(&mut self.sides, |side| side.end_round(&ids));
        self.sides.iter().try_for_each(|side| side.publish_all(writer))?;
        writer.save_summary()
    }

    /// Gives a variant a row of its own on every side, unless it has one.
    fn pin(&mut self, id: &RowId, Collapsed { variant, choices }: Collapsed) -> Option<RowId> {
        let pinned = RowId::of(&self.sides[0].rows[id].benchmark.pinned(&variant));
        if self.sides[0].rows.contains_key(&pinned) {
            return None;
        }
        for side in &mut self.sides {
            let choice =
                choices.iter().find(|(record, _)| *record == side.record).map(|(_, choice)| choice.clone());
            side.pin(id, &variant).choice = choice;
        }
        Some(pinned)
    }
}

/// One side's part in one round of one row.
struct Attempt<'s, 'a> {
    side: &'s mut SideRun<'a>,
    id: &'s RowId,
    failure: Option<Failure>,
}

impl Attempt<'_, '_> {
    fn row(&self) -> &RowState {
        &self.side.rows[self.id]
    }

    /// Does one step, unless an earlier one has failed, and then gives way to the other sides.
    fn step<T>(&mut self, act: impl FnOnce(&mut SideRun, &RowId) -> Result<T, Failure>) -> Option<T> {
        if self.failure.is_some() {
            return None;
        }
        let outcome = act(self.side, self.id);
        self.side.pool.pause();
        outcome.map_err(|failure| self.failure = Some(failure)).ok()
    }

    /// A step that is one request about the chosen variant.
    fn ask<T: serde::de::DeserializeOwned>(
        &mut self,
        request: impl FnOnce(RowId, Choice) -> Request,
    ) -> Option<T> {
        self.step(|side, id| {
            let choice = side.rows[id].choice.clone().expect("a search comes first");
            side.pool.ask(request(id.clone(), choice))
        })
    }

    /// The last step, which gives the samples.
    fn conclude(&mut self, request: impl FnOnce(RowId, Choice) -> Request) -> Result<Batch, Failure> {
        self.ask(request).ok_or_else(|| self.failure.take().expect("a step has failed"))
    }
}

/// A variant whose speed differs widely between the sides, with each record's way of measuring it.
struct Collapsed {
    variant: String,
    choices: Vec<(usize, Choice)>,
}

/// Searches on the sides that have no variant yet, and holds their results against each other.
fn search(attempts: &mut [Attempt], writer: &mut RunWriter) -> Result<Vec<Collapsed>, FileError> {
    let mut searching = attempts.iter_mut().filter(|attempt| attempt.row().choice.is_none()).collect_vec();
    for attempt in &mut searching {
        attempt.step(|side, id| side.search(id));
    }
    for _ in 0..SECOND_LOOKS {
        let disputed = cross_check(&searching).map_or_default(|check| check.disputed());
        for attempt in searching.iter_mut().filter(|_| !disputed.is_empty()) {
            attempt.step(|side, id| side.reconsider(id, &disputed));
        }
    }
    searching.iter_mut().try_for_each(|attempt| attempt.side.save_trials(attempt.id, writer))?;

    searching.retain(|attempt| attempt.failure.is_none());
    let Some(check) = cross_check(&searching) else { return Ok(Vec::new()) };
    let with_choices = |variant: String| {
        let records = searching.iter().map(|attempt| attempt.side.record);
        Collapsed { choices: records.zip(check.choices_of(&variant)).collect(), variant }
    };
    let (collapsed, choices) = (check.collapsed().into_iter().map(with_choices).collect(), check.choices());
    for (attempt, choice) in searching.into_iter().zip(choices) {
        attempt.side.rows[attempt.id].choice = Some(choice);
    }
    Ok(collapsed)
}

/// The searches that have a winner, if there are two or more.
fn cross_check<'s>(searching: &'s [&mut Attempt]) -> Option<CrossCheck<'s>> {
    let rows = searching.iter().filter(|attempt| attempt.failure.is_none()).map(|attempt| attempt.row());
    let searches = rows.filter_map(|row| Some((&row.trials[..], row.choice.as_ref()?))).collect_vec();
    let compares_all_variants = searching.first()?.row().benchmark.is_exhaustive;
    (searches.len() > 1).then_some(CrossCheck { searches, compares_all_variants })
}

/// Each side's samples of one round. Several sides take turns, so that whatever the machine does meanwhile
/// falls on all of them alike.
fn sample(attempts: &mut [Attempt], stretch: usize) -> Vec<Result<Batch, Failure>> {
    if let [only] = attempts {
        return vec![only.conclude(|row, choice| Request::Measure { row, choice, goal: Goal::Round })];
    }
    let mut turns = attempts.iter_mut().map(|attempt| (attempt, SamplingState::NeedsMore)).collect_vec();
    fastrand::shuffle(&mut turns);
    let mut is_cold = false;
    for (attempt, _) in &mut turns {
        is_cold |= attempt.ask(|row, choice| Request::Start { row, choice }).unwrap_or(false);
    }
    let mut best_speeds = Vec::<f64>::new();
    while turns.iter().any(|(_, state)| *state == SamplingState::NeedsMore) {
        let range = best_speeds.drain(..).minmax().into_option();
        let sides_differ = range.is_some_and(|(slowest, fastest)| fastest > AGREEING * slowest);
        for (attempt, state) in turns.iter_mut().filter(|(_, state)| *state != SamplingState::Done) {
            let sampled: Option<(SamplingState, f64)> =
                attempt.ask(|_, _| Request::Sample { warm_up: is_cold, stretch, sides_differ });
            is_cold &= sampled.is_none();
            *state = sampled.map_or(SamplingState::Done, |(state, _)| state);
            best_speeds.extend(sampled.map(|(_, speed)| speed));
        }
    }
    attempts.iter_mut().map(|attempt| attempt.conclude(|_, _| Request::Finish)).collect()
}
