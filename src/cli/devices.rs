//! `clgauge devices`

use crate::drivers::Inventory;
use crate::render::listing;
use anyhow::Result;

use super::output::Output;
use super::source::Drivers;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    drivers: Drivers,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let inventory = Inventory::take(&self.drivers.launcher()?, &self.drivers.sides())?;
        self.output.show(&listing::devices(&inventory.devices()?, &inventory.failed))?;
        Ok(0)
    }
}
