//! Reading, comparing and reporting saved runs, on a machine without OpenCL.

use std::error::Error;
use std::{fs, io};

use clgauge::Status;
use clgauge::internals::{MAX_FILE_BYTES, Record, read_runs, summary_table};
use serde_json::Value;

use crate::support::{Machine, assert_has, project};

/// A machine without a loader, which has the run of format 1 as `saved`.
pub fn machine_with_a_saved_run() -> Machine {
    let machine = Machine::without_loader();
    for file in ["summary.csv", "devices.json"] {
        machine.write(
            &format!("saved/{file}"),
            fs::read(project("tests/all/data/format-1").join(file)).unwrap(),
        );
    }
    machine
}

/// Saves the run of format 1 again, under another id and runner and with its speeds scaled.
pub fn save_copy(machine: &Machine, folder: &str, runner: &str, speed: f64, change: impl Fn(&mut Record)) {
    let mut records = read_runs(&[machine.path("saved")]).unwrap();
    for record in &mut records {
        (record.origin.run, record.origin.runner) =
            (format!("{}-{folder}", record.origin.run), runner.into());
        for row in &mut record.rows {
            let factor = if row.unit.is_rate() { speed } else { 1.0 / speed };
            if let Some(measured) = &mut row.measured {
                measured.value *= factor;
                measured.rounds.iter_mut().for_each(|round| round.value *= factor);
            }
        }
        change(record);
    }
    machine.write(&format!("{folder}/summary.csv"), summary_table(&records).csv());
}

#[test]
fn a_run_of_format_1_opens_whole() {
    let machine = machine_with_a_saved_run();
    let records = read_runs(&[machine.path("saved")]).unwrap();
    let (written, read) = (machine.read("saved/summary.csv"), summary_table(&records).csv());
    let rows = |text: &str| {
        csv::Reader::from_reader(text.as_bytes())
            .deserialize()
            .map(Result::unwrap)
            .collect::<Vec<std::collections::HashMap<String, String>>>()
    };
    assert_eq!(rows(&written).len(), rows(&read).len());
    for (written, read) in rows(&written).iter().zip(rows(&read)) {
        written
            .iter()
            .filter(|(column, _)| *column != "format")
            .for_each(|(column, cell)| assert_eq!(&read[column], cell, "{column}"));
    }
    assert_eq!(records[0].row("flops/f32").unwrap().status, Status::Ok);
    save_copy(&machine, "newer", "elsewhere", 1.0, |_| ());
    for command in
        ["report saved", "compare saved newer", "tuning saved", "info --from saved", "plan --from saved"]
    {
        for format in ["table", "csv", "json", "markdown"] {
            assert!(
                machine.clgauge(&format!("{command} --format {format}")).expect(0).stdout.len() > 100,
                "{command}"
            );
        }
    }
}

#[test]
fn the_order_of_a_summarys_lines_does_not_matter() {
    let machine = machine_with_a_saved_run();
    let summary = machine.read("saved/summary.csv").replace("\nflops/", "\nunknown/");
    let mut lines: Vec<_> = summary.lines().collect();
    machine.write("ordered.csv", lines.join("\n"));
    fastrand::Rng::with_seed(1).shuffle(&mut lines[1..]);
    machine.write("shuffled.csv", lines.join("\n"));
    let report = |file| machine.clgauge(&format!("report {file}")).expect(0).stdout;
    assert_eq!(report("shuffled.csv"), report("ordered.csv"));
}

