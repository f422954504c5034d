//! What sensors tell, whichever way they are read.

use strum::{Display, EnumString};

/// Why a device holds its clock down, the gravest first.
#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Throttle {
    /// It is too hot.
    Heat,
    /// The board or the power supply has pulled the brake.
    Hardware,
    /// It has reached its power limit.
    Power,
    /// Somebody has set a lower clock.
    Setting,
}

/// One reading of all that a device's sensors tell.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sensed {
    /// The clock of its compute units.
    pub megahertz: Option<f64>,
    /// The clock of its memory.
    pub memory_megahertz: Option<f64>,
    /// The power that it draws.
    pub watts: Option<f64>,
    /// The power that it may draw.
    pub power_limit: Option<f64>,
    /// Its temperature.
    pub celsius: Option<f64>,
    /// Why it holds its clock down.
    pub throttles: Vec<Throttle>,
}

/// What a card is built for, as far as its sensors' library tells.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Board {
    /// The highest clock of its compute units.
    pub top_megahertz: Option<f64>,
    /// The width of its memory bus in bits, and that memory's highest clock.
    pub memory: Option<(u32, f64)>,
    /// The generation and the lanes of the best PCIe link that it and its slot allow.
    pub link: Option<(u32, u32)>,
}

/// A way to read one device's sensors.
pub trait Reader {
    fn board(&self) -> Board {
        Board::default()
    }

    fn read(&mut self) -> Sensed;
}
