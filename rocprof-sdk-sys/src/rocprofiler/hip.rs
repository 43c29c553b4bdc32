//! HIP's table: the calls that put work on a stream, and those that make and destroy streams.

use std::cell::RefCell;
use std::ffi::c_int;
use std::slice;

use super::hip_graphs::Executable;
use super::table::{Original, Slots, own_call, wrap};
use crate::guard;

/// A `hipStream_t`. An address may be used again once its stream is destroyed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Stream(pub usize);

/// The device's default stream.
pub const NULL: Stream = Stream(0);
/// Another name for [`NULL`].
pub const LEGACY: Stream = Stream(1);
/// The calling thread's own stream.
pub const PER_THREAD: Stream = Stream(2);

impl Stream {
    /// The stream that this handle refers to in a function whose name ends in `_spt`.
    pub(super) fn per_thread(self) -> Self {
        if self == NULL || self == LEGACY {
            PER_THREAD
        } else {
            self
        }
    }
}

/// The work that a call submits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// One kernel.
    Kernel,
    /// The replay of this `hipGraphExec_t`.
    Graph(Executable),
    /// A copy, a fill or an operation on a word of memory, which HIP may carry out with kernels.
    Transfer,
}

/// A tool's callbacks for streams.
pub trait StreamHooks {
    /// The tool's state for a call in progress. It is dropped if HIP throws an exception.
    type Call;

    /// This thread is about to put work on `stream`.
    fn before_call(work: Work, stream: Stream) -> Self::Call;
    /// This thread is about to launch a kernel on each of several devices, given by their numbers.
    fn before_multi_device_call(streams: Vec<(u32, Stream)>) -> Self::Call;
    /// The call has returned.
    fn after_call(call: Self::Call, succeeded: bool);
    /// A stream was made.
    fn on_stream_created(stream: Stream);
    /// A stream is about to be destroyed.
    fn before_stream_destroy(stream: Stream);
}

/// The HIP runtime's table.
#[derive(Debug)]
pub struct Table<'a> {
    pub(super) slots: Slots<'a>,
    major_version: u64,
}

/// Slots from here on moved between releases of ROCm 6, so they are hooked only from ROCm 7.
const FIRST_LATE_SLOT: usize = 445;

#[derive(Clone, Copy)]
#[repr(C)]
struct Dim3([u32; 3]);

#[derive(Clone, Copy)]
#[repr(C)]
struct Extent([usize; 3]);

#[derive(Clone, Copy)]
#[repr(C)]
struct PitchedPtr([usize; 4]);

/// The beginning of both `hipLaunchConfig_t` and `HIP_LAUNCH_CONFIG`.
#[repr(C)]
struct LaunchConfig {
    grid_block_and_shared_bytes: [u64; 4],
    stream: Stream,
}

/// A launch's configuration, as the program gave it to HIP.
type Config = Option<&'static LaunchConfig>;

fn stream_of(config: Config) -> Stream {
    config.map_or(NULL, |config| config.stream)
}

/// `hipLaunchParams` and `hipFunctionLaunchParams`: one device's part of a launch.
#[repr(C)]
struct DeviceLaunch<const WORDS_BEFORE: usize, const WORDS_AFTER: usize> {
    before: [u64; WORDS_BEFORE],
    stream: Stream,
    after: [u64; WORDS_AFTER],
}

type Launches = *const DeviceLaunch<6, 0>;
type ModuleLaunches = *const DeviceLaunch<5, 1>;

pub(super) const CONFIGURE_CALL: usize = 13;
pub(super) const STREAM_DEVICE: usize = 427;

static GET_DEVICE: Original = Original::new();

thread_local! {
    /// The streams that `hipConfigureCall` has stacked up for `hipLaunchByPtr`.
    static CONFIGURED: RefCell<Vec<Stream>> = const { RefCell::new(Vec::new()) };
}

fn configured_stream() -> Stream {
    let top = CONFIGURED.try_with(|streams| streams.borrow_mut().pop());
    top.ok().flatten().unwrap_or(NULL)
}

// Not inlined, because about ninety wrappers call it.
#[inline(never)]
fn submit<H: StreamHooks>(work: Work, stream: Stream, call: &dyn Fn() -> c_int) -> c_int {
    let returned = |state, &status: &c_int| H::after_call(state, status == 0);
    guard::around(|| H::before_call(work, stream), call, returned)
}

