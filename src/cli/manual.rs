//! `clgauge completions` and `clgauge man`

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use super::output::print;

pub fn completions<Cli: CommandFactory>(shell: Shell) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "clgauge", &mut script);
    print(script).map(|()| 0)
}

pub fn man<Cli: CommandFactory>(folder: Option<PathBuf>) -> Result<u8> {
    if let Some(folder) = folder {
        let written =
            std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(Cli::command(), &folder));
        return written.map(|()| 0).with_context(|| format!("cannot write to {}", folder.display()));
    }
    let mut page = Vec::new();
    clap_mangen::Man::new(Cli::command()).render(&mut page)?;
    print(page).map(|()| 0)
}
