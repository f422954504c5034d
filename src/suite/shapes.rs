//! What suits each kind of device: the kernel shapes that are worth trying for a peak.
//!
//! When a driver compiles a peak badly, the remedy is another entry here.

use super::spelling::Spelling::{self, Fma, Rotate, RotateLiteral, Shear, Square, SquareLiteral};
use super::walk::Walk;
use crate::device::{AMD, ExecutionModel, INTEL, Limits};

/// How many independent values a work-item advances.
#[derive(Clone, Copy)]
pub struct Shape {
    pub width: u64,
    pub chains: u64,
}

impl Shape {
    /// The group size: a processor runs many vectors item by item, and anything less side by side.
    pub fn group(self, limits: &Limits) -> u64 {
        let shapes = Shapes::of(limits);
        limits.group(if self.width > 1 && self.chains > 2 { shapes.group_of_vectors } else { shapes.group })
    }

    pub fn name(self, spelling: &str) -> String {
        format!("{spelling}-w{}-c{}", self.width, self.chains)
    }
}

/// How long the unrolled body of an arithmetic loop is. A longer one hides the loop's own
/// instructions, and takes longer to compile.
#[derive(Clone, Copy)]
pub enum Body {
    /// About `all` steps over all chains, and at most `each` in one.
    Steps { all: u64, each: u64 },
    /// About this many steps over all lanes of all chains.
    Lanes(u64),
}

/// How a group reads or writes local memory.
#[derive(Clone, Copy)]
pub struct LocalAccess {
    /// Words per access.
    pub width: u64,
    pub group: u64,
}

#[derive(Clone, Copy)]
pub struct Grid {
    pub group: u64,
    /// How many times the groups fill the device.
    pub waves: u64,
}

/// The pixels that a group reads at once.
#[derive(Clone, Copy)]
pub struct ImageTile {
    pub width: u64,
    pub height: u64,
}

pub struct Shapes {
    pub group: u64,
    /// The size of a group whose work-items each keep many vectors busy.
    pub group_of_vectors: u64,
    pub half: &'static [(Spelling, Shape)],
    pub float: &'static [(Spelling, Shape)],
    /// What one vendor's devices need beyond those.
    pub more_float: &'static [(Spelling, Shape)],
    pub double: &'static [(Spelling, Shape)],
    /// A vector of integers is narrowed to at most 64 bytes.
    pub integer: &'static [Shape],
    pub special: &'static [Shape],
    pub float_body: Body,
    pub half_vector_body: Body,
    pub integer_body: Body,
    /// For 16-bit integers, whose steps are the quickest.
    pub short_body: Body,

    /// The words that a work-item writes when a buffer is filled.
    pub fill_width: u64,
    pub reads: &'static [Walk],
    pub stores: &'static [Walk],
    pub strided_read: Walk,
    /// For reading a working set again and again. A small one gets fewer accesses.
    pub repeated_read: Walk,
    /// The most that a compute unit's own caches may hold.
    pub private_cache_bytes: u64,
    pub roofline: Walk,
    /// The multiply-adds per float from which arithmetic surely dominates.
    pub roofline_steps: u64,
    pub transfer_bytes: fn(&Limits) -> u64,
    /// An image is at most this many times the size of the cache.
    pub image_caches: u64,
    pub image_tiles: &'static [ImageTile],
    /// The size of a node of a pointer chase: a cache line.
    pub line_bytes: u64,
    /// The group that brings a ring's nodes into the cache.
    pub sweep_group: u64,

    pub local: &'static [LocalAccess],
    pub local_writes_per_trip: u64,
    pub atomics: Grid,
    /// For global atomics with an address per work-item.
    pub private_atomics: &'static [Grid],
}

impl Shapes {
    pub fn of(limits: &Limits) -> &'static Self {
        let has_wide_vectors = limits.properties.number("CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT") >= Some(8);
        match limits.execution_model() {
            ExecutionModel::Vectors if limits.properties.is_pocl() && has_wide_vectors => &POCL,
            ExecutionModel::Vectors => &VECTORS,
            ExecutionModel::Llvmpipe => &LLVMPIPE,
            ExecutionModel::Gpu => match limits.properties.number("CL_DEVICE_VENDOR_ID") {
                Some(AMD) => &AMD_GPU,
                Some(INTEL) => &INTEL_GPU,
                _ => &GPU,
            },
        }
    }
}

