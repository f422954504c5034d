//! Loads a benchmark's variant, and takes checked samples of it.

use std::rc::Rc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::contention::ContentionDetector;
use super::expected::ExpectedOutputs;
use super::policy::{MS, StoppingRule};
use super::probe::probe;
use super::timer::Timer;
use super::verify::{Check, Extent};
use super::{
    Activity, Backend, Batch, Choice, DeviceProbe, Failure, MeasureError, OutputCache, Provenance,
    SamplingState, Step, Timing,
};
use crate::device::Limits;
use crate::plan::{Plan, Scale};
use crate::suite::Benchmark;
use crate::units::MIB;

/// A GPU that has waited this long for a build may have lowered its clock.
const COOLS_DOWN: Duration = Duration::from_millis(100);
/// The memory for a launch that only makes the driver finish compiling. PoCL compiles anew for
/// grids beyond 65,535 work-items, so it must be enough for those.
const FIRST_LAUNCH_BYTES: u64 = 80 * MIB;
/// Cold caches make no difference to a launch of this length.
const LONG_LAUNCH: u64 = 10 * MS;
/// A first launch that takes this many times as long as the next is no sample.
const LATE_COMPILATION: f64 = 1.05;
/// Under a lasting load, loops are this many times as long, which leaves the device idle for less of the time.
const LONGER_LOOPS: u64 = 5;

/// What a batch is for, which decides how many samples it gets.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Goal {
    /// A variant's first samples in a search. Only these are calibrated.
    FirstPilots,
    FurtherPilots,
    Round,
    Samples(usize),
    /// A lasting load, for a soak.
    Load(Duration),
}

/// Measures benchmarks on one device.
pub struct Executor<B> {
    pub(super) timer: Timer<B>,
    pub(super) detector: ContentionDetector,
    expected: ExpectedOutputs,
    /// The rows and choices whose every word this process has checked.
    verified: Vec<(String, Choice)>,
    /// The round that [`Executor::start`] began.
    round_in_turns: Option<Sampling>,
}

/// A batch in the making.
struct Sampling {
    plan: Rc<Plan>,
    is_power_hungry: bool,
    check: Check,
    batch: Batch,
}

/// What has to be done between loading a plan and sampling it.
#[derive(Clone, Copy, PartialEq)]
enum Preparation {
    Calibration,
    WarmUp,
    /// One side warms the device up for all, once all have loaded their plans.
    Nothing,
}

impl<B: Backend> Executor<B> {
    /// It calls `on_step` before each build and each launch.
    pub fn new(backend: B, limits: Limits, cache: OutputCache, on_step: impl FnMut(Step) + 'static) -> Self {
        Self {
            timer: Timer::new(backend, limits, Box::new(on_step)),
            detector: ContentionDetector::new(),
            expected: ExpectedOutputs::new(cache),
            verified: Vec::new(),
            round_in_turns: None,
        }
    }

    pub fn backend(&self) -> &B {
        &self.timer.backend
    }

    /// Probes the device, unless another worker has done that.
    pub fn probe(&mut self, known: Option<DeviceProbe>) -> DeviceProbe {
        let mut attempt = || probe(&mut self.timer, &mut self.detector);
        let found =
            known.unwrap_or_else(|| attempt().or_else(|_| attempt()).unwrap_or_else(DeviceProbe::failed));
        self.timer.adopt(found.clone());
        found
    }

    /// Builds a variant ahead of its turn. Some drivers compile most of it only at its first launch,
    /// which `launch_once` adds. A variant that does not fit is left for its turn, which may lower a limit.
    pub fn build(&mut self, benchmark: &Benchmark, variant: &str, launch_once: bool) -> Result<(), Failure> {
        let Ok(plan) = benchmark.plan(variant, &self.timer.limits) else { return Ok(()) };
        self.timer.announce(&plan, Activity::Building);
        let start = Instant::now();
        let mut built = self.timer.backend.build(&plan);
        if start.elapsed() >= COOLS_DOWN {
            self.timer.mark_cold();
        }
        if launch_once
            && built.is_ok()
            && plan.is_resizable
            && plan.launch().is_some()
            && let Ok(small) =
                benchmark.plan(variant, &self.timer.limits.lowered(u64::MAX, FIRST_LAUNCH_BYTES))
        {
            let iterations = u64::from(!matches!(small.scale, Scale::Trips(_)));
            built = self.timer.load(&small).and_then(|()| self.timer.run(&small, iterations)).map(drop);
        }
        match built {
            Err(error @ (MeasureError::Build { .. } | MeasureError::Driver(_))) => {
                Err(error.failure_of(&plan))
            }
            _ => Ok(()),
        }
    }

    /// Gets ready to wait for its turn: builds the kernels of the checks, and frees the memory.
    pub fn stand_by(&mut self) -> Result<(), Failure> {
        self.timer.backend.build_checks()?;
        self.timer.backend.unload();
        self.timer.mark_cold();
        Ok(())
    }

