//! The real kernels on real drivers.

use clgauge::internals::{Clock, Record, Suite};
use clgauge::{Kind, Status};

use crate::support::{Machine, POCL, RUSTICL, conda_driver, project};

/// No row and no variant failed, and exactly these benchmarks are unsupported. Whether a curve's
/// far points are depends on the machine.
fn assert_sound(record: &Record, unsupported: &[&str]) {
    for row in &record.rows {
        assert!(!row.status.is_failure() && row.failed_variants.is_empty(), "{row:?}");
        let lacks = unsupported.iter().any(|part| row.benchmark.contains(part));
        assert!(row.point.is_some() || (row.status == Status::Unsupported) == lacks, "{row:?}");
    }
}

#[test]
fn every_benchmark_runs_on_debians_pocl() {
    let record = &Machine::new().measure("--all --rounds 1 --timeout 120", 0)[0];
    assert_eq!(record.rows.len(), Suite::built_in().benchmarks().len());
    for row in &record.rows {
        assert!(!row.status.is_failure() && row.failed_variants.is_empty(), "{row:?}");
    }
    for id in [
        "flops/f32",
        "flops/f64",
        "global/triad",
        "image/read",
        "local/write",
        "curve/latency/1MiB",
        "compile/cold",
    ] {
        assert!(record.value(id).is_some(), "{id}");
    }
}

#[test]
fn a_driver_for_opencl_1_1_runs_all_but_images() {
    let machine = Machine::with_fault("opencl-1.1", "").with("POCL_EXTRA_BUILD_FLAGS", "-cl-std=CL1.1");
    let rows = "flops global image local atomics transfer launch code";
    assert_sound(&machine.measure(&format!("{rows} --quick --timeout 120"), 0)[0], &["f16", "image"]);

    let manifest = format!("--kernels '{}'", project("examples/kernels/saxpy.toml").display());
    assert_sound(&machine.measure(&format!("{manifest} --quick"), 0)[0], &[]);
    machine.clgauge("export code/stencil --out exported").expect(0);
}

#[test]
fn rusticl_gives_verified_values_despite_its_clock_and_its_loop_limit() {
    let record = &Machine::new()
        .with("RUSTICL_ENABLE", "llvmpipe")
        .measure(&format!("--icd {RUSTICL} --quick --timeout 120"), 0)[0];
    assert!(
        record.rows.iter().all(|row| !row.status.is_failure() && row.failed_variants.is_empty()),
        "{record:?}"
    );
    // Later releases of Mesa have a real clock.
    let float = record.row("flops/f32").unwrap().measured.as_ref().unwrap();
    assert!(float.clock == Clock::Host || !record.identity.driver.starts_with("22."));
}

#[test]
#[ignore = "needs Mesa from Debian 13"]
fn debian_a_current_mesa_runs_the_default_set_and_sub_groups() {
    let machine = Machine::with_current_mesa().with("RUSTICL_ENABLE", "llvmpipe");
    let record = &machine.measure("--quick --timeout 300", 0)[0];
    assert!(!record.identity.driver.starts_with("22."));
    assert_sound(record, &["f16", "f64", "double"]);
    assert_sound(&machine.measure("sync --all --rounds 1 --timeout 300", 0)[0], &[]);
}

/// zink runs OpenCL on Vulkan, here on a processor, and passes for a GPU.
#[test]
#[ignore = "needs Mesa from Debian 13"]
fn debian_zink_runs_the_variants_for_gpus() {
    let machine = Machine::with_current_mesa()
        .with("GALLIUM_DRIVER", "zink")
        .with("LIBGL_ALWAYS_SOFTWARE", "1")
        .with("RUSTICL_ENABLE", "zink,llvmpipe")
        .with("RUSTICL_DEVICE_TYPE", "gpu");
    let record = &machine.measure("flops int global image local atomics --quick --timeout 300", 0)[0];
    assert_eq!(record.identity.kind, Kind::Gpu);
    assert_sound(record, &["f16", "f64"]);
    let dot = record.row("int/dot-i8").unwrap().measured.as_ref().unwrap();
    assert!(dot.pilots.iter().any(|(variant, _)| variant == "khr-w1-c8"));
}

#[test]
#[ignore = "needs Intel's CPU runtime"]
fn conda_intel_runs_half_and_native_float_atomics() {
    let filters = "flops int/dot-i8 atomics/*/add-f32 sync --all";
    let record = &Machine::new()
        .measure(&format!("{filters} --icd {} --rounds 1 --timeout 120", conda_driver("intel")), 0)[0];
    assert_sound(record, &["bf16"]);
    assert!(
        record
            .row("atomics/global/add-f32/private")
            .unwrap()
            .measured
            .as_ref()
            .unwrap()
            .variant
            .starts_with("native")
    );
}

#[test]
#[ignore = "needs PoCL and Intel's CPU runtime from conda-forge"]
fn conda_drivers_run_all_ordinary_code() {
    for icd in ["pocl-6", "pocl-7", "intel"].map(conda_driver) {
        let record = &Machine::new().measure(&format!("code --icd {icd} --rounds 1 --timeout 120"), 0)[0];
        assert_eq!(record.rows.len(), 24);
        assert_sound(record, &[]);
    }
}

#[test]
#[ignore = "needs PoCL from conda-forge"]
fn conda_two_pocls_that_clash_in_one_process_are_both_measured_and_paired() {
    let machine = Machine::new().with("OCL_ICD_VENDORS", "vendors");
    machine.write("vendors/a.icd", std::fs::read(POCL).unwrap());
    machine.write("vendors/b.icd", std::fs::read(conda_driver("pocl-7")).unwrap());
    let records = machine.measure("flops/f32 local/latency --rounds 2", 0);
    assert_eq!(records.len(), 2);
    records.iter().for_each(|record| assert_sound(record, &[]));
    assert_ne!(records[0].identity.driver, records[1].identity.driver);
    let rows = machine.clgauge("compare run --format csv").expect(0).rows();
    assert_eq!((rows[0]["method"].as_str(), rows[0]["new_driver"].as_str()), ("paired-rounds", "PoCL 7.1"));
}
