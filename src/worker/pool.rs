//! The workers of one device under one side: the one at work, and those that have built ahead.
//!
//! Compilers are no faster in several threads, but they are in several processes. So the workers
//! of later rounds start early, and build side by side while nothing is timed. They share a first
//! list out among themselves, which fills the driver's cache for all of them. Where that is slow,
//! helpers join in, and end when the list does.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::build::{BuildJob, BuildQueue};
use super::protocol::WorkerConfig;
use super::{Environment, Launcher, Worker, WorkerError};
use crate::measure::{DeviceProbe, Shelf};
use crate::suite::Benchmark;

/// Starts workers for one device, and replaces those that are lost.
pub struct WorkerPool<'a> {
    launcher: &'a dyn Launcher,
    environment: Environment,
    is_cpu: bool,
    opening: WorkerConfig,
    active: Option<Worker>,
    standby: VecDeque<Worker>,
    /// If workers will be needed again, those that have had their round.
    reserve: Option<Vec<Worker>>,
    pub probe: Option<DeviceProbe>,
    /// What the driver has printed in workers that are gone.
    output: Vec<u8>,
    has_lost_a_probe: bool,
    has_built: bool,
    /// A driver that has once failed at these is not asked again.
    builds_ahead: bool,
    shuts_down: bool,
    /// The values of the benchmarks that have been measured for a roofline.
    pub peaks: HashMap<&'static str, Option<f64>>,
}

impl<'a> WorkerPool<'a> {
    /// A crew that has the device to itself. It starts no worker until one is needed.
    pub fn new(
        launcher: &'a dyn Launcher,
        environment: Environment,
        opening: WorkerConfig,
        is_cpu: bool,
    ) -> Self {
        Self {
            launcher,
            environment,
            opening,
            is_cpu,
            active: None,
            standby: VecDeque::new(),
            reserve: None,
            probe: None,
            output: Vec::new(),
            has_lost_a_probe: false,
            has_built: false,
            builds_ahead: true,
            shuts_down: true,
            peaks: HashMap::new(),
        }
    }

    /// Has new workers leave memory for this many crews in all.
    pub fn share_memory(&mut self, crews: usize) {
        self.opening.sharers = crews as u64;
    }

    /// Has new workers know the user's kernels among `benchmarks`, and keep their answers on `shelf`.
    pub fn send_kernels(&mut self, benchmarks: &[Benchmark], shelf: Shelf) {
        let manifests = benchmarks.iter().flat_map(|benchmark| &benchmark.user).map(|case| case.manifest());
        self.opening.kernels = manifests
            .unique_by(|manifest| manifest.name())
            .map(|manifest| manifest.texts().clone())
            .collect();
        self.opening.shelf = shelf;
    }

    /// How many workers it has.
    pub fn size(&self) -> usize {
        self.standby.len() + usize::from(self.active.is_some())
    }

    /// The worker at work. If there is none, the next one takes over.
    pub fn worker(&mut self) -> Result<&mut Worker, WorkerError> {
        if self.active.is_none() {
            self.take_over()?;
        }
        Ok(self.active.as_mut().expect("one has taken over"))
    }

    /// Kills the worker at work, whose driver may be in any state after a failure.
    pub fn kill_active(&mut self) {
        self.output = self.take_output();
        self.active = None;
    }

    /// Kills all workers.
    pub fn kill_all(&mut self) {
        self.kill_active();
        self.standby.clear();
        self.reserve = None;
    }

    /// Keeps the worker at work from using the processor until it is asked again.
    pub fn rest(&mut self) {
        self.active.iter_mut().for_each(|worker| worker.0.pause());
    }

    /// Keeps each worker after its round, which saves starting another. It does so only if a worker for
    /// each of `rounds` is there already, so that they are known to fit on the device together.
    pub fn keep_workers(&mut self, rounds: usize) {
        self.reserve = (self.size() >= rounds).then(Vec::new);
    }

    /// Has the workers that were kept take their turns again.
    pub fn recall_workers(&mut self) {
        self.standby.extend(self.reserve.take().into_iter().flatten());
    }

    /// Ends the worker at work in order, unless it is kept. It fails the first time that the driver
    /// does not shut down.
    pub fn close(&mut self) -> Result<(), WorkerError> {
        if self.reserve.is_some() && self.active.as_mut().is_some_and(|worker| worker.stand_by().is_ok()) {
            self.rest();
            self.output = self.take_output();
            self.reserve.get_or_insert_default().extend(self.active.take());
        }
        let closed =
            self.active.as_mut().filter(|_| self.shuts_down).map_or(Ok(()), |worker| worker.0.close());
        self.shuts_down &= closed.is_ok();
        self.kill_active();
        closed
    }

    /// What the driver has printed since the last call.
    pub fn take_output(&mut self) -> Vec<u8> {
        let mut output = std::mem::take(&mut self.output);
        output.extend(self.active.iter_mut().flat_map(|worker| worker.0.take_output()));
        output
    }

