//! What a run measures, and how.

use std::time::Duration;

use itertools::Itertools;

use super::{KernelVersions, new_origin};
use crate::analysis::tuning::Tuning;
use crate::drivers::{Inventory, Target};
use crate::files::FileError;
use crate::manifest::Manifest;
use crate::measure::OutputCache;
use crate::plan::Unsupported;
use crate::results::Origin;
use crate::suite::Benchmark;
use crate::units::{GIB, MIB};
use crate::worker::{Launcher, TemporaryFolder, WorkerConfig, WorkerPool};

/// What a worker that has built ahead may hold while it waits, on the host and on a card.
const WORKER_HOST_BYTES: u64 = 512 * MIB;
const WORKER_CARD_BYTES: u64 = GIB;

pub struct RunConfig<'a> {
    pub launcher: &'a dyn Launcher,
    pub inventory: &'a Inventory,
    pub targets: Vec<&'a Target>,
    pub benchmarks: Vec<Benchmark>,
    pub versions: KernelVersions,
    /// How long a search that is not exhaustive may take, for each row on each target.
    pub search: Duration,
    /// How many rounds every row has.
    pub rounds: u32,
    /// Whether rows that differ unclearly between sides get more.
    pub further_rounds: Option<FurtherRounds>,
    /// How many workers may build at once. Without it, the cores and the memory decide.
    pub jobs: Option<usize>,
    /// Which variants to try first.
    pub tuning: &'a Tuning,
    /// Whether to skip the search where the table knows this very hardware and driver.
    pub quick: bool,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug)]
pub struct FurtherRounds {
    /// A row is settled once it is clear whether the sides differ by more than this share.
    pub threshold: f64,
    /// The time that they may take. Without it, that follows from the time of the first rounds.
    pub budget: Option<Duration>,
}

impl<'a> RunConfig<'a> {
    pub const ROUNDS: u32 = 5;
    pub const SEARCH_SECONDS: u64 = 60;

    /// The usual rounds of `benchmarks` on `targets`.
    pub fn new(
        (launcher, inventory, tuning): (&'a dyn Launcher, &'a Inventory, &'a Tuning),
        targets: Vec<&'a Target>,
        benchmarks: Vec<Benchmark>,
    ) -> Self {
        Self {
            launcher,
            inventory,
            targets,
            benchmarks,
            versions: KernelVersions::default(),
            search: Duration::from_secs(Self::SEARCH_SECONDS),
            rounds: Self::ROUNDS,
            further_rounds: None,
            jobs: None,
            tuning,
            quick: false,
            origin: new_origin(None, &[]),
        }
    }

    /// Fails on the mistakes in a manifest that only a device shows: no row of the user's fits any target,
    /// or one is a version whose outputs nothing could check.
    pub fn check_kernels(&self) -> Result<(), Unsupported> {
        let mut rows = Vec::new();
        for target in &self.targets {
            let limits = &target.device.limits;
            for (first, version) in self.benchmarks.iter().zip(self.benchmarks_of(target)) {
                if let Some((first, case)) = first.user.as_ref().zip(version.user.as_ref()) {
                    case.must_be_checkable(first, limits)?;
                    rows.push((version, limits));
                }
            }
        }
        let outcomes = rows.iter().map(|(row, limits)| {
            row.must_fit(limits).map_err(|why| Unsupported(format!("{why} (for {})", row.id)))
        });
        outcomes.find_or_first(Result::is_ok).unwrap_or(Ok(()))
    }

    pub(super) fn benchmarks_of(&self, target: &Target) -> Vec<Benchmark> {
        self.benchmarks.iter().map(|benchmark| self.versions.of(benchmark, &target.side.name)).collect()
    }

    /// How many workers of one target may build at once, by its share of the cores and of the memory.
    pub(super) fn max_workers(&self, target: &Target) -> usize {
        let (host, limits) = (&self.inventory.host, &target.device.limits);
        let jobs = self.jobs.unwrap_or_else(|| {
            let on_card = if limits.is_cpu() { u64::MAX } else { limits.memory_bytes / WORKER_CARD_BYTES };
            host.cores.min((host.spare_bytes / WORKER_HOST_BYTES).min(on_card) as usize)
        });
        (jobs / self.targets.len()).max(usize::from(jobs > 1))
    }

    /// The folder of the workers' [`OutputCache`], with the copies of all headers. Only the kernels of
    /// manifests need one.
    pub(super) fn cache_folder(&self) -> Result<Option<TemporaryFolder>, FileError> {
        let benchmarks = self.targets.iter().flat_map(|target| self.benchmarks_of(target)).collect_vec();
        let cases = benchmarks.iter().flat_map(|benchmark| &benchmark.user).collect_vec();
        if cases.is_empty() {
            return Ok(None);
        }
        let folder = TemporaryFolder::new(self.launcher)?;
        for tree in cases.iter().flat_map(|case| &case.manifest().texts().tree) {
            tree.write(folder.path()).map_err(|error| FileError::new(folder.path(), error))?;
        }
        Ok(Some(folder))
    }

    /// The workers of a target whose memory has this many `sharers`.
    pub(super) fn workers(
        &self,
        target: &Target,
        sharers: usize,
        cache: Option<&TemporaryFolder>,
    ) -> WorkerPool<'a> {
        // Sides that differ only in their kernels share their outputs.
        let alike = self.targets.iter().find(|other| other.computes_like(target));
        let owner = alike.map_or(target.index, |first| first.index);
        let config = WorkerConfig {
            sharers: sharers as u64,
            kernels: manifests(&self.benchmarks_of(target))
                .map(|manifest| manifest.texts().clone())
                .collect(),
            output_cache: OutputCache { folder: cache.map_or_default(|folder| folder.path().into()), owner },
            ..target.worker_config(&self.inventory.host)
        };
        WorkerPool::new(self.launcher, target.driver.environment(), config)
    }
}

fn manifests(benchmarks: &[Benchmark]) -> impl Iterator<Item = &Manifest> {
    let cases = benchmarks.iter().flat_map(|benchmark| &benchmark.user);
    cases.map(|case| case.manifest()).unique_by(|manifest| manifest.name())
}
