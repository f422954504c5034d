//! Checks a sample's output against the host's answers.

use itertools::Itertools;

use super::{Backend, Fault};
use crate::plan::{Output, Plan, Probe};

/// The check of one plan at one effort. It computes the answers once, and only when needed.
pub struct Check<'a> {
    outputs: Vec<Expected<'a>>,
    effort: u64,
}

struct Expected<'a> {
    output: &'a Output,
    probes: Vec<Probe>,
    /// The answers of the models that have been tried so far.
    answers: Vec<Vec<u32>>,
}

impl<'a> Check<'a> {
    /// The check for samples of `plan` with this effort.
    pub fn new(plan: &'a Plan, effort: u64) -> Self {
        let expected = |output: &'a Output| Expected { output, probes: output.probes(), answers: Vec::new() };
        Self { outputs: plan.outputs.iter().map(expected).collect(), effort }
    }

    /// Wipes what an earlier launch left, so that it cannot vouch for the next one.
    pub fn clear(&self, backend: &mut impl Backend) -> Result<(), Fault> {
        self.outputs.iter().flat_map(|expected| &expected.probes).try_for_each(|&probe| backend.clear(probe))
    }

    /// Reads the outputs, and fails unless they are right.
    pub fn verify(&mut self, backend: &mut impl Backend) -> Result<(), Fault> {
        self.outputs.iter_mut().try_for_each(|expected| {
            let found: Vec<Vec<u32>> =
                expected.probes.iter().map(|&probe| backend.read(probe)).try_collect()?;
            expected.compare(&found.concat(), self.effort)
        })
    }
}

impl Expected<'_> {
    fn indices(&self) -> impl Iterator<Item = u64> {
        self.probes.iter().flat_map(|probe| probe.indices()).map(|index| index - self.output.offset)
    }

    fn compare(&mut self, found: &[u32], effort: u64) -> Result<(), Fault> {
        let output = self.output;
        let wrong = |answers: &[u32]| {
            (0..found.len()).filter(|&place| !output.agrees(found[place], answers[place])).collect_vec()
        };
        for (tried, model) in output.models.iter().enumerate() {
            if tried == self.answers.len() {
                self.answers.push(self.indices().map(model(effort)).collect());
            }
            if wrong(&self.answers[tried]).is_empty() {
                return Ok(());
            }
        }
        let nearest =
            self.answers.iter().min_by_key(|answers| wrong(answers).len()).expect("an output has a model");
        let wrong = wrong(nearest);
        Err(Fault::WrongResult(format!(
            "{} of {} checked words are wrong; word {} is {:#x}, not {:#x}",
            wrong.len(),
            found.len(),
            self.indices().nth(wrong[0]).unwrap_or_default(),
            found[wrong[0]],
            nearest[wrong[0]],
        )))
    }
}
