//! All that a manifest names, as it was when the run began.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::keys::Keys;
use super::read::{MAX_SOURCE_BYTES, read_text};
use super::tree::SourceTree;
use super::{Mistake, npy};
use crate::plan::{Array, Source, checksum, split_options};

/// Workers are sent this, so an edit cannot reach a run that has begun.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManifestFiles {
    /// What its rows are called.
    pub(super) name: String,
    pub(super) file: String,
    pub(super) manifest: String,
    /// The text of each kernel file.
    pub(super) sources: BTreeMap<String, String>,
    /// They and their headers, if they include any. A worker needs it in its working folder.
    pub tree: Option<SourceTree>,
    pub(super) arrays: BTreeMap<String, Array>,
}

impl ManifestFiles {
    pub(super) fn read(
        file: &Path,
        name: String,
        manifest: String,
        source: Option<&str>,
        also_searched: &[PathBuf],
    ) -> Result<Self, Mistake> {
        let home = file.parent().unwrap_or(Path::new(""));
        let (sources, tree, arrays) = Default::default();
        let mut texts = Self { name, file: file.display().to_string(), manifest, sources, tree, arrays };
        let keys = texts.keys()?;
        for name in keys.sources().unique() {
            let text = source
                .map_or_else(
                    || read_text(&home.join(name.get_ref()), MAX_SOURCE_BYTES),
                    |text| Ok(text.into()),
                )
                .map_err(|error| texts.unusable(name, error))?;
            texts.sources.insert(name.get_ref().clone(), text);
        }
        let searched = [&split_options(keys.options()).0, also_searched].concat();
        texts.tree = SourceTree::gather(home, &texts.sources, &searched, &texts.manifest)
            .map_err(|error| texts.unusable(&keys.source, error))?;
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

    /// Adds a kernel file to a program.
    pub(super) fn append_to(&self, start: Source, name: &str) -> Source {
        let Some(tree) = &self.tree else { return start.append(&self.marked(name)) };
        let options = [start.options].into_iter().chain(tree.options()).join(" ");
        Source { options, folder: Some(tree.name.clone()), ..start }
            .append(&format!("#include \"{}/{}\"", tree.name, tree.sources[name]))
    }

    /// A kernel file behind a `#line`, which keeps the compiler's messages true to it.
    pub(super) fn marked(&self, name: &str) -> String {
        let mark = format!("#line 1 \"{}\"", name.replace(['\\', '"', '\n'], "/"));
        [mark.as_str()].into_iter().chain(self.sources[name].lines()).flat_map(|line| [line, "\n"]).collect()
    }

    /// Neither line endings nor the folders that the files are in have a part in it.
    pub(super) fn fingerprint(&self) -> String {
        let arrays = self.arrays.values().map(|array| array.checksum).join(" ");
        let included = self.tree.iter().flat_map(|tree| &tree.files);
        let included = included.map(|(path, text)| path.rsplit('/').take(1).chain(text.lines()).join("\n"));
        let sources = self.sources.keys().map(|name| self.marked(name)).chain(included).join("\0");
        let everything = [self.manifest.lines().join("\n"), sources, arrays].join("\0");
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
