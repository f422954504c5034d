//! How far results may differ by chance between runs and between runners.

use crate::device::Kind;
use crate::measure::Clock;
use crate::results::{Measured, Record};

/// How far results may move for reasons that no interval inside a run can see, as a share.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Allowance {
    /// For CPU devices and for rows that the host times. Those share the machine with other work.
    pub on_host: f64,
    pub on_device: f64,
}

impl Allowance {
    /// The default between two runs on one runner.
    pub const DRIFT: Self = Self { on_host: 0.15, on_device: 0.01 };
    /// The default between two runners with the same hardware.
    pub const RUNNER: Self = Self { on_host: 0.40, on_device: 0.03 };

    pub fn uniform(share: f64) -> Self {
        Self { on_host: share, on_device: share }
    }

    /// The allowance for a row, as a difference of logarithms.
    pub(super) fn for_row(self, record: &Record, measured: &Measured) -> f64 {
        let on_host = record.identity.kind == Kind::Cpu || measured.clock == Clock::Host;
        if on_host { self.on_host } else { self.on_device }.ln_1p()
    }
}
