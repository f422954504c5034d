//! Descriptive statistics and Student-t estimates, on statrs.
//!
//! References: Welch, "The generalization of 'Student's' problem when several different population
//! variances are involved", Biometrika 34 (1947), and Yuen, "The two-sample trimmed t for unequal
//! population variances", Biometrika 61 (1974).

use std::cell::RefCell;
use std::collections::HashMap;
use std::f64::consts::FRAC_PI_2;

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use statrs::function::beta::beta_reg;
use statrs::statistics::{Data, OrderStatistics, Statistics};

/// The share of intervals that may miss the true value: all intervals are 95% ones.
pub const ALPHA: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub count: usize,
    pub min: f64,
    pub median: f64,
    pub mean: f64,
    pub stddev: Option<f64>,
    pub max: f64,
}

impl Summary {
    pub fn of(values: &[f64]) -> Option<Self> {
        Some(Self {
            count: values.len(),
            median: median(values)?,
            min: Statistics::min(values),
            mean: values.mean(),
            stddev: (values.len() > 1).then(|| values.std_dev()),
            max: Statistics::max(values),
        })
    }
}

/// The value below which the share `tau` of `values` lies, if there are any.
pub fn quantile(values: &[f64], tau: f64) -> Option<f64> {
    (!values.is_empty()).then(|| Data::new(values.to_vec()).quantile(tau))
}

pub fn median(values: &[f64]) -> Option<f64> {
    quantile(values, 0.5)
}

/// The values in order, without the highest and the lowest fifth.
pub fn trimmed(values: &[f64]) -> Vec<f64> {
    let (mut sorted, cut) = (values.to_vec(), values.len() / 5);
    sorted.sort_by(f64::total_cmp);
    sorted[cut..values.len() - cut].to_vec()
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    Some(values.into_iter().mean()).filter(|mean| !mean.is_nan())
}

pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    mean(values.into_iter().map(f64::ln)).map(f64::exp)
}

/// A standard deviation that a minority of outliers cannot inflate: the scaled median absolute
/// deviation.
pub fn robust_stddev(values: &[f64]) -> Option<f64> {
    const NORMAL_CONSISTENCY: f64 = 1.4826;
    let centre = median(values)?;
    let deviations: Vec<f64> = values.iter().map(|value| (value - centre).abs()).collect();
    Some(NORMAL_CONSISTENCY * median(&deviations)?)
}

/// The 95% interval of the median of positive values. It takes two or more.
pub fn median_interval(values: &[f64]) -> Option<(f64, f64)> {
    let logs: Vec<f64> = values.iter().map(|value| value.ln()).collect();
    let factor = Estimate::of_mean(&logs)?.margin_of_median().exp();
    median(values).map(|median| (median / factor, median * factor))
}

/// A quantity whose error follows Student's t.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub centre: f64,
    pub error: f64,
    /// The degrees of freedom of that error.
    pub freedom: f64,
}

impl Estimate {
    /// The mean of two or more independent values. On differences, this is the paired t.
    pub fn of_mean(values: &[f64]) -> Option<Self> {
        let count = values.len() as f64;
        (values.len() > 1).then(|| Self {
            centre: values.mean(),
            error: values.std_dev() / count.sqrt(),
            freedom: count - 1.0,
        })
    }

    /// The mean without the highest and the lowest fifth, which a few wild values cannot move or
    /// make uncertain. It takes five values or more.
    pub fn of_trimmed_mean(values: &[f64]) -> Option<Self> {
        let kept = Some(trimmed(values)).filter(|kept| kept.len() < values.len())?;
        // The spread of the kept values alone would be too small, so the others count as the nearest kept one.
        let drawn_in = values.iter().map(|value| value.clamp(kept[0], kept[kept.len() - 1]));
        let (squares, count) = (drawn_in.population_variance() * values.len() as f64, kept.len() as f64);
        Some(Self {
            centre: kept.iter().mean(),
            error: (squares / (count * (count - 1.0))).sqrt(),
            freedom: count - 1.0,
        })
    }

