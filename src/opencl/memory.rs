//! Allocations on the device and the host, and copies between them.

use std::ptr::{self, NonNull};
use std::slice;

use opencl3::command_queue::enqueue_copy_buffer;
use opencl3::context::Context;
use opencl3::error_codes::{CL_MAP_FAILURE, CL_OUT_OF_HOST_MEMORY, ClError};
use opencl3::event::Event;
use opencl3::memory::*;
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_image_desc, cl_image_format, cl_map_flags, cl_mem};

use super::error::{Doing, Result};
use super::queue::{Queue, Stopwatch};
use crate::measure::Timing;
use crate::plan::{Memory, PixelFormat, Span, Transfer};

/// Transfers from host memory that is not aligned to a page can be many times slower.
pub const PAGE: usize = 4096;

pub struct Allocation {
    /// What was allocated. It can be more than the current plan asked for.
    pub memory: Memory,
    storage: Storage,
}

enum Storage {
    Buffer(Buffer<u8>),
    Image(Image),
    Pageable(Vec<u8>),
    /// The buffer only lends its memory, and stays mapped for as long as it lives.
    Pinned {
        mapping: Mapping,
        _buffer: Buffer<u8>,
    },
}

impl Allocation {
    pub fn new(memory: Memory, queue: &Queue) -> Result<Self> {
        let (bytes, context) = (memory.bytes() as usize, &*queue.context);
        let buffer = |flags| {
            // SAFETY: no host pointer is given.
            unsafe { Buffer::create(context, CL_MEM_READ_WRITE | flags, bytes, ptr::null_mut()) }
                .doing("allocating")
        };
        let storage = match memory {
            Memory::Device(_) => Storage::Buffer(buffer(0)?),
            Memory::Image { width, height, format } => {
                Storage::Image(image(context, width as usize, height as usize, format)?)
            }
            Memory::Pageable(_) => {
                let zeroed =
                    bytemuck::try_zeroed_vec(bytes + PAGE).map_err(|()| ClError(CL_OUT_OF_HOST_MEMORY));
                Storage::Pageable(zeroed.doing("allocating")?)
            }
            Memory::Pinned(_) => {
                let buffer = buffer(CL_MEM_ALLOC_HOST_PTR)?;
                Storage::Pinned {
                    mapping: Mapping::new(queue, &buffer, CL_MAP_READ | CL_MAP_WRITE, bytes)?,
                    _buffer: buffer,
                }
            }
        };
        Ok(Self { memory, storage })
    }

    /// The handle to pass to a kernel.
    pub fn handle(&self) -> cl_mem {
        match &self.storage {
            Storage::Buffer(buffer) => buffer.get(),
            Storage::Image(image) => image.get(),
            _ => panic!("a plan passes host memory to a kernel"),
        }
    }

    pub fn location(&mut self) -> Location<'_> {
        match &mut self.storage {
            Storage::Buffer(buffer) => Location::Device(buffer),
            Storage::Pageable(bytes) => {
                let skipped = bytes.as_ptr().align_offset(PAGE);
                Location::Host(&mut bytes[skipped..])
            }
            Storage::Pinned { mapping, .. } => Location::Host(mapping.bytes()),
            Storage::Image(_) => panic!("a plan copies or checks an image"),
        }
    }

    fn buffer(&mut self) -> &mut Buffer<u8> {
        let Storage::Buffer(buffer) = &mut self.storage else {
            panic!("only a device's buffer is written or read")
        };
        buffer
    }

    /// Writes `bytes` into a device's buffer, from the byte `offset` on.
    pub fn write(&mut self, queue: &Queue, offset: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: the call blocks until the driver is done with `bytes`.
        let written = unsafe {
            queue.commands.enqueue_write_buffer(self.buffer(), CL_BLOCKING, offset as usize, bytes, &[])
        };
        // A blocking write only promises that the host's copy can be reused.
        queue.complete(&written.doing("writing a buffer")?)
    }

    /// Reads `count` words of a device's buffer, from the word `first` on.
    pub fn read(&mut self, queue: &Queue, first: u64, count: u64) -> Result<Vec<u32>> {
        let mut words = vec![0; count as usize];
        let bytes = bytemuck::cast_slice_mut(&mut words);
        // SAFETY: the call blocks until the driver is done with `bytes`.
        unsafe {
            queue.commands.enqueue_read_buffer(self.buffer(), CL_BLOCKING, first as usize * 4, bytes, &[])
        }
        .doing("reading a buffer")?;
        Ok(words)
    }

    /// Repeats `pattern` through the first `bytes` of a device's buffer. The host writes the start,
    /// and the device keeps doubling that.
    pub fn fill(&mut self, queue: &Queue, bytes: u64, pattern: &[u8]) -> Result<()> {
        const WRITTEN: usize = 256 << 10;
        let bytes = bytes as usize;
        let start = pattern.repeat(WRITTEN.min(bytes).div_ceil(pattern.len()));
        let mut filled = start.len().min(bytes);
        self.write(queue, 0, &start[..filled])?;
        let handle = self.handle();
        while filled < bytes {
            let more = filled.min(bytes - filled);
            // SAFETY: no memory of the host takes part, and the driver checks the ranges.
            let copied = unsafe {
                enqueue_copy_buffer(queue.commands.get(), handle, handle, 0, filled, more, 0, ptr::null())
            };
            queue.complete(&copied.map(Event::new).map_err(ClError).doing("filling a buffer")?)?;
            filled += more;
        }
        Ok(())
    }
}

