//! `soak.csv`: a row for each few seconds of a soak. No other command takes it for a run.

use std::path::Path;

use itertools::Itertools;

use super::devices::read_devices_file;
use super::format::{DEVICES, FormatError, read_text};
use super::numbers::NumberFormat;
use super::sensed::NUMBERS;
use super::sheet::{Line, Sheet};
use super::{DevicesFile, RunFolder};
use crate::files::FileError;
use crate::measure::{Failure, Status};
use crate::sensors::SensorReading;
use crate::table::{Table, table};
use crate::units::Unit;

const SOAK: &str = "soak.csv";
const KEY_COLUMNS: &[&str] = &["device_index", "load", "seconds"];

/// A few seconds of one load on one device.
#[derive(Clone, Debug, PartialEq)]
pub struct Period {
    /// The device's index in `devices.json`.
    pub device: usize,
    pub load: String,
    pub unit: Unit,
    /// When it ended, counted from the start of the soak.
    pub seconds: f64,
    /// The value over all its launches and the share of the time that they filled, or why there is none.
    pub outcome: Result<(f64, f64), Failure>,
    /// What the sensors reported near its end.
    pub sensed: SensorReading,
}

impl Period {
    pub fn value(&self) -> Option<f64> {
        self.outcome.as_ref().ok().map(|&(value, _)| value)
    }

    pub fn status(&self) -> Status {
        self.outcome.as_ref().err().map_or(Status::Ok, |failure| failure.status)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Soak {
    /// Its id, its host and its devices.
    pub devices: DevicesFile,
    pub planned_seconds: f64,
    /// Its periods, in the order of time.
    pub periods: Vec<Period>,
}

impl RunFolder {
    pub fn for_soak(path: &Path) -> Result<Self, FileError> {
        Self::claim(path, SOAK, periods_table(None, 0.0))
    }

    pub fn save_period(&mut self, period: &Period, planned_seconds: f64) -> Result<(), FileError> {
        self.append(&Table::csv_lines(&periods_table(Some(period), planned_seconds).rows))
    }
}

fn periods_table(period: Option<&Period>, planned_seconds: f64) -> Table {
    table! { for period @ Period { outcome, sensed, .. } in period;
        "device_index" => period.device,
        "load" => &period.load,
        "seconds" => period.seconds,
        "value" => period.value(),
        "unit" => period.unit,
        "busy" => outcome.as_ref().ok().map(|&(_, busy)| busy),
        "status" => period.status().to_string(),
        "reason" => outcome.as_ref().err().map(|failure| &failure.reason),
        "mhz" => sensed.megahertz,
        "memory_mhz" => sensed.memory_megahertz,
        "watts" => sensed.watts,
        "power_limit" => sensed.power_limit,
        "celsius" => sensed.celsius,
        "throttles" => sensed.throttles.iter().join(" "),
        "planned_seconds" => planned_seconds,
    }
}

impl Soak {
    pub fn is_complete(&self) -> bool {
        self.periods.last().is_some_and(|period| period.seconds >= self.planned_seconds)
    }

    pub fn is_in(folder: &Path) -> bool {
        folder.join(SOAK).is_file()
    }

    pub fn read(folder: &Path) -> Result<Self, FileError> {
        let (path, devices) = (folder.join(SOAK), read_devices_file(folder.join(DEVICES))?);
        let (text, mut soak) =
            (read_text(&path)?, Self { devices, planned_seconds: 0.0, periods: Vec::new() });
        Sheet::find(&path, &text, KEY_COLUMNS)?.each_line(NumberFormat::OURS, |line| {
            soak.planned_seconds = required(line, "planned_seconds")?;
            let period = period(line)?;
            if period.device >= soak.devices.devices.len() {
                return Err(FormatError::UnknownDevice(period.device));
            }
            soak.periods.push(period);
            Ok(())
        })?;
        soak.periods.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        Ok(soak)
    }
}

fn required(line: &Line, column: &str) -> Result<f64, FormatError> {
    line.number(column)?
        .filter(|&number| number > 0.0)
        .ok_or_else(|| FormatError::bad_cell(column, "must be a positive number"))
}

fn period(line: &Line) -> Result<Period, FormatError> {
    let throttles = line.text("throttles")?.split_whitespace();
    let throttles = throttles.map(|why| {
        why.parse().map_err(|_| FormatError::bad_cell("throttles", format!("cannot hold '{why}'")))
    });
    let mut sensed = SensorReading { throttles: throttles.try_collect()?, ..SensorReading::default() };
    for (name, field) in NUMBERS {
        *field(&mut sensed) = line.number(name)?;
    }
    Ok(Period {
        device: line.count("device_index")? as usize,
        load: line.string("load")?,
        unit: line.word("unit")?,
        seconds: required(line, "seconds")?,
        outcome: match line.word("status")? {
            Status::Ok => Ok((required(line, "value")?, required(line, "busy")?)),
            status => Err(Failure::new(status, line.text("reason")?)),
        },
        sensed,
    })
}
