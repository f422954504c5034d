//! Sorts records into tracks: the runs of one card, set up in one way, in the order of time.
//!
//! A driver's version or a tag may change along a track, as with nightly builds. Where two of its
//! values are measured side by side or in turns, each gets a track of its own.

use itertools::Itertools;
use jiff::SignedDuration;

use super::steps::SHORTEST_LEVEL;
use super::{Observation, ordered_groups};
use crate::device::{Identity, Kind};
use crate::results::Record;
use crate::results::lists::settings;

/// A set-up counts for at least this long after its last run.
const GRACE: SignedDuration = SignedDuration::from_hours(3 * 24);

/// The runs of one card.
#[derive(Clone, Debug)]
pub struct Track<'a> {
    /// Its records, oldest first. There is at least one.
    pub records: Vec<&'a Record>,
    /// What tells it from the card's other tracks.
    pub qualifiers: Vec<String>,
    /// Whether the card has since been measured for a long time without this set-up.
    pub is_retired: bool,
}

/// Something that may differ between the records of one card.
type Aspect<'a> = Box<dyn Fn(&Record) -> String + 'a>;

impl<'a> Track<'a> {
    /// The tracks of `records`, which are oldest first.
    pub fn all(records: &'a [Record]) -> Vec<Self> {
        let cards = ordered_groups(records, |Record { identity, origin, .. }| {
            (lasting_name(identity), &identity.platform, &origin.runner, identity.ordinal)
        });
        let of_card = |records: Vec<&'a Record>| {
            let runs = records.iter().copied().dedup_by(|a, b| a.origin.run == b.origin.run).collect_vec();
            let (aspects, whole) =
                (aspects(&records), Self { records, qualifiers: Vec::new(), is_retired: false });
            let tracks = aspects.iter().fold(vec![whole], |tracks, aspect| {
                tracks.into_iter().flat_map(|track| track.split(aspect)).collect()
            });
            tracks.into_iter().map(move |track| Self { is_retired: track.is_overdue(&runs), ..track })
        };
        cards.into_iter().flat_map(of_card).collect()
    }

    pub fn latest(&self) -> &'a Record {
        self.records[self.records.len() - 1]
    }

    /// What it has in common with the other tracks of its card, under any driver.
    pub fn card_key(&self) -> (&'a str, &'a str, u32) {
        let Record { identity, origin, .. } = self.latest();
        (lasting_name(identity), &origin.runner, identity.ordinal)
    }

    /// The card, its hardware and its latest driver in one line.
    pub fn title(&self) -> String {
        let Record { identity, .. } = self.latest();
        let names = [self.latest().card_name(), identity.hardware.clone(), identity.driver_label()];
        names.iter().chain(&self.qualifiers).filter(|name| !name.is_empty()).unique().join(" · ")
    }

    /// The observations of each benchmark that say something about the card, a series per revision
    /// and per version of a user's kernel.
    pub fn series(&self) -> Vec<Vec<Observation<'a>>> {
        let all = self.records.iter().flat_map(|record| Observation::informative(record));
        let mut series = ordered_groups(all, |observation| observation.row.meaning());
        series.iter_mut().for_each(drop_what_the_host_cut_short);
        series.retain(|runs| !runs.is_empty());
        series
    }

    /// Whether many of the card's `runs` have measured its benchmarks without it, more than in its pauses.
    fn is_overdue(&self, runs: &[&Record]) -> bool {
        let latest = self.latest();
        let runs_until = |record: &Record| runs.partition_point(|run| run.origin.run <= record.origin.run);
        let later = &runs[runs_until(latest)..];
        let times = later.last().and_then(|last| last.origin.started()).zip(latest.origin.started());
        if times.is_none_or(|(now, then)| now.duration_since(then) < GRACE) {
            return false;
        }
        let indices = self.records.iter().map(|record| runs_until(record));
        let longest_pause = indices.tuple_windows().map(|(before, after)| after.abs_diff(before)).max();
        let needed = SHORTEST_LEVEL.max(2 * longest_pause.unwrap_or(0));
        let replaces_it = |run: &&&Record| {
            latest.rows.iter().all(|row| row.is_pinned() || run.row(&row.benchmark).is_some())
        };
        later.iter().filter(replaces_it).take(needed).count() == needed
    }

    fn split(self, aspect: &Aspect) -> Vec<Self> {
        let values = self.records.iter().map(|record| aspect(record)).collect_vec();
        let run = |index: usize| &self.records[index].origin.run;
        let share_a_run =
            (1..values.len()).any(|index| run(index) == run(index - 1) && values[index] != values[index - 1]);
        let counts = values.iter().counts();
        let returns = values.iter().dedup().count() - counts.len();
        if !share_a_run && returns < (values.len() / 4).max(2) {
            return vec![self];
        }
        // Beside a fixed base, a build that has a new name every night is still one track.
        let is_one_off = |&index: &usize| counts[&values[index]] == 1;
        let one_offs_are_one = (0..values.len()).filter(is_one_off).map(run).all_unique();
        let key = |index: usize| (!one_offs_are_one || !is_one_off(&index)).then(|| &values[index]);
        let track = |indices: Vec<usize>| Self {
            qualifiers: self
                .qualifiers
                .iter()
                .chain([&values[indices[indices.len() - 1]]])
                .cloned()
                .collect(),
            records: indices.into_iter().map(|index| self.records[index]).collect(),
            is_retired: false,
        };
        ordered_groups(0..values.len(), key).into_iter().map(track).collect()
    }
}

