//! One variant of a benchmark as data: its memory, its commands, the work that they do, and the
//! output that proves it. Benchmarks make plans, and everything else only follows them.

mod command;
mod data;
mod element;
mod launch;
mod output;
mod signature;
mod source;
mod support;
mod validate;

pub use command::{Command, Memory, PixelFormat, Transfer};
pub use data::{Array, ContentSource, Contents, checksum};
pub use element::{Element, Number};
pub use launch::{Arg, Launch, Range};
pub use output::{Answers, Expected, Guard, Model, Output, Tolerance};
pub use signature::{Declared, Parameter, Passing, Type};
pub use source::{Source, split_options};
pub use support::{Support, Unsupported, require};
pub use validate::PlanError;

use crate::device::Limits;
use crate::units::size;

/// The most trips that a kernel's loop is given. Mesa's llvmpipe silently ends a work-item's loops
/// after 65,535 trips in total.
pub const MAX_TRIPS: u64 = 1 << 14;

/// The most often that commands are repeated in one sample.
const MAX_REPEATS: u64 = 4096;

/// How calibration makes a sample longer. What it raises is the number of *iterations*.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    /// By passing up to this many trips to the kernel's loop.
    Trips(u64),
    /// By queueing the commands several times.
    Queued,
    /// Not at all or, where the host's clock would also count the wait, as [`Scale::Queued`] does.
    Passes,
    /// Not at all.
    Once,
}

/// Which span of time a benchmark is about.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Span {
    /// From the start to the end of the work on the device.
    Device,
    /// From the call until the host knows that it is done.
    Host,
    /// From queueing until the work starts.
    Dispatch,
    /// The processor time that the whole process uses in each millisecond that it waits.
    Waiting,
}

/// What a benchmark counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    /// A floating-point multiply-add, of one number or a vector.
    MultiplyAdd,
    /// An integer multiplication, with its addition.
    Multiply,
    /// A floating-point division.
    Divide,
    /// A floating-point addition on its own.
    Add,
    /// An integer quotient or remainder.
    IntegerDivide,
    /// A call of the built-in function with this name.
    Call(&'static str),
    /// A load or store in global memory.
    GlobalAccess,
    /// A store in global memory: one result.
    GlobalStore,
    /// A load or store in local memory.
    LocalAccess,
    /// A command, or a byte that one moves: nothing that a kernel executes.
    Host,
}

/// The work of one iteration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Work {
    pub operation: Operation,
    /// How often it happens, over all work-items.
    pub count: u64,
    /// The operations or bytes that each is worth.
    pub worth: u64,
}

impl Work {
    /// One command of the host, whatever it does.
    pub const ONE_COMMAND: Self = Self { operation: Operation::Host, count: 1, worth: 1 };
}

/// One variant of a benchmark, sized for one device.
#[derive(Clone)]
pub struct Plan {
    /// The variant's name, which its benchmark fills in.
    pub variant: String,
    pub memory: Vec<Memory>,
    /// Untimed commands that prepare the inputs once. The other commands leave those intact.
    pub setup: Vec<Command>,
    /// Untimed commands before each sample, for inputs that the timed commands overwrite.
    pub restore: Vec<Command>,
    /// The commands that are timed as one.
    pub timed: Vec<Command>,
    pub scale: Scale,
    pub span: Span,
    /// What it does per iteration.
    pub work: Work,
    /// What it must leave behind.
    pub outputs: Vec<Output>,
    /// The local memory that a work-group takes.
    pub local_bytes: u64,
    /// The memory that it ranges over, where that matters to the result.
    pub working_set: Option<u64>,
    /// Whether the result is only true if the working set misses every cache.
    pub must_miss_cache: bool,
    pub support: Support,
    /// Whether it gets smaller groups or less memory if it is planned again with lower limits.
    pub is_resizable: bool,
    pub guards: Vec<Guard>,
    /// Zeroed buffers that are inputs without contents, unless the timed commands change them.
    pub unfilled: Vec<Guard>,
    /// The launches that give the [computed](Expected::Computed) outputs, if there are any.
    pub reference: Vec<Command>,
    /// Plans with the same id must give the same outputs, unless the host computes those.
    pub inputs_id: u64,
}

