//! Drivers, machines and workers that could make a wrong number look right. Each gives the true
//! value or none, through the real binary on PoCL behind `faults.c`.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use clgauge::Status;
use clgauge::internals::{Clock, Inventory, ProcessLauncher, Record, Row, discover};
use itertools::Itertools;

use crate::support::{BINARY, Machine, POCL, RUSTICL, assert_has, in_own_process};

/// A GPU with one compute unit, and the clock that suits the times which `faults.c` makes up.
pub const SMALL_GPU: &str = "0x1000=4 0x1002=1 0x100c=1393";

fn statuses(record: &Record) -> Vec<Status> {
    record.rows.iter().map(|row| row.status).collect()
}

fn value(row: &Row) -> f64 {
    row.measured.as_ref().unwrap_or_else(|| panic!("{row:?}")).value
}

/// A number of each sample that counts for a benchmark.
pub fn sampled(machine: &Machine, benchmark: &str, column: &str) -> Vec<f64> {
    let samples = machine.rows("run/samples.csv").into_iter();
    let counted = samples.filter(|sample| sample["benchmark"] == benchmark && sample["round"] != "0");
    counted.map(|sample| sample[column].parse().unwrap()).collect()
}

#[test]
fn work_that_is_dropped_in_a_pattern_gives_no_value() {
    let record = &Machine::with_fault("half-copies", "").measure("transfer --quick", 1)[0];
    assert_eq!(statuses(record), [Status::WrongResult; 4]);

    // Six of every eight groups, and then a single one.
    for skipped in ["get_group_id(0) % 8 < 6", "get_group_id(0) == 77"] {
        let head = "kernel void global_write(global WORDS *data, uint to, WALK)\n{";
        let machine =
            Machine::with_fault("rewrite", head).with("FAULT_TO", format!("{head} if ({skipped}) return;"));
        let record = &machine.measure("global/read global/write --quick", 1)[0];
        assert_eq!(statuses(record), [Status::Ok, Status::WrongResult]);
        assert_has(&record.rows[1].reason(), "was not written");
    }
}

#[test]
fn trouble_in_the_check_is_named_and_not_blamed_on_the_kernel() {
    for (fault, place, words) in [
        ("abort", "run", "while checking the output of"),
        ("launch-error", "", "the check of the output failed"),
    ] {
        let machine = Machine::with_fault(fault, place).with("FAULT_IN", "kernel void digest");
        let row = &machine.measure("local/latency --quick", 1)[0].rows[0];
        assert_has(&row.reason(), words);
    }
    // Digests that all agree, whatever the data, vouch for nothing.
    let machine = Machine::with_fault("rewrite", "sum += x ^ x >> 15;").with("FAULT_TO", "");
    assert_eq!(statuses(&machine.measure("global/copy --quick", 0)[0]), [Status::Ok]);
    let machine = Machine::with_fault("rewrite", "stretch[place] = blank;").with("FAULT_TO", ";");
    assert_has(&machine.measure("global/copy --quick", 1)[0].rows[0].reason(), "did not wipe the output");
}

#[test]
fn only_a_completed_event_ends_a_sample() {
    let record =
        &Machine::with_fault("finish-early", "").measure("local/latency transfer/upload --quick", 0)[0];
    // No processor copies a terabyte in a second.
    assert!(record.rows[1..].iter().all(|row| value(row) < 1000.0), "{record:?}");
}

#[test]
fn passes_are_batched_where_the_wait_would_count() {
    let machine = Machine::with_fault("slow-wait", "3000").with("FAULT_LIMITS", "0x1010=65536");
    machine.measure("transfer/upload/pageable --quick", 0);
    assert!(
        sampled(&machine, "transfer/upload/pageable", "work").iter().all(|&bytes| bytes >= 2.0 * 65536.0)
    );
}

#[test]
fn a_gpu_that_reports_one_compute_unit_is_filled() {
    let machine = Machine::with_fault("wide", "24")
        .with("FAULT_LIMITS", SMALL_GPU)
        .with("FAULT_IN", "kernel void chains");
    machine.measure("int/i32 --variant square-w1-c4 --rounds 3", 0);
    let full = 24.0 * 256.0 * 4.0 * 34.0 * 2.0 / 400e3;
    let rates = sampled(&machine, "int/i32@square-w1-c4", "event_value");
    assert!(
        !rates.is_empty() && rates.iter().all(|rate| (rate / full - 1.0).abs() < 0.01),
        "{rates:?}, not {full}"
    );
}

#[test]
fn a_busy_gpu_gives_true_values_from_short_launches_or_none_and_is_no_regression() {
    let machine = Machine::with_fault("shared", "1")
        .with("FAULT_LIMITS", SMALL_GPU)
        .with("FAULT_IN", "kernel void chains");
    let record = &machine.measure("int/i32 launch/round-trip --rounds 2", 1)[0];
    assert_eq!(statuses(record), [Status::Ok, Status::Busy]);
    assert_has(&record.rows[0].reason(), "another process");
    assert!(sampled(&machine, "int/i32", "event_ns").iter().all(|&length| length <= 1e6));

    let machine = machine.with("FAULT", "none");
    machine.clgauge("launch/round-trip --rounds 5 --out quiet").expect(0);
    assert_ne!(machine.clgauge("compare quiet run --fail-on-regression").status, 1);
}

