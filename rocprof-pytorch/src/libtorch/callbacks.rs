//! `at::RecordFunction`'s callbacks, which PyTorch calls around operators, ranges and autograd's nodes.

use std::ffi::{CStr, c_void};
use std::ptr;

use rocprof_sdk_sys::guard;

use super::Libtorch;

/// `at::RecordScope::NUM_SCOPES`.
const SCOPES: usize = 10;

/// `at::RecordScope`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Scope {
    Operator = 0,
    /// A node of autograd's graph.
    Node = 1,
    /// A `record_function` range, or a collective.
    Range = 7,
}

/// What lives from the start of something in one [`Scope`] to its end, maybe on another thread.
pub(crate) trait Observer: Sized + Send {
    const SCOPE: Scope;
    /// Inputs cost PyTorch a copy of every argument.
    const NEEDS_INPUTS: bool;

    fn start(record: Record<'_>) -> Option<Self>;
    fn end(self);
}

/// An `at::RecordFunction` whose start callback is running.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Record<'a> {
    pub(crate) torch: &'a Libtorch,
    pub(super) address: *const c_void,
}

impl<'a> Record<'a> {
    pub(crate) fn name(self) -> &'a str {
        // SAFETY: the record is live, and its name is a C string that lasts as long.
        let name = unsafe { CStr::from_ptr((self.torch.record_name)(self.address)) };
        name.to_str().unwrap_or("(not UTF-8)")
    }

    /// Whether it may end on another thread, and outside what it started in.
    pub(crate) fn is_async(self) -> bool {
        // SAFETY: the record is live.
        unsafe { (self.torch.record_is_async)(self.address) }
    }
}

/// An [`Observer`] that PyTorch calls on every thread, until this is dropped.
#[derive(Debug)]
pub(crate) struct Callback {
    torch: &'static Libtorch,
    handle: u64,
}

impl Callback {
    pub(crate) fn add<O: Observer>(torch: &'static Libtorch) -> Self {
        let mut callback = RawCallback {
            start: start_entry::<O> as *const c_void,
            end: end::<O> as *const c_void,
            sampling_probability: 1.0,
            scopes: [false; SCOPES],
            needs_inputs: O::NEEDS_INPUTS,
            rest: [false; 29],
        };
        callback.scopes[O::SCOPE as usize] = true;
        // SAFETY: the struct is copied, and its functions are never unloaded.
        let handle = unsafe { (torch.add_callback)(callback) };
        Self { torch, handle }
    }

    /// What has started still ends.
    pub(crate) fn set_enabled(&self, is_enabled: bool) {
        let set = match is_enabled {
            true => self.torch.reenable_callback,
            false => self.torch.disable_callback,
        };
        // SAFETY: it takes any handle.
        unsafe { set(self.handle) };
    }
}

impl Drop for Callback {
    fn drop(&mut self) {
        // SAFETY: it takes any handle.
        unsafe { (self.torch.remove_callback)(self.handle) };
    }
}

/// `at::RecordFunctionCallback`.
#[repr(C)]
pub(super) struct RawCallback {
    start: *const c_void,
    end: *const c_void,
    sampling_probability: f64,
    scopes: [bool; SCOPES],
    needs_inputs: bool,
    /// Its other flags, and room for more, so that a later version reads no stray byte.
    rest: [bool; 29],
}

/// A subclass of `at::ObserverContext`, whose only virtual function is its destructor.
#[repr(C)]
struct Context<O> {
    /// The destructor for a context in place, and that for one on the heap.
    vtable: *const [unsafe extern "C" fn(*mut Self); 2],
    observer: Option<O>,
}

unsafe extern "C" fn delete<O>(context: *mut Context<O>) {
    // SAFETY: PyTorch deletes, once, the box that `start` gave it.
    guard::run(|| drop(unsafe { Box::from_raw(context) }));
}

/// Returns a `std::unique_ptr`, which C++ does through a pointer to the caller's memory.
unsafe extern "C" fn start<O: Observer>(
    result: &mut *mut Context<O>,
    address: *const c_void,
) -> &mut *mut Context<O> {
    *result = guard::or(ptr::null_mut(), || {
        let observer = Libtorch::get().and_then(|torch| O::start(Record { torch, address }));
        let vtable = const { &[delete::<O> as unsafe extern "C" fn(_); 2] };
        match observer {
            Some(_) => Box::into_raw(Box::new(Context { vtable, observer })),
            None => ptr::null_mut(),
        }
    });
    result
}

#[cfg(not(target_arch = "aarch64"))]
use start as start_entry;

/// AArch64 passes the pointer to the result in `x8`, and not as the first argument.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
unsafe extern "C" fn start_entry<O: Observer>() {
    std::arch::naked_asm!("mov x1, x0", "mov x0, x8", "b {}", sym start::<O>);
}

extern "C" fn end<O: Observer>(_record: *const c_void, context: Option<&mut Context<O>>) {
    if let Some(observer) = context.and_then(|context| context.observer.take()) {
        guard::run(|| observer.end());
    }
}
