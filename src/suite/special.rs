//! Division, square root, exponential and sine in single precision.

use super::orbit::CLASSES;
use super::shapes::{Shape, Shapes};
use super::{Benchmark, Variant};
use crate::device::Limits;
use crate::plan::{Arg, Launch, Operation, Output, Plan, Range, Source, Tolerance, Work};
use crate::units::Unit;

const STEPS: u64 = 4;
/// The distance between the first arguments of two lanes or chains.
const SPACING: f64 = 1.0 / 64.0;
/// How far an argument moves at each step: little enough to treat every function as a line.
const CREEP: f32 = 1.0 / (1 << 21) as f32;
/// OpenCL leaves the accuracy of `native_` functions to the driver.
const TOLERANCE: Tolerance = Tolerance { absolute: 0.0, relative: 0.01 };

#[derive(Clone, Copy)]
struct Function {
    call: &'static str,
    operation: Operation,
    on_host: fn(f64) -> f64,
}

pub fn benchmarks() -> Vec<Benchmark> {
    let function = |id: &str, call: &'static str, on_host| {
        let operation = call.split_once('(').map_or(Operation::Divide, |(name, _)| Operation::Call(name));
        let function = Function { call, operation, on_host };
        let about = format!("{call} in single precision");
        Benchmark::new(format!("special/{id}"), Unit::Gops, about, move |limits| {
            let name = |shape: Shape| shape.name("sum");
            Variant::each(Shapes::of(limits).special, name, move |shape, limits| {
                plan(function, shape, limits)
            })
        })
        .extra()
    };
    vec![
        function("divide/precise", "3.0f / x", |x| 3.0 / x),
        function("divide/native", "native_divide(3.0f, x)", |x| 3.0 / x),
        function("sqrt/precise", "sqrt(x)", f64::sqrt),
        function("sqrt/native", "native_sqrt(x)", f64::sqrt),
        function("exp/precise", "exp(x)", f64::exp),
        function("exp/native", "native_exp(x)", f64::exp),
        function("sin/precise", "sin(x)", f64::sin),
        function("sin/native", "native_sin(x)", f64::sin),
    ]
}

fn plan(function: Function, shape: Shape, limits: &Limits) -> Plan {
    let Shape { width, chains } = shape;
    let source = Source::with_width(width)
        .vector("T", "float", width)
        .define("FUNCTION(x)", function.call.replace("3.0f", "(T)3.0f"))
        .define("CLASSES", format!("{CLASSES}u"))
        .define("SPACING", format!("{SPACING}f"))
        .unroll("CHAINS", chains)
        .unroll("STEPS", STEPS)
        .append(include_str!("../../kernels/special.cl"));
    let group = shape.group(limits);
    let args = vec![Arg::Memory(0), Arg::Trips, Arg::of(CREEP)];
    let launch = Launch::new(source, "special", Range::filling(group, limits), args);
    let work = Work { operation: function.operation, count: launch.items() * chains * STEPS, worth: width };
    let output = Output::new(launch.items(), CLASSES, move |trips, item| {
        let steps = (trips * STEPS) as f64;
        let middle = |index| 1.0 + (item % CLASSES + index) as f64 * SPACING + steps / 2.0 * f64::from(CREEP);
        let total: f64 = (0..width * chains).map(|index| steps * (function.on_host)(middle(index))).sum();
        (total as f32).to_bits()
    });
    Plan::new(launch, work, output.of_type::<f32>().within(TOLERANCE))
}
