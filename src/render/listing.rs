//! The results of `clgauge devices`, `list`, `plan` and `tuning`.

use std::iter::repeat;

use itertools::Itertools;

use super::{Block, View, quiet, right, status_cell};
use crate::analysis::sizing::{Sizes, Sizing};
use crate::analysis::tuning::Tuning;
use crate::device::{Device, Identity};
use crate::measure::Status;
use crate::plan::Unsupported;
use crate::results::{FailedDriver, tuning_table};
use crate::suite::{Benchmark, Suite};
use crate::table::{Cell, Tone, table};
use crate::units::{percent, size};

pub fn devices(devices: &[Device], failed: &[FailedDriver]) -> View {
    let working = table! { for (index, Device { identity, .. }) in devices.iter().enumerate();
        "index" => index,
        "type" => identity.kind.to_string(),
        "device" => identity.device_label(),
        "driver" => identity.driver_label(),
        "from" => quiet(&identity.icd),
    };
    let failing = table! { for driver in failed;
        "driver without a device" => &driver.icd,
        "reason" => Cell::Toned(if driver.broken { Tone::Bad } else { Tone::Quiet }, driver.reason.clone()),
    };
    let devices =
        devices.iter().enumerate().map(|(index, device)| (Some(index), "ok", device.identity.clone(), ""));
    let drivers = failed.iter().map(|FailedDriver { icd, reason, broken }| {
        let status = if *broken { "broken" } else { "no-device" };
        (None, status, Identity { icd: icd.clone(), ..Identity::default() }, reason.as_str())
    });
    let data = table! { for (index, status, identity, reason) in devices.chain(drivers);
        "index" => index,
        "status" => status,
        "device_type" => index.map_or_default(|_| identity.kind.to_string()),
        "device" => identity.device,
        "hardware" => identity.hardware,
        "platform" => identity.platform,
        "driver" => identity.driver,
        "icd" => identity.icd,
        "ordinal" => index.map(|_| identity.ordinal),
        "reason" => reason,
    };
    View::listing(vec![Block::Table(working), Block::Table(failing)], data)
}

/// The benchmarks. For people, a curve takes one line.
pub fn benchmarks(benchmarks: &[&Benchmark]) -> View {
    let lines = benchmarks.chunk_by(|a, b| a.name() == b.name()).map(|points| (points[0], points.len()));
    let table = table! { for (first, points) in lines;
        "benchmark" => first.name(),
        "unit" => first.unit,
        "set" => quiet(if first.default { "default" } else { "--all" }),
        "measures" => first.point.map_or(first.about.clone(), |_| format!("{} ({points} points)", first.about)),
    };
    let data = table! { for benchmark in benchmarks;
        "benchmark" => &benchmark.id,
        "unit" => benchmark.unit,
        "default" => benchmark.default,
        "revision" => benchmark.revision,
        "about" => &benchmark.about,
    };
    View::listing(vec![Block::Table(table)], data)
}

pub fn plans(sizings: &[Sizing]) -> View {
    let memory = |bytes: u64| (bytes > 0).then(|| right(size(bytes)));
    let section = |sizing: &Sizing| {
        let table = table! { for (id, sizes, note) in planned(sizing);
            "benchmark" => id,
            "variant" => sizes.map(|sizes| &sizes.variant),
            "items" => sizes.and_then(|sizes| sizes.items),
            "group" => sizes.and_then(|sizes| sizes.group),
            "local" => sizes.and_then(|sizes| memory(sizes.local_bytes)),
            "memory" => sizes.and_then(|sizes| memory(sizes.total_bytes)),
            "note" => if sizes.is_some() { quiet(note) } else { status_cell(Status::Unsupported, note) },
        };
        [Block::Heading(sizing.device.identity.title()), Block::Table(table)]
    };
    let all = sizings.iter().flat_map(|sizing| repeat(&sizing.device.identity).zip(planned(sizing)));
    let data = table! { for (identity, (id, sizes, note)) in all;
        "benchmark" => id,
        "variant" => sizes.map(|sizes| &sizes.variant),
        "status" => if sizes.is_some() { Status::Ok } else { Status::Unsupported }.to_string(),
        "reason" => note,
        "global_size" => sizes.and_then(|sizes| sizes.items),
        "local_size" => sizes.and_then(|sizes| sizes.group),
        "local_bytes" => sizes.map(|sizes| sizes.local_bytes),
        "largest_buffer_bytes" => sizes.map(|sizes| sizes.largest_bytes),
        "total_bytes" => sizes.map(|sizes| sizes.total_bytes),
        "device" => &identity.device,
        "driver" => &identity.driver,
    };
    View::listing(sizings.iter().flat_map(section).collect(), data)
}

/// The benchmark's id, the sizes and a note for each variant. A benchmark that has none comes without sizes.
fn planned<'a>(sizing: &'a Sizing) -> impl Iterator<Item = (&'a str, Option<&'a Sizes>, &'a str)> {
    sizing.variants.iter().map(|(id, outcome)| match outcome {
        Ok(sizes) if sizes.may_fit_cache => (*id, Some(sizes), "the working set may fit in cache"),
        Ok(sizes) => (*id, Some(sizes), ""),
        Err(Unsupported(reason)) => (*id, None, reason.as_str()),
    })
}

/// A tuning table, with a section per hardware and driver for people.
pub fn tuning(tuning: &Tuning) -> View {
    let by_device = tuning.0.iter().into_group_map_by(|ranking| {
        format!("{} · {}", ranking.identity.hardware, ranking.identity.driver_label())
    });
    let sections = by_device.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).flat_map(|(title, rankings)| {
        let table = table! { for ranking in rankings;
            "benchmark" => &ranking.benchmark,
            "best variant" => &ranking.scores[0].0,
            "margin" => ranking.margin().map(percent).map(right),
            "over" => ranking.scores.get(1).map(|(runner_up, _)| quiet(runner_up)),
        };
        [Block::Heading(title), Block::Table(table)]
    });
    View::listing(sections.collect(), tuning_table(&tuning.0))
}

/// What a tuning table advises for the benchmarks of a suite on each device, and the level that answered.
pub fn advice(tuning: &Tuning, suite: &Suite, devices: &[Device]) -> View {
    let (mut document, mut all) = (Vec::new(), Vec::new());
    for device in devices {
        let advice = suite
            .benchmarks()
            .filter_map(|benchmark| Some((&benchmark.id, tuning.advice(benchmark, device)?)));
        let advice = advice.collect_vec();
        let table = table! { for (id, (variant, level)) in &advice;
            "benchmark" => *id,
            "variant" => variant,
            "level" => level.to_string(),
        };
        document.extend([Block::Heading(device.identity.title()), Block::Table(table)]);
        all.extend(repeat(&device.identity).zip(advice));
    }
    let data = table! { for (identity, (id, (variant, level))) in all;
        "benchmark" => id,
        "variant" => variant,
        "level" => level.to_string(),
        "device" => &identity.device,
        "driver" => &identity.driver,
    };
    View::listing(document, data)
}
