//! The parent's side of the protocol: what a worker can be asked.

use std::time::Duration;

use super::drivers::Driver;
use super::process::WorkerError;
use super::protocol::{Opening, Reply, Request};
use crate::device::Properties;
use crate::measure::{Batch, Choice, Failure, Hint, Need, Search, Survey, Trial, Witnessed};
use crate::opencl::{Examined, Missing};
use crate::plan::Launch;
use crate::suite::Benchmark;

/// Sends a request, and takes apart the reply that belongs to it.
macro_rules! ask {
    ($worker:expr, $request:expr, $doing:expr, $reply:pat => $value:expr) => {
        match $worker.0.ask(&$request, $doing)? {
            $reply => Ok($value),
            _ => Err(WorkerError::from(Failure::internal("its worker answered out of turn"))),
        }
    };
}

/// Starts workers. The tests of the scheduling have one whose workers are scripted.
pub trait Launcher: Sync {
    fn spawn(&self, driver: &Driver) -> Result<Box<dyn Connection>, WorkerError>;
    /// Whether the user has stopped the run.
    fn stopped(&self) -> bool;
    fn timeout(&self) -> Duration;
}

/// The parent's end of a worker. Dropping it kills the worker.
pub trait Connection: Send {
    /// Sends a request, and waits for its reply. `doing` names it if the worker names no step.
    fn ask(&mut self, request: &Request, doing: &str) -> Result<Reply, WorkerError>;
    /// Stops all its threads until the next request.
    fn freeze(&mut self);
    /// Lets the driver shut down in order.
    fn close(&mut self) -> Result<(), WorkerError>;
    /// What the driver has printed since the last call.
    fn take_output(&mut self) -> Vec<u8>;
}

/// A worker that has loaded one driver.
pub struct Worker(pub(super) Box<dyn Connection>);

impl Worker {
    pub(super) fn spawn(launcher: &dyn Launcher, driver: &Driver) -> Result<Self, WorkerError> {
        launcher.spawn(driver).map(Self)
    }

    pub(super) fn list(&mut self, driver: &Driver) -> Result<Result<Vec<Properties>, Missing>, WorkerError> {
        let request = Request::List { library: driver.library.clone() };
        ask!(self, request, "listing devices", Reply::Listed(listed) => listed)
    }

    pub(super) fn open(&mut self, opening: &Opening) -> Result<(), WorkerError> {
        ask!(self, Request::Open(Box::new(opening.clone())), "opening the device", Reply::Done => ())
    }

    pub(super) fn survey(&mut self, known: Option<Survey>) -> Result<Survey, WorkerError> {
        ask!(self, Request::Survey(known), "surveying the device", Reply::Surveyed(survey) => survey)
    }

    pub(super) fn build(
        &mut self,
        benchmark: &str,
        variant: &str,
        rehearse: bool,
    ) -> Result<(), WorkerError> {
        let request = Request::Build { benchmark: benchmark.into(), variant: variant.into(), rehearse };
        ask!(self, request, "planning", Reply::Done => ())
    }

    pub(super) fn stand_by(&mut self) -> Result<(), WorkerError> {
        ask!(self, Request::StandBy, "building the checks", Reply::Done => ())
    }

    /// Searches a benchmark's variants.
    pub fn search(&mut self, benchmark: &Benchmark, hint: Hint) -> Result<Search, WorkerError> {
        let request = Request::Search { benchmark: benchmark.id.clone(), hint };
        ask!(self, request, "planning", Reply::Searched(search) => search)
    }

    pub(super) fn consult(
        &mut self,
        benchmark: &Benchmark,
        witnesses: Vec<String>,
    ) -> Result<Witnessed, WorkerError> {
        let request = Request::Consult { benchmark: benchmark.id.clone(), witnesses };
        ask!(self, request, "planning", Reply::Consulted(witnessed) => witnessed)
    }

    pub(super) fn trial(&mut self, benchmark: &Benchmark, variant: &str) -> Result<Trial, WorkerError> {
        let request = Request::Try { benchmark: benchmark.id.clone(), variant: variant.into() };
        ask!(self, request, "planning", Reply::Tried(trial) => *trial)
    }

    pub(super) fn conclude(
        &mut self,
        benchmark: &Benchmark,
        trials: Vec<Trial>,
    ) -> Result<Search, WorkerError> {
        let request = Request::Conclude { benchmark: benchmark.id.clone(), trials };
        ask!(self, request, "planning", Reply::Searched(search) => search)
    }

    pub(super) fn examine(&mut self, launch: &Launch) -> Result<Examined, WorkerError> {
        let request = Request::Examine { source: launch.source.clone(), kernel: launch.kernel.clone() };
        ask!(self, request, "building", Reply::Examined(examined) => examined)
    }

    pub(super) fn reconsider(
        &mut self,
        benchmark: &Benchmark,
        trials: Vec<Trial>,
        variants: Vec<String>,
    ) -> Result<Search, WorkerError> {
        let request = Request::Reconsider { benchmark: benchmark.id.clone(), trials, variants };
        ask!(self, request, "planning", Reply::Searched(search) => search)
    }

    /// Measures one round of a variant, or exactly `samples` samples.
    pub fn measure(
        &mut self,
        benchmark: &Benchmark,
        choice: &Choice,
        samples: Option<usize>,
    ) -> Result<Batch, WorkerError> {
        let request = Request::Measure { benchmark: benchmark.id.clone(), choice: choice.clone(), samples };
        ask!(self, request, "planning", Reply::Measured(batch) => batch)
    }

    pub(super) fn hold(
        &mut self,
        benchmark: &Benchmark,
        choice: &Choice,
        time: Duration,
    ) -> Result<Batch, WorkerError> {
        let request = Request::Hold { benchmark: benchmark.id.clone(), choice: choice.clone(), time };
        ask!(self, request, "planning", Reply::Measured(batch) => batch)
    }

    pub(super) fn start(&mut self, benchmark: &Benchmark, choice: &Choice) -> Result<(), WorkerError> {
        let request = Request::Start { benchmark: benchmark.id.clone(), choice: choice.clone() };
        ask!(self, request, "planning", Reply::Done => ())
    }

    pub(super) fn sample(&mut self, stretch: usize) -> Result<Need, WorkerError> {
        ask!(self, Request::Sample { stretch }, "sampling", Reply::Sampled(need) => need)
    }

    pub(super) fn finish(&mut self) -> Result<Batch, WorkerError> {
        ask!(self, Request::Finish, "sampling", Reply::Measured(batch) => batch)
    }
}
