//! The cost of launching and of compiling a kernel.

use super::latency::local_chase;
use super::random::{self, random_word};
use super::{Benchmark, Plans};
use crate::device::Limits;
use crate::plan::{Arg, Command, Launch, Operation, Output, Plan, Scale, Source, Span, Work};
use crate::units::Unit;

const KERNELS: &str = include_str!("../../kernels/launch.cl");
const ONE_COMMAND: Work = Work { operation: Operation::Host, count: 1, worth: 1 };

pub fn benchmarks() -> Vec<Benchmark> {
    let micros = Unit::Microseconds;
    vec![
        Benchmark::new("launch/round-trip", micros, "Launching a tiny kernel and waiting for it", |_| {
            tiny(Scale::RoundTrips)
        }),
        Benchmark::new(
            "launch/batched",
            micros,
            "Each of many tiny kernels that are queued back to back",
            |_| tiny(Scale::Batch),
        ),
        Benchmark::new(
            "launch/dispatch",
            micros,
            "From queueing a kernel to its start, by event times",
            dispatch,
        )
        .extra(),
        Benchmark::new(
            "compile/cold",
            Unit::Milliseconds,
            "Building a small new kernel and running it once",
            compile,
        )
        .extra(),
    ]
}

fn tiny(scale: Scale) -> Plans {
    let launch = Launch {
        source: Source::default().append(KERNELS),
        kernel: "count",
        groups: 1,
        group: 1,
        args: vec![Arg::Memory(0)],
    };
    let output = Output::new(1, |launches, _| launches as u32);
    Ok(vec![Plan { scale, span: Span::Host, ..Plan::new("count", launch, ONE_COMMAND, output) }])
}

/// The kernel is a long one, because only those show whether event times can be trusted.
fn dispatch(_: &Limits) -> Plans {
    Ok(vec![Plan { span: Span::Dispatch, work: ONE_COMMAND, ..local_chase() }])
}

fn compile(limits: &Limits) -> Plans {
    const STEPS: u64 = 16;
    let source = random::source(1).unroll("STEPS", STEPS).append(KERNELS);
    let launch = Launch {
        source,
        kernel: "fresh",
        groups: 2,
        group: limits.group(32),
        args: vec![Arg::Memory(0), Arg::Salt],
    };
    let output =
        Output::new(launch.items(), |_, item| (0..STEPS).fold(item as u32, |x, _| random_word(x.into())));
    let timed = Command::Compile(launch.clone());
    Ok(vec![Plan {
        timed,
        scale: Scale::Once,
        span: Span::Host,
        ..Plan::new("salted", launch, ONE_COMMAND, output)
    }])
}
