//! Every way in which a driver misbehaves, through the real binary on real PoCL behind `faults.c`.

use std::fs;

use clgauge::Status;
use clgauge::internals::{Clock, MIB, Measured, Record};

use crate::support::{Machine, POCL, assert_has};

/// Texts that only some programs hold.
const IN_FLOAT: &str = "#define T float";
const IN_SCALAR: &str = "#define WIDTH 1\n";
const IN_CHAINS: &str = "kernel void chains";
/// Long enough for a cold build on a busy machine.
const TIMEOUT: &str = "--timeout 12";

fn statuses(record: &Record) -> Vec<Status> {
    record.rows.iter().map(|row| row.status).collect()
}

fn first(record: &Record) -> &Measured {
    record.rows[0].measured.as_ref().unwrap_or_else(|| panic!("{:?}", record.rows[0]))
}

fn rewriting(from: &str, to: &str) -> Machine {
    Machine::with_fault("rewrite", from).with("FAULT_TO", to)
}

#[test]
fn bad_event_times_give_way_to_the_host_clock() {
    let faults = [
        ("events-scaled", "0"),
        ("events-constant", ""),
        ("events-reversed", ""),
        ("events-coarse", "1000000"),
        ("events-scaled", "0.0238"),
        ("events-scaled", "42"),
        ("events-scaled", "0.92"),
        ("no-profiling", ""),
    ];
    for (fault, value) in faults {
        let machine = Machine::with_fault(fault, value);
        let record = &machine.measure("local/latency launch/dispatch --rounds 2", 0)[0];
        assert_eq!(first(record).clock, Clock::Host, "{fault} {value}");
        assert_has(&record.rows[0].reason(), "timed by the host clock, because");
        assert_eq!(record.rows[1].status, Status::Unsupported, "only events can time a dispatch");

        let samples = machine.read("run/samples.csv");
        let fields = samples.lines().map(|line| line.split(',').collect::<Vec<_>>());
        let by_host = fields
            .filter(|fields| fields[0] == "local/latency" && fields[2] != "0")
            .map(|fields| fields[8].parse().unwrap());
        assert_eq!(by_host.fold(f64::INFINITY, f64::min), first(record).samples.min);
    }
}

#[test]
fn dropped_work_gives_no_value() {
    let cases = [
        (
            Machine::with_fault("drop-items", "").with("FAULT_IN", "out[get_global_id(0)]"),
            "flops/f32 local/read",
        ),
        (Machine::with_fault("drop-items", "").with("FAULT_IN", "global_copy"), "global/copy global/write"),
        (rewriting("trip = trips;", "trip = trips / 2;"), "flops/f64 atomics/global/add-i32/private"),
        (rewriting("last * last + b", "last * last + b + 1e-6f"), "flops/f32"),
    ];
    for (machine, benchmarks) in cases {
        for row in &machine.measure(&format!("{benchmarks} --quick"), 1)[0].rows {
            assert_eq!((row.status, &row.measured), (Status::WrongResult, &None), "{}", row.benchmark);
        }
    }
}

#[test]
fn another_variant_stands_in_for_a_wrong_one_and_compare_calls_that_broken() {
    let machine = rewriting("trip = trips;", "trip = trips / 2;").with("FAULT_IN", IN_SCALAR);
    let record = &machine.measure("flops/f32 --rounds 2", 0)[0];
    assert_ne!(first(record).variant, "square-w1-c12");
    assert_has(&record.rows[0].reason(), "variant square-w1-c12: wrong-result");

    let machine = machine.with("FAULT", "none");
    machine.clgauge("flops/f32 --rounds 2 --out good").expect(0);
    assert_eq!(
        machine.clgauge("compare good run --fail-on-regression --format csv").expect(1).rows()[0]["verdict"],
        "broken"
    );
}

#[test]
fn a_wrong_result_in_a_later_round_voids_the_row() {
    let machine = Machine::with_fault("drop-items", "").with("FAULT_ROUND", "2");
    assert_eq!(statuses(&machine.measure("flops/f32 --rounds 3 --jobs 1", 1)[0]), [Status::WrongResult]);
}

#[test]
fn one_failed_build_costs_one_row_and_leaves_its_log() {
    let machine = rewriting("kernel void chains", "no such thing").with("FAULT_IN", IN_FLOAT);
    let record = &machine.measure("flops/f32 flops/f64 local/latency --quick", 1)[0];
    assert_eq!(statuses(record), [Status::BuildFailed, Status::Ok, Status::Ok]);
    assert_has(&record.rows[0].reason(), "see logs/device-0-build-flops-f32.log");
    assert_has(&machine.read("run/logs/device-0-build-flops-f32.log"), "unknown type name");
}

