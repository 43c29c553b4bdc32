//! Describes a kernel from the parameters of the call that launches it.

use std::ffi::{c_int, c_void};
use std::ptr;

use super::driver::{current_device, libcuda, query};
use super::{ApiCall, Kernel, LaunchForm, Location, Purpose, abi};

const PER_THREAD_STREAM: *const c_void = ptr::without_provenance(2);
/// The smallest register count that an activity record reports.
const MIN_REGISTERS: u32 = 16;

/// A call that launches one kernel.
#[derive(Debug)]
pub struct KernelLaunch<'a> {
    call: &'a ApiCall<'a>,
    /// A `CUfunction`, or a `CUkernel` in its place.
    function: usize,
    config: abi::LaunchConfig,
}

/// What the compiler gave each thread of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct ThreadResources {
    /// Its registers, as an activity record reports them.
    pub registers: u32,
    /// Its local memory, which holds spilled registers and the stack.
    pub local_bytes: u32,
}

impl<'a> KernelLaunch<'a> {
    /// `None` for any other call, and for the launches from before CUDA 4.
    #[inline]
    pub fn of(call: &'a ApiCall<'a>) -> Option<Self> {
        let parameters = call.data.parameters;
        // SAFETY: the parameters have the form named.
        let (function, config) = unsafe {
            match call.purpose() {
                Purpose::Launch(LaunchForm::Plain) => {
                    let plain = parameters.cast::<abi::LaunchParameters>().as_ref()?;
                    let (sizes, stream) = (plain.sizes, plain.stream);
                    (plain.function, abi::LaunchConfig { sizes, stream })
                }
                Purpose::Launch(LaunchForm::Extended) => {
                    let extended = parameters.cast::<abi::ExtendedLaunch>().as_ref()?;
                    (extended.function, *extended.config.as_ref()?)
                }
                _ => return None,
            }
        };
        Some(Self {
            call,
            function,
            config,
        })
    }

    /// The kernel's handle, which another kernel may get once its module is unloaded.
    pub fn handle(&self) -> usize {
        self.function
    }

    /// A block's size in threads, and its bytes of dynamic shared memory.
    pub fn block(&self) -> ([u32; 3], u32) {
        let [.., x, y, z, dynamic_shared_bytes] = self.config.sizes;
        ([x, y, z], dynamic_shared_bytes)
    }

    /// Asks the driver.
    pub fn thread_resources(&self) -> ThreadResources {
        ThreadResources {
            registers: self
                .attribute(abi::FUNCTION_REGISTERS)
                .unwrap_or(0)
                .max(MIN_REGISTERS),
            local_bytes: self.attribute(abi::FUNCTION_LOCAL_BYTES).unwrap_or(0),
        }
    }

    /// Whether the kernel is captured into a graph instead of running. True if that is unknown.
    pub fn may_be_captured(&self) -> bool {
        type IsCapturing = unsafe extern "C" fn(*const c_void, *mut u32) -> u32;
        let stream = match self.config.stream {
            default if default.is_null() && self.has_per_thread_default() => PER_THREAD_STREAM,
            stream => stream,
        };
        // SAFETY: the type is the function's, and the stream is one that the program is launching on.
        let status = libcuda().ok().and_then(|driver| unsafe {
            let is_capturing = driver
                .function::<IsCapturing>(c"cuStreamIsCapturing")
                .ok()?;
            query(|status| is_capturing(stream, status))
        });
        status != Some(0)
    }

    /// The kernel as an activity record would describe it, without times or channel.
    pub fn describe(&self) -> Kernel<'a> {
        let [grid @ .., x, y, z, dynamic_shared_bytes] = self.config.sizes;
        let resources = self.thread_resources();
        Kernel {
            symbol: self.call.symbol(),
            correlation: self.call.correlation(),
            location: self.location(),
            channel: None,
            time: 0..0,
            grid,
            block: [x, y, z],
            registers: resources.registers,
            static_shared_bytes: self.attribute(abi::FUNCTION_SHARED_BYTES).unwrap_or(0),
            dynamic_shared_bytes,
            local_bytes: resources.local_bytes,
            node: None,
        }
    }

    fn has_per_thread_default(&self) -> bool {
        let name = (self.call.cupti).function_name(self.call.api, self.call.function);
        name.is_some_and(|name| name.ends_with("_ptsz"))
    }

    fn location(&self) -> Location {
        let (functions, context) = (&self.call.cupti.functions, self.call.context().0);
        let (stream, is_per_thread) = (self.config.stream, self.has_per_thread_default().into());
        // SAFETY: the handles are those that the program is launching with, and each writes one u32.
        let ids = unsafe {
            [
                current_device(),
                query(|id| (functions.context_id)(context, id)),
                query(|id| (functions.stream_id)(context, stream, is_per_thread, id)),
            ]
        };
        let [device, context, stream] = ids.map(Option::unwrap_or_default);
        Location {
            device,
            context,
            stream,
        }
    }

    /// The handle may be a `CUfunction` or a `CUkernel`. The driver rejects the wrong call.
    fn attribute(&self, which: u32) -> Option<u32> {
        type OfFunction = unsafe extern "C" fn(*mut u32, u32, usize) -> u32;
        type OfKernel = unsafe extern "C" fn(*mut u32, u32, usize, c_int) -> u32;
        let (driver, handle) = (libcuda().ok()?, self.function);
        // SAFETY: each type is its function's, and each writes one int.
        unsafe {
            let of_function = driver.function::<OfFunction>(c"cuFuncGetAttribute").ok()?;
            query(|value| of_function(value, which, handle)).or_else(|| {
                let of_kernel = driver.function::<OfKernel>(c"cuKernelGetAttribute").ok()?;
                let device = current_device()?.cast_signed();
                query(|value| of_kernel(value, which, handle, device))
            })
        }
    }
}
