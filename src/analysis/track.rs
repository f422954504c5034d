//! Sorts records into tracks: the runs of one card, set up in one way, in the order of time.
//!
//! A driver's version or a tag may change along a track, as with nightly builds. Where two of its
//! values are measured side by side or in turns, each gets a track of its own.

use itertools::Itertools;

use super::{Observation, ordered_groups};
use crate::device::{Identity, Kind};
use crate::results::Record;
use crate::results::lists::settings;

/// A card, a set-up or a row counts until its runner has been measured on this many days without it.
pub const DAYS: usize = 3;

/// The runs of one card.
#[derive(Clone, Debug)]
pub struct Track<'a> {
    /// Its records, oldest first. There is at least one.
    pub records: Vec<&'a Record>,
    /// What all of them have, and the card's other tracks do not.
    pub qualifiers: Vec<String>,
    /// The days on which its runner was measured.
    pub days: Vec<&'a str>,
}

/// Something that may differ between the records of one card.
type Aspect<'a> = Box<dyn Fn(&Record) -> String + 'a>;

impl<'a> Track<'a> {
    /// The tracks of `records`, which are oldest first.
    pub fn all(records: &'a [Record]) -> Vec<Self> {
        let mut tracks = Vec::new();
        for runner in ordered_groups(records, |record| &record.origin.runner) {
            let days = days(runner.iter().copied());
            let card = |Record { identity, .. }: &'a Record| {
                (lasting_name(identity), &identity.platform, identity.ordinal)
            };
            for records in ordered_groups(runner, card) {
                let aspects = aspects(&records);
                let whole = Self { records, qualifiers: Vec::new(), days: days.clone() };
                tracks.extend(aspects.iter().fold(vec![whole], |tracks, aspect| {
                    tracks.into_iter().flat_map(|track| track.split(aspect)).collect()
                }));
            }
        }
        tracks
    }

    /// Whether a record is from one of the runner's last days.
    pub fn is_recent(&self, record: &Record) -> bool {
        self.days.iter().rev().take(DAYS).contains(&record.origin.day())
    }

    pub fn is_current(&self) -> bool {
        self.is_recent(self.latest())
    }

    pub fn latest(&self) -> &'a Record {
        self.records[self.records.len() - 1]
    }

    /// What it has in common with the other tracks of its card, under any driver.
    pub fn card_key(&self) -> (&'a str, &'a str, u32) {
        let Record { identity, origin, .. } = self.latest();
        (lasting_name(identity), &origin.runner, identity.ordinal)
    }

    /// The card, its hardware and its driver in one line, as they were in one of its records.
    pub fn title_in(&self, record: &Record) -> String {
        let title = record.title();
        let is_new = |qualifier: &&String| !title.split(" · ").skip(1).any(|name| name.ends_with(*qualifier));
        [&title].into_iter().chain(self.qualifiers.iter().filter(is_new)).join(" · ")
    }

    /// The observations of each benchmark that say something about the card, a series per revision
    /// and per version of a user's kernel.
    pub fn series(&self) -> Vec<Vec<Observation<'a>>> {
        let all = self.records.iter().flat_map(|record| Observation::informative(record));
        ordered_groups(all, |observation| observation.row.meaning())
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
            qualifiers: self.qualifiers.iter().chain(key(indices[0])).cloned().collect(),
            records: indices.into_iter().map(|index| self.records[index]).collect(),
            days: self.days.clone(),
        };
        ordered_groups(0..values.len(), key).into_iter().map(track).collect()
    }
}

/// The days on which some records were made, which are oldest first.
pub fn days<'a>(records: impl IntoIterator<Item = &'a Record>) -> Vec<&'a str> {
    records.into_iter().map(|record| record.origin.day()).dedup().collect()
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
    use crate::results::testing::record;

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
    fn builds_that_take_turns_have_a_track_each() {
        let run = |night: usize, build: &str| {
            tagged(format!("{night}{build}"), &[("at", night.to_string()), ("build", build.into())])
        };
        assert_eq!(lengths(|night| vec![run(night, "debug"), run(night, "release")]), [20, 20]);

        let side = |night: usize, driver: &str| record(&night.to_string(), "a", driver, Vec::new());
        assert_eq!(lengths(|night| vec![side(night, "base"), side(night, &night.to_string())]), [20, 20]);
    }
}