    /// Makes sure that the right outputs of a benchmark are known. Its `voters` may have to give them.
    pub fn find_outputs(&mut self, benchmark: &Benchmark, voters: &[String]) -> Result<Provenance, Failure> {
        self.expected.find(&mut self.timer, benchmark, voters)
    }

    pub fn measure(
        &mut self,
        benchmark: &Benchmark,
        mut choice: Choice,
        goal: Goal,
    ) -> Result<Batch, Failure> {
        let (start, mut time) = (Instant::now(), Duration::ZERO);
        let rule = match goal {
            Goal::FirstPilots => StoppingRule::FIRST_PILOTS,
            Goal::FurtherPilots => StoppingRule::FURTHER_PILOTS,
            Goal::Round => self.timer.policy.round,
            Goal::Samples(count) => StoppingRule::exactly(count),
            Goal::Load(lasting) => {
                let plan = benchmark.plan(&choice.variant, &self.timer.limits);
                if plan.is_ok_and(|plan| matches!(plan.scale, Scale::Trips(_))) {
                    choice.iterations *= LONGER_LOOPS;
                }
                // A card may begin to miscompute at any time.
                self.verified.clear();
                time = lasting;
                StoppingRule::exactly(2)
            }
        };
        let preparation =
            if goal == Goal::FirstPilots { Preparation::Calibration } else { Preparation::WarmUp };
        let mut sampling = self.prepare(benchmark, choice, preparation)?;
        if matches!(goal, Goal::Load(_)) {
            sampling.batch.timings.clear();
        }
        if goal == Goal::Round && !sampling.batch.timings.is_empty() {
            // The launch of the whole check is the kernel's first in this process, and may have paid for its compilation.
            self.add_sample(&mut sampling)?;
            let timings = &mut sampling.batch.timings;
            if timings[0].host_ns as f64 > LATE_COMPILATION * timings[1].host_ns as f64 {
                timings.remove(0);
            }
        }
        while rule.state_of(&sampling.batch) == SamplingState::NeedsMore || start.elapsed() < time {
            self.add_sample(&mut sampling)?;
        }
        self.conclude(sampling)
    }

    /// Begins a round whose samples are taken one by one, in turns with another process. It tells whether
    /// the device needs a warm-up, which any side can do with its first sample.
    pub fn start(&mut self, benchmark: &Benchmark, choice: Choice) -> Result<bool, Failure> {
        let mut round = self.prepare(benchmark, choice, Preparation::Nothing)?;
        // Only launches that are taken in turns count.
        round.batch.timings.clear();
        self.round_in_turns = Some(round);
        Ok(!std::mem::replace(&mut self.timer.is_warm, true))
    }

    /// Adds a sample to the round that has been started, which has `stretch` times the usual time. It
    /// also gives the best speed so far.
    pub fn sample(
        &mut self,
        warm_up: bool,
        stretch: usize,
        sides_differ: bool,
    ) -> Result<(SamplingState, f64), Failure> {
        let mut round = self.round_in_turns.take().expect("it has started");
        if warm_up {
            self.warm_up(&round).map_err(|error| error.failure_of(&round.plan))?;
        }
        self.add_sample(&mut round)?;
        let Sampling { batch, .. } = self.round_in_turns.insert(round);
        Ok((
            self.timer.policy.in_turns(batch.span, stretch, sides_differ).state_of(batch),
            batch.best_speed(),
        ))
    }

    /// Ends the round that has been started.
    pub fn finish(&mut self) -> Result<Batch, Failure> {
        let round = self.round_in_turns.take().expect("it has started");
        self.conclude(round)
    }

    fn warm_up(
        &mut self,
        Sampling { plan, is_power_hungry, batch, .. }: &Sampling,
    ) -> Result<(), MeasureError> {
        self.timer.mark_cold();
        if *is_power_hungry {
            self.timer.warm_up_gently(plan)
        } else {
            self.timer.warm_up(plan, batch.choice.iterations)
        }
    }

    fn conclude(&mut self, sampling: Sampling) -> Result<Batch, Failure> {
        self.detector.require_unchanged(&mut self.timer)?;
        Ok(sampling.batch)
    }

