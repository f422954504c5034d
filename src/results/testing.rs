//! Made-up records for tests.

use super::{Measured, Origin, Record, Round, Row};
use crate::device::{Identity, Kind};
use crate::measure::{Clock, Status};
use crate::stats::{self, Summary};
use crate::suite;

/// A finished run of one CPU device.
pub fn record(run: &str, runner: &str, driver: &str, rows: Vec<Row>) -> Record {
    Record {
        origin: Origin {
            run: run.into(),
            runner: runner.into(),
            machine: "m1".into(),
            complete: true,
            ..Origin::default()
        },
        identity: Identity {
            device: "Chip".into(),
            hardware: "Chip, 2 cores".into(),
            aliases: Vec::new(),
            kind: Kind::Cpu,
            platform: "Acme".into(),
            driver: driver.into(),
            ..Identity::default()
        },
        rows,
        ..Record::default()
    }
}

/// A row of one of the suite's benchmarks, without a value.
pub fn failed(id: &str, status: Status) -> Row {
    let benchmark = suite::find(suite::benchmark_of(id)).expect("tests use real ids");
    Row {
        benchmark: id.into(),
        unit: benchmark.unit,
        revision: 1,
        point: benchmark.point,
        status,
        notes: Vec::new(),
        lost_rounds: Vec::new(),
        failed_variants: Vec::new(),
        measured: None,
        user: None,
    }
}

/// A row whose rounds have these values.
pub fn measured(id: &str, values: &[f64]) -> Row {
    let measured = Measured {
        value: stats::median(values).expect("there is a round"),
        interval: None,
        variant: "plain".into(),
        clock: Clock::Event,
        samples: Summary::of(values).expect("there is a round"),
        rounds: (1..).zip(values).map(|(number, &value)| Round { number, value, control: None }).collect(),
        working_set: None,
        may_fit_cache: false,
        granted_bytes: None,
        pilots: Vec::new(),
        limit: None,
    };
    Row { measured: Some(measured), ..failed(id, Status::Ok) }
}
