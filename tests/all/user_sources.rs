//! Users' kernels as real projects have them: with headers, in folders, and with large spaces.

use clgauge::Status;
use itertools::Itertools;

use crate::support::{Machine, assert_has};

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
