//! Random bits that a device and the host can both compute for any index.

use crate::plan::Source;

/// The words repeat after this many, but for an added step.
pub const PERIOD: u64 = 1 << 16;
/// The step leaves this many low bits alone, so those repeat exactly.
pub const REPEATING_BITS: u32 = 12;
const PERIOD_STEP: u32 = 0x9_e377 << REPEATING_BITS;
const SCRAMBLE: [u32; 2] = [0x9e37_79b1, 0x85eb_ca6b];

/// The word at `index` of a filled buffer.
pub fn random_word(index: u64) -> u32 {
    let x = ((index % PERIOD) as u32 + 1).wrapping_mul(SCRAMBLE[0]);
    let x = (x ^ x >> 15).wrapping_mul(SCRAMBLE[1]);
    (x ^ x >> 13).wrapping_add(((index / PERIOD) as u32).wrapping_mul(PERIOD_STEP))
}

pub fn wrapping_sum(words: impl IntoIterator<Item = u32>) -> u32 {
    words.into_iter().fold(0, u32::wrapping_add)
}

pub fn vector_sum(index: u64, width: u64) -> u32 {
    wrapping_sum((index * width..(index + 1) * width).map(random_word))
}

/// The start of a program that can call `random_words` for vectors of this width.
pub fn source(width: u64) -> Source {
    Source::with_width(width)
        .define("PERIOD", format!("{PERIOD}u"))
        .define("PERIOD_STEP", format!("{PERIOD_STEP}u"))
        .define("SCRAMBLE_1", format!("{}u", SCRAMBLE[0]))
        .define("SCRAMBLE_2", format!("{}u", SCRAMBLE[1]))
        .append(include_str!("../../kernels/random.cl"))
}
