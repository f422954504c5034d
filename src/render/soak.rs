//! The result of `clgauge soak`, and the line that shows it while it goes on.

use itertools::{Itertools, chain};

use super::health::{CLOCK, POWER, Quantity, TEMPERATURE, reason, whole_percent};
use super::{Answer, Block, View, figure_cell, right, source};
use crate::analysis::soak::{DeviceSoak, LoadSeries, Problem};
use crate::results::{Origin, Period, Soak};
use crate::stats::median;
use crate::table::{Table, table};
use crate::units::{counted, figure};

pub fn view(soak: &Soak, devices: &[DeviceSoak]) -> View {
    let mut details = Vec::new();
    for soaked in devices {
        details.extend([
            Block::Heading(soaked.device.identity.title()),
            Block::Table(loads_table(&soaked.loads)),
            Block::List(soaked.loads.iter().flat_map(remarks).collect()),
        ]);
    }
    let origin = Origin { run: soak.devices.run.clone(), ..Origin::default() };
    details.push(source(&origin, Some((&soak.devices.clgauge, &soak.devices.host))));
    View { answer: Some(answer(soak, devices)), ..View::listing(details, data(devices)) }
}

fn answer(soak: &Soak, devices: &[DeviceSoak]) -> Answer {
    let seconds = devices.iter().map(|soaked| soaked.seconds).fold(0.0, f64::max);
    let failed = devices.iter().filter(|soaked| !soaked.passed()).collect_vec();
    let Some(&first) = failed.first() else {
        let who = match devices {
            [only] => only.device.identity.device_label(),
            _ => counted(devices.len(), "device"),
        };
        let (lasted, planned) = (duration(seconds), duration(soak.planned_seconds));
        let (kept, right) = (format!("{who} kept the rate"), "and no result was wrong");
        return if soak.is_complete() {
            Answer::good(format!("Passed: {kept} for {lasted}, {right}."))
        } else {
            Answer::open(format!("Stopped after {lasted} of {planned}. Until then, {kept}, {right}."))
        };
    };
    let loads = failed.iter().flat_map(|soaked| soaked.each_load());
    let problems = loads.filter_map(|(soaked, held)| Some((soaked, held.problem()?, problem(held)?)));
    let (soaked, opening, what) = match problems.min_by_key(|(_, problem, _)| problem.rank()) {
        Some((soaked, Problem::TooShort, what)) => (soaked, "Cannot be judged", what),
        Some((soaked, _, what)) => (soaked, "Failed", what),
        None => (first, "Cannot be judged", "it held no load".into()),
    };
    let others = match failed.len() {
        1 => String::new(),
        count => format!(" In all, {count} devices did not pass."),
    };
    Answer::bad(format!("{opening}: on {}, {what}.{others}", soaked.device.identity.device_label()))
}

