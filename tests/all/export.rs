//! An exported benchmark runs again as a user's kernel, and does the same work.

use clgauge::internals::{Benchmark, KernelVersions, Suite, read_devices};

use crate::support::{BINARY, Machine, Outcome, POCL, assert_has, project};

#[test]
fn every_row_of_ordinary_code_runs_again_against_its_own_answers() {
    let machine = Machine::new();
    let rows: Vec<_> = Suite::built_in().benchmarks().filter(|row| row.id.starts_with("code/")).collect();
    let mut kernels = String::new();
    for row in &rows {
        machine.clgauge(&format!("export {0} --out {0}", row.id)).expect(0);
        kernels += &format!(" --kernels {}", row.id);
    }
    let record = &machine.measure(&format!("{kernels} --quick --timeout 120"), 0)[0];
    let device = &read_devices(&[machine.path("run")]).unwrap()[0];
    let folders: Vec<_> = rows.iter().map(|row| machine.path(&row.id)).collect();
    let suite = KernelVersions::read(&folders, &[]).unwrap().suite();
    let launch = |benchmark: &Benchmark| {
        let plan = benchmark.plan("plain", &device.limits).unwrap();
        (benchmark.unit, plan.amount(1), plan.launch().unwrap().range.clone())
    };
    for row in rows {
        let id = row.id.replace("code/", "user/");
        assert_eq!(launch(suite.find(&id).unwrap()), launch(row));
        assert!(
            record.row(&id).unwrap().user.as_ref().unwrap().checked_against.ends_with("-expected.npy"),
            "{id}"
        );
    }
}

#[test]
fn kernels_with_a_loop_a_set_up_or_a_manifest_of_their_own_run_again() {
    let machine = Machine::new();
    let own =
        format!("user/sum/4194304@GROUP:32,GROUPS:256 --kernels '{}'", project("examples/kernels").display());
    for (id, folder) in
        ["flops/f32", "global/triad", "atomics/global/add-i32/contended", &own].iter().zip(1..)
    {
        let told = machine.clgauge(&format!("export {id} --out {folder} --timeout 120")).expect(0).stderr;
        assert_has(&told, ".bin, ");
        assert_has(&told, &format!("To run it: clgauge --kernels {folder}"));
        assert_eq!(machine.measure(&format!("--kernels {folder} --quick --timeout 120"), 0)[0].rows.len(), 1);
    }
}

#[test]
fn what_cannot_be_exported_says_why_and_nothing_is_overwritten() {
    let machine = Machine::new();
    machine.write("taken/kernel.cl", "mine");
    let refusals = [
        ("code/stencil --out taken", "is not empty"),
        ("code/stensil --out new", "did you mean code/stencil?"),
        ("launch/round-trip --out new", "has no kernel to export"),
        ("code/stencil --variant other --out new", "it has no variant other"),
    ];
    for (arguments, told) in refusals {
        assert_has(&machine.clgauge(&format!("export {arguments}")).expect(2).stderr, told);
    }
    assert!(machine.read("taken/kernel.cl") == "mine" && !machine.path("new").exists());
}

#[test]
fn a_sides_options_are_exported_too() {
    let machine = Machine::new();
    let own = format!("user/smooth --kernels '{}'", project("examples/kernels/smooth.toml").display());
    for (id, name) in [("code/stencil", "stencil"), (own.as_str(), "smooth")] {
        machine.clgauge(&format!("export {id} --side 'a options=-DMINE=1' --out {name}")).expect(0);
        assert_has(&machine.read(&format!("{name}/{name}.toml")), "-DMINE=1\"\n");
        machine.clgauge(&format!("plan --kernels {name}")).expect(0);
    }
}

/// Runs the one command that follows `start` in `text` through a shell, as if it were pasted.
fn paste(machine: &Machine, text: &str, start: &str) -> Outcome {
    let commands: Vec<_> = text.lines().filter_map(|line| Some(line.split_once(start)?.1)).collect();
    let [command] = commands[..] else { panic!("{text}") };
    let script = format!("clgauge() {{ '{BINARY}' \"$@\"; }}; {command}");
    Outcome::of(machine.command("sh").args(["-c", &script]))
}

#[test]
fn the_commands_for_a_bug_report_run_as_pasted_and_lead_to_the_same_fault() {
    let breaking = "POCL_EXTRA_BUILD_FLAGS=-Dget_global_id=get_local_id";
    let own = format!("--kernels '{}'", project("examples/kernels/smooth.toml").display());
    for (rows, sides) in [
        (
            "code/hash code/stencil",
            format!("--side a --side 'b icd=\"a b/pocl.icd\" options=\"-DA -DB\" {breaking}'"),
        ),
        (&own, "--side a --side 'b options=-Dkernel=+'".into()),
    ] {
        let machine = Machine::new().with("COLUMNS", "60");
        machine.write("a b/pocl.icd", std::fs::read(POCL).unwrap());
        let run = machine.clgauge(&format!("run {rows} --rounds 1 {sides} --out 'my run'")).expect(1).stdout;
        let compared = paste(&machine, &run, "between the drivers: ").expect(0).stdout;
        let exported = paste(&machine, &compared, "For a bug report: ").expect(0).stderr;
        let again = paste(&machine, &exported, "To run it: ").expect(1).stdout;
        assert_has(&again, if rows == own { "build-failed" } else { "wrong-result" });
    }
}

#[test]
fn the_command_for_a_bug_report_names_the_file_of_a_driver_whose_name_was_taken() {
    let machine = Machine::with_fault("build-error", "").with("FAULT_DRIVER", "/./").with("FAULT_IN", "hash");
    let library = machine.measure("local/latency --quick", 0).remove(0).driver_files.loaded;
    machine.write("bad/pocl.icd", format!("/.{library}"));
    machine.measure(&format!("code/hash --rounds 1 --icd {POCL} --icd bad/pocl.icd"), 1);
    let exported =
        paste(&machine, &machine.clgauge("compare run").stdout, "For a bug report: ").expect(0).stderr;
    assert_has(&paste(&machine, &exported, "To run it: ").expect(1).stdout, "while building");
}

#[test]
fn the_command_to_run_it_names_the_driver_that_gave_the_device() {
    let machine = Machine::new();
    machine.write("bad.icd", "no-such-driver.so");
    let told =
        machine.clgauge(&format!("export code/hash --icd bad.icd --icd {POCL} --out hash")).expect(0).stderr;
    assert_has(&told, &format!("To run it: clgauge --kernels hash --icd {POCL}\n"));
}
