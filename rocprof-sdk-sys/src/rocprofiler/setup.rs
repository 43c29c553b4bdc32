//! Registering as a tool, and the calls that work only during registration.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::path::Path;
use std::{env, ptr};

use super::abi::{self, Data, Opaque};
use super::environment::{self, FORCE_LOAD, SDK_PATH, SETS_SDK_PATH};
use super::record::Service;
use super::sdk::call;
use super::table::Slots;
use super::{Context, Kind, Record, Sdk, hip, hsa, roctx, teardown};
use crate::{Error, Library, guard};

/// The library through which runtimes hand their tables to the SDK.
pub const REGISTER_FILE_NAME: &str = "librocprofiler-register.so.0";

/// Proof that a tool is registering, and so may configure services.
#[derive(Debug)]
pub struct Setup<'a> {
    pub(super) sdk: &'a Sdk,
}

/// A runtime's table of functions, which the tool can hook before the runtime first uses it.
#[derive(Debug)]
#[non_exhaustive]
pub enum Table<'a> {
    /// HSA's.
    Hsa(hsa::Table<'a>),
    /// The HIP runtime's.
    Hip(hip::Table<'a>),
    /// One of ROCTx's three.
    Roctx(roctx::Table<'a>),
}

/// The state that [`Sdk::register`] shares with the SDK's callbacks, which run on its thread.
struct Registration<'a> {
    name: &'static CStr,
    initialize: &'a mut dyn FnMut(),
    result: abi::ConfigureResult,
}

thread_local!(static REGISTRATION: Cell<Data> = const { Cell::new(ptr::null_mut()) });

impl Sdk {
    /// Registers a tool called `name`, and returns the result of `configure`.
    ///
    /// The SDK starts a thread and installs an exit handler, and the environment changes until
    /// [`restore_environment`](super::restore_environment). `configure` must not start HIP or HSA.
    ///
    /// # Safety
    /// As for [`env::set_var`], because both this and the SDK set variables.
    pub unsafe fn register<T>(
        &self,
        name: &'static CStr,
        configure: impl FnOnce(&Setup<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if super::is_in_tool_setup() {
            return configure(&Setup { sdk: self });
        }
        let (mut configure, mut outcome) = (Some(configure), None);
        let mut registration = Registration {
            name,
            initialize: &mut || outcome = configure.take().map(|f| f(&Setup { sdk: self })),
            result: abi::ConfigureResult::default(),
        };
        self.load_register();
        environment::preserve(FORCE_LOAD);
        if env::var_os(SDK_PATH).is_none() {
            // SAFETY: the caller's promise.
            unsafe {
                environment::set_until_hsa_starts(SDK_PATH, self.path());
                environment::set_until_hsa_starts(SETS_SDK_PATH, "0");
            }
        }
        // SAFETY: the type is the function's. The callbacks find the registration only until this
        // block ends.
        let status = unsafe {
            let force: abi::ForceConfigure =
                self.library.function(c"rocprofiler_force_configure")?;
            REGISTRATION.set((&raw mut registration).cast());
            let status = force(on_configure);
            REGISTRATION.set(ptr::null_mut());
            status
        };
        // If `configure` ran, the status is of a later step in an SDK that lets tools join late.
        if outcome.is_none() {
            self.check("rocprofiler_force_configure", status)?;
        }
        outcome.unwrap_or_else(|| {
            let (function, status) = ("rocprofiler_force_configure", "no call to the tool".into());
            Err(Error::Call { function, status })
        })
    }

    /// SDK 1.3 prints a warning unless it finds rocprofiler-register among the global symbols.
    fn load_register(&self) {
        let name = Path::new(REGISTER_FILE_NAME);
        let loaded = Library::loaded(REGISTER_FILE_NAME).map(|_| name.to_owned());
        let mut paths = (loaded.into_iter()).chain([self.path().with_file_name(name), name.into()]);
        paths.find_map(|path| Library::open(&path, true).ok());
    }
}

unsafe extern "C" fn on_configure(
    version: u32,
    _version_text: *const c_char,
    _priority: u32,
    client: Data,
) -> *const abi::ConfigureResult {
    // SAFETY: the pointer is null unless `register` is on this thread's stack.
    let Some(tool) = (unsafe { REGISTRATION.get().cast::<Registration<'_>>().as_mut() }) else {
        return ptr::null();
    };
    // SAFETY: they are the SDK's own arguments.
    tool.result = unsafe { configure_result(version, client, tool.name, on_initialize) };
    // The SDK copies it.
    &raw const tool.result
}

pub(super) fn is_registering() -> bool {
    !REGISTRATION.get().is_null()
}

/// Sets the tool's name, and builds the result of its configure function.
///
/// # Safety
/// `version` and `client` are those that the SDK is calling a configure function with.
pub(super) unsafe fn configure_result(
    version: u32,
    client: Data,
    name: &'static CStr,
    initialize: unsafe extern "C" fn(Opaque, Data) -> c_int,
) -> abi::ConfigureResult {
    // SAFETY: the SDK passes a client id with its version's layout.
    unsafe {
        match version / 10000 {
            0 => (*client.cast::<abi::ClientV0>()).name = name.as_ptr(),
            _ => (*client.cast::<abi::ClientV1>()).name = name.as_ptr(),
        }
    }
    abi::ConfigureResult {
        size: size_of::<abi::ConfigureResult>() as u64,
        initialize: Some(initialize),
        finalize: Some(teardown::on_finalize),
        ..abi::ConfigureResult::default()
    }
}

unsafe extern "C" fn on_initialize(_finalize: Opaque, _data: Data) -> c_int {
    // SAFETY: the pointer is null unless `register` is on this thread's stack.
    if let Some(tool) = unsafe { REGISTRATION.get().cast::<Registration<'_>>().as_mut() } {
        guard::run(&mut *tool.initialize);
    }
    0
}

impl Setup<'_> {
    /// A new context, stopped.
    pub fn context(&self) -> Result<Context, Error> {
        // The SDK refuses a handle that is not zero.
        let mut handle = 0;
        // SAFETY: the type is the function's, and the output is a local.
        unsafe {
            call!(self.sdk, c"rocprofiler_create_context": abi::CreateContext,
                (&mut handle))
        }?;
        Ok(Context(handle))
    }

    /// Sends `kind`'s records to `handler`, on the thread where each arises, while `context` runs.
    /// An empty list of `operations` means all.
    pub fn trace(
        &self,
        context: Context,
        kind: &Kind,
        operations: &[i32],
        handler: impl Fn(&Record<'_>) + Sync + 'static,
    ) -> Result<(), Error> {
        let (callback, service) = Service::leak(self.sdk, kind, Box::new(handler))?;
        let count = operations.len();
        let operations = if count == 0 {
            ptr::null()
        } else {
            operations.as_ptr()
        };
        // SAFETY: the type is the function's, the callback has this version's signature, and the
        // service lives for ever.
        unsafe {
            call!(self.sdk, c"rocprofiler_configure_callback_tracing_service":
                abi::ConfigureCallbacks,
                (context.0, kind.id, operations, count, callback, service))
        }
    }

    /// Passes `handler` each table of a runtime that starts from now on.
    pub fn watch_tables(&self, handler: fn(Table<'_>)) -> Result<(), Error> {
        let tables = abi::HSA_TABLE
            | abi::HIP_TABLE
            | abi::ROCTX_CORE_TABLE
            | abi::ROCTX_CONTROL_TABLE
            | abi::ROCTX_NAME_TABLE;
        // SAFETY: the type is the function's, and `on_table` casts the data back to a handler.
        unsafe {
            call!(self.sdk, c"rocprofiler_at_intercept_table_registration": abi::WatchTables,
                (on_table, tables, handler as Data))
        }
    }
}

unsafe extern "C" fn on_table(
    kind: c_int,
    version: u64,
    _instance: u64,
    tables: *const Data,
    count: u64,
    handler: Data,
) {
    if count == 0 {
        return;
    }
    // SAFETY: the SDK passes a table of the kind that it names, and the data is `watch_tables`'s.
    unsafe {
        let handler = std::mem::transmute::<Data, fn(Table<'_>)>(handler);
        let roctx = |part| Table::Roctx(roctx::Table::new(part, Slots::after_size(*tables)));
        let table = match kind {
            abi::HSA_TABLE => Table::Hsa(hsa::Table::new(*tables)),
            abi::HIP_TABLE => Table::Hip(hip::Table::new(Slots::after_size(*tables), version)),
            abi::ROCTX_CORE_TABLE => roctx(roctx::Part::Core),
            abi::ROCTX_CONTROL_TABLE => roctx(roctx::Part::Control),
            abi::ROCTX_NAME_TABLE => roctx(roctx::Part::Names),
            _ => return,
        };
        guard::run(|| handler(table));
    }
}

/// Makes rocprofiler-register send the tables of runtimes that started before the SDK. It does
/// nothing on ROCm 6.
pub fn propagate_earlier_tables() {
    let name = c"rocprofiler_register_invoke_nonpropagated_registrations";
    let Some(register) = Library::loaded(REGISTER_FILE_NAME) else {
        return;
    };
    // SAFETY: it takes nothing and returns a status.
    unsafe {
        if let Ok(invoke) = register.function::<unsafe extern "C" fn() -> c_int>(name) {
            invoke();
        }
    }
}
