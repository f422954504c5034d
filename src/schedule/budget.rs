//! How long the further rounds of a comparison may go on.

use std::time::Duration;

/// By default, they may take this share of the time that the first ones took,
const SHARE: f64 = 0.15;
/// or this long if that is more. A further round takes longer on a card, whose workers are slow to start.
const LEAST_ON_CPU: Duration = Duration::from_secs(3);
const LEAST_ON_CARD: Duration = Duration::from_secs(6);

pub struct Budget {
    left: Duration,
    /// What the next round should take.
    likely: Duration,
}

impl Budget {
    /// The default, after the first rounds have taken `spent`. It always allows one further round.
    pub fn usual(spent: Duration, is_on_cpu: bool) -> Self {
        let least = if is_on_cpu { LEAST_ON_CPU } else { LEAST_ON_CARD };
        Self::of(spent.mul_f64(SHARE).max(least), Duration::ZERO)
    }

    /// This much `time`, for rounds of which the first should take `likely`.
    pub fn of(time: Duration, likely: Duration) -> Self {
        Self { left: time, likely }
    }

    /// Whether the next round should fit.
    pub fn has_room(&self) -> bool {
        self.likely < self.left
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
        assert_eq!(rounds(Budget::usual(seconds(30.0), true), 2.0), 2);
        assert_eq!(
            [true, false].map(|is_on_cpu| rounds(Budget::usual(seconds(2.0), is_on_cpu), 0.7)),
            [4, 8]
        );
        // A long search says nothing about a round, and even slow rows get one.
        assert_eq!(rounds(Budget::usual(seconds(120.0), true), 1.1), 16);
        assert_eq!(rounds(Budget::usual(seconds(50.0), true), 10.0), 1);
        assert_eq!(rounds(Budget::of(seconds(5.0), seconds(10.0)), 10.0), 0);
        assert_eq!(rounds(Budget::of(Duration::ZERO, Duration::ZERO), 1.0), 0);
    }
}
