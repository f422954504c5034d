//! Turns a driver's raw answer into a [`Value`], whatever its length.

use itertools::Itertools;

use super::Value;

/// The names of an enum's values, or of a bit field's bits.
pub type Names = &'static [(u64, &'static str)];

const PARTITIONS: Names = &[
    (0, "CL_NONE"),
    (0x1086, "CL_DEVICE_PARTITION_EQUALLY"),
    (0x1087, "CL_DEVICE_PARTITION_BY_COUNTS"),
    (0x1088, "CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN"),
    (0x4052, "CL_DEVICE_PARTITION_BY_NAMES_INTEL"),
];

/// How the answer to a query is laid out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Text,
    /// A C string of names with spaces between them.
    Words,
    Number,
    /// An unsigned integer that counts bytes.
    Bytes,
    Bool,
    /// An array of `size_t`.
    Sizes,
    Bits(Names),
    Choice(Names),
    /// An array of `cl_device_partition_property`.
    Partitions,
    Version,
    /// An array of `cl_name_version`.
    NamedVersions,
    Uuid,
    /// Domain, bus, device and function.
    PciAddress,
}

impl Encoding {
    pub fn decode(self, answer: &[u8]) -> Value {
        const NAME_VERSION_BYTES: usize = 68;
        let array = |width| answer.chunks_exact(width).map(integer);
        match self {
            Self::Text | Self::Words => self.of_text(&text(answer)),
            Self::Sizes if answer.is_empty() => Value::List(Vec::new()),
            Self::Sizes => Value::Numbers(array(size_of::<usize>()).collect()),
            Self::Partitions => {
                Value::List(array(size_of::<usize>()).map(|code| name(PARTITIONS, code)).collect())
            }
            Self::NamedVersions => {
                let entries =
                    answer.as_chunks::<NAME_VERSION_BYTES>().0.iter().map(|entry| entry.split_at(4));
                Self::named_versions(entries.map(|(version, name)| (text(name), integer(version))))
            }
            Self::Uuid => {
                let dash = |index| if [4, 6, 8, 10].contains(&index) { "-" } else { "" };
                let digits =
                    answer.iter().enumerate().map(|(index, byte)| format!("{}{byte:02x}", dash(index)));
                Value::Text(digits.collect())
            }
            Self::PciAddress => {
                let (domain, bus, device, function) = match *answer {
                    // AMD's own query ends in three bytes, and has no domain.
                    [.., bus, device, function] if answer.len() == 24 => {
                        (0, bus.into(), device.into(), function.into())
                    }
                    _ => array(4).next_tuple().unwrap_or_default(),
                };
                Value::Text(format!("PCI-E, {domain:04x}:{bus:02x}:{device:02x}.{function}"))
            }
            _ => self.of_number(integer(answer)),
        }
    }

    /// The constants that an answer is made of, if it is.
    pub fn names(self) -> Names {
        match self {
            Self::Bits(names) | Self::Choice(names) => names,
            Self::Partitions => PARTITIONS,
            _ => &[],
        }
    }

    pub fn of_number(self, number: u64) -> Value {
        match self {
            Self::Bool => Value::Bool(number != 0),
            Self::Bits(names) => {
                let set = (0..64).map(|index| 1 << index).filter(|bit| number & bit != 0);
                Value::List(set.map(|bit| name(names, bit)).collect())
            }
            Self::Choice(names) => Value::Text(name(names, number)),
            Self::Version => Value::Text(version(number)),
            _ => Value::Number(number),
        }
    }

    pub fn of_text(self, text: &str) -> Value {
        match self {
            Self::Words => Value::List(text.split_whitespace().map(String::from).collect()),
            _ => Value::Text(text.to_owned()),
        }
    }

    /// A list of `name:major.minor.patch` from names and their `cl_version`.
    pub fn named_versions(entries: impl Iterator<Item = (String, u64)>) -> Value {
        Value::List(entries.map(|(name, number)| format!("{name}:{}", version(number))).collect())
    }
}

fn integer(bytes: &[u8]) -> u64 {
    let push = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
    if cfg!(target_endian = "little") { bytes.iter().rfold(0, push) } else { bytes.iter().fold(0, push) }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

fn name(names: Names, code: u64) -> String {
    let known = names.iter().find(|&&(known, _)| known == code);
    known.map_or_else(|| format!("{code:#x}"), |(_, name)| name.to_string())
}

fn version(packed: u64) -> String {
    format!("{}.{}.{}", packed >> 22, packed >> 12 & 0x3ff, packed & 0xfff)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::queries;

    #[test]
    fn unknown_bits_are_kept_as_numbers() {
        let value = Encoding::Bits(&[(1, "ONE"), (2, "TWO")]).decode(&0x42u64.to_ne_bytes());
        assert_eq!(value.to_string(), "TWO 0x40");
    }

    #[test]
    fn answers_of_any_length_decode_and_survive_json() {
        for (query, length) in queries::all().cartesian_product([0, 1, 3, 4, 8, 9, 70]) {
            let value = query.2.decode(&vec![0xff; length]);
            let read: Value = serde_json::from_str(&serde_json::to_string(&value).unwrap()).unwrap();
            assert_eq!(read.to_string(), value.to_string(), "{}", query.1);
        }
    }
}
