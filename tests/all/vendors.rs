//! Vendors' instructions: which devices are offered them, that the host expects what they compute,
//! and that their failures are not held against a driver. They are emulated here.

use clgauge::Status;
use clgauge::internals::{AMD, Limits, POCL, Record, Suite, Support, Value, read_devices};

use crate::support::{Machine, assert_has, conda_driver, gpu, project};

const ARM_DOT: &str = "cl_arm_integer_dot_product_accumulate_int8";
const QUALCOMM_DOT: &str = "cl_qcom_dot_product8";

fn variants(id: &str, limits: &Limits) -> Vec<String> {
    Suite::built_in().find(id).unwrap().variants(limits).unwrap_or_default()
}

fn nvidia(capability: u64, version: &str) -> Limits {
    let mut limits =
        read_devices(&[project("tests/all/data/clinfo/nvidia-h100.json")]).unwrap().remove(0).limits;
    limits.properties.0.extend([
        ("CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV".into(), Value::Number(capability / 10)),
        ("CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV".into(), Value::Number(capability % 10)),
        ("CL_DEVICE_VERSION".into(), Value::Text(version.into())),
    ]);
    limits
}

#[test]
fn nvidias_cards_get_the_instructions_that_they_and_their_compilers_have() {
    let on = |id, capability| variants(id, &nvidia(capability, "OpenCL 3.0 CUDA"));
    assert_eq!(on("matrix/f16", 90), ["wgmma", "ptx-c4", "ptx-c8"]);
    assert_eq!(on("matrix/f16", 120), ["ptx-c4", "ptx-c8"]);
    assert_eq!(on("matrix/f16", 75), ["wmma-c4", "wmma-c8"]);
    assert!(on("matrix/f16", 61).is_empty() && on("matrix/bf16", 75).is_empty());
    // Where `mma.sync` only emulates 8-bit floats, most products would never be computed.
    assert_eq!(on("matrix/fp8", 90), ["wgmma"]);
    assert!(on("matrix/fp8", 100).is_empty() && !on("matrix/fp8", 89).is_empty());

    let mut pocl = nvidia(90, "OpenCL 3.0 PoCL HSTR: CUDA-sm_75");
    pocl.properties.0.insert("CL_PLATFORM_NAME".into(), Value::Text(POCL.into()));
    assert_eq!(variants("matrix/f16", &pocl), ["wmma-c4", "wmma-c8"]);
    assert_eq!(variants("int/dot-i8", &pocl)[0], "ptx-w1-c8");
    assert!(variants("flops/bf16", &pocl).is_empty());
}

fn why_not(id: &str, limits: &Limits) -> String {
    Suite::built_in().find(id).unwrap().variants(limits).unwrap_err().to_string()
}

#[test]
fn only_the_turing_cards_with_tensor_cores_get_matrix_rows() {
    let turing = |units| nvidia(75, "OpenCL 3.0 CUDA").with_compute_units(units);
    let (gtx_1660_ti, rtx_2060) = (turing(24), turing(30));
    for id in ["matrix/f16", "matrix/i8"] {
        assert_eq!(why_not(id, &gtx_1660_ti), "the card has no tensor cores");
        assert_eq!(variants(id, &rtx_2060), ["wmma-c4", "wmma-c8"]);
    }
}

#[test]
fn nvidias_code_is_untried_on_every_card_below_capability_8() {
    let has_untried = |id, limits: &Limits| {
        let plans = Suite::built_in().find(id).unwrap().plans(limits).unwrap();
        plans.iter().any(|plan| plan.support == Support::Untried)
    };
    let (t4, h100_under_pocl) = (nvidia(75, "OpenCL 3.0 CUDA"), nvidia(90, "OpenCL 3.0 PoCL CUDA-sm_75"));
    for id in ["flops/f16", "int/dot-i8", "sync/shuffle", "matrix/f16", "atomics/global/add-f32/private"] {
        assert!(has_untried(id, &t4) && !has_untried(id, &h100_under_pocl), "{id}");
    }
}

#[test]
fn a_dump_without_the_compute_capability_says_so() {
    let mut dump = nvidia(90, "OpenCL 3.0 CUDA");
    dump.properties.0.retain(|name, _| !name.contains("COMPUTE_CAPABILITY"));
    for id in ["matrix/f16", "flops/f16", "flops/bf16", "sync/shuffle"] {
        assert_has(&why_not(id, &dump), "compute capability, which this device's properties lack");
    }
}

