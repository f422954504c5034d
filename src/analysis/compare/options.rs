//! The options of a comparison, and how the file of `--accept` changes them for a row.

use crate::analysis::Allowance;
use crate::results::{Accepted, KnownRegression};
use crate::suite::Filter;

/// What is compared, and how strictly.
#[derive(Clone, Debug)]
pub struct Options {
    /// Changes below this share do not matter.
    pub threshold: f64,
    pub drift: Allowance,
    pub runner: Allowance,
    /// If there are any, only benchmarks that one of these names are compared.
    pub only: Vec<Filter>,
    /// Benchmarks that one of these names are not.
    pub ignore: Vec<Filter>,
    /// Known regressions, and rows with a threshold of their own.
    pub accepted: Accepted,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threshold: 0.05,
            drift: Allowance::DRIFT,
            runner: Allowance::RUNNER,
            only: Vec::new(),
            ignore: Vec::new(),
            accepted: Accepted::default(),
        }
    }
}

impl Options {
    pub(super) fn includes(&self, id: &str) -> bool {
        let named = |filters: &[Filter]| filters.iter().any(|filter| filter.matches(id));
        (self.only.is_empty() || named(&self.only)) && !named(&self.ignore)
    }

    /// The threshold of a row on a device. Of several entries, the last one holds.
    pub(super) fn threshold_of(&self, id: &str, device: &str) -> f64 {
        let mut entries = self.accepted.thresholds.iter();
        let own = entries.rfind(|own| own.benchmark.matches(id) && mentions(device, &own.device));
        own.map_or(self.threshold, |own| own.percent / 100.0)
    }

    /// The entries that accept a regression of a row on a device, the last one first.
    pub(super) fn known_regressions(&self, id: &str, device: &str) -> impl Iterator<Item = &KnownRegression> {
        let entries = self.accepted.regressions.iter().rev();
        entries.filter(move |known| known.benchmark.matches(id) && mentions(device, &known.device))
    }

    /// The reason for which the device with these names may be missing, if there is one.
    pub(super) fn why_missing(&self, names: &str) -> Option<String> {
        let entry = self.accepted.missing.iter().find(|entry| mentions(names, &entry.device))?;
        Some(entry.reason.clone())
    }
}

pub fn mentions(text: &str, part: &str) -> bool {
    text.to_lowercase().contains(&part.to_lowercase())
}
