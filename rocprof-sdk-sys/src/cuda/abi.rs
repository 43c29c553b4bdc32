//! The parts of CUPTI's and NVTX's headers that are used. A test checks each against the headers.

use std::ffi::{c_char, c_void};

/// Declares the start of each C struct, as far as it is read. Later versions only append.
macro_rules! structs {
    ($list:ident: $($c_name:literal struct $name:ident { $($field:ident: $type:ty = $c_field:literal,)* })*) => {
        $(
            #[derive(Clone, Copy, Debug, Default)]
            #[repr(C)]
            pub(super) struct $name { $(pub(super) $field: $type,)* }
        )*

        /// Each field's C struct, C name, offset and size.
        #[cfg(test)]
        pub(super) const $list: &[(&str, &str, usize, usize)] = &[$($(
            ($c_name, $c_field, std::mem::offset_of!($name, $field), size_of::<$type>()),
        )*)*];
    };
}

/// As `structs!`, for the parameters of the metrics API, which all begin with the same two fields.
macro_rules! parameter_structs {
    ($($c_name:literal struct $name:ident { $($fields:tt)* })*) => {
        structs! { PARAMETER_FIELDS: $($c_name struct $name {
            size: usize = "structSize", _private: usize = "pPriv", $($fields)*
        })* }
    };
}

macro_rules! constants {
    ($($name:ident = $value:literal as $c_name:literal;)*) => {
        $(pub(super) const $name: u32 = $value;)*

        #[cfg(test)]
        pub(super) const CONSTANTS: &[(&str, u32)] = &[$(($c_name, $name),)*];
    };
}

