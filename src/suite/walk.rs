//! The access patterns of the kernels that stream through global memory.

use super::random;
use crate::device::Limits;
use crate::plan::{Arg, Launch, Range, Source};

/// How far apart the accesses of one round lie.
#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    /// Next to each other.
    Block,
    /// Spread over the group's slice, which gives a processor's prefetchers a stream each.
    Streams,
}

/// How work-items walk through memory. Each group covers one contiguous slice.
#[derive(Clone, Copy)]
pub struct Walk {
    pub pattern: Pattern,
    /// Words per access.
    pub width: u64,
    /// The group size that is wanted.
    pub group: u64,
    /// Independent accesses per round.
    pub accesses: u64,
    pub rounds: u64,
    /// Only every `stride`-th vector is touched.
    pub stride: u64,
    /// Whether stores bypass the cache, where the compiler can do that.
    pub streaming: bool,
}

impl Walk {
    /// One work-item that makes one round of four neighbouring accesses. Walks say how they differ.
    pub const BLOCK: Self = Self {
        pattern: Pattern::Block,
        width: 1,
        group: 1,
        accesses: 4,
        rounds: 1,
        stride: 1,
        streaming: false,
    };
    pub const STREAMS: Self = Self { pattern: Pattern::Streams, ..Self::BLOCK };

    pub fn name(self) -> String {
        let pattern = if self.pattern == Pattern::Block { "block" } else { "streams" };
        let streaming = if self.streaming { "-nt" } else { "" };
        format!("{pattern}-w{}-g{}-{}x{}{streaming}", self.width, self.group, self.rounds, self.accesses)
    }

    /// The walk with a group that the device allows.
    pub fn within(self, limits: &Limits) -> Self {
        Self { group: limits.group(self.group), ..self }
    }

    /// The vectors that one work-item touches.
    pub fn per_item(self) -> u64 {
        self.rounds * self.accesses
    }

    /// The vectors that one group ranges over.
    pub fn slice(self) -> u64 {
        self.group * self.per_item() * self.stride
    }

    pub fn slice_bytes(self) -> u64 {
        self.slice() * self.width * 4
    }

    /// The work-items whose slices make up whole periods of a filled buffer.
    pub fn period(self) -> u64 {
        (random::PERIOD * 4 / self.slice_bytes()).max(1) * self.group
    }

    /// The start of a program that walks this way.
    pub fn source(self) -> Source {
        random::source(self.width)
            .define("STRIDE", self.stride)
            .define("STREAMING", u8::from(self.streaming))
            .unroll("ACCESSES", self.accesses)
            .append(include_str!("../../kernels/walk.cl"))
    }

    /// A launch of a kernel whose parameters are `args`, then `WALK`.
    pub fn launch(self, source: Source, kernel: &str, groups: u64, args: &[Arg]) -> Launch {
        let row = self.group * self.stride;
        let (round_gap, access_gap) = match self.pattern {
            Pattern::Block => (row * self.accesses, row),
            Pattern::Streams => (row, row * self.rounds),
        };
        let walk = [self.rounds, self.slice(), round_gap, access_gap].map(Arg::uint);
        Launch::new(source, kernel, Range::line(groups, self.group), [args, &walk].concat())
    }

    /// The vectors that a work-item touches, in no particular order.
    pub fn vectors(self, item: u64) -> impl Iterator<Item = u64> {
        let first = item / self.group * self.slice() + item % self.group * self.stride;
        (0..self.per_item()).map(move |step| first + step * self.group * self.stride)
    }
}
