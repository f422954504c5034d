//! Lists the devices that the loader offers, with all their properties.

use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::error_codes::{CL_DEVICE_NOT_FOUND, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::Platform;
use opencl3::types::cl_device_id;

use super::error::{DiscoveryError, describe};
use super::platforms;
use crate::device::queries::{self, Query};
use crate::device::{Properties, Value};

/// A property of our own: the file that the system loaded for the driver's library.
pub const LOADED_LIBRARY: &str = "CLGAUGE_LOADED_LIBRARY";

/// A device in this process.
pub struct DeviceHandle {
    /// Its properties, and those of its platform.
    pub properties: Properties,
    pub(super) id: Device,
}

/// The devices of the driver in `library` or, without one, of all drivers. One platform that fails does
/// not hide the others.
pub fn discover(library: Option<&str>) -> Result<Vec<DeviceHandle>, DiscoveryError> {
    let platforms = library.map_or_else(platforms::of_loader, platforms::of_driver)?;
    let is_rusticl = |platform: &Platform| platform.name().is_ok_and(|name| name == "rusticl");
    let mut why_none = match &platforms[..] {
        [] => DiscoveryError::Driver,
        some if some.iter().any(is_rusticl) => match std::env::var("RUSTICL_ENABLE") {
            Ok(enabled) if !enabled.is_empty() => DiscoveryError::NoneFound(enabled),
            _ => DiscoveryError::NotEnabled,
        },
        _ => DiscoveryError::Device,
    };
    let mut found = Vec::new();
    for platform in platforms {
        match devices_of(platform) {
            Ok(devices) => found.extend(devices.into_iter().map(|id| inspect(platform, Device::new(id)))),
            Err(ClError(CL_DEVICE_NOT_FOUND)) => (),
            Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => return Err(DiscoveryError::Loader),
            Err(error) => why_none = DiscoveryError::Broken(describe("listing devices", &error)),
        }
    }
    if let Some(file) = library.and_then(platforms::loaded_file) {
        for DeviceHandle { properties, .. } in &mut found {
            properties.0.insert(LOADED_LIBRARY.into(), Value::Text(file.to_string_lossy().into()));
        }
    }
    if found.is_empty() { Err(why_none) } else { Ok(found) }
}

fn devices_of(platform: Platform) -> opencl3::Result<Vec<cl_device_id>> {
    let list = || platform.get_devices(CL_DEVICE_TYPE_ALL);
    #[cfg(target_os = "linux")]
    if platform.name().is_ok_and(|name| name == crate::device::POCL) {
        return super::pinning::pinning_new_threads(list);
    }
    list()
}

fn inspect(platform: Platform, handle: Device) -> DeviceHandle {
    fn ask(
        queries: &[Query],
        get: impl Fn(u32) -> opencl3::Result<Vec<u8>>,
    ) -> impl Iterator<Item = (String, Value)> {
        queries.iter().map(move |&Query(code, name, form)| {
            (
                name.to_owned(),
                get(code)
                    .map_or_else(|error| Value::Refused { refused: error.0 }, |answer| form.decode(&answer)),
            )
        })
    }
    let of_device = |code| handle.get_data(code);
    let mut properties = Properties(
        ask(queries::PLATFORM, |code| platform.get_data(code))
            .chain(ask(queries::DEVICE, of_device))
            .collect(),
    );
    for (extension, queries) in queries::EXTENSIONS {
        if properties.has_extension(extension) {
            properties.0.extend(ask(queries, of_device));
        }
    }
    DeviceHandle { properties, id: handle }
}
