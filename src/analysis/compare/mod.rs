//! Compares drivers, with verdicts that can gate a merge. `docs/comparing.md` has the rules.

mod accept;
mod design;
mod failures;
mod gate;
mod interval;
mod judge;
mod overview;
mod pairing;
mod remarks;
mod speed;
#[cfg(test)]
mod tests;
mod vanished;

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

pub use design::Design;
pub use gate::{Gate, Undecidable};
pub use judge::{Doubt, Judged, Verdict};
pub use overview::Overview;
pub use remarks::changes;
pub use vanished::Vanished;

use judge::Judge;
use pairing::{NamedBase, Pairing};

use super::{Allowance, Group, Observation, SelectionError};
use crate::results::{Accepted, Record};
use crate::suite::Filter;

/// What is compared, and how strictly.
#[derive(Clone, Debug)]
pub struct Options {
    /// Changes below this share do not matter.
    pub threshold: f64,
    pub drift: Allowance,
    pub runner: Allowance,
    /// If there are any, only benchmarks that one of these names are compared.
    pub only: Vec<Filter>,
    /// Benchmarks that one of these names are not.
    pub ignore: Vec<Filter>,
    /// Known regressions, and rows with a threshold of their own.
    pub accepted: Accepted,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threshold: 0.05,
            drift: Allowance::DRIFT,
            runner: Allowance::RUNNER,
            only: Vec::new(),
            ignore: Vec::new(),
            accepted: Accepted::default(),
        }
    }
}

impl Options {
    fn includes(&self, id: &str) -> bool {
        let named = |filters: &[Filter]| filters.iter().any(|filter| filter.matches(id));
        (self.only.is_empty() || named(&self.only)) && !named(&self.ignore)
    }
}

/// Two builds, side by side.
#[derive(Clone, Debug)]
pub struct Pair<'a> {
    pub base: Group<'a>,
    pub new: Group<'a>,
    /// How they were measured, which decides the method.
    pub design: Design,
    /// The benchmarks that both sides ran.
    pub rows: Vec<Judged>,
    pub only_in_base: Vec<String>,
    pub only_in_new: Vec<String>,
}

impl<'a> Pair<'a> {
    fn judge(
        base: Group<'a>,
        new: Group<'a>,
        lined_up: Vec<Sides>,
        family_size: usize,
        options: &Options,
    ) -> Self {
        // Runs add pinned variants as they see fit, so one side may well lack them.
        let only_in = |side: &[Observation], other: &[Observation]| {
            side.first()
                .filter(|seen| other.is_empty() && !seen.row.is_pinned())
                .map(|seen| seen.row.benchmark.clone())
        };
        let mut pair = Self {
            design: Design::of(&base, &new),
            rows: Vec::new(),
            only_in_base: lined_up.iter().filter_map(|(base, new)| only_in(base, new)).collect(),
            only_in_new: lined_up.iter().filter_map(|(base, new)| only_in(new, base)).collect(),
            base,
            new,
        };
        let judge = Judge { design: pair.design, device: pair.device(), rows: family_size, options };
        let shared = lined_up.iter().filter(|(base, new)| !base.is_empty() && !new.is_empty());
        pair.rows = shared.map(|(base, new)| judge.row(base, new)).collect();
        judge::calm_lone_points(&mut pair.rows);
        // A variant with a row of its own has a verdict, which says more than its pilots.
        let ids: HashSet<_> = pair.rows.iter().map(|row| row.benchmark.clone()).collect();
        for Judged { benchmark, collapses, .. } in &mut pair.rows {
            collapses.retain(|collapse| !ids.contains(&format!("{benchmark}@{}", collapse.variant)));
        }
        pair
    }

    /// The hardware and both builds in one line.
    pub fn title(&self) -> String {
        match self.design {
            Design::OtherHardware => format!("{} → {}", self.base.title(), self.new.title()),
            _ => format!("{} → {}", self.base.title(), self.new.label),
        }
    }

    /// The names by which an entry of `--accept` can mean this pair.
    fn device(&self) -> String {
        format!("{} · {}", self.new.title(), self.new.identity().device)
    }

    /// The runners whose speeds do not count, because they ran one side only while the others ran both.
    pub fn unpaired_runners(&self) -> Vec<&'a str> {
        if !matches!(self.design, Design::TwoRuns | Design::PairedRunners) {
            return Vec::new();
        }
        (&self.base.runners() ^ &self.new.runners()).into_iter().map(|(name, _)| name).dedup().collect()
    }
}

#[derive(Clone, Debug)]
pub struct Comparison<'a> {
    pub pairs: Vec<Pair<'a>>,
    /// Devices and drivers that the new side has lost.
    pub vanished: Vec<Vanished>,
    /// Builds with nothing to compare them with.
    pub unmatched: Vec<String>,
    /// Runs on the new side that did not reach their end.
    pub incomplete: Vec<String>,
    pub options: Options,
}

impl<'a> Comparison<'a> {
    pub fn between(base: &'a [Record], new: &'a [Record], options: &Options) -> Self {
        let pairing = pairing::across(&Group::beside(base, new), &Group::beside(new, base));
        let vanished = vanished::across(base, new, &pairing.pairs);
        Self::judge(pairing, vanished, new, options)
    }

