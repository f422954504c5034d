//! Atomic throughput in global and local memory.

use strum::Display;

use super::ptx::{self, NVIDIA_INSTRUCTIONS};
use super::shapes::{Grid, Shapes};
use super::{Axis, Benchmark, Variant, Variants};
use crate::device::Limits;
use crate::plan::{
    Arg, Launch, MAX_TRIPS, Operation, Output, Plan, Range, Scale, Source, Support, Work, require,
};
use crate::units::Unit;

const STEPS: u64 = 16;
/// Floats count exactly up to here.
const EXACT_FLOAT: u64 = 1 << 24;
/// A swap loop retries once for every contender's success, so its contenders are few.
const SWAP_CONTENDERS: u64 = 64;

#[derive(Clone, Copy, Display, PartialEq)]
#[strum(serialize_all = "lowercase")]
enum AddressSpace {
    Global,
    Local,
}

#[derive(Clone, Copy, Display, PartialEq)]
enum Op {
    #[strum(to_string = "add-i32")]
    Add32,
    #[strum(to_string = "add-i64")]
    Add64,
    #[strum(to_string = "add-f32")]
    AddFloat,
    #[strum(to_string = "cas-i32")]
    Swap,
}

/// How a device does an operation.
struct Method {
    name: &'static str,
    /// The definitions that `atomics.cl` needs for it.
    source: Source,
    /// The built-in function that it calls.
    call: &'static str,
    retries: bool,
    support: Support,
}

pub fn benchmarks() -> Vec<Benchmark> {
    let ops = [
        (Op::Add32, "32-bit atomic adds"),
        (Op::Add64, "64-bit atomic adds"),
        (Op::AddFloat, "Successful float atomic adds"),
        (Op::Swap, "Compare-and-swap attempts"),
    ];
    let sharings =
        [("private", "an address per work-item", None), ("contended", "all on one address", Some(1))];
    let rows = itertools::iproduct!([AddressSpace::Global, AddressSpace::Local], ops, sharings).map(
        |(space, (op, what), (sharing, how, addresses))| {
            let (id, about) =
                (format!("atomics/{space}/{op}/{sharing}"), format!("{what} in {space} memory, {how}"));
            let default =
                op == Op::Add32 || (space, op, addresses) == (AddressSpace::Global, Op::AddFloat, None);
            let row =
                Benchmark::new(id, Unit::Gops, about, move |limits| variants(space, op, addresses, limits));
            if default { row } else { row.extra() }
        },
    );
    let points = (0..9).map(|step| 1 << (2 * step)).map(|addresses: u64| {
        let about = "Global 32-bit atomic adds by number of addresses";
        Benchmark::new("curve/atomics", Unit::Gops, about, move |limits| {
            variants(AddressSpace::Global, Op::Add32, Some(addresses), limits)
        })
        .at(Axis::Addresses, addresses as f64)
    });
    rows.chain(points).collect()
}

/// Work-items share this many `addresses`, or have one each.
fn variants(space: AddressSpace, op: Op, addresses: Option<u64>, limits: &Limits) -> Variants {
    require(
        op != Op::Add64 || limits.has("cl_khr_int64_base_atomics"),
        "the device has no cl_khr_int64_base_atomics",
    )?;
    let shapes = Shapes::of(limits);
    let grids = if (space, addresses) == (AddressSpace::Global, None) {
        shapes.private_atomics
    } else {
        &[shapes.atomics]
    };
    let variant = |&grid: &Grid| {
        let method = method(space, op, limits);
        let (name, support) = (format!("{}-g{}-x{}", method.name, grid.group, grid.waves), method.support);
        Variant::new(name, move |limits| plan(space, op, addresses, &method, grid, limits)).on(support)
    };
    Ok(grids.iter().map(variant).collect())
}

