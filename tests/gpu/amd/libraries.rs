//! Calls into ROCm's libraries, as a program's other dependencies would make them.

use std::ffi::{CStr, c_char, c_int};

pub(super) use crate::libraries::function;

pub(crate) const HIP: &[&str] = &["libamdhip64.so"];
pub(super) const SDK: &[&str] = &["librocprofiler-sdk.so.1", "librocprofiler-sdk.so.0"];
const ROCTX: &[&str] = &[
    "librocprofiler-sdk-roctx.so.1",
    "librocprofiler-sdk-roctx.so.0",
];

/// Declares safe functions whose C types are their own, texts aside.
macro_rules! roctx {
    ($($rust:ident = $name:ident($($argument:ident: $type:ty => $c_type:ty = $value:expr),*) -> $result:ty;)*) => {$(
        pub(super) fn $rust($($argument: $type),*) -> $result {
            type Function = unsafe extern "C" fn($($c_type),*) -> $result;
            // SAFETY: this is the signature in roctx.h.
            unsafe { function::<Function>(ROCTX, stringify!($name))($($value),*) }
        }
    )*};
}

roctx! {
    mark = roctxMarkA(text: &CStr => *const c_char = text.as_ptr()) -> ();
    push = roctxRangePushA(text: &CStr => *const c_char = text.as_ptr()) -> c_int;
    pop = roctxRangePop() -> c_int;
    start_range = roctxRangeStartA(text: &CStr => *const c_char = text.as_ptr()) -> u64;
    stop_range = roctxRangeStop(range: u64 => u64 = range) -> ();
    pause = roctxProfilerPause(thread: u64 => u64 = thread) -> c_int;
    resume = roctxProfilerResume(thread: u64 => u64 = thread) -> c_int;
    name_thread = roctxNameOsThread(text: &CStr => *const c_char = text.as_ptr()) -> c_int;
    name_stream = roctxNameHipStream(text: &CStr => *const c_char = text.as_ptr(), stream: usize => usize = stream) -> c_int;
}

/// Makes a HIP call that does not start HSA.
pub(super) fn touch_hip() {
    type GetErrorName = unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int;
    // SAFETY: this is its signature, and the output is a local.
    unsafe { function::<GetErrorName>(HIP, "hipDrvGetErrorName")(0, &mut std::ptr::null()) };
}

/// Runs `act` with device 1 chosen. Skips the test if there is none.
pub(super) fn on_second_device<T>(act: impl FnOnce() -> T) -> T {
    // SAFETY: this is its signature.
    let choose = |device| unsafe {
        function::<unsafe extern "C" fn(c_int) -> c_int>(HIP, "hipSetDevice")(device)
    };
    if choose(1) != 0 {
        test_support::skip("needs two GPUs");
    }
    let result = act();
    choose(0);
    result
}

/// A module with the simulation's kernels.
pub(super) struct Module(usize);

impl Module {
    pub(super) fn load() -> Self {
        type Load = unsafe extern "C" fn(*mut usize, *const c_char) -> c_int;
        let mut module = 0;
        // SAFETY: this is its signature. The simulation takes any image.
        unsafe { function::<Load>(HIP, "hipModuleLoadData")(&mut module, c"image".as_ptr()) };
        Self(module)
    }

    /// The kernel `empty`. The simulation takes it for a host function too.
    pub(super) fn kernel(&self) -> usize {
        type Find = unsafe extern "C" fn(*mut usize, usize, *const c_char) -> c_int;
        let mut kernel = 0;
        // SAFETY: this is its signature.
        unsafe {
            function::<Find>(HIP, "hipModuleGetFunction")(&mut kernel, self.0, c"empty".as_ptr())
        };
        kernel
    }

    /// Launches it as `<<<>>>` does, through the function `name`.
    pub(super) fn launch(&self, name: &str, grid: Dim3, stream: usize) {
        type Launch = unsafe extern "C" fn(usize, Dim3, Dim3, usize, usize, usize) -> c_int;
        // SAFETY: this is the signature of `hipLaunchKernel`, and the kernel has no parameters.
        let status = unsafe {
            function::<Launch>(HIP, name)(self.kernel(), grid, Dim3([1; 3]), 0, 0, stream)
        };
        assert_eq!(status, 0);
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: this is its signature, and it waits for the module's kernels.
        unsafe { function::<unsafe extern "C" fn(usize) -> c_int>(HIP, "hipModuleUnload")(self.0) };
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Dim3(pub(super) [u32; 3]);
