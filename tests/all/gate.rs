//! The gate on saved runs: what must fail it, `--accept`, `--bisect`, and what it prints.

use std::fs;

use clgauge::Status;
use clgauge::internals::{Clock, MAX_FILE_BYTES, Measured, Record, Side, median, read_runs, summary_table};

use crate::support::{BINARY, Machine, Outcome, POCL, assert_has, project};

const ROWS: [&str; 3] = ["flops/f32", "global/read", "local/read"];

/// Three rows of a real run on a GPU, as the run `run` on `runner` under the driver `version`.
pub fn gpu(run: &str, runner: &str, version: &str) -> Record {
    let mut record = read_runs(&[project("tests/all/data/format-1")]).unwrap().remove(0);
    record.rows.retain(|row| ROWS.contains(&row.benchmark.as_str()));
    (record.origin.run, record.origin.runner) = (run.into(), runner.into());
    (record.identity.driver, record.identity.icd) = (version.into(), format!("{version}.icd"));
    record
}

/// The same rows on a CPU device, whose control ran at this speed.
pub fn cpu(run: &str, runner: &str, version: &str, control: f64) -> Record {
    let mut record = gpu(run, runner, version);
    let identity = &mut record.identity;
    (identity.device, identity.hardware) = ("Chip".into(), "Chip, 2 cores".into());
    (identity.platform, identity.kind) = ("Acme".into(), "cpu".parse().unwrap());
    values(&mut record)
        .flat_map(|measured| &mut measured.rounds)
        .for_each(|round| round.control = Some(control));
    record
}

fn values(record: &mut Record) -> impl Iterator<Item = &mut Measured> {
    record.rows.iter_mut().filter_map(|row| row.measured.as_mut())
}

/// Multiplies each round of a value by its factor.
fn scale(measured: &mut Measured, factors: [f64; 5]) {
    measured.rounds.iter_mut().zip(factors).for_each(|(round, factor)| round.value *= factor);
    let rounds: Vec<_> = measured.rounds.iter().map(|round| round.value).collect();
    measured.value = median(&rounds).unwrap();
}

pub fn at_speed(mut record: Record, speed: f64) -> Record {
    values(&mut record).for_each(|measured| scale(measured, [speed; 5]));
    record
}

fn with_float(mut record: Record, factors: [f64; 5]) -> Record {
    scale(record.rows[0].measured.as_mut().unwrap(), factors);
    record
}

fn failing(mut record: Record, status: Status) -> Record {
    (record.rows[0].status, record.rows[0].measured) = (status, None);
    record
}

fn save<const N: usize>(machine: &Machine, folder: &str, mut records: [Record; N]) {
    records.iter_mut().enumerate().for_each(|(index, record)| record.index = index);
    machine.write(&format!("{folder}/summary.csv"), summary_table(&records).csv());
}

/// A machine with the run `ab`, in which `flops/f32` has these speeds on the new side.
fn paired(factors: [f64; 5]) -> Machine {
    let machine = Machine::new();
    save(&machine, "ab", [gpu("1", "a", "old"), with_float(gpu("1", "a", "new"), factors)]);
    machine
}

fn gate(machine: &Machine, arguments: &str) -> Outcome {
    machine.clgauge(&format!("compare {arguments} --fail-on-regression"))
}

#[track_caller]
fn verdicts(machine: &Machine, arguments: &str, status: i32) -> Vec<String> {
    let rows = gate(machine, &format!("{arguments} --format csv")).expect(status).rows();
    rows.iter().map(|row| row["verdict"].clone()).collect()
}

#[test]
fn one_bad_round_does_not_hide_a_halved_speed() {
    assert_eq!(
        verdicts(&paired([0.5, 0.501, 0.1, 0.499, 0.5]), "ab", 1),
        ["slower", "equivalent", "equivalent"]
    );
}

