//! Users' own kernels, from a manifest to a gate.

use clgauge::Status;
use clgauge::internals::{Explorer, Record, Row, read_runs};
use itertools::Itertools;

use crate::support::{Machine, POCL, assert_has, conda_driver, project};

const MANIFEST: &str = r#"source = "k.cl"
kernel = "k"
global = ["N"]
args = [
    { type = "int", count = "N", fill = "index" },
    { type = "int", count = "N", output = true },
]
[sizes]
N = [400000]
"#;

/// A machine with `k.toml`, whose kernel should double its input. It has a variant for each value of `V`.
fn with_kernel(body: &str, variants: u32, has_reference: bool) -> Machine {
    let machine = Machine::new();
    write_kernel(&machine, "k", body);
    let reference = if has_reference {
        "reference = { kernel = \"right\", global = [\"N\"] }\n[sizes]"
    } else {
        "[sizes]"
    };
    let tune = format!("[tune]\nV = {:?}", (0..variants).collect_vec());
    machine.write("k.toml", MANIFEST.replace("[sizes]", reference) + &tune);
    machine
}

fn write_kernel(machine: &Machine, path: &str, body: &str) {
    let head = "(global int *x, global int *y) { const int i = get_global_id(0);";
    machine.write(
        &format!("{path}.cl"),
        format!("kernel void k{head}\n{body}\n}}\nkernel void right{head} y[i] = 2 * x[i]; }}"),
    );
}

fn failures(row: &Row) -> Vec<(&str, Status)> {
    row.failed_variants
        .iter()
        .map(|(variant, status)| (variant.as_str(), *status))
        .sorted_by_key(|failure| failure.0)
        .collect()
}

fn assert_examples_ran(record: &Record) {
    let told = record.rows.iter().map(|row| {
        let (user, measured) = (row.user.as_ref().unwrap(), row.measured.as_ref().expect(&row.benchmark));
        assert_eq!(measured.pilots.len() as u64, user.variants, "{row:?}");
        (row.benchmark.as_str(), user.variants, user.checked_against.as_str())
    });
    let told = told.collect_vec();
    assert_eq!(told[0], ("user/gemm/256", 72, "the kernel simple"));
    assert_eq!(told[1], ("user/saxpy/33554432", 6, "the output that 3 variants agreed on"));
    assert_eq!(told[2..], [("user/smooth", 1, "smoothed.npy"), ("user/sum/4194304", 4, "the kernel simple")]);
    assert!(record.rows[1].user.as_ref().unwrap().roofline.unwrap().is_bound_by_memory());
}

fn examples(icd: &str) -> String {
    format!(
        "--kernels '{}' --icd '{icd}' --rounds 2 --search 900 --timeout 120",
        project("examples/kernels").display()
    )
}

#[test]
fn the_examples_run_with_every_variant_verified() {
    assert_examples_ran(&Machine::new().measure(&examples(POCL), 0)[0]);
}

#[test]
#[ignore = "needs Intel's CPU runtime"]
fn conda_intel_runs_the_examples() {
    assert_examples_ran(&Machine::new().measure(&examples(&conda_driver("intel")), 0)[0]);
}

#[test]
fn a_variant_that_fails_in_any_way_costs_only_itself() {
    let body = "
        #if V == 1
        #error it does not build
        #endif
        if (V == 2 || V == 3) x[(long)i << 40] = 0;
        while (V == 4 && ((volatile global int *)x)[0] == 0);
        if (V != 5 || i != 123456) y[i] = 2 * x[i];
        if (V == 6) x[i] = 0;
        if (V == 7 && i == 0) y[N] = 0;
        #if V == 8
        volatile local int huge[1 << 24];
        huge[i] = i;
        y[i] += huge[i] - i;
        #endif";
    let machine = with_kernel(body, 10, true).faulty("endless", "").with("FAULT_IN", "#define V 4");
    let outcome =
        machine.clgauge("--kernels k.toml --rounds 2 --timeout 12 --search 900 --out run").expect(0);
    let row = &read_runs(&[machine.path("run")]).unwrap()[0].rows[0];
    use Status::*;
    let statuses =
        [BuildFailed, Crashed, Crashed, TimedOut, WrongResult, WrongResult, WrongResult, Unsupported];
    assert_eq!(failures(row).iter().map(|failure| failure.1).collect_vec(), statuses, "{row:?}");
    let measured = row.measured.as_ref().unwrap();
    assert_eq!((measured.pilots.len(), measured.rounds.len()), (2, 2));
    for told in [
        "k.cl:4:",
        "k.toml:6: argument 2: element 123456 of the output was not written",
        "k.toml:5: argument 1: the kernel changes this input",
        "k.toml:6: argument 2: the kernel writes past the end",
        "Check the kernel's indices",
        "10 variants: 2 verified",
    ] {
        assert_has(&outcome.stdout, told);
    }
}

