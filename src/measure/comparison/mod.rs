//! Whether the elements of an output are near enough to the right ones.
//!
//! A sum that nearly cancels keeps the rounding error of its large terms, so any one element may be off by
//! a share of the output's large values. That alone would let a part with small values be wrong. But sums
//! seldom cancel, so only a few elements may be far from their own right value.

use std::cell::OnceCell;
use std::rc::Rc;

use itertools::Itertools;

use crate::plan::{Element, Output, Tolerance};

/// An element is imprecise if it is off by this many tolerances, as a share of its own right value.
const IMPRECISE: f64 = 50.0;
/// One in this many elements is an exception: it may be imprecise, or larger than the scale.
const EXCEPTIONS: u64 = 100;
/// Sizes that agree in this many bits, which are three digits, count as one. So a mask counts once,
/// even if it is added to the values.
const SIZE_BITS: u32 = 10;

/// The right values of an output, taken together.
struct Spread {
    /// The size of the large ones.
    scale: f64,
    median: f64,
    non_zero: u64,
}

/// Elements that differ in one way from the right ones.
#[derive(Clone, Debug, Default)]
pub struct Mismatches {
    pub count: u64,
    /// The index of the first, and what is wrong with it.
    first: Option<(u64, String)>,
}

impl Mismatches {
    pub fn extend(&mut self, later: Self) {
        self.count += later.count;
        self.first = self.first.take().or(later.first);
    }

    /// Such as "element 3 of the output is 1.0, not 2.0".
    pub fn example(&self) -> Option<String> {
        self.first.as_ref().map(|(index, what)| format!("element {index} of the output {what}"))
    }
}

#[derive(Default)]
pub struct Differences {
    pub wrong: Mismatches,
    pub imprecise: Mismatches,
}

pub struct Comparison {
    pub output: Output,
    /// The right words, or one period of them, if the tolerance scales with them.
    answers: Rc<Vec<u32>>,
    /// It takes a pass over all answers, which most outputs never need.
    spread: OnceCell<Spread>,
}

impl Comparison {
    pub fn new(output: Output, answers: Rc<Vec<u32>>) -> Self {
        Self { output, answers, spread: OnceCell::new() }
    }

    /// Compares some words of the output. `word_at` gives each one's index there.
    pub fn differences(&self, found: &[u32], right: &[u32], word_at: impl Fn(usize) -> u64) -> Differences {
        let (output, mut differences) = (&self.output, Differences::default());
        for index in self.doubtful(found, right).into_iter().filter(|&index| !output.is_padding(index)) {
            let (found, right) = (output.element.at(found, index), output.element.at(right, index));
            let mismatches = if !self.is_within_tolerance(found, right) {
                &mut differences.wrong
            } else if self.is_imprecise(found, right) {
                &mut differences.imprecise
            } else {
                continue;
            };
            mismatches.count += 1;
            mismatches.first.get_or_insert_with(|| {
                let byte = index * found.len();
                ((word_at(byte / 4) * 4 + byte as u64 % 4) / found.len() as u64, self.describe(found, right))
            });
        }
        differences
    }

    /// Fails if there are too many `imprecise` elements in the whole output, of which `words` were compared.
    pub fn require_precision(&self, imprecise: &Mismatches, words: u64) -> Result<(), String> {
        let Some(example) = imprecise.example() else { return Ok(()) };
        let Spread { scale, non_zero, .. } = *self.spread();
        let non_zero = non_zero * (words / self.answers.len() as u64).max(1);
        let relative = self.output.tolerance.unwrap_or_default().relative;
        (imprecise.count <= non_zero.div_ceil(EXCEPTIONS)).ok_or_else(|| {
            format!(
                "{example}; {} small elements are off by over {:.0e} of their value. If errors up to {absolute:.0e} \
                 do not matter, write tolerance = {{ absolute = {absolute:.0e}, relative = {relative:e} }}",
                imprecise.count,
                IMPRECISE * relative,
                absolute = relative * scale
            )
        })
    }

    /// Compares a whole output with all of the answers.
    pub fn differences_of_all(&self, found: &[u32]) -> Differences {
        self.differences(found, &self.answers, |word| word as u64)
    }

