//! Counts the kernels that the SDK has enqueued, and not yet reported.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::queues::Backlog;

const FIRST_POLL_INTERVAL: Duration = Duration::from_micros(20);
const LAST_POLL_INTERVAL: Duration = Duration::from_millis(1);

static BEGUN: CachePadded<AtomicU64> = CachePadded::new(AtomicU64::new(0));
static ENDED: CachePadded<AtomicU64> = CachePadded::new(AtomicU64::new(0));

#[inline]
pub(super) fn begin() {
    BEGUN.fetch_add(1, Relaxed);
}

pub(super) fn end() {
    ENDED.fetch_add(1, Relaxed);
}

/// The total that has been enqueued.
pub(super) fn begun() -> u64 {
    BEGUN.load(Relaxed)
}

pub(super) fn any() -> bool {
    ENDED.load(Relaxed) < begun()
}

/// Waits until `is_done`. False if no kernel ends for as long as `timeout`.
pub(super) fn wait(timeout: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let (mut ended, mut since) = (ENDED.load(Relaxed), Instant::now());
    let mut interval = FIRST_POLL_INTERVAL;
    while !is_done() {
        if ENDED.load(Relaxed) != ended {
            (ended, since) = (ENDED.load(Relaxed), Instant::now());
        } else if since.elapsed() >= timeout {
            return false;
        }
        thread::sleep(interval);
        interval = LAST_POLL_INTERVAL.min(2 * interval);
    }
    true
}

/// Waits until the SDK has seen every packet that has been reserved so far.
pub(super) fn wait_for_backlog(timeout: Duration) -> bool {
    let backlog = Backlog::now();
    wait(timeout, || backlog.is_cleared())
}
