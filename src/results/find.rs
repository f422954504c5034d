//! Finds the runs under the paths that a user gives.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::names::name_cards_anew;
use super::sheet::{Sheet, read_text};
use super::{FileError, Record, SAMPLES, SUMMARY, summary};
use crate::units::{GIB, KIB, MIB, size};

pub const MAX_FILE_BYTES: u64 = 32 * MIB;
/// The most that one command reads under one path.
pub const MAX_TOTAL_BYTES: u64 = GIB;

/// A file that may be one of ours.
pub(super) struct Candidate {
    pub path: PathBuf,
    /// Whether it has to be: it was named, or it has the name that a run gives it.
    pub certain: bool,
}

/// The file at `path`, or the files under it that are named `usual` or may hold the same.
pub(super) fn candidates(path: &Path, usual: &str) -> Result<Vec<Candidate>, FileError> {
    let extensions: &[&str] = if usual == SUMMARY { &["csv"] } else { &["json", "txt", "md"] };
    let (mut found, mut total) = (Vec::new(), 0);
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
        let entry = match entry {
            // Links that lead nowhere or in a circle hide no run.
            Err(error) if error.depth() > 0 && error.path().is_some_and(Path::is_symlink) => continue,
            entry => entry.map_err(|error| {
                FileError::new(
                    error.path().unwrap_or(path),
                    error.io_error().map_or(error.to_string(), ToString::to_string),
                )
            })?,
        };
        let name = entry.file_name();
        let certain = entry.depth() == 0 || name.eq_ignore_ascii_case(usual);
        let has_extension =
            |wanted: &&str| entry.path().extension().is_some_and(|found| found.eq_ignore_ascii_case(wanted));
        let same_type = extensions.iter().any(has_extension);
        if usual == SUMMARY && entry.file_type().is_file() && is_archive(entry.path()) {
            return Err(FileError::new(
                entry.path(),
                "it is an archive, and may hold runs; unpack and remove it, or move it away",
            ));
        }
        if entry.file_type().is_dir() || !(certain || same_type && name != SAMPLES) {
            continue;
        }
        let bytes = entry.metadata().map_or(0, |metadata| metadata.len());
        if certain || bytes <= MAX_FILE_BYTES || starts_like_a_summary(entry.path()) {
            total += bytes.min(MAX_FILE_BYTES);
            found.push(Candidate { path: entry.into_path(), certain });
        }
        if total > MAX_TOTAL_BYTES {
            return Err(FileError::new(
                path,
                format!(
                    "it holds more than the limit of {} of results; name fewer runs",
                    size(MAX_TOTAL_BYTES)
                ),
            ));
        }
    }
    Ok(found)
}

/// CI services hand out artifacts as archives. Passing over one would leave its runs unjudged.
fn is_archive(path: &Path) -> bool {
    const ARCHIVES: [&str; 8] = ["zip", "tar", "tgz", "gz", "xz", "zst", "bz2", "7z"];
    let is_one = |extension: &OsStr| ARCHIVES.iter().any(|archive| extension.eq_ignore_ascii_case(archive));
    // People compress the samples, which are large and are never read.
    path.extension().is_some_and(is_one) && path.file_stem() != Some(SAMPLES.as_ref())
}

/// A file that is too large to read must be refused if it is ours, and passed over if it is not.
fn starts_like_a_summary(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(64 * KIB).read_to_end(&mut start));
    read.is_ok() && Sheet::find(path, &encoding_rs::UTF_8.decode(&start).0, summary::MARKS).is_ok()
}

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
        let files: Vec<Result<_, FileError>> = candidates(path, SUMMARY)?.into_par_iter().map(read).collect();
        let found: Vec<Record> = files.into_iter().flatten_ok().try_collect()?;
        if found.is_empty() {
            return Err(FileError::new(path, format!("there is no {SUMMARY} in it")));
        }
        records.extend(found);
    }
    // A copy may have been taken while the run was going on.
    records.sort_by_cached_key(|record| {
        let measured = record.rows.iter().flat_map(|row| &row.measured);
        let samples: usize = measured.map(|measured| measured.samples.count).sum();
        (
            record.origin.run.clone(),
            record.index,
            Reverse((record.origin.complete, samples, record.rows.len())),
        )
    });
    records.dedup_by(|a, b| (&a.origin.run, a.index) == (&b.origin.run, b.index));
    Ok(records)
}

fn read_summary(Candidate { path, certain }: Candidate) -> Result<Vec<Record>, FileError> {
    let text = read_text(&path)?;
    let mut records = match Sheet::find(&path, &text, summary::MARKS) {
        Err(_) if !certain => Vec::new(),
        sheet => summary::read(&sheet?)?,
    };
    records.iter_mut().for_each(|record| record.file = Some(path.clone()));
    name_cards_anew(&mut records);
    Ok(records)
}
