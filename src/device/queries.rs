//! The table of property queries, and how the answer to each is laid out.
//!
//! Two core queries are left out because they answer with a pointer: `CL_DEVICE_PLATFORM` and
//! `CL_DEVICE_PARENT_DEVICE`.

use super::encoding::Encoding::{self, *};
use super::encoding::Names;

/// One query: its code, its `CL_` name and the encoding of its answer.
#[derive(Clone, Copy, Debug)]
pub struct Query(pub u32, pub &'static str, pub Encoding);

/// Every query: the platform's, the device's, then those of extensions.
pub fn all() -> impl Iterator<Item = &'static Query> {
    PLATFORM.iter().chain(DEVICE).chain(EXTENSIONS.iter().flat_map(|(_, queries)| *queries))
}

pub const PLATFORM: &[Query] = &[
    Query(0x0900, "CL_PLATFORM_PROFILE", Text),
    Query(0x0901, "CL_PLATFORM_VERSION", Text),
    Query(0x0902, "CL_PLATFORM_NAME", Text),
    Query(0x0903, "CL_PLATFORM_VENDOR", Text),
    Query(0x0904, "CL_PLATFORM_EXTENSIONS", Words),
    Query(0x0905, "CL_PLATFORM_HOST_TIMER_RESOLUTION", Number),
    Query(0x0906, "CL_PLATFORM_NUMERIC_VERSION", Version),
    Query(0x0907, "CL_PLATFORM_EXTENSIONS_WITH_VERSION", NamedVersions),
    Query(0x0920, "CL_PLATFORM_ICD_SUFFIX_KHR", Text),
];

