//! The verdict on a row's speed, from its interval.

use super::interval::{Evidence, level};
use super::method::{Interval, Method, Statistic};
use super::{Design, RowComparison, Uncertainty, Verdict};
use crate::stats::ALPHA;

/// An interval whose ends are further apart than this factor says nothing.
const WIDEST: f64 = 1e4;
/// A fall to this ratio is large: left open and unexplained, it keeps the gate from passing.
const LARGE_DROP: f64 = 0.8;
/// Nobody is advised to measure more rounds than this.
const MOST_ROUNDS: f64 = 200.0;

const TOO_FEW_ROUNDS: &str =
    "there are too few rounds for an interval; measure with more, and without --quick";

/// The differences that do not matter, as logarithms.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    pub threshold: f64,
    /// The lowest difference that passes: the threshold's, or that of an accepted regression.
    pub floor: f64,
}

/// Gives one of `tests` rows its verdict.
///
/// Among many rows, chance alone would make one look changed, so a change has to show in a `strict`
/// interval that holds for all rows at once (Bonferroni's correction). `equivalent` needs no such care: to
/// say it wrongly, a slow row's `own` interval has to be wrong, however many others there are.
pub fn judge(row: RowComparison, evidence: Evidence, thresholds: Thresholds, tests: usize) -> RowComparison {
    let Thresholds { threshold, floor } = thresholds;
    let open = if is_large_drop(evidence, thresholds) { Uncertainty::LargeDrop } else { Uncertainty::Open };
    let row = RowComparison { verdict: Verdict::Inconclusive, ..row };
    let without_interval = |row| RowComparison { uncertainty: open, reason: TOO_FEW_ROUNDS.into(), ..row };
    // Half of the risk is for a false `slower`, and half for a false `faster`.
    let strict = Method { statistic: Statistic::Range, risk: ALPHA / 2.0 / tests.max(1) as f64 };
    let own = Method { statistic: Statistic::Student, risk: ALPHA };
    let Some((own, strict)) = evidence.interval(own).zip(evidence.interval(strict)) else {
        return without_interval(row);
    };
    let (verdict, Interval { low, high }) = match own {
        _ if strict.high < floor => (Verdict::Slower, own.and(strict)),
        _ if strict.low > threshold => (Verdict::Faster, own.and(strict)),
        Interval { low, high } if high - low >= WIDEST.ln() => return without_interval(row),
        Interval { low, high } if -threshold <= low && high <= threshold => (Verdict::Equivalent, own),
        Interval { low, .. } if floor <= low && low < -threshold => (Verdict::Accepted, own),
        _ => (Verdict::Inconclusive, own),
    };
    let detectable = Some((threshold + strict.high - evidence.difference()).exp_m1());
    let (interval, detectable) = (Some((low.exp(), high.exp())), detectable.filter(|&share| share < WIDEST));
    if verdict != Verdict::Inconclusive {
        return RowComparison { verdict, interval, detectable, ..row };
    }
    let (advice, rounds_needed) = advice(evidence, own, thresholds);
    RowComparison {
        interval,
        detectable,
        uncertainty: if low < floor { open } else { Uncertainty::None },
        reason: advice.into(),
        rounds_needed: (evidence.difference() >= floor).then_some(rounds_needed),
        ..row
    }
}

/// A drop is explained as far as the machine may have caused it, and if BASE was as slow at times.
fn is_large_drop(evidence: Evidence, Thresholds { threshold, floor }: Thresholds) -> bool {
    let (base, new) = (level(evidence.base), level(evidence.new));
    let difference = evidence.difference().max(new - base);
    difference + evidence.systematic_error().loss < floor.min(LARGE_DROP.ln())
        && new < evidence.slowest_in_base() - threshold
}

/// What would settle a row, and how many rounds that would take.
fn advice(
    evidence: Evidence,
    own: Interval,
    Thresholds { threshold, floor }: Thresholds,
) -> (&'static str, f64) {
    let (difference, systematic_error) = (evidence.difference(), evidence.systematic_error());
    let room = (difference - floor).abs().min((difference - threshold).abs());
    let systematic_error = if difference < floor {
        systematic_error.loss
    } else {
        systematic_error.loss.max(systematic_error.gain)
    };
    // The noise falls with the square root of the rounds.
    let noise = (own.high - own.low) / 2.0 - systematic_error;
    let rounds_needed = evidence.rounds() as f64 * (noise / (room - systematic_error)).powi(2);
    let advice = match evidence.design {
        Design::Runners | Design::PairedRunners => "more runners would narrow it",
        _ if systematic_error >= room && systematic_error > 0.0 => {
            "separate runs can differ this much; only sides that take turns in one run can settle it"
        }
        _ if own.high < floor || own.low > threshold => {
            "among so many rows it may be chance; more rounds should settle it"
        }
        _ if rounds_needed <= MOST_ROUNDS => "more rounds should settle it",
        _ => "it is too noisy, or too near the threshold, for more rounds to settle it",
    };
    (advice, rounds_needed)
}