#[test]
fn cdna_4_gets_the_instructions_that_have_its_full_rate() {
    let mi355 = gpu("gfx950:sramecc+:xnack-", AMD, "OpenCL 2.0", "");
    for (element, depth) in [("f16", 32), ("bf16", 32), ("i8", 64), ("fp8", 128)] {
        let plan =
            Suite::built_in().find(&format!("matrix/{element}")).unwrap().plans(&mi355).unwrap().remove(0);
        assert_has(&plan.launch().unwrap().source.text, &format!("_16x16x{depth}_"));
        assert_eq!(plan.work.worth, 2 * 16 * 16 * depth);
    }
}

#[test]
fn phones_get_their_dot_products_and_shuffles() {
    let extensions = format!("cl_khr_subgroups cl_qcom_subgroup_shuffle {QUALCOMM_DOT}");
    let adreno = gpu("QUALCOMM Adreno(TM)", 0x5143, "OpenCL 2.0 Adreno(TM) 650", &extensions);
    assert_eq!(variants("int/dot-i8", &adreno)[0], "qcom-w1-c8");
    assert_eq!(variants("sync/shuffle", &adreno), ["cl_qcom_subgroup_shuffle"]);
    let reduce = Suite::built_in().find("sync/reduce").unwrap().plans(&adreno).unwrap().remove(0);
    assert_has(&reduce.launch().unwrap().source.text, "EXTENSION cl_khr_subgroups : enable");

    let mali = gpu("Mali-G610 r0p0", 0xa867_0000, "OpenCL 2.1", ARM_DOT);
    assert_eq!(variants("int/dot-i8", &mali)[0], "arm-w1-c8");
}

#[test]
fn a_radeon_under_mesa_gets_its_float_shapes_and_none_of_amds_built_in_functions() {
    let mut radeon = gpu("AMD Radeon RX 9070 XT (radeonsi, gfx1201, LLVM 21.1.0)", AMD, "OpenCL 3.0", "");
    let features = ["__opencl_c_integer_dot_product_input_4x8bit:2.0.0", "__opencl_c_subgroups:1.0.0"];
    radeon
        .properties
        .0
        .insert("CL_DEVICE_OPENCL_C_FEATURES".into(), Value::List(features.map(String::from).into()));
    assert!(variants("flops/f32", &radeon).contains(&"shear-w4-c2".into()));
    assert_eq!(variants("int/dot-i8", &radeon), ["khr-w1-c8", "plain-w1-c4", "plain-w4-c2"]);
    assert_eq!(variants("sync/reduce", &radeon), ["opencl_c_subgroups"]);
    assert!(variants("matrix/f16", &radeon).is_empty());
}

fn assert_blameless(record: &Record) {
    for row in &record.rows {
        assert!(
            !row.status.is_failure() && row.failed_variants.is_empty() && row.lost_rounds.is_empty(),
            "{row:?}"
        );
    }
}

/// Whether a variant passed its check in the search for the first row.
fn has_worked(record: &Record, variant: &str) -> bool {
    record.rows[0].measured.as_ref().unwrap().pilots.iter().any(|(tried, _)| tried == variant)
}

#[test]
fn the_float_shapes_of_amd_and_intel_give_what_the_host_expects() {
    for (vendor, variants) in [("0x1002", &["shear", "square-literal"][..]), ("0x8086", &["rotate-literal"])]
    {
        // A GPU of this vendor, with little memory.
        let machine = Machine::with_limits(&format!("0x1000=4 0x1001={vendor} 0x101f=0x4000000"));
        for variant in variants {
            for (id, shape) in [("flops/f32", "w4-c2"), ("curve/roofline/32", "block-w4-g256-16x4")] {
                let record = &machine.measure(&format!("{id} --variant {variant}-{shape} --quick"), 0)[0];
                assert_eq!(record.rows[0].status, Status::Ok);
            }
        }
    }
}

/// PoCL with an extension, whose function is this text in front of the kernel.
fn emulating(extension: &str, function: &str) -> Machine {
    let start = format!("#pragma OPENCL EXTENSION {extension}");
    let machine = Machine::with_fault("rewrite", &start).with("FAULT_TO", format!("{function}\n{start}"));
    machine.with("FAULT_EXTENSIONS", extension)
}

