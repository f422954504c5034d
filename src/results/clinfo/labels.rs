//! What clinfo's plain text calls each query and each constant.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::device::Encoding;
use crate::device::queries::{self, Query};

/// No label has more words.
const MOST_WORDS: usize = 8;

/// The queries that each label answers, in lower case. In `--raw`, a query's name is its label.
static QUERIES: LazyLock<HashMap<String, Vec<&'static Query>>> = LazyLock::new(|| {
    let mut by_label: HashMap<_, Vec<_>> = HashMap::new();
    for query in queries::all() {
        for label in spellings(LABELS, query.1) {
            by_label.entry(label.to_lowercase()).or_default().push(query);
        }
    }
    by_label
});

/// The query of this `CL_` name.
pub(super) fn query_named(name: &str) -> Option<&'static Query> {
    QUERIES.get(&name.to_lowercase()).filter(|_| name.starts_with("CL_")).map(|queries| queries[0])
}

/// The longest label that `line` starts with, the queries that it answers, and the rest of the line.
pub(super) fn labelled(line: &str) -> Option<(&str, &'static [&'static Query], &str)> {
    let ends = line.match_indices(char::is_whitespace).map(|(at, _)| at).chain([line.len()]);
    let matches = ends.take(MOST_WORDS).filter_map(|end| {
        let label = line[..end].to_lowercase();
        let queries = QUERIES.get(&label).or_else(|| QUERIES.get(label.strip_suffix(':')?))?;
        Some((&line[..end], queries.as_slice(), line[end..].trim()))
    });
    matches.last()
}

/// The constant that `text` stands for in an answer of this form.
pub(super) fn constant(form: Encoding, text: &str) -> Option<&'static str> {
    let mut names = form.names().iter().map(|&(_, name)| name);
    names.find(|name| spellings(CONSTANTS, name).any(|spelling| spelling.eq_ignore_ascii_case(text)))
}

/// Each `CL_` name with its other spellings, between bars: clinfo's, then those of its older releases
/// and of AMD's program.
type Spellings = &'static [(&'static str, &'static str)];

