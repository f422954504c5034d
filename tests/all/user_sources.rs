//! Users' kernels as real projects have them: with headers, in folders, and with large spaces.

use std::fs;

use clgauge::Status;
use clgauge::internals::{KernelVersions, Row};
use itertools::Itertools;

use crate::support::{BINARY, Machine, RUSTICL, assert_has, conda_driver};

const KERNEL: &str = "kernel void k(global int *y) { y[get_global_id(0)] = 1; }\n";
const MANIFEST: &str = r#"source = "k.cl"
kernel = "k"
global = [1024]
args = [{ type = "int", count = 1024, output = true }]
"#;

/// A machine with `k.cl` and `k.toml`, which has `more` behind the usual keys.
fn with_manifest(more: &str) -> Machine {
    let machine = Machine::new();
    machine.write("k.cl", KERNEL);
    machine.write("k.toml", format!("{MANIFEST}{more}"));
    machine
}

/// `[tune]` with the parameters `A`, `B` and so on, each with the values from 0.
fn tune(parameters: usize, values: u32) -> String {
    let line = |name| format!("{name} = {:?}\n", (0..values).collect_vec());
    format!("[tune]\n{}", ('A'..).take(parameters).map(line).join(""))
}

#[test]
fn the_few_variants_of_a_large_space_are_all_listed() {
    let machine =
        with_manifest(&format!("require = ['A == B', 'B == C', 'D == E', 'E == F']\n{}", tune(6, 7)));
    assert_eq!(machine.clgauge("plan --kernels k.toml --format csv").expect(0).rows().len(), 49);
}

#[test]
fn a_plan_shows_a_few_of_many_variants_for_each_size() {
    let machine = with_manifest(&format!("sizes.N = {:?}\n{}", (1..=100).collect_vec(), tune(5, 10)));
    let outcome = machine.clgauge("plan --kernels k.toml --format csv").expect(0);
    assert_eq!(outcome.rows().len(), 100 * 20);
    assert_has(&outcome.stderr, "user/k/1 has 100000 variants");
}

#[test]
fn a_billion_combinations_are_searched_and_any_of_them_can_be_named() {
    let reference = "reference = { kernel = 'k', global = [1024] }";
    let machine = with_manifest(&format!("{reference}\nrequire = ['A == I']\n{}", tune(9, 10)));
    let outcome = machine.clgauge("--kernels k.toml --quick --search 0.001 --jobs 1 --out run").expect(0);
    assert_has(&outcome.stdout, "About 100000000 variants: 1 verified");
    let variant = "A:9,B:8,C:7,D:6,E:5,F:4,G:3,H:2,I:9";
    let row = &machine.measure(&format!("--kernels k.toml --quick --variant {variant}"), 0)[0].rows[0];
    assert_eq!(row.measured.as_ref().unwrap().variant, variant);
}

#[test]
fn a_size_that_no_variant_fits_costs_only_its_row() {
    let machine = with_manifest("local = ['GROUP']\nsizes.GROUP = [7, 8]");
    let rows = &machine.measure("--kernels k.toml --quick", 1)[0].rows;
    assert_eq!(rows.iter().map(|row| row.status).collect_vec(), [Status::Unsupported, Status::Ok]);
    assert_has(&rows[0].reason(), "k.toml:5: the local size 7 does not divide");
}

#[test]
fn a_size_beside_a_parameter_of_its_name_is_explained() {
    let machine = with_manifest("sizes.N = [4]");
    machine.write("k.cl", format!("// int N\nint twice(const int N) {{ return 2 * N; }}\n{KERNEL}"));
    let reason = machine.measure("--kernels k.toml --quick", 1)[0].rows[0].reason();
    assert_has(&reason, "k.toml:5: `N` reaches the kernel as a macro, so k.cl:2 cannot also declare it");
    assert!(!reason.contains("expected"), "{reason}");
}

