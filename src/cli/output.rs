//! Results go to standard output, and all else to standard error.

use std::io::{self, BufWriter, Write};

use crate::render::{self, View};
use crate::table::Table;
use anyhow::{Context, Result};
use clap::ValueEnum;
use clap::builder::PossibleValuesParser;
use itertools::Itertools;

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
        print_with(|out| self.format.write([view.clone()], out))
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

    /// Writes a result that comes in parts, so that a large one is never in memory as a whole.
    pub fn write(self, parts: impl IntoIterator<Item = View>, out: &mut dyn Write) -> io::Result<()> {
        let (parts, width) = (parts.into_iter(), width());
        match self {
            Self::Table => write_texts(parts.map(|part| render::terminal(&part.document(), width)), out),
            Self::Markdown => write_texts(parts.map(|part| render::markdown(&part.document())), out),
            Self::Csv => Table::write_csv(parts.map(|part| part.data), out),
            Self::Json => Table::write_json(parts.map(|part| part.data), out),
        }
    }
}

/// Text for a file or a pipe is not wrapped, unless `COLUMNS` asks for it.
fn width() -> Option<usize> {
    let of_terminal = console::Term::stdout().size_checked().map(|(_, columns)| columns.into());
    of_terminal.or_else(|| std::env::var("COLUMNS").ok()?.parse().ok())
}

/// Writes texts with an empty line between them.
fn write_texts(texts: impl Iterator<Item = String>, out: &mut dyn Write) -> io::Result<()> {
    texts
        .filter(|text| !text.is_empty())
        .enumerate()
        .try_for_each(|(index, text)| write!(out, "{}{text}", if index == 0 { "" } else { "\n" }))
}

pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    print_with(|out| out.write_all(text.as_ref()))
}

/// A reader that has seen enough and closed the pipe is no error.
pub fn print_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the results"),
    }
}

pub fn tell(message: impl AsRef<str>) {
    for line in message.as_ref().lines() {
        let _ = writeln!(io::stderr(), "{}", render::printable(line));
    }
}

/// Prints an error with its causes. Those that a message already ends with are not repeated.
pub fn tell_error(error: &anyhow::Error) {
    let messages = error.chain().map(ToString::to_string);
    tell(format!("error: {}", messages.dedup_by(|message, cause| message.ends_with(cause)).join(": ")));
}