/// Where an allocation's bytes are.
pub enum Location<'a> {
    Device(&'a mut Buffer<u8>),
    Host(&'a mut [u8]),
}

fn ends(memory: &mut [Allocation], transfer: Transfer) -> [Location<'_>; 2] {
    memory
        .get_disjoint_mut([transfer.from, transfer.to])
        .expect("a transfer has two allocations")
        .map(Allocation::location)
}

/// Queues a copy.
///
/// # Safety
///
/// Both allocations must be left alone until the copy is complete.
pub unsafe fn enqueue_copy(queue: &Queue, memory: &mut [Allocation], transfer: Transfer) -> Result<Event> {
    let (bytes, queue) = (transfer.bytes as usize, &queue.commands);
    // SAFETY: the slices bound the host's side, and the caller keeps them alive and untouched.
    unsafe {
        match ends(memory, transfer) {
            [Location::Host(from), Location::Device(to)] => {
                queue.enqueue_write_buffer(to, CL_NON_BLOCKING, 0, &from[..bytes], &[])
            }
            [Location::Device(from), Location::Host(to)] => {
                queue.enqueue_read_buffer(from, CL_NON_BLOCKING, 0, &mut to[..bytes], &[])
            }
            [Location::Device(from), Location::Device(to)] => {
                queue.enqueue_copy_buffer(from, to, 0, 0, bytes, &[])
            }
            _ => panic!("a plan copies within the host"),
        }
    }
    .doing("copying")
}

/// Copies through a mapping, and times the driver's share: mapping for a download, and unmapping
/// for an upload.
pub fn copy_by_mapping(queue: &Queue, memory: &mut [Allocation], transfer: Transfer) -> Result<Timing> {
    let bytes = transfer.bytes as usize;
    match ends(memory, transfer) {
        [Location::Device(from), Location::Host(to)] => {
            let watch = Stopwatch::start(Span::Host);
            let mut mapping = Mapping::new(queue, from, CL_MAP_READ, bytes)?;
            let timing = watch.stop();
            to[..bytes].copy_from_slice(mapping.bytes());
            Ok(timing)
        }
        [Location::Host(from), Location::Device(to)] => {
            let mut mapping = Mapping::new(queue, to, CL_MAP_WRITE, bytes)?;
            mapping.bytes().copy_from_slice(&from[..bytes]);
            let watch = Stopwatch::start(Span::Host);
            drop(mapping);
            Ok(watch.stop())
        }
        _ => panic!("a plan maps between two of a kind"),
    }
}

/// The start of a buffer, mapped until this is dropped. It must not outlive the buffer.
struct Mapping {
    queue: Queue,
    buffer: cl_mem,
    start: NonNull<u8>,
    bytes: usize,
}

impl Mapping {
    fn new(queue: &Queue, buffer: &Buffer<u8>, flags: cl_map_flags, bytes: usize) -> Result<Self> {
        let mut start = ptr::null_mut();
        // SAFETY: the call blocks, and the driver checks the range.
        let mapped = unsafe {
            queue.commands.enqueue_map_buffer(buffer, CL_BLOCKING, flags, 0, bytes, &mut start, &[])
        };
        queue.complete(&mapped.doing("mapping")?)?;
        let start = NonNull::new(start.cast()).ok_or(ClError(CL_MAP_FAILURE)).doing("mapping")?;
        Ok(Self { queue: queue.clone(), buffer: buffer.get(), start, bytes })
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the driver mapped this many bytes, and they stay mapped for as long as `self`.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.bytes) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pointer came from mapping this buffer, and is not used again.
        let unmapped = unsafe {
            self.queue.commands.enqueue_unmap_mem_object(self.buffer, self.start.as_ptr().cast(), &[])
        };
        // If the data did not arrive, the check of the output will tell.
        let _ = unmapped.map(|event| self.queue.complete(&event));
    }
}

fn image(context: &Context, width: usize, height: usize, format: PixelFormat) -> Result<Image> {
    let format = cl_image_format {
        image_channel_order: format.channel_order,
        image_channel_data_type: format.channel_type,
    };
    // SAFETY: zero means "not used" for every field of this C struct.
    let unused: cl_image_desc = unsafe { std::mem::zeroed() };
    let description = cl_image_desc {
        image_type: CL_MEM_OBJECT_IMAGE2D,
        image_width: width,
        image_height: height,
        ..unused
    };
    // SAFETY: both structs outlive the call, and no host pointer is given.
    unsafe { Image::create(context, CL_MEM_READ_WRITE, &format, &description, ptr::null_mut()) }
        .doing("allocating an image")
}
