//! What "verified" means for kernels as people write them.

use clgauge::Status;
use clgauge::internals::{KernelVersions, Record, Row, read_devices};
use itertools::Itertools;

use crate::support::{Machine, assert_has, conda_driver};

const INPUT: &str = r#"{ type = "float", count = "N", fill = "random", range = [-1, 1] }"#;
const OUTPUT: &str = r#"{ type = "float", count = "N", output = true }"#;
const REFERENCE: &str = r#"reference = { kernel = "right", global = ["N"] }"#;

/// A machine with `k.toml`. Its kernels `k` and `right` take `x` and `y` of a type, and `i` is their index.
struct Kernels<'a> {
    kind: &'a str,
    body: &'a str,
    right: &'a str,
    args: [&'a str; 2],
    /// Further keys of the manifest.
    keys: &'a str,
}

const USUAL: Kernels = Kernels {
    kind: "float",
    body: "y[i] = 2 * x[i];",
    right: "y[i] = 2 * x[i];",
    args: [INPUT, OUTPUT],
    keys: REFERENCE,
};

impl Kernels<'_> {
    fn machine(&self) -> Machine {
        let (machine, Self { kind, body, right, args: [x, y], keys }) = (Machine::new(), self);
        let head = format!("(global {kind} *x, global {kind} *y) {{ const int i = get_global_id(0);");
        machine.write("k.cl", format!("kernel void k{head} {body} }}\nkernel void right{head} {right} }}"));
        let start = "source = 'k.cl'\nkernel = 'k'\nglobal = ['N']\nsizes.N = [16384]";
        machine.write("k.toml", format!("{start}\nargs = [\n{x},\n{y},\n]\n{keys}"));
        machine
    }

    fn row(&self, status: i32) -> Row {
        measure(&self.machine(), "", status).remove(0).rows.remove(0)
    }
}

fn measure(machine: &Machine, arguments: &str, status: i32) -> Vec<Record> {
    machine.measure(&format!("--kernels k.toml --rounds 1 {arguments}"), status)
}

fn with(argument: &str, key: &str) -> String {
    format!("{}, {key} }}", argument.trim_suffix(" }"))
}

fn wrong_variants(row: &Row) -> Vec<&str> {
    let wrong = row.failed_variants.iter().inspect(|(_, status)| assert_eq!(*status, Status::WrongResult));
    wrong.map(|(variant, _)| variant.as_str()).sorted().collect()
}

fn statuses(records: &[Record]) -> Vec<Status> {
    records.iter().map(|record| record.rows[0].status).collect()
}

/// A `.npy` file of floats.
fn npy(shape: &str, numbers: impl Iterator<Item = f32>) -> Vec<u8> {
    let header =
        format!("{:117}\n", format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({shape}), }}"));
    b"\x93NUMPY\x01\x00\x76\x00"
        .iter()
        .copied()
        .chain(header.bytes())
        .chain(numbers.flat_map(f32::to_le_bytes))
        .collect()
}

#[test]
fn a_mask_does_not_switch_the_check_off() {
    let row = Kernels {
        body: "y[i] = i % 4 ? -1e9f : BUG ? 777 : exp(x[i]);",
        right: "y[i] = i % 4 ? -1e9f : exp(x[i]);",
        args: [INPUT, &with(OUTPUT, "name = 'scores'")],
        keys: &format!("{REFERENCE}\ntune.BUG = [0, 1]"),
        ..USUAL
    }
    .row(0);
    assert_eq!(wrong_variants(&row), ["BUG:1"]);
    assert_has(&row.reason(), "k.toml:7: argument `scores`: element 0 of the output is 777.0, not ");
}

#[test]
fn a_relu_allows_another_order_of_additions_and_small_values_are_still_checked() {
    let layer = |term: &str, scale: &str| {
        format!(
            "float sum = -1; for (int k = 0; k < 256; k++) sum += x[(i + {term}) % N] * x[{term}];
             y[i] = fmax(sum, 0) * (i % 8 ? 1 : {scale});"
        )
    };
    let row = Kernels {
        body: &layer("(k * STEP % 256)", "STEP == 5 ? 1.01e-6f : 1e-6f"),
        right: &layer("k", "1e-6f"),
        keys: &format!("{REFERENCE}\ntune.STEP = [3, 5, 255]"),
        ..USUAL
    }
    .row(0);
    assert_eq!(wrong_variants(&row), ["STEP:5"]);
    assert_has(&row.reason(), "write tolerance = { absolute = ");
}

