//! The results of `clgauge devices`, `list`, `plan` and `tuning`.

use itertools::Itertools;

use super::{Block, View, quiet, right, status_cell};
use crate::analysis::sizing::{Sizes, Sizing};
use crate::analysis::tuning::{Fit, Tuning};
use crate::device::Device;
use crate::measure::Status;
use crate::plan::Unsupported;
use crate::results::{FailedDriver, tuning_table};
use crate::suite::Benchmark;
use crate::table::{Cell, Table, Tone, cells};
use crate::units::{percent, size};

pub fn devices(devices: &[Device], failed: &[FailedDriver]) -> View {
    let device = |(index, Device { identity, .. }): (usize, &Device)| {
        cells![
            index,
            "ok",
            identity.kind.to_string(),
            &identity.device,
            &identity.hardware,
            &identity.platform,
            &identity.driver,
            &identity.icd,
            identity.ordinal,
            ""
        ]
    };
    let driver = |driver: &FailedDriver| {
        cells![
            None::<u64>,
            if driver.broken { "broken" } else { "no-device" },
            "",
            "",
            "",
            "",
            "",
            &driver.icd,
            None::<u64>,
            &driver.reason
        ]
    };
    let line = |(index, Device { identity, .. }): (usize, &Device)| {
        cells![
            index,
            identity.kind.to_string(),
            identity.device_label(),
            identity.driver_label(),
            quiet(&identity.icd)
        ]
    };
    let reason = |driver: &FailedDriver| {
        cells![
            &driver.icd,
            Cell::Toned(if driver.broken { Tone::Bad } else { Tone::Quiet }, driver.reason.clone())
        ]
    };
    let columns = [
        "index",
        "status",
        "device_type",
        "device",
        "hardware",
        "platform",
        "driver",
        "icd",
        "ordinal",
        "reason",
    ];
    View {
        document: vec![
            Block::Table(Table::new(
                &["index", "type", "device", "driver", "from"],
                devices.iter().enumerate().map(line),
            )),
            Block::Table(Table::new(&["driver without a device", "reason"], failed.iter().map(reason))),
        ],
        data: Table::new(&columns, devices.iter().enumerate().map(device).chain(failed.iter().map(driver))),
    }
}

/// The benchmarks. For people, a curve takes one line.
pub fn benchmarks(benchmarks: &[&Benchmark]) -> View {
    let line = |points: &[&Benchmark]| {
        let first = points[0];
        let about = if first.point.is_some() {
            format!("{} ({} points)", first.about, points.len())
        } else {
            first.about.clone()
        };
        cells![
            first.name(),
            first.unit.to_string(),
            quiet(if first.default { "default" } else { "--all" }),
            about
        ]
    };
    let row = |benchmark: &&Benchmark| {
        cells![
            &benchmark.id,
            benchmark.unit.to_string(),
            benchmark.default,
            benchmark.revision,
            &benchmark.about
        ]
    };
    View {
        document: vec![Block::Table(Table::new(
            &["benchmark", "unit", "set", "measures"],
            benchmarks.chunk_by(|a, b| a.name() == b.name()).map(line),
        ))],
        data: Table::new(&["benchmark", "unit", "default", "revision", "about"], benchmarks.iter().map(row)),
    }
}

pub fn plans(sizings: &[Sizing]) -> View {
    let line = |planned: Planned| {
        let Some(sizes) = planned.sizes() else {
            return cells![
                planned.id,
                "",
                "",
                "",
                "",
                "",
                status_cell(Status::Unsupported, planned.reason())
            ];
        };
        let readable = |bytes: u64| (bytes > 0).then(|| right(size(bytes)));
        let (local, total) = (readable(sizes.local_bytes), readable(sizes.total_bytes));
        cells![planned.id, &sizes.variant, sizes.items, sizes.group, local, total, quiet(planned.reason())]
    };
    let section = |sizing: &Sizing| {
        let columns = ["benchmark", "variant", "items", "group", "local", "memory", "note"];
        [
            Block::Heading(sizing.device.identity.title()),
            Block::Table(Table::new(&columns, Planned::all(sizing).map(line))),
        ]
    };
    View {
        document: sizings.iter().flat_map(section).collect(),
        data: Table::of(PLAN_COLUMNS, sizings.iter().flat_map(Planned::all)),
    }
}

