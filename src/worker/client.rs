//! The parent's side of the protocol: what a worker can be asked.

use std::collections::BTreeMap;
use std::time::Duration;

use super::process::WorkerError;
use super::protocol::{Reply, Request, WorkerConfig};
use crate::device::Properties;
use crate::measure::{Batch, Choice, DeviceProbe, Failure, Hint, SamplingState, Search, Trial, Witnessed};
use crate::opencl::{CompiledKernel, DiscoveryError};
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

/// The variables that a worker gets on top of its parent's. They choose its driver.
pub type Environment = BTreeMap<String, String>;

/// Starts workers. The tests of the scheduling have one whose workers are scripted.
pub trait Launcher: Sync {
    fn spawn(&self, environment: &Environment) -> Result<Box<dyn Connection>, WorkerError>;
    /// Whether the user has stopped the run.
    fn is_stopped(&self) -> bool;
    fn timeout(&self) -> Duration;
}

/// The parent's end of a worker. Dropping it kills the worker.
pub trait Connection: Send {
    /// Sends a request, and waits for its reply. `doing` names it if the worker names no step.
    fn ask(&mut self, request: &Request, doing: &str) -> Result<Reply, WorkerError>;
    /// Stops all its threads until the next request.
    fn pause(&mut self);
    /// Lets the driver shut down in order.
    fn close(&mut self) -> Result<(), WorkerError>;
    /// What the driver has printed since the last call.
    fn take_output(&mut self) -> Vec<u8>;
}

/// A worker that has loaded one driver.
pub struct Worker(pub Box<dyn Connection>);

impl Worker {
    pub fn spawn(launcher: &dyn Launcher, environment: &Environment) -> Result<Self, WorkerError> {
        launcher.spawn(environment).map(Self)
    }

    pub fn list(
        &mut self,
        library: Option<String>,
    ) -> Result<Result<Vec<Properties>, DiscoveryError>, WorkerError> {
        let request = Request::List { library };
        ask!(self, request, "listing devices", Reply::Listed(listed) => listed)
    }

    pub fn open(&mut self, opening: &WorkerConfig) -> Result<(), WorkerError> {
        ask!(self, Request::Open(Box::new(opening.clone())), "opening the device", Reply::Done => ())
    }

    pub fn probe(&mut self, known: Option<DeviceProbe>) -> Result<DeviceProbe, WorkerError> {
        ask!(self, Request::DeviceProbe(known), "surveying the device", Reply::Surveyed(probe) => probe)
    }

    pub fn build(&mut self, benchmark: &str, variant: &str, rehearse: bool) -> Result<(), WorkerError> {
        let request = Request::Build { benchmark: benchmark.into(), variant: variant.into(), rehearse };
        ask!(self, request, "planning", Reply::Done => ())
    }

    pub fn stand_by(&mut self) -> Result<(), WorkerError> {
        ask!(self, Request::StandBy, "building the checks", Reply::Done => ())
    }

    /// Searches a benchmark's variants.
    pub fn search(&mut self, benchmark: &Benchmark, hint: Hint) -> Result<Search, WorkerError> {
        let request = Request::Search { benchmark: benchmark.id.clone(), hint };
        ask!(self, request, "planning", Reply::Searched(search) => search)
    }

    pub fn consult(
        &mut self,
        benchmark: &Benchmark,
        witnesses: Vec<String>,
    ) -> Result<Witnessed, WorkerError> {
        let request = Request::Consult { benchmark: benchmark.id.clone(), witnesses };
        ask!(self, request, "planning", Reply::Consulted(witnessed) => witnessed)
    }

    pub fn trial(&mut self, benchmark: &Benchmark, variant: &str) -> Result<Trial, WorkerError> {
        let request = Request::Try { benchmark: benchmark.id.clone(), variant: variant.into() };
        ask!(self, request, "planning", Reply::Tried(trial) => *trial)
    }

    pub fn conclude(&mut self, benchmark: &Benchmark, trials: Vec<Trial>) -> Result<Search, WorkerError> {
        let request = Request::Conclude { benchmark: benchmark.id.clone(), trials };
        ask!(self, request, "planning", Reply::Searched(search) => search)
    }

    pub fn examine(&mut self, launch: &Launch) -> Result<CompiledKernel, WorkerError> {
        let request = Request::Examine { source: launch.source.clone(), kernel: launch.kernel.clone() };
        ask!(self, request, "building", Reply::CompiledKernel(examined) => examined)
    }

    pub fn reconsider(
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

    pub fn hold(
        &mut self,
        benchmark: &Benchmark,
        choice: &Choice,
        time: Duration,
    ) -> Result<Batch, WorkerError> {
        let request = Request::Hold { benchmark: benchmark.id.clone(), choice: choice.clone(), time };
        ask!(self, request, "planning", Reply::Measured(batch) => batch)
    }

    pub fn start(&mut self, benchmark: &Benchmark, choice: &Choice) -> Result<(), WorkerError> {
        let request = Request::Start { benchmark: benchmark.id.clone(), choice: choice.clone() };
        ask!(self, request, "planning", Reply::Done => ())
    }

    pub fn sample(&mut self, stretch: usize) -> Result<SamplingState, WorkerError> {
        ask!(self, Request::Sample { stretch }, "sampling", Reply::Sampled(need) => need)
    }

    pub fn finish(&mut self) -> Result<Batch, WorkerError> {
        ask!(self, Request::Finish, "sampling", Reply::Measured(batch) => batch)
    }
}
