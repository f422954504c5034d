//! One row of one run, as every analysis sees it.

use itertools::Itertools;

use crate::measure::Status;
use crate::results::{Measured, Record, Row};

/// A runner's name, and the hash of its machine.
pub type RunnerKey<'a> = (&'a str, &'a str);

/// One row, with the record that it is in.
#[derive(Clone, Copy, Debug)]
pub struct Observation<'a> {
    pub record: &'a Record,
    pub row: &'a Row,
}

impl<'a> Observation<'a> {
    /// The rows of a record that say something about its device. A busy GPU, an interrupted run
    /// and a fault in clgauge do not.
    pub fn informative(record: &'a Record) -> impl Iterator<Item = Self> {
        Self::all(record).filter(|observation| observation.is_informative())
    }

    /// The other rows.
    pub fn unjudged(record: &'a Record) -> impl Iterator<Item = Self> {
        Self::all(record).filter(|observation| !observation.is_informative())
    }

    pub fn all(record: &'a Record) -> impl Iterator<Item = Self> {
        record.rows.iter().map(move |row| Self { record, row })
    }

    pub fn is_informative(self) -> bool {
        match self.row.status {
            Status::NotRun => self.record.origin.complete,
            status => !status.spares_the_driver(),
        }
    }

    pub fn measured(self) -> Option<&'a Measured> {
        self.row.measured.as_ref()
    }

    pub fn has_value(&self) -> bool {
        self.row.measured.is_some()
    }

    /// Whether it has a value that cannot have come from the cache.
    pub fn has_uncached_value(&self) -> bool {
        self.measured().is_some_and(|measured| !measured.may_fit_cache)
    }

    /// The logarithm of its speed.
    pub fn log_speed(self) -> Option<f64> {
        Some(self.row.unit.speed(self.measured()?.value).ln())
    }

    /// Whether its host is known to have had the memory for what `old` measured.
    pub fn had_memory_for(self, old: Observation) -> bool {
        /// A host whose budget is this many times a working set is not what made it shrink.
        const AMPLE: u64 = 4;
        let ample =
            old.measured().and_then(|measured| measured.working_set).map(|bytes| bytes.saturating_mul(AMPLE));
        let enough = ample.into_iter().chain(old.record.origin.memory_budget).min();
        self.record.origin.memory_budget.zip(enough).is_some_and(|(budget, enough)| budget >= enough)
    }

    pub fn runner(self) -> RunnerKey<'a> {
        self.record.origin.runner_key()
    }
}

/// The observations with a value. Those that may come from the cache count only if all may.
pub fn usable<'a>(observations: &[Observation<'a>]) -> Vec<Observation<'a>> {
    observations
        .iter()
        .copied()
        .filter(Observation::has_value)
        .max_set_by_key(Observation::has_uncached_value)
}

/// The distinct warnings about the values among `observations`, the most recent first.
pub fn warnings<'a>(observations: &[Observation<'a>]) -> Vec<&'a str> {
    // Warnings hold figures, so a fleet can have thousands that differ.
    const MOST: usize = 8;
    let with_values = observations.iter().rev().filter(|observation| observation.has_value());
    with_values
        .flat_map(|observation| &observation.row.notes)
        .map(String::as_str)
        .unique()
        .take(MOST)
        .collect()
}
