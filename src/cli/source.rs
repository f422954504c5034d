//! Where devices and saved runs come from: the options that several commands share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::analysis::declare_same_hardware;
use crate::device::{Device, Identity};
use crate::drivers::{Inventory, SideConfig};
use crate::results::{Accepted, FailedDriver, Record, Row, read_runs_with, unify_runs};
use crate::schedule::KernelVersions;
use crate::suite::{Filter, Suite};
use crate::worker::ProcessLauncher;
use anyhow::{Context, Result, ensure};

use super::output::tell;

#[derive(clap::Args)]
pub struct Drivers {
    /// Use this driver instead of the installed ones; repeat to use several
    #[arg(long, value_name = "FILE")]
    icd: Vec<PathBuf>,
    /// A driver with its settings, as one argument: a name, then any of icd=FILE, options=TEXT (for the
    /// compiler), kernels=PATH and VARIABLE=VALUE. In a run, several take turns, and the first is the base
    #[arg(long, value_name = "SIDE", conflicts_with = "icd")]
    side: Vec<SideConfig>,
    /// The longest that one build or launch may take before it counts as a hang
    #[arg(long, value_name = "SECONDS", default_value = ProcessLauncher::TIMEOUT_SECONDS.to_string(), value_parser = seconds)]
    timeout: Duration,
}

impl Drivers {
    /// The sides that were asked for.
    pub fn sides(&self) -> Vec<SideConfig> {
        self.icd.iter().map(SideConfig::of_icd).chain(self.side.clone()).collect()
    }

    pub fn launcher(&self) -> Result<ProcessLauncher> {
        Ok(ProcessLauncher {
            timeout: self.timeout,
            ..ProcessLauncher::new(std::env::current_exe().context("cannot find this program's file")?)
        })
    }
}

#[derive(clap::Args)]
pub struct Devices {
    /// An index from `clgauge devices`, a type (gpu, cpu, accelerator), or part of a device's or driver's name
    #[arg(long, value_name = "SEL")]
    pub device: Vec<String>,
    #[command(flatten)]
    pub drivers: Drivers,
}

impl Devices {
    /// This machine's devices. Broken drivers are named, unless the error about no device will.
    pub fn inventory(&self, launcher: &ProcessLauncher) -> Result<Inventory> {
        let inventory = Inventory::take(launcher, &self.drivers.sides())?;
        // Mesa comes with most systems, so it is worth a word only where there is a GPU to find.
        let idle = inventory.idle_rusticl().filter(|_| Path::new("/dev/dri/renderD128").exists());
        let is_of_note =
            |driver: &&FailedDriver| driver.broken || !inventory.lost.is_empty() || idle == Some(driver);
        for driver in inventory.failed.iter().filter(is_of_note).filter(|_| !inventory.targets.is_empty()) {
            tell(format!("warning: driver {} gives no device: {}", driver.icd, driver.reason));
        }
        Ok(inventory)
    }

    /// The selected devices: the live ones, or those saved under `from` if it names any path.
    pub fn selected(&self, from: &[PathBuf]) -> Result<Vec<Device>> {
        ensure!(
            from.is_empty() || self.drivers.icd.is_empty(),
            "--from reads saved devices, so --icd cannot apply"
        );
        let all = match from {
            [] => self.inventory(&self.drivers.launcher()?)?.devices()?,
            _ => crate::results::read_devices(from)?,
        };
        let selected = crate::device::select(
            &all.iter().map(|device| &device.identity).collect::<Vec<_>>(),
            &self.device,
        )?;
        Ok(all
            .into_iter()
            .zip(selected)
            .filter_map(|(device, selected)| selected.then_some(device))
            .collect())
    }
}

#[derive(clap::Args)]
pub struct Kernels {
    /// The manifest of your own kernel, or a folder of them. They take the place of the default set
    #[arg(long, value_name = "PATH")]
    kernels: Vec<PathBuf>,
}

impl Kernels {
    /// The user's kernels, in the version of each side.
    pub fn read(&self, drivers: &Drivers) -> Result<KernelVersions> {
        Ok(KernelVersions::read(&self.kernels, &drivers.side)?)
    }
}

#[derive(clap::Args)]
pub struct SameHardware {
    /// Treat two devices as the same hardware; each is a name or part of one
    #[arg(long, value_name = "A=B", value_parser = key_value)]
    same_hardware: Vec<(String, String)>,
}

impl SameHardware {
    /// Gives each card one name in all of `records`.
    pub fn apply_to_runs(&self, records: &mut [Record]) -> Result<()> {
        unify_runs(records);
        self.apply(records.iter_mut().map(|record| &mut record.identity))
    }

    pub fn apply<'a>(&self, identities: impl Iterator<Item = &'a mut Identity>) -> Result<()> {
        let mut identities: Vec<_> = identities.collect();
        self.same_hardware.iter().try_for_each(|(first, second)| {
            declare_same_hardware(identities.iter_mut().map(|identity| &mut **identity), first, second)
                .map_err(Into::into)
        })
    }
}

#[derive(clap::Args)]
pub struct Accept {
    /// A TOML file of known regressions, thresholds per row, and devices that may be missing
    #[arg(long, value_name = "FILE")]
    accept: Option<PathBuf>,
}

impl Accept {
    pub fn read(&self) -> Result<Accepted> {
        Ok(self.accept.as_deref().map(Accepted::read).transpose()?.unwrap_or_default())
    }
}

/// The runs under `paths`, with their rows in the suite's order. `trim` may drop what is not needed.
pub fn saved_runs(paths: &[impl AsRef<Path>], trim: impl Fn(&mut Row) + Sync) -> Result<Vec<Record>> {
    let prepare = |record: &mut Record| {
        record.sort_rows(|id| Suite::built_in().position(id));
        record.rows.iter_mut().for_each(&trim);
    };
    Ok(read_runs_with(paths, prepare)?)
}

/// The runs that `report` and `history` read.
#[derive(clap::Args)]
pub struct Saved {
    /// A run, a folder with runs at any depth, or a summary.csv
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    /// Only these benchmarks
    #[arg(long, value_name = "FILTER")]
    pub only: Vec<Filter>,
    #[command(flatten)]
    same: SameHardware,
    #[command(flatten)]
    pub accept: Accept,
}

impl Saved {
    /// Half of a run is its rounds and pilots. This drops the rounds, and the pilots of built-in
    /// rows unless they are wanted.
    pub fn read(&self, with_pilots: bool) -> Result<Vec<Record>> {
        let mut records = saved_runs(&self.paths, |row| {
            let Some(measured) = &mut row.measured else { return };
            measured.rounds = Vec::new();
            if !with_pilots && row.user.is_none() {
                measured.pilots = Vec::new();
            }
        })?;
        self.same.apply_to_runs(&mut records)?;
        let ids = records.iter().flat_map(|record| &record.rows).map(|row| row.benchmark.as_str());
        self.only.iter().try_for_each(|filter| filter.must_match(ids.clone()))?;
        for record in records.iter_mut().filter(|_| !self.only.is_empty()) {
            record.rows.retain(|row| self.only.iter().any(|filter| filter.matches(&row.benchmark)));
        }
        Ok(records)
    }
}

pub fn key_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) =
        text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("it needs the form NAME=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("it must be a positive number of seconds")
}
