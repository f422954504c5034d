//! Global memory bandwidth, far beyond the caches and as curves.

use super::memory::{arena_bytes, fill, require_arena, with_filled_arena};
use super::random::{self, random_word, vector_sum, wrapping_sum};
use super::shapes::Shapes;
use super::walk::Walk;
use super::{Axis, Benchmark, Resource, Variant, Variants};
use crate::device::{ExecutionModel, Limits};
use crate::plan::{Arg, Command, Memory, Operation, Output, Plan, Scale, Source, Work, require};
use crate::units::{KIB, Unit};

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
    /// Whether there is a pass for each trip, or only one.
    repeated: bool,
    slices: u64,
    hop: u64,
}

pub fn benchmarks() -> Vec<Benchmark> {
    let stores = |id, about, store| {
        Benchmark::new(id, Unit::Gbps, about, move |limits| {
            walking(Shapes::of(limits).stores, move |walk, limits| store_plan(store, walk, limits))
        })
        .limited_by(Resource::Memory)
    };
    let mut benchmarks = vec![
        Benchmark::new("global/read", Unit::Gbps, "Reading global memory", |limits| {
            walking(Shapes::of(limits).reads, read_once)
        })
        .limited_by(Resource::MemoryReads),
        stores("global/write", "Writing global memory", Store::Write),
        stores("global/copy", "Copying within global memory, bytes read plus written", Store::Copy),
        stores("global/triad", "a = b + s × c in global memory, bytes read plus written", Store::Triad),
    ];
    benchmarks.extend((0..15).map(|step| (32 * KIB) << step).map(|bytes| {
        Benchmark::new("curve/bandwidth", Unit::Gbps, "Read bandwidth by working set", move |limits| {
            reread(bytes, limits)
        })
        .at(Axis::WorkingSet, bytes as f64)
    }));
    benchmarks.extend((0..7).map(|step| 1 << step).map(|stride| {
        let about = "Useful global read bandwidth by stride, in 4-byte words";
        Benchmark::new("curve/global-stride", Unit::Gbps, about, move |limits| {
            walking(&[Walk { stride, ..Shapes::of(limits).strided_read }], read_once)
        })
        .at(Axis::Stride, stride as f64)
    }));
    benchmarks
}

/// A variant per walk, named after the walk that was wanted.
fn walking(walks: &[Walk], plan: impl Fn(Walk, &Limits) -> Plan + Copy + 'static) -> Variants {
    Variant::each(walks, Walk::name, move |walk, limits| plan(walk.within(limits), limits))
}

fn source(walk: Walk) -> Source {
    walk.source().define("KEPT", kept(walk)).append(include_str!("../../kernels/global.cl"))
}

/// One in how many work-items keeps what it read. An odd number takes every lane in turn.
fn kept(walk: Walk) -> u64 {
    walk.group | 1
}

/// Reads the whole arena once per launch.
fn read_once(walk: Walk, limits: &Limits) -> Plan {
    let slices = arena_bytes(limits) / walk.slice_bytes();
    Plan { must_miss_cache: true, ..read(walk, slices, Passes { repeated: false, slices, hop: 0 }, limits) }
}

fn reread(bytes: u64, limits: &Limits) -> Variants {
    require_arena(bytes, limits)?;
    require(limits.execution_model() != ExecutionModel::Llvmpipe, "llvmpipe ends loops after 65,535 trips")?;
    Variant::only("slices", move |limits| read_repeatedly(bytes, limits))
}

/// Reads `bytes` again and again, with one group per compute unit.
fn read_repeatedly(bytes: u64, limits: &Limits) -> Plan {
    const MAX_ROUNDS: u64 = 1 << 24;
    let (shapes, groups) = (Shapes::of(limits), limits.compute_units);
    let walk = shapes.repeated_read;
    let walk = Walk { accesses: walk.accesses.min(bytes / (4 * KIB)), ..walk.within(limits) };
    let slice_bytes = (bytes / groups).max(bytes.min(256 * KIB));
    let walk = Walk { rounds: slice_bytes / walk.slice_bytes(), ..walk };
    // A slice that a unit's own cache could hold must not stay with that unit. A larger one must,
    // or groups would catch up with each other and share what they load.
    let hop = (slice_bytes < shapes.private_cache_bytes).into();
    let passes = Passes { repeated: true, slices: (bytes / slice_bytes).min(groups), hop };
    Plan { scale: Scale::Trips(MAX_ROUNDS / walk.rounds), ..read(walk, groups, passes, limits) }
}

fn read(walk: Walk, groups: u64, Passes { repeated, slices, hop }: Passes, limits: &Limits) -> Plan {
    let count = if repeated { Arg::Trips } else { Arg::uint(1) };
    let args = [Arg::Memory(1), Arg::Memory(0), count, Arg::uint(slices), Arg::uint(hop), Arg::uint(0)];
    let launch = walk.launch(source(walk), "global_read", groups, &args);
    let work = Work {
        operation: Operation::GlobalAccess,
        count: launch.items() * walk.per_item(),
        worth: walk.width * 4,
    };
    let visited = if hop == 0 { 1 } else { slices };
    let last = launch.items().saturating_sub(1);
    let words = launch.items().div_ceil(kept(walk));
    let output = Output::new(words, if repeated { words } else { walk.period() }, move |iterations, word| {
        let passes = if repeated { iterations } else { 1 };
        let item = last - word * kept(walk);
        wrapping_sum((0..passes.min(visited)).map(|pass| {
            let stand_in = (item + pass * walk.group) % (slices * walk.group);
            let sum = wrapping_sum(walk.vectors(stand_in).map(|vector| vector_sum(vector, walk.width)));
            sum.wrapping_mul((passes - pass).div_ceil(visited) as u32)
        }))
    });
    let plan = Plan::new(launch, work, output);
    Plan { working_set: Some(slices * walk.slice_bytes()), ..with_filled_arena(plan, limits) }
}

/// The arena is cut into the arrays that are loaded, followed by the one that is stored.
fn store_plan(store: Store, walk: Walk, limits: &Limits) -> Plan {
    let loaded = store as u64;
    let array_bytes = arena_bytes(limits) / (loaded + 1) / (64 * KIB) * (64 * KIB);
    let groups = array_bytes / walk.slice_bytes();
    let (array_words, array_vectors) = (array_bytes / 4, array_bytes / 4 / walk.width);
    let to = [Arg::Memory(0), Arg::uint(loaded * array_vectors)];
    let (kernel, args) = match store {
        Store::Write => ("global_write", to.to_vec()),
        Store::Copy => ("global_copy", to.to_vec()),
        Store::Triad => {
            ("global_triad", [to.clone(), [Arg::uint(array_vectors), Arg::of(TRIAD_FACTOR)]].concat())
        }
    };
    let stored = groups * walk.slice();
    let work =
        Work { operation: Operation::GlobalAccess, count: stored * (loaded + 1), worth: walk.width * 4 };
    let output = Output::new(stored * walk.width, random::PERIOD, move |_, word| match store {
        Store::Triad => {
            random_word(word).wrapping_add(random_word(array_words + word).wrapping_mul(TRIAD_FACTOR))
        }
        _ => random_word(word),
    });
    let timed = Command::Launch(walk.launch(source(walk), kernel, groups, &args));
    Plan {
        memory: vec![Memory::Device(arena_bytes(limits))],
        setup: (loaded > 0).then(|| fill(0, loaded * array_bytes, limits)).into_iter().collect(),
        working_set: Some(work.count * work.worth),
        must_miss_cache: true,
        ..Plan::of_command(timed, work, output.at(0, loaded * array_words))
    }
}
