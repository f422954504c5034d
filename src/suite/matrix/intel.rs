//! Intel's XMX units, through `cl_intel_subgroup_matrix_multiply_accumulate`. A sub-group multiplies
//! 8 rows by as many columns as it has lanes.

use super::instruction::{Instruction, with_types};
use super::tiles::{TileLayout, TileType, by_lane};
use crate::device::Limits;
use crate::plan::Support;

const EXTENSION: &str = "cl_intel_subgroup_matrix_multiply_accumulate";
const ROWS: u64 = 8;
const DEPTH_BYTES: u64 = 32;

pub fn instruction(element: TileType, limits: &Limits) -> Option<Instruction> {
    let name = match element {
        TileType::F16 => "f16",
        TileType::Bf16 => "bf16",
        TileType::I8 => "i8",
        TileType::Tf32 | TileType::Fp8 { .. } => return None,
    };
    // Only the smallest sub-group has the instruction: 8 lanes on the first Arc, and 16 since.
    let (lanes, share_of_a) = match limits.properties.number("CL_DEVICE_SUB_GROUP_SIZES_INTEL")? {
        8 => (8, "int8"),
        16 => (16, "short8"),
        _ => return None,
    };
    let depth = DEPTH_BYTES / element.bytes();
    let source = with_types(share_of_a, "int8", element, ROWS)
        .define("ATTRIBUTES", "__attribute__((intel_reqd_sub_group_size(LANES)))")
        .define("MULTIPLY", format!("intel_sub_group_{name}_{name}_matrix_mad_k{depth}"));
    // A lane holds a piece of every row of A, and a whole column of B and of the sums.
    let piece = depth / lanes;
    let layout = TileLayout {
        lanes,
        rows: ROWS,
        columns: lanes,
        depth,
        a: by_lane(lanes, ROWS * piece, |lane, index| (index / piece, lane * piece + index % piece)),
        b: by_lane(lanes, depth, |lane, index| (lane, index)),
        sums: by_lane(lanes, ROWS, |lane, index| (index, lane)),
    };
    let instruction = Instruction { name: "xmx", support: Support::Untried, element, layout, source };
    limits.has(EXTENSION).then_some(instruction)
}
