//! Reads the runs under the paths that a user gives.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::find::{Candidate, read_all};
use super::format::{SUMMARY, read_text};
use super::sheet::Sheet;
use super::{Origin, Record, format1, summary};
use crate::device::unify_hardware;
use crate::files::FileError;

/// The start of 2020, long before any release. A machine whose clock was never set gives earlier dates.
const EARLIEST: Timestamp = Timestamp::constant(1_577_836_800, 0);
const DAY: SignedDuration = SignedDuration::from_hours(24);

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
    // Another machine's clock may be set to its local time.
    let possible = EARLIEST..Timestamp::now() + DAY;
    for Record { origin, .. } in &mut records {
        origin.is_misdated = origin.started().is_some_and(|time| !possible.contains(&time));
    }
    // A copy may have been taken while the run was going on.
    records.sort_by_cached_key(|record| {
        let measured = record.rows.iter().flat_map(|row| &row.measured);
        let samples: usize = measured.map(|measured| measured.samples.count).sum();
        let progress = (record.origin.complete, samples, record.rows.len());
        let (is_dated, run) = record.origin.order();
        (is_dated, run.to_owned(), record.index, Reverse(progress))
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

/// Gives each renamed runner its latest name. Names that one machine has at the same time, or three within
/// a day, are no renaming: they are runners with cards of their own, or copies of one image.
fn follow_renamings(records: &mut [Record]) {
    type Period = (Timestamp, Timestamp);
    let origins = records.iter().map(|record| &record.origin);
    let dated = origins.filter(|origin| !origin.machine.is_empty() && !origin.is_misdated);
    let starts = dated.filter_map(|origin| Some((origin.runner_key(), origin.started()?)));
    let periods = starts.into_grouping_map().minmax().into_iter();
    let periods = periods.filter_map(|((name, machine), ends)| Some((machine, (ends.into_option()?, name))));
    let latest_name = |(machine, mut names): (&str, Vec<(Period, &str)>)| {
        names.sort();
        let follow_each_other =
            names.iter().tuple_windows().all(|(((_, end), _), ((start, _), _))| end < start);
        let starts = names.iter().map(|((start, _), _)| *start);
        let are_few = starts.tuple_windows().all(|(first, _, third)| third.duration_since(first) > DAY);
        Some((machine.to_owned(), names.last().filter(|_| follow_each_other && are_few)?.1.to_owned()))
    };
    let names: HashMap<_, _> = periods.into_group_map().into_iter().filter_map(latest_name).collect();
    for Record { origin: Origin { runner, machine, .. }, .. } in records {
        if let Some(name) = names.get(machine) {
            runner.clone_from(name);
        }
    }
}

/// Gives each runner one name, and applies [`unify_hardware`] to the devices of `records` and to those
/// that their runs left out.
pub fn unify_runs(records: &mut [Record]) {
    follow_renamings(records);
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
