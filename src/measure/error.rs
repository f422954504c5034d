//! The ways in which a measurement fails.

use std::borrow::Borrow;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::plan::{Plan, PlanError, Support, Unsupported};

/// What to say when a kernel ends badly that is not trusted to stay within its buffers.
pub const CHECK_INDICES: &str =
    "Check the kernel's indices against each buffer's `count`; if they are right, suspect the driver";

/// How a row ended. Only `Ok` has a value.
#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Status {
    /// Measured and verified.
    Ok,
    /// The device lacks something that it needs.
    Unsupported,
    /// The driver's compiler refused the kernel.
    BuildFailed,
    /// The driver returned an error.
    LaunchFailed,
    /// The output was wrong.
    WrongResult,
    /// The driver ended the process.
    Crashed,
    /// The driver did not answer in time.
    TimedOut,
    /// The run ended, or gave the device up, before this row.
    NotRun,
    /// Another process was using the GPU.
    Busy,
    /// clgauge itself went wrong.
    #[strum(serialize = "internal-error")]
    Internal,
}

impl Status {
    /// Whether something went wrong. A missing feature is no failure.
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Ok | Self::Unsupported)
    }

    /// Whether something went wrong that another process on the GPU does not explain.
    pub fn is_fault(self) -> bool {
        self.is_failure() && self != Self::Busy
    }

    pub(crate) fn ends_the_worker(self) -> bool {
        matches!(self, Self::Crashed | Self::TimedOut)
    }

    /// Whether it says nothing about the driver or the device.
    pub fn spares_the_driver(self) -> bool {
        matches!(self, Self::Busy | Self::Internal)
    }
}

/// What a device or a check reports.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum MeasureError {
    /// There is no plan that the device can run.
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error("{message}")]
    Build {
        /// The error, with the log's first complaint.
        message: String,
        log: String,
    },
    /// The kernel needs a smaller work-group.
    #[error("{message}")]
    GroupTooLarge {
        message: String,
        /// The size to try next.
        allowed: u64,
    },
    /// An allocation failed, at once or at its first use.
    #[error("{0}")]
    OutOfMemory(String),
    /// Any other error from the driver.
    #[error("{0}")]
    Driver(String),
    /// Another process keeps the device from showing its true speed.
    #[error("another process is using the GPU; measure again when it has finished")]
    Busy,
    #[error("{0}")]
    WrongResult(String),
    /// The host could not do its part.
    #[error("{0}")]
    Host(String),
}

impl From<Unsupported> for MeasureError {
    fn from(why: Unsupported) -> Self {
        Self::Plan(why.into())
    }
}

impl MeasureError {
    /// What this means for the variant that `plan` belongs to. A driver is not blamed for what it has not promised.
    pub(super) fn failure_of(self, plan: &Plan) -> Failure {
        let unsupported = |reason: String| Failure::new(Status::Unsupported, reason);
        let mut failure = match (self, plan.support) {
            (Self::GroupTooLarge { message, .. }, _) if !plan.is_resizable => unsupported(message),
            (Self::Build { .. }, Support::Unlisted(extension)) => {
                unsupported(format!("the device has no {extension}"))
            }
            (Self::Build { message, .. }, Support::Vendor | Support::Untried) => {
                unsupported(format!("the compiler does not offer the vendor's instruction: {message}"))
            }
            (error, _) => error.into(),
        };
        // An error from the driver may have spoilt the context.
        failure.variant = (failure.status == Status::LaunchFailed).then(|| plan.variant.clone());
        if plan.support == Support::Untried { failure.of_untried_code() } else { failure }
    }

    /// The same error, said of the check of an output rather than of the kernel under test.
    pub fn of_check(self) -> Self {
        let message = format!("the check of the output failed: {self}");
        match self {
            Self::OutOfMemory(_) => Self::OutOfMemory(message),
            _ => Self::Driver(message),
        }
    }
}

/// Why there is no value, as the results record it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{status}: {reason}")]
pub struct Failure {
    pub status: Status,
    pub reason: String,
    /// The build log, after a failed build.
    pub log: Option<String>,
    /// The variant that has left its worker dead or unfit for more work, if one has.
    pub variant: Option<String>,
}

impl Failure {
    pub fn new(status: Status, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), log: None, variant: None }
    }

    /// The first of those that say most about the driver.
    pub fn gravest<F: Borrow<Self>>(failures: impl IntoIterator<Item = F>) -> Option<F> {
        failures.into_iter().min_by_key(|failure| {
            let status = failure.borrow().status;
            (!status.is_failure(), status == Status::Busy)
        })
    }

    /// The same failure in code that has never run on such hardware, where it says nothing about the driver.
    pub fn of_untried_code(self) -> Self {
        if matches!(self.status, Status::Unsupported | Status::Busy | Status::NotRun | Status::Internal) {
            return self;
        }
        let reason =
            format!("clgauge's code for this has never run on such hardware, and fails: {}", self.reason);
        Self { variant: self.variant, ..Self::new(Status::Unsupported, reason) }
    }

    /// A failure of clgauge itself.
    pub fn internal(what: impl std::fmt::Display) -> Self {
        Self::new(Status::Internal, format!("clgauge is at fault, not the driver: {what}"))
    }
}

impl From<MeasureError> for Failure {
    fn from(error: MeasureError) -> Self {
        let reason = error.to_string();
        match error {
            MeasureError::Plan(PlanError::Unsupported(_)) => Self::new(Status::Unsupported, reason),
            MeasureError::Busy => Self::new(Status::Busy, reason),
            MeasureError::Plan(PlanError::Invalid(_)) | MeasureError::Host(_) => {
                Self::new(Status::Internal, reason)
            }
            MeasureError::Build { log, .. } => Self {
                log: Some(log).filter(|log| !log.is_empty()),
                ..Self::new(Status::BuildFailed, reason)
            },
            MeasureError::WrongResult(_) => Self::new(Status::WrongResult, reason),
            MeasureError::GroupTooLarge { .. } | MeasureError::OutOfMemory(_) | MeasureError::Driver(_) => {
                Self::new(Status::LaunchFailed, reason)
            }
        }
    }
}