    /// This estimate less an independent one, by Welch's method.
    pub fn minus(self, other: Self) -> Self {
        let variance = self.error.powi(2) + other.error.powi(2);
        let weight = self.error.powi(4) / self.freedom + other.error.powi(4) / other.freedom;
        // Welch's formula is too bold when a small sample happens to agree with itself. Without any
        // spread it is 0/0, which `min` passes over.
        let freedom = (variance.powi(2) / weight).min(2.0 * self.freedom.min(other.freedom));
        Self { centre: self.centre - other.centre, error: variance.sqrt(), freedom }
    }

    /// Half the width of the two-sided interval that misses with probability `alpha`.
    pub fn margin(&self, alpha: f64) -> f64 {
        let t = StudentsT::new(0.0, 1.0, self.freedom).expect("the freedom is at least 1");
        self.error * t.inverse_cdf(1.0 - alpha / 2.0)
    }

    /// The 95% margin for the median of the same values. That of normal data varies more than their
    /// mean, by this factor.
    pub fn margin_of_median(&self) -> f64 {
        self.margin(ALPHA) * FRAC_PI_2.sqrt()
    }
}

/// How far the `rank`th lowest of `count` normal values lies below their mean, with a chance of `risk` at
/// most. It is in standard deviations, as estimated from other values with `freedom` degrees of freedom.
pub fn order_margin(rank: usize, count: usize, freedom: f64, risk: f64) -> f64 {
    thread_local!(static KNOWN: RefCell<HashMap<(usize, usize, u64, u64), f64>> = RefCell::default());
    // With more, the grid below would be too coarse. Fewer err on the safe side.
    let freedom = freedom.min(30.0);
    let chance_if = |below: f64| beta_reg(rank as f64, (count - rank + 1) as f64, below);
    if chance_if(0.5) <= risk {
        return 0.0;
    }
    // The chance is averaged over how wrong the estimate may be, whose square follows chi-squared.
    let factors = || (-180..20).map(|tenth| (f64::from(tenth) / 10.0).exp());
    let weight = |factor: f64| (freedom * (factor.ln() - factor * factor / 2.0)).exp();
    let chance = |margin: f64| {
        let weighted = |factor| weight(factor) * chance_if(Normal::standard().cdf(-margin * factor));
        factors().map(weighted).sum::<f64>() / factors().map(weight).sum::<f64>()
    };
    let bisect = || {
        let halve = |(low, high): (f64, f64), _| {
            let middle = (low * high).sqrt();
            if chance(middle) > risk { (middle, high) } else { (low, middle) }
        };
        (0..16).fold((1e-3, 1e7), halve).1
    };
    let key = (rank, count, freedom.to_bits(), risk.to_bits());
    KNOWN.with_borrow_mut(|known| *known.entry(key).or_insert_with(bisect))
}

