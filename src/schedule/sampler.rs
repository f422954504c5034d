//! One device behind a worker, for callers that have no rounds and save no run.

use std::path::Path;

use tempfile::TempDir;

use super::RunConfig;
use super::row::RowState;
use super::search::Tuner;
use crate::drivers::Target;
use crate::measure::{Batch, Choice};
use crate::opencl::CompiledKernel;
use crate::plan::Launch;
use crate::results::FileError;
use crate::suite::Benchmark;
use crate::worker::{WorkerError, WorkerPool};

/// Its worker is started when it is needed, and again after a failure.
pub struct Sampler<'a> {
    config: &'a RunConfig<'a>,
    target: &'a Target,
    pool: WorkerPool<'a>,
    _shelf: Option<TempDir>,
}

impl<'a> Sampler<'a> {
    /// A sampler for the benchmarks of `settings`.
    pub fn new(config: &'a RunConfig<'a>, target: &'a Target) -> Result<Self, FileError> {
        let (mut pool, shelf) = (target.workers(config.launcher, &config.inventory.host), config.shelf()?);
        let folder = shelf.as_ref().map_or(Path::new(""), TempDir::path);
        pool.send_kernels(&config.benchmarks_of(target), config.shelf_of(target, folder));
        Ok(Self { config, target, pool, _shelf: shelf })
    }

    /// The best variant. Where the tuning table knows this very hardware and driver, it is believed.
    pub fn search(&mut self, benchmark: &Benchmark) -> Result<Choice, WorkerError> {
        let mut task = RowState::new(benchmark.clone());
        let searched = if benchmark.user.is_some() {
            Tuner::new(self.config, self.target, &mut self.pool, &mut task).search()
        } else {
            let hint = self.config.tuning.hint(benchmark, &self.target.device);
            self.pool.worker().and_then(|worker| task.adopt(worker.search(benchmark, hint)?))
        };
        self.recover(searched).map(|()| task.choice.expect("a search that succeeds has a winner"))
    }

    /// Exactly `count` checked samples.
    pub fn samples(
        &mut self,
        benchmark: &Benchmark,
        choice: &Choice,
        count: usize,
    ) -> Result<Batch, WorkerError> {
        let batch = self.pool.worker().and_then(|worker| worker.measure(benchmark, choice, Some(count)));
        self.recover(batch)
    }

    /// What the driver makes of a launch's kernel.
    pub fn examine(&mut self, launch: &Launch) -> Result<CompiledKernel, WorkerError> {
        let examined = self.pool.worker().and_then(|worker| worker.examine(launch));
        self.recover(examined)
    }

    fn recover<T>(&mut self, outcome: Result<T, WorkerError>) -> Result<T, WorkerError> {
        outcome.inspect_err(|_| self.pool.kill_active())
    }
}