/// # Safety
/// `launches` must be null, or have `count` entries.
unsafe fn submit_to_devices<H: StreamHooks, const BEFORE: usize, const AFTER: usize>(
    launches: *const DeviceLaunch<BEFORE, AFTER>,
    count: c_int,
    call: &dyn Fn() -> c_int,
) -> c_int {
    /// HIP refuses more launches than it has devices, without reading them.
    const MAX_DEVICES: c_int = 64;
    if launches.is_null() || !(1..=MAX_DEVICES).contains(&count) || !GET_DEVICE.is_saved() {
        return call();
    }
    // SAFETY: the caller's promise.
    let launches = unsafe { slice::from_raw_parts(launches, count as usize) };
    let with_device = |&DeviceLaunch { stream, .. }| {
        // SAFETY: the type is the slot's. It gives -1 for a handle that is no stream.
        let query = || unsafe { GET_DEVICE.get::<unsafe extern "C" fn(Stream) -> c_int>()(stream) };
        Some((own_call(query).try_into().ok()?, stream))
    };
    let calling = || H::before_multi_device_call(launches.iter().filter_map(with_device).collect());
    guard::around(calling, call, |state, &status| {
        H::after_call(state, status == 0)
    })
}

impl<'a> Table<'a> {
    pub(super) fn new(slots: Slots<'a>, version: u64) -> Self {
        Self {
            slots,
            major_version: version / 10000,
        }
    }

    pub(super) fn slots_for(&self, slot: usize) -> Slots<'a> {
        let is_settled = slot < FIRST_LATE_SLOT || self.major_version >= 7;
        if is_settled {
            self.slots
        } else {
            Slots::default()
        }
    }
}

/// Declares the wrapped functions, each preceded by its slot.
macro_rules! functions {
    (
        created { $($c_slot:literal $c_name:ident($c_out:ident $(, $c_arg:ident: $c_type:ty)*);)* }
        destroyed { $d_slot:literal $d_name:ident; }
        on_devices { $($m_slot:literal $m_name:ident($m_type:ty);)* }
        $($slot:literal $name:ident($($argument:ident: $type:ty),*) $work:ident $(($of:ident))? on $stream:expr;)*
    ) => {
        impl Table<'_> {
            /// Reports streams and their work to `H` from now on.
            pub fn hook<H: StreamHooks>(&self) {
                $(wrap!(self.slots, $c_slot, <H: StreamHooks>,
                    fn($c_out: *mut Stream $(, $c_arg: $c_type)*) -> c_int, |create| {
                    let status = create();
                    if status == 0 {
                        // SAFETY: HIP has stored a new stream there.
                        guard::run(|| H::on_stream_created(unsafe { *$c_out }));
                    }
                    status
                });)*
                wrap!(self.slots, $d_slot, <H: StreamHooks>, fn(stream: Stream) -> c_int, |destroy| {
                    guard::run(|| H::before_stream_destroy(stream));
                    destroy()
                });
                $(wrap!(self.slots_for($slot), $slot, <H: StreamHooks>,
                    fn($($argument: $type),*) -> c_int,
                    |call| submit::<H>(Work::$work $(($of))?, $stream, &call));)*
                wrap!(self.slots, CONFIGURE_CALL, <H: StreamHooks>,
                    fn(grid: Dim3, block: Dim3, shared: usize, stream: Stream) -> c_int, |configure| {
                    let _ = CONFIGURED.try_with(|streams| streams.borrow_mut().push(stream));
                    configure()
                });
                GET_DEVICE.save(self.slots, STREAM_DEVICE);
                $(wrap!(self.slots, $m_slot, <H: StreamHooks>,
                    fn(launches: $m_type, count: c_int, flags: u32) -> c_int,
                    // SAFETY: the program passes HIP that many launches.
                    |call| unsafe { submit_to_devices::<H, _, _>(launches, count, &call) });)*
            }
        }

        /// Each function's slot and name, and its parameters' types and sizes.
        #[cfg(test)]
        pub(super) const FUNCTIONS: &[(usize, &str, &[(&str, usize)])] = &[
            $(($c_slot, stringify!($c_name), &[("", 8) $(, ("", size_of::<$c_type>()))*]),)*
            ($d_slot, stringify!($d_name), &[("Stream", 8)]),
            $(($m_slot, stringify!($m_name), &[("", 8), ("", 4), ("", 4)]),)*
            $(($slot, stringify!($name), &[$((stringify!($type), size_of::<$type>())),*]),)*
        ];
    };
}

