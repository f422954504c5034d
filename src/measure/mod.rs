//! Turns plans into verified numbers: search, calibration, sampling and the clock check.
//!
//! It knows a device only as a [`Backend`], so a scripted one can test it exactly.

mod clock;
mod contention;
mod error;
mod executor;
mod expected;
mod explore;
mod probe;
mod reading;
mod sampling;
mod search;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod verify;

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use strum::Display;

pub use clock::{Clock, EventTimes, Timing};
pub use error::{Failure, MeasureError, Status};
pub use executor::Executor;
pub use expected::{HOPELESS, Shelf, Witnessed};
pub use explore::Explorer;
pub use probe::DeviceProbe;
pub use reading::Reading;
pub use sampling::SamplingState;
pub use search::{Hint, Search, Trial};
pub use verify::{Blocks, Check, DIGEST_FACTORS, Digests, Extent, Words};

use crate::plan::{Plan, Span};

/// A device that can follow plans.
pub trait Backend {
    /// Builds a plan's kernels.
    fn build(&mut self, plan: &Plan) -> Result<(), MeasureError>;
    /// Builds the kernels that check large outputs.
    fn build_checks(&mut self) -> Result<(), MeasureError>;
    /// Builds a plan's kernels, allocates its memory and runs its set-up.
    fn load(&mut self, plan: &Rc<Plan>) -> Result<(), MeasureError>;
    /// Frees the memory of all plans so far.
    fn unload(&mut self);
    /// Whether it has freed much of the device's memory since this was last asked.
    fn has_freed_memory(&mut self) -> bool {
        false
    }
    /// Restores the inputs of the loaded plan, runs its timed commands, and waits for them.
    fn run(&mut self, iterations: u64) -> Result<Timing, MeasureError>;
    /// The nanoseconds that it takes the host to launch a kernel that does nothing, and wait for it.
    fn wait(&mut self) -> Result<u64, MeasureError>;
    /// Sets some words of an allocation to `blank`.
    fn fill(&mut self, memory: usize, words: &Words, blank: u32) -> Result<(), MeasureError>;
    /// Reads some words of an allocation.
    fn read(&mut self, memory: usize, words: &Words) -> Result<Vec<u32>, MeasureError>;
    /// The [digest](Blocks::digest) of each block.
    fn digests(&mut self, memory: usize, blocks: Blocks) -> Result<Vec<u32>, MeasureError>;
    /// What the kernels of the loaded plan take, as far as the driver tells.
    fn footprint(&mut self) -> Footprint {
        Footprint::default()
    }
}

/// The memory that a built kernel takes besides its buffers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    /// For each work-item.
    pub private_bytes: Option<u64>,
    /// For each work-group.
    pub local_bytes: Option<u64>,
}

/// Everything that it takes to repeat a measurement exactly, in any process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// The variant.
    pub variant: String,
    /// The calibrated iteration count.
    pub iterations: u64,
    /// The largest group that the driver really allowed.
    pub max_group: u64,
    /// The memory that it really gave.
    pub memory_bytes: u64,
}

impl Choice {
    /// A variant that has not been tried yet.
    fn first_try(variant: &str) -> Self {
        Self { variant: variant.to_owned(), iterations: 1, max_group: u64::MAX, memory_bytes: u64::MAX }
    }

    /// The memory that the plan had to shrink to, if the driver refused more.
    pub fn granted_bytes(&self) -> Option<u64> {
        Some(self.memory_bytes).filter(|&bytes| bytes < u64::MAX)
    }
}

/// Verified samples of one variant, taken in one process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    /// How they were taken.
    pub choice: Choice,
    /// The operations or bytes in each.
    pub amount: f64,
    /// Which of their times counts.
    pub span: Span,
    /// Their times.
    pub timings: Vec<Timing>,
    /// Why the device's event times cannot be used, if the survey found a reason.
    pub clock_problem: Option<String>,
    /// Whether another process was using the device, so that they had to be short.
    pub shared: bool,
    /// The memory that they ranged over, where that matters.
    pub working_set: Option<u64>,
    /// Whether that memory should miss the cache, but is too small to be sure.
    pub may_fit_cache: bool,
    /// An extension that they used although the driver does not list it.
    pub unlisted: Option<String>,
    /// What a user's kernel takes.
    pub footprint: Footprint,
}

/// What the driver is about to be asked, so that a supervisor can tell where it crashed or hung.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The variant.
    pub variant: String,
    /// What is done with it.
    pub activity: Activity,
}

/// The things that a driver is asked to do for a variant.
#[derive(Clone, Copy, Debug, Display, PartialEq, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Activity {
    /// Building its kernels and preparing its inputs.
    Building,
    /// Running it.
    Running,
    /// Running the reference kernel in its program.
    #[strum(to_string = "running the reference for")]
    Consulting,
    /// Wiping or reading its output, which is not the variant's doing.
    #[strum(to_string = "checking the output of")]
    Checking,
}
