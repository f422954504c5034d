//! Registers and private memory.

use std::array;

use super::common::{call, mapping, program, results, row, row_needing};
use super::inputs::{PERIOD, RandomInputs, repeated};
use super::sizes::{self, Waves};
use crate::device::Limits;
use crate::plan::{Arg, Launch, Operation, Output, Plan, Work, require};
use crate::suite::Benchmark;
use crate::suite::random::wrapping_sum;
use crate::units::Unit;

pub fn rows() -> Vec<Benchmark> {
    vec![
        row("private-array", Unit::Gops, "Filling a private array, and indexing it by data", private_array),
        row("private-sort", Unit::Gops, "Sorting 16 values in a private array", private_sort),
        row_needing(
            |limits| require(limits.has_int64(), "the device has no 64-bit integers"),
            "registers",
            Unit::Gops,
            "Rounds of a hash over 24 live 64-bit values",
            registers,
        ),
    ]
}

fn launch(name: &str, others: &[Arg], count: u64, limits: &Limits) -> Launch {
    let mut source = program(include_str!("../../../kernels/code/private.cl"));
    if limits.has_int64() {
        source = source.append(include_str!("../../../kernels/code/registers.cl"));
    }
    call(source, name, 1, others, sizes::line(count, limits))
}

fn private_array(limits: &Limits) -> Plan {
    const SLOTS: u32 = 32;
    let answer =
        |x: u32| wrapping_sum((0..32).step_by(4).map(|shift| x.wrapping_mul((x >> shift) % SLOTS + 1)));

    let count = Waves { cpu: 48, gpu: 128 }.of::<u32>(limits);
    let launch = launch("private_array", &[], count, limits);
    mapping(launch, results(count), RandomInputs::default().words(PERIOD), None, answer)
}

fn private_sort(limits: &Limits) -> Plan {
    const WINDOW: usize = 16;
    // A processor would learn the branches of a shorter period.
    const WINDOWS: usize = 4093;
    let input = RandomInputs::default().words(WINDOWS);
    let elements = input.clone();
    let digest_of_window = move |first| {
        let mut sorted: Vec<u32> = repeated(&elements, first).take(WINDOW).collect();
        sorted.sort_unstable();
        sorted.into_iter().fold(0u32, |digest, value| digest.wrapping_mul(31).wrapping_add(value))
    };

    let count = Waves { cpu: 2, gpu: 16 }.of::<u32>(limits);
    let launch = launch("private_sort", &[Arg::uint(count)], count, limits);
    let output = Output::repeating(count, move || (0..WINDOWS).map(&digest_of_window).collect());
    Plan::new(launch, results(count), output).with_repeated_input(count + WINDOW as u64 - 1, &input)
}

const ROUNDS: u64 = 12;
/// The words of `registers` form four rows of this many.
const COLUMNS: usize = 6;

fn registers(limits: &Limits) -> Plan {
    let count = Waves { cpu: 3, gpu: 32 }.of::<u64>(limits);
    let launch = launch("registers", &[Arg::uint(ROUNDS)], count, limits);
    // A round stirs each column and each diagonal. A stir is twice an addition, an xor and a rotation.
    let rotations = count * ROUNDS * 2 * COLUMNS as u64 * 2;
    let work = Work { operation: Operation::Call("rotate"), count: rotations, worth: 3 };
    let input = bytemuck::pod_collect_to_vec(&RandomInputs::default().words(2 * 251));
    mapping(launch, work, input, None, stirred)
}

fn stirred(seed: u64) -> u64 {
    let mut v: [u64; 4 * COLUMNS] = array::from_fn(|word| seed.wrapping_mul(2 * word as u64 + 1));
    for (_, slope, column) in itertools::iproduct!(0..ROUNDS, 0..2, 0..COLUMNS) {
        let [a, b, c, d] = array::from_fn(|row| row * COLUMNS + (column + slope * row) % COLUMNS);
        v[a] = v[a].wrapping_add(v[b]);
        v[d] = (v[d] ^ v[a]).rotate_left(32);
        v[c] = v[c].wrapping_add(v[d]);
        v[b] = (v[b] ^ v[c]).rotate_left(41);
    }
    v.into_iter().fold(0, |digest, word| digest ^ word)
}
