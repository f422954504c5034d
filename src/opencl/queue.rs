//! A command queue, and the host's clocks.

use std::rc::Rc;
use std::time::{Instant, SystemTime};

use cpu_time::ProcessTime;
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::event::{CL_COMPLETE, Event};
use opencl3::types::cl_command_queue_properties;

use super::error::{Doing, RUNNING, Result};
use crate::measure::Timing;
use crate::plan::Span;

/// A queue with its context. Clones share both.
#[derive(Clone)]
pub struct Queue {
    // Fields are dropped in this order.
    pub commands: Rc<CommandQueue>,
    pub context: Rc<Context>,
}

impl Queue {
    pub fn plain(context: &Rc<Context>) -> Result<Self> {
        Self::new(context, 0)
    }

    /// A driver that refuses profiling gets a plain queue, and is timed by the host.
    pub fn profiled(context: &Rc<Context>) -> Result<Self> {
        Self::new(context, CL_QUEUE_PROFILING_ENABLE).or_else(|_| Self::plain(context))
    }

    fn new(context: &Rc<Context>, properties: cl_command_queue_properties) -> Result<Self> {
        let commands = CommandQueue::create_default(context, properties).doing("creating a queue")?;
        Ok(Self { commands: Rc::new(commands), context: context.clone() })
    }

    /// Waits for the last command in the queue. Only its event can say that it is done: `clFinish`
    /// may return early, and some drivers report a failed command nowhere else.
    pub fn complete(&self, last: &Event) -> Result<()> {
        self.commands.finish().doing(RUNNING)?;
        loop {
            match last.command_execution_status().doing(RUNNING)?.0 {
                CL_COMPLETE => return Ok(()),
                error @ ..CL_COMPLETE => return Err(error.into()).doing(RUNNING),
                _ => last.wait().doing(RUNNING)?,
            }
        }
    }
}

/// The host's clocks, from the start of a sample.
pub struct Stopwatch {
    at: SystemTime,
    processor: Option<ProcessTime>,
    start: Instant,
}

impl Stopwatch {
    pub fn start(span: Span) -> Self {
        let processor = (span == Span::Waiting).then(ProcessTime::now);
        Self { at: SystemTime::now(), processor, start: Instant::now() }
    }

    pub fn stop(self) -> Timing {
        let host_ns = self.start.elapsed().as_nanos() as u64;
        Timing {
            at_ns: self.at.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |time| time.as_nanos() as u64),
            host_ns,
            wait_ns: 0,
            idle_ns: 0,
            processor_ns: self.processor.map(|start| start.elapsed().as_nanos() as u64),
            events: None,
        }
    }
}
