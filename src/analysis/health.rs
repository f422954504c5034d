//! Whether a device reaches as much of its limits as it should and, if not, what shows why.

use itertools::Itertools;

use crate::results::{Record, Row, TheoreticalPeak};
use crate::sensors::{SensorReading, Throttle};
use crate::stats::median;
use crate::suite::Resource::{Link, Matrix, Memory, MemoryReads};
use crate::suite::resource_of;

/// A clock below this share of the limit's explains a low value.
const LOW_CLOCK: f64 = 0.95;

/// The models whose healthy shares clgauge itself has measured.
const MEASURED_MODELS: [&str; 1] = ["H100 80GB HBM3"];
/// Healthy cards of other models have published results down to 66% of their float limit. So unless
/// its sensors show a fault, such a device need only reach this much of the usual share.
const WITHOUT_EVIDENCE: f64 = 2.0 / 3.0;

/// Healthy cards may have a quarter of their lanes, and lower their memory clock by a fifth to
/// compute. Below these shares of the best that it allows, a card's link or memory is at fault.
const LEAST_LINK: f64 = 0.2;
const LEAST_MEMORY_CLOCK: f64 = 0.75;

/// A row that has a limit.
#[derive(Clone, Copy, Debug)]
pub struct Peak<'a> {
    pub row: &'a Row,
    pub limit: &'a TheoreticalPeak,
    /// Its value over that limit or, if its link or memory clock is at fault, over the best one.
    pub share: f64,
    is_degraded: bool,
}

/// How a device stands against its limits. Each list has the lowest share first.
#[derive(Clone, Debug, Default)]
pub struct Health<'a> {
    pub reached: Vec<Peak<'a>>,
    pub short: Vec<Peak<'a>>,
    /// Transfers that leave much of their link unused. The host and the driver take part in them, so
    /// they are not held against the card.
    pub slow_transfers: Vec<Peak<'a>>,
}

/// What the evidence says about a row that falls short.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The device says that it was held back.
    Throttled(Throttle),
    /// It ran at the first of these clocks, and should have had the second.
    LowClock(f64, f64),
    /// Its link is far slower than the card allows.
    SlowLink,
    /// The clock was right, and nothing else is known.
    NotTheClock,
    Unknown,
}

impl<'a> Peak<'a> {
    fn of(row: &'a Row) -> Option<Self> {
        let (value, limit) = (row.measured.as_ref()?.value, row.limit()?);
        let least = if is_transfer(row) { LEAST_LINK } else { LEAST_MEMORY_CLOCK };
        let far_better = limit.at_best.filter(|best| limit.value < least * best);
        Some(Self {
            row,
            limit,
            share: value / far_better.unwrap_or(limit.value),
            is_degraded: far_better.is_some(),
        })
    }

    /// What shows why it falls short.
    pub fn cause(&self, record: &Record) -> Cause {
        let clock = match resource_of(&self.row.benchmark) {
            Some(Link) => return Cause::SlowLink,
            Some(Memory | MemoryReads) => typical(record, |sensed| sensed.memory_megahertz),
            _ => typical(record, |sensed| sensed.megahertz),
        };
        let full = if self.is_degraded { self.limit.best_megahertz() } else { self.limit.megahertz };
        let clocks = clock.zip(full);
        let low_clock = clocks.filter(|&(actual, full)| actual < LOW_CLOCK * full);
        let is_clock_right = clocks.is_some() && low_clock.is_none();
        match (lasting_throttle(record), low_clock) {
            (Some(why), _) if why != Throttle::Power || !is_clock_right => Cause::Throttled(why),
            (_, Some((actual, full))) => Cause::LowClock(actual, full),
            _ if is_clock_right => Cause::NotTheClock,
            _ => Cause::Unknown,
        }
    }
}

impl<'a> Health<'a> {
    /// The health of one device in one run.
    pub fn of(record: &'a Record) -> Self {
        let is_measured = MEASURED_MODELS.iter().any(|model| record.identity.device.contains(model));
        // A card is made to run at its power limit, and a quota is no fault of the processor's.
        let shows_fault =
            lasting_throttle(record).is_some_and(|why| !matches!(why, Throttle::Power | Throttle::Quota));
        let leeway = if is_measured || shows_fault { 1.0 } else { WITHOUT_EVIDENCE };
        let mut health = Self::default();
        for peak in record.rows.iter().filter_map(Peak::of).sorted_by(|a, b| a.share.total_cmp(&b.share)) {
            let list = match peak.share < leeway * usual_share(record, peak.row) {
                _ if peak.is_degraded => &mut health.short,
                true if is_transfer(peak.row) => &mut health.slow_transfers,
                true => &mut health.short,
                false => &mut health.reached,
            };
            list.push(peak);
        }
        health
    }
}

fn is_transfer(row: &Row) -> bool {
    resource_of(&row.benchmark) == Some(Link)
}

/// The share of its limit that a healthy device usually exceeds. Memory loses time to refreshing and
/// to turning round, and a link to its packets' headers.
fn usual_share(record: &Record, row: &Row) -> f64 {
    match resource_of(&row.benchmark) {
        Some(Link) => 0.5,
        Some(MemoryReads) => 0.75,
        Some(Memory) => 0.65,
        // Tensor work lowers the clock, and older instructions reach half or a little more.
        Some(Matrix(_)) => 0.4,
        // Half of the lanes work only if the driver's compiler pairs instructions.
        _ if record.identity.device.starts_with("gfx11") => 0.6,
        _ => 0.9,
    }
}

/// The gravest reason to throttle that at least half of a run's rounds showed.
pub fn lasting_throttle(record: &Record) -> Option<Throttle> {
    let rounds_with = record.sensed.iter().flat_map(|(_, sensed)| &sensed.throttles).counts();
    rounds_with
        .into_iter()
        .filter(|&(_, rounds)| 2 * rounds >= record.sensed.len())
        .map(|(&why, _)| why)
        .min()
}

/// The median over a run's rounds of something that was sensed.
pub fn typical(record: &Record, quantity: fn(&SensorReading) -> Option<f64>) -> Option<f64> {
    median(&record.sensed.iter().filter_map(|(_, sensed)| quantity(sensed)).collect_vec())
}
