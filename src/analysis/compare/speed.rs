//! The verdict on a row's speed, from its interval.

use super::interval::{Evidence, Interval, level};
use super::{Design, Verdict};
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

pub struct SpeedVerdict {
    pub verdict: Verdict,
    pub interval: Option<Interval>,
    /// The smallest change that could have been shown, as a share.
    pub detectable: Option<f64>,
    /// If it is inconclusive, what would settle it.
    pub advice: &'static str,
    /// Whether it is inconclusive, but looks like a large drop.
    pub suspicious: bool,
    /// If it is inconclusive and does not look like a loss, about how many rounds in all would settle it.
    pub rounds_needed: Option<f64>,
}

/// Judges one of `rows` rows.
///
/// Among many rows, chance alone would make one look changed, so a change has to show in a `strict`
/// interval that holds for all rows at once (Bonferroni's correction). "No row lost speed" needs no
/// such care: to say it wrongly, a slow row's `own` interval has to be wrong, however many others there are.
pub fn judge(evidence: Evidence, thresholds: Thresholds, rows: usize) -> SpeedVerdict {
    let own = evidence.interval(ALPHA).filter(|own| own.high - own.low < WIDEST.ln());
    // Half of the risk is for a false `slower`, and half for a false `faster`.
    let strict = evidence.interval(ALPHA / 2.0 / rows.max(1) as f64);
    let Some((own, strict)) = own.zip(strict) else {
        let suspicious = is_large_drop(evidence, thresholds);
        return SpeedVerdict {
            verdict: Verdict::Inconclusive,
            interval: None,
            detectable: None,
            advice: TOO_FEW_ROUNDS,
            suspicious,
            rounds_needed: None,
        };
    };
    let Thresholds { threshold, floor } = thresholds;
    // Only an end that claims a change has to be strict. The verdict can then be read off the interval.
    let interval = Interval {
        low: if own.low > threshold { strict.low.max(-threshold) } else { own.low },
        high: if own.high < floor { strict.high.min(threshold) } else { own.high },
    };
    let verdict = match interval {
        Interval { high, .. } if high < floor => Verdict::Slower,
        Interval { low, .. } if low > threshold => Verdict::Faster,
        Interval { low, high } if -threshold <= low && high <= threshold => Verdict::Equivalent,
        Interval { low, .. } if floor <= low && low < -threshold => Verdict::Accepted,
        _ => Verdict::Inconclusive,
    };
    let open = verdict == Verdict::Inconclusive;
    let (advice, rounds_needed) = advice(evidence, own, thresholds);
    SpeedVerdict {
        verdict,
        rounds_needed: (open && evidence.difference() >= floor).then_some(rounds_needed),
        interval: Some(interval),
        detectable: Some((threshold + strict.high - evidence.difference()).exp_m1())
            .filter(|&share| share < WIDEST),
        advice: if open { advice } else { "" },
        suspicious: open && is_large_drop(evidence, thresholds),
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
        _ if rounds_needed <= MOST_ROUNDS => "more rounds should settle it",
        _ => "it is too noisy, or too near the threshold, for more rounds to settle it",
    };
    (advice, rounds_needed)
}
