//! Checks what launches leave behind against the host's answers.
//!
//! Before a launch, the words that will be checked are wiped, and the wiping is confirmed. After
//! it, they are read. A step that the driver drops therefore fails the check, and never passes it.

use std::ops::Range;
use std::rc::Rc;

use rayon::prelude::*;

use super::comparison::{Differences, Mismatches};
use super::{Backend, Blocks, Comparison, MeasureError, Words};
use crate::plan::{Answers, Expected, Guard, Output, Plan};

/// An output of up to this many words is checked whole after every launch.
const SMALL: u64 = 1 << 13;
/// Of a larger one, this many elements are drawn. A launch that drops 1% of its output gets past
/// them once in 10^9 times.
const DRAWN: u64 = 2048;
/// A large output is checked in blocks of whole periods, with at least this many words each.
const BLOCK: u64 = 1 << 16;
/// With this few blocks, reading them costs less than a digest.
const FEW_BLOCKS: u64 = 4;

/// As many whole blocks as lie in these words.
fn blocks_in(words: Range<u64>) -> Blocks {
    let count = words.end.saturating_sub(words.start) / BLOCK;
    Blocks { first: words.start, words: BLOCK, count, step: 0, salt: fastrand::u32(..) }
}

/// The digests of the right words of an output whose answers do not repeat.
struct Digests {
    blocks: Blocks,
    right: Vec<u32>,
}

impl Digests {
    /// It has none if `answers` are only a period of the output, or if reading is as quick.
    fn of(output: &Output, answers: &[u32]) -> Option<Self> {
        let blocks = blocks_in(output.range());
        let right =
            || answers.par_chunks_exact(BLOCK as usize).map(|block| blocks.digest(0, block)).collect();
        (answers.len() as u64 >= output.words && blocks.count > FEW_BLOCKS)
            .then(|| Self { blocks, right: right() })
    }
}

/// An output whose answers the host has, with what all of its checks share.
pub struct Resolved {
    comparison: Comparison,
    digests: Option<Digests>,
}

impl Resolved {
    pub fn of_models(output: &Output) -> Rc<Self> {
        Rc::new(Self { comparison: Comparison::new(output.clone(), Rc::default()), digests: None })
    }

    /// `words` are all of the right ones, or one period.
    pub fn of_words(output: &Output, words: Rc<Vec<u32>>) -> Rc<Self> {
        let (digests, answers) = (Digests::of(output, &words), Answers { first: words.clone(), step: 0 });
        let expected = Expected::Models(vec![Rc::new(move |_| answers.clone())]);
        Rc::new(Self { comparison: Comparison::new(Output { expected, ..output.clone() }, words), digests })
    }
}

/// How much of a launch's output is checked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    Whole,
    /// Of a large output, elements that are drawn anew for each launch.
    Drawn,
}

/// The check of one plan at one iteration count. It computes the answers once, and only when needed.
pub struct Check {
    outputs: Vec<OutputCheck>,
    guards: Vec<GuardCheck>,
}

impl Check {
    /// The check of a plan whose answers the host computes.
    pub fn new(plan: &Plan, iterations: u64) -> Self {
        Self::of_outputs(plan.outputs.iter().map(Resolved::of_models).collect(), &plan.guards, iterations)
    }

    pub(super) fn of_outputs(outputs: Vec<Rc<Resolved>>, guards: &[Guard], iterations: u64) -> Self {
        let of_output = |resolved| OutputCheck {
            resolved,
            iterations,
            answers: None,
            drawn: None,
            imprecise: Mismatches::default(),
            compared: 0,
        };
        let of_guard = |guard: &Guard| GuardCheck {
            guard: guard.clone(),
            blocks: blocks_in(guard.words.clone()),
            before: None,
        };
        Self {
            outputs: outputs.into_iter().map(of_output).collect(),
            guards: guards.iter().map(of_guard).collect(),
        }
    }

    /// Chooses the words that the next [`Check::verify`] looks at, and wipes them.
    pub fn wipe(&mut self, backend: &mut impl Backend, extent: Extent) -> Result<(), MeasureError> {
        for check in self.guards.iter_mut().filter(|_| extent == Extent::Whole) {
            check.before = Some(check.snapshot(backend)?);
        }
        self.outputs.iter_mut().try_for_each(|output| output.wipe(backend, extent))
    }

