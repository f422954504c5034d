//! Fleets and nightly series of saved runs.

use clgauge::Status;
use clgauge::internals::{Record, Row, TheoreticalPeak, read_runs, summary_table};

use crate::saved::machine_with_a_saved_run;
use crate::support::{Machine, Outcome, assert_has};

const NODES: [&str; 4] = ["node-a", "node-b", "node-c", "node-d"];

/// Saves a run of each node on each day under `runs`. Each has two cards, whose values vary by 0.4%,
/// and which `change` may alter or remove.
fn fleet(nodes: &[&str], days: usize, change: impl Fn(&str, usize, &mut Vec<Record>)) -> Machine {
    let machine = machine_with_a_saved_run();
    let mut card = read_runs(&[machine.path("saved")]).unwrap().remove(0);
    card.rows
        .retain(|row| ["flops/f32", "global/read", "launch/round-trip"].contains(&row.benchmark.as_str()));
    let mut random = fastrand::Rng::with_seed(1);
    for (number, node) in nodes.iter().enumerate() {
        for day in 1..=days {
            card.origin.run = format!("202610{day:02}T020000Z-{number}");
            (card.origin.runner, card.origin.commit) = (node.to_string(), format!("c0ffee{day:02}"));
            let mut cards = vec![card.clone(), Record { index: 1, ..card.clone() }];
            cards[1].identity.ordinal = 1;
            for (card, row) in [0, 1].into_iter().flat_map(|card| (0..3).map(move |row| (card, row))) {
                scale(&mut cards[card], row, 0.993 + 0.014 * random.f64());
            }
            change(node, day, &mut cards);
            machine.write(&format!("runs/{number}/{day}/summary.csv"), summary_table(&cards).csv());
        }
    }
    machine
}

fn scale(card: &mut Record, row: usize, factor: f64) {
    let measured = card.rows[row].measured.as_mut().unwrap();
    measured.value *= factor;
    measured.rounds.iter_mut().for_each(|round| round.value *= factor);
}

fn answer(machine: &Machine, status: i32) -> String {
    machine.clgauge("report runs --fail-on-outlier").expect(status).stdout.lines().next().unwrap().to_owned()
}

/// A month of one card with a tag per commit. From the 12th, a new driver costs float a tenth.
fn nightly() -> Machine {
    fleet(&["a"], 30, |_, day, cards| {
        cards.truncate(1);
        cards[0].origin.tags = vec![("commit".into(), day.to_string())];
        scale(&mut cards[0], 1, if day == 20 { 0.5 } else { 1.0 });
        if day >= 12 {
            cards[0].identity.driver = "600.1".into();
            scale(&mut cards[0], 0, 0.9);
        }
    })
}

#[test]
fn a_history_has_its_step_on_the_right_night_and_no_other() {
    let machine = nightly();
    let steps = machine.clgauge("history runs --format csv").expect(0).rows();
    let [step] = &steps[..] else { panic!("{steps:?}") };
    let columns = ["benchmark", "time", "commit", "previous_commit"].map(|column| step[column].as_str());
    assert_eq!(columns, ["flops/f32", "2026-10-12T02:00:00Z", "c0ffee12", "c0ffee11"]);
    assert!((step["ratio"].parse::<f64>().unwrap() - 0.9).abs() < 0.01);
    assert_has(&step["changes"], "→ 600.1");

    let text = machine.clgauge("history runs --fail-on-regression --html page.html").expect(1).stdout;
    assert!(text.starts_with("Regression: flops/f32 fell to 0.90×") && text.lines().count() < 20, "{text}");
    assert_has(&machine.read("page.html"), "<li>0.90× on 2026-10-12 02:00 UTC (commit c0ffee12)</li>");
    machine.clgauge("history runs --fail-on-regression --only global").expect(0);
    machine.clgauge("history runs --fail-on-regression --threshold 20").expect(0);
    assert_has(
        &machine.clgauge("history saved --fail-on-regression").expect(2).stderr,
        "finding a step takes 6 runs",
    );
    assert_has(&machine.clgauge("history runs --only flop").expect(2).stderr, "no benchmark matches");
}

#[test]
fn a_report_on_nightly_runs_is_short_and_has_todays_value() {
    let machine = nightly();
    assert_has(&answer(&machine, 1), "since 2026-10-12 02:00 UTC (commit c0ffee12)");
    assert!(machine.clgauge("report runs").stdout.lines().count() < 25);
    let value = |path: &str| {
        let rows =
            machine.clgauge(&format!("report {path} --only flops/f32 --ignore-tags --format csv")).rows();
        rows.last().unwrap()["value"].parse::<f64>().unwrap()
    };
    assert!((value("runs") / value("saved") - 0.9).abs() < 0.01);
}

