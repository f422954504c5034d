//! The command line: a file per command, each of which reads its arguments and calls the library.

mod compare;
mod devices;
mod export;
mod history;
mod info;
mod list;
mod manual;
mod output;
mod page;
mod plan;
mod report;
mod run;
mod soak;
mod source;
mod status;
mod tuning;

use std::process::ExitCode;

use crate::suite::BadFilter;
use anyhow::anyhow;
use clap::{CommandFactory, Parser, Subcommand};
use status::{STOP_BISECTING, UNUSABLE};

const EXAMPLES: &str = "\
Examples:
  clgauge                                   Measure every device
  clgauge flops global --device gpu         Only these families, on GPUs
  clgauge --all --format csv > all.csv      Every benchmark, as CSV
  clgauge --kernels gemm.toml               Measure and tune your own kernel
  clgauge compare before after              Did the driver change anything?
  clgauge report results --html page.html   Statistics and charts over saved runs

Exit status: 0 fine; 1 a benchmark failed or the gate fired; 2 bad usage, bad input or no device;
130 it was stopped.";

/// Measures what an OpenCL device can really do, and whether a driver changed that.
#[derive(Parser)]
#[command(name = "clgauge", version, args_conflicts_with_subcommands = true, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Measure devices and save the run (the default command)
    Run(run::Args),
    /// Hold verified loads for minutes or hours, and watch for throttling and wrong results
    Soak(soak::Args),
    /// List every device, and every driver that failed to load
    Devices(devices::Args),
    /// List the benchmarks
    List(list::Args),
    /// Show the properties of live devices, or of saved ones across drivers
    Info(info::Args),
    /// Show the sizes that a device's limits lead to, without running anything
    Plan(plan::Args),
    /// Compare drivers, with verdicts that can gate a merge
    Compare(compare::Args),
    /// Show statistics over saved runs, and the cards that stand out
    Report(report::Args),
    /// Find the run at which a benchmark changed
    History(history::Args),
    /// Show the best variant per device and driver
    Tuning(tuning::Args),
    /// Write a benchmark's kernel, inputs and binaries into a folder, for a bug report
    Export(export::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page, or write one per command into a folder
    Man {
        /// Where to write a page per command
        folder: Option<std::path::PathBuf>,
    },
    #[command(hide = true)]
    Worker,
}

/// Runs the command that the arguments name.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Err(error) if error.use_stderr() && std::env::args_os().any(|argument| argument == "--bisect") => {
            let _ = error.print();
            return ExitCode::from(STOP_BISECTING);
        }
        parsed => parsed.unwrap_or_else(|error| error.exit()),
    };
    let status = match cli.command.unwrap_or(Command::Run(cli.run)) {
        Command::Run(args) => args.execute().map_err(suggest_command),
        Command::Soak(args) => args.execute(),
        Command::Devices(args) => args.execute(),
        Command::List(args) => args.execute(),
        Command::Info(args) => args.execute(),
        Command::Plan(args) => args.execute(),
        Command::Compare(args) => args.execute(),
        Command::Report(args) => args.execute(),
        Command::History(args) => args.execute(),
        Command::Tuning(args) => args.execute(),
        Command::Export(args) => args.execute(),
        Command::Completions { shell } => manual::completions::<Cli>(shell),
        Command::Man { folder } => manual::man::<Cli>(folder),
        Command::Worker => {
            crate::worker::serve();
            Ok(0)
        }
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        output::tell_error(&error);
        UNUSABLE
    }))
}

/// A mistyped command is taken for a filter, since `run` needs no name.
fn suggest_command(error: anyhow::Error) -> anyhow::Error {
    let (cli, word) = (Cli::command(), std::env::args_os().nth(1).unwrap_or_default());
    let word = word.to_string_lossy();
    let mut commands =
        cli.get_subcommands().filter(|command| !command.is_hide_set()).map(clap::Command::get_name);
    match commands
        .find(|name| (1..=name.len().div_ceil(4)).contains(&strsim::damerau_levenshtein(name, &word)))
    {
        Some(name) if error.is::<BadFilter>() => {
            anyhow!("there is no command or benchmark '{word}'; did you mean `clgauge {name}`?")
        }
        _ => error,
    }
}
