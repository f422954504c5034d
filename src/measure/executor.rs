//! Loads a benchmark's variant, and takes checked samples of it.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::contention::{Contention, RETRIES};
use super::expected::{Known, Shelf};
use super::sampling::{LONG_LAUNCH, SamplingPolicy, StoppingRule};
use super::{
    Activity, Backend, Batch, Check, Choice, DeviceProbe, Extent, Failure, Footprint, MeasureError,
    SamplingState, Step, Timing,
};
use crate::device::Limits;
use crate::plan::{Plan, Scale, require};
use crate::suite::Benchmark;
use crate::units::{MIB, size};

/// A GPU that has waited this long for a build may have lowered its clock.
const COOLS_DOWN: Duration = Duration::from_millis(100);
/// The memory for a launch that only makes the driver finish compiling. PoCL compiles anew for
/// grids beyond 65,535 work-items, so it must be enough for those.
const REHEARSAL_BYTES: u64 = 80 * MIB;

/// Measures benchmarks on one device.
pub struct Executor<B> {
    pub(super) backend: B,
    pub(super) limits: Limits,
    pub(super) policy: SamplingPolicy,
    pub(super) probe: Option<DeviceProbe>,
    pub(super) warm: bool,
    /// What an empty launch lately cost the host, and what it cost with nobody else on the device.
    pub(super) wait_ns: u64,
    pub(super) wait_alone: Option<u64>,
    pub(super) contention: Contention,
    /// How often it may still wait for another process to finish.
    pub(super) retries: u32,
    /// Where the answers of users' kernels are kept, and the ones that were last used.
    pub(super) shelf: Option<Shelf>,
    pub(super) known: Option<Known>,
    on_step: Box<dyn FnMut(Step)>,
    /// The rows and choices whose every word this process has checked.
    verified: Vec<(String, Choice)>,
    /// The round that [`Gauge::start`] began.
    round: Option<Sampling>,
}

/// A batch in the making.
pub(super) struct Sampling {
    plan: Rc<Plan>,
    check: Check,
    batch: Batch,
}

/// Where the iteration count of a batch comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effort {
    /// It has yet to be found.
    Calibrated,
    /// From the choice.
    Chosen,
}

impl<B: Backend> Executor<B> {
    /// A gauge for the device behind `backend`, which has these limits.
    pub fn new(backend: B, limits: Limits) -> Self {
        let policy = SamplingPolicy::of(limits.kind);
        Self {
            backend,
            limits,
            warm: !policy.needs_warming,
            policy,
            probe: None,
            wait_ns: 0,
            wait_alone: None,
            contention: Contention::None,
            retries: RETRIES,
            shelf: None,
            known: None,
            on_step: Box::new(|_| ()),
            verified: Vec::new(),
            round: None,
        }
    }

    /// Calls `on_step` before each build and each launch.
    pub fn watched(self, on_step: impl FnMut(Step) + 'static) -> Self {
        Self { on_step: Box::new(on_step), ..self }
    }

    /// Takes one round of fresh samples.
    pub fn round(&mut self, benchmark: &Benchmark, choice: &Choice) -> Result<Batch, Failure> {
        self.batch(benchmark, choice, Effort::Chosen, self.policy.round)
    }

    /// Takes exactly `count` samples.
    pub fn samples(
        &mut self,
        benchmark: &Benchmark,
        choice: &Choice,
        count: usize,
    ) -> Result<Batch, Failure> {
        self.batch(benchmark, choice, Effort::Chosen, StoppingRule::exactly(count))
    }

    /// Takes samples for about this long. It first checks every word of the output, however often it has before.
    pub fn hold(&mut self, benchmark: &Benchmark, choice: &Choice, time: Duration) -> Result<Batch, Failure> {
        /// Longer loops leave a device idle for less of the time.
        const LONGER: u64 = 5;
        let (start, plan) = (Instant::now(), benchmark.plan(&choice.variant, &self.limits));
        let loops = plan.is_ok_and(|plan| matches!(plan.scale, Scale::Trips(_)));
        let iterations = choice.iterations * if loops { LONGER } else { 1 };
        self.verified.clear();
        let mut sampling =
            self.prepare(benchmark, Choice { iterations, ..choice.clone() }, Effort::Chosen)?;
        sampling.batch.timings.clear();
        while sampling.batch.timings.len() < 2 || start.elapsed() < time {
            self.add_sample(&mut sampling)?;
        }
        self.require_same_contention()?;
        Ok(sampling.batch)
    }