#[test]
fn a_faster_machine_excuses_no_loss() {
    let machine = Machine::new();
    save(&machine, "base", [cpu("1", "a", "old", 10.0)]);
    save(&machine, "new", [at_speed(cpu("2", "a", "new", 20.0), 0.5)]);
    assert_eq!(verdicts(&machine, "base new", 1), ["slower"; 3]);
}

#[test]
fn a_missing_runner_leaves_the_others_paired() {
    let machine = Machine::new();
    for node in 0..8 {
        let (runner, speed) = (format!("n{node}"), 0.85 + 0.05 * f64::from(node));
        save(&machine, &format!("base/{node}"), [at_speed(gpu(&format!("1{node}"), &runner, "old"), speed)]);
        if node != 3 {
            save(
                &machine,
                &format!("new/{node}"),
                [at_speed(gpu(&format!("2{node}"), &runner, "new"), 0.8 * speed)],
            );
        }
    }
    assert_eq!(verdicts(&machine, "base new", 1), ["slower"; 3]);
    assert_has(&gate(&machine, "base new").stdout, "whose speeds do not count: n3");
}

#[test]
fn one_slow_runner_fires_the_gate_and_is_named_however_many_are_fine() {
    for (count, in_turns) in [(6, true), (100, true), (100, false)] {
        let (machine, old, new) = (Machine::new(), gpu("", "", "old"), gpu("", "", "new"));
        for node in 0..count {
            let on_node = |record: &Record, run: &str| {
                let mut record = record.clone();
                (record.origin.run, record.origin.runner) = (format!("{run}{node}"), format!("n{node}"));
                record
            };
            let new =
                at_speed(on_node(&new, if in_turns { "a" } else { "b" }), if node == 3 { 0.3 } else { 1.0 });
            save(&machine, &format!("runs/{node}"), [on_node(&old, "a"), new]);
        }
        let answer = gate(&machine, "runs").expect(1).stderr;
        assert_has(&answer, "3 slower; the worst is ");
        assert_has(&answer, "at 0.30× its base on n3.");
    }
}

#[test]
fn one_pair_of_three_can_be_gated_and_has_one_verdict_wherever_it_is_shown() {
    let machine = Machine::new();
    let noisy = with_float(at_speed(gpu("1", "a", "third"), 0.5), [0.9, 1.0, 0.8, 1.1, 0.95]);
    save(&machine, "runs/abc", [gpu("1", "a", "first"), gpu("1", "a", "second"), noisy]);
    save(&machine, "runs/alone", [at_speed(gpu("2", "a", "third"), 3.0)]);
    assert_eq!(verdicts(&machine, "runs --new second", 0), ["equivalent"; 3]);
    assert_eq!(verdicts(&machine, "runs --base second --new third", 1), ["slower"; 3]);
    assert_has(&gate(&machine, "runs --new first").expect(2).stderr, "name another with --base");
    assert_has(&gate(&machine, "runs --new fourth").expect(2).stderr, "--new: 'fourth' must name one of");

    machine.clgauge("compare runs --html page.html").expect(0);
    let page = machine.read("page.html");
    let others = page.split_once("second → NVIDIA CUDA third").unwrap().1;
    for pair in ["--base second", "--base second --new third"] {
        let text = machine.clgauge(&format!("compare runs {pair}")).stdout;
        let row =
            text.lines().find(|line| line.starts_with("  flops/f32") && line.ends_with("slower")).unwrap();
        row.split_whitespace().skip(4).for_each(|cell| assert_has(others, &format!(">{cell}<")));
    }
}