#[test]
fn a_matrix_of_jobs_is_gated() {
    let machine = machine_with_a_saved_run();
    for job in 0..3 {
        let speed = 1.0 + f64::from(job) / 500.0;
        save_copy(&machine, &format!("base/job{job}/deep"), &format!("a{job}"), speed, |_| ());
        save_copy(&machine, &format!("same/job{job}"), &format!("b{job}"), speed, |_| ());
        save_copy(&machine, &format!("slow/job{job}"), &format!("c{job}"), speed * 0.8, |_| ());
    }
    save_copy(&machine, "other", "d", 1.0, |record| record.identity.hardware = "Another GPU".into());
    fs::create_dir(machine.path("empty")).unwrap();
    let gate =
        |new: &str| machine.clgauge(&format!("compare base {new} --fail-on-regression --format markdown"));

    assert!(gate("same").expect(0).stdout.starts_with("**No regression"));
    let slow = gate("slow").expect(1).stdout;
    assert!(slow.starts_with("**Regression"));
    assert_has(&slow, "| 0.800 |");
    assert_has(&slow, "Each side has several runners");
    machine.clgauge("compare base slow").expect(0);
    gate("slow --threshold 40").expect(0);
    assert_has(&gate("other").expect(2).stderr, "no hardware");
    gate("other --same-hardware compute=Another").expect(0);
    assert_has(&gate("empty").expect(2).stderr, "empty: there is no summary.csv");
    assert_has(
        &gate("slow --only flops --ignore flops").expect(2).stderr,
        "no benchmark has comparable values",
    );
    assert_has(&gate("slow --only flop").expect(2).stderr, "no benchmark matches");
    assert_has(
        &machine.clgauge("compare base slow --format junit").stdout,
        "<failure message=\"slower, ratio 0.800",
    );
}

#[test]
fn a_fleet_report_names_the_slow_node_and_counts_a_copy_once() {
    let machine = machine_with_a_saved_run();
    for node in 0..6 {
        save_copy(
            &machine,
            &format!("fleet/{node}"),
            &format!("node{node}"),
            if node == 4 { 0.85 } else { 1.0 },
            |_| (),
        );
    }
    machine.write("fleet/renamed copy.CSV", machine.read("fleet/0/summary.csv"));
    machine.write("fleet/notes.csv", "not,ours\n");
    let report = machine.clgauge("report fleet fleet/1").expect(0).stdout;
    assert!(report.starts_with("node4 stands out: "), "{report}");
    assert_has(&report, "6 runs on 6 runners");
    // Some services show a failure's message, and GitLab its text.
    let junit = machine.clgauge("report fleet --format junit").stdout;
    assert_has(&junit, "<failure message=\"node4 at 0.85");
    assert_has(&junit, "\">node4 at 0.85");
}

#[test]
fn a_report_names_each_lost_side_once_even_if_one_name_starts_with_another() {
    let machine = machine_with_a_saved_run();
    for runner in ["node1", "node10"] {
        let lose_a_side = |record: &mut Record| record.origin.lost_drivers = vec!["new.icd".into()];
        save_copy(&machine, &format!("fleet/{runner}"), runner, 1.0, lose_a_side);
    }
    let report = machine.clgauge("report fleet").expect(0).stdout;
    let named = report.lines().filter_map(|line| Some(line.split_once("gave no device on ")?.1));
    assert_eq!(named.collect::<Vec<_>>(), ["runner node1", "runner node10"]);
}

#[test]
fn links_to_runs_are_followed_and_those_that_dangle_or_go_in_a_circle_hide_none() {
    let machine = machine_with_a_saved_run();
    for (folder, runner) in [("runs/m", "a"), ("runs/z", "b"), ("disk/deep/run", "c"), ("single", "d")] {
        save_copy(&machine, folder, runner, 1.0, |_| ());
    }
    let links = [
        ("runs/folder", "../disk"),
        ("runs/file.csv", "../single/summary.csv"),
        ("runs/dangling", "nowhere"),
        ("runs/summary.csv", "nowhere"),
        ("runs/itself", "itself"),
        ("runs/m/parent", ".."),
        ("disk/back", "../runs"),
        ("linked", "runs"),
    ];
    for (link, target) in links {
        std::os::unix::fs::symlink(target, machine.path(link)).unwrap();
    }
    for path in ["runs", "linked"] {
        let outcome = machine.clgauge(&format!("report {path}")).expect(0);
        assert_has(&outcome.stdout, "4 runs on 4 runners");
        assert_eq!(outcome.stderr, "");
    }
    assert_has(&machine.clgauge("report runs/dangling").expect(2).stderr, "runs/dangling: No such file");
}

