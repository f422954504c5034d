//! Measures what an OpenCL device can really do, and how fast your own kernels run on it.
//!
//! A [`Lab`] has the devices, a [`Job`] says what to measure, and each [`Measurement`] has a verified
//! value, its interval and all variants. Everything runs in worker processes, so a driver or a kernel
//! that crashes costs one result.
//!
//! ```no_run
#![doc = include_str!("../examples/library.rs")]
//! ```
//!
//! A [`Kernel`] can also come from a manifest. For `cargo bench`, give a target `harness = false` and
//! this `main`:
//!
//! ```no_run
//! fn main() -> Result<(), clgauge::Error> {
//!     let lab = clgauge::Lab::open()?;
//!     lab.job().kernel(clgauge::Kernel::from_manifest("kernels/gemm.toml")).bench()
//! }
//! ```

// What only the tests import needs no docs. A build without the feature checks the rest.
#![cfg_attr(feature = "internals", allow(missing_docs))]

mod analysis;
mod api;
mod cli;
mod device;
mod drivers;
mod files;
mod manifest;
mod measure;
mod opencl;
mod plan;
mod render;
mod results;
mod schedule;
mod sensors;
mod stats;
mod suite;
mod table;
mod threads;
mod units;
mod worker;

pub use api::{Arg, Error, Job, Kernel, Lab, Measurement, Variant};
pub use device::{Identity as Device, Kind};
pub use files::FileError;
pub use manifest::Mistake;
pub use measure::Status;
pub use units::Unit;

// Only for `src/main.rs`.
#[doc(hidden)]
pub use cli::main as command_line;

// A build without this feature shows what only the tests use as dead code.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;

/// The configuration of the property tests: quick, and the same cases every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
