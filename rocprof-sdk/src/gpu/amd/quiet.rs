//! Makes a moment with no kernel in flight, in which counting or a thread trace can start or stop.
//!
//! At such a switch the SDK notes how many kernels each queue has in flight, and holds all later
//! ones until that many have reported. One that is half enqueued, half completed, or was enqueued
//! before the first start never reports, and the queues hang for good.
//!
//! From 1.3, an SDK that has begun to serialise also takes a barrier for such a kernel, if it came
//! in one batch with kernels. No switch is safe after that.
//!
//! While the GPU drains, launches are held before they reserve a packet. They cannot be held where
//! they reach the SDK: they have their queue's lock there, which HSA's completion thread needs.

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
/// The threads that are switching. That waits for nothing, so any thread may wait for it.
static SWITCHING: AtomicUsize = AtomicUsize::new(0);
/// The threads that are passing packets to the SDK.
static SUBMITTING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// Whether this thread drains or submits, and so would be waiting for itself.
    static IS_INVOLVED: Cell<bool> = const { Cell::new(false) };
    static IS_COMPLETION_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Call it if the process can count or trace dispatches.
///
/// The context must always run, so that kernels in flight are known of while nothing is traced.
pub(super) fn provide(setup: &Setup<'_>, dispatches: &Kind) -> Result<Context, rocprofiler::Error> {
    let watching = setup.context()?;
    setup.trace(watching, dispatches, &[], |record: Record<'_>| {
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
        rocprofiler::on_completion_thread(|| IS_COMPLETION_THREAD.set(true));
    }
}

/// Call it before reserving a packet.
#[inline]
pub(super) fn wait_while_draining() {
    while DRAINING.load(Relaxed) > 0 && !IS_INVOLVED.get() && !IS_COMPLETION_THREAD.get() {
        thread::sleep(POLL_INTERVAL);
    }
}

/// Keeps a switch from happening while it lives.
pub(super) struct Submitting(());

impl Submitting {
    /// `None` if there is no need.
    #[inline]
    pub(super) fn begin() -> Option<Self> {
        if !CAN_SWITCH.load(Relaxed) || IS_INVOLVED.replace(true) {
            return None;
        }
        // A switch that does not see this thread arrive is seen by it.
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
        IS_INVOLVED.set(false);
    }
}

/// Counts this thread while it lives.
struct Counted(&'static AtomicUsize, bool);

impl Counted {
    fn among(threads: &'static AtomicUsize) -> Self {
        threads.fetch_add(1, SeqCst);
        Self(threads, IS_INVOLVED.replace(true))
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        IS_INVOLVED.set(self.1);
        self.0.fetch_sub(1, SeqCst);
    }
}

/// Whether this SDK takes barriers for kernels, once it has begun to serialise.
pub(super) fn miscounts(sdk: &Sdk) -> bool {
    (sdk.version().major, sdk.version().minor) >= (1, 3)
}

/// Holds launches back, lets the kernels that are parked or in flight end, and calls `switch`.
///
/// It fails if nothing ends for as long as `patience`. `what` is the subject of its errors.
pub(super) fn during<T>(
    sdk: &Sdk,
    what: &str,
    patience: Duration,
    switch: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    let _draining = Counted::among(&DRAINING);
    let is_idle = || SUBMITTING.load(SeqCst) == 0 && !in_flight::any();
    while in_flight::wait_for_backlog(patience) && in_flight::wait(patience, is_idle) {
        let begun = in_flight::begun();
        let is_drained = is_idle();
        // The SDK goes on with a kernel for a little after it has told us of its end.
        if begun > 0 && hsa::is_started() && !wait_for_handlers(patience) {
            break;
        }
        let _switching = Counted::among(&SWITCHING);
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
    rocprofiler::on_completion_thread(move || _ = sender.send(()))
        && receiver.recv_timeout(timeout).is_ok()
}
