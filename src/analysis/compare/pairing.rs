//! Decides which builds are compared with which.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use crate::analysis::Group;
use crate::analysis::group::ordered_groups;
use crate::device::compare_versions;
use crate::results::Record;

/// The pairs of base and new, and a line on each build that is in none.
type Paired<'a> = (Vec<(Group<'a>, Group<'a>)>, Vec<String>);

/// Pairs each new build with the most similar base build on the same hardware.
pub fn across<'a>(base: Vec<Group<'a>>, new: Vec<Group<'a>>) -> Paired<'a> {
    let by_hardware = (0..base.len()).into_group_map_by(|&place| &base[place].identity().hardware);
    let new_platforms: HashSet<_> =
        new.iter().map(|group| (&group.identity().hardware, &group.identity().platform)).collect();
    let partner = |group: &Group| {
        let wanted = group.identity();
        let candidates = by_hardware.get(&wanted.hardware)?;
        // Another vendor's driver is the base only where no driver carries over.
        let carries_over = candidates
            .iter()
            .any(|&place| new_platforms.contains(&(&wanted.hardware, &base[place].identity().platform)));
        let eligible = candidates
            .iter()
            .filter(|&&place| !carries_over || base[place].identity().platform == wanted.platform);
        let likeness = |place: usize| {
            let found = base[place].identity();
            (
                found.icd == wanted.icd,
                found.driver == wanted.driver,
                found.device == wanted.device,
                base[place].latest().origin.tags == group.latest().origin.tags,
            )
        };
        let newer =
            |a: usize, b: usize| compare_versions(&base[a].identity().driver, &base[b].identity().driver);
        eligible.copied().max_by(|&a, &b| likeness(a).cmp(&likeness(b)).then(newer(a, b)))
    };
    let mut places =
        new.iter().enumerate().filter_map(|(place, group)| Some((partner(group)?, place))).collect_vec();
    // One device against another one still has ratios.
    if places.is_empty() && (base.len(), new.len()) == (1, 1) {
        places.push((0, 0));
    }
    let (used_base, used_new): (HashSet<_>, HashSet<_>) = places.iter().copied().unzip();
    let unmatched = unused(&base, &used_base, "is only in BASE")
        .chain(unused(&new, &used_new, "is only in NEW"))
        .collect();
    (
        places.into_iter().map(|(first, second)| (base[first].clone(), new[second].clone())).collect(),
        unmatched,
    )
}

/// Pairs the builds that shared a run. On hardware where none did, pairs all builds.
pub fn within<'a>(groups: Vec<Group<'a>>, base: Option<&str>) -> Result<Paired<'a>, String> {
    let is_base = |place: usize| {
        base.is_some_and(|text| groups[place].identity().is_named(text) || groups[place].label.contains(text))
    };
    if let Some(text) = base.filter(|_| !(0..groups.len()).any(is_base)) {
        return Err(format!(
            "no driver matches '{text}'; the choices are: {}",
            groups.iter().map(|group| &group.label).unique().join("; ")
        ));
    }
    let mut pairs = Vec::new();
    let mut used = HashSet::new();
    for places in ordered_groups(0..groups.len(), |place| &groups[place].identity().hardware) {
        let members =
            places.iter().flat_map(|&place| groups[place].records.iter().map(move |&record| (record, place)));
        let in_order = members.sorted_by_key(|(record, _)| (&record.origin.run, record.index));
        let runs = ordered_groups(in_order, |(record, _)| &record.origin.run);
        let shared = runs
            .iter()
            .map(|run| run.iter().map(|&(_, place)| place).unique().collect_vec())
            .filter(|run| run.len() > 1)
            .collect_vec();
        let rivals = if shared.is_empty() { vec![places] } else { shared };
        let against_base = |rivals: Vec<usize>| {
            let first = rivals.iter().copied().find(|&place| is_base(place)).unwrap_or(rivals[0]);
            rivals.into_iter().filter(move |&place| place != first).map(move |place| (first, place))
        };
        for (first, second) in
            rivals.into_iter().flat_map(against_base).unique_by(|&(a, b)| (a.min(b), a.max(b)))
        {
            used.extend([first, second]);
            pairs.push(in_shared_runs(&groups[first], &groups[second]));
        }
    }
    Ok((pairs, unused(&groups, &used, "has no other driver beside it").collect()))
}

