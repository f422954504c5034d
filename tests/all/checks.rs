//! Every benchmark's check passes on the whole work, and fails on less.

use std::rc::Rc;

use clgauge::internals::{
    Answers, Backend, Blocks, Check, Command, Extent, Host, Launch, Limits, MIB, MeasureError, Output, Plan,
    Range, Scale, Session, Suite, Timing, Transfer, Words, discover, family_of, read_devices,
};
use fastrand::Rng;
use itertools::Itertools;

use crate::support::{Machine, conda_driver, in_own_process, project};

const ITERATIONS: u64 = 4;
const RELAXED: &str = "-cl-fast-relaxed-math";

/// Seeds the test's own choices, and also the elements that checks draw on this thread.
fn seeded() -> Rng {
    fastrand::seed(1);
    Rng::with_seed(1)
}

/// Which of many things are dropped: at least 1% of them, at random or in a pattern.
#[derive(Clone, Copy, Debug)]
struct Dropped {
    /// Things are dropped in stretches of this many.
    stretch: u64,
    /// Of every `period` stretches one is dropped or, if `most`, all but one.
    period: u64,
    phase: u64,
    most: bool,
    /// Whether the stretches are shuffled first.
    at_random: bool,
}

impl Dropped {
    fn draw(things: u64, random: &mut Rng) -> Self {
        let period = random.choice([2, 3, 8, 33, 64, 100]).unwrap().min(things);
        // With too few stretches, chance might drop none.
        let stretch = 1 << random.u32(..=(things / period / 64).max(1).ilog2());
        let at_random = things / period / stretch >= 64 && random.bool();
        Self { stretch, period, phase: random.u64(..period), most: random.u8(..4) == 0, at_random }
    }

    fn has(self, thing: u64) -> bool {
        let stretch = (thing / self.stretch) as u32;
        let place = if self.at_random {
            stretch.wrapping_mul(stretch).wrapping_mul(0x9e37_79b1) >> 12
        } else {
            stretch
        };
        (u64::from(place) % self.period == self.phase) != self.most
    }

    /// The same in OpenCL C.
    fn condition(self, thing: &str) -> String {
        let stretch = format!("(uint)(({thing}) / {})", self.stretch);
        let place =
            if self.at_random { format!("({stretch} * {stretch} * 0x9e3779b1u >> 12)") } else { stretch };
        format!("({place} % {} == {}) != {}", self.period, self.phase, u8::from(self.most))
    }
}

/// The launch with `code` at the start of its kernel.
fn starting_with(launch: &Launch, code: &str) -> Launch {
    let mut launch = launch.clone();
    let heads = launch
        .source
        .text
        .match_indices(&format!("kernel void {}(", launch.kernel))
        .map(|(at, _)| at)
        .collect_vec();
    assert!(!heads.is_empty());
    for head in heads.into_iter().rev() {
        let body = head + launch.source.text[head..].find('{').unwrap() + 1;
        launch.source.text.insert_str(body, code);
    }
    launch
}

/// The plan with some of its groups, or half of its bytes, left out. One lone group loses half of
/// its work-items, and one lone work-item has no half.
fn thinned(plan: &Plan, random: &mut Rng) -> Option<Plan> {
    let mut launch = |whole: &Launch| match whole.range.group() {
        Some(group) if group == whole.items() => (plan.outputs[0].words > 1 && group > 1)
            .then(|| Launch { range: Range::line(1, group / 2), ..whole.clone() }),
        group => {
            let (things, thing) = match group {
                Some(group) => {
                    (whole.items() / group, "get_group_id(0) + get_num_groups(0) * get_group_id(1)")
                }
                None => (whole.items(), "get_global_id(0) + get_global_size(0) * get_global_id(1)"),
            };
            Some(starting_with(
                whole,
                &format!("if ({}) return;", Dropped::draw(things, random).condition(thing)),
            ))
        }
    };
    let copy = |transfer: &Transfer| Transfer { bytes: transfer.bytes / 2, ..*transfer };
    let mut plan = plan.clone();
    plan.timed[0] = match &plan.timed[0] {
        Command::Launch(whole) => Command::Launch(launch(whole)?),
        Command::Compile(whole) => Command::Compile(launch(whole)?),
        Command::Renew(place, whole) => Command::Renew(*place, launch(whole)?),
        Command::Copy(whole) => Command::Copy(copy(whole)),
        Command::Map(whole) => Command::Map(copy(whole)),
        other => unreachable!("no benchmark starts with {other:?}"),
    };
    Some(plan)
}

/// One round of these kernels is less than the 1% of an output that drawn elements must notice.
const A_HUNDREDTH_OF_THE_ROUNDS: &str = "round = 1 + rounds / 100;";

