//! How many samples are taken.

use serde::{Deserialize, Serialize};

use super::Batch;
use crate::device::Kind;
use crate::plan::Span;

pub const MS: u64 = 1_000_000;
/// A batch is settled once its fastest few samples lie within this share of each other.
const SETTLED_SAMPLES: usize = 3;
const SETTLED_WITHIN: f64 = 0.0075;

/// What suits a kind of device.
pub struct SamplingPolicy {
    /// A sample lasts this many times as long as a launch that does nothing.
    pub overheads: u64,
    pub round: StoppingRule,
    /// How long a side may sample in a round in turns if the host times it, while the sides agree and while
    /// they differ. A card is far steadier than its host, which can slow one process for a tenth of a second.
    in_turns_on_host: [u64; 2],
    /// How often the finalists of a search are tried again.
    pub final_passes: usize,
    /// The event clock's rate must be right to within this share.
    pub clock_tolerance: f64,
    /// Whether its clock rises only under load.
    pub needs_warming: bool,
    /// Whether it gives processes time slices, and may hide its compute units.
    pub may_be_shared: bool,
}

impl SamplingPolicy {
    pub fn of(kind: Kind) -> Self {
        let round = |nanoseconds| StoppingRule { nanoseconds, fewest: 2, most: 12, may_settle: true };
        match kind {
            // A processor is shared with other work. More and shorter samples meet a quiet moment.
            Kind::Cpu => Self {
                overheads: 50,
                round: round(30 * MS),
                in_turns_on_host: [30 * MS; 2],
                final_passes: 2,
                clock_tolerance: 0.01,
                needs_warming: false,
                may_be_shared: false,
            },
            _ => Self {
                overheads: 100,
                round: round(16 * MS),
                in_turns_on_host: [50 * MS, 200 * MS],
                final_passes: 1,
                clock_tolerance: 0.003,
                needs_warming: true,
                may_be_shared: true,
            },
        }
    }

    /// The rule for a side that takes turns, with `stretch` times the usual time. A comparison needs more
    /// samples than a lone value does.
    pub fn in_turns(&self, span: Span, stretch: usize, sides_differ: bool) -> StoppingRule {
        let least = if span == Span::Host { self.in_turns_on_host[usize::from(sides_differ)] } else { 0 };
        let nanoseconds = least.max(self.round.nanoseconds * stretch as u64);
        StoppingRule { nanoseconds, fewest: 4, most: 16 * stretch, may_settle: true }
    }
}

/// A batch has as many samples as fill the time, within bounds, unless it has settled before.
#[derive(Clone, Copy)]
pub struct StoppingRule {
    nanoseconds: u64,
    fewest: usize,
    most: usize,
    may_settle: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SamplingState {
    NeedsMore,
    /// It needs no more samples, but has time to take turns with a side that does.
    Settled,
    /// Its time is up.
    Done,
}

impl StoppingRule {
    /// Enough to rank a variant, and not by one unlucky launch.
    pub const FIRST_PILOTS: Self = Self { nanoseconds: 8 * MS, fewest: 2, most: 3, may_settle: false };
    pub const FURTHER_PILOTS: Self = Self { nanoseconds: 3 * MS, fewest: 1, most: 2, may_settle: false };

    pub fn exactly(count: usize) -> Self {
        Self { nanoseconds: 0, fewest: count, most: count, may_settle: false }
    }

    pub fn state_of(self, batch: &Batch) -> SamplingState {
        let count = batch.timings.len();
        let elapsed: u64 = batch.timings.iter().map(|timing| timing.host_ns).sum();
        if count >= self.fewest && (count >= self.most || elapsed >= self.nanoseconds) {
            return SamplingState::Done;
        }
        let mut speeds = batch.speeds(batch.clock());
        speeds.sort_by(|a, b| b.total_cmp(a));
        let agrees =
            speeds.get(SETTLED_SAMPLES - 1).is_some_and(|speed| speeds[0] <= speed * (1.0 + SETTLED_WITHIN));
        if agrees && self.may_settle { SamplingState::Settled } else { SamplingState::NeedsMore }
    }
}
