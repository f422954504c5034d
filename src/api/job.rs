//! What to measure, and how.

use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;

use super::{Error, Kernel, Lab, Measurement};
use crate::analysis::tuning::Tuning;
use crate::schedule;
use crate::schedule::RunConfig;
use crate::suite::{BadFilter, Filter, Suite};
use crate::worker::{ProcessLauncher, TemporaryFolder};

/// Benchmarks and the devices to measure them on. Without any, it has the default set on every device.
#[must_use]
pub struct Job<'a> {
    lab: &'a Lab,
    launcher: ProcessLauncher,
    tuning: Tuning,
    devices: Vec<String>,
    filters: Vec<String>,
    all: bool,
    kernels: Vec<Kernel>,
    rounds: u32,
    search: Duration,
    folder: Option<PathBuf>,
}

impl Lab {
    /// Starts to say what should be measured.
    pub fn job(&self) -> Job<'_> {
        Job {
            lab: self,
            launcher: self.launcher.clone(),
            tuning: Tuning::built_in(),
            devices: Vec::new(),
            filters: Vec::new(),
            all: false,
            kernels: Vec::new(),
            rounds: RunConfig::ROUNDS,
            search: Duration::from_secs(RunConfig::SEARCH_SECONDS),
            folder: None,
        }
    }
}

impl Job<'_> {
    /// Adds devices: by an index of [`Lab::devices`], by a type (`gpu`, `cpu`), or by part of a name.
    pub fn device(mut self, selector: impl ToString) -> Self {
        self.devices.push(selector.to_string());
        self
    }

    /// Adds built-in benchmarks: by an id such as `flops/f32`, by its leading segments, or by a glob.
    pub fn benchmark(mut self, filter: &str) -> Self {
        self.filters.push(filter.into());
        self
    }

    /// Selects from every built-in benchmark, not only from the default set.
    pub fn all(self) -> Self {
        Self { all: true, ..self }
    }

    /// Adds a kernel of your own.
    pub fn kernel(mut self, kernel: Kernel) -> Self {
        self.kernels.push(kernel);
        self
    }

    /// Measures this many rounds instead of 5, each in a fresh process. An interval takes at least two.
    pub fn rounds(self, rounds: u32) -> Self {
        Self { rounds: rounds.max(1), ..self }
    }

    /// Gives the search among the variants of each of your kernels this time, instead of a minute.
    pub fn search(self, search: Duration) -> Self {
        Self { search, ..self }
    }

    /// Allows one build or launch this time, instead of 30 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.launcher.timeout = timeout;
        self
    }

    /// Saves the run in a new folder, which `clgauge compare` and `clgauge report` read.
    pub fn save_in(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Measures each benchmark on each device. One that fails costs only its own [`Measurement::value`].
    pub fn measure(self) -> Result<Vec<Measurement>, Error> {
        let (config, mut scratch) = (self.config()?, None);
        let folder = match &self.folder {
            Some(folder) => folder.as_path(),
            None => scratch.insert(TemporaryFolder::new(&self.launcher)?).path(),
        };
        let records = schedule::run(&config, folder, |_| ())?;
        let of_record = |record: crate::results::Record| {
            record.rows.into_iter().map(move |row| Measurement { device: record.identity.clone(), row })
        };
        Ok(records.into_iter().flat_map(of_record).collect())
    }

    pub(super) fn config(&self) -> Result<RunConfig<'_>, Error> {
        let manifests: Vec<_> = self.kernels.iter().map(Kernel::manifests).flatten_ok().try_collect()?;
        crate::manifest::Manifest::must_differ(&manifests)?;
        let suite = Suite::built_in().with_kernels(&manifests);
        let unknown = |error: BadFilter| Error::NoBenchmark(error.to_string());
        let filters: Vec<Filter> =
            self.filters.iter().map(|filter| filter.parse()).try_collect().map_err(unknown)?;
        let benchmarks = suite.select(&filters, self.all).map_err(unknown)?.into_iter().cloned().collect();
        let inventory = &self.lab.inventory;
        let targets = inventory.select(&self.devices).map_err(|error| Error::NoDevice(error.0))?;
        let usual = RunConfig::new((&self.launcher, inventory, &self.tuning), targets, benchmarks);
        let config = RunConfig { rounds: self.rounds, search: self.search, ..usual };
        config.check_kernels().map_err(|unfit| Error::Unfit(unfit.0))?;
        Ok(config)
    }
}
