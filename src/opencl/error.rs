//! Sorts a driver's errors by what can be done about them.

use opencl3::error_codes::*;

use crate::measure::MeasureError;
use crate::plan::{Launch, Plan};
use crate::units::MIB;

/// What is being done when a driver refuses a launch, before anything has run.
pub const LAUNCHING: &str = "launching";

pub fn describe(doing: &str, error: &ClError) -> String {
    format!("{error} ({}) while {doing}", error.0)
}

/// A driver's error, and what it was asked.
pub struct Error {
    doing: &'static str,
    code: ClError,
}

pub type Result<T> = std::result::Result<T, Error>;

pub trait Doing<T> {
    fn doing(self, doing: &'static str) -> Result<T>;
}

impl<T> Doing<T> for opencl3::Result<T> {
    fn doing(self, doing: &'static str) -> Result<T> {
        self.map_err(|code| Error { doing, code })
    }
}

impl Error {
    pub fn is_unknown_kernel(&self) -> bool {
        self.code.0 == CL_INVALID_KERNEL_NAME
    }

    /// The error while running a command of `plan`, which may be a launch.
    pub fn under(self, plan: &Plan, launch: Option<&Launch>) -> MeasureError {
        const LARGE: u64 = 32 * MIB;
        // This code stands for registers as well as for memory.
        let is_memory = self.code.0 == CL_OUT_OF_RESOURCES && plan.total_bytes() >= LARGE;
        // Once a kernel runs, it also stands for an access out of bounds. Only another size could tell.
        let may_be_the_group = if plan.is_resizable { !is_memory } else { self.doing == LAUNCHING };
        match launch {
            Some(launch) if may_be_the_group => self.of_launch(launch),
            _ => self.into(),
        }
    }

    /// The error of a launch that needs little memory.
    pub fn of_launch(self, launch: &Launch) -> MeasureError {
        match (self.code.0, launch.range.group()) {
            (CL_OUT_OF_RESOURCES | CL_INVALID_WORK_GROUP_SIZE | CL_INVALID_WORK_ITEM_SIZE, Some(group)) => {
                MeasureError::GroupTooLarge { message: describe(self.doing, &self.code), allowed: group / 2 }
            }
            _ => self.into(),
        }
    }
}

impl From<Error> for MeasureError {
    fn from(error: Error) -> Self {
        let message = describe(error.doing, &error.code);
        match error.code.0 {
            CL_MEM_OBJECT_ALLOCATION_FAILURE
            | CL_OUT_OF_HOST_MEMORY
            | CL_OUT_OF_RESOURCES
            | CL_INVALID_BUFFER_SIZE
            | CL_INVALID_IMAGE_SIZE
            | CL_MAP_FAILURE => Self::OutOfMemory(message),
            _ => Self::Driver(message),
        }
    }
}
