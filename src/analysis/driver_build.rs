//! Sorts records by hardware and by the build of the driver.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use itertools::Itertools;

use super::{Observation, RunnerKey, ordered_groups};
use crate::device::{Identity, Kind};
use crate::measure::Status;
use crate::results::Record;
use crate::results::lists::pairs;

/// All records of one build of a driver on one kind of hardware.
#[derive(Clone, Debug)]
pub struct DriverBuild<'a> {
    /// The driver, with whatever tells it from similar builds.
    pub label: String,
    /// The records, oldest first. There is at least one.
    pub records: Vec<&'a Record>,
}

impl<'a> DriverBuild<'a> {
    /// The builds in `records`, in the order of their first records.
    pub fn of(records: &'a [Record]) -> Vec<Self> {
        Self::beside(records, &[])
    }

    /// The same, with labels that also name the variables which the `others` do not share.
    pub fn beside(records: &'a [Record], others: &[Record]) -> Vec<Self> {
        let groups = ordered_groups(records, |record| (&record.identity.hardware, Self::key(record)));
        let builds = groups.iter().map(|records| records[0]);
        let by_hardware = builds.clone().chain(others).into_group_map_by(|build| &build.identity.hardware);
        let by_version =
            builds.into_group_map_by(|build| (&build.identity.hardware, build.identity.driver_label()));
        let shared: HashMap<_, _> =
            by_hardware.iter().map(|(&hardware, builds)| (hardware, shared_variables(builds))).collect();
        let distinctions: HashMap<_, _> =
            by_version.iter().map(|(version, builds)| (version, Distinctions::among(builds))).collect();
        let build = |records: &Vec<&'a Record>| {
            let identity = &records[0].identity;
            let distinctions = distinctions[&(&identity.hardware, identity.driver_label())];
            Self {
                label: label(records[0], distinctions, &shared[&identity.hardware]),
                records: records.clone(),
            }
        };
        groups.iter().map(build).collect()
    }

    /// What tells two builds apart. One CPU driver can offer the processor as several devices.
    pub(super) fn key(record: &Record) -> impl Hash + Eq {
        let Identity { platform, driver, icd, device, kind, .. } = &record.identity;
        let side = (record.side_name(), &record.side.options, &record.side.variables);
        (platform, driver, icd, &record.origin.tags, side, (*kind == Kind::Cpu).then_some(device))
    }

    pub fn identity(&self) -> &'a Identity {
        &self.records[0].identity
    }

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

    pub fn runners(&self) -> BTreeSet<RunnerKey<'a>> {
        self.records.iter().map(|record| record.origin.runner_key()).collect()
    }

    pub fn runs(&self) -> BTreeSet<&'a str> {
        self.records.iter().map(|record| record.origin.run.as_str()).collect()
    }

    /// The same build with only some of its records, if any are left.
    pub fn only(&self, keep: impl Fn(&Record) -> bool) -> Option<Self> {
        let records = self.records.iter().copied().filter(|record| keep(record)).collect_vec();
        (!records.is_empty()).then(|| Self { label: self.label.clone(), records })
    }

    /// The observations of each benchmark. Rows that an interrupted run never reached say nothing.
    pub fn benchmarks(&self) -> Vec<Vec<Observation<'a>>> {
        let all = self.records.iter().flat_map(|record| Observation::all(record));
        ordered_groups(
            all.filter(|observation| {
                observation.record.origin.complete || observation.row.status != Status::NotRun
            }),
            |observation| &observation.row.benchmark,
        )
    }
}

/// Which names tell apart the builds that report one version of a driver.
#[derive(Clone, Copy)]
struct Distinctions {
    icd: bool,
    device: bool,
}

impl Distinctions {
    fn among(builds: &[&Record]) -> Self {
        let sides_tell = builds.iter().map(|build| build.side_name()).all_unique();
        Self {
            icd: !sides_tell && !builds.iter().map(|build| &build.identity.icd).all_equal(),
            device: !builds.iter().map(|build| &build.identity.device).all_equal(),
        }
    }
}

/// The variables that all these builds have, with the same value.
fn shared_variables(builds: &[&Record]) -> Vec<(String, String)> {
    let everywhere = |variable: &&_| builds.iter().all(|build| build.side.variables.contains(variable));
    builds[0].side.variables.iter().filter(everywhere).cloned().collect()
}

/// The driver, followed by whatever sets this build apart: `PoCL 3.1 (fast, -cl-mad-enable)`.
fn label(build: &Record, distinctions: Distinctions, shared_variables: &[(String, String)]) -> String {
    let Record { identity, origin, side, .. } = build;
    let own_variables = side.variables.iter().filter(|variable| !shared_variables.contains(variable));
    let details = [
        build.side_name(),
        if distinctions.icd { &identity.icd } else { "" },
        if distinctions.device { &identity.device } else { "" },
        &side.options,
        &pairs(own_variables.cloned()),
        &pairs(origin.tags.iter().cloned()),
    ];
    match details.iter().filter(|detail| !detail.is_empty()).join(", ").as_str() {
        "" => identity.driver_label(),
        details => format!("{} ({details})", identity.driver_label()),
    }
}
