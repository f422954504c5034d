//! `summary.csv`: a row per device and benchmark.

mod cache;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use cache::SummaryCache;
pub use read::read;
pub use write::summary_table;

/// The columns by which the header is found.
pub const KEY_COLUMNS: &[&str] = &["benchmark", "status", "format"];
