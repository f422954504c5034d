//! AMD's matrix instructions, through the built-in functions of its compiler: WMMA on RDNA 3 and 4,
//! and MFMA on CDNA. All of these multiply 16 rows by 16 columns.

use super::instruction::{Instruction, with_types};
use super::tiles::{TileLayout, TileType, by_lane};
use crate::device::Limits;
use crate::plan::Support;

const SIDE: u64 = 16;

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Rdna3,
    Rdna4,
    /// Its first three generations.
    Cdna,
    /// It still has their instructions, which reach half of its rate.
    Cdna4,
}

pub fn instruction(element: TileType, limits: &Limits) -> Option<Instruction> {
    let target = limits.amd_target()?;
    let family = match target {
        0x1100..0x1170 => Family::Rdna3,
        0x1200..0x1250 => Family::Rdna4,
        0x908 | 0x90a | 0x940..0x950 => Family::Cdna,
        0x950 => Family::Cdna4,
        _ => return None,
    };
    let (function, share, depth) = built_in(family, element, target)?;
    let (name, lanes, arguments) = match (family, element) {
        // Both tiles are in E4M3, and both are scaled by 2 to the power of 127 - 127.
        (Family::Cdna4, TileType::FP8) => ("mfma", 64, "a, b, sums, 0, 0, 0, 127, 0, 127"),
        (Family::Cdna4, TileType::Bf16) => ("mfma", 64, "AS_BFLOAT8(a), AS_BFLOAT8(b), sums, 0, 0, 0"),
        // The numbers ask for no broadcast between lanes.
        (Family::Cdna | Family::Cdna4, _) => ("mfma", 64, "a, b, sums, 0, 0, 0"),
        // The flags say that both tiles are signed, and that the sums do not saturate.
        (_, TileType::I8) => ("wmma", 32, "true, a, true, b, sums, false"),
        _ => ("wmma", 32, "a, b, sums"),
    };
    let element = match (family, element) {
        (Family::Cdna, TileType::FP8) => TileType::Fp8 { bias: 8 },
        _ => element,
    };
    let source = with_types(share, share, element, SIDE * SIDE / lanes)
        .enable("cl_khr_fp16")
        .define("AS_BFLOAT8(x)", "__builtin_astype(x, __bf16 __attribute__((ext_vector_type(8))))")
        .define("MULTIPLY(a, b, sums)", format!("__builtin_amdgcn_{function}({arguments})"));
    let layout = layout(family, lanes, depth);
    Some(Instruction { name, support: Support::Untried, element, layout, source })
}

/// A built-in function, the type of a lane's share of a tile, and the depth of the tiles.
fn built_in(family: Family, element: TileType, target: u64) -> Option<(&'static str, &'static str, u64)> {
    use {Family::*, TileType::*};
    Some(match (family, element, target) {
        (Rdna3, F16, _) => ("wmma_f32_16x16x16_f16_w32", "half16", 16),
        (Rdna3, Bf16, _) => ("wmma_f32_16x16x16_bf16_w32", "short16", 16),
        (Rdna3, I8, _) => ("wmma_i32_16x16x16_iu8_w32", "int4", 16),
        (Rdna4, F16, _) => ("wmma_f32_16x16x16_f16_w32_gfx12", "half8", 16),
        (Rdna4, Bf16, _) => ("wmma_f32_16x16x16_bf16_w32_gfx12", "short8", 16),
        (Rdna4, I8, _) => ("wmma_i32_16x16x16_iu8_w32_gfx12", "int2", 16),
        (Rdna4, Fp8 { .. }, _) => ("wmma_f32_16x16x16_fp8_fp8_w32_gfx12", "int2", 16),
        (Cdna, F16, _) => ("mfma_f32_16x16x16f16", "half4", 16),
        (Cdna, Bf16, 0x90a..) => ("mfma_f32_16x16x16bf16_1k", "short4", 16),
        (Cdna, I8, ..0x940) => ("mfma_i32_16x16x16i8", "int", 16),
        (Cdna, I8, _) => ("mfma_i32_16x16x32_i8", "long", 32),
        (Cdna, Tf32, 0x940..) => ("mfma_f32_16x16x8_xf32", "float2", 8),
        (Cdna, Fp8 { .. }, 0x940..) => ("mfma_f32_16x16x32_fp8_fp8", "long", 32),
        (Cdna4, F16, _) => ("mfma_f32_16x16x32_f16", "half8", 32),
        (Cdna4, Bf16, _) => ("mfma_f32_16x16x32_bf16", "short8", 32),
        (Cdna4, I8, _) => ("mfma_i32_16x16x64_i8", "int4", 64),
        (Cdna4, Fp8 { .. }, _) => ("mfma_scale_f32_16x16x128_f8f6f4", "int8", 128),
        _ => return None,
    })
}

/// Sixteen neighbouring lanes hold the rows of A, and the columns of B and of the sums. The next
/// sixteen go on in depth, and in the rows of the sums. On RDNA 3 they repeat A and B instead, and
/// have every other row.
fn layout(family: Family, lanes: u64, depth: u64) -> TileLayout {
    let (teams, is_repeated) = (lanes / SIDE, family == Family::Rdna3);
    let (share, sums) = (if is_repeated { depth } else { depth / teams }, SIDE / teams);
    let a = by_lane(lanes, share, |lane, index| (lane % SIDE, (lane / SIDE * share + index) % depth));
    let row = |team: u64, index: u64| if is_repeated { index * teams + team } else { team * sums + index };
    let sums = by_lane(lanes, sums, |lane, index| (row(lane / SIDE, index), lane % SIDE));
    TileLayout { lanes, rows: SIDE, columns: SIDE, depth, b: a.clone(), a, sums }
}
