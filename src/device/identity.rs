//! Which hardware and which driver a device is. Every key is derived here, from the raw strings.

use std::cmp::Ordering;

use itertools::Itertools;

use super::card::{CardNames, name_in_format_1, without_trademarks};
use super::{AMD_PLATFORM, Host, Kind, Listing, POCL, Properties};
use crate::units::counted;

/// The names under which a device's results are filed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Identity {
    /// The device's name, as its driver spells it.
    pub device: String,
    /// The hardware's model and size, spelt the same under every driver.
    pub hardware: String,
    /// Names that say less, and that the same hardware has under other drivers or in older files.
    pub aliases: Vec<String>,
    /// The type of the device.
    pub kind: Kind,
    /// The platform's name, which stands for the family of the driver.
    pub platform: String,
    /// The driver's version.
    pub driver: String,
    /// The name of the driver's `.icd` file or library.
    pub icd: String,
    /// The device's index among identical ones, from 0.
    pub ordinal: u32,
}

impl Identity {
    /// Identifies a device in `host`.
    pub fn of(device: &Listing, host: &Host) -> Self {
        let properties = &device.properties;
        let (kind, platform) = (Kind::of(properties), properties.text("CL_PLATFORM_NAME"));
        let (hardware, aliases) = match kind {
            Kind::Cpu => (processor(properties, host), Vec::new()),
            _ => card(properties),
        };
        Self {
            device: properties.text("CL_DEVICE_NAME").to_owned(),
            hardware,
            aliases,
            kind,
            // rusticl can offer one card twice: directly, and through its Vulkan driver.
            platform: if properties.is_zink() { format!("{platform} on zink") } else { platform.to_owned() },
            driver: driver(properties, host),
            icd: device.icd.clone(),
            ordinal: device.ordinal,
        }
    }

    /// The hardware without its size. It stays the same when a card loses compute units.
    pub fn model(&self) -> &str {
        split_size(&self.hardware).0
    }

    /// Whether `name` is its hardware's name, or one of the aliases.
    pub fn has_hardware(&self, name: &str) -> bool {
        self.hardware == name || self.aliases.iter().any(|alias| alias == name)
    }

    /// Gives the hardware a better name, and keeps the old one as an alias.
    pub(super) fn rename(&mut self, hardware: &str) {
        self.aliases.push(std::mem::replace(&mut self.hardware, hardware.to_owned()));
    }

    /// The driver as people call it, such as `PoCL 3.1`.
    pub fn driver_label(&self) -> String {
        let family = match self.platform.as_str() {
            POCL => "PoCL",
            AMD_PLATFORM => "AMD",
            other => other,
        };
        format!("{} {}", without_trademarks(family), self.driver)
    }

    /// The device as people call it, numbered if it is not the first of its kind.
    pub fn device_label(&self) -> String {
        match self.ordinal {
            0 => self.common_name().to_owned(),
            ordinal => format!("{} #{ordinal}", self.common_name()),
        }
    }

    /// A driver's name for a card may be `gfx1201`. Its name for a processor tells how it uses that.
    fn common_name(&self) -> &str {
        if self.kind == Kind::Cpu { &self.device } else { self.model() }
    }

    /// The device and its driver in one line.
    pub fn title(&self) -> String {
        format!("{} · {}", self.device_label(), self.driver_label())
    }

    /// Orders by hardware, then by the driver's family and version.
    pub fn order(&self, other: &Self) -> Ordering {
        (&self.hardware, &self.platform)
            .cmp(&(&other.hardware, &other.platform))
            .then_with(|| compare_versions(&self.driver, &other.driver))
    }

    /// Whether `text` is part of the device's or the driver's name, in any letter case.
    pub fn is_named(&self, text: &str) -> bool {
        let names = [self.common_name(), &self.device, &self.platform, &self.driver_label(), &self.icd];
        names.iter().any(|name| name.to_lowercase().contains(&text.to_lowercase()))
    }
}

