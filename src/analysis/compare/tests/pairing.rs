//! Which builds are paired, and under which names.

use super::*;
use crate::analysis::{DriverBuild, drop_shared_runs};
use crate::device::Identity;

fn vanished(comparison: Comparison) -> Vec<String> {
    comparison.findings.into_iter().map(|gone| gone.what).collect()
}

#[test]
fn identical_cards_stay_apart_and_one_may_not_vanish() {
    let cards = |run, factors: &[f64]| {
        let card = |(ordinal, &factor)| {
            let mut card = gpu(run, "r", run, float(&scaled(factor)));
            card.identity.ordinal = ordinal;
            card
        };
        (0..).zip(factors).map(card).collect_vec()
    };
    let (base, options) = (cards("1", &[1.0; 4]), Options::default());
    let (one_slow, one_less) = (cards("2", &[1.0, 1.0, 0.9, 1.0]), cards("2", &[1.0; 3]));
    let slower = Comparison::between(&base, &one_slow, &options)
        .rows()
        .positions(|row| row.verdict == Verdict::Slower)
        .collect_vec();
    assert_eq!(slower, [2]);
    assert_eq!(
        vanished(Comparison::between(&base, &one_less, &options)),
        ["Chip #3 under Acme 2 vanished from runner r"]
    );

    let mut deselected = one_less;
    deselected.iter_mut().for_each(|card| card.origin.unselected = vec![card.identity.hardware.clone()]);
    assert_eq!(Comparison::between(&base, &deselected, &options).gate(), Gate::Pass);
}

#[test]
fn each_driver_of_a_matrix_meets_its_own_base() {
    let job = |run: &str, platform: &str, driver: &str| {
        let mut job = gpu(run, run, driver, float(&STEADY));
        job.identity.platform = platform.into();
        job
    };
    let (base, new) = (
        [job("a", "Acme", "1"), job("b", "Other", "7"), job("c", "Gone", "1")],
        [job("d", "Other", "8"), job("e", "Acme", "2")],
    );
    let comparison = Comparison::between(&base, &new, &Options::default());
    let pairs =
        comparison.pairs.iter().map(|pair| format!("{} > {}", pair.base.label, pair.new.label)).collect_vec();
    assert_eq!(pairs, ["Other 7 > Other 8", "Acme 1 > Acme 2"]);
    assert_eq!(comparison.unmatched, ["Chip, 2 cores · Gone 1 is only in BASE"]);
}

#[test]
fn builds_of_one_version_are_told_apart_by_tags() {
    let mut runs = [gpu("a", "r", "1", float(&STEADY)), gpu("b", "r", "1", float(&scaled(0.5)))];
    (runs[0].origin.tags, runs[1].origin.tags) =
        (vec![("build".into(), "old".into())], vec![("build".into(), "new".into())]);
    let verdict = |base| {
        Comparison::within(&runs, [base, None], &Options::default())
            .map(|comparison| comparison.pairs[0].rows[0].verdict)
    };
    assert_eq!(
        [None, Some("build=new")].map(|base| verdict(base).unwrap()),
        [Verdict::Slower, Verdict::Faster]
    );
    assert!(verdict(Some("nothing")).unwrap_err().to_string().contains("Acme 1 (build=old)"));
}

#[test]
fn a_run_on_both_sides_does_not_meet_itself() {
    let (old, latest) = (gpu("a", "r", "1", float(&STEADY)), gpu("b", "r", "2", float(&scaled(0.5))));
    let both = || vec![old.clone(), latest.clone()];
    for (mut base, mut new) in [(both(), vec![latest.clone()]), (vec![old.clone()], both())] {
        drop_shared_runs(&mut base, &mut new).unwrap();
        assert_eq!((base, new), (vec![old.clone()], vec![latest.clone()]));
    }
    assert!(drop_shared_runs(&mut both(), &mut both()).is_err());
}