#[test]
fn a_flaky_runner_excuses_no_other() {
    let machine = Machine::new();
    save(&machine, "base/a", [failing(gpu("1a", "a", "old"), Status::TimedOut)]);
    save(&machine, "new/a", [gpu("2a", "a", "new")]);
    for runner in ["b", "c"] {
        save(&machine, &format!("base/{runner}"), [gpu(&format!("1{runner}"), runner, "old")]);
        save(
            &machine,
            &format!("new/{runner}"),
            [failing(gpu(&format!("2{runner}"), runner, "new"), Status::WrongResult)],
        );
    }
    assert_eq!(verdicts(&machine, "base new", 1), ["broken", "equivalent", "equivalent"]);
    for (failing_runner, status) in [("a", 0), ("b", 1)] {
        for runner in ["a", "b", "c"] {
            let new = gpu(&format!("2{runner}"), runner, "new");
            let new = if runner == failing_runner { failing(new, Status::TimedOut) } else { new };
            save(&machine, &format!("new/{runner}"), [new]);
        }
        gate(&machine, "base new").expect(status);
    }
}

#[test]
fn a_driver_that_is_the_same_in_two_runs_is_held_against_its_own_failures() {
    let machine = Machine::new();
    save(
        &machine,
        "runs/1",
        [gpu("1", "a", "old"), failing(cpu("1", "a", "same", 10.0), Status::BuildFailed)],
    );
    for (failure, status) in [(Status::BuildFailed, 0), (Status::WrongResult, 1)] {
        save(&machine, "runs/2", [gpu("2", "a", "new"), failing(cpu("2", "a", "same", 10.0), failure)]);
        gate(&machine, "runs").expect(status);
    }
}

#[test]
fn a_gpu_that_is_gone_fails_unless_it_was_left_out_or_is_accepted() {
    let machine = Machine::new();
    let base = [gpu("1", "box", "old"), cpu("1", "box", "old", 10.0)];
    let in_container = |runner, unselected: &[&String]| {
        let mut record = cpu("2", runner, "old", 10.0);
        record.origin.machine = "another".into();
        record.origin.unselected = unselected.iter().map(|&hardware| hardware.clone()).collect();
        [record]
    };
    save(&machine, "same-name", in_container("box", &[]));
    save(&machine, "other-name", in_container("f00d", &[]));
    save(&machine, "left-out", in_container("f00d", &[&base[0].identity.hardware]));
    save(&machine, "base", base);
    assert_has(&gate(&machine, "base same-name").expect(1).stdout, "vanished from runner box");
    assert_has(
        &gate(&machine, "base other-name").expect(2).stdout,
        "BASE has 1 and NEW has 0 of NVIDIA H100",
    );
    gate(&machine, "base left-out").expect(0);
    machine.write("known.toml", "[[missing]]\ndevice = 'h100'\nreason = 'it was sold'");
    assert_has(
        &gate(&machine, "base same-name --accept known.toml").expect(0).stdout,
        "(accepted: it was sold)",
    );
}

#[test]
fn a_gpu_with_half_its_units_does_not_pass() {
    let machine = Machine::new();
    let halved = |run| {
        let mut record = at_speed(gpu(run, "a", "new"), 0.5);
        record.identity.hardware = record.identity.hardware.replace("132", "66");
        record
    };
    save(&machine, "base", [gpu("1", "a", "old"), cpu("1", "a", "old", 10.0)]);
    save(&machine, "new", [halved("2"), cpu("2", "a", "old", 10.0)]);
    save(&machine, "ab", [gpu("3", "a", "old"), halved("3")]);
    for runs in ["base new", "ab"] {
        assert_has(
            &gate(&machine, runs).expect(2).stdout,
            "66 compute units (compare the two with --same-hardware)",
        );
        gate(&machine, &format!("{runs} --same-hardware 132=66")).expect(1);
    }
}

#[test]
fn the_named_base_is_the_base_even_if_it_ran_alone() {
    let machine = paired([1.0; 5]);
    save(&machine, "third", [at_speed(gpu("0", "a", "third"), 2.0)]);
    gate(&machine, ".").expect(0);
    assert_eq!(verdicts(&machine, ". --base third.icd", 1), ["slower"; 6]);
}

