//! Worker processes, which keep a driver from taking the run down. The parent never loads a driver,
//! and each worker loads one.

mod build;
mod client;
mod pool;
mod process;
mod protocol;
#[cfg(test)]
pub mod scripted;
mod server;

pub use build::{BuildJob, builders_worth};
pub use client::{Environment, Launcher, Worker};
pub use pool::WorkerPool;
pub use process::{ProcessLauncher, WorkerError};
pub use protocol::WorkerConfig;
pub use server::{is_worker, serve};
