//! A run: rounds in which the devices take turns, and more of them while a comparison is open.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use itertools::{Itertools, iproduct};
use tempfile::TempDir;

use super::KernelVersions;
use super::budget::Budget;
use super::device::DeviceState;
use super::group::InterleavedGroup;
use super::monitor::SensorMonitor;
use super::writer::RunWriter;
use crate::analysis::compare::open_rows;
use crate::analysis::tuning::Tuning;
use crate::drivers::{Inventory, Target};
use crate::measure::Shelf;
use crate::plan::Unsupported;
use crate::results::{FileError, Origin, Record, RunFolder};
use crate::sensors::control::{self, ControlLoops};
use crate::suite::Benchmark;
use crate::units::{GIB, MIB};
use crate::worker::{Launcher, WorkerPool};

const LIKELY_EXTRA_ROUNDS: usize = 4;
const MOST_ROUNDS: u32 = 100;
/// What a worker that has built ahead may hold while it waits, on the host and on a card.
const WORKER_HOST_BYTES: u64 = 512 * MIB;
const WORKER_CARD_BYTES: u64 = GIB;

/// What a run measures, and how.
pub struct RunConfig<'a> {
    /// How workers are started.
    pub launcher: &'a dyn Launcher,
    /// The machine.
    pub inventory: &'a Inventory,
    /// The devices to measure.
    pub targets: Vec<&'a Target>,
    /// The benchmarks to measure on each. The workers' suite must have those that are not the user's own.
    pub benchmarks: Vec<Benchmark>,
    /// The sides' own versions of the user's kernels.
    pub versions: KernelVersions,
    /// How long the search of a user's kernel may take, for each row on each target.
    pub search: Duration,
    /// How many rounds every row has.
    pub rounds: u32,
    /// Whether rows that differ unclearly between sides get further rounds.
    pub further_rounds: Option<FurtherRounds>,
    /// How many workers may build at once. Without it, the cores and the memory decide.
    pub jobs: Option<usize>,
    /// Which variants to try first.
    pub tuning: &'a Tuning,
    /// Whether to skip the search where the table knows this very hardware and driver.
    pub quick: bool,
    /// The run's id and labels.
    pub origin: Origin,
}

impl<'a> RunConfig<'a> {
    /// The default for [`Settings::rounds`].
    pub const ROUNDS: u32 = 5;
    /// The default for [`Settings::search`], in seconds.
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
            origin: super::new_origin(None, &[]),
        }
    }

    /// Fails on the mistakes in a manifest that only a device shows: a kernel has no variant that fits
    /// any target, or is a version whose outputs nothing could check.
    pub fn check_kernels(&self) -> Result<(), Unsupported> {
        let mut outcomes = Vec::new();
        for target in &self.targets {
            let limits = &target.device.limits;
            for (first, version) in self.benchmarks.iter().zip(self.benchmarks_of(target)) {
                if let Some((first, case)) = first.user.as_ref().zip(version.user.as_ref()) {
                    case.must_be_checkable(first, limits)?;
                    outcomes.push((version.id.clone(), version.must_fit(limits)));
                }
            }
        }
        let fits_somewhere =
            |id: &String| outcomes.iter().any(|(other, outcome)| other == id && outcome.is_ok());
        outcomes.iter().filter(|(id, _)| !fits_somewhere(id)).try_for_each(|(_, outcome)| outcome.clone())
    }

    pub fn benchmarks_of(&self, target: &Target) -> Vec<Benchmark> {
        self.benchmarks.iter().map(|benchmark| self.versions.of(benchmark, &target.side.name)).collect()
    }

    /// How many workers of one target may build at once, by its share of the cores and of the memory.
    pub fn builders(&self, target: &Target) -> usize {
        let (host, limits) = (&self.inventory.host, &target.device.limits);
        let jobs = self.jobs.unwrap_or_else(|| {
            let on_card = if limits.is_cpu() { u64::MAX } else { limits.memory_bytes / WORKER_CARD_BYTES };
            host.cores.min((host.spare_bytes / WORKER_HOST_BYTES).min(on_card) as usize)
        });
        (jobs / self.targets.len()).max(usize::from(jobs > 1))
    }

    /// A target's place in the `folder` of answers. Sides that differ only in their kernels share one.
    pub fn shelf_of(&self, target: &Target, folder: &Path) -> Shelf {
        let alike = self.targets.iter().find(|other| other.computes_like(target));
        Shelf { folder: folder.into(), owner: alike.map_or(target.index, |first| first.index) }
    }

    /// A folder for the answers of users' kernels, if there are any.
    pub fn shelf(&self) -> Result<Option<TempDir>, FileError> {
        let is_needed = self.benchmarks.iter().any(|benchmark| benchmark.user.is_some());
        let made = is_needed.then(|| TempDir::with_prefix("clgauge-")).transpose();
        made.map_err(|error| {
            FileError::new(&std::env::temp_dir(), format!("cannot make a temporary folder: {error}"))
        })
    }
}

