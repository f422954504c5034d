//! The one rule for failures: each kind goes through `compare`, `history` and `report`.

use std::ops::RangeInclusive;

use clgauge::Status;
use clgauge::internals::{Record, Row, SensorReading, Throttle, summary_table};

use crate::gate::{at_speed, cpu, gpu};
use crate::support::{Machine, Outcome, assert_has};

type Change = fn(&mut Vec<Record>);

/// Ten nights of a runner with a GPU and a processor, under `runs`. `change` gets each night's number.
fn nights(change: impl Fn(usize, &mut Vec<Record>)) -> Machine {
    let (machine, sound) = (Machine::new(), [gpu("", "a", "1"), cpu("", "a", "1", 10.0)]);
    for night in 1..=10 {
        let mut run = sound.to_vec();
        run.iter_mut().for_each(|record| record.origin.run = format!("202610{night:02}T020000Z-0"));
        change(night, &mut run);
        run.iter_mut().enumerate().for_each(|(index, record)| record.index = index);
        machine.write(&format!("runs/{night}/summary.csv"), summary_table(&run).csv());
    }
    machine
}

fn changed_in(bad: RangeInclusive<usize>, change: Change) -> Machine {
    nights(|night, run| {
        if bad.contains(&night) {
            change(run)
        }
    })
}

/// The gates of `compare`, of `history` and of `report`.
fn gates(machine: &Machine, options: &str) -> [Outcome; 3] {
    [
        "compare runs/6 runs/10 --fail-on-regression",
        "history runs --fail-on-regression",
        "report runs --fail-on-outlier",
    ]
    .map(|command| machine.clgauge(&format!("{command} {options}")))
}

fn statuses(machine: &Machine, options: &str) -> [i32; 3] {
    gates(machine, options).map(|outcome| outcome.status)
}

fn fail(row: &mut Row, status: Status) {
    (row.status, row.measured) = (status, None);
}

fn lose_rounds(row: &mut Row, first: u32, status: Status) {
    let measured = row.measured.as_mut().unwrap();
    measured.rounds.retain(|round| round.number < first);
    measured.rounds.iter_mut().for_each(|round| round.value = measured.value);
    row.lost_rounds = (first..=5).map(|round| (round, status)).collect();
}

fn fail_variant(run: &mut [Record], status: Status) {
    run[0].rows[0].failed_variants = vec![("other".into(), status)];
}

fn add_row(run: &mut [Record], status: Status) {
    let mut row = Row { benchmark: "flops/f64".into(), ..run[0].rows[0].clone() };
    fail(&mut row, status);
    run[0].rows.push(row);
}

fn add_card(run: &mut Vec<Record>, status: Status) {
    let mut card = run[0].clone();
    (card.identity.hardware, card.identity.device) = ("Other card".into(), "Other".into());
    card.identity.aliases.clear();
    fail(&mut card.rows[0], status);
    run.push(card);
}

const EXCUSED: [i32; 3] = [0, 0, 0];
const WRONG: [i32; 3] = [0, 1, 1];

/// What happens, what the first line then says, and the statuses if the base had the same.
#[rustfmt::skip]
const FAILURES: &[(Change, &str, [i32; 3])] = &[
    (|run| fail(&mut run[0].rows[0], Status::WrongResult), "wrong-result", WRONG),
    (|run| fail(&mut run[0].rows[0], Status::Crashed), "crashed", EXCUSED),
    (|run| fail(&mut run[0].rows[0], Status::TimedOut), "timed-out", EXCUSED),
    (|run| fail(&mut run[0].rows[0], Status::BuildFailed), "build-failed", EXCUSED),
    (|run| fail(&mut run[0].rows[0], Status::NotRun), "not-run", EXCUSED),
    (|run| fail(&mut run[0].rows[0], Status::Unsupported), "unsupported", EXCUSED),
    (|run| lose_rounds(&mut run[0].rows[0], 3, Status::Crashed), "crashed in rounds 3, 4, 5", EXCUSED),
    (|run| lose_rounds(&mut run[0].rows[0], 5, Status::LaunchFailed), "launch-failed in round 5", EXCUSED),
    (|run| fail_variant(run, Status::WrongResult), "wrong-result in variant other", WRONG),
    (|run| fail_variant(run, Status::Crashed), "crashed in variant other", EXCUSED),
    (|run| add_row(run, Status::WrongResult), "wrong-result", WRONG),
    (|run| add_card(run, Status::WrongResult), "Other card", WRONG),
    (|run| run[0].rows[0].measured.as_mut().unwrap().granted_bytes = Some(1 << 20), "grants only 1 MiB", EXCUSED),
    (|run| drop(run.remove(0)), "vanished from runner a", EXCUSED),
    (|run| run.iter_mut().for_each(|it| it.origin.lost_drivers = vec!["new".into()]), "new gave no device", [1, 1, 1]),
];

const ACCEPT_ALL: &str = "[[regression]]\nbenchmark = 'flops'\nbroken = true\nreason = 'bug 12'\n\
                          [[missing]]\ndevice = 'H100'\nreason = 'bug 12'\n\
                          [[missing]]\ndevice = 'new'\nreason = 'bug 12'\n";

