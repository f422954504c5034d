//! Times commands that are queued one after another, on one queue or several.

use opencl3::event::Event;

use super::error::{Doing, Result};
use super::queue::{Queue, Stopwatch};
use crate::measure::{EventTimes, Timing};
use crate::plan::Span;

pub struct Sequence<'a> {
    queues: Vec<Submitted<'a>>,
    /// The index of the queue that gets the next command.
    pub current: usize,
    stopwatch: Stopwatch,
}

/// What one queue has been given.
struct Submitted<'a> {
    queue: &'a Queue,
    /// The event of its first command, once it has several.
    first: Option<Event>,
    last: Option<Event>,
    is_pending: bool,
}

impl<'a> Sequence<'a> {
    pub fn start(queues: &'a [Queue], span: Span) -> Self {
        let submitted = |queue| Submitted { queue, first: None, last: None, is_pending: false };
        Self { queues: queues.iter().map(submitted).collect(), current: 0, stopwatch: Stopwatch::start(span) }
    }

    pub fn enqueue(&mut self, command: impl FnOnce(&Queue) -> Result<Event>) -> Result<()> {
        let submitted = &mut self.queues[self.current];
        if let Some(earlier) = submitted.last.replace(command(submitted.queue)?) {
            submitted.first.get_or_insert(earlier);
        }
        submitted.is_pending = true;
        Ok(())
    }

    pub fn flush(&self) -> Result<()> {
        self.queues[self.current].queue.commands.flush().doing("flushing")
    }

    pub fn finish(&mut self) -> Result<()> {
        self.queues[self.current].finish()
    }

    /// Waits for all queues.
    pub fn stop(mut self) -> Result<Timing> {
        self.queues.iter_mut().rev().try_for_each(Submitted::finish)?;
        let timing = self.stopwatch.stop();
        let times: Option<Vec<_>> = self.queues.iter().map(Submitted::event_times).collect();
        let of_both = |a: EventTimes, b: EventTimes| EventTimes {
            queued: a.queued.min(b.queued),
            start: a.start.min(b.start),
            end: a.end.max(b.end),
        };
        Ok(Timing { events: times.and_then(|times| times.into_iter().reduce(of_both)), ..timing })
    }
}

impl Submitted<'_> {
    fn finish(&mut self) -> Result<()> {
        match &self.last {
            Some(last) if std::mem::take(&mut self.is_pending) => self.queue.complete(last),
            _ => Ok(()),
        }
    }

    fn event_times(&self) -> Option<EventTimes> {
        let last = self.last.as_ref()?;
        let first = self.first.as_ref().unwrap_or(last);
        Some(EventTimes {
            queued: first.profiling_command_queued().ok()?,
            start: first.profiling_command_start().ok()?,
            end: last.profiling_command_end().ok()?,
        })
    }
}
