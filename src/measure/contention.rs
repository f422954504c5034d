//! Notices another process on the GPU.
//!
//! A GPU gives its processes turns of a millisecond or two. Beside a busy one, an empty launch
//! waits for a turn, and a long launch is interrupted and seems slow. A short one still runs at
//! the true rate, unless the other process's hunger for power has lowered the clock.

use std::thread;
use std::time::Duration;

use itertools::Itertools;

use super::sampling::MS;
use super::{Backend, DeviceProbe, Executor, MeasureError};
use crate::plan::{Plan, Scale, Span};

/// A launch of up to this length fits into a turn.
const TIME_SLICE: u64 = MS;
/// What launches are cut to, with room to spare.
pub const SHORT: u64 = TIME_SLICE * 3 / 4;
/// A rate within this share of the full one is true.
const FULL_SPEED: f64 = 0.02;
/// Few drivers take this long over an empty launch when they are alone.
const SLOW_WAIT: u64 = MS / 2;
/// A wait that is this many times another has had to queue.
const QUEUED: u64 = 4;
/// Short launches that beat long ones by this factor show that long ones are interrupted.
const INTERRUPTED: f64 = 1.25;
/// How often one process looks, a nap apart, whether the other has finished.
pub const RETRIES: u32 = 20;
const RETRY_AFTER: Duration = Duration::from_millis(50);

/// Who else uses the device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contention {
    /// Nobody, or too little to matter.
    None,
    /// Another process, beside which [`SHORT`] launches have the true rate.
    TimeSliced,
    /// Another process, beside which nothing can be trusted.
    Heavy,
}

/// The host's time for some launches that do nothing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Waits {
    pub shortest: u64,
    pub typical: u64,
}

impl<B: Backend> Executor<B> {
    pub(super) fn waits(&mut self) -> Result<Waits, MeasureError> {
        let mut times: Vec<u64> = (0..5).map(|_| self.backend.wait()).try_collect()?;
        times.sort_unstable();
        self.wait_ns = times[2];
        Ok(Waits { shortest: times[0], typical: times[2] })
    }

    /// Whether empty launches wait as they do beside another process. A desktop's light load
    /// delays few of them.
    fn seems_shared(&mut self) -> Result<Option<Waits>, MeasureError> {
        let waits = self.waits()?;
        let is_slow = waits.typical > SLOW_WAIT.max(QUEUED * self.wait_alone.unwrap_or(0));
        if !is_slow {
            self.wait_alone = Some(waits.typical);
        }
        Ok((is_slow && self.policy.may_be_shared).then_some(waits))
    }

    /// Looks who else is there. It may load another plan.
    pub(super) fn detect_contention(&mut self) -> Result<(), MeasureError> {
        self.contention = match self.seems_shared()? {
            None => Contention::None,
            Some(waits) if self.contention == Contention::None && self.is_just_slow(waits)? => {
                self.wait_alone = Some(waits.typical);
                Contention::None
            }
            Some(_) if self.runs_at_full_speed()? => Contention::TimeSliced,
            Some(_) => Contention::Heavy,
        };
        Ok(())
    }

    /// Whether long waits are the driver's own: they have always been so, and long launches are
    /// not interrupted.
    fn is_just_slow(&mut self, waits: Waits) -> Result<bool, MeasureError> {
        if self.wait_alone.is_some() || waits.typical > QUEUED * waits.shortest {
            return Ok(false);
        }
        Ok(self.short_rate()? < INTERRUPTED * self.rate_over(8 * TIME_SLICE)?)
    }

    /// Whether short launches are as fast as they are alone. A hungry neighbour also lowers the
    /// clock, and then no launch is short enough.
    fn runs_at_full_speed(&mut self) -> Result<bool, MeasureError> {
        let Some(DeviceProbe { clock_problem: None, rate_alone, .. }) = self.probe else { return Ok(false) };
        let rate = self.short_rate()?;
        // Where it has never been alone: a compute unit does a power of two of operations per clock.
        let megahertz = self.limits.properties.number("CL_DEVICE_MAX_CLOCK_FREQUENCY").unwrap_or(0);
        let one_per_clock = (self.limits.compute_units as f64) * (megahertz as f64) / 1000.0;
        let full = rate_alone.unwrap_or_else(|| one_per_clock * (rate / one_per_clock).log2().round().exp2());
        Ok((rate / full - 1.0).abs() <= FULL_SPEED)
    }

    /// The simple kernel's rate in launches that fit into a turn, if nobody else is there.
    pub(super) fn rate_alone(&mut self) -> Result<Option<f64>, MeasureError> {
        if self.seems_shared()?.is_some() {
            return Ok(None);
        }
        let rate = self.short_rate()?;
        Ok(self.seems_shared()?.is_none().then_some(rate))
    }

    fn short_rate(&mut self) -> Result<f64, MeasureError> {
        self.rate_over(SHORT)
    }

    /// The simple kernel's best rate, by events, in launches of about this length.
    fn rate_over(&mut self, nanoseconds: u64) -> Result<f64, MeasureError> {
        let (plan, iterations) = self.launch_lasting(nanoseconds)?;
        let mut rate = || {
            Ok::<_, MeasureError>(
                plan.amount(iterations) / self.device_time(&plan, iterations)?.max(1) as f64,
            )
        };
        Ok(rate()?.max(rate()?))
    }

    /// Fails unless the loaded plan can be measured now, if need be after a little wait.
    pub(super) fn require_room(&mut self, plan: &Plan) -> Result<(), MeasureError> {
        if self.contention == Contention::TimeSliced && self.fits_a_time_slice(plan)? {
            return Ok(());
        }
        while self.contention != Contention::None {
            self.retries = self.retries.checked_sub(1).ok_or(MeasureError::Busy)?;
            thread::sleep(RETRY_AFTER);
            if self.seems_shared()?.is_none() {
                self.contention = Contention::None;
            }
        }
        Ok(())
    }

    /// A loop can be cut short, unless what the kernel does around it would then count.
    fn fits_a_time_slice(&mut self, plan: &Plan) -> Result<bool, MeasureError> {
        let mut time = |iterations| {
            Ok::<_, MeasureError>(
                self.device_time(plan, iterations)?.min(self.device_time(plan, iterations)?),
            )
        };
        let loops = matches!(plan.scale, Scale::Trips(_));
        Ok(plan.span == Span::Device && time(1)? <= TIME_SLICE && (!loops || time(0)? <= SHORT / 40))
    }

    /// Fails if the company has changed for the worse since the samples began. It may load another plan.
    pub(super) fn require_same_contention(&mut self) -> Result<(), MeasureError> {
        let is_worse = match self.contention {
            // One look may have met a moment in which the host was held up.
            Contention::None => self.seems_shared()?.is_some() && self.seems_shared()?.is_some(),
            _ => !self.runs_at_full_speed()?,
        };
        if is_worse { Err(MeasureError::Busy) } else { Ok(()) }
    }
}
