//! What a parent and its worker say to each other: one line of JSON per message.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::device::{Host, Properties};
use crate::measure::{Batch, Choice, Failure, Hint, Search, Step};
use crate::opencl::Missing;

/// The argument that makes the `clgauge` binary a worker.
pub const WORKER_ARGUMENT: &str = "worker";
/// Starts each reply. Drivers print on the same stream, and their lines lack it.
pub const MARK: &str = "\u{1}clgauge ";
/// A worker that keeps doing the same says so this often, to leave the processors undisturbed.
pub const HEARTBEAT: Duration = Duration::from_millis(250);

#[derive(Serialize, Deserialize)]
pub enum Request {
    List {
        library: Option<String>,
    },
    Open {
        place: usize,
        name: String,
        host: Host,
    },
    Search {
        benchmark: String,
        hint: Hint,
    },
    /// A round, or exactly `samples` samples.
    Measure {
        benchmark: String,
        choice: Choice,
        samples: Option<usize>,
    },
    Close,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Step(Step),
    Listed(Result<Vec<Properties>, Missing>),
    Opened(Result<(), Failure>),
    Searched(Search),
    Measured(Result<Batch, Failure>),
}
