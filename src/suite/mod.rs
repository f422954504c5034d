//! The benchmarks. Each turns a device's limits into plans, and never times, prints or saves.

mod atomics;
mod benchmark;
mod chains;
mod code;
mod filter;
mod flops;
mod generated;
mod global;
mod host;
mod id;
mod image;
mod int;
mod latency;
mod launch;
mod local;
mod matrix;
mod memory;
mod mixed;
mod orbit;
mod ptx;
mod random;
mod resource;
mod roofline;
mod rounding;
mod shapes;
mod special;
mod spelling;
mod sync;
mod transfer;
mod walk;

use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;

use crate::manifest::Manifest;

pub use benchmark::{Axis, Benchmark, Variant, Variants};
pub use filter::{BadFilter, Filter};
pub use id::{benchmark_of, curve_of, family_of};
pub use resource::Resource;

/// Every family, in the order of the results.
const FAMILIES: &[fn() -> Vec<Benchmark>] = &[
    flops::benchmarks,
    mixed::benchmarks,
    int::benchmarks,
    special::benchmarks,
    global::benchmarks,
    image::benchmarks,
    local::benchmarks,
    latency::benchmarks,
    atomics::benchmarks,
    sync::benchmarks,
    transfer::benchmarks,
    launch::benchmarks,
    host::benchmarks,
    code::benchmarks,
    matrix::benchmarks,
    roofline::benchmarks,
];

/// Benchmarks by their ids, in the order of the results.
#[derive(Clone)]
pub struct Suite(IndexMap<String, Benchmark>);

impl Suite {
    /// The benchmarks that come with clgauge, with the curves last.
    pub fn built_in() -> &'static Self {
        static BUILT_IN: LazyLock<Suite> = LazyLock::new(|| {
            let mut all: Vec<Benchmark> = FAMILIES.iter().flat_map(|family| family()).collect();
            all.sort_by_key(|benchmark| benchmark.point.is_some());
            all.into_iter().collect()
        });
        &BUILT_IN
    }

    /// This suite, followed by the rows of some manifests.
    pub fn with_kernels(&self, manifests: &[Arc<Manifest>]) -> Self {
        let user = manifests.iter().flat_map(Manifest::cases).map(Benchmark::of_case);
        self.benchmarks().cloned().chain(user).collect()
    }

    pub fn benchmarks(&self) -> impl ExactSizeIterator<Item = &Benchmark> + Clone {
        self.0.values()
    }

    pub fn find(&self, id: &str) -> Option<&Benchmark> {
        self.0.get(id)
    }

    /// The benchmark behind any row: one of the suite, or one of its variants alone.
    pub fn resolve(&self, id: &str) -> Option<Benchmark> {
        match id.split_once('@') {
            Some((benchmark, variant)) => Some(self.find(benchmark)?.pinned(variant)),
            None => self.find(id).cloned(),
        }
    }

    /// The index of a row in the order of the results.
    pub fn position(&self, id: &str) -> Option<usize> {
        self.0.get_index_of(benchmark_of(id))
    }
}

impl FromIterator<Benchmark> for Suite {
    fn from_iter<T: IntoIterator<Item = Benchmark>>(benchmarks: T) -> Self {
        Self(benchmarks.into_iter().map(|benchmark| (benchmark.id.clone(), benchmark)).collect())
    }
}

pub fn find(id: &str) -> Option<&'static Benchmark> {
    Suite::built_in().find(id)
}

/// The first point of a built-in curve, such as `curve/latency`.
pub fn find_curve(name: &str) -> Option<&'static Benchmark> {
    Suite::built_in().benchmarks().find(|benchmark| benchmark.name() == name)
}

/// Whether a row is about a kernel, as all of a user's are.
pub fn has_kernel(id: &str) -> bool {
    find(benchmark_of(id)).is_none_or(|benchmark| benchmark.has_kernel)
}

/// What limits a row, if that is known. A pinned variant is not expected to reach any limit.
pub fn resource_of(id: &str) -> Option<Resource> {
    find(id)?.resource
}

/// Simple arithmetic that every device can do, for finding out what a device is like.
pub(crate) fn probe_kernel() -> Benchmark {
    int::words()
}
