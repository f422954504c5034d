//! `clgauge export`

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::analysis::tuning::Tuning;
use crate::drivers::Target;
use crate::manifest::VariantSample;
use crate::manifest::export::{Export, Files};
use crate::plan::{Command, Parameter, Plan, Scale};
use crate::render::side_arguments;
use crate::results::Side;
use crate::schedule::{RunConfig, Sampler};
use crate::suite::{Benchmark, benchmark_of};
use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::output::tell;
use super::source::{Devices, Kernels};

/// The trips of a kernel's loop where no driver could calibrate them.
const UNCALIBRATED: u64 = 64;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clgauge export code/stencil --out stencil
  clgauge export flops/f32 --icd old.icd --icd new.icd --out report")]
pub struct Args {
    /// A benchmark's whole id; see `clgauge list`
    id: String,
    /// The variant to write [default: the fastest on the first device]
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// The folder to write, which must be new or empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    kernels: Kernels,
    #[command(flatten)]
    devices: Devices,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let benchmark = self.benchmark()?;
        let is_free = fs::read_dir(&self.out).map_or(true, |mut entries| entries.next().is_none());
        ensure!(
            is_free,
            "{} is not empty, and nothing is overwritten; choose another --out",
            self.out.display()
        );
        let (launcher, tuning) = (self.devices.drivers.launcher()?, Tuning::built_in());
        let inventory = self.devices.inventory(&launcher)?;
        let mut targets = inventory.select(&self.devices.device)?;
        let refusal = benchmark.must_fit(&targets[0].device.limits).err().map(|refusal| refusal.0);
        targets.retain(|target| benchmark.must_fit(&target.device.limits).is_ok());
        ensure!(!targets.is_empty(), "no device can run {}: {}", benchmark.id, refusal.unwrap_or_default());
        let config = RunConfig::new((&launcher, &inventory, &tuning), targets, vec![benchmark.clone()]);

        let (plan, iterations) = choose(&config)?;
        let (mut files, parameters) = examine(&config, &plan)?;
        let stem = file_name(
            benchmark.id.split(['/', '@']).skip(1).take_while(|part| *part != plan.variant).join("-"),
        );
        let title = format!(
            "{} in its variant {}, as sized for {}.",
            benchmark_of(&benchmark.id),
            plan.variant,
            config.targets[0].device.identity.title()
        );
        let options = &config.targets[0].device.limits.options;
        let runnable = match &benchmark.user {
            Some(case) => case.files(&plan.variant, options),
            None => Export::new(&plan, iterations, &parameters).files(&stem, &title, benchmark.unit, options),
        };
        let out = self.out.to_string_lossy();
        let next = match runnable {
            Ok(runnable) => {
                files.extend(runnable);
                format!("To run it: {}", run_command(&out, config.targets[0])?)
            }
            Err(why) => {
                files.extend(
                    plan.launch().map(|launch| ("kernel.cl".into(), launch.source.text.clone().into())),
                );
                format!("There is no manifest to run it with, because {why}.")
            }
        };
        for (name, contents) in &files {
            let path = self.out.join(name);
            fs::create_dir_all(path.parent().expect("it is in the folder"))
                .and_then(|()| fs::write(&path, contents))
                .with_context(|| format!("cannot write {name} in {out}"))?;
        }
        tell(format!(
            "{title}\nSaved in {out}: {}\n{next}",
            files.iter().map(|file| &file.0).sorted().join(", ")
        ));
        Ok(0)
    }

    fn benchmark(&self) -> Result<Benchmark> {
        let mut versions = self.kernels.read(&self.devices.drivers)?;
        if let Some(name) = self.id.strip_prefix("user/").and_then(|rest| rest.split(['/', '@']).next()) {
            versions = versions.called(name);
        }
        let suite = versions.suite();
        let id = self.variant.as_ref().map_or(self.id.clone(), |variant| format!("{}@{variant}", self.id));
        let benchmark = suite.resolve(&id).with_context(|| {
            let ids = || suite.benchmarks().map(|known| &known.id);
            let distance =
                |known: &&String| (!known.starts_with(&self.id), strsim::levenshtein(known, &self.id));
            let has_user_kernels = ids().any(|known| known.starts_with("user/"));
            format!(
                "there is no benchmark '{}'; did you mean {}?{}",
                self.id,
                ids().min_by_key(distance).expect("there are some"),
                if has_user_kernels { "" } else { " Your own need --kernels" }
            )
        })?;
        ensure!(benchmark.has_kernel, "{id} measures the runtime's calls, and has no kernel to export");
        Ok(benchmark)
    }
}

