//! The results of one device in one run.

use std::path::PathBuf;

use itertools::Itertools;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::device::Identity;
use crate::measure::{Clock, Footprint, Status};
use crate::sensors::SensorReading;
use crate::stats::Summary;
use crate::suite::{benchmark_of, curve_of};
use crate::units::Unit;

const RUN_TIME: &str = "%Y%m%dT%H%M%SZ";

/// Which run results come from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// The run's id: its start in UTC, then a random part.
    pub run: String,
    pub runner: String,
    /// A hash of the machine's identity. No two hosted CI jobs share one.
    pub machine: String,
    /// The release of the operating system's kernel.
    pub os_kernel: String,
    /// The commit under test: that of the CI job, or else the tag `commit`.
    pub commit: String,
    /// The keys and values that name the build under test, sorted.
    pub tags: Vec<(String, String)>,
    /// The hardware of the devices that were present but not selected.
    pub unselected: Vec<String>,
    /// The names of the sides that gave no device.
    pub lost_drivers: Vec<String>,
    /// Whether rows got further rounds until they were settled or time ran out.
    pub adaptive: bool,
    /// The revision of the control. Its speeds compare only within one.
    pub control_revision: Option<u32>,
    /// The bytes that the host could spare for buffers.
    pub memory_budget: Option<u64>,
    /// Whether the run reached its end.
    pub complete: bool,
    /// Whether its date cannot be right. That is decided when it is read.
    pub is_misdated: bool,
}

impl Origin {
    pub fn new_run_id() -> String {
        format!("{}-{:06x}", Timestamp::now().strftime(RUN_TIME), fastrand::u32(..1 << 24))
    }

    pub fn started(&self) -> Option<Timestamp> {
        let time = DateTime::strptime(RUN_TIME, self.run.split('-').next()?).ok()?;
        TimeZone::UTC.to_timestamp(time).ok()
    }

    /// That time for people, or the run's id if it holds none.
    pub fn date(&self) -> String {
        self.started().map_or(self.run.clone(), |time| time.strftime("%Y-%m-%d %H:%M UTC").to_string())
    }

    /// The day of its start in UTC, as a key.
    pub fn day(&self) -> &str {
        self.run.split('T').next().unwrap_or_default()
    }

    /// Sorts runs by their dates. One whose date cannot be right comes first, so it is never the latest.
    pub fn order(&self) -> (bool, &str) {
        (!self.is_misdated, &self.run)
    }

    /// Two runs share a runner only if this is equal.
    pub fn runner_key(&self) -> (&str, &str) {
        (&self.runner, &self.machine)
    }
}

/// How a driver was set up for a run. A run may have several sides, and the first is the base.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Side {
    /// The name from `--side`, or that of the file from `--icd`. It is empty without either.
    pub name: String,
    /// The options for the compiler.
    pub options: String,
    /// The environment variables that bear on the driver, sorted.
    pub variables: Vec<(String, String)>,
}

/// Where a driver was on its machine. Each path is empty if it is not known.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DriverFiles {
    /// The `.icd` file or the library by which it was found.
    pub named: String,
    /// The library that this led to.
    pub loaded: String,
}

/// One device's rows in one run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub origin: Origin,
    pub identity: Identity,
    pub side: Side,
    pub driver_files: DriverFiles,
    /// The device's index in the run, and in its `devices.json`.
    pub index: usize,
    /// A row per benchmark that was selected.
    pub rows: Vec<Row>,
    /// What its sensors reported, by round.
    pub sensed: Vec<(u32, SensorReading)>,
    /// The summary file that it was read from.
    pub file: Option<PathBuf>,
}

impl Record {
    /// The side's name, unless it only repeats that of the `.icd` file.
    pub fn side_name(&self) -> &str {
        if self.side.name == self.identity.icd { "" } else { &self.side.name }
    }

    /// What tells it from every other record: its run and its index.
    pub fn key(&self) -> (&str, usize) {
        (&self.origin.run, self.index)
    }

    /// The runner, with the card's number if it is not the first.
    pub fn card_name(&self) -> String {
        match self.identity.ordinal {
            0 => self.origin.runner.clone(),
            ordinal => format!("{}, card {ordinal}", self.origin.runner),
        }
    }

    /// The card, its hardware, its driver and its side in one line.
    pub fn title(&self) -> String {
        let Identity { hardware, .. } = &self.identity;
        let names = [&self.card_name(), hardware, &self.identity.driver_label(), self.side_name()];
        names.iter().filter(|name| !name.is_empty()).join(" · ")
    }

    /// Sorts the rows by their benchmarks' `position`. A pinned variant follows its benchmark, and
    /// benchmarks without a position come last.
    pub fn sort_rows(&mut self, position: impl Fn(&str) -> Option<usize>) {
        self.rows.sort_by_cached_key(|Row { benchmark: id, point, .. }| {
            let rank = position(benchmark_of(id)).unwrap_or(usize::MAX);
            (rank, curve_of(id).map(String::from), point.map(f64::to_bits), id.clone())
        });
    }

    pub fn row(&self, benchmark: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.benchmark == benchmark)
    }

    pub fn value(&self, benchmark: &str) -> Option<f64> {
        Some(self.row(benchmark)?.measured.as_ref()?.value)
    }
}

