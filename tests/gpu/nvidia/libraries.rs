//! Calls into NVIDIA's libraries, as a program's other dependencies would make them.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;

use crate::libraries::function;

pub(super) const CUDA: &[&str] = &["libcuda.so.1"];
pub(super) const CUPTI: &[&str] = &["libcupti.so.13"];
const NVTX: &[&str] = &["libnvToolsExt.so.1"];

/// Declares safe functions whose C types are their own, texts aside.
macro_rules! functions {
    ($($rust:ident = $library:ident::$name:ident($($argument:ident: $type:ty => $c_type:ty = $value:expr),*) -> $result:ty;)*) => {$(
        pub(super) fn $rust($($argument: $type),*) -> $result {
            type Function = unsafe extern "C" fn($($c_type),*) -> $result;
            // SAFETY: this is the signature in NVIDIA's header.
            unsafe { function::<Function>($library, stringify!($name))($($value),*) }
        }
    )*};
}

functions! {
    mark = NVTX::nvtxMarkA(text: &CStr => *const c_char = text.as_ptr()) -> ();
    push = NVTX::nvtxRangePushA(text: &CStr => *const c_char = text.as_ptr()) -> c_int;
    pop = NVTX::nvtxRangePop() -> c_int;
    start_range = NVTX::nvtxRangeStartA(text: &CStr => *const c_char = text.as_ptr()) -> u64;
    end_range = NVTX::nvtxRangeEnd(range: u64 => u64 = range) -> ();
    name_stream = NVTX::nvtxNameCuStreamA(stream: usize => usize = stream, text: &CStr => *const c_char = text.as_ptr()) -> ();
    unsubscribe = CUPTI::cuptiUnsubscribe(handle: usize => usize = handle) -> c_int;
    init = CUDA::cuInit(flags: u32 => u32 = flags) -> c_int;
    retain_context = CUDA::cuDevicePrimaryCtxRetain(context: &mut usize => *mut usize = context, device: c_int => c_int = device) -> c_int;
}

/// Subscribes as another tool would. The error is CUPTI's status.
pub(super) fn subscribe() -> Result<usize, c_int> {
    type Callback = extern "C" fn(usize, u32, u32, usize);
    type Subscribe = unsafe extern "C" fn(*mut usize, Callback, usize) -> c_int;
    extern "C" fn ignore(_: usize, _: u32, _: u32, _: usize) {}
    let mut handle = 0;
    // SAFETY: this is its signature.
    match unsafe { function::<Subscribe>(CUPTI, "cuptiSubscribe")(&mut handle, ignore, 0) } {
        0 => Ok(handle),
        status => Err(status),
    }
}

/// Makes a device's primary context the thread's, and returns it.
pub(super) fn use_device(ordinal: c_int) -> usize {
    let mut context = 0;
    assert_eq!(retain_context(&mut context, ordinal), 0);
    // SAFETY: this is its signature, and the context is retained.
    let status = unsafe {
        function::<unsafe extern "C" fn(usize) -> c_int>(CUDA, "cuCtxSetCurrent")(context)
    };
    assert_eq!(status, 0);
    context
}

/// Launches `empty` on the null stream, in one block of that many threads. Returns CUDA's status.
pub(super) fn launch_empty(threads: u32) -> c_int {
    type Load = unsafe extern "C" fn(*mut usize, *const c_char) -> c_int;
    type Find = unsafe extern "C" fn(*mut usize, usize, *const c_char) -> c_int;
    #[rustfmt::skip]
    type Launch = unsafe extern "C" fn(
        usize, u32, u32, u32, u32, u32, u32, u32, usize, *const usize, *const usize,
    ) -> c_int;
    let image = concat!(include_str!("../../../examples/gpu/src/kernels.ptx"), "\0");
    let (mut module, mut kernel, none) = (0, 0, ptr::null());
    // SAFETY: these are their signatures, and the kernel has no parameters.
    unsafe {
        let load = function::<Load>(CUDA, "cuModuleLoadData");
        assert_eq!(load(&mut module, image.as_ptr().cast()), 0);
        let find = function::<Find>(CUDA, "cuModuleGetFunction");
        assert_eq!(find(&mut kernel, module, c"empty".as_ptr()), 0);
        let launch = function::<Launch>(CUDA, "cuLaunchKernel");
        launch(kernel, 1, 1, 1, threads, 1, 1, 0, 0, none, none)
    }
}