    /// Loads and prepares a variant. Whenever the driver allows less than it claimed, this lowers
    /// the limit and plans again.
    fn prepare(
        &mut self,
        benchmark: &Benchmark,
        mut choice: Choice,
        preparation: Preparation,
    ) -> Result<Sampling, Failure> {
        self.round_in_turns = None;
        let mut refusal: Option<MeasureError> = None;
        loop {
            let limits = self.timer.limits.lowered(choice.max_group, choice.memory_bytes);
            let plan =
                benchmark.plan(&choice.variant, &limits).map_err(|why| refusal.unwrap_or(why.into()))?;
            choice.iterations = choice.iterations.min(plan.max_iterations());
            let error = match self
                .load(&plan)
                .and_then(|()| self.begin(benchmark, &plan, choice.clone(), preparation))
            {
                Ok(sampling) => return Ok(sampling),
                Err(error) => error,
            };
            let in_use = plan.total_bytes().min(limits.memory_bytes);
            match error {
                _ if !plan.is_resizable => return Err(error.failure_of(&plan)),
                MeasureError::GroupTooLarge { allowed, .. } if (1..limits.max_group).contains(&allowed) => {
                    choice.max_group = allowed
                }
                MeasureError::OutOfMemory(_) if in_use >= 2 * MIB => choice.memory_bytes = in_use / 2,
                _ => return Err(error.failure_of(&plan)),
            }
            refusal = Some(error);
        }
    }

    fn load(&mut self, plan: &Rc<Plan>) -> Result<(), MeasureError> {
        self.timer.announce(plan, Activity::Checking);
        self.detector.detect(&mut self.timer)?;
        let idle_since = Instant::now();
        self.timer.load(plan)?;
        // A transfer's memory can be slow to page in, but no kernel follows that needs the clock.
        let has_cooled = plan.launch().is_some() && idle_since.elapsed() >= COOLS_DOWN;
        // A driver wipes freed memory in the background. On an H100, that slows a stream by 14% for 8 ms,
        // so evenly that the samples look settled.
        if self.timer.backend.has_freed_memory() || has_cooled {
            self.timer.mark_cold();
        }
        self.detector.require_room(&mut self.timer, plan)
    }

    /// Calibrates the loaded plan, and checks every word of its output unless this process has done so.
    fn begin(
        &mut self,
        benchmark: &Benchmark,
        plan: &Rc<Plan>,
        mut choice: Choice,
        preparation: Preparation,
    ) -> Result<Sampling, MeasureError> {
        let (calibrates, longest_launch) =
            (preparation == Preparation::Calibration, self.detector.longest_launch());
        let mut timings = Vec::new();
        if benchmark.power_hungry && preparation != Preparation::Nothing {
            self.timer.warm_up_gently(plan)?;
        }
        if calibrates {
            plan.must_prove_iterations()?;
        }
        // What a kernel writes over would already be spoilt after any earlier launch.
        if calibrates && !plan.guards.is_empty() {
            let mut check = self.expected.check_of(plan, choice.iterations)?;
            timings.push(self.checked_launch(plan, &mut check, choice.iterations, Extent::Whole)?);
            self.verified.push((benchmark.id.clone(), choice.clone()));
        }
        if calibrates || longest_launch.is_some() {
            let iterations = self.timer.calibrate(plan, longest_launch)?;
            if std::mem::replace(&mut choice.iterations, iterations) != iterations {
                timings.clear();
            }
        }
        if preparation != Preparation::Nothing {
            self.timer.warm_up(plan, choice.iterations)?;
        }
        let mut check = self.expected.check_of(plan, choice.iterations)?;
        let key = (benchmark.id.clone(), choice.clone());
        if !self.verified.contains(&key) {
            // This launch also fills the caches. A search takes the fastest pilot, and loses nothing by it.
            let timing = self.checked_launch(plan, &mut check, choice.iterations, Extent::Whole)?;
            timings.extend((calibrates || timing.host_ns >= LONG_LAUNCH).then_some(timing));
            self.verified.push(key);
        }
        let batch = Batch {
            amount: plan.amount(choice.iterations),
            choice,
            span: plan.span,
            timings,
            clock_problem: self.timer.clock_problem().cloned(),
            shared: longest_launch.is_some(),
            working_set: plan.working_set,
            may_fit_cache: plan.may_fit_cache(&self.timer.limits),
            unlisted: plan.support.unlisted().map(String::from),
            footprint: self.timer.backend.footprint(),
        };
        Ok(Sampling { plan: plan.clone(), is_power_hungry: benchmark.power_hungry, check, batch })
    }

    fn add_sample(&mut self, Sampling { plan, check, batch, .. }: &mut Sampling) -> Result<(), Failure> {
        let timing = self.checked_launch(plan, check, batch.choice.iterations, Extent::Drawn);
        batch.timings.push(timing.map_err(|error| error.failure_of(plan))?);
        Ok(())
    }

    fn checked_launch(
        &mut self,
        plan: &Plan,
        check: &mut Check,
        iterations: u64,
        extent: Extent,
    ) -> Result<Timing, MeasureError> {
        // Each new step wakes the parent, which would disturb the launches that count.
        let activity = if extent == Extent::Whole { Activity::Checking } else { Activity::Running };
        self.timer.announce(plan, activity);
        check.wipe(&mut self.timer.backend, extent)?;
        let timing = self.timer.run(plan, iterations)?;
        self.timer.announce(plan, activity);
        check.verify(&mut self.timer.backend).map(|()| timing)
    }
}