// An empty C name marks fields that are skipped.
structs! { FIELDS:
    "CUpti_ActivityKernel9" struct KernelRecord {
        kind: u32 = "kind",
        _cache: u16 = "",
        registers: u16 = "registersPerThread",
        _partitions: u64 = "",
        start: u64 = "start",
        end: u64 = "end",
        _completed: u64 = "",
        device: u32 = "deviceId",
        context: u32 = "contextId",
        stream: u32 = "streamId",
        grid_x: u32 = "gridX",
        grid_y: u32 = "gridY",
        grid_z: u32 = "gridZ",
        block_x: u32 = "blockX",
        block_y: u32 = "blockY",
        block_z: u32 = "blockZ",
        static_shared: u32 = "staticSharedMemory",
        dynamic_shared: u32 = "dynamicSharedMemory",
        local: u32 = "localMemoryPerThread",
        _local_total: u32 = "",
        correlation: u32 = "correlationId",
        _grid_id: u64 = "",
        name: *const c_char = "name",
        _launch: [u64; 4] = "",
        node: u64 = "graphNodeId",
        _shared_limit: u32 = "",
        graph: u32 = "graphId",
        _policy: u64 = "",
        channel: u32 = "channelID",
    }
    "CUpti_ActivityMemcpy5" struct CopyRecord {
        kind: u32 = "kind",
        copy_kind: u8 = "copyKind",
        bytes: u64 = "bytes",
        start: u64 = "start",
        end: u64 = "end",
        device: u32 = "deviceId",
        context: u32 = "contextId",
        stream: u32 = "streamId",
        correlation: u32 = "correlationId",
    }
    "CUpti_ActivityMemset4" struct FillRecord {
        kind: u32 = "kind",
        bytes: u64 = "bytes",
        start: u64 = "start",
        end: u64 = "end",
        device: u32 = "deviceId",
        context: u32 = "contextId",
        stream: u32 = "streamId",
        correlation: u32 = "correlationId",
    }
    "CUpti_ActivityMemcpyPtoP4" struct PeerCopyRecord {
        kind: u32 = "kind",
        bytes: u64 = "bytes",
        start: u64 = "start",
        end: u64 = "end",
        device: u32 = "deviceId",
        context: u32 = "contextId",
        stream: u32 = "streamId",
        source: u32 = "srcDeviceId",
        _source_context: u32 = "",
        destination: u32 = "dstDeviceId",
        _destination_context: u32 = "",
        correlation: u32 = "correlationId",
    }
    "CUpti_ActivityGraphTrace2" struct GraphRecord {
        kind: u32 = "kind",
        correlation: u32 = "correlationId",
        start: u64 = "start",
        end: u64 = "end",
        device: u32 = "deviceId",
        graph: u32 = "graphId",
        context: u32 = "contextId",
        stream: u32 = "streamId",
    }
    "CUpti_ActivityName" struct NameRecord {
        kind: u32 = "kind",
        object_kind: u32 = "objectKind",
        device: u32 = "objectId.dcs.deviceId",
        context: u32 = "objectId.dcs.contextId",
        stream: u32 = "objectId.dcs.streamId",
        name: *const c_char = "name",
    }
    "CUpti_CallbackData" struct CallData {
        site: u32 = "callbackSite",
        _name: *const c_char = "",
        parameters: *const c_void = "functionParams",
        result: *const u32 = "functionReturnValue",
        symbol: *const c_char = "symbolName",
        context: usize = "context",
        _context_id: u32 = "",
        user_data: *mut u64 = "correlationData",
        correlation: u32 = "correlationId",
    }
    // The sizes are the grid's three, the block's three, and the bytes of dynamic shared memory.
    "cuLaunchKernel_params" struct LaunchParameters {
        function: usize = "f",
        sizes: [u32; 7] = "",
        stream: *const c_void = "hStream",
    }
    "CUlaunchConfig" struct LaunchConfig {
        sizes: [u32; 7] = "",
        stream: *const c_void = "hStream",
    }
    "cuLaunchKernelEx_params" struct ExtendedLaunch {
        config: *const LaunchConfig = "config",
        function: usize = "f",
    }
    "CUpti_ResourceData" struct ResourceData {
        context: usize = "context",
        _handle: usize = "",
        descriptor: *const c_void = "resourceDescriptor",
    }
    "CUpti_ModuleResourceData" struct ModuleData {
        id: u32 = "moduleId",
        length: usize = "cubinSize",
        cubin: *const u8 = "pCubin",
    }
    "CUpti_GetCubinCrcParams" struct CrcParameters {
        size: usize = "size",
        length: usize = "cubinSize",
        cubin: *const u8 = "cubin",
        crc: u64 = "cubinCrc",
    }
    "CUpti_PCSamplingConfigurationInfo" struct SamplingAttribute {
        kind: u32 = "attributeType",
        _status: u32 = "",
        value: [usize; 3] = "attributeData",
    }
    "CUpti_PCSamplingPCData" struct PcData {
        size: usize = "size",
        cubin_crc: u64 = "cubinCrc",
        offset: u64 = "pcOffset",
        _function_index: u64 = "",
        function: *const c_char = "functionName",
        stall_count: usize = "stallReasonCount",
        stalls: *mut [u32; 2] = "stallReason",
        correlation: u32 = "correlationId",
    }
    "CUpti_PCSamplingData" struct SamplingData {
        size: usize = "size",
        capacity: usize = "collectNumPcs",
        _total_samples: u64 = "",
        dropped_samples: u64 = "droppedSamples",
        count: usize = "totalNumPcs",
        remaining: usize = "remainingNumPcs",
        _range: u64 = "",
        instructions: *mut PcData = "pPcData",
        _other_kernels_samples: u64 = "",
        is_hardware_buffer_full: u8 = "hardwareBufferFull",
    }
    "CUpti_GraphData" struct GraphData {
        _graphs: [usize; 2] = "",
        node: *const c_void = "node",
        original_node: *const c_void = "originalNode",
    }
    "CUpti_NvtxData" struct NvtxData {
        _name: *const c_char = "",
        parameters: *const usize = "functionParams",
        result: *const u64 = "functionReturnValue",
    }
    "nvtxEventAttributes_t" struct EventAttributes {
        _version: u16 = "",
        size: u16 = "size",
        _looks: [u32; 5] = "",
        _payload: u64 = "",
        message_type: u32 = "messageType",
        message: *const c_void = "message",
    }
    "NvtxExportTableCallbacks" struct ExportTable {
        size: usize = "struct_size",
        module_table: Option<unsafe extern "C" fn(u32, *mut *const *mut usize, *mut u32) -> i32>
            = "GetModuleFunctionTable",
    }
}

