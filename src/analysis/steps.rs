//! Finds the points at which a noisy series moves to another level and stays there.
//!
//! Candidates come from seeded binary segmentation (Kovács, Bühlmann, Li and Munk, Biometrika 110,
//! 2023), which also sees a short dip in a long series. Each must then pass a t test.

use std::f64::consts::SQRT_2;
use std::ops::Range;

use itertools::Itertools;

use crate::stats::{Estimate, median, robust_stddev};

/// A level lasts at least this many values. Fewer are outliers.
pub const SHORTEST_LEVEL: usize = 3;
/// The chance that noise alone gives a step in any of the series that are searched together.
const FALSE_ALARM: f64 = 0.01;
/// Smaller steps are of no interest, however steady the series is.
const SMALLEST_STEP: f64 = 0.005;
/// A value this many standard deviations from its neighbours is an outlier,
const OUTLIER: f64 = 4.0;
/// and a split of this many is worth testing.
const CANDIDATE: f64 = 4.0;
/// Around a drift, the levels' residuals look like ever more noise, until no step is left. So for a
/// step of this size, the error counts as no more than so many times the noise from run to run.
const LARGE_STEP: f64 = 0.05;
const MOST_NOISES: f64 = 3.0;
/// Files keep six digits, so no series is steadier than this.
const LEAST_NOISE: f64 = 1e-5;

/// The levels of a series of logarithms, as ranges that cover it. `searched` is the number of series
/// that share the chance of a false alarm.
pub fn levels(values: &[f64], searched: usize) -> Vec<Range<usize>> {
    let mut bounds = vec![0, values.len()];
    if values.len() >= 2 * SHORTEST_LEVEL {
        let differences = values.iter().tuple_windows().map(|(a, b)| b - a).collect_vec();
        let noise = (robust_stddev(&differences).unwrap_or(0.0) / SQRT_2).max(LEAST_NOISE);
        let filtered = RunningSums::of(without_outliers(values, noise));
        bounds = filtered.candidates(noise);
        filtered.keep_significant(&mut bounds, noise, FALSE_ALARM / (searched * values.len()) as f64);
        settle(values, &mut bounds);
    }
    bounds.into_iter().tuple_windows().map(|(start, end)| start..end).collect()
}

/// The series with each outlier replaced by the median of its neighbourhood, which keeps a step sharp.
fn without_outliers(values: &[f64], noise: f64) -> Vec<f64> {
    const WINDOW: usize = 2 * SHORTEST_LEVEL - 1;
    let filtered = |(index, &value): (usize, &f64)| {
        let start = index.saturating_sub(WINDOW / 2).min(values.len() - WINDOW);
        let mut around: [f64; WINDOW] = std::array::from_fn(|offset| values[start + offset]);
        around.sort_by(f64::total_cmp);
        if (value - around[WINDOW / 2]).abs() > OUTLIER * noise { around[WINDOW / 2] } else { value }
    };
    values.iter().enumerate().map(filtered).collect()
}

/// Moves each step to where the real values change sides. An outlier counts as no more than the level
/// that it lies beyond.
fn settle(values: &[f64], bounds: &mut [usize]) {
    for step in 1..bounds.len() - 1 {
        let (start, end) = (bounds[step - 1], bounds[step + 1]);
        let [before, after] = [start..bounds[step], bounds[step]..end]
            .map(|level| median(&values[level]).expect("a level has values"));
        let lean = |value: &f64| ((value - before) / (after - before)).clamp(0.0, 1.0) - 0.5;
        let leanings = RunningSums::of(values[start..end].iter().map(lean).collect());
        let positions = SHORTEST_LEVEL..=end - start - SHORTEST_LEVEL;
        let best = positions.min_by(|&a, &b| leanings.running[a].total_cmp(&leanings.running[b]));
        bounds[step] = best.map_or(bounds[step], |split| start + split);
    }
}

/// A series with its running sums, which give any stretch's mean at once.
struct RunningSums {
    values: Vec<f64>,
    running: Vec<f64>,
}

impl RunningSums {
    fn of(values: Vec<f64>) -> Self {
        let mut running = vec![0.0];
        values.iter().for_each(|value| running.push(running[running.len() - 1] + value));
        Self { values, running }
    }

    fn mean(&self, start: usize, end: usize) -> f64 {
        (self.running[end] - self.running[start]) / (end - start) as f64
    }

    /// The difference between the means on either side of `split`, over its error at a noise of 1.
    fn contrast(&self, start: usize, split: usize, end: usize) -> f64 {
        let difference = (self.mean(split, end) - self.mean(start, split)).abs();
        let weight = ((split - start) * (end - split)) as f64 / (end - start) as f64;
        if difference < SMALLEST_STEP { 0.0 } else { difference * weight.sqrt() }
    }

