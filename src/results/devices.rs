//! `devices.json`: the host, and every property of each device.

use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::find::{Candidate, read_all};
use super::format::{DEVICES, FormatError, check_format, read_text};
use super::{Record, clinfo};
use crate::device::{Device, Host, Listing, memory_budget, unify_hardware};
use crate::files::FileError;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DevicesFile {
    pub format: u32,
    /// The version of clgauge that wrote it.
    pub clgauge: String,
    pub run: String,
    pub host: Host,
    pub failed_drivers: Vec<FailedDriver>,
    /// The devices that were measured, in the run's order.
    pub devices: Vec<Listing>,
}

impl DevicesFile {
    /// The device at this index in the run.
    pub fn device(&self, index: usize) -> Option<Device> {
        Some(Device::new(self.devices.get(index)?, &self.host))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedDriver {
    /// The name of its `.icd` file or library.
    pub icd: String,
    pub reason: String,
    /// Whether it is at fault. A driver for hardware that is absent is not.
    pub broken: bool,
}

/// The device of a saved record, if its `devices.json` still lies beside its summary.
pub fn saved_device(record: &Record) -> Option<Device> {
    saved_devices(record)?.device(record.index)
}

pub fn saved_devices(record: &Record) -> Option<DevicesFile> {
    let path = record.file.as_ref()?.with_file_name(DEVICES);
    read_devices_file(path).ok().filter(|file| file.run == record.origin.run)
}

pub(super) fn read_devices_file(path: std::path::PathBuf) -> Result<DevicesFile, FileError> {
    Ok(read_file(Candidate { path, is_required: true })?.unwrap_or_default())
}

/// Every device in the runs and the output of clinfo under `paths`.
pub fn read_devices(paths: &[impl AsRef<Path>]) -> Result<Vec<Device>, FileError> {
    let mut files = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        // A summary stands for its run.
        let beside = path.with_file_name(DEVICES);
        let is_summary =
            path.is_file() && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
        let found = read_all(if is_summary { &beside } else { path }, DEVICES, read_file)?;
        if found.iter().all(|file| file.devices.is_empty()) {
            let cause = format!("there is no device in a {DEVICES} or in output of clinfo there");
            return Err(FileError::new(path, cause));
        }
        files.extend(found);
    }
    let mut runs = std::collections::HashSet::new();
    let distinct = files.into_iter().filter(|file| file.run.is_empty() || runs.insert(file.run.clone()));
    let mut devices = distinct
        .flat_map(|file| file.devices.into_iter().map(move |device| Device::new(&device, &file.host)))
        .collect_vec();
    unify_hardware(devices.iter_mut().map(|device| (&mut device.identity, "")));
    Ok(devices)
}

fn read_file(Candidate { path, is_required }: Candidate) -> Result<Option<DevicesFile>, FileError> {
    /// Enough to tell that a file is ours.
    #[derive(Deserialize)]
    struct Signature {
        format: u64,
        #[serde(rename = "clgauge")]
        _version: String,
    }
    let text = read_text(&path)?;
    let failed = |cause: FormatError| FileError::new(&path, cause);
    let damage = match serde_json::from_str(&text) {
        Ok(Signature { format, .. }) => {
            check_format(format).map_err(failed)?;
            return serde_json::from_str(&text).map_err(|error| FileError::new(&path, error));
        }
        Err(error) => text.contains("\"failed_drivers\"").then_some(error),
    };
    let devices = clinfo::devices(&text).map_err(failed)?;
    if !devices.is_empty() {
        // clinfo says nothing of the host, so plans assume one with memory to spare.
        let host = Host { memory_budget: memory_budget(u64::MAX), spare_bytes: u64::MAX, ..Host::default() };
        return Ok(Some(DevicesFile { host, devices, ..DevicesFile::default() }));
    }
    match damage {
        Some(error) => Err(failed(FormatError::DamagedDevices(error))),
        None if is_required => Err(FileError::new(
            &path,
            format!(
                "it is neither a {DEVICES} nor clinfo's description of a device (a list from `clinfo -l` is not enough)"
            ),
        )),
        None => Ok(None),
    }
}
