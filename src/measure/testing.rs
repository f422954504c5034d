//! Made-up plans and samples for tests.

use super::{Batch, Choice, Timing};
use crate::plan::{Arg, Launch, Operation, Output, Plan, Range, Source, Span, Work};

pub const WORK_PER_TRIP: u64 = 1_000_000;

/// A kernel whose one word of output is its number of trips.
pub fn plan() -> Plan {
    let launch = Launch::new(Source::default(), "k", Range::line(1, 1), [Arg::Memory(0), Arg::Trips]);
    let work = Work { operation: Operation::MultiplyAdd, count: WORK_PER_TRIP, worth: 1 };
    Plan::new(launch, work, Output::new(1, 1, |trips, _| trips as u32))
}

/// One sample of a variant at this speed.
pub fn batch(variant: &str, speed: f64) -> Batch {
    Batch {
        choice: Choice::first_try(variant),
        amount: speed * 1e6,
        span: Span::Host,
        timings: vec![Timing {
            at_ns: 0,
            host_ns: 1_000_000,
            wait_ns: 0,
            idle_ns: 0,
            processor_ns: None,
            events: None,
        }],
        clock_problem: None,
        shared: false,
        working_set: None,
        may_fit_cache: false,
        unlisted: None,
        footprint: Default::default(),
    }
}
