//! Decides which builds are compared with which. A build is one driver, set up in one
//! way, on one kind of hardware.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::iter::repeat;

use itertools::Itertools;

use super::design::shared_runners;
use crate::analysis::{DriverBuild, SelectionError, ordered_groups};
use crate::results::Record;

pub struct Pairing<'a> {
    pub pairs: Vec<(DriverBuild<'a>, DriverBuild<'a>)>,
    /// A line on each build that is in no pair.
    pub unmatched: Vec<String>,
}

/// For `compare BASE NEW`: each new build is paired with the most similar base build on the same hardware.
pub fn across<'a>(base: &[DriverBuild<'a>], new: &[DriverBuild<'a>]) -> Pairing<'a> {
    let candidates = BaseBuilds::new(base, new);
    let mut pairs = new.iter().filter_map(|build| Some((candidates.most_like(build)?, build))).collect_vec();
    // One device against another one still has ratios.
    if let (true, [base], [new]) = (pairs.is_empty(), base, new) {
        pairs.push((base, new));
    }
    let (used_base, used_new): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    let unmatched =
        [left_over(base, used_base, "is only in BASE"), left_over(new, used_new, "is only in NEW")];
    let pairs = pairs.into_iter().map(|(base, new)| (base.clone(), new.clone())).collect();
    Pairing { pairs, unmatched: unmatched.concat() }
}

type Tags = Vec<(String, String)>;

/// The base builds, filed three ways. A new build looks in one after the other.
struct BaseBuilds<'b, 'a> {
    /// By hardware, platform and tags.
    same_tags: HashMap<(String, &'a Tags), Vec<&'b DriverBuild<'a>>>,
    /// By hardware and platform.
    same_platform: HashMap<String, Vec<&'b DriverBuild<'a>>>,
    /// By hardware, where no platform is on both sides: one vendor's driver has replaced another's.
    replaced: HashMap<&'a String, Vec<&'b DriverBuild<'a>>>,
}

impl<'b, 'a> BaseBuilds<'b, 'a> {
    fn new(base: &'b [DriverBuild<'a>], new: &[DriverBuild<'a>]) -> Self {
        // There may be thousands that differ only in their tags. The latest stands for all of them.
        let untagged = || base.iter().rev().unique_by(|build| (build.identity(), &build.latest().side));
        let same_platform = untagged().into_group_map_by(|build| build.lineage());
        let mut replaced = untagged().into_group_map_by(|build| &build.identity().hardware);
        for carried_over in new.iter().filter(|build| same_platform.contains_key(&build.lineage())) {
            replaced.remove(&carried_over.identity().hardware);
        }
        let same_tags = base.iter().into_group_map_by(|build| (build.lineage(), &build.latest().origin.tags));
        Self { same_tags, same_platform, replaced }
    }

    /// The base build that is most like `new` and, among equals, the newest.
    fn most_like(&self, new: &DriverBuild<'a>) -> Option<&'b DriverBuild<'a>> {
        let candidates = (self.same_tags.get(&(new.lineage(), &new.latest().origin.tags)))
            .or(self.same_platform.get(&new.lineage()))
            .or(self.replaced.get(&new.identity().hardware))?;
        let most_like =
            candidates.iter().copied().max_set_by_key(|build| likeness(build.latest(), new.latest()));
        most_like.into_iter().max_by(|a, b| {
            a.identity()
                .order(b.identity())
                .then_with(|| a.latest().origin.order().cmp(&b.latest().origin.order()))
        })
    }
}

/// What two records have in common, the most important first.
fn likeness(a: &Record, b: &Record) -> [bool; 7] {
    [
        a.identity.platform == b.identity.platform,
        a.side.options == b.side.options,
        a.side_name() == b.side_name(),
        a.identity.icd == b.identity.icd,
        a.side.variables == b.side.variables,
        a.identity.driver == b.identity.driver,
        a.identity.device == b.identity.device,
    ]
}

/// The records of the builds that `--base` or `--new` names, by run and index in the run.
pub struct Named<'a>(HashSet<(&'a str, usize)>);

impl<'a> Named<'a> {
    /// The builds whose side, label, platform or `.icd` file is `text` or, failing that, holds it.
    /// A device's name says nothing about its driver, and does not count.
    pub fn find(
        builds: &[DriverBuild<'a>],
        option: &'static str,
        text: Option<&str>,
    ) -> Result<Self, SelectionError> {
        let Some(text) = text else { return Ok(Self(HashSet::new())) };
        let names = |build: &DriverBuild| {
            let Record { side, identity, .. } = build.latest();
            [side.name.clone(), build.label.clone(), identity.platform.clone(), identity.icd.clone()]
        };
        let is_side = |build: &DriverBuild| build.latest().side.name == text;
        let is_name = |build: &DriverBuild| names(build).iter().any(|name| name == text);
        let is_part = |build: &DriverBuild| {
            names(build).iter().any(|name| name.to_lowercase().contains(&text.to_lowercase()))
        };
        let rules: [&dyn Fn(&DriverBuild) -> bool; 3] = [&is_side, &is_name, &is_part];
        let named = rules
            .iter()
            .map(|rule| builds.iter().filter(|build| rule(build)).collect_vec())
            .find(|named| !named.is_empty());
        match named {
            Some(named) if is_unambiguous(&named, is_side(named[0])) => {
                Ok(Self(named.iter().flat_map(|build| &build.records).map(|record| record.key()).collect()))
            }
            _ => {
                let choices = builds.iter().map(|build| build.label.clone()).unique().collect();
                Err(SelectionError::UnknownBuild { option, text: text.into(), choices })
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn includes(&self, record: &Record) -> bool {
        self.0.contains(&record.key())
    }
}

/// A piece of hardware can have one base only. A side's name may stand for another build in each run.
fn is_unambiguous(named: &[&DriverBuild], is_side: bool) -> bool {
    is_side || named.iter().map(|build| &build.identity().hardware).all_unique()
}

/// For `compare RUNS`: on each piece of hardware, the other builds are paired with the base build.
pub fn within<'a>(builds: &[DriverBuild<'a>], named: &Named) -> Pairing<'a> {
    let (mut pairs, mut used) = (Vec::new(), Vec::new());
    for same_hardware in ordered_groups(builds, |build| &build.identity().hardware) {
        for (base, new) in build_pairs(&same_hardware, named) {
            pairs.push(in_shared_runs(same_hardware[base], same_hardware[new]));
            used.extend([same_hardware[base], same_hardware[new]]);
        }
    }
    Pairing { pairs, unmatched: left_over(builds, used, "has no other driver beside it") }
}

/// Two builds in the runs in which they took turns, which are much the better evidence, or else in all.
pub fn in_shared_runs<'a>(
    base: &DriverBuild<'a>,
    new: &DriverBuild<'a>,
) -> (DriverBuild<'a>, DriverBuild<'a>) {
    let shared = &base.runs() & &new.runs();
    let [base, new] = [base, new].map(|build| {
        build.only(|record| shared.contains(record.origin.run.as_str())).unwrap_or_else(|| build.clone())
    });
    (base, new)
}