#[test]
fn every_failure_fails_every_gate_unless_the_base_had_it_or_it_is_accepted() {
    assert_eq!(statuses(&nights(|_, _| ()), ""), [0; 3]);
    for &(change, told, if_in_base) in FAILURES {
        for first in [7, 10] {
            let machine = changed_in(first..=10, change);
            for outcome in gates(&machine, "") {
                assert_has(&outcome.expect(1).stdout, told);
            }
            machine.write("known.toml", ACCEPT_ALL);
            for outcome in gates(&machine, "--accept known.toml") {
                assert_has(&outcome.expect(0).stdout, "bug 12");
            }
        }
        assert_eq!(statuses(&changed_in(1..=10, change), ""), if_in_base, "{told} in the base too");
    }
}

#[test]
fn a_failure_counts_while_it_comes_and_goes_and_not_once_it_is_mended() {
    // A row or a card that is only there when it fails has never been seen to work.
    for &(change, told, _) in
        FAILURES.iter().filter(|(.., if_in_base)| *if_in_base != WRONG).chain(&FAILURES[..1])
    {
        assert_eq!(statuses(&changed_in(7..=9, change), ""), [0; 3], "{told}");
        let at_times = nights(|night, run| {
            if [7, 9].contains(&night) {
                change(run)
            }
        });
        let [_, history, report] = gates(&at_times, "");
        assert_has(&history.expect(1).stdout, "on and off in 2 of the last 10 runs");
        report.expect(1);
    }
}

#[test]
fn a_crash_in_a_row_or_on_a_card_that_the_base_lacks_fails() {
    for change in [|run| add_row(run, Status::Crashed), |run| add_card(run, Status::Crashed)] as [Change; 2] {
        for first in [7, 10] {
            assert_eq!(statuses(&changed_in(first..=10, change), ""), [1; 3]);
        }
    }
    let new_revision = changed_in(7..=10, |run| {
        run[0].rows[0].revision += 1;
        fail(&mut run[0].rows[0], Status::Crashed);
    });
    assert_eq!(statuses(&new_revision, ""), [1; 3]);
    let stopped_base = nights(|night, run| match night {
        6 => {
            run.iter_mut().for_each(|record| record.origin.complete = false);
            fail(&mut run[0].rows[0], Status::NotRun);
        }
        10 => fail(&mut run[0].rows[0], Status::Crashed),
        _ => (),
    });
    assert_eq!(statuses(&stopped_base, ""), [1; 3]);
    let other_processor = changed_in(10..=10, |run| {
        run[1].identity.hardware = "Another chip, 2 cores".into();
        run[1].rows.iter_mut().for_each(|row| fail(row, Status::WrongResult));
    });
    assert_eq!(statuses(&other_processor, ""), [1; 3]);
}

#[test]
fn no_gate_passes_what_was_not_measured() {
    let unjudged: [(Change, &str); 3] = [
        (
            |run| run[0].rows.iter_mut().for_each(|row| fail(row, Status::Busy)),
            "busy in 3 of 3 rows on runner a",
        ),
        (|run| fail(&mut run[0].rows[0], Status::Internal), "clgauge itself failed in flops/f32"),
        (
            |run| {
                run.iter_mut().for_each(|record| record.origin.complete = false);
                fail(&mut run[0].rows[0], Status::NotRun);
            },
            "is incomplete",
        ),
    ];
    for (change, told) in unjudged {
        for outcome in gates(&changed_in(7..=10, change), "") {
            assert_has(&outcome.expect(2).stderr, told);
        }
    }
    let one_busy_row: Change = |run| fail(&mut run[0].rows[0], Status::Busy);
    assert_eq!(statuses(&changed_in(10..=10, one_busy_row), ""), [0; 3]);
    assert_eq!(statuses(&changed_in(7..=10, one_busy_row), ""), [0, 2, 2]);
    assert_eq!(
        statuses(&changed_in(7..=10, |run| lose_rounds(&mut run[0].rows[0], 4, Status::Busy)), ""),
        [0; 3]
    );
    let never_worked = nights(|_, run| run[0].rows.iter_mut().for_each(|row| fail(row, Status::Crashed)));
    assert_eq!(statuses(&never_worked, ""), [2; 3]);
}

fn with_sides(run: &mut Vec<Record>, names: &[&str]) {
    let side = |name: &&str| {
        let mut record = run[0].clone();
        record.side.name = name.to_string();
        record
    };
    *run = names.iter().map(side).collect();
}

