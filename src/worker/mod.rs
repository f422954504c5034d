//! Worker processes, which keep a driver from taking the run down. The parent never loads a driver,
//! and each worker loads one.

mod build;
mod pool;
mod process;
mod protocol;
#[cfg(test)]
pub mod scripted;
mod server;
mod temporary;

pub use build::BuildFailure;
pub use pool::WorkerPool;
pub use process::ProcessLauncher;
pub use protocol::{BuildJob, DriverOutput, Environment, Launcher, Request, RowId, WorkerConfig};
pub use server::{is_worker, serve};
pub use temporary::TemporaryFolder;
