//! One device behind a worker, for callers that have no rounds and save no run.

use serde::de::DeserializeOwned;

use super::RunConfig;
use super::row::RowState;
use super::search::best_variant;
use crate::drivers::Target;
use crate::files::FileError;
use crate::measure::{Batch, Choice, Failure, Goal, Status};
use crate::opencl::CompiledKernel;
use crate::plan::Launch;
use crate::suite::Benchmark;
use crate::worker::{Request, RowId, TemporaryFolder, WorkerPool};

/// Its worker is started when it is needed, and again after a failure.
pub struct Sampler<'a> {
    config: &'a RunConfig<'a>,
    target: &'a Target,
    pool: WorkerPool<'a>,
    _cache: Option<TemporaryFolder>,
}

impl<'a> Sampler<'a> {
    /// A sampler for the benchmarks of `config`.
    pub fn new(config: &'a RunConfig<'a>, target: &'a Target) -> Result<Self, FileError> {
        let cache = config.cache_folder()?;
        Ok(Self { config, target, pool: config.workers(target, 1, cache.as_ref()), _cache: cache })
    }

    pub fn search(&mut self, benchmark: &Benchmark) -> Result<Choice, Failure> {
        Ok(self.searched(benchmark)?.choice.expect("the search has a winner"))
    }

    /// The same, but no variant may stand in for one that miscomputes.
    pub fn search_strictly(&mut self, benchmark: &Benchmark) -> Result<Choice, Failure> {
        let row = self.searched(benchmark)?;
        let wrong = row.failed_trials().find(|(_, failure)| failure.status == Status::WrongResult);
        wrong.map_or_else(
            || Ok(row.choice.clone().expect("the search has a winner")),
            |(_, failure)| Err(failure.clone()),
        )
    }

    pub fn measure(&mut self, benchmark: &Benchmark, choice: &Choice, goal: Goal) -> Result<Batch, Failure> {
        self.ask(Request::Measure { row: RowId::of(benchmark), choice: choice.clone(), goal })
    }

    /// What the driver makes of a launch's kernel.
    pub fn examine(&mut self, launch: &Launch) -> Result<CompiledKernel, Failure> {
        self.ask(Request::Examine { source: launch.source.clone(), kernel: launch.kernel.clone() })
    }

    fn searched(&mut self, benchmark: &Benchmark) -> Result<RowState, Failure> {
        let searched = best_variant(self.config, self.target, &mut self.pool, benchmark);
        self.recover(searched)
    }

    fn ask<T: DeserializeOwned>(&mut self, request: Request) -> Result<T, Failure> {
        let answer = self.pool.ask(request);
        self.recover(answer)
    }

    fn recover<T>(&mut self, outcome: Result<T, Failure>) -> Result<T, Failure> {
        if outcome.as_ref().is_err_and(|failure| failure.status.is_fault() || failure.variant.is_some()) {
            self.pool.kill_active();
        }
        outcome
    }
}
