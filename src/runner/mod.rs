//! Runs the suite from worker processes, so that no driver can take the run down.
//!
//! The calling process never loads a driver. Each worker loads one, for one round on one device.

mod budget;
mod client;
mod contest;
mod control;
mod crew;
mod drivers;
mod heat;
mod inventory;
mod journal;
mod lane;
mod meter;
mod native;
mod origin;
mod process;
mod protocol;
#[cfg(windows)]
mod registry;
mod sampler;
mod schedule;
#[cfg(test)]
mod scripted;
mod setup;
mod site;
mod soak;
mod task;
#[cfg(test)]
mod tests;
mod tuner;
mod versions;
mod worker;

pub use client::{Launcher, Worker};
pub use crew::Crew;
pub use inventory::{Inventory, Target};
pub use origin::new_origin;
pub use process::{ProcessLauncher, WorkerError};
pub use sampler::Sampler;
pub use schedule::{Extension, Progress, Settings, run};
pub use setup::Setup;
pub use soak::SoakConfig;
pub use versions::Versions;
pub use worker::{is_worker, serve};