    /// Fails unless the wiped words are now right. A wrong kernel may also have spoilt its inputs, so after
    /// one, a plan with guards is unloaded.
    pub fn verify(&mut self, backend: &mut impl Backend) -> Result<(), MeasureError> {
        let verified = self.verify_words(backend);
        if verified.is_err() && !self.guards.is_empty() {
            backend.unload();
        }
        verified
    }

    fn verify_words(&mut self, backend: &mut impl Backend) -> Result<(), MeasureError> {
        for check in &mut self.guards {
            if let Some(before) = check.before.take()
                && before != check.snapshot(backend)?
            {
                return Err(MeasureError::WrongResult(check.guard.complaint.clone()));
            }
        }
        self.outputs.iter_mut().try_for_each(|output| match output.drawn.take() {
            Some(drawn) => output.read_and_compare(backend, &drawn).map(drop),
            None => output.verify_whole(backend).and_then(|()| output.require_precision()),
        })
    }
}

struct GuardCheck {
    guard: Guard,
    blocks: Blocks,
    before: Option<Vec<u32>>,
}

impl GuardCheck {
    /// The digests of its whole blocks, and the words after them.
    fn snapshot(&self, backend: &mut impl Backend) -> Result<Vec<u32>, MeasureError> {
        let Guard { memory, ref words, .. } = self.guard;
        let mut snapshot =
            if self.blocks.count > 0 { backend.digests(memory, self.blocks)? } else { Vec::new() };
        let rest = words.start + self.blocks.count * BLOCK..words.end;
        if !rest.is_empty() {
            snapshot.extend(backend.read(memory, &Words::Run(rest))?);
        }
        Ok(snapshot)
    }
}

struct OutputCheck {
    resolved: Rc<Resolved>,
    iterations: u64,
    /// The answers of the model that the device has turned out to follow.
    answers: Option<Answers>,
    /// The words that were wiped, unless all were.
    drawn: Option<Words>,
    /// The imprecise elements among the words that have been compared since the wipe, and the number of those.
    imprecise: Mismatches,
    compared: u64,
}

impl OutputCheck {
    fn output(&self) -> &Output {
        &self.resolved.comparison.output
    }

    fn run(&self, words: Range<u64>) -> Words {
        Words::Run(
            self.output().offset + words.start..self.output().offset + words.end.min(self.output().words),
        )
    }

    /// One element from each of many equal stretches, so that no pattern can avoid them.
    fn draw(&self) -> Words {
        let Output { offset, words, element, is_padded, .. } = *self.output();
        if words <= SMALL {
            return self.run(0..words);
        }
        let each = (element.bytes() * if is_padded { 4 } else { 1 }).div_ceil(4) as u64;
        let start = |stretch: u64| stretch * (words / each) / DRAWN;
        let drawn =
            (0..DRAWN).map(|stretch| offset + each * fastrand::u64(start(stretch)..start(stretch + 1)));
        Words::Scattered(drawn.flat_map(|first| first..first + each).collect())
    }

    fn wipe(&mut self, backend: &mut impl Backend, extent: Extent) -> Result<(), MeasureError> {
        let Output { memory, words, blank, is_wiped_whole, .. } = *self.output();
        let drawn = self.draw();
        let is_whole = extent == Extent::Whole || is_wiped_whole;
        backend.fill(memory, &if is_whole { self.run(0..words) } else { drawn.clone() }, blank)?;
        let found = backend.read(memory, &drawn)?;
        if found.len() != drawn.indices().count() || found.iter().any(|&word| word != blank) {
            return Err(MeasureError::WrongResult(
                "the driver did not wipe the output before the launch".into(),
            ));
        }
        self.drawn = (extent == Extent::Drawn).then_some(drawn);
        (self.imprecise, self.compared) = Default::default();
        Ok(())
    }

