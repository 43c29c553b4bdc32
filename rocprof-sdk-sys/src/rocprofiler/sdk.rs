//! Loading the SDK, and the calls that work at any time.

use std::ffi::{c_int, c_void};
use std::path::{Path, PathBuf};
use std::slice;

use super::abi::{self, Data, Status};
use super::kind::{Kind, KindQueries};
use super::teardown;
use crate::library::file_of;
use crate::{Error, Library, Version, guard};

const START_ATTEMPTS: u32 = 8;

/// Looks up a function of the given type, calls it, and checks its status.
macro_rules! call {
    ($sdk:expr, $name:literal: $type:ty, ($($argument:expr),*)) => {{
        let function: $type = $sdk.library.function($name)?;
        $sdk.check($name.to_str().unwrap_or_default(), function($($argument),*))
    }};
}

pub(super) use call;

/// A set of services that start and stop together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context(pub(super) u64);

/// A loaded `librocprofiler-sdk`.
#[derive(Debug)]
pub struct Sdk {
    version: Version,
    path: PathBuf,
    status_name: abi::GetStatusName,
    is_initialized: abi::IsInitialized,
    pub(super) is_finalized: abi::IsInitialized,
    query_agents: abi::QueryAgents,
    callback_kinds: KindQueries,
    start_context: abi::StartContext,
    stop_context: abi::StopContext,
    pub(super) library: Library,
}

impl Sdk {
    /// The library's file names. The last is listed only to be reported as unsupported.
    pub const FILE_NAMES: [&str; 4] = [
        "librocprofiler-sdk.so.1",
        "librocprofiler-sdk.so.0",
        "librocprofiler-sdk.so",
        "librocprofiler-sdk.so.2",
    ];

    /// Loads the library at `path`, or by that name on the loader's path. This starts nothing.
    pub fn open(path: &Path) -> Result<Self, Error> {
        // rocprofiler-register looks for it among the global symbols, and aborts if that fails.
        let library = Library::open(path, true)?;
        let mut version = Version::default();
        // SAFETY: each type is declared after its function, and the outputs are locals.
        unsafe {
            let get_version: abi::GetVersion = library.function(c"rocprofiler_get_version")?;
            get_version(&mut version.major, &mut version.minor, &mut version.patch);
            if version.major > 1 {
                return Err(Error::UnknownVersion(version));
            }
            Ok(Self {
                version,
                path: file_of(get_version as *const c_void).unwrap_or_else(|| path.into()),
                status_name: library.function(c"rocprofiler_get_status_name")?,
                is_initialized: library.function(c"rocprofiler_is_initialized")?,
                is_finalized: library.function(c"rocprofiler_is_finalized")?,
                query_agents: library.function(c"rocprofiler_query_available_agents")?,
                callback_kinds: KindQueries::resolve(
                    library,
                    [
                        c"rocprofiler_iterate_callback_tracing_kinds",
                        c"rocprofiler_iterate_callback_tracing_kind_operations",
                        c"rocprofiler_query_callback_tracing_kind_name",
                        c"rocprofiler_query_callback_tracing_kind_operation_name",
                    ],
                )?,
                start_context: library.function(c"rocprofiler_start_context")?,
                stop_context: library.function(c"rocprofiler_stop_context")?,
                library,
            })
        }
    }

    /// The library's version.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The file that was loaded.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the SDK has configured its tools, or is doing so.
    pub fn is_initialized(&self) -> bool {
        let mut state = 0;
        // SAFETY: the output is a local.
        unsafe { (self.is_initialized)(&mut state) };
        state != 0
    }

    /// Passes `visit` every agent of the machine, regardless of the device masks.
    pub fn agents(&self, mut visit: impl FnMut(&abi::Agent<'_>)) -> Result<(), Error> {
        type Visit<'a> = &'a mut dyn FnMut(&abi::Agent<'_>);
        unsafe extern "C" fn on_agents(
            _version: c_int,
            agents: *const *const c_void,
            count: usize,
            visit: Data,
        ) -> Status {
            if count > 0 {
                // SAFETY: the SDK passes `count` agents, and `visit` is the one passed below.
                unsafe {
                    for &agent in slice::from_raw_parts(agents, count) {
                        guard::run(|| (*visit.cast::<Visit<'_>>())(&abi::read_sized(agent)));
                    }
                }
            }
            abi::SUCCESS
        }
        let mut visit: Visit<'_> = &mut visit;
        let (version, size) = (abi::AGENT_VERSION, abi::SHORTEST_AGENT);
        // SAFETY: the callback runs only during the call.
        let status =
            unsafe { (self.query_agents)(version, on_agents, size, (&raw mut visit).cast()) };
        self.check("rocprofiler_query_available_agents", status)
    }

    /// Every kind of callback that this version has.
    pub fn kinds(&self) -> Vec<Kind> {
        self.callback_kinds.kinds(|_| true)
    }

    /// Starts a context. Starting one twice is harmless.
    pub fn start(&self, context: Context) -> Result<(), Error> {
        // Threads that start contexts at once can pick the same slot, and only one of them gets it.
        let start =
            || self.call_with_handle("rocprofiler_start_context", self.start_context, context.0);
        let lost_race = |it: &Result<(), Error>| it.as_ref().is_err_and(|it| it.is("NOT_STARTED"));
        (1..START_ATTEMPTS).fold(
            start(),
            |last, _| if lost_race(&last) { start() } else { last },
        )
    }

    /// Stops a context. Work that is in flight is still reported.
    pub fn stop(&self, context: Context) -> Result<(), Error> {
        self.call_with_handle("rocprofiler_stop_context", self.stop_context, context.0)
    }

    pub(super) fn call_with_handle(
        &self,
        name: &'static str,
        call: abi::StartContext,
        handle: u64,
    ) -> Result<(), Error> {
        if teardown::is_finalized() {
            return Ok(());
        }
        // SAFETY: the SDK checks the handle, and has not destroyed what it refers to.
        self.check(name, unsafe { call(handle) })
    }

    pub(super) fn check(&self, function: &'static str, status: Status) -> Result<(), Error> {
        if status == abi::SUCCESS {
            return Ok(());
        }
        // SAFETY: any number is allowed, and gives a static string or null.
        let name = unsafe { (self.status_name)(status) }.get();
        let status = match &*name {
            "" => format!("status {status}"),
            name => name.to_owned(),
        };
        Err(Error::Call { function, status })
    }
}
