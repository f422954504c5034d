//! NVIDIA's instructions as functions of OpenCL C, and how far a card can be relied on to have them.

use crate::device::Limits;
use crate::plan::{Support, Unsupported};

pub const NVIDIA_INSTRUCTIONS: &str = include_str!("../../kernels/nvidia/instructions.cl");

/// The support that `tried` code for NVIDIA has on this card. None of it has run below capability 8.0.
pub fn on_this_card(tried: Support, limits: &Limits) -> Support {
    if limits.properties.nvidia_capability() >= Some(80) { tried } else { Support::Untried }
}

/// Why a device has none of the instructions that a row needs, where NVIDIA's would do. That is
/// `reason`, unless a dump has left out the number that decides it.
pub fn lacking(reason: &str, limits: &Limits) -> Unsupported {
    const UNKNOWN: &str = "it depends on the card's compute capability, which this device's properties lack";
    let properties = &limits.properties;
    let takes_ptx = properties.text("CL_PLATFORM_NAME") == "NVIDIA CUDA"
        || properties.text("CL_DEVICE_VERSION").contains("CUDA");
    Unsupported(if takes_ptx && properties.nvidia_capability().is_none() { UNKNOWN } else { reason }.into())
}
