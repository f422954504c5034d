use std::fs;

use itertools::Itertools;

use super::*;
use crate::device::{Host, Limits, Properties, Value};
use crate::suite::Benchmark;
use crate::units::GIB;

const GOOD: &str = r#"source = "k.cl"
kernel = "k"
global = ["N / EACH"]
local = ["GROUP"]
flops = "N"
require = ["GROUP <= CL_DEVICE_MAX_WORK_GROUP_SIZE"]
args = [
    { type = "float", count = "N", fill = "random" },
    { type = "float", count = "N", output = true },
    { type = "uchar3", value = [1, 2, "EACH"] },
]
[sizes]
N = [1024]
[tune]
GROUP = [64, 512]
EACH = [1, 2]
"#;

fn limits() -> Limits {
    let properties = Properties::from([
        ("CL_DEVICE_GLOBAL_MEM_SIZE", Value::Number(GIB)),
        ("CL_DEVICE_MAX_MEM_ALLOC_SIZE", Value::Number(GIB / 4)),
        ("CL_DEVICE_MAX_WORK_GROUP_SIZE", Value::Number(256)),
        ("CL_DEVICE_LOCAL_MEM_SIZE", Value::Number(1024)),
        ("CL_DEVICE_IMAGE_SUPPORT", Value::Bool(true)),
        ("CL_DEVICE_WARP_SIZE_NV", Value::Number(32)),
    ]);
    Limits::new(&properties, &Host::default())
}

fn rows(manifest: &str, source: &str) -> Result<Vec<Benchmark>, Mistake> {
    Ok(Manifest::of_text("my k.toml".as_ref(), manifest.into(), source)?
        .cases()
        .map(Benchmark::of_case)
        .collect())
}

#[test]
fn sizes_make_rows_and_parameters_make_variants_in_the_order_of_the_file() {
    let rows = rows(&GOOD.replace("N = [1024]", "N = [1024, 2048]\nM = [3]"), "").unwrap();
    assert_eq!(rows.iter().map(|row| &row.id).collect_vec(), ["user/my-k/1024x3", "user/my-k/2048x3"]);
    assert_eq!(rows[0].variants(&limits()).unwrap(), ["GROUP:64,EACH:1", "GROUP:64,EACH:2"]);
    let plan = rows[1].plan("GROUP:64,EACH:2", &limits()).unwrap();
    let launch = plan.launch().unwrap();
    assert_eq!((launch.items(), plan.amount(1)), (1024, 2048.0));
    assert!(
        matches!(&launch.args[2], crate::plan::Arg::Value(bytes) if bytes[..3] == [1, 2, 2] && bytes.len() == 4)
    );
    assert!(
        launch.source.text.starts_with("#define N 2048\n#define M 3\n#define GROUP 64\n#define EACH 2\n")
    );
    for other in ["GROUP:512,EACH:1", "EACH:1,GROUP:64", "GROUP:64", "plain"] {
        assert!(rows[0].plan(other, &limits()).is_err(), "{other}");
    }
}

#[test]
fn expressions_take_any_limit_and_fractions_in_quotes() {
    let rule = "CL_DEVICE_IMAGE_SUPPORT && GROUP == 2 * CL_DEVICE_WARP_SIZE_NV && SHARE * EACH == 1";
    let manifest = GOOD.replace("GROUP <= CL_DEVICE_MAX_WORK_GROUP_SIZE", rule) + "SHARE = [\"0.5\"]";
    assert_eq!(rows(&manifest, "").unwrap()[0].variants(&limits()).unwrap(), ["GROUP:64,EACH:2,SHARE:0.5"]);
}

/// A row whose parameters `A`, `B` and so on each have the values from 0 to 9.
fn space(parameters: usize, rules: &[&str]) -> Benchmark {
    let tune =
        ('A'..).take(parameters).map(|name| format!("{name} = {:?}", (0..10).collect_vec())).join("\n");
    let manifest = format!(
        "source = 'k.cl'\nkernel = 'k'\nglobal = [1]\nrequire = {rules:?}
         args = [{{ type = 'int', count = 1, output = true }}]\n[tune]\n{tune}"
    );
    rows(&manifest, "").unwrap().remove(0)
}

