//! `clgauge tuning`

use std::path::PathBuf;

use crate::analysis::tuning::Tuning;
use crate::render::listing;
use crate::results::{read_rankings, read_runs};
use crate::suite::Suite;
use anyhow::{Result, ensure};

use super::output::Output;
use super::source::Devices;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clgauge tuning results --format csv > tuning.csv
  clgauge tuning tuning.csv --look-up")]
pub struct Args {
    /// Saved runs, or a table that this command wrote [default: the built-in table]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show what the table advises for this machine's devices, and which level answered
    #[arg(long)]
    look_up: bool,
    #[command(flatten)]
    devices: Devices,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let tuning = load(&self.paths)?;
        let view = if self.look_up {
            listing::advice(&tuning, Suite::built_in(), &self.devices.selected(&[])?)
        } else {
            ensure!(self.devices.device.is_empty(), "--device needs --look-up");
            listing::tuning(&tuning)
        };
        self.output.show(&view)?;
        Ok(0)
    }
}

/// The built-in table, the table in one file, or the table of saved runs.
pub fn load(paths: &[PathBuf]) -> Result<Tuning> {
    let table = match paths {
        [] => return Ok(Tuning::built_in()),
        [file] if file.is_file() => read_rankings(file)?,
        _ => None,
    };
    Ok(match table {
        Some(rankings) => Tuning(rankings),
        None => Tuning::of(&read_runs(paths)?),
    })
}
