//! A pair of builds in a few figures.

use itertools::Itertools;

use super::{Design, Pair, RowComparison, Verdict};
use crate::stats::geometric_mean;
use crate::suite::{curve_of, family_of};

/// The ratios of some rows, taken together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Overview<'a> {
    pub rows: usize,
    /// Their geometric mean.
    pub mean: f64,
    /// The lowest, with its benchmark.
    pub worst: (f64, &'a str),
    pub best: (f64, &'a str),
}

impl Pair<'_> {
    /// The rates that show what the hardware can do. Times, such as a launch's, are none of them.
    pub fn peaks(&self) -> Option<Overview<'_>> {
        self.overview(|row| {
            !is_ordinary_code(row) && family_of(&row.benchmark) != "user" && row.unit.is_rate()
        })
    }

    /// The rows that show what the compiler makes of code as people write it.
    pub fn ordinary_code(&self) -> Option<Overview<'_>> {
        self.overview(is_ordinary_code)
    }

    fn overview(&self, belongs: fn(&RowComparison) -> bool) -> Option<Overview<'_>> {
        let comparable = |row: &RowComparison| {
            row.verdict != Verdict::Incomparable || self.design == Design::OtherHardware
        };
        let counts = |row: &&RowComparison| {
            belongs(row) && comparable(row) && !row.is_pinned() && curve_of(&row.benchmark).is_none()
        };
        let rows = self.rows.iter().filter(counts);
        let ratios = rows.filter_map(|row| Some((row.ratio?, row.benchmark.as_str()))).collect_vec();
        let (worst, best) = ratios.iter().copied().minmax_by(|a, b| a.0.total_cmp(&b.0)).into_option()?;
        let mean = geometric_mean(ratios.iter().map(|&(ratio, _)| ratio))?;
        Some(Overview { rows: ratios.len(), mean, worst, best })
    }
}

fn is_ordinary_code(row: &RowComparison) -> bool {
    family_of(&row.benchmark) == "code"
}
