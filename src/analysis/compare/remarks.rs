//! What is worth saying about a row besides its verdict.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::interval::Evidence;
use crate::analysis::{Observation, observation};
use crate::results::Measured;
use crate::units::size;

/// A variant has collapsed if its pilot fell to this share, against its past and against the row.
/// Pilots are few samples, and memory on a shared machine can halve its speed by itself.
const COLLAPSED: f64 = 1.0 / 3.0;

/// A variant that fell far in the search.
#[derive(Clone, Debug, PartialEq)]
pub struct Collapse {
    pub variant: String,
    /// Its best pilot value on the base side.
    pub base: f64,
    /// The same on the new side.
    pub new: f64,
}

/// The variants that fell much further than the row did, the worst first.
pub fn collapses(evidence: Evidence) -> Vec<Collapse> {
    let unit = evidence.base[0].row.unit;
    let (base, new) = (best_pilots(evidence.base), best_pilots(evidence.new));
    let limit = COLLAPSED * evidence.difference().exp().min(1.0);
    let both = base.into_iter().filter_map(|(variant, base)| Some((variant, base, *new.get(variant)?)));
    // The rounds say more about a variant than its pilots do.
    let mut measured = evidence.new.iter().filter_map(|observation| observation.measured());
    let chosen = measured.next_back().map(|measured| measured.variant.as_str());
    both.filter(|&(variant, base, new)| new / base < limit && Some(variant) != chosen)
        .sorted_by(|a, b| (a.2 / a.1).total_cmp(&(b.2 / b.1)))
        .map(|(variant, base, new)| Collapse {
            variant: variant.into(),
            base: unit.value(base),
            new: unit.value(new),
        })
        .collect()
}

/// The highest speed that each variant showed in any search.
fn best_pilots<'a>(side: &[Observation<'a>]) -> BTreeMap<&'a str, f64> {
    let pilots =
        side.iter().filter_map(|observation| observation.measured()).flat_map(|measured| &measured.pilots);
    let speeds = pilots.map(|(variant, value)| (variant.as_str(), side[0].row.unit.speed(*value)));
    speeds.into_grouping_map().reduce(|best, _, speed| best.max(speed)).into_iter().collect()
}

/// How the measurement itself differs between the latest values of the two sides.
pub fn changes(base: &[Observation], new: &[Observation]) -> Vec<String> {
    let aspects = |side: &[Observation]| {
        let Measured { variant, working_set, clock, .. } = side.last()?.measured()?;
        let kernel = side.last()?.row.fingerprint().unwrap_or_default().to_owned();
        Some([kernel, variant.clone(), working_set.map(size).unwrap_or_default(), clock.to_string()])
    };
    let Some((base, new)) = aspects(base).zip(aspects(new)) else { return Vec::new() };
    itertools::izip!(["kernel", "variant", "working set", "clock"], base, new)
        .filter(|(_, base, new)| base != new)
        .map(|(what, base, new)| format!("{what} {base} → {new}"))
        .collect()
}

/// The warnings about either side's values. One that only one side has says which.
pub fn warnings(base: &[Observation], new: &[Observation]) -> Vec<String> {
    let (base, new) = (observation::warnings(base), observation::warnings(new));
    let with_side = |warning: &&str| match (base.contains(warning), new.contains(warning)) {
        (true, true) => (*warning).to_owned(),
        (true, false) => format!("BASE: {warning}"),
        (false, _) => format!("NEW: {warning}"),
    };
    new.iter().chain(&base).unique().map(with_side).collect()
}
