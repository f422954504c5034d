//! Matrix units, such as NVIDIA's tensor cores. OpenCL has no standard way to reach them, so each
//! vendor has a file that describes its instructions.

mod amd;
mod intel;
mod nvidia;
mod tiles;

use std::rc::Rc;

use itertools::{Itertools, iproduct};

use self::tiles::{MOST_TRIPS, REPEATS, TileLayout, TileType};
use super::{Benchmark, Resource, Variant, Variants};
use crate::device::Limits;
use crate::plan::{
    Answers, Arg, Launch, Operation, Output, Plan, Range, Scale, Source, Support, Work, require,
};
use crate::units::Unit;

/// An instruction that adds the product of two tiles to a tile of sums.
struct Instruction {
    /// The first part of its variants' names.
    name: &'static str,
    support: Support,
    element: TileType,
    layout: TileLayout,
    /// The vendor's part of `matrix.cl`.
    source: Source,
}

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
    let offered =
        [nvidia::instruction, amd::instruction, intel::instruction].iter().find_map(|of| of(element, limits));
    let fitting = offered.filter(|instruction| instruction.layout.lanes <= limits.max_group).map(Rc::new);
    let in_chains = iproduct!(fitting, [4, 8]).map(|(instruction, chains)| {
        let name = format!("{}-c{chains}", instruction.name);
        Variant::new(name, move |limits| instruction.in_chains(chains, limits))
    });
    let variants = nvidia::wgmma(element, limits).into_iter().chain(in_chains).collect_vec();
    require(!variants.is_empty(), "this driver offers no matrix instruction for this type")?;
    Ok(variants)
}

/// The start of a program in which a lane holds its share of the tiles as these types, and `sums` sums.
fn with_types(a: &str, b: &str, element: TileType, sums: u64) -> Source {
    Source::with_width(sums)
        .define("A", a)
        .define("B", b)
        .define("SUM", element.sum())
        .vector("SUMS", element.sum(), sums)
        .define("TO_INTEGERS", format!("convert_int{sums}_rte"))
}

impl Instruction {
    fn in_chains(self: &Rc<Self>, chains: u64, limits: &Limits) -> Plan {
        let range = Range::filling(limits.group(128), limits);
        self.plan(include_str!("../../../kernels/matrix.cl"), chains, range)
    }

    fn plan(self: &Rc<Self>, kernel: &str, chains: u64, range: Range) -> Plan {
        let TileLayout { lanes, rows, columns, depth, .. } = self.layout;
        let source = Source::default()
            .define("LANES", lanes)
            .unroll("CHAINS", chains)
            .unroll("REPEATS", REPEATS)
            .append(&self.source.text)
            .append(kernel);
        let args = [Arg::Memory(1), Arg::Memory(2), Arg::Memory(3), Arg::Memory(0), Arg::Trips];
        let launch = Launch::new(source, "matrix", range, args);
        let work = Work {
            operation: Operation::MultiplyAdd,
            count: launch.items() / lanes * chains * (REPEATS + 1),
            worth: 2 * rows * columns * depth,
        };
        let instruction = self.clone();
        let model =
            move |trips| Answers { first: Rc::new(instruction.layout.digests(chains, trips)), step: 0 };
        let output = Output::of_models(launch.items(), vec![Rc::new(model)]);
        let plan = Plan {
            scale: Scale::Trips(MOST_TRIPS),
            support: self.support,
            ..Plan::new(launch, work, output)
        };
        self.layout.tiles(self.element).iter().fold(plan, |plan, tile| plan.with_input(tile))
    }
}
