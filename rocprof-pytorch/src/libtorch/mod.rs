//! PyTorch's C++ interface, found at run time. It has no policy.
//!
//! Functions are looked up by their mangled names, which fix their parameters. What a name cannot
//! fix is a struct's layout, so the [`SelfTest`] checks each of those on a known operator.

#![allow(unsafe_code, reason = "this module is the foreign-function boundary")]

mod allocator;
mod callbacks;
mod engine;
mod self_test;
mod values;

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use rocprof_sdk_sys::Library;

pub(crate) use self::allocator::{KnownTensor, MemoryObserver, watch_memory};
pub(crate) use self::callbacks::{Callback, Observer, Record, Scope};
pub(crate) use self::engine::{Label, Then};
pub(crate) use self::self_test::{SelfTest, layout};
pub(crate) use self::values::{Layout, List, Tensor, Value};

static LOADED: OnceLock<Result<Libtorch, String>> = OnceLock::new();

/// Declares [`Libtorch`], with a field for each function and the symbol that it is found by.
macro_rules! functions {
    ($($field:ident: fn($($parameter:ty),*) $(-> $result:ty)? = $symbol:literal;)*) => {
        /// The functions of the PyTorch that this process has loaded.
        #[derive(Debug)]
        pub(crate) struct Libtorch {
            library: Library,
            $($field: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Libtorch {
            fn new(library: Library) -> Result<Self, rocprof_sdk_sys::Error> {
                // SAFETY: each type is the one that the symbol's mangled name spells.
                unsafe { Ok(Self { library, $($field: library.function($symbol)?,)* }) }
            }
        }
    };
}

functions! {
    add_callback: fn(callbacks::RawCallback) -> u64 =
        c"_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE";
    remove_callback: fn(u64) = c"_ZN2at14removeCallbackEm";
    disable_callback: fn(u64) = c"_ZN2at15disableCallbackEm";
    reenable_callback: fn(u64) = c"_ZN2at16reenableCallbackEm";
    record_name: fn(*const c_void) -> *const c_char = c"_ZNK2at14RecordFunction4nameEv";
    record_is_async: fn(*const c_void) -> bool = c"_ZNK2at14RecordFunction7isAsyncEv";
    thread_id: fn() -> u64 = c"_ZN2at14RecordFunction15currentThreadIdEv";
    next_sequence_number: fn() -> u64 = c"_ZN2at15sequence_number4peekEv";
    graph_task_id: fn() -> i32 = c"_ZN5torch8autograd25get_current_graph_task_idEv";
    default_engine: fn() -> *mut c_void = c"_ZN5torch8autograd6Engine18get_default_engineEv";
    queue_callback: fn(*mut c_void, &mut engine::StdFunction) =
        c"_ZN5torch8autograd6Engine14queue_callbackESt8functionIFvvEE";
    debug_info: fn(usize) -> usize = c"_ZN3c1020ThreadLocalDebugInfo3getENS_13DebugInfoKindE";
    push_debug_info: fn(&mut engine::DebugInfoGuard, usize, &mut [usize; 2]) =
        c"_ZN3c1014DebugInfoGuardC1ENS_13DebugInfoKindESt10shared_ptrINS_13DebugInfoBaseEE";
    pop_debug_info: fn(&mut engine::DebugInfoGuard) = c"_ZN3c1014DebugInfoGuardD1Ev";
}

impl Libtorch {
    /// Finds the functions. The error says why they cannot be used.
    pub(crate) fn find() -> Result<&'static Self, String> {
        let find = || {
            if cfg!(not(any(target_arch = "x86_64", target_arch = "aarch64"))) {
                return Err("its hooks are written only for x86-64 and AArch64".to_owned());
            }
            let library = Library::loaded("libtorch_cpu.so");
            Self::new(library.ok_or("it has not loaded libtorch_cpu.so")?)
                .map_err(|error| error.to_string())
        };
        LOADED.get_or_init(find).as_ref().map_err(Clone::clone)
    }

    /// The functions, if [`find`](Self::find) has found them.
    #[inline]
    pub(crate) fn get() -> Option<&'static Self> {
        LOADED.get()?.as_ref().ok()
    }

    /// The value of a global variable that is one word long.
    ///
    /// # Safety
    /// If there is such a symbol, it is such a variable.
    unsafe fn word(&self, symbol: &CStr) -> Option<usize> {
        // SAFETY: the caller's promise.
        Some(unsafe { self.library.symbol(symbol)?.cast().read() })
    }
}