/// The device's core queries, from OpenCL 1.0 to 3.0.
pub const DEVICE: &[Query] = &[
    Query(0x1000, "CL_DEVICE_TYPE", Bits(DEVICE_TYPES)),
    Query(0x1001, "CL_DEVICE_VENDOR_ID", Number),
    Query(0x1002, "CL_DEVICE_MAX_COMPUTE_UNITS", Number),
    Query(0x1003, "CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS", Number),
    Query(0x1004, "CL_DEVICE_MAX_WORK_GROUP_SIZE", Number),
    Query(0x1005, "CL_DEVICE_MAX_WORK_ITEM_SIZES", Sizes),
    Query(0x1006, "CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR", Number),
    Query(0x1007, "CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT", Number),
    Query(0x1008, "CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT", Number),
    Query(0x1009, "CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG", Number),
    Query(0x100A, "CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT", Number),
    Query(0x100B, "CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE", Number),
    Query(0x100C, "CL_DEVICE_MAX_CLOCK_FREQUENCY", Number),
    Query(0x100D, "CL_DEVICE_ADDRESS_BITS", Number),
    Query(0x100E, "CL_DEVICE_MAX_READ_IMAGE_ARGS", Number),
    Query(0x100F, "CL_DEVICE_MAX_WRITE_IMAGE_ARGS", Number),
    Query(0x1010, "CL_DEVICE_MAX_MEM_ALLOC_SIZE", Bytes),
    Query(0x1011, "CL_DEVICE_IMAGE2D_MAX_WIDTH", Number),
    Query(0x1012, "CL_DEVICE_IMAGE2D_MAX_HEIGHT", Number),
    Query(0x1013, "CL_DEVICE_IMAGE3D_MAX_WIDTH", Number),
    Query(0x1014, "CL_DEVICE_IMAGE3D_MAX_HEIGHT", Number),
    Query(0x1015, "CL_DEVICE_IMAGE3D_MAX_DEPTH", Number),
    Query(0x1016, "CL_DEVICE_IMAGE_SUPPORT", Bool),
    Query(0x1017, "CL_DEVICE_MAX_PARAMETER_SIZE", Bytes),
    Query(0x1018, "CL_DEVICE_MAX_SAMPLERS", Number),
    Query(0x1019, "CL_DEVICE_MEM_BASE_ADDR_ALIGN", Number),
    Query(0x101A, "CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE", Bytes),
    Query(0x101B, "CL_DEVICE_SINGLE_FP_CONFIG", Bits(FLOAT_CONFIG)),
    Query(0x101C, "CL_DEVICE_GLOBAL_MEM_CACHE_TYPE", Choice(CACHE_TYPES)),
    Query(0x101D, "CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE", Bytes),
    Query(0x101E, "CL_DEVICE_GLOBAL_MEM_CACHE_SIZE", Bytes),
    Query(0x101F, "CL_DEVICE_GLOBAL_MEM_SIZE", Bytes),
    Query(0x1020, "CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE", Bytes),
    Query(0x1021, "CL_DEVICE_MAX_CONSTANT_ARGS", Number),
    Query(0x1022, "CL_DEVICE_LOCAL_MEM_TYPE", Choice(LOCAL_TYPES)),
    Query(0x1023, "CL_DEVICE_LOCAL_MEM_SIZE", Bytes),
    Query(0x1024, "CL_DEVICE_ERROR_CORRECTION_SUPPORT", Bool),
    Query(0x1025, "CL_DEVICE_PROFILING_TIMER_RESOLUTION", Number),
    Query(0x1026, "CL_DEVICE_ENDIAN_LITTLE", Bool),
    Query(0x1027, "CL_DEVICE_AVAILABLE", Bool),
    Query(0x1028, "CL_DEVICE_COMPILER_AVAILABLE", Bool),
    Query(0x1029, "CL_DEVICE_EXECUTION_CAPABILITIES", Bits(EXECUTION)),
    Query(0x102A, "CL_DEVICE_QUEUE_ON_HOST_PROPERTIES", Bits(QUEUE)),
    Query(0x102B, "CL_DEVICE_NAME", Text),
    Query(0x102C, "CL_DEVICE_VENDOR", Text),
    Query(0x102D, "CL_DRIVER_VERSION", Text),
    Query(0x102E, "CL_DEVICE_PROFILE", Text),
    Query(0x102F, "CL_DEVICE_VERSION", Text),
    Query(0x1030, "CL_DEVICE_EXTENSIONS", Words),
    Query(0x1032, "CL_DEVICE_DOUBLE_FP_CONFIG", Bits(FLOAT_CONFIG)),
    Query(0x1033, "CL_DEVICE_HALF_FP_CONFIG", Bits(FLOAT_CONFIG)),
    Query(0x1034, "CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF", Number),
    Query(0x1035, "CL_DEVICE_HOST_UNIFIED_MEMORY", Bool),
    Query(0x1036, "CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR", Number),
    Query(0x1037, "CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT", Number),
    Query(0x1038, "CL_DEVICE_NATIVE_VECTOR_WIDTH_INT", Number),
    Query(0x1039, "CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG", Number),
    Query(0x103A, "CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT", Number),
    Query(0x103B, "CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE", Number),
    Query(0x103C, "CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF", Number),
    Query(0x103D, "CL_DEVICE_OPENCL_C_VERSION", Text),
    Query(0x103E, "CL_DEVICE_LINKER_AVAILABLE", Bool),
    Query(0x103F, "CL_DEVICE_BUILT_IN_KERNELS", Text),
    Query(0x1040, "CL_DEVICE_IMAGE_MAX_BUFFER_SIZE", Number),
    Query(0x1041, "CL_DEVICE_IMAGE_MAX_ARRAY_SIZE", Number),
    Query(0x1043, "CL_DEVICE_PARTITION_MAX_SUB_DEVICES", Number),
    Query(0x1044, "CL_DEVICE_PARTITION_PROPERTIES", Partitions),
    Query(0x1045, "CL_DEVICE_PARTITION_AFFINITY_DOMAIN", Bits(AFFINITY)),
    Query(0x1046, "CL_DEVICE_PARTITION_TYPE", Partitions),
    Query(0x1047, "CL_DEVICE_REFERENCE_COUNT", Number),
    Query(0x1048, "CL_DEVICE_PREFERRED_INTEROP_USER_SYNC", Bool),
    Query(0x1049, "CL_DEVICE_PRINTF_BUFFER_SIZE", Bytes),
    Query(0x104A, "CL_DEVICE_IMAGE_PITCH_ALIGNMENT", Number),
    Query(0x104B, "CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT", Number),
    Query(0x104C, "CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS", Number),
    Query(0x104D, "CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE", Bytes),
    Query(0x104E, "CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES", Bits(QUEUE)),
    Query(0x104F, "CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE", Bytes),
    Query(0x1050, "CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE", Bytes),
    Query(0x1051, "CL_DEVICE_MAX_ON_DEVICE_QUEUES", Number),
    Query(0x1052, "CL_DEVICE_MAX_ON_DEVICE_EVENTS", Number),
    Query(0x1053, "CL_DEVICE_SVM_CAPABILITIES", Bits(SVM)),
    Query(0x1054, "CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE", Bytes),
    Query(0x1055, "CL_DEVICE_MAX_PIPE_ARGS", Number),
    Query(0x1056, "CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS", Number),
    Query(0x1057, "CL_DEVICE_PIPE_MAX_PACKET_SIZE", Bytes),
    Query(0x1058, "CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT", Number),
    Query(0x1059, "CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT", Number),
    Query(0x105A, "CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT", Number),
    Query(0x105B, "CL_DEVICE_IL_VERSION", Text),
    Query(0x105C, "CL_DEVICE_MAX_NUM_SUB_GROUPS", Number),
    Query(0x105D, "CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS", Bool),
    Query(0x105E, "CL_DEVICE_NUMERIC_VERSION", Version),
    Query(0x1060, "CL_DEVICE_EXTENSIONS_WITH_VERSION", NamedVersions),
    Query(0x1061, "CL_DEVICE_ILS_WITH_VERSION", NamedVersions),
    Query(0x1062, "CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION", NamedVersions),
    Query(0x1063, "CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES", Bits(ATOMICS)),
    Query(0x1064, "CL_DEVICE_ATOMIC_FENCE_CAPABILITIES", Bits(ATOMICS)),
    Query(0x1065, "CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT", Bool),
    Query(0x1066, "CL_DEVICE_OPENCL_C_ALL_VERSIONS", NamedVersions),
    Query(0x1067, "CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE", Number),
    Query(0x1068, "CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT", Bool),
    Query(0x1069, "CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT", Bool),
    Query(0x106F, "CL_DEVICE_OPENCL_C_FEATURES", NamedVersions),
    Query(0x1070, "CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES", Bits(ENQUEUE)),
    Query(0x1071, "CL_DEVICE_PIPE_SUPPORT", Bool),
    Query(0x1072, "CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED", Text),
];

