//! What all saved files share: their names, their version, and what can be wrong in them.

use std::path::Path;

use crate::files::{FileError, read_within, text_of};
use crate::units::MIB;

/// The version of the files that this release writes, and the newest that it reads.
pub const FORMAT: u32 = 2;
pub const MAX_FILE_BYTES: u64 = 32 * MIB;

pub const SUMMARY: &str = "summary.csv";
pub const SAMPLES: &str = "samples.csv";
pub const DEVICES: &str = "devices.json";

/// Why a file's contents cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("it has format {0}, and this clgauge reads up to {FORMAT}; upgrade clgauge")]
    TooNew(u64),
    #[error("the header has no column `{0}`")]
    MissingColumn(String),
    #[error("the header has the column `{0}` twice; remove one")]
    RepeatedColumn(String),
    #[error("the row ends before `{0}`; the file is truncated")]
    TruncatedRow(String),
    #[error("`{column}` {problem}")]
    BadCell { column: String, problem: String },
    #[error("{device} has two different rows for {benchmark}")]
    ConflictingRows { device: String, benchmark: String },
    #[error("{DEVICES} has no device {0}")]
    UnknownDevice(usize),
    #[error("it is a damaged {DEVICES}: {0}")]
    DamagedDevices(#[source] serde_json::Error),
    #[error(
        "long lines of clinfo's output were wrapped, which cuts values short; save it with `clinfo > FILE`"
    )]
    WrappedClinfo,
    #[error("clinfo's output for {device} lacks {property}; it is cut short, or lines were left out")]
    IncompleteClinfo { device: String, property: &'static str },
}

impl FormatError {
    pub fn bad_cell(column: &str, problem: impl Into<String>) -> Self {
        Self::BadCell { column: column.into(), problem: problem.into() }
    }
}

pub fn check_format(format: u64) -> Result<(), FormatError> {
    (format <= FORMAT.into()).ok_or(FormatError::TooNew(format))
}

pub fn read_text(path: &Path) -> Result<String, FileError> {
    Ok(text_of(&read_within(path, MAX_FILE_BYTES).map_err(|cause| FileError::new(path, cause))?))
}