/// The model and the size in a name such as `NVIDIA TITAN V, 80 compute units`. The size may be empty.
pub(super) fn split_size(hardware: &str) -> (&str, &str) {
    let parts = hardware.rsplit_once(", ");
    parts.filter(|(_, size)| size.starts_with(|first: char| first.is_ascii_digit())).unwrap_or((hardware, ""))
}

fn card(properties: &Properties) -> (String, Vec<String>) {
    let name = CardNames(properties).name();
    let others = CardNames(properties).name_by_chip().into_iter().chain([name_in_format_1(properties)]);
    let aliases = others.filter(|other| *other != name).collect();
    (name, aliases)
}

fn processor(properties: &Properties, host: &Host) -> String {
    // Files from clinfo do not describe their host.
    let (processor, cores) = if host.processor.is_empty() {
        let units = properties.number("CL_DEVICE_MAX_COMPUTE_UNITS").unwrap_or(0);
        (processor_in(properties.text("CL_DEVICE_NAME")), units as usize)
    } else {
        (&*host.processor, host.cores)
    };
    format!("{processor}, {}", counted(cores, "core"))
}

/// PoCL names a processor like "pthread-skylake-avx512-AMD EPYC".
fn processor_in(name: &str) -> &str {
    let start =
        name.match_indices('-').map(|(at, _)| at + 1).find(|&at| name[at..].starts_with(char::is_uppercase));
    let prefixed = ["pthread-", "cpu-", "basic-"].iter().any(|prefix| name.starts_with(prefix));
    &name[start.filter(|_| prefixed).unwrap_or(0)..]
}

fn driver(properties: &Properties, host: &Host) -> String {
    let version = properties.text("CL_DRIVER_VERSION");
    // Apple's version never changes, and Arm's only repeats the version of OpenCL.
    let release = match properties.text("CL_PLATFORM_NAME") {
        "Apple" => host.os.clone(),
        "ARM Platform" => properties.text("CL_DEVICE_VERSION").split_whitespace().skip(2).join(" "),
        _ => String::new(),
    };
    format!("{version} {release}").trim().to_owned()
}

/// Orders version strings by the value of their numbers, so that 9 comes before 10.
pub fn compare_versions(a: &str, b: &str) -> Ordering {
    fn parts(version: &str) -> impl Iterator<Item = (usize, &[u8])> {
        version.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(|part| {
            let significant = &part[part.iter().take_while(|&&digit| digit == b'0').count()..];
            if part[0].is_ascii_digit() { (significant.len(), significant) } else { (usize::MAX, part) }
        })
    }
    parts(a).cmp(parts(b)).then_with(|| a.cmp(b))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Value;

    #[test]
    fn a_processor_is_the_same_under_every_driver() {
        let host = Host { processor: "AMD EPYC 9654".into(), cores: 2, ..Host::default() };
        for name in ["pthread-skylake-avx512-AMD EPYC", "AMD EPYC", "llvmpipe (LLVM 15.0.6, 256 bits)"] {
            let properties = Properties::from([("CL_DEVICE_NAME", Value::Text(name.into()))]);
            assert_eq!(processor(&properties, &host), "AMD EPYC 9654, 2 cores");
        }
        assert_eq!(processor_in("cpu-skylake-avx512-AMD EPYC"), "AMD EPYC");
        assert_eq!(processor_in("Intel(R) Xeon(R) W-Series"), "Intel(R) Xeon(R) W-Series");
    }

    #[test]
    fn versions_sort_by_value() {
        let mut versions = ["10.0", "9.10", "9.2", "580.95.05", "580.178.04", "9.2+debian"];
        versions.sort_by(|a, b| compare_versions(a, b));
        assert_eq!(versions, ["9.2", "9.2+debian", "9.10", "10.0", "580.95.05", "580.178.04"]);
    }
}
