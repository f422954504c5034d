//! What the measuring code needs of a device.

use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{MeasureError, Timing};
use crate::plan::Plan;

/// The factors of the digest's hash, which `check.cl` shares.
pub const DIGEST_FACTORS: [u32; 2] = [0x9e37_79b1, 0x85eb_ca6b];

/// A device that can follow plans.
pub trait Backend {
    /// Builds a plan's kernels.
    fn build(&mut self, plan: &Plan) -> Result<(), MeasureError>;
    /// Builds the kernels that check large outputs.
    fn build_checks(&mut self) -> Result<(), MeasureError>;
    /// Builds a plan's kernels, allocates its memory and runs its set-up.
    fn load(&mut self, plan: &Rc<Plan>) -> Result<(), MeasureError>;
    /// Frees the memory of all plans so far.
    fn unload(&mut self);
    /// Whether it has freed much of the device's memory since this was last asked.
    fn has_freed_memory(&mut self) -> bool {
        false
    }
    /// Restores the inputs of the loaded plan, runs its timed commands, and waits for them.
    fn run(&mut self, iterations: u64) -> Result<Timing, MeasureError>;
    /// The nanoseconds that it takes the host to launch a kernel that does nothing, and wait for it.
    fn wait(&mut self) -> Result<u64, MeasureError>;
    /// Sets some words of an allocation to `blank`.
    fn fill(&mut self, memory: usize, words: &Words, blank: u32) -> Result<(), MeasureError>;
    fn read(&mut self, memory: usize, words: &Words) -> Result<Vec<u32>, MeasureError>;
    /// The [digest](Blocks::digest) of each block.
    fn digests(&mut self, memory: usize, blocks: Blocks) -> Result<Vec<u32>, MeasureError>;
    /// What the kernels of the loaded plan take, as far as the driver tells.
    fn footprint(&mut self) -> Footprint {
        Footprint::default()
    }
}

/// The memory that a built kernel takes besides its buffers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    /// For each work-item.
    pub private_bytes: Option<u64>,
    /// For each work-group.
    pub local_bytes: Option<u64>,
}

/// Some 32-bit words of an allocation, by their indices in it.
#[derive(Clone, Debug, PartialEq)]
pub enum Words {
    Run(Range<u64>),
    Scattered(Vec<u64>),
}

impl Words {
    pub fn indices(&self) -> impl Iterator<Item = u64> {
        match self {
            Self::Run(run) => itertools::Either::Left(run.clone()),
            Self::Scattered(indices) => itertools::Either::Right(indices.iter().copied()),
        }
    }
}

/// Blocks of an allocation that should be equal, but for a step from each to the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blocks {
    /// The index of the first block's first word.
    pub first: u64,
    /// The words in each.
    pub words: u64,
    pub count: u64,
    /// What each adds to the words of the one before.
    pub step: u32,
    /// Drawn at random, so that no wrong block can pass for ever.
    pub salt: u32,
}

impl Blocks {
    /// The digest of the words of the block with this number, taken without its steps.
    pub fn digest(&self, block: u32, words: &[u32]) -> u32 {
        let added = self.salt.wrapping_sub(block.wrapping_mul(self.step));
        let mix = |(&word, index): (&u32, u32)| {
            let x = word.wrapping_add(index.wrapping_mul(DIGEST_FACTORS[0])).wrapping_add(added);
            let x = (x ^ x >> 16).wrapping_mul(DIGEST_FACTORS[1]);
            x ^ x >> 15
        };
        words.iter().zip(0..).map(mix).fold(0, u32::wrapping_add)
    }
}
