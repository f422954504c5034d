//! One device behind a worker, for callers that have no rounds and save no run.

use std::path::Path;

use tempfile::TempDir;

use super::task::Task;
use super::tuner::Tuner;
use super::{Crew, Settings, Target, WorkerError};
use crate::measure::{Batch, Choice};
use crate::opencl::Examined;
use crate::plan::Launch;
use crate::results::FileError;
use crate::suite::Benchmark;

/// Its worker is started when it is needed, and again after a failure.
pub struct Sampler<'a> {
    settings: &'a Settings<'a>,
    target: &'a Target,
    crew: Crew<'a>,
    _shelf: Option<TempDir>,
}

impl<'a> Sampler<'a> {
    /// A sampler for the benchmarks of `settings`.
    pub fn new(settings: &'a Settings<'a>, target: &'a Target) -> Result<Self, FileError> {
        let (mut crew, shelf) =
            (Crew::new(settings.launcher, target, &settings.inventory.host), settings.shelf()?);
        let folder = shelf.as_ref().map_or(Path::new(""), TempDir::path);
        crew.teach(&settings.benchmarks_of(target), settings.shelf_of(target, folder));
        Ok(Self { settings, target, crew, _shelf: shelf })
    }

    /// The best variant. Where the tuning table knows this very hardware and driver, it is believed.
    pub fn search(&mut self, benchmark: &Benchmark) -> Result<Choice, WorkerError> {
        let mut task = Task::new(benchmark.clone());
        let searched = if benchmark.user.is_some() {
            Tuner::new(self.settings, self.target, &mut self.crew, &mut task).search()
        } else {
            let hint = self.settings.tuning.hint(benchmark, &self.target.device);
            self.crew.worker().and_then(|worker| task.adopt(worker.search(benchmark, hint)?))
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
        let batch = self.crew.worker().and_then(|worker| worker.measure(benchmark, choice, Some(count)));
        self.recover(batch)
    }

    /// What the driver makes of a launch's kernel.
    pub fn examine(&mut self, launch: &Launch) -> Result<Examined, WorkerError> {
        let examined = self.crew.worker().and_then(|worker| worker.examine(launch));
        self.recover(examined)
    }

    fn recover<T>(&mut self, outcome: Result<T, WorkerError>) -> Result<T, WorkerError> {
        outcome.inspect_err(|_| self.crew.dismiss())
    }
}