parameter_structs! {
    "CUpti_Profiler_Initialize_Params" struct Initialize {}
    "CUpti_Device_GetChipName_Params" struct ChipName {
        device: usize = "deviceIndex",
        name: *const c_char = "pChipName",
    }
    "CUpti_Profiler_Host_Initialize_Params" struct HostInitialize {
        _kind: u32 = "profilerType",
        chip: *const c_char = "pChipName",
        _available: usize = "pCounterAvailabilityImage",
        host: usize = "pHostObject",
    }
    "CUpti_Profiler_Host_Deinitialize_Params" struct HostDeinitialize {
        host: usize = "pHostObject",
    }
    "CUpti_Profiler_Host_GetBaseMetrics_Params" struct BaseMetrics {
        host: usize = "pHostObject",
        kind: u32 = "metricType",
        names: *const *const c_char = "ppMetricNames",
        count: usize = "numMetrics",
    }
    "CUpti_Profiler_Host_GetSubMetrics_Params" struct SubMetrics {
        host: usize = "pHostObject",
        kind: u32 = "metricType",
        name: *const c_char = "pMetricName",
        count: usize = "numOfSubmetrics",
        names: *const *const c_char = "ppSubMetrics",
    }
    "CUpti_Profiler_Host_GetMetricProperties_Params" struct MetricProperties {
        host: usize = "pHostObject",
        name: *const c_char = "pMetricName",
        description: *const c_char = "pDescription",
        unit: *const c_char = "pHwUnit",
        _dimension: *const c_char = "pDimUnit",
        kind: u32 = "metricType",
    }
    "CUpti_Profiler_Host_ConfigAddMetrics_Params" struct AddMetrics {
        host: usize = "pHostObject",
        names: *const *const c_char = "ppMetricNames",
        count: usize = "numMetrics",
    }
    "CUpti_Profiler_Host_GetConfigImageSize_Params" struct ImageSize {
        host: usize = "pHostObject",
        len: usize = "configImageSize",
    }
    "CUpti_Profiler_Host_GetConfigImage_Params" struct Image {
        host: usize = "pHostObject",
        len: usize = "configImageSize",
        image: *mut u8 = "pConfigImage",
    }
    "CUpti_Profiler_Host_GetNumOfPasses_Params" struct Passes {
        len: usize = "configImageSize",
        image: *mut u8 = "pConfigImage",
        passes: usize = "numOfPasses",
    }
    "CUpti_Profiler_Host_EvaluateToGpuValues_Params" struct Evaluate {
        host: usize = "pHostObject",
        data: *const u8 = "pCounterDataImage",
        len: usize = "counterDataImageSize",
        _range: usize = "rangeIndex",
        names: *const *const c_char = "ppMetricNames",
        count: usize = "numMetrics",
        values: *mut f64 = "pMetricValues",
    }
    "CUpti_RangeProfiler_Enable_Params" struct Enable {
        context: usize = "ctx",
        object: usize = "pRangeProfilerObject",
    }
    "CUpti_RangeProfiler_Disable_Params" struct Disable {
        object: usize = "pRangeProfilerObject",
    }
    "CUpti_RangeProfiler_Start_Params" struct Start {
        object: usize = "pRangeProfilerObject",
    }
    "CUpti_RangeProfiler_Stop_Params" struct Stop {
        object: usize = "pRangeProfilerObject",
        _pass: usize = "passIndex",
        _level: usize = "targetNestingLevel",
        is_complete: u8 = "isAllPassSubmitted",
    }
    "CUpti_RangeProfiler_PushRange_Params" struct PushRange {
        object: usize = "pRangeProfilerObject",
        name: *const c_char = "pRangeName",
    }
    "CUpti_RangeProfiler_PopRange_Params" struct PopRange {
        object: usize = "pRangeProfilerObject",
    }
    "CUpti_RangeProfiler_DecodeData_Params" struct Decode {
        object: usize = "pRangeProfilerObject",
        dropped: usize = "numOfRangeDropped",
    }
    "CUpti_RangeProfiler_GetCounterDataSize_Params" struct DataSize {
        object: usize = "pRangeProfilerObject",
        names: *const *const c_char = "pMetricNames",
        count: usize = "numMetrics",
        ranges: usize = "maxNumOfRanges",
        nodes: u32 = "maxNumRangeTreeNodes",
        len: usize = "counterDataSize",
    }
    "CUpti_RangeProfiler_CounterDataImage_Initialize_Params" struct DataInitialize {
        object: usize = "pRangeProfilerObject",
        len: usize = "counterDataSize",
        data: *mut u8 = "pCounterData",
    }
    "CUpti_RangeProfiler_GetCounterDataInfo_Params" struct DataInfo {
        data: *const u8 = "pCounterDataImage",
        len: usize = "counterDataImageSize",
        ranges: usize = "numTotalRanges",
    }
    "CUpti_RangeProfiler_SetConfig_Params" struct SetConfig {
        object: usize = "pRangeProfilerObject",
        image_len: usize = "configSize",
        image: *const u8 = "pConfig",
        len: usize = "counterDataImageSize",
        data: *mut u8 = "pCounterDataImage",
        range: u32 = "range",
        replay: u32 = "replayMode",
        ranges: usize = "maxRangesPerPass",
        levels: u16 = "numNestingLevels",
        first_level: u16 = "minNestingLevel",
        _pass: usize = "passIndex",
        target_level: u16 = "targetNestingLevel",
    }
}

