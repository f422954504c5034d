//! The run folder: its row types, and reading and writing its files.

mod accepted;
mod clinfo;
mod devices;
mod find;
mod folder;
pub mod format;
pub mod format1;
pub mod lists;
mod numbers;
mod record;
mod runs;
mod samples;
mod sensed;
mod sheet;
mod soak;
mod summary;
#[cfg(test)]
pub(crate) mod testing;
mod tuning;

pub use accepted::{Accepted, MissingDevice};
pub use devices::{DevicesFile, FailedDriver, read_devices, saved_device, saved_devices};
pub use folder::RunFolder;
pub use format::FORMAT;
pub use record::{
    DriverFiles, Measured, Origin, Record, Roofline, Round, Row, Side, TheoreticalPeak, UserKernel,
};
pub use runs::{read_runs, read_runs_with, unify_runs};
pub use soak::{Period, Soak};
pub use summary::summary_table;
pub use tuning::{Ranking, built_in_rankings, read_rankings, tuning_table};