functions! {
    created {
        87 hipExtStreamCreateWithCUMask(stream, mask_length: u32, mask: usize);
        334 hipStreamCreate(stream);
        335 hipStreamCreateWithFlags(stream, flags: u32);
        336 hipStreamCreateWithPriority(stream, flags: u32, priority: i32);
    }
    destroyed { 337 hipStreamDestroy; }
    on_devices {
        85 hipExtLaunchMultiKernelMultiDevice(Launches);
        212 hipLaunchCooperativeKernelMultiDevice(Launches);
        307 hipModuleLaunchCooperativeKernelMultiDevice(ModuleLaunches);
    }

    210 hipLaunchByPtr(a: usize) Kernel on configured_stream();
    474 hipLaunchKernelExC(config: Config, b: usize, c: usize) Kernel on stream_of(config);
    475 hipDrvLaunchKernelEx(config: Config, b: usize, c: usize, d: usize) Kernel on stream_of(config);
    84 hipExtLaunchKernel(a: usize, b: Dim3, c: Dim3, d: usize, e: usize, s: Stream, g: usize, h: usize, i: i32) Kernel on s;
    166 hipGraphLaunch(a: Executable, s: Stream) Graph(a) on s;
    211 hipLaunchCooperativeKernel(a: usize, b: Dim3, c: Dim3, d: usize, e: u32, s: Stream) Kernel on s;
    214 hipLaunchKernel(a: usize, b: Dim3, c: Dim3, d: usize, e: usize, s: Stream) Kernel on s;
    306 hipModuleLaunchCooperativeKernel(a: usize, b: u32, c: u32, d: u32, e: u32, f: u32, g: u32, h: u32, s: Stream, j: usize) Kernel on s;
    308 hipModuleLaunchKernel(a: usize, b: u32, c: u32, d: u32, e: u32, f: u32, g: u32, h: u32, s: Stream, j: usize, k: usize) Kernel on s;
    388 hipExtModuleLaunchKernel(a: usize, b: u32, c: u32, d: u32, e: u32, f: u32, g: u32, h: usize, s: Stream, j: usize, k: usize, l: usize, m: usize, n: u32) Kernel on s;
    389 hipHccModuleLaunchKernel(a: usize, b: u32, c: u32, d: u32, e: u32, f: u32, g: u32, h: usize, s: Stream, j: usize, k: usize, l: usize, m: usize) Kernel on s;
    418 hipLaunchCooperativeKernel_spt(a: usize, b: Dim3, c: Dim3, d: usize, e: u32, s: Stream) Kernel on s.per_thread();
    419 hipLaunchKernel_spt(a: usize, b: Dim3, c: Dim3, d: usize, e: usize, s: Stream) Kernel on s.per_thread();
    420 hipGraphLaunch_spt(a: Executable, s: Stream) Graph(a) on s.per_thread();
    72 hipDrvMemcpy2DUnaligned(a: usize) Transfer on NULL;
    73 hipDrvMemcpy3D(a: usize) Transfer on NULL;
    74 hipDrvMemcpy3DAsync(a: usize, s: Stream) Transfer on s;
    259 hipMemcpy(a: usize, b: usize, c: usize, d: u32) Transfer on NULL;
    260 hipMemcpy2D(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: u32) Transfer on NULL;
    261 hipMemcpy2DAsync(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: u32, s: Stream) Transfer on s;
    262 hipMemcpy2DFromArray(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: u32) Transfer on NULL;
    263 hipMemcpy2DFromArrayAsync(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: u32, s: Stream) Transfer on s;
    264 hipMemcpy2DToArray(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: u32) Transfer on NULL;
    265 hipMemcpy2DToArrayAsync(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: u32, s: Stream) Transfer on s;
    266 hipMemcpy3D(a: usize) Transfer on NULL;
    267 hipMemcpy3DAsync(a: usize, s: Stream) Transfer on s;
    268 hipMemcpyAsync(a: usize, b: usize, c: usize, d: u32, s: Stream) Transfer on s;
    269 hipMemcpyAtoH(a: usize, b: usize, c: usize, d: usize) Transfer on NULL;
    270 hipMemcpyDtoD(a: usize, b: usize, c: usize) Transfer on NULL;
    271 hipMemcpyDtoDAsync(a: usize, b: usize, c: usize, s: Stream) Transfer on s;
    272 hipMemcpyDtoH(a: usize, b: usize, c: usize) Transfer on NULL;
    273 hipMemcpyDtoHAsync(a: usize, b: usize, c: usize, s: Stream) Transfer on s;
    274 hipMemcpyFromArray(a: usize, b: usize, c: usize, d: usize, e: usize, f: u32) Transfer on NULL;
    275 hipMemcpyFromSymbol(a: usize, b: usize, c: usize, d: usize, e: u32) Transfer on NULL;
    276 hipMemcpyFromSymbolAsync(a: usize, b: usize, c: usize, d: usize, e: u32, s: Stream) Transfer on s;
    277 hipMemcpyHtoA(a: usize, b: usize, c: usize, d: usize) Transfer on NULL;
    278 hipMemcpyHtoD(a: usize, b: usize, c: usize) Transfer on NULL;
    279 hipMemcpyHtoDAsync(a: usize, b: usize, c: usize, s: Stream) Transfer on s;
    280 hipMemcpyParam2D(a: usize) Transfer on NULL;
    281 hipMemcpyParam2DAsync(a: usize, s: Stream) Transfer on s;
    282 hipMemcpyPeer(a: usize, b: i32, c: usize, d: i32, e: usize) Transfer on NULL;
    283 hipMemcpyPeerAsync(a: usize, b: i32, c: usize, d: i32, e: usize, s: Stream) Transfer on s;
    284 hipMemcpyToArray(a: usize, b: usize, c: usize, d: usize, e: usize, f: u32) Transfer on NULL;
    285 hipMemcpyToSymbol(a: usize, b: usize, c: usize, d: usize, e: u32) Transfer on NULL;
    286 hipMemcpyToSymbolAsync(a: usize, b: usize, c: usize, d: usize, e: u32, s: Stream) Transfer on s;
    287 hipMemcpyWithStream(a: usize, b: usize, c: usize, d: u32, s: Stream) Transfer on s;
    288 hipMemset(a: usize, b: i32, c: usize) Transfer on NULL;
    289 hipMemset2D(a: usize, b: usize, c: i32, d: usize, e: usize) Transfer on NULL;
    290 hipMemset2DAsync(a: usize, b: usize, c: i32, d: usize, e: usize, s: Stream) Transfer on s;
    291 hipMemset3D(a: PitchedPtr, b: i32, c: Extent) Transfer on NULL;
    292 hipMemset3DAsync(a: PitchedPtr, b: i32, c: Extent, s: Stream) Transfer on s;
    293 hipMemsetAsync(a: usize, b: i32, c: usize, s: Stream) Transfer on s;
    294 hipMemsetD16(a: usize, b: u16, c: usize) Transfer on NULL;
    295 hipMemsetD16Async(a: usize, b: u16, c: usize, s: Stream) Transfer on s;
    296 hipMemsetD32(a: usize, b: i32, c: usize) Transfer on NULL;
    297 hipMemsetD32Async(a: usize, b: i32, c: usize, s: Stream) Transfer on s;
    298 hipMemsetD8(a: usize, b: u8, c: usize) Transfer on NULL;
    299 hipMemsetD8Async(a: usize, b: u8, c: usize, s: Stream) Transfer on s;
    349 hipStreamWaitValue32(s: Stream, b: usize, c: u32, d: u32, e: u32) Transfer on s;
    350 hipStreamWaitValue64(s: Stream, b: usize, c: u64, d: u32, e: u64) Transfer on s;
    351 hipStreamWriteValue32(s: Stream, b: usize, c: u32, d: u32) Transfer on s;
    352 hipStreamWriteValue64(s: Stream, b: usize, c: u64, d: u32) Transfer on s;
    390 hipMemcpy_spt(a: usize, b: usize, c: usize, d: u32) Transfer on PER_THREAD;
    391 hipMemcpyToSymbol_spt(a: usize, b: usize, c: usize, d: usize, e: u32) Transfer on PER_THREAD;
    392 hipMemcpyFromSymbol_spt(a: usize, b: usize, c: usize, d: usize, e: u32) Transfer on PER_THREAD;
    393 hipMemcpy2D_spt(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: u32) Transfer on PER_THREAD;
    394 hipMemcpy2DFromArray_spt(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: u32) Transfer on PER_THREAD;
    395 hipMemcpy3D_spt(a: usize) Transfer on PER_THREAD;
    396 hipMemset_spt(a: usize, b: i32, c: usize) Transfer on PER_THREAD;
    397 hipMemsetAsync_spt(a: usize, b: i32, c: usize, s: Stream) Transfer on s.per_thread();
    398 hipMemset2D_spt(a: usize, b: usize, c: i32, d: usize, e: usize) Transfer on PER_THREAD;
    399 hipMemset2DAsync_spt(a: usize, b: usize, c: i32, d: usize, e: usize, s: Stream) Transfer on s.per_thread();
    400 hipMemset3DAsync_spt(a: PitchedPtr, b: i32, c: Extent, s: Stream) Transfer on s.per_thread();
    401 hipMemset3D_spt(a: PitchedPtr, b: i32, c: Extent) Transfer on PER_THREAD;
    402 hipMemcpyAsync_spt(a: usize, b: usize, c: usize, d: u32, s: Stream) Transfer on s.per_thread();
    403 hipMemcpy3DAsync_spt(a: usize, s: Stream) Transfer on s.per_thread();
    404 hipMemcpy2DAsync_spt(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: u32, s: Stream) Transfer on s.per_thread();
    405 hipMemcpyFromSymbolAsync_spt(a: usize, b: usize, c: usize, d: usize, e: u32, s: Stream) Transfer on s.per_thread();
    406 hipMemcpyToSymbolAsync_spt(a: usize, b: usize, c: usize, d: usize, e: u32, s: Stream) Transfer on s.per_thread();
    407 hipMemcpyFromArray_spt(a: usize, b: usize, c: usize, d: usize, e: usize, f: u32) Transfer on PER_THREAD;
    408 hipMemcpy2DToArray_spt(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: u32) Transfer on PER_THREAD;
    409 hipMemcpy2DFromArrayAsync_spt(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: u32, s: Stream) Transfer on s.per_thread();
    410 hipMemcpy2DToArrayAsync_spt(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: u32, s: Stream) Transfer on s.per_thread();
    446 hipMemcpyAtoD(a: usize, b: usize, c: usize, d: usize) Transfer on NULL;
    447 hipMemcpyDtoA(a: usize, b: usize, c: usize, d: usize) Transfer on NULL;
    448 hipMemcpyAtoA(a: usize, b: usize, c: usize, d: usize, e: usize) Transfer on NULL;
    449 hipMemcpyAtoHAsync(a: usize, b: usize, c: usize, d: usize, s: Stream) Transfer on s;
    450 hipMemcpyHtoAAsync(a: usize, b: usize, c: usize, d: usize, s: Stream) Transfer on s;
    451 hipMemcpy2DArrayToArray(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize, i: u32) Transfer on NULL;
    463 hipStreamBatchMemOp(s: Stream, b: u32, c: usize, d: u32) Transfer on s;
    478 hipMemsetD2D8(a: usize, b: usize, c: u8, d: usize, e: usize) Transfer on NULL;
    479 hipMemsetD2D8Async(a: usize, b: usize, c: u8, d: usize, e: usize, s: Stream) Transfer on s;
    480 hipMemsetD2D16(a: usize, b: usize, c: u16, d: usize, e: usize) Transfer on NULL;
    481 hipMemsetD2D16Async(a: usize, b: usize, c: u16, d: usize, e: usize, s: Stream) Transfer on s;
    482 hipMemsetD2D32(a: usize, b: usize, c: u32, d: usize, e: usize) Transfer on NULL;
    483 hipMemsetD2D32Async(a: usize, b: usize, c: u32, d: usize, e: usize, s: Stream) Transfer on s;
    487 hipMemcpyBatchAsync(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize, s: Stream) Transfer on s;
    488 hipMemcpy3DBatchAsync(a: usize, b: usize, c: usize, d: u64, s: Stream) Transfer on s;
    489 hipMemcpy3DPeer(a: usize) Transfer on NULL;
    490 hipMemcpy3DPeerAsync(a: usize, s: Stream) Transfer on s;
}
