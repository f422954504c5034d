//! Sorts records by hardware and by the build of the driver.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use itertools::Itertools;

use crate::device::{Identity, Kind};
use crate::measure::Status;
use crate::results::{Measured, Record, Row};

/// One row, with the record that it is in.
#[derive(Clone, Copy, Debug)]
pub struct Observation<'a> {
    /// The device and the run.
    pub record: &'a Record,
    /// The row.
    pub row: &'a Row,
}

impl<'a> Observation<'a> {
    /// The value, if there is one.
    pub fn measured(self) -> Option<&'a Measured> {
        self.row.measured.as_ref()
    }
}

/// All records of one build of a driver on one kind of hardware.
#[derive(Clone, Debug)]
pub struct Group<'a> {
    /// The driver, with whatever tells it from similar builds.
    pub label: String,
    /// The records, oldest first. There is at least one.
    pub records: Vec<&'a Record>,
}

impl<'a> Group<'a> {
    /// The groups of `records`, in the order of their first records.
    pub fn of(records: &'a [Record]) -> Vec<Self> {
        let groups = ordered_groups(records, |record| (&record.identity.hardware, Self::build(record)));
        let builds = groups
            .iter()
            .map(|records| &records[0].identity)
            .into_group_map_by(|identity| (&identity.hardware, identity.driver_label()));
        let differ = |siblings: Vec<&Identity>| {
            [
                siblings.iter().map(|each| &each.icd).all_equal(),
                siblings.iter().map(|each| &each.device).all_equal(),
            ]
            .map(|same| !same)
        };
        let telling: HashMap<_, _> =
            builds.into_iter().map(|(driver, siblings)| (driver, differ(siblings))).collect();
        let label = |Record { identity, origin, .. }: &Record| {
            let [icd, device] = telling[&(&identity.hardware, identity.driver_label())];
            let details =
                [icd.then_some(&identity.icd), device.then_some(&identity.device), Some(&origin.tags)];
            let details = details.into_iter().flatten().filter(|detail| !detail.is_empty()).join(", ");
            if details.is_empty() {
                identity.driver_label()
            } else {
                format!("{} ({details})", identity.driver_label())
            }
        };
        groups.iter().map(|records| Self { label: label(records[0]), records: records.clone() }).collect()
    }

    /// What tells two builds apart. One CPU driver can offer the processor as several devices.
    fn build(record: &Record) -> [&str; 5] {
        let Identity { platform, driver, icd, device, kind, .. } = &record.identity;
        [platform, driver, icd, &record.origin.tags, if *kind == Kind::Cpu { device } else { "" }]
    }

    /// The names that its records share.
    pub fn identity(&self) -> &'a Identity {
        &self.records[0].identity
    }

    /// Its most recent record.
    pub fn latest(&self) -> &'a Record {
        self.records[self.records.len() - 1]
    }

    /// The hardware and the driver in one line.
    pub fn title(&self) -> String {
        format!("{} · {}", self.identity().hardware, self.label)
    }

    /// The hardware and the family of the driver: what stays the same through an upgrade.
    pub fn lineage(&self) -> String {
        format!("{} · {}", self.identity().hardware, self.identity().platform)
    }

    /// Its distinct runners.
    pub fn runners(&self) -> BTreeSet<(&'a str, &'a str)> {
        self.records.iter().map(|record| record.origin.runner_key()).collect()
    }

    /// Its distinct runs.
    pub fn runs(&self) -> BTreeSet<&'a str> {
        self.records.iter().map(|record| record.origin.run.as_str()).collect()
    }

    /// The observations of each benchmark. Rows that an interrupted run never reached say nothing.
    pub fn benchmarks(&self) -> Vec<Vec<Observation<'a>>> {
        let all = self
            .records
            .iter()
            .flat_map(|&record| record.rows.iter().map(move |row| Observation { record, row }));
        ordered_groups(
            all.filter(|seen| seen.record.origin.complete || seen.row.status != Status::NotRun),
            |seen| &seen.row.benchmark,
        )
    }
}

/// Groups items by a key, in the order in which the keys first appear.
pub(super) fn ordered_groups<T: Copy, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(T) -> K,
) -> Vec<Vec<T>> {
    let (mut places, mut groups) = (HashMap::new(), Vec::<Vec<T>>::new());
    for item in items {
        let place = *places.entry(key(item)).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(item);
    }
    groups
}

/// Gives the devices that `second` names the hardware of those that `first` names. Each is a whole
/// name, or part of the name of one kind of hardware or of its devices.
pub fn declare_same_hardware<'a>(
    identities: impl IntoIterator<Item = &'a mut Identity>,
    first: &str,
    second: &str,
) -> Result<(), String> {
    let mut identities = identities.into_iter().collect_vec();
    let find = |text: &str| {
        let hardware = |matches: &dyn Fn(&str) -> bool| {
            identities
                .iter()
                .filter(|known| matches(&known.hardware) || matches(&known.device))
                .map(|known| known.hardware.clone())
                .unique()
                .exactly_one()
                .ok()
        };
        hardware(&|name| name == text)
            .or_else(|| hardware(&|name| name.to_lowercase().contains(&text.to_lowercase())))
            .ok_or_else(|| {
                format!(
                    "'{text}' does not name exactly one of: {}",
                    identities.iter().map(|known| &known.hardware).unique().join("; ")
                )
            })
    };
    let (kept, renamed) = (find(first)?, find(second)?);
    identities
        .iter_mut()
        .filter(|known| known.hardware == renamed)
        .for_each(|known| known.hardware = kept.clone());
    Ok(())
}
