//! The tiles that matrix units multiply: their values, their bits, and the sums that must result.
//!
//! Every value is a small integer that all formats hold exactly. A trip adds A × B [`REPEATS`]
//! times, and then Undo × B, which leaves only the first term of each sum: 1 or -1.

use std::iter::zip;

use itertools::iproduct;

use crate::suite::random::{random_word, wrapping_sum};
use crate::suite::rounding::FloatFormat;

pub const REPEATS: u64 = 16;
/// With this many trips, no sum reaches 2¹⁴. Hopper's sums of 8-bit floats are exact only below that.
pub const MOST_TRIPS: u64 = 4096;
/// No element of A or B is larger. Sixteen times this still fits in a byte and in an 8-bit float.
const LARGEST: i32 = 7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TileType {
    F16,
    Bf16,
    Tf32,
    I8,
    /// Four bits of exponent and three of mantissa.
    Fp8 {
        bias: u32,
    },
}

impl TileType {
    /// The 8-bit float that is known as E4M3.
    pub const FP8: Self = Self::Fp8 { bias: 7 };

    pub fn bytes(self) -> u64 {
        match self {
            Self::Tf32 => 4,
            Self::F16 | Self::Bf16 => 2,
            Self::I8 | Self::Fp8 { .. } => 1,
        }
    }

    /// The OpenCL C type in which products are summed.
    pub fn sum(self) -> &'static str {
        if self == Self::I8 { "int" } else { "float" }
    }

    fn bits(self, value: i32) -> u32 {
        match self {
            Self::F16 => FloatFormat::F16.encode(value.into()) as u32,
            Self::Bf16 => FloatFormat::Bf16.encode(value.into()) as u32,
            Self::Tf32 => (value as f32).to_bits(),
            Self::I8 => (value as u8).into(),
            Self::Fp8 { bias } => {
                let exponent_and_mantissa = (value.abs() as f32).to_bits() >> 20;
                u32::from(value < 0) << 7 | (exponent_and_mantissa - ((127 - bias) << 3))
            }
        }
    }
}

/// An element of A as its row and depth, of B as its column and depth, or a sum as its row and column.
pub type Position = (u64, u64);

/// Which elements of the tiles an instruction expects where.
pub struct TileLayout {
    /// The work-items that do one product together.
    pub lanes: u64,
    pub rows: u64,
    pub columns: u64,
    /// The terms of each sum.
    pub depth: u64,
    /// The elements in the order of memory, which is lane by lane unless the card loads them itself.
    pub a: Vec<Position>,
    pub b: Vec<Position>,
    /// The sums that go into the digests, lane by lane.
    pub sums: Vec<Position>,
}

/// The positions of `count` elements in each of `lanes` lanes. `position` takes the lane and the index.
pub fn by_lane(lanes: u64, count: u64, position: impl Fn(u64, u64) -> Position) -> Vec<Position> {
    iproduct!(0..lanes, 0..count).map(|(lane, index)| position(lane, index)).collect()
}

fn value(seed: u64, depth: u64) -> i32 {
    let random = random_word(seed * 64 + depth) as i32 >> 8;
    let size = if depth == 0 { 1 } else { random.abs() % LARGEST + 1 };
    if random < 0 { -size } else { size }
}

fn a((row, depth): Position) -> i32 {
    value(2 * row, depth)
}

fn b((column, depth): Position) -> i32 {
    value(2 * column + 1, depth)
}

fn undo(position: Position) -> i32 {
    a(position) * (i32::from(position.1 == 0) - REPEATS as i32)
}

impl TileLayout {
    /// The words of A, Undo and B.
    pub fn tiles(&self, element: TileType) -> [Vec<u32>; 3] {
        let words = |positions: &[Position], value: fn(Position) -> i32| {
            let word = |packed: &[Position]| {
                let shifts = (0..).step_by(8 * element.bytes() as usize);
                zip(packed, shifts).map(|(&position, shift)| element.bits(value(position)) << shift).sum()
            };
            positions.chunks(4 / element.bytes() as usize).map(word).collect()
        };
        [words(&self.a, a), words(&self.a, undo), words(&self.b, b)]
    }

    /// For each of the sums, its element of A × B and what a whole trip adds to it.
    fn products(&self) -> Vec<(i32, i32)> {
        let lines = |count, value: fn(Position) -> i32| -> Vec<Vec<i32>> {
            (0..count).map(|line| (0..self.depth).map(|depth| value((line, depth))).collect()).collect()
        };
        let (rows, columns) = (lines(self.rows, a), lines(self.columns, b));
        let product = |&(row, column): &Position| {
            let (row, column) = (&rows[row as usize], &columns[column as usize]);
            (zip(row, column).map(|(a, b)| a * b).sum(), row[0] * column[0])
        };
        self.sums.iter().map(product).collect()
    }

    /// Each lane's digest after some trips. A chain starts from its own number and one product.
    pub fn digests(&self, chains: u64, trips: u64) -> Vec<u32> {
        let digest = |sums: &[(i32, i32)]| {
            wrapping_sum(iproduct!(0..chains as i32, sums).map(|(chain, (product, growth))| {
                let sum = chain + product + trips as i32 * growth;
                (sum * (sum + 1)) as u32
            }))
        };
        self.products().chunks(self.sums.len() / self.lanes as usize).map(digest).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eight_bit_floats_have_their_published_bits() {
        let bits = [1, -2, 7, -15, 112].map(|value| TileType::FP8.bits(value));
        assert_eq!(bits, [0x38, 0xc0, 0x4e, 0xd7, 0x6e]);
        assert_eq!(TileType::Fp8 { bias: 8 }.bits(1), 0x40);
    }

    #[test]
    fn the_sums_of_the_largest_tiles_stay_exact_and_varied() {
        let sums = by_lane(64, 256, |row, column| (row, column));
        let layout = TileLayout { lanes: 64, rows: 64, columns: 256, depth: 32, a: vec![], b: vec![], sums };
        let products = layout.products();
        let largest = products.iter().map(|(product, _)| u64::from(product.unsigned_abs())).max().unwrap();
        assert!(largest > 200 && (1 + REPEATS) * largest + MOST_TRIPS + 8 < 1 << 14, "{largest}");

        for (&(row, column), (product, growth)) in zip(&layout.sums, products) {
            let undone: i32 = (0..layout.depth).map(|depth| undo((row, depth)) * b((column, depth))).sum();
            assert_eq!((REPEATS as i32 * product + undone, growth.abs()), (growth, 1));
        }
    }
}
