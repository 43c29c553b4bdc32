//! Thread trace, from SDK 1.0.

use std::ffi::{CStr, c_char, c_int};
use std::{ptr, slice};

use super::abi::{self, Data, Status};
use super::counters::gather;
use super::sdk::call;
use super::{Context, Payload, Phase, Record, Setup};
use crate::{Error, guard};

/// A tool's callbacks for thread trace.
pub trait TraceHooks {
    /// Whether to trace the dispatch of this id, which is being enqueued.
    fn should_trace(dispatch: u64) -> bool;

    /// Receives one shader engine's trace of a dispatch. The dispatch is 0 for a device-wide trace.
    fn on_data(agent: u64, dispatch: u64, engine: u32, bytes: &[u8]);
}

/// How one agent is to trace.
#[derive(Clone, Copy, Debug)]
#[allow(
    missing_docs,
    reason = "`rocprofiler_thread_trace_parameter_type_t` describes them"
)]
pub struct TraceParameters<'a> {
    pub target_cu: u64,
    pub shader_engine_mask: u64,
    pub buffer_size: u64,
    pub simd_select: u64,
    pub counter_period: u64,
    /// The counters' names.
    pub counters: &'a [String],
    /// Whether it traces while its context runs, rather than single dispatches.
    pub is_device_wide: bool,
}

/// `rocprofiler_thread_trace_parameter_t`.
#[repr(C)]
struct Parameter {
    kind: c_int,
    value: u64,
    simd_mask: u64,
}

/// The beginning of `rocprofiler_thread_trace_shader_data_t`, which is passed on the stack.
#[repr(C)]
struct ShaderData {
    _size: u64,
    data: *const u8,
    data_size: usize,
    shader_engine_id: i64,
    _chunk: [u64; 2],
    agent: u64,
    _flags: u64,
}

/// `rocprofiler_async_correlation_id_t`.
#[repr(C)]
struct Correlation([u64; 2]);

type OnDispatch = unsafe extern "C" fn(u64, u64, Correlation, u64, u64, Data, *mut u64) -> c_int;
type ConfigureDispatches =
    unsafe extern "C" fn(u64, u64, *const Parameter, usize, OnDispatch, Data, Data) -> Status;
type ConfigureDevice = unsafe extern "C" fn(u64, u64, *const Parameter, usize, Data, u64) -> Status;

/// Identifies our user data among a callback's arguments. The low bits hold the dispatch's id.
const TAG: u64 = 0x7ace << 48;
const ID_MASK: u64 = (1 << 48) - 1;

