//! Finds the drivers and their devices. Each driver is loaded only by a worker, so a bad one costs only itself.

mod icd;
mod inventory;
#[cfg(windows)]
mod registry;
mod side;

pub use inventory::{Inventory, Target};
pub use side::{SideConfig, has_relaxing_option};