    pub fn accepts(&self, found: &[u32]) -> bool {
        let Differences { wrong, imprecise } = self.differences_of_all(found);
        wrong.count == 0 && self.require_precision(&imprecise, found.len() as u64).is_ok()
    }

    /// Whether so many elements are still exceptions.
    pub fn are_few(&self, count: u64) -> bool {
        count <= self.spread().non_zero / EXCEPTIONS
    }

    /// The elements that need a closer look.
    fn doubtful(&self, found: &[u32], right: &[u32]) -> Vec<usize> {
        match (self.output.element, self.output.tolerance) {
            _ if found == right => Vec::new(),
            // The usual case, which is several times as quick when the type is known.
            (Element::Float, Some(tolerance)) => {
                let value = |word| f64::from(f32::from_bits(word));
                let is_off =
                    |(&found, &right)| found != right && !tolerance.allows(value(found), value(right));
                found.iter().zip_eq(right).positions(is_off).collect()
            }
            (element, _) => {
                let pairs = element.all_in(found).zip_eq(element.all_in(right));
                pairs.positions(|(found, right)| found != right).collect()
            }
        }
    }

    fn is_within_tolerance(&self, found: &[u8], right: &[u8]) -> bool {
        let Output { element, tolerance: Some(tolerance), scales_tolerance, .. } = self.output else {
            return false;
        };
        let (value, right) = (element.value(found), element.value(right));
        if right.is_nan() {
            // Some GPUs' NaN of half precision has the bits of a wiped one.
            return value.is_nan() && (element == Element::Half || !self.is_blank(found));
        }
        let scaled = || Tolerance {
            absolute: tolerance.absolute + tolerance.relative * self.spread().scale,
            ..tolerance
        };
        tolerance.allows(value, right) || (scales_tolerance && scaled().allows(value, right))
    }

    fn is_imprecise(&self, found: &[u8], right: &[u8]) -> bool {
        let Output { element, tolerance, scales_tolerance, .. } = self.output;
        let (found, right) = (element.value(found), element.value(right));
        // A zero has no size of its own, and may be a sum that cancels exactly.
        let size = || if is_non_zero(right) { IMPRECISE * right.abs() } else { self.spread().median };
        scales_tolerance && (found - right).abs() > tolerance.unwrap_or_default().relative * size()
    }

    fn is_blank(&self, element: &[u8]) -> bool {
        let blank = [self.output.blank; 2];
        let is_telling = self.output.element.is_float() || element.len() >= 4;
        is_telling && self.output.element.all_in(&blank).contains(element)
    }

    fn describe(&self, found: &[u8], right: &[u8]) -> String {
        let text = |bytes| self.output.element.text(bytes);
        if self.is_blank(found) {
            "was not written".into()
        } else if self.is_blank(right) && !self.output.is_accumulated() {
            format!("is {}, and should have been left alone", text(found))
        } else {
            format!("is {}, not {}", text(found), text(right))
        }
    }

    fn spread(&self) -> &Spread {
        self.spread.get_or_init(|| {
            const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 1 - SIZE_BITS;
            let (mut occurs, mut non_zero) = (vec![false; 1 << (63 - DROPPED_BITS)], 0);
            for (index, bytes) in self.output.element.all_in(&self.answers).enumerate() {
                let size = self.output.element.value(bytes).abs();
                if is_non_zero(size) && !self.output.is_padding(index) {
                    occurs[(size.to_bits() >> DROPPED_BITS) as usize] = true;
                    non_zero += 1;
                }
            }
            let sizes = occurs.into_iter().positions(|occurs| occurs).collect_vec();
            let exceptions = sizes.len().div_ceil(EXCEPTIONS as usize);
            let size = |bits: Option<&usize>| f64::from_bits((*bits.unwrap_or(&0) as u64) << DROPPED_BITS);
            let scale = size(sizes.iter().nth_back(exceptions));
            Spread { scale, median: size(sizes.get(sizes.len() / 2)).min(scale), non_zero }
        })
    }
}

/// Devices may flush smaller floats to 0.
fn is_non_zero(value: f64) -> bool {
    value.is_finite() && value.abs() >= f32::MIN_POSITIVE.into()
}

#[cfg(test)]
mod tests;
