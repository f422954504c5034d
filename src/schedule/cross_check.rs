//! Holds the searches of several sides against each other, so that luck cannot pass for a
//! difference between their drivers. Everything here is pure.

use itertools::Itertools;

use super::row::Trial;
use crate::measure::{Batch, Choice};

/// Pilots that differ by this factor between two sides get a second look.
const DOUBTFUL: f64 = 1.25;
/// If they still differ by this factor, the variant gets a row of its own.
const WIDE: f64 = 1.5;
/// A variant with this share of a side's best speed is as good as its winner.
const AS_GOOD: f64 = 0.97;

pub struct CrossCheck<'a> {
    /// The trials and the winner of each side, the base first.
    pub searches: Vec<(&'a [Trial], &'a Choice)>,
    /// Of the many variants of a sampled search, some always differ, so only the winners count there.
    pub compares_all_variants: bool,
}

impl CrossCheck<'_> {
    /// The variants that every side should try again: the winners, unless they are one, and those
    /// that did much better on one side than on another.
    pub fn disputed(&self) -> Vec<String> {
        let (winners, doubtful) = (self.winners(), self.standing_out(DOUBTFUL));
        if winners.len() == 1 && doubtful.is_empty() {
            return Vec::new();
        }
        winners.into_iter().chain(doubtful).unique().collect()
    }

    fn winners(&self) -> Vec<String> {
        self.searches.iter().map(|(_, choice)| choice.variant.clone()).unique().collect()
    }

    /// What each side measures. Where one variant is as good as any on all sides they all take it,
    /// with the same iterations, so that they do the same work.
    pub fn choices(&self) -> Vec<Choice> {
        let worst_share = |variant: &str| {
            let shares = self
                .searches
                .iter()
                .map(|&(trials, winner)| Some(speed(trials, variant)? / speed(trials, &winner.variant)?));
            shares.map(|share| share.unwrap_or(0.0)).fold(f64::INFINITY, f64::min)
        };
        let winners =
            self.searches.iter().map(|(_, choice)| (choice.variant.as_str(), worst_share(&choice.variant)));
        let common = winners.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|&(_, share)| share >= AS_GOOD);
        match common {
            Some((variant, _)) => self.choices_of(variant),
            None => self.searches.iter().map(|&(_, winner)| winner.clone()).collect(),
        }
    }

    /// The variants whose speed differs widely between the sides, although their rows would not
    /// show it.
    pub fn collapsed(&self) -> Vec<String> {
        self.standing_out(WIDE)
    }

    /// How each side measures a variant that works on all of them.
    pub fn choices_of(&self, variant: &str) -> Vec<Choice> {
        let mut choices = self
            .searches
            .iter()
            .filter_map(|(trials, _)| Some(pilots(trials, variant)?.choice.clone()))
            .collect_vec();
        let common = choices[0].iterations;
        // Sides whose speeds are far apart keep the iterations that suit them.
        for choice in
            choices.iter_mut().filter(|choice| (common / 2..=common * 2).contains(&choice.iterations))
        {
            choice.iterations = common;
        }
        choices
    }

    /// The variants whose ratio to the base differs by `factor` both from 1 and from the ratio of
    /// the winners.
    fn standing_out(&self, factor: f64) -> Vec<String> {
        let (base, base_winner) = self.searches[0];
        let stands_out = |variant: &str, &(trials, winner): &(&[Trial], &Choice)| {
            let ratio = speed(trials, variant)? / speed(base, variant)?;
            let of_winners = speed(trials, &winner.variant)? / speed(base, &base_winner.variant)?;
            Some([1.0, of_winners].iter().all(|usual| (ratio / usual).ln().abs() >= factor.ln()))
        };
        let is_odd = |variant: &str| {
            let sides: Option<Vec<bool>> =
                self.searches.iter().map(|side| stands_out(variant, side)).collect();
            sides.is_some_and(|sides| sides.contains(&true))
        };
        base.iter()
            .map(|trial| trial.variant.clone())
            .filter(|variant| self.compares_all_variants && is_odd(variant))
            .collect()
    }
}

fn pilots<'a>(trials: &'a [Trial], variant: &str) -> Option<&'a Batch> {
    trials.iter().find(|trial| trial.variant == variant)?.outcome.as_ref().ok()
}

fn speed(trials: &[Trial], variant: &str) -> Option<f64> {
    pilots(trials, variant).map(Batch::best_speed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::testing::batch;

    /// The disputed, the chosen and the collapsed variants, for the speeds of `a`, `b` and `c`.
    fn judge(base: [f64; 3], new: [f64; 3]) -> [String; 3] {
        let searches = [base, new].map(|speeds| {
            let batches = ["a", "b", "c"]
                .into_iter()
                .zip(speeds)
                .map(|(variant, speed)| batch(variant, speed))
                .collect_vec();
            let winner = batches
                .iter()
                .max_by(|a, b| a.best_speed().total_cmp(&b.best_speed()))
                .unwrap()
                .choice
                .clone();
            (
                batches
                    .into_iter()
                    .map(|batch| Trial { variant: batch.choice.variant.clone(), outcome: Ok(batch) })
                    .collect_vec(),
                winner,
            )
        });
        let check = CrossCheck {
            searches: searches.iter().map(|(trials, winner)| (&trials[..], winner)).collect(),
            compares_all_variants: true,
        };
        [
            check.disputed().concat(),
            check.choices().into_iter().map(|choice| choice.variant).collect(),
            check.collapsed().concat(),
        ]
    }

    #[test]
    fn sides_that_agree_need_no_second_look_however_far_apart_they_are() {
        assert_eq!(judge([100.0, 80.0, 10.0], [101.0, 79.0, 10.5]), ["", "aa", ""]);
        assert_eq!(judge([100.0, 80.0, 10.0], [50.0, 40.0, 5.0]), ["", "aa", ""]);
    }

    #[test]
    fn each_side_tries_the_others_winner_after_an_unlucky_pilot() {
        assert_eq!(judge([100.0, 50.0, 10.0], [45.0, 50.0, 10.0])[0], "ab");
    }

    #[test]
    fn a_near_tie_gives_both_sides_one_variant() {
        assert_eq!(judge([100.0, 99.0, 10.0], [98.0, 100.0, 10.0])[1], "bb");
        assert_eq!(judge([100.0, 90.0, 10.0], [90.0, 100.0, 10.0])[1], "ab");
    }

    #[test]
    fn a_variant_that_collapses_beside_a_steady_winner_gets_its_own_row() {
        assert_eq!(judge([530.0, 500.0, 457.0], [530.0, 500.0, 22.0]), ["ac", "aa", "c"]);
        assert_eq!(judge([530.0, 500.0, 457.0], [20.0, 500.0, 457.0])[1..], ["ab", "a"]);
    }
}
