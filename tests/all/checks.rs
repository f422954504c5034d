//! Every benchmark's check passes on the whole work, and fails on less.

use clgauge::device::{Host, Limits};
use clgauge::measure::{Backend, Check, Fault, Timing};
use clgauge::opencl::{Session, discover};
use clgauge::plan::{Command, Launch, Plan, Probe, Scale, Transfer};
use clgauge::results::read_devices;
use clgauge::suite;
use clgauge::units::MIB;
use itertools::Itertools;

use crate::support::{Machine, conda_driver, in_own_process, project};

const EFFORT: u64 = 4;

/// The plan with half of its work-items, or half of its bytes. One lone work-item has no half.
fn halved(plan: &Plan) -> Option<Plan> {
    let launch = |launch: &Launch| match launch.groups {
        1 => (launch.group > 1 && plan.outputs[0].words > 1)
            .then(|| Launch { group: launch.group / 2, ..launch.clone() }),
        groups => Some(Launch { groups: groups / 2, ..launch.clone() }),
    };
    let copy = |transfer: &Transfer| Transfer { bytes: transfer.bytes / 2, ..*transfer };
    let timed = match &plan.timed {
        Command::Launch(whole) => Command::Launch(launch(whole)?),
        Command::Compile(whole) => Command::Compile(launch(whole)?),
        Command::Copy(whole) => Command::Copy(copy(whole)),
        Command::Map(whole) => Command::Map(copy(whole)),
        Command::Exchange(first, second) => Command::Exchange(*first, copy(second)),
        Command::Write(..) => unreachable!("no benchmark times that"),
    };
    Some(Plan { timed, ..plan.clone() })
}

/// The plan and effort that run too few iterations: one trip less or, where effort turns no loop,
/// one round of its own loop less. A copy has no iterations.
fn shortened(plan: &Plan, effort: u64) -> Option<(Plan, u64)> {
    let Command::Launch(launch) = &plan.timed else { return None };
    if plan.scale != Scale::Once {
        return Some((plan.clone(), effort - 1));
    }
    let mut launch = launch.clone();
    assert!(launch.source.text.contains("round = 0;"));
    launch.source.text = launch.source.text.replace("round = 0;", "round = 1;");
    Some((Plan { timed: Command::Launch(launch), ..plan.clone() }, effort))
}

fn sabotage_on_a_real_driver(filter: fn(&str) -> bool) {
    let device = &discover().unwrap()[0];
    let limits = Limits::new(&device.properties, &Host::detect()).lowered(256, 32 * MIB);
    let mut session = Session::open(device, &limits).unwrap();
    let mut tried = 0;
    for benchmark in suite::all().iter().filter(|benchmark| filter(&benchmark.id)) {
        let Some(plan) = benchmark.plans(&limits).ok().map(|mut plans| plans.remove(0)) else { continue };
        if matches!(session.load(&plan), Err(Fault::Unsupported(_))) {
            continue;
        }
        let effort = EFFORT.min(plan.scale.max_effort());
        let mut check = Check::new(&plan, effort);
        let mut passes = |launch: Option<(Plan, u64)>| {
            check.clear(&mut session).unwrap();
            if let Some((plan, effort)) = launch {
                session.run(&plan, effort).unwrap();
            }
            check
                .verify(&mut session)
                .inspect_err(|fault| assert!(matches!(fault, Fault::WrongResult(_)), "{fault}"))
                .is_ok()
        };
        let id = &benchmark.id;
        assert!(passes(Some((plan.clone(), effort))), "{id} fails on the whole work");
        assert!(!passes(None), "{id} passes untouched");
        assert!(
            halved(&plan).is_none_or(|half| !passes(Some((half, effort)))),
            "{id} passes on half of the work-items"
        );
        assert!(
            shortened(&plan, effort).is_none_or(|short| !passes(Some(short))),
            "{id} passes on too few iterations"
        );
        tried += 1;
    }
    assert!(tried >= 4);
}

#[test]
fn every_check_fails_on_less_work_on_pocl() {
    in_own_process(&Machine::new(), || sabotage_on_a_real_driver(|_| true));
}

#[test]
#[ignore = "needs Intel's CPU runtime"]
fn conda_checks_of_half_and_sub_groups_fail_on_less_work() {
    let machine = Machine::new().with("OCL_ICD_VENDORS", conda_driver("intel"));
    in_own_process(&machine, || {
        sabotage_on_a_real_driver(|id| ["flops", "sync"].contains(&suite::family_of(id)))
    });
}

/// Holds the right output for an effort in the first share of its words.
struct Replayed<'a>(&'a Plan, u64, f64);

impl Backend for Replayed<'_> {
    fn load(&mut self, _: &Plan) -> Result<(), Fault> {
        unreachable!("a check only reads")
    }

    fn run(&mut self, _: &Plan, _: u64) -> Result<Timing, Fault> {
        unreachable!("a check only reads")
    }

    fn clear(&mut self, _: Probe) -> Result<(), Fault> {
        unreachable!("a check only reads")
    }

    fn read(&mut self, probe: Probe) -> Result<Vec<u32>, Fault> {
        let Self(plan, effort, share) = *self;
        let output = plan.outputs.iter().find(|output| output.memory == probe.memory).unwrap();
        let answer = output.models[0](effort);
        let words = probe.indices().map(|index| index - output.offset);
        Ok(words
            .map(|word| if (word as f64) < (output.words as f64 * share).floor() { answer(word) } else { 0 })
            .collect())
    }
}

/// This covers the variants for GPUs and for NVIDIA, at efforts where short orbits would repeat.
#[test]
fn the_answers_for_an_h100_tell_less_work_from_the_whole() {
    let limits = &read_devices(&[project("tests/all/data/clinfo/nvidia-h100.json")]).unwrap()[0].limits;
    for benchmark in suite::all().iter().unique_by(|benchmark| benchmark.name()) {
        for plan in benchmark.plans(limits).unwrap() {
            let effort = plan.scale.max_effort().min(90);
            let mut check = Check::new(&plan, effort);
            let one_cell = plan.outputs[0].words <= 2;
            let mut passes = |done, share| check.verify(&mut Replayed(&plan, done, share)).is_ok();
            assert!(
                passes(effort, 1.0) && !passes(effort, 0.0) && (one_cell || !passes(effort, 0.5)),
                "{} {}",
                benchmark.id,
                plan.variant
            );
            for done in
                [effort / 2, effort * 2 / 3, effort - 2.min(effort)].into_iter().filter(|_| effort > 1)
            {
                assert!(
                    !passes(done, 1.0),
                    "{} {} passes after {done} of {effort} trips",
                    benchmark.id,
                    plan.variant
                );
            }
        }
    }
}
