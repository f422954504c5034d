//! What the rows of ordinary code share: their kernels' arguments, their plans and their tolerances.

use super::sizes;
use crate::device::Limits;
use crate::plan::{
    Arg, Launch, Number, Operation, Output, Plan, Range, Source, Tolerance, Unsupported, Work,
};
use crate::suite::{Benchmark, Variant};
use crate::units::Unit;

pub fn row(name: &str, unit: Unit, about: &str, planner: fn(&Limits) -> Plan) -> Benchmark {
    row_needing(|_| Ok(()), name, unit, about, planner)
}

pub fn row_needing(
    feature: fn(&Limits) -> Result<(), Unsupported>,
    name: &str,
    unit: Unit,
    about: &str,
    planner: fn(&Limits) -> Plan,
) -> Benchmark {
    Benchmark::new(format!("code/{name}"), unit, about, move |limits| {
        feature(limits)?;
        Variant::only("plain", planner)
    })
}

/// A launch of a kernel that takes its output, then its inputs, and then any other arguments.
pub fn call(source: Source, name: &str, inputs: usize, others: &[Arg], range: Range) -> Launch {
    let args: Vec<Arg> = (0..=inputs).map(Arg::Memory).chain(others.to_vec()).collect();
    Launch::new(source, name, range, args)
}

pub fn program(file: &str) -> Source {
    Source::default().append(file)
}

/// A program that needs the side of a square group as a constant.
pub fn tiled(file: &str, limits: &Limits) -> Source {
    Source::default().define("TILE", sizes::tile(limits)).append(file)
}

/// The work of a row that counts the elements that it writes.
pub fn results(count: u64) -> Work {
    Work { operation: Operation::GlobalStore, count, worth: 1 }
}

/// The plan of a launch in which each work-item turns one element of `input` into its `answer`.
pub fn mapping<T: Number, U: Number>(
    launch: Launch,
    work: Work,
    input: Vec<T>,
    tolerance: Option<Tolerance>,
    answer: impl Fn(T) -> U + 'static,
) -> Plan {
    let (count, period) = (launch.items(), input.clone());
    let output = Output::repeating(count, move || period.iter().copied().map(&answer).collect());
    Plan::new(launch, work, Output { tolerance, ..output }).with_repeated_input(count, &input)
}

/// The most that one unit in the last place of a float can be, as a share of its value. An embedded
/// device may truncate, so every operation is allowed a whole one.
pub const ULP: f64 = f32::EPSILON as f64;

/// The relative error of a built-in function that is normally allowed `strict`.
///
/// OpenCL C 1.x puts no bound on relaxed maths, and Intel's runtime then computes `exp` and `log` to
/// about half of their bits. So every function gets the 11 bits that later versions ask of `sin`.
pub fn call_error(strict: f64, limits: &Limits) -> f64 {
    if limits.relaxed_math { 1.0 / 2048.0 } else { strict }
}

pub fn absolute(error: f64) -> Tolerance {
    Tolerance { absolute: error, relative: 0.0 }
}
