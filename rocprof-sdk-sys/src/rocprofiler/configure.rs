//! Registering from a tool library, which the SDK loads and calls as it starts.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

use super::abi::{Data, Opaque};
use super::{Sdk, setup};
use crate::{Error, guard};

static ON_SETUP: OnceLock<fn()> = OnceLock::new();

thread_local!(static IS_IN_SETUP: Cell<bool> = const { Cell::new(false) });

/// The arguments of the SDK's call to a tool's `rocprofiler_configure`.
#[derive(Debug)]
#[repr(C)]
pub struct ConfigureArgs {
    version: u32,
    client: Data,
}

impl ConfigureArgs {
    /// # Safety
    /// These are that call's first and last arguments, and the result is dropped before it returns.
    pub unsafe fn new(version: u32, client: *mut c_void) -> Self {
        Self { version, client }
    }

    /// Returns the call's result. The SDK then calls `on_setup`, in which
    /// [`Sdk::register`](super::Sdk::register) works although the SDK is already starting.
    ///
    /// Returns null if that method is what started the SDK, or if a call was accepted before.
    pub fn accept(&self, name: &'static CStr, on_setup: fn()) -> *const c_void {
        if setup::is_registering() || ON_SETUP.set(on_setup).is_err() {
            return ptr::null();
        }
        // SAFETY: `new`'s caller promised that these are the SDK's.
        let result =
            unsafe { setup::configure_result(self.version, self.client, name, on_initialize) };
        Box::into_raw(Box::new(result)).cast_const().cast()
    }
}

/// The arguments of rocprofiler-register's call to `rocprofiler_set_api_table`.
#[derive(Debug)]
pub struct RuntimeTables {
    name: *const c_char,
    version: u64,
    instance: u64,
    tables: *mut Data,
    count: u64,
}

impl RuntimeTables {
    /// # Safety
    /// These are that call's arguments, and the result is dropped before it returns.
    pub unsafe fn new(
        name: *const c_char,
        version: u64,
        instance: u64,
        tables: *mut *mut c_void,
        count: u64,
    ) -> Self {
        Self {
            name,
            version,
            instance,
            tables,
            count,
        }
    }
}

impl Sdk {
    /// Forwards the call, and returns its status. The first starts the SDK and its tools.
    pub fn set_api_table(&self, it: &RuntimeTables) -> Result<c_int, Error> {
        type SetTables = unsafe extern "C" fn(*const c_char, u64, u64, *mut Data, u64) -> c_int;
        // SAFETY: the type is the function's, and `new`'s caller promised the arguments.
        unsafe {
            let set: SetTables = self.library.function(c"rocprofiler_set_api_table")?;
            Ok(set(it.name, it.version, it.instance, it.tables, it.count))
        }
    }
}

/// Whether this thread is in the `on_setup` given to [`ConfigureArgs::accept`].
pub fn is_in_tool_setup() -> bool {
    IS_IN_SETUP.get()
}

unsafe extern "C" fn on_initialize(_finalize: Opaque, _data: Data) -> c_int {
    IS_IN_SETUP.set(true);
    ON_SETUP.get().inspect(|on_setup| guard::run(on_setup));
    IS_IN_SETUP.set(false);
    0
}
