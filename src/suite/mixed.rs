//! Products of half values, summed in float.

use super::chains::Shape;
use super::flops::half_support;
use super::{Benchmark, wrapping_sum};
use crate::device::Limits;
use crate::plan::{Arg, Launch, Operation, Output, Plan, Source, Unsupported, Work};
use crate::units::Unit;

const CLASSES: u64 = 7;
const STEPS: u64 = 8;
/// A row's factor flips between two values that add up to this.
const FLIP: u64 = 5;

pub fn benchmarks() -> Vec<Benchmark> {
    let plans = |limits: &Limits| {
        [Shape::new(16, 4), Shape::new(16, 8)].into_iter().map(|shape| plan(shape, limits)).collect()
    };
    vec![
        Benchmark::new("flops/mixed", Unit::Gflops, "Products of half values, summed in float", plans)
            .extra(),
    ]
}

fn plan(shape: Shape, limits: &Limits) -> Result<Plan, Unsupported> {
    let Shape { width, chains: rows } = shape;
    let (prelude, unlisted) = half_support(limits)?;
    let source = prelude
        .append(&Source::with_width(width).text)
        .vector("SUMS", "float", width)
        .define("CLASSES", format!("{CLASSES}u"))
        .unroll("ROWS", rows)
        .unroll("STEPS", STEPS)
        .append(include_str!("../../kernels/mixed.cl"));
    let group = shape.group(limits).min(128);
    let args = vec![Arg::Memory(0), Arg::Trips, Arg::Uint(FLIP)];
    let launch = Launch { source, kernel: "mixed", groups: limits.groups(group), group, args };
    let work =
        Work { operation: Operation::MultiplyAdd, count: launch.items() * rows * STEPS, worth: 2 * width };
    let output = Output::new(launch.items(), move |trips, item| {
        let sum =
            |(row, lane): (u64, u64)| (row + trips * STEPS / 2 * FLIP * ((item + lane) % CLASSES + 1)) as u32;
        wrapping_sum(itertools::iproduct!(0..rows, 0..width).map(sum))
    });
    Ok(Plan { unlisted, ..Plan::new(shape.name("tile"), launch, work, output) })
}
