//! Plans stay within the limits of real devices and of arbitrary ones.

use std::collections::HashMap;

use clgauge::internals::{
    Command, Encoding, GIB, Host, Limits, Plan, Properties, Suite, Value, memory_budget, read_devices,
};
use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::project;

const NUMBERS: [(&str, &str); 9] = [
    ("max_work_group_size", "CL_DEVICE_MAX_WORK_GROUP_SIZE"),
    ("max_work_item_size_0", "CL_DEVICE_MAX_WORK_ITEM_SIZES"),
    ("compute_units", "CL_DEVICE_MAX_COMPUTE_UNITS"),
    ("clock_mhz", "CL_DEVICE_MAX_CLOCK_FREQUENCY"),
    ("local_mem_bytes", "CL_DEVICE_LOCAL_MEM_SIZE"),
    ("global_mem_bytes", "CL_DEVICE_GLOBAL_MEM_SIZE"),
    ("max_alloc_bytes", "CL_DEVICE_MAX_MEM_ALLOC_SIZE"),
    ("cache_bytes", "CL_DEVICE_GLOBAL_MEM_CACHE_SIZE"),
    ("address_bits", "CL_DEVICE_ADDRESS_BITS"),
];

/// Plans every benchmark, holds each plan against the raw properties, and names those that have one.
fn plannable(properties: &Properties, free_memory: u64) -> Vec<&'static str> {
    let limits =
        Limits::new(properties, &Host { memory_budget: memory_budget(free_memory), ..Host::default() });
    let planned = Suite::built_in().benchmarks().filter_map(|benchmark| {
        Some((benchmark, benchmark.plans(&limits).inspect_err(|why| assert!(!why.0.is_empty())).ok()?))
    });
    let checked = planned.inspect(|(benchmark, plans)| {
        assert!(!plans.is_empty() && plans.iter().map(|plan| &plan.variant).all_unique());
        for plan in plans {
            if let Err(flaw) = benchmark.plan(&plan.variant, &limits) {
                panic!("{} {}: {flaw} with {limits:?}", benchmark.id, plan.variant);
            }
            if let Err(rule) = validate(plan, properties, &limits, free_memory) {
                panic!("{} {} breaks the rule on {rule} with {limits:?}", benchmark.id, plan.variant);
            }
        }
    });
    checked.map(|(benchmark, _)| benchmark.id.as_str()).collect()
}

fn validate(
    plan: &Plan,
    properties: &Properties,
    limits: &Limits,
    free_memory: u64,
) -> Result<(), &'static str> {
    let limit = |name| properties.number(name).unwrap_or(u64::MAX);
    let rule = |holds: bool, name| if holds { Ok(()) } else { Err(name) };
    let largest = limit("CL_DEVICE_MAX_WORK_GROUP_SIZE").min(limit("CL_DEVICE_MAX_WORK_ITEM_SIZES")).max(1);
    for launch in plan.commands().filter_map(Command::launch) {
        rule(launch.range.group().is_none_or(|group| (1..=largest).contains(&group)), "group size")?;
        rule((1..=u32::MAX.into()).contains(&launch.items()), "work-items")?;
    }
    let on_host = plan.memory.iter().filter(|memory| limits.is_cpu() || memory.is_on_host());
    rule(on_host.map(|memory| memory.bytes()).sum::<u64>() <= (free_memory / 2).min(GIB), "host memory")?;
    rule(
        plan.memory
            .iter()
            .all(|memory| (1..=limit("CL_DEVICE_MAX_MEM_ALLOC_SIZE")).contains(&memory.bytes())),
        "buffer size",
    )?;
    rule(plan.total_bytes() <= limit("CL_DEVICE_GLOBAL_MEM_SIZE") / 2, "memory")?;
    rule(limit("CL_DEVICE_ADDRESS_BITS") != 32 || plan.total_bytes() <= 2 * GIB, "addresses")?;
    rule(plan.local_bytes <= limit("CL_DEVICE_LOCAL_MEM_SIZE"), "local memory")?;
    rule(plan.amount(1) > 0.0, "work")
}

#[test]
fn saved_drivers_get_the_core_benchmarks() {
    let devices = read_devices(&[project("tests/all/data/clinfo")]).unwrap();
    assert_eq!(devices.len(), 5);
    for device in devices {
        let ids = plannable(&device.limits.properties, 16 * GIB);
        for id in ["flops/f32", "global/triad", "local/write", "image/read", "atomics/global/add-i32/private"]
        {
            assert!(ids.contains(&id), "{} lacks {id}", device.identity.device);
        }
    }
}

