//! How two builds were measured, which decides what their difference can be told from.

use std::collections::BTreeSet;

use strum::Display;

use crate::analysis::{DriverBuild, RunnerKey};

/// What differs between the sides.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Hash)]
#[strum(serialize_all = "kebab-case")]
pub enum Design {
    /// Only the driver, within one run.
    PairedRounds,
    /// Two runs on one runner.
    TwoRuns,
    /// Several runners, each of which ran both sides.
    PairedRunners,
    /// Several runners a side.
    Runners,
    /// A side has one runner, and the other side others.
    LoneRunner,
    /// The hardware.
    OtherHardware,
}

impl Design {
    pub(super) fn of(base: &DriverBuild, new: &DriverBuild) -> Self {
        if base.identity().hardware != new.identity().hardware {
            return Self::OtherHardware;
        }
        match shared_runners(base, new).map(|shared| shared.len()) {
            Some(1) if base.runs() == new.runs() => Self::PairedRounds,
            Some(1) => Self::TwoRuns,
            Some(_) => Self::PairedRunners,
            None if base.runners().len().min(new.runners().len()) == 1 => Self::LoneRunner,
            None => Self::Runners,
        }
    }
}

/// The runners that ran both sides, if speeds are to be compared on those alone. That takes the
/// differences between runners out, and is worth it unless it throws most of both sides away.
pub fn shared_runners<'a>(base: &DriverBuild<'a>, new: &DriverBuild<'a>) -> Option<BTreeSet<RunnerKey<'a>>> {
    let (base, new) = (base.runners(), new.runners());
    let shared = &base & &new;
    (2 * shared.len() >= base.len().min(new.len())).then_some(shared)
}
