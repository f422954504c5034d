//! NVIDIA's tensor cores, through inline PTX. The layouts are those of the PTX manual.

use std::rc::Rc;

use itertools::Itertools;

use super::instruction::{Instruction, with_types};
use super::tiles::{Position, TileLayout, TileType, by_lane};
use crate::device::Limits;
use crate::plan::{Plan, Range, Source, Support};
use crate::suite::{Variant, ptx};

const WARP: u64 = 32;
/// `mma.sync` and `wgmma` multiply rows and columns of this many bytes.
const DEPTH_BYTES: u64 = 32;

/// Whether this is one of NVIDIA's cards without tensor cores. The small Turing chips, as in the
/// GTX 16 series, take the instructions all the same and run them on other units.
pub fn lacks_tensor_cores(limits: &Limits) -> bool {
    /// A GTX 1660 Ti has this many, and the smallest Turing with tensor cores has 30.
    const SMALL_TURING_UNITS: u64 = 24;
    match limits.properties.nvidia_capability() {
        Some(..70) => true,
        Some(75) => limits.compute_units <= SMALL_TURING_UNITS,
        _ => false,
    }
}

/// The newest instruction for one warp that the card and its compiler have.
pub fn instruction(element: TileType, limits: &Limits) -> Option<Instruction> {
    // Elsewhere, 8-bit floats are emulated through half, and the assembler hoists the products out of the loop.
    let has_fp8 = matches!(limits.properties.nvidia_capability(), Some(89 | 120 | 121)) && limits.has_ptx(89);
    match element {
        TileType::Fp8 { .. } => has_fp8.then(|| Instruction { support: Support::Untried, ..mma(element) }),
        _ if limits.has_ptx(80) => Some(mma(element)),
        TileType::F16 if limits.has_ptx(70) => Some(wmma(element, limits)),
        TileType::I8 if limits.has_ptx(72) => Some(wmma(element, limits)),
        _ => None,
    }
}

fn mma(element: TileType) -> Instruction {
    let ((factor, sum), depth) = (names(element), DEPTH_BYTES / element.bytes());
    let text = format!("mma.sync.aligned.m16n8k{depth}.row.col.{sum}.{factor}.{factor}.{sum}");
    let source = inline(with_types("uint4", "uint2", element, 4), element, &text)
        .append(include_str!("../../../kernels/nvidia/mma.cl"));
    Instruction {
        name: "ptx",
        support: Support::Vendor,
        element,
        layout: in_registers(element, 1, 8),
        source,
    }
}

fn wmma(element: TileType, limits: &Limits) -> Instruction {
    let (factor, sum) = names(element);
    let types =
        if element == TileType::I8 { format!("{sum}.{factor}.{factor}.{sum}") } else { [sum; 2].join(".") };
    let text = format!("wmma.mma.sync.aligned.row.col.m16n16k16.{types}");
    let source = inline(with_types("uint8", "uint8", element, 8), element, &text)
        .define("ELEMENT", format!("{factor:?}"))
        .define("ELEMENT_BYTES", element.bytes())
        .append(include_str!("../../../kernels/nvidia/wmma.cl"));
    let whole = by_lane(16, 16, |line, index| (line, index));
    let sums = whole.repeat(WARP as usize);
    let layout =
        TileLayout { lanes: WARP, rows: 16, columns: 16, depth: 16, a: whole.clone(), b: whole, sums };
    Instruction { name: "wmma", support: ptx::on_this_card(Support::Vendor, limits), element, layout, source }
}