#[test]
fn a_folder_gives_its_manifests_at_any_depth_and_no_other_toml() {
    let machine = with_manifest("");
    for file in ["old/k", "deep/er/other", ".git/hidden", "target/copy"] {
        machine.write(
            &format!("{file}.toml"),
            MANIFEST.replace("k.cl", &machine.path("k.cl").to_string_lossy()),
        );
    }
    machine.write("target/CACHEDIR.TAG", "");
    machine.write("Cargo.toml", "[package]\nname = 'a'");
    machine.write("deep/pyproject.toml", "[tool.a]\nsource = ['src']\nargs = []");
    machine.write("template.toml", "source = 'a'\n{{ not toml }}");
    let rows = machine.clgauge("plan --kernels . --format csv").expect(0).rows();
    assert_eq!(
        rows.iter().map(|row| &row["benchmark"]).collect_vec(),
        ["user/other", "user/k", "user/old-k"]
    );
    for slip in [MANIFEST.replace("source", "sorce"), MANIFEST.replace("[1024]", "[1024")] {
        machine.write("deep/slip.toml", slip);
        assert_has(&machine.clgauge("plan --kernels .").expect(2).stderr, "slip.toml:");
    }
}

/// The project `p`, which includes in every way. It builds only if each finds the right file.
fn with_headers(machine: Machine) -> Machine {
    let source = format!(
        r#"#ifndef AGAIN
        #define AGAIN
        #include "k.cl"
        /* c */ #include "guarded/11.h"
        #include <spaced.h>
        #include "../my inc/spaced.h"
        #include "{}"
        #define NAME "by-macro.txt"
        #include NAME
        #define TEXT(x) #x
        #define EXPANDED(x) TEXT(x)
        #include EXPANDED(kinds/KIND.h)
        #if __has_include("stray.h") || !__has_include("kinds/one.h")
        #error the working folder counts
        #endif
        kernel void k(global int *y) {{ y[get_global_id(0)] = itself + c0 + spaced + far + by_macro + one; }}
        #else
        constant int itself = 1;
        #endif"#,
        machine.path("far/far.h").display()
    );
    machine.write("p/k.cl", source);
    machine.write("p/k.toml", format!("{MANIFEST}options = '-I \"../my inc\"'\ntune.KIND = ['one']"));
    for index in 0..12 {
        let earlier = (0..index).map(|other| format!("#include \"{other}.h\"\n")).join("");
        let body = format!("{earlier}/*{:4000}*/ constant int c{index} = 1;", "");
        machine.write(
            &format!("p/guarded/{index}.h"),
            format!("#ifndef H{index}\n#define H{index}\n{body}\n#endif"),
        );
    }
    for (file, name) in HEADERS {
        machine.write(file, format!("#pragma once\nconstant int {name} = 1;"));
    }
    ["stray.h", "spaced.h"]
        .into_iter()
        .for_each(|file| machine.write(file, "#error the working folder counts"));
    machine
}

const HEADERS: [(&str, &str); 4] = [
    ("my inc/spaced.h", "spaced"),
    ("far/far.h", "far"),
    ("p/by-macro.txt", "by_macro"),
    ("p/kinds/one.h", "one"),
];

fn assert_follows_its_headers(machine: Machine) {
    let machine = with_headers(machine);
    machine.measure("--kernels p --quick --jobs 1", 0);
    machine.write("p/guarded/0.h", "\n#error edited");
    let reason = machine.measure("--kernels p --quick --jobs 1", 1)[0].rows[0].reason();
    assert_has(&reason, " p/guarded/0.h:2:");
}

#[test]
fn includes_work_as_in_c_and_an_edited_header_is_never_served_from_a_cache() {
    assert_follows_its_headers(Machine::new().with("POCL_CACHE_DIR", "relative"));
    assert_follows_its_headers(
        Machine::new().with("OCL_ICD_VENDORS", RUSTICL).with("RUSTICL_ENABLE", "llvmpipe"),
    );
}

#[test]
#[ignore = "needs Intel's CPU runtime"]
fn conda_intel_follows_includes() {
    assert_follows_its_headers(Machine::new().with("OCL_ICD_VENDORS", conda_driver("intel")));
}

