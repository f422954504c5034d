//! The one rule for failures, which `compare`, `history` and `report` share.
//!
//! What is under test is broken if it fails ([`rows`]), unless every run of its base had the same failure,
//! or if it lacks what its base had ([`rows`], [`devices`]). If too little of it was measured, it cannot be
//! judged ([`unjudged`]). The commands differ only in what they put under test: `compare` the new ones of
//! some [`sides`], and the others each card's [`latest`] runs.

mod devices;
pub mod latest;
pub mod rows;
pub mod sides;

use itertools::Itertools;

use super::Observation;
use crate::measure::Status;
use crate::results::{Accepted, Record, Row};
use crate::units::counted;

/// Something other than speed that keeps a gate from passing.
#[derive(Clone, Debug)]
pub struct Finding<'a> {
    /// The device that it is about or, if that is missing, the device as it was.
    pub record: &'a Record,
    pub subject: Subject<'a>,
    pub what: String,
    /// Whether it shows that something broke. Otherwise it only leaves that open.
    pub is_certain: bool,
    /// The reason for which the user accepts it.
    pub accepted: Option<String>,
    /// In a history, the last run without it and the first with it.
    pub onset: Option<[&'a Record; 2]>,
}

#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    /// A row, or one variant of it.
    Row(&'a Row, Option<&'a str>),
    /// This many missing cards.
    Cards(usize),
    /// A missing side, by its name. That of the installed drivers is empty.
    Side(&'a str),
    Run,
}

impl<'a> Finding<'a> {
    pub fn new(record: &'a Record, subject: Subject<'a>, what: String, accepted: &Accepted) -> Self {
        let is_certain = !matches!(subject, Subject::Run);
        let finding = Self { record, subject, what, is_certain, accepted: None, onset: None };
        let reason = match subject {
            Subject::Row(row, _) => accepted.failure(record, &row.benchmark),
            _ => {
                let entry = accepted.missing.iter().find(|entry| entry.is_among(&finding.missing_names()));
                entry.map(|entry| entry.reason.as_str())
            }
        };
        Self { accepted: reason.map(String::from), ..finding }
    }

    /// If something is missing, the names by which the user may accept that.
    pub fn missing_names(&self) -> String {
        match self.subject {
            Subject::Cards(_) => format!("{} · {}", self.record.title(), self.record.identity.title()),
            Subject::Side(side) => format!("{side} · {}", self.record.origin.runner),
            Subject::Row(..) | Subject::Run => String::new(),
        }
    }

    pub fn row(&self) -> Option<&'a Row> {
        if let Subject::Row(row, _) = self.subject { Some(row) } else { None }
    }

    pub fn is_broken(&self) -> bool {
        self.is_certain && self.accepted.is_none()
    }

    pub fn is_open(&self) -> bool {
        !self.is_certain && self.accepted.is_none()
    }
}

/// What a gate makes of some runs.
#[derive(Clone, Debug, PartialEq)]
pub enum Gate {
    Pass,
    /// Nothing is shown to be worse, but a loss could hide in some rows.
    Open,
    /// Something is slower or broken.
    Regression,
    /// It cannot tell, for this reason.
    Undecidable(String),
}

impl Gate {
    /// `is_worse` tells whether the command has found a loss of its own.
    pub fn of(findings: &[Finding], is_worse: bool) -> Self {
        match findings.iter().find(|finding| finding.is_open()) {
            _ if is_worse || findings.iter().any(Finding::is_broken) => Self::Regression,
            Some(Finding { subject: Subject::Row(row, _), what, .. }) => {
                Self::Undecidable(format!("{}: {what}", row.benchmark))
            }
            Some(finding) => Self::Undecidable(finding.what.clone()),
            None => Self::Pass,
        }
    }

    pub fn passes(&self) -> bool {
        matches!(self, Self::Pass | Self::Open)
    }
}

/// Why a device's run says too little about it, if it does.
fn unjudged<'a>(record: &'a Record, accepted: &Accepted) -> Option<Finding<'a>> {
    let (run, card) = (&record.origin.run, record.card_name());
    let rows = record.rows.iter().filter(|row| row.status != Status::Unsupported).collect_vec();
    let has_met =
        |row: &Row, status| row.status == status || row.lost_rounds.iter().any(|lost| lost.1 == status);
    let is_lacking =
        |row: &&Row| row.measured.is_none() && accepted.failure(record, &row.benchmark).is_none();
    let busy = Observation::unjudged(record).count();
    let what = if !record.origin.complete {
        format!("run {run} is incomplete")
    } else if let Some(row) = rows.iter().find(|row| has_met(row, Status::Internal)) {
        format!("clgauge itself failed in {} on {card}, which is no fault of the driver", row.benchmark)
    } else if busy > 0 && 2 * busy >= rows.len() {
        format!("the GPU was busy in {busy} of {} on runner {card}", counted(rows.len(), "row"))
    } else if !rows.is_empty() && rows.iter().all(is_lacking) {
        format!("no row has a value on {}", record.title())
    } else {
        return None;
    };
    Some(Finding::new(record, Subject::Run, what, accepted))
}

/// The runs whose place in time is not known.
pub fn misdated<'a>(records: &'a [Record], accepted: &Accepted) -> Option<Finding<'a>> {
    let misdated = records.iter().filter(|record| record.origin.is_misdated);
    let mut runs = misdated.unique_by(|record| &record.origin.run);
    let (first, others) = (runs.next()?, runs.count());
    let place = first.file.as_ref().map_or(first.origin.run.clone(), |file| file.display().to_string());
    let others = if others > 0 { format!(" (nor can the dates of {others} more)") } else { String::new() };
    let what = format!(
        "{place} is dated {}, which cannot be right{others}; check the clock, and move such runs away",
        first.origin.date()
    );
    Some(Finding::new(first, Subject::Run, what, accepted))
}
