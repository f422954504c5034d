//! A temporary folder that does not outlive this process, whatever ends it.
//!
//! A process cannot clean up after SIGKILL, and a library must leave its program's signals alone. So a worker
//! of its own does nothing but wait for its parent's end, and then removes the folder.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use std::{env, fs, thread};

use signal_hook::consts::TERM_SIGNALS;
use tempfile::TempDir;

use super::protocol::Worker;
use super::{DriverOutput, Environment, Launcher, Request};
use crate::files::FileError;

pub struct TemporaryFolder {
    /// Fields are dropped in order, so the folder is gone before its cleaner is.
    folder: TempDir,
    _cleaner: Box<dyn Worker>,
}

impl TemporaryFolder {
    pub fn new(launcher: &dyn Launcher) -> Result<Self, FileError> {
        let failed = |cause: String| FileError::new(&env::temp_dir(), cause);
        let mut cleaner = launcher
            .spawn(&Environment::new(), &DriverOutput::default())
            .map_err(|failure| failed(failure.reason))?;
        // The cleaner knows of the folder before it is there, so there is no moment without one.
        let name = format!("clgauge-{:016x}", fastrand::u64(..));
        cleaner
            .ask::<()>(Request::CleanUp(env::temp_dir().join(&name)))
            .map_err(|failure| failed(failure.reason))?;
        let folder = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempdir();
        let folder = folder.map_err(|error| FileError::new(&env::temp_dir(), error))?;
        Ok(Self { folder, _cleaner: cleaner })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// The cleaner must survive a signal that goes to all processes of a job, as a batch system's does.
pub(super) fn ignore_signals() {
    #[cfg(unix)]
    let hang_up = [signal_hook::consts::SIGHUP];
    #[cfg(not(unix))]
    let hang_up = [];
    for &signal in TERM_SIGNALS.iter().chain(&hang_up) {
        let _ = signal_hook::flag::register(signal, Arc::<AtomicBool>::default());
    }
}

/// The other workers end at the same moment, and may still write a file or have one open.
pub(super) fn remove(folder: &Path) {
    for _ in 0..20 {
        if fs::remove_dir_all(folder).is_err() && folder.exists() {
            thread::sleep(Duration::from_millis(100));
        }
    }
}
