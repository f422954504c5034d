//! Ordinary code: fixed kernels as people write them, which measure a driver's compiler and not the
//! hardware. There is no search and no workaround, and nothing is calibrated.
//!
//! The kernels of one kind share a program, because each program takes a driver time to load. Inputs
//! repeat with an odd period, so the host computes only one period of each output.

mod barriers;
mod elements;
mod grids;
mod inputs;
mod loops;
mod maths;
mod private;
mod sizes;
mod vectors;

use super::{Benchmark, Variant};
use crate::device::Limits;
use crate::plan::{
    Arg, Launch, Number, Operation, Output, Plan, Range, Source, Tolerance, Unsupported, Work,
};
use crate::units::Unit;

pub fn benchmarks() -> Vec<Benchmark> {
    let topics = [
        ("vectorising across work-items", elements::rows()),
        ("the maths library", maths::rows()),
        ("explicit vectors", vectors::rows()),
        ("neighbourhoods in two dimensions", grids::rows()),
        ("loops, divergence and gathers", loops::rows()),
        ("barriers and local memory", barriers::rows()),
        ("registers and private memory", private::rows()),
    ];
    topics
        .into_iter()
        .flat_map(|(topic, rows)| rows.into_iter().map(move |row| row.on_topic(topic)))
        .collect()
}

/// A row that every device can run.
fn row(name: &str, unit: Unit, about: &str, planner: fn(&Limits) -> Plan) -> Benchmark {
    row_needing(|_| Ok(()), name, unit, about, planner)
}

/// A row for the devices that have a feature.
fn row_needing(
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

/// A kernel that takes its output, then its inputs, and then any other arguments.
struct KernelCall<'a> {
    source: Source,
    name: &'a str,
    inputs: usize,
    others: &'a [Arg],
}

impl KernelCall<'_> {
    fn over(self, range: Range) -> Launch {
        let args: Vec<Arg> = (0..=self.inputs).map(Arg::Memory).chain(self.others.to_vec()).collect();
        Launch::new(self.source, self.name, range, args)
    }
}

fn program(file: &str) -> Source {
    Source::default().append(file)
}

/// A program that needs the side of a square group as a constant.
fn tiled(file: &str, limits: &Limits) -> Source {
    Source::default().define("TILE", sizes::tile(limits)).append(file)
}

/// The work of a row that counts the elements that it writes.
fn results(count: u64) -> Work {
    Work { operation: Operation::GlobalStore, count, worth: 1 }
}

/// The plan of a launch in which each work-item turns one element of `input` into its `answer`.
fn mapping<T: Number, U: Number>(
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
const ULP: f64 = f32::EPSILON as f64;

/// The relative error of a built-in function that is normally allowed `strict`.
///
/// OpenCL C 1.x puts no bound on relaxed maths, and Intel's runtime then computes `exp` and `log` to
/// about half of their bits. So every function gets the 11 bits that later versions ask of `sin`.
fn call_error(strict: f64, limits: &Limits) -> f64 {
    if limits.relaxed_math { 1.0 / 2048.0 } else { strict }
}

fn absolute(error: f64) -> Tolerance {
    Tolerance { absolute: error, relative: 0.0 }
}
