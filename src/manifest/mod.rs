//! A user's kernel, as a manifest describes it. `docs/kernels.md` has the keys.

mod buffers;
mod case;
pub mod export;
mod expression;
mod include;
mod keys;
mod npy;
mod rules;
mod space;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use case::Case;
pub use space::settings_of;

use crate::files;
use crate::plan::{Array, checksum};
use crate::units::{GIB, MIB};
use include::Expander;
use keys::{Keys, LaunchKeys};
use space::Space;

const MAX_MANIFEST_BYTES: u64 = MIB;
const MAX_SOURCE_BYTES: u64 = 4 * MIB;
const MAX_ARRAY_BYTES: u64 = 2 * GIB;
const MAX_ROWS: usize = 100;
const MAX_VARIANTS: usize = 100_000;

/// What is wrong with a manifest, or with a file that it names.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct Mistake {
    /// The manifest.
    pub file: PathBuf,
    /// The line in it, from 1, if one is at fault.
    pub line: Option<usize>,
    /// The cause.
    pub cause: String,
}

impl Mistake {
    fn in_file(file: &Path, cause: impl Display) -> Self {
        Self { file: file.into(), line: None, cause: cause.to_string() }
    }
}

impl Display for Mistake {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(out, "{}{line}: {}", self.file.display(), self.cause)
    }
}

/// What has been read from the files. Workers are sent this, so an edit cannot reach a run that has begun.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Texts {
    /// What its rows are called.
    name: String,
    file: String,
    manifest: String,
    /// Each kernel file, with all that it includes.
    sources: BTreeMap<String, String>,
    arrays: BTreeMap<String, Array>,
}

impl Texts {
    fn mistake(&self, span: Range<usize>, cause: impl Display) -> Mistake {
        let line = self.manifest.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1;
        Mistake { line: Some(line), ..Mistake::in_file(self.file.as_ref(), cause) }
    }

    fn keys(&self) -> Result<Keys, Mistake> {
        toml::from_str(&self.manifest).map_err(|error| {
            let cause = error
                .message()
                .replace("unknown field", "unknown key")
                .replace("missing field", "missing key");
            self.mistake(error.span().unwrap_or_default(), cause)
        })
    }
}

/// A manifest in which no mistake can be found without a device.
pub struct Manifest {
    texts: Texts,
    keys: Keys,
    sizes: Space,
    tune: Space,
    fingerprint: String,
}

impl Manifest {
    /// The manifests at `paths`, each a file or a folder of them.
    pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Arc<Self>>, Mistake> {
        let files: Vec<Vec<PathBuf>> = paths.iter().map(|path| files_at(path)).try_collect()?;
        let all: Vec<_> = files.iter().flatten().unique().map(|file| Self::read(file)).try_collect()?;
        Self::must_differ(&all).map(|()| all)
    }

    /// Fails if two manifests would give rows of one name.
    pub fn must_differ(all: &[Arc<Self>]) -> Result<(), Mistake> {
        match all.iter().duplicates_by(|manifest| manifest.name()).next() {
            Some(twin) => Err(Mistake::in_file(
                twin.texts.file.as_ref(),
                "another manifest has this name; to compare two versions, give each a --side 'NAME kernels=PATH'",
            )),
            None => Ok(()),
        }
    }

    fn read(file: &Path) -> Result<Arc<Self>, Mistake> {
        if file.extension().is_some_and(|extension| extension == "cl") {
            return Err(Mistake::in_file(
                file,
                "this is a kernel; name its manifest, the .toml file that says how to launch it",
            ));
        }
        let manifest = read_text(file, MAX_MANIFEST_BYTES).map_err(|cause| Mistake::in_file(file, cause))?;
        Self::of_text(file, manifest, None)
    }

