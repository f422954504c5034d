//! Matrix units, such as NVIDIA's tensor cores. OpenCL has no standard way to reach them, so each
//! vendor has a file that describes its instructions.

mod amd;
mod instruction;
mod intel;
mod nvidia;
mod tiles;

use std::rc::Rc;

use itertools::{Itertools, iproduct};

use self::tiles::TileType;
use super::{Benchmark, Resource, Variant, Variants, ptx};
use crate::device::Limits;
use crate::plan::require;
use crate::units::Unit;

pub fn benchmarks() -> Vec<Benchmark> {
    let matrix = |id: &str, element| {
        let unit = if element == TileType::I8 { Unit::Gops } else { Unit::Gflops };
        let about = format!("Products of {id} tiles on matrix units, such as tensor cores");
        Benchmark::new(format!("matrix/{id}"), unit, about, move |limits| variants(element, limits))
            .limited_by(Resource::Matrix(8 * element.bytes()))
            .power_hungry()
    };
    vec![
        matrix("f16", TileType::F16),
        matrix("bf16", TileType::Bf16).extra(),
        matrix("tf32", TileType::Tf32).extra(),
        matrix("i8", TileType::I8).extra(),
        matrix("fp8", TileType::FP8).extra(),
    ]
}

fn variants(element: TileType, limits: &Limits) -> Variants {
    require(!nvidia::lacks_tensor_cores(limits), "the card has no tensor cores")?;
    let offered =
        [nvidia::instruction, amd::instruction, intel::instruction].iter().find_map(|of| of(element, limits));
    let fitting = offered.filter(|instruction| instruction.layout.lanes <= limits.max_group).map(Rc::new);
    let in_chains = iproduct!(fitting, [4, 8]).map(|(instruction, chains)| {
        let name = format!("{}-c{chains}", instruction.name);
        Variant::new(name, move |limits| instruction.in_chains(chains, limits))
    });
    let variants = nvidia::wgmma(element, limits).into_iter().chain(in_chains).collect_vec();
    let lacking = || ptx::lacking("this driver offers no matrix instruction for this type", limits);
    (!variants.is_empty()).then_some(variants).ok_or_else(lacking)
}
