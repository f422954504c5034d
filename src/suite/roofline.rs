//! The measured roofline: single-precision rate by operations per byte read.

use std::rc::Rc;

use itertools::Itertools;

use super::flops::candidate_shapes;
use super::memory::{arena_bytes, with_filled_arena};
use super::orbit::{Orbit, Replay};
use super::random::{REPEATING_BITS, random_word, wrapping_sum};
use super::rounding::{FloatFormat, Rounding};
use super::shapes::Shapes;
use super::spelling::Spelling;
use super::walk::Walk;
use super::{Axis, Benchmark, Variant, Variants};
use crate::device::Limits;
use crate::plan::{Answers, Arg, Model, Operation, Output, Plan, Work};
use crate::units::Unit;

/// These turn random bits into one of a few thousand floats just above 1, which the host can
/// all replay.
const ONE_BITS: u32 = 0x3f80_0000;
const MANTISSA_MASK: u32 = (1 << REPEATING_BITS) - 1;
/// The operands of this class keep such floats bounded in every spelling.
const CLASS: u64 = 2;
const MAX_UNROLLED: u64 = 32;

pub fn benchmarks() -> Vec<Benchmark> {
    let point = |steps: u64| {
        let about = "Single-precision rate by operations per byte read";
        Benchmark::new("curve/roofline", Unit::Gflops, about, move |limits| variants(steps, limits))
            .at(Axis::Intensity, steps as f64 / 2.0)
    };
    (0..10).map(|power| point(1 << power)).collect()
}

/// A variant for each spelling that `flops/f32` tries, since the best differs between devices.
fn variants(steps: u64, limits: &Limits) -> Variants {
    let walk = Shapes::of(limits).roofline;
    let variant = |spelling| {
        let name = match spelling {
            Spelling::Square => walk.name(),
            _ => format!("{}-{}", <&str>::from(spelling), walk.name()),
        };
        Variant::new(name, move |limits| plan(steps, spelling, walk.within(limits), limits))
    };
    Ok(candidate_shapes(FloatFormat::F32, limits)
        .map(|(spelling, _)| spelling)
        .unique()
        .map(variant)
        .collect())
}

/// Every float that is read takes `steps` multiply-adds.
fn plan(steps: u64, spelling: Spelling, wanted: Walk, limits: &Limits) -> Plan {
    // Where arithmetic dominates, less is read, which keeps the launch short.
    let surplus = (steps / Shapes::of(limits).roofline_steps).max(1);
    let walk = Walk { rounds: wanted.rounds / surplus, ..wanted };
    let groups = arena_bytes(limits) / surplus / walk.slice_bytes();
    let unrolled = steps.min(MAX_UNROLLED);
    let source = walk
        .source()
        .vector("T", "float", walk.width)
        .define("ONE_BITS", format!("{ONE_BITS}u"))
        .define("MANTISSA_MASK", format!("{MANTISSA_MASK}u"))
        .define("STEP(last, before, a_or_b)", format!("({})", spelling.step()))
        .unroll("STEPS", unrolled)
        .append(include_str!("../../kernels/roofline.cl"));
    let orbit = spelling.orbit(FloatFormat::F32, CLASS, 0);
    let [a, b] = [orbit.a, orbit.b].map(|bits| Arg::of(f32::from_bits(bits as u32)));
    let args = [Arg::Memory(1), Arg::Memory(0), Arg::uint(steps / unrolled), a, b];
    let launch = walk.launch(source, "roofline", groups, &args);
    let work = Work {
        operation: Operation::MultiplyAdd,
        count: launch.items() * walk.per_item() * steps,
        worth: 2 * walk.width,
    };
    let roundings = Rounding::allowed(FloatFormat::F32, limits.properties.list(FloatFormat::F32.config()));
    let models =
        roundings.into_iter().map(|rounding| model(walk, steps, orbit, spelling.replay(rounding))).collect();
    let output = Output::of_models(launch.items(), models);
    let plan = with_filled_arena(Plan::new(launch, work, output), limits);
    Plan { working_set: Some(groups * walk.slice_bytes()), ..plan }
}

fn model(walk: Walk, steps: u64, orbit: Orbit, replay: Replay) -> Model {
    let end =
        move |mantissa: u32| replay(Orbit { last: (mantissa | ONE_BITS).into(), ..orbit }, steps) as u32;
    let words = move |vector| vector * walk.width..(vector + 1) * walk.width;
    Rc::new(move |_| {
        let ends: Vec<u32> = (0..=MANTISSA_MASK).map(&end).collect();
        let end_of = |word| ends[(random_word(word) & MANTISSA_MASK) as usize];
        Answers::of(walk.period(), walk.period(), |item| {
            wrapping_sum(walk.vectors(item).flat_map(words).map(end_of))
        })
    })
}
