//! Gets the process past the SDK's exit handler.
//!
//! That handler can abort if another thread is launching, and waits for ever if a traced kernel
//! never ends, or was in flight when this process was forked.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::current::{self, NO_PROFILE};
use super::tool::{self, Tool};
use crate::error::tell;
use crate::{lifecycle, os};

/// How long traced work may go without any of it ending. The profile has had its own wait by then.
const PATIENCE: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(1);

static BEGUN: CachePadded<AtomicU64> = CachePadded::new(AtomicU64::new(0));
static ENDED: CachePadded<AtomicU64> = CachePadded::new(AtomicU64::new(0));
static IS_EXITING: AtomicBool = AtomicBool::new(false);
static IS_STOPPED: AtomicBool = AtomicBool::new(false);

#[inline]
pub(super) fn work_began() {
    BEGUN.fetch_add(1, Relaxed);
}

pub(super) fn work_ended() {
    ENDED.fetch_add(1, Relaxed);
}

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
        if current::number() != NO_PROFILE || is_in_flight() {
            os::end_process(status);
        }
        return;
    }
    // A stop can wait for a kernel that never ends.
    if os::spawn(c"rocprof exit", stop_tracing).is_err() {
        stop_tracing();
    }
    if !drain() {
        tell("GPU work is still running, which ROCm would wait for: the process ends now");
        os::end_process(status);
    }
}

pub(super) fn ended() -> u64 {
    ENDED.load(Relaxed)
}

pub(super) fn is_in_flight() -> bool {
    ENDED.load(Relaxed) < BEGUN.load(Relaxed)
}

fn stop_tracing() {
    Tool::registered().inspect(|tool| tool.stop_everything());
    IS_STOPPED.store(true, SeqCst);
}

/// False if the work stopped making progress, or went on for too long.
fn drain() -> bool {
    let began = Instant::now();
    let (mut ended, mut since) = (ENDED.load(Relaxed), began);
    while !IS_STOPPED.load(SeqCst) || is_in_flight() {
        if since.elapsed() >= PATIENCE || began.elapsed() >= LONGEST_WAIT {
            return false;
        }
        thread::sleep(POLL_INTERVAL);
        if ENDED.load(Relaxed) != ended {
            (ended, since) = (ENDED.load(Relaxed), Instant::now());
        }
    }
    true
}
