//! Gets the process past the SDK's exit handler.
//!
//! That handler can abort if another thread is launching, and waits for ever if a traced kernel
//! never ends, or was in flight when this process was forked.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::current::{self, NO_PROFILE};
use super::tool::{self, Tool};
use super::{in_flight, queues};
use crate::error::tell;
use crate::{lifecycle, os};

/// How long traced work may go without any of it ending. The profile has had its own wait by then.
const PATIENCE: Duration = Duration::from_secs(1);

static IS_EXITING: AtomicBool = AtomicBool::new(false);
static IS_STOPPED: AtomicBool = AtomicBool::new(false);

pub(super) fn has_begun() -> bool {
    IS_EXITING.load(SeqCst)
}

pub(super) fn ahead_of_sdk(status: i32) {
    if IS_EXITING.swap(true, SeqCst) {
        return;
    }
    lifecycle::finish_at_exit(status);
    if tool::is_forked_from_gpu_process() {
        // While the parent traced, any of its threads may have held one of the SDK's locks.
        if current::number() != NO_PROFILE || in_flight::any() {
            os::end_process(status);
        }
        return;
    }
    // A stop can wait for a kernel that never ends.
    if os::spawn(c"rocprof exit", stop_tracing).is_err() {
        stop_tracing();
    }
    if !in_flight::wait(PATIENCE, || {
        IS_STOPPED.load(SeqCst) && !in_flight::any() && !queues::is_submitting()
    }) {
        tell("GPU work is still running, which ROCm would wait for: the process ends now");
        os::end_process(status);
    }
}

fn stop_tracing() {
    Tool::registered().inspect(|tool| tool.stop_everything());
    IS_STOPPED.store(true, SeqCst);
}
