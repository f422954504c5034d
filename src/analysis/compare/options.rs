//! The options of a comparison.

use crate::analysis::Allowance;
use crate::results::Accepted;

/// How strictly the sides are compared.
#[derive(Clone, Debug)]
pub struct Options {
    /// Changes below this share do not matter.
    pub threshold: f64,
    pub drift: Allowance,
    pub runner: Allowance,
    /// Known regressions, and rows with a threshold of their own.
    pub accepted: Accepted,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threshold: 0.05,
            drift: Allowance::DRIFT,
            runner: Allowance::RUNNER,
            accepted: Accepted::default(),
        }
    }
}
