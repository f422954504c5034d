//! Device properties, held against clinfo.

use std::collections::HashMap;

use clgauge::internals::{Encoding, queries};
use itertools::Itertools;

use crate::support::{Machine, Outcome, POCL, RUSTICL, assert_has, conda_driver, project};

const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";

/// Some drivers derive these from the memory that is free.
const VOLATILE: [&str; 3] =
    ["CL_DEVICE_GLOBAL_MEM_SIZE", "CL_DEVICE_MAX_MEM_ALLOC_SIZE", "CL_DEVICE_IMAGE_MAX_BUFFER_SIZE"];

/// The words of a value in order, with clinfo's raw spellings turned into ours.
fn words(value: &str, form: Encoding) -> Vec<String> {
    let number = |text: &str| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok();
    let word = |word: &str| match (word, word.rsplit_once(':')) {
        ("CL_TRUE", _) => "true".into(),
        ("CL_FALSE", _) => "false".into(),
        (_, Some((name, version))) if form == Encoding::NamedVersions => {
            number(version).map_or(word.into(), |raw| format!("{name}:{}", Encoding::Version.of_number(raw)))
        }
        _ => number(word)
            .filter(|_| matches!(form, Encoding::Number | Encoding::Version))
            .map_or(word.into(), |raw| form.of_number(raw).to_string()),
    };
    value.split_whitespace().filter(|&word| word != "|").map(word).sorted().collect()
}

fn assert_agrees_with_clinfo(icd: &str) {
    let machine = Machine::new().with("OCL_ICD_VENDORS", icd).with("RUSTICL_ENABLE", "llvmpipe");
    let ours: HashMap<_, _> = machine
        .clgauge("info --full --format csv")
        .expect(0)
        .rows()
        .into_iter()
        .map(|row| (row["property"].clone(), row["value"].clone()))
        .collect();
    let raw = Outcome::of(machine.command("clinfo").arg("--raw")).expect(0).stdout;
    let lines = raw
        .lines()
        .filter_map(|line| line.find("CL_").map(|start| &line[start..]))
        .map(|line| line.split_once(' ').unwrap_or((line, "")));
    let mut compared = 0;
    for (name, theirs) in lines.filter(|(name, _)| !VOLATILE.contains(name)) {
        let Some(query) = queries::all().find(|query| query.1 == name) else {
            let is_core = name.starts_with("CL_DEVICE")
                && !["_KHR", "_INTEL", "_EXT"].iter().any(|suffix| name.ends_with(suffix));
            assert!(!is_core || name == "CL_DEVICE_QUEUE_PROPERTIES", "{name} is not in the table");
            continue;
        };
        if theirs.contains(": error ") {
            assert_has(&ours[name], "refused");
        } else {
            // clinfo shows this bit for float only.
            let hidden =
                if name == "CL_DEVICE_DOUBLE_FP_CONFIG" { "CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT" } else { "" };
            assert_eq!(words(&ours[name].replace(hidden, ""), query.2), words(theirs, query.2), "{name}");
        }
        compared += 1;
    }
    assert!(compared > 90, "{compared}");
}

/// clinfo's three forms give the same properties and the same plan.
fn assert_forms_agree(icd: &str) {
    let machine = Machine::new().with("OCL_ICD_VENDORS", icd).with("RUSTICL_ENABLE", "llvmpipe");
    let forms = ["human", "raw", "json"];
    for form in forms {
        let dump = Outcome::of(machine.command("clinfo").arg(format!("--{form}"))).expect(0).stdout;
        machine.write(&format!("dumps/{form}.txt"), dump);
    }
    let page = machine.clgauge("info --from dumps --format csv").expect(0).rows();
    // clinfo's text shows one bit of the last for float only.
    let may_vary = |name: &str| VOLATILE.contains(&name) || name == "CL_DEVICE_DOUBLE_FP_CONFIG";
    let varying = page.iter().filter(|row| row["varies"] == "yes" && !may_vary(&row["property"]));
    assert_eq!(varying.collect_vec(), Vec::<&HashMap<_, _>>::new());
    let read = |command: &str| {
        forms.map(|form| machine.clgauge(&format!("{command} --from dumps/{form}.txt")).expect(0))
    };
    let [plain, raw, json] = read("info --format csv").map(|shown| shown.rows().len());
    assert!(json > 70 && raw == json && plain >= json, "{plain} {raw} {json}");
    let [plain, raw, json] = read("plan --all --format csv").map(|plan| plan.stdout);
    assert!(plain == json && raw == json, "{plain}\n{raw}\n{json}");
}

#[test]
fn properties_agree_with_clinfo_on_pocl_and_rusticl() {
    [POCL, RUSTICL].into_iter().for_each(assert_agrees_with_clinfo);
}

#[test]
fn every_form_of_clinfo_gives_the_same_device() {
    [POCL, RUSTICL, "/etc/OpenCL/vendors", OCLGRIND].into_iter().for_each(assert_forms_agree);
}

#[test]
#[ignore = "needs the drivers from conda-forge"]
fn conda_every_form_of_clinfo_gives_the_same_device() {
    ["intel", "pocl-7"].map(conda_driver).iter().for_each(|icd| assert_forms_agree(icd));
}

#[test]
#[ignore = "needs the drivers from conda-forge"]
fn conda_properties_agree_with_clinfo() {
    ["intel", "pocl-7"].map(conda_driver).iter().for_each(|icd| assert_agrees_with_clinfo(icd));
}

#[test]
fn sizes_are_readable_in_the_table_and_raw_in_csv_and_refusals_show() {
    let machine = Machine::with_limits("0x1023=49152");
    assert_has(&machine.clgauge("info").expect(0).stdout, "48 KiB");
    assert_has(&machine.clgauge("info --format csv").expect(0).stdout, "CL_DEVICE_LOCAL_MEM_SIZE,49152");
    let older = Machine::new().with("OCL_ICD_VENDORS", OCLGRIND);
    assert_has(&older.clgauge("info --full").expect(0).stdout, "refused (error -30)");
}

#[test]
fn a_plan_for_a_gpu_with_one_compute_unit_says_that_it_will_grow() {
    let machine = Machine::new();
    let h100 = std::fs::read_to_string(project("tests/all/data/clinfo/nvidia-h100.json")).unwrap();
    machine.write("one.json", h100.replace("UNITS\" : 132", "UNITS\" : 1"));
    assert_has(&machine.clgauge("plan --from one.json").expect(0).stderr, "raises these sizes");
}

#[test]
fn saved_devices_merge_into_a_page_per_hardware() {
    let machine = Machine::new();
    let from = format!("info --from '{}' --format csv", project("tests/all/data/clinfo").display());
    let rows = machine.clgauge(&format!("{from} --same-hardware EPYC=llvmpipe")).expect(0).rows();
    assert_eq!(
        rows.iter().map(|row| &row["hardware"]).unique().collect_vec(),
        ["AMD EPYC, 2 cores", "NVIDIA H100 80GB HBM3, 132 compute units"]
    );
    let change = rows
        .iter()
        .find(|row| row["property"] == "CL_DEVICE_EXTENSIONS" && row["drivers"] == "PoCL 7.1")
        .unwrap();
    assert_has(&change["value"], "cl_ext_float_atomics");
    assert_has(&change["value"], "removed: cl_khr_spir");

    machine.write("other.json", "{\"a\": 1}");
    assert_has(&machine.clgauge("info --from other.json").expect(2).stderr, "other.json: it is neither");
}
