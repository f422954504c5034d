//! A run: rounds over devices over benchmarks, saved after every step.

use std::collections::VecDeque;
use std::path::Path;

use itertools::Itertools;

use super::control::{Control, Controller};
use super::entry::Entry;
use super::{Inventory, Launcher, Located, Loss, Worker};
use crate::analysis::tuning::Tuning;
use crate::measure::{Failure, Hint, Status};
use crate::results::{DevicesFile, FORMAT, FileError, Origin, Record, RunFolder};
use crate::suite::{Benchmark, family_of};

/// A device's turn ends after this many lost workers in a row.
const PATIENCE: usize = 4;

/// What a run measures, and how.
pub struct Settings<'a> {
    /// How workers are started.
    pub launcher: &'a Launcher,
    /// The machine.
    pub inventory: &'a Inventory,
    /// The devices to measure.
    pub devices: Vec<&'a Located>,
    /// The benchmarks to measure on each.
    pub benchmarks: Vec<&'static Benchmark>,
    /// How many rounds there are.
    pub rounds: u32,
    /// Which variants to try first.
    pub tuning: &'a Tuning,
    /// Whether to skip the search where the table knows this very hardware and driver.
    pub quick: bool,
    /// The run's id and labels.
    pub origin: Origin,
}

/// Where a run stands.
pub struct Progress<'a> {
    /// The share that is done, from 0 to 1.
    pub done: f64,
    /// The round, from 1.
    pub round: u32,
    /// The device that is being measured.
    pub device: &'a str,
    /// The benchmark that is being measured.
    pub benchmark: &'a str,
}

/// One device's part of a run.
struct Lane {
    entries: Vec<Entry>,
    given_up: bool,
    /// Once a driver has failed to shut down, its workers are simply killed.
    shuts_down: bool,
}

/// One round on one device.
#[derive(Clone, Copy)]
struct Turn {
    round: u32,
    lane: usize,
    control: Option<Control>,
}

/// A run in progress.
pub struct Run<'a> {
    settings: Settings<'a>,
    folder: RunFolder,
    lanes: Vec<Lane>,
    records: Vec<Record>,
    turns_taken: usize,
}

impl<'a> Run<'a> {
    /// Claims the folder, and saves the run as it stands: incomplete, with nothing measured.
    pub fn start(settings: Settings<'a>, path: &Path) -> Result<Self, FileError> {
        let Settings { inventory, devices, benchmarks, origin, .. } = &settings;
        let folder = RunFolder::create(path)?;
        folder.save_devices(&DevicesFile {
            format: FORMAT,
            clgauge: env!("CARGO_PKG_VERSION").into(),
            run: origin.run.clone(),
            host: inventory.host.clone(),
            failed_drivers: inventory.failed.clone(),
            devices: devices.iter().map(|device| device.device()).collect(),
        })?;
        if !inventory.output.is_empty() {
            folder.log("listing", &inventory.output)?;
        }
        let unselected = inventory
            .devices
            .iter()
            .filter(|device| devices.iter().all(|chosen| chosen.index != device.index));
        let origin = Origin {
            unselected: unselected.map(|device| &device.seen.identity.hardware).unique().join(" | "),
            ..origin.clone()
        };
        let lane = |_| Lane {
            entries: benchmarks.iter().map(|benchmark| Entry::new(benchmark)).collect(),
            given_up: false,
            shuts_down: true,
        };
        let lanes = devices.iter().map(lane).collect_vec();
        let record = |(index, (device, lane)): (usize, (&&Located, &Lane))| Record {
            origin: origin.clone(),
            identity: device.seen.identity.clone(),
            index,
            rows: lane.entries.iter().map(Entry::row).collect(),
            file: None,
        };
        let records = devices.iter().zip(&lanes).enumerate().map(record).collect_vec();
        folder.save_summary(&records)?;
        Ok(Self { settings, folder, lanes, records, turns_taken: 0 })
    }

