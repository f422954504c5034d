//! Finds out what a device is really like, once per run and with a simple arithmetic kernel: how many
//! groups it runs at once, and whether its event clock keeps time.

use std::rc::Rc;

use super::contention::ContentionDetector;
use super::policy::MS;
use super::timer::{Timer, best_of_two};
use super::{Backend, DeviceProbe, MeasureError, Timing};
use crate::device::{Limits, MAX_COMPUTE_UNITS};
use crate::plan::{Plan, Span};

/// The launch that shows the clock's rate lasts this many times as long as a wait, within these bounds.
const WAITS_PER_LAUNCH: u64 = 200;
const CLOCK_LAUNCH: (u64, u64) = (10 * MS, 200 * MS);
/// Other work can delay the host after any one launch.
const CLOCK_TRIES: usize = 8;
/// A second launch is this many times as long, but stays below the watchdog of any GPU.
const LONGER: u64 = 8;
const LONGEST_LAUNCH: u64 = 400 * MS;
/// The gaps are measured among this many launches, of this length.
const QUEUED_LAUNCHES: u64 = 8;
const QUEUED_LAUNCH: u64 = MS / 2;
/// One group more than a device runs at once doubles the time. This is halfway.
const SECOND_WAVE: f64 = 1.5;

pub fn probe(
    timer: &mut Timer<impl Backend>,
    detector: &mut ContentionDetector,
) -> Result<DeviceProbe, MeasureError> {
    timer.warm_up_with_probe_kernel()?;
    let mut probe = check_clock(timer)?;
    if timer.policy.may_be_shared {
        probe.compute_units = count_units(timer, probe.clock_problem.is_none())?;
        if probe.clock_problem.is_some() {
            probe.gap_ns = gap_between_launches(timer)?;
        }
        timer.adopt(probe.clone());
        probe.rate_alone = detector.rate_alone(timer)?;
    }
    Ok(probe)
}

/// One launch by both clocks.
#[derive(Clone, Copy)]
struct BothClocks {
    event: f64,
    host: f64,
}

impl BothClocks {
    /// What the host counts and the events do not.
    fn shortfall(self) -> f64 {
        self.host - self.event
    }

    /// Whether the events keep up with the host's clock in what this launch adds to a `shorter` one.
    fn keeps_time(self, shorter: Self, tolerance: f64) -> bool {
        // The wait for an empty launch says nothing of how a delay grows.
        let growth = if shorter.event > 0.0 { (self.host / shorter.host).sqrt() } else { 1.0 };
        let allowed = growth * shorter.shortfall() + tolerance * (self.host - shorter.host);
        (-tolerance * self.host..=allowed).contains(&self.shortfall())
    }

    /// No delay of the host explains any other.
    fn is_plausible(self) -> bool {
        (0.1..=1.0).contains(&(self.event / self.host))
    }
}

/// Holds the events against the host's clock.
///
/// Some drivers tell the host later of a long launch than of an empty one. But such a delay grows with
/// the square root of the length at most, whereas what a slow clock loses grows in proportion.
fn check_clock(timer: &mut Timer<impl Backend>) -> Result<DeviceProbe, MeasureError> {
    let (wait, tolerance) = (timer.time_waits()?.typical, timer.policy.clock_tolerance);
    let (empty, length) = (
        BothClocks { event: 0.0, host: wait as f64 },
        (WAITS_PER_LAUNCH * wait).clamp(CLOCK_LAUNCH.0, CLOCK_LAUNCH.1),
    );
    let failed = |problem: String| DeviceProbe { clock_problem: Some(problem), ..DeviceProbe::default() };
    let Some(long) = least_delayed(timer, length, empty)? else {
        return Ok(failed("the driver gives no usable event times".into()));
    };
    let keeps_time = long.keeps_time(empty, tolerance)
        || long.is_plausible()
            && least_delayed(timer, (LONGER * length).min(LONGEST_LAUNCH), long)?
                .is_some_and(|longer| longer.keeps_time(long, tolerance));
    Ok(if keeps_time {
        DeviceProbe { long_wait_ns: long.shortfall() as u64, ..DeviceProbe::default() }
    } else {
        failed(format!("event times are {:.3} of the host's", long.event / long.host))
    })
}

/// Makes launches of about this length, until one keeps time.
fn least_delayed(
    timer: &mut Timer<impl Backend>,
    length: u64,
    shorter: BothClocks,
) -> Result<Option<BothClocks>, MeasureError> {
    let (plan, iterations) = timer.probe_launch(length)?;
    let mut launches = Vec::new();
    for _ in 0..CLOCK_TRIES {
        let timing = timer.run(&plan, iterations)?;
        let Some(event) = timing.by_events(Span::Device) else { return Ok(None) };
        let launch = BothClocks { event: event as f64, host: timing.host_ns as f64 };
        if launch.keeps_time(shorter, timer.policy.clock_tolerance) || !launch.is_plausible() {
            return Ok(Some(launch));
        }
        launches.push(launch);
    }
    Ok(launches.into_iter().min_by(|a, b| a.shortfall().total_cmp(&b.shortfall())))
}

/// The same work takes longer in several launches than in one, by the gaps between them.
fn gap_between_launches(timer: &mut Timer<impl Backend>) -> Result<u64, MeasureError> {
    let one = timer.load_probe_kernel(with_groups(&timer.limits, 1))?;
    let iterations = timer.iterations_for(&one, QUEUED_LAUNCH)?.min(one.max_iterations() / QUEUED_LAUNCHES);
    let timed = std::iter::repeat_n(one.timed[0].clone(), QUEUED_LAUNCHES as usize).collect();
    let several = Rc::new(Plan { timed, ..Plan::clone(&one) });
    let (mut in_one, mut in_several) = (u64::MAX, u64::MAX);
    for _ in 0..5 {
        timer.load(&one)?;
        in_one = in_one.min(timer.host_time(&one, iterations * QUEUED_LAUNCHES)?);
        timer.load(&several)?;
        in_several = in_several.min(timer.host_time(&several, iterations)?);
    }
    // More than this is no gap, but a disturbance.
    Ok((in_several.saturating_sub(in_one) / (QUEUED_LAUNCHES - 1)).min(2 * timer.waits.typical))
}

/// Limits under which the probe kernel has exactly this many groups.
fn with_groups(limits: &Limits, groups: u64) -> Limits {
    Limits { resident_items: 1, ..limits.with_compute_units(groups) }
}

/// The most groups that take no longer than one, if that is twice the reported units or more.
/// Drivers on top of Vulkan or Direct3D report one unit for any GPU.
fn count_units(timer: &mut Timer<impl Backend>, by_events: bool) -> Result<Option<u64>, MeasureError> {
    let limits = timer.limits.clone();
    let single = timer.load_probe_kernel(with_groups(&limits, 1))?;
    // Short launches stay true beside another process, and the host's clock needs long ones.
    let iterations = timer.iterations_for(&single, if by_events { MS / 2 } else { 10 * MS })?;
    let length =
        |timing: Timing| timing.by_events(Span::Device).filter(|_| by_events).unwrap_or(timing.host_ns);
    let mut time = |groups| -> Result<f64, MeasureError> {
        let plan = timer.load_probe_kernel(with_groups(&limits, groups))?;
        Ok(best_of_two(|| timer.run(&plan, iterations).map(length))? as f64)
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
