//! The runs and the devices that a user names for a comparison.

use std::collections::HashSet;

use itertools::Itertools;

use crate::device::Identity;
use crate::results::Record;

#[derive(Debug, thiserror::Error)]
pub enum SelectionError {
    #[error("{option}: '{text}' must name one of: {}", choices.join("; "))]
    UnknownBuild { option: &'static str, text: String, choices: Vec<String> },
    #[error("--same-hardware: '{text}' does not name exactly one of: {}", choices.join("; "))]
    UnknownHardware { text: String, choices: Vec<String> },
    #[error("BASE and NEW are the same run, {0}; to compare the sides of a run, name it once")]
    SameRun(String),
    #[error("BASE and NEW hold the same runs; to compare the sides of a run, name it once")]
    SameRuns,
}

/// Lets `compare runs/ runs/today` compare today's run with the older ones: a run that is on both
/// sides leaves the side that has others. It fails if neither has.
pub fn drop_shared_runs(base: &mut Vec<Record>, new: &mut Vec<Record>) -> Result<(), SelectionError> {
    let runs = |side: &[Record]| side.iter().map(|record| record.origin.run.clone()).collect::<HashSet<_>>();
    let (base_runs, new_runs) = (runs(base), runs(new));
    if base_runs == new_runs {
        return Err(match base_runs.iter().exactly_one() {
            Ok(run) => SelectionError::SameRun(run.clone()),
            Err(_) => SelectionError::SameRuns,
        });
    }
    if base_runs.is_subset(&new_runs) {
        new.retain(|record| !base_runs.contains(&record.origin.run));
    } else {
        base.retain(|record| !new_runs.contains(&record.origin.run));
    }
    Ok(())
}

/// Gives the devices that `second` names the hardware of those that `first` names. Each is a whole
/// name, or part of the name of one kind of hardware or of its devices.
pub fn declare_same_hardware<'a>(
    identities: impl IntoIterator<Item = &'a mut Identity>,
    first: &str,
    second: &str,
) -> Result<(), SelectionError> {
    let mut identities = identities.into_iter().collect_vec();
    let (kept, renamed) = (hardware_named(first, &identities)?, hardware_named(second, &identities)?);
    for identity in identities.iter_mut().filter(|identity| identity.hardware == renamed) {
        identity.hardware = kept.clone();
    }
    Ok(())
}

fn hardware_named(text: &str, identities: &[&mut Identity]) -> Result<String, SelectionError> {
    let hardware_with = |matches: &dyn Fn(&String) -> bool| {
        let matching = identities.iter().filter(|known| {
            matches(&known.hardware) || matches(&known.device) || known.aliases.iter().any(matches)
        });
        matching.map(|known| known.hardware.clone()).unique().collect_vec()
    };
    let whole = hardware_with(&|name| name == text);
    let part = hardware_with(&|name| name.to_lowercase().contains(&text.to_lowercase()));
    match (&whole[..], &part[..]) {
        ([only], _) | (_, [only]) => Ok(only.clone()),
        _ => Err(SelectionError::UnknownHardware { text: text.into(), choices: hardware_with(&|_| true) }),
    }
}
