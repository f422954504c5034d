//! What a device allows, reduced to the numbers that plans are made from.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::{AMD, Host, Properties};
use crate::units::{GIB, KIB, MIB};

pub const MAX_COMPUTE_UNITS: u64 = 4096;

/// The type of a device.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    Display,
    EnumString,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The host's processor.
    Cpu,
    /// A graphics processor.
    #[default]
    Gpu,
    /// Anything else.
    Accelerator,
}

impl Kind {
    /// The type that a driver reports. Simulators claim every type, and count as GPUs.
    pub fn of(properties: &Properties) -> Self {
        let is = |kind| properties.lists("CL_DEVICE_TYPE", kind);
        if is("CL_DEVICE_TYPE_GPU") {
            Self::Gpu
        } else if is("CL_DEVICE_TYPE_CPU") {
            Self::Cpu
        } else {
            Self::Accelerator
        }
    }
}

/// How a device runs work-items, which decides the kernel shapes that are worth trying.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExecutionModel {
    /// A processor's core runs them one after another, and each uses its vector units.
    Vectors,
    /// Mesa's llvmpipe runs a few side by side in a core's vector units.
    Llvmpipe,
    /// A GPU runs thousands side by side.
    Gpu,
}

/// Upper bounds for plans. Absurd reports are clamped here, so plans cannot overflow.
#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    pub kind: Kind,
    /// Compute units, at least 1.
    pub compute_units: u64,
    /// The work-items that keep one compute unit of a GPU busy.
    pub resident_items: u64,
    /// The largest work-group, at least 1.
    pub max_group: u64,
    /// Local memory per work-group.
    pub local_bytes: u64,
    pub max_buffer_bytes: u64,
    /// What all of a plan's buffers may take together.
    pub memory_bytes: u64,
    /// What its host buffers may take together.
    pub host_bytes: u64,
    /// A generous estimate of the last-level cache. The reported size is a lower bound only.
    pub cache_bytes: u64,
    /// The options that every program is built with.
    pub options: String,
    /// Whether the compiler was told that it may give up accuracy, as by `-cl-fast-relaxed-math`.
    pub relaxed_math: bool,
    /// Everything that the driver reports, for questions about features.
    pub properties: Properties,
}

impl Limits {
    pub fn new(properties: &Properties, host: &Host) -> Self {
        let number = |name| properties.number(name).unwrap_or(0);
        let kind = Kind::of(properties);
        let first_dimension = properties.number("CL_DEVICE_MAX_WORK_ITEM_SIZES").unwrap_or(u64::MAX);
        let cache_bytes = match kind {
            Kind::Cpu => host.cache_bytes.max(32 * MIB),
            _ => likely_gpu_cache(properties, number("CL_DEVICE_MAX_COMPUTE_UNITS")),
        };
        let cache_bytes = cache_bytes.max(number("CL_DEVICE_GLOBAL_MEM_CACHE_SIZE")).min(4 * GIB);
        let from_host = match kind {
            Kind::Cpu => host.memory_budget,
            // A GPU with a large cache in front of the host's memory needs more to get past it.
            _ if properties.flag("CL_DEVICE_HOST_UNIFIED_MEMORY") == Some(true) => {
                host.memory_budget.max(host.spare_bytes.min((8 * cache_bytes).next_power_of_two()))
            }
            _ => u64::MAX,
        };
        let addressable = if number("CL_DEVICE_ADDRESS_BITS") == 32 { GIB } else { 16 * GIB };
        // OpenCL cannot tell how much of a card's memory is free, so leave most of it alone.
        let memory_bytes =
            power_of_two_below(number("CL_DEVICE_GLOBAL_MEM_SIZE") / 3).min(addressable).min(from_host);
        Self {
            kind,
            compute_units: number("CL_DEVICE_MAX_COMPUTE_UNITS").clamp(1, MAX_COMPUTE_UNITS),
            resident_items: 2048,
            max_group: number("CL_DEVICE_MAX_WORK_GROUP_SIZE").min(first_dimension).clamp(1, 1024),
            local_bytes: number("CL_DEVICE_LOCAL_MEM_SIZE"),
            max_buffer_bytes: power_of_two_below(number("CL_DEVICE_MAX_MEM_ALLOC_SIZE")).min(memory_bytes),
            memory_bytes,
            host_bytes: host.memory_budget.min(memory_bytes),
            cache_bytes,
            options: String::new(),
            relaxed_math: false,
            properties: properties.clone(),
        }
    }

    /// These limits for a device that turns out to have this many compute units.
    pub fn with_compute_units(&self, units: u64) -> Self {
        let likely_cache = if self.is_cpu() { 0 } else { likely_gpu_cache(&self.properties, units) };
        Self {
            compute_units: units.clamp(1, MAX_COMPUTE_UNITS),
            cache_bytes: self.cache_bytes.max(likely_cache),
            ..self.clone()
        }
    }

