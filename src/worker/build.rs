//! A list of kernels that several workers build at once, and how many builders it is worth.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::{Worker, WorkerError};
use crate::stats::median;

/// A builder is worth starting for this much building.
const BUILDER_SHARE: Duration = Duration::from_secs(1);
/// This many builds show whether the driver's cache holds the kernels.
const TELLING_BUILDS: usize = 3;

/// A variant to build: its benchmark's id, and its name.
pub type BuildJob = (String, String);

/// How many workers it pays to have for `count` builds that take `each`.
pub fn builders_worth(count: usize, each: Duration) -> usize {
    each.mul_f64(count as f64).div_duration_f64(BUILDER_SHARE) as usize
}

/// What workers that build side by side have in common.
pub struct BuildQueue<'a> {
    orders: &'a [BuildJob],
    /// The first order that nobody has built yet.
    next: AtomicUsize,
    /// For each order, whether somebody has finished it.
    finished: Vec<AtomicBool>,
    one_is_ready: AtomicBool,
    /// Whether a worker has taken on the kernels of the checks, which all of them need.
    checks_are_claimed: AtomicBool,
    rehearses: bool,
}

impl<'a> BuildQueue<'a> {
    /// A site where nobody has begun. If it `rehearses`, each kernel is also launched once.
    pub fn new(orders: &'a [BuildJob], rehearses: bool) -> Self {
        Self {
            orders,
            next: 0.into(),
            finished: orders.iter().map(|_| false.into()).collect(),
            one_is_ready: false.into(),
            checks_are_claimed: false.into(),
            rehearses,
        }
    }

    /// A site whose orders are in the driver's cache, so that there is nothing to share out.
    pub fn cached(orders: &'a [BuildJob]) -> Self {
        Self {
            next: orders.len().into(),
            finished: orders.iter().map(|_| true.into()).collect(),
            checks_are_claimed: true.into(),
            ..Self::new(orders, false)
        }
    }

    /// Builds orders that nobody has claimed, for as long as there are any, and gives their places. `report`
    /// hears how long each took, except the first, which also loads the compiler.
    pub fn build_share(
        &self,
        worker: &mut Worker,
        report: impl Fn(Duration),
    ) -> Result<HashSet<usize>, WorkerError> {
        let mut built = HashSet::new();
        let claims = std::iter::repeat_with(|| self.next.fetch_add(1, Ordering::Relaxed));
        for place in claims.take_while(|&place| place < self.orders.len()) {
            let (start, (benchmark, variant)) = (Instant::now(), &self.orders[place]);
            worker.build(benchmark, variant, self.rehearses)?;
            self.finished[place].store(true, Ordering::Relaxed);
            if !built.is_empty() {
                report(start.elapsed());
            }
            built.insert(place);
        }
        Ok(built)
    }

    /// Builds a share of what no cache may hold, then the rest, and tells how many that made.
    pub fn work(&self, worker: &mut Worker, report: impl Fn(Duration)) -> Result<usize, WorkerError> {
        if !self.checks_are_claimed.swap(true, Ordering::Relaxed) {
            worker.stand_by()?;
        }
        let mut built = self.build_share(worker, report)?;
        let rest = self.orders.iter().enumerate().take_while(|_| !self.one_is_ready.load(Ordering::Relaxed));
        for (place, (benchmark, variant)) in rest {
            // What another is still building would be compiled twice.
            if self.finished[place].load(Ordering::Relaxed) && built.insert(place) {
                worker.build(benchmark, variant, false)?;
            }
        }
        self.one_is_ready.store(true, Ordering::Relaxed);
        worker.stand_by()?;
        worker.0.pause();
        Ok(built.len())
    }

    /// Follows the times of the builds, and starts a helper for each of the free `places` among the
    /// builders that the unclaimed orders are worth.
    pub fn hire(
        &self,
        reports: impl IntoIterator<Item = Duration>,
        mut places: Range<usize>,
        mut start: impl FnMut(),
    ) {
        let mut seconds = Vec::new();
        for time in reports {
            seconds.push(time.as_secs_f64());
            let Some(each) = median(&seconds).filter(|_| seconds.len() >= TELLING_BUILDS) else { continue };
            let left = self.orders.len().saturating_sub(self.next.load(Ordering::Relaxed));
            let worth = builders_worth(left, Duration::from_secs_f64(each));
            while places.start < worth && places.next().is_some() {
                start();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_many_slow_builds_are_worth_helpers() {
        let helpers = |site: BuildQueue, milliseconds: &[u64], places| {
            let mut count = 0;
            site.hire(milliseconds.iter().copied().map(Duration::from_millis), places, || count += 1);
            count
        };
        let (orders, cold, warm) = (vec![BuildJob::default(); 100], [125, 2, 125, 125], [900, 2, 2, 2]);
        let fresh = || BuildQueue::new(&orders, false);
        assert_eq!(helpers(fresh(), &cold, 5..16), 7);
        assert_eq!(helpers(fresh(), &cold, 5..8), 3);
        assert_eq!(helpers(fresh(), &warm, 5..16), 0);
        assert_eq!(helpers(BuildQueue::new(&orders[..20], false), &cold, 5..16), 0);
        assert_eq!(helpers(BuildQueue::cached(&orders), &cold, 5..16), 0);
    }
}