#[test]
fn a_small_space_is_listed_as_testing_each_combination_would() {
    let conditions =
        ["A == B", "D < C", "B != 0 && C % B == 0", "A + B + C + D == 17", "D == 9 || A > 6", "1 < 2"];
    for rules in conditions.into_iter().combinations(2) {
        let row = space(4, &rules);
        let tune = &row.user.as_ref().unwrap().manifest().tune;
        let (names, limits) = (tune.points().map(|point| tune.name_of(&point)), limits());
        let right = names.filter(|name| row.has_variant(name, &limits)).collect_vec();
        assert_eq!(row.sample(&limits, VariantSample::MOST).unwrap().names, right, "{rules:?}");
    }
}

#[test]
fn a_billion_combinations_are_sampled_and_their_variants_counted_or_estimated() {
    let spaces: [(&[&str], f64); 5] = [
        (&[], 1e9),
        (&["A == I && B == H && C == G", "D == F", "E == F", "A == B", "B == C"], 100.0),
        (&["A < B", "H + I == 3"], 45.0 * 4.0 * 1e5),
        (&["I != 0", "H % I == 0", "G == 9"], 32.0 * 1e6),
        (&["A + B + C + D + E + F + G + H + I >= 41"], 5e8),
    ];
    for (rules, count) in spaces {
        let (row, limits) = (space(9, rules), limits());
        let sample = row.sample(&limits, 1000).unwrap();
        assert_eq!(sample.is_estimate, count > 1000.0 && !rules.is_empty());
        let error = (sample.total as f64 / count - 1.0).abs();
        assert!(error <= if sample.is_estimate { 0.1 } else { 0.0 }, "{rules:?}: {}", sample.total);
        let near = row.user.as_ref().unwrap().draw(&limits, 10, Some(&sample.names[0]), 1).unwrap();
        assert!(sample.names.len() >= 100 && sample.names.iter().all_unique() && !near.is_empty());
        assert!(sample.names.iter().chain(&near).all(|name| row.has_variant(name, &limits)));
    }
    for (rule, told) in
        [("I > 9", "no variant meets"), ("A * B * C * D * E * F * G * H * I == 11", "was found")]
    {
        assert!(space(9, &[rule]).variants(&limits()).unwrap_err().0.contains(told));
    }
}

#[test]
fn each_launch_has_the_local_memory_to_itself() {
    let fits = |second: &str| {
        let manifest = format!(
            r#"source = "k.cl"
            launches = [
                {{ kernel = "a", global = [1], args = ["out", "a"] }},
                {{ kernel = "b", global = [1], args = ["out", {second}] }},
            ]
            args = [
                {{ name = "out", type = "int", count = 1, output = true }},
                {{ name = "a", type = "int", local = 200 }},
                {{ name = "b", type = "int", local = 200 }},
            ]"#
        );
        rows(&manifest, "").unwrap()[0].must_fit(&limits())
    };
    assert_eq!(fits("'b'"), Ok(()));
    assert!(fits("'a', 'b'").unwrap_err().0.starts_with("my k.toml:4: this needs 1.6 KiB of local memory"));
}

