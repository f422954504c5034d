//! Notices another process on the GPU.
//!
//! A GPU gives its processes time slices of a millisecond or two. Beside a busy one, an empty launch
//! waits for a slice, and a long launch is interrupted and seems slow. A short one still runs at
//! the true rate, unless the other process draws so much power that the clock falls.

use std::thread;
use std::time::Duration;

use super::policy::MS;
use super::timer::{Timer, best_of_two};
use super::{Backend, DeviceProbe, MeasureError};
use crate::plan::{Plan, Scale, Span};

/// A launch of up to this length is not interrupted.
const TIME_SLICE: u64 = MS;
/// What launches are cut to, with room to spare.
const SHORT: u64 = TIME_SLICE * 3 / 4;
/// A rate within this share of the full one is true.
const FULL_SPEED: f64 = 0.02;
/// Few drivers take this long over an empty launch when they are alone.
const SLOW_WAIT: u64 = MS / 2;
/// A wait that is this many times the driver's own has had to queue.
const QUEUED: u64 = 2;
/// Short launches that beat long ones by this factor show that long ones are interrupted.
const INTERRUPTED: f64 = 1.25;
/// How often one worker looks again whether the other process has finished.
const RETRIES: u32 = 20;
const RETRY_AFTER: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Contention {
    /// Nobody else uses the device, or too little to matter.
    Alone,
    /// Beside the other process, [`SHORT`] launches have the true rate.
    TimeSliced,
    /// Beside the other process, nothing can be trusted.
    Heavy,
}

pub struct ContentionDetector {
    contention: Contention,
    /// The longest wait that has turned out to be the driver's own.
    wait_alone: u64,
    pub retries: u32,
}

impl ContentionDetector {
    pub fn new() -> Self {
        Self { contention: Contention::Alone, wait_alone: 0, retries: RETRIES }
    }

    /// How long a launch may be, if the device is shared.
    pub fn longest_launch(&self) -> Option<u64> {
        (self.contention != Contention::Alone).then_some(SHORT)
    }

    /// Looks who else is there. It may load another plan.
    pub fn detect(&mut self, timer: &mut Timer<impl Backend>) -> Result<(), MeasureError> {
        self.contention = if !self.is_shared(timer)? {
            Contention::Alone
        } else if runs_at_full_speed(timer)? {
            Contention::TimeSliced
        } else {
            Contention::Heavy
        };
        Ok(())
    }

    /// Fails unless the loaded plan can be measured now, if need be after a little wait.
    pub fn require_room(&mut self, timer: &mut Timer<impl Backend>, plan: &Plan) -> Result<(), MeasureError> {
        if self.contention == Contention::TimeSliced && fits_a_time_slice(timer, plan)? {
            return Ok(());
        }
        while self.contention != Contention::Alone {
            self.retries = self.retries.checked_sub(1).ok_or(MeasureError::Busy)?;
            thread::sleep(RETRY_AFTER);
            if !self.waits_are_slow(timer)? {
                self.contention = Contention::Alone;
            }
        }
        Ok(())
    }

    /// Fails if the contention has grown since the samples began. It may load another plan.
    pub fn require_unchanged(&mut self, timer: &mut Timer<impl Backend>) -> Result<(), MeasureError> {
        let is_worse = match self.contention {
            // One look may have met a moment in which the host was held up.
            Contention::Alone => self.waits_are_slow(timer)? && self.is_shared(timer)?,
            _ => !runs_at_full_speed(timer)?,
        };
        (!is_worse).ok_or(MeasureError::Busy)
    }

    /// The probe kernel's rate in short launches, if nobody else is there.
    pub fn rate_alone(&mut self, timer: &mut Timer<impl Backend>) -> Result<Option<f64>, MeasureError> {
        if self.is_shared(timer)? {
            return Ok(None);
        }
        let rate = probe_rate(timer, SHORT)?;
        Ok((!self.is_shared(timer)?).then_some(rate))
    }

    /// Whether most empty launches wait as they do beside another process. A desktop's light load
    /// delays few of them.
    fn waits_are_slow(&self, timer: &mut Timer<impl Backend>) -> Result<bool, MeasureError> {
        Ok(timer.time_waits()?.typical > SLOW_WAIT.max(QUEUED * self.wait_alone)
            && timer.policy.may_be_shared)
    }

    /// Slow waits are the driver's own, unless long launches are interrupted too.
    fn is_shared(&mut self, timer: &mut Timer<impl Backend>) -> Result<bool, MeasureError> {
        if !self.waits_are_slow(timer)? {
            return Ok(false);
        }
        let rate_alone = timer.probe.as_ref().and_then(|probe| probe.rate_alone).unwrap_or(0.0);
        let uninterrupted = probe_rate(timer, SHORT)?.max(rate_alone);
        let is_shared = uninterrupted >= INTERRUPTED * probe_rate(timer, 8 * TIME_SLICE)?;
        if !is_shared {
            self.wait_alone = timer.waits.typical;
        }
        Ok(is_shared)
    }
}

/// Whether short launches are as fast as they are alone. Another process may also lower the clock,
/// and then no launch is short enough.
fn runs_at_full_speed(timer: &mut Timer<impl Backend>) -> Result<bool, MeasureError> {
    let Some(DeviceProbe { clock_problem: None, rate_alone, .. }) = timer.probe else { return Ok(false) };
    let rate = probe_rate(timer, SHORT)?;
    // Where it has never been alone: a compute unit does a power of two of operations per clock.
    let megahertz = timer.limits.properties.number("CL_DEVICE_MAX_CLOCK_FREQUENCY").unwrap_or(0);
    let one_per_clock = (timer.limits.compute_units as f64) * (megahertz as f64) / 1000.0;
    let full = rate_alone.unwrap_or_else(|| one_per_clock * (rate / one_per_clock).log2().round().exp2());
    Ok((rate / full - 1.0).abs() <= FULL_SPEED)
}

/// The probe kernel's best rate, by events, in launches of about this length.
fn probe_rate(timer: &mut Timer<impl Backend>, nanoseconds: u64) -> Result<f64, MeasureError> {
    let (plan, iterations) = timer.probe_launch(nanoseconds)?;
    Ok(plan.amount(iterations) / best_of_two(|| timer.device_time(&plan, iterations))?.max(1) as f64)
}

/// A loop can be cut short, unless what the kernel does around it would then count.
fn fits_a_time_slice(timer: &mut Timer<impl Backend>, plan: &Plan) -> Result<bool, MeasureError> {
    let mut time = |iterations| best_of_two(|| timer.device_time(plan, iterations));
    let loops = matches!(plan.scale, Scale::Trips(_));
    Ok(plan.span == Span::Device && time(1)? <= TIME_SLICE && (!loops || time(0)? <= SHORT / 40))
}