#[test]
fn without_a_reference_the_first_variant_and_the_majority_must_agree() {
    for odd_one in 1..3 {
        let machine = with_kernel(&format!("y[i] = 2 * x[i] + (V == {odd_one} && i == 300000);"), 3, false);
        let row = &machine.measure("--kernels k.toml --quick", 0)[0].rows[0];
        assert_eq!(failures(row), [(format!("V:{odd_one}").as_str(), Status::WrongResult)]);
    }
    for (body, variants) in [("y[i] = V;", 2), ("y[i] = V ? x[i] : 2 * x[i];", 8)] {
        let row = &with_kernel(body, variants, false).measure("--kernels k.toml --quick", 1)[0].rows[0];
        assert_has(&row.reason(), "a `reference` would tell which is right");
    }
    let row =
        &with_kernel("if (i % 2) y[i] = 1;", 1, false).measure("--kernels k.toml --quick", 1)[0].rows[0];
    assert_has(&row.reason(), "leaves 200000 words of this output unwritten");
}

#[test]
fn without_a_reference_sides_check_each_other() {
    let machine = with_kernel("y[i] = 2 * x[i] + OFF;", 1, false);
    let records =
        machine.measure("--kernels k.toml --quick --side 'a options=-DOFF=0' --side 'b options=-DOFF=1'", 1);
    assert_eq!(
        records.iter().map(|record| record.rows[0].status).collect_vec(),
        [Status::Ok, Status::WrongResult]
    );
    assert_has(&records[1].rows[0].reason(), "as held against the side 'a'");
}

#[test]
fn arguments_that_do_not_match_the_kernel_get_their_line() {
    let machine = with_kernel("y[i] = 2 * x[i];", 1, false);
    let mistakes = [
        (
            "\"int\", count = \"N\", fill = \"index\"",
            "\"int\", value = 1",
            "k.toml:5: this is a value of int, but `x` of k is a buffer",
        ),
        (
            "\"int\", count = \"N\", output",
            "\"float\", count = \"N\", output",
            "k.toml:6: this is a buffer of float, but `y`",
        ),
        (
            "]\n[sizes]",
            "{ type = \"int\", value = 1 }]\n[sizes]",
            "k.toml:2: k(x, y) takes 2 arguments, and is given 3",
        ),
        ("kernel = \"k\"", "kernel = \"kk\"", "k.toml:2: there is no kernel kk; the file has: k, right"),
    ];
    for (right, wrong, told) in mistakes {
        machine.write("k.toml", MANIFEST.replace(right, wrong) + "V = [0]");
        assert_has(&machine.measure("--kernels k.toml --quick", 1)[0].rows[0].reason(), told);
    }
    machine.write("k.toml", MANIFEST.replace("400000", "4000000000000"));
    assert_has(&machine.clgauge("--kernels k.toml").expect(2).stderr, "k.toml:5: this needs");
    assert!(!machine.path("results").exists());
}

#[test]
fn what_setup_makes_is_restored_for_a_kernel_that_consumes_it_or_works_in_place() {
    let machine = Machine::new();
    let head = "(global int *x, global int *y) { const int i = get_global_id(0);";
    let source = format!(
        "kernel void make{head} x[i] = 5; y[i] = 1000; }}
         kernel void k{head} y[i] += x[i]; x[i] = 0; }}
         kernel void right{head} y[i] = 1005; }}"
    );
    machine.write("k.cl", source);
    let others = "setup = { kernel = \"make\", global = [\"N\"] }
                  reference = { kernel = \"right\", global = [\"N\"] }\n[sizes]";
    machine
        .write("k.toml", MANIFEST.replace("fill = \"index\"", "restore = true").replace("[sizes]", others));
    machine.measure("--kernels k.toml --rounds 2", 0);

    // Beside a part, that takes `restore`.
    machine.write("k.cl", machine.read("k.cl").replace("y[i] += x[i];", "y[i] = 1005;"));
    machine.write("k.toml", machine.read("k.toml").replace("output = true", "output = true, part = [0, 8]"));
    assert_has(&machine.measure("--kernels k.toml --quick", 1)[0].rows[0].reason(), "beside the `part`");
}

