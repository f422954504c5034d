//! Turns the samples of one or more rounds into a value.

use itertools::Itertools;

use super::{Batch, Clock, Failure, Status};
use crate::plan::Span;
use crate::stats::{self, Summary};
use crate::units::{Unit, percent, size};

/// A round's value is this quantile of its speeds, since interference only ever slows a launch.
const QUANTILE: f64 = 0.9;
/// Rounds whose best is this many times their worst disagree widely.
const WIDE: f64 = 1.25;
/// A loss of this share from early to late samples looks like throttling.
const DRIFT: f64 = 0.1;

/// A verified result.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// The median of the rounds' values, in the benchmark's unit. One disturbed round cannot move it.
    pub value: f64,
    /// Its 95% interval. One round gives none.
    pub interval: Option<(f64, f64)>,
    pub variant: String,
    pub clock: Clock,
    /// The value of each round.
    pub rounds: Vec<f64>,
    /// The values of all samples together.
    pub samples: Summary,
    /// What the reader should know, each with a remedy where there is one.
    pub notes: Vec<String>,
}

impl Reading {
    /// Reads rounds of one variant. It fails without any, or if only event times could tell.
    pub fn of(rounds: &[Batch], unit: Unit) -> Result<Self, Failure> {
        let nothing = || Failure::new(Status::NotRun, "no round was measured");
        let first = rounds.first().ok_or_else(nothing)?;
        let (clock, clock_problem) = Batch::common_clock(rounds);
        if let (Span::Dispatch, Some(why)) = (first.span, &clock_problem) {
            return Err(Failure::new(Status::Unsupported, format!("needs event times, and {why}")));
        }
        let speeds = rounds.iter().map(|round| round.speeds(clock)).collect_vec();
        let round_speeds = speeds.iter().filter_map(|speeds| stats::quantile(speeds, QUANTILE)).collect_vec();
        let values = round_speeds.iter().map(|&speed| unit.value(speed)).collect_vec();
        let cached = rounds.iter().find(|round| round.may_fit_cache).and_then(|round| round.working_set);
        let notes = [
            first.unlisted.as_ref().map(|extension| format!("works although {extension} is unlisted")),
            clock_problem.map(|why| format!("timed by the host clock, because {why}")),
            cached.map(|bytes| {
                format!(
                    "the memory budget allows a working set of {} only, which may fit in cache",
                    size(bytes)
                )
            }),
            rounds
                .iter()
                .any(|round| round.shared)
                .then(|| "measured in short launches, because another process was using the GPU".into()),
            unsteadiness(&speeds, &round_speeds),
        ];
        Ok(Self {
            value: stats::median(&values).ok_or_else(nothing)?,
            interval: stats::median_interval(&values),
            variant: first.choice.variant.clone(),
            clock,
            rounds: values,
            samples: Summary::of(&speeds.iter().flatten().map(|&speed| unit.value(speed)).collect_vec())
                .ok_or_else(nothing)?,
            notes: notes.into_iter().flatten().collect(),
        })
    }
}

fn unsteadiness(speeds: &[Vec<f64>], round_speeds: &[f64]) -> Option<String> {
    let best = |speeds: &[f64]| speeds.iter().copied().fold(0.0, f64::max);
    let loss = |speeds: &[f64]| {
        let third = speeds.len() / 3;
        if third < 2 { 0.0 } else { 1.0 - best(&speeds[speeds.len() - third..]) / best(&speeds[..third]) }
    };
    // Noise slows one round or another. Throttling slows every round, or each more than the last.
    let within = speeds.iter().map(|speeds| loss(speeds)).fold(f64::INFINITY, f64::min);
    let falling = round_speeds.len() >= 5 && round_speeds.is_sorted_by(|earlier, later| earlier > later);
    let drift = if falling { within.max(loss(round_speeds)) } else { within };
    if drift >= DRIFT {
        return Some(format!(
            "samples slow down by {} over time; `clgauge soak` shows whether that lasts",
            percent(drift)
        ));
    }
    let range = Summary::of(round_speeds)?;
    (range.max >= WIDE * range.min)
        .then(|| "rounds disagree widely; stop other work, or raise --rounds".into())
}
