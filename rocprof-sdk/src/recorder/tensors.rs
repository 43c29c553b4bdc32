//! What PyTorch's caching allocator does, which a training step has a thousand times.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_core::model::{Loss, MemoryAction};

use super::{active, with_frames};
use crate::buffer::Priority;
use crate::common::record::{Record, TensorMemory, WorkRecord};

static RECORDS_FAILURES: AtomicBool = AtomicBool::new(false);
static RECORDS_ALL: AtomicBool = AtomicBool::new(false);

/// Between a budget's windows only failures are recorded, so the budget measures this cost too.
pub(crate) fn watch_tensors(is_wanted: bool, is_tracing: bool) {
    RECORDS_FAILURES.store(is_wanted, Relaxed);
    RECORDS_ALL.store(is_wanted && is_tracing, Relaxed);
}

/// Records it in this thread's region. The allocator's lock is held, so times are in its order.
#[inline]
pub(crate) fn tensor_memory(memory: TensorMemory) {
    let is_wanted = match memory.action {
        MemoryAction::OutOfMemory => &RECORDS_FAILURES,
        _ => &RECORDS_ALL,
    };
    if !is_wanted.load(Relaxed) || active::running_epoch() == 0 {
        return;
    }
    with_frames(active::recording_epoch(), |frames| {
        let record = |now| Record::Work(WorkRecord::Tensor(memory, now));
        if !frames.write_inside(Priority::Marker, &[], "", record) {
            frames.lose(Loss::GpuRecords, 1);
        }
    });
}
