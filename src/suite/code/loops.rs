//! Loops whose length is known only at run time, with divergence and gathers.

use std::sync::LazyLock;

use itertools::{Itertools, iproduct, izip};

use super::common::{ULP, absolute, call, call_error, row, tiled};
use super::inputs::{RandomInputs, repeated};
use super::sizes::{self, Waves};
use crate::device::Limits;
use crate::plan::{Arg, Launch, Operation, Output, Plan, Range, Work};
use crate::suite::Benchmark;
use crate::units::Unit;

/// Where `escape-time` gives up on a point.
const MOST_STEPS: u32 = 128;

pub fn rows() -> Vec<Benchmark> {
    vec![
        row("gemm-naive", Unit::Gflops, "A matrix product with one loop per element", |limits| {
            gemm("gemm_naive", limits)
        }),
        row("gemm-tiled", Unit::Gflops, "A matrix product through tiles in local memory", |limits| Plan {
            local_bytes: 2 * sizes::tile(limits).pow(2) * 4,
            ..gemm("gemm_tiled", limits)
        }),
        row("n-body", Unit::Gops, "Gravity between bodies, pair by pair", n_body),
        row(
            "escape-time",
            Unit::Gops,
            "Steps of the Mandelbrot iteration, in a loop that diverges",
            escape_time,
        ),
        row("sparse", Unit::Gflops, "A sparse matrix times a vector", sparse),
    ]
}

fn launch(name: &str, inputs: usize, others: &[Arg], range: Range, limits: &Limits) -> Launch {
    let source = tiled(include_str!("../../../kernels/code/loops.cl"), limits);
    call(source, name, inputs, others, range)
}

/// The entries are small whole numbers, so the product is exact.
fn gemm(name: &str, limits: &Limits) -> Plan {
    // The first factor repeats after this many rows, and the second after this many entries. So
    // the product repeats in both directions.
    const ROWS: usize = 7;
    const ENTRIES: usize = 31;
    let multiply_adds = Waves { cpu: 768, gpu: 8192 }.wanted(limits);
    let wanted = (1..).take_while(|side: &u64| side.pow(3) <= multiply_adds).count() as u64;
    let side = sizes::whole(wanted.min(sizes::room_for::<f32>(limits).isqrt()), sizes::tile(limits));
    let (length, cells) = (side as usize, side * side);

    let mut inputs = RandomInputs::default();
    let (a, b) = (inputs.whole_floats(ROWS * length, 8), inputs.whole_floats(ENTRIES, 32));
    let (rows, entries) = (a.clone(), b.clone());
    let product = move || {
        let column = |first| (0..length).map(|k| entries[(k * length + first) % ENTRIES]).collect_vec();
        let columns = (0..ENTRIES).map(column).collect_vec();
        let row_of_product = |row: &[f32]| {
            let dots = columns.iter().map(|column| izip!(row, column).map(|(a, b)| a * b).sum::<f32>());
            repeated(&dots.collect_vec(), 0).take(length).collect_vec()
        };
        rows.chunks(length).flat_map(row_of_product).collect()
    };

    let launch = launch(name, 2, &[Arg::uint(side)], sizes::grid(side, side, limits), limits);
    let work = Work { operation: Operation::MultiplyAdd, count: side * cells, worth: 2 };
    Plan::new(launch, work, Output::repeating(cells, product))
        .with_repeated_input(cells, &a)
        .with_repeated_input(cells, &b)
}

fn n_body(limits: &Limits) -> Plan {
    const BODIES: usize = 127;
    const SOURCES: usize = 256;
    const SOFTENING: f32 = 0.25;
    // With that softening, no pull is stronger than this per unit of mass.
    const STRONGEST: f64 = 1.54;

    let mut inputs = RandomInputs::default();
    let (bodies, sources) = (inputs.floats(4 * BODIES, 0.0, 1.0), inputs.floats(4 * SOURCES, 0.125, 1.0));
    // A pull has the cube of an `rsqrt` and less than 20 ulp of rounding. Each addition brings one more.
    let share = 3.0 * call_error(4.0 * ULP, limits) + (20 + SOURCES) as f64 * ULP;
    let mass: f64 = sources.chunks(4).map(|source| f64::from(source[3])).sum();
    let tolerance = absolute(share * mass * STRONGEST);

    let (pulled, pulling) = (bodies.clone(), sources.clone());
    let pull_on = move |body: &[f32]| {
        let mut pull = [0.0; 4];
        for source in pulling.chunks(4) {
            let apart = [0, 1, 2].map(|axis| f64::from(source[axis]) - f64::from(body[axis]));
            let squared = apart.iter().map(|part| part * part).sum::<f64>() + f64::from(SOFTENING);
            let strength = f64::from(source[3]) / (squared * squared.sqrt());
            izip!(&mut pull, apart).for_each(|(sum, part)| *sum += part * strength);
        }
        pull.map(|sum| sum as f32)
    };

    let count = Waves { cpu: 1, gpu: 24 }.of::<[f32; 4]>(limits);
    let others = [Arg::uint(SOURCES as u64), Arg::of(SOFTENING), Arg::uint(count)];
    let launch = launch("n_body", 2, &others, sizes::line(count, limits), limits);
    let work = Work { operation: Operation::Call("rsqrt"), count: count * SOURCES as u64, worth: 1 };
    let output = Output::repeating(4 * count, move || pulled.chunks(4).flat_map(&pull_on).collect());
    Plan::new(launch, work, output.within(tolerance))
        .with_repeated_input(4 * count, &bodies)
        .with_input(&sources)
}

