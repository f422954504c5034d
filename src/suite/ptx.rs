//! NVIDIA's instructions as functions of OpenCL C.

pub const NVIDIA_INSTRUCTIONS: &str = include_str!("../../kernels/nvidia/instructions.cl");
