//! The SDK's declarations.
//!
//! A struct that begins with `size` is declared as its longest version. A shorter one is read up to
//! its size, and the rest is zero. Kinds have no constants: they are found by name.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::ptr;

pub(super) use super::signatures::*;

/// A C string that is valid for the length of a callback.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct Text<'a>(*const c_char, PhantomData<&'a CStr>);

// SAFETY: it is a `&CStr` or null.
unsafe impl Send for Text<'_> {}

impl<'a> Text<'a> {
    /// The text, which is empty if the pointer is null.
    pub fn get(self) -> Cow<'a, str> {
        if self.0.is_null() {
            return Cow::default();
        }
        // SAFETY: a `Text` that is not null comes only from C, and lives no longer than the call.
        unsafe { CStr::from_ptr(self.0) }.to_string_lossy()
    }
}

/// A [`DispatchInfo`] at its full size.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct PaddedInfo(pub(super) DispatchInfo, [u64; 7]);

impl Field for PaddedInfo {}

pub(super) trait Field {
    fn number(&self) -> Option<u64> {
        None
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn number(&self) -> Option<u64> {
                Some(*self as u64)
            }
        }
    )*};
}

numbers!(u8, u16, u32, u64, i32, i64);
impl<T, const N: usize> Field for [T; N] {}
impl Field for f64 {}
impl<T> Field for *const T {}
impl<T> Field for Option<T> {}
impl Field for Text<'_> {}
impl Field for DispatchInfo {}

/// Copies a struct that begins with its own size.
///
/// # Safety
///
/// `source` must be readable for that size, and be some version of `T`, for which zero is valid.
pub(super) unsafe fn read_sized<T: Default>(source: *const c_void) -> T {
    let mut value = T::default();
    // SAFETY: the caller's promise. Neither struct's end is passed.
    unsafe {
        let size = source.cast::<usize>().read().min(size_of::<T>());
        ptr::copy_nonoverlapping(source.cast::<u8>(), (&raw mut value).cast(), size);
    }
    value
}

