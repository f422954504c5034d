//! Memory latency, by following a ring of nodes in random order.

use super::global::{arena_bytes, require_arena};
use super::{Benchmark, Plans, random};
use crate::device::Limits;
use crate::plan::{Arg, Command, Launch, Memory, Operation, Output, Plan, Source, Work};
use crate::units::{KIB, MIB, Unit};

const STEPS: u64 = 256;
/// Rings up to this size may fit in a cache that does not outlive a launch.
const SWEPT_BYTES: u64 = 2 * MIB;

pub fn benchmarks() -> Vec<Benchmark> {
    let local =
        Benchmark::new("local/latency", Unit::Nanoseconds, "One dependent load from local memory", |_| {
            Ok(vec![local_chase()])
        });
    // Two points per doubling place a cache's size within a factor of 1.5.
    let sizes = (0..35).map(|step| ((4 + step % 2 * 2) * KIB) << (step / 2));
    let points = sizes.map(|bytes| {
        let about = "Global memory latency by working set (pointer chase)";
        Benchmark::new("curve/latency", Unit::Nanoseconds, about, move |limits| global_chase(bytes, limits))
            .at_size(bytes)
    });
    [local].into_iter().chain(points).collect()
}

/// One work-item that stays busy for as long as it is told, and takes hardly any memory.
pub fn local_chase() -> Plan {
    const NODES: u64 = 61;
    const NODE_BYTES: u64 = 8;
    let source =
        source("local", NODE_BYTES, random::source(1).define("NODES", NODES).define("IN_LOCAL_MEMORY", 1));
    let launch =
        Launch { source, kernel: "chase_local", groups: 1, group: 1, args: vec![Arg::Memory(0), Arg::Trips] };
    Plan { local_bytes: NODES * NODE_BYTES, ..plan(launch, Operation::LocalAccess, NODES) }
}

fn global_chase(bytes: u64, limits: &Limits) -> Plans {
    require_arena(bytes, limits)?;
    let node_bytes = if limits.is_cpu() { 64 } else { 128 };
    // With an odd count, no small number of trips goes round the ring exactly.
    let nodes = bytes / node_bytes - 1;
    let source = source("global", node_bytes, random::source(1).define("IN_LOCAL_MEMORY", 0));
    // A large allocation often starts just below a high power of two. Pages on both sides of that
    // clash in the L1 cache of AMD's processors, and a tiny ring there would show the L2's latency.
    let skipped_words = (arena_bytes(limits) - bytes).min(MIB) / 4;
    let ring = vec![Arg::Memory(1), Arg::Uint(skipped_words), Arg::Memory(0), Arg::Uint(nodes)];
    let group = limits.group(64);
    let link = Launch {
        source: source.clone(),
        kernel: "link_ring",
        groups: nodes.div_ceil(group),
        group,
        args: ring.clone(),
    };
    let swept = if bytes <= SWEPT_BYTES { nodes } else { 0 };
    let args = [ring, vec![Arg::Uint(swept), Arg::Trips]].concat();
    let group = if limits.is_cpu() { 1 } else { limits.group(256) };
    let lap = Launch { kernel: "lap", groups: 1, group, ..link.clone() };
    let chase = Launch { source, kernel: "chase_global", groups: 1, group, args };
    Ok(vec![Plan {
        memory: vec![Memory::Device(12), Memory::Device(arena_bytes(limits))],
        setup: vec![Command::Launch(link), Command::Launch(lap)],
        working_set: Some(bytes),
        ..plan(chase, Operation::GlobalAccess, nodes)
    }])
}

fn source(space: &str, node_bytes: u64, start: Source) -> Source {
    start
        .define("SPACE", space)
        .define("NODE_BYTES", node_bytes)
        .unroll("STEPS", STEPS)
        .append(include_str!("../../kernels/chase.cl"))
}

fn plan(launch: Launch, operation: Operation, nodes: u64) -> Plan {
    let output = Output::new(1, move |trips, _| (trips * STEPS % nodes + 1) as u32);
    Plan::new("chase", launch, Work { operation, count: STEPS, worth: 1 }, output)
}
