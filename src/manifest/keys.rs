//! The keys of a manifest as they are written, each with its span in the file.

use std::fmt;

use anyhow::bail;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::expression::Expression;
use super::kind::WrittenType;
use super::macros::MacroValues;
use crate::plan::Tolerance;

pub type Sizes = Spanned<Vec<Expression>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keys {
    pub source: Spanned<String>,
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
    /// Whether the caches are emptied before each launch.
    #[serde(default)]
    pub cold: bool,
    pub flops: Option<Spanned<Expression>>,
    pub operations: Option<Spanned<Expression>>,
    pub bytes: Option<Spanned<Expression>>,
    #[serde(default)]
    pub require: Vec<Spanned<Expression>>,
    #[serde(default)]
    pub sizes: MacroValues,
    #[serde(default)]
    pub tune: MacroValues,
}

impl Keys {
    pub fn options(&self) -> &str {
        self.options.as_ref().map_or("", |options| options.get_ref())
    }

    pub fn calls(&self) -> impl Iterator<Item = &LaunchKeys> {
        [&self.setup, &self.launches, &self.reference].into_iter().flat_map(|calls| &calls.0)
    }

    pub fn sources(&self) -> impl Iterator<Item = &Spanned<String>> {
        [&self.source].into_iter().chain(self.calls().flat_map(|call| &call.source))
    }

    pub fn arrays(&self) -> impl Iterator<Item = &Spanned<String>> {
        self.arguments().flat_map(Argument::files)
    }

    pub fn arguments(&self) -> impl ExactSizeIterator<Item = &Argument> {
        self.args.get_ref().iter().map(Spanned::get_ref)
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.arguments().position(|argument| argument.name.as_deref() == Some(name))
    }

    /// The indices of the arguments that a launch takes.
    pub fn taken_by(&self, call: &LaunchKeys) -> Vec<usize> {
        match &call.args {
            Some(names) => names.iter().filter_map(|name| self.index_of(name.get_ref())).collect(),
            None => (0..self.arguments().len()).collect(),
        }
    }

    pub fn is_taken_by(&self, launches: &Launches, index: usize) -> bool {
        launches.0.iter().any(|call| self.taken_by(call).contains(&index))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LaunchKeys {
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
pub struct Launches(pub Vec<LaunchKeys>);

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
        Ok(Self(vec![LaunchKeys::deserialize(MapAccessDeserializer::new(one))?]))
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
    pub kind: WrittenType,
    pub value: Option<Expressions>,
    pub local: Option<Expression>,
    pub count: Option<Expression>,
    pub fill: Option<Fill>,
    pub range: Option<[Expression; 2]>,
    pub file: Option<Spanned<String>>,
    #[serde(default)]
    pub repeat: bool,
    #[serde(default)]
    pub restore: bool,
    #[serde(default)]
    pub output: bool,
    /// The first element that is checked, and how many are.
    pub part: Option<[Expression; 2]>,
    pub expected: Option<Spanned<String>>,
    pub tolerance: Option<WrittenTolerance>,
    #[serde(default)]
    pub partial: bool,
    pub portable: Option<bool>,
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

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let fill = if let Some(Fill::With(numbers)) = &self.fill { Some(numbers) } else { None };
        let lists = self.value.iter().chain(fill).flat_map(|numbers| &numbers.0);
        lists.chain(&self.local).chain(&self.count).chain(self.range.iter().chain(&self.part).flatten())
    }
}

/// One number, or a list of them.
#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Expressions(pub Vec<Expression>);

impl TryFrom<toml::Value> for Expressions {
    type Error = anyhow::Error;

    fn try_from(value: toml::Value) -> anyhow::Result<Self> {
        match value {
            toml::Value::Array(list) if list.is_empty() => bail!("the list is empty"),
            toml::Value::Array(list) => list.into_iter().map(Expression::try_from).collect(),
            one => Expression::try_from(one).map(|expression| vec![expression]),
        }
        .map(Self)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum Fill {
    Random,
    Index,
    With(Expressions),
}

impl TryFrom<toml::Value> for Fill {
    type Error = anyhow::Error;

    fn try_from(value: toml::Value) -> anyhow::Result<Self> {
        match value.as_str() {
            Some("random") => Ok(Self::Random),
            Some("index") => Ok(Self::Index),
            _ => Expressions::try_from(value).map(Self::With),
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
pub enum WrittenTolerance {
    Share(f64),
    Parts {
        #[serde(default)]
        absolute: f64,
        #[serde(default)]
        relative: f64,
    },
}

impl WrittenTolerance {
    pub fn tolerance(self) -> Tolerance {
        match self {
            Self::Share(relative) => Tolerance { absolute: 0.0, relative },
            Self::Parts { absolute, relative } => Tolerance { absolute, relative },
        }
    }
}