/// Device queries that are made only where the extension is listed.
pub const EXTENSIONS: &[(&str, &[Query])] = &[
    (
        "cl_khr_device_uuid",
        &[
            Query(0x106A, "CL_DEVICE_UUID_KHR", Uuid),
            Query(0x106B, "CL_DRIVER_UUID_KHR", Uuid),
            Query(0x106C, "CL_DEVICE_LUID_VALID_KHR", Bool),
            Query(0x106E, "CL_DEVICE_NODE_MASK_KHR", Number),
        ],
    ),
    ("cl_khr_pci_bus_info", &[Query(0x410F, "CL_DEVICE_PCI_BUS_INFO_KHR", PciAddress)]),
    ("cl_khr_spir", &[Query(0x40E0, "CL_DEVICE_SPIR_VERSIONS", Text)]),
    (
        "cl_khr_integer_dot_product",
        &[Query(0x1073, "CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES_KHR", Bits(DOT_PRODUCT))],
    ),
    (
        "cl_ext_float_atomics",
        &[
            Query(0x4231, "CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT", Bits(FLOAT_ATOMICS)),
            Query(0x4232, "CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT", Bits(FLOAT_ATOMICS)),
            Query(0x4233, "CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT", Bits(FLOAT_ATOMICS)),
        ],
    ),
    (
        "cl_nv_device_attribute_query",
        &[
            Query(0x4000, "CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV", Number),
            Query(0x4001, "CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV", Number),
            Query(0x4002, "CL_DEVICE_REGISTERS_PER_BLOCK_NV", Number),
            Query(0x4003, "CL_DEVICE_WARP_SIZE_NV", Number),
            Query(0x4004, "CL_DEVICE_GPU_OVERLAP_NV", Bool),
            Query(0x4005, "CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV", Bool),
            Query(0x4006, "CL_DEVICE_INTEGRATED_MEMORY_NV", Bool),
            Query(0x4007, "CL_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT_NV", Number),
            Query(0x4008, "CL_DEVICE_PCI_BUS_ID_NV", Number),
            Query(0x4009, "CL_DEVICE_PCI_SLOT_ID_NV", Number),
            Query(0x400A, "CL_DEVICE_PCI_DOMAIN_ID_NV", Number),
        ],
    ),
    (
        "cl_amd_device_attribute_query",
        &[
            Query(0x4034, "CL_DEVICE_PCIE_ID_AMD", Number),
            Query(0x4037, "CL_DEVICE_TOPOLOGY_AMD", PciAddress),
            Query(0x4038, "CL_DEVICE_BOARD_NAME_AMD", Text),
            Query(0x4040, "CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD", Number),
            Query(0x4041, "CL_DEVICE_SIMD_WIDTH_AMD", Number),
            Query(0x4043, "CL_DEVICE_WAVEFRONT_WIDTH_AMD", Number),
            Query(0x4044, "CL_DEVICE_GLOBAL_MEM_CHANNELS_AMD", Number),
            Query(0x4047, "CL_DEVICE_LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD", Bytes),
            Query(0x4048, "CL_DEVICE_LOCAL_MEM_BANKS_AMD", Number),
            Query(0x404A, "CL_DEVICE_GFXIP_MAJOR_AMD", Number),
            Query(0x404B, "CL_DEVICE_GFXIP_MINOR_AMD", Number),
        ],
    ),
    (
        "cl_intel_device_attribute_query",
        &[
            Query(0x4250, "CL_DEVICE_IP_VERSION_INTEL", Number),
            Query(0x4251, "CL_DEVICE_ID_INTEL", Number),
            Query(0x4252, "CL_DEVICE_NUM_SLICES_INTEL", Number),
            Query(0x4253, "CL_DEVICE_NUM_SUB_SLICES_PER_SLICE_INTEL", Number),
            Query(0x4254, "CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL", Number),
            Query(0x4255, "CL_DEVICE_NUM_THREADS_PER_EU_INTEL", Number),
        ],
    ),
    ("cl_intel_required_subgroup_size", &[Query(0x4108, "CL_DEVICE_SUB_GROUP_SIZES_INTEL", Sizes)]),
];

