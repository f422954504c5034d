//! A heat: the sides of one piece of hardware, which take turns launch by launch. A device that is
//! compared with nothing is a heat by itself.

use std::path::Path;
use std::thread;

use itertools::Itertools;

use super::contest::Contest;
use super::control::Control;
use super::crew::Crew;
use super::journal::Journal;
use super::lane::{Agenda, Lane, Next};
use super::site::Order;
use super::task::Task;
use super::tuner::Tuner;
use super::{Settings, Target, Worker, WorkerError};
use crate::measure::{Batch, Hint, Need, Status};
use crate::results::FileError;
use crate::suite::Benchmark;

/// How often the sides try their disputed variants again.
const SECOND_LOOKS: usize = 3;
/// Starting its workers costs a further round as much as sampling this many rows. With fewer open
/// rows, each takes longer turns.
const ROWS_WORTH_A_ROUND: usize = 8;

/// One side in a heat. All of them have the same rows at the same places.
struct Entrant<'a> {
    /// Its place among the run's records.
    index: usize,
    target: &'a Target,
    lane: Lane,
    crew: Crew<'a>,
    /// While a row is being measured: nothing if this side takes no part, else how it is going.
    turn: Option<Result<(), WorkerError>>,
}

impl Entrant<'_> {
    fn takes_part(&self) -> bool {
        matches!(self.turn, Some(Ok(())))
    }

    /// Does one step of a row, unless an earlier one has failed, and then gives way to the others.
    fn step<T>(
        &mut self,
        place: usize,
        act: impl FnOnce(&mut Worker, &mut Task) -> Result<T, WorkerError>,
    ) -> Option<T> {
        if !self.takes_part() {
            return None;
        }
        let outcome = self.crew.worker().and_then(|worker| act(worker, &mut self.lane.tasks[place]));
        self.crew.rest();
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

    fn search(&mut self, place: usize, settings: &Settings) {
        let task = &mut self.lane.tasks[place];
        if task.benchmark.user.is_some() {
            self.turn = Some(Tuner::new(settings, self.target, &mut self.crew, task).search());
            return self.crew.rest();
        }
        let hint = hint(task, self.target, settings);
        task.trials.clear();
        self.step(place, |worker, task| task.adopt(worker.search(&task.benchmark, hint)?));
    }
}

pub struct Heat<'a> {
    settings: &'a Settings<'a>,
    entrants: Vec<Entrant<'a>>,
}

impl<'a> Heat<'a> {
    /// A heat of the run's devices at these places. The answers of users' kernels go in `shelf`.
    pub fn new(settings: &'a Settings<'a>, indices: &[usize], shelf: &Path) -> Self {
        let entrant = |&index: &usize| {
            let target = settings.targets[index];
            let mut crew = Crew::new(settings.launcher, target, &settings.inventory.host);
            crew.share_memory(indices.len());
            let benchmarks = settings.benchmarks_of(target);
            crew.teach(&benchmarks, settings.shelf_of(target, shelf));
            Entrant { index, target, lane: Lane::new(&benchmarks), crew, turn: None }
        };
        Self { settings, entrants: indices.iter().map(entrant).collect() }
    }

