//! The right outputs of a plan, where the host cannot compute them: they come from files, from a
//! reference kernel, or from a majority vote among the variants.
//!
//! Those that a device has computed are cached in a folder, for the workers of later rounds and of other drivers.

use std::fs;
use std::io::{self, Read};
use std::path::PathBuf;
use std::rc::Rc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::timer::Timer;
use super::verify::{Check, Digests, Extent};
use super::{Activity, Backend, Failure, MeasureError, Status, Words};
use crate::plan::{Answers, ContentSource, Contents, Expected, Output, Plan, Tolerance};
use crate::stats::median;
use crate::suite::Benchmark;

/// This many variants that agree end a vote,
const QUORUM: usize = 3;
/// and no more than this many are asked.
const MAX_VOTERS: usize = 2 * QUORUM - 1;
/// If this many variants fail before one works, the kernel itself is at fault.
pub const MAX_FAILED_VOTERS: usize = 32;

/// Where the right outputs of a benchmark come from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Provenance {
    /// The host computes them, or reads them from files.
    Host,
    Reference,
    /// This many variants agreed on them.
    Vote(usize),
    /// Another worker had found them.
    CachedReference,
    CachedVote,
}

/// The words of each output that the device has to compute.
type Computed = Vec<Rc<Vec<u32>>>;

/// The folder of computed outputs that all workers of a run share.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OutputCache {
    pub folder: PathBuf,
    /// Tells this device and driver from the others, since each runs a reference for itself.
    pub owner: usize,
}

impl OutputCache {
    fn path(&self, plan: &Plan, owner: &str) -> PathBuf {
        self.folder.join(format!("{:x}-{owner}", plan.inputs_id))
    }

    /// The files that name the owner of this driver's outputs, and of the first that any driver gave.
    fn markers(&self, plan: &Plan) -> [PathBuf; 2] {
        [self.path(plan, &self.owner.to_string()), self.path(plan, "any")]
    }

    /// Where the outputs are that a plan is held to. With a reference, only this driver's count.
    fn find(&self, plan: &Plan) -> io::Result<PathBuf> {
        let [own, first] = self.markers(plan);
        Ok(self.path(plan, &fs::read_to_string(if plan.reference.is_empty() { first } else { own })?))
    }

    fn read(&self, plan: &Plan) -> io::Result<Computed> {
        let read = |(index, output): (usize, &Output)| {
            let mut words = vec![0u32; output.words as usize];
            let mut file = fs::File::open(self.find(plan)?.with_extension(index.to_string()))?;
            file.read_exact(bytemuck::cast_slice_mut(&mut words)).map(|()| Rc::new(words))
        };
        to_compute(plan).enumerate().map(read).collect()
    }

    fn write(&self, plan: &Plan, computed: &Computed) -> io::Result<()> {
        let markers = self.markers(plan);
        for (index, words) in computed.iter().enumerate() {
            fs::write(markers[0].with_extension(index.to_string()), bytemuck::cast_slice(words))?;
        }
        // The markers come last, so they also say that all outputs are whole.
        markers
            .iter()
            .filter(|path| !path.exists())
            .try_for_each(|path| fs::write(path, self.owner.to_string()))
    }
}

/// Variants whose outputs agree.
struct Party {
    /// That of the first of them.
    plan: Rc<Plan>,
    outputs: Computed,
    votes: usize,
}

pub struct ExpectedOutputs {
    cache: OutputCache,
    /// The outputs that were last used, and the [`Plan::inputs_id`] that they belong to.
    outputs: Vec<(Output, Option<Rc<Digests>>)>,
    inputs_id: Option<u64>,
}

impl ExpectedOutputs {
    pub fn new(cache: OutputCache) -> Self {
        Self { cache, outputs: Vec::new(), inputs_id: None }
    }

