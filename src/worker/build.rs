//! Builds kernels in several workers at once, while nothing is timed.
//!
//! Compilers are no faster in several threads, but they are in several processes. The workers share
//! a queue of jobs, which fills the driver's cache for all of them. Where that is slow, helpers join in.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::pool::WorkerFactory;
use super::protocol::Worker;
use super::{BuildJob, Request, WorkerPool};
use crate::measure::{Failure, Status};
use crate::stats::median;

/// A worker is worth starting for this much building.
const WORTH_A_WORKER: Duration = Duration::from_secs(1);
/// This many builds show whether the driver's cache holds the kernels.
const TELLING_BUILDS: usize = 3;

/// Something that a driver did wrong in a worker that was building.
pub struct BuildFailure {
    /// Without a job, it happened while opening the device or building the checks.
    pub job: Option<BuildJob>,
    pub failure: Failure,
    /// How many rounds after the coming one the worker was meant to measure.
    pub rounds_ahead: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Active,
    Standby,
    /// A new worker that will measure a round, this many after the coming one. So it loads every job.
    Ahead(u32),
    /// A new worker that only takes a share of the jobs.
    Helper,
}

impl WorkerPool<'_> {
    /// Whether no worker waits for its round, and one may.
    pub fn may_build_ahead(&self) -> bool {
        self.standby.is_empty() && !self.is_exclusive
    }

    pub fn has_built(&self) -> bool {
        !self.built.is_empty()
    }

    /// Starts a worker for each of `rounds`, and has them load `jobs` until the first is ready. If
    /// `launch_once`, each kernel that is new is also launched by the worker that builds it.
    pub fn build_ahead(
        &mut self,
        jobs: Vec<BuildJob>,
        rounds: u32,
        max_workers: usize,
        launch_once: bool,
    ) -> Vec<BuildFailure> {
        if jobs.is_empty() {
            return Vec::new();
        }
        // Later workers only load what is in the driver's cache.
        let (max_workers, launch_once) =
            if self.has_built() { (0, false) } else { (max_workers, launch_once) };
        self.build(BuildQueue { launch_once, ..BuildQueue::new(jobs, max_workers) }, rounds)
    }

    /// Builds those of `jobs` that the active worker would not find in the driver's cache. Helpers stay,
    /// if there may be `later_jobs`.
    pub fn build_batch(
        &mut self,
        mut jobs: Vec<BuildJob>,
        later_jobs: usize,
        max_workers: usize,
    ) -> Vec<BuildFailure> {
        jobs.retain(|job| !self.built.contains(job));
        if jobs.len() < 2 {
            return Vec::new();
        }
        let max_workers = if self.is_exclusive { 1 } else { max_workers };
        self.build(BuildQueue { later_jobs, ..BuildQueue::new(jobs, max_workers) }, 0)
    }

    fn build(&mut self, queue: BuildQueue, rounds: u32) -> Vec<BuildFailure> {
        let active = self.active.take().map(|worker| (Role::Active, Some(worker)));
        let standby = self.standby.drain(..).map(|worker| (Role::Standby, Some(worker)));
        let builders = active
            .into_iter()
            .chain(standby)
            .chain((0..rounds).map(|round| (Role::Ahead(round), None)))
            .collect_vec();
        queue.workers.store(builders.len(), Relaxed);
        thread::scope(|scope| {
            builders.into_iter().for_each(|(role, worker)| queue.start(scope, &self.factory, role, worker));
        });

        let mut outcome = queue.outcome.into_inner().expect("building does not panic");
        outcome.survivors.sort_by_key(|&(role, loaded, _)| (role == Role::Helper, Reverse(loaded)));
        for (role, _, worker) in outcome.survivors {
            if role == Role::Active {
                self.active = Some(worker);
            } else {
                self.standby.push_back(worker);
            }
        }
        self.is_exclusive |= outcome.was_refused;
        self.built.extend(queue.jobs);
        // Each worker may meet the same fault.
        outcome.failures.into_iter().unique_by(|failed| failed.job.clone()).collect()
    }
}

/// What the workers that build together have in common.
#[derive(Default)]
struct BuildQueue {
    jobs: Vec<BuildJob>,
    later_jobs: usize,
    launch_once: bool,
    max_workers: usize,
    workers: AtomicUsize,
    /// The first job that no worker has claimed.
    next: AtomicUsize,
    is_built: Vec<AtomicBool>,
    /// Whether a worker has taken on the kernels of the checks, which all of them need.
    checks_are_claimed: AtomicBool,
    one_is_ready: AtomicBool,
    outcome: Mutex<Outcome>,
}

#[derive(Default)]
struct Outcome {
    /// The time of each build, except a worker's first, which may also load the compiler.
    seconds: Vec<f64>,
    /// With the number of jobs that each has loaded.
    survivors: Vec<(Role, usize, Box<dyn Worker>)>,
    failures: Vec<BuildFailure>,
    /// Whether a worker could not open the device.
    was_refused: bool,
}

impl BuildQueue {
    fn new(jobs: Vec<BuildJob>, max_workers: usize) -> Self {
        Self { is_built: jobs.iter().map(|_| false.into()).collect(), jobs, max_workers, ..Self::default() }
    }

    fn outcome(&self) -> impl std::ops::DerefMut<Target = Outcome> {
        self.outcome.lock().expect("building does not panic")
    }

