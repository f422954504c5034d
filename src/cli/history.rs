//! `clgauge history`

use crate::analysis::compare::Options;
use crate::analysis::history::History;
use crate::render::history;
use crate::render::html::PageKind;
use crate::results::saved_device;
use anyhow::Result;

use super::compare::share;
use super::output::Output;
use super::page::Page;
use super::source::Saved;
use super::status::{FAILED, UNUSABLE, fail_gate};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clgauge history nightly/
  clgauge history nightly/ --only flops --html history.html
  clgauge history nightly/ --fail-on-regression --format csv > steps.csv")]
pub struct Args {
    #[command(flatten)]
    saved: Saved,
    /// The smallest loss that counts as a regression; smaller steps are only listed
    #[arg(long, value_name = "PERCENT", default_value = (Options::default().threshold * 100.0).to_string(), value_parser = share)]
    threshold: f64,
    /// Exit with 1 if a loss has not been made good, and with 2 if there are too few runs to tell
    #[arg(long)]
    fail_on_regression: bool,
    /// Take all runners with the same hardware as one, as hosted CI needs
    #[arg(long)]
    any_runner: bool,
    #[command(flatten)]
    page: Page,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let mut records = self.saved.read(self.page.html.is_some())?;
        for record in records.iter_mut().filter(|_| self.any_runner) {
            (record.origin.runner, record.origin.machine) = ("any runner".into(), String::new());
        }
        let history = History::of(&records);
        let view = history::view(&history, self.threshold, saved_device);
        self.output.show(&view)?;
        self.page.save(&records, PageKind::History, &view)?;
        Ok(match history.regressions(self.threshold).next() {
            Some(_) if self.fail_on_regression => fail_gate(&view, FAILED),
            None if self.fail_on_regression && !history.is_long_enough() => fail_gate(&view, UNUSABLE),
            _ => 0,
        })
    }
}