#[test]
fn a_crash_a_hang_or_an_error_costs_one_row() {
    let cases = [
        ("abort", "build", Status::Crashed, "SIGABRT"),
        ("abort", "run", Status::Crashed, "saying: injected fault"),
        ("hang", "build", Status::TimedOut, "hung for 12 s while building"),
        ("hang", "run", Status::TimedOut, "hung for 12 s while running"),
        ("launch-error", "", Status::LaunchFailed, "CL_INVALID_OPERATION"),
    ];
    std::thread::scope(|scope| {
        for (fault, place, status, words) in cases {
            scope.spawn(move || {
                let machine = Machine::with_fault(fault, place).with("FAULT_IN", "chase_local");
                let record =
                    &machine.measure(&format!("local/latency launch/round-trip --rounds 2 {TIMEOUT}"), 1)[0];
                assert_eq!(statuses(record), [status, Status::Ok], "{fault} {place}");
                assert_has(&record.rows[0].reason(), words);
                assert!(record.origin.complete);
            });
        }
    });
}

#[test]
fn a_variant_that_crashes_is_left_out_and_the_others_stand() {
    let record = &Machine::with_fault("abort", "run")
        .with("FAULT_IN", IN_SCALAR)
        .measure("flops/f32 --rounds 2", 0)[0];
    assert_eq!(first(record).rounds.len(), 2);
    assert_eq!(record.rows[0].failed_variants, [("square-w1-c12".into(), Status::Crashed)]);
}

#[test]
fn a_row_that_loses_a_round_keeps_the_others() {
    let record = &Machine::with_fault("abort", "run")
        .with("FAULT_ROUND", "2")
        .measure("local/latency --rounds 3 --jobs 1", 0)[0];
    assert_eq!(first(record).rounds.iter().map(|round| round.number).collect::<Vec<_>>(), [1, 3]);
    assert_has(&record.rows[0].reason(), "in round 2, the driver crashed");
}

#[test]
fn a_chosen_variant_that_keeps_crashing_counts_as_failed() {
    let record = &Machine::with_fault("abort", "run")
        .with("FAULT_ROUND", "2 3")
        .with("FAULT_IN", "chase_local")
        .measure("local/latency --rounds 4 --jobs 1", 0)[0];
    assert_eq!(first(record).rounds.len(), 2);
    assert_eq!(record.rows[0].failed_variants, [("chase".into(), Status::Crashed)]);
}

#[test]
fn a_driver_that_fails_to_shut_down_loses_nothing() {
    for fault in ["abort", "hang"] {
        let record = &Machine::with_fault(fault, "shutdown").measure("local/latency --rounds 3", 0)[0];
        assert_eq!(first(record).rounds.len(), 3);
        assert_has(&record.rows[0].reason(), "while shutting down");
    }
}

#[test]
fn a_device_that_keeps_failing_is_given_up() {
    let machine = Machine::with_fault("abort", "build");
    let record = &machine.measure("--jobs 1", 1)[0];
    assert_eq!(machine.read("counter").len(), 6, "workers that opened the device, two for its probe");
    assert_eq!(statuses(record).iter().filter(|&&status| status == Status::Crashed).count(), 4);
    let last = record.rows.last().unwrap();
    assert_eq!(last.status, Status::NotRun);
    assert_has(&last.reason(), "given up");
}

#[test]
fn a_family_that_crashes_does_not_get_the_device_given_up() {
    let record = &Machine::with_fault("abort", "build")
        .with("FAULT_IN", IN_CHAINS)
        .measure("flops/f32 flops/f64 int local/latency --rounds 2", 1)[0];
    assert_eq!(record.row("local/latency").unwrap().measured.as_ref().unwrap().rounds.len(), 2);
}

