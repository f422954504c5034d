//! Reads the output of clinfo into the same properties that a live device gives.
//!
//! People post it in any of its forms, and with other text around it. So both readers pick out what
//! they know and pass over the rest, and a device counts only if nothing that a plan needs is missing.

mod json;
mod labels;
mod lines;
mod section;
#[cfg(test)]
mod tests;
mod text;

use section::PlatformSection;

use super::format::FormatError;
use crate::device::{AMD_PLATFORM, Listing, POCL, Properties, Value};

/// Plans need these, and clinfo prints them for every device. The extensions come last.
const NEEDED: [&str; 8] = [
    "CL_DEVICE_NAME",
    "CL_DEVICE_TYPE",
    "CL_DEVICE_MAX_COMPUTE_UNITS",
    "CL_DEVICE_MAX_WORK_GROUP_SIZE",
    "CL_DEVICE_GLOBAL_MEM_SIZE",
    "CL_DEVICE_MAX_MEM_ALLOC_SIZE",
    "CL_DEVICE_LOCAL_MEM_TYPE",
    "CL_DEVICE_EXTENSIONS",
];

/// Every device that `text` describes. It fails if a description is cut short.
pub fn devices(text: &str) -> Result<Vec<Listing>, FormatError> {
    // Forums turn runs of spaces into ones that do not break, and replies mark each line as a quote.
    let text = console::strip_ansi_codes(text).replace('\u{a0}', " ");
    let lines: Vec<_> =
        text.split(['\n', '\r']).map(|line| line.trim_start_matches([' ', '>']).trim_end()).collect();
    let one_line = lines.join(" ");
    if lines::has_wrapped_dump(&text) || json::is_wrapped(&one_line) {
        return Err(FormatError::WrappedClinfo);
    }
    let mut listings = Vec::new();
    for PlatformSection { platform, devices } in
        json::sections(&one_line).into_iter().chain(text::sections(&lines))
    {
        // Devices are also named in lists, in clinfo's own tests of the loader, and in prose.
        let described =
            devices.into_iter().filter(|device| device.0.contains_key("CL_DEVICE_MAX_COMPUTE_UNITS"));
        let whole: Result<Vec<_>, _> = described.map(|device| completed(device, &platform)).collect();
        listings.extend(Listing::numbered("", whole?));
    }
    Ok(listings)
}

/// A device's properties together with its platform's.
fn completed(mut device: Properties, platform: &Properties) -> Result<Properties, FormatError> {
    // Only the extensions can really be empty.
    let lacks = |name: &str| {
        device.0.get(name).is_none_or(|value| value.to_string().is_empty() && !name.ends_with("EXTENSIONS"))
    };
    if let Some(missing) = NEEDED.iter().find(|name| lacks(name)) {
        let name = Some(device.text("CL_DEVICE_NAME")).filter(|name| !name.is_empty()).unwrap_or("a device");
        return Err(FormatError::IncompleteClinfo { device: name.into(), property: missing });
    }
    device.0.extend(platform.0.clone());
    if device.text("CL_PLATFORM_NAME").is_empty() {
        device.0.insert("CL_PLATFORM_NAME".into(), Value::Text(likely_platform(&device).into()));
    }
    Ok(device)
}

/// `clinfo --json -d 0:0` leaves the platform out. Most drivers sign their devices' names or versions.
fn likely_platform(device: &Properties) -> &str {
    const SIGNATURES: [(&str, &str); 14] = [
        ("pocl", POCL),
        ("clvk", "clvk"),
        ("amd-app", AMD_PLATFORM),
        ("(hsa1", AMD_PLATFORM),
        (" cuda", "NVIDIA CUDA"),
        (" neo", "Intel(R) OpenCL Graphics"),
        ("(build 0)", "Intel(R) OpenCL"),
        ("opencl 1.1 mesa", "Clover"),
        ("llvm ", "rusticl"),
        ("mesa", "rusticl"),
        ("zink", "rusticl"),
        ("(panfrost)", "rusticl"),
        ("mali", "ARM Platform"),
        ("qualcomm build", "QUALCOMM Snapdragon(TM)"),
    ];
    let texts = ["CL_DEVICE_NAME", "CL_DEVICE_VERSION", "CL_DRIVER_VERSION"].map(|name| device.text(name));
    let texts = texts.join(" ").to_lowercase();
    let signed = SIGNATURES.iter().find(|(signature, _)| texts.contains(signature));
    signed.map_or(device.text("CL_DEVICE_VENDOR"), |(_, platform)| platform)
}