    fn take_over(&mut self) -> Result<(), WorkerError> {
        let worker = match self.standby.pop_front() {
            Some(worker) => worker,
            None => {
                let mut worker = Worker::spawn(self.launcher, &self.environment)?;
                let opened = worker.open(&self.opening);
                self.output.extend(worker.0.take_output());
                opened.map(|()| worker)?
            }
        };
        let loss = match self.active.insert(worker).probe(self.probe.clone()) {
            Ok(probe) => {
                self.probe = Some(probe);
                return Ok(());
            }
            Err(loss) => loss,
        };
        self.kill_active();
        if self.probe.is_some() || self.launcher.is_stopped() {
            return Err(loss);
        }
        // One lost survey may be bad luck.
        if std::mem::replace(&mut self.has_lost_a_probe, true) {
            self.probe = Some(DeviceProbe::failed(&loss.failure.reason));
        }
        self.take_over()
    }

    /// Starts `count` workers that are to build ahead, unless some still stand by. This thread must
    /// outlive them, because Linux thaws a worker when the thread that started it ends.
    pub fn recruit(&mut self, count: usize) -> Vec<Worker> {
        let count = if self.builds_ahead && self.standby.is_empty() { count } else { 0 };
        self.spawn(count)
    }

    fn spawn(&self, count: usize) -> Vec<Worker> {
        (0..count).map_while(|_| Worker::spawn(self.launcher, &self.environment).ok()).collect()
    }

    /// Whether a worker has failed while it built ahead.
    pub fn has_failed_ahead(&self) -> bool {
        !self.builds_ahead
    }

    /// Kills all workers, and starts no more before their turn.
    pub fn stop_building_ahead(&mut self) {
        self.kill_all();
        self.builds_ahead = false;
    }

    /// Whether workers have filled the driver's cache.
    pub fn has_built(&self) -> bool {
        self.has_built
    }

    /// Has new workers build `orders` until the first is ready, with helpers up to `most` in all. A
    /// failure here costs nothing: the variant's own turn will report it.
    pub fn build_ahead(&mut self, recruits: Vec<Worker>, orders: &[BuildJob], most: usize) {
        if recruits.is_empty() {
            return;
        }
        // Processors' drivers compile a kernel for its group size, at the first launch.
        let rehearses = self.is_cpu;
        let site =
            &if self.has_built { BuildQueue::cached(orders) } else { BuildQueue::new(orders, rehearses) };
        let (launcher, environment, opening) =
            (self.launcher, &self.environment.clone(), &self.opening.clone());
        let printed = &Mutex::new(Vec::new());
        let help = move || {
            let Ok(mut helper) = Worker::spawn(launcher, environment) else { return };
            let _ = helper.open(opening).and_then(|()| site.build_share(&mut helper, drop));
            printed.lock().expect("helping does not panic").extend(helper.0.take_output());
        };
        let (reporter, reports) = mpsc::channel();
        let mut ready = thread::scope(|scope| {
            let places = recruits.len()..most;
            scope.spawn(move || site.hire(reports, places, || drop(scope.spawn(help))));
            self.side_by_side(Vec::new(), recruits, move |worker| {
                site.work(worker, |time| reporter.send(time).expect("the reports are read to their end"))
            })
        });
        self.output.append(&mut printed.lock().expect("helping does not panic"));
        self.builds_ahead &= ready.iter().all(Option::is_some);
        ready.sort_by_key(|ready| ready.as_ref().map(|(built, _)| std::cmp::Reverse(*built)));
        (self.standby, self.has_built) =
            (ready.into_iter().flatten().map(|(_, worker)| worker).collect(), true);
    }

    /// Shares `orders` out among `count` workers, and tells how long one took. The worker at work then
    /// finds in the driver's cache what it has not built itself.
    pub fn build_apart(&mut self, count: usize, orders: &[BuildJob]) -> Duration {
        let site = BuildQueue::new(orders, false);
        let (recruits, had_one_at_work) =
            (self.spawn(count.saturating_sub(self.size())), self.active.is_some());
        let veterans = self.active.take().into_iter().chain(self.standby.drain(..)).collect();
        let outcomes = self.side_by_side(veterans, recruits, |worker| {
            let start = Instant::now();
            site.build_share(worker, drop)?;
            worker.0.pause();
            Ok(start.elapsed())
        });
        let spent: Duration = outcomes.iter().flatten().map(|(time, _)| *time).sum();
        let mut workers = outcomes.into_iter().map(|outcome| Some(outcome?.1));
        if had_one_at_work {
            self.active = workers.next().flatten();
        }
        self.standby = workers.flatten().collect();
        spent / orders.len().max(1) as u32
    }

    /// Has all these workers do `work` at once, after the recruits have opened the device. Those that
    /// fail are gone.
    fn side_by_side<T: Send>(
        &mut self,
        veterans: Vec<Worker>,
        recruits: Vec<Worker>,
        work: impl Fn(&mut Worker) -> Result<T, WorkerError> + Sync,
    ) -> Vec<Option<(T, Worker)>> {
        let (opening, already_open) = (&self.opening, veterans.len());
        let attend = |(place, mut worker): (usize, Worker)| {
            let opened = if place < already_open { Ok(()) } else { worker.open(opening) };
            let done = opened.and_then(|()| work(&mut worker));
            let output = worker.0.take_output();
            (done.ok().map(|done| (done, worker)), output)
        };
        let (outcomes, outputs): (Vec<_>, Vec<_>) = thread::scope(|scope| {
            let workers = veterans.into_iter().chain(recruits).enumerate();
            let threads = workers.map(|worker| scope.spawn(|| attend(worker))).collect_vec();
            threads.into_iter().map(|thread| thread.join().expect("building does not panic")).unzip()
        });
        self.output.extend(outputs.concat());
        outcomes
    }
}