/// A value that may come from the cache, or a point of a curve without room, says something about the
/// driver only if the host had the memory for the last full value. Where no value is full, all count.
fn drop_what_the_host_cut_short(series: &mut Vec<Observation>) {
    if !series.iter().any(Observation::has_uncached_value) {
        return;
    }
    let mut last_full = None;
    series.retain(|observation| {
        last_full = Some(*observation).filter(Observation::has_uncached_value).or(last_full);
        let is_short = observation.row.is_out_of_reach()
            || (observation.has_value() && !observation.has_uncached_value());
        !is_short || last_full.is_some_and(|full| observation.had_memory_for(full))
    });
}

/// A card that loses compute units is still that card. A machine with other cores is another.
fn lasting_name(identity: &Identity) -> &str {
    if identity.kind == Kind::Cpu { &identity.hardware } else { identity.model() }
}

/// The most lasting come first, so that a side keeps its track when its driver changes.
fn aspects<'a>(records: &[&'a Record]) -> Vec<Aspect<'a>> {
    let mut aspects: Vec<Aspect> = vec![
        Box::new(|record| record.origin.machine.clone()),
        Box::new(|record| record.side.name.clone()),
        Box::new(|record| record.side.options.clone()),
        Box::new(|record| settings(&record.side.variables)),
        Box::new(|record| record.identity.icd.clone()),
        Box::new(|record| record.identity.device.clone()),
        Box::new(|record| record.identity.hardware.clone()),
    ];
    let tags = records.iter().flat_map(|record| &record.origin.tags).map(|(key, value)| (key, value));
    let distinct_values = tags.unique().counts_by(|(key, _)| key);
    // A tag that only one run has cannot take turns with anything.
    let uses = records.iter().flat_map(|record| &record.origin.tags).counts_by(|(key, _)| key);
    let keys = distinct_values.into_iter().filter(|(key, _)| uses[key] > 1);
    for (key, _) in keys.sorted_by_key(|&(key, count)| (count, key)) {
        aspects.push(Box::new(move |record| {
            let tag = record.origin.tags.iter().find(|tag| tag.0 == *key);
            tag.map(|(key, value)| format!("{key}={value}")).unwrap_or_default()
        }));
    }
    aspects.push(Box::new(|record| record.identity.driver.clone()));
    aspects
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::testing::{measured, record};

    fn lengths(nights: impl Fn(usize) -> Vec<Record>) -> Vec<usize> {
        let records = (0..20).flat_map(nights).collect_vec();
        Track::all(&records).iter().map(|track| track.records.len()).collect()
    }

    fn tagged(run: String, tags: &[(&str, String)]) -> Record {
        let mut record = record(&run, "a", "1", Vec::new());
        record.origin.tags = tags.iter().map(|(key, value)| (key.to_string(), value.clone())).collect();
        record
    }

    #[test]
    fn a_track_goes_on_through_new_tags_machines_and_drivers_and_a_rollback() {
        let night = |night: usize| {
            let mut record = tagged(night.to_string(), &[("commit", night.to_string())]);
            record.origin.machine = night.to_string();
            record.identity.driver = if (5..9).contains(&night) { "2" } else { "1" }.into();
            vec![record]
        };
        assert_eq!(lengths(night), [20]);
    }

    #[test]
    fn a_side_retires_after_days_of_runs_that_measure_its_rows_without_it() {
        let retired =
            |records: &[Record]| Track::all(records).iter().filter(|track| track.is_retired).count();
        let run = |hour: usize, build: usize| {
            let id = format!("202701{:02}T{:02}0000Z-1", 1 + hour / 24, hour % 24);
            Record {
                rows: vec![measured("flops/f32", &[1.0])],
                ..tagged(id, &[("build", build.to_string())])
            }
        };
        assert_eq!(retired(&(0..24).map(|day| run(24 * day, day % 8)).collect_vec()), 0, "they take turns");

        let trial = |hours_apart: usize, benchmark| {
            let mut records = [0, 0, 1, 2, 3, 4].map(|number| run(number * hours_apart, 0));
            records[1].side.name = "trial".into();
            records[1].rows = vec![measured(benchmark, &[1.0])];
            retired(&records)
        };
        assert_eq!([trial(24, "flops/f32"), trial(1, "flops/f32"), trial(24, "flops/f64")], [1, 0, 0]);
    }

    #[test]
    fn builds_that_take_turns_have_a_track_each() {
        let run = |night: usize, build: &str| {
            tagged(format!("{night}{build}"), &[("at", night.to_string()), ("build", build.into())])
        };
        assert_eq!(lengths(|night| vec![run(night, "debug"), run(night, "release")]), [20, 20]);

        let side = |night: usize, driver: &str| record(&night.to_string(), "a", driver, Vec::new());
        assert_eq!(lengths(|night| vec![side(night, "base"), side(night, &night.to_string())]), [20, 20]);
    }
}
