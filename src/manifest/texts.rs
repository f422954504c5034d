//! All that a manifest names, as it was when the run began.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::include::Expander;
use super::keys::Keys;
use super::read::{MAX_SOURCE_BYTES, read_text};
use super::{Mistake, npy};
use crate::plan::{Array, checksum};

/// Workers are sent this, so an edit cannot reach a run that has begun.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManifestFiles {
    /// What its rows are called.
    pub(super) name: String,
    pub(super) file: String,
    pub(super) manifest: String,
    /// Each kernel file, with all that it includes.
    pub(super) sources: BTreeMap<String, String>,
    pub(super) arrays: BTreeMap<String, Array>,
}

impl ManifestFiles {
    pub(super) fn read(file: &Path, manifest: String, source: Option<&str>) -> Result<Self, Mistake> {
        let is_plain = |c: char| c.is_alphanumeric() || "_.-".contains(c);
        let name = file.file_stem().unwrap_or_default().to_string_lossy().replace(|c| !is_plain(c), "-");
        let home = file.parent().unwrap_or(Path::new(""));
        let (sources, arrays) = Default::default();
        let mut texts = Self { name, file: file.display().to_string(), manifest, sources, arrays };
        let keys = texts.keys()?;
        for name in keys.sources().unique() {
            let kernels = Path::new(name.get_ref());
            let text = source
                .map_or_else(|| read_text(&home.join(kernels), MAX_SOURCE_BYTES), |text| Ok(text.into()))
                .and_then(|text| Expander::new(home, keys.options()).expand(kernels, &text))
                .map_err(|error| texts.unusable(name, error))?;
            texts.sources.insert(name.get_ref().clone(), text);
        }
        for name in keys.arrays().unique() {
            let array = npy::read(&home.join(name.get_ref())).map_err(|error| texts.unusable(name, error))?;
            texts.arrays.insert(name.get_ref().clone(), array);
        }
        Ok(texts)
    }

    pub(super) fn keys(&self) -> Result<Keys, Mistake> {
        toml::from_str(&self.manifest).map_err(|error| {
            let cause = error.message().replace("unknown field", "unknown key");
            self.mistake(error.span().unwrap_or_default(), cause.replace("missing field", "missing key"))
        })
    }

    pub(super) fn fingerprint(&self) -> String {
        let arrays = self.arrays.values().map(|array| array.checksum).join(" ");
        let everything =
            [self.manifest.lines().join("\n"), self.sources.values().join("\0"), arrays].join("\0");
        // The `k` keeps a spreadsheet from taking it for a number.
        format!("k{:012x}", checksum(everything.as_bytes()) >> 16)
    }

    pub(super) fn mistake(&self, span: Range<usize>, cause: impl Display) -> Mistake {
        let line = self.manifest.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1;
        Mistake { line: Some(line), ..Mistake::in_file(self.file.as_ref(), cause) }
    }

    /// The file and the line, to start a message with.
    pub(super) fn origin(&self, span: Range<usize>) -> String {
        self.mistake(span, "").to_string()
    }

    fn unusable(&self, name: &Spanned<String>, error: anyhow::Error) -> Mistake {
        self.mistake(name.span(), format!("cannot use {}: {error:#}", name.get_ref())).caused_by(error)
    }
}
