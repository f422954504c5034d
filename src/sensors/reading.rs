//! What sensors tell, whichever way they are read.

use std::fmt;

use strum::{Display, EnumString};

/// Why a device is held back, the gravest first.
#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Throttle {
    Heat,
    /// The board or the power supply has asked for it.
    Hardware,
    Power,
    /// Somebody has set a lower clock.
    Setting,
    /// This process has a CPU quota, as in a container.
    Quota,
}

/// A PCIe link.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PcieLink {
    pub generation: u32,
    pub lanes: u32,
}

impl PcieLink {
    /// Its GB/s in one direction, if the generation is known.
    pub fn rate(self) -> Option<f64> {
        /// One lane in each generation, after its encoding.
        const LANE: [f64; 5] = [0.25, 0.5, 8.0 / 8.125, 16.0 / 8.125, 32.0 / 8.125];
        Some(LANE.get((self.generation as usize).checked_sub(1)?)? * f64::from(self.lanes))
    }
}

impl fmt::Display for PcieLink {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "PCIe {} ×{}", self.generation, self.lanes)
    }
}

/// One reading of all that a device's sensors tell.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SensorReading {
    pub megahertz: Option<f64>,
    pub memory_megahertz: Option<f64>,
    pub watts: Option<f64>,
    pub power_limit: Option<f64>,
    pub celsius: Option<f64>,
    pub throttles: Vec<Throttle>,
    /// The link at this moment. It is saved only as the limit of transfers.
    pub link: Option<PcieLink>,
}

/// What a card is built for, as far as its sensors' library tells.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Board {
    pub top_megahertz: Option<f64>,
    /// The width of its memory bus in bits, and that memory's highest clock.
    pub memory: Option<(u32, f64)>,
    /// The best link that it allows. A laptop or a slot may have fewer lanes.
    pub link: Option<PcieLink>,
}

pub trait Reader {
    fn board(&self) -> Board {
        Board::default()
    }

    fn read(&mut self) -> SensorReading;
}
