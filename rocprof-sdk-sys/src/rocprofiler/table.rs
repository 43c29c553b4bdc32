//! Putting a function of ours in a runtime's table, in front of the one that is there.

use std::cell::Cell;
use std::ffi::c_void;
use std::slice;
use std::sync::atomic::{AtomicPtr, Ordering};

/// The entries of a table. They are atomic because a table can be in use while it is lent.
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

/// Remembers the function that a table had in some slot. It serves one table only.
pub(super) struct Original(AtomicPtr<c_void>);

impl Original {
    pub(super) const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    /// Returns false if the table lacks the function, or another has been remembered already.
    ///
    /// The same one is met again when a table is reset: HSA's on a restart, any for a late tool.
    pub(super) fn remember(&self, table: Slots<'_>, slot: usize) -> bool {
        let Some(entry) = table.0.get(slot) else {
            return false;
        };
        let (none, function) = (std::ptr::null_mut(), entry.load(Ordering::Acquire));
        let claim = (self.0).compare_exchange(none, function, Ordering::AcqRel, Ordering::Acquire);
        !function.is_null() && claim.err().is_none_or(|known| known == function)
    }

    /// Remembers the function, and puts `wrapper` in its place.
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
        let remembered = self.remember(table, slot);
        if remembered {
            table.0[slot].store(wrapper, Ordering::Release);
        }
        remembered
    }

    pub(super) fn is_known(&self) -> bool {
        !self.0.load(Ordering::Acquire).is_null()
    }

    /// # Safety
    ///
    /// The function must be known, as it is to its wrapper, and `F` must be its type.
    #[inline]
    pub(super) unsafe fn get<F: Copy>(&self) -> F {
        // SAFETY: the caller's promise.
        unsafe { std::mem::transmute_copy(&self.0.load(Ordering::Acquire)) }
    }
}

thread_local!(static IS_OWN_CALL: Cell<bool> = const { Cell::new(false) });

/// Makes calls of our own through a table, whose functions the SDK may be tracing.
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
