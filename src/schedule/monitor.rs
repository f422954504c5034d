//! Reads a device's sensors in each round of a run, and holds its rows against their limits.
//!
//! It works only between two benchmarks, while the workers wait.

use crate::analysis::ceiling::Ceilings;
use crate::device::{Device, Host};
use crate::measure::DeviceProbe;
use crate::results::{Record, Row};
use crate::sensors::{SensorReading, Sensors, native};

/// A clock below this share of the reported one, for no stated reason, has fallen since the load ended.
const ASLEEP: f64 = 0.4;

pub struct SensorMonitor {
    device: Device,
    cores: usize,
    sensors: Sensors,
    ceilings: Ceilings,
    /// The last rounds in which the sensors were read and the native loop was timed.
    sensed_in: u32,
    timed_in: u32,
}

impl SensorMonitor {
    /// Starts to look for the sensors in the background.
    pub fn new(device: &Device, host: &Host) -> Self {
        let sensors = Sensors::of(&device.limits.properties);
        Self {
            device: device.clone(),
            cores: host.cores,
            sensors,
            ceilings: Ceilings::default(),
            sensed_in: 0,
            timed_in: 0,
        }
    }

    /// Waits for that search, which must not go on beside a timed launch.
    pub fn wait_for_sensors(&mut self) {
        self.ceilings.board = self.sensors.board();
    }

    /// Takes note that a benchmark has just been sampled.
    pub fn after_sampling(&mut self, benchmark: &str, round: u32, record: &mut Record) {
        if round > self.sensed_in {
            self.sensed_in = round;
            let sensed = SensorReading { link: None, ..self.read() };
            record.sensed.extend((sensed != SensorReading::default()).then_some((round, sensed)));
        } else if self.ceilings.may_rise_under(benchmark) {
            self.read();
        }
        if round > self.timed_in && self.device.limits.is_cpu() && Ceilings::uses_native_loop(benchmark) {
            self.timed_in = round;
            self.ceilings.note_native_loop(native::float_rate(self.cores));
        }
    }

    /// Gives a row its theoretical peak. A value that no such device can reach becomes a wrong result.
    pub fn check_against_limits(&self, mut row: Row, probe: Option<&DeviceProbe>) -> Row {
        let hides_units = probe.is_some_and(|probe| probe.compute_units.is_some());
        Ceilings { hides_units, ..self.ceilings }.apply(&self.device, &mut row);
        row
    }

    fn read(&mut self) -> SensorReading {
        let mut sensed = self.sensors.read();
        let least = ASLEEP * self.device.limits.properties.megahertz().unwrap_or(0) as f64;
        if sensed.throttles.is_empty() && sensed.megahertz.is_some_and(|clock| clock < least) {
            (sensed.megahertz, sensed.memory_megahertz) = (None, None);
        }
        self.ceilings.note(&sensed);
        sensed
    }
}
