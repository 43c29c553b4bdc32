//! The functions that HIP's module API and the CUDA driver share, under either vendor's names.

use std::env;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::PathBuf;
use std::{fmt, ptr};

use libloading::Library;

use crate::{Error, Result};

/// Whose GPU it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    /// Reached through HIP.
    Amd,
    /// Reached through the CUDA driver.
    Nvidia,
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Amd => "AMD",
            Self::Nvidia => "NVIDIA",
        })
    }
}

/// A stream, module, function, graph or device address: a word that only the driver interprets.
#[derive(Debug, Clone, Copy, Default)]
#[repr(transparent)]
pub(crate) struct Handle(pub(crate) usize);

/// Declares each function as a method that turns its status into a `Result`.
macro_rules! driver {
    ($($method:ident($($arg:ident: $type:ty),*) = $hip:literal | $cuda:literal;)*) => {
        #[derive(Debug)]
        pub(crate) struct Driver {
            pub(crate) vendor: Vendor,
            _library: Library,
            error_name: unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int,
            $($method: unsafe extern "C" fn($($type),*) -> c_int,)*
        }

        impl Driver {
            fn resolve(vendor: Vendor, library: Library) -> Result<Self> {
                let name = |hip, cuda| str::as_bytes(vendor.pick(hip, cuda));
                // SAFETY: each signature is the one in both vendors' headers.
                unsafe {
                    Ok(Self {
                        vendor,
                        error_name: *library.get(name("hipDrvGetErrorName", "cuGetErrorName"))?,
                        $($method: *library.get(name($hip, $cuda))?,)*
                        _library: library,
                    })
                }
            }

            $(
                #[allow(clippy::too_many_arguments, reason = "the vendors' signatures")]
                pub(crate) unsafe fn $method(&self, $($arg: $type),*) -> Result {
                    // SAFETY: the caller upholds the vendor function's contract.
                    let status = unsafe { (self.$method)($($arg),*) };
                    self.check(self.vendor.pick($hip, $cuda), status)
                }
            )*
        }
    };
}

driver! {
    init(flags: c_uint) = "hipInit" | "cuInit";
    device(device: *mut c_int, ordinal: c_int) = "hipDeviceGet" | "cuDeviceGet";
    device_name(name: *mut c_char, len: c_int, device: c_int) = "hipDeviceGetName" | "cuDeviceGetName";
    device_attribute(value: *mut c_int, attribute: c_int, device: c_int)
        = "hipDeviceGetAttribute" | "cuDeviceGetAttribute";
    retain_context(context: *mut Handle, device: c_int)
        = "hipDevicePrimaryCtxRetain" | "cuDevicePrimaryCtxRetain";
    set_context(context: Handle) = "hipCtxSetCurrent" | "cuCtxSetCurrent";
    synchronize() = "hipDeviceSynchronize" | "cuCtxSynchronize";
    load_module(module: *mut Handle, image: *const u8) = "hipModuleLoadData" | "cuModuleLoadData";
    function(function: *mut Handle, module: Handle, name: *const c_char)
        = "hipModuleGetFunction" | "cuModuleGetFunction";
    launch(
        function: Handle,
        grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint,
        shared_bytes: c_uint, stream: Handle, arguments: *const *const c_void, extra: *const c_void
    ) = "hipModuleLaunchKernel" | "cuLaunchKernel";
    create_stream(stream: *mut Handle, flags: c_uint) = "hipStreamCreateWithFlags" | "cuStreamCreate";
    destroy_stream(stream: Handle) = "hipStreamDestroy" | "cuStreamDestroy_v2";
    synchronize_stream(stream: Handle) = "hipStreamSynchronize" | "cuStreamSynchronize";
    allocate(address: *mut Handle, bytes: usize) = "hipMalloc" | "cuMemAlloc_v2";
    free(address: Handle) = "hipFree" | "cuMemFree_v2";
    upload(to: Handle, from: *const u32, bytes: usize, stream: Handle)
        = "hipMemcpyHtoDAsync" | "cuMemcpyHtoDAsync_v2";
    download(to: *mut u32, from: Handle, bytes: usize, stream: Handle)
        = "hipMemcpyDtoHAsync" | "cuMemcpyDtoHAsync_v2";
    fill(to: Handle, value: u32, len: usize, stream: Handle) = "hipMemsetD32Async" | "cuMemsetD32Async";
    begin_capture(stream: Handle, mode: c_int) = "hipStreamBeginCapture" | "cuStreamBeginCapture_v2";
    end_capture(stream: Handle, graph: *mut Handle) = "hipStreamEndCapture" | "cuStreamEndCapture";
    instantiate(executable: *mut Handle, graph: Handle, flags: u64)
        = "hipGraphInstantiateWithFlags" | "cuGraphInstantiateWithFlags";
    launch_graph(executable: Handle, stream: Handle) = "hipGraphLaunch" | "cuGraphLaunch";
    destroy_graph(graph: Handle) = "hipGraphDestroy" | "cuGraphDestroy";
    destroy_executable(executable: Handle) = "hipGraphExecDestroy" | "cuGraphExecDestroy";
}

impl Vendor {
    fn pick<T>(self, hip: T, cuda: T) -> T {
        match self {
            Self::Amd => hip,
            Self::Nvidia => cuda,
        }
    }
}

impl Driver {
    pub(crate) fn load(vendor: Vendor) -> Result<Self> {
        let library = match vendor {
            Vendor::Amd => open_rocm_library("libamdhip64")?,
            // SAFETY: the driver's initialisers are sound to run.
            Vendor::Nvidia => unsafe { Library::new("libcuda.so.1")? },
        };
        Self::resolve(vendor, library)
    }

    fn check(&self, function: &str, status: c_int) -> Result {
        if status == 0 {
            return Ok(());
        }
        let mut name = ptr::null();
        // SAFETY: on success the driver stores a pointer to a static string.
        let name = unsafe {
            match (self.error_name)(status, &mut name) {
                0 if !name.is_null() => CStr::from_ptr(name).to_string_lossy(),
                _ => format!("error {status}").into(),
            }
        };
        Err(Error(format!("{function} failed with {name}")))
    }
}

/// Tries the loader's path, then `ROCM_PATH` or `/opt/rocm`.
pub(crate) fn open_rocm_library(stem: &str) -> Result<Library> {
    let rocm = env::var_os("ROCM_PATH").map_or("/opt/rocm".into(), PathBuf::from);
    let mut errors = Vec::new();
    for folder in [PathBuf::new(), rocm.join("lib")] {
        for suffix in ["so", "so.7", "so.6"] {
            // SAFETY: ROCm's initialisers are sound to run.
            match unsafe { Library::new(folder.join(format!("{stem}.{suffix}"))) } {
                Ok(library) => return Ok(library),
                Err(error) => errors.push(error),
            }
        }
    }
    Err(errors.swap_remove(0).into())
}
