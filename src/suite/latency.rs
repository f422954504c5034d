//! Memory latency, by following a ring of nodes in random order.

use super::memory::{arena_bytes, require_arena};
use super::shapes::Shapes;
use super::{Axis, Benchmark, Variant, random};
use crate::device::Limits;
use crate::plan::{Arg, Command, Launch, Memory, Operation, Output, Plan, Range, Source, Work};
use crate::units::{KIB, MIB, Unit};

const STEPS: u64 = 256;
/// Rings up to this size may fit in a cache that does not outlive a launch.
const SWEPT_BYTES: u64 = 2 * MIB;

pub fn benchmarks() -> Vec<Benchmark> {
    let about = "One dependent load from local memory";
    let local = Benchmark::single("local/latency", Unit::Nanoseconds, about, "chase", |_| local_chase());
    // Two points per doubling place a cache's size within a factor of 1.5.
    let sizes = (0..35).map(|step| ((4 + step % 2 * 2) * KIB) << (step / 2));
    let points = sizes.map(|bytes| {
        let about = "Global memory latency by working set (pointer chase)";
        Benchmark::new("curve/latency", Unit::Nanoseconds, about, move |limits| {
            require_arena(bytes, limits)?;
            Variant::only("chase", move |limits| global_chase(bytes, limits))
        })
        .at(Axis::WorkingSet, bytes as f64)
    });
    [local].into_iter().chain(points).collect()
}

/// One work-item that stays busy for as long as it is told, and takes hardly any memory.
pub fn local_chase() -> Plan {
    const NODES: u64 = 61;
    const NODE_BYTES: u64 = 8;
    let source =
        source("local", NODE_BYTES, random::source(1).define("NODES", NODES).define("IN_LOCAL_MEMORY", 1));
    let launch = Launch::new(source, "chase_local", Range::line(1, 1), [Arg::Memory(0), Arg::Trips]);
    Plan { local_bytes: NODES * NODE_BYTES, ..plan(launch, Operation::LocalAccess, NODES) }
}

fn global_chase(bytes: u64, limits: &Limits) -> Plan {
    let shapes = Shapes::of(limits);
    let node_bytes = shapes.line_bytes;
    // With an odd count, no small number of trips goes round the ring exactly.
    let nodes = bytes / node_bytes - 1;
    let source = source("global", node_bytes, random::source(1).define("IN_LOCAL_MEMORY", 0));
    // A large allocation often starts just below a high power of two. Pages on both sides of that
    // clash in the L1 cache of AMD's processors, and a tiny ring there would show the L2's latency.
    let skipped_words = (arena_bytes(limits) - bytes).min(MIB) / 4;
    let ring = vec![Arg::Memory(1), Arg::uint(skipped_words), Arg::Memory(0), Arg::uint(nodes)];
    let group = limits.group(64);
    let link =
        Launch::new(source.clone(), "link_ring", Range::line(nodes.div_ceil(group), group), ring.clone());
    let one_group = Range::line(1, limits.group(shapes.sweep_group));
    let lap = Launch::new(source.clone(), "lap", one_group.clone(), ring.clone());
    let swept = if bytes <= SWEPT_BYTES { nodes } else { 0 };
    let chase =
        Launch::new(source, "chase_global", one_group, [ring, vec![Arg::uint(swept), Arg::Trips]].concat());
    Plan {
        memory: vec![Memory::Device(12), Memory::Device(arena_bytes(limits))],
        setup: vec![Command::Launch(link), Command::Launch(lap)],
        working_set: Some(bytes),
        ..plan(chase, Operation::GlobalAccess, nodes)
    }
}

fn source(space: &str, node_bytes: u64, start: Source) -> Source {
    start
        .define("SPACE", space)
        .define("NODE_BYTES", node_bytes)
        .unroll("STEPS", STEPS)
        .append(include_str!("../../kernels/chase.cl"))
}

fn plan(launch: Launch, operation: Operation, nodes: u64) -> Plan {
    let output = Output::new(1, 1, move |trips, _| (trips * STEPS % nodes + 1) as u32);
    Plan::new(launch, Work { operation, count: STEPS, worth: 1 }, output)
}
