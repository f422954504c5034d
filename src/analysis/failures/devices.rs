//! The devices and the sides that are missing.

use std::collections::HashSet;

use itertools::Itertools;

use super::{Finding, Subject};
use crate::analysis::ordered_groups;
use crate::device::Kind;
use crate::results::{Accepted, Record};

/// Hosted runners change their processors at will, so any processor stands for any other.
fn hardware(record: &Record) -> &str {
    if record.identity.kind == Kind::Cpu { "a processor" } else { &record.identity.hardware }
}

/// A piece of hardware under a family of drivers. An upgrade should leave these as they are.
pub fn slot(record: &Record) -> (&str, &str) {
    (hardware(record), &record.identity.platform)
}

/// The devices of `base` that `tested` lacks, although `--device` did not leave them out. That is certain
/// only on one runner: elsewhere, they may never have been. `names` are what the two are called there.
pub fn missing<'a>(
    base: &[&'a Record],
    tested: &[&Record],
    [base_name, tested_name]: [&str; 2],
    accepted: &Accepted,
) -> Vec<Finding<'a>> {
    let slots: HashSet<_> = base.iter().map(|record| slot(record)).collect();
    let is_one_runner =
        base.iter().map(|it| &it.origin.runner).chain(tested.iter().map(|it| &it.origin.runner)).all_equal();
    let missing = |cards: Vec<&'a Record>| {
        let gone = *cards.iter().max_by_key(|record| record.identity.ordinal)?;
        let mut present =
            tested.iter().copied().filter(|record| hardware(record) == hardware(gone)).collect_vec();
        // If the hardware has none of its old drivers, a new one has taken their place.
        if present.iter().any(|record| slots.contains(&slot(record))) {
            present.retain(|record| slot(record) == slot(gone));
        }
        // Runners may differ in their number of cards, so as many as on the poorest will do.
        let runners = ordered_groups(cards, |record| record.origin.runner_key());
        let (had, has) = (runners.iter().map(|cards| most_at_once(cards)).min()?, most_at_once(&present));
        let (old, runner) = (&gone.identity, &gone.origin.runner);
        if has >= had || tested.iter().any(|record| record.origin.unselected.contains(&old.hardware)) {
            return None;
        }
        let is_renamed = |now: &&&Record| now.identity.device == old.device && !slots.contains(&slot(now));
        let renamed = tested.iter().filter(|now| now.identity.platform == old.platform).find(is_renamed);
        let what = match renamed.filter(|_| is_one_runner) {
            Some(now) => format!(
                "runner {runner} had {}, and now has {} (compare the two with --same-hardware)",
                old.hardware, now.identity.hardware
            ),
            None if is_one_runner => {
                // Within one run, it is the other side's driver that lacks it.
                let other = tested.iter().find(|now| now.identity.platform == old.platform);
                let driver = other.map_or(gone, |now| now).identity.driver_label();
                let side = tested.first().map_or("", |now| &now.side.name);
                let side = if side.is_empty() { String::new() } else { format!(" ({side})") };
                let others =
                    if had - has > 1 { format!(" and {} more", had - has - 1) } else { String::new() };
                format!("{}{others} under {driver}{side} vanished from runner {runner}", old.device_label())
            }
            None => format!(
                "{base_name} has {had} and {tested_name} has {has} of {} under {}",
                old.hardware,
                old.driver_label()
            ),
        };
        let finding = Finding::new(gone, Subject::Cards(had - has), what, accepted);
        Some(Finding { is_certain: is_one_runner && renamed.is_none(), ..finding })
    };
    ordered_groups(base.iter().copied(), slot).into_iter().filter_map(missing).collect()
}

/// The sides that a record's run was to measure, and that gave no device.
pub fn lost_sides<'a>(record: &'a Record, accepted: &Accepted) -> Vec<Finding<'a>> {
    let lost = |side: &'a String| {
        let what = format!("the side {side} gave no device on runner {}", record.origin.runner);
        Finding::new(record, Subject::Side(side), what, accepted)
    };
    record.origin.lost_drivers.iter().map(lost).collect()
}

/// How many identical cards one run had at most.
fn most_at_once(cards: &[&Record]) -> usize {
    let distinct = cards.iter().map(|record| (&record.origin.run, record.identity.ordinal)).unique();
    distinct.counts_by(|(run, _)| run).into_values().max().unwrap_or(0)
}
