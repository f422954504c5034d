//! Reads files that users name, which may be of any size, and says what is wrong with one.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::units::size;

type Cause = Box<dyn Error + Send + Sync>;

/// A file that cannot be read or written. The message is whole, and `source()` has the cause as a value.
#[derive(Debug, thiserror::Error)]
#[error("{}: {}{source}", path.display(), line.map_or_default(|line| format!("line {line}: ")))]
pub struct FileError {
    path: PathBuf,
    line: Option<usize>,
    source: Cause,
}

impl FileError {
    pub(crate) fn new(path: &Path, cause: impl Into<Cause>) -> Self {
        Self { path: path.to_owned(), line: None, source: cause.into() }
    }

    pub(crate) fn at_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }
}

/// The bytes of a file, unless there are more than `limit`.
pub fn read_within(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let bytes = fs::metadata(path)?.len();
    if bytes > limit {
        let message = format!("at {} it is over the limit of {}", size(bytes), size(limit));
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    fs::read(path)
}

/// The text in some bytes, in the encoding that their mark names, or else in UTF-8.
pub fn text_of(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}