/// Changes to the text of kernels that leave out a small step. Any other loses one of its rounds.
const SHORTCUTS: &[(&str, &str, &str)] = &[
    ("global_write", "round = 0;", A_HUNDREDTH_OF_THE_ROUNDS),
    ("global_copy", "round = 0;", A_HUNDREDTH_OF_THE_ROUNDS),
    ("global_triad", "round = 0;", A_HUNDREDTH_OF_THE_ROUNDS),
    ("polynomial", "horner_4_times(in[i])", "horner(horner(horner(in[i])))"),
    ("hash", "scramble_4_times(in[i])", "scramble(scramble(scramble(in[i])))"),
    ("bytes", "sub_sat(", "abs_diff("),
    ("half_storage", " + vload_half(i, y)", ""),
    ("int_divide", " + x % (divisor + 1)", ""),
    ("exp_log", "softplus_4_times(in[i])", "softplus(softplus(softplus(in[i])))"),
    ("sin_cos", "wave(in[i])", "in[i]"),
    ("power", "pow(x, exponent)", "x"),
    ("double_math", "mixture(in[i])", "in[i]"),
    ("chains", "step = 0;", "step = 1;"),
    ("stencil", " + in[centre + pitch]", ""),
    ("blur", "dy <= 1;", "dy < 1;"),
    ("transpose", "= tile[x][y]", "= tile[y][x]"),
    ("gemm_naive", "k = 0;", "k = 1;"),
    ("gemm_tiled", "first = 0;", "first = TILE;"),
    ("n_body", "j = 0;", "j = 1;"),
    ("escape_time", "steps < most_steps", "steps + 1 < most_steps"),
    ("sparse", "entry = row_starts[row];", "entry = row_starts[row] + 1;"),
    ("reduce", "distance > 0;", "distance > 1;"),
    ("scan", "distance < lanes;", "distance < lanes / 2;"),
    ("histogram", "i < count; i +=", "i < count - 1; i +="),
    ("private_array", "shift = 0;", "shift = 4;"),
    ("private_sort", "place > 0 &&", "place > 1 &&"),
    ("registers", "round = 0;", "round = 1;"),
];

/// The plan and iteration count that run too few iterations: one trip less or, where iterations turn no loop,
/// one step of the kernel's own less. A copy has no iterations.
fn shortened(plan: &Plan, iterations: u64) -> Option<(Plan, u64)> {
    if matches!(plan.scale, Scale::Trips(_) | Scale::Queued) {
        return Some((plan.clone(), iterations - 1));
    }
    let [Command::Launch(launch)] = &plan.timed[..] else { return None };
    let mut launch = launch.clone();
    let shortcut = SHORTCUTS.iter().find(|(kernel, ..)| *kernel == launch.kernel);
    let (whole, short) = shortcut.map_or(("round = 0;", "round = 1;"), |&(_, whole, short)| (whole, short));
    assert!(launch.source.text.contains(whole), "{} has no step to leave out", launch.kernel);
    launch.source.text = launch.source.text.replace(whole, short);
    Some((Plan { timed: vec![Command::Launch(launch)], ..plan.clone() }, iterations))
}

fn sabotage_on_a_real_driver(options: &str, filter: fn(&str) -> bool) {
    let device = &discover(None).unwrap()[0];
    let limits = Limits::new(&device.properties, &Host::detect()).lowered(256, 32 * MIB);
    let limits = Limits { options: options.into(), relaxed_math: options == RELAXED, ..limits };
    let mut session = Session::open(device, &limits).unwrap();
    let (mut tried, mut random) = (0, seeded());
    for benchmark in Suite::built_in().benchmarks().filter(|benchmark| filter(&benchmark.id)) {
        let Ok(plans) = benchmark.plans(&limits) else { continue };
        let (id, plan) = (&benchmark.id, &plans[0]);
        // A processor's mapping moves nothing, so those rows have no rate there.
        if matches!(plan.timed[0], Command::Map(_)) {
            continue;
        }
        session.load(&benchmark.plan(&plan.variant, &limits).unwrap()).unwrap();
        let iterations = ITERATIONS.min(plan.max_iterations());
        let mut check = Check::new(plan, iterations);
        let mut passes = |launch: Option<(Plan, u64)>, extent| {
            let mut wiped = |session: &mut Session| check.wipe(session, extent).unwrap();
            match launch {
                Some((plan, iterations)) => {
                    session.load(&Rc::new(plan)).unwrap();
                    wiped(&mut session);
                    session.run(iterations).unwrap();
                }
                None => wiped(&mut session),
            }
            let verified = check.verify(&mut session);
            verified
                .inspect_err(|fault| assert!(matches!(fault, MeasureError::WrongResult(_)), "{fault}"))
                .is_ok()
        };
        // The points of a curve share their kernel, and each sabotage of one costs a build.
        let thinned =
            if benchmark.point.is_none() || random.u8(..8) == 0 { thinned(plan, &mut random) } else { None };
        for extent in [Extent::Whole, Extent::Drawn] {
            // Each sabotaged launch finds the right data of a whole one.
            for (sabotaged, how) in [
                (Some(None), "untouched"),
                (thinned.clone().map(|thinned| Some((thinned, iterations))), "on some of its groups"),
                (shortened(plan, iterations).map(Some), "on too few iterations"),
            ] {
                assert!(
                    passes(Some((plan.clone(), iterations)), Extent::Whole),
                    "{id} fails on the whole work"
                );
                assert!(
                    sabotaged.is_none_or(|launch| !passes(launch, extent)),
                    "{id} passes {how}, {extent:?}"
                );
            }
        }
        tried += 1;
    }
    assert!(tried >= 4);
}

