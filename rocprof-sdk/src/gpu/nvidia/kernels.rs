//! Ids for kernels. CUPTI has none, so they are hashes of a kernel's symbol and resources.

use std::ffi::CStr;
use std::hash::{BuildHasher, Hash};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use foldhash::fast::FixedState;
use rocprof_core::model::Kernel;
use rocprof_sdk_sys::cuda;

use crate::common::{IdMap, id_map, lock};

const RECENT_LEN: usize = 512;

static KERNELS: Mutex<IdMap<Kernel>> = Mutex::new(id_map());

/// A cache of known ids, so that the lock is taken only for a new kernel.
static RECENT: [AtomicU64; RECENT_LEN] = [const { AtomicU64::new(0) }; RECENT_LEN];

/// At its launch, only a kernel's symbol is known.
#[inline]
pub(super) fn launched(symbol: &CStr) -> u64 {
    intern(symbol, (), |_| {})
}

pub(super) fn finished(run: &cuda::Kernel<'_>) -> u64 {
    let resources = (run.registers, run.static_shared_bytes, run.local_bytes);
    intern(run.symbol, resources, |kernel| {
        (
            kernel.vector_registers,
            kernel.shared_bytes,
            kernel.scratch_bytes,
        ) = resources;
    })
}

/// A whole replay is reported as a kernel that is named after its graph.
pub(super) fn whole_graph(graph: u32) -> u64 {
    intern(c"", graph, |kernel| {
        kernel.symbol = format!("graph {graph}").into()
    })
}

pub(super) fn get(id: u64) -> Option<Kernel> {
    lock(&KERNELS).get(&id).cloned()
}

#[inline]
fn intern(symbol: &CStr, details: impl Hash, describe: impl FnOnce(&mut Kernel)) -> u64 {
    let id = FixedState::default().hash_one((symbol.to_bytes(), details));
    let recent = &RECENT[id as usize % RECENT_LEN];
    if recent.load(Acquire) != id {
        insert(id, symbol, describe);
        recent.store(id, Release);
    }
    id
}

#[cold]
fn insert(id: u64, symbol: &CStr, describe: impl FnOnce(&mut Kernel)) {
    let mut kernels = lock(&KERNELS);
    let number = kernels.len() as u64 + 1;
    kernels.entry(id).or_insert_with(|| {
        let mut kernel = Kernel::default();
        kernel.id = number;
        kernel.symbol = symbol.to_string_lossy().into();
        describe(&mut kernel);
        kernel
    });
}
