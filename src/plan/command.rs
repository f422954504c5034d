//! The memory that a plan asks for, and the commands that use it.

use super::{Arg, Contents, Launch};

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

    /// Whether it is the host's memory, which no kernel can use.
    pub fn is_on_host(self) -> bool {
        matches!(self, Self::Pinned(_) | Self::Pageable(_))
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

/// Something that a device is told to do. Launches and copies can be timed as a sequence, and the
/// others only alone.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Fills a buffer on the device with these bytes, repeated as often as they fit.
    Fill(usize, Vec<u8>),
    /// Writes the start of a buffer on the device.
    Write(usize, Contents),
    /// Runs a kernel.
    Launch(Launch),
    /// Builds a kernel that no cache has seen, and runs it.
    Compile(Launch),
    /// Releases an allocation, creates it anew, and runs a kernel as its first use.
    Renew(usize, Launch),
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
            Self::Launch(launch) | Self::Compile(launch) | Self::Renew(_, launch) => Some(launch),
            _ => None,
        }
    }

    /// The copies that it makes.
    pub fn transfers(&self) -> Vec<Transfer> {
        match *self {
            Self::Copy(transfer) | Self::Map(transfer) => vec![transfer],
            Self::Exchange(first, second) => vec![first, second],
            _ => Vec::new(),
        }
    }

    /// The allocations that it uses.
    pub fn memory(&self) -> Vec<usize> {
        let mut used: Vec<usize> = self.transfers().iter().flat_map(|copy| [copy.from, copy.to]).collect();
        if let Self::Fill(memory, _) | Self::Write(memory, _) | Self::Renew(memory, _) = *self {
            used.push(memory);
        }
        for arg in self.launch().iter().flat_map(|launch| &launch.args) {
            if let Arg::Memory(memory) = *arg {
                used.push(memory);
            }
        }
        used
    }

    /// Whether it is only put in a queue, so that others can follow without a wait.
    pub fn is_queued(&self) -> bool {
        matches!(self, Self::Launch(_) | Self::Copy(_))
    }
}
