//! `samples.csv`: a row per timed launch. It is for other tools, and clgauge never reads it.

use jiff::Timestamp;

use super::Record;
use crate::measure::{Batch, Clock, Timing};
use crate::suite::Benchmark;
use crate::table::{Table, table};

pub struct Sample<'a> {
    pub record: &'a Record,
    pub benchmark: &'a Benchmark,
    pub round: u32,
    pub batch: &'a Batch,
    /// Its number in the batch, from 1.
    pub number: u32,
    pub timing: &'a Timing,
}

pub fn samples_table<'a>(samples: impl IntoIterator<Item = Sample<'a>>) -> Table {
    table! { for Sample { record, benchmark, round, batch, number, timing } in samples;
        "benchmark" => &benchmark.id,
        "variant" => &batch.choice.variant,
        "round" => round,
        "sample" => number,
        "event_ns" => timing.by_events(batch.span),
        "host_ns" => timing.host_ns,
        "work" => batch.amount as u64,
        "event_value" => timing
            .by_events(batch.span)
            .filter(|&nanoseconds| nanoseconds > 0)
            .map(|nanoseconds| benchmark.unit.value(batch.amount / nanoseconds as f64)),
        "host_value" => benchmark.unit.value(batch.amount / timing.nanoseconds(batch.span, Clock::Host)),
        "unit" => benchmark.unit,
        "device_index" => record.index,
        "device" => &record.identity.device,
        "driver" => &record.identity.driver,
        "side" => &record.side.name,
        "time" => Timestamp::from_nanosecond(timing.at_ns.into()).ok().map(|time| format!("{time:.6}")),
    }
}
