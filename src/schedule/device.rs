//! The policy of a run, without any process or file: what to measure next, and what a failure means.

use std::collections::VecDeque;

use super::row::RowState;
use crate::measure::{Batch, Status};
use crate::results::Row;
use crate::sensors::control::Control;
use crate::suite::{Benchmark, family_of};
use crate::worker::WorkerError;

/// A device sits out the rest of a round after this many lost workers running.
const PATIENCE: usize = 4;

/// The rows of one device under one side.
pub struct DeviceState {
    pub tasks: Vec<RowState>,
    round: u32,
    /// The workers lost since the last value.
    losses: usize,
    has_measured: bool,
    given_up: bool,
}

/// What follows from an outcome.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    /// The same worker goes on.
    Continue,
    /// A new worker goes on.
    Replace,
    /// A new worker goes on, and this row gets a second try in this round.
    Retry,
}

impl DeviceState {
    pub fn new(benchmarks: &[Benchmark]) -> Self {
        let tasks = benchmarks.iter().cloned().map(RowState::new).collect();
        Self { tasks, round: 0, losses: 0, has_measured: false, given_up: false }
    }

    pub fn rows(&self) -> Vec<Row> {
        self.tasks.iter().map(RowState::row).collect()
    }

    pub fn begin_round(&mut self, round: u32) {
        (self.round, self.losses, self.has_measured) = (round, 0, false);
    }

    /// Whether the row at `place` should be measured now.
    pub fn wants(&self, place: usize) -> bool {
        let task = &self.tasks[place];
        !self.given_up && self.losses < PATIENCE && task.is_open() && !task.has_value_in(self.round)
    }

    pub fn record(
        &mut self,
        place: usize,
        outcome: Result<Batch, WorkerError>,
        control: Option<Control>,
    ) -> Next {
        let task = &mut self.tasks[place];
        let is_first_try = task.is_fresh();
        let Err(loss) = outcome.and_then(|batch| task.add_round(self.round, batch, control)) else {
            (self.losses, self.has_measured) = (0, true);
            return Next::Continue;
        };
        let is_busy = loss.failure.status == Status::Busy;
        if !task.add_loss(self.round, loss) || is_busy {
            return Next::Continue;
        }
        self.losses += 1;
        if is_first_try { Next::Retry } else { Next::Replace }
    }

    /// Ends a round that was meant for the rows at `places`.
    pub fn end_round(&mut self, places: &[usize]) {
        let round = self.round;
        let sat_out = self.losses >= PATIENCE;
        self.given_up |= sat_out && !self.has_measured;
        let what = if self.given_up { "the device was given up in" } else { "it was left out of" };
        for &place in places {
            let task = &mut self.tasks[place];
            if sat_out && task.is_open() && !task.has_value_in(round) {
                task.notes.push(format!("{what} round {round}, after {PATIENCE} failures running"));
            }
            task.end_round(round);
        }
    }

    /// Tells every row of something that happened to the device.
    pub fn note(&mut self, note: &str) {
        self.tasks.iter_mut().for_each(|task| task.notes.push(note.to_owned()));
    }
}

/// The rows that a round has yet to measure, by their places.
pub struct Agenda(pub VecDeque<usize>);

impl Agenda {
    /// After a lost worker the rest of the family waits, so that one bad kernel file cannot use up
    /// the patience.
    pub fn follow(&mut self, next: Next, place: usize, lane: &DeviceState) {
        let family = |place: usize| family_of(&lane.tasks[place].benchmark.id);
        if next != Next::Continue {
            self.0.make_contiguous().sort_by_key(|&waiting| family(waiting) == family(place));
        }
        if next == Next::Retry && !self.0.contains(&place) {
            self.0.push_back(place);
        }
    }
}
