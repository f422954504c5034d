//! One element per work-item, and no loop.

use half::f16;
use itertools::izip;

use super::common::{ULP, absolute, call, mapping, program, results, row};
use super::inputs::{PERIOD, RandomInputs};
use super::sizes::{self, Waves};
use crate::device::Limits;
use crate::plan::{Arg, Launch, Operation, Output, Plan, Work};
use crate::suite::Benchmark;
use crate::units::Unit;

/// How often `polynomial` and `hash` apply their function.
const APPLICATIONS: u64 = 16;

pub fn rows() -> Vec<Benchmark> {
    vec![
        row("polynomial", Unit::Gflops, "Polynomials by Horner's rule, without a loop", polynomial),
        row("hash", Unit::Gops, "An integer hash of each element", hash),
        row("bytes", Unit::Gops, "Saturating conversions and arithmetic on bytes", bytes),
        row("half-storage", Unit::Gops, "Float arithmetic on data that are stored as half", half_storage),
        row("int-divide", Unit::Gops, "Integer quotients and remainders by changing divisors", int_divide),
    ]
}

fn launch(name: &str, inputs: usize, others: &[Arg], count: u64, limits: &Limits) -> Launch {
    let source = program(include_str!("../../../kernels/code/elements.cl"));
    call(source, name, inputs, others, sizes::line(count, limits))
}

fn polynomial(limits: &Limits) -> Plan {
    const COEFFICIENTS: [f32; 9] = [-0.125, 0.14, -0.17, 0.2, -0.25, 0.33, -0.5, 0.99, 0.002];
    const MULTIPLY_ADDS: u64 = APPLICATIONS * (COEFFICIENTS.len() as u64 - 1);
    let horner = |x: f64| COEFFICIENTS.iter().fold(0.0, |y, &next| y * x + f64::from(next));
    let answer = move |x: f32| (0..APPLICATIONS).fold(x.into(), |x, _| horner(x)) as f32;
    // No value and no slope exceeds 1, so the roundings at worst add up.
    let tolerance = absolute(2.0 * MULTIPLY_ADDS as f64 * ULP);

    let count = Waves { cpu: 24, gpu: 512 }.of::<f32>(limits);
    let launch = launch("polynomial", 1, &[Arg::uint(count)], count, limits);
    let work = Work { operation: Operation::MultiplyAdd, count: count * MULTIPLY_ADDS, worth: 2 };
    mapping(launch, work, RandomInputs::default().floats(PERIOD, 0.25, 0.75), Some(tolerance), answer)
}

fn hash(limits: &Limits) -> Plan {
    let scramble = |x: u32| {
        let x = (x ^ x >> 16).wrapping_mul(0x9e37_79b1);
        let x = (x ^ x >> 13).wrapping_mul(0x85eb_ca6b);
        (x ^ x >> 15).wrapping_add(1)
    };
    let answer = move |x| (0..APPLICATIONS).fold(x, |x, _| scramble(x));

    let count = Waves { cpu: 48, gpu: 512 }.of::<u32>(limits);
    let launch = launch("hash", 1, &[Arg::uint(count)], count, limits);
    mapping(launch, results(count), RandomInputs::default().words(PERIOD), None, answer)
}

fn bytes(limits: &Limits) -> Plan {
    // With these the arithmetic is exact, and a sixth of the pixels saturate at each end.
    const GAIN: f32 = 1.5;
    const BIAS: f32 = -64.0;
    let mut inputs = RandomInputs::default();
    let picture = inputs.bytes(PERIOD);
    let dark: Vec<u8> = inputs.bytes(PERIOD).into_iter().map(|byte| byte / 8).collect();
    let adjust = |(&pixel, &dark)| ((f32::from(pixel) * GAIN + BIAS) as u8).saturating_sub(dark);
    let answers: Vec<u8> = izip!(&picture, &dark).map(adjust).collect();

    let count = Waves { cpu: 160, gpu: 1024 }.of::<u8>(limits);
    let launch = launch("bytes", 2, &[Arg::of(GAIN), Arg::of(BIAS), Arg::uint(count)], count, limits);
    Plan::new(launch, results(count), Output::repeating(count, move || answers.clone()))
        .with_repeated_input(count, &picture)
        .with_repeated_input(count, &dark)
}

fn half_storage(limits: &Limits) -> Plan {
    const FACTOR: f32 = 1.5;
    let mut inputs = RandomInputs::default();
    // Every result has at most 11 significant bits, so half holds it exactly.
    let mut halves = || inputs.whole_floats(PERIOD, 256).into_iter().map(f16::from_f32).collect::<Vec<_>>();
    let (x, y) = (halves(), halves());
    let answers: Vec<f16> =
        izip!(&x, &y).map(|(x, y)| f16::from_f32(FACTOR * x.to_f32() + y.to_f32())).collect();

    let count = Waves { cpu: 128, gpu: 1024 }.of::<f16>(limits);
    let launch = launch("half_storage", 2, &[Arg::of(FACTOR)], count, limits);
    let work = Work { operation: Operation::Call("vstore_half"), count, worth: 1 };
    Plan::new(launch, work, Output::repeating(count, move || answers.clone()))
        .with_repeated_input(count, &x)
        .with_repeated_input(count, &y)
}

fn int_divide(limits: &Limits) -> Plan {
    const OFFSETS: [u32; 4] = [0, 2, 4, 6];
    let answer = |x: u32| {
        let divisors = OFFSETS.iter().map(|offset| (x & 1023) + 3 + offset);
        divisors.map(|divisor| x / divisor + x % (divisor + 1)).sum::<u32>()
    };

    let count = Waves { cpu: 24, gpu: 512 }.of::<u32>(limits);
    let launch = launch("int_divide", 1, &[Arg::uint(count)], count, limits);
    let work =
        Work { operation: Operation::IntegerDivide, count: count * 2 * OFFSETS.len() as u64, worth: 1 };
    mapping(launch, work, RandomInputs::default().words(PERIOD), None, answer)
}