#[test]
fn outputs_that_are_mostly_nan_unwritten_or_unchanged_give_no_value_unless_that_is_meant() {
    let bits = r#"{ type = "uint", count = "N", fill = "random" }"#;
    let dequantised = "float sum = 0;
        for (int k = 0; k < 128; k++) sum += vload_half((i + k) % N, (global half *)x);
        y[i] = sum;";
    let in_place = with(OUTPUT, "fill = 'random'");
    let cases = [
        (dequantised, [bits, OUTPUT], "of the right output is NaN"),
        ("if (i < 128) y[i] = x[i];", [INPUT, OUTPUT], "99% of the right output is unwritten"),
        ("if (i < 128) y[i] += x[i];", [INPUT, &in_place], "99% of the right output is as it was before"),
    ];
    for (body, args, cause) in cases {
        let machine = Kernels { body, right: body, args, ..USUAL }.machine();
        if body == dequantised {
            machine.write("k.cl", machine.read("k.cl").replace("float *x", "uint *x"));
        }
        let reason = measure(&machine, "", 1)[0].rows[0].reason();
        assert!(reason.contains(cause) && reason.contains("add `partial = true`"), "{reason}");
        machine.write("k.toml", machine.read("k.toml").replace("output =", "partial = true, output ="));
        measure(&machine, "", 0);
    }
}

#[test]
fn a_variant_does_not_become_right_because_the_others_prove_too_little() {
    let body = "y[i] = V == 2 || i < 100 ? 1 : NAN;";
    let row = Kernels { body, keys: "tune.V = [0, 1, 2]", ..USUAL }.row(1);
    assert_has(&row.reason(), "of the right output is NaN");
}

#[test]
fn an_input_that_nothing_fills_gives_no_value_and_scratch_memory_does() {
    let unfilled = r#"{ type = "float", count = "N" }"#;
    let product =
        Kernels { body: "y[i] = x[0];", right: "y[i] = x[i] * x[0];", args: [unfilled, OUTPUT], ..USUAL };
    assert_has(&product.row(1).reason(), "k.toml:6: argument 1: nothing fills this buffer");
    for statement in ["fill = 0", "restore = true"] {
        Kernels { args: [&with(unfilled, statement), OUTPUT], ..product }.row(0);
    }
    Kernels { body: "x[i] = i; y[i] = x[i];", right: "y[i] = i;", ..product }.row(0);
}

/// A time would show it too, but not for certain. This kernel goes wrong if it ever finds an earlier result.
#[test]
fn no_launch_finds_what_an_earlier_one_has_written() {
    let body = "y[i] = isnan(y[i]) ? 2 * x[i] : 0; if (i > 0 && !isnan(y[N + i])) y[i] = 0; y[N + i] = 1;";
    let whole = "if (!isnan(y[i])) x[(long)i << 40] = 0; y[i] = 2 * x[i];";
    let part = r#"{ type = "float", count = "2 * N", output = true, part = [0, "N"] }"#;
    for kernels in [Kernels { body: whole, ..USUAL }, Kernels { body, args: [INPUT, part], ..USUAL }] {
        let row = kernels.row(0);
        assert!(row.failed_variants.is_empty() && row.lost_rounds.is_empty(), "{row:?}");
    }
}

#[test]
fn the_padding_of_3_vectors_is_not_compared_and_arrays_have_none() {
    let body = "vstore3(2 * x[i] + (float3)(0, 0, V == 2 && i == 9000), 0, (global float *)(y + i));
                if (V == 1) ((global float *)(y + i))[3] = i;";
    let args = [INPUT, OUTPUT].map(|argument| argument.replace("float", "float3"));
    let voted =
        Kernels { kind: "float3", body, args: [&args[0], &args[1]], keys: "tune.V = [0, 1, 2]", ..USUAL };
    assert_eq!(wrong_variants(&voted.row(0)), ["V:2"]);

    let files =
        ["{ type = 'float3', file = 'x.npy' }", "{ type = 'float3', output = true, expected = 'y.npy' }"];
    let machine = Kernels { args: files, ..voted }.machine();
    for (name, factor) in [("x.npy", 1), ("y.npy", 2)] {
        machine.write(name, npy("16384, 3", (0..3 * 16384).map(|index| (factor * (index % 100)) as f32)));
    }
    assert_eq!(wrong_variants(&measure(&machine, "", 0)[0].rows[0]), ["V:2"]);
    machine.clgauge("export user/k/16384 --kernels k.toml --variant V:0 --out exported").expect(0);
    machine.measure("--kernels exported --rounds 1", 0);
}

const EXP: Kernels = Kernels { body: "y[i] = exp(x[i]);", right: "y[i] = exp(x[i]);", ..USUAL };
const MISCOMPILING: &str = "--side 'bad options=-DEXP=exp2'";

/// A driver's headers may define `exp` themselves.
fn with_own_exp(kernels: &Kernels) -> Machine {
    let machine = kernels.machine();
    machine.write(
        "k.cl",
        format!("#ifndef EXP\n#define EXP exp\n#endif\n{}", machine.read("k.cl").replace("exp(", "EXP(")),
    );
    machine
}

