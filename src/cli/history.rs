//! `clgauge history`

use crate::analysis::compare::Options;
use crate::analysis::failures::{Gate, latest};
use crate::analysis::history::{FEWEST_RUNS, History};
use crate::device::Kind;
use crate::render::history::{self, Criteria};
use crate::render::html::PageKind;
use crate::results::{Record, saved_device};
use anyhow::Result;
use itertools::Itertools;

use super::compare::share;
use super::output::Output;
use super::page::Page;
use super::source::Saved;
use super::status;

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
    /// Exit with 1 on a failure or on a loss that has not been made good, and with 2 if the runs cannot be judged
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
        if self.any_runner {
            records.chunk_by_mut(|a, b| a.origin.run == b.origin.run).for_each(name_after_cards);
        }
        let (history, accepted) = (History::of(&records), &self.saved.accept.read()?);
        let findings = latest::findings(&records, &history, accepted);
        let gate = match Gate::of(&findings, !history.regressions(self.threshold, accepted).is_empty()) {
            Gate::Pass if !history.is_long_enough() => Gate::Undecidable(format!(
                "finding a step takes {FEWEST_RUNS} runs of one card. If the runner has a new name every time, add --any-runner"
            )),
            gate => gate,
        };
        let criteria = Criteria { threshold: self.threshold, accepted };
        let view = history::view(&history, &findings, &gate, &criteria, saved_device);
        self.output.show(&view)?;
        self.page.save(&records, PageKind::History, &view)?;
        Ok(if self.fail_on_regression { status::of_gate(&gate, &view) } else { 0 })
    }
}

/// Gives the runner of a run the name that all runners with such cards get.
fn name_after_cards(run: &mut [Record]) {
    let cards = run.iter().filter(|record| record.identity.kind != Kind::Cpu);
    let models = cards.map(|card| card.identity.model()).sorted().dedup().join(" and ");
    let name = if models.is_empty() { "any runner".into() } else { format!("any runner with {models}") };
    for Record { origin, .. } in run {
        (origin.runner, origin.machine) = (name.clone(), String::new());
    }
}