/// The pairs among the builds on one piece of hardware, by their indices.
fn build_pairs(same_hardware: &[&DriverBuild], named: &Named) -> Vec<(usize, usize)> {
    let is_named = |&index: &usize| named.includes(same_hardware[index].latest());
    let named_base = (0..same_hardware.len()).rfind(is_named);
    let mut build_pairs = BTreeMap::new();
    for builds in builds_of_runs(same_hardware).into_values() {
        let Some(&first) = builds.iter().find(|(index, _)| named_base.is_none() || is_named(index)) else {
            continue;
        };
        for (base, new) in within_run(&builds, first) {
            // If the two swap places in a later run, the first run's base stays the base.
            build_pairs.entry((base.min(new), base.max(new))).or_insert((base, new));
        }
    }
    let mut build_pairs = build_pairs.into_values().collect_vec();
    // The others are paired with the named base or, if none took turns, with the oldest build.
    if let Some(base) = named_base.or(build_pairs.is_empty().then_some(0)) {
        let paired: HashSet<_> = build_pairs.iter().map(|&(_, new)| new).collect();
        let others = (0..same_hardware.len())
            .filter(|index| *index != base && !is_named(index) && !paired.contains(index));
        build_pairs.extend(others.map(|new| (base, new)));
    }
    build_pairs
}

/// The pairs among the `builds` of one run, of which `first` is on the base side. A side without
/// an `.icd` file has every installed driver, and each is paired with itself on the other sides.
fn within_run(builds: &[IndexedRecord], first: IndexedRecord) -> Vec<(usize, usize)> {
    let (base_side, others): (Vec<IndexedRecord>, Vec<IndexedRecord>) =
        builds.iter().partition(|(_, record)| record.side.name == first.1.side.name);
    if others.is_empty() {
        return builds.iter().filter(|&&(new, _)| new != first.0).map(|&(new, _)| (first.0, new)).collect();
    }
    let most_like = |new: &Record| base_side.iter().max_set_by_key(|(_, base)| likeness(base, new))[0].0;
    others.into_iter().map(|(new, record)| (most_like(record), new)).collect()
}

/// A record, with the index of its build.
type IndexedRecord<'a> = (usize, &'a Record);

/// What each run measured, in the order of its sides.
fn builds_of_runs<'a>(same_hardware: &[&DriverBuild<'a>]) -> BTreeMap<&'a str, Vec<IndexedRecord<'a>>> {
    let records = same_hardware
        .iter()
        .enumerate()
        .flat_map(|(index, build)| repeat(index).zip(build.records.iter().copied()));
    let in_order = records.sorted_by_key(|(_, record)| record.index);
    in_order.into_group_map_by(|(_, record)| record.origin.run.as_str()).into_iter().collect()
}

/// Identical cards in the same machines stay apart, so that one bad card shows. A card that only
/// the new side has is paired with all of the base's.
pub fn card_by_card<'a>(
    (base, new): (DriverBuild<'a>, DriverBuild<'a>),
) -> Vec<(DriverBuild<'a>, DriverBuild<'a>)> {
    let cards = |build: &DriverBuild| {
        build.records.iter().map(|record| record.identity.ordinal).collect::<BTreeSet<_>>()
    };
    let (base_cards, new_cards) = (cards(&base), cards(&new));
    let is_single = base_cards.len() == 1 && new_cards.len() == 1;
    if is_single || base_cards.is_disjoint(&new_cards) || shared_runners(&base, &new).is_none() {
        return vec![(base, new)];
    }
    let card = |build: &DriverBuild<'a>, ordinal| {
        let label = format!("{}, card {ordinal}", build.label);
        Some(DriverBuild { label, ..build.only(|record| record.identity.ordinal == ordinal)? })
    };
    let pair = |ordinal| Some((card(&base, ordinal).unwrap_or_else(|| base.clone()), card(&new, ordinal)?));
    new_cards.into_iter().filter_map(pair).collect()
}

/// A line on each of `builds` that is not among those `used`.
fn left_over(builds: &[DriverBuild], used: Vec<&DriverBuild>, why: &str) -> Vec<String> {
    let used: HashSet<_> = used.into_iter().map(DriverBuild::title).collect();
    let titles = builds.iter().map(DriverBuild::title).filter(|title| !used.contains(title));
    titles.map(|title| format!("{title} {why}")).collect()
}
