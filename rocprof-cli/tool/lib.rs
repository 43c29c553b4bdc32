//! The tool library, which a vendor's runtime loads into a program that was not changed.
//!
//! The command's build script builds it and embeds it. It is apart from `librocprof.so`, because a
//! visible `rocprofiler_configure` aborts a HIP program on a machine without AMD's SDK.

#![allow(
    unsafe_code,
    non_snake_case,
    reason = "these are the vendors' entry points"
)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem;
use std::ptr::NonNull;

use rocprof::__private::tool::kokkos::{Pointer, Space, Text, Words};
use rocprof::__private::tool::{self, ConfigureArgs, RuntimeTables};
// Its exported functions are what the hooks in a Python program call.
use rocprof_pytorch as _;

#[global_allocator]
static ALLOCATOR: rocprof::__private::Allocator = rocprof::__private::Allocator::new();

// It is loaded while a runtime is starting, which is no moment to start a profile unasked.
rocprof::__never_profile_this_program!();
rocprof::__export_nvtx_tool!();

/// Called by AMD's SDK, through `ROCP_TOOL_LIBRARIES`.
///
/// # Safety
/// The arguments are the SDK's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprofiler_configure(
    version: u32,
    _version_text: *const c_char,
    _priority: u32,
    client: *mut c_void,
) -> *const c_void {
    // SAFETY: the caller's promise.
    tool::configure(&unsafe { ConfigureArgs::new(version, client) })
}

/// Called by AMD's runtimes, which `ROCPROFILER_REGISTER_LIBRARY` tells that this is the SDK.
///
/// # Safety
/// The arguments are rocprofiler-register's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprofiler_set_api_table(
    name: *const c_char,
    version: u64,
    instance: u64,
    tables: *mut *mut c_void,
    count: u64,
) -> c_int {
    // SAFETY: the caller's promise.
    tool::forward_tables(&unsafe { RuntimeTables::new(name, version, instance, tables, count) })
}

/// Called by `roctx.c`.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprof_tool_find_roctx(name: *const c_char) -> Option<NonNull<c_void>> {
    // SAFETY: the caller's promise.
    tool::roctx_function(unsafe { CStr::from_ptr(name) })
}

/// Called by NVIDIA's driver, through `CUDA_INJECTION64_PATH`.
#[unsafe(no_mangle)]
pub extern "C" fn InitializeInjection() -> c_int {
    tool::start();
    1
}

/// Called by `preload.c`.
#[unsafe(no_mangle)]
pub extern "C" fn rocprof_tool_start_mpi() {
    tool::start_for_mpi();
}

/// Called by an OpenMP runtime, through `OMP_TOOL_LIBRARIES`.
#[unsafe(no_mangle)]
pub extern "C" fn ompt_start_tool(_version: u32, _runtime: *const c_char) -> *mut c_void {
    tool::openmp_tool()
}

macro_rules! export_kokkos_callbacks {
    ($($index:literal $name:ident($($parameter:ident: $type:ty),*);)*) => {$(
        /// Called by Kokkos, through `KOKKOS_TOOLS_LIBS`.
        ///
        /// # Safety
        /// The arguments are Kokkos's.
        #[unsafe(no_mangle)]
        pub unsafe extern "C-unwind" fn $name($($parameter: $type),*) {
            type Callback = Option<unsafe extern "C-unwind" fn($($type),*)>;
            // SAFETY: the table has 0 there, or a function of this one's type.
            unsafe {
                let callback = mem::transmute::<usize, Callback>(tool::kokkos_callbacks().0[$index]);
                callback.inspect(|callback| callback($($parameter),*));
            }
        }
    )*};
}

tool::kokkos_table!(export_kokkos_callbacks);
