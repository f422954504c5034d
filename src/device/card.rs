//! A card's model and size, read out of whatever its driver calls it.

use itertools::Itertools;

use super::{AMD, AMD_PLATFORM, INTEL, NVIDIA, Properties};
use crate::units::counted;

/// What AMD's drivers call most integrated GPUs, and any card that is newer than they are.
const ANY_RADEON: &str = "Radeon Graphics";

/// What AMD sells has one of these in its name. ROCm may name a chip in its place, as in `Navi 21` or `Device 66a1`.
const AMD_BRANDS: [&str; 3] = ["radeon", "instinct", "firepro"];

/// The names that Mesa and AMD's older drivers have for chips, and ROCm's. For later chips they agree.
const AMD_CHIPS: &[(&str, &str)] = &[
    ("fiji", "gfx803"),
    ("polaris10", "gfx803"),
    ("ellesmere", "gfx803"),
    ("polaris11", "gfx803"),
    ("baffin", "gfx803"),
    ("vega10", "gfx900"),
    ("raven", "gfx902"),
    ("vega20", "gfx906"),
    ("raven2", "gfx909"),
    ("renoir", "gfx90c"),
    ("navi10", "gfx1010"),
    ("navi14", "gfx1012"),
    ("navi21", "gfx1030"),
    ("navi22", "gfx1031"),
    ("navi23", "gfx1032"),
    ("vangogh", "gfx1033"),
    ("navi24", "gfx1034"),
    ("rembrandt", "gfx1035"),
    ("yellow_carp", "gfx1035"),
    ("raphael_mendocino", "gfx1036"),
    ("navi31", "gfx1100"),
    ("navi32", "gfx1101"),
    ("navi33", "gfx1102"),
    ("phoenix", "gfx1103"),
];

/// A device that is not the host's processor.
#[derive(Clone, Copy)]
pub(super) struct CardNames<'a>(pub &'a Properties);

impl<'a> CardNames<'a> {
    /// Its model and its size, as in `AMD Radeon RX 9070 XT, 64 compute units`. Makers sell cards
    /// of several sizes under one name, and a part of a divided card is not the card.
    pub fn name(self) -> String {
        self.with_size(self.model())
    }

    /// Its name under a driver that knows the chip, and not what it is sold as.
    pub fn name_by_chip(self) -> Option<String> {
        let model = match self.vendor() {
            "AMD" => format!("AMD {ANY_RADEON} ({})", self.amd_chip()?),
            "Intel" => format!("Intel Graphics [{:#06x}]", self.intel_id()?),
            _ => return None,
        };
        Some(self.with_size(model))
    }

    /// Its maker and its model, as in `AMD Radeon RX 9070 XT`. Where many chips are sold under that
    /// name, the chip follows.
    pub fn model(self) -> String {
        let (vendor, product) = (self.vendor(), self.product());
        let product = product.strip_prefix(vendor).unwrap_or(&product).trim();
        let is_numbered = product.contains(|c: char| c.is_ascii_digit());
        let product = match vendor {
            "AMD" => self.amd_product(product),
            // Drivers add and drop this word after a model's number.
            "Intel" if is_numbered => product.trim_end_matches(" Graphics").to_owned(),
            "Intel" => self.intel_family(product),
            "Arm" => mali(product),
            "Qualcomm" => self.adreno().unwrap_or_else(|| "Adreno".into()),
            _ => product.to_owned(),
        };
        format!("{vendor} {product}").trim().to_owned()
    }

