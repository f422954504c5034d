//! The operands of a recurrence, which the host replays to know the answers.

use std::rc::Rc;

/// Work-items take turns among this many sets of operands.
pub const CLASSES: u64 = 5;

/// The operands of one recurrence, as the bits of a lane. It starts from `last`, with `b` before.
#[derive(Clone, Copy)]
pub struct Orbit {
    pub last: u64,
    pub a: u64,
    pub b: u64,
}

/// The bits of an orbit's value after a number of steps.
pub type Replay = Rc<dyn Fn(Orbit, u64) -> u64>;