    /// Compares the builds within one set of runs: each with the first, or with the one that `base`
    /// names. It fails, with the choices, if `base` names none.
    pub fn within(
        records: &'a [Record],
        base: Option<&str>,
        options: &Options,
    ) -> Result<Self, SelectionError> {
        let builds = Group::of(records);
        let base = NamedBase::find(&builds, base)?;
        Ok(Self::judge(pairing::within(&builds, &base), vanished::within(records, &base), records, options))
    }

    fn judge(pairing: Pairing<'a>, vanished: Vec<Vanished>, new: &[Record], options: &Options) -> Self {
        let pairs = pairing.pairs.into_iter().flat_map(pairing::card_by_card).collect_vec();
        let lined_up = pairs.iter().map(|(base, new)| line_up(base, new, options)).collect_vec();
        let has_value = |side: &[Observation]| side.iter().any(|seen| seen.measured().is_some());
        // These rows share the 5% chance of a false alarm.
        let family_size =
            lined_up.iter().flatten().filter(|(base, new)| has_value(base) && has_value(new)).count();
        let judge = |((base, new), lined_up)| Pair::judge(base, new, lined_up, family_size, options);
        let stopped = new.iter().filter(|record| !record.origin.complete);
        Self {
            pairs: pairs.into_iter().zip(lined_up).map(judge).collect(),
            vanished: vanished
                .into_iter()
                .update(|gone| gone.accepted = accept::missing(options, gone))
                .collect(),
            unmatched: pairing.unmatched,
            incomplete: stopped.map(|record| record.origin.run.clone()).unique().collect(),
            options: options.clone(),
        }
    }

    /// The pairs that it leaves out among the builds in `records`, on hardware that has only a few.
    pub fn other_pairs(&self, records: &'a [Record]) -> Vec<Pair<'a>> {
        const FEW: usize = 5;
        let builds = Group::of(records);
        // A label may name a card too, so it cannot tell builds apart.
        let build = |group: &Group<'a>| (&group.identity().hardware, Group::build(group.latest()));
        let known: HashSet<_> = self.pairs.iter().map(|pair| [build(&pair.base), build(&pair.new)]).collect();
        let is_known = |base, new| known.contains(&[build(base), build(new)]);
        let by_hardware = super::ordered_groups(&builds, |build| &build.identity().hardware);
        let pairs = by_hardware
            .iter()
            .filter(|builds| builds.len() <= FEW)
            .flat_map(|builds| builds.iter().array_combinations());
        let others = pairs.filter(|[base, new]| !is_known(base, new) && !is_known(new, base));
        let pairing = Pairing {
            pairs: others.map(|[&base, &new]| (base.clone(), new.clone())).take(FEW * FEW).collect(),
            unmatched: Vec::new(),
        };
        Self::judge(pairing, Vec::new(), records, &self.options).pairs
    }

    pub fn rows(&self) -> impl Iterator<Item = &Judged> {
        self.pairs.iter().flat_map(|pair| &pair.rows)
    }
}

/// The rows of a run in progress whose verdict another round could change, on both of their sides.
/// Each is a record's `index` and a benchmark's id. `threshold` is a share, such as 0.05.
///
/// A run that acts on this must set `Origin::adaptive`, so that verdicts allow for the repeated looks.
pub fn open_rows(records: &[Record], threshold: f64) -> Vec<(usize, String)> {
    let options = Options { threshold, ..Options::default() };
    let comparison = Comparison::within(records, None, &options).expect("no base is named");
    let of_pair = |pair: &Pair| {
        let ids = pair.rows.iter().filter(|row| row.wants_rounds).map(|row| row.benchmark.clone());
        let sides = pair.base.records.iter().chain(&pair.new.records).map(|record| record.index);
        sides.cartesian_product(ids).collect_vec()
    };
    comparison.pairs.iter().flat_map(of_pair).unique().collect()
}

/// Lets `compare runs/ runs/today` compare today's run with the older ones: a run that is on both
/// sides leaves the side that has others. It fails if neither has.
pub fn separate(base: &mut Vec<Record>, new: &mut Vec<Record>) -> Result<(), SelectionError> {
    let runs = |side: &[Record]| side.iter().map(|record| record.origin.run.clone()).collect::<HashSet<_>>();
    let (base_runs, new_runs) = (runs(base), runs(new));
    if base_runs == new_runs {
        return Err(match base_runs.iter().exactly_one() {
            Ok(run) => SelectionError::SameRun(run.clone()),
            Err(_) => SelectionError::SameRuns,
        });
    }
    if base_runs.is_subset(&new_runs) {
        new.retain(|record| !base_runs.contains(&record.origin.run));
    } else {
        base.retain(|record| !new_runs.contains(&record.origin.run));
    }
    Ok(())
}

/// One benchmark's observations on the base side and on the new side. One of them may be empty.
type Sides<'a> = (Vec<Observation<'a>>, Vec<Observation<'a>>);

fn line_up<'a>(base: &Group<'a>, new: &Group<'a>, options: &Options) -> Vec<Sides<'a>> {
    let id = |side: &[Observation<'a>]| side[0].row.benchmark.as_str();
    let (base, new) = (base.benchmarks(), new.benchmarks());
    let ids =
        base.iter().chain(&new).map(|side| id(side)).unique().filter(|id| options.includes(id)).collect_vec();
    let [mut base, mut new] =
        [base, new].map(|side| side.into_iter().map(|seen| (id(&seen), seen)).collect::<HashMap<_, _>>());
    ids.into_iter()
        .map(|id| (base.remove(id).unwrap_or_default(), new.remove(id).unwrap_or_default()))
        .collect()
}
