//! Global memory bandwidth, far beyond the caches and as curves.

use super::random::{fill, random_word, vector_sum};
use super::walk::Pattern::{Block, Streams};
use super::walk::Walk;
use super::{Benchmark, Plans, wrapping_sum};
use crate::device::{Limits, Style};
use crate::plan::{Arg, Command, Memory, Operation, Output, Plan, Scale, Source, Unsupported, Work, require};
use crate::units::{KIB, MIB, Unit, size};

const TRIAD_FACTOR: u32 = 3;

/// A kernel that stores, with the number of arrays that it loads.
#[derive(Clone, Copy)]
enum Store {
    Write = 0,
    Copy = 1,
    Triad = 2,
}

/// How often a group reads a slice, how many slices there are, and whether it moves on each time.
#[derive(Clone, Copy)]
struct Passes {
    count: Arg,
    slices: u64,
    hop: u64,
}

pub fn benchmarks() -> Vec<Benchmark> {
    let stores = |id, about, store| {
        Benchmark::new(id, Unit::Gbps, about, move |limits| {
            Ok(named(store_walks(limits), limits, |walk| store_plan(store, walk, limits)))
        })
    };
    let mut benchmarks = vec![
        Benchmark::new("global/read", Unit::Gbps, "Reading global memory", |limits| {
            Ok(named(read_walks(limits), limits, |walk| read_once(walk, limits)))
        }),
        stores("global/write", "Writing global memory", Store::Write),
        stores("global/copy", "Copying within global memory, bytes read plus written", Store::Copy),
        stores("global/triad", "a = b + s × c in global memory, bytes read plus written", Store::Triad),
    ];
    benchmarks.extend((0..15).map(|step| (32 * KIB) << step).map(|bytes| {
        Benchmark::new("curve/bandwidth", Unit::Gbps, "Read bandwidth by working set", move |limits| {
            reread(bytes, limits)
        })
        .at_size(bytes)
    }));
    benchmarks.extend((0..7).map(|step| 1 << step).map(|stride| {
        let about = "Useful global read bandwidth by stride, in 4-byte words";
        Benchmark::new("curve/global-stride", Unit::Gbps, about, move |limits| {
            let walk =
                if limits.is_cpu() { Walk::new(Block, 1, 16, 8, 8) } else { Walk::new(Block, 1, 256, 16, 4) };
            Ok(named(vec![Walk { stride, ..walk }], limits, |walk| read_once(walk, limits)))
        })
        .at_point(stride as f64)
    }));
    benchmarks
}

fn read_walks(limits: &Limits) -> Vec<Walk> {
    match limits.style() {
        Style::Vectors => vec![
            Walk::new(Streams, 16, 1, 4, 512),
            Walk::new(Block, 16, 1, 4, 512),
            Walk::new(Block, 4, 64, 4, 4),
        ],
        Style::Llvmpipe => vec![Walk::new(Block, 4, 8, 4, 128), Walk::new(Block, 2, 8, 4, 256)],
        Style::Gpu => vec![
            Walk::new(Block, 4, 256, 4, 1),
            Walk::new(Block, 4, 256, 4, 4),
            Walk::new(Block, 1, 256, 16, 1),
        ],
    }
}

fn store_walks(limits: &Limits) -> Vec<Walk> {
    match limits.style() {
        Style::Vectors => vec![
            Walk { streaming: true, ..Walk::new(Block, 16, 1, 4, 512) },
            Walk::new(Streams, 16, 1, 4, 512),
            Walk::new(Block, 4, 64, 4, 4),
        ],
        Style::Llvmpipe => read_walks(limits),
        Style::Gpu => [(4, 256, 1), (4, 128, 1), (4, 256, 4), (1, 256, 4)]
            .map(|(width, group, accesses)| Walk::new(Block, width, group, accesses, 1))
            .into(),
    }
}

/// A plan per walk, named after the walk that was wanted.
fn named(walks: Vec<Walk>, limits: &Limits, plan: impl Fn(Walk) -> Plan) -> Vec<Plan> {
    walks.into_iter().map(|walk| Plan { variant: walk.name(), ..plan(walk.within(limits)) }).collect()
}

fn source(walk: Walk) -> Source {
    walk.source().define("KEPT", kept(walk)).append(include_str!("../../kernels/global.cl"))
}

/// One in how many work-items keeps what it read. An odd number takes every lane in turn.
fn kept(walk: Walk) -> u64 {
    walk.group | 1
}

/// The large buffer that the streaming benchmarks share, so that it is paged in only once.
pub fn arena_bytes(limits: &Limits) -> u64 {
    limits.stream_bytes() / 64 * 64
}

/// Reads the whole arena once per launch.
fn read_once(walk: Walk, limits: &Limits) -> Plan {
    let slices = arena_bytes(limits) / walk.slice_bytes();
    let passes = Passes { count: Arg::Uint(1), slices, hop: 0 };
    Plan { scale: Scale::Once, must_miss_cache: true, ..read(walk, slices, passes, limits) }
}

