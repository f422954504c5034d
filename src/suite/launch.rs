//! The cost of launching and of compiling a kernel.

use super::latency::local_chase;
use super::random::{self, random_word};
use super::{Benchmark, generated};
use crate::device::Limits;
use crate::plan::{Arg, Command, Launch, Output, Plan, Range, Scale, Source, Span, Work};
use crate::units::Unit;

const KERNELS: &str = include_str!("../../kernels/launch.cl");

pub fn benchmarks() -> Vec<Benchmark> {
    let (micros, millis) = (Unit::Microseconds, Unit::Milliseconds);
    let round_trip = "Launching a tiny kernel and waiting for it";
    let batched = "Each of many tiny kernels that are queued back to back";
    let to_start = "From queueing a kernel to its start, by event times";
    let small = "Building a small new kernel and running it once";
    let large = "Building a new kernel of 500 generated lines and running it once";
    let all = [
        Benchmark::single("launch/round-trip", micros, round_trip, "count", |_| tiny(Some(Command::Finish))),
        Benchmark::single("launch/batched", micros, batched, "count", |_| tiny(None)),
        Benchmark::single("launch/dispatch", micros, to_start, "chase", dispatch).extra(),
        Benchmark::single("compile/cold", millis, small, "salted", compile).extra(),
        Benchmark::single("compile/large", millis, large, "salted", compile_large).extra(),
    ];
    all.map(Benchmark::about_the_runtime).into()
}

fn tiny(after_each: Option<Command>) -> Plan {
    let launch = Launch::new(Source::default().append(KERNELS), "count", Range::line(1, 1), [Arg::Memory(0)]);
    let output = Output::new(1, 1, |launches, _| launches as u32).accumulated();
    let mut plan = Plan::new(launch, Work::ONE_COMMAND, output);
    plan.timed.extend(after_each);
    Plan { scale: Scale::Queued, span: Span::Host, ..plan }
}

/// The kernel is a long one, because only those show whether event times can be trusted.
fn dispatch(_: &Limits) -> Plan {
    Plan { span: Span::Dispatch, work: Work::ONE_COMMAND, ..local_chase() }
}

fn compile(limits: &Limits) -> Plan {
    const STEPS: u64 = 16;
    let source = random::source(1).unroll("STEPS", STEPS).append(KERNELS);
    let launch = Launch::new(source, "fresh", Range::line(2, limits.group(32)), [Arg::Memory(0), Arg::Salt]);
    let items = launch.items();
    let output =
        Output::new(items, items, |_, item| (0..STEPS).fold(item as u32, |x, _| random_word(x.into())));
    compiling(launch, output)
}

fn compile_large(limits: &Limits) -> Plan {
    let args = [Arg::Memory(0), Arg::Memory(1), Arg::Salt];
    let launch = Launch::new(generated::source(), "generated", Range::line(2, limits.group(32)), args);
    let output = Output::new(launch.items(), launch.items(), |_, item| generated::answer(item as u32));
    compiling(launch, output).with_input(&generated::table())
}

/// Times the build of a kernel, together with its first launch.
fn compiling(launch: Launch, output: Output) -> Plan {
    let timed = vec![Command::Compile(launch.clone())];
    Plan { timed, span: Span::Host, ..Plan::new(launch, Work::ONE_COMMAND, output) }
}