/// A draw from the standard normal distribution.
#[cfg(test)]
pub(crate) fn normal(random: &mut fastrand::Rng) -> f64 {
    Normal::standard().inverse_cdf(random.f64().max(f64::MIN_POSITIVE))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const BASE: [f64; 5] = [10.1, 9.8, 10.4, 10.0, 9.5];
    const NEW: [f64; 4] = [11.9, 10.7, 12.6, 11.0];

    fn assert_close(actual: f64, expected: f64) {
        assert!((actual / expected - 1.0).abs() < 1e-6, "{actual} is not {expected}");
    }

    fn difference(base: &[f64], new: &[f64]) -> Estimate {
        Estimate::of_mean(new).unwrap().minus(Estimate::of_mean(base).unwrap())
    }

    #[test]
    fn the_trimmed_mean_ignores_how_wild_a_value_is() {
        for wild in [5.0, 1e9] {
            // Drawn in, these are 2, 2, 3, 4 and 4, whose squared deviations sum to 4.
            let estimate = Estimate::of_trimmed_mean(&[wild, 1.0, 3.0, 2.0, 4.0]).unwrap();
            assert_eq!((estimate.centre, estimate.freedom), (3.0, 2.0));
            assert_close(estimate.error, (4.0f64 / 6.0).sqrt());
        }
        assert_eq!(Estimate::of_trimmed_mean(&NEW), None);
    }

    #[test]
    fn margins_stay_exact_far_out_in_the_tail() {
        // With two degrees of freedom, Student's quantile has a closed form.
        for alpha in [1e-2f64, 1e-5, 1e-8] {
            let exact = (1.0 - alpha) * (2.0 / (alpha * (2.0 - alpha))).sqrt();
            assert_close(Estimate { centre: 0.0, error: 1.0, freedom: 2.0 }.margin(alpha), exact);
        }
    }

    #[test]
    fn welch_interval_matches_scipy() {
        let estimate = difference(&BASE, &NEW);
        assert_close(estimate.centre, 1.59);
        assert_close(estimate.freedom, 3.7261836);
        assert_close(estimate.margin(0.05), 1.3103739);
        assert_close(estimate.margin(0.05 / 27.0), 3.6227494);
    }

    #[test]
    fn median_interval_holds_the_true_median_95_times_in_100() {
        let mut random = fastrand::Rng::with_seed(1);
        for rounds in [2, 5, 15] {
            let holds = |_: &u32| {
                let values: Vec<f64> = (0..rounds).map(|_| (0.1 * normal(&mut random)).exp()).collect();
                median_interval(&values).is_some_and(|(low, high)| low <= 1.0 && 1.0 <= high)
            };
            let hits = (0..4000).filter(holds).count();
            assert!((3760..3920).contains(&hits), "{hits} of 4000 with {rounds} rounds");
        }
    }

    #[test]
    fn a_value_of_some_rank_lies_beyond_its_margin_as_often_as_stated() {
        let mut random = fastrand::Rng::with_seed(1);
        for (rank, count) in [(2, 2), (5, 5), (4, 5), (8, 10)] {
            let margin = order_margin(rank, count, count as f64 - 1.0, 0.01);
            let mut draw = || (0..count).map(|_| normal(&mut random)).collect::<Vec<_>>();
            let is_beyond = |_: &u32| {
                let bound = -margin * draw().std_dev();
                draw().iter().filter(|&&value| value < bound).count() >= rank
            };
            let misses = (0..20_000).filter(is_beyond).count();
            assert!((160..240).contains(&misses), "{misses} of 20,000 for {rank} of {count}");
        }
        assert_eq!(order_margin(7, 7, 6.0, 0.01), 0.0, "seven on one side are rare enough");
    }

    #[test]
    fn spreads_match_scipy() {
        assert_close(Summary::of(&NEW).unwrap().stddev.unwrap(), 0.8660254);
        assert_close(robust_stddev(&NEW).unwrap(), 1.4826 * 0.6);
    }

    #[test]
    fn too_few_values_give_nothing_rather_than_nan() {
        assert_eq!(Summary::of(&[]), None);
        assert_eq!(geometric_mean([]), None);
        assert_eq!(Summary::of(&[3.0]).unwrap().stddev, None);
        assert_eq!(median_interval(&[3.0]), None);
    }

    #[test]
    fn identical_values_have_no_margin() {
        let estimate = difference(&[2.0; 3], &[3.0; 3]);
        assert_eq!((estimate.centre, estimate.margin(ALPHA)), (1.0, 0.0));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn interval_holds_the_median_and_scales_with_the_data(values in prop::collection::vec(1e-3..1e6, 2..20)) {
            let (low, high) = median_interval(&values).unwrap();
            let centre = median(&values).unwrap();
            prop_assert!(low <= centre && centre <= high);
            let (tripled, _) = median_interval(&values.iter().map(|value| value * 3.0).collect::<Vec<_>>()).unwrap();
            prop_assert!((tripled / low / 3.0 - 1.0).abs() < 1e-9);
        }
    }
}
