//! The migration of format 1, which the first release wrote. No other code knows how it differs.

use itertools::Itertools;

use super::format::FormatError;
use super::lists::{pairs, settings, texts};
use super::sheet::Line;
use super::{Record, saved_devices};
use crate::device::{Device, Identity, Kind};
use crate::measure::Status;

/// The cells that turn a line of a summary into format 2. A newer line needs none.
pub(super) fn upgraded_cells(line: &Line) -> Result<Vec<(&'static str, String)>, FormatError> {
    if line.count("format")? != 1 {
        return Ok(Vec::new());
    }
    // Nothing kept a list's separator out of its items.
    let list = |column, separator| line.text(column).map(|cell| cell.split(separator).collect_vec());
    let (notes, has_value) = (list("reason", " | ")?, line.word::<Status>("status")? == Status::Ok);
    let lost_rounds = notes.iter().filter(|_| has_value).filter_map(|note| lost_round(note));
    let mut cells = vec![
        ("reason", texts(&notes)),
        ("lost_rounds", pairs(lost_rounds)),
        ("tags", settings(&unquoted_settings(line.text("tags")?))),
        ("unselected", texts(&list("unselected", " | ")?)),
        ("lost_drivers", texts(&list("lost_drivers", ", ")?)),
        ("adaptive", "no".into()),
    ];
    let absent = ["side", "options", "variables", "control_revision", "memory_budget", "granted_bytes"];
    cells.extend(absent.map(|column| (column, String::new())));
    Ok(cells)
}

/// Nothing was quoted, so a word without `=` belongs to the value before it.
fn unquoted_settings(cell: &str) -> Vec<(String, String)> {
    let words = cell.split(' ').collect_vec();
    let settings = words.chunk_by(|_, next| !next.contains('=')).map(|words| words.join(" "));
    let split = |setting: String| {
        let (key, value) = setting.split_once('=').unwrap_or((&setting, ""));
        (key.to_owned(), value.to_owned())
    };
    settings.filter(|setting| !setting.is_empty()).map(split).collect()
}

/// Only a note recorded a lost round, with these words.
fn lost_round(note: &str) -> Option<(u32, Status)> {
    let (opening, rest) = note.split_once("round ")?;
    let (number, cause) = rest.split_once(", ")?;
    let status = match opening {
        "it was left out of " | "the device was given up in " => Status::NotRun,
        "in " if cause.starts_with("the driver crashed") => Status::Crashed,
        "in " if cause.starts_with("the driver hung") => Status::TimedOut,
        "in " if cause.contains("while building") => Status::BuildFailed,
        "in " => Status::LaunchFailed,
        _ => return None,
    };
    Some((number.parse().ok()?, status))
}

/// Names the cards in the records of one file as a new run would, if its `devices.json` is still there.
pub(super) fn rename_cards(records: &mut [Record]) {
    // A new name comes with the old one as an alias. Those under NVIDIA's driver have never changed.
    let may_be_old = |Record { identity, .. }: &Record| {
        identity.kind != Kind::Cpu && identity.aliases.is_empty() && identity.platform != "NVIDIA CUDA"
    };
    let Some(saved) = records.iter().find(|record| may_be_old(record)).and_then(saved_devices) else {
        return;
    };
    for record in records.iter_mut().filter(|record| record.origin.run == saved.run) {
        let now = saved.device(record.index).map(|device| device.identity);
        if let Some(Identity { hardware, aliases, platform, .. }) =
            now.filter(|now| now.aliases.contains(&record.identity.hardware))
        {
            record.identity = Identity { hardware, aliases, platform, ..record.identity.clone() };
        }
    }
}

/// No limits were saved. For a record of format 1, this is the device from which they follow.
pub fn device_for_limits(record: &Record) -> Option<Device> {
    saved_devices(record).filter(|file| file.format == 1)?.device(record.index)
}
