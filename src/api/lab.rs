//! The devices that the library measures.

use std::path::PathBuf;

use super::Error;
use crate::device::Identity;
use crate::drivers::Inventory;
use crate::files::FileError;
use crate::worker::{self, ProcessLauncher};

/// This machine's devices, behind worker processes that a driver or a kernel may crash.
pub struct Lab {
    pub(super) launcher: ProcessLauncher,
    pub(super) inventory: Inventory,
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
}
