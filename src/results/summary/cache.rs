//! The summary of a run in progress. A run saves it after every row, so making all of its lines
//! each time would take longer than measuring them, once there are some hundreds.

use std::slice;

use itertools::Itertools;

use super::write::{self, summary_table};
use crate::results::Record;
use crate::table::Table;

/// The lines of the last summary, and the records that they were made from.
#[derive(Default)]
pub struct SummaryCache {
    records: Vec<Record>,
    lines: Vec<String>,
}

impl SummaryCache {
    /// The CSV of [`summary_table`], for the records of one run.
    pub fn csv(&mut self, records: &[Record]) -> String {
        if !self.records.iter().map(shared).eq(records.iter().map(shared)) {
            *self = Self::of(records);
        }
        let run_rows = self.lines.len();
        let mut lines = self.lines.iter_mut();
        for (known, record) in self.records.iter_mut().zip(records) {
            for ((known, row), line) in known.rows.iter_mut().zip(&record.rows).zip(&mut lines) {
                if known != row {
                    *known = row.clone();
                    *line = Table::csv_lines(&write::lines(record, slice::from_ref(row), run_rows).rows);
                }
            }
        }
        [&summary_table(&[]).csv()].into_iter().chain(&self.lines).join("")
    }

    fn of(records: &[Record]) -> Self {
        let lines = summary_table(records).rows.iter().map(|row| Table::csv_lines([row])).collect();
        Self { records: records.to_vec(), lines }
    }
}

/// All that a record adds to the lines of its rows.
fn shared(record: &Record) -> impl PartialEq {
    let Record { origin, identity, side, driver_files, index, rows, sensed, file: _ } = record;
    (origin, identity, side, driver_files, index, rows.len(), sensed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::Status;
    use crate::results::testing::{failed, measured, record};
    use crate::sensors::SensorReading;

    #[test]
    fn after_any_changes_it_is_what_would_be_written_afresh() {
        let mut random = fastrand::Rng::with_seed(1);
        let rows = ["flops/f32", "int/i8", "local/read"].map(|id| failed(id, Status::NotRun));
        let mut records = ["3.1", "6.0", "7.1"].map(|driver| record("run", "runner", driver, rows.to_vec()));
        let mut cache = SummaryCache::default();
        for step in 0..300 {
            let record = &mut records[random.usize(..3)];
            let index = random.usize(..record.rows.len());
            match random.u8(..10) {
                0 => record.origin.complete ^= true,
                1 => record.rows.insert(index, failed("flops/f64", Status::Crashed)),
                2 => record
                    .sensed
                    .push((step, SensorReading { watts: Some(300.0), ..SensorReading::default() })),
                3 => record.rows[index].notes.push("two\nlines".into()),
                _ => record.rows[index] = measured("flops/f32", &[random.f64(), random.f64()]),
            }
            if random.bool() {
                assert_eq!(cache.csv(&records), summary_table(&records).csv(), "step {step}");
            }
        }
    }
}
