//! Finds out what a device is really like, once per run and with a simple arithmetic kernel: how many
//! groups it runs at once, and whether its event clock keeps time.

use super::contention::ContentionDetector;
use super::policy::MS;
use super::timer::{Timer, best_of_two};
use super::{Backend, DeviceProbe, MeasureError, Timing};
use crate::device::{Limits, MAX_COMPUTE_UNITS};
use crate::plan::Span;

/// The launch that shows the clock's rate lasts this many times as long as a wait, within these bounds.
const WAITS_PER_LAUNCH: u64 = 200;
const CLOCK_LAUNCH: (u64, u64) = (10 * MS, 200 * MS);
/// Other work can delay the host after any one launch.
const CLOCK_TRIES: usize = 8;
/// One group more than a device runs at once doubles the time. This is halfway.
const SECOND_WAVE: f64 = 1.5;

pub fn probe(
    timer: &mut Timer<impl Backend>,
    detector: &mut ContentionDetector,
) -> Result<DeviceProbe, MeasureError> {
    timer.warm_up_with_probe_kernel()?;
    let mut probe = DeviceProbe { clock_problem: check_clock(timer)?, ..DeviceProbe::default() };
    if timer.policy.may_be_shared {
        probe.compute_units = count_units(timer, probe.clock_problem.is_none())?;
        timer.adopt(probe.clone());
        probe.rate_alone = detector.rate_alone(timer)?;
    }
    Ok(probe)
}

/// Holds the events of one long launch against the host's clock, and tells what is wrong with them.
fn check_clock(timer: &mut Timer<impl Backend>) -> Result<Option<String>, MeasureError> {
    let (wait, tolerance) = (timer.waits()?.typical, timer.policy.clock_tolerance);
    let (plan, iterations) =
        timer.probe_launch((WAITS_PER_LAUNCH * wait).clamp(CLOCK_LAUNCH.0, CLOCK_LAUNCH.1))?;
    let mut best = 0.0;
    for _ in 0..CLOCK_TRIES {
        let timing = timer.run(&plan, iterations)?;
        let Some(event) = timing.by_events(Span::Device) else {
            return Ok(Some("the driver gives no usable event times".into()));
        };
        let [event, wait] = [event, wait].map(|time| time as f64 / timing.host_ns as f64);
        if (1.0 - tolerance - wait..=1.0 + tolerance).contains(&event) {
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

/// The most groups that take no longer than one, if that is twice the reported units or more.
/// Drivers on top of Vulkan or Direct3D report one unit for any GPU.
fn count_units(timer: &mut Timer<impl Backend>, by_events: bool) -> Result<Option<u64>, MeasureError> {
    let limits = timer.limits.clone();
    let with_groups = |groups| Limits { resident_items: 1, ..limits.with_compute_units(groups) };
    let single = timer.load_probe_kernel(with_groups(1))?;
    // Short launches stay true beside another process, and the host's clock needs long ones.
    let iterations = timer.iterations_for(&single, if by_events { MS / 2 } else { 10 * MS })?;
    let length =
        |timing: Timing| timing.by_events(Span::Device).filter(|_| by_events).unwrap_or(timing.host_ns);
    let mut time = |groups| -> Result<f64, MeasureError> {
        let plan = timer.load_probe_kernel(with_groups(groups))?;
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
