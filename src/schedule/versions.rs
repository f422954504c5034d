//! The user's kernels in a run, of which each side may have its own version.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;

use crate::drivers::SideConfig;
use crate::manifest::{Manifest, Mistake};
use crate::suite::{Benchmark, Suite};

/// The manifests of a run.
#[derive(Clone, Default)]
pub struct KernelVersions {
    /// Those that decide the rows, and that a side without its own measures.
    common: Vec<Arc<Manifest>>,
    by_side: HashMap<String, Suite>,
}

impl KernelVersions {
    /// Reads the manifests at `paths`, and those of each side. All must give the same rows.
    pub fn read(paths: &[PathBuf], sides: &[SideConfig]) -> Result<Self, Mistake> {
        let first_folders = sides.first().map_or_default(SideConfig::include_folders);
        let mut all_paths = [paths].into_iter().chain(sides.iter().map(|side| &side.kernels[..]));
        let usual_paths = all_paths.find(|paths| !paths.is_empty()).unwrap_or_default();
        let mut versions =
            Self { common: Manifest::read_all(usual_paths, &first_folders)?, ..Self::default() };
        for side in sides {
            // Other headers make another version, too.
            let folders = side.include_folders();
            if side.kernels.is_empty() && folders == first_folders {
                continue;
            }
            let paths = if side.kernels.is_empty() { usual_paths } else { &side.kernels };
            let mut own = Manifest::read_all(paths, &folders)?;
            // Two files can only be versions of each other, whatever they are called.
            if let ([common], [only]) = (&versions.common[..], &mut own[..]) {
                *only = only.renamed(common.name());
            }
            let (theirs, ours) = (rows(&versions.common), rows(&own));
            if ours != theirs {
                let cause = format!(
                    "every side needs the same rows, but this gives {ours}, and the first gives {theirs}"
                );
                return Err(Mistake::in_file(&paths[0], cause));
            }
            versions.by_side.insert(side.name.clone(), Suite::built_in().with_kernels(&own));
        }
        Ok(versions)
    }

    /// If there is only one manifest, it takes this name, as a side's version does in a run.
    pub fn called(mut self, name: &str) -> Self {
        if let [only] = &mut self.common[..] {
            *only = only.renamed(name);
        }
        self
    }

    /// The built-in benchmarks and the user's.
    pub fn suite(&self) -> Suite {
        Suite::built_in().with_kernels(&self.common)
    }

    /// A benchmark as a side has it.
    pub fn of(&self, benchmark: &Benchmark, side: &str) -> Benchmark {
        self.by_side
            .get(side)
            .and_then(|suite| suite.resolve(&benchmark.id))
            .unwrap_or_else(|| benchmark.clone())
    }
}

/// The work is part of a row, since the same time gives another rate if it is counted differently.
fn rows(manifests: &[Arc<Manifest>]) -> String {
    manifests
        .iter()
        .flat_map(Manifest::cases)
        .map(|case| {
            let work = case.amount_of_work().map(|work| format!(", counting {work:.0} per launch"));
            format!("{} ({}{})", case.id(), case.unit(), work.unwrap_or_default())
        })
        .sorted()
        .join(", ")
}