/// One variant on one device, or a benchmark that has none there.
#[derive(Clone, Copy)]
struct Planned<'a> {
    device: &'a Device,
    id: &'a str,
    outcome: &'a Result<Sizes, Unsupported>,
}

impl<'a> Planned<'a> {
    fn all(sizing: &'a Sizing<'a>) -> impl Iterator<Item = Self> {
        sizing.variants.iter().map(|(id, outcome)| Self { device: sizing.device, id, outcome })
    }

    fn sizes(self) -> Option<&'a Sizes> {
        self.outcome.as_ref().ok()
    }

    fn reason(self) -> &'a str {
        match self.outcome {
            Ok(sizes) if sizes.may_fit_cache => "the working set may fit in cache",
            Ok(_) => "",
            Err(Unsupported(reason)) => reason,
        }
    }
}

type PlanColumn = (&'static str, fn(Planned) -> Cell);

#[rustfmt::skip]
const PLAN_COLUMNS: &[PlanColumn] = &[
    ("benchmark", |of| of.id.into()),
    ("variant", |of| of.sizes().map(|sizes| &sizes.variant).into()),
    ("status", |of| if of.outcome.is_ok() { Status::Ok } else { Status::Unsupported }.to_string().into()),
    ("reason", |of| of.reason().into()),
    ("global_size", |of| of.sizes().and_then(|sizes| sizes.items).into()),
    ("local_size", |of| of.sizes().and_then(|sizes| sizes.group).into()),
    ("local_bytes", |of| of.sizes().map(|sizes| sizes.local_bytes).into()),
    ("largest_buffer_bytes", |of| of.sizes().map(|sizes| sizes.largest_bytes).into()),
    ("total_bytes", |of| of.sizes().map(|sizes| sizes.total_bytes).into()),
    ("device", |of| of.device.identity.device.as_str().into()),
    ("driver", |of| of.device.identity.driver.as_str().into()),
];

/// A tuning table, with a section per hardware and driver for people.
pub fn tuning(tuning: &Tuning) -> View {
    let by_device = tuning.0.iter().into_group_map_by(|ranking| {
        format!("{} · {}", ranking.identity.hardware, ranking.identity.driver_label())
    });
    let sections = by_device.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).flat_map(|(title, rankings)| {
        let lines = rankings.into_iter().map(|ranking| {
            let margin = ranking.margin().map(|margin| right(percent(margin)));
            cells![
                &ranking.benchmark,
                &ranking.scores[0].0,
                margin,
                ranking.scores.get(1).map(|(runner_up, _)| quiet(runner_up))
            ]
        });
        [
            Block::Heading(title),
            Block::Table(Table::new(&["benchmark", "best variant", "margin", "over"], lines)),
        ]
    });
    View { document: sections.collect(), data: tuning_table(&tuning.0) }
}

/// What a tuning table advises for each device, and the level that answered.
pub fn advice<'a>(devices: impl Iterator<Item = (&'a Device, Vec<(&'a str, String, Fit)>)>) -> View {
    let (mut document, mut data) = (Vec::new(), Vec::new());
    for (device, advice) in devices {
        let answers = advice.into_iter().map(|(id, variant, fit)| cells![id, variant, fit.to_string()]);
        let table = Table::new(&["benchmark", "variant", "level"], answers);
        data.extend(
            table
                .rows
                .iter()
                .map(|row| [row.clone(), cells![&device.identity.device, &device.identity.driver]].concat()),
        );
        document.extend([Block::Heading(device.identity.title()), Block::Table(table)]);
    }
    View { document, data: Table::new(&["benchmark", "variant", "level", "device", "driver"], data) }
}
