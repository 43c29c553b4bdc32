//! Hooking a runtime's table: replacing a function with a wrapper that calls it.

use std::cell::Cell;
use std::ffi::c_void;
use std::slice;
use std::sync::atomic::{AtomicPtr, Ordering};

/// The entries of a table. They are atomic because other threads may be calling through it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Slots<'a>(&'a [AtomicPtr<c_void>]);

impl Slots<'_> {
    /// # Safety
    ///
    /// `table` must be `size` bytes long, and hold only function pointers after `header` bytes.
    pub(super) unsafe fn new(table: *mut c_void, header: usize, size: usize) -> Self {
        let count = size.saturating_sub(header) / size_of::<*mut c_void>();
        // SAFETY: the caller's promise.
        Self(unsafe { slice::from_raw_parts(table.byte_add(header).cast(), count) })
    }

    /// # Safety
    ///
    /// `table` must hold its size in bytes, and then only function pointers.
    pub(super) unsafe fn after_size(table: *mut c_void) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::new(table, size_of::<usize>(), table.cast::<usize>().read()) }
    }
}

/// The original function of one slot, in one table.
pub(super) struct Original(AtomicPtr<c_void>);

impl Original {
    pub(super) const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    /// Saves the function. False if the table lacks it, or a different one was saved before.
    ///
    /// The same function recurs when a table is reset: when HSA restarts, or for a late tool.
    pub(super) fn save(&self, table: Slots<'_>, slot: usize) -> bool {
        let Some(entry) = table.0.get(slot) else {
            return false;
        };
        let (none, function) = (std::ptr::null_mut(), entry.load(Ordering::Acquire));
        let claim = (self.0).compare_exchange(none, function, Ordering::AcqRel, Ordering::Acquire);
        !function.is_null() && claim.err().is_none_or(|known| known == function)
    }

    /// Saves the function, and puts `wrapper` in its place.
    ///
    /// # Safety
    ///
    /// `wrapper` must have the slot's signature.
    pub(super) unsafe fn replace(
        &self,
        table: Slots<'_>,
        slot: usize,
        wrapper: *mut c_void,
    ) -> bool {
        let is_saved = self.save(table, slot);
        if is_saved {
            table.0[slot].store(wrapper, Ordering::Release);
        }
        is_saved
    }

    pub(super) fn is_saved(&self) -> bool {
        !self.0.load(Ordering::Acquire).is_null()
    }

    /// # Safety
    ///
    /// The function must have been saved, as it has in its wrapper, and `F` must be its type.
    #[inline]
    pub(super) unsafe fn get<F: Copy>(&self) -> F {
        // SAFETY: the caller's promise.
        unsafe { std::mem::transmute_copy(&self.0.load(Ordering::Acquire)) }
    }
}

thread_local!(static IS_OWN_CALL: Cell<bool> = const { Cell::new(false) });

/// Marks calls through a table as this crate's own, since the SDK may be tracing them.
pub(super) fn own_call<T>(call: impl FnOnce() -> T) -> T {
    let outer = IS_OWN_CALL.replace(true);
    let result = call();
    IS_OWN_CALL.set(outer);
    result
}

/// Whether the call that this thread is in was made by this crate, and not by the program.
pub fn is_own_call() -> bool {
    IS_OWN_CALL.get()
}

/// Wraps one slot. `$original` is the replaced function, as a safe closure with no arguments.
macro_rules! wrap {
    (
        $table:expr, $slot:expr, <$hooks:ident: $bound:path>,
        fn($($argument:ident: $type:ty),*) -> $result:ty, |$original:ident| $body:expr
    ) => {{
        static ORIGINAL: $crate::rocprofiler::table::Original =
            $crate::rocprofiler::table::Original::new();
        type Function = unsafe extern "C-unwind" fn($($type),*) -> $result;
        #[allow(clippy::extra_unused_type_parameters, reason = "some wrappers call no hook")]
        unsafe extern "C-unwind" fn wrapper<$hooks: $bound>($($argument: $type),*) -> $result {
            // SAFETY: the runtime's caller chose the arguments, for the function of this slot.
            let $original = || unsafe { ORIGINAL.get::<Function>()($($argument),*) };
            $body
        }
        // SAFETY: the signature is declared beside the slot's number, and tests check both.
        unsafe { ORIGINAL.replace($table, $slot, wrapper::<$hooks> as Function as *mut _) }
    }};
}

pub(super) use wrap;
