//! The difference in speed between two sides, and how far it can be trusted.
//!
//! Speeds are logarithms here. A difference is therefore a ratio, and positive where NEW is better.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::method::{Interval, Method, Samples};
use super::{Design, Options};
use crate::analysis::{Observation, RunnerKey};
use crate::results::Round;
use crate::stats::{Estimate, mean, trimmed};

/// With no more runners than this, Student's t alone is too wide to show even a halved speed.
const FEW_RUNNERS: usize = 5;
/// A run that adds rounds to open rows first looks at them after this many.
const FIRST_LOOK: usize = 5;

/// How far a difference may be off, either way, for reasons that no further rounds would remove.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystematicError {
    /// How much of a loss the machine may have caused.
    pub loss: f64,
    pub gain: f64,
}

/// One benchmark's values on both sides. Every observation has a value, and no side is empty.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub base: &'a [Observation<'a>],
    pub new: &'a [Observation<'a>],
    pub design: Design,
    pub options: &'a Options,
}

impl<'a> Evidence<'a> {
    /// The best guess at the difference.
    pub fn difference(self) -> f64 {
        let paired = match self.design {
            Design::PairedRunners => {
                mean(self.on_each_runner().iter().map(|runner| self.of(runner).difference()))
            }
            Design::PairedRounds => {
                let differences = self.round_by_round();
                Estimate::of_trimmed_mean(&differences).map(|trimmed| trimmed.centre).or(mean(differences))
            }
            _ => None,
        };
        paired.unwrap_or_else(|| level(self.new) - level(self.base))
    }

    /// The interval around it, unless there are too few rounds.
    pub fn interval(self, method: Method) -> Option<Interval> {
        let interval = match self.design {
            Design::PairedRounds => self.over_paired_rounds(method),
            Design::TwoRuns | Design::LoneRunner => self.over_separate_rounds(method),
            Design::PairedRunners => self.over_paired_runners(method),
            Design::Runners => self.over_separate_runners(method),
            Design::OtherHardware => None,
        };
        // The guess and the interval come from different averages, so one can miss the other.
        let difference = self.difference();
        Some(interval?.or(Interval { low: difference, high: difference }))
    }

    /// The allowance for this design, and the control's movement in its own direction.
    pub fn systematic_error(self) -> SystematicError {
        let (typical, Options { drift, runner, .. }) = (self.base[0], self.options);
        let [drift, runner] = [drift, runner]
            .map(|allowance| allowance.for_row(typical.record, typical.measured().expect("it has a value")));
        let allowance = match self.design {
            Design::PairedRounds | Design::PairedRunners if !self.round_by_round().is_empty() => {
                return SystematicError::default();
            }
            // Runs on two runners are separate runs too.
            Design::Runners | Design::LoneRunner => drift + runner,
            _ => drift,
        };
        let mut revisions =
            self.base.iter().chain(self.new).map(|observation| observation.record.origin.control_revision);
        let is_one_control = revisions.all_equal();
        let (loss, gain) = match (control_range(self.base), control_range(self.new)) {
            (Some(base), Some(new)) if is_one_control => (base.high - new.low, new.high - base.low),
            _ => (0.0, 0.0),
        };
        SystematicError { loss: allowance + loss.max(0.0), gain: allowance + gain.max(0.0) }
    }

    /// The rounds of the side that has fewer.
    pub fn rounds(self) -> usize {
        rounds(self.base).count().min(rounds(self.new).count())
    }

    pub fn slowest_in_base(self) -> f64 {
        rounds(self.base).map(speed).fold(f64::INFINITY, f64::min)
    }

    /// The difference in each round in which the sides took turns.
    fn round_by_round(self) -> Vec<f64> {
        let turn = |(observation, round): (Observation<'a>, &Round)| {
            (&observation.record.origin.run, observation.record.identity.ordinal, round.number)
        };
        let base: BTreeMap<_, _> = rounds(self.base).map(|round| (turn(round), speed(round))).collect();
        rounds(self.new).filter_map(|round| Some(speed(round) - base.get(&turn(round))?)).collect()
    }

    fn over_paired_rounds(self, method: Method) -> Option<Interval> {
        let (differences, base) = (self.round_by_round(), rounds(self.base).map(speed).collect_vec());
        let adaptive = self.new.iter().any(|observation| observation.record.origin.adaptive);
        let risk = if adaptive { method.risk * share_of_look(differences.len()) } else { method.risk };
        Method { risk, ..method }.interval(Samples::Paired { differences: &differences, base: &base })
    }

    fn over_separate_rounds(self, method: Method) -> Option<Interval> {
        let [base, new] = [self.base, self.new].map(|side| rounds(side).map(speed).collect_vec());
        let Interval { low, high } = method.interval(Samples::Separate { base: &base, new: &new })?;
        let systematic_error = self.systematic_error();
        Some(Interval { low: low - systematic_error.gain, high: high + systematic_error.loss })
    }

