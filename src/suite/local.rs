//! Local memory bandwidth.

use super::random::{self, vector_sum, wrapping_sum};
use super::shapes::{LocalAccess, Shapes};
use super::{Axis, Benchmark, Resource, Variant};
use crate::device::Limits;
use crate::plan::{Arg, Launch, Operation, Output, Plan, Range, Work};
use crate::units::Unit;

/// Independent sums, so that additions do not hold the loads back.
const SUMS: u64 = 4;
/// Reads lie at least this many bytes apart, which keeps each on whole cache lines and bank rows.
const ROW_BYTES: u64 = 128;

/// How a group uses its tile. Work-item `i` touches the vectors `i % span * stride + k * gap`.
#[derive(Clone, Copy)]
struct LocalTile {
    width: u64,
    group: u64,
    accesses: u64,
    span: u64,
    stride: u64,
    gap: u64,
}

pub fn benchmarks() -> Vec<Benchmark> {
    let mut benchmarks = vec![
        Benchmark::new("local/read", Unit::Gbps, "Reading local memory", |limits| {
            Variant::each(Shapes::of(limits).local, name, |shape, limits| read(shape, 1, limits))
        })
        .limited_by(Resource::LocalMemory),
        Benchmark::new("local/write", Unit::Gbps, "Writing local memory", |limits| {
            Variant::each(Shapes::of(limits).local, name, write)
        })
        .limited_by(Resource::LocalMemory),
    ];
    benchmarks.extend([1, 2, 3, 4, 8, 16, 32, 33].map(|stride| {
        let about = "Local read bandwidth by stride, in 4-byte words (bank conflicts)";
        Benchmark::new("curve/local-stride", Unit::Gbps, about, move |_| {
            let shape = LocalAccess { width: 1, group: 256 };
            Variant::only(name(shape), move |limits| read(shape, stride, limits))
        })
        .at(Axis::Stride, stride as f64)
    }));
    benchmarks
}

fn name(LocalAccess { width, group }: LocalAccess) -> String {
    format!("w{width}-g{group}")
}

fn read(LocalAccess { width, group }: LocalAccess, stride: u64, limits: &Limits) -> Plan {
    let tile = LocalTile::largest(limits, group, 64, |group, accesses| {
        // A strided tile is shared by few enough work-items to fit, and by a whole wavefront.
        let span = if stride == 1 { group } else { group.min(64) };
        LocalTile { width, group, accesses, span, stride, gap: ROW_BYTES / 4 / width }
    });
    tile.plan("local_read", limits, move |trips, item| {
        let vectors = (0..tile.accesses).map(|access| item % tile.span * stride + access * tile.gap);
        wrapping_sum(vectors.map(|vector| vector_sum(vector, width))).wrapping_mul(trips as u32)
    })
}

fn write(LocalAccess { width, group }: LocalAccess, limits: &Limits) -> Plan {
    let accesses = Shapes::of(limits).local_writes_per_trip;
    let tile = LocalTile::largest(limits, group, accesses, |group, accesses| LocalTile {
        width,
        group,
        accesses,
        span: group,
        stride: 1,
        gap: group,
    });
    tile.plan("local_write", limits, move |trips, item| {
        let last = vector_sum(item % tile.group, width).wrapping_add((trips * width) as u32);
        last.wrapping_mul((1..=tile.accesses as u32).sum())
    })
}

impl LocalTile {
    /// Halves the group or the accesses, whichever is larger, until the tile fits.
    fn largest(limits: &Limits, group: u64, accesses: u64, tile: impl Fn(u64, u64) -> Self) -> Self {
        let mut best = tile(limits.group(group), accesses);
        while best.bytes() > limits.local_bytes && best.group * best.accesses > 1 {
            best = if best.group > best.accesses {
                tile(best.group / 2, best.accesses)
            } else {
                tile(best.group, best.accesses / 2)
            };
        }
        best
    }

    fn vectors(self) -> u64 {
        (self.span - 1) * self.stride + (self.accesses - 1) * self.gap + 1
    }

    fn bytes(self) -> u64 {
        self.vectors() * self.width * 4
    }

    fn plan(self, kernel: &str, limits: &Limits, answer: impl Fn(u64, u64) -> u32 + 'static) -> Plan {
        let source = random::source(self.width)
            .define("TILE", self.vectors())
            .define("GROUP", self.group)
            .define("SPAN", self.span)
            .define("STRIDE", self.stride)
            .define("GAP", self.gap)
            .unroll("SUMS", SUMS)
            .unroll("ACCESSES", self.accesses)
            .append(include_str!("../../kernels/local.cl"));
        // Lone work-items need more groups to last long enough within the limit on trips.
        let groups = limits.groups(self.group) * if self.group == 1 { 16 } else { 1 };
        let args = [Arg::Memory(0), Arg::Trips, Arg::uint(0)];
        let launch = Launch::new(source, kernel, Range::line(groups, self.group), args);
        let work = Work {
            operation: Operation::LocalAccess,
            count: launch.items() * self.accesses,
            worth: self.width * 4,
        };
        let output = Output::new(launch.items(), self.span, answer);
        Plan { local_bytes: self.bytes(), ..Plan::new(launch, work, output) }
    }
}
