//! The SDK's exit handler: its progress, and ending the process if it hangs.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::SeqCst;
use std::{ptr, thread};

use super::abi::Data;
use super::table::Original;
use super::{Sdk, hsa};

pub(super) const SHUT_DOWN: usize = 1;

const RUNNING: u8 = 0;
/// The SDK has waited for its work, and has called the tool's finaliser.
const FINALIZED: u8 = 1;
const FORCED: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(RUNNING);

pub(super) fn is_finalized() -> bool {
    STATE.load(SeqCst) != RUNNING
}

pub(super) unsafe extern "C" fn on_finalize(_data: Data) {
    // Another thread is running the exit handlers that come after this one, and will end the process.
    while STATE.compare_exchange(RUNNING, FINALIZED, SeqCst, SeqCst) == Err(FORCED) {
        thread::park();
    }
}

/// Skips HSA's shutdown during a forced exit, because the SDK is still waiting on HSA's signals.
pub(super) fn hook(table: &hsa::Table<'_>) {
    type ShutDown = unsafe extern "C-unwind" fn() -> c_int;
    static ORIGINAL: Original = Original::new();
    unsafe extern "C-unwind" fn shut_down() -> c_int {
        match STATE.load(SeqCst) {
            FORCED => hsa::SUCCESS,
            // SAFETY: the type is the slot's.
            _ => unsafe { ORIGINAL.get::<ShutDown>()() },
        }
    }
    // SAFETY: the type is the slot's.
    unsafe { ORIGINAL.replace(table.core, SHUT_DOWN, shut_down as ShutDown as *mut _) };
}

impl Sdk {
    /// Whether its exit handler has begun.
    pub fn is_finalizing(&self) -> bool {
        let mut state = 0;
        // SAFETY: the output is a local.
        unsafe { (self.is_finalized)(&mut state) };
        state != 0
    }

    /// Ends the process in place of the thread that is stuck in the SDK's exit handler. It runs the
    /// handlers and destructors that are left, and flushes C's streams.
    ///
    /// It returns at once unless that handler has begun, and has yet to reach the tool's finaliser.
    ///
    /// # Safety
    /// Until it reaches the finaliser, the stuck handler must not touch what the others destroy.
    pub unsafe fn force_exit(&self, status: c_int) {
        let is_stuck = !is_finalized() && self.is_finalizing();
        if is_stuck && (STATE.compare_exchange(RUNNING, FORCED, SeqCst, SeqCst)).is_ok() {
            // SAFETY: the process is exiting, and its exiting thread will run no further handler.
            unsafe { finish_exit(status) }
        }
    }

    /// Takes over from a [forced exit](Self::force_exit) that is stuck in a handler itself.
    ///
    /// It returns at once unless the exit was forced.
    ///
    /// # Safety
    /// That handler must never wake.
    pub unsafe fn force_exit_again(&self, status: c_int) {
        if STATE.load(SeqCst) == FORCED {
            // SAFETY: the process is exiting, and neither stuck thread will run a further handler.
            unsafe { finish_exit(status) }
        }
    }
}

/// Runs the handlers that have not begun. A second `exit` would wait for the first, from glibc 2.41 on.
unsafe fn finish_exit(status: c_int) -> ! {
    unsafe extern "C" {
        fn __cxa_finalize(library: *mut c_void);
    }
    // SAFETY: the caller's thread is the only one that still runs handlers.
    unsafe {
        __cxa_finalize(ptr::null_mut());
        libc::fflush(ptr::null_mut());
        libc::_exit(status)
    }
}
