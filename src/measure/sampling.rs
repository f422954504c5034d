//! How long a sample is, and how many are taken: calibration, warming up, and when to stop.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::contention::{Contention, SHORT};
use super::{Backend, Batch, Executor, MeasureError};
use crate::device::Kind;
use crate::plan::{Plan, Scale, Span};

pub const MS: u64 = 1_000_000;
/// A sample lasts this long: far above a timer's tick, and far below any watchdog.
const SHORTEST_TARGET: u64 = 2 * MS;
const LONGEST_TARGET: u64 = 20 * MS;
/// The iteration count grows by this factor at most, in case the time is not proportional to it.
const MAX_GROWTH: u64 = 16;
/// A device is warm once it has not become faster for this long.
const STEADY: u64 = 80 * MS;
const MAX_WARM_UP: u64 = 1000 * MS;
/// A round is settled once its fastest few samples lie within this share of each other.
const SETTLED_SAMPLES: usize = 3;
const SETTLED_WITHIN: f64 = 0.0075;
/// Cold caches make no difference to a launch of this length.
pub const LONG_LAUNCH: u64 = 10 * MS;

/// What suits a kind of device.
pub(super) struct SamplingPolicy {
    /// A sample lasts this many times as long as a launch that does nothing.
    overheads: u64,
    pub round: StoppingRule,
    /// How long a side's turns may last in a row that the host times. A card is far steadier than its host.
    turns_on_host: u64,
    /// How often the finalists of a search are tried again.
    pub final_passes: usize,
    /// The event clock's rate must be right to within this share.
    pub clock_tolerance: f64,
    /// Whether its clock rises only under load.
    pub needs_warming: bool,
    /// Whether it gives processes turns, and may hide its compute units.
    pub may_be_shared: bool,
}

impl SamplingPolicy {
    pub fn of(kind: Kind) -> Self {
        let round = |nanoseconds| StoppingRule { nanoseconds, fewest: 2, most: 12 };
        match kind {
            // A processor is shared with other work. More and shorter samples meet a quiet moment.
            Kind::Cpu => Self {
                overheads: 50,
                round: round(30 * MS),
                turns_on_host: 30 * MS,
                final_passes: 2,
                clock_tolerance: 0.01,
                needs_warming: false,
                may_be_shared: false,
            },
            _ => Self {
                overheads: 100,
                round: round(16 * MS),
                turns_on_host: 200 * MS,
                final_passes: 1,
                clock_tolerance: 0.003,
                needs_warming: true,
                may_be_shared: true,
            },
        }
    }

    /// The length of a round for a side that takes turns, times `stretch`. A comparison needs more
    /// than a lone value does.
    pub fn in_turns(&self, span: Span, stretch: usize) -> StoppingRule {
        let least = if span == Span::Host { self.turns_on_host } else { 0 };
        let nanoseconds = least.max(self.round.nanoseconds * stretch as u64);
        StoppingRule { nanoseconds, fewest: 4, most: 16 * stretch }
    }
}

/// How many samples a batch has: as many as fill the time, within bounds.
#[derive(Clone, Copy)]
pub(super) struct StoppingRule {
    nanoseconds: u64,
    fewest: usize,
    most: usize,
}

/// Whether a batch needs another sample.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SamplingState {
    /// It does.
    More,
    /// It is settled, but has time to keep another side company.
    Settled,
    /// Its time is up.
    Done,
}

impl StoppingRule {
    pub fn exactly(count: usize) -> Self {
        Self { nanoseconds: 0, fewest: count, most: count }
    }

    /// Enough to rank a variant, and not by one unlucky launch.
    pub const FIRST_PILOTS: Self = Self { nanoseconds: 8 * MS, fewest: 2, most: 3 };
    pub const FURTHER_PILOTS: Self = Self { nanoseconds: 3 * MS, fewest: 1, most: 2 };

    pub fn need(self, batch: &Batch) -> SamplingState {
        let count = batch.timings.len();
        let elapsed: u64 = batch.timings.iter().map(|timing| timing.host_ns).sum();
        if count < self.fewest {
            return SamplingState::More;
        }
        if count >= self.most || elapsed >= self.nanoseconds {
            return SamplingState::Done;
        }
        let mut speeds = batch.speeds(batch.clock());
        speeds.sort_by(|a, b| b.total_cmp(a));
        let agrees =
            speeds.get(SETTLED_SAMPLES - 1).is_some_and(|speed| speeds[0] <= speed * (1.0 + SETTLED_WITHIN));
        if agrees { SamplingState::Settled } else { SamplingState::More }
    }
}

