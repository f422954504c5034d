//! The verdict rules by example.

mod failures;
mod pairing;
mod simulation;

use itertools::Itertools;

use super::*;
use crate::analysis::failures::Gate;
use crate::device::Kind;
use crate::measure::Status;
use crate::results::testing::{failed, measured, record};
use crate::results::{Record, Row};
use crate::suite::Suite;

const BASE: [f64; 5] = [101.0, 98.0, 104.0, 100.0, 95.0];
const NEW: [f64; 5] = [80.0, 79.0, 85.0, 78.0, 77.0];
const STEADY: [f64; 5] = [100.0, 100.1, 99.9, 100.0, 100.05];

fn gpu(run: &str, runner: &str, driver: &str, rows: Vec<Row>) -> Record {
    let mut record = record(run, runner, driver, rows);
    record.identity.kind = Kind::Gpu;
    record
}

fn float(values: &[f64]) -> Vec<Row> {
    vec![measured("flops/f32", values)]
}

fn scaled(factor: f64) -> [f64; 5] {
    STEADY.map(|value| value * factor)
}

fn shrink(row: &mut Row) {
    let measured = row.measured.as_mut().unwrap();
    (measured.working_set, measured.may_fit_cache) = (Some(1), true);
}

/// Two runs on one runner.
fn upgrade(base: Vec<Row>, new: Vec<Row>) -> (Vec<RowComparison>, Gate) {
    let (base, new) = ([gpu("a", "r", "1", base)], [gpu("b", "r", "2", new)]);
    let comparison = Comparison::between(&base, &new, &Options::default());
    (comparison.rows().cloned().collect(), comparison.gate())
}

/// One run in which two drivers take turns.
fn in_turns(base: Vec<Row>, new: Vec<Row>) -> [Record; 2] {
    [gpu("a", "r", "1", base), Record { index: 1, ..gpu("a", "r", "2", new) }]
}

fn first_row(run: &[Record]) -> RowComparison {
    Comparison::within(run, [None; 2], &Options::default()).unwrap().pairs[0].rows[0].clone()
}

fn assert_interval(comparison: &Comparison, design: Design, expected: (f64, f64)) {
    let (low, high) = comparison.pairs[0].rows[0].interval.unwrap();
    assert_eq!(comparison.pairs[0].design, design);
    assert!((low - expected.0).abs() < 1e-6 && (high - expected.1).abs() < 1e-6, "{design}: {low} to {high}");
}

// The expected intervals are SciPy's, from `ttest_rel` and `ttest_ind` on the logarithms. Where
// the interval without the highest and the lowest value has a tighter end, it is that one.
#[test]
fn intervals_match_scipy_in_every_design() {
    // No row is claimed to have changed, so these are the rows' own intervals.
    let options = Options { threshold: 1.0, ..Options::default() };
    let paired = [gpu("a", "r", "1", float(&BASE)), gpu("a", "r", "2", float(&NEW))];
    assert_interval(
        &Comparison::within(&paired, [None; 2], &options).unwrap(),
        Design::PairedRounds,
        (0.7825842, 0.8200413),
    );
    let against = |runner| [gpu("b", runner, "2", float(&NEW))];
    assert_interval(
        &Comparison::between(&paired[..1], &against("r"), &options),
        Design::TwoRuns,
        (0.7523009, 0.8378874),
    );
    assert_interval(
        &Comparison::between(&paired[..1], &against("s"), &options),
        Design::LoneRunner,
        (0.7376932 / 1.01, 0.8544793 * 1.01),
    );

    let fleet = |side: &str, runner: &str, values: [f64; 5]| {
        let nodes = values.iter().chain(&values[..1]).enumerate();
        nodes
            .map(|(node, &value)| {
                gpu(&format!("{side}{node}"), &format!("{runner}{node}"), side, float(&[value]))
            })
            .collect_vec()
    };
    let base = fleet("1", "r", BASE);
    assert_interval(
        &Comparison::between(&base, &fleet("2", "r", NEW), &options),
        Design::PairedRunners,
        (0.7850656, 0.8143715),
    );
    assert_interval(
        &Comparison::between(&base, &fleet("2", "s", NEW), &options),
        Design::Runners,
        (0.7666680, 0.8172698),
    );
}

