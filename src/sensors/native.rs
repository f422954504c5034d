//! The float rate of the host's processor in its widest fused multiply-adds, which no driver can beat.

#![allow(unsafe_code)]

use std::sync::Barrier;

use super::control::best_of;
use crate::threads::on_each;

/// The GFLOP/s of this many threads at once, on processors whose instructions are known here.
pub fn float_rate(threads: usize) -> Option<f64> {
    const TRIES: usize = 8;
    let (work, all) = (widest()?, Barrier::new(threads));
    // Threads that share a core run faster alone, so each try lasts until the last thread is done.
    let together = || {
        let operations = work();
        all.wait();
        threads * operations
    };
    let rates = on_each(0..threads, |_| {
        all.wait();
        best_of(TRIES, together)
    });
    rates.into_iter().reduce(f64::min)
}

/// A function that runs independent chains of `x * x + b` and counts their operations. They are
/// written out, so that they stay in registers at any level of optimisation.
#[cfg(target_arch = "x86_64")]
macro_rules! chains {
    ($name:ident, $features:literal, $splat:ident, $fma:ident) => {
        chains!($name, $features, $splat, $fma, c0 c1 c2 c3 c4 c5 c6 c7 c8 c9 c10 c11 c12 c13);
    };
    ($name:ident, $features:literal, $splat:ident, $fma:ident, $($chain:ident)*) => {
        #[target_feature(enable = $features)]
        fn $name() -> usize {
            use std::hint::black_box;
            const STEPS: usize = 1_000_000;
            let b = $splat(black_box(-1.9));
            $(let mut $chain = $splat(black_box(0.5));)*
            for _ in 0..STEPS {
                $($chain = $fma($chain, $chain, b);)*
            }
            2 * STEPS * size_of_val(&black_box([$($chain),*])) / size_of::<f32>()
        }
    };
}

#[cfg(target_arch = "x86_64")]
fn widest() -> Option<fn() -> usize> {
    use std::arch::x86_64::{_mm256_fmadd_ps, _mm256_set1_ps, _mm512_fmadd_ps, _mm512_set1_ps};
    chains!(avx512, "avx512f", _mm512_set1_ps, _mm512_fmadd_ps);
    chains!(avx, "avx,fma", _mm256_set1_ps, _mm256_fmadd_ps);
    if is_x86_feature_detected!("avx512f") {
        // SAFETY: the processor has the instructions.
        Some(|| unsafe { avx512() })
    } else if is_x86_feature_detected!("avx") && is_x86_feature_detected!("fma") {
        // SAFETY: the processor has the instructions.
        Some(|| unsafe { avx() })
    } else {
        None
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn widest() -> Option<fn() -> usize> {
    None
}
