//! The right outputs of a plan, where the host cannot compute them: they come from files, from a
//! reference kernel, or from a majority vote among the variants.

use std::rc::Rc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::timer::Timer;
use super::verify::{Check, Extent, Resolved};
use super::{
    Activity, Backend, Comparison, Computed, Failure, MeasureError, OutputCache, Status, Words, evidence,
};
use crate::plan::{ContentSource, Contents, Expected, Output, Plan};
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

/// Variants whose outputs agree.
struct Party {
    /// That of the first of them.
    plan: Rc<Plan>,
    outputs: Computed,
    votes: usize,
    /// Why the outputs would prove too little.
    objection: Option<String>,
}

impl Party {
    fn agrees_with(&self, other: &Self) -> bool {
        itertools::izip!(self.plan.computed_outputs(), &self.outputs, &other.outputs)
            .all(|(output, answers, found)| Comparison::new(output.clone(), answers.clone()).accepts(found))
    }
}

pub struct ExpectedOutputs {
    cache: OutputCache,
    /// The outputs that were last used, and the [`Plan::inputs_id`] that they belong to.
    outputs: Vec<Rc<Resolved>>,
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
                Ok(plan) if plan.computed_outputs().next().is_none() => return Ok(Provenance::Host),
                Ok(plan) => plan,
                Err(error) => {
                    failures.push(MeasureError::from(error).into());
                    continue;
                }
            };
            let has_reference = !plan.reference.is_empty();
            if self.cache.source_of(&plan).is_some() {
                return Ok(if has_reference { Provenance::CachedReference } else { Provenance::CachedVote });
            }
            match compute(timer, &plan).map_err(|error| error.failure_of(&plan)) {
                Ok(only) if has_reference => return self.keep(timer, only).map(|()| Provenance::Reference),
                Ok(voter) => match parties.iter_mut().find(|party| party.agrees_with(&voter)) {
                    Some(party) => {
                        party.votes += 1;
                        party.objection = voter.objection.and(party.objection.take());
                    }
                    None => parties.push(voter),
                },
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
        let plan = parties[0].plan.clone();
        match majority(parties, &voters[0]) {
            Ok(winner @ Party { votes, .. }) => self.keep(timer, winner).map(|()| Provenance::Vote(votes)),
            // Another driver's outputs tell which of the variants are right.
            Err(_) if self.cache.adopt_first(&plan) => Ok(Provenance::CachedVote),
            Err(failure) => Err(failure),
        }
    }

    /// The check of a plan whose outputs have been found.
    pub fn check_of(&mut self, plan: &Plan, iterations: u64) -> Result<Check, MeasureError> {
        if plan.outputs.iter().all(|output| matches!(output.expected, Expected::Models(_))) {
            return Ok(Check::new(plan, iterations));
        }
        if self.inputs_id != Some(plan.inputs_id) {
            (self.outputs, self.inputs_id) = (Vec::new(), None);
            self.resolve(plan, self.cache.read(plan)?)?;
        }
        Ok(Check::of_outputs(self.outputs.clone(), &plan.guards, iterations))
    }

    fn keep(&mut self, timer: &mut Timer<impl Backend>, party: Party) -> Result<(), Failure> {
        let Party { plan, outputs, objection, .. } = party;
        if let Some(objection) = objection {
            return Err(Failure::new(Status::WrongResult, objection));
        }
        timer.announce(&plan, Activity::Checking);
        self.cache.write(&plan, &outputs)?;
        Ok(self.resolve(&plan, outputs)?)
    }

    /// Gives each output of a plan its words.
    fn resolve(&mut self, plan: &Plan, computed: Computed) -> Result<(), MeasureError> {
        let mut computed = computed.into_iter();
        let resolved = |output: &Output| {
            let words = match &output.expected {
                Expected::Models(_) => return Ok(Resolved::of_models(output)),
                Expected::File(data) => Rc::new(words_of(data, output)?),
                Expected::Computed => computed.next().expect("each has been computed"),
            };
            match evidence::mostly_missing(output, &words) {
                Some(objection) => Err(MeasureError::WrongResult(objection)),
                None => Ok(Resolved::of_words(output, words)),
            }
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
fn compute(timer: &mut Timer<impl Backend>, plan: &Rc<Plan>) -> Result<Party, MeasureError> {
    let has_reference = !plan.reference.is_empty();
    timer.load(&if has_reference {
        Rc::new(Plan { timed: plan.reference.clone(), ..Plan::clone(plan) })
    } else {
        plan.clone()
    })?;
    timer.announce(plan, Activity::Checking);
    for output in plan.computed_outputs() {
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
    let (mut outputs, mut objection) = (Computed::new(), None);
    for output in plan.computed_outputs() {
        let words = timer.backend.read(output.memory, &Words::Run(output.range()))?;
        if !has_reference {
            evidence::require_all_written(output, &words)?;
        }
        objection = objection.or(evidence::objection_to(&mut timer.backend, plan, output, &words)?);
        outputs.push(Rc::new(words));
    }
    // A reference has no use for the variant's scratch buffers, so only the variant tells them from inputs.
    if has_reference && !plan.unfilled.is_empty() {
        timer.load(plan)?;
        timer.run(plan, 1)?;
        timer.announce(plan, Activity::Checking);
    }
    let objection = evidence::unfilled_input(&mut timer.backend, plan)?.or(objection);
    Ok(Party { plan: plan.clone(), outputs, votes: 1, objection })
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
