//! NVTX, NVIDIA's marker API: receiving other libraries' calls to it.
//!
//! NVTX is a header. Each library that has a copy loads the one tool that a variable names, at its
//! first marker, and lets that tool fill in a table of functions.

use std::borrow::Cow;
use std::ffi::{CString, c_void};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::cupti::text_or_empty;
pub use super::nvtx_payloads::Extension;
use super::{abi, stream_names};
use crate::guard;
use crate::library::{Library, file_of};

/// The environment variable that names the tool's library.
pub const TOOL_VARIABLE: &str = "NVTX_INJECTION64_PATH";

/// The shared library that this code is in, if that can be NVTX's tool.
pub fn own_tool() -> Option<PathBuf> {
    let path = file_of(own_tool as *const c_void)?;
    Library::loaded(path.to_str()?)?.symbol(c"InitializeInjectionNvtx2")?;
    std::path::absolute(path).ok()
}

/// A library's call to NVTX.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A named moment.
    Mark(&'a str),
    /// Opens a range on this thread, in the domain with this handle. The default domain's is 0.
    Push(&'a str, usize),
    /// Closes the last one opened in this domain.
    Pop(usize),
    /// Opens the range with this id.
    Start(&'a str, u64),
    /// Closes it, on any thread.
    End(u64),
    /// Names the thread with this id.
    ThreadName(&'a str, u32),
}

/// # Safety
/// `data` came with the NVTX callback `id`.
pub(super) unsafe fn decode(id: u32, data: &abi::NvtxData, handler: impl FnOnce(Event<'_>)) {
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
            abi::POP => return handler(Event::Pop(0)),
            abi::DOMAIN_POP => return handler(Event::Pop(parameter(0))),
            abi::END => return handler(Event::End(parameter(0) as u64)),
            abi::DOMAIN_END => return handler(Event::End(parameter(1) as u64)),
            _ => return,
        };
        let text = text_of(encoding, message);
        handler(match id {
            abi::MARK_A | abi::MARK_W | abi::MARK_EX | abi::DOMAIN_MARK => Event::Mark(&text),
            abi::PUSH_A | abi::PUSH_W | abi::PUSH_EX => Event::Push(&text, 0),
            abi::DOMAIN_PUSH if would_stay_open(&text) => Event::Mark(&text),
            abi::DOMAIN_PUSH => Event::Push(&text, parameter(0)),
            abi::NAME_THREAD_A => Event::ThreadName(&text, data.parameters.cast::<u32>().read()),
            _ => Event::Start(&text, data.result.as_ref().copied().unwrap_or_default()),
        });
    }
}

/// # Safety
/// `attributes` is null or an event's attributes, whose `size` field is true.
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
/// `message` is null, or a string in that encoding that lasts for `'a`.
unsafe fn text_of<'a>(encoding: u32, message: *const c_void) -> Cow<'a, str> {
    // SAFETY: the caller's promise.
    unsafe {
        match encoding {
            // The handle of a registered string is the tool's own copy of it.
            abi::ASCII_MESSAGE | abi::REGISTERED_MESSAGE => {
                text_or_empty(message.cast()).to_string_lossy()
            }
            abi::WIDE_MESSAGE if !message.is_null() => wide_text(message.cast()).into(),
            _ => "".into(),
        }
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

/// One copy of NVTX, as its tool sees it: the function that returns its tables.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Client(pub(super) unsafe extern "C" fn(u32) -> *const abi::ExportTable);

impl Client {
    /// Sends this copy's ranges and marks to `handler`, with no need of CUPTI or a GPU. The first
    /// handler serves the whole process. False if the copy lacks a slot.
    pub fn serve(self, handler: fn(Event<'_>)) -> bool {
        HANDLER.get_or_init(|| handler);
        for (module, slot, function) in stream_names::SLOTS {
            self.fill(module, slot, function);
        }
        let fill = |module, slots: &[(u32, Function)]| {
            let mut slots = slots.iter();
            slots.all(|&(slot, function)| self.fill(module, slot, function).is_some())
        };
        fill(abi::CORE, CORE_SLOTS) && fill(abi::CORE2, DOMAIN_SLOTS)
    }

    fn fill(self, module: u32, slot: u32, function: Function) -> Option<()> {
        let (mut slots, mut len) = (ptr::null(), 0);
        // SAFETY: a client comes only from NVTX, whose table lists the address of each slot.
        unsafe {
            let table = (self.0)(abi::CALLBACKS_TABLE).as_ref()?;
            let has_table = table.size >= size_of::<abi::ExportTable>()
                && table.module_table?(module, &mut slots, &mut len) != 0;
            (has_table && slot < len).then_some(())?;
            *slots.add(slot as usize).read().as_mut()? = function as usize;
        }
        Some(())
    }
}

pub(super) static HANDLER: OnceLock<fn(Event<'_>)> = OnceLock::new();
/// Set where the tool cannot be told of a pop that has a payload, as with CUPTI 12.
pub(super) static MISSES_PAYLOADS: AtomicBool = AtomicBool::new(false);

/// Whether a range would never be seen to end. NCCL pops those of its communicators with a payload.
fn would_stay_open(name: &str) -> bool {
    MISSES_PAYLOADS.load(Relaxed) && name.starts_with("ncclComm")
}

/// One type for all of NVTX's functions: on x86-64 and AArch64, they use only these registers.
pub(super) type Function = unsafe extern "C" fn(usize, usize) -> u64;

const CORE_SLOTS: &[(u32, Function)] = &[
    (abi::MARK_A_SLOT, on_call::<{ abi::MARK_A }>),
    (abi::MARK_W_SLOT, on_call::<{ abi::MARK_W }>),
    (abi::MARK_EX_SLOT, on_call::<{ abi::MARK_EX }>),
    (abi::START_A_SLOT, on_call::<{ abi::START_A }>),
    (abi::START_W_SLOT, on_call::<{ abi::START_W }>),
    (abi::START_EX_SLOT, on_call::<{ abi::START_EX }>),
    (abi::END_SLOT, on_call::<{ abi::END }>),
    (abi::PUSH_A_SLOT, on_call::<{ abi::PUSH_A }>),
    (abi::PUSH_W_SLOT, on_call::<{ abi::PUSH_W }>),
    (abi::PUSH_EX_SLOT, on_call::<{ abi::PUSH_EX }>),
    (abi::POP_SLOT, on_call::<{ abi::POP }>),
    (abi::NAME_THREAD_A_SLOT, on_call::<{ abi::NAME_THREAD_A }>),
];

const DOMAIN_SLOTS: &[(u32, Function)] = &[
    (abi::DOMAIN_MARK_SLOT, on_call::<{ abi::DOMAIN_MARK }>),
    (abi::DOMAIN_START_SLOT, on_call::<{ abi::DOMAIN_START }>),
    (abi::DOMAIN_END_SLOT, on_call::<{ abi::DOMAIN_END }>),
    (abi::DOMAIN_PUSH_SLOT, on_call::<{ abi::DOMAIN_PUSH }>),
    (abi::DOMAIN_POP_SLOT, on_call::<{ abi::DOMAIN_POP }>),
    (abi::REGISTER_A_SLOT, register::<{ abi::ASCII_MESSAGE }>),
    (abi::REGISTER_W_SLOT, register::<{ abi::WIDE_MESSAGE }>),
    (abi::DOMAIN_CREATE_A_SLOT, domain::<{ abi::ASCII_MESSAGE }>),
    (abi::DOMAIN_CREATE_W_SLOT, domain::<{ abi::WIDE_MESSAGE }>),
];

/// # Safety
/// The arguments are those of the function that CUPTI calls `ID`.
unsafe extern "C" fn on_call<const ID: u32>(first: usize, second: usize) -> u64 {
    static LAST_RANGE: AtomicU64 = AtomicU64::new(0);
    let result = match ID {
        abi::START_A | abi::START_W | abi::START_EX | abi::DOMAIN_START => {
            LAST_RANGE.fetch_add(1, Relaxed) + 1
        }
        // A push or a pop returns the nesting depth, which is not tracked.
        _ => abi::DEPTH_UNKNOWN.cast_unsigned(),
    };
    let parameters = [first, second];
    let data = abi::NvtxData {
        _name: ptr::null(),
        parameters: parameters.as_ptr(),
        result: &raw const result,
    };
    if let Some(handler) = HANDLER.get() {
        // SAFETY: the caller's promise.
        guard::run(|| unsafe { decode(ID, &data, handler) });
    }
    result
}

/// Returns a leaked copy of a string as its handle, as CUPTI does.
///
/// # Safety
/// `text` is the address of a string in `ENCODING`, or 0.
unsafe extern "C" fn register<const ENCODING: u32>(_domain: usize, text: usize) -> u64 {
    guard::or(0, || {
        // SAFETY: the caller's promise.
        let text = unsafe { text_of(ENCODING, ptr::with_exposed_provenance(text)) };
        let copy = CString::new(text.into_owned()).unwrap_or_default();
        copy.into_raw().expose_provenance() as u64
    })
}

/// Returns a hash of a domain's name as its handle, so that every copy of NVTX gets the same one.
///
/// # Safety
/// As for [`register`].
unsafe extern "C" fn domain<const ENCODING: u32>(name: usize, _: usize) -> u64 {
    guard::or(0, || {
        // SAFETY: the caller's promise.
        let name = unsafe { text_of(ENCODING, ptr::with_exposed_provenance(name)) };
        BuildHasherDefault::<DefaultHasher>::new()
            .hash_one(name)
            .max(1)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_that_panics_does_not_abort_the_program() {
        HANDLER.set(|event| panic!("{event:?}")).unwrap();
        // SAFETY: it takes a C string.
        let range = unsafe { on_call::<{ abi::START_A }>(c"name".as_ptr().expose_provenance(), 0) };
        assert_ne!(range, 0);
    }
}