impl Setup<'_> {
    /// Traces `agent` while `context` runs.
    pub fn trace_threads<T: TraceHooks>(
        &self,
        context: Context,
        agent: u64,
        settings: &TraceParameters<'_>,
    ) -> Result<(), Error> {
        let version = self.sdk.version();
        let on_data = match (version.major, version.minor, version.patch) {
            (0, ..) | (1, 3, 3..5) => return Err(Error::UnknownVersion(version)),
            (1, ..3, _) | (1, 3, ..3) => on_arguments::<T> as *const () as Data,
            _ => on_struct::<T> as *const () as Data,
        };
        let mut values = vec![
            (0, settings.target_cu),
            (1, settings.shader_engine_mask),
            (2, settings.buffer_size),
            (3, settings.simd_select),
        ];
        if !settings.counters.is_empty() {
            values.push((4, settings.counter_period));
            values.extend(
                self.counter_ids(agent, settings.counters)?
                    .into_iter()
                    .map(|id| (5, id)),
            );
        }
        let parameters = values.into_iter().map(|(kind, value)| Parameter {
            kind,
            value,
            simd_mask: 0xf,
        });
        let parameters: Vec<_> = parameters.collect();
        let (first, count) = (parameters.as_ptr(), parameters.len());
        // SAFETY: the types are the functions', and the callback has this version's signature.
        unsafe {
            if settings.is_device_wide {
                call!(self.sdk, c"rocprofiler_configure_device_thread_trace_service":
                    ConfigureDevice, (context.0, agent, first, count, on_data, TAG))
            } else {
                call!(self.sdk, c"rocprofiler_configure_dispatch_thread_trace_service":
                    ConfigureDispatches,
                    (context.0, agent, first, count, on_dispatch::<T>, on_data, ptr::null_mut()))
            }
        }
    }

    fn counter_ids(&self, agent: u64, names: &[String]) -> Result<Vec<u64>, Error> {
        let (library, mut all) = (self.sdk.library, Vec::<u64>::new());
        // SAFETY: the types are the functions'. Version 0 of a counter's description is smaller
        // than the array, and has a static name as its second word.
        unsafe {
            let iterate: abi::ListCounters =
                library.function(c"rocprofiler_iterate_agent_supported_counters")?;
            let query: abi::DescribeCounter =
                library.function(c"rocprofiler_query_counter_info")?;
            let status = iterate(agent, gather, (&raw mut all).cast());
            self.sdk
                .check("rocprofiler_iterate_agent_supported_counters", status)?;
            let has_name = |id: u64, name: &str| {
                let mut words = [ptr::null::<c_char>(); 16];
                query(id, abi::COUNTER_VERSION, words.as_mut_ptr().cast()) == abi::SUCCESS
                    && !words[1].is_null()
                    && CStr::from_ptr(words[1]).to_bytes() == name.as_bytes()
            };
            let find = |name: &String| {
                all.iter()
                    .copied()
                    .find(|&id| has_name(id, name))
                    .ok_or_else(|| Error::Call {
                        function: "rocprofiler_iterate_agent_supported_counters",
                        status: format!("no counter {name}"),
                    })
            };
            names.iter().map(find).collect()
        }
    }
}

unsafe extern "C" fn on_dispatch<T: TraceHooks>(
    _agent: u64,
    _queue: u64,
    _correlation: Correlation,
    _kernel: u64,
    dispatch: u64,
    _data: Data,
    user_data: *mut u64,
) -> c_int {
    const START_AND_STOP: c_int = 3;
    if !guard::or(false, || T::should_trace(dispatch)) {
        return 0;
    }
    // SAFETY: the word is writable, and the SDK passes it back with the trace.
    unsafe { user_data.write(TAG | dispatch & ID_MASK) };
    START_AND_STOP
}

/// A release after 1.0 inserted flags before the user data. Both are passed in registers.
unsafe extern "C" fn on_arguments<T: TraceHooks>(
    agent: u64,
    shader_engine_id: i64,
    data: *const u8,
    data_size: usize,
    fifth: u64,
    sixth: u64,
) {
    let user_data = if fifth & !ID_MASK == TAG {
        fifth
    } else {
        sixth
    };
    let shader = ShaderData {
        _size: 0,
        data,
        data_size,
        shader_engine_id,
        _chunk: [0; 2],
        agent,
        _flags: 0,
    };
    // SAFETY: these are the SDK's own arguments.
    unsafe { on_struct::<T>(shader, user_data) };
}

unsafe extern "C" fn on_struct<T: TraceHooks>(shader: ShaderData, user_data: u64) {
    let bytes = match shader.data.is_null() {
        true => &[][..],
        // SAFETY: the SDK passes that many bytes.
        false => unsafe { slice::from_raw_parts(shader.data, shader.data_size) },
    };
    let engine = shader.shader_engine_id as u32;
    guard::run(|| T::on_data(shader.agent, user_data & ID_MASK, engine, bytes));
}

impl Record<'_> {
    /// The ELF image of the code object that is being loaded, if it is loaded from memory.
    pub fn code_in_memory(&self) -> Option<&[u8]> {
        const MEMORY: i32 = 2;
        let (Phase::Enter, Payload::CodeObject(object)) = (self.phase, self.payload()) else {
            return None;
        };
        let (start, length) = (object.memory_base as *const u8, object.memory_size as usize);
        let is_there = object.storage_type == MEMORY && !start.is_null();
        // SAFETY: the loader is still reading that memory during the callback.
        is_there.then(|| unsafe { slice::from_raw_parts(start, length) })
    }
}
