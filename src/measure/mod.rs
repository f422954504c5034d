//! Turns plans into verified samples: calibration, sampling, and the checks of outputs and clocks.
//!
//! It runs in a worker, and knows a device only as a [`Backend`], so a scripted one can test it exactly.

mod backend;
mod batch;
mod cache;
mod calibrate;
mod clock;
mod comparison;
mod contention;
mod error;
mod evidence;
mod executor;
mod expected;
mod policy;
mod probe;
mod reading;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod timer;
mod verify;

pub use backend::{Backend, Blocks, DIGEST_FACTORS, Footprint, Words};
pub use batch::{Batch, Choice};
pub use cache::{Computed, OutputCache};
pub use clock::{Clock, EventTimes, Timing};
pub use comparison::Comparison;
pub use error::{CHECK_INDICES, Failure, MeasureError, Status};
pub use executor::{Executor, Goal};
pub use expected::{MAX_FAILED_VOTERS, Provenance};
pub use policy::{SamplingPolicy, SamplingState};
pub use reading::Reading;
pub use timer::{Activity, DeviceProbe, PROBE_KERNEL, Step};
#[cfg(feature = "internals")]
pub use verify::{Check, Extent};
