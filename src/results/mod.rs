//! The run folder: its row types, and reading and writing its files.

mod accepted;
mod clinfo;
mod devices;
mod find;
mod folder;
pub mod lists;
mod names;
mod numbers;
mod record;
mod sensed;
mod sheet;
mod soak;
mod summary;
#[cfg(test)]
pub(crate) mod testing;
mod tuning;

use std::fmt::Display;
use std::path::Path;

pub use accepted::{Accepted, KnownRegression};
pub use devices::{DevicesFile, FailedDriver, read_devices, saved_device, saved_devices};
pub use find::{MAX_FILE_BYTES, read_runs, read_runs_with};
pub use folder::RunFolder;
pub use names::unify_runs;
pub use record::{Measured, Origin, Record, Roofline, Round, Row, Side, TheoreticalPeak, UserKernel};
pub use soak::{Period, Soak};
pub use summary::summary_table;
pub use tuning::{Ranking, built_in_rankings, read_rankings, tuning_table};

/// The version of the files that this release writes, and the newest that it reads.
pub const FORMAT: u32 = 2;

const SUMMARY: &str = "summary.csv";
const SAMPLES: &str = "samples.csv";
const DEVICES: &str = "devices.json";

/// A file that cannot be read or written, with the cause.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct FileError(String);

impl FileError {
    pub(crate) fn new(path: &Path, cause: impl Display) -> Self {
        Self(format!("{}: {cause}", path.display()))
    }
}

/// Why a file of this format version cannot be read, if it cannot.
fn check_format(format: u64) -> Result<(), String> {
    if format > FORMAT.into() {
        return Err(format!(
            "it has format {format}, and this clgauge reads up to {FORMAT}; upgrade clgauge"
        ));
    }
    Ok(())
}
