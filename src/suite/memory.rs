//! The memory that benchmarks read, and the launches that fill it with random bits.

use super::random::source;
use super::shapes::Shapes;
use crate::device::Limits;
use crate::plan::{Arg, Command, Launch, Memory, Plan, Range, Unsupported, require};
use crate::units::size;

const FILL: &str = include_str!("../../kernels/fill.cl");

/// The large buffer that the streaming benchmarks share, so that it is paged in only once.
pub fn arena_bytes(limits: &Limits) -> u64 {
    limits.stream_bytes() / 64 * 64
}

pub fn require_arena(bytes: u64, limits: &Limits) -> Result<(), Unsupported> {
    let arena = arena_bytes(limits);
    require(bytes <= arena, &format!("beyond the {} that this device is given", size(arena)))
}

/// Adds the arena, full of random bits, as allocation 1.
pub fn with_filled_arena(mut plan: Plan, limits: &Limits) -> Plan {
    plan.memory.push(Memory::Device(arena_bytes(limits)));
    plan.setup.push(fill(1, arena_bytes(limits), limits));
    plan
}

/// Fills the first `bytes`, a multiple of 64, of an allocation.
pub fn fill(memory: usize, bytes: u64, limits: &Limits) -> Command {
    let width = Shapes::of(limits).fill_width;
    let (vectors, group) = (bytes / 4 / width, limits.group(64));
    let (range, args) =
        (Range::line(vectors.div_ceil(group), group), [Arg::Memory(memory), Arg::uint(vectors)]);
    Command::Launch(Launch::new(source(width).append(FILL), "fill", range, args))
}

pub fn fill_image(memory: usize, width: u64, height: u64, limits: &Limits) -> Command {
    let group = limits.group(width.min(64));
    let source = source(4).define("IMAGE_WIDTH", width).append(FILL);
    let range = Range::line(width * height / group, group);
    Command::Launch(Launch::new(source, "fill_image", range, [Arg::Memory(memory)]))
}
