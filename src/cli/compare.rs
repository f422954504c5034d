//! `clgauge compare`

use std::path::PathBuf;

use crate::analysis::compare::{Comparison, Options};
use crate::analysis::failures::Gate;
use crate::analysis::{Allowance, drop_shared_runs};
use crate::render::html::PageKind;
use crate::render::{ci, compare};
use crate::results::{Record, Row, saved_device};
use crate::suite::{Filter, Suite};
use anyhow::{Result, bail};

use super::output::{Format, print_with, tell_error};
use super::page::Page;
use super::source::{Accept, SameHardware, saved_runs};
use super::status::{self, FAILED, STOP_BISECTING};

/// The status with which `git bisect run` leaves a commit out.
const SKIP: u8 = 125;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clgauge compare before after
  clgauge compare abc --base 'PoCL 6' --new 'PoCL 7'
  clgauge compare ab --fail-on-regression --accept known.toml
  clgauge compare base/ new/ --fail-on-regression --format markdown")]
pub struct Args {
    /// A run, a folder of runs or a summary.csv. Alone, its drivers are compared with each other
    #[arg(value_name = "BASE")]
    first: PathBuf,
    /// The runs under test
    new: Option<PathBuf>,
    /// Without NEW: the base's side, or part of its driver's name, .icd file or tag [default: the first]
    #[arg(long, value_name = "SEL", conflicts_with = "new")]
    base: Option<String>,
    /// Without NEW: the side under test, named in the same way [default: all others]
    #[arg(long = "new", value_name = "SEL", conflicts_with = "new")]
    tested: Option<String>,
    /// Changes below this do not matter
    #[arg(long, value_name = "PERCENT", default_value = (Options::default().threshold * 100.0).to_string(), value_parser = share)]
    threshold: f64,
    /// Compare only these benchmarks
    #[arg(long, value_name = "FILTER")]
    only: Vec<Filter>,
    /// Leave these benchmarks out
    #[arg(long, value_name = "FILTER")]
    ignore: Vec<Filter>,
    /// Exit with 1 on a regression, and with 2 if the runs cannot be judged
    #[arg(long)]
    fail_on_regression: bool,
    /// Exit as `git bisect run` expects: 0 good, 1 bad, 125 unclear or no run to test, 255 wrong arguments
    #[arg(long, conflicts_with = "fail_on_regression")]
    bisect: bool,
    #[command(flatten)]
    accept: Accept,
    /// List the rows that did not change too
    #[arg(long)]
    all_rows: bool,
    #[arg(long, value_name = "PERCENT", value_parser = share, help = allowance_help("two runs may differ by chance", Allowance::DRIFT))]
    drift_allowance: Option<f64>,
    #[arg(long, value_name = "PERCENT", value_parser = share, help = allowance_help("two runners may differ by chance, in addition to --drift-allowance", Allowance::RUNNER))]
    runner_allowance: Option<f64>,
    #[command(flatten)]
    same: SameHardware,
    #[command(flatten)]
    page: Page,
    /// How results are printed
    #[arg(long, default_value = "table", value_parser = Format::with(&["junit"]))]
    format: String,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let read = |path| saved_runs(&[path], |_| ());
        let base = self.new.is_some().then(|| read(&self.first)).transpose();
        let tested = read(self.new.as_ref().unwrap_or(&self.first));
        // A build that does not load leaves no run to read, and that says nothing about its speed.
        // Any other error is in the arguments, and would come back at every commit.
        let (bisect, on_error) =
            (self.bisect, if base.is_ok() && tested.is_err() { SKIP } else { STOP_BISECTING });
        let status = base.and_then(|base| match base {
            Some(base) => self.compare(base, tested?),
            None => self.compare(tested?, Vec::new()),
        });
        match status {
            Err(error) if bisect => {
                tell_error(&error);
                Ok(on_error)
            }
            status => status,
        }
    }

    fn compare(self, mut records: Vec<Record>, mut new: Vec<Record>) -> Result<u8> {
        drop_shared_runs(&mut records, &mut new)?;
        let base_count = records.len();
        records.append(&mut new);
        self.same.apply_to_runs(&mut records)?;
        let saved = records.iter().flat_map(|record| &record.rows).map(|row| row.benchmark.as_str());
        let ids = Suite::built_in().benchmarks().map(|benchmark| benchmark.id.as_str()).chain(saved);
        self.only.iter().chain(&self.ignore).try_for_each(|filter| filter.must_match(ids.clone()))?;
        let is_named = |filters: &[Filter], id: &str| filters.iter().any(|filter| filter.matches(id));
        for record in &mut records {
            record.rows.retain(|Row { benchmark: id, .. }| {
                (self.only.is_empty() || is_named(&self.only, id)) && !is_named(&self.ignore, id)
            });
        }

        let options = Options {
            threshold: self.threshold,
            drift: self.drift_allowance.map_or(Allowance::DRIFT, Allowance::uniform),
            runner: self.runner_allowance.map_or(Allowance::RUNNER, Allowance::uniform),
            accepted: self.accept.read()?,
        };
        let comparison = match records.split_at(base_count) {
            (all, []) => Comparison::within(all, [self.base.as_deref(), self.tested.as_deref()], &options)?,
            (base, new) => Comparison::between(base, new, &options),
        };
        let lacks_nothing = comparison.findings.iter().all(|finding| finding.missing_names().is_empty());
        if comparison.pairs.is_empty() && lacks_nothing && self.new.is_none() {
            if let Some(tested) = &self.tested {
                bail!("'{tested}' is the base, or has none on its hardware; name another with --base");
            }
            bail!(
                "{} has only one driver per device; name NEW too, or measure two with --side or --icd",
                self.first.display()
            );
        }
        let view = compare::view(&comparison, self.all_rows, Suite::built_in(), saved_device);
        print_with(|out| match self.format.as_str() {
            "junit" => ci::junit_comparison(&comparison, out),
            common => Format::named(common).write([view.clone()], out),
        })?;
        self.page.save(&records, PageKind::Comparison(&comparison), &view)?;
        if self.bisect {
            return Ok(bisect_status(&comparison));
        }
        Ok(if self.fail_on_regression { status::of_gate(&comparison.gate(), &view) } else { 0 })
    }
}

/// A commit is bad only if a row shows it. A driver that gave no device may fail for any other reason.
fn bisect_status(comparison: &Comparison) -> u8 {
    let has_a_worse_row = comparison.rows().any(|row| row.verdict.is_regression())
        || comparison.findings.iter().any(|finding| finding.is_broken() && finding.row().is_some());
    match comparison.gate() {
        Gate::Pass => 0,
        Gate::Regression if has_a_worse_row => FAILED,
        _ => SKIP,
    }
}

pub fn share(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok().filter(|percent| (0.0..=1000.0).contains(percent));
    percent.map(|percent: f64| percent / 100.0).ok_or("it must be a percentage from 0 to 1000")
}

fn allowance_help(what: &str, default: Allowance) -> String {
    let [host, device] = [default.on_host, default.on_device].map(|share| share * 100.0);
    format!("How far {what} [default: {host:.0} on CPU devices and by the host's clock, else {device:.0}]")
}