    /// Has a worker, or else a new one, build in a thread of its own.
    fn start<'s>(
        &'s self,
        scope: &'s Scope<'s, '_>,
        factory: &'s WorkerFactory,
        role: Role,
        worker: Option<Box<dyn Worker>>,
    ) {
        scope.spawn(move || {
            let mut builder = match worker.map_or_else(|| factory.open(), Ok) {
                Ok(worker) => Builder { queue: self, role, worker, loaded: HashSet::new() },
                Err(failure) => return self.refuse(factory, role, failure),
            };
            let start_helper = || self.start(scope, factory, Role::Helper, None);
            if builder.work(start_helper).is_some() && (role != Role::Helper || self.later_jobs > 0) {
                builder.worker.pause();
                self.outcome().survivors.push((role, builder.loaded.len(), builder.worker));
            }
        });
    }

    /// A GPU in exclusive mode refuses further workers, and that is no fault. A crash or a hang is one.
    fn refuse(&self, factory: &WorkerFactory, role: Role, failure: Failure) {
        self.outcome().was_refused = true;
        if failure.status == Status::LaunchFailed {
            factory.output.add(format!("clgauge: no further worker builds here: {failure}\n").as_bytes());
        } else {
            self.fail(role, None, failure);
        }
    }

    fn fail(&self, role: Role, job: Option<BuildJob>, failure: Failure) {
        let rounds_ahead = if let Role::Ahead(rounds) = role { rounds } else { 0 };
        if failure.status != Status::NotRun {
            self.outcome().failures.push(BuildFailure { job, failure, rounds_ahead });
        }
    }

    /// Takes note of a build that took this long, and tells how many more workers the rest is worth.
    fn helpers_after(&self, time: Duration) -> usize {
        let mut outcome = self.outcome();
        outcome.seconds.push(time.as_secs_f64());
        let Some(each) = median(&outcome.seconds).filter(|_| outcome.seconds.len() >= TELLING_BUILDS) else {
            return 0;
        };
        let left = self.jobs.len().saturating_sub(self.next.load(Relaxed)) + self.later_jobs;
        let worth = ((left as f64 * each / WORTH_A_WORKER.as_secs_f64()) as usize).min(self.max_workers);
        worth.saturating_sub(self.workers.fetch_max(worth, Relaxed))
    }
}

/// One worker's part in a queue. Its methods give `None` once the worker is lost.
struct Builder<'q> {
    queue: &'q BuildQueue,
    role: Role,
    worker: Box<dyn Worker>,
    /// The indices of its jobs.
    loaded: HashSet<usize>,
}

impl Builder<'_> {
    fn work(&mut self, start_helper: impl Fn()) -> Option<()> {
        let (queue, is_ahead) = (self.queue, matches!(self.role, Role::Ahead(_)));
        if is_ahead && !queue.checks_are_claimed.swap(true, Relaxed) {
            self.stand_by()?;
        }
        while let index = queue.next.fetch_add(1, Relaxed)
            && index < queue.jobs.len()
        {
            let start = Instant::now();
            self.build(index, queue.launch_once)?;
            if self.loaded.len() > 1 {
                (0..queue.helpers_after(start.elapsed())).for_each(|_| start_helper());
            }
        }
        if is_ahead {
            self.load_the_rest()?;
            self.stand_by()?;
        }
        Some(())
    }

    /// Loads from the driver's cache what the others have built. What one of them is still building would
    /// be compiled twice.
    fn load_the_rest(&mut self) -> Option<()> {
        let queue = self.queue;
        for index in (0..queue.jobs.len()).take_while(|_| !queue.one_is_ready.load(Relaxed)) {
            if queue.is_built[index].load(Relaxed) && !self.loaded.contains(&index) {
                self.build(index, false)?;
            }
        }
        queue.one_is_ready.store(true, Relaxed);
        Some(())
    }

    fn build(&mut self, index: usize, launch_once: bool) -> Option<()> {
        let job = &self.queue.jobs[index];
        self.loaded.insert(index);
        let Err(failure) = self.worker.ask::<()>(Request::Build { job: job.clone(), launch_once }) else {
            self.queue.is_built[index].store(true, Relaxed);
            return Some(());
        };
        let is_alive =
            failure.variant.is_none() && matches!(failure.status, Status::BuildFailed | Status::Unsupported);
        self.queue.fail(self.role, Some(job.clone()), failure);
        is_alive.then_some(())
    }

    fn stand_by(&mut self) -> Option<()> {
        self.worker.ask(Request::StandBy).map_err(|failure| self.queue.fail(self.role, None, failure)).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::worker::RowId;

    #[test]
    fn only_many_slow_builds_are_worth_helpers() {
        let helpers = |jobs, later_jobs, milliseconds: [u64; 4], max_workers| -> usize {
            let job = BuildJob { row: RowId(String::new()), variant: String::new() };
            let queue =
                BuildQueue { later_jobs, workers: 5.into(), ..BuildQueue::new(vec![job; jobs], max_workers) };
            milliseconds.iter().map(|&time| queue.helpers_after(Duration::from_millis(time))).sum()
        };
        let (cold, warm) = ([125, 2, 125, 125], [900, 2, 2, 2]);
        assert_eq!(
            [helpers(100, 0, cold, 16), helpers(20, 80, cold, 16), helpers(100, 0, cold, 8)],
            [7, 7, 3]
        );
        assert_eq!([helpers(100, 0, warm, 16), helpers(20, 0, cold, 16)], [0, 0]);
    }
}