#[test]
fn a_side_may_stand_for_another_build_in_each_run() {
    let machine = Machine::new();
    for night in ["1", "2"] {
        let side = |name: &str| Record {
            side: Side { name: name.into(), ..Side::default() },
            ..gpu(night, "a", night)
        };
        save(&machine, night, [at_speed(side("patched"), 0.5), side("main")]);
    }
    assert_eq!(verdicts(&machine, ".", 0), ["faster"; 6]);
    assert_eq!(verdicts(&machine, ". --base main", 1), ["slower"; 6]);
}

#[test]
fn the_first_line_says_no_regression_only_where_the_data_show_it() {
    let first_line = |factors, status| {
        gate(&paired(factors), "ab").expect(status).stdout.lines().next().unwrap().to_owned()
    };
    let about = "That is for NVIDIA CUDA new against NVIDIA CUDA old, at a threshold of 5%.";
    assert_eq!(first_line([1.0; 5], 0), format!("No regression: 3 equivalent. {about}"));
    let open = first_line([0.9, 1.0, 0.8, 1.1, 0.95], 0);
    assert!(
        open.starts_with("Not settled: 1 row is open, and a loss of up to 18% could hide in flops/f32."),
        "{open}"
    );
    assert_has(&first_line([1.1, 1.04, 1.01, 1.08, 1.03], 0), "No regression: 1 inconclusive");
    assert_has(&first_line([0.5, 0.1, 0.99, 0.11, 0.98], 2), "flops/f32 fell to 0.3");
}

#[test]
fn a_run_against_itself_and_files_that_hide_runs_are_errors() {
    let machine = paired([1.0; 5]);
    assert_has(&gate(&machine, "ab ab/summary.csv").expect(2).stderr, "BASE and NEW are the same run");
    machine.write("job-2.tar.gz", "");
    assert_has(&gate(&machine, ".").expect(2).stderr, "job-2.tar.gz: it is an archive");
    fs::remove_file(machine.path("job-2.tar.gz")).unwrap();

    let oversized = |name, start: &str| {
        machine.write(name, start);
        let file = fs::OpenOptions::new().write(true).open(machine.path(name)).unwrap();
        file.set_len(MAX_FILE_BYTES + 1).unwrap();
    };
    oversized("not-ours.csv", "a,b\n");
    gate(&machine, ".").expect(0);
    oversized("merged.csv", &machine.read("ab/summary.csv"));
    assert_has(&gate(&machine, ".").expect(2).stderr, "merged.csv: at 32 MiB it is over the limit");
}

#[test]
fn a_warning_reaches_every_format() {
    let machine = Machine::new();
    let mut new = gpu("1", "a", "new");
    new.rows[0].notes = vec!["check the cooling".into()];
    save(&machine, "ab", [gpu("1", "a", "old"), new]);
    for command in ["compare", "report"] {
        for format in ["table", "markdown", "csv", "json", "junit"] {
            let output =
                machine.clgauge(&format!("{command} ab --format {format} --html page.html")).expect(0);
            assert_has(&output.stdout, "check the cooling");
        }
        assert_has(&machine.read("page.html"), "check the cooling");
    }
    assert_has(&machine.clgauge("report ab --format github-rates").stdout, "check the cooling");
}

#[test]
fn unchanged_rows_fold_into_a_count() {
    let machine = paired([0.5; 5]);
    let [short, long] =
        ["", "--all-rows"].map(|option| machine.clgauge(&format!("compare ab {option}")).expect(0).stdout);
    assert_has(&short, "Not listed: 2 equivalent");
    let listed =
        |text: &str, verdict| text.lines().filter(|line| line.ends_with(&format!("  {verdict}"))).count();
    assert_eq!(
        [listed(&short, "slower"), listed(&short, "equivalent"), listed(&long, "equivalent")],
        [1, 0, 2]
    );
}

