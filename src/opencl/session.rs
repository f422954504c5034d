//! Follows plans on a real device.

use std::rc::Rc;
use std::slice;

use itertools::Itertools;
use opencl3::context::Context;

use super::DeviceHandle;
use super::error::{self, Doing};
use super::heap::Heap;
use super::inspect::Inspector;
use super::memory::{self, Allocation};
use super::program::{CompiledKernel, Kernel, Programs};
use super::queue::{Queue, Stopwatch};
use super::sequence::Sequence;
use crate::device::Limits;
use crate::measure::{Backend, Blocks, Footprint, MeasureError, Timing, Words};
use crate::plan::{Command, Launch, Plan, Scale, Source, Span, Transfer, require};

/// A context on one device, with its queues, programs and memory.
pub struct Session {
    heap: Heap,
    programs: Programs,
    inspector: Inspector,
    /// The plan whose set-up the heap's active allocations hold.
    loaded: Option<Rc<Plan>>,
    /// As many queues as any plan has needed, with profiling and without.
    profiled: Vec<Queue>,
    /// For what the host times, since profiling slows a launch down.
    plain: Vec<Queue>,
    version: (u32, u32),
}

impl Session {
    /// Opens a device. It uses memory within `limits`, and builds with their options.
    pub fn open(device: &DeviceHandle, limits: &Limits) -> Result<Self, MeasureError> {
        let context = Rc::new(Context::from_device(&device.id).doing("creating a context")?);
        let (profiled, plain) = (Queue::profiled(&context)?, Queue::plain(&context)?);
        Ok(Self {
            heap: Heap::new(limits.memory_bytes),
            programs: Programs::new(&plain, &limits.options),
            inspector: Inspector::new(plain.clone(), limits),
            loaded: None,
            profiled: vec![profiled],
            plain: vec![plain],
            version: limits.version(),
        })
    }

    /// What the driver makes of a kernel.
    pub fn examine(&self, source: &Source, kernel: &str) -> Result<CompiledKernel, MeasureError> {
        self.programs.examine(source, kernel, self.version)
    }

    fn prepare(&mut self, plan: &Rc<Plan>) -> Result<(), MeasureError> {
        self.build(plan)?;
        while self.plain.len() < plan.queues() {
            let context = self.plain[0].context.clone();
            self.profiled.push(Queue::profiled(&context)?);
            self.plain.push(Queue::plain(&context)?);
        }
        let earlier = self.loaded.take();
        let kept = self.heap.activate(&plan.memory, |memory| Allocation::new(memory, &self.plain[0]))?;
        let is_intact = |index: usize| {
            kept[index] && earlier.as_ref().is_some_and(|earlier| earlier.memory[index] == plan.memory[index])
        };
        let is_set_up = earlier.as_ref().is_some_and(|earlier| earlier.setup == plan.setup)
            && plan.setup.iter().flat_map(Command::memory).all(is_intact);
        if !is_set_up {
            self.execute_untimed(plan, &plan.setup)?;
        }
        if let [Command::Map(transfer)] = plan.timed[..] {
            self.require_moving_map(transfer)?;
        }
        self.loaded = Some(plan.clone());
        Ok(())
    }

    /// Where mapping a whole buffer takes hardly longer than mapping one page, nothing is moved.
    fn require_moving_map(&mut self, transfer: Transfer) -> Result<(), MeasureError> {
        const MOST_BYTES_PER_NANOSECOND: u64 = 1000;
        let mut fastest = |bytes| -> error::Result<u64> {
            let mut time = || {
                memory::copy_by_mapping(&self.plain[0], &mut self.heap.active, Transfer { bytes, ..transfer })
            };
            Ok(time()?.host_ns.min(time()?.host_ns).min(time()?.host_ns))
        };
        let (page, whole) = (fastest(transfer.bytes.min(memory::PAGE as u64))?, fastest(transfer.bytes)?);
        let moves = whole > 8 * page && transfer.bytes < MOST_BYTES_PER_NANOSECOND * whole;
        Ok(require(moves, "zero-copy: mapping moves no data, so there is no rate")?)
    }

