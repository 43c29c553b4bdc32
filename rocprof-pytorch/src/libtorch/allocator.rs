//! Watches the caching allocator, and `Tensor.detach()`.
//!
//! Under its lock, the allocator reports each block to `libc10`, with the totals that
//! `torch.cuda.memory_allocated()` and `memory_reserved()` read. Those calls are redirected here and
//! passed on, so torch.profiler and the allocator's own history work as before.

use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Acquire;
use std::{mem, ptr};

use rocprof::__private::binding::{TensorMemory, guard};
use rocprof::model::MemoryAction;
use rocprof_sdk_sys::loader::Importer;

const LIBRARIES: [&str; 2] = ["libc10_cuda.so", "libc10_hip.so"];
const REPORT_USAGE: &CStr = c"_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
const REPORT_FAILURE: &CStr = c"_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE";
const DETACH: &CStr = c"_ZN2at4_ops6detach4callERKNS_6TensorE";
/// `c10::DeviceType`'s CUDA and HIP.
const GPU_KINDS: [i8; 2] = [1, 6];
const CPU: Device = Device { kind: 0, index: -1 };

static ORIGINAL_USAGE: AtomicUsize = AtomicUsize::new(0);
static ORIGINAL_FAILURE: AtomicUsize = AtomicUsize::new(0);
static ORIGINAL_DETACH: AtomicUsize = AtomicUsize::new(0);

type ReportUsage = unsafe extern "C-unwind" fn(u64, i64, u64, u64, Device);
type ReportFailure = unsafe extern "C-unwind" fn(i64, u64, u64, Device);
/// On x86-64, the place for the result is the first parameter, and is returned.
type Detach = unsafe extern "C-unwind" fn(usize, &*const TensorImpl) -> usize;

/// Takes what the allocator does, on the thread that does it.
pub(crate) trait MemoryObserver {
    fn observe(memory: TensorMemory);
}

/// A tensor on the CPU, as Python describes it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KnownTensor {
    pub(crate) tensor: usize,
    pub(crate) storage: usize,
    pub(crate) data: u64,
}

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
struct Device {
    kind: i8,
    index: i8,
}

/// The beginning of `c10::TensorImpl`.
#[repr(C)]
struct TensorImpl {
    _vtable_and_counts: [usize; 2],
    storage: *const StorageImpl,
}

/// The beginning of `c10::StorageImpl`.
#[repr(C)]
struct StorageImpl {
    _vtable_and_counts: [usize; 2],
    data: u64,
    _context_and_deleter: [usize; 2],
    device: Device,
}

/// Starts watching, for good. Call it once. A build without GPUs has nothing to watch.
///
/// # Safety
/// `known` is alive.
pub(crate) unsafe fn watch_memory<O: MemoryObserver>(known: KnownTensor) -> Result<(), String> {
    let libraries: Vec<_> = LIBRARIES.into_iter().filter_map(Importer::loaded).collect();
    let (usage, failure): (ReportUsage, ReportFailure) = (on_usage::<O>, on_failure::<O>);
    for library in &libraries {
        // SAFETY: each type is the one that the symbol's mangled name spells.
        unsafe {
            library.redirect(REPORT_USAGE, usage as *const (), &ORIGINAL_USAGE)?;
            library.redirect(REPORT_FAILURE, failure as *const (), &ORIGINAL_FAILURE)?;
        }
    }
    // SAFETY: the caller's promise.
    if cfg!(target_arch = "x86_64") && !libraries.is_empty() && unsafe { can_read(known) } {
        let detach: Detach = on_detach::<O>;
        // SAFETY: as above. Without it the sizes are still right, so a failure is not reported.
        let _ = Importer::loaded("libtorch_python.so")
            .map(|it| unsafe { it.redirect(DETACH, detach as *const (), &ORIGINAL_DETACH) });
    }
    Ok(())
}

/// Whether this build lays out tensors and storages as they are declared here.
///
/// # Safety
/// `known` is alive.
unsafe fn can_read(known: KnownTensor) -> bool {
    // SAFETY: the caller's promise. Both objects are longer than what is declared of them.
    let (tensor, storage) = unsafe {
        (
            &*ptr::with_exposed_provenance::<TensorImpl>(known.tensor),
            &*ptr::with_exposed_provenance::<StorageImpl>(known.storage),
        )
    };
    ptr::eq(tensor.storage, storage) && (storage.data, storage.device) == (known.data, CPU)
}

#[inline]
fn observe<O: MemoryObserver>(action: MemoryAction, device: Device, words: [u64; 4]) {
    if let Ok(device) = u32::try_from(device.index) {
        guard::run(|| O::observe(TensorMemory::from_words(action, device, words)));
    }
}

unsafe extern "C-unwind" fn on_usage<O: MemoryObserver>(
    address: u64,
    change: i64,
    allocated: u64,
    reserved: u64,
    device: Device,
) {
    let action = match change {
        ..0 => MemoryAction::Free,
        0.. => MemoryAction::Allocate,
    };
    let bytes = change.unsigned_abs();
    observe::<O>(action, device, [address, bytes, allocated, reserved]);
    // SAFETY: it was set before any call could come here.
    unsafe {
        let original = mem::transmute::<usize, ReportUsage>(ORIGINAL_USAGE.load(Acquire));
        original(address, change, allocated, reserved, device);
    }
}

unsafe extern "C-unwind" fn on_failure<O: MemoryObserver>(
    bytes: i64,
    allocated: u64,
    reserved: u64,
    device: Device,
) {
    let words = [0, bytes.unsigned_abs(), allocated, reserved];
    observe::<O>(MemoryAction::OutOfMemory, device, words);
    // SAFETY: it was set before any call could come here.
    unsafe {
        let original = mem::transmute::<usize, ReportFailure>(ORIGINAL_FAILURE.load(Acquire));
        original(bytes, allocated, reserved, device);
    }
}

/// Keeping a detached tensor is the usual way to leak one, and it allocates nothing.
unsafe extern "C-unwind" fn on_detach<O: MemoryObserver>(
    result: usize,
    tensor: &*const TensorImpl,
) -> usize {
    // SAFETY: `can_read` has confirmed the layout. A sparse tensor's storage is null.
    let storage = unsafe { tensor.as_ref().and_then(|tensor| tensor.storage.as_ref()) };
    if let Some(it) = storage.filter(|it| it.data != 0 && GPU_KINDS.contains(&it.device.kind)) {
        observe::<O>(MemoryAction::Detach, it.device, [it.data, 0, 0, 0]);
    }
    // SAFETY: it was set before any call could come here.
    unsafe { mem::transmute::<usize, Detach>(ORIGINAL_DETACH.load(Acquire))(result, tensor) }
}