    /// Begins a round whose samples are taken one by one, in turns with another process.
    pub fn start(&mut self, benchmark: &Benchmark, choice: &Choice) -> Result<(), Failure> {
        let mut round = self.prepare(benchmark, choice.clone(), Effort::Chosen)?;
        // Only launches that are taken in turns count.
        round.batch.timings.clear();
        self.round = Some(round);
        Ok(())
    }

    /// Adds a sample to the round that has been started, which is `stretch` times as long as usual.
    pub fn sample(&mut self, stretch: usize) -> Result<SamplingState, Failure> {
        let mut round = self.round.take().expect("a round is started first");
        self.add_sample(&mut round)?;
        Ok(self.policy.in_turns(round.batch.span, stretch).need(&self.round.insert(round).batch))
    }

    /// Ends the round that has been started.
    pub fn finish(&mut self) -> Result<Batch, Failure> {
        let round = self.round.take().expect("a round is started first");
        self.require_same_contention()?;
        Ok(round.batch)
    }

    /// Builds a variant ahead of its turn. Some drivers compile most of it only at its first
    /// launch, so `rehearse` also launches it. What goes wrong is left for its turn to report.
    pub fn build(&mut self, benchmark: &Benchmark, variant: &str, rehearse: bool) {
        let Ok(plan) = benchmark.plan(variant, &self.limits) else { return };
        self.announce(&plan, Activity::Building);
        let built = self.backend.build(&plan);
        // A user's kernel cannot be made small for a rehearsal.
        if let (true, Ok(()), Ok(small)) = (
            rehearse && plan.foreign.is_none() && plan.launch().is_some(),
            built,
            benchmark.plan(variant, &self.limits.lowered(u64::MAX, REHEARSAL_BYTES)),
        ) {
            let iterations = u64::from(!matches!(small.scale, Scale::Trips(_)));
            let _ = self.backend.load(&small).and_then(|()| self.backend.run(iterations));
        }
    }

    /// The device behind it.
    pub fn backend(&mut self) -> &mut B {
        &mut self.backend
    }

    /// Gets ready to wait for its turn: builds the kernels of the checks, and frees the memory.
    pub fn stand_by(&mut self) {
        let _ = self.backend.build_checks();
        self.warm = !self.policy.needs_warming;
        self.backend.unload();
    }

    pub(super) fn batch(
        &mut self,
        benchmark: &Benchmark,
        choice: &Choice,
        iterations: Effort,
        length: StoppingRule,
    ) -> Result<Batch, Failure> {
        let mut sampling = self.prepare(benchmark, choice.clone(), iterations)?;
        while length.need(&sampling.batch) == SamplingState::More {
            self.add_sample(&mut sampling)?;
        }
        self.require_same_contention()?;
        Ok(sampling.batch)
    }

    /// Loads and prepares a variant. Whenever the driver allows less than it claimed, this lowers
    /// the limit and plans again.
    fn prepare(
        &mut self,
        benchmark: &Benchmark,
        mut choice: Choice,
        iterations: Effort,
    ) -> Result<Sampling, Failure> {
        self.round = None;
        self.probe();
        let mut refusal: Option<MeasureError> = None;
        loop {
            let limits = self.limits.lowered(choice.max_group, choice.memory_bytes);
            let plan =
                benchmark.plan(&choice.variant, &limits).map_err(|why| refusal.unwrap_or(why.into()))?;
            choice.iterations = choice.iterations.min(plan.max_iterations());
            let fault = match self
                .load(&plan)
                .and_then(|()| if benchmark.power_hungry { self.warm_up_gently(&plan) } else { Ok(()) })
                .and_then(|()| self.begin(&benchmark.id, &plan, choice.clone(), iterations))
            {
                Ok(sampling) => return Ok(sampling),
                Err(fault) => fault,
            };
            let in_use = plan.total_bytes().min(limits.memory_bytes);
            match fault {
                _ if plan.foreign.is_some() => return Err(fault.of_own_kernel()),
                MeasureError::GroupTooLarge { allowed, .. } if (1..limits.max_group).contains(&allowed) => {
                    choice.max_group = allowed
                }
                MeasureError::OutOfMemory(_) if in_use >= 2 * MIB => choice.memory_bytes = in_use / 2,
                _ => return Err(fault.on(plan.support).into()),
            }
            refusal = Some(fault);
        }
    }