#[test]
fn verdicts_follow_the_whole_interval() {
    let verdict =
        |id, factor| upgrade(vec![measured(id, &STEADY)], vec![measured(id, &scaled(factor))]).0[0].verdict;
    let expected = [Verdict::Slower, Verdict::Inconclusive, Verdict::Equivalent, Verdict::Faster];
    assert_eq!([0.9, 0.95, 1.02, 1.1].map(|factor| verdict("flops/f32", factor)), expected);
    assert_eq!(verdict("local/latency", 1.1), Verdict::Slower);
}

#[test]
fn a_gate_that_can_judge_nothing_does_not_pass() {
    let changed = |change: fn(&mut Row)| {
        let mut new = float(&scaled(0.5));
        change(&mut new[0]);
        upgrade(float(&STEADY), new).1
    };
    assert!(matches!(changed(|row| row.revision = 2), Gate::Undecidable(_)));
    assert!(matches!(changed(shrink), Gate::Undecidable(_)));
    assert!(matches!(changed(|row| row.benchmark = "flops/f64".into()), Gate::Undecidable(_)));
    assert!(
        matches!(changed(|row| row.measured.as_mut().unwrap().rounds.truncate(1)), Gate::Undecidable(why) if why.contains("--quick"))
    );

    let (base, mut new) = ([gpu("a", "r", "1", float(&STEADY))], [gpu("b", "s", "1", float(&scaled(0.5)))]);
    new[0].identity.hardware = "Other".into();
    let comparison = Comparison::between(&base, &new, &Options::default());
    assert!(matches!(comparison.gate(), Gate::Undecidable(why) if why.contains("hardware")));
    assert!((comparison.pairs[0].rows[0].ratio.unwrap() - 0.5).abs() < 1e-9);
}

#[test]
fn the_control_excuses_a_change_in_its_own_direction_only() {
    let side = |factor: f64, control| {
        let mut rows = float(&scaled(factor));
        rows[0].measured.as_mut().unwrap().rounds.iter_mut().for_each(|round| round.control = Some(control));
        rows
    };
    assert_eq!(upgrade(side(1.0, 10.0), side(0.6, 10.0)).0[0].verdict, Verdict::Slower);
    assert_eq!(upgrade(side(1.0, 10.0), side(0.6, 6.0)).1, Gate::Open);
    assert_eq!(upgrade(side(1.0, 10.0), side(0.6, 20.0)).0[0].verdict, Verdict::Slower);
    assert_eq!(upgrade(side(1.0, 10.0), side(2.0, 20.0)).0[0].verdict, Verdict::Inconclusive);

    let (base, mut new) = ([gpu("a", "r", "1", side(1.0, 10.0))], [gpu("b", "r", "2", side(0.6, 1.0))]);
    new[0].origin.control_revision = Some(2);
    let gate = Comparison::between(&base, &new, &Options::default()).gate();
    assert_eq!(gate, Gate::Regression, "another control says nothing about the machine");
}

#[test]
fn one_point_of_a_curve_does_not_fire_the_gate_and_a_stretch_does() {
    let points =
        Suite::built_in().benchmarks().filter(|benchmark| benchmark.name() == "curve/roofline").collect_vec();
    let curve = |slow: &[usize]| {
        points
            .iter()
            .enumerate()
            .map(|(index, point)| measured(&point.id, &scaled(if slow.contains(&index) { 0.5 } else { 1.0 })))
            .collect()
    };
    assert_eq!(upgrade(curve(&[]), curve(&[2, 7])).1, Gate::Open);
    assert_eq!(upgrade(curve(&[]), curve(&[4, 5, 6])).1, Gate::Regression);
}

#[test]
fn a_fixed_row_does_not_open_a_blind_gate() {
    let base = vec![measured("flops/f32", &[100.0]), failed("flops/f64", Status::Crashed)];
    let new = vec![measured("flops/f32", &[10.0]), measured("flops/f64", &[1.0])];
    assert!(matches!(upgrade(base, new).1, Gate::Undecidable(_)));
}

#[test]
fn short_memory_neither_breaks_a_curve_nor_hides_a_regression() {
    let far_point = "curve/latency/512MiB";
    let (rows, _) = upgrade(vec![measured(far_point, &STEADY)], vec![failed(far_point, Status::Unsupported)]);
    assert_eq!(rows[0].verdict, Verdict::Incomparable);

    let (mut base, mut new) = (float(&STEADY), float(&scaled(0.5)));
    base.iter_mut().chain(&mut new).for_each(shrink);
    assert_eq!(upgrade(base.clone(), new).1, Gate::Regression, "both sides had the same working set");
    let base = [gpu("a", "r", "1", base), gpu("b", "r", "1", float(&STEADY))];
    let new = [gpu("c", "r", "2", float(&scaled(0.5)))];
    assert_eq!(Comparison::between(&base, &new, &Options::default()).gate(), Gate::Regression);
}