fn arm_dot(last_term: &str) -> String {
    format!(
        "uint arm_dot_acc(uchar4 a, uchar4 b, uint sum) {{ return sum + a.x * b.x + a.y * b.y + a.z * b.z + {last_term}; }}"
    )
}

#[test]
fn the_dot_products_of_arm_and_qualcomm_give_what_the_host_expects() {
    let right = arm_dot("a.w * b.w");
    assert!(has_worked(&emulating(ARM_DOT, &right).measure("int/dot-i8 --rounds 1", 0)[0], "arm-w1-c8"));

    let saturating = "int qcom_udot8_acc(uint a, uint b, int sum) { \
        return add_sat(sum, (int)arm_dot_acc(as_uchar4(a), as_uchar4(b), 0)); }";
    let machine = emulating(QUALCOMM_DOT, &(right + saturating));
    assert!(has_worked(&machine.measure("int/dot-i8 --rounds 1", 0)[0], "qcom-w1-c8"));
}

#[test]
fn untried_code_that_fails_in_any_way_is_unsupported_and_not_the_drivers_fault() {
    let in_arms_code = |fault, value| {
        Machine::with_fault(fault, value).with("FAULT_EXTENSIONS", ARM_DOT).with("FAULT_IN", "arm_dot")
    };
    let trapping = arm_dot("(__builtin_trap(), 0)");
    for (machine, reason) in [
        (in_arms_code("none", ""), "the compiler does not offer"),
        (in_arms_code("abort", "build"), "has never run on such hardware"),
        (emulating(ARM_DOT, &arm_dot("0")), "has never run on such hardware"),
        (emulating(ARM_DOT, &trapping), "has never run on such hardware"),
    ] {
        let record = &machine.measure("int/dot-i8 --rounds 2", 0)[0];
        assert_blameless(record);
        assert!(has_worked(record, "plain-w16-c12") && !has_worked(record, "arm-w1-c8"));

        let alone = &machine.measure("int/dot-i8 local/latency --variant arm-w1-c8 --rounds 2", 0)[0];
        assert_blameless(alone);
        assert_has(&alone.rows[0].reason(), reason);
    }
}

/// Intel's CPU runtime as a card whose matrix instruction is emulated.
fn with_matrix_units(name: &str, card: &str, bits: &str, decode: &str) -> Machine {
    const START: &str = "// Matrix units: every wave";
    let emulation = std::fs::read_to_string(project("tests/all/data/matrix-units.cl")).unwrap();
    let text =
        format!("#define CARD {card}\n#define BITS {bits}\n#define DECODE {decode}\n{emulation}{START}");
    let machine = Machine::with_fault("rewrite", START).with("FAULT_TO", text);
    let machine = machine.with("OCL_ICD_VENDORS", conda_driver("intel"));
    match name.strip_prefix("lanes ") {
        Some(lanes) => machine
            .with(
                "FAULT_EXTENSIONS",
                "cl_intel_required_subgroup_size cl_intel_subgroup_matrix_multiply_accumulate",
            )
            .with("FAULT_LIMITS", format!("0x4108={lanes}")),
        None => machine.with("FAULT_NAME", name),
    }
}

#[test]
#[ignore = "needs Intel's CPU runtime"]
fn conda_the_matrix_instructions_of_amd_and_intel_give_what_the_host_expects() {
    for (name, card, row, bits, decode) in [
        ("gfx1100", "RDNA3", "f16@wmma", "ushort", "from_half"),
        ("gfx1201", "RDNA4", "fp8@wmma", "uchar", "from_e4m3"),
        ("gfx942:sramecc+", "CDNA", "fp8@mfma", "uchar", "from_fnuz"),
        ("gfx942", "CDNA", "tf32@mfma", "uint", "from_float"),
        ("gfx950", "CDNA", "fp8@mfma", "uchar", "from_e4m3"),
        ("lanes 8", "ARC", "i8@xmx", "uchar", "from_byte"),
        ("lanes 16", "ARC", "bf16@xmx", "ushort", "from_bfloat"),
    ] {
        let (element, instruction) = row.split_once('@').unwrap();
        let arguments = format!("matrix/{element} --variant {instruction}-c4 --quick --timeout 120");
        let record = &with_matrix_units(name, card, bits, decode).measure(&arguments, 0)[0];
        assert_eq!(record.rows[0].status, Status::Ok, "{name}: {:?}", record.rows[0]);
    }
}
