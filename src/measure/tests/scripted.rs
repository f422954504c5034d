//! A device whose every time is scripted.

use std::cell::RefCell;
use std::rc::Rc;

use crate::measure::policy::MS;
use crate::measure::{Backend, Blocks, EventTimes, MeasureError, Timing, Words};
use crate::plan::{Answers, Plan, Scale};

/// Launching costs the host this long beyond the device's own time.
const OVERHEAD: u64 = 10_007;

/// Turns the true start and end of a launch into what the driver reports.
pub type EventClock = fn(u64, u64) -> Option<(u64, u64)>;

pub struct Scripted {
    pub now: u64,
    /// The length of each launch of the benchmarks here, which leaves the probe out.
    pub launches: Rc<RefCell<Vec<u64>>>,
    pub plan: Option<Rc<Plan>>,
    /// What the last launch wrote, or else what the output was wiped with.
    pub output: Result<Answers, u32>,
    pub events: EventClock,
    /// The nanoseconds per trip and wave, from the variant and the time.
    pub pace: fn(&str, u64) -> u64,
    /// How many groups make a wave.
    pub units: u64,
    pub overhead: u64,
    /// What an empty launch costs instead, from the number of launches so far and of such waits.
    pub waits: Option<fn(usize, usize) -> u64>,
    pub wait_count: usize,
    /// How much later the host hears of a launch, from its length.
    pub lateness: fn(u64) -> u64,
    /// The idle time between two launches that are queued.
    pub gap: u64,
    /// The host's extra delay, from the launch's number.
    pub preemption: fn(usize) -> u64,
    /// Whether the launch with this number does only half of its work.
    pub cheats: fn(&str, usize) -> bool,
    /// Whether another process takes turns on the device, from the launch's number.
    pub is_shared: fn(usize) -> bool,
    /// When it freed memory. Wiping that slows the launches of the next 20 ms.
    pub freed_at: Option<u64>,
}

impl Default for Scripted {
    fn default() -> Self {
        Self {
            now: 1_000_000,
            launches: Rc::default(),
            plan: None,
            output: Err(0),
            events: |start, end| Some((start, end)),
            pace: |variant, _| if variant == "fast" { 10_000 } else { 25_000 },
            units: 1,
            overhead: OVERHEAD,
            waits: None,
            wait_count: 0,
            lateness: |_| 0,
            gap: 0,
            preemption: |_| 0,
            cheats: |_, _| false,
            is_shared: |_| false,
            freed_at: None,
        }
    }
}

impl Backend for Scripted {
    fn build(&mut self, plan: &Plan) -> Result<(), MeasureError> {
        plan.support.unlisted().map_or(Ok(()), |_| {
            Err(MeasureError::Build { message: "no such type".into(), log: String::new() })
        })
    }

    fn build_checks(&mut self) -> Result<(), MeasureError> {
        Ok(())
    }

    fn load(&mut self, plan: &Rc<Plan>) -> Result<(), MeasureError> {
        self.plan = Some(plan.clone());
        self.build(plan)
    }

    fn unload(&mut self) {}

    fn has_freed_memory(&mut self) -> bool {
        self.freed_at.is_some()
    }

    fn run(&mut self, iterations: u64) -> Result<Timing, MeasureError> {
        let (plan, number) = (self.plan.clone().unwrap(), self.launches.borrow().len());
        let launch = plan.launch().unwrap();
        let done = if (self.cheats)(&plan.variant, number) { iterations / 2 } else { iterations };
        let waves = (launch.items() / launch.range.group().unwrap()).div_ceil(self.units);
        let in_sequence = plan.timed.len() as u64;
        let launches = if plan.scale == Scale::Passes { done } else { in_sequence };
        let length = done * in_sequence * waves * (self.pace)(&plan.variant, self.now)
            + launches.saturating_sub(1) * self.gap;
        let length = if (self.is_shared)(number) && length > MS { 2 * length } else { length };
        let is_wiping = self.freed_at.is_some_and(|freed_at| self.now < freed_at + 20 * MS);
        let length = if is_wiping { length * 7 / 6 } else { length };
        let (start, host_ns) =
            (self.now, length + (self.lateness)(length) + self.wait()? + (self.preemption)(number));
        self.now += host_ns;
        if launch.kernel == "k" {
            self.launches.borrow_mut().push(length);
            self.output = Ok(plan.outputs[0].models()[0](done));
        }
        let events =
            (self.events)(start, start + length).map(|(start, end)| EventTimes { queued: start, start, end });
        Ok(Timing { at_ns: start, host_ns, wait_ns: 0, idle_ns: 0, processor_ns: None, events })
    }

    fn wait(&mut self) -> Result<u64, MeasureError> {
        let (launches, waits) = (self.launches.borrow().len(), self.wait_count);
        self.wait_count += 1;
        let alone = self.waits.map_or(self.overhead, |wait| wait(launches, waits));
        Ok(if (self.is_shared)(launches) { 2_400_007 } else { alone })
    }

    fn fill(&mut self, _: usize, _: &Words, blank: u32) -> Result<(), MeasureError> {
        self.output = Err(blank);
        Ok(())
    }

    fn read(&mut self, _: usize, _: &Words) -> Result<Vec<u32>, MeasureError> {
        Ok(vec![self.output.as_ref().map_or_else(|&blank| blank, |answers| answers.word(0))])
    }

    fn digests(&mut self, _: usize, _: Blocks) -> Result<Vec<u32>, MeasureError> {
        unreachable!("the output is one word")
    }
}
