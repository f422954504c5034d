//! Sides that take turns, and what the gate makes of a slow or a dying one, through the real binary.

use std::collections::HashMap;

use clgauge::Status;
use clgauge::internals::{Record, read_runs};
use itertools::Itertools;
use jiff::Timestamp;

use crate::support::{Machine, POCL, assert_has, conda_driver};

/// Each row's verdict.
fn verdicts(machine: &Machine, status: i32) -> HashMap<String, String> {
    let rows = machine.clgauge("compare run --fail-on-regression --format csv").expect(status).rows();
    rows.into_iter().map(|row| (row["benchmark"].clone(), row["verdict"].clone())).collect()
}

/// The start, the end and the side of each sample of a round, in the order of time.
fn turns(machine: &Machine, round: &str) -> Vec<(f64, f64, String)> {
    let samples = machine.rows("run/samples.csv").into_iter().filter(|sample| sample["round"] == round);
    let turn = |sample: HashMap<String, String>| {
        let start = sample["time"].parse::<Timestamp>().unwrap().as_microsecond() as f64 / 1e6;
        (start, start + sample["host_ns"].parse::<f64>().unwrap() / 1e9, sample["side"].clone())
    };
    samples.map(turn).sorted_by(|a, b| a.0.total_cmp(&b.0)).collect()
}

#[test]
fn sides_take_turns_launch_by_launch_and_are_saved_without_the_environment() {
    let machine = Machine::new().with("SECRET_TOKEN", "hunter2").with("POCL_WORK_GROUP_METHOD", "loopvec");
    let new = format!("'new icd={POCL} options=\"-cl-mad-enable -DX=1\" MINE=\"a b\"'");
    let records = machine.measure(&format!("local/latency --rounds 2 --side old --side {new} --device 0"), 0);
    let [old, new] = [&records[0].side, &records[1].side];
    assert_eq!(
        [&old.name, &old.options, &new.name, &new.options],
        ["old", "", "new", "-cl-mad-enable -DX=1"]
    );
    let variables = new.variables.iter().map(|(name, value)| format!("{name}={value}")).collect_vec();
    assert_eq!(variables, ["MINE=a b", "POCL_WORK_GROUP_METHOD=loopvec"]);
    assert!(
        ["summary.csv", "samples.csv", "devices.json"]
            .iter()
            .all(|file| !machine.read(&format!("run/{file}")).contains("hunter2"))
    );
    assert!(!records[0].origin.adaptive);

    let sides = turns(&machine, "2").into_iter().map(|(.., side)| side).collect_vec();
    assert!(sides[..6].windows(2).all(|pair| pair[0] != pair[1]), "{sides:?}");
    assert_has(&machine.clgauge("--side a --side a").expect(2).stderr, "two sides are called 'a'");
}

#[test]
fn two_files_that_lead_to_one_library_are_no_pair_of_drivers() {
    let machine = Machine::new();
    let record = machine.measure("local/latency --rounds 3 --side a --side b", 0).remove(0);
    assert!(!machine.clgauge("compare run").stdout.contains("both load"));
    let library = record.driver_files.loaded;
    assert!(library.starts_with('/') && library.contains("libpocl") && !record.origin.os_kernel.is_empty());

    machine.write("by-path.icd", &library);
    machine.measure(&format!("local/latency --rounds 3 --icd {POCL} --icd by-path.icd"), 0);
    let told = machine.clgauge("compare run --fail-on-regression").expect(2).stderr;
    assert_has(&told, &format!("by-path.icd both load {library}"));
}

#[test]
fn a_sides_options_reach_its_compiler_alone() {
    let records =
        Machine::new().measure("local/latency --quick --side plain --side 'bad options=-Dchase_local=+'", 1);
    assert_eq!([records[0].rows[0].status, records[1].rows[0].status], [Status::Ok, Status::BuildFailed]);
}

#[test]
fn relaxed_math_is_no_wrong_result() {
    let side = "--side 'fast options=-cl-fast-relaxed-math'";
    let record = &Machine::new()
        .measure(&format!("flops code special curve/roofline/4 {side} --rounds 1 --timeout 120"), 0)[0];
    assert!(record.rows.iter().all(|row| row.failed_variants.is_empty()), "{record:?}");
    assert!(record.value("flops/f32").is_some());
}

#[test]
fn a_side_whose_threads_spin_is_still_during_the_others_launches() {
    let machine = Machine::with_fault("none", "");
    // The workers of all three rounds are there from the start.
    machine.measure(
        "local/latency --rounds 3 --jobs 6 --side calm --side 'restless FAULT=spin FAULT_VALUE=spins'",
        0,
    );
    let spins = machine.read("spins").lines().map(|line| line.parse::<f64>().unwrap()).collect_vec();
    assert!(!spins.is_empty());
    for (start, end, side) in ["1", "2", "3"].into_iter().flat_map(|round| turns(&machine, round)) {
        assert!(side != "calm" || !spins.iter().any(|spin| (start..end).contains(spin)));
    }
}