    fn load(&mut self, plan: &Rc<Plan>) -> Result<(), MeasureError> {
        self.announce(plan, Activity::Checking);
        self.detect_contention()?;
        self.announce(plan, Activity::Building);
        let idle_since = Instant::now();
        self.backend.load(plan)?;
        // A transfer's memory can be slow to page in, but no kernel follows that needs the clock.
        let has_cooled = plan.launch().is_some() && idle_since.elapsed() >= COOLS_DOWN;
        // A driver wipes freed memory in the background. On an H100, that slows a stream by 14% for 8 ms,
        // so evenly that the samples look settled.
        if self.backend.has_freed_memory() || has_cooled {
            self.warm &= !self.policy.needs_warming;
        }
        if plan.foreign.is_some() {
            self.require_local_memory()?;
        }
        self.require_room(plan)
    }

    /// Some drivers build a kernel that has too much, and abort when it is launched.
    pub(super) fn require_local_memory(&mut self) -> Result<(), MeasureError> {
        let (needed, offered) = (self.backend.footprint().local_bytes.unwrap_or(0), self.limits.local_bytes);
        Ok(require(
            needed <= offered,
            &format!("needs {} of local memory, and has {}", size(needed), size(offered)),
        )?)
    }

    fn begin(
        &mut self,
        id: &str,
        plan: &Rc<Plan>,
        mut choice: Choice,
        iterations: Effort,
    ) -> Result<Sampling, MeasureError> {
        let shared = self.contention != Contention::None;
        let mut vetted = None;
        if iterations == Effort::Calibrated {
            plan.must_prove_iterations()?;
            // A user's kernel may spoil its inputs, so its very first launch has to be checked.
            if plan.foreign.is_some() {
                let mut check = self.check_of(plan, choice.iterations)?;
                vetted = Some((
                    choice.iterations,
                    self.checked(plan, &mut check, choice.iterations, Extent::Whole)?,
                ));
                self.verified.push((id.to_owned(), choice.clone()));
            }
        }
        if iterations == Effort::Calibrated || shared {
            choice.iterations = self.calibrate(plan)?;
        }
        self.warm_up(plan, choice.iterations)?;
        let batch = Batch {
            amount: plan.amount(choice.iterations),
            span: plan.span,
            timings: vetted
                .filter(|&(iterations, _)| iterations == choice.iterations)
                .map(|(_, timing)| timing)
                .into_iter()
                .collect(),
            clock_problem: self.probe().clock_problem,
            shared,
            working_set: plan.working_set,
            may_fit_cache: plan.may_fit_cache(&self.limits),
            unlisted: plan.support.unlisted().map(String::from),
            footprint: if plan.foreign.is_some() { self.backend.footprint() } else { Footprint::default() },
            choice,
        };
        let mut sampling =
            Sampling { plan: plan.clone(), check: self.check_of(plan, batch.choice.iterations)?, batch };
        let key = (id.to_owned(), sampling.batch.choice.clone());
        if !self.verified.contains(&key) {
            // This launch also fills the caches. A search takes the fastest pilot, and loses nothing by it.
            let timing = self.checked(plan, &mut sampling.check, key.1.iterations, Extent::Whole)?;
            let counts = iterations == Effort::Calibrated || timing.host_ns >= LONG_LAUNCH;
            sampling.batch.timings.extend(counts.then_some(timing));
            self.verified.push(key);
        }
        Ok(sampling)
    }

    fn add_sample(&mut self, Sampling { plan, check, batch }: &mut Sampling) -> Result<(), MeasureError> {
        let timing = self.checked(plan, check, batch.choice.iterations, Extent::Drawn);
        batch.timings.push(timing.map_err(|fault| fault.on(plan.support))?);
        Ok(())
    }

    /// Times one launch, and checks its output.
    fn checked(
        &mut self,
        plan: &Plan,
        check: &mut Check,
        iterations: u64,
        extent: Extent,
    ) -> Result<Timing, MeasureError> {
        // Each new step wakes the supervisor, which would disturb the launches that count.
        let activity = if extent == Extent::Whole { Activity::Checking } else { Activity::Running };
        self.announce(plan, activity);
        check.wipe(&mut self.backend, extent)?;
        let timing = self.run(plan, iterations)?;
        self.announce(plan, activity);
        check.verify(&mut self.backend).map(|()| timing)
    }

    pub(super) fn run(&mut self, plan: &Plan, iterations: u64) -> Result<Timing, MeasureError> {
        self.announce(plan, Activity::Running);
        Ok(Timing { wait_ns: self.wait_ns, ..self.backend.run(iterations)? })
    }

    pub(super) fn announce(&mut self, plan: &Plan, activity: Activity) {
        (self.on_step)(Step { variant: plan.variant.clone(), activity });
    }
}
