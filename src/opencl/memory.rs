//! Allocations on the device and the host, and copies between them.

use std::ptr;
use std::rc::Rc;
use std::slice;
use std::time::{Duration, Instant};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::error_codes::{CL_OUT_OF_HOST_MEMORY, ClError};
use opencl3::event::Event;
use opencl3::memory::*;
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_image_desc, cl_image_format, cl_map_flags, cl_mem};

use super::error::{Doing, Result};
use crate::plan::{Memory, Probe, Transfer};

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
    pub fn new(memory: Memory, context: &Context, queue: &Rc<CommandQueue>) -> Result<Self> {
        let bytes = memory.bytes() as usize;
        let buffer = |flags| {
            // SAFETY: no host pointer is given.
            unsafe { Buffer::create(context, CL_MEM_READ_WRITE | flags, bytes, ptr::null_mut()) }
                .doing("allocating")
        };
        let storage = match memory {
            Memory::Device(_) => Storage::Buffer(buffer(0)?),
            Memory::Image { width, height } => {
                Storage::Image(image(context, width as usize, height as usize)?)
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

    fn place(&mut self) -> Place<'_> {
        match &mut self.storage {
            Storage::Buffer(buffer) => Place::Device(buffer),
            Storage::Pageable(bytes) => {
                let skipped = bytes.as_ptr().align_offset(PAGE);
                Place::Host(&mut bytes[skipped..])
            }
            Storage::Pinned { mapping, .. } => Place::Host(mapping.bytes()),
            Storage::Image(_) => panic!("a plan copies or checks an image"),
        }
    }

    /// Writes `bytes` to the start of a device buffer.
    pub fn write(&mut self, queue: &CommandQueue, bytes: &[u8]) -> Result<()> {
        let Place::Device(buffer) = self.place() else { panic!("a plan writes its input to the host") };
        // SAFETY: the call blocks until the driver is done with `bytes`.
        unsafe { queue.enqueue_write_buffer(buffer, CL_BLOCKING, 0, bytes, &[]) }
            .map(drop)
            .doing("writing a buffer")
    }

    /// Reads the probed words into `words` or, with `write`, sets them from it.
    pub fn access(
        &mut self,
        queue: &CommandQueue,
        probe: Probe,
        words: &mut [u32],
        write: bool,
    ) -> Result<()> {
        assert_eq!(words.len() as u64, probe.count);
        let buffer = match self.place() {
            Place::Device(buffer) => buffer,
            Place::Host(bytes) => {
                for (index, word) in probe.indices().zip(words) {
                    let (there, here) = (&mut bytes[index as usize * 4..][..4], bytemuck::bytes_of_mut(word));
                    if write { there.copy_from_slice(here) } else { here.copy_from_slice(there) }
                }
                return Ok(());
            }
        };
        let (first, stride) = (probe.first as usize, probe.stride as usize);
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(words);
        // Spaced words are one column of a rectangle, which takes a single call.
        let (origin, zero, region) =
            ([first % stride * 4, first / stride, 0], [0; 3], [4, probe.count as usize, 1]);
        let (origin, zero, region, host) =
            (origin.as_ptr(), zero.as_ptr(), region.as_ptr(), bytes.as_mut_ptr().cast());
        // SAFETY: each call blocks, and moves exactly the `probe.count` words that `bytes` holds.
        unsafe {
            match (stride, write) {
                (1, true) => queue.enqueue_write_buffer(buffer, CL_BLOCKING, first * 4, bytes, &[]),
                (1, false) => queue.enqueue_read_buffer(buffer, CL_BLOCKING, first * 4, bytes, &[]),
                (_, true) => queue.enqueue_write_buffer_rect(
                    buffer,
                    CL_BLOCKING,
                    origin,
                    zero,
                    region,
                    stride * 4,
                    0,
                    4,
                    0,
                    host,
                    &[],
                ),
                (_, false) => queue.enqueue_read_buffer_rect(
                    buffer,
                    CL_BLOCKING,
                    origin,
                    zero,
                    region,
                    stride * 4,
                    0,
                    4,
                    0,
                    host,
                    &[],
                ),
            }
        }
        .map(drop)
        .doing("checking the output")
    }
}

enum Place<'a> {
    Device(&'a mut Buffer<u8>),
    Host(&'a mut [u8]),
}

fn ends(memory: &mut [Allocation], transfer: Transfer) -> [Place<'_>; 2] {
    memory
        .get_disjoint_mut([transfer.from, transfer.to])
        .expect("a transfer has two allocations")
        .map(Allocation::place)
}

/// Queues a copy.
///
/// # Safety
///
/// Both allocations must be left alone until the queue has finished.
pub unsafe fn enqueue_copy(
    queue: &CommandQueue,
    memory: &mut [Allocation],
    transfer: Transfer,
) -> Result<Event> {
    let bytes = transfer.bytes as usize;
    // SAFETY: the slices bound the host's side, and the caller keeps them alive and untouched.
    unsafe {
        match ends(memory, transfer) {
            [Place::Host(from), Place::Device(to)] => {
                queue.enqueue_write_buffer(to, CL_NON_BLOCKING, 0, &from[..bytes], &[])
            }
            [Place::Device(from), Place::Host(to)] => {
                queue.enqueue_read_buffer(from, CL_NON_BLOCKING, 0, &mut to[..bytes], &[])
            }
            [Place::Device(from), Place::Device(to)] => queue.enqueue_copy_buffer(from, to, 0, 0, bytes, &[]),
            _ => panic!("a plan copies within the host"),
        }
    }
    .doing("copying")
}

/// Copies through a mapping, and returns the driver's share of the time: mapping for a download,
/// and unmapping for an upload.
pub fn copy_by_mapping(
    queue: &Rc<CommandQueue>,
    memory: &mut [Allocation],
    transfer: Transfer,
) -> Result<Duration> {
    let bytes = transfer.bytes as usize;
    match ends(memory, transfer) {
        [Place::Device(from), Place::Host(to)] => {
            let start = Instant::now();
            let mut mapping = Mapping::new(queue, from, CL_MAP_READ, bytes)?;
            let time = start.elapsed();
            to[..bytes].copy_from_slice(mapping.bytes());
            Ok(time)
        }
        [Place::Host(from), Place::Device(to)] => {
            let mut mapping = Mapping::new(queue, to, CL_MAP_WRITE, bytes)?;
            mapping.bytes().copy_from_slice(&from[..bytes]);
            let start = Instant::now();
            drop(mapping);
            Ok(start.elapsed())
        }
        _ => panic!("a plan maps between two of a kind"),
    }
}

/// The start of a buffer, mapped until this is dropped. It must not outlive the buffer.
struct Mapping {
    queue: Rc<CommandQueue>,
    buffer: cl_mem,
    start: *mut u8,
    bytes: usize,
}

impl Mapping {
    fn new(queue: &Rc<CommandQueue>, buffer: &Buffer<u8>, flags: cl_map_flags, bytes: usize) -> Result<Self> {
        let mut start = ptr::null_mut();
        // SAFETY: the call blocks, and the driver checks the range.
        unsafe { queue.enqueue_map_buffer(buffer, CL_BLOCKING, flags, 0, bytes, &mut start, &[]) }
            .doing("mapping")?;
        Ok(Self { queue: queue.clone(), buffer: buffer.get(), start: start.cast(), bytes })
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the driver mapped this many bytes, and they stay mapped for as long as `self`.
        unsafe { slice::from_raw_parts_mut(self.start, self.bytes) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pointer came from mapping this buffer, and is not used again.
        let unmapped = unsafe { self.queue.enqueue_unmap_mem_object(self.buffer, self.start.cast(), &[]) };
        // If the data did not arrive, the check of the output will tell.
        let _ = unmapped.and_then(|_| self.queue.finish());
    }
}

fn image(context: &Context, width: usize, height: usize) -> Result<Image> {
    let format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_UNSIGNED_INT32 };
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
