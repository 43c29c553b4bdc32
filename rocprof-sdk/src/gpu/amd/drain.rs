//! Drains the GPU's queues, so that counting or a thread trace can start or stop.
//!
//! At such a switch, the SDK counts each queue's kernels in flight, and holds all later ones until
//! that many have completed. A kernel that is half enqueued or half completed, or was enqueued
//! before the first start, never reports its completion, and the queues hang for ever.
//!
//! From 1.3, once the SDK has begun to serialise, it also counts a barrier as a kernel if both came
//! in one batch. No switch is safe after that.
//!
//! While the GPU drains, launches wait before they reserve a packet. They cannot wait where they
//! reach the SDK: they hold their queue's lock there, which HSA's completion thread needs.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rocprof_sdk_sys::rocprofiler::queues::is_batch_mixed;
use rocprof_sdk_sys::rocprofiler::{self, Context, Kind, Phase, Record, Sdk, Setup, abi, hsa};

use super::{in_flight, refusal};
use crate::Error;

const POLL_INTERVAL: Duration = Duration::from_micros(20);

static CAN_SWITCH: AtomicBool = AtomicBool::new(false);
static CAN_MISCOUNT: AtomicBool = AtomicBool::new(false);
static HAS_MISCOUNTED: AtomicBool = AtomicBool::new(false);
/// The threads that are waiting for the GPU to drain, or are switching.
static DRAINING: AtomicUsize = AtomicUsize::new(0);
/// The threads that are switching. A switch never blocks, so any thread may wait for it.
static SWITCHING: AtomicUsize = AtomicUsize::new(0);
/// The threads that are passing packets to the SDK.
static SUBMITTING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// Whether this thread drains or submits, and so would be waiting for itself.
    static IS_DRAINING_OR_SUBMITTING: Cell<bool> = const { Cell::new(false) };
    static IS_COMPLETION_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Call it if the process can count or trace dispatches.
///
/// The context must always run, so that kernels in flight are counted while nothing is traced.
pub(super) fn configure(
    setup: &Setup<'_>,
    dispatches: &Kind,
) -> Result<Context, rocprof_sdk_sys::Error> {
    let watching = setup.context()?;
    setup.trace(watching, dispatches, &[], |record: &Record<'_>| {
        match (record.operation, record.phase) {
            (abi::DISPATCH_ENQUEUE, Phase::Enter) => in_flight::begin(),
            (abi::DISPATCH_COMPLETE, _) => in_flight::end(),
            _ => {}
        }
    })?;
    CAN_SWITCH.store(true, Relaxed);
    Ok(watching)
}

/// Call it once HSA has started.
pub(super) fn find_completion_thread() {
    if CAN_SWITCH.load(Relaxed) {
        rocprofiler::run_on_completion_thread(|| IS_COMPLETION_THREAD.set(true));
    }
}

/// Call it before reserving a packet.
#[inline]
pub(super) fn wait_while_draining() {
    while DRAINING.load(Relaxed) > 0
        && !IS_DRAINING_OR_SUBMITTING.get()
        && !IS_COMPLETION_THREAD.get()
    {
        thread::sleep(POLL_INTERVAL);
    }
}

/// Keeps a switch from happening while it lives.
pub(super) struct Submitting(());

impl Submitting {
    /// `None` if no switch can happen, or this thread is already counted.
    #[inline]
    pub(super) fn begin() -> Option<Self> {
        if !CAN_SWITCH.load(Relaxed) || IS_DRAINING_OR_SUBMITTING.replace(true) {
            return None;
        }
        // Either the switch sees this increment, or this thread sees the switch.
        SUBMITTING.fetch_add(1, SeqCst);
        while SWITCHING.load(SeqCst) > 0 {
            SUBMITTING.fetch_sub(1, SeqCst);
            thread::yield_now();
            SUBMITTING.fetch_add(1, SeqCst);
        }
        if CAN_MISCOUNT.load(Relaxed) && is_batch_mixed() {
            HAS_MISCOUNTED.store(true, Relaxed);
        }
        Some(Self(()))
    }
}

impl Drop for Submitting {
    fn drop(&mut self) {
        SUBMITTING.fetch_sub(1, SeqCst);
        IS_DRAINING_OR_SUBMITTING.set(false);
    }
}

/// Counts this thread while it lives.
struct CountGuard(&'static AtomicUsize, bool);

impl CountGuard {
    fn new(threads: &'static AtomicUsize) -> Self {
        threads.fetch_add(1, SeqCst);
        Self(threads, IS_DRAINING_OR_SUBMITTING.replace(true))
    }
}

impl Drop for CountGuard {
    fn drop(&mut self) {
        IS_DRAINING_OR_SUBMITTING.set(self.1);
        self.0.fetch_sub(1, SeqCst);
    }
}

/// Whether this SDK counts barriers as kernels, once it has begun to serialise.
pub(super) fn miscounts(sdk: &Sdk) -> bool {
    (sdk.version().major, sdk.version().minor) >= (1, 3)
}

/// Blocks new launches, waits for pending and running kernels, and calls `switch`.
///
/// It fails if no kernel ends within `timeout`. `what` is the subject of its error messages.
pub(super) fn while_drained<T>(
    sdk: &Sdk,
    what: &str,
    timeout: Duration,
    switch: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    let _draining = CountGuard::new(&DRAINING);
    let is_idle = || SUBMITTING.load(SeqCst) == 0 && !in_flight::any();
    while in_flight::wait_for_backlog(timeout) && in_flight::wait(timeout, is_idle) {
        let begun = in_flight::begun();
        let is_drained = is_idle();
        // The SDK still works on a kernel for a moment after its completion callback.
        if begun > 0 && hsa::is_started() && !wait_for_handlers(timeout) {
            break;
        }
        let _switching = CountGuard::new(&SWITCHING);
        if !(is_drained && is_idle() && in_flight::begun() == begun) {
            continue;
        }
        if HAS_MISCOUNTED.load(Relaxed) {
            return Err(refusal(format!(
                "{what} cannot start now, as rocprofiler-sdk {} would hang the GPU's queues: it has \
                 lost count of their kernels under other counters or another thread trace",
                sdk.version()
            )));
        }
        CAN_MISCOUNT.store(miscounts(sdk), Relaxed);
        return switch();
    }
    Err(refusal(format!(
        "{what} can start only while no kernel runs, and one outlasted the finish_timeout"
    )))
}

fn wait_for_handlers(timeout: Duration) -> bool {
    let (sender, receiver) = mpsc::channel();
    rocprofiler::run_on_completion_thread(move || _ = sender.send(()))
        && receiver.recv_timeout(timeout).is_ok()
}
