//! The two clocks, and whether a driver's event times can be believed.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::plan::Span;

/// An event time must reach this share of the host's time around it, less this many usual waits.
const AGREEMENT: f64 = 0.9;
const WAITS: u64 = 2;
/// It cannot exceed the host's time by more than the clocks' rates may differ.
const EXCESS: f64 = 1.02;
/// The event clock must tick this often during a launch.
const TICKS: u64 = 100;

/// Which clock a value comes from.
#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, Eq)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Clock {
    /// The driver's profiling events.
    Event,
    /// The host's monotonic clock.
    Host,
}

/// The profiling times of a sample, in nanoseconds of the device's clock.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventTimes {
    /// When the first command was queued.
    pub queued: u64,
    /// When it started.
    pub start: u64,
    /// When the last command ended.
    pub end: u64,
}

/// How long one sample took.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    /// When it began, in nanoseconds since 1970.
    pub at_ns: u64,
    /// Nanoseconds from the call until the host knew that it was done.
    pub host_ns: u64,
    /// How much of that the wait for the device usually takes.
    pub wait_ns: u64,
    /// Where the host's clock stands in for events: how much of it the device was idle, at the least.
    pub idle_ns: u64,
    /// The processor time that the process used meanwhile, under [`Span::Waiting`].
    pub processor_ns: Option<u64>,
    /// The event times, if the driver gave any.
    pub events: Option<EventTimes>,
}

impl Timing {
    /// The nanoseconds from start to end by the driver's events, if they are in order.
    fn event_ns(self) -> Option<u64> {
        self.events.and_then(|events| events.end.checked_sub(events.start))
    }

    /// The nanoseconds of `span` by the driver's events, if they have it.
    pub fn by_events(self, span: Span) -> Option<u64> {
        match span {
            Span::Device => self.event_ns(),
            Span::Dispatch => self.dispatch_ns(),
            Span::Host | Span::Waiting => None,
        }
    }

    /// The nanoseconds that count. A launch on which the clocks disagree counts with the host's
    /// time, so no event time can flatter a result by more than the tolerance.
    pub fn nanoseconds(self, span: Span, clock: Clock) -> f64 {
        if let Some(processor_ns) = self.processor_ns {
            return processor_ns.max(1) as f64 * 1e6 / self.host_ns.max(1) as f64;
        }
        let believed = clock == Clock::Event && (span == Span::Dispatch || self.agrees());
        // The idle time is an estimate, whose error must not outweigh what is left.
        let by_host = self.host_ns - self.idle_ns.min(self.host_ns / 2);
        self.by_events(span).filter(|_| believed).unwrap_or(by_host).max(1) as f64
    }

    fn agrees(self) -> bool {
        let working = self.host_ns.saturating_sub(WAITS * self.wait_ns);
        self.event_ns().is_some_and(|event| event as f64 >= AGREEMENT * working as f64)
    }

    fn dispatch_ns(self) -> Option<u64> {
        let events = self.events.filter(|events| events.queued < events.start)?;
        Some(events.start - events.queued).filter(|&wait| wait < self.host_ns)
    }
}

/// Why the event times of these rounds cannot be used, if they cannot.
///
/// Preemption only lengthens the host's time, so a quarter of the launches agreeing is enough.
pub fn clock_problem(rounds: &[&[Timing]], span: Span) -> Option<String> {
    let timings = || rounds.iter().flat_map(|round| round.iter().copied());
    if timings().any(|timing| timing.events.is_none()) {
        return Some("the driver gives no event times".into());
    }
    if timings().any(|timing| timing.event_ns().is_none_or(|event| event == 0)) {
        return Some("event times are zero or reversed".into());
    }
    let events = || timings().filter_map(Timing::event_ns);
    let too_long =
        timings().zip(events()).any(|(timing, event)| event as f64 > EXCESS * timing.host_ns as f64);
    if too_long || 4 * timings().filter(|timing| timing.agrees()).count() < timings().count() {
        let ratio = events().map(|event| event as f64).sum::<f64>()
            / timings().map(|timing| timing.host_ns as f64).sum::<f64>();
        return Some(if ratio < 1e-3 {
            "event times stand still".into()
        } else {
            format!("event times are {ratio:.3} of the host's")
        });
    }
    // Every process may count from another origin, so only differences within a round show the tick.
    let steps = rounds
        .iter()
        .flat_map(|round| round.windows(2))
        .filter_map(|pair| Some(pair[1].events?.start.abs_diff(pair[0].events?.start)));
    let tick = steps.chain(events()).fold(0, gcd);
    if events().count() > 2 && events().all(|event| event < tick.saturating_mul(TICKS)) {
        return Some(format!("event times move in steps of {} us", tick / 1000));
    }
    (span == Span::Dispatch && timings().any(|timing| timing.dispatch_ns().is_none()))
        .then(|| "queueing times are out of order".into())
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
