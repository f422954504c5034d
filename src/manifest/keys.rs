//! The keys of a manifest as they are written, each with its place in the file.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::formula::{Formula, Value};
use crate::plan::{Tolerance, Type};

pub type Number = Spanned<Formula>;
pub type Sizes = Spanned<Vec<Formula>>;
pub type Choices = BTreeMap<String, Spanned<Vec<Choice>>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keys {
    pub source: Spanned<String>,
    #[serde(default)]
    pub options: Option<Spanned<String>>,
    pub kernel: Option<Spanned<String>>,
    pub global: Option<Sizes>,
    pub local: Option<Sizes>,
    #[serde(default)]
    pub launches: Launches,
    #[serde(default)]
    pub setup: Launches,
    #[serde(default)]
    pub reference: Launches,
    pub args: Spanned<Vec<Spanned<Argument>>>,
    /// Whether buffers get a margin that catches overruns. They do unless this says otherwise.
    pub guard: Option<bool>,
    pub flops: Option<Number>,
    pub operations: Option<Number>,
    pub bytes: Option<Number>,
    #[serde(default)]
    pub require: Vec<Number>,
    #[serde(default)]
    pub sizes: Choices,
    #[serde(default)]
    pub tune: Choices,
}

impl Keys {
    /// The options for the compiler.
    pub fn options(&self) -> &str {
        self.options.as_ref().map_or("", |options| options.get_ref())
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        [&self.setup, &self.launches, &self.reference].into_iter().flat_map(|calls| &calls.0)
    }

    pub fn sources(&self) -> impl Iterator<Item = &Spanned<String>> {
        [&self.source].into_iter().chain(self.calls().flat_map(|call| &call.source))
    }

    pub fn arrays(&self) -> impl Iterator<Item = &Spanned<String>> {
        self.args.get_ref().iter().flat_map(|argument| argument.get_ref().files())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// Its file, if that is not the manifest's.
    pub source: Option<Spanned<String>>,
    pub kernel: Spanned<String>,
    pub global: Sizes,
    pub local: Option<Sizes>,
    /// The names of its arguments. Without them, it takes all.
    pub args: Option<Vec<Spanned<String>>>,
}

/// One launch, or a list of them.
#[derive(Default)]
pub struct Launches(pub Vec<Call>);

impl<'de> Deserialize<'de> for Launches {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Launches {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a launch such as { kernel = \"name\", global = [\"N\"] }, or a list of them")
    }

    fn visit_map<A: MapAccess<'de>>(self, one: A) -> Result<Self, A::Error> {
        Ok(Self(vec![Call::deserialize(MapAccessDeserializer::new(one))?]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(Self)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Argument {
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub kind: Type,
    pub value: Option<Numbers>,
    pub local: Option<Formula>,
    pub count: Option<Formula>,
    pub fill: Option<Fill>,
    pub range: Option<[Formula; 2]>,
    pub file: Option<Spanned<String>>,
    #[serde(default)]
    pub repeat: bool,
    #[serde(default)]
    pub restore: bool,
    #[serde(default)]
    pub output: bool,
    /// The first element that is checked, and how many are.
    pub part: Option<[Formula; 2]>,
    pub expected: Option<Spanned<String>>,
    pub tolerance: Option<Allowed>,
}

impl Argument {
    pub fn is_buffer(&self) -> bool {
        self.value.is_none() && self.local.is_none()
    }

    pub fn has_contents(&self) -> bool {
        self.fill.is_some() || self.file.is_some()
    }

    pub fn files(&self) -> impl Iterator<Item = &Spanned<String>> {
        self.file.iter().chain(&self.expected)
    }

    pub fn formulas(&self) -> impl Iterator<Item = &Formula> {
        let fill = if let Some(Fill::With(numbers)) = &self.fill { Some(numbers) } else { None };
        let lists = self.value.iter().chain(fill).flat_map(|numbers| &numbers.0);
        lists.chain(&self.local).chain(&self.count).chain(self.range.iter().chain(&self.part).flatten())
    }
}

/// One number, or a list of them.
#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Numbers(pub Vec<Formula>);

impl TryFrom<toml::Value> for Numbers {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value {
            toml::Value::Array(list) if list.is_empty() => Err("the list is empty".into()),
            toml::Value::Array(list) => list.into_iter().map(Formula::try_from).collect(),
            one => Formula::try_from(one).map(|formula| vec![formula]),
        }
        .map(Self)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum Fill {
    Random,
    Index,
    With(Numbers),
}

impl TryFrom<toml::Value> for Fill {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value.as_str() {
            Some("random") => Ok(Self::Random),
            Some("index") => Ok(Self::Index),
            _ => value.try_into().map(Self::With).map_err(|error: toml::de::Error| error.message().into()),
        }
    }
}

/// How far an output may be from its answers.
#[derive(Clone, Copy, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a number, or { absolute = ..., relative = ... }"
)]
pub enum Allowed {
    Share(f64),
    Spelt {
        #[serde(default)]
        absolute: f64,
        #[serde(default)]
        relative: f64,
    },
}

impl Allowed {
    pub fn tolerance(self) -> Tolerance {
        match self {
            Self::Share(relative) => Tolerance { absolute: 0.0, relative },
            Self::Spelt { absolute, relative } => Tolerance { absolute, relative },
        }
    }
}

/// A value of a size or of a tuning parameter. It becomes part of a name.
#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Choice(pub Value);

impl TryFrom<toml::Value> for Choice {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        Ok(Self(match value {
            toml::Value::Integer(whole) => Value::Whole(whole.into()),
            toml::Value::Boolean(flag) => Value::Whole(flag.into()),
            toml::Value::Float(real) if real.is_finite() => Value::Real(real),
            toml::Value::String(word) if (1..=40).contains(&word.len()) && word.chars().all(is_plain) => {
                let real =
                    word.parse().ok().filter(|real: &f64| real.is_finite() && real.to_string() == word);
                word.parse().map(Value::Whole).ok().or(real.map(Value::Real)).unwrap_or(Value::Word(word))
            }
            _ => return Err("expected a number, or one word such as \"float4\"".into()),
        }))
    }
}
