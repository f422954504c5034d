//! Finds the devices that the base side has and the new side lacks.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use itertools::Itertools;

use super::Verdict;
use super::pairing::NamedBase;
use crate::analysis::{DriverBuild, RunnerKey, ordered_groups};
use crate::device::{Identity, Kind};
use crate::results::Record;

/// A device or a driver that the new side lacks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Vanished {
    /// What is missing, and where.
    pub what: String,
    /// Whether it is gone from a place where it was. If not, NEW may only have run somewhere else,
    /// or have given it another name.
    certain: bool,
    /// The reason for which the user accepts that.
    pub accepted: Option<String>,
    /// All the names by which the user may do so.
    pub(super) names: String,
}

/// What stands for a device from one side to the other. The host decides a CPU device's hardware, and
/// hosted runners change their processors at will, so any processor stands for any other.
fn model(identity: &Identity) -> &str {
    if identity.kind == Kind::Cpu { "a processor" } else { &identity.hardware }
}

/// A piece of hardware under a family of drivers. An upgrade should leave these as they are.
type Slot<'a> = (&'a str, &'a str);

fn slot(record: &Record) -> Slot<'_> {
    (model(&record.identity), &record.identity.platform)
}

pub fn across(base: &[Record], new: &[Record], pairs: &[(DriverBuild, DriverBuild)]) -> Vec<Vanished> {
    // A platform is not missed if another was compared in its place.
    let compared = pairs.iter().map(|(base, new)| (slot(base.latest()), slot(new.latest())));
    let replaced: HashSet<_> =
        compared.filter(|(base, new)| base.0 == new.0 && base.1 != new.1).map(|(base, _)| base).collect();
    let base = base.iter().filter(|record| !replaced.contains(&slot(record))).collect_vec();
    let new = new.iter().collect_vec();
    // A runner that has lost a device says more than that NEW as a whole lacks it.
    let mut vanished = from_their_runners(&base, &new);
    let reported: HashSet<_> = vanished.iter().map(|&(slot, _)| slot).collect();
    vanished.extend(from_all_runners(&base, &new).into_iter().filter(|(slot, _)| !reported.contains(slot)));
    vanished.into_iter().map(|(_, vanished)| vanished).chain(lost_drivers(new)).unique().collect()
}

/// The devices that a runner had on the base side, and no longer has on the new side.
fn from_their_runners<'a>(base: &[&'a Record], new: &[&'a Record]) -> Vec<(Slot<'a>, Vanished)> {
    let (before, after) = (by_runner(base), by_runner(new));
    // Each container has a hash of its own, so one runner a side is the same if its name is.
    let is_one_runner =
        (before.len(), after.len()) == (1, 1) && base[0].origin.runner == new[0].origin.runner;
    let mut vanished = Vec::new();
    for (runner, had) in &before {
        let Some(has) = (if is_one_runner { after.values().next() } else { after.get(runner) }) else {
            continue;
        };
        for cards in ordered_groups(had.iter().copied(), slot) {
            if let Some(gone) = missing_card(&cards, has) {
                vanished.push((slot(gone), from_runner(gone, &gone.identity.driver_label(), has)));
            }
        }
    }
    vanished
}

/// The devices that NEW lacks wherever it ran. Runners may differ in their number of cards, so it is
/// enough for NEW to have as many as the runner of BASE with the fewest.
fn from_all_runners<'a>(base: &[&'a Record], new: &[&'a Record]) -> Vec<(Slot<'a>, Vanished)> {
    let missing = |cards: Vec<&'a Record>| {
        let fewest = by_runner(&cards).into_values().min_by_key(|cards| most_at_once(cards))?;
        let gone = missing_card(&fewest, new)?;
        let Identity { hardware, ordinal, .. } = &gone.identity;
        let cards = if *ordinal > 0 { format!("{} cards of ", most_at_once(&fewest)) } else { String::new() };
        let what =
            format!("BASE has {cards}{hardware} under {}, and NEW does not", gone.identity.driver_label());
        Some((slot(gone), Vanished::new(gone, what, false)))
    };
    ordered_groups(base.iter().copied(), slot).into_iter().filter_map(missing).collect()
}

/// Of identical `cards`, the last one, if the runs of `new` have fewer and the user left none out.
fn missing_card<'a>(cards: &[&'a Record], new: &[&Record]) -> Option<&'a Record> {
    let last = cards.iter().copied().max_by_key(|record| record.identity.ordinal)?;
    let kept = new.iter().copied().filter(|record| slot(record) == slot(last)).collect_vec();
    let left_out = new.iter().any(|record| record.origin.unselected.contains(&last.identity.hardware));
    (most_at_once(&kept) < most_at_once(cards) && !left_out).then_some(last)
}

