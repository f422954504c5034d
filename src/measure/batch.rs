//! The samples that a worker hands back.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::clock::clock_problem;
use super::{Clock, Footprint, Timing};
use crate::plan::Span;

/// Everything that it takes to repeat a measurement exactly, in any process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub variant: String,
    /// What calibration has found: see [`Scale`](crate::plan::Scale).
    pub iterations: u64,
    /// The largest group that the driver really allowed.
    pub max_group: u64,
    /// The memory that it really gave.
    pub memory_bytes: u64,
}

impl Choice {
    /// A variant that has not been tried yet.
    pub fn first_try(variant: &str) -> Self {
        Self { variant: variant.to_owned(), iterations: 1, max_group: u64::MAX, memory_bytes: u64::MAX }
    }

    /// The memory that the plan had to shrink to, if the driver refused more.
    pub fn granted_bytes(&self) -> Option<u64> {
        Some(self.memory_bytes).filter(|&bytes| bytes < u64::MAX)
    }
}

/// Verified samples of one variant, taken in one process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub choice: Choice,
    /// The operations or bytes in each sample.
    pub amount: f64,
    pub span: Span,
    pub timings: Vec<Timing>,
    /// Why the device's event times cannot be used, if the probe found a reason.
    pub clock_problem: Option<String>,
    /// Whether another process was using the device, so that the samples had to be short.
    pub shared: bool,
    /// The memory that they ranged over, where that matters.
    pub working_set: Option<u64>,
    /// Whether that memory should miss the cache, but is too small to be sure.
    pub may_fit_cache: bool,
    /// An extension that they used although the driver does not list it.
    pub unlisted: Option<String>,
    pub footprint: Footprint,
}

impl Batch {
    /// The operations or bytes per nanosecond of each sample.
    pub fn speeds(&self, clock: Clock) -> Vec<f64> {
        self.timings.iter().map(|timing| self.amount / timing.nanoseconds(self.span, clock)).collect()
    }

    /// The clock that this batch can be read by, judged by itself.
    pub fn clock(&self) -> Clock {
        Self::common_clock(std::slice::from_ref(self)).0
    }

    pub fn best_speed(&self) -> f64 {
        self.speeds(self.clock()).into_iter().fold(0.0, f64::max)
    }

    /// One clock for all rounds, with the reason if it should have been the driver's.
    pub(super) fn common_clock(rounds: &[Self]) -> (Clock, Option<String>) {
        if matches!(rounds[0].span, Span::Host | Span::Waiting) {
            return (Clock::Host, None);
        }
        let timings = rounds.iter().map(|round| round.timings.as_slice()).collect_vec();
        let problem = clock_problem(&timings, rounds[0].span)
            .or_else(|| rounds.iter().find_map(|round| round.clock_problem.clone()));
        (if problem.is_some() { Clock::Host } else { Clock::Event }, problem)
    }
}
