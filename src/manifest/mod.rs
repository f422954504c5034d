//! A user's kernel, as a manifest describes it. `docs/kernels.md` has the keys.

mod buffers;
mod case;
mod clash;
mod directives;
pub mod export;
mod expression;
mod find;
mod keys;
mod kind;
mod macros;
mod mistake;
mod npy;
mod read;
mod rules;
mod sample;
mod scope;
mod space;
#[cfg(test)]
mod tests;
mod texts;
mod tree;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

pub use case::Case;
pub use mistake::Mistake;
pub use sample::VariantSample;
pub use space::settings_of;
pub use texts::ManifestFiles;

use keys::{Keys, LaunchKeys};
use read::{MAX_MANIFEST_BYTES, read_text};
use rules::Rules;
use space::Space;

const MAX_ROWS: u64 = 100;
const MAX_VARIANTS: u64 = 10u64.pow(18);

/// A manifest in which no mistake can be found without a device.
pub struct Manifest {
    texts: ManifestFiles,
    keys: Keys,
    sizes: Space,
    tune: Space,
    fingerprint: String,
}

impl Manifest {
    /// The manifests at `paths`, each a file or a folder of them. Their includes are also looked for in
    /// the absolute folders of `searched`.
    pub fn read_all(paths: &[PathBuf], searched: &[PathBuf]) -> Result<Vec<Arc<Self>>, Mistake> {
        let files: Vec<_> = paths.iter().map(|path| find::manifests_at(path)).flatten_ok().try_collect()?;
        let files = files.into_iter().unique_by(|(file, _)| file.clone());
        let all: Vec<_> = files.map(|(file, name)| Self::read(&file, name, searched)).try_collect()?;
        Self::must_differ(&all).map(|()| all)
    }

    pub fn must_differ(all: &[Arc<Self>]) -> Result<(), Mistake> {
        match all.iter().duplicates_by(|manifest| manifest.name()).next() {
            Some(twin) => Err(Mistake::in_file(
                twin.texts.file.as_ref(),
                "another manifest has this name; to compare two versions, give each a --side 'NAME kernels=PATH'",
            )),
            None => Ok(()),
        }
    }

    fn read(file: &Path, name: String, searched: &[PathBuf]) -> Result<Arc<Self>, Mistake> {
        if file.extension().is_some_and(|extension| extension == "cl") {
            return Err(Mistake::in_file(
                file,
                "this is a kernel; name its manifest, the .toml file that says how to launch it",
            ));
        }
        let manifest = read_text(file, MAX_MANIFEST_BYTES)
            .map_err(|error| Mistake::in_file(file, &error).caused_by(error))?;
        Self::of(ManifestFiles::read(file, name, manifest, None, searched)?)
    }

    /// A manifest as if it were in `file`, and its kernel's file held `source`.
    pub fn of_text(file: &Path, manifest: String, source: &str) -> Result<Arc<Self>, Mistake> {
        Self::of(ManifestFiles::read(file, find::name_of(file), manifest, Some(source), &[])?)
    }

    pub fn of(texts: ManifestFiles) -> Result<Arc<Self>, Mistake> {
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
        Rules { texts: &texts, keys: &keys, sizes: &sizes, tune: &tune }.check()?;
        Ok(Arc::new(Self { fingerprint: texts.fingerprint(), texts, keys, sizes, tune }))
    }

    pub fn renamed(&self, name: &str) -> Arc<Self> {
        Self::of(ManifestFiles { name: name.into(), ..self.texts.clone() }).expect("the name breaks no rule")
    }

    /// The second segment of its rows' ids.
    pub fn name(&self) -> &str {
        &self.texts.name
    }

    /// The full path of its file, unless it was made in code.
    pub fn path(&self) -> Option<PathBuf> {
        std::path::absolute(&self.texts.file).ok().filter(|path| path.is_file())
    }

    /// What a worker needs to know of it.
    pub fn texts(&self) -> &ManifestFiles {
        &self.texts
    }
}
