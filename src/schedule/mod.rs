//! Decides what is measured when and by which worker, and what a failure costs.

mod budget;
mod cross_check;
mod device;
mod group;
mod monitor;
mod origin;
mod row;
mod run;
mod sampler;
mod search;
mod soak;
#[cfg(test)]
pub mod tests;
mod versions;
mod writer;

pub use origin::new_origin;
pub use run::{FurtherRounds, Progress, RunConfig, run};
pub use sampler::Sampler;
pub use soak::SoakConfig;
pub use versions::KernelVersions;
