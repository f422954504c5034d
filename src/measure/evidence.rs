//! Whether outputs prove enough of a kernel's work to serve as the right ones.

use itertools::Itertools;

use super::{Backend, MeasureError, Words};
use crate::plan::{Command, Guard, Output, Plan};

/// The shares below are taken of this many elements.
const SAMPLE: usize = 4096;
/// A triangle leaves out about half of a matrix.
const MOST_MISSING: f64 = 2.0 / 3.0;
/// A kernel that works in place, such as a clamp, may well find most elements as they should be.
const MOST_UNCHANGED: f64 = 0.9;
const REMEDY: &str = "If that is meant, add `partial = true`";

/// What speaks against the outputs that the loaded plan has just left, if anything does.
pub fn objection_to(
    backend: &mut impl Backend,
    plan: &Plan,
    output: &Output,
    words: &[u32],
) -> Result<Option<String>, MeasureError> {
    if !output.element.all_in(words).any(|bytes| output.element.value(bytes).is_finite())
        || words.iter().all(|&word| word == output.blank)
    {
        let cause = "the right output has no finite number. Check the inputs, and give this buffer a `fill` \
                     if the kernel reads it";
        return Ok(Some(format!("{}{cause}", output.origin)));
    }
    match mostly_missing(output, words) {
        Some(objection) => Ok(Some(objection)),
        None => mostly_unchanged(backend, plan, output, words),
    }
}

pub fn mostly_missing(output: &Output, words: &[u32]) -> Option<String> {
    let (element, sample) = (output.element, sample(output, words));
    let is_unwritten = |index: usize| words[index * element.bytes() / 4] == output.blank;
    let unwritten = share(&sample, is_unwritten);
    let nan =
        share(&sample, |index| !is_unwritten(index) && element.value(element.at(words, index)).is_nan());
    let (what, advice) = if unwritten > nan {
        ("unwritten", "Check `global` against the buffer's `count`")
    } else {
        (
            "NaN",
            "Random bits make NaN where they are read as floats, so give such inputs a `range`, a `file` or a `setup`",
        )
    };
    (unwritten + nan > MOST_MISSING && !output.is_partial).then(|| {
        let percent = 100.0 * (unwritten + nan);
        format!(
            "{}{percent:.0}% of the right output is {what}, so a check would prove little. {advice}. {REMEDY}",
            output.origin
        )
    })
}

fn mostly_unchanged(
    backend: &mut impl Backend,
    plan: &Plan,
    output: &Output,
    words: &[u32],
) -> Result<Option<String>, MeasureError> {
    let restored = plan.restore.iter().filter_map(Command::transfer).find(|copy| copy.to == output.memory);
    let Some(restored) = restored.filter(|_| !output.is_partial) else { return Ok(None) };
    let sample =
        sample(output, words).into_iter().map(|index| index * output.element.bytes() / 4).collect_vec();
    let indices = sample.iter().map(|&word| output.offset + word as u64).collect();
    let before = backend.read(restored.from, &Words::Scattered(indices))?;
    // One number throughout is the background of a sparse result, which kernels may write or leave.
    if before.iter().all_equal() {
        return Ok(None);
    }
    let pairs = sample.into_iter().zip(before).collect_vec();
    let unchanged = share(&pairs, |(word, before)| words[word] == before);
    Ok((unchanged > MOST_UNCHANGED).then(|| {
        format!(
            "{}{:.0}% of the right output is as it was before the launch, so a check would prove little. \
             Check `global` against the buffer's `count`, and the `range` of the inputs. {REMEDY}",
            output.origin,
            100.0 * unchanged
        )
    }))
}

/// The complaint about a buffer that nothing has filled, neither the manifest nor the launch just past.
pub fn unfilled_input(backend: &mut impl Backend, plan: &Plan) -> Result<Option<String>, MeasureError> {
    for Guard { memory, words, complaint } in &plan.unfilled {
        if backend.read(*memory, &Words::Run(words.clone()))?.iter().all(|&word| word == 0) {
            return Ok(Some(complaint.clone()));
        }
    }
    Ok(None)
}

/// Fails if a variant has left words out. Only a reference is believed if it does.
pub fn require_all_written(output: &Output, words: &[u32]) -> Result<(), MeasureError> {
    // An integer can have the bits of a wiped word by chance.
    let by_chance = if output.element.is_float() { 0 } else { 3 };
    let blanks = words.iter().positions(|&word| word == output.blank);
    let unwritten = blanks.filter(|word| !output.is_padding(word * 4 / output.element.bytes())).count();
    (unwritten <= by_chance || output.is_partial).ok_or_else(|| {
        MeasureError::WrongResult(format!(
            "{}the kernel leaves {unwritten} words of this output unwritten. {REMEDY}; if it reads them, give the \
             buffer a `fill`",
            output.origin
        ))
    })
}

/// The indices of some elements, which are the same in every run.
fn sample(output: &Output, words: &[u32]) -> Vec<usize> {
    let (count, mut random) = (output.element.all_in(words).len(), fastrand::Rng::with_seed(0));
    let indices =
        (0..count.min(SAMPLE)).map(|index| if count > SAMPLE { random.usize(..count) } else { index });
    indices.filter(|&index| !output.is_padding(index)).collect()
}

fn share<T: Copy>(all: &[T], counts: impl Fn(T) -> bool) -> f64 {
    all.iter().filter(|&&one| counts(one)).count() as f64 / all.len() as f64
}