    fn execute_untimed(&mut self, plan: &Plan, commands: &[Command]) -> Result<(), MeasureError> {
        commands
            .iter()
            .try_for_each(|command| self.execute(plan, slice::from_ref(command), Scale::Once, 1).map(drop))
    }

    fn execute(
        &mut self,
        plan: &Plan,
        commands: &[Command],
        scale: Scale,
        iterations: u64,
    ) -> Result<Timing, MeasureError> {
        let queues = if plan.span == Span::Host { &self.plain } else { &self.profiled };
        let (queue, memory) = (&queues[0], &mut self.heap.active);
        let watch = Stopwatch::start(Span::Host);
        let timing = match commands {
            [Command::Fill(to, pattern)] => {
                memory[*to].fill(queue, plan.memory[*to].bytes(), pattern).map(|()| watch.stop())
            }
            [Command::Write(to, data)] => {
                data.in_pieces(|start, piece| {
                    Ok::<_, MeasureError>(memory[*to].write(queue, start, piece)?)
                })?;
                Ok(watch.stop())
            }
            [Command::Compile(launch)] => {
                let salt = fastrand::u32(..);
                let text =
                    Source::default().define("SALT", format!("{salt}u")).append(&launch.source.text).text;
                let salted = Launch { source: Source { text, ..launch.source.clone() }, ..launch.clone() };
                let mut programs = self.programs.emptied();
                let kernel = programs.kernel(&salted, 0)?;
                kernel.require_group(launch)?;
                kernel.run(queue, launch, memory, salt).map(|()| watch.stop())
            }
            [Command::Renew(index, launch)] => {
                let kernel = self.programs.kernel(launch, 0)?;
                drop(memory.remove(*index));
                Allocation::new(plan.memory[*index], queue).and_then(|fresh| {
                    memory.insert(*index, fresh);
                    kernel.run(queue, launch, memory, 0).map(|()| watch.stop())
                })
            }
            [Command::Map(transfer)] => memory::copy_by_mapping(queue, memory, *transfer),
            sequence => {
                let mut kernels = Vec::new();
                for (index, command) in sequence.iter().enumerate() {
                    kernels.push(
                        command.launch().map(|launch| self.programs.kernel(launch, index)).transpose()?,
                    );
                }
                let commands = sequence.iter().zip(kernels).collect_vec();
                let repeats = if matches!(scale, Scale::Trips(_)) { 1 } else { iterations };
                bind(&commands, memory, iterations as u32).and_then(|()| {
                    let mut timed = Sequence::start(&queues[..plan.queues()], plan.span);
                    (0..repeats).try_for_each(|_| enqueue(&commands, memory, &mut timed))?;
                    timed.stop()
                })
            }
        };
        timing.map_err(|error| {
            // A copy may still be under way.
            if commands.iter().any(|command| command.transfer().is_some()) {
                self.heap.leak_host_memory();
            }
            self.loaded = None;
            error.under(plan, commands.iter().find_map(Command::launch))
        })
    }

    /// After an error, the memory may be short or hold anything.
    fn forget_after<T>(&mut self, outcome: Result<T, MeasureError>) -> Result<T, MeasureError> {
        // Freeing is not free: a driver may wipe the memory while the next launch runs.
        if matches!(outcome, Err(MeasureError::OutOfMemory(_) | MeasureError::Driver(_))) {
            self.unload();
        }
        outcome
    }
}

/// A command of a sequence, with its kernel if it is a launch.
type BoundCommand<'a> = (&'a Command, Option<Rc<Kernel>>);

fn bind(commands: &[BoundCommand], memory: &[Allocation], trips: u32) -> error::Result<()> {
    let memory = memory.iter().collect_vec();
    let mut launches = commands.iter().filter_map(|(command, kernel)| command.launch().zip(kernel.as_ref()));
    launches.try_for_each(|(launch, kernel)| kernel.bind(launch, &memory, trips))
}