#[test]
fn hosted_runners_make_one_series_on_request() {
    let machine = fleet(&["a"], 20, |_, day, cards| {
        for Record { origin, .. } in cards.iter_mut() {
            (origin.runner, origin.machine) = (format!("hosted {day}"), day.to_string());
        }
        scale(&mut cards[0], 0, if day > 10 { 0.8 } else { 1.0 });
    });
    assert_has(&machine.clgauge("history runs --fail-on-regression").expect(2).stderr, "--any-runner");
    machine.clgauge("history runs --fail-on-regression --any-runner").expect(1);
}

#[test]
fn a_card_that_loses_compute_units_keeps_its_past() {
    let machine = fleet(&NODES, 8, |node, day, cards| {
        if node == "node-b" && day >= 6 {
            cards[1].identity.hardware = cards[1].identity.hardware.replace("132", "66");
            scale(&mut cards[1], 0, 0.5);
        }
    });
    assert!(answer(&machine, 1).starts_with("node-b, card 1 stands out: flops/f32 at 0.50×"));
    machine.clgauge("history runs --fail-on-regression").expect(1);
}

#[test]
fn a_card_that_stays_busy_is_named_and_not_blamed() {
    let machine = fleet(&NODES, 4, |node, day, cards| {
        for row in cards[0].rows.iter_mut().filter(|_| node == "node-a" && day > 1) {
            (row.status, row.measured) = (Status::Busy, None);
        }
    });
    assert_has(
        &machine.clgauge("report runs --fail-on-outlier").expect(2).stderr,
        "busy in 3 of 3 rows on runner node-a",
    );
}

#[test]
fn there_is_no_all_clear_where_values_or_a_side_are_missing() {
    let report = |status, change: fn(&mut Vec<Record>)| {
        let machine = fleet(&["a"], 1, |_, _, cards| {
            let limit = TheoreticalPeak {
                value: 66_908.0,
                basis: "its lanes".into(),
                megahertz: None,
                at_best: None,
            };
            for card in cards.iter_mut() {
                card.rows[0].measured.as_mut().unwrap().limit = Some(limit.clone());
            }
            change(cards);
        });
        (answer(&machine, status), machine.clgauge("report runs --format junit").expect(0).stdout)
    };
    fn without_values(rows: &mut [Row], status: Status) {
        rows.iter_mut().for_each(|row| (row.status, row.measured) = (status, None));
    }
    fn stop(cards: &mut [Record]) {
        cards.iter_mut().for_each(|card| card.origin.complete = false);
        without_values(&mut cards[0].rows[1..], Status::NotRun);
    }
    assert_eq!(report(0, |_| ()).0, "As they should be: 2 devices with known limits.");

    let (failed, _) = report(1, |cards| without_values(&mut cards[1].rows, Status::BuildFailed));
    assert!(failed.contains("on a, card 1") && failed.ends_with("build-failed."), "{failed}");

    let (lost, junit) =
        report(1, |cards| cards.iter_mut().for_each(|card| card.origin.lost_drivers = vec!["b".into()]));
    assert_eq!(lost, "a stands out: the side b gave no device on runner a.");
    assert_has(&junit, "<failure message=\"the side b gave no device on runner a\"");

    let (stopped, junit) = report(2, |cards| stop(cards));
    assert_eq!(stopped, "Not fully judged: run 20261001T020000Z-0 is incomplete.");
    assert_has(&junit, "<skipped message=\"run 20261001T020000Z-0 is incomplete");
}

#[test]
fn a_card_is_judged_by_its_latest_run() {
    let slow_on = |nodes: &[&str], bad_day| {
        fleet(nodes, 8, |node, day, cards| {
            scale(&mut cards[1], 0, if node == "node-c" && day == bad_day { 0.7 } else { 1.0 })
        })
    };
    let today = slow_on(&NODES, 8);
    let line = answer(&today, 1);
    assert!(
        line.starts_with("node-c, card 1 stands out: flops/f32 at 0.70×") && line.contains("peers"),
        "{line}"
    );
    today.clgauge("report runs --fail-on-outlier --only global").expect(0);
    assert_has(&answer(&slow_on(&["node-c"], 8), 1), "at 0.70× its earlier speed");
    assert_eq!(answer(&slow_on(&NODES, 7), 0), "No runner or card stands out.");
}

#[test]
fn a_slow_half_of_the_fleet_does_not_hide_itself() {
    let machine = fleet(&NODES, 1, |node, _, cards| {
        if node >= "node-c" {
            cards.iter_mut().for_each(|card| scale(card, 0, 0.7));
        }
    });
    let line = answer(&machine, 1);
    assert!(line.contains("node-c") && line.contains("node-d") && !line.contains("node-a"), "{line}");
}

