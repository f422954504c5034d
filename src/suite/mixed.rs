//! Products of half values, summed in float.

use super::flops::half_support;
use super::random::wrapping_sum;
use super::shapes::Shape;
use super::{Benchmark, Variant, Variants};
use crate::device::Limits;
use crate::plan::{Arg, Launch, Operation, Output, Plan, Range, Source, Work};
use crate::units::Unit;

const CLASSES: u64 = 7;
const STEPS: u64 = 8;
/// A row's factor flips between two values that add up to this.
const FLIP: u64 = 5;

pub fn benchmarks() -> Vec<Benchmark> {
    vec![
        Benchmark::new("flops/mixed", Unit::Gflops, "Products of half values, summed in float", variants)
            .extra(),
    ]
}

fn variants(limits: &Limits) -> Variants {
    let (prelude, support) = half_support(limits)?;
    let variant = |rows| {
        let (shape, prelude) = (Shape { width: 16, chains: rows }, prelude.clone());
        Variant::new(shape.name("tile"), move |limits| plan(shape, prelude.clone(), limits)).on(support)
    };
    Ok([4, 8].map(variant).into())
}

fn plan(shape: Shape, prelude: Source, limits: &Limits) -> Plan {
    let Shape { width, chains: rows } = shape;
    let source = prelude
        .append(&Source::with_width(width).text)
        .vector("SUMS", "float", width)
        .define("CLASSES", format!("{CLASSES}u"))
        .unroll("ROWS", rows)
        .unroll("STEPS", STEPS)
        .append(include_str!("../../kernels/mixed.cl"));
    let group = shape.group(limits).min(128);
    let args = vec![Arg::Memory(0), Arg::Trips, Arg::uint(FLIP)];
    let launch = Launch::new(source, "mixed", Range::filling(group, limits), args);
    let work =
        Work { operation: Operation::MultiplyAdd, count: launch.items() * rows * STEPS, worth: 2 * width };
    let output = Output::new(launch.items(), CLASSES, move |trips, item| {
        let sum =
            |(row, lane): (u64, u64)| (row + trips * STEPS / 2 * FLIP * ((item + lane) % CLASSES + 1)) as u32;
        wrapping_sum(itertools::iproduct!(0..rows, 0..width).map(sum))
    });
    Plan::new(launch, work, output)
}