#[test]
fn each_mistake_has_its_line_and_its_cause() {
    let many = (0..9).map(|name| format!("A{name} = {:?}\n", (0..100).collect_vec())).join("") + "EACH =";
    let mistakes = [
        ("flops =", "flop =", "5: unknown key `flop`"),
        ("output =", "ouput =", "9: unknown key `ouput`"),
        ("kernel = \"k\"", "", "1: it needs `kernel`"),
        ("N / EACH", "N / EAHC", "3: `EAHC` is not known"),
        ("N / EACH", "N /", "3: cannot read \"N /\""),
        ("N = [1024]", "N = [1000]", "4: the local size 64 does not divide the global size 1000"),
        (
            "N = [1024]",
            "N = [1073741824]",
            "8: this needs 4 GiB of memory in one buffer, and the device has 256 MiB",
        ),
        ("N = [1024]", "N = [0]", "8: a size comes to 0"),
        ("N = [1024]", "N = []", "13: `N` needs at least one value"),
        ("[\"GROUP\"]", "[\"GROUP\", 1]", "4: `local` needs as many sizes"),
        ("[\"GROUP\"]", "[512]", "4: the device allows no group of 512"),
        ("flops = \"N\"", "flops = \"N * EACH\"", "5: the work cannot depend on a tuning parameter"),
        ("\"N\", output", "\"N / EACH\", output", "9: an output's size cannot depend"),
        (", output = true", "", "7: no buffer has `output = true`"),
        ("GROUP <=", "GROUP * 9 <=", "6: no variant meets `require`"),
        ("uchar3", "uchar5", "10: 'uchar5' is no type"),
        ("[1, 2, \"EACH\"]", "256", "10: 256 does not fit the type uchar"),
        ("[1, 2, \"EACH\"]", "[1, 2]", "10: `value` needs one number"),
        ("fill = \"random\"", "file = \"gone.npy\"", "8: cannot use gone.npy"),
        ("output = true", "output = true, tolerance = -1", "9: a tolerance is 0 or more"),
        ("EACH = [1, 2]", "EACH = [\"1; x\"]", "16: expected a number, or one word"),
        ("EACH =", &many, "24: with `A8` there are 2000000000000000000 combinations"),
        (
            "flops = \"N\"",
            "reference = { kernel = \"r\", global = [1], args = [\"x\"] }",
            "5: no argument has name",
        ),
    ];
    for (right, wrong, told) in mistakes {
        let planned = rows(&GOOD.replacen(right, wrong, 1), "")
            .map_err(Into::into)
            .and_then(|rows| rows[0].must_fit(&limits()));
        let message = planned.expect_err(told).0;
        assert!(message.starts_with(&format!("my k.toml:{told}")), "{message}, not {told}");
    }
}

#[test]
fn the_fingerprint_follows_every_file_but_not_its_line_endings_or_its_folder() {
    let fingerprint = |manifest: &str, header: &str, input: u8| {
        let home = tempfile::tempdir().unwrap();
        let write = |name: &str, bytes: &[u8]| fs::write(home.path().join(name), bytes).unwrap();
        write("k.toml", manifest.replace("fill = \"random\"", "file = \"x.npy\"").as_bytes());
        write("k.cl", b"#include \"k.h\"");
        write("k.h", header.as_bytes());
        write("x.npy", &npy::file(crate::plan::Element::Float, vec![input; 4096]));
        Manifest::read_all(&[home.path().into()], &[]).unwrap()[0].fingerprint.clone()
    };
    let usual = fingerprint(GOOD, "a\nb", 0);
    assert_eq!(usual, fingerprint(&format!("\u{feff}{}", GOOD.replace('\n', "\r\n")), "a\r\nb\r\n", 0));
    let changed = [
        fingerprint(&GOOD.replace("64", "32"), "a\nb", 0),
        fingerprint(GOOD, "a\nc", 0),
        fingerprint(GOOD, "a\nb", 1),
    ];
    assert!(changed.iter().chain([&usual]).all_unique());
}

#[test]
fn a_file_that_cannot_be_read_keeps_the_systems_error() {
    let missing = Manifest::read_all(&["gone.toml".into()], &[]).err();
    let named = rows(&GOOD.replace("fill = \"random\"", "file = \"gone.npy\""), "").err();
    for mistake in [missing.unwrap(), named.unwrap()] {
        let source = std::error::Error::source(&mistake).unwrap();
        assert_eq!(source.downcast_ref().map(std::io::Error::kind), Some(std::io::ErrorKind::NotFound));
    }
}
