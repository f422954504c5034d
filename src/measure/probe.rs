//! What a device is really like, found out once per run with a simple arithmetic kernel: how many
//! groups it runs at once, and whether its event clock keeps time.

use std::fmt::Display;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::sampling::MS;
use super::{Activity, Backend, Executor, MeasureError, Timing};
use crate::device::{Limits, MAX_COMPUTE_UNITS};
use crate::plan::{Plan, Span};
use crate::suite;

/// The launch that shows the rate lasts this many times as long as a wait, within these bounds.
const WAITS_PER_LAUNCH: u64 = 200;
const CLOCK_LAUNCH: (u64, u64) = (10 * MS, 200 * MS);
/// Other work can delay the host after any one launch.
const CLOCK_TRIES: usize = 8;
/// One group more than a device runs at once doubles the time. This is halfway.
const SECOND_WAVE: f64 = 1.5;

/// The findings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeviceProbe {
    /// The compute units that the device turned out to have, if the driver reports far fewer.
    pub compute_units: Option<u64>,
    /// Why event times cannot be used, if they cannot.
    pub clock_problem: Option<String>,
    /// The simple kernel's rate on a GPU that nobody else was using.
    pub rate_alone: Option<f64>,
}

impl DeviceProbe {
    /// What stands in for a survey that could not be made.
    pub fn failed(cause: impl Display) -> Self {
        Self {
            clock_problem: Some(format!("the event clock could not be checked: {cause}")),
            ..Self::default()
        }
    }
}

impl<B: Backend> Executor<B> {
    /// Surveys the device, unless that has been done. Measuring does so by itself.
    pub fn probe(&mut self) -> DeviceProbe {
        if self.probe.is_none() {
            let probe = self.find_out().or_else(|_| self.find_out()).unwrap_or_else(DeviceProbe::failed);
            self.adopt(probe);
        }
        self.probe.clone().unwrap_or_default()
    }

    /// Takes over the survey of another process.
    pub fn adopt(&mut self, probe: DeviceProbe) {
        if let Some(units) = probe.compute_units {
            self.limits = self.limits.with_compute_units(units);
        }
        self.probe = Some(probe);
    }

    fn find_out(&mut self) -> Result<DeviceProbe, MeasureError> {
        self.warm_up_with_probe_kernel()?;
        let clock_problem = self.check_clock()?;
        if !self.policy.may_be_shared {
            return Ok(DeviceProbe { clock_problem, ..DeviceProbe::default() });
        }
        let mut probe = DeviceProbe {
            compute_units: self.count_units(clock_problem.is_none())?,
            clock_problem,
            rate_alone: None,
        };
        self.adopt(probe.clone());
        probe.rate_alone = self.rate_alone()?;
        Ok(probe)
    }

    /// Loads the simple kernel as it is planned for `limits`.
    pub(super) fn load_probe_kernel(&mut self, limits: Limits) -> Result<Rc<Plan>, MeasureError> {
        let kernel = suite::probe_kernel();
        let plan = kernel.plan(&kernel.variants(&limits)?[0], &limits)?;
        self.announce(&plan, Activity::Building);
        self.backend.load(&plan).map(|()| plan)
    }

    /// Holds the events of one long launch against the host's clock.
    fn check_clock(&mut self) -> Result<Option<String>, MeasureError> {
        let wait = self.waits()?.typical;
        let wanted = (WAITS_PER_LAUNCH * wait).clamp(CLOCK_LAUNCH.0, CLOCK_LAUNCH.1);
        let (plan, iterations) = self.launch_lasting(wanted)?;
        let mut best = 0.0;
        for _ in 0..CLOCK_TRIES {
            let timing = self.run(&plan, iterations)?;
            let Some(event) = timing.by_events(Span::Device) else {
                return Ok(Some("the driver gives no usable event times".into()));
            };
            let [event, wait] = [event, wait].map(|time| time as f64 / timing.host_ns as f64);
            if (1.0 - self.policy.clock_tolerance - wait..=1.0 + self.policy.clock_tolerance).contains(&event)
            {
                return Ok(None);
            }
            best = event.max(best);
            // No delay of the host explains these.
            if !(0.1..=1.0).contains(&event) {
                break;
            }
        }
        Ok(Some(format!("event times are {best:.3} of the host's")))
    }

    /// A launch of about this length. Where the trips run out, it gets more groups.
    pub(super) fn launch_lasting(&mut self, nanoseconds: u64) -> Result<(Rc<Plan>, u64), MeasureError> {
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

    /// The most groups that take no longer than one, if that is twice the reported units or more.
    /// Drivers on top of Vulkan or Direct3D report one unit for any GPU.
    fn count_units(&mut self, by_events: bool) -> Result<Option<u64>, MeasureError> {
        let limits = self.limits.clone();
        let with_groups = |groups| Limits { resident_items: 1, ..limits.with_compute_units(groups) };
        let single = self.load_probe_kernel(with_groups(1))?;
        // Short launches stay true beside another process, and the host's clock needs long ones.
        let iterations = self.iterations_for(&single, if by_events { MS / 2 } else { 10 * MS })?;
        let length =
            |timing: Timing| timing.by_events(Span::Device).filter(|_| by_events).unwrap_or(timing.host_ns);
        let mut time = |groups| -> Result<f64, MeasureError> {
            let plan = self.load_probe_kernel(with_groups(groups))?;
            Ok(length(self.run(&plan, iterations)?).min(length(self.run(&plan, iterations)?)) as f64)
        };
        let one_wave = SECOND_WAVE * time(1)?;
        let mut too_many = 2 * limits.compute_units;
        while too_many <= MAX_COMPUTE_UNITS && time(too_many)? < one_wave {
            too_many *= 2;
        }
        let mut fitting = too_many / 2;
        if fitting == limits.compute_units {
            return Ok(None);
        }
        while too_many - fitting > 1 && fitting < MAX_COMPUTE_UNITS {
            let middle = fitting.midpoint(too_many);
            *(if time(middle)? < one_wave { &mut fitting } else { &mut too_many }) = middle;
        }
        Ok(Some(fitting))
    }
}
