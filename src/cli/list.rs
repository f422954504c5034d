//! `clgauge list`

use crate::render::listing;
use crate::suite::{Filter, Suite};
use anyhow::Result;

use super::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// A benchmark's id, its leading segments or a glob
    #[arg(value_name = "FILTER")]
    filters: Vec<Filter>,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        self.output.show(&listing::benchmarks(&Suite::built_in().select(&self.filters, true)?))?;
        Ok(0)
    }
}
