//! Ordinary code: fixed kernels as people write them, which measure a driver's compiler and not the
//! hardware. There is no search and no workaround, and nothing is calibrated.
//!
//! The kernels of one kind share a program, because each program takes a driver time to load. Inputs
//! repeat with an odd period, so the host computes only one period of each output.

mod barriers;
mod common;
mod elements;
mod grids;
mod inputs;
mod loops;
mod maths;
mod private;
mod sizes;
mod vectors;

use super::Benchmark;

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
