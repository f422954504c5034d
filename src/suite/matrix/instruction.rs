//! A matrix instruction of any vendor, and the plan that measures it.

use std::rc::Rc;

use super::tiles::{MOST_TRIPS, REPEATS, TileLayout, TileType};
use crate::device::Limits;
use crate::plan::{Answers, Arg, Launch, Operation, Output, Plan, Range, Scale, Source, Support, Work};

/// An instruction that adds the product of two tiles to a tile of sums.
pub struct Instruction {
    /// The first part of its variants' names.
    pub name: &'static str,
    pub support: Support,
    pub element: TileType,
    pub layout: TileLayout,
    /// The vendor's part of `matrix.cl`.
    pub source: Source,
}

/// The start of a program in which a lane holds its share of the tiles as these types, and `sums` sums.
pub fn with_types(a: &str, b: &str, element: TileType, sums: u64) -> Source {
    Source::with_width(sums)
        .define("A", a)
        .define("B", b)
        .define("SUM", element.sum())
        .vector("SUMS", element.sum(), sums)
        .define("TO_INTEGERS", format!("convert_int{sums}_rte"))
}

impl Instruction {
    pub fn in_chains(self: &Rc<Self>, chains: u64, limits: &Limits) -> Plan {
        let range = Range::filling(limits.group(128), limits);
        self.plan(include_str!("../../../kernels/matrix.cl"), chains, range)
    }

    pub fn plan(self: &Rc<Self>, kernel: &str, chains: u64, range: Range) -> Plan {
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
