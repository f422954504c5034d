//! What is particular to `compare` in failures. `tests/all/failures.rs` has each kind under every command.

use super::*;

#[test]
fn a_run_gives_further_rounds_to_open_rows_alone() {
    let ids = ["flops/f16", "flops/f32", "flops/f64", "int/i64"];
    let new = vec![
        measured(ids[0], &STEADY),
        measured(ids[1], &BASE),
        Row { lost_rounds: vec![(6, Status::Crashed)], ..measured(ids[2], &BASE) },
        measured(ids[3], &scaled(0.5)),
    ];
    let run = in_turns(ids.map(|id| measured(id, &STEADY)).into(), new);
    let open: Vec<_> = open_rows(&run, 0.02).into_iter().map(|row| (row.record, row.benchmark)).collect();
    assert_eq!(open, [0, 1].map(|side| (side, ids[1].to_owned())));
}

#[test]
fn a_wrong_result_is_broken_even_if_base_was_busy_or_lacked_the_card() {
    let with = |status| vec![measured("flops/f64", &STEADY), failed("flops/f32", status)];
    assert_eq!(upgrade(with(Status::Busy), with(Status::WrongResult)).1, Gate::Regression);
    let verdict = |base, new| upgrade(base, new).0[1].verdict;
    assert_ne!(verdict(with(Status::WrongResult), with(Status::Busy)), Verdict::Fixed);
    let mended = vec![measured("flops/f64", &STEADY), measured("flops/f32", &STEADY)];
    assert_eq!(verdict(with(Status::WrongResult), mended), Verdict::Fixed);

    let base = [gpu("a", "r", "1", float(&STEADY))];
    let gate = |rows| {
        let mut new = [gpu("b", "r", "2", float(&STEADY)), gpu("b", "r", "2", rows)];
        new[1].identity.ordinal = 1;
        Comparison::between(&base, &new, &Options::default()).gate()
    };
    assert_eq!(gate(float(&STEADY)), Gate::Pass);
    assert_eq!(gate(vec![failed("flops/f32", Status::WrongResult)]), Gate::Regression);
}

#[test]
fn less_memory_is_the_drivers_fault_unless_the_host_was_short() {
    let side = |run, working_set: u64, granted_bytes, budget| {
        let mut record = gpu(run, "r", run, vec![measured("global/read", &STEADY)]);
        let measured = record.rows[0].measured.as_mut().unwrap();
        (measured.working_set, measured.may_fit_cache) = (Some(working_set), working_set < 100);
        (measured.granted_bytes, record.origin.memory_budget) = (granted_bytes, Some(budget));
        [record]
    };
    let verdict = |base: [Record; 1], new: [Record; 1]| {
        Comparison::between(&base, &new, &Options::default()).pairs[0].rows[0].verdict
    };
    let roomy = || side("1", 1000, None, 2000);
    assert_eq!(verdict(roomy(), side("2", 500, Some(500), 2000)), Verdict::Broken, "it refuses");
    assert_eq!(verdict(roomy(), side("2", 10, None, 2000)), Verdict::Broken, "it offers less");
    assert_eq!(verdict(roomy(), side("2", 10, None, 20)), Verdict::Incomparable, "the host was short");
    assert_eq!(
        verdict(side("1", 500, Some(500), 2000), side("2", 500, Some(500), 2000)),
        Verdict::Equivalent
    );
}

#[test]
fn a_hosted_fleet_may_change_its_processors_and_may_not_lose_a_driver() {
    let job = |run: &str, processor: &str, platform: &str| {
        let mut job = record(run, run, "1", float(&STEADY));
        (job.identity.hardware, job.identity.platform) = (processor.into(), platform.into());
        job
    };
    let new = [job("c", "Zen 3", "Acme"), job("d", "Zen 5", "Acme")];
    let gate = |base: &[Record]| Comparison::between(base, &new, &Options::default()).gate();
    assert!(gate(&[job("a", "Zen 3", "Acme"), job("b", "Xeon", "Acme")]).passes());
    let lost = Gate::Undecidable("BASE has 1 and NEW has 0 of Zen 3 under Other 1".into());
    assert_eq!(gate(&[job("a", "Zen 3", "Acme"), job("b", "Zen 3", "Other")]), lost);
}

#[test]
fn a_card_may_not_vanish_between_containers() {
    let cards = |run: &str, count| {
        let card = |ordinal| {
            let mut card = gpu(run, run, "1", float(&STEADY));
            card.identity.ordinal = ordinal;
            card
        };
        (0..count).map(card).collect_vec()
    };
    let gate = |count| Comparison::between(&cards("a", 4), &cards("b", count), &Options::default()).gate();
    assert_eq!(gate(4), Gate::Pass);
    assert!(matches!(gate(3), Gate::Undecidable(why) if why.starts_with("BASE has 4 and NEW has 3")));
}
