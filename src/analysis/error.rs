//! Why the runs or the devices that a user named cannot be compared.

#[derive(Debug, thiserror::Error)]
pub enum SelectionError {
    #[error("--base: '{text}' must name one of: {}", choices.join("; "))]
    UnknownBase { text: String, choices: Vec<String> },
    #[error("--same-hardware: '{text}' does not name exactly one of: {}", choices.join("; "))]
    UnknownHardware { text: String, choices: Vec<String> },
    #[error("BASE and NEW are the same run, {0}; to compare the sides of a run, name it once")]
    SameRun(String),
    #[error("BASE and NEW hold the same runs; to compare the sides of a run, name it once")]
    SameRuns,
}
