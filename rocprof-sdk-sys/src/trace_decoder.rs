//! AMD's `librocprof-trace-decoder`, through the one function that every release has.

use std::ffi::{c_int, c_void};
use std::path::Path;
use std::sync::Mutex;
use std::{ptr, slice};

use crate::{Error, Library, guard};

/// An address in a code object, or in memory if the id is 0.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Pc {
    pub address: u64,
    pub code_object_id: u64,
}

/// `rocprofiler_thread_trace_decoder_occupancy_t`.
#[derive(Debug)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Occupancy {
    pub pc: Pc,
    pub time: u64,
    _reserved: u8,
    /// The unit, the SIMD and the slot.
    pub place: [u8; 3],
    /// The lowest bit is set for a start.
    pub flags: u32,
}

/// `rocprofiler_thread_trace_decoder_perfevent_t`.
#[derive(Debug)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Counters {
    pub time: i64,
    pub events: [u16; 4],
    pub cu: u8,
    pub bank: u8,
}

/// `rocprofiler_thread_trace_decoder_inst_t`.
#[derive(Debug)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Instruction {
    /// The category in the low byte, and the stall above it.
    pub category_and_stall: u32,
    pub duration: i32,
    pub time: i64,
    pub pc: Pc,
}

/// `rocprofiler_thread_trace_decoder_wave_t`.
#[derive(Debug)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Wave {
    /// The unit, the SIMD and the slot.
    pub place: [u8; 3],
    _reserved: [u8; 13],
    pub begin_time: i64,
    pub end_time: i64,
    _timeline_size: u64,
    instructions_size: usize,
    _timeline: *const c_void,
    instructions: *const Instruction,
}

/// One of the decoder's results.
#[derive(Debug)]
#[non_exhaustive]
pub enum Record<'a> {
    /// The GPU's generation, such as 9.
    Generation(u32),
    /// Starts and ends of waves.
    Occupancy(&'a [Occupancy]),
    /// Readings of counters.
    Counters(&'a [Counters]),
    /// A traced wave.
    Wave(&'a Wave, &'a [Instruction]),
    /// Packets were lost.
    DataLost,
    /// A wave did not match its code.
    StitchIncomplete,
    /// The trace ends before a wave does.
    WaveIncomplete,
}

/// The decoder's callbacks.
pub trait Listener {
    /// The assembly of the instruction at `pc`, and its length in bytes.
    fn instruction(&mut self, pc: Pc) -> Option<(&str, u64)>;

    /// Receives a record.
    fn record(&mut self, record: Record<'_>);
}

type OnData = unsafe extern "C" fn(*mut *const u8, *mut u64, *mut c_void) -> u64;
type OnRecords = unsafe extern "C" fn(c_int, *const c_void, usize, *mut c_void) -> c_int;
type OnInstruction = unsafe extern "C" fn(*mut u8, *mut u64, *mut usize, Pc, *mut c_void) -> c_int;
type Parse = unsafe extern "C" fn(OnData, OnRecords, OnInstruction, *mut c_void) -> c_int;

/// The status with which a callback stops the decoding.
const ERROR: c_int = 1;

/// The loaded library.
#[derive(Clone, Copy, Debug)]
pub struct TraceDecoder(Parse);

struct Session<'a> {
    unread: &'a [u8],
    listener: &'a mut dyn Listener,
}

impl TraceDecoder {
    /// The library's file name.
    pub const FILE_NAME: &str = "librocprof-trace-decoder.so";

    /// Loads the library at `path`, or by that name on the loader's path. The error says why not.
    pub fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: the type is the function's.
        let parse = Library::open(path, false)
            .and_then(|it| unsafe { it.function(c"rocprof_trace_decoder_parse_data") });
        parse.map(Self).map_err(|error| match error {
            Error::MissingFunction(name) => format!("{path:?} has no {name:?}"),
            error => error.to_string(),
        })
    }

    /// Decodes one shader engine's bytes. The error is the library's status.
    pub fn decode(self, bytes: &[u8], listener: &mut dyn Listener) -> Result<(), i32> {
        // The library fills its table of mnemonics on first use, without locking.
        static DECODING: Mutex<()> = Mutex::new(());
        let _decoding = crate::lock(&DECODING);
        let mut session = Session {
            unread: bytes,
            listener,
        };
        let panics = guard::panics();
        // SAFETY: the callbacks run only during the call, and cast the data back to a session.
        match unsafe {
            self.0(
                on_data,
                on_records,
                on_instruction,
                (&raw mut session).cast(),
            )
        } {
            // The library may continue after a callback's error, with records missing.
            0 if guard::panics() != panics => Err(ERROR),
            0 => Ok(()),
            status => Err(status),
        }
    }
}

unsafe extern "C" fn on_data(start: *mut *const u8, length: *mut u64, session: *mut c_void) -> u64 {
    // SAFETY: the data is `decode`'s session, and both outputs are writable.
    unsafe {
        let bytes = std::mem::take(&mut (*session.cast::<Session<'_>>()).unread);
        (*start, *length) = (bytes.as_ptr(), bytes.len() as u64);
        *length
    }
}

/// # Safety
/// Unless `count` is 0, there are that many at `first`.
unsafe fn array<'a, T>(first: *const c_void, count: usize) -> &'a [T] {
    if count == 0 {
        &[]
    } else {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts(first.cast(), count) }
    }
}

unsafe extern "C" fn on_records(
    kind: c_int,
    first: *const c_void,
    count: usize,
    session: *mut c_void,
) -> c_int {
    // SAFETY: the data is `decode`'s session. The kind gives the type of the `count` records.
    guard::or(ERROR, || unsafe {
        let listener = &mut *(*session.cast::<Session<'_>>()).listener;
        match kind {
            // Its value is the pointer itself.
            0 => listener.record(Record::Generation(first.addr() as u32)),
            1 => listener.record(Record::Occupancy(array(first, count))),
            2 => listener.record(Record::Counters(array(first, count))),
            3 => array::<Wave>(first, count).iter().for_each(|wave| {
                let instructions = array(wave.instructions.cast(), wave.instructions_size);
                listener.record(Record::Wave(wave, instructions));
            }),
            4 => array::<c_int>(first, count)
                .iter()
                .for_each(|info| match info {
                    1 => listener.record(Record::DataLost),
                    2 => listener.record(Record::StitchIncomplete),
                    3 => listener.record(Record::WaveIncomplete),
                    _ => {}
                }),
            _ => {}
        }
        0
    })
}

unsafe extern "C" fn on_instruction(
    text: *mut u8,
    length: *mut u64,
    capacity: *mut usize,
    pc: Pc,
    session: *mut c_void,
) -> c_int {
    const OUT_OF_RESOURCES: c_int = 2;
    const INVALID_ARGUMENT: c_int = 3;
    // SAFETY: the data is `decode`'s session. The outputs are writable, `text` for `capacity`
    // bytes.
    guard::or(ERROR, || unsafe {
        let Some((assembly, bytes)) = (*session.cast::<Session<'_>>()).listener.instruction(pc)
        else {
            return INVALID_ARGUMENT;
        };
        if capacity.replace(assembly.len()) < assembly.len() {
            return OUT_OF_RESOURCES;
        }
        ptr::copy_nonoverlapping(assembly.as_ptr(), text, assembly.len());
        *length = bytes;
        0
    })
}
