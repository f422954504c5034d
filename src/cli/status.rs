//! The exit statuses.

use super::output::tell;
use crate::analysis::failures::Gate;
use crate::render::View;

/// A benchmark failed, or the gate fired.
pub const FAILED: u8 = 1;
/// Bad usage, bad input or no device.
pub const UNUSABLE: u8 = 2;
/// Bad usage under `git bisect run`, which would take 2 for a bad commit.
pub const STOP_BISECTING: u8 = 255;

/// The status of a gate. If it fails, it says why on standard error, since the results may be going to a file.
pub fn of_gate(gate: &Gate, view: &View) -> u8 {
    if gate.passes() {
        return 0;
    }
    tell(format!("The gate fails. {}", view.answer.as_ref().map_or("", |answer| &answer.text)));
    if *gate == Gate::Regression { FAILED } else { UNUSABLE }
}
