//! The file of `--accept`: what a team knows about, and has decided to live with.

use std::path::Path;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::Record;
use super::format::read_text;
use super::lists::pairs;
use crate::files::FileError;
use crate::suite::Filter;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Accepted {
    #[serde(rename = "regression")]
    pub regressions: Vec<KnownRegression>,
    #[serde(rename = "threshold")]
    pub thresholds: Vec<OwnThreshold>,
    pub missing: Vec<MissingDevice>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownRegression {
    #[serde(deserialize_with = "filter")]
    pub benchmark: Filter,
    /// Part of the name of the hardware or the new driver. If it is empty, all are meant.
    #[serde(default)]
    pub device: String,
    /// A runner's whole name. If it is empty, all are meant.
    #[serde(default)]
    pub runner: String,
    /// The lowest ratio that is accepted.
    #[serde(default, deserialize_with = "ratio")]
    pub down_to: Option<f64>,
    #[serde(default)]
    pub broken: bool,
    #[serde(deserialize_with = "words")]
    pub reason: String,
}

/// Rows with a threshold of their own.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnThreshold {
    #[serde(deserialize_with = "filter")]
    pub benchmark: Filter,
    /// Part of the name of the hardware or the new driver. If it is empty, all are meant.
    #[serde(default)]
    pub device: String,
    #[serde(deserialize_with = "percent")]
    pub percent: f64,
    /// Why, for those who read the file.
    #[serde(default, rename = "reason")]
    _reason: String,
}

/// A device, a side or a runner that may be missing.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MissingDevice {
    /// Part of the name of the hardware, its driver or its runner.
    #[serde(deserialize_with = "words")]
    pub device: String,
    #[serde(deserialize_with = "words")]
    pub reason: String,
}

impl Accepted {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let accepted: Self =
            toml::from_str(&read_text(path)?).map_err(|cause| FileError::new(path, cause))?;
        if let Some(known) =
            accepted.regressions.iter().find(|known| known.down_to.is_none() && !known.broken)
        {
            let needs = "`down_to`, the lowest ratio to accept, or `broken = true`";
            return Err(FileError::new(path, format!("the regression of {} needs {needs}", known.benchmark)));
        }
        Ok(accepted)
    }

    pub fn is_empty(&self) -> bool {
        self.regressions.is_empty() && self.thresholds.is_empty() && self.missing.is_empty()
    }

    /// The threshold of a row, as a share, if it has one of its own. Of several entries, the last holds.
    pub fn threshold(&self, record: &Record, id: &str) -> Option<f64> {
        let own =
            self.thresholds.iter().rfind(|own| own.benchmark.matches(id) && has_name(record, &own.device));
        own.map(|own| own.percent / 100.0)
    }

    /// The lowest ratio that is accepted for a row, and why.
    pub fn loss(&self, record: &Record, id: &str) -> Option<(f64, &str)> {
        let entries = self.regressions.iter().rev().filter(|known| known.names(record, id));
        entries.filter_map(|known| Some((known.down_to?, known.reason.as_str()))).next()
    }

    /// The lowest ratio at which a row passes, where `threshold` is the usual one.
    pub fn floor(&self, record: &Record, id: &str, threshold: f64) -> f64 {
        let floor = 1.0 / (1.0 + self.threshold(record, id).unwrap_or(threshold));
        self.loss(record, id).map_or(floor, |(down_to, _)| down_to.min(floor))
    }

    /// Why a row may fail, if it may.
    pub fn failure(&self, record: &Record, id: &str) -> Option<&str> {
        let known = self.regressions.iter().rfind(|known| known.broken && known.names(record, id));
        known.map(|known| known.reason.as_str())
    }
}

impl KnownRegression {
    pub fn names(&self, record: &Record, id: &str) -> bool {
        self.benchmark.matches(id)
            && (self.runner.is_empty() || self.runner == record.origin.runner)
            && has_name(record, &self.device)
    }
}

impl MissingDevice {
    pub fn is_among(&self, names: &str) -> bool {
        mentions(names, &self.device)
    }
}

fn has_name(Record { identity, side, origin, .. }: &Record, part: &str) -> bool {
    let settings = pairs(side.variables.iter().chain(&origin.tags).cloned());
    let driver = format!("{} · {} ({})", identity.hardware, identity.driver_label(), side.name);
    [&driver, &identity.device, &side.options, &settings].iter().any(|name| mentions(name, part))
}

fn mentions(text: &str, part: &str) -> bool {
    text.to_lowercase().contains(&part.to_lowercase())
}

fn filter<'de, D: Deserializer<'de>>(from: D) -> Result<Filter, D::Error> {
    String::deserialize(from)?.parse().map_err(Error::custom)
}

fn words<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let text = String::deserialize(from)?;
    if text.trim().is_empty() { Err(Error::custom("it must not be empty")) } else { Ok(text) }
}

fn ratio<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    match f64::deserialize(from)? {
        ratio if ratio > 0.0 && ratio < 1.0 => Ok(Some(ratio)),
        _ => Err(Error::custom("it must be a ratio between 0 and 1, such as 0.8 for a loss of 20%")),
    }
}

fn percent<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    match f64::deserialize(from)? {
        percent @ 0.0..=1000.0 => Ok(percent),
        _ => Err(Error::custom("it must be a percentage from 0 to 1000")),
    }
}