    /// The sharpest split of a stretch or of any of its halves, quarters and so on, which overlap.
    fn best_split(&self, start: usize, end: usize) -> Option<(f64, usize)> {
        let lengths = std::iter::successors(Some(end - start), |length| Some(length / 2));
        let windows = lengths.take_while(|&length| length >= 2 * SHORTEST_LEVEL).flat_map(|length| {
            let starts = (start..end - length).step_by(length / 2).chain([end - length]);
            starts.map(move |from| (from, from + length))
        });
        let splits = windows.flat_map(|(from, to)| {
            let positions = from + SHORTEST_LEVEL..=to - SHORTEST_LEVEL;
            positions.map(move |split| (self.contrast(from, split, to), split))
        });
        splits.max_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// The ends of the series, and the splits between them that may be steps.
    fn candidates(&self, noise: f64) -> Vec<usize> {
        let (mut bounds, mut open) = (vec![0, self.values.len()], vec![(0, self.values.len())]);
        while let Some((start, end)) = open.pop() {
            if let Some((_, split)) = self.best_split(start, end).filter(|best| best.0 > CANDIDATE * noise) {
                bounds.push(split);
                open.extend([(start, split), (split, end)]);
            }
        }
        bounds.sort_unstable();
        bounds
    }

    /// Drops the weakest steps until all that are left pass a t test at the level `alpha`.
    fn keep_significant(&self, bounds: &mut Vec<usize>, noise: f64, alpha: f64) {
        while bounds.len() > 2 {
            let (error, count) = (self.error(bounds), bounds.len());
            let least = error.margin(alpha);
            let least_if_large = least * (MOST_NOISES * noise / error.error).min(1.0);
            let strength = |(&start, &split, &end): (&usize, &usize, &usize)| {
                let is_large = (self.mean(split, end) - self.mean(start, split)).abs() >= LARGE_STEP;
                self.contrast(start, split, end) / if is_large { least_if_large } else { least }
            };
            loop {
                let strengths = bounds.iter().tuple_windows().map(strength);
                match strengths.zip(1..).min_by(|a, b| a.0.total_cmp(&b.0)) {
                    Some((strength, weakest)) if strength < 1.0 => bounds.remove(weakest),
                    _ => break,
                };
            }
            if bounds.len() == count {
                return;
            }
        }
    }

    /// The noise around the levels. It counts for more where each value follows the one before.
    fn error(&self, bounds: &[usize]) -> Estimate {
        let residuals = bounds.iter().tuple_windows().flat_map(|(&start, &end)| {
            self.values[start..end].iter().map(move |value| value - self.mean(start, end))
        });
        let residuals = residuals.collect_vec();
        let squares: f64 = residuals.iter().map(|residual| residual * residual).sum();
        let products: f64 = residuals.iter().tuple_windows().map(|(a, b)| a * b).sum();
        let autocorrelation = (products / squares.max(f64::MIN_POSITIVE)).clamp(0.0, 0.9);
        let freedom = (residuals.len() + 1 - bounds.len()) as f64;
        let error =
            (squares / freedom * (1.0 + autocorrelation) / (1.0 - autocorrelation)).sqrt().max(LEAST_NOISE);
        // Beyond this, Student's t is the normal distribution, and slow to invert.
        Estimate { centre: 0.0, error, freedom: freedom.min(1000.0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::normal;

    const NOISE: f64 = 0.01;
    const ROWS: usize = 28;

    fn nights(random: &mut fastrand::Rng, shift: impl Fn(usize) -> f64) -> Vec<f64> {
        (0..60).map(|night| 7.0 + NOISE * (normal(random) + shift(night))).collect()
    }

    fn steps(values: &[f64]) -> Vec<usize> {
        levels(values, ROWS)[1..].iter().map(|level| level.start).collect()
    }

    #[test]
    fn a_step_of_five_times_the_noise_is_put_on_its_night() {
        let mut random = fastrand::Rng::with_seed(1);
        let is_exact = |_: &u32| {
            let first = random.usize(3..=57);
            steps(&nights(&mut random, |night| if night < first { 0.0 } else { -5.0 })) == [first]
        };
        let exact = (0..1000).filter(is_exact).count();
        assert!(exact >= 950, "{exact} of 1000");
    }

    #[test]
    fn noise_and_odd_nights_raise_a_step_in_few_histories() {
        let mut random = fastrand::Rng::with_seed(2);
        let has_a_step = |_: &u32| {
            let odd = [random.usize(..60), random.usize(..60)];
            let shift = |night| if odd.contains(&night) { -20.0 } else { 0.0 };
            (0..ROWS).any(|_| !steps(&nights(&mut random, shift)).is_empty())
        };
        let alarms = (0..200).filter(has_a_step).count();
        assert!(alarms <= 10, "{alarms} of 200");
    }

    #[test]
    fn a_steady_drift_shows_as_steps() {
        let mut random = fastrand::Rng::with_seed(4);
        for per_night in [0.3, 0.5, 1.0, 3.0].repeat(25) {
            let found = steps(&nights(&mut random, |night| -per_night * night as f64));
            assert!(!found.is_empty(), "{per_night}% a night");
        }
    }

    #[test]
    fn a_short_dip_has_two_steps() {
        let shift = |night| if (28..32).contains(&night) { -10.0 } else { 0.0 };
        assert_eq!(steps(&nights(&mut fastrand::Rng::with_seed(3), shift)), [28, 32]);
    }

    #[test]
    fn series_without_noise_or_without_length_are_no_trouble() {
        assert_eq!(steps(&[1.0, 1.0, 1.0, 2.0, 2.0, 2.0]), [3]);
        for values in [&[][..], &[1.0], &[1.0, 1.0, 1.0, 2.0, 2.0], &[1.0; 9]] {
            assert!(steps(values).is_empty());
        }
    }
}