#[test]
fn a_header_with_pragma_once_is_there_in_whichever_branch_is_taken_and_lines_stay_true() {
    let body = "#if V == 0\n#include \"k.h\"\n#else\n#include \"k.h\"\n#endif\n#include \"k.h\"
        y[i] = factor * x[i];\n#if V < 2\n#include \"k.h\"\n#else\n#error here\n#endif";
    let machine = with_kernel(body, 3, true);
    machine.write("k.h", "#pragma once\nconst int factor = 2;\n");
    let row = &machine.measure("--kernels k.toml --quick", 0)[0].rows[0];
    assert_eq!(failures(row), [("V:2", Status::BuildFailed)]);
    assert_has(&row.reason(), "k.cl:12:");
}

#[test]
fn a_search_that_runs_out_of_time_still_has_a_winner_and_says_so() {
    let outcome = with_kernel("y[i] = 2 * x[i];", 2000, true)
        .clgauge("--kernels k.toml --quick --search 0.001")
        .expect(0);
    assert_has(&outcome.stdout, "2000 variants: 1 verified, 1999 untried");
}

#[test]
fn a_new_version_is_held_to_the_outputs_of_the_first() {
    let statuses = |machine: &Machine, status| {
        let sides = "--side 'old kernels=k.toml' --side 'new kernels=new/k.toml' --quick";
        machine.measure(sides, status).iter().map(|record| record.rows[0].status).collect_vec()
    };
    // The mistake is in the kernel and in its reference.
    let machine = with_kernel("y[i] = 2 * x[i];", 1, true);
    machine.write("new/k.toml", machine.read("k.toml"));
    machine.write("new/k.cl", machine.read("k.cl").replace("2 *", "3 *"));
    assert_eq!(statuses(&machine, 1), [Status::Ok, Status::WrongResult]);

    // It has another argument, and no reference.
    let manifest = MANIFEST.replace("\"index\"", "\"random\"");
    machine.write("k.toml", &manifest);
    machine.write(
        "new/k.cl",
        "kernel void k(int a, global int *x, global int *y) { int i = get_global_id(0); y[i] = a * x[i]; }",
    );
    let with_factor =
        |a| manifest.replace("args = [", &format!("args = [{{ type = \"int\", value = {a} }},"));
    machine.write("new/k.toml", with_factor(2));
    assert_eq!(statuses(&machine, 0), [Status::Ok; 2]);
    machine.write("new/k.toml", with_factor(3));
    assert_eq!(statuses(&machine, 1), [Status::Ok, Status::WrongResult]);

    machine.write("new/k.toml", with_factor(2).replace("\"random\"", "7"));
    let refusal = machine.clgauge("--side 'old kernels=k.toml' --side 'new kernels=new/k.toml'").expect(2);
    assert_has(&refusal.stderr, "k.toml:4: nothing can check this version");
}

#[test]
fn the_command_for_a_bug_report_exports_the_variant_that_broke() {
    let machine = with_kernel("y[i] = 2 * x[i];", 2, true);
    machine.write("new/other.toml", machine.read("k.toml"));
    write_kernel(&machine, "new/k", "y[i] = 2 * x[i] + V;");
    machine.measure("--side 'old kernels=k.toml' --side 'new kernels=new/other.toml' --rounds 2", 0);
    assert_has(&machine.clgauge("report run").expect(0).stdout, "2 variants: 1 verified, 1 wrong-result");
    let gate = machine.clgauge("compare run --fail-on-regression").expect(1).stdout;
    let command = gate.lines().find_map(|line| line.split_once("bug report: clgauge ")).unwrap().1;
    machine.clgauge(&command.replace("MANIFEST", "new/other.toml")).expect(0);
    assert_has(&machine.read("user-k-400000/k.toml"), "V = [1]");
}