#[test]
fn a_side_that_lacks_the_chosen_device_fails_the_run_and_the_gate() {
    let machine = Machine::with_fault("none", "").with("OCL_ICD_VENDORS", "/etc/OpenCL/vendors");
    let gpu = format!("icd={POCL} FAULT_LIMITS=0x1000=4");
    for sides in [
        // Another installed driver does not stand in for the one that has gone.
        "--side 'a RUSTICL_ENABLE=llvmpipe' --side 'b RUSTICL_ENABLE=' --device rusticl".to_owned(),
        format!("--side 'a {gpu}' --side 'b icd={POCL}' --device gpu"),
    ] {
        let records = machine.measure(&format!("sync/barrier --rounds 2 {sides}"), 1);
        assert_eq!((records.len(), &records[0].origin.lost_drivers[..]), (1, &["b".to_owned()][..]));
        machine.clgauge("compare run --fail-on-regression").expect(1);
    }
}

#[test]
fn sides_on_a_card_that_admits_one_process_take_turns_by_rounds() {
    for record in Machine::with_fault("exclusive", "lock")
        .measure("local/latency --rounds 3 --side a --side b --jobs 4", 0)
    {
        assert_eq!(record.rows[0].measured.as_ref().unwrap().rounds.len(), 3, "{record:?}");
    }
}

#[test]
fn a_waiting_worker_does_not_lock_out_a_card_that_is_listed_several_times() {
    for rounds in [1, 3] {
        let machine =
            Machine::with_fault("exclusive", "lock").with("POCL_DEVICES", "pthread pthread pthread pthread");
        let records = machine.measure(&format!("local/latency --rounds {rounds} --jobs 8"), 0);
        let measured = |record: &Record| record.rows[0].measured.as_ref().map(|row| row.rounds.len());
        assert_eq!(records.iter().map(measured).collect::<Vec<_>>(), [Some(rounds); 4]);
    }
}

#[test]
fn a_slow_driver_fires_the_gate() {
    let machine = Machine::with_fault("none", "");
    let records = machine
        .measure("flops/f32 local/latency --budget 60 --side old --side 'new FAULT=slow FAULT_VALUE=5'", 0);
    assert!(records[0].origin.adaptive);
    let verdicts = verdicts(&machine, 1);
    assert_eq!([&verdicts["flops/f32"], &verdicts["local/latency"]], ["slower"; 2]);
}

#[test]
fn further_rounds_go_only_to_rows_that_are_open() {
    let machine =
        Machine::with_fault("build-error", "").with("FAULT_IN", "kernel void count").with("FAULT", "none");
    let sides = "--side old --side 'new FAULT=build-error'";
    // No data can show that two sides differ by less than nothing.
    let records =
        machine.measure(&format!("local/latency launch/round-trip --threshold 0 --budget 3 {sides}"), 1);
    let rounds = records[0].rows.iter().map(|row| row.measured.as_ref().unwrap().rounds.len()).collect_vec();
    assert!(rounds[0] > 5 && rounds[1] == 5, "{rounds:?}");
}

#[test]
fn a_driver_that_dies_from_some_round_on_is_broken() {
    let deaths = ["abort FAULT_VALUE=run", "launch-error", "build-error", "no-memory FAULT_VALUE=40000000"];
    for death in deaths {
        let machine = Machine::with_fault("none", "");
        let new = format!("'new FAULT_COUNTER=own FAULT_ROUND=3456789 FAULT={death}'");
        machine
            .clgauge(&format!("global/read --rounds 4 --jobs 1 --side old --side {new} --out run"))
            .expect(1);
        let row = read_runs(&[machine.path("run")]).unwrap().remove(1).rows.remove(0);
        assert_eq!(row.measured.map(|measured| measured.rounds.len()), Some(2), "{death}");
        assert_eq!(verdicts(&machine, 1)["global/read"], "broken", "{death}");
    }
}

#[test]
fn a_variant_that_collapses_beside_a_steady_winner_gets_its_own_verdict() {
    // The volatile counter makes the kernel slow, and leaves its result alone.
    let dawdling = "'new FAULT=rewrite FAULT_IN=\"define T float8\" FAULT_VALUE=\"FOR_PAIRS(PAIR)\" \
                    FAULT_TO=\"FOR_PAIRS(PAIR) for (volatile int i = 0; i < 2000; i++);\"'";
    let machine = Machine::with_fault("none", "");
    let records =
        machine.measure(&format!("flops/f32 --budget 60 --threshold 50 --side old --side {dawdling}"), 0);
    assert_ne!(records[1].rows[0].measured.as_ref().unwrap().variant, "square-w8-c12");
    assert_eq!(verdicts(&machine, 1)["flops/f32@square-w8-c12"], "slower");
}

#[test]
fn a_pinned_variant_is_a_row_of_its_own() {
    let record = &Machine::new().measure("flops/f32 local/latency --variant square-w1-c12 --quick", 0)[0];
    let [row] = &record.rows[..] else { panic!("only one benchmark has that variant") };
    assert_eq!(
        [&row.benchmark, &row.measured.as_ref().unwrap().variant],
        ["flops/f32@square-w1-c12", "square-w1-c12"]
    );
}

#[test]
#[ignore = "needs Intel's CPU runtime"]
fn conda_relaxed_math_is_no_wrong_result_under_intels_compiler() {
    let side = format!("--side 'fast icd={} options=-cl-fast-relaxed-math'", conda_driver("intel"));
    let record = &Machine::new()
        .measure(&format!("flops code special curve/roofline/4 {side} --rounds 1 --timeout 120"), 0)[0];
    assert!(record.rows.iter().all(|row| row.failed_variants.is_empty()), "{record:?}");
}
