//! Reads the columns of sensors, which `summary.csv` and `soak.csv` share.

use std::collections::BTreeMap;

use super::format::FormatError;
use super::sheet::Line;
use crate::sensors::{SensorReading, Throttle};

/// The name of a number, and its field in a reading.
type Column = (&'static str, fn(&mut SensorReading) -> &mut Option<f64>);

pub(super) const NUMBERS: [Column; 5] = [
    ("mhz", |sensed| &mut sensed.megahertz),
    ("memory_mhz", |sensed| &mut sensed.memory_megahertz),
    ("watts", |sensed| &mut sensed.watts),
    ("power_limit", |sensed| &mut sensed.power_limit),
    ("celsius", |sensed| &mut sensed.celsius),
];

/// Reads the lists by round, as far as the file has their columns.
pub(super) fn read_rounds(line: &Line) -> Result<Vec<(u32, SensorReading)>, FormatError> {
    let mut rounds = BTreeMap::<u32, SensorReading>::new();
    for (name, field) in NUMBERS {
        let numbers = line.optional(&format!("round_{name}"), Line::pairs::<u32, f64>)?;
        for (round, number) in numbers.into_iter().filter(|(_, number)| number.is_finite()) {
            *field(rounds.entry(round).or_default()) = Some(number);
        }
    }
    for (round, why) in line.optional("round_throttles", Line::pairs::<u32, Throttle>)? {
        rounds.entry(round).or_default().throttles.push(why);
    }
    Ok(rounds.into_iter().collect())
}
