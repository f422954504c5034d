//! The rule for `history` and `report`. Each card's latest run is under test, and its base is the card's
//! own past and its peers.

use std::collections::HashSet;

use itertools::{Itertools, chain};

use super::devices::{lost_sides, missing, slot};
use super::rows::{Baseline, is_suspect};
use super::{Finding, Subject, misdated, unjudged};
use crate::analysis::history::{History, Series};
use crate::analysis::track::{DAYS, Track, days};
use crate::analysis::{DriverBuild, ordered_groups};
use crate::results::{Accepted, Record};

/// A failure that has come twice within this many runs counts even while it is gone.
const RECENT: usize = 10;
/// It takes this many cards or runners to tell which is the odd one.
pub const FEWEST_PEERS: usize = 3;

/// What is broken or unknown today in `records`, which are oldest first and have this `history`.
pub fn findings<'a>(records: &'a [Record], history: &History<'a>, accepted: &Accepted) -> Vec<Finding<'a>> {
    let runners = ordered_groups(records, |record| &record.origin.runner);
    let runs =
        |records: &Vec<&'a Record>| ordered_groups(records.iter().copied(), |record| &record.origin.run);
    let runners = runners.iter().map(runs).collect_vec();
    let (all_days, tracks) = (days(records), history.cards.iter().map(|card| &card.track));
    let mut findings = runners.iter().flat_map(|runs| of_runner(runs, &all_days, accepted)).collect_vec();
    let is_named: HashSet<_> = findings.iter().map(|finding| &finding.record.origin.runner).collect();
    let poorer = poorer_than_peers(&runners, accepted);
    findings.extend(poorer.into_iter().filter(|finding| !is_named.contains(&finding.record.origin.runner)));
    let open =
        tracks.filter(|track| track.is_current()).filter_map(|track| unjudged(track.latest(), accepted));
    let stopped = history.series().filter_map(|(track, series)| stopped_row(track, series, accepted));
    let is_one_run = records.iter().map(|record| &record.origin.run).all_equal();
    let misdated = misdated(records, accepted).filter(|_| !is_one_run);
    let open = open.unique_by(|finding| finding.what.clone());
    chain!(findings, failing_rows(history, accepted), misdated, open, stopped).collect()
}

/// What `judge` finds in the latest of some `runs` or, if that comes and goes, in the last that had it.
fn current<'a>(runs: &[&'a Record], judge: impl Fn(usize) -> Vec<Finding<'a>>) -> Vec<Finding<'a>> {
    let fails = |index: &usize| !judge(*index).is_empty();
    let recent = runs.len().saturating_sub(RECENT)..runs.len();
    let failed = recent.clone().filter(fails).collect_vec();
    let Some(&last) = failed.last() else { return Vec::new() };
    let comes_and_goes = last - failed[0] >= failed.len();
    if !comes_and_goes && last + 1 < runs.len() {
        return Vec::new();
    }
    let sound = (0..failed[0]).rfind(|index| !fails(index));
    let describe = |finding: &mut Finding<'a>| {
        finding.onset = sound.map(|sound| [runs[sound], runs[sound + 1]]);
        if comes_and_goes {
            finding.what += &format!(", on and off in {} of the last {} runs", failed.len(), recent.len());
        }
    };
    judge(last).into_iter().update(describe).collect()
}

fn failing_rows<'a>(history: &History<'a>, accepted: &Accepted) -> Vec<Finding<'a>> {
    let all = history.series().filter(|(_, series)| series.is_current);
    let peers = ordered_groups(all, |(track, series)| {
        (&track.latest().identity.hardware, DriverBuild::key(track.latest()), series.latest().row.meaning())
    });
    let mut findings = Vec::new();
    for peers in peers {
        let runs = peers.iter().flat_map(|(_, series)| series.runs.iter().copied()).collect_vec();
        if !runs.iter().any(is_suspect) {
            continue;
        }
        // A failure is usual only if it was there from a runner's first day. A lone run is not its own base.
        let firsts = peers.iter().map(|(track, series)| (series.runs[0], track.days[0]));
        let firsts = firsts.filter(|(run, day)| run.record.origin.day() == *day && runs.len() > 1);
        let baseline = Baseline::of(&runs).excusing_only(firsts.map(|(run, _)| run));
        for (track, Series { runs, .. }) in peers {
            let records = runs.iter().map(|run| run.record).collect_vec();
            let found = current(&records, |index| Vec::from_iter(baseline.judge(runs[index], accepted)));
            findings.extend(found.into_iter().map(|finding| Finding { record: track.latest(), ..finding }));
        }
    }
    findings
}

