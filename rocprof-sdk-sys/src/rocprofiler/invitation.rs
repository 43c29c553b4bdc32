//! Registering from a tool library, which the SDK loads and calls as it starts.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

use super::abi::{Data, Opaque};
use super::{Error, Sdk, setup};
use crate::guard;

static ON_SETUP: OnceLock<fn()> = OnceLock::new();

thread_local!(static IS_INVITED: Cell<bool> = const { Cell::new(false) });

/// The SDK's call to a tool's `rocprofiler_configure`.
#[derive(Debug)]
#[repr(C)]
pub struct Invitation {
    version: u32,
    client: Data,
}

impl Invitation {
    /// # Safety
    /// These are the first and the last argument of that call, which has not returned.
    pub unsafe fn new(version: u32, client: *mut c_void) -> Self {
        Self { version, client }
    }

    /// Gives the call's result. The SDK then calls `on_setup`, in which
    /// [`Sdk::register`](super::Sdk::register) works though the SDK is starting.
    ///
    /// It declines if that method is what started the SDK, or an invitation was accepted before.
    pub fn accept(&self, name: &'static CStr, on_setup: fn()) -> *const c_void {
        if setup::is_registering() || ON_SETUP.set(on_setup).is_err() {
            return ptr::null();
        }
        // SAFETY: `new`'s caller promised that these are the SDK's.
        let result = unsafe { setup::introduce(self.version, self.client, name, on_initialize) };
        Box::into_raw(Box::new(result)).cast_const().cast()
    }
}

/// A call from rocprofiler-register to `rocprofiler_set_api_table`, on its way to the SDK.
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
    /// These are the arguments of that call, which has not returned.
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
    /// Makes the call, and returns its status. The SDK starts, and invites its tools, at the first.
    pub fn take_tables(&self, it: &RuntimeTables) -> Result<c_int, Error> {
        type SetTables = unsafe extern "C" fn(*const c_char, u64, u64, *mut Data, u64) -> c_int;
        // SAFETY: the type is the function's, and `new`'s caller vouched for the arguments.
        unsafe {
            let set: SetTables = self.library.function(c"rocprofiler_set_api_table")?;
            Ok(set(it.name, it.version, it.instance, it.tables, it.count))
        }
    }
}

/// Whether this thread is in the `on_setup` of an accepted [`Invitation`].
pub fn is_invited() -> bool {
    IS_INVITED.get()
}

unsafe extern "C" fn on_initialize(_finalize: Opaque, _data: Data) -> c_int {
    IS_INVITED.set(true);
    ON_SETUP.get().inspect(|on_setup| guard::run(on_setup));
    IS_INVITED.set(false);
    0
}
