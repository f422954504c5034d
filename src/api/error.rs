//! The library's error.

use crate::files::FileError;
use crate::manifest::Mistake;
use crate::measure::Status;

/// Why something could not be measured.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no device, or none that was asked for. The text has the remedy.
    #[error("{0}")]
    NoDevice(String),
    /// A filter names no benchmark.
    #[error("{0}")]
    NoBenchmark(String),
    /// A kernel's manifest, or a file that it names, is wrong.
    #[error(transparent)]
    Manifest(#[from] Mistake),
    /// No variant of a kernel fits the device.
    #[error("{0}")]
    Unfit(String),
    /// A file or a folder cannot be used.
    #[error(transparent)]
    File(#[from] FileError),
    /// A benchmark gave no value.
    #[error("{benchmark}: {status}: {reason}")]
    Failed {
        /// Its id.
        benchmark: String,
        /// The kind of failure.
        status: Status,
        /// What happened.
        reason: String,
    },
}