    fn device_name(self) -> &'a str {
        self.0.text("CL_DEVICE_NAME")
    }

    /// What it is sold as, without what the driver adds about itself.
    fn product(self) -> String {
        let board = Some(self.0.text("CL_DEVICE_BOARD_NAME_AMD")).filter(|name| !name.is_empty());
        let name = without_trademarks(board.unwrap_or(self.device_name()));
        // zink wraps the name, as in "zink Vulkan 1.4(NVIDIA TITAN V (NVIDIA_PROPRIETARY))".
        let wrapped = name.split_once('(').filter(|_| self.0.is_zink());
        let name = wrapped.map_or(name.as_str(), |(_, name)| name);
        // Mesa appends " (navi14, LLVM 15.0.7, ...)", Intel " [0x9b41]" and ROCm ":sramecc+:xnack-".
        let product = name.split(['(', ')', '[', ':']).next().unwrap_or_default();
        let product = product.trim_start_matches("Mesa ").trim_end_matches(" Compute Engine");
        product.split_whitespace().join(" ")
    }

    fn vendor(self) -> &'a str {
        let name = self.device_name();
        match self.0.number("CL_DEVICE_VENDOR_ID") {
            Some(AMD) => "AMD",
            Some(NVIDIA) => "NVIDIA",
            Some(INTEL) => "Intel",
            // These makers have no id that their own driver and Mesa agree on.
            _ if name.contains("Mali") => "Arm",
            _ if name.contains("Adreno") || self.adreno().is_some() => "Qualcomm",
            _ if name.contains("Apple M") => "Apple",
            _ => self.0.text("CL_DEVICE_VENDOR").split([' ', '(', ',']).next().unwrap_or_default(),
        }
    }

    fn amd_product(self, product: &str) -> String {
        let lower_case = product.to_lowercase();
        let is_sold_so = product != ANY_RADEON && AMD_BRANDS.iter().any(|brand| lower_case.contains(brand));
        let chip = self.amd_chip().or((!product.contains(' ')).then_some(lower_case));
        match chip.filter(|_| !is_sold_so) {
            Some(chip) => format!("{ANY_RADEON} ({chip})"),
            None if product == ANY_RADEON => product.into(),
            None => product.trim_end_matches(" Series").trim_end_matches(" Graphics").into(),
        }
    }

    /// The chip by AMD's name for it, such as `gfx90c`.
    fn amd_chip(self) -> Option<String> {
        let name = self.device_name().to_lowercase();
        let chip = name.split([' ', ',', ':', '(', ')']).find_map(|word| match word.starts_with("gfx") {
            // Mesa adds a revision, as in "gfx1103_r1".
            true => word.split(['_', '+', '-']).next(),
            false => AMD_CHIPS.iter().find(|(mesa, _)| *mesa == word).map(|&(_, amd)| amd),
        });
        chip.map(String::from)
    }

    /// Names such as `UHD Graphics` have served many generations.
    fn intel_family(self, family: &str) -> String {
        // Mesa 22 says this where it does not know better.
        let family = if family == "Xe Graphics" { "Graphics" } else { family };
        let mesa_chip = self.device_name().rsplit_once(" (").and_then(|(_, chip)| chip.split(')').next());
        match (self.intel_id(), mesa_chip) {
            (Some(id), _) => format!("{family} [{id:#06x}]"),
            (None, Some(chip)) => format!("{family} ({chip})"),
            (None, None) => family.to_owned(),
        }
    }

    fn intel_id(self) -> Option<u64> {
        // Intel's driver and Mesa have agreed to start the UUID with the PCI ids, low byte first.
        let in_uuid = || {
            let id = self.0.text("CL_DEVICE_UUID_KHR").strip_prefix("8680")?.get(..4)?;
            Some(u16::from_str_radix(id, 16).ok()?.swap_bytes().into())
        };
        self.0.pci_id().or_else(in_uuid)
    }

    /// Qualcomm's driver may name the model in its version alone, and Mesa calls it `FD650`.
    fn adreno(self) -> Option<String> {
        let in_text = |text: &str| {
            let text = without_trademarks(text);
            Some(text.split_once("Adreno")?.1.split([' ', ')']).find(|word| !word.is_empty())?.to_owned())
        };
        let by_mesa = self.device_name().strip_prefix("FD").filter(|number| number.parse::<u32>().is_ok());
        let number = by_mesa
            .map(String::from)
            .or_else(|| in_text(self.device_name()))
            .or_else(|| in_text(self.0.text("CL_DEVICE_VERSION")))?;
        Some(format!("Adreno {number}"))
    }

    fn with_size(self, model: String) -> String {
        self.size().map(|size| format!("{model}, {size}")).unwrap_or(model)
    }

    /// Its size as its maker's data sheet counts it, if the driver tells.
    fn size(self) -> Option<String> {
        let units = self.0.number("CL_DEVICE_MAX_COMPUTE_UNITS")?;
        let platform = self.0.text("CL_PLATFORM_NAME");
        let is_mesa = ["rusticl", "Clover"].contains(&platform);
        let is_layered = ["clvk", "OpenCLOn12"].contains(&platform) || self.0.is_zink();
        // Mesa answers with one of these numbers where it does not know.
        if units == 0 || is_layered || is_mesa && [1, 400, 9999].contains(&units) {
            return None;
        }
        // From gfx1010 on, AMD's own driver counts pairs of units.
        let counts_pairs =
            platform == AMD_PLATFORM && self.amd_chip().is_some_and(|chip| chip.len() >= "gfx1010".len());
        let noun = if is_mesa && self.vendor() == "Intel" { "subslice" } else { "compute unit" };
        Some(counted(units.saturating_mul(if counts_pairs { 2 } else { 1 }) as usize, noun))
    }
}

/// Arm's driver adds a revision, and Mesa the number of cores.
fn mali(product: &str) -> String {
    let number = product.split([' ', '-']).skip_while(|&word| word != "Mali").nth(1);
    match number {
        // Early drivers give the code name.
        Some("LODX") => "Mali-G610".into(),
        Some(number) => format!("Mali-{number}"),
        None => product.to_owned(),
    }
}

pub(super) fn without_trademarks(name: &str) -> String {
    ["(R)", "(TM)", "(tm)", "®", "™"].iter().fold(name.to_owned(), |name, mark| name.replace(mark, ""))
}

/// What format 1 calls a card. Its files hold this name, so the rule must never change.
pub(super) fn name_in_format_1(properties: &Properties) -> String {
    let vendor_id = properties.number("CL_DEVICE_VENDOR_ID").unwrap_or(0);
    let vendor = match vendor_id {
        AMD => "AMD",
        NVIDIA => "NVIDIA",
        INTEL => "Intel",
        _ => properties.text("CL_DEVICE_VENDOR").split([' ', '(', ',']).next().unwrap_or_default(),
    };
    if let Some(id) = properties.pci_id() {
        return format!("{vendor} {vendor_id:04x}:{id:04x}");
    }
    let name = properties.text("CL_DEVICE_NAME").to_owned();
    let name = ["(R)", "(TM)", "®", "™", "Mesa "].iter().fold(name, |name, mark| name.replace(mark, ""));
    let model = name.split(" (").next().and_then(|model| model.split(':').next());
    let model = model.unwrap_or_default().split_whitespace().join(" ");
    let model = model.strip_prefix(vendor).unwrap_or(&model).trim();
    let units = properties.number("CL_DEVICE_MAX_COMPUTE_UNITS").unwrap_or(0) as usize;
    format!("{vendor} {model}, {}", counted(units, "compute unit")).trim().to_owned()
}
