//! `clgauge plan`

use std::path::PathBuf;

use crate::analysis::sizing::Sizing;
use crate::render::listing;
use crate::suite::Filter;
use anyhow::Result;
use itertools::Itertools;

use super::output::{Output, tell};
use super::source::{Devices, Kernels};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clgauge plan global
  clgauge plan --kernels gemm.toml
  clgauge plan --from bug-report/devices.json")]
pub struct Args {
    /// A benchmark's id, its leading segments or a glob
    #[arg(value_name = "FILTER")]
    filters: Vec<Filter>,
    /// Select from every benchmark, not only from the default set
    #[arg(long)]
    all: bool,
    /// Plan for a saved run, a devices.json or output of clinfo
    #[arg(long, value_name = "FILE")]
    from: Vec<PathBuf>,
    #[command(flatten)]
    kernels: Kernels,
    #[command(flatten)]
    devices: Devices,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let suite = self.kernels.read(&self.devices.drivers)?.suite();
        let benchmarks = suite.select(&self.filters, self.all)?;
        let devices = self.devices.selected(&self.from)?;
        let sizings: Vec<_> = devices.iter().map(|device| Sizing::of(device, &benchmarks)).collect();
        self.output.show(&listing::plans(&sizings))?;
        if let sampled @ [(id, sample), ..] =
            &sizings.iter().flat_map(|sizing| &sizing.sampled).collect_vec()[..]
        {
            let about = if sample.is_estimate { "about " } else { "" };
            let others = if sampled.len() > 1 { " So it is with other rows." } else { "" };
            tell(format!(
                "note: {id} has {about}{} variants, and only a few are listed.{others}",
                sample.total
            ));
        }
        for device in
            devices.iter().filter(|device| !device.limits.is_cpu() && device.limits.compute_units == 1)
        {
            tell(format!(
                "note: the driver reports one compute unit for {}. A run first measures how many there are, \
                 and raises these sizes to fill them.",
                device.identity.device_label()
            ));
        }
        Ok(0)
    }
}
