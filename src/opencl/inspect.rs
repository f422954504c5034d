//! Wipes, reads and digests the words of an output, with plain calls and the kernels of `check.cl`.

use itertools::Itertools;
use rayon::prelude::*;

use super::memory::{Allocation, Location};
use super::program::Programs;
use super::queue::Queue;
use super::sequence::Sequence;
use crate::device::{ExecutionModel, Limits};
use crate::measure::{Blocks, DIGEST_FACTORS, MeasureError, Timing, Words};
use crate::plan::{Arg, Launch, Memory, Range, Source, Span};

/// Up to this many words are wiped by writing them from the host.
const WRITTEN: u64 = 1 << 18;
/// The words that one group wipes.
const STRETCH: u64 = 1 << 15;
/// The least room of the buffers that carry indices and results.
const SCRATCH_WORDS: u64 = 1 << 15;

/// The arguments by which the kernels get the output, the indices and the results.
const DATA: Arg = Arg::Memory(0);
const INDICES: Arg = Arg::Memory(1);
const RESULTS: Arg = Arg::Memory(2);

pub struct Inspector {
    programs: Programs,
    /// The buffers behind `INDICES` and `RESULTS`, once they are needed.
    scratch: Vec<Allocation>,
    /// The work-items of a group.
    lanes: u64,
    queue: Queue,
}

impl Inspector {
    pub fn new(queue: Queue, limits: &Limits) -> Self {
        // A processor's compiler turns one work-item's loop into vectors.
        let lanes = limits.group(if limits.execution_model() == ExecutionModel::Vectors { 1 } else { 256 });
        Self { programs: Programs::new(&queue, ""), scratch: Vec::new(), lanes, queue }
    }

    /// Builds the kernels, which otherwise waits for the first large output.
    pub fn build(&mut self) -> Result<(), MeasureError> {
        let mut data = Allocation::new(Memory::Device(4), &self.queue)?;
        self.launch("wipe", 1, Some(&data), [DATA, Arg::uint(0), Arg::uint(0), Arg::uint(1), Arg::uint(0)])?;
        self.digests(&mut data, Blocks { first: 0, words: 1, count: 1, step: 0, salt: 0 })?;
        self.probe(&data, &[0], None).map(drop)
    }

    /// The nanoseconds that a launch takes the host when it has nothing to do.
    pub fn wait(&mut self) -> Result<u64, MeasureError> {
        self.make_room(1)?;
        let nothing = [DATA, INDICES, RESULTS, Arg::uint(0), Arg::uint(0), Arg::uint(0)];
        Ok(self.launch("probe", 1, None, nothing)?.host_ns)
    }

    pub fn fill(&mut self, data: &mut Allocation, words: &Words, blank: u32) -> Result<(), MeasureError> {
        assert_within(data, words);
        match (data.location(), words) {
            (Location::Host(bytes), Words::Run(run)) => as_words(bytes)[run.start as usize..run.end as usize]
                .par_chunks_mut(STRETCH as usize)
                .for_each(|stretch| stretch.fill(blank)),
            (Location::Host(bytes), Words::Scattered(indices)) => {
                let all = as_words(bytes);
                indices.iter().for_each(|&index| all[index as usize] = blank);
            }
            (_, Words::Run(run)) if run.end - run.start <= WRITTEN => {
                let blanks = vec![blank; (run.end - run.start) as usize];
                data.write(&self.queue, run.start * 4, bytemuck::cast_slice(&blanks))?;
            }
            (_, Words::Run(run)) => {
                let args =
                    [DATA, Arg::uint(run.start), Arg::uint(run.end - 1), Arg::uint(STRETCH), Arg::of(blank)];
                self.launch("wipe", (run.end - run.start).div_ceil(STRETCH), Some(data), args)?;
            }
            (_, Words::Scattered(indices)) => drop(self.probe(data, indices, Some(blank))?),
        }
        Ok(())
    }

    pub fn read(&mut self, data: &mut Allocation, words: &Words) -> Result<Vec<u32>, MeasureError> {
        assert_within(data, words);
        Ok(match (data.location(), words) {
            (Location::Host(bytes), Words::Run(run)) => {
                as_words(bytes)[run.start as usize..run.end as usize].to_vec()
            }
            (Location::Host(bytes), Words::Scattered(indices)) => {
                let all = as_words(bytes);
                indices.iter().map(|&index| all[index as usize]).collect()
            }
            (_, Words::Run(run)) => data.read(&self.queue, run.start, run.end - run.start)?,
            (_, Words::Scattered(indices)) => self.probe(data, indices, None)?,
        })
    }

