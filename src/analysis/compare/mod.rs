//! Compares drivers, with verdicts that can gate a merge. `docs/comparing.md` has the rules.

mod design;
mod judge;
mod pairing;
#[cfg(test)]
mod tests;
mod vanished;

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

pub use design::Design;
pub use judge::{Judged, Verdict};

use super::{Allowance, Group, Observation};
use crate::results::Record;
use crate::stats::ALPHA;
use crate::suite::Filter;

/// What is compared, and how strictly.
#[derive(Clone, Debug)]
pub struct Options {
    /// Changes below this share do not matter.
    pub threshold: f64,
    /// The allowance between two runs on one runner.
    pub drift: Allowance,
    /// The allowance between two runners.
    pub runner: Allowance,
    /// If there are any, only benchmarks that one of these names are compared.
    pub only: Vec<Filter>,
    /// Benchmarks that one of these names are not.
    pub ignore: Vec<Filter>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threshold: 0.05,
            drift: Allowance::DRIFT,
            runner: Allowance::RUNNER,
            only: Vec::new(),
            ignore: Vec::new(),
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
    /// The build that is compared against.
    pub base: Group<'a>,
    /// The build under test.
    pub new: Group<'a>,
    /// How they were measured, which decides the method.
    pub design: Design,
    /// The benchmarks that both sides ran.
    pub rows: Vec<Judged>,
    /// Those that only the base ran.
    pub unselected: Vec<String>,
}

/// What a gate makes of a comparison.
#[derive(Clone, Debug, PartialEq)]
pub enum Gate {
    /// Nothing got worse.
    Pass,
    /// A row is slower or broken, or a device vanished.
    Regression,
    /// It cannot tell, for this reason.
    Blind(String),
}

/// The whole answer.
#[derive(Clone, Debug)]
pub struct Comparison<'a> {
    /// The builds that were compared.
    pub pairs: Vec<Pair<'a>>,
    /// Devices and drivers that the new side has lost.
    pub vanished: Vec<String>,
    /// Builds with nothing to compare them with.
    pub unmatched: Vec<String>,
    /// Runs on the new side that did not reach their end.
    pub incomplete: Vec<String>,
    /// How many rows share the 5% chance of a false alarm.
    pub family_size: usize,
    /// The options that it was made with.
    pub options: Options,
}

impl<'a> Comparison<'a> {
    /// Compares two sets of runs.
    pub fn between(base: &'a [Record], new: &'a [Record], options: &Options) -> Self {
        let (pairs, unmatched) = pairing::across(Group::of(base), Group::of(new));
        Self { vanished: vanished::across(base, new, &pairs), ..Self::judge(pairs, unmatched, options) }
            .with_incomplete(new)
    }

    /// Compares the builds within one set of runs: each with the first, or with the one that `base`
    /// names. It fails, with the choices, if `base` names none.
    pub fn within(records: &'a [Record], base: Option<&str>, options: &Options) -> Result<Self, String> {
        let (pairs, unmatched) = pairing::within(Group::of(records), base)?;
        Ok(Self { vanished: vanished::within(records, &pairs), ..Self::judge(pairs, unmatched, options) }
            .with_incomplete(records))
    }

    fn judge(pairs: Vec<(Group<'a>, Group<'a>)>, unmatched: Vec<String>, options: &Options) -> Self {
        let pairs = pairs
            .into_iter()
            .flat_map(pairing::card_by_card)
            .map(|(base, new)| (line_up(&base, &new, options), base, new))
            .collect_vec();
        let has_value = |side: &[Observation]| side.iter().any(|seen| seen.measured().is_some());
        let family_size = pairs
            .iter()
            .flat_map(|(sides, ..)| sides)
            .filter(|(base, new)| has_value(base) && has_value(new))
            .count();
        // Bonferroni's correction, which holds however the rows depend on each other.
        let alpha = ALPHA / family_size.max(1) as f64;
        let pair = |(sides, base, new): (Vec<Sides>, _, _)| {
            let design = Design::of(&base, &new);
            let (unselected, shared): (Vec<_>, Vec<_>) =
                sides.into_iter().partition(|(_, new)| new.is_empty());
            let mut rows =
                shared.iter().map(|(base, new)| judge::row(base, new, design, alpha, options)).collect_vec();
            judge::calm_lone_points(&mut rows);
            Pair {
                base,
                new,
                design,
                rows,
                unselected: unselected.iter().map(|(base, _)| base[0].row.benchmark.clone()).collect(),
            }
        };
        Self {
            pairs: pairs.into_iter().map(pair).collect(),
            vanished: Vec::new(),
            unmatched,
            incomplete: Vec::new(),
            family_size,
            options: options.clone(),
        }
    }

    fn with_incomplete(self, new: &[Record]) -> Self {
        let runs =
            new.iter().filter(|record| !record.origin.complete).map(|record| record.origin.run.clone());
        Self { incomplete: runs.unique().collect(), ..self }
    }

    /// The rows of all pairs.
    pub fn rows(&self) -> impl Iterator<Item = &Judged> {
        self.pairs.iter().flat_map(|pair| &pair.rows)
    }

    /// Whether a merge may go ahead.
    pub fn gate(&self) -> Gate {
        if !self.vanished.is_empty() || self.rows().any(|row| row.verdict.is_regression()) {
            return Gate::Regression;
        }
        let blind = |reason: &str| Gate::Blind(reason.to_owned());
        if !self.incomplete.is_empty() {
            Gate::Blind(format!("run {} is incomplete", self.incomplete.join(", ")))
        } else if self.rows().any(|row| row.interval.is_some()) {
            Gate::Pass
        } else if self.pairs.iter().all(|pair| pair.design == Design::OtherHardware) {
            blind("the sides have no hardware in common (if they do, name it with --same-hardware)")
        } else if self.rows().any(|row| row.verdict == Verdict::Inconclusive) {
            blind(judge::TOO_FEW_ROUNDS)
        } else {
            blind("no benchmark has comparable values on both sides")
        }
    }
}

/// Keeps a run that is on both sides from meeting itself: it leaves the side that has others.
pub fn separate(base: &mut Vec<Record>, new: &mut Vec<Record>) {
    fn drop_shared(side: &mut Vec<Record>, other: &[Record]) {
        let shared: HashSet<_> = other.iter().map(|record| &record.origin.run).collect();
        if side.iter().any(|record| !shared.contains(&record.origin.run)) {
            side.retain(|record| !shared.contains(&record.origin.run));
        }
    }
    drop_shared(base, new);
    drop_shared(new, base);
}

/// One benchmark's observations on the base side and on the new side.
type Sides<'a> = (Vec<Observation<'a>>, Vec<Observation<'a>>);

fn line_up<'a>(base: &Group<'a>, new: &Group<'a>, options: &Options) -> Vec<Sides<'a>> {
    let id = |side: &[Observation<'a>]| side[0].row.benchmark.as_str();
    let mut new: HashMap<_, _> = new.benchmarks().into_iter().map(|side| (id(&side), side)).collect();
    let included = base.benchmarks().into_iter().filter(|side| options.includes(id(side)));
    included
        .map(|base| (new.remove(id(&base)).unwrap_or_default(), base))
        .map(|(new, base)| (base, new))
        .collect()
}
