//! The right outputs of a user's kernel, which the host cannot compute: they come from files, from
//! a reference kernel, or from what its variants agree on.
//!
//! Those that had to be computed are kept in a folder, for the workers of later rounds and of other drivers.

use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Activity, Backend, Check, Digests, Executor, Failure, MeasureError, Status, Words};
use crate::plan::{Answers, ContentSource, Contents, Expectation, Foreign, Output, Plan, Tolerance};
use crate::stats::median;
use crate::suite::Benchmark;

/// Without a reference, this many variants that agree settle the answers,
const QUORUM: usize = 3;
/// and no more than this many are heard.
const JURY: usize = 2 * QUORUM - 1;
/// If this many variants fail before one works, the kernel itself is at fault.
pub const HOPELESS: usize = 32;

/// Where a gauge keeps answers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shelf {
    /// The folder that all workers of a run share.
    pub folder: PathBuf,
    /// Tells this device and driver from the others, since each runs a reference for itself.
    pub owner: usize,
}

/// How a benchmark came by its answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Witnessed {
    /// The manifest names files with all of them.
    InFiles,
    /// They were there already.
    Earlier,
    /// This many variants gave them just now.
    By(usize),
    /// It has none yet. This variant failed in a way that may have spoilt the device's context.
    Interrupted(String, Failure),
}

/// The answers to one question, for each output.
pub(super) struct Known {
    question: u64,
    outputs: Vec<(Output, Option<Rc<Digests>>)>,
}

/// The words of each output that has no file.
type Testimony = Vec<Rc<Vec<u32>>>;

impl<B: Backend> Executor<B> {
    /// Gives the gauge a place for the answers of users' kernels.
    pub fn with_shelf(mut self, shelf: Shelf) -> Self {
        self.shelf = Some(shelf);
        self
    }

    /// Finds the answers of a user's benchmark with the help of some of its variants, unless they are known.
    pub fn consult(&mut self, benchmark: &Benchmark, witnesses: &[String]) -> Result<Witnessed, Failure> {
        let (mut parties, mut failures) = (Vec::<(Rc<Plan>, Testimony, usize)>::new(), Vec::<Failure>::new());
        for variant in witnesses {
            let heard = match benchmark.plan(variant, &self.limits) {
                Ok(plan) if unknown(&plan).next().is_none() => return Ok(Witnessed::InFiles),
                Ok(plan) if self.kept(&plan).is_ok() => return Ok(Witnessed::Earlier),
                planned => planned.map_err(MeasureError::from).and_then(|plan| Ok((self.hear(&plan)?, plan))),
            };
            match heard {
                Ok((words, plan)) if !foreign(&plan).reference.is_empty() => {
                    return self.settle(&plan, words, 1);
                }
                Ok((words, plan)) => {
                    match parties.iter_mut().find(|(_, theirs, _)| agree(&plan, &words, theirs)) {
                        Some((.., votes)) => *votes += 1,
                        None => parties.push((plan, words, 1)),
                    }
                }
                Err(fault @ (MeasureError::Driver(_) | MeasureError::OutOfMemory(_))) => {
                    return Ok(Witnessed::Interrupted(variant.clone(), fault.into()));
                }
                Err(fault) => failures.push(fault.of_own_kernel()),
            }
            let votes = parties.iter().map(|party| party.2).collect_vec();
            let failed = failures.iter().filter(|failure| failure.status.is_failure()).count();
            if votes.contains(&QUORUM) || votes.iter().sum::<usize>() == JURY || failed == HOPELESS {
                break;
            }
        }
        let all: usize = parties.iter().map(|party| party.2).sum();
        let heard_first = parties.first().is_some_and(|party| party.0.variant == witnesses[0]);
        let names = parties.iter().map(|party| &party.0.variant).join(" and ");
        // Most variants may share a mistake, so they cannot outvote the first witness.
        let is_anchored = |plan: &Plan| plan.variant == witnesses[0] || !heard_first;
        match parties.into_iter().max_by_key(|party| party.2) {
            Some((plan, words, votes)) if 2 * votes > all && is_anchored(&plan) => {
                self.settle(&plan, words, votes)
            }
            Some(_) => Err(Failure::new(
                Status::WrongResult,
                format!(
                    "the variants {names} give different outputs; a `reference` would tell which is right"
                ),
            )),
            None => Err(failures
                .into_iter()
                .min_by_key(|failure| !failure.status.is_failure())
                .expect("there is a witness")),
        }
    }

