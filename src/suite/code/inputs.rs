//! Random inputs that are the same in every run.

use crate::suite::random::random_word;

/// The usual period of an input. It is prime, so no group size or vector width divides it.
pub const PERIOD: usize = 1021;

/// A stream of random numbers. Each call goes on where the last one stopped.
#[derive(Default)]
pub struct RandomInputs {
    taken: u64,
}

impl RandomInputs {
    pub fn words(&mut self, count: usize) -> Vec<u32> {
        let first = self.taken;
        self.taken += count as u64;
        (first..self.taken).map(random_word).collect()
    }

    /// Whole numbers from 1 to `most`.
    pub fn counts(&mut self, count: usize, most: u32) -> Vec<u32> {
        self.words(count).into_iter().map(|word| (word >> 8) % most + 1).collect()
    }

    /// The same as floats. While their sums and products stay below 2^24, those are exact in any
    /// order and with any rounding.
    pub fn whole_floats(&mut self, count: usize, most: u32) -> Vec<f32> {
        self.counts(count, most).into_iter().map(|whole| whole as f32).collect()
    }

    pub fn bytes(&mut self, count: usize) -> Vec<u8> {
        self.words(count).into_iter().map(|word| (word >> 24) as u8).collect()
    }

    pub fn floats(&mut self, count: usize, low: f32, high: f32) -> Vec<f32> {
        self.words(count)
            .into_iter()
            .map(|word| low + (high - low) * (word as f32 / u32::MAX as f32))
            .collect()
    }
}

/// The endless repetition of `period`, from index `first` on.
pub fn repeated<T: Copy>(period: &[T], first: usize) -> impl Iterator<Item = T> {
    period[first % period.len()..].iter().chain(period.iter().cycle()).copied()
}