    /// Has the outputs of a benchmark computed with the help of some `voters`, unless they are known.
    pub fn find(
        &mut self,
        timer: &mut Timer<impl Backend>,
        benchmark: &Benchmark,
        voters: &[String],
    ) -> Result<Provenance, Failure> {
        let (mut parties, mut failures) = (Vec::<Party>::new(), Vec::<Failure>::new());
        for variant in voters {
            let plan = match benchmark.plan(variant, &timer.limits) {
                Ok(plan) if to_compute(&plan).next().is_none() => return Ok(Provenance::Host),
                Ok(plan) => plan,
                Err(error) => {
                    failures.push(MeasureError::from(error).into());
                    continue;
                }
            };
            let has_reference = !plan.reference.is_empty();
            if self.cache.find(&plan).is_ok() {
                return Ok(if has_reference { Provenance::CachedReference } else { Provenance::CachedVote });
            }
            match compute(timer, &plan).map_err(|error| error.failure_of(&plan)) {
                Ok(outputs) if has_reference => {
                    return self.keep(timer, &plan, outputs).map(|()| Provenance::Reference);
                }
                Ok(outputs) => {
                    match parties.iter_mut().find(|party| agree(&plan, &outputs, &party.outputs)) {
                        Some(party) => party.votes += 1,
                        None => parties.push(Party { plan, outputs, votes: 1 }),
                    }
                }
                // The parent goes on in a new worker.
                Err(failure) if failure.variant.is_some() => return Err(failure),
                Err(failure) => failures.push(failure),
            }
            let votes = parties.iter().map(|party| party.votes).collect_vec();
            let failed = failures.iter().filter(|failure| failure.status.is_failure()).count();
            if votes.contains(&QUORUM)
                || votes.iter().sum::<usize>() == MAX_VOTERS
                || failed == MAX_FAILED_VOTERS
            {
                break;
            }
        }
        if parties.is_empty() {
            return Err(Failure::gravest(failures).expect("there is a voter"));
        }
        let Party { plan, outputs, votes } = majority(parties, &voters[0])?;
        self.keep(timer, &plan, outputs).map(|()| Provenance::Vote(votes))
    }

    /// The check of a plan whose outputs have been found.
    pub fn check_of(&mut self, plan: &Plan, iterations: u64) -> Result<Check, MeasureError> {
        if plan.outputs.iter().all(|output| matches!(output.expected, Expected::Models(_))) {
            return Ok(Check::new(plan, iterations));
        }
        if self.inputs_id != Some(plan.inputs_id) {
            (self.outputs, self.inputs_id) = (Vec::new(), None);
            self.resolve(plan, self.cache.read(plan).map_err(cache_error)?)?;
        }
        Ok(Check::of_outputs(self.outputs.clone(), &plan.guards, iterations))
    }

    fn keep(
        &mut self,
        timer: &mut Timer<impl Backend>,
        plan: &Plan,
        computed: Computed,
    ) -> Result<(), Failure> {
        timer.announce(plan, Activity::Checking);
        self.cache.write(plan, &computed).map_err(cache_error)?;
        Ok(self.resolve(plan, computed)?)
    }

    /// Gives each output of a plan its words.
    fn resolve(&mut self, plan: &Plan, computed: Computed) -> Result<(), MeasureError> {
        let mut computed = computed.into_iter();
        let resolved = |output: &Output| {
            let words = match &output.expected {
                Expected::Models(_) => return Ok((output.clone(), None)),
                Expected::File(data) => Rc::new(words_of(data, output)?),
                Expected::Computed => computed.next().expect("each has been computed"),
            };
            let digests = Digests::of(output, &words).map(Rc::new);
            Ok((with_answers(output, words), digests))
        };
        self.outputs = plan.outputs.iter().map(resolved).collect::<Result<_, MeasureError>>()?;
        self.inputs_id = Some(plan.inputs_id);
        Ok(())
    }
}

/// Most variants may share a mistake, so they cannot outvote the `first`.
fn majority(parties: Vec<Party>, first: &str) -> Result<Party, Failure> {
    let all: usize = parties.iter().map(|party| party.votes).sum();
    let first_has_voted = parties[0].plan.variant == first;
    let names = parties.iter().map(|party| &party.plan.variant).join(" and ");
    let wins = |party: &Party| 2 * party.votes > all && (party.plan.variant == first || !first_has_voted);
    parties.into_iter().find(wins).ok_or_else(|| {
        let reason =
            format!("the variants {names} give different outputs; a `reference` would tell which is right");
        Failure::new(Status::WrongResult, reason)
    })
}

