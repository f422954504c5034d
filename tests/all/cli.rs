//! The command line as a user meets it.

use std::fs;
use std::process::Stdio;

use crate::support::{BINARY, Machine, Outcome, POCL, RUSTICL, assert_has, project};

#[test]
fn a_run_prints_a_table_and_saves_three_files_that_agree() {
    let machine = Machine::new();
    let outcome = machine.clgauge("matrix local/latency --rounds 3 --runner box --tag build=1").expect(0);
    assert_has(&outcome.stdout, "unsupported: this driver offers no matrix instruction");
    assert!(
        outcome
            .stdout
            .lines()
            .any(|line| line.contains("local/latency") && line.contains("ns") && line.contains(['±', '–']))
    );

    let folder = outcome.stderr.split_whitespace().find(|word| word.starts_with("results/")).unwrap();
    let file = |name| machine.rows(&format!("{folder}/{name}"));
    let (summary, samples) = (file("summary.csv"), file("samples.csv"));
    assert_eq!(
        [&summary[1]["value"], &summary[0]["rounds"], &summary[0]["runner"], &summary[0]["tags"]],
        ["", "3", "box", "build=1"]
    );
    let number = |column: &str| summary[0][column].parse::<f64>().unwrap();
    assert!(number("ci_low") <= number("value") && number("value") <= number("ci_high"));
    assert_eq!(samples.iter().filter(|sample| sample["round"] != "0").count() as f64, number("samples"));
    assert_eq!(summary[0]["round_controls"].split(' ').count(), 3);
    assert_has(&machine.read(&format!("{folder}/devices.json")), "CL_DEVICE_MAX_COMPUTE_UNITS");

    assert_has(&machine.clgauge(&format!("--out {folder}")).expect(2).stderr, "never overwritten");
    assert_eq!(
        machine.clgauge("plan --all --format csv").expect(0).stdout,
        machine.clgauge(&format!("plan --all --format csv --from {folder}")).expect(0).stdout
    );
}

#[test]
fn what_is_missing_is_named_with_the_remedy() {
    let message = |machine: Machine| machine.clgauge("").expect(2).stderr;
    assert_has(
        &message(Machine::without_loader()),
        "loader is not installed.\nInstall it: `ocl-icd-libopencl1`",
    );
    assert_has(
        &message(Machine::new().with("OCL_ICD_VENDORS", "/proc/self/fd")),
        "no OpenCL driver is installed.\nInstall",
    );
    assert_has(
        &message(Machine::new().with("POCL_DEVICES", "none")),
        "no OpenCL driver has a device:\n  pocl.icd",
    );
}

#[test]
fn rusticl_without_a_device_names_its_variable() {
    let machine = Machine::new().with("OCL_ICD_VENDORS", RUSTICL).with("RUSTICL_ENABLE", "");
    assert_has(&machine.clgauge("").expect(2).stderr, "RUSTICL_ENABLE");
    assert_has(
        &machine.clgauge(&format!("devices --icd {POCL} --icd {RUSTICL}")).expect(0).stdout,
        "RUSTICL_ENABLE",
    );
    let when_set = machine.with("RUSTICL_ENABLE", "panfrost").clgauge("").expect(2).stderr;
    assert_has(&when_set, "finds no device for RUSTICL_ENABLE=panfrost");
    assert!(!when_set.contains("Set that"), "{when_set}");
}

#[test]
fn the_library_is_found_under_its_name_on_android() {
    let machine = Machine::without_loader();
    std::fs::remove_file(machine.path("libOpenCL.so")).unwrap();
    assert_has(&machine.clgauge("devices").expect(0).stdout, "PoCL");
}

#[test]
fn the_smoke_test_passes_with_a_driver_and_without() {
    let smoke = |machine: &Machine, rows: &str| {
        Outcome::of(
            machine
                .command(project("scripts/smoke.sh"))
                .env("ROWS", rows)
                .env("TMPDIR", machine.path(""))
                .arg(BINARY),
        )
    };
    smoke(&Machine::new(), "flops/f32").expect(0);
    let without_driver = Machine::new().with("OCL_ICD_VENDORS", "/proc/self/fd");
    smoke(&without_driver, "").expect(0);
    smoke(&without_driver, "flops/f32").expect(2);
    smoke(&Machine::with_fault("abort", "list"), "").expect(1);
}

#[test]
fn what_matches_nothing_lists_the_choices() {
    let machine = Machine::new();
    assert_has(&machine.clgauge("--device gpu").expect(2).stderr, "the choices are:\n  0: ");
    assert_has(&machine.clgauge("flop").expect(2).stderr, "choose from flops");
    assert_has(&machine.clgauge("--icd nothing.icd").expect(2).stderr, "cannot read nothing.icd");
    assert_has(&machine.clgauge("reprot results").expect(2).stderr, "did you mean `clgauge report`?");
    assert_has(
        &machine.clgauge("flops/f32 --variant wide").expect(2).stderr,
        "the choices are: square-w16-c12",
    );
    assert!(!machine.path("results").exists());
    for selector in ["0", "CPU", "pocl", "portable"] {
        machine.clgauge(&format!("info --device {selector}")).expect(0);
    }
}