const CACHE_TYPES: Names = &[(0, "CL_NONE"), (1, "CL_READ_ONLY_CACHE"), (2, "CL_READ_WRITE_CACHE")];
const LOCAL_TYPES: Names = &[(0, "CL_NONE"), (1, "CL_LOCAL"), (2, "CL_GLOBAL")];
const DEVICE_TYPES: Names = &[
    (1 << 0, "CL_DEVICE_TYPE_DEFAULT"),
    (1 << 1, "CL_DEVICE_TYPE_CPU"),
    (1 << 2, "CL_DEVICE_TYPE_GPU"),
    (1 << 3, "CL_DEVICE_TYPE_ACCELERATOR"),
    (1 << 4, "CL_DEVICE_TYPE_CUSTOM"),
];
const FLOAT_CONFIG: Names = &[
    (1 << 0, "CL_FP_DENORM"),
    (1 << 1, "CL_FP_INF_NAN"),
    (1 << 2, "CL_FP_ROUND_TO_NEAREST"),
    (1 << 3, "CL_FP_ROUND_TO_ZERO"),
    (1 << 4, "CL_FP_ROUND_TO_INF"),
    (1 << 5, "CL_FP_FMA"),
    (1 << 6, "CL_FP_SOFT_FLOAT"),
    (1 << 7, "CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT"),
];
const EXECUTION: Names = &[(1 << 0, "CL_EXEC_KERNEL"), (1 << 1, "CL_EXEC_NATIVE_KERNEL")];
const QUEUE: Names = &[
    (1 << 0, "CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE"),
    (1 << 1, "CL_QUEUE_PROFILING_ENABLE"),
    (1 << 2, "CL_QUEUE_ON_DEVICE"),
    (1 << 3, "CL_QUEUE_ON_DEVICE_DEFAULT"),
];
const AFFINITY: Names = &[
    (1 << 0, "CL_DEVICE_AFFINITY_DOMAIN_NUMA"),
    (1 << 1, "CL_DEVICE_AFFINITY_DOMAIN_L4_CACHE"),
    (1 << 2, "CL_DEVICE_AFFINITY_DOMAIN_L3_CACHE"),
    (1 << 3, "CL_DEVICE_AFFINITY_DOMAIN_L2_CACHE"),
    (1 << 4, "CL_DEVICE_AFFINITY_DOMAIN_L1_CACHE"),
    (1 << 5, "CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE"),
];
const SVM: Names = &[
    (1 << 0, "CL_DEVICE_SVM_COARSE_GRAIN_BUFFER"),
    (1 << 1, "CL_DEVICE_SVM_FINE_GRAIN_BUFFER"),
    (1 << 2, "CL_DEVICE_SVM_FINE_GRAIN_SYSTEM"),
    (1 << 3, "CL_DEVICE_SVM_ATOMICS"),
];
const ATOMICS: Names = &[
    (1 << 0, "CL_DEVICE_ATOMIC_ORDER_RELAXED"),
    (1 << 1, "CL_DEVICE_ATOMIC_ORDER_ACQ_REL"),
    (1 << 2, "CL_DEVICE_ATOMIC_ORDER_SEQ_CST"),
    (1 << 3, "CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM"),
    (1 << 4, "CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP"),
    (1 << 5, "CL_DEVICE_ATOMIC_SCOPE_DEVICE"),
    (1 << 6, "CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES"),
];
const ENQUEUE: Names =
    &[(1 << 0, "CL_DEVICE_QUEUE_SUPPORTED"), (1 << 1, "CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT")];
const DOT_PRODUCT: Names = &[
    (1 << 0, "CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED_KHR"),
    (1 << 1, "CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_KHR"),
];
const FLOAT_ATOMICS: Names = &[
    (1 << 0, "CL_DEVICE_GLOBAL_FP_ATOMIC_LOAD_STORE_EXT"),
    (1 << 1, "CL_DEVICE_GLOBAL_FP_ATOMIC_ADD_EXT"),
    (1 << 2, "CL_DEVICE_GLOBAL_FP_ATOMIC_MIN_MAX_EXT"),
    (1 << 16, "CL_DEVICE_LOCAL_FP_ATOMIC_LOAD_STORE_EXT"),
    (1 << 17, "CL_DEVICE_LOCAL_FP_ATOMIC_ADD_EXT"),
    (1 << 18, "CL_DEVICE_LOCAL_FP_ATOMIC_MIN_MAX_EXT"),
];