    /// A manifest as if it were in `file`. With a `source`, the kernel's file is not read.
    pub fn of_text(file: &Path, manifest: String, source: Option<&str>) -> Result<Arc<Self>, Mistake> {
        let is_plain = |c: char| c.is_alphanumeric() || "_.-".contains(c);
        let name = file.file_stem().unwrap_or_default().to_string_lossy().replace(|c| !is_plain(c), "-");
        let home = file.parent().unwrap_or(Path::new(""));
        let mut texts = Texts {
            name,
            file: file.display().to_string(),
            manifest,
            sources: BTreeMap::new(),
            arrays: BTreeMap::new(),
        };
        let keys = texts.keys()?;
        let unreadable = |texts: &Texts, name: &toml::Spanned<String>, cause| {
            texts.mistake(name.span(), format!("cannot use {}: {cause}", name.get_ref()))
        };
        for name in keys.sources().unique() {
            let kernels = Path::new(name.get_ref());
            let text = source
                .map_or_else(|| read_text(&home.join(kernels), MAX_SOURCE_BYTES), |text| Ok(text.into()))
                .and_then(|text| Expander::new(home, keys.options()).expand(kernels, &text))
                .map_err(|cause| unreadable(&texts, name, cause))?;
            texts.sources.insert(name.get_ref().clone(), text);
        }
        for name in keys.arrays().unique() {
            let array =
                npy::read(&home.join(name.get_ref())).map_err(|cause| unreadable(&texts, name, cause))?;
            texts.arrays.insert(name.get_ref().clone(), array);
        }
        Self::of(texts)
    }

    /// The manifest that these texts were taken from.
    pub fn of(texts: Texts) -> Result<Arc<Self>, Mistake> {
        let mut keys = texts.keys()?;
        match (keys.kernel.take(), keys.global.take(), keys.local.take(), keys.launches.0.is_empty()) {
            (Some(kernel), Some(global), local, true) => {
                keys.launches.0.push(LaunchKeys { source: None, kernel, global, local, args: None })
            }
            (None, None, None, false) => (),
            _ => return Err(texts.mistake(0..0, "it needs `kernel` and `global`, or else `launches`")),
        }
        let sizes = Space::of(&keys.sizes, MAX_ROWS, &texts)?;
        let tune = Space::of(&keys.tune, MAX_VARIANTS, &texts)?;
        let arrays = texts.arrays.values().map(|array| array.checksum).join(" ");
        let everything = [&texts.manifest.lines().join("\n"), &texts.sources.values().join("\0"), &arrays]
            .iter()
            .join("\0");
        // The letter keeps a spreadsheet from taking it for a number.
        let fingerprint = format!("k{:012x}", checksum(everything.as_bytes()) >> 16);
        let manifest = Self { texts, keys, sizes, tune, fingerprint };
        manifest.check_rules().map(|()| Arc::new(manifest))
    }

    /// The same under another name.
    pub fn renamed(&self, name: &str) -> Arc<Self> {
        Self::of(Texts { name: name.into(), ..self.texts.clone() }).expect("the name breaks no rule")
    }

    /// The second segment of its rows' ids.
    pub fn name(&self) -> &str {
        &self.texts.name
    }

    /// What a worker needs to know of it.
    pub fn texts(&self) -> &Texts {
        &self.texts
    }

    /// Its rows: one for each combination of sizes.
    pub fn cases(self: &Arc<Self>) -> impl Iterator<Item = Case> {
        self.sizes.points().map(|sizes| Case { manifest: self.clone(), sizes })
    }
}

fn files_at(path: &Path) -> Result<Vec<PathBuf>, Mistake> {
    let Ok(entries) = fs::read_dir(path) else { return Ok(vec![path.into()]) };
    let is_manifest = |file: &PathBuf| {
        file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
            && !file.ends_with("Cargo.toml")
    };
    let files = entries.flatten().map(|entry| entry.path()).filter(is_manifest).sorted().collect_vec();
    if files.is_empty() { Err(Mistake::in_file(path, "this folder holds no .toml file")) } else { Ok(files) }
}

/// A device or a pipe has no size, and might never end.
fn read_within(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    if path.exists() && !path.is_file() {
        Err("it is not a file".into())
    } else {
        files::read_within(path, limit).map_err(|error| error.to_string())
    }
}

fn read_text(path: &Path, limit: u64) -> Result<String, String> {
    Ok(files::text_of(&read_within(path, limit)?))
}