#[test]
fn the_fingerprint_changes_with_each_header_and_with_no_other_file() {
    let machine = with_headers(Machine::new());
    let fingerprint_after = |file: &str| {
        machine.write(file, "// edited");
        let suite = KernelVersions::read(&[machine.path("p")], &[]).unwrap().suite();
        suite.find("user/k").unwrap().user.as_ref().unwrap().fingerprint().to_owned()
    };
    assert!(["stray.h", "p/notes.txt", "p/old/k.cl"].map(fingerprint_after).iter().all_equal());
    let edited = ["stray.h", "p/guarded/0.h"].into_iter().chain(HEADERS.map(|(file, _)| file));
    assert!(edited.map(fingerprint_after).all_unique());
}

#[test]
fn an_export_runs_without_the_project() {
    let machine = with_headers(Machine::new());
    machine.clgauge("export user/k --kernels p --out exported").expect(0);
    ["p", "my inc", "far"].into_iter().for_each(|folder| fs::remove_dir_all(machine.path(folder)).unwrap());
    fs::rename(machine.path("exported"), machine.path("moved")).unwrap();
    machine.measure("--kernels moved --quick", 0);
}

#[test]
fn each_side_can_have_its_own_headers() {
    let machine = with_manifest("");
    machine.write("k.cl", format!("#include \"value.h\"\n{}", KERNEL.replace("= 1", "= VALUE")));
    machine.write("old one/value.h", "#define VALUE 1");
    machine.write("new/value.h", "#define VALUE 2");
    let sides = r#"--side "a options='-I \"old one\"'" --side 'b options=-Inew'"#;
    let records = machine.measure(&format!("--kernels k.toml --quick {sides}"), 1);
    let [old, new]: [&Row; 2] = [0, 1].map(|side| &records[side].rows[0]);
    assert_eq!([old.status, new.status], [Status::Ok, Status::WrongResult]);
    assert_ne!(old.fingerprint(), new.fingerprint());
}

#[test]
fn the_answer_comes_first_and_has_a_share_with_bytes_alone() {
    let machine = with_manifest(&format!("bytes = 4096\n{}", tune(1, 2)));
    let slow = "for (int i = 0; i <= A * 5000; i++) ((volatile global int *)y)[";
    machine.write("k.cl", KERNEL.replace("y[", slow));
    let told = machine.clgauge("--kernels k.toml --quick").expect(0).stdout;
    let opening = told.split("benchmark").next().unwrap().split_whitespace().join(" ");
    for part in ["user/k: A:0 wins with", "GB/s, ", "% of what ", "A matters most"] {
        assert_has(&opening, part);
    }
}

#[cfg(unix)]
#[test]
fn no_temporary_file_outlives_a_command_that_a_signal_ends() {
    use std::process::Stdio;
    use std::time::{Duration, Instant};

    let cases = [("HUP", "run"), ("KILL", "run"), ("TERM", "run"), ("INT", "export user/k")];
    for (signal, command) in cases {
        // It never ends, so the signal comes while the files are there.
        let machine = with_manifest(&tune(1, 2));
        machine.write("k.cl", KERNEL.replace("y[", "while (((volatile global int *)y)[1] != 7); y["));
        fs::create_dir(machine.path("tmp")).unwrap();
        let wait_for = |count: usize| {
            let start = Instant::now();
            while fs::read_dir(machine.path("tmp")).unwrap().count() != count {
                assert!(
                    start.elapsed() < Duration::from_secs(30),
                    "{signal} in {command}: not {count} files"
                );
                std::thread::sleep(Duration::from_millis(10));
            }
        };
        // A job in a shell's background inherits signals that are ignored.
        let mut parent = machine.command("env");
        parent.args(["--default-signal", BINARY]);
        parent.args(command.split(' ')).args(["--kernels", "k.toml", "--out", "out"]);
        parent.env("TMPDIR", machine.path("tmp")).stdout(Stdio::null()).stderr(Stdio::null());
        let mut parent = parent.spawn().unwrap();
        wait_for(1);
        machine.command("sh").args(["-c", &format!("kill -{signal} {}", parent.id())]).status().unwrap();
        assert!(!parent.wait().unwrap().success());
        wait_for(0);
    }
}
