//! Devices as plain data: what the driver reports, what that allows, and what the device is.

mod aliases;
mod card;
mod encoding;
mod host;
mod identity;
mod limits;
mod listing;
mod properties;
pub mod queries;
mod select;
#[cfg(test)]
mod tests;

pub use aliases::unify_hardware;
pub use encoding::Encoding;
pub use host::{CONTROL_SHARE, Host, memory_budget};
pub use identity::{Identity, compare_versions};
pub use limits::{ExecutionModel, Kind, Limits, MAX_COMPUTE_UNITS};
pub use listing::Listing;
pub use properties::{AMD, AMD_PLATFORM, INTEL, NVIDIA, POCL, Properties, Value};
pub use select::{NoDevice, select};

/// One device under one driver, live or from a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Device {
    pub identity: Identity,
    pub limits: Limits,
}

impl Device {
    pub fn new(listing: &Listing, host: &Host) -> Self {
        Self { identity: Identity::of(listing, host), limits: Limits::new(&listing.properties, host) }
    }

    pub fn listing(&self) -> Listing {
        let Self { identity, limits } = self;
        Listing {
            icd: identity.icd.clone(),
            ordinal: identity.ordinal,
            properties: limits.properties.clone(),
        }
    }
}