/// A processor needs many chains to hide its latency. Some compilers want wide vectors, and others
/// make their own from scalar work-items; a list ends with the shape for those.
const VECTORS: Shapes = Shapes {
    group: 64,
    group_of_vectors: 4,
    half: VECTORS_OF_FLOAT,
    float: VECTORS_OF_FLOAT,
    more_float: &[],
    double: &[
        (Square, Shape { width: 8, chains: 12 }),
        (Square, Shape { width: 4, chains: 12 }),
        (Square, Shape { width: 1, chains: 12 }),
    ],
    integer: &[
        Shape { width: 16, chains: 12 },
        Shape { width: 8, chains: 2 },
        Shape { width: 1, chains: 12 },
    ],
    special: &[Shape { width: 16, chains: 2 }, Shape { width: 1, chains: 2 }],
    float_body: Body::Steps { all: 168, each: 42 },
    // Where half is emulated, each step of a vector takes a compiler long.
    half_vector_body: Body::Steps { all: 168, each: 2 },
    integer_body: Body::Steps { all: 168, each: 42 },
    short_body: Body::Steps { all: 168, each: 42 },

    fill_width: 16,
    reads: &[
        Walk { width: 16, group: 1, rounds: 512, ..Walk::STREAMS },
        Walk { width: 16, group: 1, rounds: 512, ..Walk::BLOCK },
        Walk { width: 4, group: 64, rounds: 4, ..Walk::BLOCK },
    ],
    stores: &[
        Walk { width: 16, group: 1, rounds: 512, streaming: true, ..Walk::BLOCK },
        Walk { width: 16, group: 1, rounds: 512, ..Walk::STREAMS },
        Walk { width: 4, group: 64, rounds: 4, ..Walk::BLOCK },
    ],
    strided_read: Walk { width: 1, group: 16, rounds: 8, accesses: 8, ..Walk::BLOCK },
    repeated_read: Walk { width: 16, group: 1, accesses: 8, ..Walk::BLOCK },
    private_cache_bytes: 4 << 20,
    roofline: Walk { width: 16, group: 1, rounds: 64, accesses: 8, ..Walk::STREAMS },
    roofline_steps: 32,
    // It is a copy in memory, whose two ends together must miss the cache.
    transfer_bytes: |limits| (3 * limits.cache_bytes).min(limits.stream_bytes() / 2),
    // Images are emulated, and slow to fill and read.
    image_caches: 5,
    image_tiles: &[ImageTile { width: 1, height: 1 }, ImageTile { width: 16, height: 1 }],
    line_bytes: 64,
    sweep_group: 1,

    local: &[
        LocalAccess { width: 16, group: 1 },
        LocalAccess { width: 8, group: 1 },
        LocalAccess { width: 1, group: 64 },
    ],
    local_writes_per_trip: 32,
    atomics: Grid { group: 64, waves: 1 },
    private_atomics: &[Grid { group: 64, waves: 1 }],
};

/// PoCL is slow to compile. Beside vectors of 256 bits or more, it has never come near a peak with the
/// shapes that leave the vectorising to it. Float keeps one, to show when that gets worse.
const POCL: Shapes = Shapes {
    double: without_last(VECTORS.double),
    integer: &[Shape { width: 16, chains: 12 }],
    // A longer body is no faster, and for words it is a third slower.
    integer_body: Body::Steps { all: 72, each: 42 },
    reads: without_last(VECTORS.reads),
    stores: without_last(VECTORS.stores),
    image_tiles: without_last(VECTORS.image_tiles),
    local: without_last(VECTORS.local),
    ..VECTORS
};

const fn without_last<T>(shapes: &[T]) -> &[T] {
    shapes.split_at(shapes.len() - 1).0
}

const VECTORS_OF_FLOAT: &[(Spelling, Shape)] = &[
    (Square, Shape { width: 16, chains: 12 }),
    (Square, Shape { width: 8, chains: 12 }),
    (Square, Shape { width: 1, chains: 12 }),
];

/// llvmpipe puts work-items side by side in its vectors, and a trip costs it dozens of instructions.
const LLVMPIPE: Shapes = Shapes {
    group_of_vectors: 64,
    half: LLVMPIPE_FLOAT,
    float: LLVMPIPE_FLOAT,
    double: LLVMPIPE_FLOAT,
    // Bytes need registers to be widened in, so with only 16 of those they do best in fewer chains.
    integer: &[Shape { width: 1, chains: 12 }, Shape { width: 4, chains: 2 }, Shape { width: 1, chains: 6 }],
    float_body: Body::Lanes(744),
    integer_body: Body::Lanes(744),
    short_body: Body::Lanes(744),
    reads: LLVMPIPE_WALKS,
    stores: LLVMPIPE_WALKS,
    local: &[LocalAccess { width: 16, group: 64 }, LocalAccess { width: 4, group: 64 }],
    ..VECTORS
};

