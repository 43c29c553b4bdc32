//! Makes a moment in which the SDK is at work on no kernel.
//!
//! As counting starts or stops, the SDK notes how many kernels each queue has in flight, and holds
//! all later ones until that many have reported. One that is half enqueued, half completed, or was
//! enqueued before the first start never reports, and the queues hang for good.

use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use rocprof_sdk_sys::rocprofiler::{self, hsa};

use super::exit;

const POLL_INTERVAL: Duration = Duration::from_micros(20);

/// Whether the process can count at all. If not, launching costs nothing here.
static IS_NEEDED: AtomicBool = AtomicBool::new(false);
static FOLLOWS_QUEUES: AtomicBool = AtomicBool::new(false);
static IS_CLOSED: AtomicBool = AtomicBool::new(false);
/// The threads that are handing packets to the SDK.
static INSIDE: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn provide() {
    IS_NEEDED.store(true, SeqCst);
    rocprofiler::guard_packets(|write| pass(write));
}

pub(super) fn note_followed_queue() {
    FOLLOWS_QUEUES.store(true, SeqCst);
}

/// Where packets cannot be followed, whole HIP calls are held instead. Holding at both points
/// could leave a call inside waiting for a queue's lock that a held thread has.
#[inline]
pub(super) fn hip_call<T>(call: impl FnOnce() -> T) -> T {
    match IS_NEEDED.load(SeqCst) && !FOLLOWS_QUEUES.load(SeqCst) {
        true => pass(call),
        false => call(),
    }
}

fn pass<T>(work: impl FnOnce() -> T) -> T {
    if IS_INSIDE.replace(true) {
        return work();
    }
    INSIDE.fetch_add(1, SeqCst);
    while IS_CLOSED.load(SeqCst) {
        INSIDE.fetch_sub(1, SeqCst);
        thread::sleep(POLL_INTERVAL);
        INSIDE.fetch_add(1, SeqCst);
    }
    let outcome = work();
    INSIDE.fetch_sub(1, SeqCst);
    IS_INSIDE.set(false);
    outcome
}

/// Holds launches back, lets the kernels in flight end, and calls `act`. One thread at a time.
///
/// `None` if nothing ends for as long as `patience`.
pub(super) fn during<T>(patience: Duration, act: impl FnOnce() -> T) -> Option<T> {
    IS_CLOSED.store(true, SeqCst);
    IS_INSIDE.set(true);
    let (mut ended, mut since) = (exit::ended(), Instant::now());
    let is_busy = || INSIDE.load(SeqCst) > 0 || exit::is_in_flight();
    while is_busy() && since.elapsed() < patience {
        thread::sleep(POLL_INTERVAL);
        if exit::ended() != ended {
            (ended, since) = (exit::ended(), Instant::now());
        }
    }
    // The SDK goes on with a kernel for a little after it has told us of its end.
    let has_returned = || {
        ended == 0 && exit::ended() == 0
            || !hsa::is_started()
            || rocprofiler::await_handlers(patience)
    };
    // A thread that finds the way closed counts itself in for a moment, so this does not look again.
    let is_quiet = since.elapsed() < patience && has_returned();
    let outcome = is_quiet.then(act);
    IS_INSIDE.set(false);
    IS_CLOSED.store(false, SeqCst);
    outcome
}
