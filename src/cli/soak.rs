//! `clgauge soak`

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::analysis::soak::DeviceSoak;
use crate::drivers::Target;
use crate::render::{View, html, printable, soak};
use crate::results::Soak;
use crate::schedule::{RunConfig, SoakConfig};
use crate::suite::{Filter, Suite};
use anyhow::{Context, Result, ensure};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use itertools::Itertools;

use super::output::{Output, tell};
use super::page::Page;
use super::run::{INTERRUPTED, stop_on_signals};
use super::source::Devices;
use super::status::FAILED;

const LOADS: [&str; 2] = ["flops/f32", "global/copy"];
/// Without a terminal, a device's first period and then one in this many gets a line. It is a prime,
/// so that every load has its turn.
const LOGGED: usize = 13;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clgauge soak
  clgauge soak --minutes 60 --html soak.html
  clgauge soak flops/f64 global/read --device H100

Exit status: 0 every load kept its rate; 1 a wrong result, a failure, a slowdown or overheating;
130 it was stopped early.")]
pub struct Args {
    /// The benchmarks that take turns as the load [default: flops/f32 global/copy]
    #[arg(value_name = "FILTER")]
    filters: Vec<Filter>,
    /// How long the loads are held
    #[arg(long, value_name = "N", default_value = "5", value_parser = minutes)]
    minutes: f64,
    #[command(flatten)]
    devices: Devices,
    /// The soak's folder, which `clgauge report` shows again [default: soaks/ID]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    page: Page,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let filters = if self.filters.is_empty() {
            LOADS.iter().map(|id| id.parse()).try_collect()?
        } else {
            self.filters
        };
        let loads = Suite::built_in().select(&filters, false)?.into_iter().cloned().collect();
        let (launcher, tuning) = (self.devices.drivers.launcher()?, super::tuning::load(&[])?);
        let inventory = self.devices.inventory(&launcher)?;
        let targets = distinct(inventory.select(&self.devices.device)?, !self.devices.device.is_empty());
        let sides = inventory.targets.iter().map(|target| &target.side.name).filter(|name| !name.is_empty());
        for name in sides.unique().filter(|&name| targets.iter().all(|target| target.side.name != *name)) {
            tell(format!("warning: {name} is left out. A soak has one driver for each device."));
        }
        ensure!(
            self.minutes * targets.len() as f64 <= SoakConfig::MOST_MINUTES,
            "all devices together may have {} minutes; soak them several times",
            SoakConfig::MOST_MINUTES
        );
        let run = RunConfig::new((&launcher, &inventory, &tuning), targets, loads);
        let time = Duration::from_secs_f64(60.0 * self.minutes);
        let folder = self.out.unwrap_or_else(|| Path::new("soaks").join(&run.origin.run));
        stop_on_signals(&launcher)?;
        tell(format!(
            "Soaking for {}, and saving in {}",
            soak::duration(time.as_secs_f64()),
            folder.display()
        ));
        show_live(&SoakConfig { run, time, stop: &launcher.stop }, &folder)?;
        let status = show_saved(&folder, &self.page, |view| self.output.show(view))?;
        Ok(if status == 0 && !inventory.lost.is_empty() { FAILED } else { status })
    }
}

/// Shows a saved soak, and gives the status that it ended with.
pub fn show_saved(folder: &Path, page: &Page, show: impl FnOnce(&View) -> Result<()>) -> Result<u8> {
    let saved = Soak::read(folder)?;
    let devices = DeviceSoak::all(&saved);
    let view = soak::view(&saved, &devices);
    show(&view)?;
    page.write(|| html::soak_page(&devices, &view))?;
    Ok(match (devices.iter().all(DeviceSoak::passed), saved.is_complete()) {
        (true, true) => 0,
        (true, false) => INTERRUPTED,
        (false, _) => FAILED,
    })
}

/// Each piece of hardware under one driver. A loaded processor would starve the cards' workers, so
/// beside cards it has to be asked for.
fn distinct(targets: Vec<&Target>, were_named: bool) -> Vec<&Target> {
    let keeps_processor = were_named || targets.iter().all(|target| target.device.limits.is_cpu());
    let wanted = targets.into_iter().filter(|target| keeps_processor || !target.device.limits.is_cpu());
    wanted.unique_by(|&target| (&target.device.identity.hardware, target.device.identity.ordinal)).collect()
}

fn show_live(config: &SoakConfig, folder: &Path) -> Result<()> {
    let (screen, style) =
        (MultiProgress::new(), ProgressStyle::with_template("{prefix}\n{bar:12} {wide_msg}")?);
    let bar = |target: &&Target| {
        let bar = screen.add(ProgressBar::new(config.time.as_secs()).with_style(style.clone()));
        bar.set_prefix(printable(&target.device.identity.title()));
        bar.set_message("choosing the kernels");
        (bar, 0)
    };
    let mut bars: Vec<(ProgressBar, usize)> = config.run.targets.iter().map(bar).collect();
    let soaked = config.run(folder, |period| {
        let (bar, periods) = &mut bars[period.device];
        bar.set_position(period.seconds as u64);
        bar.set_message(soak::live(period));
        if screen.is_hidden() && (periods.is_multiple_of(LOGGED) || period.outcome.is_err()) {
            tell(format!(
                "{}  {}",
                soak::live(period),
                config.run.targets[period.device].device.identity.device_label()
            ));
        }
        *periods += 1;
    });
    bars.iter().for_each(|(bar, _)| bar.finish_and_clear());
    Ok(soaked?)
}

fn minutes(text: &str) -> Result<f64> {
    let minutes = text.parse().ok().filter(|minutes| (0.05..=SoakConfig::MOST_MINUTES).contains(minutes));
    minutes.with_context(|| format!("it must be a number from 0.05 to {}", SoakConfig::MOST_MINUTES))
}
