//! Each kernel's local memory, which CUPTI's records give as 0. The driver is asked at the launch.

use std::hash::{BuildHasher, Hash};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use foldhash::fast::FixedState;
use rocprof_sdk_sys::cuda::{Kernel, KernelLaunch, ThreadResources};

use super::calls::untraced;
use super::kernels;
use crate::common::{IdMap, id_map, lock};

const RECENT_LEN: usize = 2048;

static KNOWN: Mutex<Known> = Mutex::new(Known {
    functions: id_map(),
    local_bytes: id_map(),
});
/// Whether `Known::local_bytes` has any entry.
static IS_USED: AtomicBool = AtomicBool::new(false);
/// A cache of the launches that are known, so that the lock is taken only for a new one.
static RECENT: [AtomicU64; RECENT_LEN] = [const { AtomicU64::new(0) }; RECENT_LEN];

struct Known {
    /// By a hash of the symbol's id and the handle.
    functions: IdMap<ThreadResources>,
    /// A record has no handle, and the variants of a Triton kernel share a symbol. So this goes by
    /// a hash of the symbol's id, the registers and the block.
    local_bytes: IdMap<u32>,
}

/// Call it before the kernel runs. `symbol` is its id from [`kernels::launched`].
#[inline]
pub(super) fn on_launch(launch: &KernelLaunch<'_>, symbol: u64) {
    let key = hash((symbol, launch.handle(), launch.block()));
    let recent = &RECENT[key as usize % RECENT_LEN];
    if recent.load(Acquire) != key {
        learn(launch, symbol);
        recent.store(key, Release);
    }
}

#[cold]
fn learn(launch: &KernelLaunch<'_>, symbol: u64) {
    let function = hash((symbol, launch.handle()));
    let known = lock(&KNOWN).functions.get(&function).copied();
    // Unlocked, as the driver may load the kernel, and wait for the GPU to do so.
    let resources = known.unwrap_or_else(|| untraced(|| launch.thread_resources()));
    let mut known = lock(&KNOWN);
    known.functions.insert(function, resources);
    if resources.local_bytes > 0 {
        let key = hash((symbol, resources.registers, launch.block()));
        known.local_bytes.insert(key, resources.local_bytes);
        IS_USED.store(true, Release);
    }
}

/// The bytes for each thread.
pub(super) fn of(run: &Kernel<'_>) -> u32 {
    let look_up = || {
        let block = (run.block, run.dynamic_shared_bytes);
        let key = hash((kernels::launched(run.symbol), run.registers, block));
        lock(&KNOWN).local_bytes.get(&key).copied()
    };
    (IS_USED.load(Acquire).then(look_up).flatten()).unwrap_or(run.local_bytes)
}

#[inline]
fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}
