//! `--html`, which the commands that show saved runs share.

use std::path::PathBuf;

use crate::analysis::catalogue;
use crate::render::View;
use crate::render::html::{self, PageKind};
use crate::results::{Record, saved_device};
use anyhow::{Context, Result};
use itertools::Itertools;
use rayon::prelude::*;

use super::output::tell;

/// The page shows the properties of this many devices, the most recently measured. Each takes 50 kB to read.
pub const MOST_DEVICES: usize = 2000;

#[derive(clap::Args)]
pub struct Page {
    /// Also write a self-contained page with charts
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

impl Page {
    /// Writes the page for some records, if one was asked for.
    pub fn save(&self, records: &[Record], kind: PageKind, view: &View) -> Result<()> {
        self.write(|| {
            let latest =
                records.iter().rev().unique_by(|record| (&record.identity, record.origin.runner_key()));
            let described = latest.take(MOST_DEVICES).collect_vec();
            let devices: Vec<_> = described.into_par_iter().rev().filter_map(saved_device).collect();
            html::page(records, kind, view.clone(), &catalogue::profiles(&devices), saved_device)
        })
    }

    /// Writes any page, if one was asked for.
    pub fn write(&self, page: impl FnOnce() -> String) -> Result<()> {
        let Some(path) = &self.html else { return Ok(()) };
        std::fs::write(path, page()).with_context(|| format!("cannot write {}", path.display()))?;
        tell(format!("Saved the page as {}", path.display()));
        Ok(())
    }
}
