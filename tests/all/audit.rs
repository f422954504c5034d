//! Oclgrind runs the variants for any GPU and any processor, checks each access, and counts their work.

use std::collections::BTreeSet;
use std::rc::Rc;

use clgauge::internals::{
    Backend, Benchmark, Blocks, Check, DeviceHandle, Extent, Host, KIB, Limits, Operation, Plan, Scale,
    Session, Suite, Words, discover,
};
use clgauge::{Kind, Unit};
use itertools::Itertools;

use crate::support::{Machine, in_own_process};

const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
/// These need half, sub-groups or a vendor's instructions, which Oclgrind lacks.
const BEYOND_OCLGRIND: &[&str] = &[
    "flops/bf16",
    "flops/f16",
    "flops/mixed",
    "matrix/bf16",
    "matrix/f16",
    "matrix/fp8",
    "matrix/i8",
    "matrix/tf32",
    "sync/reduce",
    "sync/shuffle",
];

fn plans(limits: &Limits) -> impl Iterator<Item = (&'static Benchmark, Rc<Plan>)> {
    Suite::built_in().benchmarks().flat_map(move |benchmark| {
        // The roofline's far points take long to simulate, and its other variants only spell the step differently.
        let is_far = benchmark.name() == "curve/roofline" && benchmark.point > Some(2.0);
        let plans = benchmark.plans(limits).into_iter().flatten().take(if is_far { 1 } else { usize::MAX });
        plans.map(move |plan| (benchmark, benchmark.plan(&plan.variant, limits).unwrap()))
    })
}

/// Prints `@ id|variant|instructions|count|bytes each|worth` before the counts of each launch.
fn simulate(kind: Kind) {
    let device = &discover(None).unwrap()[0];
    let host = Host { memory_budget: u64::MAX, ..Host::default() };
    // Small enough to simulate, with two groups or more wherever a real device would have them.
    let limits =
        Limits { kind, compute_units: 1, resident_items: 16, ..Limits::new(&device.properties, &host) }
            .lowered(8, 2048 * KIB);
    let limits = Limits { max_buffer_bytes: 1024 * KIB, ..limits };
    check_a_large_output(device, &limits);
    for (benchmark, plan) in plans(&limits) {
        // A fresh session has buffers of exactly the planned size.
        let mut session = Session::open(device, &limits).unwrap();
        println!("@ setting up");
        if session
            .load(&plan)
            .inspect_err(|fault| {
                assert!(fault.to_string().contains("zero-copy"), "{}: {fault}", benchmark.id)
            })
            .is_err()
        {
            continue;
        }
        for iterations in 1..=if matches!(plan.scale, Scale::Trips(_)) { 2 } else { 1 } {
            let bytes = if benchmark.unit == Unit::Gbps { plan.work.worth } else { 0 };
            // A barrier counts once for its group, and every work-item calls it.
            let callers =
                if plan.work.operation == Operation::Call("barrier") { limits.max_group } else { 1 };
            let mut check = Check::new(&plan, iterations);
            check.wipe(&mut session, Extent::Whole).unwrap();
            println!(
                "@ {}|{}|{}|{}|{bytes}|{}",
                benchmark.id,
                plan.variant,
                instructions(plan.work.operation).join(","),
                plan.work.count * callers,
                plan.work.worth
            );
            session.run(iterations).unwrap();
            println!("@ checking");
            check
                .verify(&mut session)
                .unwrap_or_else(|fault| panic!("{} {}: {fault}", benchmark.id, plan.variant));
        }
    }
}

/// The suite's outputs are too small here to need the kernels of `check.cl`.
fn check_a_large_output(device: &DeviceHandle, limits: &Limits) {
    let mut session = Session::open(device, limits).unwrap();
    session
        .load(
            &Suite::built_in()
                .find("transfer/upload/pageable")
                .unwrap()
                .plan(
                    "copy",
                    &Limits {
                        kind: Kind::Gpu,
                        max_buffer_bytes: 1100 * KIB,
                        memory_bytes: 4096 * KIB,
                        host_bytes: 4096 * KIB,
                        ..limits.clone()
                    },
                )
                .unwrap(),
        )
        .unwrap();
    let (end, scattered) = (1100 * KIB / 4, Words::Scattered(vec![1, 700, 1100 * KIB / 4 - 1]));
    session.fill(0, &Words::Run(1..end), 5).unwrap();
    assert_eq!(session.read(0, &scattered).unwrap(), [5; 3]);
    session.fill(0, &scattered, 6).unwrap();
    let blocks = Blocks { first: end - 60, words: 20, count: 3, step: 0, salt: 9 };
    let digests = session.digests(0, blocks).unwrap();
    assert_eq!(
        digests.iter().map(|&digest| digest == blocks.digest(0, &[5; 20])).collect_vec(),
        [true, true, false]
    );
}

