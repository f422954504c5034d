//! Finds the files of runs under the paths that a user gives.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::format::{MAX_FILE_BYTES, SAMPLES, SUMMARY};
use super::sheet::Sheet;
use super::summary;
use crate::files::{FileError, text_of};
use crate::units::{GIB, KIB, size};

/// The most that one command reads under one path.
const MAX_TOTAL_BYTES: u64 = GIB;

/// A file that may be one of ours.
pub(super) struct Candidate {
    pub path: PathBuf,
    /// Whether it has to be: it was named, or it has the name that a run gives it.
    pub is_required: bool,
}

/// The file at `path`, or the files under it that are named `usual` or may hold the same.
fn candidates(path: &Path, usual: &str) -> Result<Vec<Candidate>, FileError> {
    let extensions: &[&str] = if usual == SUMMARY { &["csv"] } else { &["json", "txt", "md"] };
    let (mut found, mut total) = (Vec::new(), 0);
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
        let entry = match entry {
            // Links that lead nowhere or in a circle hide no run.
            Err(error) if error.loop_ancestor().is_some() => continue,
            Err(error) if error.depth() > 0 && error.path().is_some_and(Path::is_symlink) => continue,
            Err(error) => {
                let culprit = error.path().unwrap_or(path).to_owned();
                return Err(FileError::new(&culprit, error.into_io_error().expect("it is no circle")));
            }
            Ok(entry) => entry,
        };
        let name = entry.file_name();
        let is_required = entry.depth() == 0 || name.eq_ignore_ascii_case(usual);
        let has_extension =
            |wanted: &&str| entry.path().extension().is_some_and(|found| found.eq_ignore_ascii_case(wanted));
        let same_type = extensions.iter().any(has_extension);
        if usual == SUMMARY && entry.file_type().is_file() && is_archive(entry.path()) {
            let advice = "it is an archive, and may hold runs; unpack and remove it, or move it away";
            return Err(FileError::new(entry.path(), advice));
        }
        if entry.file_type().is_dir() || !(is_required || same_type && name != SAMPLES) {
            continue;
        }
        let bytes = entry.metadata().map_or(0, |metadata| metadata.len());
        if is_required || bytes <= MAX_FILE_BYTES || starts_like_a_summary(entry.path()) {
            total += bytes.min(MAX_FILE_BYTES);
            found.push(Candidate { path: entry.into_path(), is_required });
        }
        if total > MAX_TOTAL_BYTES {
            let limit = size(MAX_TOTAL_BYTES);
            let advice = format!("it holds more than the limit of {limit} of results; name fewer runs");
            return Err(FileError::new(path, advice));
        }
    }
    Ok(found)
}

/// What `read` finds in each of those files, on all cores. Of several errors, that of the first file counts.
pub(super) fn read_all<T: Send, I: IntoIterator<Item = T> + Send>(
    path: &Path,
    usual: &str,
    read: impl Fn(Candidate) -> Result<I, FileError> + Sync + Send,
) -> Result<Vec<T>, FileError> {
    let files: Vec<_> = candidates(path, usual)?.into_par_iter().map(read).collect();
    files.into_iter().flatten_ok().collect()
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
    read.is_ok() && Sheet::find(path, &text_of(&start), summary::KEY_COLUMNS).is_ok()
}
