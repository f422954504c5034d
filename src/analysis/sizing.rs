//! The sizes that a device's limits lead to, without running anything.

use rayon::prelude::*;

use crate::device::{Device, Limits};
use crate::manifest::VariantSample;
use crate::plan::{Plan, Unsupported};
use crate::suite::Benchmark;

/// The plans of some benchmarks on one device.
#[derive(Clone, Debug)]
pub struct Sizing<'a> {
    pub device: &'a Device,
    /// A benchmark's id with each variant that fits, or with why none does.
    pub variants: Vec<(&'a str, Result<Sizes, Unsupported>)>,
    /// The benchmarks of which those are only a few.
    pub sampled: Vec<(&'a str, VariantSample)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sizes {
    pub variant: String,
    /// Its work-items, if it launches a kernel.
    pub items: Option<u64>,
    /// The work-items in a group, unless the driver chooses.
    pub group: Option<u64>,
    pub local_bytes: u64,
    pub largest_bytes: u64,
    pub total_bytes: u64,
    /// Whether its memory should miss the cache, but is too small to be sure.
    pub may_fit_cache: bool,
}

impl<'a> Sizing<'a> {
    pub fn of(device: &'a Device, benchmarks: &[&'a Benchmark]) -> Self {
        // The user's rows share the length of the list, which also bounds the time.
        let user_rows = benchmarks.iter().filter(|benchmark| benchmark.user.is_some()).count();
        let most = (VariantSample::MOST / user_rows.max(1)).max(VariantSample::FEW);
        let listings: Vec<_> =
            benchmarks.par_iter().map(|benchmark| list(benchmark, &device.limits, most)).collect();
        let mut sizing = Self { device, variants: Vec::new(), sampled: Vec::new() };
        for (benchmark, listing) in benchmarks.iter().zip(listings) {
            let id = benchmark.id.as_str();
            match listing {
                Ok((sample, sizes)) => {
                    sizing.variants.extend(sizes.into_iter().map(|sizes| (id, Ok(sizes))));
                    sizing.sampled.extend((!sample.is_whole()).then_some((id, sample)));
                }
                Err(unsupported) => sizing.variants.push((id, Err(unsupported))),
            }
        }
        sizing
    }
}

/// The sizes of all variants that fit or, if there are more than `most`, of a few.
fn list(
    benchmark: &Benchmark,
    limits: &Limits,
    most: usize,
) -> Result<(VariantSample, Vec<Sizes>), Unsupported> {
    let sample = benchmark.sample(limits, most)?;
    let shown = if sample.is_whole() { usize::MAX } else { VariantSample::FEW };
    let plans = benchmark.fitting(sample.names.clone(), limits)?.take(shown);
    Ok((sample, plans.map(|plan| Sizes::of(&plan, limits)).collect()))
}

impl Sizes {
    fn of(plan: &Plan, limits: &Limits) -> Self {
        Self {
            variant: plan.variant.clone(),
            items: plan.launch().map(|launch| launch.items()),
            group: plan.launch().and_then(|launch| launch.range.group()),
            local_bytes: plan.local_bytes,
            largest_bytes: plan.largest_bytes(),
            total_bytes: plan.total_bytes(),
            may_fit_cache: plan.may_fit_cache(limits),
        }
    }
}