/// How Oclgrind's lines for an operation start, or the function that they call.
fn instructions(operation: Operation) -> Vec<&'static str> {
    match operation {
        Operation::MultiplyAdd => vec!["llvm.fmuladd", "3fma"],
        Operation::Multiply => vec!["mul"],
        Operation::Divide => vec!["fdiv"],
        Operation::Add => vec!["fadd"],
        Operation::IntegerDivide => vec!["udiv", "urem"],
        Operation::Call(name) => vec![name],
        Operation::GlobalAccess => vec!["load global", "store global"],
        Operation::GlobalStore => vec!["store global"],
        Operation::LocalAccess => vec!["load local", "store local"],
        Operation::Host => vec![],
    }
}

/// The count, the bytes and the floating-point operations of the named instructions in one launch.
fn counted(report: &str, names: &[&str]) -> [u64; 3] {
    let lines = report.lines().filter_map(|line| line.trim().split_once(" - "));
    let named = lines.filter(|(_, what)| {
        names.iter().any(|name| {
            what.starts_with(name) || what.starts_with("call") && what.contains(name) && *name != "mul"
        })
    });
    let number = |text: &str| text.replace(',', "").parse::<u64>().ok();
    named.fold([0; 3], |[count, bytes, flops], (times, what)| {
        let times = number(times).unwrap();
        let moved = what.split_once('(').and_then(|(_, rest)| number(rest.strip_suffix(" bytes)")?));
        let lanes = what.split_once("fmuladd.v").and_then(|(_, rest)| number(rest.split_once('f')?.0));
        [count + times, bytes + moved.unwrap_or(0), flops + times * 2 * lanes.unwrap_or(1)]
    })
}

fn audit(kind: Kind) {
    let machine =
        ["OCLGRIND_INST_COUNTS", "OCLGRIND_DATA_RACES", "OCLGRIND_UNIFORM_WRITES", "OCLGRIND_CHECK_API"]
            .iter()
            .fold(Machine::new(), |machine, name| machine.with(name, "1"));
    let Some(outcome) = in_own_process(&machine.with("OCL_ICD_VENDORS", OCLGRIND), || simulate(kind)) else {
        return;
    };
    // Oclgrind reports the queries that it does not know as well, which is no fault of a kernel.
    let complaints = outcome
        .stderr
        .split("\n\n")
        .map(str::trim)
        .filter(|text| !text.is_empty() && !text.contains("Function: clGet"));
    assert_eq!(complaints.take(3).collect_vec(), [""; 0]);

    let launches = outcome
        .stdout
        .split("@ ")
        .filter_map(|launch| launch.split_once('\n'))
        .filter(|(heading, _)| heading.contains('|'))
        .collect_vec();
    let mut audited = BTreeSet::new();
    for counts in launches.chunk_by(|a, b| a.0 == b.0) {
        let (id, variant, names, count, bytes, worth) = counts[0].0.split('|').collect_tuple().unwrap();
        audited.insert(Suite::built_in().find(id).unwrap().name());
        if names.is_empty() {
            continue;
        }
        let [count, bytes, worth] = [count, bytes, worth].map(|number| number.parse::<u64>().unwrap());
        let totals =
            counts.iter().map(|(_, report)| counted(report, &names.split(',').collect_vec())).collect_vec();
        // One more trip must add exactly the declared work. A whole launch also stores its output.
        let (found, slack) = match totals[..] {
            [once, twice] => ([0, 1, 2].map(|place| twice[place] - once[place]), 0),
            _ => (totals[0], count / 20),
        };
        let agrees = |found: u64, each: u64| (count * each..=(count + slack) * each).contains(&found);
        assert!(agrees(found[0], 1), "{id} {variant} declares {count} of {names}, and runs {}", found[0]);
        assert!(
            !names.contains("load") || bytes == 0 || agrees(found[1], bytes),
            "{id} {variant} declares {count} × {bytes} bytes, and moves {}",
            found[1]
        );
        assert!(
            !names.contains("fmuladd") || agrees(found[2], worth),
            "{id} {variant} declares {count} × {worth} operations, and does {}",
            found[2]
        );
    }
    let missing = Suite::built_in()
        .benchmarks()
        .map(Benchmark::name)
        .filter(|name| !audited.contains(name) && !name.ends_with("/mapped"));
    assert_eq!(missing.sorted().dedup().collect_vec(), BEYOND_OCLGRIND);
}

#[test]
fn the_variants_for_gpus_do_what_they_declare() {
    audit(Kind::Gpu);
}

#[test]
fn the_variants_for_processors_do_what_they_declare() {
    audit(Kind::Cpu);
}
