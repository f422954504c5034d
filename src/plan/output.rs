//! What a plan's timed commands must leave behind.
//!
//! An output can have gigabytes, and the host must know every word of it within a millisecond or
//! two. So the answers repeat: the host computes one period of them.

use std::ops::Range;
use std::rc::Rc;

use super::{Contents, Element, Number};

/// The right words of an output.
#[derive(Clone, Debug, PartialEq)]
pub struct Answers {
    /// The first period.
    pub first: Rc<Vec<u32>>,
    /// What each further period adds to every word.
    pub step: u32,
}

impl Answers {
    /// The answers that `answer` gives by index, if they repeat after `period` words but for a step.
    pub fn of(words: u64, period: u64, answer: impl Fn(u64) -> u32) -> Self {
        let first: Vec<u32> = (0..period.min(words)).map(&answer).collect();
        let step = if period < words { answer(period).wrapping_sub(first[0]) } else { 0 };
        Self { first: Rc::new(first), step }
    }

    /// The number of words in a period.
    pub fn period(&self) -> u64 {
        self.first.len() as u64
    }

    /// What is added to the first period at this index.
    pub fn added(&self, index: u64) -> u32 {
        self.step.wrapping_mul((index / self.period()) as u32)
    }

    /// The right word at an index.
    pub fn word(&self, index: u64) -> u32 {
        self.first[(index % self.period()) as usize].wrapping_add(self.added(index))
    }
}

/// One way in which a device may compute: given the iteration count, the answers.
pub type Model = Rc<dyn Fn(u64) -> Answers>;

/// How far an element may be from its answer: by `absolute` plus `relative` times the answer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerance {
    /// The error that is allowed even where the answer is 0.
    pub absolute: f64,
    /// The error that is allowed as a share of the answer.
    pub relative: f64,
}

impl Tolerance {
    /// Whether a value is near enough. One that is not a number never is.
    pub fn allows(self, found: f64, answer: f64) -> bool {
        found == answer
            || (answer.is_finite() && (found - answer).abs() <= self.absolute + self.relative * answer.abs())
    }
}

/// A part of an allocation that the timed commands write. It is counted in words of 32 bits.
#[derive(Clone)]
pub struct Output {
    /// The allocation that holds it.
    pub memory: usize,
    /// The index of its first word there.
    pub offset: u64,
    pub words: u64,
    /// The type of what the words hold.
    pub element: Element,
    /// Without a tolerance, every bit must be right.
    pub tolerance: Option<Tolerance>,
    /// What words are set to before a launch, so that an earlier launch cannot vouch for it.
    pub blank: u32,
    pub expected: Expected,
    /// Whether an element may also be off by the relative tolerance times the output's large values.
    pub scales_tolerance: bool,
    /// Whether every fourth element is the padding of a 3-vector, which may hold anything.
    pub is_padded: bool,
    /// Whether a kernel could skip work for what it finds there, so that no launch may leave it any word.
    pub is_wiped_whole: bool,
    /// Whether most of it may be unwritten, unchanged or NaN.
    pub is_partial: bool,
    /// Whether all drivers must give the same, but for rounding.
    pub is_portable: bool,
    /// The file, the line and the argument that declare it, if any, to start a message with.
    pub origin: String,
}

/// Where the right words of an output come from.
#[derive(Clone)]
pub enum Expected {
    /// The answers under each way of computing that OpenCL allows. One must explain every word.
    Models(Vec<Model>),
    File(Contents),
    /// The device computes them, with the plan's reference or else by a vote among the variants.
    Computed,
}

/// Words that are watched for a change: an input, or the margin behind a buffer.
#[derive(Clone, Debug)]
pub struct Guard {
    pub memory: usize,
    pub words: Range<u64>,
    /// What to say if that goes wrong.
    pub complaint: String,
}

impl Output {
    /// In every floating-point type these bits are not a number, so no tolerance takes them.
    pub(crate) const UNWRITTEN: u32 = 0xffff_7fff;