#[test]
fn drivers_that_die_while_listing_or_do_not_load_are_named_and_the_rest_is_measured() {
    for (fault, words) in [("abort", "crashed"), ("hang", "hung")] {
        let machine = Machine::with_fault(fault, "list")
            .with("FAULT_DRIVER", "libdying")
            .with("OCL_ICD_VENDORS", "vendors");
        machine.write("vendors/dying.icd", "libdying.so");
        machine.write("vendors/empty.icd", "");
        machine.write("vendors/missing.icd", "/nowhere/libmissing.so\n");
        machine.write("vendors/pocl.icd", fs::read(POCL).unwrap());
        let listed = machine.clgauge(&format!("devices --format csv {TIMEOUT}")).expect(0).rows();
        let reason = |icd: &str| &listed.iter().find(|row| row["icd"] == icd).unwrap()["reason"];
        assert_eq!(listed[0]["status"], "ok");
        assert_has(reason("dying.icd"), words);
        assert_has(reason("empty.icd"), "names no library");
        assert_has(reason("missing.icd"), "/nowhere/libmissing.so: cannot open shared object file");

        let outcome = machine.clgauge(&format!("local/latency --quick --format csv {TIMEOUT}")).expect(0);
        assert_eq!(outcome.rows()[0]["status"], "ok");
        assert_has(&outcome.stderr, "missing.icd");
    }
}

#[test]
fn a_smaller_group_than_the_device_claims_is_planned_for() {
    for fault in ["small-kernel-group", "small-launch-group"] {
        let record = &Machine::with_fault(fault, "12")
            .measure("atomics/local/add-i32/private local/read --rounds 2", 0)[0];
        assert_eq!(statuses(record), [Status::Ok; 2]);
        assert!(record.rows.iter().all(|row| row.failed_variants.is_empty()));
    }
}

#[test]
fn a_failed_allocation_shrinks_the_working_set_and_flags_it() {
    for fault in ["no-memory", "no-memory-at-use"] {
        for row in &Machine::with_fault(fault, (40 * MIB).to_string())
            .measure("global/read global/triad --rounds 2", 0)[0]
            .rows
        {
            let measured = row.measured.as_ref().unwrap();
            assert!(
                (16 * MIB..=40 * MIB).contains(&measured.working_set.unwrap()) && measured.may_fit_cache,
                "{row:?}"
            );
            assert_has(&row.reason(), "may fit in cache");
        }
    }
}

#[test]
fn odd_limits_give_values_or_reasons() {
    // Group size, local memory, compute units, clock, address bits and the first dimension.
    for limits in ["0x1004=12 0x1023=1024 0x1002=0 0x100c=0 0x100d=32", "0x1004=4294967295 0x1005=4294967295"]
    {
        let record = &Machine::with_limits(limits)
            .measure("flops/f32 global/read local atomics/local sync/barrier --quick", 0)[0];
        assert!(statuses(record).iter().all(|&status| status == Status::Ok), "{record:?}");
    }
    let record = &Machine::with_limits("0x1023=0").measure("local/read --quick", 0)[0];
    assert_eq!(statuses(record), [Status::Unsupported]);
    assert_has(&record.rows[0].reason(), "of local memory");
}

#[test]
fn what_a_driver_prints_goes_to_a_log() {
    let machine = Machine::with_fault("chatter", "");
    let outcome = machine.clgauge("local/latency --quick --format csv --out run").expect(0);
    assert_eq!(outcome.stdout, machine.read("run/summary.csv"));
    assert!(!outcome.stderr.contains("chatter"));
    for stream in ["stdout", "stderr"] {
        assert_has(&machine.read("run/logs/device-0-output.log"), &format!("chatter on {stream}"));
    }
}

#[test]
#[cfg(unix)]
fn a_hostile_name_stays_text_and_reads_back() {
    use std::os::unix::ffi::OsStrExt;
    let bytes = b"=cmd|'/c', \"a;b\" <b>*x*</b> ../../y \x1b[31m\xff";
    let name = String::from_utf8_lossy(bytes);
    let machine = Machine::with_fault("name", std::ffi::OsStr::from_bytes(bytes));
    assert_eq!(machine.measure("local/latency --quick", 0)[0].identity.device, name);
    for file in ["run/summary.csv", "run/samples.csv"] {
        assert_has(&machine.read(file), ",\"'=cmd|");
    }
    let output = |arguments: &str| machine.clgauge(arguments).expect(0).stdout;
    let json: serde_json::Value = serde_json::from_str(&output("devices --format json")).unwrap();
    assert_eq!(json[0]["device"], *name);
    assert!(!output("local/latency --quick").contains('\x1b'));
    assert_has(&output("info --format markdown"), r#"\=cmd\|'/c', "a;b" \<b\>\*x\*\</b\>"#);
    assert_has(&output("info --from run --format csv"), ",\"'=cmd|");
}
