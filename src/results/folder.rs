//! Writes a run folder so that it is valid at every moment, whatever ends the process.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::format::{DEVICES, SAMPLES, SUMMARY};
use super::samples::{Sample, samples_table};
use super::summary::SummaryCache;
use super::{DevicesFile, Record};
use crate::files::FileError;
use crate::measure::Batch;
use crate::suite::Benchmark;
use crate::table::Table;

const LOGS: &str = "logs";

#[derive(Debug, thiserror::Error)]
#[error("cannot write a run there: {0}")]
struct Unwritable(#[source] io::Error);

pub struct RunFolder {
    path: PathBuf,
    /// The file that grows line by line, and its name.
    lines: (File, &'static str),
    summary: SummaryCache,
}

impl RunFolder {
    /// Makes the folder, or claims one that holds no run.
    pub fn create(path: &Path) -> Result<Self, FileError> {
        Self::claim(path, SAMPLES, samples_table([]))
    }

    /// The same, for any file that grows line by line.
    pub(super) fn claim(path: &Path, name: &'static str, header: Table) -> Result<Self, FileError> {
        let taken = || {
            FileError::new(path, "it already holds a run, which is never overwritten; choose another --out")
        };
        let unwritable = |error| FileError::new(path, Unwritable(error));
        if [SUMMARY, DEVICES].iter().any(|name| path.join(name).exists()) {
            return Err(taken());
        }
        fs::create_dir_all(path).map_err(unwritable)?;
        // Only one of two runs that start at once can create this file.
        let file = match OpenOptions::new().append(true).create_new(true).open(path.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Err(taken()),
            file => file.map_err(unwritable)?,
        };
        let mut folder =
            Self { path: path.to_owned(), lines: (file, name), summary: SummaryCache::default() };
        folder.append(&header.csv())?;
        Ok(folder)
    }

    pub fn save_devices(&self, devices: &DevicesFile) -> Result<(), FileError> {
        self.replace(DEVICES, &(serde_json::to_string_pretty(devices).expect("all keys are text") + "\n"))
    }

    pub fn save_summary(&mut self, records: &[Record]) -> Result<(), FileError> {
        let text = self.summary.csv(records);
        self.replace(SUMMARY, &text)
    }

    /// Adds a batch to `samples.csv`. Pilot samples are round 0.
    pub fn save_samples(
        &mut self,
        record: &Record,
        benchmark: &Benchmark,
        round: u32,
        batch: &Batch,
    ) -> Result<(), FileError> {
        let samples = batch.timings.iter().zip(1..);
        let samples =
            samples.map(|(timing, number)| Sample { record, benchmark, round, batch, number, timing });
        self.append(&Table::csv_lines(&samples_table(samples).rows))
    }

    /// Adds text to the log of this name, and returns the log's path within the folder.
    pub fn log(&self, name: &str, text: &[u8]) -> Result<String, FileError> {
        let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
        let relative = format!("{LOGS}/{}.log", name.chars().take(100).map(safe).collect::<String>());
        let path = self.path.join(&relative);
        fs::create_dir_all(self.path.join(LOGS))
            .and_then(|()| OpenOptions::new().append(true).create(true).open(&path)?.write_all(text))
            .map_err(|error| FileError::new(&path, error))?;
        Ok(relative)
    }

    /// A full disk leaves the file as it was, not with half a line.
    pub(super) fn append(&mut self, lines: &str) -> Result<(), FileError> {
        let (file, name) = &mut self.lines;
        let appended = file.metadata().and_then(|before| {
            file.write_all(lines.as_bytes()).inspect_err(|_| drop(file.set_len(before.len())))
        });
        appended.map_err(|error| FileError::new(&self.path.join(name), error))
    }

    /// Renaming is atomic, so the file is either the old one or the new one.
    fn replace(&self, name: &str, text: &str) -> Result<(), FileError> {
        let (path, temporary) = (self.path.join(name), self.path.join(format!(".{name}.new")));
        let replaced = fs::write(&temporary, text).and_then(|()| fs::rename(&temporary, &path));
        replaced
            .inspect_err(|_| drop(fs::remove_file(&temporary)))
            .map_err(|error| FileError::new(&path, error))
    }
}
