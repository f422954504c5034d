//! A command's result before it has a format. All text in it is plain, and each format escapes it.

use crate::table::{Table, Tone};

/// One result: a document in three sections for people, and a table for programs.
#[derive(Clone, Debug, Default)]
pub struct View {
    pub answer: Option<Answer>,
    /// What a reader needs besides the answer. A page has both in its header.
    pub overview: Vec<Block>,
    pub details: Vec<Block>,
    /// For CSV and JSON.
    pub data: Table,
}

impl View {
    /// A result that answers no question.
    pub fn listing(details: Vec<Block>, data: Table) -> Self {
        Self { details, data, ..Self::default() }
    }

    pub fn document(self) -> Vec<Block> {
        self.answer.map(Block::Answer).into_iter().chain(self.overview).chain(self.details).collect()
    }
}

/// The sentence that answers a question.
#[derive(Clone, Debug)]
pub struct Answer {
    pub tone: Tone,
    pub text: String,
}

impl Answer {
    pub fn good(text: impl Into<String>) -> Self {
        Self { tone: Tone::Good, text: text.into() }
    }

    pub fn bad(text: impl Into<String>) -> Self {
        Self { tone: Tone::Bad, text: text.into() }
    }

    /// The data are not enough for either.
    pub fn open(text: impl Into<String>) -> Self {
        Self { tone: Tone::Figure, text: text.into() }
    }
}

#[derive(Clone, Debug)]
pub enum Block {
    Answer(Answer),
    Heading(String),
    Text(String),
    /// What a command is for, and the command, which is never wrapped.
    Command(&'static str, String),
    /// Short lines. An empty list is left out.
    List(Vec<String>),
    /// One without rows is left out, and so is a column without values.
    Table(Table),
    /// Where the results come from, for a reader who did not make them. A terminal leaves it out.
    Source(String),
}

impl Block {
    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::List(items) => items.is_empty(),
            Self::Table(table) => table.rows.is_empty(),
            _ => false,
        }
    }
}

/// Text in which a driver's or a file's control characters cannot steer the terminal.
pub fn printable(text: &str) -> String {
    let harmless = |c: char| match c {
        _ if c.is_whitespace() => ' ',
        _ if c.is_control() => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    text.chars().map(harmless).collect()
}
