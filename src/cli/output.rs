//! Results go to standard output, and all else to standard error.

use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::ValueEnum;
use clap::builder::PossibleValuesParser;
use clgauge::render::{self, View};

/// The formats that every command has.
#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Csv,
    Json,
    Markdown,
}

#[derive(clap::Args)]
pub struct Output {
    /// How results are printed
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Output {
    pub fn show(&self, view: &View) -> Result<()> {
        print(self.format.render(view))
    }
}

impl Format {
    /// The parser for a command that has `more` formats than these.
    pub fn with(more: &[&'static str]) -> PossibleValuesParser {
        let common = Self::value_variants().iter().filter_map(ValueEnum::to_possible_value);
        PossibleValuesParser::new(common.chain(more.iter().map(|&name| name.into())))
    }

    pub fn named(name: &str) -> Self {
        Self::from_str(name, false).expect("the parser has checked it")
    }

    pub fn render(self, view: &View) -> String {
        match self {
            Self::Table => render::terminal(&view.document, width()),
            Self::Csv => view.data.csv(),
            Self::Json => view.data.json(),
            Self::Markdown => render::markdown(&view.document),
        }
    }
}

/// Text for a file or a pipe is not wrapped, unless `COLUMNS` asks for it.
fn width() -> Option<usize> {
    let of_terminal = console::Term::stdout().size_checked().map(|(_, columns)| columns.into());
    of_terminal.or_else(|| std::env::var("COLUMNS").ok()?.parse().ok())
}

/// A reader that has seen enough and closed the pipe is no error.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    match io::stdout().write_all(text.as_ref()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the results"),
    }
}

pub fn tell(message: impl AsRef<str>) {
    for line in message.as_ref().lines() {
        let _ = writeln!(io::stderr(), "{}", render::printable(line));
    }
}
