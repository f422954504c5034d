//! Floating-point multiply-add throughput.

use std::rc::Rc;

use super::chains::{Recurrence, multiply_add};
use super::orbit::Orbit;
use super::ptx::{self, NVIDIA_INSTRUCTIONS};
use super::rounding::{FloatFormat, Fusion, Rounding};
use super::shapes::{Shape, Shapes};
use super::spelling::Spelling;
use super::{Benchmark, Resource, Variants};
use crate::device::Limits;
use crate::plan::{Operation, Source, Support, Unsupported, Work, require};
use crate::units::Unit;

pub fn benchmarks() -> Vec<Benchmark> {
    let flops =
        |id, about, format| Benchmark::new(id, Unit::Gflops, about, move |limits| variants(format, limits));
    vec![
        flops("flops/f16", "Half-precision multiply-adds", FloatFormat::F16).limited_by(Resource::Half),
        flops("flops/f32", "Single-precision multiply-adds", FloatFormat::F32).limited_by(Resource::Float),
        flops("flops/f64", "Double-precision multiply-adds", FloatFormat::F64).limited_by(Resource::Double),
        Benchmark::new("flops/bf16", Unit::Gflops, "bfloat16 multiply-adds (NVIDIA)", bfloat16)
            .limited_by(Resource::Bfloat16)
            .extra(),
    ]
}

/// The start of a program that uses half, which NVIDIA runs without listing it.
pub fn half_support(limits: &Limits) -> Result<(Source, Support), Unsupported> {
    let listed = limits.has("cl_khr_fp16");
    (listed || limits.has_ptx(53)).ok_or_else(|| ptx::lacking("the device has no cl_khr_fp16", limits))?;
    let support =
        if listed { Support::Standard } else { ptx::on_this_card(Support::Unlisted("cl_khr_fp16"), limits) };
    Ok((Source::default().enable("cl_khr_fp16"), support))
}

fn variants(format: FloatFormat, limits: &Limits) -> Variants {
    let (lane, (prelude, support)) = match format {
        FloatFormat::F64 => {
            require(limits.has("cl_khr_fp64"), "the device has no cl_khr_fp64")?;
            (("double", 8), (Source::default().enable("cl_khr_fp64"), Support::Standard))
        }
        FloatFormat::F32 => (("float", 4), (Source::default(), Support::Standard)),
        _ => (("half", 2), half_support(limits)?),
    };
    let roundings = Rounding::allowed(format, limits.properties.list(format.config()));
    let recurrence = |spelling: Spelling| Recurrence {
        name: spelling.into(),
        lane,
        prelude: prelude.clone(),
        step: spelling.step(),
        work: multiply_add(Operation::MultiplyAdd),
        orbit: Rc::new(move |class, start| spelling.orbit(format, class, start)),
        replays: roundings.iter().map(|&rounding| spelling.replay(rounding)).collect(),
    };
    let variant = |(spelling, shape)| recurrence(spelling).variant(shape).on(support);
    Ok(candidate_shapes(format, limits).map(variant).collect())
}

pub fn candidate_shapes(format: FloatFormat, limits: &Limits) -> impl Iterator<Item = (Spelling, Shape)> {
    let shapes = Shapes::of(limits);
    let shapes = match format {
        FloatFormat::F64 => shapes.double.to_vec(),
        FloatFormat::F32 => [shapes.float, shapes.more_float].concat(),
        _ => shapes.half.to_vec(),
    };
    // Where `fma` is not in hardware, it is hopeless.
    let has_fma = limits.properties.lists(format.config(), "CL_FP_FMA");
    shapes.into_iter().filter(move |(spelling, _)| has_fma || *spelling != Spelling::Fma)
}

/// Each lane is a word with two equal bfloat16 values.
fn bfloat16(limits: &Limits) -> Variants {
    const NEEDS: &str = "needs a driver that compiles for NVIDIA's compute capability 8.0";
    limits.has_ptx(80).ok_or_else(|| ptx::lacking(NEEDS, limits))?;
    const BOTH: u64 = 0x1_0001;
    let replay = Spelling::Square.replay(Rounding::nearest(FloatFormat::Bf16, Fusion::Fused));
    let recurrence = Recurrence {
        name: "ptx",
        lane: ("uint", 4),
        prelude: Source::default().append(NVIDIA_INSTRUCTIONS),
        step: "ptx_fma_bf16x2(last, last, b)",
        work: Work { worth: 4, ..multiply_add(Operation::MultiplyAdd) },
        orbit: Rc::new(|class, start| {
            let Orbit { last, a, b } = Spelling::Square.orbit(FloatFormat::Bf16, class, start);
            Orbit { last: last * BOTH, a: a * BOTH, b: b * BOTH }
        }),
        replays: vec![Rc::new(move |orbit, steps| replay(orbit, steps) * BOTH)],
    };
    Ok(vec![recurrence.variant(Shape { width: 1, chains: 8 }).on(Support::Vendor)])
}
