//! Finds the combinations of `[tune]` that meet `require`, in time and memory that do not grow with the space.
//!
//! Parameters get their values one after another, and each condition is tested as soon as its
//! parameters have theirs. So one test rules out all combinations that start alike.

use fastrand::Rng;
use indexmap::IndexSet;
use itertools::Itertools;

use super::Mistake;
use super::expression::Expression;
use super::scope::Scope;
use super::space::{Combination, Space};

/// Listing and drawing may each test this many values for each variant that is wanted.
const TESTS_PER_VARIANT: usize = 100;
/// A draw tests no more than this many values of one parameter.
const TESTS_PER_PARAMETER: usize = 32;
/// A draw near a variant changes about this many parameters, and then those that `require` forces.
const CHANGES: f64 = 1.5;

/// The names of all of a row's variants, or of some.
#[derive(Clone, Debug)]
pub struct VariantSample {
    /// The plainest comes first.
    pub names: Vec<String>,
    /// How many variants there are.
    pub total: u64,
    pub is_estimate: bool,
}

impl VariantSample {
    /// A search starts from this many, and a space with no more is listed whole.
    pub const MOST: usize = 5000;
    /// Enough for a first look.
    pub const FEW: usize = 20;

    pub fn whole(names: Vec<String>) -> Self {
        Self { total: names.len() as u64, is_estimate: false, names }
    }

    pub fn is_whole(&self) -> bool {
        self.names.len() as u64 == self.total && !self.is_estimate
    }
}

pub struct SpaceSampler<'a> {
    space: &'a Space,
    /// The sizes, and then the values of `point`.
    scope: Scope<'a>,
    point: Combination,
    /// The parameters that have several values, each with the conditions that its value settles.
    steps: Vec<(usize, Vec<&'a Expression>)>,
    tests_left: usize,
    rng: Rng,
}

impl<'a> SpaceSampler<'a> {
    /// `scope` has the first value of each parameter.
    pub fn new(scope: Scope<'a>, seed: u64) -> Self {
        let (space, rules) = (&scope.manifest.tune, &scope.manifest.keys.require);
        let point = space.first();
        let has_choice = |&axis: &usize| space.count_of(axis) > 1;
        let axes_of = |condition: &Expression| {
            let axes = condition.names().into_iter().filter_map(|name| space.axis_of(name));
            axes.filter(has_choice).sorted().dedup().collect_vec()
        };
        let conditions = rules.iter().flat_map(|rule| rule.get_ref().conjuncts());
        let conditions = conditions.map(|condition| (condition, axes_of(condition)));
        // The conditions with the fewest parameters come first, and parameters without any come last.
        let conditions = conditions.sorted_by_key(|(_, axes)| axes.len()).collect_vec();
        let constrained = conditions.iter().flat_map(|(_, axes)| axes.iter().copied());
        let order: IndexSet<usize> = constrained.chain((0..point.len()).filter(has_choice)).collect();
        let mut steps = order.iter().map(|&axis| (axis, Vec::new())).collect_vec();
        for (condition, axes) in conditions {
            let last = axes.iter().filter_map(|axis| order.get_index_of(axis)).max();
            if let Some((_, settled)) = steps.get_mut(last.unwrap_or(0)) {
                settled.push(condition);
            }
        }
        Self { space, scope, point, steps, tests_left: 0, rng: Rng::with_seed(seed) }
    }

    /// All variants in the manifest's order or, if there are more than `most`, the first and some at random.
    pub fn sample(&mut self, most: usize) -> Result<VariantSample, Mistake> {
        let (space, rules) = (self.space, &self.scope.manifest.keys.require);
        let (mut listed, mut is_whole) = (IndexSet::new(), false);
        let (mut drawn, mut estimate) = (IndexSet::new(), 0.0);
        // Finding no variant ends the row, so that gets the full effort.
        for effort in [most, VariantSample::MOST] {
            if listed.is_empty() && drawn.is_empty() && !is_whole {
                self.tests_left = effort * TESTS_PER_VARIANT;
                is_whole = self.list(0, most, &mut listed)?;
                self.tests_left = if is_whole { 0 } else { effort * TESTS_PER_VARIANT };
                (drawn, estimate) = self.draw_many(most, None)?;
            }
        }
        listed.sort();
        let found = listed.first().into_iter().chain(&drawn).chain(&listed).unique().collect_vec();
        if found.is_empty() {
            let cause = if is_whole {
                "no variant meets `require`"
            } else {
                "no variant that meets `require` was found; write conditions that each have few parameters"
            };
            return Err(self.scope.manifest.texts.mistake(rules[0].span(), cause));
        }
        let is_estimate = !is_whole && !rules.is_empty();
        let total =
            if rules.is_empty() { space.count() } else { two_digits(estimate).max(found.len() as u64) };
        let names = found.into_iter().take(most).map(|point| space.name_of(point)).collect();
        Ok(VariantSample { names, total, is_estimate })
    }

