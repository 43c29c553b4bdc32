//! What the tool library exports, and what the command needs to have it loaded.

pub use rocprof_sdk_sys::cuda::nvtx::{Client as NvtxClient, Extension as NvtxExtension};
pub use rocprof_sdk_sys::rocprofiler::{ConfigureArgs, RuntimeTables};
pub use rocprof_sdk_sys::{__kokkos_callbacks as kokkos_table, kokkos};

pub use crate::gpu::ROCTX_SUFFIX;
pub use crate::os::process::job_size;
pub use crate::session::tool::*;
pub use crate::store::ledger::{VARIABLE as LEDGER_VARIABLE, read as read_ledger};

/// Exports the entry points through which each copy of NVTX reaches the library that this is in.
#[doc(hidden)]
#[macro_export]
macro_rules! __export_nvtx_tool {
    () => {
        #[allow(unsafe_code, non_snake_case, reason = "these are NVTX's entry points")]
        const _: () = {
            use $crate::__private::tool::{NvtxClient, NvtxExtension, serve_nvtx};

            #[unsafe(no_mangle)]
            extern "C" fn InitializeInjectionNvtx2(client: NvtxClient) -> ::core::ffi::c_int {
                serve_nvtx(client).into()
            }

            #[unsafe(no_mangle)]
            extern "C" fn InitializeInjectionNvtxExtension(
                extension: &NvtxExtension,
            ) -> ::core::ffi::c_int {
                extension.serve(serve_nvtx).into()
            }
        };
    };
}