#[test]
fn rows_that_changed_alike_share_a_line() {
    let (machine, mut new) = (Machine::new(), at_speed(gpu("1", "a", "new"), 0.5));
    values(&mut new).for_each(|measured| measured.clock = Clock::Host);
    values(&mut new).last().unwrap().variant = "other".into();
    save(&machine, "ab", [gpu("1", "a", "old"), new]);
    let output = gate(&machine, "ab").expect(1).stdout;
    assert_has(&output, "Changed: flops/f32, global/read: clock event → host\n");
    assert_has(&output, "→ other, clock event → host\n");
    assert_eq!(output.matches("Changed:").count(), 2);
}

/// The code block of `docs/comparing.md` that starts with these words.
fn from_the_docs(start: &str) -> String {
    let page = fs::read_to_string(project("docs/comparing.md")).unwrap();
    page[page.find(start).unwrap()..].split("```").next().unwrap().to_owned()
}

#[test]
fn an_accepted_regression_stays_visible_and_a_further_drop_fires() {
    let accepting = |speed, entry: &str| {
        let machine = paired([speed; 5]);
        machine.write("known.toml", entry);
        gate(&machine, "ab --accept known.toml")
    };
    let entry = "[[regression]]\nbenchmark = 'flops'\ndown_to = 0.7\nreason = 'bug 12'\n";
    let accepted = accepting(0.8, entry).expect(0).stdout;
    assert_has(&accepted, "accepted (flops/f32): down to 0.7: bug 12");
    assert!(!accepted.contains("no longer needed"));
    assert_has(&accepting(0.6, entry).expect(1).stdout, "it fell below the accepted 0.7");
    assert_has(&accepting(1.0, entry).expect(0).stdout, "regression of flops is no longer needed (bug 12)");
    assert_has(&accepting(0.8, &format!("{entry}device = 'Radeon'")).expect(1).stdout, "names no row");
    accepting(0.8, "[[threshold]]\nbenchmark = 'flops/f32'\npercent = 30").expect(0);
    accepting(0.8, "[[threshold]]\nbenchmark = 'global'\npercent = 30").expect(1);
    accepting(1.0, &from_the_docs("# known.toml")).expect(0);

    for (mistake, message) in [
        (entry.replace("0.7", "70"), "line 3"),
        (entry.replace("down_to", "bound"), "unknown field `bound`"),
        (entry.replace("bug 12", ""), "must not be empty"),
        (entry.replace("down_to = 0.7", ""), "needs `down_to`"),
    ] {
        assert_has(&accepting(0.8, &mistake).expect(2).stderr, message);
    }
}

#[test]
fn accepting_a_slower_row_does_not_accept_a_broken_one() {
    let machine = Machine::new();
    save(&machine, "ab", [gpu("1", "a", "old"), failing(gpu("1", "a", "new"), Status::Crashed)]);
    for (bound, status, verdict) in [("down_to = 0.1", 1, "broken"), ("broken = true", 0, "accepted")] {
        machine.write(
            "known.toml",
            format!("[[regression]]\nbenchmark = 'flops/f32'\n{bound}\nreason = 'bug 12'"),
        );
        assert_eq!(verdicts(&machine, "ab --accept known.toml", status)[0], verdict);
    }
}

#[test]
fn bisect_skips_what_it_cannot_judge() {
    for (factors, status) in [([1.0; 5], 0), ([0.5; 5], 1), ([0.9, 1.0, 0.8, 1.1, 0.95], 125)] {
        paired(factors).clgauge("compare ab --bisect").expect(status);
    }
    let machine = paired([1.0; 5]);
    machine.clgauge("compare nowhere --bisect").expect(125);
    machine.clgauge("compare ab nowhere --bisect").expect(125);
    machine.clgauge("compare nowhere ab --bisect").expect(255);
    // Any status from 1 to 127 would blame a commit for the typing mistake.
    for slip in ["--treshold 3", "--only flopz", "--accept nowhere.toml", "--base nobody"] {
        machine.clgauge(&format!("compare ab --bisect {slip}")).expect(255);
    }
}

