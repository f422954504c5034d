//! The exit statuses.

use super::output::tell;
use crate::render::View;

/// A benchmark failed, or the gate fired.
pub const FAILED: u8 = 1;
/// Bad usage, bad input or no device.
pub const UNUSABLE: u8 = 2;
/// Bad usage under `git bisect run`, which would take 2 for a bad commit.
pub const STOP_BISECTING: u8 = 255;

/// Says why on standard error, since the results may be going to a file, and returns `status`.
pub fn fail_gate(view: &View, status: u8) -> u8 {
    tell(format!("The gate fails. {}", view.answer.as_ref().map_or("", |answer| &answer.text)));
    status
}
