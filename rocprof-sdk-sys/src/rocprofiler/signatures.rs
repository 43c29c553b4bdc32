//! The types of the SDK's functions and callbacks.

use std::ffi::{c_char, c_int, c_void};

use super::abi::{
    ConfigureResult, CountedDispatch, CounterValue, Dimension, RecordHeader, RecordV0, RecordV1,
    Text,
};

pub(super) type Status = c_int;
pub(super) type Data = *mut c_void;
/// A function whose type depends on the version, or that is never called.
pub(super) type Opaque = *const c_void;

/// Receives the id of a list's owner, and the list.
type Gather<T> = unsafe extern "C" fn(u64, *const T, usize, Data) -> Status;

signatures! {
    "rocprofiler_iterate_agent_supported_counters" ListCounters
        = fn(u64, Gather<u64>, Data) -> Status;
    "rocprofiler_query_counter_info" DescribeCounter = fn(u64, c_int, Data) -> Status;
    "rocprofiler_iterate_counter_dimensions" ListDimensions =
        fn(u64, Gather<Dimension<'static>>, Data) -> Status;
    "rocprofiler_create_counter_config" CreateConfig
        = fn(u64, *const u64, usize, *mut u64) -> Status;
    "rocprofiler_destroy_counter_config" DestroyConfig = fn(u64) -> Status;
    "rocprofiler_query_record_counter_id" CounterOfValue = fn(u64, *mut u64) -> Status;
    "rocprofiler_query_record_dimension_position" PositionOfValue
        = fn(u64, u64, *mut usize) -> Status;
    "rocprofiler_dispatch_counting_service_cb_t" ChooseConfig
        = fn(CountedDispatch, *mut u64, Data, Data);
    "rocprofiler_dispatch_counting_record_cb_t" TakeValues =
        fn(CountedDispatch, *const CounterValue, usize, u64, Data);
    "rocprofiler_configure_callback_dispatch_counting_service" CountDispatches =
        fn(u64, ChooseConfig, Data, TakeValues, Data) -> Status;
    "rocprofiler_device_counting_agent_cb_t" SetConfig = fn(u64, u64) -> Status;
    "rocprofiler_device_counting_service_cb_t" OnDeviceStart = fn(u64, u64, SetConfig, Data);
    "rocprofiler_configure_device_counting_service" CountDevice =
        fn(u64, u64, u64, OnDeviceStart, Data) -> Status;
    "rocprofiler_sample_device_counting_service" SampleDevice =
        fn(u64, u64, c_int, *mut CounterValue, *mut usize) -> Status;
    "rocprofiler_configure_func_t" Configure
        = fn(u32, *const c_char, u32, Data) -> *const ConfigureResult;
    "rocprofiler_tool_initialize_t" Initialize = fn(Opaque, Data) -> c_int;
    "rocprofiler_tool_finalize_t" Finalize = fn(Data);
    "rocprofiler_query_available_agents_cb_t" OnAgents
        = fn(c_int, *const *const c_void, usize, Data) -> Status;
    "rocprofiler_callback_tracing_kind_cb_t" OnKind = fn(c_int, Data) -> c_int;
    "rocprofiler_callback_tracing_kind_operation_cb_t" OnOperation
        = fn(c_int, c_int, Data) -> c_int;
    "rocprofiler_callback_tracing_operation_args_cb_t" OnArgument = fn(
        c_int, c_int, u32, Opaque, i32, *const c_char, Text<'static>, Text<'static>, i32, Data
    ) -> c_int;
    "rocprofiler_callback_tracing_cb_t" OnRecordV0 = fn(RecordV0, *mut u64, Data);
    "rocprofiler_callback_tracing_cb_t" OnRecordV1 = fn(RecordV1, *mut u64, Data);
    "rocprofiler_intercept_library_cb_t" OnTable = fn(c_int, u64, u64, *const Data, u64, Data);
    "rocprofiler_buffer_tracing_cb_t" OnRecords
        = fn(u64, u64, *const *const RecordHeader, usize, Data, u64);

    "rocprofiler_get_version" GetVersion = fn(*mut u32, *mut u32, *mut u32) -> Status;
    "rocprofiler_get_status_name" GetStatusName = fn(Status) -> Text<'static>;
    "rocprofiler_is_initialized" IsInitialized = fn(*mut c_int) -> Status;
    "rocprofiler_force_configure" ForceConfigure = fn(Configure) -> Status;
    "rocprofiler_query_available_agents" QueryAgents = fn(c_int, OnAgents, usize, Data) -> Status;
    "rocprofiler_iterate_callback_tracing_kinds" IterateKinds = fn(OnKind, Data) -> Status;
    "rocprofiler_iterate_callback_tracing_kind_operations" IterateOperations
        = fn(c_int, OnOperation, Data) -> Status;
    "rocprofiler_query_callback_tracing_kind_name" QueryKindName
        = fn(c_int, *mut Text<'static>, *mut u64) -> Status;
    "rocprofiler_query_callback_tracing_kind_operation_name" QueryOperationName
        = fn(c_int, c_int, *mut Text<'static>, *mut u64) -> Status;
    "rocprofiler_iterate_callback_tracing_kind_operation_args" IterateArgumentsV0
        = fn(RecordV0, OnArgument, i32, Data) -> Status;
    "rocprofiler_iterate_callback_tracing_kind_operation_args" IterateArgumentsV1
        = fn(RecordV1, OnArgument, i32, Data) -> Status;
    "rocprofiler_create_context" CreateContext = fn(*mut u64) -> Status;
    "rocprofiler_start_context" StartContext = fn(u64) -> Status;
    "rocprofiler_stop_context" StopContext = fn(u64) -> Status;
    "rocprofiler_configure_callback_tracing_service" ConfigureCallbacks
        = fn(u64, c_int, *const c_int, usize, Opaque, Data) -> Status;
    "rocprofiler_create_buffer" CreateBuffer
        = fn(u64, usize, usize, c_int, OnRecords, Data, *mut u64) -> Status;
    "rocprofiler_flush_buffer" FlushBuffer = fn(u64) -> Status;
    "rocprofiler_configure_buffer_tracing_service" ConfigureBuffered
        = fn(u64, c_int, *const c_int, usize, u64) -> Status;
    "rocprofiler_at_intercept_table_registration" WatchTables = fn(OnTable, c_int, Data) -> Status;
}
