//! What the tool library does when a vendor's runtime loads it into a program that was not changed.

use std::ffi::{CStr, OsString, c_void};
use std::path::Path;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;

use rocprof_sdk_sys::cuda::nvtx;
use rocprof_sdk_sys::kokkos::Callbacks;
use rocprof_sdk_sys::rocprofiler::{ConfigureArgs, RuntimeTables};
use rocprof_sdk_sys::{guard, ompt};

use super::{instances, startup};
use crate::marker::instances::TOOL_VARIABLE;
use crate::options::Options;
use crate::os::process::extended;
use crate::{Domain, gpu, hpc, os};

/// Added to the tool library's path, this names the small library that waits for `MPI_Init`.
pub const PRELOAD_SUFFIX: &str = ".preload";

/// The variables that have the vendors' runtimes, and any marked code that finds no recorder, load
/// the tool library at `tool`.
pub fn injection(tool: &Path) -> Vec<(&'static str, OsString)> {
    let mut variables = gpu::injection(tool);
    variables.extend(TOOL_VARIABLE.to_str().map(|name| (name, tool.into())));
    // A runtime takes the first that it can, so the user's own stays in front.
    variables.push(extended(ompt::VARIABLE, tool.as_os_str()));
    let preload = OsString::from_iter([tool.as_os_str(), PRELOAD_SUFFIX.as_ref()]);
    match variables.iter_mut().find(|(name, _)| *name == "LD_PRELOAD") {
        Some((_, list)) => list.extend([":".into(), preload]),
        None => variables.push(extended("LD_PRELOAD", &preload)),
    }
    // AddressSanitizer would refuse to start behind a preloaded library.
    variables.push(extended(
        "ASAN_OPTIONS",
        "verify_asan_link_order=0".as_ref(),
    ));
    variables
}

/// Starts the profile that the environment asks for, unless that has been tried.
pub fn start() {
    guard::run(|| startup::load(true));
}

/// Starts it as the program is about to initialise MPI, if it wants MPI.
pub fn start_for_mpi() {
    guard::run(|| _ = start_if(|options| options.domains.contains(&Domain::Mpi)));
}

/// Kokkos's callbacks. The first call starts the profile, if it wants Kokkos.
pub fn kokkos_callbacks() -> &'static Callbacks {
    static CALLBACKS: OnceLock<&Callbacks> = OnceLock::new();
    let find = || {
        start_if(hpc::kokkos::is_wanted_by);
        let owners = instances::owner().and_then(|owner| owner.kokkos_callbacks());
        owners.unwrap_or_else(hpc::kokkos::callbacks)
    };
    CALLBACKS.get_or_init(|| guard::or(&Callbacks::NONE, find))
}

/// Answers `ompt_start_tool`.
pub fn openmp_tool() -> *mut c_void {
    guard::or(ptr::null_mut(), || {
        match (start_if(hpc::openmp::is_wanted_by), instances::owner()) {
            (false, _) => ptr::null_mut(),
            (true, Some(owner)) => owner.openmp_tool(),
            (true, None) => hpc::openmp::start_result(),
        }
    })
}

/// Returns whether the options of `run` want what has just started.
fn start_if(wants: fn(&Options) -> bool) -> bool {
    let options = os::shielded_with_stack(|| Options::default().resolve());
    let is_wanted = options.is_ok_and(|options| wants(&options));
    if is_wanted {
        startup::load(false);
    }
    is_wanted
}

/// Answers `InitializeInjectionNvtx2`.
pub fn serve_nvtx(client: nvtx::Client) -> bool {
    guard::or(false, || {
        if let Some(owner) = instances::owner() {
            return owner.serve_nvtx(client);
        }
        startup::load(false);
        client.serve(gpu::on_nvtx)
    })
}

/// Answers `rocprofiler_configure`.
pub fn configure(arguments: &ConfigureArgs) -> *const c_void {
    guard::or(ptr::null(), || match instances::owner() {
        Some(owner) => owner.configure(arguments),
        None => arguments.accept(c"rocprof", start),
    })
}

/// Answers `rocprofiler_set_api_table`.
pub fn forward_tables(tables: &RuntimeTables) -> i32 {
    guard::or(0, || {
        gpu::forward_tables(tables).unwrap_or_else(|| {
            // With no SDK to configure the tool, the profile still starts or says why it cannot.
            start();
            0
        })
    })
}

/// The ROCTx function that the preloaded one of this name is to call.
pub fn roctx_function(name: &CStr) -> Option<NonNull<c_void>> {
    guard::or(None, || gpu::roctx_function(name))
}
