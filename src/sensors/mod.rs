//! A device's clock, power and temperature, from NVML or from Linux's sysfs. Having none is no error.

pub mod control;
pub mod native;
mod nvml;
mod reading;
mod sysfs;

use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use reading::Reader;
pub use reading::{Board, PcieLink, SensorReading, Throttle};

use crate::device::{Kind, NVIDIA, Properties};

const TIMEOUT: Duration = Duration::from_secs(5);

/// One device's sensors. They are read on a thread of their own, since the library of a sick card can hang.
pub struct Sensors {
    requests: Option<Sender<()>>,
    readings: Receiver<SensorReading>,
    opened: Option<Receiver<Board>>,
    board: Board,
}

impl Sensors {
    /// Starts to look for a device's sensors, and returns at once.
    pub fn of(device: &Properties) -> Self {
        let device = device.clone();
        Self::reading(move || find(&device))
    }

    fn reading(open: impl FnOnce() -> Option<Box<dyn Reader>> + Send + 'static) -> Self {
        let ((requests, asked), (answers, readings)) = (mpsc::channel(), mpsc::channel());
        let (boards, opened) = mpsc::channel();
        thread::spawn(move || {
            let mut reader = open()?;
            boards.send(reader.board()).ok()?;
            asked.iter().try_for_each(|()| answers.send(reader.read()).ok())
        });
        Self { requests: Some(requests), readings, opened: Some(opened), board: Board::default() }
    }

    /// What the card is built for. The first call waits until the search is over.
    pub fn board(&mut self) -> Board {
        match self.opened.take().map(|opened| opened.recv_timeout(TIMEOUT)) {
            Some(Ok(board)) => self.board = board,
            Some(Err(_)) => self.requests = None,
            None => (),
        }
        self.board
    }

    /// What they tell now. Between two calls, they do nothing.
    pub fn read(&mut self) -> SensorReading {
        self.board();
        let asked = self.requests.as_ref().and_then(|requests| requests.send(()).ok());
        asked.and_then(|()| self.readings.recv_timeout(TIMEOUT).ok()).unwrap_or_else(|| {
            self.requests = None;
            SensorReading::default()
        })
    }
}

fn find(device: &Properties) -> Option<Box<dyn Reader>> {
    let root = Path::new("/sys");
    let address_in = |name| device.text(name).strip_prefix("PCI-E, ");
    let address = address_in("CL_DEVICE_PCI_BUS_INFO_KHR");
    Some(if device.number("CL_DEVICE_VENDOR_ID") == Some(NVIDIA) {
        Box::new(nvml::NvmlReader::find(address)?)
    } else if Kind::of(device) == Kind::Cpu {
        Box::new(sysfs::SysfsReader::of_processor(root, has_cpu_quota()))
    } else {
        let devices = root.join("bus/pci/devices");
        let folder = match address {
            Some(address) => devices.join(address),
            None => sysfs::amd_card_in_any_domain(&devices, address_in("CL_DEVICE_TOPOLOGY_AMD")?)?,
        };
        Box::new(sysfs::SysfsReader::of_card(&folder))
    })
}

/// Whether a cgroup allows less time than this process's cores have. The standard library's count heeds that.
fn has_cpu_quota() -> bool {
    #[cfg(target_os = "linux")]
    if let (Ok(allowed), Ok(cores)) =
        (thread::available_parallelism(), rustix::thread::sched_getaffinity(None))
    {
        return allowed.get() < cores.count() as usize;
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sensors_that_are_missing_or_die_tell_nothing() {
        struct Dying;
        impl Reader for Dying {
            fn read(&mut self) -> SensorReading {
                std::panic::resume_unwind(Box::new(()))
            }
        }
        for mut sensors in [Sensors::reading(|| None), Sensors::reading(|| Some(Box::new(Dying)))] {
            assert_eq!((sensors.read(), sensors.read()), Default::default());
            assert_eq!(sensors.board(), Board::default());
        }
    }
}
