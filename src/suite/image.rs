//! Bandwidth through the image units.

use super::memory::fill_image;
use super::random::{self, vector_sum, wrapping_sum};
use super::shapes::{ImageTile, Shapes};
use super::{Benchmark, Variant, Variants};
use crate::device::Limits;
use crate::plan::{Arg, Launch, Memory, Operation, Output, PixelFormat, Plan, Range, Source, Work, require};
use crate::units::Unit;

const ACCESSES: u64 = 4;
const ROUNDS: u64 = 16;
const FORMAT: PixelFormat = PixelFormat::RGBA_UINT32;
const PIXELS_PER_ITEM: u64 = ACCESSES * ROUNDS;
const CHANNELS: u64 = 4;
/// The least that OpenCL allows as the largest image, and room for the widest tile.
const MIN_WIDTH: u64 = 2048;
const MAX_SIDE: u64 = 16384;

pub fn benchmarks() -> Vec<Benchmark> {
    vec![Benchmark::new("image/read", Unit::Gbps, "Reading a 2D image of 16-byte pixels", variants)]
}

fn variants(limits: &Limits) -> Variants {
    let side = |name| limits.properties.number(name).unwrap_or(0).min(MAX_SIDE);
    let has_images = limits.properties.flag("CL_DEVICE_IMAGE_SUPPORT") == Some(true);
    require(has_images && side("CL_DEVICE_IMAGE2D_MAX_WIDTH") >= MIN_WIDTH, "the device has no images")?;
    require(limits.version() >= (1, 2), "needs OpenCL 1.2")?;
    let bytes = limits.stream_bytes().min(limits.cache_bytes.saturating_mul(Shapes::of(limits).image_caches));
    let pixels = bytes / FORMAT.bytes;
    let width = 1 << pixels.isqrt().clamp(MIN_WIDTH, side("CL_DEVICE_IMAGE2D_MAX_WIDTH")).ilog2();
    let height = (pixels / width).min(side("CL_DEVICE_IMAGE2D_MAX_HEIGHT")) / 32 * 32;
    let name = |tile: ImageTile| format!("tile-{}x{}", tile.width, tile.height);
    Variant::each(Shapes::of(limits).image_tiles, name, move |tile, limits| plan(tile, width, height, limits))
}

fn plan(tile: ImageTile, width: u64, height: u64, limits: &Limits) -> Plan {
    let group = limits.group(tile.width * tile.height);
    let tile_width = tile.width.min(group);
    let tile_height = group / tile_width;
    let groups_per_row = width / (tile_width * PIXELS_PER_ITEM);
    let source = Source::with_width(CHANNELS)
        .define("TILE_WIDTH", tile_width)
        .define("TILE_HEIGHT", tile_height)
        .define("ROUNDS", ROUNDS)
        .unroll("ACCESSES", ACCESSES)
        .append(include_str!("../../kernels/image.cl"));
    let args = vec![Arg::Memory(1), Arg::Memory(0), Arg::uint(groups_per_row)];
    let launch =
        Launch::new(source, "image_read", Range::line(groups_per_row * height / tile_height, group), args);
    let work =
        Work { operation: Operation::Call("read_imageui"), count: width * height, worth: FORMAT.bytes };
    let period = (random::PERIOD / (width * CHANNELS * tile_height)).max(1) * groups_per_row * group;
    let output = Output::new(launch.items(), period, move |_, item| {
        let (tile, lane) = (item / group, item % group);
        let y = tile / groups_per_row * tile_height + lane / tile_width;
        let x = tile % groups_per_row * tile_width * PIXELS_PER_ITEM + lane % tile_width;
        wrapping_sum((0..PIXELS_PER_ITEM).map(|step| vector_sum(y * width + x + step * tile_width, CHANNELS)))
    });
    let image = Memory::Image { width, height, format: FORMAT };
    let mut plan = Plan::new(launch, work, output);
    plan.memory.push(image);
    Plan {
        setup: vec![fill_image(1, width, height, limits)],
        working_set: Some(image.bytes()),
        must_miss_cache: true,
        ..plan
    }
}
