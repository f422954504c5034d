//! Compares drivers, with verdicts that can gate a merge. `docs/comparing.md` has the rules.

mod comparison;
mod design;
mod gate;
mod interval;
mod judge;
mod method;
mod options;
mod overview;
mod pair;
mod pairing;
mod remarks;
mod speed;
#[cfg(test)]
mod tests;
mod verdict;

pub use comparison::{Comparison, OpenRow, open_rows};
pub use design::Design;
pub use options::Options;
pub use overview::Overview;
pub use pair::Pair;
pub use remarks::changes;
pub use verdict::{RowComparison, Uncertainty, Verdict};