/// A time such as `2:05` or `1:00:00`.
pub fn duration(seconds: f64) -> String {
    match seconds as u64 {
        whole @ 0..3600 => format!("{}:{:02}", whole / 60, whole % 60),
        whole => format!("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60),
    }
}

pub fn live(period: &Period) -> String {
    let outcome = match &period.outcome {
        Ok((value, _)) => format!("{} {}", figure(*value), period.unit),
        Err(failure) => failure.status.to_string(),
    };
    let sensed = [CLOCK, TEMPERATURE, POWER].into_iter();
    let sensed =
        sensed.filter_map(|Quantity { unit, read, .. }| Some(format!("{:.0} {unit}", read(&period.sensed)?)));
    let throttles = period.sensed.throttles.iter().map(|why| format!("throttled ({why})"));
    chain!([duration(period.seconds), period.load.clone(), outcome], sensed, throttles).join("  ")
}

fn problem(held: &LoadSeries) -> Option<String> {
    let load = &held.periods[0].load;
    Some(match held.problem()? {
        Problem::Failed(period, count) => {
            let failure = period.outcome.as_ref().err()?;
            let (at, count) = (duration(period.seconds), counted(count, "failure"));
            format!("{load} had {count}; at {at}, {}: {}", failure.status, failure.reason)
        }
        Problem::Slowed(period) => {
            let (share, at) = (whole_percent(kept(held)?), duration(period.seconds));
            format!("{load} fell to {share} of its first rate, from {at} on: {}", why_slow(held))
        }
        Problem::Throttled(period, why) => {
            format!("{load} was throttled from {} on: {}", duration(period.seconds), reason(why))
        }
        Problem::TooShort if held.speeds.len() < held.periods.len() => {
            format!("{load} has too few values, because another process used the GPU")
        }
        Problem::TooShort => format!("{load} has too few values; let the soak go on for longer"),
    })
}

fn why_slow(held: &LoadSeries) -> String {
    let clocks = held.speeds[0].0.sensed.megahertz.zip(at_end(held, CLOCK));
    match (held.end().iter().flat_map(|(period, _)| &period.sensed.throttles).min(), clocks) {
        (Some(&why), _) => reason(why).into(),
        (None, Some((first, last))) if last < 0.97 * first => {
            format!("its clock fell from {first:.0} to {last:.0} MHz")
        }
        _ => "no sensor tells why, so suspect heat, a power limit or other work".into(),
    }
}

/// What went wrong with a load or, if nothing did, what is worth knowing about it.
fn remarks(held: &LoadSeries) -> Vec<String> {
    if let Some(problem) = problem(held) {
        return vec![problem];
    }
    let load = &held.periods[0].load;
    let failures = held.periods.iter().filter_map(|period| period.outcome.as_ref().err()).collect_vec();
    let remarks = [
        held.first_slow().map(|period| {
            format!("{load} was slow for a while from {} on, and recovered", duration(period.seconds))
        }),
        held.first_throttled().map(|(period, why)| {
            format!("{load} was held back from {} on: {}", duration(period.seconds), reason(why))
        }),
        failures.first().map(|first| {
            format!("{load} had no value {}: {}", counted(failures.len(), "time"), first.reason)
        }),
    ];
    remarks.into_iter().flatten().collect()
}

fn kept(held: &LoadSeries) -> Option<f64> {
    Some(held.sustained()? / held.first()?)
}

fn at_end(held: &LoadSeries, Quantity { read, .. }: Quantity) -> Option<f64> {
    median(&held.end().iter().filter_map(|(period, _)| read(&period.sensed)).collect_vec())
}

fn value(held: &LoadSeries, speed: Option<f64>) -> Option<f64> {
    speed.map(|speed| held.periods[0].unit.value(speed))
}

fn loads_table(loads: &[LoadSeries]) -> Table {
    let sensed = |held, quantity| at_end(held, quantity).map(|number| right(format!("{number:.0}")));
    table! { for (held, Period { load, unit, .. }) in loads.iter().map(|held| (held, held.periods[0]));
        "load" => load,
        "first" => figure_cell(value(held, held.first())),
        "sustained" => figure_cell(value(held, held.sustained())),
        "unit" => *unit,
        "kept" => kept(held).map(|share| right(format!("{:.1}%", 100.0 * share))),
        "MHz" => sensed(held, CLOCK),
        "°C" => sensed(held, TEMPERATURE),
        "W" => sensed(held, POWER),
        "per joule" => held
            .per_joule()
            .map(|work| right(format!("{} {}", figure(work), unit.to_string().replace("/s", "")))),
    }
}

fn data(devices: &[DeviceSoak]) -> Table {
    table! { for (soaked, held) in devices.iter().flat_map(DeviceSoak::each_load);
        "device_index" => soaked.index,
        "device" => soaked.device.identity.device_label(),
        "load" => &held.periods[0].load,
        "first" => value(held, held.first()),
        "sustained" => value(held, held.sustained()),
        "unit" => held.periods[0].unit,
        "ratio" => kept(held),
        "mhz" => at_end(held, CLOCK),
        "celsius" => at_end(held, TEMPERATURE),
        "watts" => at_end(held, POWER),
        "per_joule" => held.per_joule(),
        "slow_from" => held.first_slow().map(|period| period.seconds),
        "throttled_from" => held.first_throttled().map(|(period, _)| period.seconds),
        "throttle" => held.first_throttled().map(|(_, why)| why.to_string()),
        "trouble" => problem(held),
    }
}
