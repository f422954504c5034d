//! How `report` and `compare` grow with the number of runs: `cargo bench --bench scale`.
//!
//! It times the real binary on copies of a reference run, spread over 200 runners and 20 driver
//! versions, and needs GNU time for the peak memory.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clgauge::internals::{GIB, read_runs, summary_table};

const RUNNERS: usize = 200;
const VERSIONS: usize = 20;

/// Copies of a reference run, and the commands that are timed on them.
struct Fleet {
    reference: &'static str,
    runs: usize,
    /// Whether each run has a tag of its own, as nightly builds do. Nothing is then pooled.
    tagged: bool,
    commands: &'static [&'static str],
}

const USUAL: &[&str] =
    &["report .", "history .", "compare base new", "report . --html page.html", "info --from ."];
const LARGEST: &[&str] =
    &["report .", "report . --format json", "report . --format bencher", "report . --html page.html"];

const FLEETS: [Fleet; 3] = [
    Fleet { reference: "h100", runs: 1_000, tagged: false, commands: USUAL },
    Fleet { reference: "h100", runs: 10_000, tagged: false, commands: USUAL },
    // As many as the limit of 1 GiB for all files allows.
    Fleet { reference: "h100-all", runs: usize::MAX, tagged: true, commands: LARGEST },
];

fn main() -> Result<()> {
    println!("| runs | command | seconds | peak MB |\n|--:|---|--:|--:|");
    for fleet in &FLEETS {
        let folder = tempfile::tempdir()?;
        let runs = format!("{} × {}", write_fleet(fleet, folder.path())?, fleet.reference);
        for command in fleet.commands {
            let repeats = if fleet.tagged { 1 } else { 3 };
            let mut tries = (0..repeats).map(|_| time(folder.path(), command)).collect::<Result<Vec<_>>>()?;
            tries.sort_by(|a, b| a.0.total_cmp(&b.0));
            let (seconds, megabytes) = tries[repeats / 2];
            println!("| {runs} | `{command}` | {seconds:.2} | {megabytes:.0} |");
        }
        let megabytes = fs::metadata(folder.path().join("page.html"))?.len() as f64 / 1e6;
        println!("| {runs} | size of the page | | {megabytes:.1} |");
    }
    Ok(())
}

/// Returns how many runs it wrote.
fn write_fleet(fleet: &Fleet, folder: &Path) -> Result<usize> {
    let reference = &Path::new(env!("CARGO_MANIFEST_DIR")).join("results/reference").join(fleet.reference);
    let (original, devices) =
        (read_runs(&[reference])?.remove(0), fs::read_to_string(reference.join("devices.json"))?);
    // A copy is a little longer than its original.
    let bytes = summary_table(std::slice::from_ref(&original)).csv().len() + 20 * original.rows.len();
    let runs = fleet.runs.min(GIB as usize / bytes);
    let mut random = fastrand::Rng::with_seed(1);
    for run in 0..runs {
        let mut record = original.clone();
        let start = jiff::Timestamp::from_second(1_700_000_000 + 3600 * run as i64)?;
        record.origin.run = format!("{}-{run}", start.strftime("%Y%m%dT%H%M%SZ"));
        record.origin.runner = format!("node{}", run % RUNNERS);
        record.identity.driver = format!("{}.0", run * VERSIONS / runs);
        if fleet.tagged {
            record.origin.tags = vec![("n".into(), run.to_string())];
        }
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
    Ok(runs)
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
