//! What sensors tell, whichever way they are read.

use strum::{Display, EnumString};

/// Why a device holds its clock down, the gravest first.
#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Throttle {
    Heat,
    /// The board or the power supply has asked for it.
    Hardware,
    Power,
    /// Somebody has set a lower clock.
    Setting,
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
}

/// What a card is built for, as far as its sensors' library tells.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Board {
    pub top_megahertz: Option<f64>,
    /// The width of its memory bus in bits, and that memory's highest clock.
    pub memory: Option<(u32, f64)>,
    /// The generation and the lanes of the best PCIe link that it and its slot allow.
    pub link: Option<(u32, u32)>,
}

pub trait Reader {
    fn board(&self) -> Board {
        Board::default()
    }

    fn read(&mut self) -> SensorReading;
}