#[test]
fn within_a_run_the_base_is_named_by_its_driver_and_nothing_may_vanish() {
    let device = |icd: &str, ordinal| {
        let mut record = gpu("a", "r", icd, float(&STEADY));
        record.index = usize::from(icd == "new.icd") + 2 * ordinal as usize;
        record.identity =
            Identity { device: "Newest chip".into(), icd: icd.into(), ordinal, ..record.identity };
        record
    };
    let (mut run, options) = (vec![device("old.icd", 0), device("new.icd", 0)], Options::default());
    assert_eq!(
        Comparison::within(&run, [Some("NEW"), None], &options).unwrap().pairs[0].base.identity().icd,
        "new.icd"
    );
    assert!(Comparison::within(&run, [Some("acme"), None], &options).is_err());

    run.push(device("old.icd", 1));
    run[0].origin.lost_drivers = vec!["third.icd".into()];
    let expected = [
        "Chip #1 under Acme new.icd vanished from runner r",
        "the side third.icd gave no device on runner r",
    ];
    assert_eq!(vanished(Comparison::within(&run, [None; 2], &options).unwrap()), expected);
}

#[test]
fn one_driver_on_two_sides_is_two_builds_and_a_side_named_after_its_icd_is_none() {
    let mut run = in_turns(float(&STEADY), float(&scaled(0.5)));
    for (record, name) in run.iter_mut().zip(["plain", "fast"]) {
        (record.identity.driver, record.side.name) = ("1".into(), name.into());
        record.side.variables = vec![("BOTH".into(), "1".into()), ("MODE".into(), name.into())];
    }
    run[1].side.options = "-cl-mad-enable".into();
    let comparison = Comparison::within(&run, [Some("fast"), None], &Options::default()).unwrap();
    let Pair { base, new, rows, .. } = &comparison.pairs[0];
    assert_eq!(
        [&base.label, &new.label],
        ["Acme 1 (fast, -cl-mad-enable, MODE=fast)", "Acme 1 (plain, MODE=plain)"]
    );
    assert_eq!(rows[0].verdict, Verdict::Faster);

    let mut runs = ["a", "b"].map(|run| gpu(run, "r", "1", float(&STEADY)));
    runs.iter_mut().for_each(|record| record.identity.icd = "acme.icd".into());
    runs[1].side.name = "acme.icd".into();
    assert_eq!(DriverBuild::of(&runs).len(), 1);
}

#[test]
fn sides_with_several_drivers_pair_each_with_itself_and_may_lose_none() {
    let build = |(index, (side, platform, speed)): (usize, (&str, &str, f64))| {
        let mut record = Record { index, ..record("a", "r", "1", float(&scaled(speed))) };
        (record.side.name, record.identity.platform) = (side.into(), platform.into());
        record
    };
    let builds = [("a", "Quick", 1.0), ("a", "Slow", 0.1), ("b", "Quick", 1.0), ("b", "Slow", 0.1)];
    let run = builds.into_iter().enumerate().map(build).collect_vec();
    let comparison = Comparison::within(&run, [None; 2], &Options::default()).unwrap();
    assert_eq!((comparison.pairs.len(), comparison.gate()), (2, Gate::Pass));
    let comparison = Comparison::within(&run[..3], [None; 2], &Options::default()).unwrap();
    assert_eq!(vanished(comparison), ["Chip under Slow 1 (b) vanished from runner r"]);
}

#[test]
fn a_run_of_format_1_keeps_its_base_beside_newer_runs() {
    let build = |run, index, icd: &str, side: &str| {
        let mut record = Record { index, ..gpu(run, "r", icd, float(&STEADY)) };
        (record.identity.icd, record.side.name) = (icd.into(), side.into());
        record
    };
    let runs =
        [build("1", 0, "a", ""), build("1", 1, "b", ""), build("1", 2, "c", ""), build("2", 0, "c", "c")];
    let comparison = Comparison::within(&runs, [None; 2], &Options::default()).unwrap();
    let pairs = comparison.pairs.iter().map(|pair| format!("{} > {}", pair.base.label, pair.new.label));
    assert_eq!(pairs.collect_vec(), ["Acme a > Acme b", "Acme a > Acme c"]);
}

#[test]
fn a_pair_that_is_shown_card_by_card_is_no_other_pair() {
    let card = |run, driver, ordinal| {
        let mut card = gpu(run, "r", driver, float(&STEADY));
        card.identity.ordinal = ordinal;
        card
    };
    let records = [card("a", "1", 0), card("a", "1", 1), card("b", "2", 0), card("b", "2", 1)];
    let comparison = Comparison::within(&records, [None; 2], &Options::default()).unwrap();
    assert_eq!((comparison.pairs.len(), comparison.other_pairs(&records).len()), (2, 0));
}
