//! All pairs of builds in some runs, and what is left over.

use std::collections::HashSet;

use itertools::Itertools;

use super::options::mentions;
use super::pair::line_up;
use super::pairing::{self, NamedBase, Pairing};
use super::{Options, Pair, RowComparison, Uncertainty, Vanished, Verdict, vanished};
use crate::analysis::{DriverBuild, Observation, SelectionError, ordered_groups};
use crate::results::{KnownRegression, MissingDevice, Record};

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
        let pairing = pairing::across(&DriverBuild::beside(base, new), &DriverBuild::beside(new, base));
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
        let builds = DriverBuild::of(records);
        let base = NamedBase::find(&builds, base)?;
        Ok(Self::judge(pairing::within(&builds, &base), vanished::within(records, &base), records, options))
    }

    fn judge(pairing: Pairing<'a>, mut vanished: Vec<Vanished>, new: &[Record], options: &Options) -> Self {
        let pairs = pairing.pairs.into_iter().flat_map(pairing::card_by_card).collect_vec();
        let lined_up = pairs.iter().map(|(base, new)| line_up(base, new, options)).collect_vec();
        let has_value = |side: &[Observation]| side.iter().any(Observation::has_value);
        // These rows share the 5% chance of a false alarm.
        let family_size =
            lined_up.iter().flatten().filter(|(base, new)| has_value(base) && has_value(new)).count();
        let judge = |((base, new), lined_up)| Pair::judge(base, new, lined_up, family_size, options);
        let stopped = new.iter().filter(|record| !record.origin.complete);
        vanished.iter_mut().for_each(|gone| gone.accepted = options.why_missing(&gone.names));
        Self {
            pairs: pairs.into_iter().zip(lined_up).map(judge).collect(),
            vanished,
            unmatched: pairing.unmatched,
            incomplete: stopped.map(|record| record.origin.run.clone()).unique().collect(),
            options: options.clone(),
        }
    }

    /// The pairs that it leaves out among the builds in `records`, on hardware that has only a few.
    pub fn other_pairs(&self, records: &'a [Record]) -> Vec<Pair<'a>> {
        const FEW: usize = 5;
        let builds = DriverBuild::of(records);
        // A label may name a card too, so it cannot tell builds apart.
        let build = |build: &DriverBuild<'a>| (&build.identity().hardware, DriverBuild::key(build.latest()));
        let known: HashSet<_> = self.pairs.iter().map(|pair| [build(&pair.base), build(&pair.new)]).collect();
        let is_known = |base, new| known.contains(&[build(base), build(new)]);
        let by_hardware = ordered_groups(&builds, |build| &build.identity().hardware);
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

    /// A line on each entry of the `--accept` file that did nothing in this comparison.
    pub fn idle_entries(&self) -> Vec<String> {
        let is_fine = |row: &&RowComparison| {
            row.verdict > Verdict::Accepted
                && row.verdict != Verdict::Incomparable
                && row.uncertainty == Uncertainty::None
        };
        let mut lines = Vec::new();
        for KnownRegression { benchmark, device, reason, .. } in &self.options.accepted.regressions {
            let pairs = self.pairs.iter().filter(|pair| mentions(&pair.device(), device));
            let rows = pairs
                .flat_map(|pair| &pair.rows)
                .filter(|row| benchmark.matches(&row.benchmark))
                .collect_vec();
            if rows.iter().all(is_fine) {
                let why =
                    if rows.is_empty() { "names no row that was compared" } else { "is no longer needed" };
                lines.push(format!("The accepted regression of {benchmark} {why} ({reason})"));
            }
        }
        for MissingDevice { device, reason } in &self.options.accepted.missing {
            if !self.vanished.iter().any(|gone| mentions(&gone.names, device)) {
                lines.push(format!("The entry for the missing '{device}' is no longer needed ({reason})"));
            }
        }
        lines
    }

    pub fn rows(&self) -> impl Iterator<Item = &RowComparison> {
        self.pairs.iter().flat_map(|pair| &pair.rows)
    }
}

pub struct OpenRow {
    /// The `index` of its record.
    pub record: usize,
    pub benchmark: String,
    /// About how many rounds in all would settle it. Without an estimate, it is always worth another.
    pub rounds_needed: Option<f64>,
}

/// The rows of a run in progress whose verdict another round could change, on both of their sides.
/// `threshold` is a share, such as 0.05.
///
/// A run that acts on this must set `Origin::adaptive`, so that verdicts allow for the repeated looks.
pub fn open_rows(records: &[Record], threshold: f64) -> Vec<OpenRow> {
    let options = Options { threshold, ..Options::default() };
    let comparison = Comparison::within(records, None, &options).expect("no base is named");
    let of_pair = |pair: &Pair| {
        let rows = pair.rows.iter().filter(|row| row.wants_rounds);
        let records = pair.base.records.iter().chain(&pair.new.records).map(|record| record.index);
        let open = |(record, row): (usize, &RowComparison)| OpenRow {
            record,
            benchmark: row.benchmark.clone(),
            rounds_needed: row.rounds_needed,
        };
        records.cartesian_product(rows).map(open).collect_vec()
    };
    comparison.pairs.iter().flat_map(of_pair).collect()
}
