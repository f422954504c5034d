//! The library's public names. They only put the other modules together.

#[cfg(feature = "criterion")]
mod bench;
mod error;
mod job;
mod kernel;
mod lab;
mod measurement;

pub use error::Error;
pub use job::Job;
pub use kernel::{Arg, Kernel};
pub use lab::Lab;
pub use measurement::{Measurement, Variant};
