//! What a parent and its worker say to each other: one line of JSON per message.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::device::{Host, Properties};
use crate::manifest::ManifestFiles;
use crate::measure::{Choice, DeviceProbe, Failure, Goal, OutputCache, Step};
use crate::plan::Source;
use crate::suite::Benchmark;

/// The argument that makes the `clgauge` binary a worker.
pub const WORKER_ARGUMENT: &str = "worker";
/// The variable that tells a user's program, whose arguments may be anything, that it is one.
pub const WORKER_VARIABLE: &str = "CLGAUGE_WORKER";
/// Starts each reply. Drivers print on the same stream, and their lines lack it.
pub const MARK: &str = "\u{1}clgauge ";
/// A worker that keeps doing the same says so this often, to leave the processors undisturbed.
pub const HEARTBEAT: Duration = Duration::from_millis(250);
/// The binary may be replaced during a run, and a library may be given any.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The variables that a worker gets on top of its parent's. They choose its driver.
pub type Environment = BTreeMap<String, String>;

/// Starts workers: processes or, in the tests of the scheduling, scripts.
pub trait Launcher: Sync {
    fn spawn(&self, environment: &Environment, output: &DriverOutput) -> Result<Box<dyn Worker>, Failure>;
    /// Whether the user has stopped the run.
    fn is_stopped(&self) -> bool;
}

/// The parent's end of a worker. Dropping it kills the worker.
pub trait Worker: Send {
    /// Sends a request, and waits for its answer. After a crash, a hang or a driver's error, drop the worker.
    fn exchange(&mut self, request: &Request) -> Result<Box<RawValue>, Failure>;
    /// Stops all its threads until the next request. Some drivers' threads spin after their work,
    /// which would slow the process whose turn it is.
    fn pause(&mut self);
    /// Lets the driver shut down in order.
    fn close(&mut self) -> Result<(), Failure>;
}

impl dyn Worker {
    /// `T` is the type of answer that the request names.
    pub fn ask<T: DeserializeOwned>(&mut self, request: Request) -> Result<T, Failure> {
        serde_json::from_str(self.exchange(&request)?.get())
            .map_err(|error| Failure::internal(format!("its worker answered out of turn: {error}")))
    }
}

/// Collects what a driver prints in some workers.
#[derive(Clone, Default)]
pub struct DriverOutput(Arc<Mutex<Vec<u8>>>);

impl DriverOutput {
    pub fn add(&self, line: &[u8]) {
        const MOST_BYTES: usize = 4 << 20;
        let mut bytes = self.0.lock().expect("no holder panics");
        let room = MOST_BYTES - bytes.len();
        bytes.extend(line.iter().take(room));
    }

    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock().expect("no holder panics"))
    }
}

/// The id of a row's benchmark, by which every side and every worker knows the row.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RowId(pub String);

impl RowId {
    pub fn of(benchmark: &Benchmark) -> Self {
        Self(benchmark.id.clone())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BuildJob {
    pub row: RowId,
    pub variant: String,
}

/// Everything that a worker needs to open a device as the parent has listed it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerConfig {
    /// The driver's library, if one was named.
    pub library: Option<String>,
    /// What the driver listed, and the device's index there.
    pub listed: Vec<Properties>,
    pub index: usize,
    pub host: Host,
    pub options: String,
    pub relaxed_math: bool,
    /// How many sides hold memory on the device at once.
    pub sharers: u64,
    /// The manifests of the rows that are not built in.
    pub kernels: Vec<ManifestFiles>,
    pub output_cache: OutputCache,
}

/// Each request names the type of its answer, unless that is `()`. Those after `Open` call the method of
/// [`Executor`](crate::measure::Executor) that has their name.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// `Result<Vec<Properties>, DiscoveryError>`
    List {
        library: Option<String>,
    },
    Close,
    /// To remove this folder once the parent is gone.
    CleanUp(PathBuf),
    Open(Box<WorkerConfig>),
    /// `DeviceProbe`
    Probe(Option<DeviceProbe>),
    Build {
        job: BuildJob,
        launch_once: bool,
    },
    StandBy,
    /// `CompiledKernel`
    Examine {
        source: Source,
        kernel: String,
    },
    /// `Provenance`
    FindOutputs {
        row: RowId,
        voters: Vec<String>,
    },
    /// `Batch`
    Measure {
        row: RowId,
        choice: Choice,
        goal: Goal,
    },
    /// `bool`: whether the device is cold
    Start {
        row: RowId,
        choice: Choice,
    },
    /// `(SamplingState, f64)`
    Sample {
        warm_up: bool,
        stretch: usize,
        sides_differ: bool,
    },
    /// `Batch`
    Finish,
}

impl Request {
    /// What the worker is doing until it announces a step. Without this, its last step goes on.
    pub fn activity(&self) -> Option<&'static str> {
        Some(match self {
            Self::List { .. } => "listing devices",
            Self::Close => "shutting down",
            Self::Open(_) => "opening the device",
            Self::StandBy => "building the checks",
            Self::Examine { .. } => "building",
            Self::Sample { .. } | Self::Finish => return None,
            _ => "planning",
        })
    }
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// A worker's first words, before it loads a driver.
    Hello {
        version: String,
    },
    Step(Step),
    Failed(Failure),
    Answer(Box<RawValue>),
    /// The tests' bad drivers say how long they have been silent, so that no test has to wait that long.
    #[cfg(feature = "internals")]
    Silent {
        seconds: u64,
    },
}

pub fn answer(value: impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(&value).expect("answers are plain data")
}