    /// The check of a plan, with the answers that it needs.
    pub(super) fn check_of(&mut self, plan: &Plan, iterations: u64) -> Result<Check, MeasureError> {
        let Some(foreign) = &plan.foreign else { return Ok(Check::new(plan, iterations)) };
        if self.known.as_ref().is_none_or(|known| known.question != foreign.question) {
            self.known = None;
            let saved = |(index, (output, _)): (usize, (&Output, _))| {
                let mut words = vec![0u32; output.words as usize];
                let mut part = fs::File::open(self.kept(plan)?.with_extension(index.to_string()))?;
                std::io::Read::read_exact(&mut part, bytemuck::cast_slice_mut(&mut words))
                    .map(|()| Rc::new(words))
            };
            let words = unknown(plan).enumerate().map(saved).try_collect().map_err(unkept)?;
            self.learn(plan, words)?;
        }
        let known = &self.known.as_ref().expect("they have been learnt").outputs;
        Ok(Check::of_foreign(known, foreign))
    }

    /// Runs the reference with a variant's program or, without one, the variant, and reads the outputs.
    fn hear(&mut self, plan: &Rc<Plan>) -> Result<Testimony, MeasureError> {
        let reference = plan.reference().map(Rc::new);
        self.announce(plan, Activity::Building);
        self.backend.load(reference.as_ref().unwrap_or(plan))?;
        self.require_local_memory()?;
        let mut check = Check::of_foreign(&[], foreign(plan));
        self.announce(plan, Activity::Checking);
        for (output, _) in unknown(plan) {
            self.backend.fill(
                output.memory,
                &Words::Run(output.offset..output.offset + output.words),
                output.blank,
            )?;
        }
        check.wipe(&mut self.backend, super::Extent::Whole)?;
        self.announce(plan, if reference.is_some() { Activity::Consulting } else { Activity::Running });
        self.backend.run(1).map_err(|fault| match fault {
            MeasureError::Driver(why) | MeasureError::OutOfMemory(why) if reference.is_some() => {
                MeasureError::Driver(format!("the reference failed: {why}"))
            }
            fault => fault,
        })?;
        self.announce(plan, Activity::Checking);
        check.verify(&mut self.backend).inspect_err(|_| self.backend.unload())?;
        let read = |(output, expectation): (&Output, &Expectation)| {
            let words =
                self.backend.read(output.memory, &Words::Run(output.offset..output.offset + output.words))?;
            let gap = gap_in(output, &words, reference.is_some());
            gap.map_or(Ok(Rc::new(words)), |gap| {
                Err(MeasureError::WrongResult(format!("{}{gap}", expectation.origin)))
            })
        };
        unknown(plan).map(read).collect()
    }

    fn settle(&mut self, plan: &Plan, words: Testimony, votes: usize) -> Result<Witnessed, Failure> {
        let [own, common] = self.labels(plan);
        for (index, words) in words.iter().enumerate() {
            self.announce(plan, Activity::Checking);
            fs::write(own.with_extension(index.to_string()), bytemuck::cast_slice(words)).map_err(unkept)?;
        }
        // A label says that all parts are whole, and whose they are.
        let owner = self.shelf().owner.to_string();
        for label in [own, common].iter().filter(|label| !label.exists()) {
            fs::write(label, &owner).map_err(unkept)?;
        }
        self.learn(plan, words)?;
        Ok(Witnessed::By(votes))
    }

