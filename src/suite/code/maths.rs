//! The maths library.
//!
//! Each tolerance adds up the errors that the OpenCL C specification allows in the embedded profile,
//! which is the looser one. The host computes in double precision.

use super::common::{ULP, absolute, call, call_error, mapping, program, row, row_needing};
use super::inputs::{PERIOD, RandomInputs};
use super::sizes::{self, Waves};
use crate::device::Limits;
use crate::plan::{Arg, Launch, Operation, Plan, Tolerance, Work, require};
use crate::suite::Benchmark;
use crate::units::Unit;

const SINGLE: &str = include_str!("../../../kernels/code/maths.cl");
const DOUBLE: &str = include_str!("../../../kernels/code/double.cl");

pub fn rows() -> Vec<Benchmark> {
    vec![
        row("exp-log", Unit::Gops, "Calls of exp and log", exp_log),
        row("sin-cos", Unit::Gops, "Calls of sin and cos", sin_cos),
        row("pow", Unit::Gops, "Calls of pow", pow),
        row_needing(
            |limits| require(limits.has("cl_khr_fp64"), "the device has no cl_khr_fp64"),
            "double-math",
            Unit::Gops,
            "Calls of exp, log and sqrt in double precision",
            double_math,
        ),
    ]
}

/// The last argument is the number of elements.
fn launch(file: &str, name: &str, others: &[Arg], count: u64, limits: &Limits) -> Launch {
    let others = &[others, &[Arg::uint(count)]].concat();
    call(program(file), name, 1, others, sizes::line(count, limits))
}

fn exp_log(limits: &Limits) -> Plan {
    const STEPS: u64 = 8;
    let answer = |x: f32| (0..STEPS).fold(f64::from(x), |x, _| 0.875 * x.exp().ln_1p()) as f32;
    // The error of `exp` counts once, and that of `log` on a value below 2.2. The sum and the
    // product add 3 ulp. The slope is below 1, so no error grows.
    let tolerance = absolute(STEPS as f64 * (3.2 * call_error(4.0 * ULP, limits) + 3.0 * ULP));

    let count = Waves { cpu: 2, gpu: 384 }.of::<f32>(limits);
    let launch = launch(SINGLE, "exp_log", &[], count, limits);
    let work = Work { operation: Operation::Call("exp"), count: count * STEPS, worth: 2 };
    mapping(launch, work, RandomInputs::default().floats(PERIOD, -2.0, 2.0), Some(tolerance), answer)
}

fn sin_cos(limits: &Limits) -> Plan {
    const STEPS: u64 = 4;
    const STEEPEST: f64 = 1.5;
    let answer = |x: f32| (0..STEPS).fold(f64::from(x), |x, _| x.sin() + (0.5 * x).cos()) as f32;
    let each_call = call_error(4.0 * ULP, limits);
    let error = (0..STEPS).fold(0.0, |error, _| error * STEEPEST + 2.0 * each_call + 2.0 * ULP);

    let count = Waves { cpu: 3, gpu: 384 }.of::<f32>(limits);
    let launch = launch(SINGLE, "sin_cos", &[], count, limits);
    let work = Work { operation: Operation::Call("sin"), count: count * STEPS, worth: 2 };
    mapping(launch, work, RandomInputs::default().floats(PERIOD, -3.0, 3.0), Some(absolute(error)), answer)
}

fn pow(limits: &Limits) -> Plan {
    const TERMS: u64 = 4;
    const EXPONENT: f32 = 0.8;
    let term = |x: f32, offset: u64| (f64::from(x) + offset as f64).powf(EXPONENT.into());
    let answer = move |x| (0..TERMS).map(|offset| term(x, offset)).sum::<f64>() as f32;
    // All terms are positive, so their sum is as accurate as they are, but for a few roundings.
    // Of the functions here, the relaxed table lets only `pow` err by more than `call_error`.
    let each_call = if limits.relaxed_math { 8192.0 } else { 16.0 };
    let tolerance = Tolerance { absolute: 0.0, relative: (each_call + 5.0) * ULP };

    let count = Waves { cpu: 2, gpu: 384 }.of::<f32>(limits);
    let launch = launch(SINGLE, "power", &[Arg::of(EXPONENT)], count, limits);
    let work = Work { operation: Operation::Call("pow"), count: count * TERMS, worth: 1 };
    mapping(launch, work, RandomInputs::default().floats(PERIOD, 0.25, 4.0), Some(tolerance), answer)
}

fn double_math(limits: &Limits) -> Plan {
    const STEPS: u64 = 2;
    let answer = |x: f64| (0..STEPS).fold(x, |x, _| (-x).exp() + x.ln_1p() + 0.25 * x.sqrt());
    // A step errs by less than 6 calls do on a value of 1, and the second step's slope is below 1.
    // The host's own functions get as much again.
    let error = 2.0 * STEPS as f64 * 6.0 * call_error(4.0 * f64::EPSILON, limits);

    let count = Waves { cpu: 6, gpu: 192 }.of::<f64>(limits);
    let launch = launch(DOUBLE, "double_math", &[], count, limits);
    let work = Work { operation: Operation::Call("exp"), count: count * STEPS, worth: 3 };
    let input = RandomInputs::default().floats(PERIOD, 0.25, 2.0).into_iter().map(f64::from).collect();
    mapping(launch, work, input, Some(absolute(error)), answer)
}