#[test]
fn a_card_that_drops_out_does_not_get_its_twins_rounds() {
    let machine = Machine::with_fault("twins", "2").with("POCL_DEVICES", "pthread pthread");
    let records = machine.measure("local/latency --rounds 3 --jobs 1", 1);
    let rounds = records.iter().map(|record| record.rows[0].measured.as_ref().unwrap().rounds.len());
    assert_eq!(rounds.collect_vec(), [1, 3]);
    assert_has(&records[0].rows[0].reason(), "the device is gone");
}

#[test]
fn a_loader_that_ignores_the_chosen_driver_is_refused() {
    let machine = Machine::with_fault("ignores-icd", POCL).with("RUSTICL_ENABLE", "llvmpipe");
    let outcome = machine
        .clgauge(&format!("local/latency --quick --icd {POCL} --icd {RUSTICL} --format csv"))
        .expect(1);
    assert_has(&outcome.stderr, "would measure another driver in its place");
    assert_eq!(outcome.rows().len(), 1);

    // A loader that adds all installed drivers to the chosen one.
    let machine = machine.with("FAULT_VALUE", "/etc/OpenCL/vendors");
    let rows =
        machine.clgauge(&format!("devices --icd {POCL} --icd {RUSTICL} --format csv")).expect(0).rows();
    assert_eq!(
        rows.iter().map(|row| &row["platform"]).collect_vec(),
        ["Portable Computing Language", "rusticl"]
    );
}

#[test]
fn a_driver_that_two_files_name_is_listed_once() {
    let machine = Machine::new().with("OCL_ICD_VENDORS", "vendors");
    ["vendors/a.icd", "vendors/b.icd"].iter().for_each(|name| machine.write(name, fs::read(POCL).unwrap()));
    assert_eq!(machine.clgauge("devices --format csv").expect(0).rows().len(), 1);
}

#[test]
fn a_failed_wait_or_mapping_is_an_error_and_no_crash() {
    for (fault, benchmark) in
        [("finish-fails", "transfer/download/pageable"), ("null-map", "transfer/upload/pinned")]
    {
        let record = &Machine::with_fault(fault, "").measure(&format!("{benchmark} --quick"), 1)[0];
        assert_eq!(statuses(record), [Status::LaunchFailed], "{record:?}");
    }
}

#[test]
fn our_own_faults_are_not_blamed_on_the_driver() {
    let machine = Machine::with_fault("garbled-reply", "").with("FAULT_IN", "chase_local");
    let row = &machine.measure("local/latency --quick", 1)[0].rows[0];
    assert_eq!(row.status, Status::Internal);
    assert_has(&row.reason(), "clgauge is at fault, not the driver");

    let mut worker =
        machine.command(BINARY).arg("worker").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut requests = worker.stdin.take().unwrap();
    requests.write_all(b"\"Sample\"\n").unwrap();
    assert_has(&String::from_utf8_lossy(&worker.wait_with_output().unwrap().stdout), "its worker panicked");
}

#[test]
#[cfg(unix)]
fn a_worker_of_another_version_is_refused() {
    let machine = Machine::new();
    machine.write("older.txt", "#!/bin/sh\nprintf '\\001clgauge {\"Hello\":{\"version\":\"0.0.1\"}}\\n'\n");
    // A file that this process has open for writing could not be run.
    assert!(machine.command("install").args(["older.txt", "older"]).status().unwrap().success());
    let refusal = |program: &std::path::Path| {
        Inventory::take(&ProcessLauncher::new(program), &[]).unwrap_err().to_string()
    };
    assert_has(&refusal(&machine.path("older")), "is version 0.0.1");
    assert_has(&refusal("true".as_ref()), "does not start as a worker");
}

#[test]
#[cfg(target_os = "linux")]
fn the_library_gives_each_of_pocls_threads_a_core() {
    let cores = fs::read_to_string("/proc/cpuinfo")
        .unwrap()
        .lines()
        .filter(|line| line.starts_with("processor"))
        .count();
    let usable = rustix::thread::sched_getaffinity(None).unwrap().count() as usize;
    in_own_process(&Machine::new().with("POCL_MAX_PTHREAD_COUNT", usable.min(cores).to_string()), || {
        discover(None).unwrap();
        let allowed = fs::read_dir("/proc/self/task").unwrap().map(|thread| {
            let status = fs::read_to_string(thread.unwrap().path().join("status")).unwrap();
            status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:\t")).unwrap().to_owned()
        });
        assert_eq!(allowed.filter(|cores| cores.parse::<u32>().is_ok()).unique().count(), usable);
    });
}

#[test]
fn a_clock_that_could_not_be_checked_is_not_used() {
    for (fault, place) in [("abort", "run"), ("launch-error", "")] {
        let machine = Machine::with_fault(fault, place).with("FAULT_IN", "kernel void chains");
        // On a busy machine, the row's own samples may give the reason first.
        let row = &machine.measure("local/latency --quick", 0)[0].rows[0];
        assert_eq!(row.measured.as_ref().unwrap().clock, Clock::Host, "{row:?}");
    }
}
