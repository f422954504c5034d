//! The records of a run in progress, each change to which is saved at once.

use crate::measure::{Batch, Failure};
use crate::results::{FileError, Record, Row, RunFolder};
use crate::suite::Benchmark;

pub struct Journal {
    pub folder: RunFolder,
    pub records: Vec<Record>,
}

/// One device's part of the journal.
pub struct Page<'a> {
    pub journal: &'a mut Journal,
    pub device: usize,
}

impl Journal {
    pub fn save(&self) -> Result<(), FileError> {
        self.folder.save_summary(&self.records)
    }
}

impl Page<'_> {
    /// Replaces the rows at these places.
    pub fn rows(&mut self, rows: impl IntoIterator<Item = (usize, Row)>) -> Result<(), FileError> {
        for (place, row) in rows {
            self.journal.records[self.device].rows[place] = row;
        }
        self.journal.save()
    }

    pub fn samples(&mut self, benchmark: &Benchmark, round: u32, batch: &Batch) -> Result<(), FileError> {
        self.journal.folder.save_samples(&self.journal.records[self.device], benchmark, round, batch)
    }

    /// Moves a failure's build log into the run folder, and says in the failure where it is.
    pub fn build_log(&self, benchmark: &Benchmark, failure: &mut Failure) -> Result<(), FileError> {
        if let Some(log) = failure.log.take() {
            let path = self
                .journal
                .folder
                .log(&format!("device {} build {}", self.device, benchmark.id), log.as_bytes())?;
            failure.reason += &format!(" (see {path})");
        }
        Ok(())
    }

    /// Keeps what the driver printed.
    pub fn output(&self, text: &[u8]) -> Result<(), FileError> {
        if !text.is_empty() {
            self.journal.folder.log(&format!("device {} output", self.device), text)?;
        }
        Ok(())
    }
}
