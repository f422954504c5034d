//! Work-items that work together through local memory.

use super::common::{call, program, row};
use super::inputs::{RandomInputs, repeated};
use super::sizes::{self, Waves};
use crate::device::Limits;
use crate::plan::{Arg, Launch, Operation, Output, Plan, Work};
use crate::suite::Benchmark;
use crate::units::Unit;

/// The input of `reduce` and `scan` repeats after this many elements, and so their output after
/// this many groups.
const PERIOD: usize = 127;

pub fn rows() -> Vec<Benchmark> {
    vec![
        row("reduce", Unit::Gbps, "The sum of each group's elements, by a tree", reduce),
        row("scan", Unit::Gbps, "Running sums within each group", scan),
        row("histogram", Unit::Gops, "Counting bytes with atomics in local memory", histogram),
    ]
}

fn launch(name: &str, local_bytes: u64, count: u64, items: u64, limits: &Limits) -> Launch {
    let source = program(include_str!("../../../kernels/code/barriers.cl"));
    let others = &[Arg::Local(local_bytes), Arg::uint(count)];
    call(source, name, 1, others, sizes::line(items, limits))
}

fn reduce(limits: &Limits) -> Plan {
    let (count, group) = (Waves { cpu: 64, gpu: 512 }.of::<f32>(limits), sizes::group(limits));
    let (groups, local_bytes) = (count / group, group * 4);
    let input = RandomInputs::default().whole_floats(PERIOD, 1000);
    let elements = input.clone();
    let sum_of_group =
        move |index: usize| repeated(&elements, index * group as usize).take(group as usize).sum::<f32>();

    let launch = launch("reduce", local_bytes, count, count, limits);
    let work = Work { operation: Operation::GlobalAccess, count: count + groups, worth: 4 };
    let output = Output::repeating(groups, move || (0..PERIOD).map(&sum_of_group).collect());
    Plan { local_bytes, ..Plan::new(launch, work, output).with_repeated_input(count, &input) }
}

fn scan(limits: &Limits) -> Plan {
    let (count, group) = (Waves { cpu: 32, gpu: 384 }.of::<u32>(limits), sizes::group(limits));
    let local_bytes = group * 4;
    let input = RandomInputs::default().counts(PERIOD, 1000);
    let elements = input.clone();
    let running_sums = move || {
        let mut sums = elements.repeat(group as usize);
        for sums in sums.chunks_mut(group as usize) {
            (1..sums.len()).for_each(|lane| sums[lane] += sums[lane - 1]);
        }
        sums
    };

    let launch = launch("scan", local_bytes, count, count, limits);
    let work = Work { operation: Operation::GlobalAccess, count: 2 * count, worth: 4 };
    let output = Output::repeating(count, running_sums);
    Plan { local_bytes, ..Plan::new(launch, work, output).with_repeated_input(count, &input) }
}

fn histogram(limits: &Limits) -> Plan {
    const BINS: u64 = 256;
    const BYTES_PER_ITEM: u64 = 64;
    let (count, local_bytes) = (Waves { cpu: 64, gpu: 2048 }.of::<u8>(limits), BINS * 4);
    let input = RandomInputs::default().bytes(4093);
    let mut totals = vec![0u32; BINS as usize];
    for (&byte, index) in input.iter().zip(0..count) {
        totals[usize::from(byte)] += (count - index).div_ceil(input.len() as u64) as u32;
    }

    let launch = launch("histogram", local_bytes, count, count.div_ceil(BYTES_PER_ITEM), limits);
    let work = Work { operation: Operation::Call("atomic_inc"), count, worth: 1 };
    let output = Output::repeating(BINS, move || totals.clone()).accumulated();
    Plan { local_bytes, ..Plan::new(launch, work, output).with_repeated_input(count, &input) }
}
