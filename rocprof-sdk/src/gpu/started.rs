//! The ROCTx and NVTX ranges that one thread has started, and any thread may stop.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use rocprof_sdk_sys::guard;

use crate::common::limits::MAX_OPEN_TASKS;
use crate::common::lock;
use crate::marker::Task;
use crate::os;

/// Each API numbers its ranges from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RangeId {
    Roctx(u64),
    Nvtx(u64),
}

type Started = BTreeMap<RangeId, Task>;

/// No task ends under this lock, as that may take the locks which a fork also waits for.
static STARTED: Mutex<Started> = Mutex::new(BTreeMap::new());

thread_local! {
    /// Without a destructor, so that a thread can still fork while it is ending.
    static HELD_ACROSS_FORK: Cell<Option<ManuallyDrop<MutexGuard<'static, Started>>>> =
        const { Cell::new(None) };
}

pub(super) fn insert(range: RangeId, task: Task) {
    let mut started = lock(&STARTED);
    let oldest = (started.len() == MAX_OPEN_TASKS).then(|| started.pop_first());
    let namesake = started.insert(range, task);
    drop(started);
    drop((oldest, namesake));
}

pub(super) fn remove(range: RangeId) {
    let task = lock(&STARTED).remove(&range);
    drop(task);
}

/// Keeps a forked child, which may record too, from inheriting the lock while another thread has it.
pub(super) fn prepare_for_forks() {
    extern "C" fn hold() {
        guard::run(|| HELD_ACROSS_FORK.set(Some(ManuallyDrop::new(lock(&STARTED)))));
    }
    extern "C" fn release() {
        guard::run(|| drop(HELD_ACROSS_FORK.take().map(ManuallyDrop::into_inner)));
    }
    static IS_PREPARED: AtomicBool = AtomicBool::new(false);
    if !IS_PREPARED.swap(true, Relaxed) {
        os::call_around_fork(hold, release, release);
    }
}
