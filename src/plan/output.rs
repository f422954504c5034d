//! What a command must leave behind, and which words of it are looked at.

use std::rc::Rc;

/// Given the effort, the right value of each word by its index in the output.
pub type Answers = Rc<dyn Fn(u64) -> Box<dyn Fn(u64) -> u32>>;

/// Evenly spaced words of an allocation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Probe {
    /// The allocation.
    pub memory: usize,
    /// The index of the first word.
    pub first: u64,
    /// The distance between two words.
    pub stride: u64,
    /// How many words there are.
    pub count: u64,
}

impl Probe {
    /// The index of each word in the allocation.
    pub fn indices(self) -> impl Iterator<Item = u64> {
        (0..self.count).map(move |step| self.first + step * self.stride)
    }
}

/// A run of 32-bit words that a command writes. Its probes are zeroed before every sample.
#[derive(Clone)]
pub struct Output {
    /// The allocation that holds it.
    pub memory: usize,
    /// The index of its first word there.
    pub offset: u64,
    /// How many words it has.
    pub words: u64,
    /// About how many of them are checked.
    pub checked: u64,
    /// The answers under each way of computing that OpenCL allows. One must explain every word.
    pub models: Vec<Answers>,
    /// For floats that need not be exact, the relative error that is allowed.
    pub tolerance: Option<f32>,
}

impl Output {
    const CHECKED: u64 = 2048;

    /// An output of `words` words in allocation 0; `answer` takes the effort and an index.
    pub fn new(words: u64, answer: impl Fn(u64, u64) -> u32 + Clone + 'static) -> Self {
        let model: Answers = Rc::new(move |effort| {
            let answer = answer.clone();
            Box::new(move |index| answer(effort, index))
        });
        Self::of_models(words, vec![model])
    }

    /// An output in allocation 0 with several right answers, or with answers that share work.
    pub fn of_models(words: u64, models: Vec<Answers>) -> Self {
        Self { memory: 0, offset: 0, words, checked: Self::CHECKED, models, tolerance: None }
    }

    /// Moves the output to word `offset` of another allocation.
    pub fn at(self, memory: usize, offset: u64) -> Self {
        Self { memory, offset, ..self }
    }

    /// Checks fewer words, because each answer takes the host this many steps.
    pub fn costing(self, steps: u64) -> Self {
        const HOST_STEPS: u64 = 1 << 19;
        Self { checked: (HOST_STEPS / steps.max(1)).clamp(32, Self::CHECKED), ..self }
    }

    /// The words that are checked: all of a small output, else an even spread and the last one.
    pub fn probes(&self) -> Vec<Probe> {
        let probe =
            |first, stride, count| Probe { memory: self.memory, first: self.offset + first, stride, count };
        if self.words <= 2 * self.checked {
            return vec![probe(0, 1, self.words)];
        }
        // An odd stride visits every lane of every group size that is a power of two.
        let stride = (self.words / self.checked) | 1;
        // NVIDIA's driver wants a whole stride of room after the last spaced word.
        vec![probe(0, stride, self.words / stride), probe(self.words - 1, 1, 1)]
    }

    /// Whether a word that was read agrees with its answer.
    pub fn agrees(&self, found: u32, answer: u32) -> bool {
        match self.tolerance {
            Some(tolerance) => (f32::from_bits(found) / f32::from_bits(answer) - 1.0).abs() <= tolerance,
            None => found == answer,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn probes_span_the_output_without_large_gaps(words in 1u64..1 << 31, offset in 0u64..1000, steps in 0u64..1 << 20) {
            let output = Output::new(words, |_, _| 0).at(0, offset).costing(steps);
            let indices: Vec<u64> = output.probes().into_iter().flat_map(Probe::indices).collect();
            prop_assert_eq!((indices[0], indices[indices.len() - 1]), (offset, offset + words - 1));
            prop_assert!(indices.len() as u64 <= 2 * output.checked);
            prop_assert!(indices.windows(2).all(|pair| pair[0] < pair[1] && pair[1] - pair[0] <= 2 * (words / output.checked + 1)));
        }
    }
}
