//! Whether a device reaches as much of its limits as it should and, if not, the likely cause.

use itertools::Itertools;

use crate::device::Kind;
use crate::results::{Record, Row};
use crate::sensors::{SensorReading, Throttle};
use crate::stats::median;
use crate::suite::{Resource, resource_of};

/// A clock below this share of the limit's explains a low value.
const LOW_CLOCK: f64 = 0.95;

/// How a device stands against its limits.
#[derive(Clone, Debug, PartialEq)]
pub enum Health<'a> {
    /// None of its values has a known limit.
    Unknown,
    /// All reach what they should. These are the lowest and the highest share of a limit.
    Fine(f64, f64),
    /// These rows fall short, the worst first, each with its share of the limit.
    Short(Vec<(&'a Row, f64)>, Cause),
}

/// The likely reason why a row falls short.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The device says that it held its clock down.
    Throttled(Throttle),
    /// It ran at the first of these clocks, and the limit is for the second.
    LowClock(f64, f64),
    /// The way between host and device.
    Link,
    /// The driver's compiler, or other work on the device. It is known whether the clock was right.
    Software(bool),
}

impl<'a> Health<'a> {
    /// The health of one device in one run.
    pub fn of(record: &'a Record) -> Self {
        let shares = record.rows.iter().filter_map(|row| Some((row, row.measured.as_ref()?.share()?)));
        let shares = shares.sorted_by(|a, b| a.1.total_cmp(&b.1)).collect_vec();
        let short =
            shares.iter().copied().filter(|&(row, share)| share < expected_share(record, row)).collect_vec();
        // The link's share is low at the best of times, and must not hide a slow card.
        let short = short
            .into_iter()
            .sorted_by_key(|(row, _)| resource_of(&row.benchmark) == Some(Resource::Link))
            .collect_vec();
        match (short.first(), &shares[..]) {
            (Some(&(worst, _)), _) => Self::Short(short, cause(record, worst)),
            (None, []) => Self::Unknown,
            (None, all) => Self::Fine(all[0].1, all[all.len() - 1].1),
        }
    }
}

/// The least share of its limit that a healthy device reaches. Memory loses time to refreshing and
/// to turning round, and a link to its packets' headers.
fn expected_share(record: &Record, row: &Row) -> f64 {
    match resource_of(&row.benchmark) {
        Some(Resource::Link) => 0.5,
        Some(Resource::MemoryReads) => 0.75,
        Some(Resource::Memory) => 0.65,
        // Tensor work lowers the clock, and older instructions reach half or a little more.
        Some(Resource::Matrix(_)) => 0.4,
        // Half of the lanes work only if the driver's compiler pairs instructions.
        _ if record.identity.device.starts_with("gfx11") => 0.4,
        _ if record.identity.kind == Kind::Gpu && record.identity.hardware.starts_with("NVIDIA") => 0.9,
        // Others report a clock that they seldom hold, and a processor is shared with other work.
        _ => 0.75,
    }
}

fn cause(record: &Record, row: &Row) -> Cause {
    let clock = match resource_of(&row.benchmark) {
        Some(Resource::Link) => return Cause::Link,
        Some(Resource::Memory | Resource::MemoryReads) => typical(record, |sensed| sensed.memory_megahertz),
        _ => typical(record, |sensed| sensed.megahertz),
    };
    let clocks = clock.zip(row.limit().and_then(|limit| limit.megahertz));
    let throttle = record.sensed.iter().flat_map(|(_, sensed)| &sensed.throttles).min();
    match (throttle, clocks.filter(|&(actual, full)| actual < LOW_CLOCK * full)) {
        (Some(&throttle), _) => Cause::Throttled(throttle),
        (None, Some((actual, full))) => Cause::LowClock(actual, full),
        (None, None) => Cause::Software(clocks.is_some()),
    }
}

/// The median over a run's rounds of something that was sensed.
pub fn typical(record: &Record, quantity: fn(&SensorReading) -> Option<f64>) -> Option<f64> {
    median(&record.sensed.iter().filter_map(|(_, sensed)| quantity(sensed)).collect_vec())
}
