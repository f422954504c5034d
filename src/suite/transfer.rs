//! Moving data between the host and the device.

use super::memory::fill;
use super::random::{self, random_word};
use super::shapes::Shapes;
use super::{Axis, Benchmark, Resource, Variant};
use crate::device::Limits;
use crate::plan::{Command, Memory, Operation, Output, Plan, Scale, Span, Transfer, Work, require};
use crate::units::{KIB, Unit};

/// Allocation 0 is on the device, and allocation 1 on the host.
const UP: (usize, usize) = (1, 0);
const DOWN: (usize, usize) = (0, 1);

pub fn benchmarks() -> Vec<Benchmark> {
    let mut benchmarks = Vec::new();
    for (name, direction, way) in
        [("upload", UP, "to the device from"), ("download", DOWN, "from the device to")]
    {
        let row =
            |kind: &str, what: &str, variant: &'static str, planner: fn((usize, usize), &Limits) -> Plan| {
                let (id, about) = (format!("transfer/{name}/{kind}"), format!("Transfers {way} {what}"));
                Benchmark::new(id, Unit::Gbps, about, move |_| {
                    Variant::only(variant, move |limits| planner(direction, limits))
                })
            };
        benchmarks.extend([
            row("pageable", "ordinary host memory", "copy", |direction, limits| {
                large(direction, Memory::Pageable, limits)
            }),
            row("pinned", "pinned host memory", "copy", |direction, limits| {
                large(direction, Memory::Pinned, limits)
            })
            .limited_by(Resource::Link),
            row("mapped", "a mapping of its buffer", "map", mapped).extra(),
        ]);
    }
    let at_once = "A pinned upload and download at once, added up";
    let between = "The driver's copy between device buffers, bytes read plus written";
    benchmarks.extend([
        Benchmark::single("transfer/both", Unit::Gbps, at_once, "two-queues", both).extra(),
        Benchmark::single("transfer/device", Unit::Gbps, between, "copy", on_device).extra(),
    ]);
    benchmarks.extend((0..8).map(|step| (4 * KIB) << (2 * step)).map(|bytes| {
        Benchmark::new("curve/transfer", Unit::Gbps, "One pinned upload, by size", move |limits| {
            require(bytes <= limits.host_bytes, "more than this host's memory allows")?;
            // The wait is part of what a small upload costs.
            Variant::only("copy", move |limits| Plan {
                scale: Scale::Once,
                ..one_way(UP, Memory::Pinned, bytes, limits)
            })
        })
        .at(Axis::Size, bytes as f64)
    }));
    benchmarks.into_iter().map(Benchmark::about_the_runtime).collect()
}

fn large_bytes(limits: &Limits, buffers: u64) -> u64 {
    let wanted = (Shapes::of(limits).transfer_bytes)(limits);
    wanted.min(limits.max_buffer_bytes).min(limits.host_bytes / buffers) / 64 * 64
}

fn large(direction: (usize, usize), host: fn(u64) -> Memory, limits: &Limits) -> Plan {
    Plan { must_miss_cache: limits.is_cpu(), ..one_way(direction, host, large_bytes(limits, 2), limits) }
}

fn one_way((from, to): (usize, usize), host: fn(u64) -> Memory, bytes: u64, limits: &Limits) -> Plan {
    let transfer = Transfer { from, to, bytes };
    Plan {
        memory: vec![Memory::Device(bytes), host(bytes)],
        setup: prepare(transfer, 0, limits),
        working_set: Some(2 * bytes),
        ..plan(Command::Copy(transfer), bytes, arrival(transfer))
    }
}

fn mapped(direction: (usize, usize), limits: &Limits) -> Plan {
    let bytes = large_bytes(limits, 2);
    let timed = Command::Map(Transfer { from: direction.0, to: direction.1, bytes });
    Plan { timed: vec![timed], ..large(direction, Memory::Pageable, limits) }
}

fn both(limits: &Limits) -> Plan {
    let bytes = large_bytes(limits, 4);
    let (up, down) = (Transfer { from: 1, to: 0, bytes }, Transfer { from: 2, to: 3, bytes });
    Plan {
        memory: [Memory::Device(bytes), Memory::Pinned(bytes)].repeat(2),
        setup: [prepare(up, 0, limits), prepare(down, 2, limits)].concat(),
        outputs: vec![arrival(up), arrival(down)],
        working_set: Some(4 * bytes),
        must_miss_cache: limits.is_cpu(),
        timed: vec![Command::Copy(up), Command::Flush, Command::UseQueue(1), Command::Copy(down)],
        ..plan(Command::Copy(up), 2 * bytes, arrival(up))
    }
}

fn on_device(limits: &Limits) -> Plan {
    let transfer = Transfer { from: 0, to: 1, bytes: limits.stream_bytes() / 128 * 64 };
    Plan {
        memory: vec![Memory::Device(transfer.bytes); 2],
        setup: prepare(transfer, 0, limits),
        span: Span::Device,
        working_set: Some(2 * transfer.bytes),
        must_miss_cache: true,
        ..plan(Command::Copy(transfer), 2 * transfer.bytes, arrival(transfer))
    }
}

/// Puts random bits into the source, by way of the buffer on the device. That also touches every
/// page: untouched ones would all be one page of zeros, and read far too fast.
fn prepare(transfer: Transfer, device: usize, limits: &Limits) -> Vec<Command> {
    let to_host = (transfer.from != device).then_some(Command::Copy(Transfer {
        from: device,
        to: transfer.from,
        ..transfer
    }));
    [fill(device, transfer.bytes, limits)].into_iter().chain(to_host).collect()
}

fn arrival(transfer: Transfer) -> Output {
    Output::new(transfer.bytes / 4, random::PERIOD, |_, word| random_word(word)).at(transfer.to, 0)
}

fn plan(timed: Command, bytes: u64, output: Output) -> Plan {
    let work = Work { operation: Operation::Host, count: bytes, worth: 1 };
    Plan { span: Span::Host, ..Plan::of_command(timed, work, output) }
}