    /// The names of up to `most` variants at random, from all or from those that are like one.
    pub fn draw_names(&mut self, most: usize, near: Option<&[usize]>) -> Result<Vec<String>, Mistake> {
        self.tests_left = most * TESTS_PER_VARIANT;
        Ok(self.draw_many(most, near)?.0.iter().map(|point| self.space.name_of(point)).collect())
    }

    /// Adds the variants that have the present values before `step`. It tells whether it got to the last
    /// of them, with no more than `most` in all.
    fn list(&mut self, step: usize, most: usize, found: &mut IndexSet<Combination>) -> Result<bool, Mistake> {
        let Some(&(axis, _)) = self.steps.get(step) else {
            found.extend(self.variant()?);
            return Ok(found.len() <= most);
        };
        for value in 0..self.space.count_of(axis) {
            if self.tests_left == 0 || (self.allows(step, value) && !self.list(step + 1, most, found)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Up to `most` variants at random, and an estimate of how many there are.
    fn draw_many(
        &mut self,
        most: usize,
        near: Option<&[usize]>,
    ) -> Result<(IndexSet<Combination>, f64), Mistake> {
        let (mut found, mut draws, mut sum) = (IndexSet::new(), 0.0, 0.0);
        while found.len() < most && self.tests_left > 0 && !self.steps.is_empty() {
            draws += 1.0;
            if let Some(choices) = self.draw(near)
                && let Some(variant) = self.variant()?
            {
                found.insert(variant);
                sum += choices;
            }
        }
        Ok((found, sum / f64::max(draws, 1.0)))
    }

    /// Gives each parameter one of the values that are left to it, unless one has none. The result is the
    /// product of the numbers of choices, whose mean is the number of variants (Knuth's estimate).
    fn draw(&mut self, near: Option<&[usize]>) -> Option<f64> {
        let mut choices = 1.0;
        for step in 0..self.steps.len() {
            let axis = self.steps[step].0;
            let stays = near.filter(|_| self.rng.f64() * self.steps.len() as f64 >= CHANGES);
            if stays.is_some_and(|near| self.allows(step, near[axis])) {
                continue;
            }
            let count = self.space.count_of(axis);
            let (start, tested) = (self.rng.usize(..count), count.min(TESTS_PER_PARAMETER));
            let values = (start..start + tested).map(|value| value % count);
            let allowed = values.filter(|&value| self.allows(step, value)).collect_vec();
            choices *= (allowed.len() * count) as f64 / tested as f64;
            let chosen = self.rng.choice(allowed)?;
            self.set(axis, chosen);
        }
        Some(choices)
    }

    /// Gives a step's parameter a value, and tests it. A condition without a result is left to
    /// [`Self::variant`], since an earlier one may guard it, as `B != 0` does `A % B == 0`.
    fn allows(&mut self, step: usize, value: usize) -> bool {
        self.set(self.steps[step].0, value);
        self.tests_left = self.tests_left.saturating_sub(1);
        let holds = |condition| self.scope.value(condition).and_then(|value| value.is_true());
        self.steps[step].1.iter().all(|condition| holds(condition).unwrap_or(true))
    }

    fn set(&mut self, axis: usize, value: usize) {
        let sizes = self.scope.macros.len() - self.point.len();
        self.scope.macros[sizes + axis].1 = self.space.value(axis, value);
        self.point[axis] = value;
    }

    /// The present values, if they meet `require` as it is written.
    fn variant(&self) -> Result<Option<Combination>, Mistake> {
        Ok(self.scope.meets(&self.scope.manifest.keys.require)?.then(|| self.point.clone()))
    }
}

fn two_digits(estimate: f64) -> u64 {
    let unit = 10u64.pow((estimate as u64).checked_ilog10().unwrap_or(0).saturating_sub(1));
    (estimate / unit as f64).round() as u64 * unit
}