/// Reads `bytes` again and again, with one group per compute unit.
fn reread(bytes: u64, limits: &Limits) -> Plans {
    const MAX_ROUNDS: u64 = 1 << 24;
    require_arena(bytes, limits)?;
    require(limits.style() != Style::Llvmpipe, "llvmpipe ends loops after 65,535 trips")?;
    let (walk, private_cache) = if limits.is_cpu() {
        (Walk::new(Block, 16, 1, 8, 1), 4 * MIB)
    } else {
        (Walk::new(Block, 4, 256, (bytes / (4 * KIB)).min(16), 1), 384 * KIB)
    };
    let (walk, groups) = (walk.within(limits), limits.compute_units);
    let slice_bytes = (bytes / groups).max(bytes.min(256 * KIB));
    let walk = Walk { rounds: slice_bytes / walk.slice_bytes(), ..walk };
    // A slice that a unit's own cache could hold must not stay with that unit. A larger one must,
    // or groups would catch up with each other and share what they load.
    let passes = Passes {
        count: Arg::Trips,
        slices: (bytes / slice_bytes).min(groups),
        hop: (slice_bytes < private_cache).into(),
    };
    Ok(vec![Plan {
        variant: "slices".into(),
        scale: Scale::Trips(MAX_ROUNDS / walk.rounds),
        ..read(walk, groups, passes, limits)
    }])
}

/// Fails unless a working set fits in the arena.
pub fn require_arena(bytes: u64, limits: &Limits) -> Result<(), Unsupported> {
    require(
        bytes <= arena_bytes(limits),
        &format!("beyond the {} that this device is given", size(arena_bytes(limits))),
    )
}

fn read(walk: Walk, groups: u64, Passes { count, slices, hop }: Passes, limits: &Limits) -> Plan {
    let args = [Arg::Memory(1), Arg::Memory(0), count, Arg::Uint(slices), Arg::Uint(hop), Arg::Uint(0)];
    let launch = walk.launch(source(walk), "global_read", groups, &args);
    let work = Work {
        operation: Operation::GlobalAccess,
        count: launch.items() * walk.per_item(),
        worth: walk.width * 4,
    };
    let visited = if hop == 0 { 1 } else { slices };
    let last = launch.items().saturating_sub(1);
    let output = Output::new(launch.items().div_ceil(kept(walk)), move |effort, word| {
        let passes = if count == Arg::Trips { effort } else { 1 };
        let item = last - word * kept(walk);
        wrapping_sum((0..passes.min(visited)).map(|pass| {
            let stand_in = (item + pass * walk.group) % (slices * walk.group);
            let sum = wrapping_sum(walk.vectors(stand_in).map(|vector| vector_sum(vector, walk.width)));
            sum.wrapping_mul((passes - pass).div_ceil(visited) as u32)
        }))
    });
    let plan = Plan::new("", launch, work, output.costing(visited * walk.per_item() * walk.width));
    Plan { working_set: Some(slices * walk.slice_bytes()), ..with_filled_arena(plan, limits) }
}

/// Adds the arena, full of random bits, as allocation 1.
pub fn with_filled_arena(mut plan: Plan, limits: &Limits) -> Plan {
    plan.memory.push(Memory::Device(arena_bytes(limits)));
    plan.setup.push(fill(1, arena_bytes(limits), limits));
    plan
}

/// The arena is cut into the arrays that are loaded, followed by the one that is stored.
fn store_plan(store: Store, walk: Walk, limits: &Limits) -> Plan {
    let loaded = store as u64;
    let array_bytes = arena_bytes(limits) / (loaded + 1) / (64 * KIB) * (64 * KIB);
    let groups = array_bytes / walk.slice_bytes();
    let (array_words, array_vectors) = (array_bytes / 4, array_bytes / 4 / walk.width);
    let to = [Arg::Memory(0), Arg::Uint(loaded * array_vectors)];
    let (kernel, args) = match store {
        Store::Write => ("global_write", to.to_vec()),
        Store::Copy => ("global_copy", to.to_vec()),
        Store::Triad => {
            ("global_triad", [to, [Arg::Uint(array_vectors), Arg::Uint(TRIAD_FACTOR.into())]].concat())
        }
    };
    let stored = groups * walk.slice();
    let work =
        Work { operation: Operation::GlobalAccess, count: stored * (loaded + 1), worth: walk.width * 4 };
    let output = Output::new(stored * walk.width, move |_, word| match store {
        Store::Triad => {
            random_word(word).wrapping_add(random_word(array_words + word).wrapping_mul(TRIAD_FACTOR))
        }
        _ => random_word(word),
    });
    let timed = Command::Launch(walk.launch(source(walk), kernel, groups, &args));
    Plan {
        memory: vec![Memory::Device(arena_bytes(limits))],
        setup: (loaded > 0).then(|| fill(0, loaded * array_bytes, limits)).into_iter().collect(),
        scale: Scale::Once,
        working_set: Some(work.count * work.worth),
        must_miss_cache: true,
        ..Plan::of_command("", timed, work, output.at(0, loaded * array_words))
    }
}
