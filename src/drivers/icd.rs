//! Finds the installed drivers without loading any, and shows a worker's loader only one of them.

use std::collections::BTreeMap;
use std::env;
use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::Context;
use itertools::Itertools;

use super::SideConfig;
use crate::files::text_of;
use crate::worker::Environment;

const VENDORS: &str = "OCL_ICD_VENDORS";
const FILENAMES: &str = "OCL_ICD_FILENAMES";
/// Where NixOS keeps its `.icd` files, and where other systems do. Windows has none.
const SYSTEM_VENDORS: &[&str] =
    if cfg!(windows) { &[] } else { &["/run/opengl-driver/etc/OpenCL/vendors", "/etc/OpenCL/vendors"] };

/// The libraries that opencl3 tries as the loader, in turn.
const LOADER: &str = "OPENCL_DYLIB_PATH";
/// The usual name, the place on NixOS, and then those on Android and on boards that have no loader.
const LOADERS: &str = "libOpenCL.so.1;/run/opengl-driver/lib/libOpenCL.so.1;libOpenCL.so;libOpenCL-pixel.so;\
                       /vendor/lib64/libOpenCL.so;/vendor/lib64/egl/libGLES_mali.so";

/// The paths that a driver may first use when it builds. By then, a worker may have left the working folder.
const PATH_VARIABLES: &[&str] = &[
    "LD_LIBRARY_PATH",
    "TMPDIR",
    "XDG_CACHE_HOME",
    "POCL_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "MESA_SHADER_CACHE_DIR",
    "NEO_CACHE_DIR",
    "AMD_COMGR_CACHE_DIR",
];

/// Where a driver was found.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum FoundIn {
    /// In an `.icd` file, or where the user said.
    File,
    /// In `OCL_ICD_FILENAMES`, which may repeat an `.icd` file.
    Filenames,
    /// In Windows's registry, which also keeps drivers that are no longer in use.
    Registry,
    /// Nowhere: it stands for whatever the system's loader finds.
    #[default]
    Loader,
}

/// A driver that may or may not work.
#[derive(Clone, Debug, Default)]
pub struct Driver {
    /// The name of its `.icd` file or library.
    pub name: String,
    /// The full path of that file, where there is one.
    pub path: String,
    /// Its library. Without one, the system's loader shows whatever it finds.
    pub library: Option<String>,
    pub found_in: FoundIn,
    /// The file by which its side names it, unless the side has whatever is installed.
    pub chosen_as: Option<PathBuf>,
    /// The variables that its side names.
    pub variables: BTreeMap<String, String>,
}

impl Driver {
    /// The driver that an `.icd` file names, or a library itself.
    pub fn of(path: &Path) -> anyhow::Result<Self> {
        let library = if is_icd(path) {
            let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            let first_line = text_of(&bytes).trim().lines().next().map(String::from);
            first_line.with_context(|| format!("{} names no library", path.display()))?
        } else {
            path.canonicalize().unwrap_or_else(|_| path.to_owned()).to_string_lossy().into_owned()
        };
        let full = path::absolute(path).ok().filter(|full| full.exists()).unwrap_or(path.into());
        Ok(Self {
            name: file_name(path),
            path: full.to_string_lossy().into(),
            library: Some(library),
            found_in: FoundIn::File,
            ..Self::default()
        })
    }

    /// What a worker's environment gets on top of the parent's.
    pub fn environment(&self) -> Environment {
        let has_other_loaders = cfg!(all(unix, not(target_vendor = "apple")));
        let loaders = (has_other_loaders && env::var_os(LOADER).is_none()).then_some((LOADER, LOADERS));
        let isolation = match (self.library.as_deref(), self.found_in) {
            (None, _) => Vec::new(),
            // The worker loads these by itself, or else the loader does whatever it is told.
            (_, FoundIn::Registry) => vec![(FILENAMES, "")],
            // ocl-icd takes a library in the first variable, and the Khronos loader in the second.
            (Some(library), _) => vec![(VENDORS, library), (FILENAMES, library)],
        };
        let of_side = self.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let all = loaders.into_iter().chain(of_side).chain(isolation);
        let absolute =
            PATH_VARIABLES.iter().filter_map(|&name| Some((name.into(), self.made_absolute(name)?)));
        all.map(|(name, value)| (name.into(), value.into())).chain(absolute).collect()
    }

    /// A variable's list of paths, if it is set.
    fn made_absolute(&self, name: &str) -> Option<String> {
        let value = self.variables.get(name).cloned().or_else(|| env::var(name).ok())?;
        let paths = env::split_paths(&value).map(|path| std::path::absolute(&path).unwrap_or(path));
        env::join_paths(paths).ok()?.into_string().ok()
    }
}

/// The drivers that a side's loader would load, or the name and the problem of each that cannot be read.
pub fn installed(side: &SideConfig) -> Vec<Result<Driver, (String, anyhow::Error)>> {
    let variable = |name| side.variable(name);
    let system = variable("OPENCL_VENDOR_PATH").map_or_else(|| first_in_use(SYSTEM_VENDORS), PathBuf::from);
    // ocl-icd also takes one `.icd` file or library here, and looks for a bare name in its folder.
    let vendors = variable(VENDORS).map_or(system.clone(), |chosen| {
        Some(system.join(&chosen)).filter(|path| path.is_file()).unwrap_or(chosen.into())
    });
    let files = match icd_files(&vendors) {
        Some(files) => files,
        None if file_name(&vendors).contains('.') => vec![vendors],
        None => Vec::new(),
    };
    let libraries = variable(FILENAMES)
        .iter()
        .flat_map(env::split_paths)
        .filter(|path| path != Path::new(""))
        .collect_vec();
    let read = |path: &PathBuf, found_in| {
        Driver::of(path)
            .map(|driver| Driver { found_in, ..driver })
            .map_err(|problem| (file_name(path), problem))
    };
    let of_files = files.iter().map(|path| read(path, FoundIn::File));
    let drivers = of_files.chain(libraries.iter().map(|path| read(path, FoundIn::Filenames)));
    #[cfg(windows)]
    let drivers = drivers.chain(variable(VENDORS).is_none().then(registered).into_iter().flatten().map(Ok));
    drivers.collect()
}

/// The drivers in Windows's registry, and then the loader itself, since it also knows those from the Store.
#[cfg(windows)]
fn registered() -> impl Iterator<Item = Driver> {
    let driver = |library: String| Driver {
        name: file_name(Path::new(&library)),
        library: Some(library),
        found_in: FoundIn::Registry,
        ..Driver::default()
    };
    super::registry::libraries().into_iter().map(driver).chain([Driver::default()])
}

/// The first of `folders` that has an `.icd` file, or else an empty path.
fn first_in_use(folders: &[impl AsRef<Path>]) -> PathBuf {
    let is_in_use = |folder: &&Path| icd_files(folder).is_some_and(|files| !files.is_empty());
    folders.iter().map(AsRef::as_ref).find(is_in_use).map(PathBuf::from).unwrap_or_default()
}

fn icd_files(folder: &Path) -> Option<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    Some(paths.filter(|path| is_icd(path)).sorted().collect())
}

fn is_icd(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("icd"))
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_of_nixos_counts_once_it_has_a_driver() {
        let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
        fs::write(folders[1].path().join("a.icd"), "a.so").unwrap();
        assert_eq!(first_in_use(&folders), folders[1].path());
        fs::write(folders[0].path().join("b.icd"), "b.so").unwrap();
        assert_eq!(first_in_use(&folders), folders[0].path());
    }
}