#[test]
fn two_versions_must_count_the_same_work() {
    let machine = with_kernel("y[i] = 2 * x[i];", 1, true);
    for (name, flops) in [("old", "2 * N"), ("same", "N + N"), ("more", "4 * N")] {
        machine.write(&format!("{name}.toml"), format!("flops = \"{flops}\"\n{}", machine.read("k.toml")));
    }
    let against = |new| format!("--side 'old kernels=old.toml' --side 'new kernels={new}.toml' --rounds 2");
    machine.clgauge(&against("same")).expect(0);
    assert_has(&machine.clgauge(&against("more")).expect(2).stderr, "counting 1600000 per launch");
}

#[test]
fn two_versions_compare_as_sides_and_never_as_two_drivers() {
    let machine = with_kernel("y[i] = 2 * x[i];", 1, true);
    machine.write("new/other.toml", machine.read("k.toml"));
    write_kernel(
        &machine,
        "new/k",
        "for (int k = 0; k < 500; k++) ((volatile global int *)y)[i] = 2 * x[i];",
    );
    machine.clgauge("--side 'old kernels=k.toml' --side 'new kernels=new/other.toml' --out both").expect(0);
    let gate = machine.clgauge("compare both --fail-on-regression").expect(1).stdout;
    assert_has(&gate, "Changed: user/k/400000: kernel k");
    assert_has(&gate, "new/other.toml --device");

    machine.clgauge("--kernels k.toml --rounds 2 --out runs/1").expect(0);
    // Runs are put in order by their start, to the second.
    std::thread::sleep(std::time::Duration::from_secs(1));
    machine.write("k.cl", machine.read("new/k.cl"));
    machine.clgauge("--kernels k.toml --rounds 2 --out runs/2").expect(0);
    std::fs::remove_file(machine.path("k.toml")).unwrap();
    let row = &machine.clgauge("compare runs/1 runs/2 --format csv").rows()[0];
    assert_eq!(row["verdict"], "incomparable");
    assert_has(&row["reason"], "the kernel, its inputs or its manifest changed");
    let pooled = |path: &str| {
        machine.clgauge(&format!("report {path} --format csv")).expect(0).rows()[0]["value"].clone()
    };
    assert_eq!(pooled("runs"), pooled("runs/2"));
}

#[test]
fn kernels_replace_the_default_set_and_filters_add_to_them() {
    let machine = with_kernel("", 2, false);
    machine.write("k.toml", MANIFEST.replace("400000", "8, 16"));
    let planned = |filters: &str| {
        let rows = machine.clgauge(&format!("plan {filters} --kernels . --format csv")).expect(0).rows();
        rows.iter().map(|row| row["benchmark"].clone()).unique().join(" ")
    };
    assert_eq!(planned(""), "user/k/8 user/k/16");
    assert_eq!(planned("flops/f32"), "flops/f32 user/k/8 user/k/16");
    assert_eq!(planned("user/k/16"), "user/k/16");
}

#[test]
fn the_search_beats_chance_on_recorded_timings() {
    let recorded = std::fs::read_to_string(project("tests/all/data/gemm-variants.csv")).unwrap();
    let numbers = |line: &str| line.split(',').map(|cell| cell.parse::<u32>().unwrap()).collect_vec();
    let rows = recorded.lines().skip(1).map(numbers).collect_vec();
    let values = |axis: usize| rows.iter().map(|row| row[axis]).unique().sorted().collect_vec();
    let axes = (0..6).map(values).collect_vec();
    let point = |row: &Vec<u32>| {
        axes.iter().zip(row).map(|(axis, value)| axis.binary_search(value).unwrap()).collect()
    };
    let fastest = f64::from(rows.iter().map(|row| row[6]).max().unwrap());
    // An explorer that is told nothing draws at random.
    let best_of_192 = |seed, learns: bool| {
        let (mut explorer, mut best) = (Explorer::new(rows.iter().map(point).collect(), seed), 0);
        for _ in 0..12 {
            for place in explorer.offer(16) {
                best = best.max(rows[place][6]);
                if learns {
                    explorer.learn(place, rows[place][6].into());
                }
            }
        }
        f64::from(best) / fastest
    };
    let [guided, random] =
        [true, false].map(|learns| (0..30).map(|seed| best_of_192(seed, learns)).sum::<f64>() / 30.0);
    println!("the best of 192 variants has {guided:.3} of the top speed, and {random:.3} at random");
    assert!(guided > 0.99 && random < 0.97);
}
