//! Chooses benchmarks by id, leading segments or glob.

use std::fmt;
use std::str::FromStr;

use globset::{GlobBuilder, GlobMatcher};
use itertools::Itertools;

use super::{Benchmark, Suite, family_of};

#[derive(Clone, Debug, thiserror::Error)]
pub enum BadFilter {
    #[error(transparent)]
    NotAGlob(#[from] globset::Error),
    #[error("no benchmark matches '{filter}'; choose from {families}, or see `clgauge list`")]
    NoMatch { filter: String, families: String },
}

/// An id, its leading segments, or a glob.
#[derive(Clone, Debug)]
pub struct Filter(GlobMatcher);

impl FromStr for Filter {
    type Err = BadFilter;

    fn from_str(text: &str) -> Result<Self, BadFilter> {
        let glob = GlobBuilder::new(text.trim_end_matches('/')).case_insensitive(true).build();
        Ok(Self(glob?.compile_matcher()))
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.glob().fmt(formatter)
    }
}

impl Filter {
    pub fn matches(&self, id: &str) -> bool {
        let leading = id.match_indices(['/', '@']).map(|(end, _)| &id[..end]);
        leading.chain([id]).any(|segments| self.0.is_match(segments))
    }

    /// Fails, with the choices, unless the filter matches one of `ids`.
    pub fn must_match<'a>(&self, ids: impl Iterator<Item = &'a str> + Clone) -> Result<(), BadFilter> {
        let matches = ids.clone().any(|id| self.matches(id));
        let families = || ids.map(family_of).unique().join(", ");
        matches.ok_or_else(|| BadFilter::NoMatch { filter: self.to_string(), families: families() })
    }
}

impl Suite {
    /// The benchmarks that `filters` select, in the suite's order.
    ///
    /// A filter selects from the default set. With `all`, or if it matches nothing there, it
    /// selects from every benchmark. A user's kernels take the place of the default set, and are
    /// all selected unless a filter picks among them.
    pub fn select(&self, filters: &[Filter], all: bool) -> Result<Vec<&Benchmark>, BadFilter> {
        let mut user = self.benchmarks().filter(|benchmark| benchmark.user.is_some()).peekable();
        let has_user_kernels = user.peek().is_some();
        let picks_user_kernels =
            user.any(|benchmark| filters.iter().any(|filter| filter.matches(&benchmark.id)));
        let is_implied = |benchmark: &Benchmark| match benchmark.user {
            Some(_) => !picks_user_kernels,
            None => filters.is_empty() && (all || (benchmark.default && !has_user_kernels)),
        };
        let mut selected = self.benchmarks().map(is_implied).collect_vec();
        for filter in filters {
            filter.must_match(self.benchmarks().map(|benchmark| benchmark.id.as_str()))?;
            let widen =
                all || !self.benchmarks().any(|benchmark| benchmark.default && filter.matches(&benchmark.id));
            for (selected, benchmark) in selected.iter_mut().zip(self.benchmarks()) {
                *selected |= (widen || benchmark.default) && filter.matches(&benchmark.id);
            }
        }
        let flagged = self.benchmarks().zip(selected);
        Ok(flagged.filter_map(|(benchmark, selected)| selected.then_some(benchmark)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids(filter: &str, all: bool) -> Vec<&'static str> {
        Suite::built_in()
            .select(&[filter.parse().unwrap()], all)
            .unwrap()
            .iter()
            .map(|benchmark| benchmark.id.as_str())
            .collect()
    }

    #[test]
    fn filters_select_from_the_default_set_first() {
        assert_eq!(ids("flops", false), ["flops/f16", "flops/f32", "flops/f64"]);
        assert_eq!(ids("flops/", true).len(), 5);
        assert_eq!(ids("flops/bf16", false), ["flops/bf16"]);
        assert_eq!(ids("*/read", false), ["global/read", "image/read", "local/read"]);
        assert_eq!(ids("atomics/local/cas-*", false).len(), 2);
    }

    #[test]
    fn part_of_a_segment_matches_nothing_and_lists_the_choices() {
        let error = Suite::built_in().select(&["flop".parse().unwrap()], true).err().unwrap();
        assert!(error.to_string().contains("choose from flops, int"), "{error}");
    }
}
