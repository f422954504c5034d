//! `clgauge run`

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::analysis::compare::Options;
use crate::drivers::Target;
use crate::manifest::VariantSample;
use crate::render::{self, printable};
use crate::results::Row;
use crate::schedule;
use crate::schedule::{FurtherRounds, Progress, RunConfig, new_origin};
use crate::suite::{Benchmark, Filter};
use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::compare::share;
use super::output::{Output, tell};
use super::source::{Devices, Kernels, key_value, seconds};
use super::status::FAILED;

/// The shell's status for a command that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;
const BAR_STEPS: u64 = 1000;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clgauge run --quick
  clgauge run flops 'atomics/*/private' --device gpu --rounds 10
  clgauge run --icd old.icd --icd new.icd --out ab
  clgauge run --side plain --side 'fast options=-cl-fast-relaxed-math' --out ab
  clgauge run --kernels gemm.toml
  clgauge run --side 'old kernels=old/gemm.toml' --side 'new kernels=gemm.toml' --out ab")]
pub struct Args {
    /// A benchmark's id, its leading segments or a glob; see `clgauge list`
    #[arg(value_name = "FILTER")]
    filters: Vec<Filter>,
    /// One round, without intervals, and no search where the tuning table knows this device and driver
    #[arg(long, conflicts_with_all = ["all", "rounds"])]
    quick: bool,
    /// Select from every benchmark, not only from the default set
    #[arg(long)]
    all: bool,
    /// Exactly this many rounds, each in a fresh process [default: 5, and more for rows in which
    /// it is not yet clear whether two sides differ]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    rounds: Option<u32>,
    /// The time for those further rounds [default: 15% of the time of the first five, and at least 3 s, while that may settle a row]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, conflicts_with_all = ["quick", "rounds"])]
    budget: Option<Duration>,
    /// The change that further rounds should be able to show; give `compare` the same
    #[arg(long, value_name = "PERCENT", default_value = (Options::default().threshold * 100.0).to_string(), value_parser = share)]
    threshold: f64,
    /// Measure this variant instead of searching for the fastest; `clgauge plan` lists them
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    #[command(flatten)]
    kernels: Kernels,
    /// How long the search among the variants of your own kernel may take, for each row and device
    #[arg(long, value_name = "SECONDS", default_value = RunConfig::SEARCH_SECONDS.to_string(), value_parser = seconds)]
    search: Duration,
    /// How many processes may build kernels at once [default: one per core, as memory allows]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=64))]
    jobs: Option<u16>,
    #[command(flatten)]
    devices: Devices,
    /// The run's folder [default: results/RUN-ID]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// This machine's name in the results [default: the CI runner's or the host's]
    #[arg(long, value_name = "NAME")]
    runner: Option<String>,
    /// Label the build under test; builds with different tags are kept apart
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    tag: Vec<(String, String)>,
    /// A table from `clgauge tuning`, or saved runs, to use instead of the built-in table
    #[arg(long, value_name = "PATH")]
    tuning: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let start = Instant::now();
        let versions = self.kernels.read(&self.devices.drivers)?;
        let suite = versions.suite();
        let benchmarks = suite.select(&self.filters, self.all)?;
        let tuning = super::tuning::load(self.tuning.as_slice())?;
        let launcher = self.devices.drivers.launcher()?;
        let inventory = self.devices.inventory(&launcher)?;
        let targets = inventory.select(&self.devices.device)?;
        let lost_sides = inventory.lost_sides(&targets);
        lost_sides.iter().for_each(|side| tell(format!("warning: {side} has no device to measure")));
        let properties = targets.iter().map(|target| &target.device.limits.properties).collect_vec();
        let origin = new_origin(self.runner, &self.tag);
        let folder = self.out.unwrap_or_else(|| Path::new("results").join(&origin.run));

