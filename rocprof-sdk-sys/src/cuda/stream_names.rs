//! Forwards NVTX's stream names to CUPTI, which alone can turn a stream's handle into its id.
//!
//! A copy of NVTX asks for its tool only once, which may be before CUPTI is loaded. So it gets
//! forwarding functions, and CUPTI later fills in a table of ours instead of that copy's.

use std::ffi::c_int;
use std::sync::Once;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr};

use super::nvtx::Function;
use super::{Cupti, abi};
use crate::guard;

/// Each function's NVTX module and slot.
pub(super) const SLOTS: [(u32, u32, Function); 4] = [
    entry::<{ abi::CUDA }, { abi::NAME_CU_STREAM_A_SLOT }>(),
    entry::<{ abi::CUDA }, { abi::NAME_CU_STREAM_W_SLOT }>(),
    entry::<{ abi::CUDART }, { abi::NAME_CUDA_STREAM_A_SLOT }>(),
    entry::<{ abi::CUDART }, { abi::NAME_CUDA_STREAM_W_SLOT }>(),
];

/// CUPTI's functions by module and slot, with room for more than NVTX 3 has.
static CUPTI_FUNCTIONS: [[AtomicUsize; 32]; 8] = [const { [const { AtomicUsize::new(0) }; _] }; _];

const fn entry<const MODULE: u32, const SLOT: u32>() -> (u32, u32, Function) {
    (MODULE, SLOT, forward::<MODULE, SLOT>)
}

/// # Safety
/// The arguments are those of the NVTX function in that slot.
unsafe extern "C" fn forward<const MODULE: u32, const SLOT: u32>(
    stream: usize,
    name: usize,
) -> u64 {
    let function = guard::or(None, || cupti_function(MODULE, SLOT));
    // SAFETY: the caller's promise.
    function.map_or(0, |function| unsafe { function(stream, name) })
}

/// `None` without a subscription, as CUPTI may then be detached.
pub(super) fn cupti_function(module: u32, slot: u32) -> Option<Function> {
    type Inject = unsafe extern "C" fn(extern "C" fn(u32) -> *const abi::ExportTable) -> c_int;
    static INJECTED: Once = Once::new();
    let library = Cupti::opened()
        .filter(|it| it.is_subscribed.load(Relaxed))?
        .library;
    // SAFETY: the type is the function's, and it stores only functions in the slots.
    unsafe {
        let inject: Inject = library.function(c"cuptiNvtxInitialize2").ok()?;
        INJECTED.call_once(|| _ = inject(export_table));
        let address = CUPTI_FUNCTIONS[module as usize][slot as usize].load(Relaxed);
        mem::transmute::<usize, Option<Function>>(address)
    }
}

extern "C" fn export_table(id: u32) -> *const abi::ExportTable {
    static CALLBACKS: abi::ExportTable = abi::ExportTable {
        size: size_of::<abi::ExportTable>(),
        module_table: Some(module_table),
    };
    match id {
        abi::CALLBACKS_TABLE => &raw const CALLBACKS,
        _ => ptr::null(),
    }
}

/// # Safety
/// `slots` and `len` can be written.
unsafe extern "C" fn module_table(
    module: u32,
    slots: *mut *const *mut usize,
    len: *mut u32,
) -> i32 {
    let Some(functions) = CUPTI_FUNCTIONS.get(module as usize) else {
        return 0;
    };
    let addresses = Vec::from_iter(functions.iter().map(AtomicUsize::as_ptr)).leak();
    // SAFETY: the caller's promise.
    unsafe { (*slots, *len) = (addresses.as_ptr(), addresses.len() as u32) };
    1
}
