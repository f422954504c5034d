//! One launch of a kernel: its range and its arguments.

use super::{Declared, Number, Source};
use crate::device::Limits;

/// An argument of a kernel.
#[derive(Clone, Debug, PartialEq)]
pub enum Arg {
    /// One of the plan's allocations.
    Memory(usize),
    /// A scalar or a vector, as its bytes.
    Value(Vec<u8>),
    /// This many bytes of local memory.
    Local(u64),
    /// The calibrated iterations as a `uint`, under [`Scale::Trips`](super::Scale::Trips).
    Trips,
    /// The value of the macro `SALT`, under [`Command::Compile`](super::Command::Compile).
    Salt,
}

impl Arg {
    pub fn of(value: impl Number) -> Self {
        Self::Value(bytemuck::bytes_of(&value).to_vec())
    }

    /// A size or a count as a `uint`. It panics if the number does not fit.
    pub fn uint(number: u64) -> Self {
        Self::of(u32::try_from(number).expect("the limits keep counts within 32 bits"))
    }
}

/// The work-items of a launch, in one to three dimensions.
#[derive(Clone, Debug, PartialEq)]
pub struct Range {
    /// How many there are in each dimension.
    pub global: Vec<u64>,
    /// How many a work-group has in each. Without it, the driver chooses.
    pub local: Option<Vec<u64>>,
}

impl Range {
    /// A range whose groups the driver chooses.
    pub fn new(global: &[u64]) -> Self {
        Self { global: global.to_vec(), local: None }
    }

    /// The range, cut into groups of this shape.
    pub fn in_groups(self, local: &[u64]) -> Self {
        Self { local: Some(local.to_vec()), ..self }
    }

    /// A line of `groups` groups with `group` work-items each.
    pub fn line(groups: u64, group: u64) -> Self {
        Self::new(&[groups * group]).in_groups(&[group])
    }

    /// A line with as many groups of `group` work-items as keep every compute unit busy.
    pub fn filling(group: u64, limits: &Limits) -> Self {
        Self::line(limits.groups(group), group)
    }

    pub fn items(&self) -> u64 {
        self.global.iter().product()
    }

    /// The work-items of one group, unless the driver chooses.
    pub fn group(&self) -> Option<u64> {
        self.local.as_ref().map(|local| local.iter().product())
    }

    /// Whether it has one to three dimensions, each of which its groups divide.
    pub(super) fn is_whole(&self) -> bool {
        let divides = |local: &Vec<u64>| {
            let mut sizes = self.global.iter().zip(local);
            local.len() == self.global.len() && sizes.all(|(&all, &each)| all.is_multiple_of(each))
        };
        (1..=3).contains(&self.global.len()) && self.local.as_ref().is_none_or(divides)
    }
}

/// One launch of a kernel.
#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub source: Source,
    /// The kernel's name in it.
    pub kernel: String,
    pub range: Range,
    pub args: Vec<Arg>,
    /// The types that the kernel's parameters are held against, if a manifest gives them.
    pub declared: Option<Declared>,
}

impl Launch {
    pub fn new(source: Source, kernel: &str, range: Range, args: impl Into<Vec<Arg>>) -> Self {
        Self { source, kernel: kernel.to_owned(), range, args: args.into(), declared: None }
    }

    pub fn items(&self) -> u64 {
        self.range.items()
    }
}
