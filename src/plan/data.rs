//! The contents of a buffer as a recipe, so that a plan stays small however large its inputs are.

use std::fs;
use std::path::PathBuf;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Element, Unsupported};
use crate::units::MIB;

/// Contents are made in pieces of about this size, which stay in the host's cache.
const PIECE: u64 = 2 * MIB;

/// The numbers in a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Array {
    pub path: PathBuf,
    /// The byte at which they start.
    pub start: usize,
    pub element: Element,
    pub count: u64,
    /// The length of its last dimension, if it has several.
    pub columns: Option<u64>,
    pub checksum: u64,
    /// Whether its rows are 3-vectors, which take the room of four numbers in a buffer.
    pub needs_padding: bool,
}

impl Array {
    /// The size of what [`Array::read`] gives.
    pub fn bytes(&self) -> u64 {
        let numbers = if self.needs_padding { self.count / 3 * 4 } else { self.count };
        numbers * self.element.bytes() as u64
    }

    /// The numbers, unless the file has changed.
    pub fn read(&self) -> Result<Vec<u8>, Unsupported> {
        let mut bytes = fs::read(&self.path).unwrap_or_default();
        bytes.drain(..self.start.min(bytes.len()));
        if checksum(&bytes) != self.checksum {
            return Err(Unsupported(format!("{} has changed since the run began", self.path.display())));
        }
        if !self.needs_padding {
            return Ok(bytes);
        }
        let padding = vec![0; self.element.bytes()];
        Ok(bytes.chunks(3 * padding.len()).flat_map(|row| row.iter().chain(&padding)).copied().collect())
    }
}

/// Where the numbers of a buffer come from.
#[derive(Clone, Debug, PartialEq)]
pub enum ContentSource {
    /// These bytes, over and over.
    Repeated(Vec<u8>),
    /// The numbers of a file, over and over.
    File(Array),
    Index,
    /// The same random numbers in every process.
    Random {
        /// Tells one buffer from another.
        seed: u64,
        /// Their ends. Without them, floats are from 0 to 1, and integers have any bits.
        range: Option<(f64, f64)>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Contents {
    pub element: Element,
    pub bytes: u64,
    pub values: ContentSource,
}

impl Contents {
    /// A text that is equal for equal contents, wherever their file is.
    pub fn identity(&self) -> String {
        match &self.values {
            ContentSource::File(array) => array.checksum.to_string(),
            values => format!("{} {values:?}", self.element),
        }
    }

    /// Calls `take` with one piece after another, and the byte at which each starts.
    pub fn in_pieces<E: From<Unsupported>>(
        &self,
        mut take: impl FnMut(u64, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let lengthened = |pattern: Vec<u8>| match PIECE.min(self.bytes) as usize / pattern.len() {
            0 | 1 => pattern,
            times => pattern.repeat(times),
        };
        let piece = match &self.values {
            ContentSource::Repeated(pattern) => lengthened(pattern.clone()),
            ContentSource::File(array) => lengthened(array.read()?),
            ContentSource::Index | ContentSource::Random { .. } => return self.in_computed_pieces(take),
        };
        let length = |start: u64| (piece.len() as u64).min(self.bytes - start) as usize;
        (0..self.bytes).step_by(piece.len()).try_for_each(|start| take(start, &piece[..length(start)]))
    }

    /// Every round makes its inputs anew, and they can be gigabytes. So each core makes a piece.
    fn in_computed_pieces<E>(&self, mut take: impl FnMut(u64, &[u8]) -> Result<(), E>) -> Result<(), E> {
        let starts: Vec<u64> = (0..self.bytes).step_by(PIECE as usize).collect();
        starts.chunks(rayon::current_num_threads()).try_for_each(|starts| {
            let pieces: Vec<_> = starts.par_iter().map(|&start| self.computed(start)).collect();
            starts.iter().zip(pieces).try_for_each(|(&start, piece)| take(start, &piece))
        })
    }

    /// The piece from the byte `start` on.
    fn computed(&self, start: u64) -> Vec<u8> {
        let (element, each) = (self.element, self.element.bytes() as u64);
        let indices = (start / each) as usize..((start + PIECE).min(self.bytes) / each) as usize;
        match self.values {
            ContentSource::Repeated(_) | ContentSource::File(_) => {
                unreachable!("all of their pieces are alike")
            }
            ContentSource::Index if element.is_float() => element.encode(indices.map(|index| index as f64)),
            ContentSource::Index => indices
                .flat_map(|index| (index as u64).to_le_bytes().into_iter().take(each as usize))
                .collect(),
            ContentSource::Random { seed, range } => {
                let mut random = fastrand::Rng::with_seed(checksum(bytemuck::bytes_of(&[seed, start])));
                if range.is_none() && !element.is_float() {
                    let mut bits = vec![0; indices.len() * each as usize];
                    random.fill(&mut bits);
                    return bits;
                }
                let (low, high) = range.unwrap_or((0.0, 1.0));
                let step = (high - low) / (1u64 << 53) as f64;
                let numbers = indices.map(|_| low + step * (random.u64(..) >> 11) as i64 as f64);
                if element.is_float() {
                    element.encode(numbers)
                } else {
                    element.encode(numbers.map(f64::floor))
                }
            }
        }
    }
}

/// A hash that is quick on gigabytes, and the same in every release.
pub fn checksum(bytes: &[u8]) -> u64 {
    let mix = |hash: u64, word: u64| {
        let product = (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ product >> 29
    };
    let (words, rest) = bytes.as_chunks();
    let words = words.iter().map(|&word| u64::from_le_bytes(word));
    words.chain(rest.iter().map(|&byte| byte.into())).chain([bytes.len() as u64, 0]).fold(1, mix)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn numbers(element: Element, count: u64, values: ContentSource) -> Vec<f64> {
        let mut all = Vec::new();
        let take = |start, piece: &[u8]| {
            assert_eq!(start, all.len() as u64);
            all.extend_from_slice(piece);
            Ok::<_, Unsupported>(())
        };
        Contents { element, bytes: count * element.bytes() as u64, values }.in_pieces(take).unwrap();
        all.chunks(element.bytes()).map(|bytes| element.value(bytes)).collect()
    }

    #[test]
    fn contents_carry_on_from_piece_to_piece() {
        let count = PIECE / 4 + 5;
        assert!(
            numbers(Element::Int, count, ContentSource::Index)
                .into_iter()
                .eq((0..count).map(|index| index as f64))
        );
        let repeated = numbers(Element::Uchar, PIECE + 2, ContentSource::Repeated(vec![1, 2, 3]));
        assert!(repeated.into_iter().eq((0..PIECE + 2).map(|index| (index % 3 + 1) as f64)));
        let random = numbers(Element::Float, count, ContentSource::Random { seed: 0, range: None });
        assert!(random.iter().all(|number| (0.0..=1.0).contains(number)) && !random.ends_with(&random[..5]));
        let dice = numbers(Element::Char, 200, ContentSource::Random { seed: 0, range: Some((-2.0, 2.0)) });
        assert_eq!(dice.iter().map(|&side| side as i8).unique().sorted().collect_vec(), [-2, -1, 0, 1]);
    }
}