structs! {
    /// A tool's identity, before 1.0.
    "rocprofiler_client_id_t" pub(super) struct ClientV0 {
        name: *const c_char,
        handle: u32,
    }

    /// A tool's identity, from 1.0.
    "rocprofiler_client_id_t" pub(super) struct ClientV1 {
        size: u64,
        name: *const c_char,
        handle: u32,
    }

    /// What a tool's configure function returns.
    "rocprofiler_tool_configure_result_t" pub(super) struct ConfigureResult {
        size: u64,
        initialize: Option<Initialize>,
        finalize: Option<Finalize>,
        tool_data: *const c_void,
    }

    /// What every callback is given, by value, before 1.0.
    "rocprofiler_callback_tracing_record_t" pub(super) struct RecordV0 {
        context_id: u64,
        thread_id: u64,
        correlation_id: [u64; 2],
        kind: i32,
        operation: i32,
        phase: i32,
        payload: *const c_void,
    }

    /// What every callback is given, by value, from 1.0.
    "rocprofiler_callback_tracing_record_t" pub(super) struct RecordV1 {
        context_id: u64,
        thread_id: u64,
        correlation_id: [u64; 3],
        kind: i32,
        operation: i32,
        phase: i32,
        payload: *const c_void,
    }

    /// A CPU or GPU. Only the first word of `uuid` is declared: the second is always zero.
    "rocprofiler_agent_v0_t" pub struct Agent<'a> {
        size: u64,
        id: u64,
        r#type: i32,
        cpu_cores_count: u32,
        simd_count: u32,
        mem_banks_count: u32,
        caches_count: u32,
        io_links_count: u32,
        cpu_core_id_base: u32,
        simd_id_base: u32,
        max_waves_per_simd: u32,
        lds_size_in_kb: u32,
        gds_size_in_kb: u32,
        num_gws: u32,
        wave_front_size: u32,
        num_xcc: u32,
        cu_count: u32,
        array_count: u32,
        num_shader_banks: u32,
        simd_arrays_per_engine: u32,
        cu_per_simd_array: u32,
        simd_per_cu: u32,
        max_slots_scratch_cu: u32,
        gfx_target_version: u32,
        vendor_id: u16,
        device_id: u16,
        location_id: u32,
        domain: u32,
        drm_render_minor: u32,
        num_sdma_engines: u32,
        num_sdma_xgmi_engines: u32,
        num_sdma_queues_per_engine: u32,
        num_cp_queues: u32,
        max_engine_clk_ccompute: u32,
        max_engine_clk_fcompute: u32,
        sdma_fw_version: u32,
        fw_version: u32,
        capability: u32,
        cu_per_engine: u32,
        max_waves_per_cu: u32,
        family_id: u32,
        workgroup_max_size: u32,
        grid_max_size: u32,
        local_mem_size: u64,
        hive_id: u64,
        gpu_id: u64,
        workgroup_max_dim: [u32; 3],
        grid_max_dim: [u32; 3],
        mem_banks: *const c_void,
        caches: *const c_void,
        io_links: *const c_void,
        name: Text<'a>,
        vendor_name: Text<'a>,
        product_name: Text<'a>,
        model_name: Text<'a>,
        node_id: u32,
        logical_node_id: i32,
        logical_node_type_id: i32,
        runtime_visibility: u32,
        uuid: u64,
    }

    /// A code object, as it is loaded or unloaded.
    "rocprofiler_callback_tracing_code_object_load_data_t" pub struct CodeObject<'a> {
        size: u64,
        code_object_id: u64,
        rocp_agent: u64,
        hsa_agent: u64,
        uri: Text<'a>,
        load_base: u64,
        load_size: u64,
        load_delta: i64,
        storage_type: i32,
        memory_base: u64,
        memory_size: u64,
    }

    /// A kernel of a code object.
    "rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t"
    pub struct KernelSymbol<'a> {
        size: u64,
        kernel_id: u64,
        code_object_id: u64,
        kernel_name: Text<'a>,
        kernel_object: u64,
        kernarg_segment_size: u32,
        kernarg_segment_alignment: u32,
        group_segment_size: u32,
        private_segment_size: u32,
        sgpr_count: u32,
        arch_vgpr_count: u32,
        accum_vgpr_count: u32,
        kernel_code_entry_byte_offset: i64,
        kernel_address: u64,
    }

    /// The host's stub for a kernel, from 0.6.
    "rocprofiler_callback_tracing_code_object_host_kernel_symbol_register_data_t"
    pub struct HostFunction<'a> {
        size: u64,
        host_function_id: u64,
        kernel_id: u64,
        code_object_id: u64,
        host_function: u64,
        modules: u64,
        device_function: Text<'a>,
    }

    /// What was dispatched, and where.
    "rocprofiler_kernel_dispatch_info_t" pub struct DispatchInfo {
        size: u64,
        agent_id: u64,
        queue_id: u64,
        kernel_id: u64,
        dispatch_id: u64,
        private_segment_size: u32,
        group_segment_size: u32,
        workgroup_size: [u32; 3],
        grid_size: [u32; 3],
    }

    /// A dispatch. It has times only once it is complete.
    "rocprofiler_callback_tracing_kernel_dispatch_data_t" pub struct Dispatch {
        size: u64,
        start_timestamp: u64,
        end_timestamp: u64,
        dispatch_info: DispatchInfo,
    }

    /// A dispatch that may be counted, from 0.5. It is passed by value.
    "rocprofiler_dispatch_counting_service_data_t" pub(super) struct CountedDispatch {
        size: u64,
        correlation_id: [u64; 2],
        start_timestamp: u64,
        end_timestamp: u64,
        dispatch_info: PaddedInfo,
    }

    /// The value of one instance of a counter, from 0.5.
    "rocprofiler_counter_record_t" pub struct CounterValue {
        id: u64,
        counter_value: f64,
        dispatch_id: u64,
        user_data: u64,
        agent_id: u64,
    }

    /// A counter. `is_constant` is the lowest bit of its byte.
    "rocprofiler_counter_info_v0_t" pub(super) struct CounterV0<'a> {
        id: u64,
        name: Text<'a>,
        description: Text<'a>,
        block: Text<'a>,
        expression: Text<'a>,
        is_constant: u8,
    }

    /// An axis of a counter's instances.
    "rocprofiler_counter_record_dimension_info_t" pub(super) struct Dimension<'a> {
        name: Text<'a>,
        instance_size: u64,
        id: u64,
    }

    /// A copy. It has addresses from 1.0.
    "rocprofiler_callback_tracing_memory_copy_data_t" pub struct MemoryCopy {
        size: u64,
        start_timestamp: u64,
        end_timestamp: u64,
        dst_agent_id: u64,
        src_agent_id: u64,
        bytes: u64,
        dst_address: u64,
        src_address: u64,
    }

    /// Memory being allocated or freed, from 0.6.
    "rocprofiler_callback_tracing_memory_allocation_data_t" pub struct Allocation {
        size: u64,
        start_timestamp: u64,
        end_timestamp: u64,
        agent_id: u64,
        address: u64,
        allocation_size: u64,
    }

    /// A change to a queue's scratch memory.
    "rocprofiler_callback_tracing_scratch_memory_data_t" pub struct Scratch {
        size: u64,
        agent_id: u64,
        queue_id: u64,
        flags: i32,
        args_kind: i32,
        args: [u64; 3],
    }

    /// A runtime that has started, from 0.6.
    "rocprofiler_callback_tracing_runtime_initialization_data_t" pub struct RuntimeStart {
        size: u64,
        version: u64,
        instance: u64,
    }

    /// The header of a record in a buffer.
    "rocprofiler_record_header_t" pub(super) struct RecordHeader {
        category: u32,
        kind: u32,
        payload: *const c_void,
    }
}