/// When further rounds end.
#[derive(Clone, Copy, Debug)]
pub struct FurtherRounds {
    /// A row is settled once it is clear whether the sides differ by more than this share.
    pub threshold: f64,
    /// The time that they may take. Without it, that follows from the time of the first rounds.
    pub budget: Option<Duration>,
}

/// Where a run stands.
pub struct Progress<'a> {
    /// The share of the planned rounds that is done, from 0 to 1.
    pub done: f64,
    /// The round, from 1.
    pub round: u32,
    /// The device that is being measured.
    pub device: &'a str,
    /// The benchmark that is being measured. While kernels are built ahead there is none.
    pub benchmark: Option<&'a str>,
}

/// Rows by their record and id.
type Rows = HashSet<(usize, String)>;

struct Run<'a, P> {
    config: &'a RunConfig<'a>,
    heats: Vec<InterleavedGroup<'a>>,
    writer: RunWriter,
    controller: Option<ControlLoops>,
    /// The rows that wait until the others have had all their rounds.
    postponed: Rows,
    /// Whether it is their turn, or that of further rounds.
    is_late: bool,
    progress: P,
}

/// Measures until the last round is over or the launcher is stopped, and saves the run in `folder`
/// as it goes. It fails only if saving does.
pub fn run(
    config: &RunConfig,
    folder: &Path,
    progress: impl FnMut(Progress),
) -> Result<Vec<Record>, FileError> {
    let (start, groups) = (Instant::now(), rivals(&config.targets));
    let further_rounds = config.further_rounds.filter(|_| groups.iter().any(|group| group.len() > 1));
    let shelf = config.shelf()?;
    let answers = shelf.as_ref().map_or(Path::new(""), TempDir::path);
    let writer = begin(config, further_rounds.is_some(), folder)?;
    let heats = groups.iter().map(|group| InterleavedGroup::new(config, group, answers)).collect();
    let postponed = postponed(config, &groups);
    let mut run = Run { config, heats, writer, controller: None, postponed, is_late: false, progress };
    run.planned_rounds()?;
    if let Some(further_rounds) = further_rounds {
        run.extend(further_rounds, start.elapsed())?;
    }
    let complete = !config.launcher.is_stopped();
    run.writer.records.iter_mut().for_each(|record| record.origin.complete = complete);
    run.writer.save()?;
    Ok(run.writer.records)
}

impl<P: FnMut(Progress)> Run<'_, P> {
    fn planned_rounds(&mut self) -> Result<(), FileError> {
        let (rounds, postponed) = (1..=self.config.rounds, self.postponed.clone());
        let is_postponed = |record, id: &str| postponed.contains(&(record, id.to_owned()));
        rounds.clone().try_for_each(|round| self.round(round, |record, id| !is_postponed(record, id)))?;
        self.is_late = true;
        if postponed.is_empty() {
            return Ok(());
        }
        self.heats.iter_mut().flat_map(InterleavedGroup::crews).for_each(WorkerPool::recall_workers);
        rounds.into_iter().try_for_each(|round| self.round(round, is_postponed))
    }

    /// Gives the rows that are not settled one round after another, when the planned ones have taken `spent`.
    fn extend(
        &mut self,
        FurtherRounds { threshold, budget }: FurtherRounds,
        spent: Duration,
    ) -> Result<(), FileError> {
        let RunConfig { rounds, targets, launcher, .. } = self.config;
        let unsettled =
            |writer: &RunWriter| open_rows(&writer.records, threshold).into_iter().collect::<Rows>();
        let mut open = unsettled(&self.writer);
        let rows: usize = self.writer.records.iter().map(|record| record.rows.len()).sum();
        let mut budget = match budget {
            Some(time) => Budget::of(time, (spent / *rounds).mul_f64(open.len() as f64 / rows as f64)),
            None => Budget::usual(spent, targets.iter().all(|target| target.device.limits.is_cpu())),
        };
        for round in rounds + 1..=MOST_ROUNDS {
            if open.is_empty() || !budget.has_room() || launcher.is_stopped() {
                break;
            }
            let start = Instant::now();
            self.round(round, |record, id| open.contains(&(record, id.to_owned())))?;
            open = unsettled(&self.writer);
            budget.spend(start.elapsed());
        }
        Ok(())
    }

    /// One round of the rows that `wanted` names by their record and id.
    fn round(&mut self, round: u32, wanted: impl Fn(usize, &str) -> bool) -> Result<(), FileError> {
        let Self { config, heats, writer, controller, postponed, is_late, progress } = self;
        let planned = f64::from(config.rounds);
        let done = |share: f64| if *is_late { 1.0 } else { (f64::from(round - 1) + share) / planned };
        let is_to_come = |record, id: &str| !*is_late && postponed.contains(&(record, id.to_owned()));
        for heat in heats.iter_mut().take_while(|_| !config.launcher.is_stopped()) {
            progress(Progress {
                done: done(0.0),
                round,
                device: &heat.target().device.identity.device,
                benchmark: None,
            });
            // Each round to come needs a worker anyway.
            let to_come = if round > config.rounds {
                LIKELY_EXTRA_ROUNDS
            } else {
                (config.rounds + 1 - round) as usize
            };
            let needed = heat.places(|record, id| wanted(record, id) || is_to_come(record, id));
            heat.build_ahead(&needed, to_come);
            if round == 1 && !heat.places(is_to_come).is_empty() {
                heat.crews().for_each(|pool| pool.keep_workers(to_come));
            }
        }
        if round == 1 && !*is_late {
            writer.monitors.iter_mut().for_each(SensorMonitor::get_ready);
            InterleavedGroup::allow_for_exclusive_cards(heats);
        }
        // A fixed order would always favour the same device.
        fastrand::shuffle(heats);
        let count = heats.len() as f64;
        for (heat, earlier) in heats.iter_mut().zip(0..).take_while(|_| !config.launcher.is_stopped()) {
            let (device, places) = (&heat.target().device, heat.places(&wanted));
            if places.is_empty() {
                continue;
            }
            let control = device.limits.is_cpu().then(|| {
                controller.get_or_insert_with(|| ControlLoops::new(&config.inventory.host)).measure()
            });
            heat.measure_round(round, places, control, writer, |benchmark, share| {
                let done = done((f64::from(earlier) + share) / count);
                progress(Progress {
                    done,
                    round,
                    device: &device.identity.device,
                    benchmark: Some(&benchmark.id),
                });
            })?;
        }
        Ok(())
    }
}