#[test]
fn a_row_a_side_or_a_runner_that_stops_is_missed_and_a_trial_is_not() {
    let history =
        |machine: Machine, status| machine.clgauge("history runs --fail-on-regression").expect(status).stdout;
    let row = changed_in(7..=10, |run| drop(run[0].rows.remove(0)));
    assert_has(&history(row, 1), "last measured on 2026-10-06");
    let side = nights(|night, run| with_sides(run, if night < 7 { &["old", "new"] } else { &["old"] }));
    assert_has(&history(side, 1), "runner a was last measured with the side new on 2026-10-06");
    let silent = nights(|night, run| {
        let mut other = run[0].clone();
        (other.origin.runner, other.origin.machine) = ("b".into(), "b".into());
        other.origin.run += "b";
        run.extend((night < 7).then_some(other));
    });
    assert_has(&history(silent, 1), "runner b was last measured");

    history(nights(|night, run| with_sides(run, &["old", if night < 7 { "1.icd" } else { "2.icd" }])), 0);
    let trial_in = |trial| {
        nights(|night, run| {
            with_sides(run, if night == trial { &["old", "trial"] } else { &["old"] });
            run.iter_mut().skip(1).for_each(|record| fail(&mut record.rows[0], Status::WrongResult));
        })
    };
    history(trial_in(8), 1);
    history(trial_in(7), 0);
}

#[test]
fn a_renamed_runner_keeps_its_past() {
    let machine = changed_in(7..=10, |run| {
        run[0] = at_speed(run[0].clone(), 0.5);
        run.iter_mut().for_each(|record| record.origin.runner = "a.example.org".into());
    });
    let [compare, history, report] = gates(&machine, "").map(|outcome| outcome.expect(1).stdout);
    assert_has(&compare, "These runs were made on one runner");
    assert_has(&history, "a.example.org has been slow in 3 of 3 rows, at 0.50× since 2026-10-07");
    assert_has(&report, "10 runs on 1 runner");
}

#[test]
fn copies_of_one_image_are_no_renamed_runner() {
    let machine = nights(|node, run| {
        run[0] = at_speed(run[0].clone(), if node == 4 { 0.5 } else { 1.0 });
        for Record { origin, .. } in run {
            (origin.run, origin.runner) = (format!("20261001T0200{node:02}Z-0"), format!("n{node}"));
        }
    });
    assert_has(&machine.clgauge("report runs --fail-on-outlier").expect(1).stderr, "n4 stands out");
}

#[test]
fn a_date_that_cannot_be_right_is_named_and_hides_nothing() {
    for (year, wrong_from, status) in [("2936", 7, 1), ("1970", 7, 1), ("2936", 11, 2)] {
        let machine = nights(|night, run| {
            for record in run {
                if night == 3 {
                    record.origin.run = record.origin.run.replace("2026", year);
                } else if night >= wrong_from {
                    fail(&mut record.rows[0], Status::WrongResult);
                }
            }
        });
        let [_, history, report] = gates(&machine, "");
        for outcome in [history, report] {
            assert_has(&outcome.expect(status).stdout, &format!("runs/3/summary.csv is dated {year}"));
        }
        assert_has(&machine.clgauge("compare runs/3 runs/4").stdout, "dates cannot be right");
    }
}

#[test]
fn history_and_report_accept_a_loss_down_to_its_bound() {
    let machine = changed_in(7..=10, |run| run[0] = at_speed(run[0].clone(), 0.8));
    for (entry, status) in [("down_to = 0.7", 0), ("down_to = 0.9", 1), ("down_to = 0.7\nrunner = 'b'", 1)] {
        machine.write("known.toml", format!("[[regression]]\nbenchmark = '**'\nreason = 'bug 12'\n{entry}"));
        assert_eq!(statuses(&machine, "--accept known.toml"), [status; 3], "{entry}");
    }
}

#[test]
fn a_step_has_the_driver_of_its_night_and_names_a_new_library_and_kernel() {
    let machine = nights(|night, run| {
        let version = [4, 8].iter().filter(|&&first| night >= first).count();
        run[0] = at_speed(run[0].clone(), if version > 0 { 0.5 } else { 1.0 });
        (run[0].identity.driver, run[0].driver_files.loaded) =
            (format!("v{version}"), format!("/lib/{version}.so"));
        run[0].origin.os_kernel = format!("6.{version}");
    });
    let text = machine.clgauge("history runs").expect(0).stdout;
    assert_has(text.lines().next().unwrap(), "for NVIDIA CUDA v1, at a threshold of 5%");
    assert_has(text.lines().find(|line| line.starts_with("2026-10-04")).unwrap(), "NVIDIA CUDA v1");
    for text in [text, machine.clgauge("compare runs/3 runs/4").stdout] {
        assert_has(&text, "library /lib/0.so → /lib/1.so");
        assert_has(&text, "the system's kernel 6.0 → 6.1");
    }
}

#[test]
fn a_card_that_is_slow_in_every_row_is_reported_as_that_with_its_cause_first() {
    let machine = nights(|night, run| {
        let (speed, throttles) = if night == 10 { (0.5, vec![Throttle::Heat]) } else { (1.0, Vec::new()) };
        run[0] = at_speed(run[0].clone(), speed);
        run[0].sensed =
            vec![(1, SensorReading { megahertz: Some(1980.0 * speed), throttles, ..Default::default() })];
    });
    let answer = "a stands out: it is too hot, so check its cooling; clock 1980 → 990 MHz. \
                  It is slow in 3 of 3 rows, at 0.50× its earlier speed.";
    assert_eq!(machine.clgauge("report runs").stdout.lines().next(), Some(answer));
}
