//! A soak: all devices at once hold their loads, a few seconds of each in turn.

use std::path::Path;
use std::sync::Barrier;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use itertools::Itertools;

use crate::analysis::tuning::Tuning;
use crate::drivers::{Inventory, Target};
use crate::measure::{Batch, Choice, Status};
use crate::results::{FileError, Period, RunFolder};
use crate::sensors::{SensorReading, Sensors};
use crate::suite::Benchmark;
use crate::worker::{Launcher, ProcessLauncher, WorkerError, WorkerPool};

/// A load ends after failing this often, and the others go on.
const STRIKES: usize = 3;
/// Sensors are read this often.
const POLL: Duration = Duration::from_millis(250);

/// What a soak holds, where and for how long.
pub struct SoakConfig<'a> {
    /// How workers are started.
    pub launcher: &'a ProcessLauncher,
    /// The machine.
    pub inventory: &'a Inventory,
    /// The devices.
    pub targets: Vec<&'a Target>,
    /// The benchmarks that are the loads.
    pub loads: Vec<Benchmark>,
    /// Which variants to try first.
    pub tuning: &'a Tuning,
    /// How long the loads are held.
    pub time: Duration,
    /// The soak's id.
    pub id: String,
}

/// One load on one device.
struct Load<'a> {
    benchmark: &'a Benchmark,
    choice: Option<Choice>,
    strikes: usize,
}

impl SoakConfig<'_> {
    /// The most minutes that all devices together may have, so that `soak.csv` can be read again.
    pub const MOST_MINUTES: f64 = 25_000.0;

    /// Holds the loads until the time is up or the launcher is stopped. It saves each period in
    /// `folder` at once, shows it to `progress`, and keeps nothing. It fails only if saving does.
    pub fn run(&self, folder: &Path, mut progress: impl FnMut(&Period)) -> Result<(), FileError> {
        let mut folder = RunFolder::for_soak(folder)?;
        folder.save_devices(&self.inventory.saved(&self.id, &self.targets))?;
        let ((sender, periods), ready) = (mpsc::channel(), &Barrier::new(self.targets.len()));
        thread::scope(|scope| {
            for (device, sender) in std::iter::repeat_n(sender, self.targets.len()).enumerate() {
                scope.spawn(move || self.soak(device, ready, |period| drop(sender.send(period))));
            }
            let save =
                |period| folder.save_period(&period, self.time.as_secs_f64()).map(|()| progress(&period));
            periods
                .iter()
                .try_for_each(save)
                .inspect_err(|_| self.launcher.stop.store(true, Ordering::Relaxed))
        })
    }

    /// Long enough for power sensors, which average over a second, unless the soak is very short.
    fn period(&self) -> Duration {
        const PERIODS_PER_LOAD: u32 = 12;
        let usual = Duration::from_secs(if self.time.as_secs() > 3600 { 5 } else { 2 });
        usual.min(self.time / (PERIODS_PER_LOAD * self.loads.len() as u32))
    }

    fn soak(&self, device: usize, ready: &Barrier, report: impl Fn(Period)) {
        let target = self.targets[device];
        let mut sensors = Sensors::of(&target.device.limits.properties);
        let mut pool = target.workers(self.launcher, &self.inventory.host);
        let mut loads =
            self.loads.iter().map(|benchmark| Load { benchmark, choice: None, strikes: 0 }).collect_vec();
        for load in &mut loads {
            // The load's first turn tries again, and reports what goes wrong.
            if self.choose(load, target, &mut pool).is_err() {
                pool.kill_active();
            }
        }
        ready.wait();

        let start = Instant::now();
        for turn in (0..loads.len()).cycle() {
            if loads.iter().all(|load| load.strikes >= STRIKES) {
                return;
            }
            let load = &mut loads[turn];
            if load.strikes >= STRIKES {
                continue;
            }
            let (held, sensed) = watched(&mut sensors, || {
                let choice = self.choose(load, target, &mut pool)?;
                pool.worker()?.hold(load.benchmark, &choice, self.period())
            });
            if self.launcher.is_stopped() {
                return;
            }
            match held.as_ref().map_err(|loss| loss.failure.status) {
                Ok(_) => drop(pool.take_output()),
                Err(Status::Busy) => thread::sleep(self.period()),
                Err(Status::Unsupported) => load.strikes = STRIKES,
                Err(_) => {
                    load.strikes += 1;
                    pool.kill_active();
                }
            }
            let (Benchmark { id, unit, .. }, elapsed) = (load.benchmark, start.elapsed());
            let outcome = held
                .map(|batch| (unit.value(speed(&batch)), busy_share(&batch)))
                .map_err(|loss| loss.failure);
            report(Period {
                device,
                load: id.clone(),
                unit: *unit,
                seconds: elapsed.as_secs_f64(),
                outcome,
                sensed,
            });
            if elapsed >= self.time {
                return;
            }
        }
    }

    /// A load's variant. The first call searches for it.
    fn choose(&self, load: &mut Load, target: &Target, pool: &mut WorkerPool) -> Result<Choice, WorkerError> {
        if let Some(choice) = &load.choice {
            return Ok(choice.clone());
        }
        let search =
            pool.worker()?.search(load.benchmark, self.tuning.hint(load.benchmark, &target.device))?;
        // Another variant must not stand in for one that miscomputes.
        let mut failures = search.trials.into_iter().filter_map(|trial| trial.outcome.err());
        let wrong = failures.find(|failure| failure.status == Status::WrongResult);
        Ok(load.choice.insert(wrong.map_or(search.choice, Err)?).clone())
    }
}

/// Does some work, and gives the last reading from before its end, with every reason for throttling so far.
fn watched<T>(sensors: &mut Sensors, work: impl FnOnce() -> T) -> (T, SensorReading) {
    let (working, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let watcher = scope.spawn(move || {
            let mut last = None::<SensorReading>;
            while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                let mut sensed = sensors.read();
                sensed.throttles.extend(last.into_iter().flat_map(|earlier| earlier.throttles));
                sensed.throttles = sensed.throttles.into_iter().sorted().dedup().collect();
                last = Some(sensed);
            }
            last.unwrap_or_else(|| sensors.read())
        });
        let outcome = work();
        drop(working);
        (outcome, watcher.join().expect("watching does not panic"))
    })
}

/// All the work over all the time of the launches. Unlike a run's value, it counts the slow ones too.
fn speed(batch: &Batch) -> f64 {
    let speeds = batch.speeds(batch.clock());
    speeds.len() as f64 / speeds.iter().map(|speed| speed.recip()).sum::<f64>()
}

/// The share of the time from the first launch to the last in which the device worked on them.
fn busy_share(batch: &Batch) -> f64 {
    let (first, last) = (&batch.timings[0], &batch.timings[batch.timings.len() - 1]);
    let working = batch.amount * batch.timings.len() as f64 / speed(batch);
    (working / (last.at_ns.saturating_sub(first.at_ns) + last.host_ns) as f64).min(1.0)
}
