//! Finds the manifests in a folder, among a project's other files.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use toml::de::DeTable;
use walkdir::{DirEntry, WalkDir};

use super::Mistake;
use super::read::{MAX_SOURCE_BYTES, read_text};

/// A TOML file with two of these keys is a manifest, so a slip in one of them is still reported.
const TELLING_KEYS: [&str; 5] = ["source", "kernel", "global", "launches", "args"];

/// The file at `path`, or the manifests at any depth in that folder, each with the name of its rows.
pub fn manifests_at(path: &Path) -> Result<Vec<(PathBuf, String)>, Mistake> {
    if !path.is_dir() {
        return Ok(vec![(path.into(), name_of(path.file_name().unwrap_or_default().as_ref()))]);
    }
    // Cargo and other tools mark their output with this file.
    let is_of_a_tool = |entry: &DirEntry| entry.is_hidden() || entry.path().join("CACHEDIR.TAG").exists();
    let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let entries = walk.filter_entry(|entry| entry.depth() == 0 || !is_of_a_tool(entry)).flatten();
    let files = entries.map(DirEntry::into_path).filter(|file| is_manifest(file)).collect_vec();
    if files.is_empty() {
        return Err(Mistake::in_file(
            path,
            "this folder holds no manifest: no .toml file with `source` and `args`",
        ));
    }
    let counts = files.iter().counts_by(|file| file.file_stem());
    let named = |file: &PathBuf| {
        let is_unique = counts[&file.file_stem()] == 1;
        let start = if is_unique { file.parent().expect("it is in a folder") } else { path };
        (file.clone(), name_of(file.strip_prefix(start).expect("it is in there")))
    };
    Ok(files.iter().map(named).collect())
}

/// `old-gemm` for `old/gemm.toml`.
pub fn name_of(file: &Path) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_.-".contains(c);
    file.with_extension("").to_string_lossy().replace(|c| !is_plain(c), "-")
}

/// A file that cannot be read counts as one, so that the cause is told.
fn is_manifest(file: &Path) -> bool {
    let has_telling_keys = |text: String| {
        let table = DeTable::parse_recoverable(&text).0.into_inner();
        TELLING_KEYS.iter().filter(|&&key| table.contains_key(key)).count() >= 2
    };
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
        && file.is_file()
        && read_text(file, MAX_SOURCE_BYTES).map_or(true, has_telling_keys)
}