    pub fn digests(&mut self, data: &mut Allocation, blocks: Blocks) -> Result<Vec<u32>, MeasureError> {
        let Blocks { first, words, count, step, salt } = blocks;
        assert_within(data, &Words::Run(first..words.saturating_mul(count).saturating_add(first)));
        if let Location::Host(bytes) = data.location() {
            let all = as_words(bytes)[first as usize..].par_chunks(words as usize).take(count as usize);
            return Ok(all.enumerate().map(|(index, words)| blocks.digest(index as u32, words)).collect());
        }
        self.make_room(count)?;
        // The sums start from a new number each time, so that an earlier digest cannot pass for this one.
        let start = fastrand::u32(..);
        self.scratch[1].write(&self.queue, 0, bytemuck::cast_slice(&vec![start; count as usize]))?;
        let args = [DATA, RESULTS, Arg::uint(first), Arg::uint(words), Arg::of(step), Arg::of(salt)];
        self.launch("digest", count, Some(data), args)?;
        Ok(self.scratch[1].read(&self.queue, 0, count)?.iter().map(|sum| sum.wrapping_sub(start)).collect())
    }

    /// Sets scattered words to `blank` or, without one, reads them.
    fn probe(
        &mut self,
        data: &Allocation,
        indices: &[u64],
        blank: Option<u32>,
    ) -> Result<Vec<u32>, MeasureError> {
        let count = indices.len() as u64;
        self.make_room(count)?;
        let narrow = indices.iter().map(|&index| index as u32).collect_vec();
        self.scratch[0].write(&self.queue, 0, bytemuck::cast_slice(&narrow))?;
        let wipes = Arg::uint(blank.is_some().into());
        self.launch(
            "probe",
            1,
            Some(data),
            [DATA, INDICES, RESULTS, Arg::uint(count), wipes, Arg::of(blank.unwrap_or(0))],
        )?;
        Ok(if blank.is_some() { Vec::new() } else { self.scratch[1].read(&self.queue, 0, count)? })
    }

    fn make_room(&mut self, words: u64) -> Result<(), MeasureError> {
        if self.scratch.first().is_none_or(|scratch| scratch.memory.bytes() < words * 4) {
            let memory = Memory::Device(words.max(SCRATCH_WORDS) * 4);
            self.scratch = vec![Allocation::new(memory, &self.queue)?, Allocation::new(memory, &self.queue)?];
        }
        Ok(())
    }

    /// A driver that allows smaller groups than it claims gets them.
    fn launch(
        &mut self,
        kernel: &str,
        groups: u64,
        data: Option<&Allocation>,
        args: impl Into<Vec<Arg>>,
    ) -> Result<Timing, MeasureError> {
        let (memory, args) =
            (data.or(self.scratch.first()).into_iter().chain(&self.scratch).collect_vec(), args.into());
        loop {
            let launch =
                Launch::new(source(self.lanes), kernel, Range::line(groups, self.lanes), args.clone());
            let launched = self.programs.kernel(&launch, 0).and_then(|kernel| {
                kernel.require_group(&launch)?;
                let run = || {
                    kernel.bind(&launch, &memory, 0)?;
                    let mut sequence = Sequence::start(std::slice::from_ref(&self.queue), Span::Host);
                    sequence.enqueue(|queue| kernel.enqueue(queue, &launch.range))?;
                    sequence.stop()
                };
                run().map_err(|error| error.of_launch(&launch))
            });
            match launched {
                Err(MeasureError::GroupTooLarge { .. }) if self.lanes > 1 => self.lanes /= 2,
                launched => return launched,
            }
        }
    }
}

fn source(lanes: u64) -> Source {
    Source::default()
        .define("LANES", lanes)
        .define("FACTOR_1", format!("{}u", DIGEST_FACTORS[0]))
        .define("FACTOR_2", format!("{}u", DIGEST_FACTORS[1]))
        .append(include_str!("../../kernels/check.cl"))
}

/// The kernels check no bounds themselves.
fn assert_within(data: &Allocation, words: &Words) {
    let end = match words {
        Words::Run(run) => run.end.max(run.start),
        Words::Scattered(indices) => indices.iter().max().map_or(0, |last| last.saturating_add(1)),
    };
    assert!(end <= data.memory.bytes() / 4, "words are asked for beyond an allocation");
}

fn as_words(bytes: &mut [u8]) -> &mut [u32] {
    let whole = bytes.len() / 4 * 4;
    bytemuck::cast_slice_mut(&mut bytes[..whole])
}
