//! Random bits that a device and the host can both compute for any index.

use super::wrapping_sum;
use crate::device::Limits;
use crate::plan::{Arg, Command, Launch, Source};

const SCRAMBLE: [u32; 2] = [0x9e37_79b1, 0x85eb_ca6b];
const FILL: &str = include_str!("../../kernels/fill.cl");

/// The word at `index` of a filled buffer.
pub fn random_word(index: u64) -> u32 {
    let x = (index as u32).wrapping_add(1).wrapping_mul(SCRAMBLE[0]);
    let x = (x ^ x >> 15).wrapping_mul(SCRAMBLE[1]);
    x ^ x >> 13
}

/// The sum of the words of the vector at `index`.
pub fn vector_sum(index: u64, width: u64) -> u32 {
    wrapping_sum((index * width..(index + 1) * width).map(random_word))
}

/// The start of a program that can call `random_words` for vectors of this width.
pub fn source(width: u64) -> Source {
    Source::with_width(width)
        .define("SCRAMBLE_1", format!("{}u", SCRAMBLE[0]))
        .define("SCRAMBLE_2", format!("{}u", SCRAMBLE[1]))
        .append(include_str!("../../kernels/random.cl"))
}

/// Fills the first `bytes`, a multiple of 64, of an allocation.
pub fn fill(memory: usize, bytes: u64, limits: &Limits) -> Command {
    let width = if limits.is_cpu() { 16 } else { 4 };
    let (vectors, group) = (bytes / 4 / width, limits.group(64));
    let args = vec![Arg::Memory(memory), Arg::Uint(vectors)];
    Command::Launch(Launch {
        source: source(width).append(FILL),
        kernel: "fill",
        groups: vectors.div_ceil(group),
        group,
        args,
    })
}

/// Fills an image, row by row.
pub fn fill_image(memory: usize, width: u64, height: u64, limits: &Limits) -> Command {
    let group = limits.group(width.min(64));
    let source = source(4).define("IMAGE_WIDTH", width).append(FILL);
    Command::Launch(Launch {
        source,
        kernel: "fill_image",
        groups: width * height / group,
        group,
        args: vec![Arg::Memory(memory)],
    })
}
