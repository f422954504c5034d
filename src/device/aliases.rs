//! Brings together the names of one card that no single driver's answer can.
//!
//! Some names say less than others. A driver on top of Vulkan does not tell the size, an old driver
//! knows only the chip, and format 1 has PCI ids. Such a name is taken for the one card that it fits.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::Identity;
use super::identity::split_size;
use crate::units::counted;

/// How many of the units that Intel's driver counts make up one of Mesa's, in one generation or another.
const UNITS_PER_SUBSLICE: [usize; 3] = [6, 8, 16];

/// Gives each device whose name fits exactly one better known card the name of that card. Each comes
/// with its runner. Where a name fits several, those of its own runner decide, or else it stays.
pub fn unify_hardware<'a>(devices: impl IntoIterator<Item = (&'a mut Identity, &'a str)>) {
    let mut devices = devices.into_iter().collect_vec();
    // Two candidates may turn out to be one card, once for the model and once for the size.
    for _ in 0..3 {
        let better = better_names(&devices);
        for (identity, runner) in &mut devices {
            let find = |runner| better.get(&(identity.hardware.clone(), runner));
            let candidates = find(Some(*runner)).or_else(|| find(None));
            if let Ok(name) = candidates.into_iter().flatten().exactly_one() {
                identity.rename(name);
            }
        }
    }
}

/// For a vague name, the cards that it fits on one runner, and on any.
type BetterNames<'a> = HashMap<(String, Option<&'a str>), BTreeSet<String>>;

fn better_names<'a>(devices: &[(&mut Identity, &'a str)]) -> BetterNames<'a> {
    let mut better = BetterNames::new();
    let cards = devices.iter().map(|(identity, runner)| (&identity.hardware, &identity.aliases, *runner));
    for (hardware, aliases, runner) in cards.unique() {
        let names = aliases.iter().chain([hardware]).flat_map(|name| spellings(name));
        for vague in names.filter(|name| name != hardware) {
            for runner in [Some(runner), None] {
                better.entry((vague.clone(), runner)).or_default().insert(hardware.clone());
            }
        }
    }
    better
}

/// A name, and the same under drivers that do not count compute units.
fn spellings(name: &str) -> Vec<String> {
    let (model, size) = split_size(name);
    let units = size.strip_suffix(" compute units").and_then(|units| units.parse::<usize>().ok());
    let subslices = units.into_iter().flat_map(|units| UNITS_PER_SUBSLICE.map(|each| units.div_ceil(each)));
    let by_mesa = subslices.map(|subslices| format!("{model}, {}", counted(subslices, "subslice")));
    [name, model].map(String::from).into_iter().chain(by_mesa).collect()
}
