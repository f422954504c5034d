//! The parameters of a kernel, and whether a user's arguments match them.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, bail, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Element;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Type {
    pub element: Element,
    /// 1 for a scalar.
    pub lanes: u64,
}

impl Type {
    /// The size of one. Three lanes take the room of four.
    pub fn bytes(self) -> u64 {
        self.element.bytes() as u64 * self.lanes.next_power_of_two()
    }
}

impl FromStr for Type {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().replace("unsigned ", "u");
        let scalar = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let lanes = [("", 1), ("2", 2), ("3", 3), ("4", 4), ("8", 8), ("16", 16)]
            .into_iter()
            .find(|(digits, _)| *digits == &name[scalar.len()..]);
        match (scalar.parse(), lanes) {
            (Ok(element), Some((_, lanes))) => Ok(Self { element, lanes }),
            _ => bail!("'{text}' is no type of OpenCL C, such as float, uchar or int4"),
        }
    }
}

impl TryFrom<String> for Type {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.element.fmt(out)?;
        if self.lanes > 1 { self.lanes.fmt(out) } else { Ok(()) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
pub enum Passing {
    /// As a pointer to global or constant memory.
    #[strum(to_string = "a buffer")]
    Buffer,
    #[strum(to_string = "local memory")]
    Local,
    #[strum(to_string = "a value")]
    Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    /// The name of its type, or of the type that it points to.
    pub type_name: String,
    pub passing: Passing,
}

impl Parameter {
    /// A pointer may have other lanes, and a type that the kernel defines itself may be anything.
    fn takes(&self, passing: Passing, given: Type) -> bool {
        let shape = |kind: Type| {
            (kind.element.is_float(), kind.element.bytes(), (passing == Passing::Value).then_some(kind.lanes))
        };
        let is_handle = self.type_name.starts_with("image") && self.type_name.ends_with("_t")
            || self.type_name == "sampler_t";
        self.passing == passing
            && !is_handle
            && self.type_name.parse().ok().is_none_or(|declared| shape(declared) == shape(given))
    }
}

/// What a manifest says of a launch. Each origin is a file and a line, to start a message with.
#[derive(Clone, Debug, PartialEq)]
pub struct Declared {
    /// Where the kernel is named.
    pub origin: String,
    /// How each argument is passed, its type, and where it is given.
    pub args: Vec<(Passing, Type, String)>,
}

impl Declared {
    /// Fails unless the arguments suit a kernel with `count` parameters, which the driver may not tell more of.
    pub fn check(&self, kernel: &str, count: usize, parameters: &[Parameter]) -> Result<()> {
        let Self { origin, args } = self;
        let names = parameters.iter().map(|parameter| &parameter.name).format(", ");
        ensure!(
            count == args.len(),
            "{origin}{kernel}({names}) takes {count} arguments, and is given {}",
            args.len()
        );
        for (parameter, (passing, given, origin)) in parameters.iter().zip(args) {
            let Parameter { name, type_name, passing: wanted } = parameter;
            ensure!(
                parameter.takes(*passing, *given),
                "{origin}this is {passing} of {given}, but `{name}` of {kernel} is {wanted} of {type_name}"
            );
        }
        Ok(())
    }
}
