//! The C interface between instances. Every later version keeps it, and only appends to it.

#![allow(unsafe_code)]
#![allow(
    missing_docs,
    reason = "the functions are the `Recorder`'s of the same names"
)]

use std::ffi::c_void;
use std::marker::PhantomData;
use std::slice;

/// Something of the owner's, which another instance only hands back.
pub type Handle = *mut c_void;
/// A task's id, which is all zeros for none.
pub type TaskWords = [u64; 4];

/// What the owner does for other instances. The functions that steer a profile follow it.
#[derive(Debug)]
#[repr(C)]
pub struct Table {
    /// Of the whole. A later version checks this before it uses a function that was appended.
    pub size: usize,
    /// Keeps the owner from being unloaded.
    pub stay_loaded: extern "C" fn(),
    /// Starts the profile that the environment asks for.
    pub load: extern "C" fn(wants_registration: bool),
    /// These two pass on a vendor's call to the tool library. Only a recorder knows their arguments.
    pub serve_nvtx: unsafe extern "C" fn(client: *const c_void) -> bool,
    pub configure: unsafe extern "C" fn(arguments: *const c_void) -> *const c_void,

    pub is_recording: extern "C" fn() -> bool,
    /// Null if there is no room for another.
    pub site: extern "C" fn(name: Text<'_>, file: Text<'_>, line: u32, kind: u32) -> Handle,
    /// Each function that opens a frame gives its token, or 0.
    pub open: unsafe extern "C" fn(Name<'_>, List<'_, Argument<'_>>) -> u64,
    pub close: extern "C" fn(token: u64),
    pub push: extern "C" fn(Option<&Text<'_>>, List<'_, Argument<'_>>),
    pub pop: extern "C" fn(),
    pub mark: unsafe extern "C" fn(Name<'_>, List<'_, Argument<'_>>),
    pub plot: unsafe extern "C" fn(Name<'_>, f64),
    pub count_misuse: extern "C" fn(),
    pub begin_task: unsafe extern "C" fn(Name<'_>, List<'_, Argument<'_>>, &mut TaskWords),
    pub enter_task: unsafe extern "C" fn(&TaskWords, Name<'_>, ticks: &mut u64) -> u64,
    pub end_task: extern "C" fn(&TaskWords, busy_ticks: i64),
    pub context: extern "C" fn() -> Handle,
    pub enter_context: unsafe extern "C" fn(Handle) -> u64,
    pub free_context: unsafe extern "C" fn(Handle),
}

/// A context that the owner keeps.
#[derive(Debug)]
pub(crate) struct RemoteContext(&'static Table, Handle);

// SAFETY: the handle stands for a `Context`, which is both.
unsafe impl Send for RemoteContext {}
// SAFETY: as above.
unsafe impl Sync for RemoteContext {}

impl RemoteContext {
    pub(crate) fn current(owner: &'static Table) -> Self {
        Self(owner, (owner.context)())
    }

    /// Returns a token, or 0.
    pub(crate) fn enter(&self) -> u64 {
        // SAFETY: the handle is a live context of the owner's.
        unsafe { (self.0.enter_context)(self.1) }
    }
}

impl Drop for RemoteContext {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        unsafe { (self.0.free_context)(self.1) };
    }
}

/// A slice, in a layout that every compiler agrees on.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct List<'a, T> {
    start: *const T,
    len: usize,
    _borrows: PhantomData<&'a [T]>,
}

impl<'a, T> List<'a, T> {
    pub fn new(items: &'a [T]) -> Self {
        Self {
            start: items.as_ptr(),
            len: items.len(),
            _borrows: PhantomData,
        }
    }

    pub fn get(&self) -> &'a [T] {
        // SAFETY: some instance's `new` made it from such a slice.
        unsafe { slice::from_raw_parts(self.start, self.len) }
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Text<'a>(List<'a, u8>);

impl<'a> Text<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(List::new(text.as_bytes()))
    }

    pub fn get(self) -> &'a str {
        // SAFETY: some instance's `new` made it from a `str`.
        unsafe { str::from_utf8_unchecked(self.0.get()) }
    }
}

/// One of the owner's sites or, where that is null, a text.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Name<'a> {
    pub site: Handle,
    pub text: Text<'a>,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Argument<'a> {
    pub name: Text<'a>,
    pub text: Text<'a>,
    pub bits: u64,
    pub kind: u8,
}