fn enqueue(commands: &[BoundCommand], memory: &mut [Allocation], timed: &mut Sequence) -> error::Result<()> {
    timed.current = 0;
    for command in commands {
        match command {
            (Command::Launch(launch), Some(kernel)) => {
                timed.enqueue(|queue| kernel.enqueue(queue, &launch.range))?
            }
            (Command::Copy(transfer), _) => {
                // SAFETY: the sequence waits for the copy, and after an error the host's memory is leaked.
                timed.enqueue(|queue| unsafe { memory::enqueue_copy(queue, memory, *transfer) })?
            }
            (Command::UseQueue(index), _) => timed.current = *index,
            (Command::Flush, _) => timed.flush()?,
            (Command::Finish, _) => timed.finish()?,
            _ => unreachable!("a valid sequence has no other commands"),
        }
    }
    Ok(())
}

impl Backend for Session {
    fn build(&mut self, plan: &Plan) -> Result<(), MeasureError> {
        self.programs.trim();
        for command in plan.commands() {
            if let Some(launch) = command.cached_launch() {
                let kernel = self.programs.kernel(launch, 0)?;
                // NVIDIA says 256 of kernels that run in groups of 1024. If a group is fixed, the launch must tell.
                if plan.is_resizable {
                    kernel.require_group(launch)?;
                }
            }
        }
        Ok(())
    }

    fn build_checks(&mut self) -> Result<(), MeasureError> {
        self.inspector.build().map_err(MeasureError::of_check)
    }

    fn load(&mut self, plan: &Rc<Plan>) -> Result<(), MeasureError> {
        let outcome = self.prepare(plan);
        self.forget_after(outcome)
    }

    fn unload(&mut self) {
        self.loaded = None;
        self.heap.clear();
    }

    fn has_freed_memory(&mut self) -> bool {
        std::mem::take(&mut self.heap.has_freed)
    }

    fn run(&mut self, iterations: u64) -> Result<Timing, MeasureError> {
        let plan = self.loaded.clone().expect("a plan is loaded before it runs");
        let outcome = self.execute_untimed(&plan, &plan.restore).and_then(|()| {
            self.execute(&plan, &plan.timed, plan.scale, iterations.min(plan.max_iterations()))
        });
        self.forget_after(outcome)
    }

    fn wait(&mut self) -> Result<u64, MeasureError> {
        self.inspector.wait().map_err(MeasureError::of_check)
    }

    fn fill(&mut self, memory: usize, words: &Words, blank: u32) -> Result<(), MeasureError> {
        let outcome = self.inspector.fill(&mut self.heap.active[memory], words, blank);
        self.forget_after(outcome.map_err(MeasureError::of_check))
    }

    fn read(&mut self, memory: usize, words: &Words) -> Result<Vec<u32>, MeasureError> {
        let outcome = self.inspector.read(&mut self.heap.active[memory], words);
        self.forget_after(outcome.map_err(MeasureError::of_check))
    }

    fn footprint(&mut self) -> Footprint {
        let launches = self.loaded.iter().flat_map(|plan| &plan.timed).filter_map(Command::cached_launch);
        let each =
            launches.filter_map(|launch| Some(self.programs.kernel(launch, 0).ok()?.footprint(launch)));
        each.fold(Footprint::default(), |most, one| Footprint {
            private_bytes: most.private_bytes.max(one.private_bytes),
            local_bytes: most.local_bytes.max(one.local_bytes),
        })
    }

    fn digests(&mut self, memory: usize, blocks: Blocks) -> Result<Vec<u32>, MeasureError> {
        let outcome = self.inspector.digests(&mut self.heap.active[memory], blocks);
        self.forget_after(outcome.map_err(MeasureError::of_check))
    }
}