    pub fn target(&self) -> &'a Target {
        self.entrants[0].target
    }

    /// The places of the rows that `wanted` names for any of its records.
    pub fn places(&self, wanted: impl Fn(usize, &str) -> bool) -> Vec<usize> {
        let is_wanted =
            |task: &Task| self.entrants.iter().any(|entrant| wanted(entrant.index, &task.benchmark.id));
        self.entrants[0].lane.tasks.iter().positions(is_wanted).collect()
    }

    /// Has the workers of up to `rounds` rounds build what the rows at `places` need, all at once.
    pub fn build_ahead(&mut self, places: &[usize], rounds: usize) {
        let (settings, most) = (self.settings, self.settings.builders(self.target()));
        let workers = most.min(rounds);
        // A lone builder gains nothing, unless helpers may join it.
        let at_once = if self.entrants[0].crew.has_built() { workers } else { most };
        if at_once * self.entrants.len() <= 1 {
            return;
        }
        thread::scope(|scope| {
            for Entrant { target, lane, crew, .. } in &mut self.entrants {
                let open = places.iter().map(|&place| &lane.tasks[place]).filter(|task| task.is_open());
                // Matrix kernels take ten times as long to compile as others, and must not start last.
                let open = open.sorted_by_key(|task| !task.benchmark.power_hungry);
                let orders = open.flat_map(|task| orders(task, target, settings)).collect_vec();
                let recruits = crew.recruit(if orders.is_empty() { 0 } else { workers });
                scope.spawn(move || crew.build_ahead(recruits, &orders, most));
            }
        });
    }

    /// The workers of each side.
    pub fn crews(&mut self) -> impl Iterator<Item = &mut Crew<'a>> {
        self.entrants.iter_mut().map(|entrant| &mut entrant.crew)
    }

    /// Rearranges `heats` so that no worker waits on a card that admits only one process at a time.
    pub fn allow_for_exclusive_cards(heats: &mut Vec<Self>) {
        // Two drivers may list the same card, so one heat's workers can lock out another's.
        if heats.len() > 1 && heats.iter_mut().flat_map(Self::crews).any(|crew| crew.has_failed_ahead()) {
            heats.iter_mut().flat_map(Self::crews).for_each(Crew::stop_building_ahead);
        }
        *heats = heats.drain(..).flat_map(Self::split_if_exclusive).collect();
    }

    /// Itself or, if its sides can open the device only one at a time, a heat for each.
    fn split_if_exclusive(mut self) -> Vec<Self> {
        let opens = |entrant: &mut Entrant| {
            let opens = entrant.crew.worker().is_ok();
            entrant.crew.rest();
            opens
        };
        if self.entrants.len() == 1 || self.entrants.iter_mut().all(opens) {
            return vec![self];
        }
        let opens_alone = |entrant: &mut Entrant| {
            let opens = opens(entrant);
            entrant.crew.disband();
            opens
        };
        self.entrants.iter_mut().for_each(|entrant| entrant.crew.disband());
        if !self.entrants.iter_mut().all(opens_alone) {
            return vec![self];
        }
        self.entrants
            .into_iter()
            .map(|entrant| Self { settings: self.settings, entrants: vec![entrant] })
            .collect()
    }

    /// Measures one round of the rows at `places`. `progress` hears of each, and of the share that
    /// is done.
    pub fn measure_round(
        &mut self,
        round: u32,
        mut places: Vec<usize>,
        control: Option<Control>,
        journal: &mut Journal,
        mut progress: impl FnMut(&Benchmark, f64),
    ) -> Result<(), FileError> {
        self.entrants.iter_mut().for_each(|entrant| entrant.lane.begin_round(round));
        let is_further = round > self.settings.rounds;
        let stretch = if is_further { (ROWS_WORTH_A_ROUND / places.len()).max(1) } else { 1 };
        let mut agenda = Agenda(places.clone().into());
        while let Some(place) = agenda.0.pop_front() {
            let benchmark = self.entrants[0].lane.tasks[place].benchmark.clone();
            progress(&benchmark, 1.0 - (agenda.0.len() + 1) as f64 / places.len() as f64);
            self.entrants
                .iter_mut()
                .for_each(|entrant| entrant.turn = entrant.lane.wants(place).then_some(Ok(())));
            for added in self.search(place, journal)? {
                agenda.0.push_front(added);
                places.push(added);
            }
            let batches = self.sample(place, stretch);
            if self.settings.launcher.stopped() {
                return Ok(());
            }
            for (entrant, batch) in self.entrants.iter_mut().zip(batches) {
                let Some(turn) = entrant.turn.take() else { continue };
                let mut outcome = turn.map(|()| batch.expect("a side that has not failed has samples"));
                match &mut outcome {
                    Ok(batch) => journal.samples(entrant.index, &benchmark, round, batch)?,
                    Err(loss) => journal.build_log(entrant.index, &benchmark, &mut loss.failure)?,
                }
                entrant.note_untried(place, &outcome);
                let next = entrant.lane.record(place, outcome, control);
                if next != Next::Continue {
                    entrant.crew.dismiss();
                }
                agenda.follow(next, place, &entrant.lane);
                journal.output(entrant.index, &entrant.crew.take_output())?;
                journal.meters[entrant.index].learn(entrant.crew.survey.as_ref());
                journal.set_row(entrant.index, entrant.lane.tasks[place].row());
            }
            journal.save()?;
        }
        self.end_round(&places, journal)
    }

    fn end_round(&mut self, places: &[usize], journal: &mut Journal) -> Result<(), FileError> {
        let closed = thread::scope(|scope| {
            let threads = self
                .entrants
                .iter_mut()
                .map(|Entrant { crew, .. }| scope.spawn(|| crew.close()))
                .collect_vec();
            threads.into_iter().map(|thread| thread.join().expect("closing does not panic")).collect_vec()
        });
        for (Entrant { index, lane, crew, .. }, closed) in self.entrants.iter_mut().zip(closed) {
            lane.end_round(places);
            if let Some(loss) = closed.err().filter(|loss| loss.failure.status != Status::NotRun) {
                lane.note(&loss.failure.reason);
            }
            journal.output(*index, &crew.take_output())?;
            lane.rows().into_iter().for_each(|row| journal.set_row(*index, row));
        }
        journal.save()
    }

    /// Searches on the sides that have no variant yet, and gives the places of the rows that this adds.
    fn search(&mut self, place: usize, journal: &mut Journal) -> Result<Vec<usize>, FileError> {
        let settings = self.settings;
        let mut searched = Vec::new();
        for (side, entrant) in self.entrants.iter_mut().enumerate() {
            if entrant.takes_part() && entrant.lane.tasks[place].choice.is_none() {
                entrant.search(place, settings);
                searched.push(side);
            }
        }
        let added = if searched.len() > 1 { self.settle_contest(place, &searched) } else { Vec::new() };
        for side in searched {
            let Entrant { index, lane, .. } = &mut self.entrants[side];
            let Task { benchmark, trials, .. } = &mut lane.tasks[place];
            for trial in trials {
                match &mut trial.outcome {
                    Ok(pilots) => journal.samples(*index, benchmark, 0, pilots)?,
                    Err(failure) => journal.build_log(*index, benchmark, failure)?,
                }
            }
        }
        Ok(added)
    }

    /// The searches of those `sides` that have a winner, if that is two or more.
    fn contest(&self, place: usize, sides: &[usize]) -> Option<(Vec<usize>, Contest<'_>)> {
        let search = |&side: &usize| {
            let task = &self.entrants[side].lane.tasks[place];
            let winner = task.choice.as_ref().filter(|_| self.entrants[side].takes_part())?;
            Some((side, (&task.trials[..], winner)))
        };
        let (sides, searches): (Vec<_>, Vec<_>) = sides.iter().filter_map(search).unzip();
        (sides.len() > 1).then_some((sides, Contest(searches)))
    }

    /// Has the sides try each other's winners, and adds a row for each variant that has collapsed.
    fn settle_contest(&mut self, place: usize, sides: &[usize]) -> Vec<usize> {
        // Of a user's many variants, some always differ. The row is about the best.
        let is_own = self.entrants[0].lane.tasks[place].benchmark.user.is_some();
        for _ in 0..SECOND_LOOKS {
            let disputed = |(_, contest): (_, Contest)| {
                if is_own { contest.rival_winners() } else { contest.disputed() }
            };
            let disputed = self.contest(place, sides).map(disputed).unwrap_or_default();
            for &side in sides.iter().filter(|_| !disputed.is_empty()) {
                self.entrants[side].step(place, |worker, task| {
                    task.adopt(worker.reconsider(&task.benchmark, task.trials.clone(), disputed.clone())?)
                });
            }
        }
        let Some((sides, contest)) = self.contest(place, sides) else { return Vec::new() };
        let mut choices = vec![(place, contest.choices())];
        let benchmark = self.entrants[0].lane.tasks[place].benchmark.clone();
        let rows = self.entrants[0].lane.tasks.iter().map(|task| &task.benchmark.id).collect_vec();
        let mut collapsed = contest.collapsed();
        collapsed.retain(|variant| !is_own && !rows.contains(&&benchmark.pinned(variant).id));
        choices.extend((rows.len()..).zip(collapsed.iter().map(|variant| contest.choices_of(variant))));

        for entrant in &mut self.entrants {
            entrant.lane.tasks.extend(collapsed.iter().map(|variant| Task::new(benchmark.pinned(variant))));
        }
        for (place, choices) in &choices {
            for (&side, choice) in sides.iter().zip(choices) {
                self.entrants[side].lane.tasks[*place].choice = Some(choice.clone());
            }
        }
        choices[1..].iter().map(|&(place, _)| place).collect()
    }

    /// Each side's samples of one round. The sides take turns, so that whatever the machine does
    /// meanwhile falls on all of them alike.
    fn sample(&mut self, place: usize, stretch: usize) -> Vec<Option<Batch>> {
        let chosen = |task: &Task| task.choice.clone().expect("a search comes first");
        if let [only] = &mut self.entrants[..] {
            return vec![
                only.step(place, |worker, task| worker.measure(&task.benchmark, &chosen(task), None)),
            ];
        }
        let mut needs = vec![None; self.entrants.len()];
        let mut order = (0..self.entrants.len()).collect_vec();
        fastrand::shuffle(&mut order);
        for &side in &order {
            let started =
                self.entrants[side].step(place, |worker, task| worker.start(&task.benchmark, &chosen(task)));
            needs[side] = started.map(|()| Need::More);
        }
        while needs.contains(&Some(Need::More)) {
            for &side in &order {
                if needs[side] != Some(Need::Done) {
                    needs[side] = self.entrants[side].step(place, |worker, _| worker.sample(stretch));
                }
            }
        }
        self.entrants.iter_mut().map(|entrant| entrant.step(place, |worker, _| worker.finish())).collect()
    }
}

fn hint(task: &Task, target: &Target, settings: &Settings) -> Hint {
    let known = settings.tuning.hint(&task.benchmark, &target.device);
    let avoid = task.fatal_variants().map(|(variant, _)| variant.clone()).collect();
    Hint { trusted: known.trusted && settings.quick, avoid, ..known }
}

/// The variants that a row's next round will need.
fn orders(task: &Task, target: &Target, settings: &Settings) -> Vec<Order> {
    let variants = match &task.choice {
        Some(choice) => vec![choice.variant.clone()],
        // Its search builds as it goes. One order gets the workers started.
        None if task.benchmark.user.is_some() => {
            task.benchmark.variants(&target.device.limits).into_iter().flatten().take(1).collect()
        }
        None => match hint(task, target, settings) {
            Hint { first: Some(first), trusted: true, .. } => vec![first],
            Hint { avoid, .. } => {
                let all = task.benchmark.variants(&target.device.limits).unwrap_or_default();
                all.into_iter().filter(|variant| !avoid.contains(variant)).collect()
            }
        },
    };
    variants.into_iter().map(|variant| (task.benchmark.id.clone(), variant)).collect()
}
