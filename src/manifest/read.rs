//! Reads the files of a manifest, within their limits.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::files;
use crate::units::{GIB, MIB};

pub const MAX_MANIFEST_BYTES: u64 = MIB;
pub const MAX_SOURCE_BYTES: u64 = 4 * MIB;
pub const MAX_ARRAY_BYTES: u64 = 2 * GIB;

pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    // A device or a pipe has no size, and might never end.
    ensure!(path.is_file() || !path.exists(), "it is not a file");
    Ok(files::read_within(path, limit)?)
}

pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    Ok(files::text_of(&read_bytes(path, limit)?))
}