/// One benchmark on one device.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// The benchmark's id and, if the row measures one pinned variant, `@` and that variant.
    pub benchmark: String,
    pub unit: Unit,
    pub revision: u32,
    /// For a point of a curve, its position on the horizontal axis.
    pub point: Option<f64>,
    pub status: Status,
    /// Why it has no value, or what to know about the value.
    pub notes: Vec<String>,
    pub failed_variants: Vec<(String, Status)>,
    /// The rounds that gave no value although others did, each with how it ended.
    pub lost_rounds: Vec<(u32, Status)>,
    /// The value, if the status is `ok`.
    pub measured: Option<Measured>,
    pub user: Option<Box<UserKernel>>,
}

/// What a row records of a user's own kernel.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UserKernel {
    /// It changes with the manifest, the source, what that includes, and the input files.
    pub fingerprint: String,
    /// The path of the manifest, if it was a file.
    pub manifest: String,
    /// What gave the right outputs, in words.
    pub checked_against: String,
    /// How many variants there were to choose from.
    pub variants: u64,
    /// Whether they were too many to count.
    pub variants_estimated: bool,
    /// What the winner takes.
    pub footprint: Footprint,
    /// Its place on the device's roofline, if the manifest counts `flops` or `bytes`.
    pub roofline: Option<Roofline>,
}

/// A kernel against the peaks of its device. It has the peak of each kind of work that its manifest counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Roofline {
    /// The kernel's operations per byte, if it counts both.
    pub intensity: Option<f64>,
    /// The device's measured GFLOP/s.
    pub arithmetic: Option<f64>,
    /// Its measured GB/s.
    pub memory: Option<f64>,
}

impl Roofline {
    /// The value that the peaks allow this kernel, in its row's unit.
    pub fn attainable(self) -> f64 {
        let by_memory = self.memory.map(|memory| memory * self.intensity.unwrap_or(1.0));
        self.arithmetic.into_iter().chain(by_memory).fold(f64::INFINITY, f64::min)
    }

    pub fn is_bound_by_memory(self) -> bool {
        self.arithmetic.is_none_or(|arithmetic| self.attainable() < arithmetic)
    }
}

impl Row {
    pub fn reason(&self) -> String {
        self.notes.join("; ")
    }

    /// The rounds that gave a value.
    pub fn rounds(&self) -> &[Round] {
        self.measured.as_ref().map_or(&[], |measured| &measured.rounds)
    }

    /// Whether it has no value although the device supports it, or stopped working for good.
    pub fn has_failed(&self) -> bool {
        let last_value = self.rounds().iter().map(|round| round.number).max();
        let is_for_good =
            |&(round, status): &(u32, Status)| status != Status::Busy && Some(round) > last_value;
        self.status.is_failure() || self.lost_rounds.iter().any(is_for_good)
    }

    /// Whether it is a point of a curve for which the device or the host had no room.
    pub fn is_out_of_reach(&self) -> bool {
        self.point.is_some() && self.status == Status::Unsupported
    }

    /// Whether its value is the best of several variants.
    pub fn was_searched(&self) -> bool {
        let pilots = self.measured.as_ref().map_or(0, |measured| measured.pilots.len());
        pilots > 0 && pilots + self.failed_variants.len() > 1
    }

    pub fn limit(&self) -> Option<&TheoreticalPeak> {
        self.measured.as_ref()?.limit.as_ref()
    }

    /// The fingerprint of a user's kernel. A built-in benchmark has none.
    pub fn fingerprint(&self) -> Option<&str> {
        self.user.as_ref().map(|user| user.fingerprint.as_str())
    }

    /// Only values with the same meaning belong in one series.
    pub fn meaning(&self) -> (&str, u32, Option<&str>) {
        (&self.benchmark, self.revision, self.fingerprint())
    }

    /// Whether it measures one pinned variant, and not the best that the benchmark has.
    pub fn is_pinned(&self) -> bool {
        benchmark_of(&self.benchmark) != self.benchmark
    }
}

/// A verified value.
#[derive(Clone, Debug, PartialEq)]
pub struct Measured {
    /// The median of the rounds.
    pub value: f64,
    /// Its 95% interval, given two rounds or more.
    pub interval: Option<(f64, f64)>,
    /// The variant that won the search.
    pub variant: String,
    pub clock: Clock,
    /// All samples together.
    pub samples: Summary,
    pub rounds: Vec<Round>,
    /// The memory that it ranged over, where that matters.
    pub working_set: Option<u64>,
    /// Whether that memory should miss the cache, but is too small to be sure.
    pub may_fit_cache: bool,
    /// If the driver refused an allocation, the bytes that the plan had to shrink to.
    pub granted_bytes: Option<u64>,
    /// The best pilot value of each variant that worked.
    pub pilots: Vec<(String, f64)>,
    /// The most that the hardware can do, where that is known.
    pub limit: Option<TheoreticalPeak>,
}

impl Measured {
    /// The value over its limit.
    pub fn share(&self) -> Option<f64> {
        self.limit.as_ref().map(|limit| self.value / limit.value)
    }
}

/// A theoretical value.
#[derive(Clone, Debug, PartialEq)]
pub struct TheoreticalPeak {
    /// The value, in its row's unit.
    pub value: f64,
    /// How it was derived, apart from the clock.
    pub basis: String,
    /// The clock that it holds for, if it follows from one.
    pub megahertz: Option<f64>,
    /// The value with the best link or memory clock that the card allows, if it had a lesser one.
    pub at_best: Option<f64>,
}

impl TheoreticalPeak {
    /// The clock that `at_best` holds for.
    pub fn best_megahertz(&self) -> Option<f64> {
        Some(self.megahertz? * self.at_best? / self.value)
    }
}

/// One round of one row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Round {
    /// Its number in the run, from 1.
    pub number: u32,
    pub value: f64,
    /// On a CPU device, the speed of the driver-free control just before it.
    pub control: Option<f64>,
}
