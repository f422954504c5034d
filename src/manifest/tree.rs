//! A copy of a manifest's sources and of every header that they can include, for the driver's compiler.
//!
//! The compiler sees nothing but the copy. So no header escapes the fingerprint, and neither the working
//! folder nor an edit during the run has a say.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{self, Component, Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use itertools::{Itertools, chain};
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::directives::{Include, includes_in};
use super::read::{MAX_SOURCE_BYTES, read_text};
use crate::plan::checksum;
use crate::units::size;

/// The files that an `#include MACRO` may mean, although no string names them.
const HEADER_EXTENSIONS: &[&str] = &["h", "hh", "hpp", "c", "cl", "clh", "opencl", "inc", "inl", "def"];

/// All paths in it start at the folder that holds all of its files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceTree {
    /// The name of the copy's folder. It follows from the contents, so a driver whose cache knows only
    /// the main text and the options still tells versions apart, and finds an unchanged one again.
    pub(super) name: String,
    /// The path of each source that the manifest names.
    pub(super) sources: BTreeMap<String, String>,
    /// The paths and the texts, in the order in which they were found.
    pub(super) files: Vec<(String, String)>,
    /// The folders of `-I`.
    pub(super) searched: Vec<String>,
    /// Also those that a path only passes through, as in `a/../b.h`.
    folders: BTreeSet<String>,
}

impl SourceTree {
    /// The tree of some `sources` in `home` with their texts, unless they include nothing. A macro
    /// can also get its value from the text of the `manifest`.
    pub(super) fn gather(
        home: &Path,
        sources: &BTreeMap<String, String>,
        searched: &[PathBuf],
        manifest: &str,
    ) -> Result<Option<Self>> {
        if sources.values().all(|text| includes_in(text).is_empty()) {
            return Ok(None);
        }
        let home = path::absolute(home.join("."))?;
        let searched = searched.iter().map(|folder| home.join(folder)).collect_vec();
        let mut finder = Finder {
            folders: searched.iter().map(|path| names_in(path)).collect(),
            searched,
            ..Finder::default()
        };
        for (name, text) in sources {
            finder.add(home.join(name), text.clone())?;
        }
        finder.follow_includes(manifest)?;
        let sources = sources.keys().map(|name| (name.clone(), home.join(name)));
        Ok(Some(finder.into_tree(sources)))
    }

    /// The compiler's options for a worker whose working folder holds the copy.
    pub(super) fn options(&self) -> impl Iterator<Item = String> {
        self.searched.iter().enumerate().map(|(index, folder)| match self.link_to(index) {
            Some(link) if cfg!(unix) => format!("-I {}/{link}", self.name),
            Some(_) => format!("-I \"{}/{folder}\"", self.name),
            None => format!("-I {}/{folder}", self.name),
        })
    }

    /// Drivers disagree about quotes in options, so a folder of `-I` whose name needs them gets a link.
    fn link_to(&self, index: usize) -> Option<String> {
        let (folder, needs_quotes) =
            (&self.searched[index], |c: char| !c.is_ascii_alphanumeric() && !"_.-/".contains(c));
        let link = || format!("{}-I{index}", folder.replace(|c| needs_quotes(c) || c == '/', "_"));
        folder.contains(needs_quotes).then(link)
    }

    /// Writes the copy into `parent`, unless it is there.
    pub fn write(&self, parent: &Path) -> io::Result<()> {
        let root = parent.join(&self.name);
        if root.exists() {
            return Ok(());
        }
        self.folders.iter().try_for_each(|folder| fs::create_dir_all(root.join(folder)))?;
        #[cfg(unix)]
        for (index, folder) in self.searched.iter().enumerate() {
            if let Some(link) = self.link_to(index) {
                std::os::unix::fs::symlink(folder, root.join(link))?;
            }
        }
        self.files.iter().try_for_each(|(path, text)| fs::write(root.join(path), text))
    }
}

/// The names of the folders and the file in an absolute path, with each `..` resolved.
type Names = Vec<String>;

fn names_in(path: &Path) -> Names {
    let mut names = Names::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => names.push(name.to_string_lossy().into()),
            Component::ParentDir => drop(names.pop()),
            _ => (),
        }
    }
    names
}

/// Takes every file that a directive may mean under any compiler, and not just the first.
#[derive(Default)]
struct Finder {
    searched: Vec<PathBuf>,
    /// Each with its text, and the path that it was read by.
    files: IndexMap<Names, (String, PathBuf)>,
    folders: BTreeSet<Names>,
    bytes: u64,
}