/// Runs the reference with a variant's program or, without one, the variant, and reads the outputs.
fn compute(timer: &mut Timer<impl Backend>, plan: &Rc<Plan>) -> Result<Computed, MeasureError> {
    let has_reference = !plan.reference.is_empty();
    timer.load(&if has_reference {
        Rc::new(Plan { timed: plan.reference.clone(), ..Plan::clone(plan) })
    } else {
        plan.clone()
    })?;
    timer.announce(plan, Activity::Checking);
    for output in to_compute(plan) {
        timer.backend.fill(output.memory, &Words::Run(output.range()), output.blank)?;
    }
    let mut guards = Check::of_outputs(Vec::new(), &plan.guards, 1);
    guards.wipe(&mut timer.backend, Extent::Whole)?;
    timer.announce(plan, if has_reference { Activity::RunningReference } else { Activity::Running });
    timer.backend.run(1).map_err(|error| match error {
        MeasureError::Driver(why) | MeasureError::OutOfMemory(why) if has_reference => {
            MeasureError::Driver(format!("the reference failed: {why}"))
        }
        error => error,
    })?;
    timer.announce(plan, Activity::Checking);
    guards.verify(&mut timer.backend)?;
    let read = |output: &Output| {
        let words = timer.backend.read(output.memory, &Words::Run(output.range()))?;
        match gap_in(output, &words, has_reference) {
            Some(gap) => Err(MeasureError::WrongResult(format!("{}{gap}", output.origin))),
            None => Ok(Rc::new(words)),
        }
    };
    to_compute(plan).map(read).collect()
}

fn to_compute(plan: &Plan) -> impl Iterator<Item = &Output> {
    plan.outputs.iter().filter(|output| matches!(output.expected, Expected::Computed))
}

fn cache_error(error: io::Error) -> MeasureError {
    MeasureError::Host(format!(
        "cannot keep the right outputs in a temporary file; set TMPDIR to a folder with room: {error}"
    ))
}

/// One period of a file's numbers. Bytes that only fill the last word stay as they were wiped.
fn words_of(data: &Contents, output: &Output) -> Result<Vec<u32>, MeasureError> {
    let ContentSource::File(array) = &data.values else { unreachable!("it is a file") };
    let period = if data.bytes.is_multiple_of(4) { data.bytes.min(4 * array.bytes()) } else { data.bytes };
    let mut words = vec![output.blank; period.div_ceil(4) as usize];
    Contents { bytes: period, ..data.clone() }.in_pieces(|start, piece| {
        bytemuck::cast_slice_mut(&mut words)[start as usize..][..piece.len()].copy_from_slice(piece);
        Ok::<_, MeasureError>(())
    })?;
    Ok(words)
}

/// Where a sum nearly cancels, its error stays that of a typical sum.
fn with_answers(output: &Output, words: Rc<Vec<u32>>) -> Output {
    const SAMPLES: usize = 1009;
    let elements = bytemuck::cast_slice::<u32, u8>(&words).chunks_exact(output.element.bytes());
    let stride = (elements.len() / SAMPLES) | 1;
    let sizes = elements.step_by(stride).map(|bytes| output.element.value(bytes).abs());
    let typical =
        median(&sizes.filter(|size| size.is_finite()).collect_vec()).filter(|_| output.scales_tolerance);
    let widen = |tolerance: Tolerance| Tolerance {
        absolute: tolerance.absolute + tolerance.relative * typical.unwrap_or(0.0),
        ..tolerance
    };
    let model = Rc::new(move |_| Answers { first: words.clone(), step: 0 });
    Output {
        tolerance: output.tolerance.map(widen),
        expected: Expected::Models(vec![model]),
        ..output.clone()
    }
}

fn agree(plan: &Plan, found: &Computed, answers: &Computed) -> bool {
    itertools::izip!(to_compute(plan), found, answers)
        .all(|(output, found, answers)| with_answers(output, answers.clone()).all_agree(found, answers))
}

/// Why these words cannot serve as the right output. Only a reference is believed if it leaves some out.
fn gap_in(output: &Output, words: &[u32], is_reference: bool) -> Option<String> {
    // An integer can have the bits of a wiped word by chance.
    let by_chance = if output.element.is_float() { 0 } else { 3 };
    let unwritten = words.iter().filter(|&&word| word == output.blank).count();
    let mut elements = bytemuck::cast_slice::<u32, u8>(words).chunks(output.element.bytes());
    let who = if is_reference { "the reference" } else { "the kernel" };
    if unwritten == words.len() || !elements.any(|bytes| output.element.value(bytes).is_finite()) {
        Some(format!("{who} writes no number to this output; if it reads the buffer too, give that a `fill`"))
    } else if unwritten > by_chance && !is_reference {
        Some(format!(
            "{who} leaves {unwritten} words of this output unwritten; if it should, give the buffer a `fill`"
        ))
    } else {
        None
    }
}
