//! The interface between copies. Every later version keeps it, and only appends to the table.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::slice;

use rocprof_sdk_sys::cuda::nvtx;
use rocprof_sdk_sys::guard;
use rocprof_sdk_sys::rocprofiler::ConfigureArgs;

/// Something of the owner's, which a guest only hands back.
pub(super) type Handle = *mut c_void;
/// A task's id, which is all zeros for none.
pub(super) type TaskWords = [u64; 4];

#[derive(Debug)]
#[repr(C)]
pub(super) struct Table {
    /// A later guest checks this before it uses a function that was appended.
    pub(super) size: usize,
    pub(super) stay_loaded: extern "C" fn(),
    pub(super) load: extern "C" fn(wants_registration: bool),
    pub(super) serve_nvtx: extern "C" fn(nvtx::Client) -> bool,
    pub(super) accept: extern "C" fn(&ConfigureArgs) -> *const c_void,

    pub(super) is_recording: extern "C" fn() -> bool,
    /// Null if there is no room for another.
    pub(super) site: extern "C" fn(name: Text<'_>, file: Text<'_>, line: u32, kind: u32) -> Handle,
    /// Each function that opens a frame gives its token, or 0.
    pub(super) open: unsafe extern "C" fn(Name<'_>, List<'_, Argument<'_>>) -> u64,
    pub(super) close: extern "C" fn(token: u64),
    pub(super) push: extern "C" fn(Option<&Text<'_>>, List<'_, Argument<'_>>),
    pub(super) pop: extern "C" fn(),
    pub(super) mark: unsafe extern "C" fn(Name<'_>, List<'_, Argument<'_>>),
    pub(super) plot: unsafe extern "C" fn(Name<'_>, f64),
    pub(super) count_misuse: extern "C" fn(),
    pub(super) begin_task: unsafe extern "C" fn(Name<'_>, List<'_, Argument<'_>>, &mut TaskWords),
    pub(super) enter_task: unsafe extern "C" fn(&TaskWords, Name<'_>, ticks: &mut u64) -> u64,
    pub(super) end_task: extern "C" fn(&TaskWords, busy_ticks: i64),
    pub(super) context: extern "C" fn() -> Handle,
    pub(super) enter_context: unsafe extern "C" fn(Handle) -> u64,
    pub(super) free_context: unsafe extern "C" fn(Handle),

    /// Takes options' names and values. It gives a profiler and says its path, or says an error.
    pub(super) start: extern "C" fn(List<'_, [List<'_, u8>; 2]>, &Listener<'_>) -> Handle,
    /// The same, for the profile that is running.
    pub(super) running: extern "C" fn(&Listener<'_>) -> Handle,
    /// Takes a profiler and a [`verb`].
    pub(super) control: unsafe extern "C" fn(Handle, u32, &Listener<'_>),
}

/// What a profiler can be told to do. An owner answers one that it does not know with an error.
pub(super) mod verb {
    pub(crate) const PAUSE: u32 = 0;
    pub(crate) const RESUME: u32 = 1;
    pub(crate) const STEP: u32 = 2;
    pub(crate) const FLUSH: u32 = 3;
    pub(crate) const STATISTICS: u32 = 4;
    pub(crate) const SAVE: u32 = 5;
    pub(crate) const FINISH: u32 = 6;
    /// Finishes it as cut short by a panic, unless it is finished.
    pub(crate) const ABANDON: u32 = 7;
    pub(crate) const DETACH: u32 = 8;
    /// Drops it.
    pub(crate) const FREE: u32 = 9;
}

/// What an answer is made of. A guest skips those that it does not know.
pub(super) mod said {
    /// Its message, and its kind's number.
    pub(crate) const ERROR: u32 = 0;
    /// A path. That of a capture's last part comes with a descriptor, which is only lent.
    pub(crate) const PATH: u32 = 1;
    /// A name, with calls, time, longest, kernels and GPU time.
    pub(crate) const REGION: u32 = 2;
    pub(crate) const KERNEL: u32 = 3;
    /// The count of each kind.
    pub(crate) const LOSSES: u32 = 4;
}

/// Takes an answer, piece by piece.
#[repr(C)]
pub(super) struct Listener<'a> {
    state: Handle,
    hear: unsafe extern "C" fn(Handle, u32, List<'_, u8>, List<'_, u64>),
    _borrows: PhantomData<&'a mut ()>,
}

impl<'a> Listener<'a> {
    pub(super) fn new<F: FnMut(u32, &[u8], &[u64])>(hear: &'a mut F) -> Self {
        unsafe extern "C" fn call<F: FnMut(u32, &[u8], &[u64])>(
            state: Handle,
            what: u32,
            bytes: List<'_, u8>,
            numbers: List<'_, u64>,
        ) {
            // SAFETY: it is the closure that the listener borrows.
            guard::run(|| unsafe { (*state.cast::<F>())(what, bytes.get(), numbers.get()) });
        }
        Self {
            state: std::ptr::from_mut(hear).cast(),
            hear: call::<F>,
            _borrows: PhantomData,
        }
    }

    pub(super) fn say(&self, what: u32, bytes: &[u8], numbers: &[u64]) {
        // SAFETY: `new` made the two to go together.
        unsafe { (self.hear)(self.state, what, List::new(bytes), List::new(numbers)) };
    }
}

/// A slice, in a layout that every compiler agrees on.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct List<'a, T> {
    start: *const T,
    len: usize,
    _borrows: PhantomData<&'a [T]>,
}

impl<'a, T> List<'a, T> {
    pub(super) fn new(items: &'a [T]) -> Self {
        Self {
            start: items.as_ptr(),
            len: items.len(),
            _borrows: PhantomData,
        }
    }

    pub(super) fn get(&self) -> &'a [T] {
        // SAFETY: some copy's `new` made it from such a slice.
        unsafe { slice::from_raw_parts(self.start, self.len) }
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(super) struct Text<'a>(List<'a, u8>);

impl<'a> Text<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self(List::new(text.as_bytes()))
    }

    pub(super) fn get(self) -> &'a str {
        // SAFETY: some copy's `new` made it from a `str`.
        unsafe { str::from_utf8_unchecked(self.0.get()) }
    }
}

/// One of the owner's sites or, where that is null, a text.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Name<'a> {
    pub(super) site: Handle,
    pub(super) text: Text<'a>,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Argument<'a> {
    pub(super) name: Text<'a>,
    pub(super) text: Text<'a>,
    pub(super) bits: u64,
    pub(super) kind: u8,
}
