//! How much work each row does in a launch, and in what groups.
//!
//! A launch lasts about a millisecond on a processor and on a large GPU, and some tens on a small
//! GPU. A processor's data stay within a few MiB per core, so that they come from its caches.

use crate::device::Limits;
use crate::plan::Range;
use crate::units::MIB;

/// An amount of work in waves. A wave has an element for each work-item that the compute units of
/// a GPU hold at once, and as many for each core of a processor.
#[derive(Clone, Copy)]
pub struct Waves {
    pub cpu: u64,
    pub gpu: u64,
}

/// The group that most people choose without knowing the device.
const GROUP: u64 = 256;
/// No buffer grows beyond this, which also keeps every index within an `int`.
const LARGEST_BUFFER: u64 = 512 * MIB;

impl Waves {
    /// The elements on a device, whatever its memory.
    pub fn wanted(self, limits: &Limits) -> u64 {
        limits.compute_units * limits.resident_items * if limits.is_cpu() { self.cpu } else { self.gpu }
    }

    /// The elements of type `T` on a device. They fill whole groups and whole words.
    pub fn of<T>(self, limits: &Limits) -> u64 {
        whole(self.wanted(limits).min(room_for::<T>(limits)), group(limits).max(4))
    }
}

/// How many elements a buffer may have, if a plan has three such and some small ones.
pub fn room_for<T>(limits: &Limits) -> u64 {
    (limits.max_buffer_bytes / 2).min(limits.memory_bytes / 4).min(LARGEST_BUFFER) / size_of::<T>() as u64
}

/// `size` rounded down to a multiple of `unit`, but not to 0.
pub fn whole(size: u64, unit: u64) -> u64 {
    (size / unit).max(1) * unit
}

pub fn group(limits: &Limits) -> u64 {
    limits.group(GROUP)
}

/// A work-item for each of `count` elements.
pub fn line(count: u64, limits: &Limits) -> Range {
    Range::line(count.div_ceil(group(limits)), group(limits))
}

/// The side of a square group, for which two tiles of floats fit in local memory.
pub fn tile(limits: &Limits) -> u64 {
    let items = limits.group(GROUP.min(limits.local_bytes / 8));
    1 << (items.ilog2() / 2)
}

/// A work-item for each cell of a grid, in square groups.
pub fn grid(width: u64, height: u64, limits: &Limits) -> Range {
    Range::new(&[width, height]).in_groups(&[tile(limits); 2])
}