/// The steps until the orbit of a point escapes, unless a device's rounding could change their number.
fn certain_steps(point: [f32; 2]) -> Option<u32> {
    let [real, imaginary] = point.map(f64::from);
    // `drift` bounds how far a device's orbit can be from this one.
    let (mut x, mut y, mut drift) = (0f64, 0f64, 0f64);
    for steps in 0..MOST_STEPS {
        let squared = x * x + y * y;
        let rounding = 8.0 * ULP * (squared + real.abs() + imaginary.abs());
        drift = drift * (2.0 * squared.sqrt() + drift) + rounding;
        if (squared - 4.0).abs() <= drift {
            return None;
        }
        if squared > 4.0 {
            return Some(steps);
        }
        (x, y) = (x * x - y * y + real, 2.0 * x * y + imaginary);
    }
    Some(MOST_STEPS)
}

/// A picture of the upper half of the set, line by line, without the few points in doubt.
static PICTURE: LazyLock<(Vec<[f32; 2]>, Vec<u32>)> = LazyLock::new(|| {
    let point = |(line, column): (u8, u8)| [f32::from(column) / 50.0 - 2.0, f32::from(line) / 25.0];
    let certain = |point| Some((point, certain_steps(point)?));
    let mut pixels = iproduct!(0..30, 0..128).map(point).filter_map(certain).collect_vec();
    pixels.truncate((pixels.len() - 1) | 1);
    pixels.into_iter().unzip()
});

fn escape_time(limits: &Limits) -> Plan {
    let (points, steps) = &*PICTURE;
    let count = Waves { cpu: 4, gpu: 128 }.of::<[f32; 2]>(limits);
    let others = [Arg::of(MOST_STEPS), Arg::uint(count)];
    let launch = launch("escape_time", 1, &others, sizes::line(count, limits), limits);
    let work = Work { operation: Operation::Add, count: total(steps, count), worth: 1 };
    Plan::new(launch, work, Output::repeating(count, || steps.clone()))
        .with_repeated_input(2 * count, points.as_flattened())
}

/// A block of a sparse matrix. Repeating `row_starts` stacks it, and the copies share its entries.
struct SparseBlock {
    /// Its last row is empty: that starts after the last entry, and ends where the next block starts.
    row_starts: Vec<u32>,
    row_lengths: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f32>,
    vector: Vec<f32>,
}

/// It has too many rows for a processor to learn their lengths, and its columns are in no order.
static BLOCK: LazyLock<SparseBlock> = LazyLock::new(|| {
    const ROWS: usize = 8191;
    const COLUMNS: u32 = 1 << 15;
    let mut inputs = RandomInputs::default();
    let mut row_lengths = inputs.counts(ROWS - 1, 23);
    row_lengths.push(0);
    let start_of_row = |next: &mut u32, length: &u32| Some(std::mem::replace(next, *next + length));
    let row_starts = row_lengths.iter().scan(0, start_of_row).collect_vec();
    let entries = row_starts[ROWS - 1] as usize;
    let columns = inputs.counts(entries, COLUMNS).into_iter().map(|column| column - 1).collect();
    let (values, vector) = (inputs.whole_floats(entries, 16), inputs.whole_floats(COLUMNS as usize, 256));
    SparseBlock { row_starts, row_lengths, columns, values, vector }
});

fn sparse(limits: &Limits) -> Plan {
    let SparseBlock { row_starts, row_lengths, columns, values, vector } = &*BLOCK;
    let row_of_product = |(&start, &length): (&u32, &u32)| {
        let term = |entry: u32| values[entry as usize] * vector[columns[entry as usize] as usize];
        (start..start + length).fold(0.0, |sum, entry| sum + term(entry))
    };
    let product = move || izip!(row_starts, row_lengths).map(row_of_product).collect::<Vec<f32>>();

    let rows = Waves { cpu: 32, gpu: 48 }.of::<f32>(limits);
    let launch = launch("sparse", 4, &[Arg::uint(rows)], sizes::line(rows, limits), limits);
    let work = Work { operation: Operation::MultiplyAdd, count: total(row_lengths, rows), worth: 2 };
    Plan::new(launch, work, Output::repeating(rows, product))
        .with_repeated_input(rows + 1, row_starts)
        .with_input(columns)
        .with_input(values)
        .with_input(vector)
}

/// The sum of the first `count` numbers of the endless repetition of `period`.
fn total(period: &[u32], count: u64) -> u64 {
    let sum = |numbers: &[u32]| numbers.iter().copied().map(u64::from).sum::<u64>();
    let length = period.len() as u64;
    count / length * sum(period) + sum(&period[..(count % length) as usize])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::rounding::{FloatFormat, Fusion, Rounding};

    #[test]
    fn every_point_of_the_picture_escapes_at_the_same_step_under_any_rounding() {
        let (points, answers) = &*PICTURE;
        assert!(points.len() > 3500 && points.len() % 2 == 1 && answers.iter().unique().count() > 30);
        for (fusion, truncates) in iproduct!([Fusion::Fused, Fusion::Unfused], [false, true]) {
            let rounding = Rounding { truncates, ..Rounding::nearest(FloatFormat::F32, fusion) };
            let mad = |a, b, c| rounding.multiply_add(a, b, c);
            for (point, &answer) in izip!(points, answers) {
                let [real, imaginary] = point.map(f64::from);
                let step = |&(x, y): &(f64, f64)| {
                    Some((mad(mad(x, x, -mad(y, y, 0.0)), 1.0, real), mad(2.0 * x, y, imaginary)))
                };
                let orbit = std::iter::successors(Some((0.0, 0.0)), step).take(MOST_STEPS as usize);
                let steps = orbit.take_while(|&(x, y)| mad(x, x, mad(y, y, 0.0)) <= 4.0).count();
                assert_eq!(steps, answer as usize, "{point:?} {rounding:?}");
            }
        }
    }
}
