//! Devices as plain data: what the driver reports, what that allows, and what the device is.

mod aliases;
mod card;
mod form;
mod host;
mod identity;
mod limits;
mod properties;
pub mod queries;
mod select;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use card::CardNames;

pub use aliases::unify_hardware;
pub use form::Form;
pub use host::{CONTROL_SHARE, Host, memory_budget};
pub use identity::{Identity, compare_versions};
pub use limits::{Kind, Limits, MAX_COMPUTE_UNITS, Style};
pub use properties::{AMD, AMD_PLATFORM, INTEL, NVIDIA, POCL, Properties, Value};
pub use select::{NoDevice, select};

/// One device under one driver, live or from a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Device {
    /// Its names.
    pub identity: Identity,
    /// Its limits, with all of its properties.
    pub limits: Limits,
}

impl Device {
    /// The device that a driver lists in `host`.
    pub fn new(listing: &Listing, host: &Host) -> Self {
        Self { identity: Identity::of(listing, host), limits: Limits::new(&listing.properties, host) }
    }

    /// What its driver listed.
    pub fn listing(&self) -> Listing {
        let Self { identity, limits } = self;
        Listing {
            icd: identity.icd.clone(),
            ordinal: identity.ordinal,
            properties: limits.properties.clone(),
        }
    }
}

/// What a driver says about one device, before anything is derived from it. Runs save this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    /// The name of the driver's `.icd` file or library; empty if the system's loader chose.
    pub icd: String,
    /// Its index among the identical devices of this driver, from 0.
    pub ordinal: u32,
    /// Every property of the device and of its platform.
    pub properties: Properties,
}

impl Listing {
    /// The devices of one driver. Identical ones are numbered in the order of their addresses, so
    /// that a card keeps its number when the driver lists them in another order.
    pub fn numbered(icd: &str, all: impl IntoIterator<Item = Properties>) -> Vec<Self> {
        let all: Vec<Properties> = all.into_iter().collect();
        let mut order: Vec<usize> = (0..all.len()).collect();
        order.sort_by_cached_key(|&index| all[index].address());
        let (mut counts, mut ordinals) = (HashMap::new(), vec![0; all.len()]);
        for index in order {
            let count = counts.entry(twin_key(&all[index])).or_insert(0);
            ordinals[index] = *count;
            *count += 1;
        }
        let listing = |(properties, ordinal)| Self { icd: icd.to_owned(), ordinal, properties };
        all.into_iter().zip(ordinals).map(listing).collect()
    }
}

/// What identical devices share. It leaves out the size, so that a card that loses compute units keeps
/// its number.
fn twin_key(properties: &Properties) -> (String, &str, bool) {
    let model = match Kind::of(properties) {
        Kind::Cpu => properties.text("CL_DEVICE_NAME").to_owned(),
        _ => CardNames(properties).model(),
    };
    (model, properties.text("CL_PLATFORM_NAME"), properties.is_zink())
}
