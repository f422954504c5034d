//! What counts as broken, and what as missing.

use super::*;

/// A row with values in the rounds before, between and after `lost`, of five.
fn losing(id: &str, lost: &[u32], status: Status) -> Row {
    let mut row = measured(id, &STEADY);
    row.measured.as_mut().unwrap().rounds.retain(|round| !lost.contains(&round.number));
    Row { lost_rounds: lost.iter().map(|&round| (round, status)).collect(), ..row }
}

fn verdicts(rows: &[RowComparison]) -> Vec<Verdict> {
    rows.iter().map(|row| row.verdict).collect()
}

#[test]
fn a_driver_that_fails_from_some_round_on_is_broken() {
    for status in
        [Status::Crashed, Status::TimedOut, Status::LaunchFailed, Status::BuildFailed, Status::NotRun]
    {
        let dying = vec![losing("flops/f32", &[4, 5], status)];
        let (rows, gate) = upgrade(float(&STEADY), dying.clone());
        assert_eq!((&rows[0].reason, gate), (&format!("now {status} from round 4 on"), Gate::Regression));
        assert_eq!(upgrade(dying.clone(), dying.clone()).1, Gate::Pass, "it is no news");
        assert_eq!(upgrade(dying, vec![failed("flops/f32", status)]).1, Gate::Regression);
    }
}

#[test]
fn one_lost_round_in_a_run_is_bad_luck_and_two_are_not() {
    let rows = |first: &[u32], second: &[u32]| {
        vec![losing("flops/f32", first, Status::Crashed), losing("flops/f64", second, Status::Crashed)]
    };
    assert_eq!(upgrade(rows(&[], &[]), rows(&[2], &[])).1, Gate::Pass);
    assert_eq!(verdicts(&upgrade(rows(&[], &[]), rows(&[2], &[3])).0), [Verdict::Broken; 2]);
    assert_eq!(upgrade(rows(&[1], &[]), rows(&[2], &[3])).1, Gate::Pass, "BASE is flaky too");
}

#[test]
fn a_run_gives_further_rounds_to_open_rows_and_to_one_that_may_recover() {
    let ids = ["flops/f16", "flops/f32", "flops/f64", "int/i32", "int/i64"];
    let new = vec![
        measured(ids[0], &STEADY),
        measured(ids[1], &BASE),
        losing(ids[2], &[5], Status::Crashed),
        losing(ids[3], &[4, 5], Status::Crashed),
        measured(ids[4], &scaled(0.5)),
    ];
    let run = in_turns(ids.map(|id| measured(id, &STEADY)).into(), new);
    let expected = [(0, ids[1]), (0, ids[2]), (1, ids[1]), (1, ids[2])];
    let open: Vec<_> = open_rows(&run, 0.02).into_iter().map(|row| (row.record, row.benchmark)).collect();
    assert_eq!(open, expected.map(|(side, id)| (side, id.to_owned())));
}

#[test]
fn failures_are_judged_per_runner_and_per_kind() {
    let fleet = |driver: &str, statuses: [Status; 3]| {
        let node = |(name, status): (&str, Status)| {
            let rows = if status == Status::Ok { float(&STEADY) } else { vec![failed("flops/f32", status)] };
            gpu(&format!("{driver}{name}"), name, driver, rows)
        };
        ["a", "b", "c"].into_iter().zip(statuses).map(node).collect_vec()
    };
    let base = fleet("1", [Status::TimedOut, Status::Ok, Status::Ok]);
    let gate = |statuses| Comparison::between(&base, &fleet("2", statuses), &Options::default()).gate();
    assert_eq!(gate([Status::TimedOut, Status::Ok, Status::Ok]), Gate::Pass);
    assert_eq!(gate([Status::Ok, Status::TimedOut, Status::Ok]), Gate::Regression);
    assert_eq!(gate([Status::WrongResult, Status::Ok, Status::Ok]), Gate::Regression);
}

#[test]
fn a_busy_gpu_and_our_own_fault_are_never_the_drivers() {
    let ids = ["flops/f16", "flops/f32", "flops/f64"];
    let with = |status, count| {
        let row = |(index, id)| if index < count { failed(id, status) } else { measured(id, &STEADY) };
        upgrade(ids.map(|id| measured(id, &STEADY)).into(), ids.into_iter().enumerate().map(row).collect())
    };
    let (rows, gate) = with(Status::Busy, 1);
    assert_eq!((rows[0].verdict, gate), (Verdict::Inconclusive, Gate::Open));
    assert!(
        matches!(with(Status::Busy, 2).1, Gate::Undecidable(why) if why.to_string().contains("busy in NEW"))
    );
    assert!(
        matches!(with(Status::Internal, 1).1, Gate::Undecidable(why) if why.to_string().contains("clgauge itself"))
    );
    assert_eq!(upgrade(float(&STEADY), vec![losing("flops/f32", &[4, 5], Status::Busy)]).1, Gate::Pass);
}

#[test]
fn a_wrong_result_is_broken_even_if_base_was_busy_or_lacked_the_card() {
    let with = |status| vec![measured("flops/f64", &STEADY), failed("flops/f32", status)];
    assert_eq!(upgrade(with(Status::Busy), with(Status::WrongResult)).1, Gate::Regression);
    assert_ne!(upgrade(with(Status::WrongResult), with(Status::Busy)).0[1].verdict, Verdict::Fixed);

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
    let lost =
        Gate::Undecidable(Undecidable::Vanished("BASE has Zen 3 under Other 1, and NEW does not".into()));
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
    assert!(matches!(gate(3), Gate::Undecidable(why) if why.to_string().starts_with("BASE has 4 cards of")));
}