#[test]
fn every_check_fails_on_less_work_on_pocl() {
    in_own_process(&Machine::new(), || sabotage_on_a_real_driver("", |_| true));
}

#[test]
fn the_looser_checks_of_relaxed_maths_still_fail_on_less_work() {
    let is_inexact = |id: &str| {
        let rows = ["polynomial", "exp-log", "sin-cos", "pow", "double-math", "n-body", "escape-time"];
        id.strip_prefix("code/").is_some_and(|row| rows.contains(&row))
    };
    in_own_process(&Machine::new(), || sabotage_on_a_real_driver(RELAXED, is_inexact));
}

#[test]
#[ignore = "needs Intel's CPU runtime"]
fn conda_intels_faster_maths_library_passes_under_relaxed_maths() {
    let machine = Machine::new().with("OCL_ICD_VENDORS", conda_driver("intel"));
    in_own_process(&machine, || sabotage_on_a_real_driver(RELAXED, |id| family_of(id) == "code"));
}

#[test]
#[ignore = "needs Intel's CPU runtime"]
fn conda_checks_of_half_and_sub_groups_fail_on_less_work() {
    let machine = Machine::new().with("OCL_ICD_VENDORS", conda_driver("intel"));
    in_own_process(&machine, || {
        sabotage_on_a_real_driver("", |id| ["flops", "sync"].contains(&family_of(id)))
    });
}

/// A device that holds a plan's first output, and whose launches write the host's answers.
struct Replayed {
    output: Output,
    words: Vec<u32>,
    /// What goes wrong in the check's own steps.
    wipes: bool,
    digests: Option<u32>,
}

impl Replayed {
    /// The device after one whole launch, with the check of that output.
    fn of(plan: &Plan, iterations: u64) -> (Self, Check) {
        let output = plan.outputs[0].clone().at(0, 0);
        let check = Check::new(&Plan { outputs: vec![output.clone()], ..plan.clone() }, iterations);
        let mut device = Self { words: vec![0; output.words as usize], output, wipes: true, digests: None };
        device.launch(iterations, |_| false);
        (device, check)
    }

    /// Writes every byte that is not dropped.
    fn launch(&mut self, iterations: u64, drops: impl Fn(u64) -> bool) {
        let answers: Answers = self.output.models()[0](iterations);
        for (word, index) in self.words.iter_mut().zip(0..) {
            let (old, new) = (word.to_ne_bytes(), answers.word(index).to_ne_bytes());
            *word = u32::from_ne_bytes(
                [0, 1, 2, 3].map(|byte| if drops(index * 4 + byte as u64) { old[byte] } else { new[byte] }),
            );
        }
    }

    fn passes(
        &mut self,
        check: &mut Check,
        extent: Extent,
        iterations: u64,
        drops: impl Fn(u64) -> bool,
    ) -> bool {
        let wiped = check.wipe(self, extent);
        self.launch(iterations, drops);
        wiped.and_then(|()| check.verify(self)).is_ok()
    }
}

impl Backend for Replayed {
    fn build(&mut self, _: &Plan) -> Result<(), MeasureError> {
        unreachable!("a check builds nothing")
    }

    fn build_checks(&mut self) -> Result<(), MeasureError> {
        unreachable!("a check builds nothing")
    }

    fn load(&mut self, _: &Rc<Plan>) -> Result<(), MeasureError> {
        unreachable!("a check loads nothing")
    }

    fn unload(&mut self) {
        unreachable!("a check frees nothing")
    }

    fn run(&mut self, _: u64) -> Result<Timing, MeasureError> {
        unreachable!("a check times nothing")
    }