#[test]
fn a_driver_in_both_variables_is_listed_once() {
    let library = fs::read_to_string(POCL).unwrap();
    let rows = Machine::new()
        .with("OCL_ICD_FILENAMES", library.trim())
        .clgauge("devices --format csv")
        .expect(0)
        .rows();
    assert_eq!(rows.len(), 1);
}

#[test]
fn narrow_terminals_no_color_and_closed_pipes_are_honoured() {
    let narrow = Machine::new().with("COLUMNS", "50").clgauge("list").expect(0).stdout;
    assert!(narrow.lines().all(|line| line.chars().count() <= 50), "{narrow}");

    let on_terminal = |no_color| {
        let mut script = Machine::new().with("TERM", "xterm").command("script");
        script
            .current_dir("/")
            .args(["-qec", &format!("{BINARY} list flops"), "/dev/null"])
            .env_remove("NO_COLOR")
            .env_remove("CLICOLOR");
        Outcome::of(script.envs(Option::into_iter(no_color).map(|value: &str| ("NO_COLOR", value))))
            .expect(0)
            .stdout
            .contains('\x1b')
    };
    assert_eq!([on_terminal(None), on_terminal(Some("1"))], [true, false]);

    let machine = Machine::new();
    let mut child = machine
        .command(BINARY)
        .args(["plan", "--all"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn ci_gives_the_runner_and_the_commit_and_hosted_jobs_share_no_runner() {
    let github = |job: &str| {
        let variables = [
            ("GITHUB_ACTIONS", "true"),
            ("RUNNER_ENVIRONMENT", "github-hosted"),
            ("RUNNER_NAME", "hosted"),
            ("GITHUB_SHA", "abc"),
            ("GITHUB_JOB", job),
        ];
        variables
            .iter()
            .fold(Machine::new(), |machine, (name, value)| machine.with(name, value))
            .measure("matrix --quick", 0)
            .remove(0)
            .origin
    };
    let (first, again, second) = (github("base"), github("base"), github("new"));
    assert_eq!([&first.runner, &first.commit], ["hosted", "abc"]);
    assert!(first.runner_key() == again.runner_key() && first.runner_key() != second.runner_key());

    let gitlab = Machine::new()
        .with("GITLAB_CI", "true")
        .with("CI_RUNNER_DESCRIPTION", "rack 4")
        .with("CI_COMMIT_SHA", "def");
    let origin = gitlab.measure("matrix --quick", 0).remove(0).origin;
    assert_eq!([origin.runner, origin.commit], ["rack 4", "def"]);
    assert_eq!(Machine::new().measure("matrix --quick --tag commit=c0ffee", 0)[0].origin.commit, "c0ffee");
}

#[test]
fn quick_skips_the_search_only_on_an_exact_match() {
    let machine = Machine::new();
    machine.clgauge("flops/f32 --rounds 1 --out first").expect(0);
    let table = machine.clgauge("tuning first --format csv").expect(0);
    machine.write("exact.csv", &table.stdout);
    machine.write("older.csv", table.stdout.replace(&table.rows()[0]["driver"], "0.1"));
    let tried = |arguments: &str| {
        machine.measure(&format!("flops/f32 {arguments}"), 0)[0].rows[0]
            .measured
            .as_ref()
            .unwrap()
            .pilots
            .len()
    };
    assert_eq!(
        ["--quick --tuning exact.csv", "--quick --tuning older.csv", "--rounds 1 --tuning exact.csv"]
            .map(tried),
        [1, 3, 3]
    );
    let level = |file: &str| {
        machine.clgauge(&format!("tuning {file} --look-up --format csv")).expect(0).rows()[0]["level"].clone()
    };
    assert_eq!(["exact.csv", "older.csv"].map(level), ["exact", "hardware"]);
}

#[test]
fn the_steps_of_the_drivers_workflow_pair_two_drivers_and_post_the_verdict() {
    let machine = Machine::with_fault("drop-items", "")
        .with("FAULT_DRIVER", "/./")
        .with("CLGAUGE", BINARY)
        .with("GITHUB_STEP_SUMMARY", "summary.md");
    // The same driver under another name, and only that one is faulty.
    let library = Outcome::of(machine.command("cc").arg("-print-file-name=libpocl.so.2")).stdout;
    machine.write("new.icd", library.replace("/libpocl", "/./libpocl"));
    let step =
        |arguments: &[&str]| Outcome::of(machine.command(project("scripts/ci-compare.sh")).args(arguments));

    step(&["measure", POCL, "new.icd", "runs/job", "atomics/global/add-i32/private", "--rounds", "2"])
        .expect(0);
    step(&["gate", "runs"]).expect(1);
    assert_has(&machine.read("summary.md"), "**Regression: 1 broken. ");
    assert_has(&machine.read("summary.md"), "(new.icd)");
}

#[test]
fn completions_and_man_pages_name_the_options() {
    let machine = Machine::new();
    assert_has(&machine.clgauge("completions bash").expect(0).stdout, "--fail-on-regression");
    machine.clgauge("man pages").expect(0);
    assert_has(&machine.read("pages/clgauge-run.1"), r"\-\-rounds");
}
