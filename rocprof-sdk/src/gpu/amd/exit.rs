//! Gets the process past the SDK's exit handler, so that it ends as it does without a profile.
//!
//! That handler can abort if another thread is launching. It also waits for traced work, which may
//! never end: a failed copy, a parent's kernel after a fork, or one that a later handler would stop.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::Duration;

use rocprof_sdk_sys::rocprofiler::Sdk;

use super::tool::{self, Tool};
use super::{copies, in_flight, queues};
use crate::gpu::hooks;
use crate::os;

/// The wait for kernels ends if none finishes for this many `finish_timeout`s. HIP would wait too.
const TIMEOUTS: u64 = 3;
const MIN_TIMEOUT_MS: u64 = 1000;
/// How long the SDK's handler gets, if it is known to wait for something that will not end.
const STUCK_AFTER: Duration = Duration::from_millis(50);
/// The limit in a forked child, where it may need a lock that one of the parent's threads held.
const PRESUMED_STUCK_AFTER: Duration = Duration::from_secs(2);
/// The limit for a handler that times out on each queue in turn. Forcing the exit sooner would
/// destroy state that it is about to use.
const GIVES_UP_WITHIN: Duration = Duration::from_secs(90);
/// How long a forked child's forced exit gets. The SDK's destructors may need the same lock.
const FORCED_EXIT_STUCK_AFTER: Duration = Duration::from_secs(45);
const POLL_INTERVAL: Duration = Duration::from_millis(1);

static TIMEOUT_MS: AtomicU64 = AtomicU64::new(MIN_TIMEOUT_MS);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

pub(super) fn set_finish_timeout(timeout: Duration) {
    let millis = timeout.as_millis().try_into().unwrap_or(u64::MAX);
    TIMEOUT_MS.store(TIMEOUTS.saturating_mul(millis).max(MIN_TIMEOUT_MS), Relaxed);
}

pub(super) fn has_begun() -> bool {
    IS_EXITING.load(SeqCst)
}

pub(super) fn before_sdk_exit_handler(status: i32) {
    if IS_EXITING.swap(true, SeqCst) {
        return;
    }
    hooks::finish_at_exit(status);
    let Some(tool) = Tool::registered() else {
        return;
    };
    let is_forked = tool::is_forked_from_gpu_process();
    let has_kernels = match is_forked {
        true => in_flight::any(),
        false => !drain(tool),
    };
    let risks = HangRisks {
        has_failed_copy: copies::has_any_failed(),
        has_kernels,
        is_forked,
    };
    if let Some(limit) = risks.time_limit(gives_up_on_queues(&tool.sdk)) {
        start_watchdog(&tool.sdk, limit, Sdk::force_exit, status);
        if is_forked {
            let limit = limit + FORCED_EXIT_STUCK_AFTER;
            start_watchdog(&tool.sdk, limit, Sdk::force_exit_again, status);
        }
    }
}

/// What may keep the SDK's exit handler from returning.
#[derive(Clone, Copy)]
struct HangRisks {
    has_failed_copy: bool,
    has_kernels: bool,
    is_forked: bool,
}

impl HangRisks {
    /// How long the handler gets before the exit is forced. `None` if it is sure to return.
    fn time_limit(self, gives_up_on_queues: bool) -> Option<Duration> {
        // A fork can happen after the SDK has counted a kernel, and before this back end has.
        if gives_up_on_queues && (self.has_kernels || self.is_forked) {
            Some(GIVES_UP_WITHIN)
        } else if self.has_kernels || self.has_failed_copy {
            Some(STUCK_AFTER)
        } else {
            self.is_forked.then_some(PRESUMED_STUCK_AFTER)
        }
    }
}

/// Stops tracing, and waits for the traced kernels. False if they stopped making progress.
fn drain(tool: &Tool) -> bool {
    tool.stop_everything();
    let timeout = Duration::from_millis(TIMEOUT_MS.load(Relaxed));
    let backlog = queues::Backlog::now();
    in_flight::wait(timeout, || backlog.is_cleared() && !in_flight::any())
}

/// From 1.3 it gives up on a queue after five seconds.
fn gives_up_on_queues(sdk: &Sdk) -> bool {
    (sdk.version().major, sdk.version().minor) >= (1, 3)
}

/// Starts a thread that calls `end` if the process lives for `limit` after the SDK's handler began.
fn start_watchdog(sdk: &'static Sdk, limit: Duration, end: unsafe fn(&Sdk, i32), status: i32) {
    // Without a thread, exiting goes on as it would under any other tool.
    let _ = os::spawn(c"rocprof exit", move || {
        while !sdk.is_finalizing() {
            thread::sleep(POLL_INTERVAL);
        }
        thread::sleep(limit);
        #[allow(unsafe_code)]
        // SAFETY: after `limit`, the handler is waiting for work or a lock that never comes.
        unsafe {
            end(sdk, status)
        };
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forked_child_waits_for_a_handler_that_may_wake_again() {
        for has_kernels in [false, true] {
            let risks = HangRisks {
                has_failed_copy: false,
                has_kernels,
                is_forked: true,
            };
            assert_eq!(risks.time_limit(true), Some(GIVES_UP_WITHIN));
            assert!(risks.time_limit(false) <= Some(PRESUMED_STUCK_AFTER));
        }
    }
}
