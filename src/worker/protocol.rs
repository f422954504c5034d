//! What a parent and its worker say to each other: one line of JSON per message.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::device::{Host, Properties};
use crate::manifest::ManifestFiles;
use crate::measure::{
    Batch, Choice, DeviceProbe, Failure, Hint, SamplingState, Search, Shelf, Step, Trial, Witnessed,
};
use crate::opencl::{CompiledKernel, DiscoveryError};
use crate::plan::Source;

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

/// Everything that a worker needs to open a device as the parent has listed it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerConfig {
    /// The driver's library, if one was named.
    pub library: Option<String>,
    /// What the driver listed, and the device's place there.
    pub listed: Vec<Properties>,
    pub index: usize,
    pub host: Host,
    pub options: String,
    pub relaxed_math: bool,
    /// How many workers hold memory on the device at once.
    pub sharers: u64,
    /// The user's own kernels, and the place for their answers.
    pub kernels: Vec<ManifestFiles>,
    pub shelf: Shelf,
}

/// Benchmarks go by the ids of their rows.
#[derive(Serialize, Deserialize)]
pub enum Request {
    List {
        library: Option<String>,
    },
    Open(Box<WorkerConfig>),
    /// Surveys the device or, if that is known, takes the findings.
    DeviceProbe(Option<DeviceProbe>),
    Build {
        benchmark: String,
        variant: String,
        rehearse: bool,
    },
    StandBy,
    Search {
        benchmark: String,
        hint: Hint,
    },
    /// The steps of a search that the parent leads.
    Consult {
        benchmark: String,
        witnesses: Vec<String>,
    },
    Try {
        benchmark: String,
        variant: String,
    },
    Conclude {
        benchmark: String,
        trials: Vec<Trial>,
    },
    Examine {
        source: Source,
        kernel: String,
    },
    Reconsider {
        benchmark: String,
        trials: Vec<Trial>,
        variants: Vec<String>,
    },
    /// A round, or exactly `samples` samples.
    Measure {
        benchmark: String,
        choice: Choice,
        samples: Option<usize>,
    },
    /// Samples for this long, for a soak.
    Hold {
        benchmark: String,
        choice: Choice,
        time: Duration,
    },
    /// A round in steps, for taking turns.
    Start {
        benchmark: String,
        choice: Choice,
    },
    Sample {
        stretch: usize,
    },
    Finish,
    Close,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// A worker's first words, before it loads a driver.
    Hello {
        version: String,
    },
    Step(Step),
    Failed(Failure),
    Done,
    Listed(Result<Vec<Properties>, DiscoveryError>),
    Surveyed(DeviceProbe),
    Consulted(Witnessed),
    Tried(Box<Trial>),
    CompiledKernel(CompiledKernel),
    Searched(Search),
    Sampled(SamplingState),
    Measured(Batch),
}
