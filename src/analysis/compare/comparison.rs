//! All pairs of builds in some runs, and what is left over.

use std::collections::HashSet;

use itertools::{Itertools, chain};

use super::pairing::{self, Named, Pairing};
use super::{Options, Pair, RowComparison, Verdict};
use crate::analysis::failures::{self, Finding, sides};
use crate::analysis::{DriverBuild, Observation, SelectionError, ordered_groups};
use crate::results::Record;

#[derive(Clone, Debug)]
pub struct Comparison<'a> {
    pub pairs: Vec<Pair<'a>>,
    /// What is broken or unknown outside the rows that both sides have.
    pub findings: Vec<Finding<'a>>,
    /// Builds with nothing to compare them with.
    pub unmatched: Vec<String>,
    pub options: Options,
    /// How many cards share the chance of a false alarm. It does not depend on which pairs were asked for.
    cards: usize,
}

impl<'a> Comparison<'a> {
    pub fn between(base: &'a [Record], new: &'a [Record], options: &Options) -> Self {
        let pairing = pairing::across(&DriverBuild::beside(base, new), &DriverBuild::beside(new, base));
        let mut missing = sides::missing_between(base, new, &options.accepted);
        missing.extend(sides::lost(new, &options.accepted));
        Self::judge(pairing, [base, new].map(|side| side.iter().collect()), missing, cards(new), options)
    }

    /// Compares the builds within one set of runs: each with the first, or those that `new` names with the
    /// one that `base` names. It fails, with the choices, if a name fits none.
    pub fn within(
        records: &'a [Record],
        [base, new]: [Option<&str>; 2],
        options: &Options,
    ) -> Result<Self, SelectionError> {
        let (builds, accepted) = (DriverBuild::of(records), &options.accepted);
        let (base, new) = (Named::find(&builds, "--base", base)?, Named::find(&builds, "--new", new)?);
        let is_asked_for = |record: &Record| new.is_empty() || new.includes(record);
        let mut pairing = pairing::within(&builds, &base);
        pairing.pairs.retain(|(_, new)| is_asked_for(new.latest()));
        // The base is its sides in the runs that it shares with NEW, and all of its other runs.
        let shared: HashSet<_> = pairing.pairs.iter().flat_map(|(_, new)| new.runs()).collect();
        let part = |record: &'a Record| {
            (&record.origin.run, shared.contains(&*record.origin.run).then(|| side_of(record)))
        };
        let bases: HashSet<_> =
            pairing.pairs.iter().flat_map(|(base, _)| &base.records).map(|it| part(it)).collect();
        let is_tested = |record: &'a Record| is_asked_for(record) && !bases.contains(&part(record));
        let (tested, others) = records.iter().partition(|record| is_tested(record));
        let mut findings = Vec::new();
        for run in ordered_groups(records, |record| &record.origin.run) {
            let mut sides = ordered_groups(run, side_of);
            sides.sort_by_key(|side| !base.includes(side[0]));
            let asked_for = sides.iter().positions(|side| side.iter().any(|record| is_asked_for(record)));
            findings
                .extend(asked_for.flat_map(|at| sides::missing_beside(&sides[..at], &sides[at], accepted)));
        }
        // Whoever names both sides does not ask about a third.
        if base.is_empty() || new.is_empty() {
            findings.extend(sides::lost(records, accepted));
        }
        // Between separate runs, the dates decide which is the base.
        if base.is_empty() && pairing.pairs.iter().any(|(base, new)| base.runs() != new.runs()) {
            findings.extend(failures::misdated(records, accepted));
        }
        Ok(Self::judge(pairing, [others, tested], findings, cards(records), options))
    }

    fn judge(
        pairing: Pairing<'a>,
        [base, tested]: [Vec<&'a Record>; 2],
        missing: Vec<Finding<'a>>,
        cards: usize,
        options: &Options,
    ) -> Self {
        let accepted = &options.accepted;
        let pairs = pairing.pairs.into_iter().flat_map(pairing::card_by_card);
        let pairs = pairs.map(|(base, new)| Pair::judge(base, new, cards, options)).collect_vec();
        let paired: HashSet<_> = pairs.iter().flat_map(|pair| &pair.new.records).map(|it| it.key()).collect();
        let alone =
            tested.iter().filter(|it| !paired.contains(&it.key())).flat_map(|it| Observation::all(it));
        let unpaired = alone.chain(pairs.iter().flat_map(Pair::without_base)).collect();
        let mut in_turns = pairs
            .iter()
            .filter(|pair| pair.base.runs() == pair.new.runs())
            .flat_map(|pair| pair.base.records.iter().zip(&pair.new.records));
        let twice = in_turns.find_map(|(base, new)| sides::one_library(base, new, accepted));
        let findings = chain!(twice, missing, sides::findings(&base, &tested, unpaired, accepted)).collect();
        Self { pairs, findings, unmatched: pairing.unmatched, options: options.clone(), cards }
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
        let others = pairs.filter(|[base, new]| !is_known(base, new) && !is_known(new, base)).take(FEW * FEW);
        let others =
            others.map(|[base, new]| pairing::in_shared_runs(base, new)).flat_map(pairing::card_by_card);
        others.map(|(base, new)| Pair::judge(base, new, self.cards, &self.options)).collect()
    }

    pub fn rows(&self) -> impl Iterator<Item = &RowComparison> {
        self.pairs.iter().flat_map(|pair| &pair.rows)
    }
}

fn cards(records: &[Record]) -> usize {
    records.iter().map(|record| (&record.identity.hardware, record.identity.ordinal)).unique().count()
}

/// A side of a run. Without named sides, each installed driver is one.
fn side_of(Record { side, identity, .. }: &Record) -> &str {
    if side.name.is_empty() { &identity.icd } else { &side.name }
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
    let comparison = Comparison::within(records, [None; 2], &options).expect("no base is named");
    let of_pair = |pair: &Pair| {
        let rows = pair.rows.iter().filter(|row| row.verdict == Verdict::Inconclusive);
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
