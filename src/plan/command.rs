//! The memory that a plan asks for, and the commands that use it.

use opencl3::memory::{CL_RGBA, CL_UNSIGNED_INT32};

use super::{Arg, Contents, Launch};

/// An allocation. Commands refer to it by its index in [`Plan::memory`](super::Plan::memory).
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Memory {
    /// A buffer of this many bytes on the device.
    Device(u64),
    /// Host memory that the driver allocates, and so can lock in place.
    Pinned(u64),
    /// Ordinary host memory.
    Pageable(u64),
    Image {
        width: u64,
        height: u64,
        format: PixelFormat,
    },
}

/// The format of an image, in the constants of `cl_image_format`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PixelFormat {
    pub channel_order: u32,
    pub channel_type: u32,
    pub bytes: u64,
}

impl PixelFormat {
    pub const RGBA_UINT32: Self = Self { channel_order: CL_RGBA, channel_type: CL_UNSIGNED_INT32, bytes: 16 };
}

impl Memory {
    pub fn bytes(self) -> u64 {
        match self {
            Self::Device(bytes) | Self::Pinned(bytes) | Self::Pageable(bytes) => bytes,
            Self::Image { width, height, format } => width * height * format.bytes,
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
    pub from: usize,
    pub to: usize,
    pub bytes: u64,
}

/// Something that a device is told to do. Some commands can be timed [in a sequence](Self::fits_a_sequence),
/// and the others only alone.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Fills a buffer on the device with these bytes, repeated as often as they fit.
    Fill(usize, Vec<u8>),
    /// Writes the start of a buffer on the device.
    Write(usize, Contents),
    Launch(Launch),
    /// Builds a kernel that no cache has seen, and runs it.
    Compile(Launch),
    /// Releases an allocation, creates it anew, and runs a kernel as its first use.
    Renew(usize, Launch),
    Copy(Transfer),
    /// Moves memory by mapping the device's buffer. Only the driver's part is timed.
    Map(Transfer),
    /// Sends the commands that follow to the queue with this index. A sequence starts on queue 0.
    UseQueue(usize),
    Flush,
    /// Waits until the current queue is empty. The end of a sequence waits for all queues.
    Finish,
}

impl Command {
    /// The kernel that it launches, if it launches one.
    pub fn launch(&self) -> Option<&Launch> {
        match self {
            Self::Launch(launch) | Self::Compile(launch) | Self::Renew(_, launch) => Some(launch),
            _ => None,
        }
    }

    /// The same, unless building the kernel is part of the command.
    pub fn cached_launch(&self) -> Option<&Launch> {
        self.launch().filter(|_| !matches!(self, Self::Compile(_)))
    }

    pub fn transfer(&self) -> Option<Transfer> {
        match *self {
            Self::Copy(transfer) | Self::Map(transfer) => Some(transfer),
            _ => None,
        }
    }

    /// The allocations that it uses.
    pub fn memory(&self) -> Vec<usize> {
        let mut used: Vec<usize> = self.transfer().iter().flat_map(|copy| [copy.from, copy.to]).collect();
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

    pub fn fits_a_sequence(&self) -> bool {
        matches!(self, Self::Launch(_) | Self::Copy(_) | Self::UseQueue(_) | Self::Flush | Self::Finish)
    }
}