/// Only Hopper has `wgmma`, and only NVIDIA's driver takes back the PTX that it needs.
pub fn wgmma(element: TileType, limits: &Limits) -> Option<Variant> {
    /// One team of four warps keeps the tensor cores busy while the other waits for its sums.
    const GROUP: u64 = 2 * 4 * WARP;
    const COLUMNS: u64 = 256;
    let is_hopper = limits.properties.nvidia_capability() == Some(90);
    let plan = move |limits: &Limits| {
        let range = Range::line(limits.compute_units, GROUP);
        let kernel = include_str!("../../../kernels/nvidia/wgmma.cl");
        let plan = Rc::new(for_four_warps(element, COLUMNS)).plan(kernel, 1, range);
        Plan { local_bytes: COLUMNS * DEPTH_BYTES, ..plan }
    };
    let fits = is_hopper && !limits.properties.is_pocl() && limits.max_group >= GROUP;
    fits.then(|| Variant::new("wgmma", plan))
}

fn for_four_warps(element: TileType, columns: u64) -> Instruction {
    let ((factor, sum), depth) = (names(element), DEPTH_BYTES / element.bytes());
    let text = format!("wgmma.mma_async.sync.aligned.m64n{columns}k{depth}.{sum}.{factor}.{factor}");
    // Add to the sums. Where the type has a choice, negate neither tile and do not transpose B.
    let modifiers = match element {
        TileType::I8 => "1",
        TileType::Tf32 | TileType::Fp8 { .. } => "1, 1, 1",
        TileType::F16 | TileType::Bf16 => "1, 1, 1, 0",
    };
    let sum_names = (0..columns / 2).map(|index| format!("sum{index}")).join(", ");
    let source = inline(Source::default().define("SUM", element.sum()), element, &text)
        .define("MODIFIERS", format!("{modifiers:?}"))
        .define("SUM_NAMES", format!("{sum_names:?}"))
        .unroll("SUMS_PER_LANE", columns / 2);
    // B lies in local memory, in blocks of 8 columns by half of the depth.
    let half = depth / 2;
    let b = by_lane(columns / 8 * 2, 8 * half, |block, index| {
        (block / 2 * 8 + index / half, block % 2 * half + index % half)
    });
    Instruction {
        name: "wgmma",
        support: Support::Vendor,
        element,
        layout: TileLayout { b, ..in_registers(element, 4, columns) },
        source,
    }
}

/// PTX's names for the elements and for their sums.
fn names(element: TileType) -> (&'static str, &'static str) {
    match element {
        TileType::F16 => ("f16", "f32"),
        TileType::Bf16 => ("bf16", "f32"),
        TileType::Tf32 => ("tf32", "f32"),
        TileType::I8 => ("s8", "s32"),
        TileType::Fp8 { .. } => ("e4m3", "f32"),
    }
}

/// Adds the instruction's text, and how a sum is passed to it.
fn inline(source: Source, element: TileType, instruction: &str) -> Source {
    source
        .define("INSTRUCTION", format!("{instruction:?}"))
        .define("IN_OUT", if element == TileType::I8 { r#""+r""# } else { r#""+f""# })
}

/// Each warp has 16 rows. Four neighbouring lanes share a column of B, and two rows of A and of the
/// sums that are 8 apart. They take turns along the depth, a register at a time.
fn in_registers(element: TileType, warps: u64, columns: u64) -> TileLayout {
    let (lanes, packed) = (warps * WARP, 4 / element.bytes());
    let row = |lane: u64, lower: u64| lane / WARP * 16 + lane % WARP / 4 + 8 * (lower % 2);
    let depth = |lane: u64, turn: u64, index: u64| (4 * turn + lane % 4) * packed + index % packed;
    let of_a =
        |lane, index| -> Position { (row(lane, index / packed), depth(lane, index / packed / 2, index)) };
    TileLayout {
        lanes,
        rows: warps * 16,
        columns,
        depth: 8 * packed,
        a: by_lane(lanes, 4 * packed, of_a),
        b: by_lane(WARP, 2 * packed, |lane, index| (lane / 4, depth(lane, index / packed, index))),
        sums: by_lane(lanes, columns / 2, |lane, index| {
            (row(lane, index / 2), index / 4 * 8 + lane % 4 * 2 + index % 2)
        }),
    }
}