fn method(space: AddressSpace, op: Op, limits: &Limits) -> Method {
    let cell = |name: &str| Source::default().define("CELL", name);
    let native =
        |source, call| Method { name: "native", source, call, retries: false, support: Support::Standard };
    let capability = format!("CL_DEVICE_{}_FP_ATOMIC_ADD_EXT", space.to_string().to_uppercase());
    match op {
        Op::Add32 => native(cell("uint").define("ADD", "atomic_add"), "atomic_add"),
        Op::Add64 => {
            native(cell("ulong").enable("cl_khr_int64_base_atomics").define("ADD", "atom_add"), "atom_add")
        }
        Op::Swap => native(cell("uint").define("COMPARE_AND_SWAP", 1), "atomic_cmpxchg"),
        Op::AddFloat
            if limits.properties.lists("CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT", &capability) =>
        {
            let scope = if space == AddressSpace::Global { "device" } else { "work_group" };
            let add = format!(
                "atomic_fetch_add_explicit((volatile SPACE atomic_float *)cell, x, memory_order_relaxed, memory_scope_{scope})"
            );
            native(
                cell("float").modern(limits.version()).define("ADD(cell, x)", add),
                "atomic_fetch_add_explicit",
            )
        }
        // NVIDIA's local memory has no float adder: there, its own instruction is a swap loop too.
        Op::AddFloat if space == AddressSpace::Global && limits.has_ptx(20) => Method {
            name: "ptx",
            support: ptx::on_this_card(Support::Vendor, limits),
            ..native(cell("float").append(NVIDIA_INSTRUCTIONS).define("ADD", "ptx_add_global"), "red")
        },
        Op::AddFloat => Method {
            name: "cas-loop",
            retries: true,
            ..native(cell("uint").define("FLOAT_BY_SWAPPING", 1), "atomic_cmpxchg")
        },
    }
}

fn plan(
    space: AddressSpace,
    op: Op,
    shared: Option<u64>,
    method: &Method,
    Grid { group: wanted_group, waves }: Grid,
    limits: &Limits,
) -> Plan {
    let cell_words = if op == Op::Add64 { 2 } else { 1 };
    let (groups, group) =
        grid(space, shared, method, wanted_group.min(limits.local_bytes / 8).max(1), limits);
    let groups = groups * waves;
    let (contenders, rings) =
        if space == AddressSpace::Local { (group, groups) } else { (groups * group, 1) };
    let addresses = shared.unwrap_or(contenders);
    let source = method
        .source
        .clone()
        .define("SPACE", space)
        .define("IN_LOCAL_MEMORY", u8::from(space == AddressSpace::Local))
        .define("GROUP", group)
        .unroll("STEPS", STEPS)
        .append(include_str!("../../kernels/atomics.cl"));
    let args = [Arg::Memory(0), Arg::Trips, Arg::uint(1), Arg::uint(addresses)];
    let launch = Launch::new(source, "atomics", Range::line(groups, group), args);
    let work = Work { operation: Operation::Call(method.call), count: launch.items() * STEPS, worth: 1 };
    let output =
        Output::new(rings * addresses * cell_words, shared.unwrap_or(1) * cell_words, move |trips, word| {
            let total = (contenders - word / cell_words % addresses).div_ceil(addresses) * STEPS * trips;
            match op {
                Op::AddFloat => (total as f32).to_bits(),
                Op::Add64 => bytemuck::cast::<u64, [u32; 2]>(total)[word as usize % 2],
                _ => total as u32,
            }
        });
    let output = match op {
        Op::AddFloat => output.of_type::<f32>(),
        Op::Add64 => output.of_type::<u64>(),
        _ => output,
    };
    let per_trip = contenders.div_ceil(addresses) * STEPS;
    let max_trips = match (op, method.retries) {
        // The retries are trips of a loop too.
        (_, true) => MAX_TRIPS / STEPS / contenders.div_ceil(addresses).min(8),
        (Op::AddFloat, _) => MAX_TRIPS.min(EXACT_FLOAT / per_trip),
        _ => MAX_TRIPS,
    };
    Plan {
        scale: Scale::Trips(max_trips),
        local_bytes: if space == AddressSpace::Local { group * cell_words * 4 } else { 0 },
        ..Plan::new(launch, work, if space == AddressSpace::Global { output.accumulated() } else { output })
    }
}

/// The number of groups and their size.
fn grid(
    space: AddressSpace,
    shared: Option<u64>,
    method: &Method,
    wanted_group: u64,
    limits: &Limits,
) -> (u64, u64) {
    let group = limits.group(wanted_group);
    match (space, shared) {
        (AddressSpace::Global, Some(_)) if method.retries => {
            let groups = limits.compute_units.min(SWAP_CONTENDERS);
            (groups, limits.group(SWAP_CONTENDERS / groups))
        }
        (AddressSpace::Local, Some(_)) if method.retries => {
            (limits.groups(group), group.min(SWAP_CONTENDERS))
        }
        // A group per compute unit saturates one address, and more would make a single trip long.
        (AddressSpace::Global, Some(addresses)) => {
            let groups = (addresses * 32 / group).clamp(limits.compute_units, limits.groups(group));
            (groups.max(addresses.div_ceil(group)), group)
        }
        _ => (limits.groups(group), group),
    }
}
