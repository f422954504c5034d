//! A driver-free measure of how fast the host is right now. It tells a slower driver from a slower
//! runner, for devices that are the host's processor.

use std::hint::black_box;
use std::time::Instant;

use crate::device::{CONTROL_SHARE, Host};
use crate::threads::on_each;

/// Goes up when the control's speeds stop being comparable with those of earlier releases.
pub const REVISION: u32 = 2;

/// The host's speed in one round, in operations and in bytes per nanosecond.
#[derive(Clone, Copy, Debug)]
pub struct Control {
    pub arithmetic: f64,
    pub memory: f64,
}

/// A share of memory for each core to stream through.
pub struct ControlLoops(Vec<Vec<u64>>);

impl ControlLoops {
    pub fn new(host: &Host) -> Self {
        let words = (host.memory_budget / CONTROL_SHARE) as usize / size_of::<u64>() / host.cores;
        Self(on_each(0..host.cores, |_| vec![1; words.max(1)]))
    }

    pub fn measure(&self) -> Control {
        let speeds = on_each(&self.0, |share| (best_of(4, arithmetic), best_of(2, || stream(share))));
        Control {
            arithmetic: speeds.iter().map(|speed| speed.0).sum(),
            memory: speeds.iter().map(|speed| speed.1).sum(),
        }
    }
}

/// The best speed of `work`, which returns how much it did.
pub fn best_of(tries: usize, work: impl Fn() -> usize) -> f64 {
    let speed = |_| {
        let start = Instant::now();
        work() as f64 / start.elapsed().as_nanos().max(1) as f64
    };
    (0..tries).map(speed).fold(0.0, f64::max)
}

/// Products of 64-bit words, which the baseline instruction sets cannot put into vectors. A loop
/// that they can would change its speed from one Rust compiler to the next.
fn arithmetic() -> usize {
    const STEPS: usize = 500_000;
    let [mut a, mut b, mut c, mut d, mut e, mut f, step] = black_box([3u64, 5, 7, 11, 13, 17, 19]);
    let next = |x: u64| x.wrapping_mul(x).wrapping_add(step);
    for _ in 0..STEPS {
        (a, b, c, d, e, f) = (next(a), next(b), next(c), next(d), next(e), next(f));
    }
    2 * STEPS * black_box([a, b, c, d, e, f]).len()
}

fn stream(words: &[u64]) -> usize {
    black_box(black_box(words).iter().fold(0u64, |sum, &word| sum.wrapping_add(word)));
    size_of_val(words)
}
