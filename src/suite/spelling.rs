//! The ways to write a step of floating-point multiply-adds. GPUs differ in which they run at full rate.

use std::rc::Rc;

use strum::IntoStaticStr;

use super::orbit::{CLASSES, Orbit, Replay};
use super::rounding::{FloatFormat, Rounding};

/// For these `b`, `x * x + b` is chaotic and stays within 2. Even bfloat16 holds them exactly.
const CHAOTIC: [f64; CLASSES as usize] = [-1.828125, -1.84375, -1.890625, -1.921875, -1.96875];
/// The constants in the steps' texts.
const LITERAL_B: f64 = -1.890625;
const LITERAL_A: f64 = 1.140625;

/// How a step is written. Those with a literal are for float only.
#[derive(Clone, Copy, IntoStaticStr, PartialEq, Eq, Hash)]
#[strum(serialize_all = "kebab-case")]
pub enum Spelling {
    /// `x * x + b`.
    Square,
    /// A rotation, for GPUs that need three distinct registers for their full rate.
    Rotate,
    /// A call of `fma`, for compilers that do not contract the expression.
    Fma,
    /// `y += x * a; x += y * b`. RDNA 3 and 4 issue two multiply-adds at once if each adds to its own result.
    Shear,
    /// A square plus a literal. RDNA 3 and 4 also issue two at once if both add the same constant.
    SquareLiteral,
    /// With a constant factor, Arc reads two registers and not three, and its register banks seldom conflict.
    RotateLiteral,
}

impl Spelling {
    /// The step in OpenCL C. `a_or_b` is each of them in turn.
    pub fn step(self) -> &'static str {
        match self {
            Self::Square => "last * last + b",
            Self::Rotate => "last * a - before",
            Self::Fma => "fma(last, last, b)",
            Self::Shear => "last * a_or_b + before",
            Self::SquareLiteral => "last * last - 1.890625f",
            Self::RotateLiteral => "last * 1.140625f - before",
        }
    }

    /// Operands that keep the values bounded.
    pub fn orbit(self, format: FloatFormat, class: u64, start: u64) -> Orbit {
        let nudge = class as f64 / 16.0;
        let a = LITERAL_A + nudge;
        let b = if self == Self::Shear { -a } else { CHAOTIC[class as usize] };
        let [last, a, b] = [0.28125 + nudge - start as f64, a, b].map(|value| format.encode(value));
        Orbit { last, a, b }
    }

    pub fn replay(self, rounding: Rounding) -> Replay {
        Rc::new(move |orbit, steps| {
            let [last, a, b] = [orbit.last, orbit.a, orbit.b].map(|bits| rounding.format.decode(bits));
            let step = |(last, before): (f64, f64), number: u64| {
                let (factor, addend) = match self {
                    Self::Square | Self::Fma => (last, b),
                    Self::Rotate => (a, -before),
                    Self::Shear => (if number.is_multiple_of(2) { a } else { b }, before),
                    Self::SquareLiteral => (last, LITERAL_B),
                    Self::RotateLiteral => (LITERAL_A, -before),
                };
                (rounding.multiply_add(last, factor, addend), last)
            };
            rounding.format.encode((0..steps).fold((last, b), step).0)
        })
    }
}
