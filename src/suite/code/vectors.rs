//! Explicit vectors.

use super::common::{call, mapping, program, row};
use super::inputs::{PERIOD, RandomInputs};
use super::sizes::{self, Waves};
use crate::device::Limits;
use crate::plan::{Arg, Operation, Plan, Work};
use crate::suite::Benchmark;
use crate::units::Unit;

const CHAINS: u64 = 4;
const LANES: u64 = 16;
const STEPS: u64 = 256;

pub fn rows() -> Vec<Benchmark> {
    vec![row("float16", Unit::Gflops, "Chains of float16 multiply-adds in a private array", float16)]
}

/// Each step is `x * 1 + 1`, which the compiler cannot know. So the result is exact, and counts the steps.
fn float16(limits: &Limits) -> Plan {
    let answer = |start: f32| (0..CHAINS * LANES).map(|lane| start + (lane + STEPS) as f32).sum::<f32>();

    let count = Waves { cpu: 1, gpu: 6 }.of::<f32>(limits);
    let source = program(include_str!("../../../kernels/code/vectors.cl"));
    let others = &[Arg::of(1f32), Arg::of(1f32), Arg::uint(STEPS)];
    let launch = call(source, "chains", 1, others, sizes::line(count, limits));
    let work = Work { operation: Operation::MultiplyAdd, count: count * CHAINS * STEPS, worth: 2 * LANES };
    mapping(launch, work, RandomInputs::default().whole_floats(PERIOD, 1000), None, answer)
}