/// The winner on the first target with its trips or, if none works there, the first variant.
fn choose(config: &RunConfig) -> Result<(Plan, u64)> {
    let (benchmark, limits) = (&config.benchmarks[0], &config.targets[0].device.limits);
    let variants = benchmark.sample(limits, VariantSample::MOST)?.names;
    let mut plans = variants.iter().filter_map(|variant| benchmark.plan(variant, limits).ok());
    let first = plans.next().context("no variant can be planned")?;
    let iterations =
        |plan: &Plan, trips: u64| if let Scale::Trips(most) = plan.scale { trips.min(most) } else { 1 };
    if plans.next().is_some() || matches!(first.scale, Scale::Trips(_)) {
        match Sampler::new(config, config.targets[0])?.search(benchmark) {
            Ok(choice) => {
                let plan = benchmark
                    .plan(&choice.variant, &limits.lowered(choice.max_group, choice.memory_bytes))?;
                return Ok((Plan::clone(&plan), iterations(&plan, choice.iterations)));
            }
            Err(failure) => {
                tell(format!("warning: it does not run, so its first variant is written: {failure}"))
            }
        }
    }
    Ok((Plan::clone(&first), iterations(&first, UNCALIBRATED)))
}

/// What each driver makes of the timed kernel, and the parameters of all kernels.
fn examine(config: &RunConfig, plan: &Plan) -> Result<(Files, HashMap<String, Vec<Parameter>>)> {
    let (mut files, mut parameters) = (Files::new(), HashMap::new());
    for target in &config.targets {
        let mut sampler = Sampler::new(config, target)?;
        let name = file_name(format!("device {} {}", target.index, target.device.identity.driver_label()));
        for (index, launch) in plan.timed.iter().chain(&plan.setup).filter_map(Command::launch).enumerate() {
            let (extension, made) = match sampler.examine(launch) {
                Ok(examined) => {
                    parameters.extend(
                        (!examined.parameters.is_empty())
                            .then(|| (launch.kernel.clone(), examined.parameters)),
                    );
                    as_file(examined.binary)
                }
                Err(failure) => {
                    ("log", format!("{failure}\n{}", failure.log.as_deref().unwrap_or_default()).into())
                }
            };
            files.extend((index == 0 && !made.is_empty()).then(|| (format!("{name}.{extension}"), made)));
        }
    }
    Ok((files, parameters))
}

/// NVIDIA's binary is assembly, which ends as a string of C does.
fn as_file(binary: Vec<u8>) -> (&'static str, Vec<u8>) {
    match std::str::from_utf8(&binary) {
        Ok(text) if text.contains(".target ") => ("ptx", text.trim_end_matches('\0').into()),
        _ => ("bin", binary),
    }
}

fn file_name(text: String) -> String {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').filter(|part| !part.is_empty()).join("-")
}

/// The command that runs the folder on the driver that it was made for.
fn run_command(folder: &str, target: &Target) -> Result<String> {
    // The manifest has the options.
    let side = Side { options: String::new(), ..target.side.clone() };
    let side = side_arguments(&side, target.chosen_as().map(Path::to_string_lossy).as_deref());
    Ok(shlex::try_join(["clgauge", "--kernels", folder].into_iter().chain(side.iter().map(String::as_str)))?)
}