fn spellings(table: Spellings, name: &'static str) -> impl Iterator<Item = &'static str> {
    let others = table.iter().filter(move |(known, _)| *known == name);
    others.flat_map(|(_, spellings)| spellings.split('|')).chain([name])
}

/// Queries that share a label have their answers on one line. A label that is common in prose needs its colon.
#[rustfmt::skip]
const LABELS: Spellings = &[
    ("CL_PLATFORM_NAME", "Platform Name"),
    ("CL_PLATFORM_VENDOR", "Platform Vendor"),
    ("CL_PLATFORM_VERSION", "Platform Version"),
    ("CL_PLATFORM_PROFILE", "Platform Profile"),
    ("CL_PLATFORM_EXTENSIONS", "Platform Extensions"),
    ("CL_PLATFORM_EXTENSIONS_WITH_VERSION", "Platform Extensions with Version"),
    ("CL_PLATFORM_NUMERIC_VERSION", "Platform Numeric Version"),
    ("CL_PLATFORM_ICD_SUFFIX_KHR", "Platform Extensions function suffix"),
    ("CL_PLATFORM_HOST_TIMER_RESOLUTION", "Platform Host timer resolution"),
    ("CL_DEVICE_NAME", "Device Name|Name:"),
    ("CL_DEVICE_VENDOR", "Device Vendor|Vendor:"),
    ("CL_DEVICE_VENDOR_ID", "Device Vendor ID|Vendor ID"),
    ("CL_DEVICE_VERSION", "Device Version|Version:"),
    ("CL_DEVICE_NUMERIC_VERSION", "Device Numeric Version"),
    ("CL_DRIVER_VERSION", "Driver Version"),
    ("CL_DEVICE_PROFILE", "Device Profile|Profile:"),
    ("CL_DEVICE_TYPE", "Device Type"),
    ("CL_DEVICE_EXTENSIONS", "Device Extensions|Extensions:"),
    ("CL_DEVICE_EXTENSIONS_WITH_VERSION", "Device Extensions with Version"),
    ("CL_DEVICE_OPENCL_C_VERSION", "Device OpenCL C Version"),
    ("CL_DEVICE_OPENCL_C_ALL_VERSIONS", "Device OpenCL C all versions"),
    ("CL_DEVICE_OPENCL_C_FEATURES", "Device OpenCL C features"),
    ("CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED", "Latest conformance test passed|Latest comfornace test passed"),
    ("CL_DEVICE_AVAILABLE", "Device Available|Available:"),
    ("CL_DEVICE_COMPILER_AVAILABLE", "Compiler Available"),
    ("CL_DEVICE_LINKER_AVAILABLE", "Linker Available"),
    ("CL_DEVICE_MAX_COMPUTE_UNITS", "Max compute units"),
    ("CL_DEVICE_MAX_CLOCK_FREQUENCY", "Max clock frequency"),
    ("CL_DEVICE_PARTITION_MAX_SUB_DEVICES", "Max number of sub-devices"),
    ("CL_DEVICE_PARTITION_PROPERTIES", "Supported partition types"),
    ("CL_DEVICE_PARTITION_AFFINITY_DOMAIN", "Supported affinity domains"),
    ("CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS", "Max work item dimensions|Max work items dimensions"),
    ("CL_DEVICE_MAX_WORK_ITEM_SIZES", "Max work item sizes|Max work items[0]"),
    ("CL_DEVICE_MAX_WORK_GROUP_SIZE", "Max work group size"),
    ("CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE", "Preferred work group size multiple (device)"),
    ("CL_DEVICE_MAX_NUM_SUB_GROUPS", "Max sub-groups per work group"),
    ("CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR", "char|Preferred vector width char"),
    ("CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR", "char|Native vector width char"),
    ("CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT", "short|Preferred vector width short"),
    ("CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT", "short|Native vector width short"),
    ("CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT", "int|Preferred vector width int"),
    ("CL_DEVICE_NATIVE_VECTOR_WIDTH_INT", "int|Native vector width int"),
    ("CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG", "long|Preferred vector width long"),
    ("CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG", "long|Native vector width long"),
    ("CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF", "half|Preferred vector width half"),
    ("CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF", "half|Native vector width half"),
    ("CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT", "float|Preferred vector width float"),
    ("CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT", "float|Native vector width float"),
    ("CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE", "double|Preferred vector width double"),
    ("CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE", "double|Native vector width double"),
    ("CL_DEVICE_HALF_FP_CONFIG", "Half-precision Floating-point support"),
    ("CL_DEVICE_SINGLE_FP_CONFIG", "Single-precision Floating-point support|Single precision floating point capability"),
    ("CL_DEVICE_DOUBLE_FP_CONFIG", "Double-precision Floating-point support"),
    ("CL_DEVICE_ADDRESS_BITS", "Address bits"),
    ("CL_DEVICE_ENDIAN_LITTLE", "Address bits|Device endianess"),
    ("CL_DEVICE_GLOBAL_MEM_SIZE", "Global memory size"),
    ("CL_DEVICE_ERROR_CORRECTION_SUPPORT", "Error Correction support"),
    ("CL_DEVICE_MAX_MEM_ALLOC_SIZE", "Max memory allocation"),
    ("CL_DEVICE_HOST_UNIFIED_MEMORY", "Unified memory for Host and Device"),
    ("CL_DEVICE_SVM_CAPABILITIES", "Shared Virtual Memory (SVM) capabilities|SVM capabilities"),
    ("CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE", "Minimum alignment for any data type|Minimum alignment (bytes) for any datatype"),
    ("CL_DEVICE_MEM_BASE_ADDR_ALIGN", "Alignment of base address|Alignment (bits) of base address"),
    ("CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT", "SVM|Preferred platform atomic alignment"),
    ("CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT", "Global|Preferred global atomic alignment"),
    ("CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT", "Local|Preferred local atomic alignment"),
    ("CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES", "Atomic memory capabilities"),
    ("CL_DEVICE_ATOMIC_FENCE_CAPABILITIES", "Atomic fence capabilities"),
    ("CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE", "Max size for global variable|Max global variable size"),
    ("CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE", "Preferred total size of global vars|Max global variable preferred total size"),
    ("CL_DEVICE_GLOBAL_MEM_CACHE_TYPE", "Global Memory cache type|Cache type:"),
    ("CL_DEVICE_GLOBAL_MEM_CACHE_SIZE", "Global Memory cache size|Cache size:"),
    ("CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE", "Global Memory cache line size|Global Memory cache line|Cache line size:"),
    ("CL_DEVICE_IMAGE_SUPPORT", "Image support"),
    ("CL_DEVICE_MAX_SAMPLERS", "Max number of samplers per kernel|Max samplers within kernel"),
    ("CL_DEVICE_IMAGE_MAX_BUFFER_SIZE", "Max size for 1D images from buffer"),
    ("CL_DEVICE_IMAGE_MAX_ARRAY_SIZE", "Max 1D or 2D image array size"),
    ("CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT", "Base address alignment for 2D image buffers"),
    ("CL_DEVICE_IMAGE_PITCH_ALIGNMENT", "Pitch alignment for 2D image buffers"),
    ("CL_DEVICE_IMAGE2D_MAX_WIDTH", "Max 2D image size|Max image 2D width"),
    ("CL_DEVICE_IMAGE2D_MAX_HEIGHT", "Max 2D image size|Max image 2D height"),
    ("CL_DEVICE_IMAGE3D_MAX_WIDTH", "Max 3D image size|Max image 3D width"),
    ("CL_DEVICE_IMAGE3D_MAX_HEIGHT", "Max 3D image size|Max image 3D height"),
    ("CL_DEVICE_IMAGE3D_MAX_DEPTH", "Max 3D image size|Max image 3D depth"),
    ("CL_DEVICE_MAX_READ_IMAGE_ARGS", "Max number of read image args|Max number of images read arguments"),
    ("CL_DEVICE_MAX_WRITE_IMAGE_ARGS", "Max number of write image args|Max number of images write arguments"),
    ("CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS", "Max number of read/write image args|Max read/write image args"),
    ("CL_DEVICE_PIPE_SUPPORT", "Pipe support"),
    ("CL_DEVICE_MAX_PIPE_ARGS", "Max number of pipe args|Max pipe arguments"),
    ("CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS", "Max active pipe reservations|Max pipe active reservations"),
    ("CL_DEVICE_PIPE_MAX_PACKET_SIZE", "Max pipe packet size"),
    ("CL_DEVICE_LOCAL_MEM_TYPE", "Local memory type"),
    ("CL_DEVICE_LOCAL_MEM_SIZE", "Local memory size"),
    ("CL_DEVICE_MAX_CONSTANT_ARGS", "Max number of constant args"),
    ("CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE", "Max constant buffer size|Constant buffer size"),
    ("CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT", "Generic address space support"),
    ("CL_DEVICE_MAX_PARAMETER_SIZE", "Max size of kernel argument"),
    ("CL_DEVICE_QUEUE_ON_HOST_PROPERTIES", "Queue properties|Queue on Host properties|CL_DEVICE_QUEUE_PROPERTIES"),
    ("CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES", "Device enqueue capabilities"),
    ("CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES", "Queue properties (on device)|Queue on Device properties"),
    ("CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE", "Preferred size|Queue on device preferred size"),
    ("CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE", "Max size|Queue on device max size"),
    ("CL_DEVICE_MAX_ON_DEVICE_QUEUES", "Max queues on device|Max on device queues"),
    ("CL_DEVICE_MAX_ON_DEVICE_EVENTS", "Max events on device|Max on device events"),
    ("CL_DEVICE_PREFERRED_INTEROP_USER_SYNC", "Prefer user sync for interop"),
    ("CL_DEVICE_PROFILING_TIMER_RESOLUTION", "Profiling timer resolution"),
    ("CL_DEVICE_EXECUTION_CAPABILITIES", "Execution capabilities"),
    ("CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT", "Non-uniform work-groups"),
    ("CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT", "Work-group collective functions"),
    ("CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS", "Sub-group independent forward progress"),
    ("CL_DEVICE_IL_VERSION", "IL version"),
    ("CL_DEVICE_ILS_WITH_VERSION", "ILs with version"),
    ("CL_DEVICE_SPIR_VERSIONS", "SPIR versions"),
    ("CL_DEVICE_PRINTF_BUFFER_SIZE", "printf() buffer size"),
    ("CL_DEVICE_BUILT_IN_KERNELS", "Built-in kernels"),
    ("CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION", "Built-in kernels with version"),
    ("CL_DEVICE_UUID_KHR", "Device UUID"),
    ("CL_DRIVER_UUID_KHR", "Driver UUID"),
    ("CL_DEVICE_LUID_VALID_KHR", "Valid Device LUID"),
    ("CL_DEVICE_NODE_MASK_KHR", "Device Node Mask"),
    ("CL_DEVICE_PCI_BUS_INFO_KHR", "Device PCI bus info (KHR)"),
    ("CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT", "Single-precision Floating-point atomic capabilities"),
    ("CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV", "Compute Capability (NV)"),
    ("CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV", "Compute Capability (NV)"),
    ("CL_DEVICE_REGISTERS_PER_BLOCK_NV", "Registers per block (NV)"),
    ("CL_DEVICE_WARP_SIZE_NV", "Warp size (NV)"),
    ("CL_DEVICE_GPU_OVERLAP_NV", "Concurrent copy and kernel execution (NV)"),
    ("CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV", "Kernel execution timeout (NV)"),
    ("CL_DEVICE_INTEGRATED_MEMORY_NV", "Integrated memory (NV)"),
    ("CL_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT_NV", "Number of async copy engines"),
    ("CL_DEVICE_BOARD_NAME_AMD", "Device Board Name (AMD)|Board name:"),
    ("CL_DEVICE_PCIE_ID_AMD", "Device PCI-e ID (AMD)"),
    ("CL_DEVICE_TOPOLOGY_AMD", "Device Topology (AMD)|Device Topology:"),
    ("CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD", "SIMD per compute unit (AMD)"),
    ("CL_DEVICE_SIMD_WIDTH_AMD", "SIMD width (AMD)"),
    ("CL_DEVICE_WAVEFRONT_WIDTH_AMD", "Wavefront width (AMD)"),
    ("CL_DEVICE_GLOBAL_MEM_CHANNELS_AMD", "Global memory channels (AMD)"),
    ("CL_DEVICE_LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD", "Local memory size per CU (AMD)|Local memory syze per CU (AMD)"),
    ("CL_DEVICE_LOCAL_MEM_BANKS_AMD", "Local memory banks (AMD)"),
    ("CL_DEVICE_GFXIP_MAJOR_AMD", "Graphics IP (AMD)"),
    ("CL_DEVICE_GFXIP_MINOR_AMD", "Graphics IP (AMD)"),
    ("CL_DEVICE_IP_VERSION_INTEL", "Device IP (Intel)"),
    ("CL_DEVICE_ID_INTEL", "Device ID (Intel)"),
    ("CL_DEVICE_NUM_SLICES_INTEL", "Slices (Intel)"),
    ("CL_DEVICE_NUM_SUB_SLICES_PER_SLICE_INTEL", "Sub-slices per slice (Intel)"),
    ("CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL", "EUs per sub-slice (Intel)"),
    ("CL_DEVICE_NUM_THREADS_PER_EU_INTEL", "Threads per EU (Intel)"),
    ("CL_DEVICE_SUB_GROUP_SIZES_INTEL", "Sub-group sizes (Intel)"),
];

#[rustfmt::skip]
const CONSTANTS: Spellings = &[
    ("CL_NONE", "None"),
    ("CL_DEVICE_TYPE_DEFAULT", "Default"),
    ("CL_DEVICE_TYPE_CPU", "CPU"),
    ("CL_DEVICE_TYPE_GPU", "GPU"),
    ("CL_DEVICE_TYPE_ACCELERATOR", "Accelerator"),
    ("CL_DEVICE_TYPE_CUSTOM", "Custom"),
    ("CL_READ_ONLY_CACHE", "Read-Only|Read only"),
    ("CL_READ_WRITE_CACHE", "Read/Write"),
    ("CL_LOCAL", "Local|Scratchpad"),
    ("CL_GLOBAL", "Global"),
    ("CL_FP_DENORM", "Denormals|Denorms"),
    ("CL_FP_INF_NAN", "Infinity and NANs|Quiet NaNs"),
    ("CL_FP_ROUND_TO_NEAREST", "Round to nearest|Round to nearest even"),
    ("CL_FP_ROUND_TO_ZERO", "Round to zero"),
    ("CL_FP_ROUND_TO_INF", "Round to infinity|Round to +ve and infinity"),
    ("CL_FP_FMA", "IEEE754-2008 fused multiply-add"),
    ("CL_FP_SOFT_FLOAT", "Support is emulated in software"),
    ("CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT", "Correctly-rounded divide and sqrt operations"),
    ("CL_EXEC_KERNEL", "Run OpenCL kernels|Execute OpenCL kernels"),
    ("CL_EXEC_NATIVE_KERNEL", "Run native kernels|Execute native function"),
    ("CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE", "Out-of-order execution|Out-of-Order"),
    ("CL_QUEUE_PROFILING_ENABLE", "Profiling"),
    ("CL_DEVICE_QUEUE_SUPPORTED", "supported"),
    ("CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT", "replaceable default queue"),
    ("CL_DEVICE_PARTITION_EQUALLY", "equally"),
    ("CL_DEVICE_PARTITION_BY_COUNTS", "by counts"),
    ("CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN", "by affinity domain"),
    ("CL_DEVICE_PARTITION_BY_NAMES_INTEL", "by names (Intel)"),
    ("CL_DEVICE_AFFINITY_DOMAIN_NUMA", "NUMA"),
    ("CL_DEVICE_AFFINITY_DOMAIN_L4_CACHE", "L4 cache"),
    ("CL_DEVICE_AFFINITY_DOMAIN_L3_CACHE", "L3 cache"),
    ("CL_DEVICE_AFFINITY_DOMAIN_L2_CACHE", "L2 cache"),
    ("CL_DEVICE_AFFINITY_DOMAIN_L1_CACHE", "L1 cache"),
    ("CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE", "next partitionable"),
    ("CL_DEVICE_SVM_COARSE_GRAIN_BUFFER", "Coarse-grained buffer sharing|Coarse grain buffer"),
    ("CL_DEVICE_SVM_FINE_GRAIN_BUFFER", "Fine-grained buffer sharing|Fine grain buffer"),
    ("CL_DEVICE_SVM_FINE_GRAIN_SYSTEM", "Fine-grained system sharing|Fine grain system"),
    ("CL_DEVICE_SVM_ATOMICS", "Atomics"),
    ("CL_DEVICE_ATOMIC_ORDER_RELAXED", "relaxed"),
    ("CL_DEVICE_ATOMIC_ORDER_ACQ_REL", "acquire/release"),
    ("CL_DEVICE_ATOMIC_ORDER_SEQ_CST", "sequentially-consistent"),
    ("CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM", "work-item scope"),
    ("CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP", "work-group scope"),
    ("CL_DEVICE_ATOMIC_SCOPE_DEVICE", "device scope"),
    ("CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES", "all-devices scope"),
    ("CL_DEVICE_GLOBAL_FP_ATOMIC_LOAD_STORE_EXT", "Global Load/Store|CL_GLOBAL_FP_ATOMIC_LOAD_STORE_EXT"),
    ("CL_DEVICE_GLOBAL_FP_ATOMIC_ADD_EXT", "Global Add|CL_GLOBAL_FP_ATOMIC_ADD_EXT"),
    ("CL_DEVICE_GLOBAL_FP_ATOMIC_MIN_MAX_EXT", "Global Min/Max|CL_GLOBAL_FP_ATOMIC_MIN_MAX_EXT"),
    ("CL_DEVICE_LOCAL_FP_ATOMIC_LOAD_STORE_EXT", "Local Load/Store|CL_LOCAL_FP_ATOMIC_LOAD_STORE_EXT"),
    ("CL_DEVICE_LOCAL_FP_ATOMIC_ADD_EXT", "Local Add|CL_LOCAL_FP_ATOMIC_ADD_EXT"),
    ("CL_DEVICE_LOCAL_FP_ATOMIC_MIN_MAX_EXT", "Local Min/Max|CL_LOCAL_FP_ATOMIC_MIN_MAX_EXT"),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_is_a_known_one_and_every_label_is_found() {
        for (name, labels) in LABELS {
            for label in labels.split('|') {
                let line = format!("{label}  1");
                assert!(labelled(&line).unwrap().1.iter().any(|query| query.1 == *name), "{label}");
            }
        }
        for (name, _) in CONSTANTS {
            assert!(queries::all().any(|query| constant(query.2, name).is_some()), "{name}");
        }
    }
}
