//! The policy of a run, without any process or file: what to measure next, and what a failure means.

use std::collections::VecDeque;

use super::WorkerError;
use super::control::Control;
use super::task::Task;
use crate::measure::{Batch, Status};
use crate::results::Row;
use crate::suite::{Benchmark, family_of};

/// A device sits out the rest of a round after this many lost workers running.
const PATIENCE: usize = 4;

/// The rows of one device under one side.
pub struct Lane {
    pub tasks: Vec<Task>,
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

impl Lane {
    pub fn new(benchmarks: &[Benchmark]) -> Self {
        let tasks = benchmarks.iter().cloned().map(Task::new).collect();
        Self { tasks, round: 0, losses: 0, has_measured: false, given_up: false }
    }

    pub fn rows(&self) -> Vec<Row> {
        self.tasks.iter().map(Task::row).collect()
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
    pub fn follow(&mut self, next: Next, place: usize, lane: &Lane) {
        let family = |place: usize| family_of(&lane.tasks[place].benchmark.id);
        if next != Next::Continue {
            self.0.make_contiguous().sort_by_key(|&waiting| family(waiting) == family(place));
        }
        if next == Next::Retry && !self.0.contains(&place) {
            self.0.push_back(place);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::{Failure, testing};
    use crate::suite::Suite;

    const IDS: [&str; 7] =
        ["int/i8", "int/i16", "int/i32", "int/i64", "global/read", "local/read", "image/read"];

    /// Plays rounds against a driver that answers by round and id, and gives the rows and the tries.
    fn play(
        rounds: u32,
        driver: impl Fn(u32, &str) -> Result<Batch, Status>,
    ) -> (Vec<Row>, Vec<&'static str>) {
        let mut lane = Lane::new(&IDS.map(|id| Suite::built_in().resolve(id).unwrap()));
        let (places, mut tried) = ((0..IDS.len()).collect::<Vec<_>>(), Vec::new());
        for round in 1..=rounds {
            lane.begin_round(round);
            let mut agenda = Agenda(places.clone().into());
            while let Some(place) = agenda.0.pop_front() {
                if lane.wants(place) {
                    tried.push(IDS[place]);
                    let outcome =
                        driver(round, IDS[place]).map_err(|status| Failure::new(status, "it failed").into());
                    let next = lane.record(place, outcome, None);
                    agenda.follow(next, place, &lane);
                }
            }
            lane.end_round(&places);
        }
        (lane.rows(), tried)
    }

    fn good() -> Result<Batch, Status> {
        Ok(testing::batch("plain", 1.0))
    }

    #[test]
    fn a_family_that_crashes_waits_behind_the_others() {
        let (rows, tried) =
            play(1, |_, id| if id.starts_with("int/") { Err(Status::Crashed) } else { good() });
        assert_eq!(tried[..5], ["int/i8", "global/read", "local/read", "image/read", "int/i16"]);
        assert!(rows[4..].iter().all(|row| row.status == Status::Ok && row.notes.is_empty()));
    }

    #[test]
    fn a_driver_that_dies_from_some_round_on_loses_every_later_round_of_every_row() {
        for status in [Status::Crashed, Status::LaunchFailed, Status::BuildFailed, Status::TimedOut] {
            let (rows, tried) = play(5, |round, _| if round < 3 { good() } else { Err(status) });
            assert_eq!(tried.len(), 2 * IDS.len() + PATIENCE, "the device is given up");
            for row in rows {
                assert_eq!(row.lost_rounds.iter().map(|lost| lost.0).collect::<Vec<_>>(), [3, 4, 5]);
                assert_eq!(row.measured.unwrap().rounds.len(), 2);
            }
        }
    }

    #[test]
    fn a_row_is_tried_as_often_as_its_failure_is_worth() {
        let tries = |status| {
            let (rows, tried) = play(5, |_, id| if id == IDS[0] { Err(status) } else { good() });
            assert_eq!(rows[0].status, status);
            tried.iter().filter(|&&id| id == IDS[0]).count()
        };
        let statuses =
            [Status::Unsupported, Status::WrongResult, Status::TimedOut, Status::Crashed, Status::Busy];
        assert_eq!(statuses.map(tries), [1, 1, 2, 3, 5]);
    }

    #[test]
    fn a_busy_gpu_costs_only_the_rounds_in_which_it_was_busy() {
        let (rows, _) = play(3, |round, _| if round == 1 { Err(Status::Busy) } else { good() });
        assert!(rows.iter().all(|row| row.lost_rounds == [(1, Status::Busy)] && row.status == Status::Ok));
    }

    #[test]
    fn a_round_with_less_memory_than_the_first_is_lost() {
        let (rows, _) = play(2, |round, _| {
            let mut batch = good()?;
            batch.choice.memory_bytes >>= round - 1;
            Ok(batch)
        });
        assert_eq!(rows[0].lost_rounds, [(2, Status::LaunchFailed)]);
        assert!(rows[0].reason().contains("no longer grants the memory"));
    }
}