    fn learn(&mut self, plan: &Plan, computed: Testimony) -> Result<(), MeasureError> {
        let (mut computed, mut outputs) = (computed.into_iter(), Vec::new());
        for (output, expectation) in plan.outputs.iter().zip(&foreign(plan).expected) {
            let words = match &expectation.file {
                Some(data) => Rc::new(words_of(data, output)?),
                None => computed.next().expect("each output without a file has been computed"),
            };
            let digests = Digests::of(output, &words).map(Rc::new);
            outputs.push((answered(output, expectation, words), digests));
        }
        self.known = Some(Known { question: foreign(plan).question, outputs });
        Ok(())
    }

    fn shelf(&self) -> &Shelf {
        self.shelf.as_ref().expect("users' kernels run in workers")
    }

    /// The files that tell of this driver's answers, and of the first that any driver gave.
    fn labels(&self, plan: &Plan) -> [PathBuf; 2] {
        [self.shelf().owner.to_string(), "any".into()].map(|owner| self.label(plan, &owner))
    }

    fn label(&self, plan: &Plan, owner: &str) -> PathBuf {
        self.shelf().folder.join(format!("{:x}-{owner}", foreign(plan).question))
    }

    /// Where the answers are that a plan is held to. With a reference, only this driver's count.
    fn kept(&self, plan: &Plan) -> std::io::Result<PathBuf> {
        let [own, common] = self.labels(plan);
        let owner = fs::read_to_string(if foreign(plan).reference.is_empty() { common } else { own })?;
        Ok(self.label(plan, &owner))
    }
}

fn foreign(plan: &Plan) -> &Foreign {
    plan.foreign.as_ref().expect("it is a user's plan")
}

fn unknown(plan: &Plan) -> impl Iterator<Item = (&Output, &Expectation)> {
    plan.outputs.iter().zip(&foreign(plan).expected).filter(|(_, expectation)| expectation.file.is_none())
}

fn unkept(error: std::io::Error) -> MeasureError {
    MeasureError::Host(format!(
        "cannot keep the right outputs in a temporary file; set TMPDIR to a folder with room: {error}"
    ))
}

/// One period of a file's numbers. Bytes that only fill the last word stay as they were wiped.
fn words_of(data: &Contents, output: &Output) -> Result<Vec<u32>, MeasureError> {
    let ContentSource::File(array) = &data.values else { unreachable!("answers come from a file") };
    let period = if data.bytes.is_multiple_of(4) { data.bytes.min(4 * array.bytes()) } else { data.bytes };
    let mut words = vec![output.blank; period.div_ceil(4) as usize];
    Contents { bytes: period, ..data.clone() }.in_pieces(|start, piece| {
        bytemuck::cast_slice_mut(&mut words)[start as usize..][..piece.len()].copy_from_slice(piece);
        Ok::<_, MeasureError>(())
    })?;
    Ok(words)
}

/// The output with these answers. Where a sum nearly cancels, its error stays that of a typical sum.
fn answered(output: &Output, expectation: &Expectation, words: Rc<Vec<u32>>) -> Output {
    const SAMPLES: usize = 1009;
    let elements = bytemuck::cast_slice::<u32, u8>(&words).chunks_exact(output.element.bytes());
    let stride = (elements.len() / SAMPLES) | 1;
    let sizes = elements.step_by(stride).map(|bytes| output.element.value(bytes).abs());
    let typical =
        median(&sizes.filter(|size| size.is_finite()).collect_vec()).filter(|_| expectation.is_scaled);
    let widen = |tolerance: Tolerance| Tolerance {
        absolute: tolerance.absolute + tolerance.relative * typical.unwrap_or(0.0),
        ..tolerance
    };
    let model = Rc::new(move |_| Answers { first: words.clone(), step: 0 });
    Output { tolerance: output.tolerance.map(widen), models: vec![model], ..output.clone() }
}

fn agree(plan: &Plan, found: &Testimony, answers: &Testimony) -> bool {
    itertools::izip!(unknown(plan), found, answers).all(|((output, expectation), found, answers)| {
        answered(output, expectation, answers.clone()).all_agree(found, answers)
    })
}

/// Why these words cannot serve as answers. Only a reference is believed if it leaves some out.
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