    /// These limits for one of several processes that hold memory on the device at once.
    pub fn shared_by(&self, processes: u64) -> Self {
        let host_bytes = power_of_two_below(self.host_bytes / processes);
        let lowered = self.lowered(self.max_group, power_of_two_below(self.memory_bytes / processes));
        Self { host_bytes: lowered.host_bytes.min(host_bytes), ..lowered }
    }

    /// These limits with no larger group than `max_group` and no more memory than `memory_bytes`.
    pub fn lowered(&self, max_group: u64, memory_bytes: u64) -> Self {
        Self {
            max_group: self.max_group.min(max_group).max(1),
            max_buffer_bytes: self.max_buffer_bytes.min(memory_bytes),
            memory_bytes: self.memory_bytes.min(memory_bytes),
            host_bytes: self.host_bytes.min(memory_bytes),
            ..self.clone()
        }
    }

    pub fn is_cpu(&self) -> bool {
        self.kind == Kind::Cpu
    }

    pub fn execution_model(&self) -> ExecutionModel {
        match self.kind {
            Kind::Cpu if self.properties.text("CL_DEVICE_NAME").contains("llvmpipe") => {
                ExecutionModel::Llvmpipe
            }
            Kind::Cpu => ExecutionModel::Vectors,
            _ => ExecutionModel::Gpu,
        }
    }

    pub fn has(&self, extension: &str) -> bool {
        self.properties.has_extension(extension)
    }

    /// Whether the device has 64-bit integers, which the embedded profile leaves optional.
    pub fn has_int64(&self) -> bool {
        self.properties.text("CL_DEVICE_PROFILE") != "EMBEDDED_PROFILE" || self.has("cles_khr_int64")
    }

    pub fn version(&self) -> (u32, u32) {
        self.properties.version("CL_DEVICE_VERSION").unwrap_or((1, 1))
    }

    /// Whether the device has this optional feature of OpenCL C 3.0, in any version.
    pub fn has_feature(&self, feature: &str) -> bool {
        let features = self.properties.list("CL_DEVICE_OPENCL_C_FEATURES");
        features.iter().any(|listed| listed.split(':').next() == Some(feature))
    }

    /// Whether the device takes inline PTX of at least this compute capability, as in 80 for 8.0.
    /// PoCL compiles for an older one than the card has, and names that in the version.
    pub fn has_ptx(&self, capability: u64) -> bool {
        let target = number_after("CUDA-sm_", self.properties.text("CL_DEVICE_VERSION"), 10);
        let card = self.properties.nvidia_capability();
        card.is_some_and(|card| card.min(target.unwrap_or(card)) >= capability)
    }

    /// The GPU that AMD's own compiler builds for, as in `0x90a` for gfx90a. Only that compiler has
    /// AMD's built-in functions, and only its drivers give the device such a name.
    pub fn amd_target(&self) -> Option<u64> {
        let name = self.properties.text("CL_DEVICE_NAME");
        number_after("gfx", name, 16).filter(|_| name.starts_with("gfx"))
    }

    /// The largest allowed power of two up to `wanted`, for the size of a work-group.
    pub fn group(&self, wanted: u64) -> u64 {
        power_of_two_below(wanted.min(self.max_group)).max(1)
    }

    /// How many groups of `group` work-items keep every compute unit busy.
    pub fn groups(&self, group: u64) -> u64 {
        const CPU_GROUPS_PER_CORE: u64 = 8;
        self.compute_units
            * if self.is_cpu() { CPU_GROUPS_PER_CORE } else { self.resident_items.div_ceil(group) }
    }

    /// The size of a buffer that lies far beyond any cache, as far as memory allows.
    pub fn stream_bytes(&self) -> u64 {
        // A large GPU needs gigabytes before the start and the end of a launch stop mattering.
        let long_launch = if self.is_cpu() { 0 } else { self.compute_units * 64 * MIB };
        let wanted = (8 * self.cache_bytes).max(long_launch).clamp(256 * MIB, 8 * GIB);
        // The rest of the budget is for the outputs.
        wanted.min(self.max_buffer_bytes).min(self.memory_bytes / 16 * 15)
    }
}

fn number_after(prefix: &str, text: &str, radix: u32) -> Option<u64> {
    let digits = text.split_once(prefix)?.1.split(|c: char| !c.is_digit(radix)).next()?;
    u64::from_str_radix(digits, radix).ok()
}

/// Drivers report a near cache, or none. AMD puts up to 256 MiB more in front of the memory.
fn likely_gpu_cache(properties: &Properties, units: u64) -> u64 {
    let is_amd = properties.number("CL_DEVICE_VENDOR_ID") == Some(AMD);
    let (each, most) = if is_amd { (3 * MIB, 256 * MIB) } else { (512 * KIB, 128 * MIB) };
    units.saturating_mul(each).min(most)
}

/// Drivers derive some sizes from the memory that is free, and rounding hides that wobble.
fn power_of_two_below(number: u64) -> u64 {
    number.checked_ilog2().map_or(0, |log| 1 << log)
}
