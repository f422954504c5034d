//! A run that is stopped, or that cannot write, loses nothing and leaves nothing running.

#![cfg(target_os = "linux")]

use std::fmt::Display;
use std::fs;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use clgauge::Status;
use clgauge::internals::read_runs;

use crate::support::{BINARY, Machine, Outcome, assert_has};

/// Waits for something that must happen. The deadline only keeps a failure from hanging the tests.
fn eventually<T>(what: &str, look: impl Fn() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(120), "waited in vain until {what}");
        sleep(Duration::from_millis(20));
    }
}

fn children(parent: u32) -> Vec<String> {
    let has_parent = |pid: &String| {
        fs::read_to_string(format!("/proc/{pid}/status"))
            .is_ok_and(|status| status.contains(&format!("PPid:\t{parent}\n")))
    };
    fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .filter(has_parent)
        .collect()
}

fn is_alive(process: &str) -> bool {
    fs::read_to_string(format!("/proc/{process}/status")).is_ok_and(|status| !status.contains("zombie"))
}

fn send(signal: &str, processes: impl Display) {
    Outcome::of(Command::new("sh").args(["-c", &format!("kill -{signal} {processes}")])).expect(0);
}

/// Starts a command that measures into `run`, and waits until it has a value.
fn under_way(machine: &Machine, program: &str, arguments: &str) -> Child {
    let mut command = machine.command(program);
    let child = command
        .args(shlex::split(arguments).unwrap())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually("a row is saved", || read_runs(&[machine.path("run")]).ok()?[0].value("local/latency"));
    child
}

fn assert_undisturbed(machine: &Machine, mut parent: Child) {
    assert_eq!(parent.wait().unwrap().code(), Some(0));
    for row in &read_runs(&[machine.path("run")]).unwrap()[0].rows {
        assert!(row.lost_rounds.is_empty() && row.failed_variants.is_empty(), "{row:?}");
    }
}

#[test]
fn a_run_that_is_stopped_for_longer_than_the_timeout_goes_on_unharmed() {
    // The parent is nearly always waiting for the driver, with a second of the timeout left.
    let machine = Machine::with_fault("near-timeout", "");
    let parent = under_way(&machine, BINARY, "local/latency sync/barrier --rounds 1 --timeout 12 --out run");
    let everybody = format!("{} {}", parent.id(), children(parent.id()).join(" "));
    send("STOP", &everybody);
    sleep(Duration::from_secs(2));
    send("CONT", &everybody);
    assert_undisturbed(&machine, parent);
}

#[test]
fn a_run_under_nohup_outlives_its_terminal() {
    let machine = Machine::new();
    let parent = under_way(&machine, "nohup", &format!("{BINARY} local/latency --rounds 20 --out run"));
    send("HUP", parent.id());
    assert_undisturbed(&machine, parent);
}

#[test]
fn workers_that_wait_frozen_end_with_their_parent() {
    let machine = Machine::new();
    let mut parent = under_way(&machine, BINARY, "local/latency --rounds 1000 --jobs 4 --out run");
    let is_frozen = |worker: &String| {
        fs::read_to_string(format!("/proc/{worker}/status")).is_ok_and(|status| status.contains("(stopped)"))
    };
    let frozen = eventually("a worker waits", || children(parent.id()).into_iter().rfind(is_frozen));
    parent.kill().unwrap();
    parent.wait().unwrap();
    eventually("the worker is gone", || (!is_alive(&frozen)).then_some(()));
}

#[test]
fn a_signal_leaves_an_incomplete_run_and_no_worker() {
    for (signal, status) in [("INT", Some(130)), ("TERM", Some(130)), ("KILL", None)] {
        // The worker hangs in the second benchmark, which is the hardest place to stop it.
        let machine = Machine::with_fault("hang", "build").with("FAULT_IN", "kernel void count");
        let arguments =
            ["local/latency", "launch/round-trip", "--out", "run", "--timeout", "600", "--jobs", "1"];
        let mut parent = machine
            .command(BINARY)
            .args(arguments)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("a row is saved", || read_runs(&[machine.path("run")]).ok()?[0].value("local/latency"));
        let [worker] = &children(parent.id())[..] else { panic!("there is one worker") };

        send(signal, parent.id());
        assert_eq!(parent.wait().unwrap().code(), status);
        eventually("the worker is gone", || (!is_alive(worker)).then_some(()));

        let record = &read_runs(&[machine.path("run")]).unwrap()[0];
        assert!(!record.origin.complete);
        assert_eq!([record.rows[0].status, record.rows[1].status], [Status::Ok, Status::NotRun]);
        assert!(machine.read("run/samples.csv").ends_with('\n'));
        machine.write("base.csv", machine.read("run/summary.csv").replace(&record.origin.run, "earlier"));
        assert_has(
            &machine.clgauge("compare base.csv run --fail-on-regression").expect(2).stdout,
            "is incomplete",
        );
    }
}

#[test]
fn an_unwritable_folder_is_reported_before_anything_is_measured() {
    let machine = Machine::with_fault("none", "");
    machine.write("file", "");
    assert_has(&machine.clgauge("--out file/run").expect(2).stderr, "cannot write a run there");
    assert!(!machine.path("counter").exists(), "a device was opened");
}

#[test]
fn a_full_disk_is_an_error_that_damages_no_file() {
    let machine = Machine::with_fault("none", "");
    // The limit on file size falls on the parent alone, and makes writes fail as a full disk does.
    let script = format!("trap '' XFSZ; exec {BINARY} local/latency launch --rounds 1000 --out run");
    let parent = machine.command("sh").args(["-c", &script]).stderr(Stdio::piped()).spawn().unwrap();
    eventually("a round is saved", || read_runs(&[machine.path("run")]).ok()?[0].value("launch/batched"));
    let limit = fs::metadata(machine.path("run/samples.csv")).unwrap().len() + 20_001;
    Outcome::of(
        Command::new("prlimit").args([format!("--pid={}", parent.id()), format!("--fsize={limit}:")]),
    )
    .expect(0);

    let output = parent.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_has(&String::from_utf8_lossy(&output.stderr), "samples.csv: File too large");
    assert!(read_runs(&[machine.path("run")]).unwrap()[0].value("local/latency").is_some());
    let samples = machine.read("run/samples.csv");
    assert!(
        samples.ends_with('\n')
            && csv::Reader::from_reader(samples.as_bytes()).records().all(|record| record.is_ok())
    );
}

#[test]
fn runs_that_start_at_once_never_share_a_folder() {
    let machine = Machine::new();
    let together = |arguments: &str| {
        let mut statuses = std::thread::scope(|scope| {
            [(); 3].map(|()| scope.spawn(|| machine.clgauge(arguments).status)).map(|run| run.join().unwrap())
        });
        statuses.sort();
        statuses
    };
    assert_eq!(together("local/latency --quick"), [0, 0, 0]);
    assert_eq!(fs::read_dir(machine.path("results")).unwrap().count(), 3);
    assert_eq!(together("local/latency --quick --out one"), [0, 2, 2]);
}
