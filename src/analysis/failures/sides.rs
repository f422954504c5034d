//! The rule for `compare`, as far as it goes beyond the rows that both sides of a pair have.

use std::collections::HashSet;

use itertools::{Itertools, chain};

use super::devices::{lost_sides, missing, slot};
use super::{Finding, Subject, rows, unjudged};
use crate::analysis::{Observation, ordered_groups};
use crate::results::{Accepted, Record, Row};

/// What is wrong with the runs of `tested`, and with those of its rows that are in no pair.
pub fn findings<'a>(
    base: &[&'a Record],
    tested: &[&'a Record],
    unpaired: Vec<Observation<'a>>,
    accepted: &Accepted,
) -> Vec<Finding<'a>> {
    let key = |Observation { record: Record { identity, .. }, row }: Observation<'a>| {
        (&identity.hardware, &identity.platform, &row.benchmark)
    };
    let earlier = base.iter().filter(|_| !unpaired.is_empty()).flat_map(|record| Observation::all(record));
    let earlier = earlier.into_group_map_by(|&run| key(run));
    let judge =
        |runs: Vec<_>| rows::against(earlier.get(&key(runs[0])).map_or(&[], Vec::as_slice), &runs, accepted);
    let open = tested.iter().filter_map(|record| unjudged(record, accepted));
    ordered_groups(unpaired, key)
        .into_iter()
        .flat_map(judge)
        .chain(open.unique_by(|it| it.what.clone()))
        .collect()
}

pub fn lost<'a>(records: &'a [Record], accepted: &Accepted) -> impl Iterator<Item = Finding<'a>> {
    records.iter().unique_by(|record| &record.origin.run).flat_map(|record| lost_sides(record, accepted))
}

/// The devices that a runner of NEW has lost, and those that NEW lacks wherever it ran.
pub fn missing_between<'a>(base: &'a [Record], new: &[Record], accepted: &Accepted) -> Vec<Finding<'a>> {
    let missing = |base: &[&'a Record], new: &[&Record]| missing(base, new, ["BASE", "NEW"], accepted);
    let runners = new.iter().into_group_map_by(|record| record.origin.runner_key());
    let on_runner = |base: Vec<&'a Record>| Some(missing(&base, runners.get(&base[0].origin.runner_key())?));
    let by_runner = ordered_groups(base, |record| record.origin.runner_key());
    let lost = by_runner.into_iter().filter_map(on_runner).flatten().collect_vec();
    let named: HashSet<_> = lost.iter().map(|finding| slot(finding.record)).collect();
    let anywhere = missing(&base.iter().collect_vec(), &new.iter().collect_vec());
    chain!(lost, anywhere.into_iter().filter(|finding| !named.contains(&slot(finding.record)))).collect()
}

/// The devices that one side of a run lacks, although an `earlier` side has them.
pub fn missing_beside<'a>(
    earlier: &[Vec<&'a Record>],
    side: &[&Record],
    accepted: &Accepted,
) -> Vec<Finding<'a>> {
    // Drivers of different vendors need not share devices, nor two installed ones that serve other cards.
    let is_named = !side[0].side.name.is_empty();
    let should_share = |base: &&Vec<&Record>| {
        let mut pairs = base.iter().cartesian_product(side).map(|(a, b)| (&a.identity, &b.identity));
        pairs.any(|(a, b)| {
            a.platform == b.platform && (is_named || a.hardware == b.hardware || a.device == b.device)
        })
    };
    earlier.iter().find(should_share).map_or_default(|base| missing(base, side, ["", ""], accepted))
}

/// Two sides of a run that were meant to be two drivers, and are one.
pub fn one_library<'a>(base: &Record, new: &'a Record, accepted: &Accepted) -> Option<Finding<'a>> {
    fn setup(Record { side, rows, driver_files, .. }: &Record) -> impl PartialEq {
        let kernels = rows.iter().filter_map(Row::fingerprint).collect_vec();
        (&driver_files.loaded, &side.options, &side.variables, kernels)
    }
    let (first, second, library) =
        (&base.driver_files.named, &new.driver_files.named, &new.driver_files.loaded);
    (first != second && !library.is_empty() && setup(base) == setup(new)).then(|| {
        let remedy = "give each library's full path in its file";
        let what = format!("{first} and {second} both load {library}, so one driver ran twice; {remedy}");
        Finding::new(new, Subject::Run, what, accepted)
    })
}
