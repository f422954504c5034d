//! Barriers, and operations across a sub-group.

use itertools::Itertools;

use super::ptx::{self, NVIDIA_INSTRUCTIONS};
use super::shapes::Shapes;
use super::{Benchmark, Variant, Variants};
use crate::device::Limits;
use crate::plan::{Arg, Launch, Operation, Output, Plan, Range, Source, Support, Work};
use crate::units::Unit;

const STEPS: u64 = 8;
const CHAINS: u64 = 4;
/// The extensions, and the feature of OpenCL C 3.0, that each bring sub-groups.
const SUB_GROUPS: [&str; 3] = ["cl_khr_subgroups", "cl_intel_subgroups", "__opencl_c_subgroups"];

/// A way to call an operation across a sub-group.
struct SubGroupCall {
    name: &'static str,
    call: &'static str,
    /// What the call needs, with the `LANE` of a work-item.
    source: Source,
    support: Support,
}

pub fn benchmarks() -> Vec<Benchmark> {
    let about = "One barrier in a group of up to 256, with a local store and load";
    let all = [
        Benchmark::single("sync/barrier", Unit::Nanoseconds, about, "ring", barrier),
        Benchmark::new("sync/shuffle", Unit::Gops, "Sub-group shuffles, counted per lane", |limits| {
            exchange(shuffle(limits), 2, limits)
        }),
        Benchmark::new("sync/reduce", Unit::Gops, "Sub-group reductions, counted per lane", |limits| {
            exchange(reduce(limits), 1, limits)
        }),
    ];
    all.map(Benchmark::extra).into()
}

fn barrier(limits: &Limits) -> Plan {
    let group = limits.group((limits.local_bytes / 8).min(256));
    let source = Source::default()
        .define("GROUP", group)
        .unroll("STEPS", STEPS)
        .append(include_str!("../../kernels/barrier.cl"));
    let launch = Launch::new(source, "barriers", Range::line(1, group), [Arg::Memory(0), Arg::Trips]);
    let work = Work { operation: Operation::Call("barrier"), count: STEPS, worth: 1 };
    let output =
        Output::new(group, group, move |trips, lane| ((lane + trips * STEPS) % group + trips * STEPS) as u32);
    Plan { local_bytes: group * 8, ..Plan::new(launch, work, output) }
}

fn shuffle(limits: &Limits) -> Option<SubGroupCall> {
    const QUALCOMM: &str =
        "qcom_sub_group_shuffle_xor(x, 1u, CLK_SUB_GROUP_SHUFFLE_WIDTH_WAVE_SIZE_QCOM, 0u)";
    // The pattern keeps the five bits of a lane's number, and flips the lowest.
    const AMD: &str = "__builtin_amdgcn_ds_swizzle(x, 0x041f)";
    let untried = |offered| SubGroupCall { support: Support::Untried, ..offered };
    by_extension("cl_khr_subgroup_shuffle", "sub_group_shuffle_xor(x, 1u)", limits)
        .or_else(|| by_extension("cl_intel_subgroups", "intel_sub_group_shuffle_xor(x, 1u)", limits))
        .or_else(|| by_extension("cl_qcom_subgroup_shuffle", QUALCOMM, limits).map(untried))
        .or_else(|| by_ptx(30, "ptx_shuffle(x)", limits))
        .or_else(|| limits.amd_target().map(|_| by_instruction("amd", AMD, "", Support::Untried)))
}

fn reduce(limits: &Limits) -> Option<SubGroupCall> {
    let portable = SUB_GROUPS.iter().find_map(|name| by_extension(name, "sub_group_reduce_max(x)", limits));
    portable.or_else(|| by_ptx(80, "ptx_reduce_max(x)", limits))
}

/// A call that comes with an extension or a feature, if the device has that and sub-groups at all.
fn by_extension(name: &'static str, call: &'static str, limits: &Limits) -> Option<SubGroupCall> {
    let has = |name| limits.has(name) || limits.has_feature(name);
    let has_sub_groups = SUB_GROUPS.into_iter().any(has);
    // OpenCL C 2.0 wants extensions enabled.
    let needed = ["cl_khr_subgroups", name].into_iter().dedup().filter(|extension| limits.has(extension));
    let source = needed.fold(Source::default().modern(limits.version()), Source::enable);
    let source = source.define("LANE", "get_sub_group_local_id()");
    let offered =
        SubGroupCall { name: name.trim_start_matches('_'), call, source, support: Support::Standard };
    (has(name) && has_sub_groups && limits.version() >= (2, 0)).then_some(offered)
}

fn by_ptx(capability: u64, call: &'static str, limits: &Limits) -> Option<SubGroupCall> {
    let support = ptx::on_this_card(Support::Vendor, limits);
    limits.has_ptx(capability).then(|| by_instruction("ptx", call, NVIDIA_INSTRUCTIONS, support))
}

fn by_instruction(name: &'static str, call: &'static str, helpers: &str, support: Support) -> SubGroupCall {
    let source = Source::default().append(helpers).define("LANE", "(uint)get_local_id(0)");
    SubGroupCall { name, call, source, support }
}

/// It takes `steps_per_count` steps to raise every lane by one.
fn exchange(offered: Option<SubGroupCall>, steps_per_count: u64, limits: &Limits) -> Variants {
    let group = limits.group(Shapes::of(limits).group);
    let lacking = || ptx::lacking("the device has no such sub-group operation", limits);
    let SubGroupCall { name, call, source, support } = offered.filter(|_| group >= 32).ok_or_else(lacking)?;
    let plan = move |limits: &Limits| {
        exchange_plan(call, steps_per_count, source.clone(), Range::filling(group, limits))
    };
    Ok(vec![Variant::new(name, plan).on(support)])
}

fn exchange_plan(call: &'static str, steps_per_count: u64, source: Source, range: Range) -> Plan {
    let source = source
        .define("EXCHANGE(x)", call)
        .unroll("CHAINS", CHAINS)
        .unroll("STEPS", STEPS)
        .append(include_str!("../../kernels/subgroup.cl"));
    let launch = Launch::new(source, "exchange", range, [Arg::Memory(0), Arg::Trips, Arg::uint(1)]);
    let name = call.split('(').next().unwrap_or(call);
    let work = Work { operation: Operation::Call(name), count: launch.items() * CHAINS * STEPS, worth: 1 };
    let output = Output::new(launch.items(), 1, move |trips, _| {
        (1..=CHAINS).map(|start| start + trips * STEPS / steps_per_count).sum::<u64>() as u32
    });
    Plan::new(launch, work, output)
}