    fn wait(&mut self) -> Result<u64, MeasureError> {
        unreachable!("a check times nothing")
    }

    fn fill(&mut self, _: usize, words: &Words, blank: u32) -> Result<(), MeasureError> {
        words.indices().filter(|_| self.wipes).for_each(|index| self.words[index as usize] = blank);
        Ok(())
    }

    fn read(&mut self, _: usize, words: &Words) -> Result<Vec<u32>, MeasureError> {
        Ok(words.indices().map(|index| self.words[index as usize]).collect())
    }

    fn digests(&mut self, _: usize, blocks: Blocks) -> Result<Vec<u32>, MeasureError> {
        let digest = |(words, block)| self.digests.unwrap_or_else(|| blocks.digest(block, words));
        Ok(self.words.chunks_exact(blocks.words as usize).zip(0..).map(digest).collect())
    }
}

/// The plans of an H100 with little memory. They cover the variants for GPUs and for NVIDIA.
fn plans_for_an_h100() -> impl Iterator<Item = (String, Plan)> {
    let device = read_devices(&[project("tests/all/data/clinfo/nvidia-h100.json")]).unwrap().remove(0);
    let limits = Limits {
        compute_units: 2,
        max_buffer_bytes: 4 * MIB,
        host_bytes: 4 * MIB,
        ..device.limits.lowered(1024, 64 * MIB)
    };
    Suite::built_in().benchmarks().unique_by(|benchmark| benchmark.name()).flat_map(move |benchmark| {
        let plans = benchmark
            .plans(&limits)
            .or_else(|_| benchmark.plans(&Limits { max_buffer_bytes: 32 * MIB, ..limits.clone() }));
        plans.unwrap().into_iter().map(|plan| (format!("{} {}", benchmark.id, plan.variant), plan))
    })
}

#[test]
fn too_few_trips_are_noticed_at_counts_where_short_orbits_would_repeat() {
    for (name, plan) in plans_for_an_h100().filter(|(_, plan)| matches!(plan.scale, Scale::Trips(_))) {
        let iterations = plan.max_iterations().min(90);
        let (mut device, mut check) = Replayed::of(&plan, iterations);
        assert!(device.passes(&mut check, Extent::Whole, iterations, |_| false), "{name}");
        for done in [iterations / 2, iterations * 2 / 3, iterations - 2.min(iterations)] {
            assert!(
                !device.passes(&mut check, Extent::Drawn, done, |_| false),
                "{name} passes after {done} of {iterations}"
            );
        }
    }
}

#[test]
fn no_launch_drops_a_hundredth_of_its_bytes_unnoticed_and_no_round_a_single_word() {
    let mut random = seeded();
    for (name, plan) in plans_for_an_h100() {
        let iterations = ITERATIONS.min(plan.max_iterations());
        let (mut device, mut check) = Replayed::of(&plan, iterations);
        // No device stores less than a whole element.
        let size = device.output.element.bytes() as u64;
        let elements = device.output.words * 4 / size;
        for _ in 0..3 {
            let dropped = Dropped::draw(elements.max(2), &mut random);
            let drops = |byte| dropped.has(byte / size) || elements == 1;
            assert!(device.passes(&mut check, Extent::Whole, iterations, |_| false), "{name}");
            assert!(
                !device.passes(&mut check, Extent::Drawn, iterations, drops),
                "{name} passes with {dropped:?}"
            );
        }
        // A count that stays 0 is right whether it is written or not.
        let countable = (0..20)
            .map(|_| random.u64(..device.output.words))
            .find(|&word| device.output.models()[0](iterations).word(word) != device.output.blank)
            .unwrap();
        assert!(
            !device.passes(&mut check, Extent::Whole, iterations, |byte| byte / 4 == countable),
            "{name} {countable}"
        );
    }
}

#[test]
fn a_fault_in_the_checks_own_steps_lets_nothing_wrong_pass() {
    let (_, plan) = plans_for_an_h100().find(|(name, _)| name.starts_with("global/write")).unwrap();
    let (mut device, mut check) = Replayed::of(&plan, 1);
    let last_byte = device.output.words * 4 - 1;
    device.digests = Some(0);
    assert!(
        device.passes(&mut check, Extent::Whole, 1, |_| false),
        "the host reads what no digest vouches for"
    );
    assert!(!device.passes(&mut check, Extent::Whole, 1, |byte| byte == last_byte));

    let (mut device, mut check) = Replayed::of(&plan, 1);
    device.wipes = false;
    for extent in [Extent::Whole, Extent::Drawn] {
        assert!(!device.passes(&mut check, extent, 1, |_| true), "stale data passes, {extent:?}");
    }
}
