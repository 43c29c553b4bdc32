//! Forwards NVTX's stream names to CUPTI, which alone can turn a stream's handle into its id.
//!
//! A copy of NVTX asks for its tool only once, which may be before CUPTI is loaded. So it gets
//! forwarding functions, and CUPTI later fills in a table of ours instead of that copy's.

use std::ffi::c_int;
use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;

use super::nvtx::Function;
use super::nvtx_table::{self, CUPTI};
use super::{Cupti, abi};
use crate::guard;

/// Each function's NVTX module and slot.
pub(super) const SLOTS: [(u32, u32, Function); 4] = [
    entry::<{ abi::CUDA }, { abi::NAME_CU_STREAM_A_SLOT }>(),
    entry::<{ abi::CUDA }, { abi::NAME_CU_STREAM_W_SLOT }>(),
    entry::<{ abi::CUDART }, { abi::NAME_CUDA_STREAM_A_SLOT }>(),
    entry::<{ abi::CUDART }, { abi::NAME_CUDA_STREAM_W_SLOT }>(),
];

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
    // SAFETY: the type is the function's.
    unsafe {
        let inject: Inject = library.function(c"cuptiNvtxInitialize2").ok()?;
        INJECTED.call_once(|| _ = inject(nvtx_table::export_table::<CUPTI>));
    }
    nvtx_table::function(CUPTI, module, slot)
}