    /// Measures until the last round is over or the launcher is stopped. It fails only if saving does.
    pub fn finish(mut self, mut progress: impl FnMut(Progress)) -> Result<Vec<Record>, FileError> {
        let mut controller = None;
        for round in 1..=self.settings.rounds {
            let mut order = (0..self.lanes.len()).collect_vec();
            fastrand::shuffle(&mut order);
            for lane in order {
                if self.settings.launcher.stopped() {
                    return Ok(self.records);
                }
                let is_cpu = self.settings.devices[lane].seen.limits.is_cpu();
                let control = is_cpu.then(|| {
                    controller.get_or_insert_with(|| Controller::new(&self.settings.inventory.host)).measure()
                });
                self.take_turn(Turn { round, lane, control }, &mut progress)?;
                self.turns_taken += 1;
            }
        }
        for record in &mut self.records {
            record.origin.complete = !self.settings.launcher.stopped();
        }
        self.folder.save_summary(&self.records)?;
        Ok(self.records)
    }

    fn take_turn(&mut self, turn: Turn, progress: &mut impl FnMut(Progress)) -> Result<(), FileError> {
        let lane = &self.lanes[turn.lane];
        let mut queue: VecDeque<usize> =
            lane.entries.iter().positions(|entry| entry.is_open() && !lane.given_up).collect();
        let (mut worker, mut losses, mut measured_any) = (None, 0, false);
        while let Some(place) = queue.pop_front() {
            progress(self.progress(turn, place, queue.len()));
            let outcome = self.measure(&mut worker, turn, place)?;
            self.save_output(&mut worker, turn)?;
            if self.settings.launcher.stopped() {
                return self.save_rows(turn.lane, [place]);
            }
            match outcome {
                Ok(true) => (losses, measured_any) = (0, true),
                Ok(false) => (),
                Err(loss) => {
                    (worker, losses) = (None, losses + 1);
                    self.note_loss(turn, place, loss, &mut queue);
                }
            }
            self.save_rows(turn.lane, [place])?;
            if losses == PATIENCE {
                self.lanes[turn.lane].given_up = !measured_any;
                let note = format!(
                    "the device was given up in round {} after {PATIENCE} failures in a row",
                    turn.round
                );
                return self.note_on(turn.lane, queue, &note);
            }
        }
        self.close(worker, turn)
    }

    /// Measures one round of one entry, and tells whether that gave samples. After a loss, the
    /// worker cannot be trusted any more.
    fn measure(
        &mut self,
        worker: &mut Option<Worker>,
        turn: Turn,
        place: usize,
    ) -> Result<Result<bool, Loss>, FileError> {
        let (device, entry) = (self.settings.devices[turn.lane], &mut self.lanes[turn.lane].entries[place]);
        let searched_before = entry.choice.is_some();
        let outcome = (|| {
            let worker = match worker {
                Some(worker) => worker,
                None => {
                    let started = worker.insert(Worker::start(self.settings.launcher, device)?);
                    started.open(device, &self.settings.inventory.host)?;
                    started
                }
            };
            if !searched_before {
                let known = self.settings.tuning.hint(entry.benchmark, &device.seen);
                let avoid = entry.fatal_variants().map(|(variant, _)| variant.clone()).collect();
                let search = worker.search(
                    entry.benchmark,
                    Hint { trusted: known.trusted && self.settings.quick, avoid, ..known },
                )?;
                entry.trials = search.trials;
                // A failed launch can spoil the context for the variants after it.
                let spoiler = entry.trials.iter().find(|trial| {
                    trial.outcome.as_ref().is_err_and(|failure| failure.status == Status::LaunchFailed)
                });
                entry.choice = Some(search.choice.map_err(|failure| Loss {
                    failure,
                    variant: spoiler.map(|trial| trial.variant.clone()),
                })?);
            }
            worker.measure(entry.benchmark, entry.choice.as_ref().expect("the search has chosen"), None)
        })();

        let record = &self.records[turn.lane];
        for trial in entry.trials.iter_mut().filter(|_| !searched_before) {
            match &mut trial.outcome {
                Ok(pilots) => self.folder.save_samples(record, entry.benchmark, 0, pilots)?,
                Err(failure) => save_build_log(&self.folder, record, entry.benchmark, failure)?,
            }
        }
        Ok(match outcome {
            Ok(batch) => {
                self.folder.save_samples(record, entry.benchmark, turn.round, &batch)?;
                entry.choice = Some(batch.choice.clone());
                entry.rounds.push((turn.round, batch, turn.control));
                Ok(true)
            }
            Err(mut loss) => {
                save_build_log(&self.folder, record, entry.benchmark, &mut loss.failure)?;
                let lasting = matches!(loss.failure.status, Status::Unsupported | Status::BuildFailed)
                    && entry.rounds.is_empty();
                if lasting || loss.failure.status == Status::WrongResult {
                    entry.verdict = Some(loss.failure);
                    return Ok(Ok(false));
                }
                Err(loss)
            }
        })
    }

