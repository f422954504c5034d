//! The records of a run in progress, each change to which is saved at once.

use super::monitor::SensorMonitor;
use crate::measure::{Batch, Failure};
use crate::results::{FileError, Record, Row, RunFolder};
use crate::suite::Benchmark;

/// Devices go by their places among the records.
pub struct RunWriter {
    pub folder: RunFolder,
    pub records: Vec<Record>,
    pub monitors: Vec<SensorMonitor>,
}

impl RunWriter {
    pub fn save(&mut self) -> Result<(), FileError> {
        self.folder.save_summary(&self.records)
    }

    /// Replaces or adds a row, for the next [`Journal::save`].
    pub fn set_row(&mut self, device: usize, mut row: Row) {
        self.monitors[device].judge(&mut row);
        let rows = &mut self.records[device].rows;
        match rows.iter().position(|known| known.benchmark == row.benchmark) {
            Some(place) => rows[place] = row,
            // A pinned variant follows its benchmark.
            None => rows.insert(
                rows.iter()
                    .rposition(|known| row.benchmark.starts_with(&format!("{}@", known.benchmark)))
                    .map_or(rows.len(), |place| place + 1),
                row,
            ),
        }
    }

    pub fn samples(
        &mut self,
        device: usize,
        benchmark: &Benchmark,
        round: u32,
        batch: &Batch,
    ) -> Result<(), FileError> {
        self.monitors[device].after(&benchmark.id, round, &mut self.records[device]);
        self.folder.save_samples(&self.records[device], benchmark, round, batch)
    }

    /// Moves a failure's build log into the run folder, and says in the failure where it is.
    pub fn build_log(
        &self,
        device: usize,
        benchmark: &Benchmark,
        failure: &mut Failure,
    ) -> Result<(), FileError> {
        if let Some(log) = failure.log.take() {
            let path = self.folder.log(&format!("device {device} build {}", benchmark.id), log.as_bytes())?;
            failure.reason += &format!(" (see {path})");
        }
        Ok(())
    }

    /// Keeps what the driver printed.
    pub fn output(&self, device: usize, text: &[u8]) -> Result<(), FileError> {
        if !text.is_empty() {
            self.folder.log(&format!("device {device} output"), text)?;
        }
        Ok(())
    }
}
