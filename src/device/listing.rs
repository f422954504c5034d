//! What a driver says about its devices, before anything is derived from it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::card::CardNames;
use super::{Kind, Properties};

/// One device as its driver lists it. Runs save this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    /// The name of the driver's `.icd` file or library; empty if the system's loader chose.
    pub icd: String,
    /// Its index among the identical devices of this driver, from 0.
    pub ordinal: u32,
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