        stop_on_signals(&launcher)?;
        let fixed_rounds = self.rounds.or(self.quick.then_some(1));
        let config = RunConfig {
            launcher: &launcher,
            inventory: &inventory,
            benchmarks: match &self.variant {
                Some(variant) => pinned(&benchmarks, variant, &targets)?,
                None => benchmarks.into_iter().cloned().collect(),
            },
            targets,
            versions,
            search: self.search,
            rounds: fixed_rounds.unwrap_or(RunConfig::ROUNDS),
            further_rounds: fixed_rounds
                .is_none()
                .then_some(FurtherRounds { threshold: self.threshold, budget: self.budget }),
            jobs: self.jobs.map(usize::from),
            tuning: &tuning,
            quick: self.quick,
            origin,
        };
        config.check_kernels()?;
        let bar = ProgressBar::new(BAR_STEPS)
            .with_style(ProgressStyle::with_template("{bar:20} {elapsed:>3}  {wide_msg}")?);
        let records = schedule::run(&config, &folder, |progress| {
            bar.set_position((progress.done * BAR_STEPS as f64) as u64);
            bar.set_message(printable(&doing(&progress, config.rounds)));
        });
        bar.finish_and_clear();
        let records = records?;

        let mut view = render::run::view(&records, &properties, &folder);
        view.details.push(render::source(&config.origin, Some((env!("CARGO_PKG_VERSION"), &inventory.host))));
        self.output.show(&view)?;
        let complete = records.iter().all(|record| record.origin.complete);
        tell(format!(
            "\nSaved {} in {} ({:.1} s)",
            if complete { "the run" } else { "the incomplete run" },
            folder.display(),
            start.elapsed().as_secs_f64()
        ));
        let has_no_value = |id: &String| records.iter().all(|record| record.value(id).is_none());
        let lacks_user_kernel =
            config.benchmarks.iter().any(|benchmark| benchmark.user.is_some() && has_no_value(&benchmark.id));
        let failed = !lost_sides.is_empty()
            || lacks_user_kernel
            || records.iter().flat_map(|record| &record.rows).any(Row::has_failed);
        Ok(if !complete {
            INTERRUPTED
        } else if failed {
            FAILED
        } else {
            0
        })
    }
}

/// SIGHUP is left alone, so that `nohup` works. Files are whole at every moment anyway.
pub fn stop_on_signals(launcher: &crate::worker::ProcessLauncher) -> std::io::Result<()> {
    [SIGINT, SIGTERM]
        .into_iter()
        .try_for_each(|signal| signal_hook::flag::register(signal, launcher.stop.clone()).map(drop))
}

/// Those of `benchmarks` that have this variant on some device, with that variant alone.
fn pinned(benchmarks: &[&Benchmark], variant: &str, targets: &[&Target]) -> Result<Vec<Benchmark>> {
    let all_limits = || targets.iter().map(|target| &target.device.limits);
    let having = benchmarks
        .iter()
        .filter(|benchmark| all_limits().any(|limits| benchmark.has_variant(variant, limits)));
    let pinned = having.map(|benchmark| benchmark.pinned(variant)).collect_vec();
    if pinned.is_empty() {
        let samples = benchmarks.iter().cartesian_product(all_limits());
        let samples = samples.flat_map(|(benchmark, limits)| benchmark.sample(limits, VariantSample::FEW));
        let samples = samples.collect_vec();
        let choices = samples.iter().flat_map(|sample| &sample.names).unique().join(", ");
        let more = if samples.iter().all(VariantSample::is_whole) { "" } else { " and more" };
        bail!(
            "no selected benchmark has a variant '{variant}' on these devices; the choices are: {choices}{more}"
        );
    }
    Ok(pinned)
}

fn doing(Progress { round, device, benchmark, .. }: &Progress, rounds: u32) -> String {
    let round = if *round > rounds {
        format!("round {round}, for unclear rows")
    } else {
        format!("round {round}/{rounds}")
    };
    format!("{round}  {}  {device}", benchmark.unwrap_or("building"))
}