#[test]
fn a_failure_on_most_nodes_is_named_if_one_has_a_value() {
    let machine = fleet(&NODES, 1, |node, _, cards| {
        for card in cards.iter_mut().filter(|_| node != "node-a") {
            (card.rows[0].status, card.rows[0].measured) = (Status::Crashed, None);
        }
    });
    assert_has(&answer(&machine, 1), "3 runners stand out");
}

#[test]
fn a_node_that_lacks_a_card_is_named_unless_the_card_was_left_out() {
    let lost = |nodes: &[&str], days, unselected: bool| {
        fleet(nodes, days, |node, day, cards| {
            if node == "node-d" && day == days {
                let gone = cards.pop().unwrap();
                cards[0].origin.unselected.extend(unselected.then_some(gone.identity.hardware));
            }
        })
    };
    assert_has(
        &answer(&lost(&NODES, 1, false), 1),
        "node-d stands out: a usual runner has 2 and node-d has 1 of",
    );
    let metrics = lost(&NODES, 2, false).clgauge("report runs --format prometheus").stdout;
    assert_has(&metrics, "cards{runner=\"node-c\"} 0\nclgauge_missing_cards{runner=\"node-d\"} 1\n");
    assert_has(
        &answer(&lost(&["node-d"], 2, false), 1),
        "#1 under NVIDIA CUDA 580.178.04 vanished from runner node-d",
    );
    answer(&lost(&NODES, 2, true), 0);
}

#[test]
fn another_vendors_card_is_not_missed_in_a_run_of_one_chosen_driver() {
    let without_it = |side: &str| {
        fleet(&["a"], 2, |_, day, cards| {
            let other = &mut cards[1].identity;
            (other.hardware, other.platform, other.ordinal) = ("Radeon".into(), "AMD APP".into(), 0);
            (other.device, other.aliases) = ("Ellesmere".into(), Vec::new());
            if day == 2 {
                cards.pop();
                cards[0].side.name = side.into();
            }
        })
    };
    answer(&without_it("nvidia.icd"), 0);
    assert_has(&answer(&without_it(""), 1), "a stands out: Radeon under AMD APP");
}

#[test]
fn wrong_results_and_a_variant_that_fails_on_one_node_alone_are_named() {
    let failing = |nodes: &[&str], status| {
        fleet(&NODES, 1, |node, _, cards| {
            if nodes.contains(&node) {
                cards.iter_mut().for_each(|card| card.rows[0].failed_variants = vec![("w4".into(), status)]);
            }
        })
    };
    let alone = failing(&["node-b"], Status::Crashed);
    let line = answer(&alone, 1);
    assert!(
        line.starts_with("node-b stands out: flops/f32") && line.ends_with("crashed in variant w4."),
        "{line}"
    );
    answer(&failing(&NODES, Status::Crashed), 0);
    assert_has(&answer(&failing(&NODES, Status::WrongResult), 1), "4 runners stand out");
}

#[test]
fn other_programs_get_each_card() {
    let machine = fleet(&NODES, 3, |_, _, _| ());
    let rows = machine.clgauge("report runs --format cards-csv").expect(0).rows();
    assert_eq!(rows.len(), 4 * 3 * 2);
    assert!(rows[0]["flops/f32 (GFLOP/s)"].parse::<f64>().unwrap() > 60_000.0);
    let metrics = machine.clgauge("report runs --format prometheus").expect(0).stdout;
    let samples: Vec<_> =
        metrics.lines().filter(|line| line.starts_with("clgauge_bytes_per_second{")).collect();
    assert_eq!(samples.len(), 4 * 2);
    assert!((3e12..3.4e12).contains(&samples[0].rsplit(' ').next().unwrap().parse::<f64>().unwrap()));
}

#[test]
fn markdown_names_the_version_the_system_and_the_date() {
    let machine = machine_with_a_saved_run();
    let text = machine.clgauge("report saved --format markdown").expect(0).stdout;
    let last = text.lines().last().unwrap();
    assert!(
        last.starts_with("Measured on 20") && last.contains("clgauge 0.") && last.contains("Ubuntu"),
        "{last}"
    );
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics_whatever_the_names() {
    let machine = fleet(&["a\"b\\", "c\nd", "é{}"], 2, |_, _, _| ());
    let check = |text: &str| {
        machine.write("metrics.prom", text);
        let file = std::fs::File::open(machine.path("metrics.prom")).unwrap();
        Outcome::of(machine.command("promtool").args(["check", "metrics"]).stdin(file))
    };
    let metrics = machine.clgauge("report runs saved --format prometheus").expect(0).stdout;
    check(&metrics).expect(0);
    assert_ne!(check(&metrics.replace("\\\"", "\"")).status, 0);
}