constants! {
    FLUSH_FORCED = 1 as "CUPTI_ACTIVITY_FLAG_FLUSH_FORCED";

    COPY = 1 as "CUPTI_ACTIVITY_KIND_MEMCPY";
    FILL = 2 as "CUPTI_ACTIVITY_KIND_MEMSET";
    KERNEL = 10 as "CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL";
    SERIAL_KERNEL = 3 as "CUPTI_ACTIVITY_KIND_KERNEL";
    METRIC_COUNTER = 0 as "CUPTI_METRIC_TYPE_COUNTER";
    METRIC_RATIO = 1 as "CUPTI_METRIC_TYPE_RATIO";
    METRIC_THROUGHPUT = 2 as "CUPTI_METRIC_TYPE_THROUGHPUT";
    AUTO_RANGE = 1 as "CUPTI_AutoRange";
    USER_RANGE = 2 as "CUPTI_UserRange";
    KERNEL_REPLAY = 2 as "CUPTI_KernelReplay";
    USER_REPLAY = 3 as "CUPTI_UserReplay";
    NAME = 11 as "CUPTI_ACTIVITY_KIND_NAME";
    PEER_COPY = 22 as "CUPTI_ACTIVITY_KIND_MEMCPY2";
    GRAPH = 51 as "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";
    STREAM_OBJECT = 5 as "CUPTI_ACTIVITY_OBJECT_STREAM";
    HOST_TO_DEVICE = 1 as "CUPTI_ACTIVITY_MEMCPY_KIND_HTOD";
    DEVICE_TO_HOST = 2 as "CUPTI_ACTIVITY_MEMCPY_KIND_DTOH";
    HOST_TO_ARRAY = 3 as "CUPTI_ACTIVITY_MEMCPY_KIND_HTOA";
    ARRAY_TO_HOST = 4 as "CUPTI_ACTIVITY_MEMCPY_KIND_ATOH";
    HOST_TO_HOST = 9 as "CUPTI_ACTIVITY_MEMCPY_KIND_HTOH";

    DRIVER_API = 1 as "CUPTI_CB_DOMAIN_DRIVER_API";
    RUNTIME_API = 2 as "CUPTI_CB_DOMAIN_RUNTIME_API";
    RESOURCE = 3 as "CUPTI_CB_DOMAIN_RESOURCE";
    NVTX = 5 as "CUPTI_CB_DOMAIN_NVTX";
    API_EXIT = 1 as "CUPTI_API_EXIT";
    CONTEXT_DESTROYING = 2 as "CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING";
    MODULE_LOADED = 6 as "CUPTI_CBID_RESOURCE_MODULE_LOADED";
    MODULE_UNLOADING = 7 as "CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING";
    MODULE_PROFILED = 8 as "CUPTI_CBID_RESOURCE_MODULE_PROFILED";
    NODE_CREATED = 13 as "CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED";
    NODE_CLONED = 20 as "CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED";

    SAMPLING_PERIOD = 1 as "CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD";
    STALL_REASONS = 2 as "CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON";
    COLLECTION_MODE = 5 as "CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE";
    SAMPLING_BUFFER = 8 as "CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER";
    SERIALIZED = 2 as "CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED";

    MARK_A = 1 as "CUPTI_CBID_NVTX_nvtxMarkA";
    MARK_W = 2 as "CUPTI_CBID_NVTX_nvtxMarkW";
    MARK_EX = 3 as "CUPTI_CBID_NVTX_nvtxMarkEx";
    START_A = 4 as "CUPTI_CBID_NVTX_nvtxRangeStartA";
    START_W = 5 as "CUPTI_CBID_NVTX_nvtxRangeStartW";
    START_EX = 6 as "CUPTI_CBID_NVTX_nvtxRangeStartEx";
    END = 7 as "CUPTI_CBID_NVTX_nvtxRangeEnd";
    PUSH_A = 8 as "CUPTI_CBID_NVTX_nvtxRangePushA";
    PUSH_W = 9 as "CUPTI_CBID_NVTX_nvtxRangePushW";
    PUSH_EX = 10 as "CUPTI_CBID_NVTX_nvtxRangePushEx";
    POP = 11 as "CUPTI_CBID_NVTX_nvtxRangePop";
    NAME_THREAD_A = 14 as "CUPTI_CBID_NVTX_nvtxNameOsThreadA";
    DOMAIN_MARK = 30 as "CUPTI_CBID_NVTX_nvtxDomainMarkEx";
    DOMAIN_START = 31 as "CUPTI_CBID_NVTX_nvtxDomainRangeStartEx";
    DOMAIN_END = 32 as "CUPTI_CBID_NVTX_nvtxDomainRangeEnd";
    DOMAIN_PUSH = 33 as "CUPTI_CBID_NVTX_nvtxDomainRangePushEx";
    DOMAIN_POP = 34 as "CUPTI_CBID_NVTX_nvtxDomainRangePop";
    ASCII_MESSAGE = 1 as "NVTX_MESSAGE_TYPE_ASCII";
    WIDE_MESSAGE = 2 as "NVTX_MESSAGE_TYPE_UNICODE";
    REGISTERED_MESSAGE = 3 as "NVTX_MESSAGE_TYPE_REGISTERED";

    CALLBACKS_TABLE = 1 as "NVTX_ETID_CALLBACKS";
    CORE = 1 as "NVTX_CB_MODULE_CORE";
    CUDA = 2 as "NVTX_CB_MODULE_CUDA";
    CUDART = 4 as "NVTX_CB_MODULE_CUDART";
    CORE2 = 5 as "NVTX_CB_MODULE_CORE2";
    NAME_CU_STREAM_A_SLOT = 5 as "NVTX_CBID_CUDA_NameCuStreamA";
    NAME_CU_STREAM_W_SLOT = 6 as "NVTX_CBID_CUDA_NameCuStreamW";
    NAME_CUDA_STREAM_A_SLOT = 3 as "NVTX_CBID_CUDART_NameCudaStreamA";
    NAME_CUDA_STREAM_W_SLOT = 4 as "NVTX_CBID_CUDART_NameCudaStreamW";
    MARK_EX_SLOT = 1 as "NVTX_CBID_CORE_MarkEx";
    MARK_A_SLOT = 2 as "NVTX_CBID_CORE_MarkA";
    MARK_W_SLOT = 3 as "NVTX_CBID_CORE_MarkW";
    START_EX_SLOT = 4 as "NVTX_CBID_CORE_RangeStartEx";
    START_A_SLOT = 5 as "NVTX_CBID_CORE_RangeStartA";
    START_W_SLOT = 6 as "NVTX_CBID_CORE_RangeStartW";
    END_SLOT = 7 as "NVTX_CBID_CORE_RangeEnd";
    PUSH_EX_SLOT = 8 as "NVTX_CBID_CORE_RangePushEx";
    PUSH_A_SLOT = 9 as "NVTX_CBID_CORE_RangePushA";
    PUSH_W_SLOT = 10 as "NVTX_CBID_CORE_RangePushW";
    POP_SLOT = 11 as "NVTX_CBID_CORE_RangePop";
    NAME_THREAD_A_SLOT = 14 as "NVTX_CBID_CORE_NameOsThreadA";
    DOMAIN_MARK_SLOT = 1 as "NVTX_CBID_CORE2_DomainMarkEx";
    DOMAIN_START_SLOT = 2 as "NVTX_CBID_CORE2_DomainRangeStartEx";
    DOMAIN_END_SLOT = 3 as "NVTX_CBID_CORE2_DomainRangeEnd";
    DOMAIN_PUSH_SLOT = 4 as "NVTX_CBID_CORE2_DomainRangePushEx";
    DOMAIN_POP_SLOT = 5 as "NVTX_CBID_CORE2_DomainRangePop";
    REGISTER_A_SLOT = 10 as "NVTX_CBID_CORE2_DomainRegisterStringA";
    REGISTER_W_SLOT = 11 as "NVTX_CBID_CORE2_DomainRegisterStringW";
    DOMAIN_CREATE_A_SLOT = 12 as "NVTX_CBID_CORE2_DomainCreateA";
    DOMAIN_CREATE_W_SLOT = 13 as "NVTX_CBID_CORE2_DomainCreateW";

    FUNCTION_SHARED_BYTES = 1 as "CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES";
    FUNCTION_LOCAL_BYTES = 3 as "CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES";
    FUNCTION_REGISTERS = 4 as "CU_FUNC_ATTRIBUTE_NUM_REGS";

    COMPUTE_MAJOR = 75 as "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR";
    COMPUTE_MINOR = 76 as "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR";
    MAX_BLOCK_THREADS = 1 as "CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK";
    WARP_SIZE = 10 as "CU_DEVICE_ATTRIBUTE_WARP_SIZE";
    CLOCK_KHZ = 13 as "CU_DEVICE_ATTRIBUTE_CLOCK_RATE";
    MULTIPROCESSORS = 16 as "CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT";
    MEMORY_CLOCK_KHZ = 36 as "CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE";
    MEMORY_BUS_BITS = 37 as "CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH";
    L2_BYTES = 38 as "CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE";
    MAX_MULTIPROCESSOR_THREADS = 39 as "CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR";
    MULTIPROCESSOR_SHARED_BYTES = 81 as "CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR";
    MULTIPROCESSOR_REGISTERS = 82 as "CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR";
}

/// `NVTX_NO_PUSH_POP_TRACKING`.
pub(super) const DEPTH_UNKNOWN: i64 = -2;
