//! Finds a benchmark's fastest variant from pilot samples, which are never reported as results.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::executor::Effort;
use super::sampling::StoppingRule;
use super::{Backend, Batch, Choice, Executor, Failure, MeasureError, Status};
use crate::suite::Benchmark;

/// Variants within this share of the leader are tried again, since one pilot can be unlucky.
const CONTENDER: f64 = 0.6;
const FINALISTS: usize = 3;

/// What is known before a search.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hint {
    /// The variant to try first.
    pub first: Option<String>,
    /// Whether to look no further if that one works.
    pub trusted: bool,
    /// Variants to leave out, unless there are no others.
    pub avoid: Vec<String>,
}

/// How one variant did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// The variant.
    pub variant: String,
    /// Its pilot samples, or why it has none.
    pub outcome: Result<Batch, Failure>,
}

impl Trial {
    /// The speed of its fastest pilot, or 0 if it failed.
    pub fn speed(&self) -> f64 {
        self.outcome.as_ref().map_or(0.0, Batch::best_speed)
    }
}

/// The result of a search.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Search {
    /// The winner, or why there is none.
    pub choice: Result<Choice, Failure>,
    /// Every variant that was tried.
    pub trials: Vec<Trial>,
}

impl<B: Backend> Executor<B> {
    /// Calibrates and verifies each variant, and picks the fastest.
    pub fn search(&mut self, benchmark: &Benchmark, hint: &Hint) -> Search {
        let (avoided, others): (Vec<_>, Vec<_>) = match benchmark.variants(&self.limits) {
            Ok(variants) => variants.into_iter().partition(|variant| hint.avoid.contains(variant)),
            Err(unsupported) => {
                return Search { choice: Err(MeasureError::from(unsupported).into()), trials: Vec::new() };
            }
        };
        let is_first = |variant: &String| hint.first.as_ref() == Some(variant);
        let mut trials = Vec::new();
        let variants = if others.is_empty() { avoided } else { others };
        for variant in variants.into_iter().sorted_by_key(|variant| !is_first(variant)) {
            let trial = self.trial(benchmark, &variant);
            let settled = hint.trusted && is_first(&variant) && trial.outcome.is_ok();
            trials.push(trial);
            if settled {
                break;
            }
        }
        self.conclude(benchmark, trials)
    }

    /// Calibrates and verifies one variant, and takes its first pilots.
    pub fn trial(&mut self, benchmark: &Benchmark, variant: &str) -> Trial {
        let outcome = self.batch(
            benchmark,
            &Choice::first_try(variant),
            Effort::Calibrated,
            StoppingRule::FIRST_PILOTS,
        );
        // A user's kernel that is wrong may have written anywhere.
        if benchmark.user.is_some()
            && outcome.as_ref().is_err_and(|failure| failure.status == Status::WrongResult)
        {
            self.backend.unload();
        }
        Trial { variant: variant.to_owned(), outcome }
    }

    /// Tries the leaders of some trials again, and picks the fastest.
    pub fn conclude(&mut self, benchmark: &Benchmark, mut trials: Vec<Trial>) -> Search {
        for _ in 0..self.policy.final_passes {
            let finalists = finalists(&trials);
            self.try_again(benchmark, &mut trials, &finalists);
        }
        Search::of(trials)
    }

    /// Gives some variants of a finished search more pilots, and picks the fastest again.
    pub fn reconsider(
        &mut self,
        benchmark: &Benchmark,
        mut trials: Vec<Trial>,
        variants: &[String],
    ) -> Search {
        let indices = trials.iter().positions(|trial| variants.contains(&trial.variant)).collect_vec();
        self.try_again(benchmark, &mut trials, &indices);
        // A search of a user's kernel may have run out of time before it came to them.
        for variant in variants.iter().filter(|_| benchmark.user.is_some()) {
            if trials.iter().all(|trial| trial.variant != *variant) {
                trials.push(self.trial(benchmark, variant));
            }
        }
        Search::of(trials)
    }

    /// Taking turns keeps a slow moment of the machine from falling on one variant alone.
    fn try_again(&mut self, benchmark: &Benchmark, trials: &mut [Trial], indices: &[usize]) {
        for &index in indices {
            let outcome = &mut trials[index].outcome;
            *outcome = outcome.clone().and_then(|earlier| {
                let mut batch =
                    self.batch(benchmark, &earlier.choice, Effort::Chosen, StoppingRule::FURTHER_PILOTS)?;
                if batch.choice == earlier.choice {
                    batch.timings.splice(0..0, earlier.timings);
                }
                Ok(batch)
            });
        }
    }
}

impl Search {
    pub fn of(trials: Vec<Trial>) -> Self {
        let failures = || trials.iter().filter_map(|trial| trial.outcome.as_ref().err());
        // The variant that another process got in the way of may be the fastest.
        let busy = failures().find(|failure| failure.status == Status::Busy);
        let gravest = failures().min_by_key(|failure| !failure.status.is_failure());
        let choice = match (ranked(&trials).next(), busy) {
            (Some((_, winner)), None) => Ok(winner.choice.clone()),
            _ => Err(busy.or(gravest).expect("without a winner, some variant has failed").clone()),
        };
        Self { choice, trials }
    }
}

/// The variants that worked, with their places, fastest first. One that had to shrink into the
/// cache has an unfair advantage, and comes last.
fn ranked(trials: &[Trial]) -> impl Iterator<Item = (usize, &Batch)> {
    let worked =
        trials.iter().enumerate().filter_map(|(index, trial)| Some((index, trial.outcome.as_ref().ok()?)));
    worked.sorted_by(|(_, a), (_, b)| {
        a.may_fit_cache.cmp(&b.may_fit_cache).then(b.best_speed().total_cmp(&a.best_speed()))
    })
}

fn finalists(trials: &[Trial]) -> Vec<usize> {
    let leaders =
        ranked(trials).take(FINALISTS).map(|(index, batch)| (index, batch.best_speed())).collect_vec();
    let close = leaders
        .iter()
        .filter(|(_, speed)| *speed >= CONTENDER * leaders[0].1)
        .map(|&(index, _)| index)
        .collect_vec();
    if close.len() > 1 { close } else { Vec::new() }
}