/// The power-hungry rows that would disturb others. After tensor work, an H100 runs up to 1.5% above its
/// clock. That can last for seconds, through pauses too, so only the order helps.
fn postponed(config: &RunConfig, groups: &[Vec<usize>]) -> Rows {
    let power_hungry = config.benchmarks.iter().filter(|benchmark| benchmark.power_hungry).collect_vec();
    if power_hungry.len() == config.benchmarks.len() {
        return Rows::new();
    }
    // Sides take turns, so a row waits on all of them if any can run it.
    let runs = |benchmark: &Benchmark, group: &[usize]| {
        group.iter().any(|&record| benchmark.variants(&config.targets[record].device.limits).is_ok())
    };
    let rows = iproduct!(power_hungry, groups).filter(|(benchmark, group)| runs(benchmark, group));
    rows.flat_map(|(benchmark, group)| group.iter().map(|&record| (record, benchmark.id.clone()))).collect()
}

/// The places of the targets that take turns: one piece of hardware under each side.
fn rivals(targets: &[&Target]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (place, target) in targets.iter().enumerate() {
        match groups.iter_mut().find(|group| group.iter().all(|&other| target.is_rival_of(targets[other]))) {
            Some(group) => group.push(place),
            None => groups.push(vec![place]),
        }
    }
    groups
}

/// Claims the folder, and saves the run as it stands: incomplete, with nothing measured.
fn begin(config: &RunConfig, adaptive: bool, folder: &Path) -> Result<RunWriter, FileError> {
    let RunConfig { inventory, targets, origin, .. } = config;
    let folder = RunFolder::create(folder)?;
    folder.save_devices(&inventory.saved(&origin.run, targets))?;
    if !inventory.output.is_empty() {
        folder.log("listing", &inventory.output)?;
    }
    let unselected =
        inventory.targets.iter().filter(|target| targets.iter().all(|chosen| chosen.index != target.index));
    let origin = Origin {
        unselected: unselected.map(|target| &target.device.identity.hardware).unique().cloned().collect(),
        lost_drivers: inventory.lost_sides(targets),
        memory_budget: Some(inventory.host.memory_budget),
        adaptive,
        control_revision: Some(control::REVISION),
        ..origin.clone()
    };
    let record = |(index, target): (usize, &&Target)| Record {
        origin: origin.clone(),
        identity: target.device.identity.clone(),
        side: target.side.clone(),
        index,
        rows: DeviceState::new(&config.benchmarks_of(target)).rows(),
        ..Record::default()
    };
    let monitors = targets.iter().map(|target| SensorMonitor::new(&target.device, &inventory.host)).collect();
    let mut writer =
        RunWriter { folder, records: targets.iter().enumerate().map(record).collect(), monitors };
    writer.save()?;
    Ok(writer)
}
