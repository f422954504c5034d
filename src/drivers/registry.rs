//! The drivers that Windows's registry names.

use itertools::Itertools;
use windows_registry::{Key, LOCAL_MACHINE};

/// Drivers for the processor, and old ones for GPUs, are values here. Any but 0 switches one off.
const VENDORS: &str = r"SOFTWARE\Khronos\OpenCL\Vendors";
/// Current GPU drivers are named by a display adapter, or by a software component of one.
const DEVICE_CLASSES: [&str; 2] = [
    r"SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}",
    r"SYSTEM\CurrentControlSet\Control\Class\{5c4c3332-344d-483c-8739-259e934c9cc8}",
];
const LIBRARY: &str =
    if cfg!(target_pointer_width = "64") { "OpenCLDriverName" } else { "OpenCLDriverNameWow" };

/// The library of each driver.
pub fn libraries() -> Vec<String> {
    let of_adapters = DEVICE_CLASSES.into_iter().filter_map(of_class).flatten();
    // The key of a card that has been taken out stays behind, and its files may not.
    let present =
        of_adapters.filter(|library| !library.contains('\\') || std::path::Path::new(library).exists());
    present.chain(of_vendors().unwrap_or_default()).unique_by(|library| library.to_lowercase()).collect()
}

fn of_class(path: &str) -> Option<Vec<String>> {
    let class = LOCAL_MACHINE.open(path).ok()?;
    let library = |device: Key| device.get_multi_string(LIBRARY).ok()?.into_iter().next();
    let devices = class.keys().ok()?.filter_map(|name| class.open(name).ok());
    Some(devices.filter_map(library).filter(|library| !library.is_empty()).collect())
}

fn of_vendors() -> Option<Vec<String>> {
    let vendors = LOCAL_MACHINE.open(VENDORS).ok()?;
    let switched_on = vendors.values().ok()?.filter(|(_, value)| u32::try_from(value.clone()) == Ok(0));
    Some(switched_on.map(|(library, _)| library).collect())
}