    fn over_paired_runners(self, method: Method) -> Option<Interval> {
        let runners = self.on_each_runner();
        let each = runners.iter().map(|runner| self.of(runner)).collect_vec();
        let (differences, base): (Vec<_>, Vec<_>) =
            each.iter().map(|runner| (runner.difference(), level(runner.base))).unzip();
        let samples = Samples::Paired { differences: &differences, base: &base };
        over_runners(method, samples, (each.len() <= FEW_RUNNERS).then_some(each))
    }

    fn over_separate_runners(self, method: Method) -> Option<Interval> {
        let (base, new) = (slowest_first(self.base), slowest_first(self.new));
        let levels = [&base, &new].map(|side| side.iter().map(|runner| level(runner)).collect_vec());
        // Each runner of NEW meets the two of BASE that speak most against a change.
        let pairs = [base.first()?, base.last()?].into_iter().cartesian_product(&new);
        let each = pairs.map(|(base, new)| Evidence { base, new, design: Design::LoneRunner, ..self });
        let each = (base.len().min(new.len()) <= FEW_RUNNERS).then(|| each.collect());
        over_runners(method, Samples::Separate { base: &levels[0], new: &levels[1] }, each)
    }

    /// If NEW has several runners, the two sides for each: with its own BASE, or else with the slowest.
    pub fn runner_by_runner(self) -> Vec<[Vec<Observation<'a>>; 2]> {
        match self.design {
            _ if self.new.iter().map(|observation| observation.runner()).all_equal() => Vec::new(),
            Design::PairedRunners => self.on_each_runner(),
            _ => {
                let slowest = slowest_first(self.base).swap_remove(0);
                by_runner(self.new).into_values().map(|new| [slowest.clone(), new]).collect()
            }
        }
    }

    /// The two sides on each runner that has values for both.
    fn on_each_runner(self) -> Vec<[Vec<Observation<'a>>; 2]> {
        let mut new = by_runner(self.new);
        by_runner(self.base)
            .into_iter()
            .filter_map(|(runner, base)| Some([base, new.remove(&runner)?]))
            .collect()
    }

    pub fn of<'b>(self, [base, new]: &'b [Vec<Observation<'a>>; 2]) -> Evidence<'b>
    where
        'a: 'b,
    {
        let [base_runs, new_runs] =
            [base, new].map(|side| side.iter().map(|observation| &observation.record.origin.run));
        let design = if base_runs.eq(new_runs) { Design::PairedRounds } else { Design::TwoRuns };
        Evidence { base, new, design, options: self.options }
    }
}

/// The interval over the runners' `samples`. What holds on `each` runner by itself narrows it.
fn over_runners(method: Method, samples: Samples, each: Option<Vec<Evidence>>) -> Option<Interval> {
    // A loss on one runner is no accident like a wild round, so the low end leaves no runner out.
    let together = method.half(samples, false).zip(method.interval(samples));
    let together = together.map(|(of_all, robust)| Interval { low: of_all.low, ..robust });
    let each: Option<Vec<_>> = each.into_iter().flatten().map(|runner| runner.interval(method)).collect();
    together.into_iter().chain(each.into_iter().flatten().reduce(Interval::or)).reduce(Interval::and)
}

fn slowest_first<'a>(side: &[Observation<'a>]) -> Vec<Vec<Observation<'a>>> {
    by_runner(side).into_values().sorted_by(|a, b| level(a).total_cmp(&level(b))).collect()
}

/// A run that stops a row once it is settled has a new chance to be wrong after every round. So each
/// look gets a share of the risk, and the shares of all looks that could ever be made add up to 1.
fn share_of_look(rounds: usize) -> f64 {
    let rounds = rounds.max(FIRST_LOOK) as f64;
    (FIRST_LOOK - 1) as f64 / (rounds * (rounds - 1.0))
}

/// The speeds between which the control moved. A machine may have two speeds, and the control need
/// not meet them as often as the row does, so an average would not do. Wild values are left out.
fn control_range(side: &[Observation]) -> Option<Interval> {
    let speeds = rounds(side).filter_map(|(_, round)| round.control).map(f64::ln).collect_vec();
    let usual = trimmed(&speeds);
    Some(Interval { low: *usual.first()?, high: *usual.last()? })
}

/// The speed of a side that has values. Every runner counts once.
pub fn level(side: &[Observation]) -> f64 {
    let runners =
        by_runner(side).into_values().filter_map(|runs| mean(runs.iter().filter_map(|run| run.log_speed())));
    mean(runners).expect("it has a value")
}

fn rounds<'a>(side: &[Observation<'a>]) -> impl Iterator<Item = (Observation<'a>, &'a Round)> {
    side.iter()
        .flat_map(|&observation| observation.row.rounds().iter().map(move |round| (observation, round)))
}

fn speed((observation, round): (Observation, &Round)) -> f64 {
    observation.row.unit.speed(round.value).ln()
}

pub fn by_runner<'a>(side: &[Observation<'a>]) -> BTreeMap<RunnerKey<'a>, Vec<Observation<'a>>> {
    side.iter().copied().into_group_map_by(|observation| observation.runner()).into_iter().collect()
}
