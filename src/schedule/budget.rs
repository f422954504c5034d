//! How long the further rounds of a comparison may go on.

use std::time::Duration;

/// By default, they may take this share of the time that the first ones took,
const SHARE: f64 = 0.15;
/// or this long if that is more.
const LEAST: Duration = Duration::from_secs(3);
/// An estimate from a few rounds of how many a row needs may be this many times too high.
const OVERESTIMATE: f64 = 2.0;

pub struct Budget {
    left: Duration,
    /// What the next round should take.
    likely: Duration,
}

impl Budget {
    /// The default, after the first rounds have taken `spent`. It always allows one further round.
    pub fn usual(spent: Duration) -> Self {
        Self::of(spent.mul_f64(SHARE).max(LEAST), Duration::ZERO)
    }

    /// This much `time`, for rounds of which the first should take `likely`.
    pub fn of(time: Duration, likely: Duration) -> Self {
        Self { left: time, likely }
    }

    /// Whether the next round should fit.
    pub fn has_room(&self) -> bool {
        self.likely < self.left
    }

    /// Whether a row that has had `rounds`, and seems to need `needed`, may be settled in the time that is left.
    pub fn may_settle(&self, rounds: u32, needed: f64) -> bool {
        needed <= OVERESTIMATE * (f64::from(rounds) + self.left.div_duration_f64(self.likely))
    }

    /// Takes note of a round that took this long.
    pub fn spend(&mut self, round: Duration) {
        (self.left, self.likely) = (self.left.saturating_sub(round), round);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_go_on_while_the_next_should_fit() {
        let seconds = Duration::from_secs_f64;
        let rounds = |mut budget: Budget, each| {
            std::iter::from_fn(|| budget.has_room().then(|| budget.spend(seconds(each)))).count()
        };
        assert_eq!(rounds(Budget::usual(seconds(30.0)), 2.0), 2);
        assert_eq!(rounds(Budget::usual(seconds(2.0)), 0.7), 4);
        // A long search says nothing about a round, and even slow rows get one.
        assert_eq!(rounds(Budget::usual(seconds(120.0)), 1.1), 16);
        assert_eq!(rounds(Budget::usual(seconds(50.0)), 10.0), 1);
        assert_eq!(rounds(Budget::of(seconds(5.0), seconds(10.0)), 10.0), 0);
        assert_eq!(rounds(Budget::of(Duration::ZERO, Duration::ZERO), 1.0), 0);
    }

    #[test]
    fn a_row_that_needs_far_more_rounds_than_fit_is_not_worth_any() {
        let mut budget = Budget::usual(Duration::ZERO);
        assert!(budget.may_settle(5, 1e6));
        budget.spend(Duration::from_secs(1));
        assert!(budget.may_settle(6, 15.0) && !budget.may_settle(6, 17.0));
    }
}
