//! HSA's signals, and the thread that runs their handlers.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

use super::hsa::{SUCCESS, Table};
use super::table::{Original, own_call};
use crate::guard;

pub(super) const SIGNAL_CREATE: usize = 37;
pub(super) const SIGNAL_DESTROY: usize = 38;
/// In the table of AMD's extensions.
pub(super) const SIGNAL_HANDLER: usize = 7;

const UNTIL_LESS: c_int = 2;

/// An `hsa_signal_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Signal(u64);

type Create = unsafe extern "C" fn(i64, u32, *const c_void, *mut Signal) -> c_int;
type Destroy = unsafe extern "C" fn(Signal) -> c_int;
type Handler = unsafe extern "C" fn(i64, *mut c_void) -> bool;
type SetHandler = unsafe extern "C" fn(Signal, c_int, i64, Handler, *mut c_void) -> c_int;

static CREATE: Original = Original::new();
static DESTROY: Original = Original::new();
static SET_HANDLER: Original = Original::new();
static HAS_FUNCTIONS: OnceLock<bool> = OnceLock::new();

pub(super) fn save(table: &Table<'_>) {
    HAS_FUNCTIONS.get_or_init(|| {
        CREATE.save(table.core, SIGNAL_CREATE)
            && DESTROY.save(table.core, SIGNAL_DESTROY)
            && SET_HANDLER.save(table.extensions, SIGNAL_HANDLER)
    });
}

/// Runs `action` on HSA's completion thread, after the handler that it is running now. False if HSA
/// has not started.
pub fn run_on_completion_thread(action: impl FnOnce() + Send + 'static) -> bool {
    create_with_handler(0, |_| action()).is_some()
}

/// Creates a signal. Once its value is below 1, `handler` runs and the signal is destroyed.
pub(super) fn create_with_handler<F: FnOnce(Signal) + Send + 'static>(
    value: i64,
    handler: F,
) -> Option<Signal> {
    unsafe extern "C" fn call<F: FnOnce(Signal)>(_value: i64, data: *mut c_void) -> bool {
        // SAFETY: it is the box made below, and returning false keeps HSA from calling again.
        let (signal, handler) = *unsafe { Box::from_raw(data.cast::<(Signal, F)>()) };
        own_call(|| {
            guard::run(|| handler(signal));
            // SAFETY: the type is the slot's, and the signal has had its one use.
            unsafe { DESTROY.get::<Destroy>()(signal) };
        });
        false
    }
    HAS_FUNCTIONS.get().filter(|&&has| has)?;
    let mut signal = Signal(0);
    // SAFETY: the types are the slots'. The box is HSA's only if it has taken the handler.
    own_call(|| unsafe {
        if CREATE.get::<Create>()(value, 0, ptr::null(), &mut signal) != SUCCESS {
            return None;
        }
        let data = Box::into_raw(Box::new((signal, handler)));
        let set_handler = SET_HANDLER.get::<SetHandler>();
        if set_handler(signal, UNTIL_LESS, 1, call::<F>, data.cast()) != SUCCESS {
            drop(Box::from_raw(data));
            DESTROY.get::<Destroy>()(signal);
            return None;
        }
        Some(signal)
    })
}
