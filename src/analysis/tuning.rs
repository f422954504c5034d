//! The best variant per benchmark, hardware and driver, and a look-up that falls back by steps.

use std::collections::BTreeMap;

use itertools::Itertools;
use strum::Display;

use super::{Observation, ordered_groups};
use crate::device::{Device, Identity, Kind};
use crate::results::{Measured, Ranking, Record, built_in_rankings};
use crate::stats::geometric_mean;
use crate::suite::Benchmark;

/// The score of a variant that failed or was not tried: bad, but it leaves a geometric mean.
const UNKNOWN_SCORE: f64 = 0.01;

/// How closely an answer fits the device that was asked about, closest first.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord)]
#[strum(serialize_all = "kebab-case")]
pub enum MatchLevel {
    /// This hardware under this driver.
    Exact,
    /// This hardware under another version of the driver.
    Hardware,
    /// This type of device, from the same vendor or under the same family of drivers.
    Family,
    /// Any device.
    Default,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tuning(pub Vec<Ranking>);

impl Tuning {
    /// The table made from the reference runs.
    pub fn built_in() -> Self {
        Self(built_in_rankings())
    }

    /// The table of these runs. Benchmarks with a single variant need no ranking.
    pub fn of(records: &[Record]) -> Self {
        let rows = records.iter().flat_map(Observation::all);
        let searched = rows.filter(|Observation { row, .. }| !row.is_pinned() && row.was_searched());
        let alike = ordered_groups(searched, |Observation { record: Record { identity, .. }, row }| {
            (&row.benchmark, &identity.hardware, &identity.platform, &identity.driver)
        });
        let mut rankings = alike.iter().map(|runs| ranking(runs)).collect_vec();
        rankings.sort_by(|a, b| a.benchmark.cmp(&b.benchmark).then_with(|| a.identity.order(&b.identity)));
        Self(rankings)
    }

    /// The most promising variant that is `offered` on a device, and how closely the answer fits it.
    pub fn look_up(
        &self,
        benchmark: &str,
        device: &Identity,
        offered: impl Fn(&str) -> bool,
    ) -> Option<(String, MatchLevel)> {
        let rankings = self.0.iter().filter(|ranking| {
            ranking.benchmark == benchmark && ranking.scores.iter().any(|(variant, _)| offered(variant))
        });
        let closest = rankings.min_set_by_key(|ranking| match_level(&ranking.identity, device));
        let level = match_level(&closest.first()?.identity, device);
        let scores = match closest[..] {
            [only] => only.scores.clone(),
            _ => combine(closest.iter().map(|ranking| ranking.scores.iter().cloned().collect())),
        };
        scores.into_iter().find(|(variant, _)| offered(variant)).map(|(variant, _)| (variant, level))
    }

    /// The same for the variants that a device's limits allow.
    pub fn advice(&self, benchmark: &Benchmark, device: &Device) -> Option<(String, MatchLevel)> {
        self.look_up(&benchmark.id, &device.identity, |variant| {
            benchmark.plan(variant, &device.limits).is_ok()
        })
    }
}

/// The ranking from some runs of one benchmark, as far as it meant what it does in the last of them.
fn ranking(runs: &[Observation]) -> Ranking {
    let Observation { record, row } = runs[runs.len() - 1];
    let speeds = |measured: &Measured| {
        measured.pilots.iter().map(|(variant, value)| (variant.clone(), row.unit.speed(*value))).collect()
    };
    let current = runs.iter().filter(|run| run.row.meaning() == row.meaning());
    let Identity { hardware, kind, platform, driver, .. } = record.identity.clone();
    Ranking {
        benchmark: row.benchmark.clone(),
        identity: Identity { hardware, kind, platform, driver, ..Identity::default() },
        scores: combine(current.filter_map(|run| run.measured()).map(speeds)),
    }
}

fn match_level(known: &Identity, device: &Identity) -> MatchLevel {
    let vendor = |identity: &Identity| identity.hardware.split([' ', '(']).next().map(str::to_lowercase);
    let same_vendor = device.kind != Kind::Cpu && vendor(known) == vendor(device);
    match (device.has_hardware(&known.hardware), known.platform == device.platform) {
        (true, true) if known.driver == device.driver => MatchLevel::Exact,
        (true, true) => MatchLevel::Hardware,
        (_, same_family) if known.kind == device.kind && (same_family || same_vendor) => MatchLevel::Family,
        _ => MatchLevel::Default,
    }
}

/// Scores from several sets of speeds: the geometric mean of each variant's speed relative to the
/// best of its own set, best first.
fn combine(sets: impl Iterator<Item = BTreeMap<String, f64>>) -> Vec<(String, f64)> {
    let sets = sets.map(|set| (set.values().copied().fold(0.0, f64::max), set)).collect_vec();
    let score = |variant: &String| {
        let relative = sets.iter().map(|(best, set)| set.get(variant).map_or(0.0, |speed| speed / best));
        geometric_mean(relative.map(|speed| speed.max(UNKNOWN_SCORE))).unwrap_or(UNKNOWN_SCORE)
    };
    let variants = sets.iter().flat_map(|(_, set)| set.keys()).unique();
    let mut scores = variants.map(|variant| (variant.clone(), score(variant))).collect_vec();
    scores.sort_by(|a, b| b.1.total_cmp(&a.1));
    // Three decimals are all that a table keeps.
    let rounded = |score: f64| (1000.0 * score / scores[0].1).round() / 1000.0;
    scores.iter().map(|(variant, score)| (variant.clone(), rounded(*score))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::testing::{measured, record};
    use crate::results::tuning_table;

    fn device(hardware: &str, platform: &str, driver: &str) -> Identity {
        Identity {
            hardware: hardware.into(),
            platform: platform.into(),
            driver: driver.into(),
            ..Identity::default()
        }
    }

    fn table() -> Tuning {
        let run = |identity, speeds: [f64; 3]| {
            let mut row = measured("flops/f32", &[1.0]);
            row.measured.as_mut().unwrap().pilots =
                ["a", "b", "c"].map(String::from).into_iter().zip(speeds).collect();
            Record { identity, ..record("run", "runner", "", vec![row]) }
        };
        Tuning::of(&[
            run(device("Big X", "Acme", "1"), [1000.0, 800.0, 100.0]),
            run(device("Small Y", "Other", "1"), [1.0, 9.0, 10.0]),
        ])
    }

    #[test]
    fn look_up_falls_back_level_by_level() {
        let answer = |device| table().look_up("flops/f32", &device, |_| true).unwrap();
        assert_eq!(answer(device("Big X", "Acme", "1")), ("a".into(), MatchLevel::Exact));
        assert_eq!(answer(device("Big X", "Acme", "2")), ("a".into(), MatchLevel::Hardware));
        assert_eq!(answer(device("Tiny Z", "Other", "1")), ("c".into(), MatchLevel::Family));
        assert_eq!(answer(device("Small W", "Third", "1")), ("c".into(), MatchLevel::Family));
        // The default wins on no device, and is good on both.
        assert_eq!(answer(device("Tiny Z", "Third", "1")), ("b".into(), MatchLevel::Default));
    }

    #[test]
    fn the_table_shows_the_margin() {
        let csv = tuning_table(&table().0).csv();
        assert_eq!(csv.lines().nth(1), Some("flops/f32,Big X,gpu,Acme,1,a,25,a=1.000 b=0.800 c=0.100"));
    }
}