impl<B: Backend> Executor<B> {
    /// The iteration count at which a sample of the loaded plan lasts as long as it should.
    pub(super) fn calibrate(&mut self, plan: &Plan) -> Result<u64, MeasureError> {
        let iterations = match plan.scale {
            Scale::Trips(_) if self.contention == Contention::TimeSliced => {
                self.iterations_for(plan, SHORT)?
            }
            Scale::Trips(_) if plan.span == Span::Waiting => self.iterations_for(plan, LONGEST_TARGET)?,
            Scale::Trips(_) => {
                // The first launch pays for late compilation and for paging memory in.
                self.run(plan, 0)?;
                let overhead = self.run(plan, 0)?.host_ns.min(self.run(plan, 0)?.host_ns);
                let target = (overhead * self.policy.overheads).clamp(SHORTEST_TARGET, LONGEST_TARGET);
                self.grow(plan, target, overhead, |executor, iterations| {
                    Ok(executor.run(plan, iterations)?.host_ns)
                })?
            }
            Scale::Queued => self.grow(plan, SHORTEST_TARGET, 0, |executor, iterations| {
                Ok(executor.run(plan, iterations)?.host_ns)
            })?,
            Scale::Passes if plan.max_iterations() > 1 && self.is_timed_by_host(plan) => self.passes(plan)?,
            Scale::Passes | Scale::Once => 1,
        };
        if self.warm {
            return Ok(iterations);
        }
        self.warm_up(plan, iterations)?;
        self.calibrate(plan)
    }

    /// The trips at which the device works for about `target`, however long the host waits.
    pub(super) fn iterations_for(&mut self, plan: &Plan, target: u64) -> Result<u64, MeasureError> {
        self.grow(plan, target, 0, |executor, iterations| executor.device_time(plan, iterations))
    }

    /// The time of one launch by its events or, where the host's waiting cannot explain their
    /// difference, by the host.
    pub(super) fn device_time(&mut self, plan: &Plan, iterations: u64) -> Result<u64, MeasureError> {
        let timing = self.run(plan, iterations)?;
        let possible = timing.host_ns.saturating_sub(2 * self.wait_ns) / 2..=timing.host_ns;
        Ok(timing.by_events(Span::Device).filter(|event| possible.contains(event)).unwrap_or(timing.host_ns))
    }

    fn grow(
        &mut self,
        plan: &Plan,
        target: u64,
        overhead: u64,
        time_of: impl Fn(&mut Self, u64) -> Result<u64, MeasureError>,
    ) -> Result<u64, MeasureError> {
        let long_enough = |time| time >= target / 4 * 3;
        let mut iterations = 1;
        while iterations < plan.max_iterations() {
            let mut time = time_of(self, iterations)?;
            // One launch that was preempted, or that paid for a late compilation, must not end the growth.
            if long_enough(time) {
                time = time.min(time_of(self, iterations)?);
            }
            if long_enough(time) {
                break;
            }
            let wanted = (iterations * target).div_ceil(time.saturating_sub(overhead).max(1));
            iterations = wanted.min(iterations * MAX_GROWTH).min(plan.max_iterations());
        }
        Ok(iterations)
    }

    fn is_timed_by_host(&self, plan: &Plan) -> bool {
        plan.span == Span::Host || self.probe.as_ref().is_some_and(|probe| probe.clock_problem.is_some())
    }

    /// The host's clock also counts the wait, so enough passes go into a sample to dwarf it.
    fn passes(&mut self, plan: &Plan) -> Result<u64, MeasureError> {
        // The first launch may page memory in.
        let single = self.run(plan, 1)?.host_ns.min(self.run(plan, 1)?.host_ns);
        let (target, work) = (
            (self.policy.overheads * self.wait_ns).min(LONGEST_TARGET),
            single.saturating_sub(2 * self.wait_ns),
        );
        let passes =
            target.div_ceil(single.saturating_sub(self.wait_ns).max(1)).clamp(1, plan.max_iterations());
        // All passes leave the same output, so only the time can show that the driver merges them.
        let all_count = passes == 1 || self.run(plan, passes)?.host_ns >= passes * work / 4 * 3;
        Ok(if all_count { passes } else { 1 })
    }

    /// Warms a cold device with simple arithmetic, and loads `plan` again. A power-hungry plan would
    /// reach the power limit, and so lower the clock that warming is meant to raise.
    pub(super) fn warm_up_gently(&mut self, plan: &Rc<Plan>) -> Result<(), MeasureError> {
        if self.warm {
            return Ok(());
        }
        self.warm_up_with_probe_kernel()?;
        self.backend.load(plan)
    }

    /// Loads the survey's simple kernel, and warms a cold device with it.
    pub(super) fn warm_up_with_probe_kernel(&mut self) -> Result<(), MeasureError> {
        let simple = self.load_probe_kernel(self.limits.clone())?;
        let iterations = self.iterations_for(&simple, SHORTEST_TARGET)?;
        self.warm_up(&simple, iterations)
    }

    /// Runs a plan on a cold device until its clock has stopped rising.
    pub(super) fn warm_up(&mut self, plan: &Plan, iterations: u64) -> Result<(), MeasureError> {
        let (mut best, mut elapsed, mut improved_at) = (u64::MAX, 0, 0);
        while !self.warm {
            let time = self.run(plan, iterations)?.host_ns.max(1);
            elapsed += time;
            if time < best - best / 50 {
                (best, improved_at) = (time, elapsed);
            }
            self.warm = elapsed - improved_at >= STEADY || elapsed >= MAX_WARM_UP;
        }
        Ok(())
    }
}