/// Rounds pair up only within a run, so if there are such runs, the others are left out.
fn in_shared_runs<'a>(base: &Group<'a>, new: &Group<'a>) -> (Group<'a>, Group<'a>) {
    let shared = &base.runs() & &new.runs();
    let keep =
        |group| subset(group, |record| shared.is_empty() || shared.contains(record.origin.run.as_str()));
    (keep(base), keep(new))
}

/// Identical cards in one machine stay apart, so that one bad card shows.
pub fn card_by_card<'a>((base, new): (Group<'a>, Group<'a>)) -> Vec<(Group<'a>, Group<'a>)> {
    let cards = |group: &Group| {
        group.records.iter().map(|record| record.identity.ordinal).max().map_or(0, |last| last + 1)
    };
    let count = cards(&base).min(cards(&new));
    if count == 1 && cards(&base) == cards(&new)
        || base.runners().len() > 1
        || base.runners() != new.runners()
    {
        return vec![(base, new)];
    }
    let card = |group: &Group<'a>, ordinal| Group {
        label: format!("{}, card {ordinal}", group.label),
        ..subset(group, |record| record.identity.ordinal == ordinal)
    };
    let pairs = (0..count)
        .map(|ordinal| (card(&base, ordinal), card(&new, ordinal)))
        .filter(|(base, new)| !base.records.is_empty() && !new.records.is_empty())
        .collect_vec();
    if pairs.is_empty() { vec![(base, new)] } else { pairs }
}

/// A line on each device that a runner had on the base side, and no longer has on the new side.
pub fn vanished(base: &[Record], new: &[Record], pairs: &[(Group, Group)]) -> Vec<String> {
    let replaced: HashSet<_> = pairs
        .iter()
        .map(|(base, new)| (base.identity(), new.identity()))
        .filter(|(base, new)| base.hardware == new.hardware && base.platform != new.platform)
        .map(|(base, _)| (&base.hardware, &base.platform))
        .collect();
    let unselected: HashSet<_> = new
        .iter()
        .flat_map(|record| {
            record.origin.unselected.split(" | ").map(|hardware| (record.origin.runner_key(), hardware))
        })
        .collect();
    let new_runners: HashSet<_> = new.iter().map(|record| record.origin.runner_key()).collect();
    let after = most_at_once(new);
    let lines = most_at_once(base).into_iter().filter_map(|(key @ (runner, hardware, platform), before)| {
        let excused = !new_runners.contains(&runner)
            || unselected.contains(&(runner, hardware))
            || replaced.contains(&(hardware, platform));
        let remaining = after.get(&key).map_or(&[][..], Vec::as_slice);
        let gone = before
            .iter()
            .rfind(|old| remaining.iter().all(|kept| kept.identity != old.identity))
            .filter(|_| !excused && remaining.len() < before.len())?;
        Some(format!(
            "{} under {} vanished from runner {}",
            gone.identity.device_label(),
            gone.identity.driver_label(),
            runner.0
        ))
    });
    lines.sorted().collect()
}

type Slot<'a> = ((&'a str, &'a str), &'a String, &'a String);

/// For each runner, hardware and platform, the devices of the run that had the most.
fn most_at_once(records: &[Record]) -> HashMap<Slot<'_>, Vec<&Record>> {
    fn slot(record: &Record) -> Slot<'_> {
        (record.origin.runner_key(), &record.identity.hardware, &record.identity.platform)
    }
    let per_run = ordered_groups(records, |record| (&record.origin.run, slot(record)));
    per_run
        .into_iter()
        .into_grouping_map_by(|devices| slot(devices[0]))
        .max_by_key(|_, devices| devices.len())
}

fn subset<'a>(group: &Group<'a>, keep: impl Fn(&Record) -> bool) -> Group<'a> {
    Group {
        label: group.label.clone(),
        records: group.records.iter().copied().filter(|record| keep(record)).collect(),
    }
}

fn unused(groups: &[Group], used: &HashSet<usize>, why: &str) -> impl Iterator<Item = String> {
    groups
        .iter()
        .enumerate()
        .filter(move |(place, _)| !used.contains(place))
        .map(move |(_, group)| format!("{} {why}", group.title()))
}