impl Plan {
    /// The usual plan: one kernel, whose output is allocation 0. If the kernel takes
    /// [`Arg::Trips`], calibration chooses them.
    pub fn new(launch: Launch, work: Work, output: Output) -> Self {
        let scale = if launch.args.contains(&Arg::Trips) { Scale::Trips(MAX_TRIPS) } else { Scale::Passes };
        Self {
            memory: vec![Memory::Device(output.words * 4)],
            scale,
            ..Self::of_command(Command::Launch(launch), work, output)
        }
    }

    /// A plan that times any command. The caller adds the memory.
    pub fn of_command(timed: Command, work: Work, output: Output) -> Self {
        Self {
            variant: String::new(),
            memory: Vec::new(),
            setup: Vec::new(),
            restore: Vec::new(),
            timed: vec![timed],
            scale: Scale::Passes,
            span: Span::Device,
            work,
            outputs: vec![output],
            local_bytes: 0,
            working_set: None,
            must_miss_cache: false,
            support: Support::Standard,
            is_resizable: true,
            guards: Vec::new(),
            unfilled: Vec::new(),
            reference: Vec::new(),
            inputs_id: 0,
        }
    }

    /// Adds an allocation that holds `values`.
    pub fn with_input<T: Number>(self, values: &[T]) -> Self {
        self.with_repeated_input(values.len() as u64, values)
    }

    /// Adds an allocation of `count` elements, in which `pattern` repeats.
    pub fn with_repeated_input<T: Number>(mut self, count: u64, pattern: &[T]) -> Self {
        self.setup.push(Command::Fill(self.memory.len(), bytemuck::cast_slice(pattern).to_vec()));
        self.memory.push(Memory::Device(count * size_of::<T>() as u64));
        self
    }

    /// All commands, in the order in which they first run.
    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        self.setup.iter().chain(&self.restore).chain(&self.timed)
    }

    /// The outputs whose answers the device has to give.
    pub fn computed_outputs(&self) -> impl Iterator<Item = &Output> {
        self.outputs.iter().filter(|output| matches!(output.expected, Expected::Computed))
    }

    /// How many queues its timed commands use.
    pub fn queues(&self) -> usize {
        let index = |command: &Command| if let Command::UseQueue(index) = command { *index } else { 0 };
        1 + self.timed.iter().map(index).max().unwrap_or(0)
    }

    /// The first kernel that is timed.
    pub fn launch(&self) -> Option<&Launch> {
        self.timed.iter().find_map(Command::launch)
    }

    pub fn max_iterations(&self) -> u64 {
        // A second pass must find its inputs as the first did, and leave the same output.
        let repeats = self.timed.iter().all(Command::fits_a_sequence)
            && self.restore.is_empty()
            && !self.outputs.iter().any(|output| output.is_accumulated() || output.is_wiped_whole);
        match self.scale {
            Scale::Trips(most) => most,
            Scale::Queued => MAX_REPEATS,
            Scale::Passes if repeats => MAX_REPEATS,
            Scale::Passes | Scale::Once => 1,
        }
    }

    /// The operations or bytes that a sample of this many iterations stands for.
    pub fn amount(&self, iterations: u64) -> f64 {
        let iterations = if matches!(self.span, Span::Dispatch | Span::Waiting) { 1 } else { iterations };
        self.work.count as f64 * self.work.worth as f64 * iterations as f64
    }

    pub fn largest_bytes(&self) -> u64 {
        self.memory.iter().map(|memory| memory.bytes()).max().unwrap_or(0)
    }

    pub fn total_bytes(&self) -> u64 {
        self.memory.iter().map(|memory| memory.bytes()).sum()
    }

    /// Whether the working set should miss the cache, but is too small to be sure.
    pub fn may_fit_cache(&self, limits: &Limits) -> bool {
        self.must_miss_cache && self.working_set.is_some_and(|bytes| bytes <= 4 * limits.cache_bytes)
    }

    /// Fails if the plan takes more memory than `limits` allow, or got so little that it is empty.
    pub fn fits(&self, limits: &Limits) -> Result<(), Unsupported> {
        let needs = [
            (self.local_bytes, limits.local_bytes, "local memory"),
            (self.largest_bytes(), limits.max_buffer_bytes, "memory in one buffer"),
            (self.total_bytes(), limits.memory_bytes, "memory"),
        ];
        if let Some((need, limit, what)) = needs.into_iter().find(|(need, limit, _)| need > limit) {
            return Err(Unsupported(format!("needs {} of {what}, and has {}", size(need), size(limit))));
        }
        require(self.work.count > 0 && self.max_iterations() > 0, "the device's limits leave no room for it")
    }
}
