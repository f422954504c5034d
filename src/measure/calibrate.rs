//! Finds how many iterations make a sample long enough, and warms a device up.

use std::rc::Rc;

use super::policy::MS;
use super::timer::{Timer, best_of_two};
use super::{Backend, MeasureError};
use crate::device::MAX_COMPUTE_UNITS;
use crate::plan::{Plan, Scale, Span};

/// A sample lasts this long: far above a timer's tick, and far below any watchdog.
const SHORTEST_TARGET: u64 = 2 * MS;
const LONGEST_TARGET: u64 = 20 * MS;
/// The iterations grow by this factor at most, in case the time is not proportional to them.
const MAX_GROWTH: u64 = 16;
/// A device is warm once it has not become faster for this long.
const STEADY: u64 = 80 * MS;
const MAX_WARM_UP: u64 = 1000 * MS;

type Clock<B> = fn(&mut Timer<B>, &Plan, u64) -> Result<u64, MeasureError>;

impl<B: Backend> Timer<B> {
    /// The iterations at which a sample of the loaded plan lasts as long as it should, or `length` if
    /// that is given and the plan loops.
    pub fn calibrate(&mut self, plan: &Plan, length: Option<u64>) -> Result<u64, MeasureError> {
        let is_timed_by_host = plan.span == Span::Host || self.clock_problem().is_some();
        let iterations = match plan.scale {
            Scale::Trips(_) if let Some(length) = length => self.iterations_for(plan, length)?,
            Scale::Trips(_) if plan.span == Span::Waiting => self.iterations_for(plan, LONGEST_TARGET)?,
            Scale::Trips(_) => {
                // The first launch pays for late compilation and for paging memory in.
                self.run(plan, 0)?;
                let overhead = best_of_two(|| self.host_time(plan, 0))?;
                let target = (overhead * self.policy.overheads).clamp(SHORTEST_TARGET, LONGEST_TARGET);
                self.grow(plan, target, overhead, Self::host_time)?
            }
            Scale::Queued => self.grow(plan, SHORTEST_TARGET, 0, Self::host_time)?,
            Scale::Passes if plan.max_iterations() > 1 && is_timed_by_host => self.passes(plan)?,
            Scale::Passes | Scale::Once => 1,
        };
        if self.is_warm {
            return Ok(iterations);
        }
        self.warm_up(plan, iterations)?;
        self.calibrate(plan, length)
    }

    /// The trips at which the device works for about `target`, however long the host waits.
    pub fn iterations_for(&mut self, plan: &Plan, target: u64) -> Result<u64, MeasureError> {
        self.grow(plan, target, 0, Self::device_time)
    }

    /// Loads a launch of the probe kernel of about this length. Where the trips run out, it gets more groups.
    pub fn probe_launch(&mut self, nanoseconds: u64) -> Result<(Rc<Plan>, u64), MeasureError> {
        let mut units = self.limits.compute_units;
        loop {
            let plan = self.load_probe_kernel(self.limits.with_compute_units(units))?;
            let iterations = self.iterations_for(&plan, nanoseconds)?;
            if iterations < plan.max_iterations() || units >= MAX_COMPUTE_UNITS {
                return Ok((plan, iterations));
            }
            units *= 4;
        }
    }

    fn grow(
        &mut self,
        plan: &Plan,
        target: u64,
        overhead: u64,
        clock: Clock<B>,
    ) -> Result<u64, MeasureError> {
        let long_enough = |time| time >= target / 4 * 3;
        let mut iterations = 1;
        while iterations < plan.max_iterations() {
            let mut time = clock(self, plan, iterations)?;
            // One launch that was preempted, or that paid for a late compilation, must not end the growth.
            if long_enough(time) {
                time = time.min(clock(self, plan, iterations)?);
            }
            if long_enough(time) {
                break;
            }
            let wanted = (iterations * target).div_ceil(time.saturating_sub(overhead).max(1));
            iterations = wanted.min(iterations * MAX_GROWTH).min(plan.max_iterations());
        }
        Ok(iterations)
    }

    /// The host's clock also counts the wait, which varies. So enough passes go into a sample to dwarf it.
    fn passes(&mut self, plan: &Plan) -> Result<u64, MeasureError> {
        let single = best_of_two(|| self.host_time(plan, 1))?;
        let target = (self.policy.overheads * self.waits.typical).min(LONGEST_TARGET);
        // A pass that is lost in the wait still takes a gap, and the time to queue it.
        let gap = self.probe.as_ref().map_or(0, |probe| probe.gap_ns);
        let each = (single.saturating_sub(self.waits.typical) + gap).max(single.div_ceil(MAX_GROWTH));
        let passes = target.div_ceil(each.max(1)).clamp(1, plan.max_iterations());
        // All passes leave the same output, so only the time can show that the driver merges them.
        let work = single.saturating_sub(2 * self.waits.typical);
        let all_count = passes == 1 || self.host_time(plan, passes)? >= passes * work / 4 * 3;
        Ok(if all_count { passes } else { 1 })
    }

    /// Runs the loaded plan on a cold device until its clock has stopped rising.
    pub fn warm_up(&mut self, plan: &Plan, iterations: u64) -> Result<(), MeasureError> {
        let (mut best, mut elapsed, mut improved_at) = (u64::MAX, 0, 0);
        while !self.is_warm {
            let time = self.host_time(plan, iterations)?.max(1);
            elapsed += time;
            if time < best - best / 50 {
                (best, improved_at) = (time, elapsed);
            }
            self.is_warm = elapsed - improved_at >= STEADY || elapsed >= MAX_WARM_UP;
        }
        Ok(())
    }

    pub fn warm_up_with_probe_kernel(&mut self) -> Result<(), MeasureError> {
        let plan = self.load_probe_kernel(self.limits.clone())?;
        let iterations = self.iterations_for(&plan, SHORTEST_TARGET)?;
        self.warm_up(&plan, iterations)
    }

    /// Warms a cold device with the probe kernel, and loads `plan` again. A power-hungry plan would
    /// reach the power limit, and so lower the clock that warming is meant to raise.
    pub fn warm_up_gently(&mut self, plan: &Rc<Plan>) -> Result<(), MeasureError> {
        if self.is_warm {
            return Ok(());
        }
        self.warm_up_with_probe_kernel()?;
        self.load(plan)
    }
}
