//! What a driver costs the host: allocating memory, and waiting for a kernel.

use super::latency::local_chase;
use super::{Benchmark, Variant};
use crate::device::Limits;
use crate::plan::{Arg, Command, Launch, Memory, Output, Plan, Range, Source, Span, Work, require};
use crate::units::{KIB, MIB, Unit};

const BUFFER_BYTES: u64 = 16 * MIB;
const PAGE_BYTES: u64 = 4 * KIB;

pub fn benchmarks() -> Vec<Benchmark> {
    let allocating = "Creating a buffer of 16 MiB, using it for the first time and releasing it";
    let waiting = "Processor time used in each millisecond of waiting for a kernel";
    let all = [
        Benchmark::single("host/allocate", Unit::Microseconds, allocating, "touch", allocate),
        Benchmark::new("host/waiting", Unit::Microseconds, waiting, |_| {
            require(cfg!(unix), "this system counts processor time too coarsely")?;
            Variant::only("chase", |_| Plan { span: Span::Waiting, work: Work::ONE_COMMAND, ..local_chase() })
        }),
    ];
    all.map(|benchmark| benchmark.about_the_runtime().extra()).into()
}

fn allocate(limits: &Limits) -> Plan {
    let bytes = BUFFER_BYTES.min(limits.max_buffer_bytes).max(MIB);
    let (pages, group) = (bytes / PAGE_BYTES, limits.group(64));
    let source = Source::default().append(include_str!("../../kernels/allocate.cl"));
    let args = [Arg::Memory(1), Arg::Memory(0), Arg::uint(PAGE_BYTES / 4)];
    let launch = Launch::new(source, "touch", Range::line(pages / group, group), args);
    let output = Output::new(pages, 1, |_, page| page as u32);
    Plan {
        memory: vec![Memory::Device(pages * 4), Memory::Device(bytes)],
        working_set: Some(bytes),
        span: Span::Host,
        ..Plan::of_command(Command::Renew(1, launch), Work::ONE_COMMAND, output)
    }
}