#[test]
fn the_recipe_for_git_bisect_skips_a_real_driver_that_does_not_load() {
    let machine = Machine::new();
    machine.write("good/driver.icd", fs::read(POCL).unwrap());
    machine.write("driver/build/driver.icd", "libnowhere.so");
    machine.write("bisect.sh", from_the_docs("#!/bin/sh"));
    let script = format!("ninja() {{ :; }}; clgauge() {{ '{BINARY}' \"$@\"; }}; cd driver; . ../bisect.sh");
    let outcome = Outcome::of(machine.command("sh").env("TMPDIR", machine.path(".")).args(["-c", &script]));
    assert_has(&outcome.expect(125).stdout, "new gave no device");
}

/// Each commit holds the run that its driver would give, and a stand-in for `clgauge run` saves that.
#[test]
fn the_recipe_for_git_bisect_finds_the_slow_commit_among_unusable_ones() {
    let machine = Machine::new();
    let shell = |script: &str| {
        let mut shell = machine.command("sh");
        let path = format!("{}:{}", machine.path("bin").display(), std::env::var("PATH").unwrap());
        shell.env("PATH", path).env("GIT_CONFIG_GLOBAL", "/dev/null").env("TMPDIR", machine.path("."));
        Outcome::of(shell.args(["-ec", script])).expect(0).stdout
    };
    let stand_in = format!(
        "test \"$1\" = run || exec '{BINARY}' \"$@\"\nfor out; do :; done\nmkdir -p \"$out\"\ncp summary.csv \"$out\""
    );
    machine.write("bin/clgauge", format!("#!/bin/sh\n{stand_in}\n"));
    machine.write("bin/ninja", "#!/bin/sh\ntest \"$(cat state)\" != does-not-build\n");
    machine.write("bisect.sh", from_the_docs("#!/bin/sh"));
    shell("chmod +x bin/* bisect.sh; git init -q driver");
    let states = [
        "good",
        "good",
        "does-not-build",
        "does-not-load",
        "noisy",
        "does-not-load",
        "good",
        "first-slow",
        "slow",
    ];
    for state in states {
        let mut base = gpu("1", "a", "old");
        match state {
            "does-not-load" => {
                base.origin.lost_drivers = vec!["new".into()];
                save(&machine, "driver", [base]);
            }
            "noisy" => {
                save(&machine, "driver", [base, with_float(gpu("1", "a", "new"), [0.9, 1.0, 0.8, 1.1, 0.95])])
            }
            _ => save(
                &machine,
                "driver",
                [base, at_speed(gpu("1", "a", "new"), if state.ends_with("slow") { 0.8 } else { 1.0 })],
            ),
        }
        machine.write("driver/state", state);
        shell(&format!(
            "cd driver; git add .; git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m {state}"
        ));
    }
    let log = shell("cd driver; git bisect start HEAD HEAD~8; git bisect run ../bisect.sh; git bisect log");
    assert_has(&log, "# skip: ");
    assert!(
        log.lines()
            .last()
            .is_some_and(|line| line.starts_with("# first bad commit") && line.ends_with("first-slow")),
        "{log}"
    );
}

#[test]
fn a_variable_that_changed_between_two_runs_is_named() {
    let machine = Machine::new();
    let set = |name: &str| (name.to_owned(), "1".to_owned());
    let (mut base, mut new) = (gpu("1", "a", "1.0"), gpu("2", "a", "1.0"));
    base.side.variables = vec![set("IN_BOTH")];
    new.side.variables = vec![set("IN_BOTH"), set("SLOW")];
    save(&machine, "base", [base]);
    save(&machine, "new", [new]);
    assert_has(&machine.clgauge("compare base new").expect(0).stdout, "1.0 → NVIDIA CUDA 1.0 (SLOW=1)\n");
}
