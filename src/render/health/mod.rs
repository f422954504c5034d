//! Limits, sensors and a device's health in words.

use itertools::{Itertools, chain};

use super::{Answer, abridged};
use crate::analysis::health::{Cause, Health, Peak, lasting_throttle, typical};
use crate::analysis::{Observation, ordered_groups};
use crate::device::Kind;
use crate::measure::Status;
use crate::results::{Record, Row, TheoreticalPeak};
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
    let health = Health::of(record);
    let faults = chain!(failures(record), shortfall(record, &health.short)).join(" ");
    if !faults.is_empty() {
        return Some(Answer::bad(faults));
    }
    let open = Observation::unjudged(record).map(|observation| observation.row.status).collect_vec();
    let remarks = remarks(record, &health);
    match (open.first(), reached(&health.reached)) {
        (None, Some(peaks)) => Some(Answer::good(format!("As it should be: {peaks}.{remarks}"))),
        (None, None) if health.slow_transfers.is_empty() => None,
        (None, None) => {
            Some(Answer::open(format!("{NOT_JUDGED}: only transfers have a known limit.{remarks}")))
        }
        (Some(&status), peaks) => {
            let (rows, why) = (counted(record.rows.len(), "row"), why_open(status));
            let peaks = peaks.map_or_default(|peaks| format!(" Of the rest, {peaks}."));
            let lacking = format!("no value for {} of {rows}, because {why}", open.len());
            Some(Answer::open(format!("{NOT_JUDGED}: {lacking}.{peaks}{remarks}")))
        }
    }
}

/// The rows with a wrong result in any round or variant, and then those that failed in another way.
fn failures(record: &Record) -> Option<String> {
    let was_wrong = |row: &&Row| {
        let of_rounds = row.lost_rounds.iter().map(|&(_, status)| status);
        // A user's search may well hold variants that are wrong on any device.
        let of_variants =
            row.failed_variants.iter().filter(|_| row.user.is_none()).map(|&(_, status)| status);
        chain!([row.status], of_rounds, of_variants).contains(&Status::WrongResult)
    };
    let (wrong, others): (Vec<_>, Vec<_>) =
        Observation::informative(record).map(|observation| observation.row).partition(was_wrong);
    let wrong = wrong.iter().map(|row| row.benchmark.clone()).collect_vec();
    let failed = others.iter().filter(|row| row.status.is_failure());
    let failed = failed.map(|row| format!("{} ({})", row.benchmark, row.status)).collect_vec();
    let lists = [("wrong results in", wrong), ("no value for", failed)];
    let lists = lists.iter().filter(|(_, rows)| !rows.is_empty());
    let text = lists.map(|(what, rows)| format!("{what} {}", abridged(rows, 3))).join("; ");
    (!text.is_empty()).then(|| format!("Not as it should be: {text}."))
}

fn shortfall(record: &Record, short: &[Peak]) -> Option<String> {
    let worst = short.first()?;
    let cause = match worst.cause(record) {
        Cause::Throttled(why) => throttled(record, why),
        Cause::LowClock(actual, full) => {
            format!("Its clock was {actual:.0} MHz and not {full:.0}; check its clock and power settings")
        }
        Cause::SlowLink => format!("Its link runs at {}; check its slot", worst.limit.basis),
        Cause::NotTheClock => "Its clock was right, and no sensor tells why".into(),
        Cause::Unknown if record.identity.kind == Kind::Cpu => {
            "The processor is faster without the driver".into()
        }
        Cause::Unknown => "No sensor tells why".into(),
    };
    Some(format!("Below its limits: {}. {cause}.", with_shares(short)))
}

fn with_shares(peaks: &[Peak]) -> String {
    let each = peaks.iter().map(|peak| format!("{} at {}", peak.row.benchmark, whole_percent(peak.share)));
    abridged(&each.collect_vec(), 3)
}

fn reached(peaks: &[Peak]) -> Option<String> {
    let (lowest, highest) = (peaks.first()?.share, peaks.last()?.share);
    let range = [lowest, highest].map(whole_percent).into_iter().dedup().join(" to ");
    let boost = if highest > BOOSTED { ", so it boosts beyond the clock that it reports" } else { "" };
    let (rows, reach) = (counted(peaks.len(), "row"), if peaks.len() == 1 { "reaches" } else { "reach" });
    Some(format!("{rows} with a known limit {reach} {range} of it{boost}"))
}

/// Sentences on what is no fault, but keeps a device from more. Each starts with a space.
fn remarks(record: &Record, health: &Health) -> String {
    let limits = chain!(&health.reached, &health.slow_transfers).map(|peak| peak.limit);
    let lowered = limits.filter(|limit| limit.at_best.is_some()).map(|limit| {
        match limit.megahertz.zip(limit.best_megahertz()) {
            Some((clock, best)) => {
                format!("Its memory runs at {clock:.0} MHz, where the card allows {best:.0}")
            }
            None => format!("Its link runs at {}", limit.basis),
        }
    });
    let slow = (!health.slow_transfers.is_empty()).then(|| {
        format!(
            "Transfers depend on the driver and the host too, and use little of the link: {}",
            with_shares(&health.slow_transfers)
        )
    });
    let held_back = lasting_throttle(record).map(|why| throttled(record, why));
    chain!(held_back, lowered.unique(), slow).map(|remark| format!(" {remark}.")).collect()
}

/// Why a row with this status says nothing about its device.
pub(super) fn why_open(status: Status) -> &'static str {
    match status {
        Status::Busy => "another process used the card",
        Status::NotRun => "the run did not reach its end",
        _ => "clgauge itself failed",
    }
}

fn throttled(record: &Record, why: Throttle) -> String {
    let clock = typical(record, CLOCK.read).filter(|_| why != Throttle::Quota);
    format!(
        "It was throttled{}: {}",
        clock.map_or_default(|clock| format!(" at {clock:.0} MHz")),
        reason(why)
    )
}

/// Why a device throttles, with the remedy.
pub(super) fn reason(throttle: Throttle) -> &'static str {
    match throttle {
        Throttle::Heat => "it is too hot, so check its cooling",
        Throttle::Hardware => "the board slowed it down, so check its power supply and cooling",
        Throttle::Power => "it reached its power limit",
        Throttle::Setting => "a lower clock has been set",
        Throttle::Quota => "a CPU quota, such as a container's, allows it only a part of the cores' time",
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

#[cfg(test)]
mod tests;
