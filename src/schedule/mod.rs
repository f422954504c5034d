//! Decides what is measured when and by which worker, and what a failure costs.

mod agreement;
mod budget;
mod config;
mod cross_check;
mod explore;
mod group;
mod monitor;
mod origin;
mod row;
mod run;
mod sampler;
mod search;
mod side;
mod soak;
#[cfg(test)]
mod tests;
mod user_kernel;
mod versions;
mod writer;

pub use config::{FurtherRounds, RunConfig};
#[cfg(feature = "internals")]
pub use explore::Explorer;
pub use origin::new_origin;
pub use run::{Progress, run};
pub use sampler::Sampler;
pub use soak::SoakConfig;
pub use versions::KernelVersions;