const LLVMPIPE_FLOAT: &[(Spelling, Shape)] =
    &[(Square, Shape { width: 1, chains: 12 }), (Square, Shape { width: 4, chains: 2 })];
const LLVMPIPE_WALKS: &[Walk] = &[
    Walk { width: 4, group: 8, rounds: 128, ..Walk::BLOCK },
    Walk { width: 2, group: 8, rounds: 256, ..Walk::BLOCK },
    Walk { width: 2, group: 8, rounds: 256, ..Walk::STREAMS },
];

/// A GPU hides latency with work-items, so a few chains are enough.
const GPU: Shapes = Shapes {
    group: 256,
    group_of_vectors: 256,
    // Its half arithmetic works on pairs.
    half: &[
        (Square, Shape { width: 2, chains: 8 }),
        (Square, Shape { width: 4, chains: 2 }),
        (Rotate, Shape { width: 2, chains: 8 }),
        (Fma, Shape { width: 2, chains: 8 }),
    ],
    float: GPU_FLOAT,
    more_float: &[],
    double: GPU_FLOAT,
    integer: &[Shape { width: 1, chains: 4 }, Shape { width: 4, chains: 2 }],
    special: &[Shape { width: 4, chains: 1 }, Shape { width: 1, chains: 2 }],
    // A trip takes issue slots from the floats.
    float_body: Body::Lanes(1024),
    half_vector_body: Body::Lanes(1024),
    // An integer body of that length takes NVIDIA's compiler minutes.
    integer_body: Body::Lanes(128),
    short_body: Body::Lanes(128),

    fill_width: 4,
    reads: &[
        Walk { width: 4, group: 256, ..Walk::BLOCK },
        Walk { width: 4, group: 256, rounds: 4, ..Walk::BLOCK },
        Walk { width: 1, group: 256, accesses: 16, ..Walk::BLOCK },
    ],
    stores: &[
        Walk { width: 4, group: 256, accesses: 1, ..Walk::BLOCK },
        Walk { width: 4, group: 128, accesses: 1, ..Walk::BLOCK },
        Walk { width: 4, group: 256, ..Walk::BLOCK },
        Walk { width: 1, group: 256, ..Walk::BLOCK },
    ],
    strided_read: Walk { width: 1, group: 256, rounds: 4, accesses: 16, ..Walk::BLOCK },
    repeated_read: Walk { width: 4, group: 256, accesses: 16, ..Walk::BLOCK },
    private_cache_bytes: 384 << 10,
    roofline: Walk { width: 4, group: 256, rounds: 16, ..Walk::BLOCK },
    roofline_steps: 128,
    // Enough to hide the bus's start-up.
    transfer_bytes: |_| 128 << 20,
    image_caches: u64::MAX,
    image_tiles: &[
        ImageTile { width: 4, height: 32 },
        ImageTile { width: 16, height: 16 },
        ImageTile { width: 32, height: 8 },
    ],
    line_bytes: 128,
    sweep_group: 256,

    local: &[
        LocalAccess { width: 4, group: 256 },
        LocalAccess { width: 2, group: 256 },
        LocalAccess { width: 1, group: 256 },
    ],
    local_writes_per_trip: 8,
    atomics: Grid { group: 256, waves: 1 },
    // Short-lived groups in many waves even out the load on the cache's slices.
    private_atomics: &[Grid { group: 128, waves: 64 }, Grid { group: 256, waves: 1 }],
};

const GPU_FLOAT: &[(Spelling, Shape)] = &[
    (Square, Shape { width: 1, chains: 4 }),
    (Square, Shape { width: 4, chains: 2 }),
    (Rotate, Shape { width: 1, chains: 4 }),
    (Fma, Shape { width: 1, chains: 4 }),
];

/// RDNA 3 and 4 reach their float rate only by issuing two multiply-adds at once.
const AMD_GPU: Shapes = Shapes {
    more_float: &[(Shear, Shape { width: 4, chains: 2 }), (SquareLiteral, Shape { width: 4, chains: 2 })],
    ..GPU
};

/// Arc runs a square at half its rate, and a rotation of three registers has bank conflicts.
const INTEL_GPU: Shapes = Shapes { more_float: &[(RotateLiteral, Shape { width: 4, chains: 2 })], ..GPU };