impl Finder {
    fn follow_includes(&mut self, manifest: &str) -> Result<()> {
        let (mut scanned, mut beside_macros) = (0, BTreeSet::new());
        while let Some((_, (text, path))) = self.files.get_index(scanned) {
            let beside = path.parent().expect("a file is in a folder").to_owned();
            for include in includes_in(text) {
                match include {
                    Include::Named(name) => self.look_for(&beside, &name)?,
                    Include::ByMacro => drop(beside_macros.insert(beside.clone())),
                }
            }
            scanned += 1;
            // Any file that was found may define a macro for any other.
            if scanned == self.files.len() {
                beside_macros.iter().try_for_each(|beside| self.look_for_any(beside, manifest))?;
            }
        }
        Ok(())
    }

    /// Takes what an `#include MACRO` may mean: what any string names, and the headers in the folders
    /// that are searched and in those of their subfolders whose names occur.
    fn look_for_any(&mut self, beside: &Path, manifest: &str) -> Result<()> {
        let texts = || self.files.values().map(|(text, _)| text.as_str()).chain([manifest]);
        let is_in_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
        let words: HashSet<_> = texts().flat_map(|text| text.split(|c| !is_in_name(c))).collect();
        let may_lead_on = |entry: &DirEntry| {
            entry.depth() == 0
                || entry.path().is_file()
                || words.contains(&*entry.file_name().to_string_lossy())
        };
        let is_header =
            |path: &PathBuf| HEADER_EXTENSIONS.iter().any(|known| path.extension() == Some(known.as_ref()));
        let strings = texts().flat_map(|text| text.split(['"', '\\', '<', '>']));
        let may_be_header =
            |part: &&str| part.contains('.') && !part.contains('\n') && !part.ends_with(".npy");
        let mut names = strings.filter(may_be_header).unique().map(String::from).collect_vec();
        for folder in chain!([beside], self.searched.iter().map(PathBuf::as_path)) {
            let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
            let entries = walk.filter_entry(may_lead_on).flatten();
            let paths = entries.filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_owned()));
            names.extend(paths.filter(is_header).map(|path| path.to_string_lossy().into_owned()));
        }
        names.iter().try_for_each(|name| self.look_for(beside, name))
    }

    fn look_for(&mut self, beside: &Path, name: &str) -> Result<()> {
        let paths = chain!([beside], self.searched.iter().map(PathBuf::as_path))
            .map(|folder| (folder, folder.join(name)));
        for (folder, path) in paths
            .filter(|(_, path)| path.is_file())
            .map(|(folder, path)| (folder.to_owned(), path))
            .collect_vec()
        {
            let passed = Path::new(name).ancestors().skip(1).filter(|way| way.is_relative());
            self.folders.extend(passed.map(|way| names_in(&folder.join(way))));
            if !self.files.contains_key(&names_in(&path)) {
                let text = read_text(&path, MAX_SOURCE_BYTES).with_context(|| name.to_owned())?;
                self.add(path, text)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, path: PathBuf, text: String) -> Result<()> {
        self.bytes += text.len() as u64;
        ensure!(
            self.bytes <= MAX_SOURCE_BYTES,
            "with {}, the files that it can include take more than {}",
            path.display(),
            size(MAX_SOURCE_BYTES)
        );
        self.folders.extend(path.parent().map(names_in));
        self.files.insert(names_in(&path), (text, path));
        Ok(())
    }

    fn into_tree(self, sources: impl Iterator<Item = (String, PathBuf)>) -> SourceTree {
        // They are in order, so what the first and the last have in common, all have.
        let ends = self.folders.first().zip(self.folders.last()).expect("a source is in a folder");
        let depth = ends.0.iter().zip(ends.1).take_while(|(first, last)| first == last).count();
        let relative = |names: &[String]| names[depth..].join("/");
        let file = |(names, (text, _)): (&Names, &(String, PathBuf))| {
            let (mut text, up) = (text.clone(), "../".repeat(names.len() - depth - 1));
            // An absolute path would lead out of the copy.
            for include in includes_in(&text) {
                if let Include::Named(name) = include
                    && let target = names_in(name.as_ref())
                    && Path::new(&name).is_absolute()
                    && self.files.contains_key(&target)
                {
                    let inside = format!("\"{up}{}\"", relative(&target));
                    text =
                        text.replace(&format!("\"{name}\""), &inside).replace(&format!("<{name}>"), &inside);
                }
            }
            (relative(names), text)
        };
        let files = self.files.iter().map(file).collect_vec();
        let searched = self.searched.iter().map(|folder| relative(&names_in(folder))).collect_vec();
        let folders = self.folders.iter().map(|names| relative(names)).collect();
        SourceTree {
            name: format!("{:016x}", checksum(format!("{files:?} {searched:?}").as_bytes())),
            sources: sources.map(|(name, path)| (name, relative(&names_in(&path)))).collect(),
            files,
            searched,
            folders,
        }
    }
}
