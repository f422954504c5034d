//! What a plan needs besides when its kernel is a user's, for which nobody has vouched.

use std::ops::Range;

use super::{Command, Contents};

/// Marks a plan that runs only in a worker, and says how to check it.
#[derive(Clone, Debug)]
pub struct Foreign {
    /// Plans with the same number must give the same outputs.
    pub question: u64,
    /// The launches that give the right outputs, if there are any.
    pub reference: Vec<Command>,
    /// What is known about each of the plan's outputs.
    pub expected: Vec<Expectation>,
    /// The words that the timed commands must leave alone.
    pub untouched: Vec<Untouched>,
}

/// What a manifest says about an output.
#[derive(Clone, Debug)]
pub struct Expectation {
    /// The right numbers. Without them, the reference or the other variants give them.
    pub file: Option<Contents>,
    /// Whether answers near 0 are allowed the error of a typical one.
    pub is_scaled: bool,
    /// The file and the line, to start a message with.
    pub origin: String,
}

/// An input, or the margin behind a buffer.
#[derive(Clone, Debug)]
pub struct Untouched {
    /// The allocation.
    pub memory: usize,
    /// The words in it.
    pub words: Range<u64>,
    /// What to say if they change.
    pub complaint: String,
}
