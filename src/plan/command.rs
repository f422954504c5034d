//! The memory that a plan asks for, and the commands that use it.

use super::Source;

/// An allocation. Commands refer to it by its place in [`Plan::memory`](super::Plan::memory).
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Memory {
    /// A buffer of this many bytes on the device.
    Device(u64),
    /// Host memory that the driver allocates, and so can lock in place.
    Pinned(u64),
    /// Ordinary host memory.
    Pageable(u64),
    /// An image with four 32-bit unsigned channels.
    Image {
        /// Pixels per row.
        width: u64,
        /// Rows.
        height: u64,
    },
}

impl Memory {
    /// The size of one pixel of an image.
    pub const PIXEL_BYTES: u64 = 16;

    /// The size of the allocation.
    pub fn bytes(self) -> u64 {
        match self {
            Self::Device(bytes) | Self::Pinned(bytes) | Self::Pageable(bytes) => bytes,
            Self::Image { width, height } => width * height * Self::PIXEL_BYTES,
        }
    }
}

/// An argument of a kernel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arg {
    /// One of the plan's allocations.
    Memory(usize),
    /// A number that fits a `uint`.
    Uint(u64),
    /// The calibrated effort, under [`Scale::Trips`](super::Scale::Trips).
    Trips,
    /// The value of the macro `SALT`, under [`Command::Compile`].
    Salt,
}

/// One launch of a kernel over a one-dimensional range.
#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    /// The program.
    pub source: Source,
    /// The kernel's name in it.
    pub kernel: &'static str,
    /// How many work-groups there are.
    pub groups: u64,
    /// How many work-items each has.
    pub group: u64,
    /// The arguments, in order.
    pub args: Vec<Arg>,
}

impl Launch {
    /// All work-items together.
    pub fn items(&self) -> u64 {
        self.groups * self.group
    }
}

/// A copy between the starts of two allocations, at least one of them on the device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transfer {
    /// The source.
    pub from: usize,
    /// The destination.
    pub to: usize,
    /// How much is copied.
    pub bytes: u64,
}

/// Something that a device is told to do.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Writes these bytes to the start of an allocation.
    Write(usize, Vec<u8>),
    /// Runs a kernel.
    Launch(Launch),
    /// Builds a kernel that no cache has seen, and runs it.
    Compile(Launch),
    /// Copies memory.
    Copy(Transfer),
    /// Makes two copies at once, on a queue each.
    Exchange(Transfer, Transfer),
    /// Moves memory by mapping the device's buffer. Only the driver's part is timed.
    Map(Transfer),
}

impl Command {
    /// The kernel that it launches, if it launches one.
    pub fn launch(&self) -> Option<&Launch> {
        match self {
            Self::Launch(launch) | Self::Compile(launch) => Some(launch),
            _ => None,
        }
    }

    /// Whether it uses this allocation.
    pub fn uses(&self, memory: usize) -> bool {
        let moves = |transfer: &Transfer| transfer.from == memory || transfer.to == memory;
        match self {
            Self::Write(to, _) => *to == memory,
            Self::Launch(launch) | Self::Compile(launch) => launch.args.contains(&Arg::Memory(memory)),
            Self::Copy(transfer) | Self::Map(transfer) => moves(transfer),
            Self::Exchange(first, second) => moves(first) || moves(second),
        }
    }
}
