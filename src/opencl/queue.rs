//! A command queue, and the times of what passes through it.

use std::rc::Rc;
use std::time::{Instant, SystemTime};

use cpu_time::ProcessTime;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::event::{CL_COMPLETE, Event};
use opencl3::types::cl_command_queue_properties;

use super::error::{Doing, Result};
use crate::measure::{EventTimes, Timing};
use crate::plan::{Scale, Span};

/// A queue with its context. Clones share both.
#[derive(Clone)]
pub struct Queue {
    // Fields are dropped in this order.
    pub commands: Rc<CommandQueue>,
    pub context: Rc<Context>,
}

impl Queue {
    pub fn new(context: &Rc<Context>, properties: cl_command_queue_properties) -> Result<Self> {
        let commands = CommandQueue::create_default(context, properties).doing("creating a queue")?;
        Ok(Self { commands: Rc::new(commands), context: context.clone() })
    }

    /// Waits for the last command in the queue. Only its event can say that it is done: `clFinish`
    /// may return early, and some drivers report a failed command nowhere else.
    pub fn complete(&self, last: &Event) -> Result<()> {
        self.commands.finish().doing("running")?;
        loop {
            match last.command_execution_status().doing("running")?.0 {
                CL_COMPLETE => return Ok(()),
                error @ ..CL_COMPLETE => return Err(error.into()).doing("running"),
                _ => last.wait().doing("running")?,
            }
        }
    }

    /// Times the `commands` that `enqueue` queues by their places, as often as the scale says.
    pub fn time(
        &self,
        (span, scale, iterations): (Span, Scale, u64),
        commands: usize,
        mut enqueue: impl FnMut(usize) -> Result<Event>,
    ) -> Result<Timing> {
        let repeats = if matches!(scale, Scale::Trips(_)) { 1 } else { iterations as usize };
        let watch = Stopwatch::start(span);
        let (first, mut last) = (enqueue(0)?, None);
        for index in (1..repeats * commands).map(|count| count % commands) {
            if scale == Scale::RoundTrips && index == 0 {
                self.complete(last.as_ref().unwrap_or(&first))?;
            }
            last = Some(enqueue(index)?);
        }
        let last = last.as_ref().unwrap_or(&first);
        self.complete(last)?;
        let timing = watch.stop();
        Ok(Timing { stamps: stamps(&first, last).ok(), ..timing })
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
            processor_ns: self.processor.map(|start| start.elapsed().as_nanos() as u64),
            stamps: None,
        }
    }
}

fn stamps(first: &Event, last: &Event) -> opencl3::Result<EventTimes> {
    Ok(EventTimes {
        queued: first.profiling_command_queued()?,
        start: first.profiling_command_start()?,
        end: last.profiling_command_end()?,
    })
}
