//! The parameters of a kernel, and whether a user's arguments match them.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Arg, Element};

/// A scalar or vector type of OpenCL C.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Type {
    /// The type of each lane.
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
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().replace("unsigned ", "u");
        let scalar = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let lanes = [("", 1), ("2", 2), ("3", 3), ("4", 4), ("8", 8), ("16", 16)]
            .into_iter()
            .find(|(digits, _)| *digits == &name[scalar.len()..]);
        match (scalar.parse(), lanes) {
            (Ok(element), Some((_, lanes))) => Ok(Self { element, lanes }),
            _ => Err(format!("'{text}' is no type of OpenCL C, such as float, uchar or int4")),
        }
    }
}

impl TryFrom<String> for Type {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.element.fmt(out)?;
        if self.lanes > 1 { self.lanes.fmt(out) } else { Ok(()) }
    }
}

/// How a parameter is passed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
pub enum Passing {
    /// As a pointer to global or constant memory.
    #[strum(to_string = "a buffer")]
    Buffer,
    /// As a pointer to local memory.
    #[strum(to_string = "local memory")]
    Local,
    /// By value.
    #[strum(to_string = "a value")]
    Value,
}

/// A parameter as the driver tells of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// The name of its type, or of the type that it points to.
    pub type_name: String,
    /// How it is passed.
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
    /// The type of each argument, and where it is given.
    pub args: Vec<(Type, String)>,
}

impl Declared {
    /// Fails unless `args` suit a kernel with `count` parameters, which the driver may not tell more of.
    pub fn check(
        &self,
        kernel: &str,
        args: &[Arg],
        count: usize,
        parameters: &[Parameter],
    ) -> Result<(), String> {
        if count != args.len() {
            let names = parameters.iter().map(|parameter| &parameter.name).join(", ");
            return Err(format!(
                "{}{kernel}({names}) takes {count} arguments, and is given {}",
                self.origin,
                args.len()
            ));
        }
        for (parameter, arg, (given, origin)) in itertools::izip!(parameters, args, &self.args) {
            let passing = match arg {
                Arg::Memory(_) => Passing::Buffer,
                Arg::Local(_) => Passing::Local,
                _ => Passing::Value,
            };
            if !parameter.takes(passing, *given) {
                let Parameter { name, type_name, passing: wanted } = parameter;
                return Err(format!(
                    "{origin}this is {passing} of {given}, but `{name}` of {kernel} is {wanted} of {type_name}"
                ));
            }
        }
        Ok(())
    }
}
