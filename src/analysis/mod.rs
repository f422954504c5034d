//! Turns saved results into answers. Everything here is pure.

mod allowance;
pub mod catalogue;
pub mod ceiling;
pub mod compare;
mod driver_build;
pub mod failures;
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

use std::hash::Hash;

use indexmap::IndexMap;

pub use allowance::Allowance;
pub use driver_build::DriverBuild;
pub use observation::{Observation, RunnerKey};
pub use selection::{SelectionError, declare_same_hardware, drop_shared_runs};

/// Groups items by a key, in the order in which the keys first appear.
pub fn ordered_groups<T: Copy, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(T) -> K,
) -> Vec<Vec<T>> {
    let mut groups = IndexMap::<K, Vec<T>>::new();
    for item in items {
        groups.entry(key(item)).or_default().push(item);
    }
    groups.into_values().collect()
}
