//! The interval on a ratio, by what differs between the two sides.
//!
//! Everything here is a logarithm of speed, so a positive difference means that NEW is better.

use std::collections::BTreeMap;

use itertools::Itertools;
use strum::Display;

use super::Options;
use crate::analysis::{Group, Observation};
use crate::results::Round;
use crate::stats::{Estimate, mean};

/// With no more runners than this, Student's t alone is too wide to show even a halved speed.
const FEW_RUNNERS: usize = 5;

/// What differs between the sides.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Hash)]
#[strum(serialize_all = "kebab-case")]
pub enum Design {
    /// Only the driver, within one run.
    PairedRounds,
    /// Two runs on one runner.
    TwoRuns,
    /// Several runners, each of which ran both sides.
    PairedRunners,
    /// Several runners a side.
    Runners,
    /// A side has one runner, and the other side others.
    LoneRunner,
    /// The hardware.
    OtherHardware,
}

/// The bounds of a difference.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub low: f64,
    pub high: f64,
    /// The part of their margin that no further rounds would remove.
    pub allowance: f64,
}

impl Design {
    pub(super) fn of(base: &Group, new: &Group) -> Self {
        let (base_runners, new_runners) = (base.runners(), new.runners());
        match (base_runners == new_runners, base_runners.len().min(new_runners.len())) {
            _ if base.identity().hardware != new.identity().hardware => Self::OtherHardware,
            (true, 1) if base.runs() == new.runs() => Self::PairedRounds,
            (true, 1) => Self::TwoRuns,
            (true, _) => Self::PairedRunners,
            (false, 1) => Self::LoneRunner,
            (false, _) => Self::Runners,
        }
    }

    /// The method, and why it is the right one.
    pub fn method(self) -> &'static str {
        match self {
            Self::PairedRounds => "paired t over rounds, because both drivers took turns in one run",
            Self::TwoRuns => {
                "Welch t over rounds plus an allowance for drift, because these are separate runs on one runner"
            }
            Self::PairedRunners => "paired t over runners, because each runner ran both sides",
            Self::Runners => "Welch t over runners, because each side has several runners of its own",
            Self::LoneRunner => {
                "Welch t over rounds plus an allowance for runners, because one runner cannot show how runners differ"
            }
            Self::OtherHardware => "ratios only, because the hardware differs",
        }
    }

    /// The bounds on the difference between two sides, if they have enough rounds for any.
    pub(super) fn bounds(
        self,
        base: &[Observation],
        new: &[Observation],
        alpha: f64,
        options: &Options,
    ) -> Option<Bounds> {
        let typical = base.first()?.measured()?;
        let [drift, runner] =
            [options.drift, options.runner].map(|allowance| allowance.for_row(base[0].record, typical));
        let over_rounds = |allowance| widened(base, new, allowance, alpha);
        match self {
            Self::PairedRounds => paired_rounds(base, new, alpha).or_else(|| over_rounds(drift)),
            Self::TwoRuns => over_rounds(drift),
            Self::PairedRunners => paired_runners(base, new, drift, alpha).or_else(|| over_rounds(runner)),
            Self::Runners => runners(base, new, runner, alpha).or_else(|| over_rounds(runner)),
            Self::LoneRunner => over_rounds(runner),
            Self::OtherHardware => None,
        }
    }
}

impl Bounds {
    fn of(estimate: Estimate, allowance: f64, alpha: f64) -> Self {
        let margin = estimate.margin(alpha) + allowance;
        Self { low: estimate.centre - margin, high: estimate.centre + margin, allowance }
    }

    /// Stretches the bounds to hold a range.
    pub fn around(self, low: f64, high: f64) -> Self {
        Self { low: self.low.min(low), high: self.high.max(high), ..self }
    }

    /// Cuts them back to a range that the difference is known to lie in.
    fn within(self, range: Option<(f64, f64)>) -> Self {
        range.map_or(self, |(low, high)| Self { low: self.low.max(low), high: self.high.min(high), ..self })
    }
}

