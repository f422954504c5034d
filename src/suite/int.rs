//! Integer multiply-add throughput.
//!
//! Each step adds a function of the last value to the one before. That can be undone, so unlike
//! `x * x + b` in integers it never converges.

use std::rc::Rc;

use super::chains::{Recurrence, multiply_add};
use super::orbit::{Orbit, Replay};
use super::ptx::{self, NVIDIA_INSTRUCTIONS};
use super::random::random_word;
use super::shapes::{Shape, Shapes};
use super::{Benchmark, Resource, Variants};
use crate::device::{ExecutionModel, Limits};
use crate::plan::{Operation, Source, Support, Work, require};
use crate::units::Unit;

const WORD: (&str, usize) = ("uint", 4);

pub fn benchmarks() -> Vec<Benchmark> {
    vec![
        int(("uchar", 1)),
        int(("ushort", 2)),
        words(),
        int(("ulong", 8)),
        Benchmark::new("int/dot-i8", Unit::Gops, "Dot products of four 8-bit integers", dot)
            .limited_by(Resource::DotInt8),
        Benchmark::new("int/mul24", Unit::Gops, "24-bit integer multiply-adds", mul24).extra(),
    ]
}

pub fn words() -> Benchmark {
    int(WORD).limited_by(Resource::Int32)
}

fn int(lane: (&'static str, usize)) -> Benchmark {
    let bits = lane.1 * 8;
    let about = format!("{bits}-bit integer multiply-adds");
    Benchmark::new(format!("int/i{bits}"), Unit::Gops, about, move |limits| plain(lane, limits))
}

fn plain(lane: (&'static str, usize), limits: &Limits) -> Variants {
    require(lane.1 < 8 || limits.has_int64(), "the device has no 64-bit integers")?;
    let variant = |shape: Shape| {
        // Narrow scalars are promoted to a signed `int`, in which the square could overflow.
        let is_promoted = shape.width == 1 && lane.1 < 4;
        let step = if is_promoted { "(T)((uint)last * last + before)" } else { square(lane).step };
        Recurrence { step, ..square(lane) }.variant(shape)
    };
    Ok(shapes(lane.1, limits).map(variant).collect())
}

fn mul24(limits: &Limits) -> Variants {
    // What happens to the upper bits of the factors is the driver's choice.
    let mut recurrence = Recurrence {
        step: "mad24(last, last, before)",
        work: multiply_add(Operation::Call("mad24")),
        ..square(WORD)
    };
    recurrence.replays.push(replay(4, |last, _| (last & 0xff_ffff).pow(2)));
    Ok(shapes(4, limits).map(|shape| recurrence.clone().variant(shape)).collect())
}

fn dot(limits: &Limits) -> Variants {
    let product =
        |last: u64, a: u64| (0..4).map(|byte| (last >> (8 * byte) & 255) * (a >> (8 * byte) & 255)).sum();
    let plain = Recurrence {
        name: "plain",
        prelude: Source::default().append(include_str!("../../kernels/dot.cl")),
        step: "DOT(last, a, before)",
        work: Work { count: 4, ..multiply_add(Operation::Multiply) },
        replays: vec![replay(4, product)],
        ..square(WORD)
    };
    let by_instruction = dot_instructions(limits, &plain)
        .into_iter()
        .map(|(recurrence, support)| recurrence.variant(Shape { width: 1, chains: 8 }).on(support));
    Ok(by_instruction.chain(shapes(4, limits).map(|shape| plain.clone().variant(shape))).collect())
}

/// The device's ways to compute the `plain` dot product by one instruction.
fn dot_instructions(limits: &Limits, plain: &Recurrence) -> Vec<(Recurrence, Support)> {
    const ARM: &str = "cl_arm_integer_dot_product_accumulate_int8";
    const QUALCOMM: &str = "cl_qcom_dot_product8";
    let work = Work { operation: Operation::Call("dot"), count: 1, worth: 8 };
    let by = |name, prelude, step| Recurrence { name, prelude, step, work, ..plain.clone() };
    let mut ways = Vec::new();
    if limits.has_ptx(61) {
        let prelude = Source::default().append(NVIDIA_INSTRUCTIONS);
        let support = ptx::on_this_card(Support::Vendor, limits);
        ways.push((by("ptx", prelude, "ptx_dp4a(last, a, before)"), support));
    }
    // llvmpipe offers the function too, but turns it into the plain code.
    if limits.has_feature("__opencl_c_integer_dot_product_input_4x8bit")
        && limits.execution_model() != ExecutionModel::Llvmpipe
    {
        let prelude = Source::default().modern(limits.version());
        ways.push((by("khr", prelude, "dot(as_uchar4(last), as_uchar4(a)) + before"), Support::Standard));
    }
    if limits.amd_target().is_some_and(|target| target >= 0x906) {
        let step = "__builtin_amdgcn_udot4(last, a, before, false)";
        ways.push((by("amd", Source::default(), step), Support::Untried));
    }
    if limits.has(ARM) {
        let step = "arm_dot_acc(as_uchar4(last), as_uchar4(a), before)";
        ways.push((by("arm", Source::default().enable(ARM), step), Support::Untried));
    }
    if limits.has(QUALCOMM) {
        let step = "(uint)qcom_udot8_acc(last, a, (int)before)";
        let recurrence = by("qcom", Source::default().enable(QUALCOMM), step);
        ways.push((Recurrence { orbit: Rc::new(unsaturated_orbit), ..recurrence }, Support::Untried));
    }
    ways
}

/// Qualcomm's sum saturates at 2³¹. With small bytes in `a`, even the most trips stay below that.
fn unsaturated_orbit(class: u64, start: u64) -> Orbit {
    let Orbit { last, a, b } = random_orbit(class, start);
    Orbit { last: last & 0x0fff_ffff, a: a & 0x0707_0707 | 0x0101_0101, b: b & 0x0fff_ffff }
}

fn shapes(lane_bytes: usize, limits: &Limits) -> impl Iterator<Item = Shape> {
    let widest = 64 / lane_bytes as u64;
    Shapes::of(limits).integer.iter().map(move |&shape| Shape { width: shape.width.min(widest), ..shape })
}

fn square(lane: (&'static str, usize)) -> Recurrence {
    Recurrence {
        name: "square",
        lane,
        prelude: Source::default(),
        step: "last * last + before",
        work: multiply_add(Operation::Multiply),
        orbit: Rc::new(random_orbit),
        replays: vec![replay(lane.1, |last, _| last.wrapping_mul(last))],
    }
}

/// Squares of even numbers soon vanish, so the orbits start odd.
fn random_orbit(class: u64, start: u64) -> Orbit {
    let random = |seed: u64| u64::from(random_word(seed)) << 32 | u64::from(random_word(seed + 100));
    Orbit { last: random(class * 4 + start) | 1, a: random(class * 4 + 2), b: random(class * 4 + 3) }
}

/// The recurrence that adds `term(last, a)` to the value before.
fn replay(lane_bytes: usize, term: impl Fn(u64, u64) -> u64 + 'static) -> Replay {
    let mask = u64::MAX >> (64 - 8 * lane_bytes);
    Rc::new(move |orbit, steps| {
        let step = |(last, before): (u64, u64), _| (term(last, orbit.a).wrapping_add(before), last);
        (0..steps).fold((orbit.last, orbit.b), step).0 & mask
    })
}
