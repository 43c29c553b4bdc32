//! Thread trace, from SDK 1.0.

use std::ffi::{CStr, c_char, c_int};
use std::{ptr, slice};

use super::abi::{self, Data, Status};
use super::{Context, Error, Payload, Phase, Record, Setup, Version};
use crate::guard;

/// What a tool decides and hears.
pub trait Tracer {
    /// Whether to trace the dispatch of this id, which is being enqueued.
    fn wants(dispatch: u64) -> bool;

    /// What one shader engine traced of a dispatch, or of a stretch of time if that is 0.
    fn take(agent: u64, dispatch: u64, engine: u32, bytes: &[u8]);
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
type OnCounters = unsafe extern "C" fn(u64, *const u64, usize, Data) -> Status;
type IterateCounters = unsafe extern "C" fn(u64, OnCounters, Data) -> Status;
type QueryCounter = unsafe extern "C" fn(u64, c_int, *mut *const c_char) -> Status;

/// Marks our word among a callback's arguments. Below it is the dispatch's id.
const TAG: u64 = 0x7ace << 48;
const ID_MASK: u64 = (1 << 48) - 1;

impl Setup<'_> {
    /// Has `agent` traced while `context` runs.
    pub fn trace_threads<T: Tracer>(
        &self,
        context: Context,
        agent: u64,
        asked: &TraceParameters<'_>,
    ) -> Result<(), Error> {
        let version = self.sdk.version();
        let Version {
            major,
            minor,
            patch,
        } = version;
        let on_data = match (major, minor, patch) {
            (0, ..) | (1, 3, 3..5) => return Err(Error::UnknownVersion(version)),
            (1, ..3, _) | (1, 3, ..3) => on_arguments::<T> as *const () as Data,
            _ => on_struct::<T> as *const () as Data,
        };
        let mut values = vec![
            (0, asked.target_cu),
            (1, asked.shader_engine_mask),
            (2, asked.buffer_size),
            (3, asked.simd_select),
        ];
        if !asked.counters.is_empty() {
            values.push((4, asked.counter_period));
            values.extend(
                self.counter_ids(agent, asked.counters)?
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
        let (library, first, count) = (self.sdk.library, parameters.as_ptr(), parameters.len());
        // SAFETY: the types are the functions', and the callback has this version's signature.
        unsafe {
            if asked.is_device_wide {
                let configure: ConfigureDevice =
                    library.function(c"rocprofiler_configure_device_thread_trace_service")?;
                let status = configure(context.0, agent, first, count, on_data, TAG);
                self.sdk
                    .check("configure_device_thread_trace_service", status)
            } else {
                let configure: ConfigureDispatches =
                    library.function(c"rocprofiler_configure_dispatch_thread_trace_service")?;
                let status = configure(
                    context.0,
                    agent,
                    first,
                    count,
                    on_dispatch::<T>,
                    on_data,
                    ptr::null_mut(),
                );
                self.sdk
                    .check("configure_dispatch_thread_trace_service", status)
            }
        }
    }

    fn counter_ids(&self, agent: u64, names: &[String]) -> Result<Vec<u64>, Error> {
        unsafe extern "C" fn collect(_: u64, ids: *const u64, count: usize, all: Data) -> Status {
            if count > 0 {
                // SAFETY: the SDK lends `count` ids, and the data is the vector below.
                unsafe { (*all.cast::<Vec<u64>>()).extend(slice::from_raw_parts(ids, count)) };
            }
            abi::SUCCESS
        }
        let (library, mut all) = (self.sdk.library, Vec::<u64>::new());
        // SAFETY: the types are the functions'. Version 0 of a counter's description is smaller
        // than the array, and has a static name as its second word.
        unsafe {
            let iterate: IterateCounters =
                library.function(c"rocprofiler_iterate_agent_supported_counters")?;
            let query: QueryCounter = library.function(c"rocprofiler_query_counter_info")?;
            let status = iterate(agent, collect, (&raw mut all).cast());
            self.sdk.check("iterate_agent_supported_counters", status)?;
            let is_called = |id: u64, name: &str| {
                let mut words = [ptr::null(); 16];
                query(id, 1, words.as_mut_ptr()) == abi::SUCCESS
                    && !words[1].is_null()
                    && CStr::from_ptr(words[1]).to_bytes() == name.as_bytes()
            };
            let find = |name: &String| {
                all.iter()
                    .copied()
                    .find(|&id| is_called(id, name))
                    .ok_or_else(|| Error::Call {
                        function: "iterate_agent_supported_counters",
                        status: format!("no counter {name}"),
                    })
            };
            names.iter().map(find).collect()
        }
    }
}

unsafe extern "C" fn on_dispatch<T: Tracer>(
    _agent: u64,
    _queue: u64,
    _correlation: Correlation,
    _kernel: u64,
    dispatch: u64,
    _data: Data,
    word: *mut u64,
) -> c_int {
    const START_AND_STOP: c_int = 3;
    if !guard::or(false, || T::wants(dispatch)) {
        return 0;
    }
    // SAFETY: the SDK lends the word that it will pass with the trace.
    unsafe { word.write(TAG | dispatch & ID_MASK) };
    START_AND_STOP
}

/// Some release after 1.0 put flags before our word. Both are passed in registers.
unsafe extern "C" fn on_arguments<T: Tracer>(
    agent: u64,
    shader_engine_id: i64,
    data: *const u8,
    data_size: usize,
    fifth: u64,
    sixth: u64,
) {
    let word = if fifth & !ID_MASK == TAG {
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
    unsafe { on_struct::<T>(shader, word) };
}

unsafe extern "C" fn on_struct<T: Tracer>(shader: ShaderData, word: u64) {
    let bytes = match shader.data.is_null() {
        true => &[][..],
        // SAFETY: the SDK lends that many bytes.
        false => unsafe { slice::from_raw_parts(shader.data, shader.data_size) },
    };
    let engine = shader.shader_engine_id as u32;
    guard::run(|| T::take(shader.agent, word & ID_MASK, engine, bytes));
}

impl Record<'_> {
    /// The ELF file of the code object that this is the loading of, if that is from memory.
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
