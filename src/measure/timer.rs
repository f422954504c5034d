//! Loads and times plans, and announces each step before the driver gets it.

use std::fmt::Display;
use std::rc::Rc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Backend, MeasureError, SamplingPolicy, Timing};
use crate::device::Limits;
use crate::plan::{Plan, Scale, Span, Support, require};
use crate::suite;
use crate::units::size;

/// Stands in the probe kernel's steps for a variant, since none of the row's is to blame for them.
pub const PROBE_KERNEL: &str = "the probe kernel";

/// What the driver is about to be asked, so that the parent can tell where it crashed or hung.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub variant: String,
    pub activity: Activity,
    /// Whether the variant has never run on such hardware.
    pub is_untried: bool,
    /// Whether its kernels are not trusted to stay within their buffers.
    pub is_guarded: bool,
}

#[derive(Clone, Copy, Debug, strum::Display, PartialEq, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Activity {
    /// Building the variant's kernels and preparing its inputs.
    Building,
    Running,
    #[strum(to_string = "running the reference for")]
    RunningReference,
    /// Wiping or reading its output, which is not the variant's doing.
    #[strum(to_string = "checking the output of")]
    Checking,
}

/// What the probe kernel has shown of a device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeviceProbe {
    /// The compute units that the device turned out to have, if the driver reports far fewer.
    pub compute_units: Option<u64>,
    /// Why event times cannot be used, if they cannot.
    pub clock_problem: Option<String>,
    /// The probe kernel's rate on a GPU that nobody else was using.
    pub rate_alone: Option<f64>,
    /// With sound events: how long after the end of a long launch the host hears of it.
    pub long_wait_ns: u64,
    /// Without them: how long the device idles between two launches that are queued.
    pub gap_ns: u64,
}

impl DeviceProbe {
    /// What stands in for a probe that failed.
    pub fn failed(cause: impl Display) -> Self {
        let clock_problem = Some(format!("the event clock could not be checked: {cause}"));
        Self { clock_problem, ..Self::default() }
    }
}

/// The host's time for some launches that do nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Waits {
    pub shortest: u64,
    pub typical: u64,
}

pub struct Timer<B> {
    pub backend: B,
    pub limits: Limits,
    pub policy: SamplingPolicy,
    pub probe: Option<DeviceProbe>,
    /// Whether the device's clock has stopped rising.
    pub is_warm: bool,
    /// What an empty launch lately cost the host.
    pub waits: Waits,
    on_step: Box<dyn FnMut(Step)>,
}

impl<B: Backend> Timer<B> {
    pub fn new(backend: B, limits: Limits, on_step: Box<dyn FnMut(Step)>) -> Self {
        let policy = SamplingPolicy::of(limits.kind);
        Self {
            backend,
            limits,
            is_warm: !policy.needs_warming,
            policy,
            probe: None,
            waits: Waits::default(),
            on_step,
        }
    }

    pub fn announce(&mut self, plan: &Plan, activity: Activity) {
        let is_untried = plan.support == Support::Untried;
        (self.on_step)(Step {
            variant: plan.variant.clone(),
            activity,
            is_untried,
            is_guarded: !plan.guards.is_empty(),
        });
    }

    pub fn adopt(&mut self, probe: DeviceProbe) {
        if let Some(units) = probe.compute_units {
            self.limits = self.limits.with_compute_units(units);
        }
        self.probe = Some(probe);
    }

    pub fn clock_problem(&self) -> Option<&String> {
        self.probe.as_ref()?.clock_problem.as_ref()
    }

    pub fn mark_cold(&mut self) {
        self.is_warm = !self.policy.needs_warming;
    }

    pub fn load(&mut self, plan: &Rc<Plan>) -> Result<(), MeasureError> {
        self.announce(plan, Activity::Building);
        self.backend.load(plan)?;
        if plan.is_resizable {
            return Ok(());
        }
        // Some drivers build a kernel that takes too much, and abort when it is launched.
        let (needed, offered) = (self.backend.footprint().local_bytes.unwrap_or(0), self.limits.local_bytes);
        let shortage = format!("needs {} of local memory, and has {}", size(needed), size(offered));
        Ok(require(needed <= offered, &shortage)?)
    }

    /// Loads the simple arithmetic that shows what a device is like, as it is planned for `limits`.
    pub fn load_probe_kernel(&mut self, limits: Limits) -> Result<Rc<Plan>, MeasureError> {
        let kernel = suite::probe_kernel();
        let plan = Rc::unwrap_or_clone(kernel.plan(&kernel.variants(&limits)?[0], &limits)?);
        let plan = Rc::new(Plan { variant: PROBE_KERNEL.into(), ..plan });
        self.load(&plan).map(|()| plan)
    }

    /// Times one launch of the loaded plan.
    pub fn run(&mut self, plan: &Plan, iterations: u64) -> Result<Timing, MeasureError> {
        self.announce(plan, Activity::Running);
        let timing = self.backend.run(iterations)?;
        let (long_wait_ns, gap_ns) =
            self.probe.as_ref().map_or_default(|probe| (probe.long_wait_ns, probe.gap_ns));
        let gaps = if plan.scale == Scale::Passes { iterations.saturating_sub(1) } else { 0 };
        let stands_in_for_events = plan.span == Span::Device && self.clock_problem().is_some();
        let idle_ns = if stands_in_for_events { self.waits.shortest + gaps * gap_ns } else { 0 };
        Ok(Timing { wait_ns: self.waits.typical.max(long_wait_ns), idle_ns, ..timing })
    }

    pub fn host_time(&mut self, plan: &Plan, iterations: u64) -> Result<u64, MeasureError> {
        Ok(self.run(plan, iterations)?.host_ns)
    }

    /// The time of one launch by its events or, where the host's waiting cannot explain their
    /// difference, by the host.
    pub fn device_time(&mut self, plan: &Plan, iterations: u64) -> Result<u64, MeasureError> {
        let timing = self.run(plan, iterations)?;
        let possible = timing.host_ns.saturating_sub(2 * timing.wait_ns) / 2..=timing.host_ns;
        Ok(timing.by_events(Span::Device).filter(|event| possible.contains(event)).unwrap_or(timing.host_ns))
    }

    pub fn time_waits(&mut self) -> Result<Waits, MeasureError> {
        let mut times: Vec<u64> = (0..5).map(|_| self.backend.wait()).try_collect()?;
        times.sort_unstable();
        self.waits = Waits { shortest: times[0], typical: times[2] };
        Ok(self.waits)
    }
}

/// The shorter of two times, since any one launch may be held up.
pub fn best_of_two(mut time: impl FnMut() -> Result<u64, MeasureError>) -> Result<u64, MeasureError> {
    Ok(time()?.min(time()?))
}
