//! Reads the runs under the paths that a user gives.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use itertools::Itertools;

use super::find::{Candidate, read_all};
use super::format::{SUMMARY, read_text};
use super::sheet::Sheet;
use super::{Record, format1, summary};
use crate::device::unify_hardware;
use crate::files::FileError;

/// Every record under `paths`, oldest run first. A run that is found twice counts once.
///
/// A path is a run folder, a folder with runs at any depth, or a summary under any name.
pub fn read_runs(paths: &[impl AsRef<Path>]) -> Result<Vec<Record>, FileError> {
    read_runs_with(paths, |_| ())
}

/// The same, with `prepare` applied to each record as soon as its file is read. What it drops is
/// then never in memory for all runs at once.
pub fn read_runs_with(
    paths: &[impl AsRef<Path>],
    prepare: impl Fn(&mut Record) + Sync,
) -> Result<Vec<Record>, FileError> {
    let read = |file| {
        let mut records = read_summary(file)?;
        records.iter_mut().for_each(&prepare);
        Ok(records)
    };
    let mut records = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        let found: Vec<Record> = read_all(path, SUMMARY, read)?;
        if found.is_empty() {
            return Err(FileError::new(path, format!("there is no {SUMMARY} in it")));
        }
        records.extend(found);
    }
    // A copy may have been taken while the run was going on.
    records.sort_by_cached_key(|record| {
        let measured = record.rows.iter().flat_map(|row| &row.measured);
        let samples: usize = measured.map(|measured| measured.samples.count).sum();
        let progress = (record.origin.complete, samples, record.rows.len());
        (record.origin.run.clone(), record.index, Reverse(progress))
    });
    records.dedup_by(|a, b| a.key() == b.key());
    Ok(records)
}

fn read_summary(Candidate { path, is_required }: Candidate) -> Result<Vec<Record>, FileError> {
    let text = read_text(&path)?;
    let mut records = match Sheet::find(&path, &text, summary::KEY_COLUMNS) {
        Err(_) if !is_required => Vec::new(),
        sheet => summary::read(&sheet?)?,
    };
    records.iter_mut().for_each(|record| record.file = Some(path.clone()));
    format1::rename_cards(&mut records);
    Ok(records)
}

/// Applies [`unify_hardware`] to the devices of `records`, and to those that their runs left out.
pub fn unify_runs(records: &mut [Record]) {
    unify_hardware(records.iter_mut().map(|record| (&mut record.identity, record.origin.runner.as_str())));
    let mut meanings: HashMap<String, BTreeSet<String>> = HashMap::new();
    let cards = records.iter().map(|Record { identity, .. }| (&identity.hardware, &identity.aliases));
    for (hardware, aliases) in cards.unique() {
        for alias in aliases {
            meanings.entry(alias.clone()).or_default().insert(hardware.clone());
        }
    }
    for unselected in records.iter_mut().map(|record| &mut record.origin.unselected) {
        let meant = unselected.iter().filter_map(|name| meanings.get(name)).flatten().cloned().collect_vec();
        unselected.extend(meant);
    }
}
