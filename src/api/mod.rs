//! The library's public names. They only put the other modules together.

#[cfg(feature = "criterion")]
mod bench;
mod job;
mod kernel;
mod measurement;

use std::path::PathBuf;

pub use job::Job;
pub use kernel::{Arg, Kernel};
pub use measurement::{Measurement, Variant};

use crate::device::Identity;
use crate::drivers::Inventory;
use crate::files::FileError;
use crate::manifest::Mistake;
use crate::measure::Status;
use crate::worker;
use crate::worker::ProcessLauncher;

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

/// This machine's devices, behind worker processes that a driver or a kernel may crash.
pub struct Lab {
    launcher: ProcessLauncher,
    inventory: Inventory,
}

impl Lab {
    /// Finds the devices. **Call it first in `main`.**
    ///
    /// Workers are further copies of your program, and in them this call does not return. So whatever
    /// comes before it is done again in every worker. A `#[test]` has no `main`: see [`Lab::with_worker`].
    pub fn open() -> Result<Self, Error> {
        if worker::is_worker() {
            worker::serve();
            std::process::exit(0);
        }
        let program = std::env::current_exe();
        Self::with_worker(program.map_err(|error| FileError::new("this program's file".as_ref(), error))?)
    }

    /// Finds the devices, with another program as the worker: the `clgauge` command of this version, or
    /// one that starts with [`Lab::open`].
    pub fn with_worker(program: impl Into<PathBuf>) -> Result<Self, Error> {
        let launcher = ProcessLauncher::new(program);
        let inventory = Inventory::take(&launcher, &[]).map_err(|error| Error::NoDevice(error.0))?;
        inventory.select(&[]).map_err(|error| Error::NoDevice(error.0))?;
        Ok(Self { launcher, inventory })
    }

    /// The devices, in the order of `clgauge devices`. There is at least one.
    pub fn devices(&self) -> Vec<Identity> {
        self.inventory.targets.iter().map(|target| target.device.identity.clone()).collect()
    }

    /// Starts to say what should be measured.
    pub fn job(&self) -> Job<'_> {
        Job::new(self)
    }
}
