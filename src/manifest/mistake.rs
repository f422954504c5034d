//! The error that points into a user's manifest.

use std::error::Error;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What is wrong with a manifest, or with a file that it names.
///
/// Its message is whole. Where a file cannot be read, [`Error::source`] has the system's error.
#[derive(Clone, Debug)]
pub struct Mistake {
    /// The manifest.
    pub file: PathBuf,
    /// The line in it, from 1, if one is at fault.
    pub line: Option<usize>,
    /// The cause.
    pub cause: String,
    pub(super) source: Option<Arc<anyhow::Error>>,
}

impl Mistake {
    pub(crate) fn in_file(file: &Path, cause: impl Display) -> Self {
        Self { file: file.into(), line: None, cause: format!("{cause:#}"), source: None }
    }

    pub(super) fn caused_by(self, error: anyhow::Error) -> Self {
        Self { source: Some(Arc::new(error)), ..self }
    }
}

impl Display for Mistake {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let line = self.line.map_or_default(|line| format!(":{line}"));
        write!(out, "{}{line}: {}", self.file.display(), self.cause)
    }
}

impl Error for Mistake {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.source.as_ref()?.root_cause())
    }
}

impl PartialEq for Mistake {
    fn eq(&self, other: &Self) -> bool {
        (&self.file, self.line, &self.cause) == (&other.file, other.line, &other.cause)
    }
}