#[test]
fn drivers_that_agree_on_a_processors_units_get_the_same_ordinary_code() {
    let devices = read_devices(&[project("tests/all/data/clinfo")]).unwrap();
    // Mesa reports 8 compute units on these two cores.
    let drivers = devices
        .into_iter()
        .map(|device| Limits { compute_units: 2, ..device.limits })
        .filter(Limits::is_cpu)
        .collect_vec();
    assert_eq!(drivers.len(), 4);
    for benchmark in Suite::built_in().benchmarks().filter(|benchmark| benchmark.topic.is_some()) {
        let plans = drivers.iter().filter_map(|limits| benchmark.plans(limits).ok()).flatten().collect_vec();
        assert!(plans.len() >= 3, "{}", benchmark.id);
        assert!(plans.iter().map(|plan| (&plan.memory, plan.work)).all_equal(), "{}", benchmark.id);
    }
}

#[test]
fn every_published_device_gets_valid_plans() {
    let mut table = csv::Reader::from_path(project("tests/all/data/limits.csv")).unwrap();
    for row in table.deserialize::<HashMap<String, String>>().map(Result::unwrap) {
        let extensions = ["fp16", "fp64"]
            .iter()
            .filter(|name| row[**name] == "yes")
            .map(|name| format!("cl_khr_{name}"))
            .join(" ");
        let mut properties = Properties::from([
            ("CL_DEVICE_TYPE", Encoding::Words.of_text(&format!("CL_DEVICE_TYPE_{}", row["device_type"]))),
            ("CL_DEVICE_EXTENSIONS", Encoding::Words.of_text(&extensions)),
            ("CL_DEVICE_VERSION", Value::Text(row["opencl_version"].clone())),
            ("CL_DEVICE_PROFILE", Value::Text(row["profile"].clone())),
            ("CL_DEVICE_HOST_UNIFIED_MEMORY", Value::Bool(row["unified_memory"] == "yes")),
            ("CL_DEVICE_COMPILER_AVAILABLE", Value::Bool(row["compiler_available"] != "no")),
        ]);
        properties.0.extend(
            NUMBERS.iter().filter_map(|&(column, name)| {
                Some((name.to_owned(), Value::Number(row[column].parse().ok()?)))
            }),
        );
        let ids = plannable(&properties, 4 * GIB);
        let usable = row["compiler_available"] != "no" && !row["global_mem_bytes"].is_empty();
        for id in [
            "flops/f32",
            "global/read",
            "global/copy",
            "local/read",
            "local/write",
            "local/latency",
            "atomics/local/add-i32/private",
            "code/polynomial",
            "code/stencil",
            "code/transpose",
            "code/gemm-tiled",
            "code/sparse",
            "code/histogram",
            "code/private-array",
        ] {
            assert_eq!(ids.contains(&id), usable, "{id} on {}", row["device_name"]);
        }
    }
}

/// Numbers of every magnitude, with the extremes.
fn any_limit() -> impl Strategy<Value = u64> {
    let any_magnitude = (any::<u64>(), 24..64u32).prop_map(|(bits, shift)| bits >> shift);
    prop_oneof![1 => Just(0), 1 => Just(u64::MAX), 1 => Just(u32::MAX.into()), 9 => any_magnitude]
}

/// A device with every feature, and with these limits.
fn device_with(limits: [u64; 11], cpu: bool, nvidia: bool) -> Properties {
    let extensions = "cl_khr_fp16 cl_khr_fp64 cl_khr_int64_base_atomics cl_intel_subgroups";
    let mut properties = Properties::from([
        (
            "CL_DEVICE_TYPE",
            Encoding::Words.of_text(if cpu { "CL_DEVICE_TYPE_CPU" } else { "CL_DEVICE_TYPE_GPU" }),
        ),
        ("CL_DEVICE_EXTENSIONS", Encoding::Words.of_text(extensions)),
        ("CL_DEVICE_VERSION", Value::Text("OpenCL 3.0".into())),
        ("CL_DEVICE_IMAGE_SUPPORT", Value::Bool(true)),
        ("CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV", Value::Number(if nvidia { 9 } else { 0 })),
        ("CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV", Value::Number(0)),
    ]);
    let names = NUMBERS
        .iter()
        .map(|&(_, name)| name)
        .chain(["CL_DEVICE_IMAGE2D_MAX_WIDTH", "CL_DEVICE_IMAGE2D_MAX_HEIGHT"]);
    properties.0.extend(names.map(String::from).zip(limits.map(Value::Number)));
    properties
}

fn seeded() -> Config {
    Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn arbitrary_limits_give_valid_plans_or_reasons(
        limits in prop::array::uniform11(any_limit()), cpu: bool, nvidia: bool, free in 28..40u32,
    ) {
        let properties = device_with(limits, cpu, nvidia);
        // It holds each plan to the rules.
        plannable(&properties, 1 << free);
    }
}
