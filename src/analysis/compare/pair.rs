//! Two builds, compared row by row.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::judge::{self, Judge};
use super::{Design, Options, RowComparison};
use crate::analysis::{DriverBuild, Observation};

#[derive(Clone, Debug)]
pub struct Pair<'a> {
    pub base: DriverBuild<'a>,
    pub new: DriverBuild<'a>,
    /// How they were measured, which decides the method.
    pub design: Design,
    /// The benchmarks that both sides ran.
    pub rows: Vec<RowComparison>,
    pub only_in_base: Vec<String>,
    pub only_in_new: Vec<String>,
}

impl<'a> Pair<'a> {
    /// Its rows share the chance of a false alarm with those of as many `cards`.
    pub(super) fn judge(
        base: DriverBuild<'a>,
        new: DriverBuild<'a>,
        cards: usize,
        options: &Options,
    ) -> Self {
        let lined_up = line_up(&base, &new);
        // Runs add pinned variants as they see fit, so one side may well lack them.
        let only_in = |side: &[Observation], other: &[Observation]| {
            side.first()
                .filter(|observation| other.is_empty() && !observation.row.is_pinned())
                .map(|observation| observation.row.benchmark.clone())
        };
        let mut pair = Self {
            design: Design::of(&base, &new),
            rows: Vec::new(),
            only_in_base: lined_up.iter().filter_map(|(base, new)| only_in(base, new)).collect(),
            only_in_new: lined_up.iter().filter_map(|(base, new)| only_in(new, base)).collect(),
            base,
            new,
        };
        let has_value = |side: &[Observation]| side.iter().any(Observation::has_value);
        let with_values = lined_up.iter().filter(|(base, new)| has_value(base) && has_value(new)).count();
        let judge = Judge { design: pair.design, tests: cards * with_values, options };
        let shared = lined_up.iter().filter(|(base, new)| !base.is_empty() && !new.is_empty());
        pair.rows = shared.map(|(base, new)| judge.row(base, new)).collect();
        judge::demote_isolated_points(&mut pair.rows);
        // A variant with a row of its own has a verdict, which says more than its pilots.
        let ids: HashSet<_> = pair.rows.iter().map(|row| row.benchmark.clone()).collect();
        for RowComparison { benchmark, collapses, .. } in &mut pair.rows {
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

    /// NEW's observations of the rows that BASE lacks.
    pub(super) fn without_base(&self) -> impl Iterator<Item = Observation<'a>> {
        let judged: HashSet<_> = self.rows.iter().map(|row| &row.benchmark).collect();
        let all = self.new.records.iter().flat_map(|record| Observation::all(record));
        all.filter(move |observation| !judged.contains(&observation.row.benchmark))
    }

    /// The runners whose speeds do not count, because they ran one side only while the others ran both.
    pub fn unpaired_runners(&self) -> Vec<&'a str> {
        if !matches!(self.design, Design::TwoRuns | Design::PairedRunners) {
            return Vec::new();
        }
        (&self.base.runners() ^ &self.new.runners()).into_iter().map(|(name, _)| name).dedup().collect()
    }
}

/// One benchmark's observations on the base side and on the new side. One of them may be empty.
type Sides<'a> = (Vec<Observation<'a>>, Vec<Observation<'a>>);

fn line_up<'a>(base: &DriverBuild<'a>, new: &DriverBuild<'a>) -> Vec<Sides<'a>> {
    let id = |side: &[Observation<'a>]| side[0].row.benchmark.as_str();
    let (base, new) = (base.benchmarks(), new.benchmarks());
    let ids = base.iter().chain(&new).map(|side| id(side)).unique().collect_vec();
    let [mut base, mut new] =
        [base, new].map(|side| side.into_iter().map(|all| (id(&all), all)).collect::<HashMap<_, _>>());
    ids.into_iter()
        .map(|id| (base.remove(id).unwrap_or_default(), new.remove(id).unwrap_or_default()))
        .collect()
}
