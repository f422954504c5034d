//! All combinations of the values of `[sizes]` or of `[tune]`, and their names.

use itertools::Itertools;

use super::expression::{Expression, Literal, is_name};
use super::keys::MacroValues;
use super::{ManifestFiles, Mistake};

/// The name of the variant of a manifest that tunes nothing.
const PLAIN: &str = "plain";

/// One combination: the index of each name's value.
pub type Combination = Vec<usize>;

/// Each name with its values, in the manifest's order.
pub struct Space(Vec<(String, Vec<Literal>)>);

impl Space {
    /// It fails if there are more than `most` combinations.
    pub fn of(choices: &MacroValues, most: usize, texts: &ManifestFiles) -> Result<Self, Mistake> {
        let (mut axes, mut combinations) = (Vec::new(), 1usize);
        for (name, listed) in choices.iter().sorted_by_key(|(_, listed)| listed.span().start) {
            let values = listed.get_ref().iter().map(|choice| choice.0.clone()).collect_vec();
            combinations = combinations.saturating_mul(values.len());
            let cause = if !is_name(name) {
                format!("`{name}` cannot be the name of a macro")
            } else if values.is_empty() || !values.iter().map(Literal::to_string).all_unique() {
                format!("`{name}` needs at least one value, and none twice")
            } else if combinations > most {
                format!("with `{name}` there are {combinations} combinations, and the limit is {most}")
            } else {
                axes.push((name.clone(), values));
                continue;
            };
            return Err(texts.mistake(listed.span(), cause));
        }
        Ok(Self(axes))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().contains(name)
    }

    pub fn is_used_by(&self, expression: &Expression) -> bool {
        expression.names().iter().any(|name| self.has(name))
    }

    /// A space without names has one point.
    pub fn points(&self) -> impl Iterator<Item = Combination> {
        self.0.iter().map(|(_, values)| 0..values.len()).multi_cartesian_product()
    }

    pub fn at<'a>(&'a self, point: &'a [usize]) -> impl Iterator<Item = (&'a str, &'a Literal)> {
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
        let index = |((_, values), (_, text)): (&(String, Vec<Literal>), (&str, &str))| {
            values.iter().position(|value| value.to_string() == text)
        };
        let point: Combination = self.0.iter().zip(settings_of(variant)).map(index).collect::<Option<_>>()?;
        (point.len() == self.0.len() && self.name_of(&point) == variant).then_some(point)
    }
}

/// The tuning parameters in the name of a variant, each with its value.
pub fn settings_of(variant: &str) -> impl Iterator<Item = (&str, &str)> {
    variant.split(',').filter_map(|setting| setting.split_once(':'))
}
