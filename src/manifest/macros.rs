//! The values of sizes and tuning parameters, which reach the kernel as macros.

use std::collections::BTreeMap;

use anyhow::bail;
use serde::Deserialize;
use toml::Spanned;

use super::expression::Literal;

pub type MacroValues = BTreeMap<String, Spanned<Vec<MacroValue>>>;

/// A value of a size or of a tuning parameter. It becomes part of a name.
#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct MacroValue(pub Literal);

impl TryFrom<toml::Value> for MacroValue {
    type Error = anyhow::Error;

    fn try_from(value: toml::Value) -> anyhow::Result<Self> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        Ok(Self(match value {
            toml::Value::Integer(whole) => Literal::Whole(whole.into()),
            toml::Value::Boolean(flag) => Literal::Whole(flag.into()),
            toml::Value::Float(real) if real.is_finite() => Literal::Real(real),
            toml::Value::String(word) if (1..=40).contains(&word.len()) && word.chars().all(is_plain) => {
                let real =
                    word.parse().ok().filter(|real: &f64| real.is_finite() && real.to_string() == word);
                word.parse()
                    .map(Literal::Whole)
                    .ok()
                    .or(real.map(Literal::Real))
                    .unwrap_or(Literal::Word(word))
            }
            _ => bail!("expected a number, or one word such as \"float4\""),
        }))
    }
}