    /// The host judges the first block. The device's digests then vouch for the blocks that are
    /// like it, and the host judges all others too.
    fn verify_whole(&mut self, backend: &mut impl Backend) -> Result<(), MeasureError> {
        let Output { memory, offset, words, .. } = *self.output();
        if let Some(known) = &self.resolved.clone().digests {
            let found = backend.digests(memory, known.blocks)?;
            let is_right =
                |index: usize| found.get(index).is_some_and(|digest| known.right.get(index) == Some(digest));
            return self.compare_blocks(backend, BLOCK, is_right);
        }
        let mut first = self.read_and_compare(backend, &self.run(0..BLOCK))?;
        let answers = self.answers.clone().expect("judging has chosen them");
        let block = BLOCK.next_multiple_of(answers.period());
        if words > BLOCK && block > BLOCK {
            first.extend(self.read_and_compare(backend, &self.run(BLOCK..block))?);
        }
        let blocks = Blocks {
            first: offset,
            words: block,
            count: words / block,
            step: answers.added(block),
            salt: fastrand::u32(..),
        };
        let (digests, right) = if blocks.count > FEW_BLOCKS {
            (backend.digests(memory, blocks)?, blocks.digest(0, &first))
        } else {
            (Vec::new(), 0)
        };
        self.compare_blocks(backend, block, |index| index == 0 || digests.get(index) == Some(&right))
    }

    /// Reads and judges the blocks of this size that are not known to be right.
    fn compare_blocks(
        &mut self,
        backend: &mut impl Backend,
        block: u64,
        is_right: impl Fn(usize) -> bool,
    ) -> Result<(), MeasureError> {
        let mut doubtful =
            (0..self.output().words.div_ceil(block)).filter(|&index| !is_right(index as usize));
        doubtful.try_for_each(|index| {
            self.read_and_compare(backend, &self.run(index * block..(index + 1) * block)).map(drop)
        })
    }

    fn read_and_compare(
        &mut self,
        backend: &mut impl Backend,
        words: &Words,
    ) -> Result<Vec<u32>, MeasureError> {
        let found = backend.read(self.output().memory, words)?;
        if let Some(answers) = self.answers.clone() {
            return self.compare(&answers, words, &found).map(|()| found).map_err(|(_, error)| error);
        }
        let mut mistakes = Vec::new();
        for model in self.output().models().to_vec() {
            let answers = model(self.iterations);
            match self.compare(&answers, words, &found) {
                Ok(()) => {
                    self.answers = Some(answers);
                    return Ok(found);
                }
                Err(mistake) => mistakes.push(mistake),
            }
        }
        Err(mistakes.into_iter().min_by_key(|&(wrong, _)| wrong).expect("an output has a model").1)
    }

    /// Fails with the number of wrong elements, and a fault that names the first.
    fn compare(
        &mut self,
        answers: &Answers,
        words: &Words,
        found: &[u32],
    ) -> Result<(), (u64, MeasureError)> {
        let offset = self.output().offset;
        let right = match words {
            Words::Run(run) => answers_in(answers, run.start - offset..run.end - offset),
            Words::Scattered(indices) => indices.iter().map(|index| answers.word(index - offset)).collect(),
        };
        let word_at = |index| words.indices().nth(index).unwrap_or_default() - offset;
        let Differences { wrong, imprecise } = self.resolved.comparison.differences(found, &right, word_at);
        if let Some(example) = wrong.example() {
            let (count, checked) = (wrong.count, self.output().element.all_in(found).len());
            return Err((
                count,
                self.fault(format!("{example}; {count} of {checked} checked with it are wrong")),
            ));
        }
        self.imprecise.extend(imprecise);
        self.compared += found.len() as u64;
        Ok(())
    }

    /// A sample cannot tell whether the imprecise elements are too many, so this takes the whole output.
    fn require_precision(&self) -> Result<(), MeasureError> {
        self.resolved
            .comparison
            .require_precision(&self.imprecise, self.compared)
            .map_err(|why| self.fault(why))
    }

    fn fault(&self, what: String) -> MeasureError {
        MeasureError::WrongResult(format!("{}{what}", self.output().origin))
    }
}

/// The answers in a range, a period at a time, since a division for each word would be slow.
fn answers_in(answers: &Answers, range: Range<u64>) -> Vec<u32> {
    let (mut words, mut index) = (Vec::with_capacity((range.end - range.start) as usize), range.start);
    while index < range.end {
        let (rest, added) = (&answers.first[(index % answers.period()) as usize..], answers.added(index));
        let guard = &rest[..rest.len().min((range.end - index) as usize)];
        words.extend(guard.iter().map(|word| word.wrapping_add(added)));
        index += guard.len() as u64;
    }
    words
}
