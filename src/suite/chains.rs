//! Plans for `chains.cl`, which measures any arithmetic that can be written as a recurrence.
//!
//! The host replays the recurrence bit for bit. To keep that cheap, all lanes of all chains follow
//! one of a few orbits, which the compiler cannot know.

use std::rc::Rc;

use super::Variant;
use super::orbit::{CLASSES, Orbit, Replay};
use super::random::wrapping_sum;
use super::shapes::{Body, Shape, Shapes};
use crate::device::Limits;
use crate::plan::{Answers, Arg, Launch, Model, Operation, Output, Plan, Range, Source, Work};

/// Within a work-item, lanes and chains take turns between this many starting values.
const STARTS: u64 = 2;
const FOLD_FACTOR: u32 = 3;

/// One way to compute the next value from the `last`, the one `before`, and `a` and `b`.
#[derive(Clone)]
pub struct Recurrence {
    /// The first part of the variant's name.
    pub name: &'static str,
    /// The OpenCL C type of a lane, and its size in bytes.
    pub lane: (&'static str, usize),
    /// The extensions and helpers that `step` needs.
    pub prelude: Source,
    pub step: &'static str,
    /// What one step of one lane does.
    pub work: Work,
    /// The orbit for a class and a starting value.
    pub orbit: Rc<dyn Fn(u64, u64) -> Orbit>,
    /// The step on the host, in each way that a device may compute it.
    pub replays: Vec<Replay>,
}

impl Recurrence {
    pub fn variant(self, shape: Shape) -> Variant {
        Variant::new(shape.name(self.name), move |limits| self.plan(shape, limits))
    }

    /// The steps of each chain in one trip of the loop.
    fn steps(&self, Shape { width, chains }: Shape, shapes: &Shapes) -> u64 {
        let body = match self.work.operation {
            Operation::MultiplyAdd if self.lane.0 == "half" && width > 1 => shapes.half_vector_body,
            Operation::MultiplyAdd => shapes.float_body,
            _ if self.lane.0 == "ushort" => shapes.short_body,
            _ => shapes.integer_body,
        };
        match body {
            Body::Steps { all, each } => (all / chains).min(each),
            Body::Lanes(all) => all / (width * chains),
        }
    }

    fn plan(&self, shape: Shape, limits: &Limits) -> Plan {
        let (Shape { width, chains }, steps) = (shape, self.steps(shape, Shapes::of(limits)));
        // An odd count keeps short orbits from repeating at every trip.
        let pairs = (steps / 2 / self.work.count) | 1;
        let bits = ["uchar", "ushort", "uint", "ulong"][self.lane.1.ilog2() as usize];
        let source = self
            .prelude
            .clone()
            .append(&Source::with_width(width).text)
            .vector("T", self.lane.0, width)
            .vector("BITS", bits, width)
            .define("STEP(last, before, a_or_b)", format!("({})", self.step))
            .define("CLASSES", CLASSES)
            .define("FOLD_FACTOR", format!("{FOLD_FACTOR}u"))
            .unroll("CHAINS", chains)
            .unroll("PAIRS", pairs)
            .append(include_str!("../../kernels/chains.cl"));
        let args = [Arg::Memory(1), Arg::Memory(0), Arg::Trips];
        let launch = Launch::new(source, "chains", Range::filling(shape.group(limits), limits), args);
        let work = Work {
            count: self.work.count * launch.items() * chains * 2 * pairs,
            worth: self.work.worth * width,
            ..self.work
        };
        let models = self.replays.iter().map(|replay| self.model(replay.clone(), shape, 2 * pairs)).collect();
        let output = Output::of_models(launch.items(), models);
        Plan::new(launch, work, output).with_input(&self.seeds(shape))
    }

    /// For each class, the vectors `a` and `b` and then the start of each chain.
    fn seeds(&self, Shape { width, chains }: Shape) -> Vec<u8> {
        let lane_bytes = self.lane.1;
        let skipped = if cfg!(target_endian = "little") { 0 } else { 8 - lane_bytes };
        let lanes = itertools::iproduct!(0..CLASSES, 0..2 + chains, 0..width).map(|(class, vector, lane)| {
            let orbit = (self.orbit)(class, (vector + lane) % STARTS);
            [orbit.a, orbit.b, orbit.last][vector.min(2) as usize]
        });
        lanes.flat_map(|bits| bits.to_ne_bytes().into_iter().skip(skipped).take(lane_bytes)).collect()
    }

    fn model(&self, replay: Replay, Shape { width, chains }: Shape, steps_per_trip: u64) -> Model {
        let orbit = self.orbit.clone();
        Rc::new(move |trips| {
            let digest = |class| {
                let ends: Vec<u32> = (0..STARTS)
                    .map(|start| replay(orbit(class, start), trips * steps_per_trip) as u32)
                    .collect();
                let end = |chain: u64, lane: u64| ends[((2 + chain + lane) % STARTS) as usize];
                let fold = |lane| {
                    (0..chains)
                        .fold(0u32, |sum, chain| sum.wrapping_mul(FOLD_FACTOR).wrapping_add(end(chain, lane)))
                };
                wrapping_sum((0..width).map(fold))
            };
            Answers::of(CLASSES, CLASSES, digest)
        })
    }
}

pub fn multiply_add(operation: Operation) -> Work {
    Work { operation, count: 1, worth: 2 }
}
