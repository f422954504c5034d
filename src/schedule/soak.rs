//! A soak: all devices at once hold their loads, a few seconds of each in turn.

use std::path::Path;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::{RunConfig, Sampler};
use crate::files::FileError;
use crate::measure::{Batch, Choice, Failure, Goal, Status};
use crate::results::{Period, RunFolder};
use crate::sensors::{SensorReading, Sensors};
use crate::suite::Benchmark;

/// A load ends after failing this often, and the others go on.
const STRIKES: usize = 3;
/// Sensors are read this often.
const POLL: Duration = Duration::from_millis(250);

pub struct SoakConfig<'a> {
    /// Its benchmarks are the loads.
    pub run: RunConfig<'a>,
    /// How long the loads are held.
    pub time: Duration,
    /// The flag that stops the launcher of `run`.
    pub stop: &'a AtomicBool,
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
        let RunConfig { inventory, targets, origin, .. } = &self.run;
        let mut folder = RunFolder::for_soak(folder)?;
        folder.save_devices(&inventory.saved(&origin.run, targets))?;
        let samplers: Vec<_> = targets.iter().map(|target| Sampler::new(&self.run, target)).try_collect()?;
        let ((sender, periods), ready) = (mpsc::channel(), &Barrier::new(targets.len()));
        thread::scope(|scope| {
            for (device, (sampler, sender)) in
                samplers.into_iter().zip(std::iter::repeat_n(sender, targets.len())).enumerate()
            {
                scope.spawn(move || self.soak(device, sampler, ready, |period| drop(sender.send(period))));
            }
            let save =
                |period| folder.save_period(&period, self.time.as_secs_f64()).map(|()| progress(&period));
            periods.iter().try_for_each(save).inspect_err(|_| self.stop.store(true, Ordering::Relaxed))
        })
    }

    /// Long enough for power sensors, which average over a second, unless the soak is very short.
    fn period(&self) -> Duration {
        const PERIODS_PER_LOAD: u32 = 12;
        let usual = Duration::from_secs(if self.time.as_secs() > 3600 { 5 } else { 2 });
        usual.min(self.time / (PERIODS_PER_LOAD * self.run.benchmarks.len() as u32))
    }

    fn soak(&self, device: usize, mut sampler: Sampler, ready: &Barrier, report: impl Fn(Period)) {
        let mut sensors = Sensors::of(&self.run.targets[device].device.limits.properties);
        let mut loads = self
            .run
            .benchmarks
            .iter()
            .map(|benchmark| Load { benchmark, choice: None, strikes: 0 })
            .collect_vec();
        // A load's first turn tries again, and reports what goes wrong.
        loads.iter_mut().for_each(|load| drop(load.choose(&mut sampler)));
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
                let choice = load.choose(&mut sampler)?;
                sampler.measure(load.benchmark, &choice, Goal::Load(self.period()))
            });
            if self.run.launcher.is_stopped() {
                return;
            }
            match held.as_ref().map_err(|failure| failure.status) {
                Ok(_) => (),
                Err(Status::Busy) => thread::sleep(self.period()),
                Err(Status::Unsupported) => load.strikes = STRIKES,
                Err(_) => load.strikes += 1,
            }
            let (Benchmark { id, unit, .. }, elapsed) = (load.benchmark, start.elapsed());
            let outcome = held.map(|batch| (unit.value(speed(&batch)), busy_share(&batch)));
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
}

impl Load<'_> {
    /// Its variant. The first call searches for it.
    fn choose(&mut self, sampler: &mut Sampler) -> Result<Choice, Failure> {
        let choice = self.choice.clone().map_or_else(|| sampler.search_strictly(self.benchmark), Ok)?;
        Ok(self.choice.insert(choice).clone())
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
