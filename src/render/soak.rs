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
    for device_soak in devices {
        details.extend([
            Block::Heading(device_soak.device.identity.title()),
            Block::Table(loads_table(&device_soak.loads)),
            Block::List(device_soak.loads.iter().flat_map(remarks).collect()),
        ]);
    }
    let origin = Origin { run: soak.devices.run.clone(), ..Origin::default() };
    details.push(source(&origin, Some((&soak.devices.clgauge, &soak.devices.host))));
    View { answer: Some(answer(soak, devices)), ..View::listing(details, data(devices)) }
}

fn answer(soak: &Soak, devices: &[DeviceSoak]) -> Answer {
    let seconds = devices.iter().map(|device_soak| device_soak.seconds).fold(0.0, f64::max);
    let failed = devices.iter().filter(|device_soak| !device_soak.passed()).collect_vec();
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
    let loads = failed.iter().flat_map(|device_soak| device_soak.each_load());
    let problems =
        loads.filter_map(|(device_soak, series)| Some((device_soak, series.problem()?, problem(series)?)));
    let (device_soak, opening, what) = match problems.min_by_key(|(_, problem, _)| problem.rank()) {
        Some((device_soak, Problem::TooShort, what)) => (device_soak, "Cannot be judged", what),
        Some((device_soak, _, what)) => (device_soak, "Failed", what),
        None => (first, "Cannot be judged", "it held no load".into()),
    };
    let others = match failed.len() {
        1 => String::new(),
        count => format!(" In all, {count} devices did not pass."),
    };
    Answer::bad(format!("{opening}: on {}, {what}.{others}", device_soak.device.identity.device_label()))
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

fn problem(series: &LoadSeries) -> Option<String> {
    let load = &series.periods[0].load;
    Some(match series.problem()? {
        Problem::Failed(period, count) => {
            let failure = period.outcome.as_ref().err()?;
            let (at, count) = (duration(period.seconds), counted(count, "failure"));
            format!("{load} had {count}; at {at}, {}: {}", failure.status, failure.reason)
        }
        Problem::Slowed(period) => {
            let (share, at) = (whole_percent(kept(series)?), duration(period.seconds));
            format!("{load} fell to {share} of its first rate, from {at} on: {}", why_slow(series))
        }
        Problem::Throttled(period, why) => {
            format!("{load} was throttled from {} on: {}", duration(period.seconds), reason(why))
        }
        Problem::TooShort if series.speeds.len() < series.periods.len() => {
            format!("{load} has too few values, because another process used the GPU")
        }
        Problem::TooShort => format!("{load} has too few values; let the soak go on for longer"),
    })
}

fn why_slow(series: &LoadSeries) -> String {
    let clocks = series.speeds[0].0.sensed.megahertz.zip(at_end(series, CLOCK));
    match (series.end().iter().flat_map(|(period, _)| &period.sensed.throttles).min(), clocks) {
        (Some(&why), _) => reason(why).into(),
        (None, Some((first, last))) if last < 0.97 * first => {
            format!("its clock fell from {first:.0} to {last:.0} MHz")
        }
        _ => "no sensor tells why".into(),
    }
}

/// What went wrong with a load or, if nothing did, what is worth knowing about it.
fn remarks(series: &LoadSeries) -> Vec<String> {
    if let Some(problem) = problem(series) {
        return vec![problem];
    }
    let load = &series.periods[0].load;
    let failures = series.periods.iter().filter_map(|period| period.outcome.as_ref().err()).collect_vec();
    let remarks = [
        series.first_slow().map(|period| {
            format!("{load} was slow for a while from {} on, and recovered", duration(period.seconds))
        }),
        series.first_throttled().map(|(period, why)| {
            format!("{load} was held back from {} on: {}", duration(period.seconds), reason(why))
        }),
        failures.first().map(|first| {
            format!("{load} had no value {}: {}", counted(failures.len(), "time"), first.reason)
        }),
    ];
    remarks.into_iter().flatten().collect()
}

fn kept(series: &LoadSeries) -> Option<f64> {
    Some(series.sustained()? / series.first()?)
}

fn at_end(series: &LoadSeries, Quantity { read, .. }: Quantity) -> Option<f64> {
    median(&series.end().iter().filter_map(|(period, _)| read(&period.sensed)).collect_vec())
}

fn value(series: &LoadSeries, speed: Option<f64>) -> Option<f64> {
    speed.map(|speed| series.periods[0].unit.value(speed))
}

fn loads_table(loads: &[LoadSeries]) -> Table {
    let sensed = |series, quantity| at_end(series, quantity).map(|number| right(format!("{number:.0}")));
    table! { for (series, Period { load, unit, .. }) in loads.iter().map(|series| (series, series.periods[0]));
        "load" => load,
        "first" => figure_cell(value(series, series.first())),
        "sustained" => figure_cell(value(series, series.sustained())),
        "unit" => *unit,
        "kept" => kept(series).map(|share| right(format!("{:.1}%", 100.0 * share))),
        "MHz" => sensed(series, CLOCK),
        "°C" => sensed(series, TEMPERATURE),
        "W" => sensed(series, POWER),
        "per joule" => series
            .per_joule()
            .map(|work| right(format!("{} {}", figure(work), unit.to_string().replace("/s", "")))),
    }
}

fn data(devices: &[DeviceSoak]) -> Table {
    table! { for (device_soak, series) in devices.iter().flat_map(DeviceSoak::each_load);
        "device_index" => device_soak.index,
        "device" => device_soak.device.identity.device_label(),
        "load" => &series.periods[0].load,
        "first" => value(series, series.first()),
        "sustained" => value(series, series.sustained()),
        "unit" => series.periods[0].unit,
        "ratio" => kept(series),
        "mhz" => at_end(series, CLOCK),
        "celsius" => at_end(series, TEMPERATURE),
        "watts" => at_end(series, POWER),
        "per_joule" => series.per_joule(),
        "slow_from" => series.first_slow().map(|period| period.seconds),
        "throttled_from" => series.first_throttled().map(|(period, _)| period.seconds),
        "throttle" => series.first_throttled().map(|(_, why)| why.to_string()),
        "trouble" => problem(series),
    }
}