    /// The rest of the family waits, so that one bad kernel file cannot use up the device's patience.
    fn note_loss(&mut self, turn: Turn, place: usize, loss: Loss, queue: &mut VecDeque<usize>) {
        let entries = &mut self.lanes[turn.lane].entries;
        let family = |place: usize| family_of(&entries[place].benchmark.id);
        queue.make_contiguous().sort_by_key(|&waiting| family(waiting) == family(place));
        let entry = &mut entries[place];
        if entry.rounds.is_empty() && entry.incidents.is_empty() {
            queue.push_back(place);
        }
        entry.incidents.push((turn.round, loss));
    }

    fn close(&mut self, mut worker: Option<Worker>, turn: Turn) -> Result<(), FileError> {
        let lane = &mut self.lanes[turn.lane];
        let closed = worker.as_mut().filter(|_| lane.shuts_down).map_or(Ok(()), Worker::close);
        lane.shuts_down &= closed.is_ok();
        self.save_output(&mut worker, turn)?;
        match closed {
            Err(loss) if !self.settings.launcher.stopped() => {
                self.note_on(turn.lane, 0..self.settings.benchmarks.len(), &loss.failure.reason)
            }
            _ => Ok(()),
        }
    }

    fn note_on(
        &mut self,
        lane: usize,
        places: impl IntoIterator<Item = usize> + Clone,
        note: &str,
    ) -> Result<(), FileError> {
        for place in places.clone() {
            self.lanes[lane].entries[place].notes.push(note.to_owned());
        }
        self.save_rows(lane, places)
    }

    fn save_rows(&mut self, lane: usize, places: impl IntoIterator<Item = usize>) -> Result<(), FileError> {
        for place in places {
            self.records[lane].rows[place] = self.lanes[lane].entries[place].row();
        }
        self.folder.save_summary(&self.records)
    }

    fn save_output(&self, worker: &mut Option<Worker>, turn: Turn) -> Result<(), FileError> {
        match worker.as_mut().map(Worker::take_output) {
            Some(output) if !output.is_empty() => {
                self.folder.log(&format!("device {} output", turn.lane), &output).map(drop)
            }
            _ => Ok(()),
        }
    }

    fn progress(&self, turn: Turn, place: usize, waiting: usize) -> Progress<'_> {
        let Settings { benchmarks, rounds, .. } = &self.settings;
        let of_turn = 1.0 - (waiting + 1) as f64 / benchmarks.len() as f64;
        Progress {
            done: (self.turns_taken as f64 + of_turn) / (self.lanes.len() as f64 * f64::from(*rounds)),
            round: turn.round,
            device: &self.records[turn.lane].identity.device,
            benchmark: &benchmarks[place].id,
        }
    }
}

/// Moves a failure's build log into the run folder, and says where it is.
fn save_build_log(
    folder: &RunFolder,
    record: &Record,
    benchmark: &Benchmark,
    failure: &mut Failure,
) -> Result<(), FileError> {
    if let Some(log) = failure.log.take() {
        let path = folder.log(&format!("device {} build {}", record.index, benchmark.id), log.as_bytes())?;
        failure.reason += &format!(" (see {path})");
    }
    Ok(())
}
