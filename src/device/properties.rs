//! Device and platform properties under their `CL_` names.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub const POCL: &str = "Portable Computing Language";
pub const AMD_PLATFORM: &str = "AMD Accelerated Parallel Processing";

// PCI vendor ids.
pub const AMD: u64 = 0x1002;
pub const INTEL: u64 = 0x8086;
pub const NVIDIA: u64 = 0x10de;

/// The decoded answer to one query.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Bool(bool),
    Number(u64),
    /// A string, a version or the name of an enum's value.
    Text(String),
    /// Extensions, or the names of the bits that are set.
    List(Vec<String>),
    Numbers(Vec<u64>),
    /// The driver gave no answer.
    Refused {
        /// Its error code.
        refused: i32,
    },
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::List(names) => names.iter().format(" ").fmt(f),
            Self::Numbers(numbers) => numbers.iter().format(" ").fmt(f),
            Self::Refused { refused } => write!(f, "refused (error {refused})"),
        }
    }
}

/// All the answers about one device. The getters treat a missing or refused one as empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Properties(pub BTreeMap<String, Value>);

impl Properties {
    /// A text property, without the padding that drivers add.
    pub fn text(&self, name: &str) -> &str {
        match self.0.get(name) {
            Some(Value::Text(text)) => text.trim(),
            _ => "",
        }
    }

    /// An integer property, or the first of a list of sizes.
    pub fn number(&self, name: &str) -> Option<u64> {
        match self.0.get(name)? {
            Value::Number(number) => Some(*number),
            Value::Numbers(numbers) => numbers.first().copied(),
            _ => None,
        }
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        match self.0.get(name)? {
            Value::Bool(value) => Some(*value),
            _ => None,
        }
    }

    pub fn list(&self, name: &str) -> &[String] {
        match self.0.get(name) {
            Some(Value::List(names)) => names,
            _ => &[],
        }
    }

    pub fn lists(&self, name: &str, item: &str) -> bool {
        self.list(name).iter().any(|listed| listed == item)
    }

    pub fn has_extension(&self, extension: &str) -> bool {
        self.lists("CL_DEVICE_EXTENSIONS", extension)
    }

    /// The reported clock. Drivers report 0, 1 or 50 MHz when they do not know, and llvmpipe always 300.
    pub fn megahertz(&self) -> Option<u64> {
        self.number("CL_DEVICE_MAX_CLOCK_FREQUENCY").filter(|megahertz| (301..7000).contains(megahertz))
    }

    /// An NVIDIA card's compute capability, as in 80 for 8.0.
    pub fn nvidia_capability(&self) -> Option<u64> {
        let major = self.number("CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV")?;
        Some(major.saturating_mul(10).saturating_add(self.number("CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV")?))
    }

    pub fn is_pocl(&self) -> bool {
        self.text("CL_PLATFORM_NAME") == POCL
    }

    /// Whether the driver is Mesa on top of a Vulkan driver.
    pub fn is_zink(&self) -> bool {
        self.text("CL_DEVICE_NAME").starts_with("zink")
    }

    /// The PCI id of the card's chip, which several models may share.
    pub(super) fn pci_id(&self) -> Option<u64> {
        // Intel's older drivers have no query, but name devices like "UHD Graphics [0x9b41]".
        let in_name = || {
            let (_, rest) = self.text("CL_DEVICE_NAME").split_once("[0x")?;
            u64::from_str_radix(rest.split_once(']')?.0, 16).ok()
        };
        let queried =
            ["CL_DEVICE_ID_INTEL", "CL_DEVICE_PCIE_ID_AMD"].into_iter().find_map(|name| self.number(name));
        queried.filter(|&id| id != 0).or_else(in_name)
    }

    /// Whether two devices of one driver have the same names.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        ["CL_DEVICE_NAME", "CL_PLATFORM_NAME"].iter().all(|name| self.text(name) == other.text(name))
    }

    /// What tells a card from its twins: its PCI address and its UUID, as far as the driver gives
    /// them. The parts of a divided card share an address.
    pub fn address(&self) -> Vec<&Value> {
        const PARTS: [&str; 6] = [
            "CL_DEVICE_PCI_BUS_INFO_KHR",
            "CL_DEVICE_TOPOLOGY_AMD",
            "CL_DEVICE_PCI_DOMAIN_ID_NV",
            "CL_DEVICE_PCI_BUS_ID_NV",
            "CL_DEVICE_PCI_SLOT_ID_NV",
            "CL_DEVICE_UUID_KHR",
        ];
        PARTS
            .iter()
            .filter_map(|&name| self.0.get(name))
            .filter(|value| !matches!(value, Value::Refused { .. }))
            .collect()
    }

    /// The major and minor number in a property such as `OpenCL C 1.2 PoCL`.
    pub fn version(&self, name: &str) -> Option<(u32, u32)> {
        self.text(name).split_whitespace().find_map(|word| {
            let (major, minor) = word.split_once('.')?;
            Some((major.parse().ok()?, minor.parse().ok()?))
        })
    }
}

impl<const N: usize> From<[(&str, Value); N]> for Properties {
    fn from(pairs: [(&str, Value); N]) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }
}
