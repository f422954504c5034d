//! `clgauge report`

use std::collections::HashSet;
use std::path::Path;

use crate::analysis::ceiling::Ceilings;
use crate::analysis::fleet::Fleet;
use crate::analysis::history::History;
use crate::analysis::pool::Pool;
use crate::render::html::PageKind;
use crate::render::{View, ci, fleet, prometheus, report};
use crate::results::{Record, Soak, format1, saved_devices};
use crate::table::Table;
use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::output::{Format, print_with};
use super::page::{MOST_DEVICES, Page};
use super::source::Saved;
use super::status::{self, FAILED};

const FORMATS: &[&str] = &["cards-csv", "prometheus", "github-rates", "github-latencies", "bencher", "junit"];

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clgauge report runs/
  clgauge report runs/ --html fleet.html
  clgauge report runs/ --only flops --only global --fail-on-outlier
  clgauge report runs/ --format prometheus > clgauge.prom")]
pub struct Args {
    #[command(flatten)]
    saved: Saved,
    /// Pool runs whatever their tags
    #[arg(long)]
    ignore_tags: bool,
    /// Exit with 1 if a runner or a card stands out, and with 2 if the runs cannot be judged
    #[arg(long)]
    fail_on_outlier: bool,
    #[command(flatten)]
    page: Page,
    /// How results are printed; cards-csv has a row per card and run, and the github formats are
    /// for github-action-benchmark
    #[arg(long, default_value = "table", value_parser = Format::with(FORMATS))]
    format: String,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        if let [folder] = &self.saved.paths[..]
            && Soak::is_in(folder)
        {
            return self.show_soak(folder);
        }
        let mut records = self.saved.read(self.page.html.is_some())?;
        add_limits(&mut records);
        if self.ignore_tags {
            records.iter_mut().for_each(|record| record.origin.tags.clear());
        }
        // One after the other on this thread, so that each can reuse the memory that the last one freed.
        let fleet = Fleet::of(&records, &History::of(&records), &self.saved.accept.read()?);
        let pools = Pool::of(&records);
        let summary = fleet::summary(&pools, &fleet);
        print_with(|out| match self.format.as_str() {
            "cards-csv" => Table::write_csv(fleet::cards(&records), out),
            "prometheus" => prometheus::write(&fleet, out),
            "github-rates" => ci::github(&pools, true, out),
            "github-latencies" => ci::github(&pools, false, out),
            "bencher" => ci::bencher(&pools, out),
            "junit" => ci::junit_report(&pools, &fleet, out),
            common => Format::named(common)
                .write(report::views(summary.clone(), &pools, &fleet, saved_devices), out),
        })?;
        drop(pools);
        self.page.save(&records, PageKind::Report, &summary)?;
        Ok(if self.fail_on_outlier { status::of_gate(&fleet.gate(), &summary) } else { 0 })
    }

    fn show_soak(&self, folder: &Path) -> Result<u8> {
        ensure!(
            !FORMATS.contains(&self.format.as_str()),
            "a soak can be shown as table, csv, json or markdown"
        );
        ensure!(self.saved.only.is_empty(), "a soak is shown whole, so --only cannot apply");
        let show = |view: &View| print_with(|out| Format::named(&self.format).write([view.clone()], out));
        let status = super::soak::show_saved(folder, &self.page, show)?;
        Ok(if self.fail_on_outlier && status != 0 { FAILED } else { 0 })
    }
}

/// Gives each card's latest run, if it is from before limits were saved, those that its properties tell.
fn add_limits(records: &mut [Record]) {
    let mut cards = HashSet::new();
    let latest = records.iter_mut().rev().filter(|Record { identity, origin, .. }| {
        cards.insert((identity.clone(), origin.runner.clone(), origin.machine.clone()))
    });
    let lacks_them = |record: &&mut Record| record.rows.iter().all(|row| row.limit().is_none());
    latest.filter(lacks_them).take(MOST_DEVICES).collect::<Vec<_>>().into_par_iter().for_each(|record| {
        if let Some(device) = format1::device_for_limits(record) {
            record.rows.iter_mut().for_each(|row| Ceilings::default().apply(&device, row));
        }
    });
}
