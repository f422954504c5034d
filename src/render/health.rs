//! Limits, sensors and a device's health in words.

use itertools::Itertools;

use super::{Answer, abridged};
use crate::analysis::health::{Cause, Health, typical};
use crate::analysis::{Observation, ordered_groups};
use crate::device::Kind;
use crate::measure::Status;
use crate::results::{Record, TheoreticalPeak};
use crate::sensors::{SensorReading, Throttle};
use crate::units::counted;

/// A share of the limit beyond this needs explaining.
const BOOSTED: f64 = 1.05;

/// How a sentence on rows that were left open starts.
pub(super) const NOT_JUDGED: &str = "Not fully judged";

/// Something that sensors report.
#[derive(Clone, Copy)]
pub(super) struct Quantity {
    pub name: &'static str,
    pub unit: &'static str,
    pub read: fn(&SensorReading) -> Option<f64>,
}

pub(super) const CLOCK: Quantity = Quantity { name: "clock", unit: "MHz", read: |sensed| sensed.megahertz };
pub(super) const TEMPERATURE: Quantity =
    Quantity { name: "temperature", unit: "°C", read: |sensed| sensed.celsius };
pub(super) const POWER: Quantity = Quantity { name: "power", unit: "W", read: |sensed| sensed.watts };
const MEMORY_CLOCK: Quantity =
    Quantity { name: "memory clock", read: |sensed| sensed.memory_megahertz, ..CLOCK };
const POWER_LIMIT: Quantity = Quantity { name: "power limit", read: |sensed| sensed.power_limit, ..POWER };

/// The line that says whether a device is as it should be, unless nothing tells.
pub fn verdict(record: &Record) -> Option<Answer> {
    let failed = Observation::informative(record)
        .map(|observation| observation.row)
        .filter(|row| row.status.is_failure())
        .collect_vec();
    let open = Observation::unjudged(record).map(|observation| observation.row.status).collect_vec();
    let peaks = match Health::of(record) {
        Health::Short(rows, cause) => {
            let rows =
                rows.iter().map(|(row, share)| format!("{} at {}", row.benchmark, whole_percent(*share)));
            let rows = abridged(&rows.collect_vec(), 3);
            return Some(Answer::bad(format!("Below its limits: {rows}. {}.", likely(record, cause))));
        }
        Health::Fine(lowest, highest) => Some(reached(lowest, highest)),
        Health::Unknown => None,
    };
    if !failed.is_empty() {
        let rows = failed.iter().map(|row| format!("{} ({})", row.benchmark, row.status)).collect_vec();
        return Some(Answer::bad(format!("Not as it should be: no value for {}.", abridged(&rows, 3))));
    }
    let Some(&status) = open.first() else {
        return peaks.map(|peaks| Answer::good(format!("As it should be: {peaks}.")));
    };
    let (rows, why) = (counted(record.rows.len(), "row"), why_open(status));
    let peaks = peaks.map(|peaks| format!(" Of the rest, {peaks}.")).unwrap_or_default();
    Some(Answer::open(format!("{NOT_JUDGED}: no value for {} of {rows}, because {why}.{peaks}", open.len())))
}

fn reached(lowest: f64, highest: f64) -> String {
    let range = [lowest, highest].map(whole_percent).into_iter().dedup().join(" to ");
    let boost = if highest > BOOSTED { ", so it boosts beyond the clock that it reports" } else { "" };
    format!("the peaks with a known limit reach {range} of it{boost}")
}

/// Why a row with this status says nothing about its device.
pub(super) fn why_open(status: Status) -> &'static str {
    match status {
        Status::Busy => "another process used the card",
        Status::NotRun => "the run did not reach its end",
        _ => "clgauge itself failed",
    }
}

fn likely(record: &Record, cause: Cause) -> String {
    let clock = typical(record, CLOCK.read).map(|clock| format!(" at {clock:.0} MHz")).unwrap_or_default();
    match cause {
        Cause::Throttled(why) => format!("It was throttled{clock}: {}", reason(why)),
        Cause::LowClock(actual, full) => {
            format!("Its clock was {actual:.0} MHz and not {full:.0}; check its clock and power settings")
        }
        Cause::Link => {
            "The link may have lost lanes or speed, or the host's memory may be far from the card".into()
        }
        Cause::Software(true) => {
            "Its clock was right, so suspect the driver's compiler or other work on the device".into()
        }
        Cause::Software(false) if record.identity.kind == Kind::Cpu => {
            "The processor is faster without the driver, so suspect its compiler, its threads or other work"
                .into()
        }
        Cause::Software(false) => {
            "No sensor tells why; suspect a low clock, other work or the driver's compiler".into()
        }
    }
}

/// Why a device throttles, with the remedy.
pub(super) fn reason(throttle: Throttle) -> &'static str {
    match throttle {
        Throttle::Heat => "it is too hot, so check its cooling",
        Throttle::Hardware => "the board slowed it down, so check its power supply and cooling",
        Throttle::Power => "it reached its power limit",
        Throttle::Setting => "a lower clock has been set",
    }
}

pub(super) fn whole_percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// A line on how the limits were derived, if there are any.
pub(super) fn derivations(record: &Record) -> Option<String> {
    let limited = record.rows.iter().filter_map(|row| Some((row.benchmark.as_str(), row.limit()?)));
    let derivation = |rows: &Vec<(&str, &TheoreticalPeak)>| {
        let TheoreticalPeak { basis, megahertz, .. } = rows[0].1;
        let clock = megahertz.map(|clock| format!(" × {clock:.0} MHz")).unwrap_or_default();
        format!("{} = {basis}{clock}", rows.iter().map(|row| row.0).join(", "))
    };
    let limits = ordered_groups(limited, |(_, limit)| &limit.basis).iter().map(derivation).join("; ");
    (!limits.is_empty()).then(|| format!("Limits: {limits}."))
}

/// A line on what the sensors reported, if anything.
pub(super) fn sensors(record: &Record) -> Option<String> {
    let range = |Quantity { name, unit, read }| {
        let (least, most) =
            record.sensed.iter().filter_map(|(_, sensed)| read(sensed)).minmax().into_option()?;
        let range = [least, most].map(|end| format!("{end:.0}")).iter().dedup().join("–");
        Some(format!("{name} {range} {unit}"))
    };
    let throttles = record.sensed.iter().flat_map(|(_, sensed)| &sensed.throttles).unique();
    let sensors = [CLOCK, MEMORY_CLOCK, TEMPERATURE, POWER_LIMIT].into_iter().filter_map(range);
    let sensors = sensors.chain(throttles.map(|why| format!("throttled ({why})"))).join(", ");
    (!sensors.is_empty()).then(|| format!("Sensors: {sensors}."))
}

/// The clocks and the power limit in which two records differ by enough to move a result.
pub(super) fn changes(base: &Record, new: &Record) -> Vec<String> {
    // A processor's clock wanders by itself.
    let least = if new.identity.kind == Kind::Cpu { 0.1 } else { 0.02 };
    let change = |Quantity { name, unit, read }| {
        let (before, after) = typical(base, read).zip(typical(new, read))?;
        ((after / before).ln().abs() > least).then(|| format!("{name} {before:.0} → {after:.0} {unit}"))
    };
    [CLOCK, MEMORY_CLOCK, POWER_LIMIT].into_iter().filter_map(change).collect()
}