    /// An output of `words` words in allocation 0. `answer` takes the iteration count and an index, and
    /// repeats after `period` words: see [`Answers::of`].
    pub fn new(words: u64, period: u64, answer: impl Fn(u64, u64) -> u32 + 'static) -> Self {
        Self::of_models(
            words,
            vec![Rc::new(move |iterations| Answers::of(words, period, |at| answer(iterations, at)))],
        )
    }

    /// An output of `count` elements in allocation 0, in which the values of `period` repeat.
    /// The elements must fill whole words.
    pub fn repeating<T: Number>(count: u64, period: impl Fn() -> Vec<T> + 'static) -> Self {
        let model = move |_| {
            let whole_words = period().repeat(4usize.div_ceil(size_of::<T>()));
            Answers { first: Rc::new(bytemuck::pod_collect_to_vec(&whole_words)), step: 0 }
        };
        Self::of_models((count * size_of::<T>() as u64).div_ceil(4), vec![Rc::new(model)]).of_type::<T>()
    }

    /// An output in allocation 0 with several right answers.
    pub fn of_models(words: u64, models: Vec<Model>) -> Self {
        Self::expecting(words, Expected::Models(models))
    }

    pub fn expecting(words: u64, expected: Expected) -> Self {
        Self {
            memory: 0,
            offset: 0,
            words,
            element: Element::Uint,
            tolerance: None,
            blank: Self::UNWRITTEN,
            expected,
            scales_tolerance: false,
            is_padded: false,
            is_wiped_whole: false,
            is_partial: false,
            is_portable: true,
            origin: String::new(),
        }
    }

    /// It has none unless the host computes its answers.
    pub fn models(&self) -> &[Model] {
        if let Expected::Models(models) = &self.expected { models } else { &[] }
    }

    /// The indices of its words in its allocation.
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.words
    }

    pub fn of_type<T: Number>(self) -> Self {
        Self { element: T::ELEMENT, ..self }
    }

    /// Moves the output to word `offset` of another allocation.
    pub fn at(self, memory: usize, offset: u64) -> Self {
        Self { memory, offset, ..self }
    }

    /// Allows each element an error.
    pub fn within(self, tolerance: Tolerance) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// Has the output start from zero, for a kernel that adds to it.
    pub fn accumulated(self) -> Self {
        Self { blank: 0, ..self }
    }

    /// Whether a kernel adds to it.
    pub fn is_accumulated(&self) -> bool {
        self.blank != Self::UNWRITTEN
    }

    pub fn is_padding(&self, element: usize) -> bool {
        self.is_padded && element % 4 == 3
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tolerance_takes_a_right_zero_and_no_unwritten_element() {
        let relative = Tolerance { absolute: 0.0, relative: 0.01 };
        assert!(relative.allows(0.0, 0.0) && relative.allows(-0.0, 0.0) && relative.allows(100.9, 100.0));
        assert!(
            !relative.allows(1e-9, 0.0)
                && !relative.allows(101.1, 100.0)
                && !relative.allows(1.0, f64::INFINITY)
        );
        assert!(Tolerance { absolute: 1e-6, ..relative }.allows(1e-9, 0.0));

        let blank = [Output::UNWRITTEN; 2];
        for element in [Element::Half, Element::Float, Element::Double] {
            let mut elements = bytemuck::bytes_of(&blank).chunks(element.bytes());
            assert!(elements.all(|bytes| element.value(bytes).is_nan()), "{element}");
        }
    }

    #[test]
    fn answers_repeat_with_their_step_and_in_narrow_types() {
        let answers = Answers::of(100, 3, |index| (index % 3 * 10 + index / 3 * 7) as u32);
        assert_eq!([answers.word(2), answers.word(3), answers.word(31)], [20, 7, 80]);

        let bytes = Output::repeating(24, || vec![1u8, 2, 3]);
        assert_eq!((bytes.words, bytes.models()[0](1).word(4).to_ne_bytes()), (6, [2, 3, 1, 2]));
    }
}
