//! Turns saved results into answers. Everything here is pure.

mod allowance;
pub mod catalogue;
pub mod ceiling;
pub mod compare;
mod driver_build;
pub mod fleet;
pub mod health;
pub mod history;
pub mod insight;
mod observation;
pub mod pool;
mod selection;
pub mod sizing;
pub mod soak;
mod steps;
pub mod track;
pub mod tuning;

pub use allowance::Allowance;
pub use driver_build::{DriverBuild, ordered_groups};
pub use observation::{Observation, RunnerKey};
pub use selection::{SelectionError, declare_same_hardware, drop_shared_runs};
