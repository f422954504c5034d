//! NVIDIA's management library, which is loaded at run time.

use std::sync::LazyLock;

use nvml_wrapper::bitmasks::device::ThrottleReasons as Reasons;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use super::reading::{Board, PcieLink, Reader, SensorReading, Throttle};

static LIBRARY: LazyLock<Option<Nvml>> = LazyLock::new(|| Nvml::init().ok());

const THROTTLES: [(Reasons, Throttle); 4] = [
    (Reasons::SW_THERMAL_SLOWDOWN.union(Reasons::HW_THERMAL_SLOWDOWN), Throttle::Heat),
    (Reasons::HW_SLOWDOWN.union(Reasons::HW_POWER_BRAKE_SLOWDOWN), Throttle::Hardware),
    (Reasons::SW_POWER_CAP, Throttle::Power),
    (Reasons::APPLICATIONS_CLOCKS_SETTING, Throttle::Setting),
];

pub struct NvmlReader(Device<'static>);

impl NvmlReader {
    /// The card at a PCI address or, if the driver gives none, the only card.
    pub fn find(address: Option<&str>) -> Option<Self> {
        let library = LIBRARY.as_ref()?;
        match address {
            Some(address) => library.device_by_pci_bus_id(address).ok(),
            None => library.device_by_index(0).ok().filter(|_| library.device_count().ok() == Some(1)),
        }
        .map(Self)
    }
}

impl Reader for NvmlReader {
    fn board(&self) -> Board {
        let Self(card) = self;
        let top = |clock| card.max_clock_info(clock).ok().filter(|&clock| clock > 0).map(f64::from);
        // A part of a divided card has only a part of its memory.
        let is_divided = card.mig_mode().is_ok_and(|mode| mode.current != 0);
        let bus_bits = card.memory_bus_width().ok().filter(|&bits| bits > 0 && !is_divided);
        Board {
            top_megahertz: top(Clock::SM),
            memory: bus_bits.zip(top(Clock::Memory)),
            link: link(card.max_pcie_link_gen(), card.max_pcie_link_width()),
        }
    }

    fn read(&mut self) -> SensorReading {
        let Self(card) = self;
        let watts = |milliwatts: u32| f64::from(milliwatts) / 1000.0;
        let reasons = card.current_throttle_reasons().unwrap_or(Reasons::empty());
        let raised = THROTTLES.into_iter().filter(|(bits, _)| reasons.intersects(*bits));
        SensorReading {
            megahertz: card.clock_info(Clock::SM).ok().map(f64::from),
            memory_megahertz: card.clock_info(Clock::Memory).ok().map(f64::from),
            watts: card.power_usage().ok().map(watts),
            power_limit: card.enforced_power_limit().ok().map(watts),
            celsius: card.temperature(TemperatureSensor::Gpu).ok().map(f64::from),
            throttles: raised.map(|(_, why)| why).collect(),
            link: link(card.current_pcie_link_gen(), card.current_pcie_link_width()),
        }
    }
}

fn link(generation: Result<u32, NvmlError>, lanes: Result<u32, NvmlError>) -> Option<PcieLink> {
    Some(PcieLink { generation: generation.ok()?, lanes: lanes.ok().filter(|&lanes| lanes > 0)? })
}
