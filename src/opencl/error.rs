//! Sorts a driver's errors by what can be done about them.

use opencl3::error_codes::*;
use serde::{Deserialize, Serialize};

use crate::measure::{CHECK_INDICES, MeasureError};
use crate::plan::{Launch, Plan};
use crate::units::MIB;

/// What is being done when a driver refuses a launch, before anything has run.
pub const LAUNCHING: &str = "launching";
pub const RUNNING: &str = "running";

/// Why there is no device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum DiscoveryError {
    /// The OpenCL library itself is not installed.
    #[error("the OpenCL loader is not installed")]
    Loader,
    /// The loader found no driver that loads.
    #[error("the loader finds no platform")]
    Driver,
    /// The driver loads, and has no device.
    #[error("it loads, but has no device here")]
    Device,
    /// rusticl loads, and has not been told which devices to offer.
    #[error(
        "it loads, but offers only the devices that RUSTICL_ENABLE names. Set that to `radeonsi` for AMD, \
         `iris` for Intel, `zink` for any GPU with Vulkan, or `llvmpipe` for the processor"
    )]
    NotEnabled,
    /// rusticl has been told, and finds none of them.
    #[error("it loads, but finds no device for RUSTICL_ENABLE={0}")]
    NoneFound(String),
    /// The driver has platforms that the loader does not offer.
    #[error(
        "the system's OpenCL loader does not load it, and would measure another driver in its place. \
         On Windows, run without administrator rights; on macOS, no driver can be chosen"
    )]
    Ignored,
    /// The driver failed.
    #[error("{0}")]
    Broken(String),
}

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
            Some(_) if self.doing == RUNNING && !plan.guards.is_empty() => {
                MeasureError::Driver(format!("{}. {CHECK_INDICES}", describe(self.doing, &self.code)))
            }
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