#[test]
fn an_error_keeps_its_cause_and_names_it_once() {
    let machine = Machine::without_loader();
    let error = read_runs(&[machine.path("nowhere")]).unwrap_err();
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>()).unwrap();
    assert_eq!(cause.kind(), io::ErrorKind::NotFound);
    assert_eq!(machine.clgauge("report nowhere").expect(2).stderr, format!("error: nowhere: {cause}\n"));
}

#[test]
fn of_two_copies_that_were_taken_during_a_run_the_later_counts() {
    let machine = machine_with_a_saved_run();
    let mut records = read_runs(&[machine.path("saved")]).unwrap();
    records[0].origin.complete = false;
    let later = records[0].rows.clone();
    machine.write("copies/b/summary.csv", summary_table(&records).csv());
    records[0].rows[5..].iter_mut().for_each(|row| (row.status, row.measured) = (Status::NotRun, None));
    machine.write("copies/a/summary.csv", summary_table(&records).csv());
    assert_eq!(read_runs(&[machine.path("copies")]).unwrap()[0].rows, later);
}

#[test]
fn ci_formats_have_their_shapes() {
    let machine = machine_with_a_saved_run();
    let json = |format: &str| {
        serde_json::from_str::<Value>(
            &machine.clgauge(&format!("report saved --format {format}")).expect(0).stdout,
        )
        .unwrap()
    };
    let (rates, latencies) = (json("github-rates"), json("github-latencies"));
    let record = &read_runs(&[machine.path("saved")]).unwrap()[0];
    assert_eq!(rates[1]["value"], record.value("flops/f32").unwrap());
    assert!(
        rates[1]["range"].is_string()
            && rates.as_array().unwrap().iter().all(|entry| entry["unit"].as_str().unwrap().ends_with("/s"))
    );
    assert_eq!(latencies[0]["unit"], "ns");

    let bencher = json("bencher");
    let (_, round_trip) = bencher
        .as_object()
        .unwrap()
        .iter()
        .find(|(name, _)| name.starts_with("launch/round-trip on "))
        .unwrap();
    let number = |key: &str| round_trip["latency"][key].as_f64().unwrap();
    assert!((number("value") / record.value("launch/round-trip").unwrap() - 1000.0).abs() < 0.1);
    assert!(number("lower_value") < number("upper_value"));
}

#[test]
fn bad_files_are_refused_with_their_name_and_the_cause() {
    let machine = machine_with_a_saved_run();
    let summary = machine.read("saved/summary.csv");
    machine.write("cut/summary.csv", summary.lines().take(4).collect::<Vec<_>>().join("\n"));
    machine.write(
        "copy/utf16.csv",
        [0xfeff].into_iter().chain(summary.encode_utf16()).flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    machine.write("copy/devices.json", machine.read("saved/devices.json"));
    fs::File::create(machine.path("huge.csv")).unwrap().set_len(MAX_FILE_BYTES + 1).unwrap();
    let refusal = |path: &str| machine.clgauge(&format!("report {path}")).expect(2).stderr;
    assert_has(&refusal("cut"), "cut/summary.csv: line 4: ");
    assert_has(&refusal("cut"), "truncated");
    assert_has(&refusal("huge.csv"), "over the limit of 32 MiB");
    assert_has(&refusal("saved/devices.json"), "not a clgauge file");
    assert_has(&refusal("nowhere"), "nowhere: No such file");
    assert_eq!(
        machine.clgauge("report copy/utf16.csv --format csv").stdout,
        machine.clgauge("report saved --format csv").stdout
    );
}