/// For `compare RUNS`: the devices that a side of a run lacks, although its base has them.
pub fn within(records: &[Record], named: &NamedBase) -> Vec<Vanished> {
    let mut vanished = Vec::new();
    for run in ordered_groups(records, |record| &record.origin.run) {
        // Without named sides, each installed driver is one.
        let mut sides = ordered_groups(run, |record| {
            if record.side.name.is_empty() { &record.identity.icd } else { &record.side.name }
        });
        sides.sort_by_key(|side| !named.includes(side[0]));
        for (index, new) in sides.iter().enumerate() {
            let Some(base) = sides[..index].iter().find(|base| should_share_devices(base, new)) else {
                continue;
            };
            for cards in ordered_groups(base.iter().copied(), slot) {
                vanished.extend(
                    missing_card(&cards, new).map(|gone| from_runner(gone, &driver_on(gone, new), new)),
                );
            }
        }
    }
    vanished.into_iter().chain(lost_drivers(records)).unique().collect()
}

/// Whether one side is expected to have the other's devices. Drivers of different vendors are not, and
/// nor are two installed drivers of one vendor that serve different cards.
fn should_share_devices(base: &[&Record], new: &[&Record]) -> bool {
    base.iter().cartesian_product(new).any(
        |(Record { identity: a, .. }, Record { identity: b, side, .. })| {
            a.platform == b.platform
                && (!side.name.is_empty() || a.hardware == b.hardware || a.device == b.device)
        },
    )
}

/// The driver on the side `new` that should have shown the device `gone`.
fn driver_on(gone: &Record, new: &[&Record]) -> String {
    let same_platform = new.iter().copied().find(|record| record.identity.platform == gone.identity.platform);
    let driver = same_platform.unwrap_or(gone).identity.driver_label();
    match new[0].side.name.as_str() {
        "" => driver,
        side => format!("{driver} ({side})"),
    }
}

fn lost_drivers<'a>(records: impl IntoIterator<Item = &'a Record>) -> impl Iterator<Item = Vanished> {
    records.into_iter().flat_map(|Record { origin, .. }| {
        origin.lost_drivers.iter().map(|side| Vanished {
            what: format!("{side} gave no device on runner {}", origin.runner),
            certain: true,
            accepted: None,
            names: format!("{side} · {}", origin.runner),
        })
    })
}

/// `gone` is no longer under `driver` on its runner, which now has the devices `present`.
fn from_runner(gone: &Record, driver: &str, present: &[&Record]) -> Vanished {
    let Identity { device, platform, hardware, .. } = &gone.identity;
    let runner = &gone.origin.runner;
    let is_renamed = |now: &&Identity| {
        (&now.device, &now.platform) == (device, platform) && model(now) != model(&gone.identity)
    };
    let renamed = present.iter().map(|record| &record.identity).find(is_renamed).map(|now| &now.hardware);
    let what = match renamed {
        Some(now) => format!(
            "runner {runner} had {hardware}, and now has {now} (compare the two with --same-hardware)"
        ),
        None => format!("{} under {driver} vanished from runner {runner}", gone.identity.device_label()),
    };
    Vanished::new(gone, what, renamed.is_none())
}

impl Vanished {
    pub fn verdict(&self) -> Verdict {
        match self {
            Self { accepted: Some(_), .. } => Verdict::Accepted,
            Self { certain: true, .. } => Verdict::Broken,
            _ => Verdict::Inconclusive,
        }
    }

    fn new(Record { identity, origin, .. }: &Record, what: String, certain: bool) -> Self {
        let names = format!("{} · {} · {}", identity.hardware, identity.title(), origin.runner);
        Self { what, certain, accepted: None, names }
    }
}

impl fmt::Display for Vanished {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.accepted {
            Some(reason) => write!(f, "{} (accepted: {reason})", self.what),
            None => f.write_str(&self.what),
        }
    }
}

/// How many identical cards one run had at most.
fn most_at_once(cards: &[&Record]) -> usize {
    let distinct = cards.iter().map(|record| (&record.origin.run, record.identity.ordinal)).unique();
    distinct.counts_by(|(run, _)| run).into_values().max().unwrap_or(0)
}

fn by_runner<'a>(records: &[&'a Record]) -> BTreeMap<RunnerKey<'a>, Vec<&'a Record>> {
    records.iter().copied().into_group_map_by(|record| record.origin.runner_key()).into_iter().collect()
}
