//! All combinations of the values of `[sizes]` or of `[tune]`, and their names.

use indexmap::IndexMap;
use itertools::Itertools;

use super::expression::{Expression, Literal, is_name};
use super::macros::MacroValues;
use super::{ManifestFiles, Mistake};

/// The name of the variant of a manifest that tunes nothing.
const PLAIN: &str = "plain";

/// One combination: the index of each name's value.
pub type Combination = Vec<usize>;

/// Each name with its values by their spelling, in the manifest's order.
pub struct Space(IndexMap<String, IndexMap<String, Literal>>);

impl Space {
    /// It fails if there are more than `most` combinations.
    pub fn of(choices: &MacroValues, most: u64, texts: &ManifestFiles) -> Result<Self, Mistake> {
        let (mut axes, mut combinations) = (IndexMap::new(), 1u128);
        for (name, listed) in choices.iter().sorted_by_key(|(_, listed)| listed.span().start) {
            let values: IndexMap<_, _> =
                listed.get_ref().iter().map(|choice| (choice.0.to_string(), choice.0.clone())).collect();
            combinations *= values.len() as u128;
            let cause = if !is_name(name) {
                format!("`{name}` cannot be the name of a macro")
            } else if values.is_empty() || values.len() < listed.get_ref().len() {
                format!("`{name}` needs at least one value, and none twice")
            } else if combinations > most.into() {
                format!("with `{name}` there are {combinations} combinations, and the limit is {most}")
            } else {
                axes.insert(name.clone(), values);
                continue;
            };
            return Err(texts.mistake(listed.span(), cause));
        }
        Ok(Self(axes))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// A name's index in a combination.
    pub fn axis_of(&self, name: &str) -> Option<usize> {
        self.0.get_index_of(name)
    }

    /// The number of combinations.
    pub fn count(&self) -> u64 {
        self.0.values().map(|values| values.len() as u64).product()
    }

    /// The number of one name's values.
    pub fn count_of(&self, axis: usize) -> usize {
        self.0[axis].len()
    }

    pub fn value(&self, axis: usize, index: usize) -> &Literal {
        &self.0[axis][index]
    }

    pub fn first(&self) -> Combination {
        vec![0; self.0.len()]
    }

    pub fn is_used_by(&self, expression: &Expression) -> bool {
        expression.names().iter().any(|name| self.has(name))
    }

    /// A space without names has one point.
    pub fn points(&self) -> impl Iterator<Item = Combination> {
        self.0.values().map(|values| 0..values.len()).multi_cartesian_product()
    }

    pub fn at(&self, point: &[usize]) -> impl Iterator<Item = (&str, &Literal)> {
        self.0.iter().zip(point).map(|((name, values), &index)| (name.as_str(), &values[index]))
    }

    /// Such as `TILE:64,DEPTH:8`.
    pub fn name_of(&self, point: &[usize]) -> String {
        if point.is_empty() {
            PLAIN.into()
        } else {
            self.at(point).map(|(name, value)| format!("{name}:{value}")).join(",")
        }
    }

    pub fn point_named(&self, variant: &str) -> Option<Combination> {
        let settings = self.0.values().zip(settings_of(variant));
        let point: Combination =
            settings.map(|(values, (_, text))| values.get_index_of(text)).collect::<Option<_>>()?;
        (point.len() == self.0.len() && self.name_of(&point) == variant).then_some(point)
    }
}

/// The tuning parameters in the name of a variant, each with its value.
pub fn settings_of(variant: &str) -> impl Iterator<Item = (&str, &str)> {
    variant.split(',').filter_map(|setting| setting.split_once(':'))
}
