//! Each benchmark's values over driver versions.

use std::cmp::Reverse;

use itertools::Itertools;

use super::pool::Pool;
use crate::results::{Record, Row};

/// One piece of hardware under one family of drivers.
#[derive(Clone, Copy, Debug)]
pub struct Lineage<'a> {
    /// Its builds, in the order of their versions. There is at least one.
    pub pools: &'a [Pool<'a>],
}

impl<'a> Lineage<'a> {
    /// The lineages among `pools`, the most recently measured first.
    pub fn all(pools: &'a [Pool<'a>]) -> impl Iterator<Item = Self> {
        let lineages =
            pools.chunk_by(|a, b| a.group.lineage() == b.group.lineage()).map(|pools| Self { pools });
        lineages
            .sorted_by_cached_key(|lineage| Reverse(lineage.records().map(|record| &record.origin.run).max()))
    }

    pub fn name(self) -> String {
        self.pools[0].group.lineage()
    }

    pub fn latest(self, most: usize) -> Self {
        Self { pools: &self.pools[self.pools.len().saturating_sub(most)..] }
    }

    /// A benchmark's value under each build that has one, with the build's place.
    pub fn over_versions(self, benchmark: &str) -> Vec<(f64, f64)> {
        // Other revisions than the latest, or versions of a user's kernel, would look like a driver's doing.
        let measured = self.pools.iter().filter(|pool| pool.row(benchmark).is_some());
        let latest = measured.max_by_key(|pool| &pool.group.latest().origin.run);
        let meaning = latest.and_then(|pool| Some(pool.row(benchmark)?.latest.meaning()));
        let point = |(place, pool): (usize, &Pool)| {
            Some((
                place as f64,
                pool.row(benchmark).filter(|row| Some(row.latest.meaning()) == meaning)?.value?,
            ))
        };
        self.pools.iter().enumerate().filter_map(point).collect()
    }

    fn records(self) -> impl Iterator<Item = &'a Record> {
        self.pools.iter().flat_map(|pool| pool.group.records.iter().copied())
    }
}

/// One row of each benchmark that has a value in `lineages`, curves aside.
pub fn benchmarks<'a>(lineages: &[Lineage<'a>]) -> Vec<&'a Row> {
    let rows = lineages.iter().flat_map(|lineage| lineage.pools).flat_map(Pool::values).map(|(row, _)| row);
    rows.filter(|row| row.point.is_none()).unique_by(|row| &row.benchmark).collect()
}
