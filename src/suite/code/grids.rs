//! Neighbourhoods in two dimensions. Cells are small whole numbers, so every result is exact.

use itertools::iproduct;

use super::common::{call, results, row, tiled};
use super::inputs::RandomInputs;
use super::sizes::{self, Waves};
use crate::device::Limits;
use crate::plan::{Arg, Launch, Operation, Output, Plan, Work};
use crate::suite::Benchmark;
use crate::units::Unit;

/// A grid repeats after this many rows.
const ROWS: usize = 7;
const WIDEST: u64 = 1024;
const BRIGHTEST: u32 = 255;

pub fn rows() -> Vec<Benchmark> {
    vec![
        row("stencil", Unit::Gops, "A five-point stencil", stencil),
        row("blur", Unit::Gops, "A 3×3 blur in two short loops, clamped at the edges", blur),
        row("transpose", Unit::Gbps, "Transposing a matrix through local memory", transpose),
    ]
}

fn launch(name: &str, others: &[Arg], (width, height): (u64, u64), limits: &Limits) -> Launch {
    let source = tiled(include_str!("../../../kernels/code/grids.cl"), limits);
    call(source, name, 1, others, sizes::grid(width, height, limits))
}

/// The width and height of a grid of whole tiles and whole periods.
fn shape(waves: Waves, limits: &Limits) -> (u64, u64) {
    let (cells, tile) = (waves.of::<f32>(limits), sizes::tile(limits));
    let width = sizes::whole(cells.isqrt().min(WIDEST), tile);
    (width, sizes::whole(cells / width, tile * ROWS as u64))
}

/// The plan of a launch that writes `answer(row, column)` to each cell of its grid.
fn filtering(launch: Launch, answer: impl Fn(usize, usize) -> f32 + 'static) -> Plan {
    let (cells, width) = (launch.items(), launch.range.global[0] as usize);
    let period = move || iproduct!(0..ROWS, 0..width).map(|(y, x)| answer(y, x)).collect();
    Plan::new(launch, results(cells), Output::repeating(cells, period))
}

fn stencil(limits: &Limits) -> Plan {
    let (width, height) = shape(Waves { cpu: 256, gpu: 512 }, limits);
    let pitch = width as usize + 2;
    let input = RandomInputs::default().whole_floats(ROWS * pitch, BRIGHTEST);
    let cells = input.clone();
    let answer = move |y: usize, x: usize| {
        let at = |down: usize, right: usize| cells[(y + down) % ROWS * pitch + x + right];
        0.5 * at(1, 1) + 0.125 * (at(1, 0) + at(1, 2) + at(0, 1) + at(2, 1))
    };

    let launch = launch("stencil", &[Arg::uint(width)], (width, height), limits);
    filtering(launch, answer).with_repeated_input((width + 2) * (height + 2), &input)
}

fn blur(limits: &Limits) -> Plan {
    const WEIGHTS: [f32; 3] = [0.25, 0.5, 0.25];
    let (width, height) = shape(Waves { cpu: 64, gpu: 512 }, limits);
    let pitch = width as usize;
    // A period ends with the row that it starts with. So clamping at the top and the bottom finds
    // what a further period would hold there.
    let mut input = RandomInputs::default().whole_floats((ROWS - 1) * pitch, BRIGHTEST);
    input.extend_from_within(..pitch);
    let cells = input.clone();
    let answer = move |y: usize, x: usize| {
        let rows = [(y + ROWS - 1) % ROWS, y, (y + 1) % ROWS];
        let columns = [x.saturating_sub(1), x, (x + 1).min(pitch - 1)];
        let term =
            |(dy, dx): (usize, usize)| WEIGHTS[dy] * WEIGHTS[dx] * cells[rows[dy] * pitch + columns[dx]];
        iproduct!(0..3, 0..3).map(term).sum()
    };

    let launch = launch("blur", &[Arg::uint(width), Arg::uint(height)], (width, height), limits);
    filtering(launch, answer).with_repeated_input(width * height, &input)
}

fn transpose(limits: &Limits) -> Plan {
    let tile = sizes::tile(limits);
    let side = sizes::whole(Waves { cpu: 256, gpu: 512 }.of::<f32>(limits).isqrt(), tile);
    let cells = side * side;
    // With a period of one more than the side, a cell's value depends on its column less its row.
    // Transposing negates that, so the output runs through the same period backwards.
    let input: Vec<f32> = (0..=side).map(|index| index as f32).collect();
    let backwards = move || (0..=side).map(|index| ((side + 1 - index) % (side + 1)) as f32).collect();

    let launch = launch("transpose", &[Arg::uint(side)], (side, side), limits);
    let work = Work { operation: Operation::GlobalAccess, count: 2 * cells, worth: 4 };
    let plan =
        Plan::new(launch, work, Output::repeating(cells, backwards)).with_repeated_input(cells, &input);
    Plan { local_bytes: tile * (tile + 1) * 4, ..plan }
}
