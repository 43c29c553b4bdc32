//! NVTX, NVIDIA's marker API: hearing what other libraries say to it, and speaking to its tool.
//!
//! NVTX is a header. Each library that has a copy loads the one tool that a variable names, at its
//! first marker, and lets that tool fill in a table of functions.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{array, mem, ptr};

use super::cupti::text_or_empty;
use super::{Error, abi};
use crate::library::Library;

/// The environment variable that names the tool's library.
pub const TOOL_VARIABLE: &str = "NVTX_INJECTION64_PATH";

/// More than any module's table has.
const SLOTS: usize = 32;

/// What a library has said. NVTX's domains are not told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A named moment.
    Mark(&'a str),
    /// Opens a range on this thread.
    Push(&'a str),
    /// Closes the last one opened.
    Pop,
    /// Opens the range with this id.
    Start(&'a str, u64),
    /// Closes it, on any thread.
    End(u64),
    /// Names the thread with this id.
    ThreadName(&'a str, u32),
}

/// # Safety
/// `data` came with the NVTX callback `id`.
pub(super) unsafe fn decode(id: u32, data: &abi::NvtxData, hear: impl FnOnce(Event<'_>)) {
    // SAFETY: each parameter is a word wide, and each arm reads those that its function has.
    unsafe {
        let parameter = |index| data.parameters.add(index).read();
        let pointer = |index| data.parameters.add(index).cast::<*const c_void>().read();
        let (encoding, message) = match id {
            abi::MARK_A | abi::PUSH_A | abi::START_A => (abi::ASCII_MESSAGE, pointer(0)),
            abi::MARK_W | abi::PUSH_W | abi::START_W => (abi::WIDE_MESSAGE, pointer(0)),
            abi::MARK_EX | abi::PUSH_EX | abi::START_EX => message_of(pointer(0)),
            abi::DOMAIN_MARK | abi::DOMAIN_PUSH | abi::DOMAIN_START => message_of(pointer(1)),
            abi::NAME_THREAD_A => (abi::ASCII_MESSAGE, pointer(1)),
            abi::POP | abi::DOMAIN_POP => return hear(Event::Pop),
            abi::END => return hear(Event::End(parameter(0) as u64)),
            abi::DOMAIN_END => return hear(Event::End(parameter(1) as u64)),
            _ => return,
        };
        let text = match encoding {
            // CUPTI's handle of a registered string is its own copy of it.
            abi::ASCII_MESSAGE | abi::REGISTERED_MESSAGE => {
                text_or_empty(message.cast()).to_string_lossy()
            }
            abi::WIDE_MESSAGE if !message.is_null() => wide_text(message.cast()).into(),
            _ => "".into(),
        };
        hear(match id {
            abi::MARK_A | abi::MARK_W | abi::MARK_EX | abi::DOMAIN_MARK => Event::Mark(&text),
            abi::PUSH_A | abi::PUSH_W | abi::PUSH_EX | abi::DOMAIN_PUSH => Event::Push(&text),
            abi::NAME_THREAD_A => Event::ThreadName(&text, data.parameters.cast::<u32>().read()),
            _ => Event::Start(&text, data.result.as_ref().copied().unwrap_or_default()),
        });
    }
}

/// # Safety
/// `attributes` is null or an event's attributes, as long as they say they are.
unsafe fn message_of(attributes: *const c_void) -> (u32, *const c_void) {
    let attributes = attributes.cast::<abi::EventAttributes>();
    // SAFETY: the caller's promise. The size is read first.
    unsafe {
        if attributes.is_null()
            || usize::from((*attributes).size) < size_of::<abi::EventAttributes>()
        {
            return (0, ptr::null());
        }
        ((*attributes).message_type, (*attributes).message)
    }
}

/// # Safety
/// `text` is a string of `wchar_t`.
unsafe fn wide_text(text: *const u32) -> String {
    // SAFETY: reading stops at the terminator.
    let units = (0..).map(|index| unsafe { text.add(index).read() });
    (units.take_while(|&unit| unit != 0))
        .map(|unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect()
}

/// The functions that a tool has given, by module.
static FUNCTIONS: [[AtomicUsize; SLOTS]; abi::LAST_MODULE as usize + 1] =
    [const { [const { AtomicUsize::new(0) }; SLOTS] }; _];

/// A tool that listens to NVTX, such as Nsight Systems.
#[derive(Clone, Copy, Debug)]
pub struct Tool {
    push: unsafe extern "C" fn(*const c_char) -> c_int,
    pop: unsafe extern "C" fn() -> c_int,
}

impl Tool {
    /// Loads the tool at `path`, and introduces this library to it. Call it once.
    ///
    /// # Errors
    /// If it cannot be loaded, or takes no ranges.
    pub fn open(path: &Path) -> Result<Self, Error> {
        type Initialize = unsafe extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
        let library = Library::open(path, false)?;
        let core = |slot: u32| FUNCTIONS[abi::CORE_MODULE as usize][slot as usize].load(Relaxed);
        // SAFETY: these are the types that NVTX defines for the entry point and the two slots.
        unsafe {
            let initialize: Initialize = library.function(c"InitializeInjectionNvtx2")?;
            if initialize(export_table) == 0
                || core(abi::PUSH_SLOT) == 0
                || core(abi::POP_SLOT) == 0
            {
                return Err(Error::MissingFunction(c"nvtxRangePushA"));
            }
            Ok(Self {
                push: mem::transmute_copy(&core(abi::PUSH_SLOT)),
                pop: mem::transmute_copy(&core(abi::POP_SLOT)),
            })
        }
    }

    /// Opens a range on this thread.
    pub fn push(&self, name: &CStr) {
        // SAFETY: it is given a C string, which it copies.
        unsafe { (self.push)(name.as_ptr()) };
    }

    /// Closes the last range that this thread opened.
    pub fn pop(&self) {
        // SAFETY: it takes nothing.
        unsafe { (self.pop)() };
    }
}

extern "C" fn export_table(id: u32) -> *const c_void {
    static CALLBACKS: abi::ExportTable = abi::ExportTable {
        size: size_of::<abi::ExportTable>(),
        module_table,
    };
    if id == abi::CALLBACKS_TABLE {
        ptr::from_ref(&CALLBACKS).cast()
    } else {
        ptr::null()
    }
}

/// Gives a tool the addresses of a module's slots. The first and the last address are null.
///
/// # Safety
/// Each pointer is null or can be written.
unsafe extern "C" fn module_table(module: u32, table: *mut *const usize, len: *mut u32) -> i32 {
    let Some(slots) = FUNCTIONS.get(module as usize).filter(|_| module != 0) else {
        return 0;
    };
    let addresses: [usize; SLOTS + 1] = array::from_fn(|index| {
        let slot = slots.get(index).filter(|_| index != 0);
        slot.map_or(0, |slot| slot.as_ptr().expose_provenance())
    });
    // SAFETY: the caller's promise. The table is leaked, as the tool may keep it.
    unsafe {
        if let Some(table) = table.as_mut() {
            *table = Box::leak(Box::new(addresses)).as_ptr();
        }
        if let Some(len) = len.as_mut() {
            *len = SLOTS as u32;
        }
    }
    1
}
