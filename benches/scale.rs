//! How `report` and `compare` grow with the number of runs: `cargo bench --bench scale`.
//!
//! It times the real binary on copies of a reference run, spread over 200 runners and 20 driver
//! versions, and needs GNU time for the peak memory.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clgauge::results::{read_runs, summary_table};

const RUNNERS: usize = 200;
const VERSIONS: usize = 20;
const COMMANDS: [&str; 4] = ["report .", "compare base new", "report . --html page.html", "info --from ."];

fn main() -> Result<()> {
    let reference = Path::new(env!("CARGO_MANIFEST_DIR")).join("results/reference/h100");
    println!("| runs | command | seconds | peak MB |\n|--:|---|--:|--:|");
    for runs in [1_000, 10_000] {
        let folder = tempfile::tempdir()?;
        write_fleet(&reference, folder.path(), runs)?;
        for command in COMMANDS {
            let mut tries = (0..3).map(|_| time(folder.path(), command)).collect::<Result<Vec<_>>>()?;
            tries.sort_by(|a, b| a.0.total_cmp(&b.0));
            println!("| {runs} | `{command}` | {:.2} | {:.0} |", tries[1].0, tries[1].1);
        }
        println!(
            "| {runs} | size of the page | | {:.1} |",
            fs::metadata(folder.path().join("page.html"))?.len() as f64 / 1e6
        );
    }
    Ok(())
}

fn write_fleet(reference: &Path, folder: &Path, runs: usize) -> Result<()> {
    let (original, devices) =
        (read_runs(&[reference])?.remove(0), fs::read_to_string(reference.join("devices.json"))?);
    let mut random = fastrand::Rng::with_seed(1);
    for run in 0..runs {
        let mut record = original.clone();
        let start = jiff::Timestamp::from_second(1_800_000_000 + 3600 * run as i64)?;
        record.origin.run = format!("{}-{run}", start.strftime("%Y%m%dT%H%M%SZ"));
        record.origin.runner = format!("node{}", run % RUNNERS);
        record.identity.driver = format!("{}.0", run * VERSIONS / runs);
        for measured in record.rows.iter_mut().filter_map(|row| row.measured.as_mut()) {
            let factor = 0.99 + 0.02 * random.f64();
            measured.value *= factor;
            measured.rounds.iter_mut().for_each(|round| round.value *= factor);
        }
        let path = folder.join(if run < runs / 2 { "base" } else { "new" }).join(run.to_string());
        fs::create_dir_all(&path)?;
        let devices = devices
            .replace(&original.origin.run, &record.origin.run)
            .replace(&original.identity.driver, &record.identity.driver);
        fs::write(path.join("devices.json"), devices)?;
        fs::write(path.join("summary.csv"), summary_table(&[record]).csv())?;
    }
    Ok(())
}

/// The seconds and the peak megabytes of one command.
fn time(folder: &Path, arguments: &str) -> Result<(f64, f64)> {
    let mut command = Command::new("/usr/bin/time");
    command.args(["-f", "%e %M", env!("CARGO_BIN_EXE_clgauge")]).args(arguments.split(' '));
    let output = command.current_dir(folder).stdout(Stdio::null()).output().context("cannot run GNU time")?;
    let report = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{report}");
    let (seconds, kibibytes) =
        report.lines().last().and_then(|line| line.split_once(' ')).context("GNU time printed nothing")?;
    Ok((seconds.parse()?, kibibytes.parse::<f64>()? * 1024.0 / 1e6))
}