impl KernelSymbol<'_> {
    /// A copy that outlives the callback.
    pub fn without_name(&self) -> KernelSymbol<'static> {
        // SAFETY: the types differ only in the name's lifetime, and the name is null.
        unsafe {
            std::mem::transmute(KernelSymbol {
                kernel_name: Text::default(),
                ..*self
            })
        }
    }
}

impl Scratch {
    /// The size, which only the end of an allocation has.
    pub fn bytes(&self) -> Option<u64> {
        const HSA_AMD_TOOL_EVENT_SCRATCH_ALLOC_END: i32 = 2;
        (self.args_kind == HSA_AMD_TOOL_EVENT_SCRATCH_ALLOC_END).then_some(self.args[1])
    }
}

/// The size of the oldest agent record. The SDK rejects a size larger than its own.
pub(super) const SHORTEST_AGENT: usize = 296;

constants! {
    pub(super) COUNTER_VERSION = 1 as "ROCPROFILER_COUNTER_INFO_VERSION_0";
    pub AGENT_CPU = 1 as "ROCPROFILER_AGENT_TYPE_CPU";
    pub AGENT_GPU = 2 as "ROCPROFILER_AGENT_TYPE_GPU";
    pub DISPATCH_ENQUEUE = 1 as "ROCPROFILER_KERNEL_DISPATCH_ENQUEUE";
    pub DISPATCH_COMPLETE = 2 as "ROCPROFILER_KERNEL_DISPATCH_COMPLETE";
    pub(super) SUCCESS = 0 as "ROCPROFILER_STATUS_SUCCESS";
    pub(super) LOSSLESS = 2 as "ROCPROFILER_BUFFER_POLICY_LOSSLESS";
    pub(super) AGENT_VERSION = 1 as "ROCPROFILER_AGENT_INFO_VERSION_0";
    pub(super) PHASE_ENTER = 1 as "ROCPROFILER_CALLBACK_PHASE_ENTER";
    pub(super) PHASE_EXIT = 2 as "ROCPROFILER_CALLBACK_PHASE_EXIT";
    pub(super) CODE_OBJECT = 1 as "ROCPROFILER_CODE_OBJECT_LOAD";
    pub(super) KERNEL_SYMBOL = 2 as "ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER";
    pub(super) HOST_FUNCTION = 3 as "ROCPROFILER_CODE_OBJECT_HOST_KERNEL_SYMBOL_REGISTER";
    pub(super) HSA_TABLE = 1 as "ROCPROFILER_HSA_TABLE";
    pub(super) HIP_TABLE = 2 as "ROCPROFILER_HIP_RUNTIME_TABLE";
    pub(super) ROCTX_CORE_TABLE = 8 as "ROCPROFILER_MARKER_CORE_TABLE";
    pub(super) ROCTX_CONTROL_TABLE = 16 as "ROCPROFILER_MARKER_CONTROL_TABLE";
    pub(super) ROCTX_NAME_TABLE = 32 as "ROCPROFILER_MARKER_NAME_TABLE";
}
