//! The `type` of an argument, which may depend on a size.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde::Deserialize;

use super::expression::Literal;
use super::macros::MacroValues;
use crate::plan::Type;

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a type such as \"float\", or { PRECISION.32 = \"float\", ... }")]
pub enum WrittenType {
    /// A type, or a size whose values are types.
    Name(String),
    /// One size, and the type at each of its values.
    BySize(BTreeMap<String, BTreeMap<String, String>>),
}

impl WrittenType {
    /// The type in a row, whose sizes `value_of` gives.
    pub fn resolve(&self, value_of: impl Fn(&str) -> Option<Literal>) -> Result<Type> {
        match self {
            Self::Name(name) => {
                name.parse().or_else(|error| value_of(name).ok_or(error)?.to_string().parse())
            }
            Self::BySize(sizes) => {
                let Ok((size, types)) = sizes.iter().exactly_one() else {
                    bail!("a type depends on one size")
                };
                let value = value_of(size).with_context(|| format!("`{size}` is no size"))?;
                types
                    .get(&value.to_string())
                    .with_context(|| format!("there is no type for {size} = {value}"))?
                    .parse()
            }
        }
    }

    /// The types that it has in any row.
    pub fn all(&self, sizes: &MacroValues) -> Result<Vec<Type>> {
        let name = match self {
            Self::Name(name) => Some(name),
            Self::BySize(sizes) => sizes.keys().next(),
        };
        match name.and_then(|name| sizes.get(name)) {
            Some(values) => {
                values.get_ref().iter().map(|value| self.resolve(|_| Some(value.0.clone()))).collect()
            }
            None => Ok(vec![self.resolve(|_| None)?]),
        }
    }
}