/// The level of a side whose observations all have values. Every runner counts once.
pub fn level(side: &[Observation]) -> Option<f64> {
    mean(by_runner(side).values().map(|runner| mean_log_speed(runner)))
}

fn rounds<'a>(side: &[Observation<'a>]) -> impl Iterator<Item = (Observation<'a>, &'a Round)> {
    side.iter().flat_map(|&seen| {
        seen.measured().into_iter().flat_map(|measured| &measured.rounds).map(move |round| (seen, round))
    })
}

fn log_speed((seen, round): (Observation, &Round)) -> f64 {
    seen.row.unit.speed(round.value).ln()
}

fn mean_log_speed(runner: &[Observation]) -> f64 {
    mean(runner.iter().filter_map(|seen| Some(seen.row.unit.speed(seen.measured()?.value).ln())))
        .expect("it has a value")
}

fn by_runner<'a>(side: &[Observation<'a>]) -> BTreeMap<(&'a str, &'a str), Vec<Observation<'a>>> {
    side.iter().copied().into_group_map_by(|seen| seen.record.origin.runner_key()).into_iter().collect()
}

fn paired_rounds<'a>(base: &[Observation<'a>], new: &[Observation<'a>], alpha: f64) -> Option<Bounds> {
    let key = |(seen, round): (Observation<'a>, &Round)| {
        (&seen.record.origin.run, seen.record.identity.ordinal, round.number)
    };
    let base: BTreeMap<_, _> = rounds(base).map(|round| (key(round), log_speed(round))).collect();
    let differences =
        rounds(new).filter_map(|round| Some(log_speed(round) - base.get(&key(round))?)).collect_vec();
    Some(Bounds::of(Estimate::of_mean(&differences)?, 0.0, alpha))
}

/// Welch's interval over rounds, widened by the allowance or by the control's drift if that is more.
fn widened(base: &[Observation], new: &[Observation], allowance: f64, alpha: f64) -> Option<Bounds> {
    let control = |side| mean(rounds(side).filter_map(|(_, round)| round.control).map(f64::ln));
    let allowance =
        control(base).zip(control(new)).map_or(0.0, |(base, new)| (new - base).abs()).max(allowance);
    let logs = |side| rounds(side).map(log_speed).collect_vec();
    Some(Bounds::of(Estimate::of_difference(&logs(base), &logs(new))?, allowance, alpha))
}

fn paired_runners(base: &[Observation], new: &[Observation], drift: f64, alpha: f64) -> Option<Bounds> {
    let (base, new) = (by_runner(base), by_runner(new));
    let both = base.iter().filter_map(|(runner, base)| Some((base, new.get(runner)?))).collect_vec();
    let differences = both.iter().map(|(base, new)| mean_log_speed(new) - mean_log_speed(base)).collect_vec();
    // What holds on every runner by itself holds for all of them.
    let alone = |&(base, new): &(&Vec<_>, &Vec<_>)| {
        paired_rounds(base, new, alpha).or_else(|| widened(base, new, drift, alpha))
    };
    let hull = || both.iter().map(alone).reduce(|a, b| a.zip(b).map(|(a, b)| a.around(b.low, b.high)))?;
    let hull = (both.len() <= FEW_RUNNERS).then(hull).flatten().map(|hull| (hull.low, hull.high));
    Some(Bounds::of(Estimate::of_mean(&differences)?, 0.0, alpha).within(hull))
}

fn runners(base: &[Observation], new: &[Observation], allowance: f64, alpha: f64) -> Option<Bounds> {
    let [base, new] =
        [base, new].map(|side| by_runner(side).values().map(|runner| mean_log_speed(runner)).collect_vec());
    let extremes = |means: &[f64]| means.iter().copied().minmax().into_option();
    let ((base_least, base_most), (new_least, new_most)) = (extremes(&base)?, extremes(&new)?);
    // What holds for every pair of runners, with the allowance, holds for all of them.
    let hull = (new_least - base_most - allowance, new_most - base_least + allowance);
    Some(
        Bounds::of(Estimate::of_difference(&base, &new)?, 0.0, alpha)
            .within((base.len().min(new.len()) <= FEW_RUNNERS).then_some(hull)),
    )
}
