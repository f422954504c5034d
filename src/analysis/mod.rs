//! Turns saved results into answers. Everything here is pure.

mod allowance;
pub mod catalogue;
pub mod ceiling;
pub mod compare;
pub mod fleet;
mod group;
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
pub use group::{Group, ordered_groups};
pub use observation::{Observation, Runner};
pub use selection::{SelectionError, declare_same_hardware, separate};
