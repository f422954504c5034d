//! The records of a run in progress, and their files.

use std::path::Path;

use itertools::Itertools;

use super::RunConfig;
use super::row::{Phase, RowState};
use crate::drivers::Target;
use crate::files::FileError;
use crate::measure::{Batch, Failure};
use crate::results::{Origin, Record, Row, RunFolder};
use crate::sensors::control;
use crate::suite::{Benchmark, benchmark_of};

/// Its methods name a device under one side by its index in `records`.
pub struct RunWriter {
    folder: RunFolder,
    pub records: Vec<Record>,
}

impl RunWriter {
    /// Claims the folder, and saves the run as it stands: incomplete, with nothing measured.
    pub fn create(config: &RunConfig, adaptive: bool, folder: &Path) -> Result<Self, FileError> {
        let RunConfig { inventory, targets, origin, .. } = config;
        let folder = RunFolder::create(folder)?;
        folder.save_devices(&inventory.saved(&origin.run, targets))?;
        if !inventory.output.is_empty() {
            folder.log("listing", &inventory.output)?;
        }
        let unselected = inventory
            .targets
            .iter()
            .filter(|target| targets.iter().all(|chosen| chosen.index != target.index));
        let origin = Origin {
            unselected: unselected.map(|target| &target.device.identity.hardware).unique().cloned().collect(),
            lost_drivers: inventory.lost_sides(targets),
            memory_budget: Some(inventory.host.memory_budget),
            adaptive,
            control_revision: Some(control::REVISION),
            ..origin.clone()
        };
        let record = |(index, target): (usize, &&Target)| Record {
            origin: origin.clone(),
            identity: target.device.identity.clone(),
            side: target.side.clone(),
            driver_files: target.driver_files(),
            index,
            rows: config
                .benchmarks_of(target)
                .into_iter()
                .map(|benchmark| RowState::new(benchmark, Phase::Main).row())
                .collect(),
            ..Record::default()
        };
        let mut writer = Self { folder, records: targets.iter().enumerate().map(record).collect() };
        writer.save_summary().map(|()| writer)
    }

    pub fn finish(mut self, is_complete: bool) -> Result<Vec<Record>, FileError> {
        self.records.iter_mut().for_each(|record| record.origin.complete = is_complete);
        self.save_summary().map(|()| self.records)
    }

    /// Replaces or adds a row, for the next [`RunWriter::save_summary`]. A pinned variant follows its benchmark.
    pub fn set_row(&mut self, record: usize, row: Row) {
        let rows = &mut self.records[record].rows;
        if let Some(known) = rows.iter_mut().find(|known| known.benchmark == row.benchmark) {
            return *known = row;
        }
        let parent = rows.iter().position(|known| known.benchmark == benchmark_of(&row.benchmark));
        rows.insert(parent.map_or(rows.len(), |index| index + 1), row);
    }

    pub fn save_summary(&mut self) -> Result<(), FileError> {
        self.folder.save_summary(&self.records)
    }

    pub fn save_samples(
        &mut self,
        record: usize,
        benchmark: &Benchmark,
        round: u32,
        batch: &Batch,
    ) -> Result<(), FileError> {
        self.folder.save_samples(&self.records[record], benchmark, round, batch)
    }

    /// Moves a failure's build log into the run folder, and says in the failure where it is.
    pub fn save_build_log(
        &self,
        record: usize,
        benchmark: &Benchmark,
        failure: &mut Failure,
    ) -> Result<(), FileError> {
        if let Some(log) = failure.log.take() {
            let path = self.folder.log(&format!("device {record} build {}", benchmark.id), log.as_bytes())?;
            failure.reason += &format!(" (see {path})");
        }
        Ok(())
    }

    /// Keeps what the driver printed.
    pub fn save_output(&self, record: usize, text: &[u8]) -> Result<(), FileError> {
        if !text.is_empty() {
            self.folder.log(&format!("device {record} output"), text)?;
        }
        Ok(())
    }
}
