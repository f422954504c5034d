//! The measured roofline: single-precision rate by operations per byte read.

use std::rc::Rc;

use super::flops::CHAOTIC;
use super::global::{arena_bytes, with_filled_arena};
use super::random::random_word;
use super::rounding::{Format, Rounding};
use super::walk::{Pattern, Walk};
use super::{Benchmark, wrapping_sum};
use crate::device::Limits;
use crate::plan::{Answers, Arg, Operation, Output, Plan, Scale, Work};
use crate::units::Unit;

/// These turn random bits into a float from 1 to 1.5, where the recurrence stays bounded.
const ONE_BITS: u32 = 0x3f80_0000;
const MANTISSA_MASK: u32 = 0x3f_ffff;
const B: f64 = CHAOTIC[2];
const MAX_UNROLLED: u64 = 32;

pub fn benchmarks() -> Vec<Benchmark> {
    let point = |steps: u64| {
        let about = "Single-precision rate by operations per byte read";
        Benchmark::new("curve/roofline", Unit::Gflops, about, move |limits| Ok(vec![plan(steps, limits)]))
            .at_point(steps as f64 / 2.0)
    };
    (0..10).map(|power| point(1 << power)).collect()
}

/// Every float that is read takes `steps` multiply-adds.
fn plan(steps: u64, limits: &Limits) -> Plan {
    let wanted = if limits.is_cpu() {
        Walk::new(Pattern::Streams, 16, 1, 8, 64)
    } else {
        Walk::new(Pattern::Block, 4, 256, 4, 16)
    };
    // Where arithmetic dominates, less is read, which keeps the launch and the replay short.
    let surplus = (steps / if limits.is_cpu() { 32 } else { 128 }).max(1);
    let walk = Walk { rounds: wanted.rounds / surplus, ..wanted.within(limits) };
    let groups = arena_bytes(limits) / surplus / walk.slice_bytes();
    let unrolled = steps.min(MAX_UNROLLED);
    let source = walk
        .source()
        .vector("T", "float", walk.width)
        .define("ONE_BITS", format!("{ONE_BITS}u"))
        .define("MANTISSA_MASK", format!("{MANTISSA_MASK}u"))
        .unroll("STEPS", unrolled)
        .append(include_str!("../../kernels/roofline.cl"));
    let args =
        [Arg::Memory(1), Arg::Memory(0), Arg::Uint(steps / unrolled), Arg::Uint(Format::F32.encode(B))];
    let launch = walk.launch(source, "roofline", groups, &args);
    let work = Work {
        operation: Operation::MultiplyAdd,
        count: launch.items() * walk.per_item() * steps,
        worth: 2 * walk.width,
    };
    let roundings = Rounding::allowed(Format::F32, limits.properties.list("CL_DEVICE_SINGLE_FP_CONFIG"));
    let models = roundings.into_iter().map(|rounding| answers(walk, steps, rounding)).collect();
    let output = Output::of_models(launch.items(), models).costing(walk.per_item() * walk.width * steps);
    let plan = with_filled_arena(Plan::new(wanted.name(), launch, work, output), limits);
    Plan { scale: Scale::Once, working_set: Some(groups * walk.slice_bytes()), ..plan }
}

fn answers(walk: Walk, steps: u64, rounding: Rounding) -> Answers {
    let end = move |word| {
        let start = f64::from(f32::from_bits(random_word(word) & MANTISSA_MASK | ONE_BITS));
        Format::F32.encode((0..steps).fold(start, |x, _| rounding.multiply_add(x, x, B))) as u32
    };
    let words = move |vector| vector * walk.width..(vector + 1) * walk.width;
    Rc::new(move |_| Box::new(move |item| wrapping_sum(walk.vectors(item).flat_map(words).map(end))))
}