#[test]
fn one_wild_round_neither_hides_a_loss_nor_opens_a_row() {
    for (factor, verdict) in [(0.5, Verdict::Slower), (1.0, Verdict::Equivalent)] {
        let mut new = [100.02, 99.95, 100.0, 100.1, 99.9].map(|value| value * factor);
        new[2] /= 5.0;
        assert_eq!(upgrade(float(&STEADY), float(&new)).0[0].verdict, verdict);
        assert_eq!(first_row(&in_turns(float(&STEADY), float(&new))).verdict, verdict);
    }
}

#[test]
fn a_row_whose_values_cannot_be_compared_stays_open() {
    let side =
        |revision| vec![measured("flops/f32", &STEADY), Row { revision, ..measured("flops/f64", &STEADY) }];
    assert_eq!(upgrade(side(1), side(2)).1, Gate::Open);
}

#[test]
fn a_collapsed_variant_is_a_remark_unless_it_has_a_row_of_its_own() {
    let side = |scalar| {
        let mut rows = float(&STEADY);
        rows[0].measured.as_mut().unwrap().pilots = vec![("wide".into(), 100.0), ("scalar".into(), scalar)];
        rows
    };
    let (rows, gate) = upgrade(side(90.0), side(4.0));
    assert_eq!(
        (&rows[0].collapses[..], gate),
        (&[super::remarks::Collapse { variant: "scalar".into(), base: 90.0, new: 4.0 }][..], Gate::Pass)
    );
    assert_eq!(upgrade(side(90.0), side(45.0)).0[0].collapses, []);
    let mut unlucky = side(4.0);
    unlucky[0].measured.as_mut().unwrap().variant = "scalar".into();
    assert_eq!(upgrade(side(90.0), unlucky).0[0].collapses, [], "its rounds show that it holds");

    let with_row =
        |scalar| [side(scalar), vec![measured("flops/f32@scalar", &scaled(scalar / 100.0))]].concat();
    let run = in_turns(with_row(90.0), with_row(4.0));
    let pair = &Comparison::within(&run, [None; 2], &Options::default()).unwrap().pairs[0];
    assert_eq!((pair.rows[0].collapses.len(), pair.rows[1].verdict), (0, Verdict::Slower));
    assert_eq!(pair.peaks().map(|peaks| (peaks.rows, peaks.mean)), Some((1, 1.0)));

    let run = in_turns(with_row(90.0), side(90.0));
    assert!(
        Comparison::within(&run, [None; 2], &Options::default()).unwrap().pairs[0].only_in_base.is_empty()
    );
}

#[test]
fn rounds_that_are_worse_still_do_not_hide_a_loss() {
    let base = [197.08, 195.553, 195.111, 195.116, 194.573, 194.748];
    let new = [31.3015, 30.9103, 30.7194, 29.9666, 16.1559, 13.1506];
    let rows = |values| {
        (0..50).map(|row| Row { benchmark: format!("row/{row}"), ..measured("flops/f32", values) }).collect()
    };
    let mut run = in_turns(rows(&base), rows(&new));
    run.iter_mut().for_each(|side| side.origin.adaptive = true);
    assert_eq!(first_row(&run).verdict, Verdict::Slower);
}

proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn the_interval_bears_the_verdict_out_and_is_never_cut_at_the_threshold(
        centre in -0.2..0.2f64,
        spread in 0.001..0.1f64,
        noise in proptest::collection::vec((-1.0..1.0f64, -1.0..1.0f64), 3..12),
    ) {
        let (base, new): (Vec<_>, Vec<_>) =
            noise.iter().map(|(base, new)| ((spread * base).exp(), (centre + spread * new).exp())).unzip();
        let row = first_row(&in_turns(float(&base), float(&new)));
        let ((low, high), ratio) = (row.interval.unwrap(), row.ratio.unwrap());
        let is_borne_out = match row.verdict {
            Verdict::Slower => high < 1.0 / 1.05,
            Verdict::Faster => low > 1.05,
            verdict => (verdict == Verdict::Equivalent) == (low >= 1.0 / 1.05 && high <= 1.05),
        };
        let is_cut = [low, high].iter().any(|end| (end.ln().abs() - 1.05f64.ln()).abs() < 1e-12);
        assert!(is_borne_out && !is_cut && low <= ratio && ratio <= high, "{row:?}");
    }
}
