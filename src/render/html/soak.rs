//! The page of a soak: rate, clock, temperature and power over time.

use itertools::Itertools;
use maud::html;

use super::bars::unit_label;
use super::document::document;
use super::layout::{CHARTED, frame, grid, joined};
use super::plot::{Plot, Trace};
use crate::analysis::ordered_groups;
use crate::analysis::soak::{DeviceSoak, LoadSeries};
use crate::render::View;
use crate::render::health::{CLOCK, POWER, Quantity, TEMPERATURE};
use crate::render::soak::duration;
use crate::results::Period;

/// A line has about this many points. In a longer soak, each is the slowest period of its stretch.
const POINTS: usize = 120;

/// The page for a soak's devices.
pub fn soak_page(devices: &[DeviceSoak], view: &View) -> String {
    let loads = devices.iter().flat_map(DeviceSoak::each_load);
    let sections =
        ordered_groups(loads, |(_, series)| &series.periods[0].load).into_iter().filter_map(|lines| {
            let Period { load, unit, .. } = lines[0].1.periods[0];
            let plot = |title: &str, y_label: String, y: &dyn Fn(&Period) -> Option<f64>| {
                let traces = lines.iter().map(|(device_soak, series)| {
                    let points = thinned(series).filter_map(|period| Some((period.seconds, y(period)?)));
                    let (name, colour) =
                        (device_soak.device.identity.device_label(), device_soak.index.min(CHARTED));
                    Trace::new(name, colour, points.collect())
                });
                let slow_from = lines
                    .iter()
                    .filter_map(|(_, series)| Some(series.first_slow()?.seconds))
                    .reduce(f64::min);
                let marks = Vec::from_iter(slow_from.map(|seconds| (seconds, "slower".into())));
                Plot { marks, ..Plot::linear(title, "time", y_label, &duration, traces.collect()) }.draw()
            };
            let rate = plot(load, unit_label(*unit), &Period::value);
            let sensed = [CLOCK, TEMPERATURE, POWER]
                .map(|Quantity { name, unit, read }| plot(name, unit.into(), &|period| read(&period.sensed)));
            let charts = grid("", [rate].into_iter().chain(sensed).flatten().collect_vec())?;
            Some(html! { h3 { "Under " (load) } (charts) })
        });
    frame(view, [("Devices", Some(document(&view.details))), ("Over time", joined(sections))])
}

fn thinned<'a>(series: &LoadSeries<'a>) -> impl Iterator<Item = &'a Period> {
    let stretches = series.speeds.chunks(series.speeds.len().div_ceil(POINTS).max(1));
    stretches
        .filter_map(|stretch| stretch.iter().min_by(|a, b| a.1.total_cmp(&b.1)))
        .map(|&(period, _)| period)
}
