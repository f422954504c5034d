//! How one side of a run is set up: its driver, its environment and its build options.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, bail};

use crate::plan::split_options;
use crate::results::Side;

/// The variables by which drivers are known to change their speed or their results. A name that
/// ends in `*` stands for all that start so. Caches, logs and the choice of devices are left out,
/// since they differ from job to job.
#[rustfmt::skip]
const DRIVER_VARIABLES: &[&str] = &[
    // PoCL
    "POCL_AFFINITY", "POCL_CPU_*", "POCL_EXTRA_BUILD_FLAGS", "POCL_FULL_REPLICATION_THRESHOLD",
    "POCL_KERNELLIB_NAME", "POCL_LLVM_CPU_NAME", "POCL_MAX_PTHREAD_COUNT", "POCL_MAX_WORK_GROUP_SIZE",
    "POCL_MEMORY_LIMIT", "POCL_WORK_GROUP_*", "POCL_WILOOPS_*",
    // Intel
    "CL_CONFIG_*", "DPCPP_CPU_*", "IGC_*", "NEOReadDebugKeys", "OverrideDefaultFP64Settings",
    // Mesa
    "RUSTICL_DEVICE_TYPE", "RUSTICL_FEATURES", "RUSTICL_DEBUG", "RUSTICL_MAX_WORK_GROUPS", "GALLIUM_DRIVER",
    "GALLIVM_PERF", "LP_NATIVE_VECTOR_WIDTH", "LP_NUM_THREADS", "ACO_DEBUG", "AMD_DEBUG", "INTEL_DEBUG",
    // AMD
    "AMD_OCL_BUILD_OPTIONS*", "AMD_DIRECT_DISPATCH", "GPU_MAX_*", "GPU_ENABLE_WAVE32_MODE", "GPU_ENABLE_WGP_MODE",
    "HSA_CU_MASK", "HSA_ENABLE_SDMA", "HSA_OVERRIDE_GFX_VERSION", "HSA_XNACK",
    // NVIDIA
    "CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_LAUNCH_BLOCKING", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
    // The loader
    "OPENCL_LAYERS",
];

/// The options that let a compiler give up accuracy.
const RELAXING: &[&str] = &[
    "-cl-fast-relaxed-math",
    "-cl-unsafe-math-optimizations",
    "-cl-mad-enable",
    "-cl-finite-math-only",
    "-cl-no-signed-zeros",
    "-cl-denorms-are-zero",
    "-cl-single-precision-constant",
    "-ffast-math",
];

/// One side as the user asked for it. The default is the installed drivers as they are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SideConfig {
    /// Its name in the results. Without one, it is called after its driver's file.
    pub name: String,
    /// An `.icd` file or a driver's library. Without one, the side has all installed drivers.
    pub icd: Option<PathBuf>,
    /// Options for the compiler.
    pub options: String,
    /// Its own versions of the user's kernels.
    pub kernels: Vec<PathBuf>,
    /// What its workers' environment gets on top of this process's.
    pub variables: BTreeMap<String, String>,
}

impl SideConfig {
    /// A side that is only a driver.
    pub fn of_icd(icd: impl Into<PathBuf>) -> Self {
        Self { icd: Some(icd.into()), ..Self::default() }
    }

    /// The folders that `-I` names in its options. Like all paths on a command line, they start at the working folder.
    pub fn include_folders(&self) -> Vec<PathBuf> {
        split_options(&self.options).0.into_iter().flat_map(std::path::absolute).collect()
    }

    /// A variable as its workers see it, unless it is empty.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        self.variables
            .get(name)
            .map(OsString::from)
            .or_else(|| env::var_os(name))
            .filter(|value| !value.is_empty())
    }

    /// What a run saves of it: the variables that were named and those that drivers read, and
    /// never the whole environment.
    pub fn saved(&self) -> Side {
        let inherited =
            env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let mut variables: BTreeMap<_, _> = inherited.filter(|(name, _)| is_read_by_drivers(name)).collect();
        variables.extend(self.variables.clone());
        Side {
            name: self.name.clone(),
            options: self.options.clone(),
            variables: variables.into_iter().collect(),
        }
    }
}