/// The sides and the devices that a runner lacks. Each side is held against its earlier run with the most.
fn of_runner<'a>(runs: &[Vec<&'a Record>], all_days: &[&str], accepted: &Accepted) -> Vec<Finding<'a>> {
    let firsts = |runs: &[Vec<&'a Record>]| runs.iter().map(|run| run[0]).collect_vec();
    let mut findings = current(&firsts(runs), |index| lost_sides(runs[index][0], accepted));
    let lost = &runs[runs.len() - 1][0].origin.lost_drivers;
    let sides = ordered_groups(runs.iter().flatten().copied(), |record| &record.side.name);
    let newest_side = sides[sides.len() - 1][0].origin.order();
    for side in &sides {
        let last @ Record { origin, side: settings, .. } = side[side.len() - 1];
        let is_replaced = newest_side > origin.order();
        if !is_replaced && !lost.contains(&settings.name) && has_stopped(side.iter().copied(), all_days) {
            let side = if settings.name.is_empty() { "" } else { " with the side " };
            let what = format!(
                "runner {} was last measured{side}{} on {}",
                origin.runner,
                settings.name,
                origin.date()
            );
            findings.push(Finding::new(last, Subject::Side(&settings.name), what, accepted));
        }
        let runs = ordered_groups(side.iter().copied(), |record| &record.origin.run);
        let fullest_before = |index: usize| runs[..index].iter().max_by_key(|run| run.len());
        findings.extend(current(&firsts(&runs), |index| {
            fullest_before(index).map_or_default(|base| missing(base, &runs[index], ["", ""], accepted))
        }));
    }
    findings
}

/// The cards that a runner's latest run lacks beside most runners with the same hardware.
fn poorer_than_peers<'a>(runners: &[Vec<Vec<&'a Record>>], accepted: &Accepted) -> Vec<Finding<'a>> {
    let latest = runners.iter().map(|runs| &runs[runs.len() - 1]);
    let alike =
        ordered_groups(latest, |run| run.iter().map(|&card| slot(card)).sorted().dedup().collect_vec());
    let mut findings = Vec::new();
    for mut runs in alike.into_iter().filter(|runs| runs.len() >= FEWEST_PEERS) {
        runs.sort_by_key(|run| run.len());
        let (poorer, others) = runs.split_at((runs.len() - 1) / 2);
        for run in poorer {
            for found in missing(others[0], run, ["a usual runner", &run[0].origin.runner], accepted) {
                let own = run.iter().find(|card| slot(card) == slot(found.record)).expect("they are alike");
                findings.push(Finding::new(own, found.subject, found.what, accepted));
            }
        }
    }
    findings
}

/// A row that is no longer measured, or for which the GPU has been busy ever since.
fn stopped_row<'a>(track: &Track<'a>, series: &Series<'a>, accepted: &Accepted) -> Option<Finding<'a>> {
    let (last, now) = (series.latest(), track.latest());
    let is_lost = !(series.is_current || series.is_replaced || last.row.is_pinned())
        && track.is_current()
        && has_stopped(series.values().map(|(run, _)| run.record), &track.days);
    is_lost.then(|| {
        let what = format!("it was last measured on {}", last.record.origin.date());
        let finding = Finding::new(now, Subject::Row(last.row, None), what, accepted);
        Finding { is_certain: now.row(&last.row.benchmark).is_none(), ..finding }
    })
}

/// Whether something was measured on several of `days` running, and on none of the last as many.
fn has_stopped<'a>(records: impl IntoIterator<Item = &'a Record>, days: &[&str]) -> bool {
    let own: HashSet<_> = records.into_iter().map(|record| record.origin.day()).collect();
    own.len() >= DAYS
        && !days.iter().rev().take(DAYS).any(|day| own.contains(day))
        && days.windows(DAYS).any(|running| running.iter().all(|day| own.contains(day)))
}