#[test]
fn a_side_that_miscompiles_both_kernels_breaks_the_gate() {
    let (machine, sides) = (with_own_exp(&EXP), format!("--side good {MISCOMPILING}"));
    let records = measure(&machine, &sides, 1);
    assert_eq!(statuses(&records), [Status::Ok, Status::WrongResult]);
    assert_has(&records[1].rows[0].reason(), "as held against the side 'good'");
    assert_has(&machine.clgauge("compare run --fail-on-regression").expect(1).stdout, "broken");

    machine.write("k.toml", machine.read("k.toml").replace("output =", "portable = false, output ="));
    measure(&machine, &sides, 0);
}

#[test]
fn a_side_whose_kernels_disagree_with_each_other_is_no_witness_against_another() {
    let machine = with_own_exp(&Kernels { body: "y[i] = pow(M_E_F, x[i]);", ..EXP });
    let records = measure(&machine, &format!("{MISCOMPILING} --side good"), 1);
    assert_eq!(statuses(&records), [Status::WrongResult, Status::Ok]);
}

#[test]
fn sides_may_round_differently_and_so_tip_a_few_comparisons() {
    let body = "float v = x[i] * FACTOR; y[i] = v > 0.5f ? v : 0;";
    let threshold = Kernels { body, right: body, ..USUAL };
    let sides =
        |factor: &str| format!("--side 'a options=-DFACTOR=1' --side 'b options=\"-DFACTOR={factor}\"'");
    measure(&threshold.machine(), &sides("1.001f"), 0);
    measure(&threshold.machine(), &sides("1.01f"), 1);
    measure(&Kernels { keys: "", ..threshold }.machine(), &sides("1.004f -cl-fast-relaxed-math"), 0);
}

#[test]
fn relaxed_maths_widens_the_default_tolerance() {
    let machine = Kernels { body: "y[i] = 2.001f * x[i];", ..USUAL }.machine();
    let records = measure(&machine, "--side strict --side 'fast options=-cl-fast-relaxed-math'", 1);
    assert_eq!(statuses(&records), [Status::WrongResult, Status::Ok]);
}

#[test]
#[ignore = "needs Intel's CPU runtime"]
fn conda_other_vendors_outvote_a_first_side_and_may_relax_their_maths() {
    let intel = conda_driver("intel");
    let sides =
        format!("{MISCOMPILING} --side pocl --side 'intel icd={intel} options=-cl-fast-relaxed-math'");
    for keys in [REFERENCE, ""] {
        let records = measure(&with_own_exp(&Kernels { keys, ..EXP }), &sides, 1);
        assert_eq!(statuses(&records), [Status::WrongResult, Status::Ok, Status::Ok]);
    }
}

#[test]
fn a_type_may_depend_on_a_size() {
    let by_word = INPUT.replace("float", "REAL");
    let by_table = OUTPUT.replace("\"float\"", "{ REAL.float = 'float', REAL.double = 'double' }");
    let machine = Kernels {
        kind: "REAL",
        body: "y[i] = 2 * x[i] * (REAL)(1 + V * 1e-6);",
        args: [&by_word, &by_table],
        keys: &format!("{REFERENCE}\nsizes.REAL = ['float', 'double']\ntune.V = [0, 1]"),
        ..USUAL
    }
    .machine();
    let records = measure(&machine, "", 0);
    let rows = records[0].rows.iter().map(|row| (row.benchmark.as_str(), wrong_variants(row))).collect_vec();
    assert_eq!(rows, [("user/k/16384xfloat", vec![]), ("user/k/16384xdouble", vec!["V:1"])]);

    machine.write("k.toml", machine.read("k.toml").replace("'double']", "'half']"));
    assert_has(
        &machine.clgauge("--kernels k.toml").expect(2).stderr,
        "k.toml:7: there is no type for REAL = half",
    );
}

#[test]
fn cold_caches_are_emptied_last_before_each_launch() {
    let machine =
        Kernels { args: [INPUT, &with(OUTPUT, "fill = 1")], keys: "cold = true", ..USUAL }.machine();
    measure(&machine, "", 0);
    let limits = &read_devices(&[machine.path("run")]).unwrap()[0].limits;
    let suite = KernelVersions::read(&[machine.path("k.toml")], &[]).unwrap().suite();
    let plan = suite.find("user/k/16384").unwrap().plan("plain", limits).unwrap();
    let eviction = plan.restore.last().unwrap().launch().unwrap();
    assert!(eviction.items() * 16 >= limits.cache_bytes.min(limits.max_buffer_bytes));
    assert_eq!((plan.restore.len(), plan.max_iterations()), (2, 1));
}