fn is_read_by_drivers(name: &str) -> bool {
    DRIVER_VARIABLES
        .iter()
        .any(|known| known.strip_suffix('*').map_or(name == *known, |start| name.starts_with(start)))
}

/// Whether a side allows the compiler less accuracy. Drivers also take options from variables.
pub fn relaxes_math(side: &Side) -> bool {
    let mut texts = side.variables.iter().map(|(_, value)| value).chain([&side.options]);
    texts.any(|text| has_relaxing_option(text))
}

pub fn has_relaxing_option(text: &str) -> bool {
    RELAXING.iter().any(|option| text.contains(option))
}

impl FromStr for SideConfig {
    type Err = anyhow::Error;

    /// Reads shell words: a name, then any of `icd=FILE`, `options=TEXT`, `kernels=PATH` and `VARIABLE=VALUE`.
    fn from_str(text: &str) -> anyhow::Result<Self> {
        let mut words = shlex::split(text).context("a quote is not closed")?.into_iter();
        let name = words.next().filter(|name| !name.is_empty() && !name.contains('='));
        let mut side = Self {
            name: name.context("it must start with a name, as in 'new icd=new.icd'")?,
            ..Self::default()
        };
        for word in words {
            let is_variable =
                |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            match word.split_once('=') {
                Some(("icd", _)) if side.icd.is_some() => {
                    bail!("it has two drivers; give each a side");
                }
                Some(("icd", file)) => side.icd = Some(file.into()),
                Some(("kernels", path)) => side.kernels.push(path.into()),
                Some(("options", options)) => {
                    side.options = format!("{} {options}", side.options).trim().into()
                }
                // Such a slip would otherwise measure the same driver twice.
                Some((key, _))
                    if ["icd", "options", "option", "driver", "kernel", "kernels"]
                        .contains(&key.to_lowercase().as_str()) =>
                {
                    bail!("`{key}=` is not known; write icd=FILE, options=TEXT or kernels=PATH");
                }
                Some((name, value)) if is_variable(name) => {
                    drop(side.variables.insert(name.into(), value.into()))
                }
                _ => {
                    bail!(
                        "'{word}' is not icd=FILE, options=TEXT, kernels=PATH or VARIABLE=VALUE; quote a value with spaces, as in options=\"-a -b\""
                    );
                }
            }
        }
        Ok(side)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_side_is_shell_words() {
        let side: SideConfig =
            r#"new icd='my dir/b.icd' options="-cl-mad-enable -DX=1" A_1=x=y EMPTY="#.parse().unwrap();
        assert_eq!((side.name.as_str(), side.icd.as_deref()), ("new", Some("my dir/b.icd".as_ref())));
        assert_eq!(side.options, "-cl-mad-enable -DX=1");
        assert_eq!(side.variables, [("A_1".into(), "x=y".into()), ("EMPTY".into(), String::new())].into());
        assert!(relaxes_math(&side.saved()));
        assert!(relaxes_math(
            &"a POCL_EXTRA_BUILD_FLAGS=-cl-fast-relaxed-math".parse::<SideConfig>().unwrap().saved()
        ));
        assert!(!relaxes_math(&"a options=-cl-opt-disable".parse::<SideConfig>().unwrap().saved()));
    }

    #[test]
    fn slips_are_refused_with_the_remedy() {
        let slips = [
            ("icd=a.icd", "start with a name"),
            ("", "start with a name"),
            ("a options=-O1 -DX=1", "quote a value"),
            ("a b.icd", "icd=FILE"),
            ("a ICD=b.icd", "write icd=FILE"),
            ("a icd=b.icd icd=c.icd", "two drivers"),
            ("a 'b", "not closed"),
        ];
        for (text, remedy) in slips {
            assert!(text.parse::<SideConfig>().unwrap_err().to_string().contains(remedy), "{text}");
        }
    }
}
