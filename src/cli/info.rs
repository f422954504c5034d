//! `clgauge info`

use std::path::PathBuf;

use crate::analysis::catalogue;
use crate::render::info;
use anyhow::Result;

use super::output::Output;
use super::source::{Devices, SameHardware};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clgauge info --full --device gpu
  clgauge info --from results/ clinfo.txt")]
pub struct Args {
    /// Show every property under its CL_ name
    #[arg(long)]
    full: bool,
    /// Merge saved runs and output of clinfo into a page per piece of hardware
    #[arg(long, value_name = "PATH", num_args = 1..)]
    from: Vec<PathBuf>,
    #[command(flatten)]
    devices: Devices,
    #[command(flatten)]
    same: SameHardware,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let mut devices = self.devices.selected(&self.from)?;
        self.same.apply(devices.iter_mut().map(|device| &mut device.identity))?;
        self.output.show(&if self.from.is_empty() {
            info::devices(&devices, self.full)
        } else {
            info::catalogue(&catalogue::profiles(&devices))
        })?;
        Ok(0)
    }
}
