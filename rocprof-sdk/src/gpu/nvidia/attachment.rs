//! Attaches CUPTI while GPU work is wanted, and detaches it in between where that is safe.
//!
//! Detaching waits for running kernels. So after a request to stop, all work is still traced, and
//! then discarded, until the program has itself waited for the last of it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, Once, PoisonError, RwLock};

use rocprof_core::model::Timestamp;
use rocprof_sdk_sys::cuda::{ActivityKind, Cupti, Driver, Purpose, Subscription};
use rocprof_sdk_sys::{Error, guard};

use super::calls::{self, Callbacks};
use super::counters::Counters;
use super::{boot_nanos, detaching, graphs, records, sampling};
use crate::common::feed::{Feed, Report};
use crate::common::lock;
use crate::gpu::hooks;
use crate::os;

/// An upper bound on the difference between the markers' clock and CUPTI's.
const CLOCK_MARGIN_NANOS: u64 = 100_000;
/// If the GPU is not found idle within this many records, CUPTI stays attached.
const MAX_DISCARDED_RECORDS: u64 = 100_000;

/// The running profile's, for the callbacks.
static CURRENT: Mutex<Option<Arc<Attachment>>> = Mutex::new(None);
/// Whether its stage is `Detaching`.
static IS_DETACHING: AtomicBool = AtomicBool::new(false);
/// Known from the first launch on.
static HAS_SEVERAL_DEVICES: AtomicBool = AtomicBool::new(false);

thread_local!(static EXIT_WATCH: ExitWatch = const { ExitWatch });

#[derive(Debug)]
pub(super) struct Attachment {
    cupti: &'static Cupti,
    callbacks: Callbacks,
    counters: Arc<Counters>,
    feed: Arc<Feed>,
    start_nanos: u64,
    /// Lock it before `subscription`.
    stage: Mutex<Stage>,
    /// Locked for writing while CUPTI attaches or detaches, when it must not be flushed.
    subscription: RwLock<Option<Subscription>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Detached,
    /// Attached, with records off.
    Idle,
    Tracing,
    /// Tracing, until the GPU is idle or this many records have been translated.
    Detaching {
        limit: u64,
    },
    Closed,
}

impl Attachment {
    /// It begins detached.
    pub(super) fn open(
        cupti: &'static Cupti,
        callbacks: Callbacks,
        counters: Arc<Counters>,
        feed: &Arc<Feed>,
    ) -> Arc<Self> {
        let attachment = Arc::new(Self {
            cupti,
            callbacks,
            counters,
            feed: Arc::clone(feed),
            start_nanos: boot_nanos(),
            stage: Mutex::new(Stage::Detached),
            subscription: RwLock::new(None),
        });
        records::send_to(Some(Arc::clone(feed)));
        *lock(&CURRENT) = Some(Arc::clone(&attachment));
        attachment
    }

    pub(super) fn current() -> Option<Arc<Self>> {
        lock(&CURRENT).clone()
    }

    /// Attaches, if need be, with records off.
    pub(super) fn attach(&self) -> Result<(), Error> {
        self.attach_if_detached(&mut lock(&self.stage))
    }

    pub(super) fn start_tracing(&self) -> Result<(), Error> {
        let mut stage = lock(&self.stage);
        self.attach_if_detached(&mut stage)?;
        if *stage == Stage::Closed {
            return Ok(());
        }
        enter(&mut stage, Stage::Tracing);
        if self.feed.mirror.get().is_some() {
            self.with_subscription(|it| it.enable_functions(Purpose::waits))?;
        }
        self.set_records(true)
    }

    pub(super) fn stop_tracing(&self) -> Result<(), Error> {
        let mut stage = lock(&self.stage);
        if *stage != Stage::Tracing || !detaching::is_allowed() {
            return self.idle_if_tracing(&mut stage);
        }
        let limit = records::translated() + MAX_DISCARDED_RECORDS;
        enter(&mut stage, Stage::Detaching { limit });
        self.with_subscription(|it| it.enable_functions(Purpose::waits))
    }

    /// Turns records off at once, and stays attached.
    pub(super) fn idle(&self) -> Result<(), Error> {
        self.idle_if_tracing(&mut lock(&self.stage))
    }

    #[inline]
    pub(super) fn is_detaching() -> bool {
        IS_DETACHING.load(SeqCst)
    }

    /// Detaches if the GPU is idle. Call it as a function returns in which the program waited.
    pub(super) fn try_detach(&self) {
        // CUPTI may wait for this callback, so it waits for no lock.
        let Ok(mut stage) = self.stage.try_lock() else {
            return;
        };
        let Ok(mut subscription) = self.subscription.try_write() else {
            return;
        };
        if !matches!(*stage, Stage::Detaching { .. }) || !detaching::is_allowed() {
            return;
        }
        if self.drain() && !calls::is_launching() {
            let outcome = subscription.take().map_or(Ok(()), Subscription::finalize);
            self.report(outcome);
            calls::set_tracing(false);
            calls::on_detached();
            detaching::on_detached();
            enter(&mut stage, Stage::Detached);
        }
    }

    /// Flushes, and gives up detaching if that takes too long.
    pub(super) fn poll(&self) {
        self.flush();
        if let Ok(mut stage) = self.stage.try_lock()
            && let Stage::Detaching { limit } = *stage
            && (records::translated() > limit || !detaching::is_allowed())
        {
            self.report(self.idle_if_tracing(&mut stage));
        }
    }

    /// Has CUPTI hand over what has finished.
    pub(super) fn flush(&self) {
        if let Ok(subscription) = self.subscription.try_read()
            && subscription.is_some()
        {
            self.drain();
        }
    }

    /// Whether the process is under `run`, which could not recover what CUPTI holds now.
    pub(super) fn has_records_to_recover(&self) -> bool {
        self.feed.mirror.get().is_some() && self.cupti.holds_records()
    }

    /// Copies between devices are traced only if there can be any. Once that has been turned on, it
    /// adds 20 µs to each replay of a graph.
    pub(super) fn on_first_launch(&self) {
        let count = Driver::open().map(|driver| calls::untraced(|| driver.device_count()));
        if count.is_ok_and(|count| count == 1) {
            return;
        }
        HAS_SEVERAL_DEVICES.store(true, SeqCst);
        if self.callbacks.has_transfers && calls::is_tracing() {
            self.report(self.cupti.set_activity(ActivityKind::PeerCopies, true));
        }
    }

    pub(super) fn close(&self) {
        let mut stage = lock(&self.stage);
        if *stage == Stage::Closed {
            return;
        }
        let _ = self.idle_if_tracing(&mut stage);
        enter(&mut stage, Stage::Closed);
        let subscription = (self
            .subscription
            .write()
            .unwrap_or_else(PoisonError::into_inner))
        .take();
        graphs::close();
        sampling::close();
        if subscription.is_some() {
            detaching::forbid("an earlier profile left it attached");
            let _ = self.cupti.set_activity(ActivityKind::Names, false);
            self.cupti.force_flush();
        }
        records::send_to(None);
        self.counters.close();
        *lock(&CURRENT) = None;
    }

    fn attach_if_detached(&self, stage: &mut Stage) -> Result<(), Error> {
        if *stage != Stage::Detached {
            return Ok(());
        }
        let mut slot = self
            .subscription
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        let subscription = self.cupti.subscribe(boot_nanos)?;
        calls::subscribe(&subscription, &self.callbacks)?;
        sampling::subscribe(&subscription)?;
        graphs::subscribe(&subscription)?;
        if self.callbacks.has_markers {
            subscription.enable_nvtx()?;
            self.cupti.set_activity(ActivityKind::Names, true)?;
        }
        // Using CUPTI registers its exit handlers, after which it crashes. Ours must run before them.
        static EXIT_HANDLER: Once = Once::new();
        EXIT_HANDLER.call_once(|| {
            self.cupti.flush(0, boot_nanos);
            os::call_at_unload(close_if_open);
            let _ = EXIT_WATCH.try_with(|_| ());
            os::call_at_exit(hooks::finish_at_exit);
        });
        detaching::on_attached();
        (*slot, *stage) = (Some(subscription), Stage::Idle);
        Ok(())
    }

    fn idle_if_tracing(&self, stage: &mut Stage) -> Result<(), Error> {
        if !matches!(stage, Stage::Tracing | Stage::Detaching { .. }) {
            return Ok(());
        }
        enter(stage, Stage::Idle);
        detaching::on_idle();
        let outcome = self.set_records(false);
        sampling::stop(None);
        outcome
    }

    fn set_records(&self, is_on: bool) -> Result<(), Error> {
        let has_transfers = self.callbacks.has_transfers;
        let kinds = [
            (ActivityKind::Kernels, true),
            (ActivityKind::Transfers, has_transfers),
            (
                ActivityKind::PeerCopies,
                has_transfers && HAS_SEVERAL_DEVICES.load(SeqCst),
            ),
        ];
        let mut kinds = kinds.into_iter().filter(|&(_, is_wanted)| is_wanted);
        // Launches are traced whenever records are on, so that no work is unattributed.
        calls::set_tracing(true);
        let change = || kinds.try_for_each(|(kind, _)| self.cupti.set_activity(kind, is_on));
        let outcome = self.counters.set_tracing(is_on, change);
        calls::set_tracing(is_on);
        outcome
    }

    /// Flushes, and returns whether all the work that has been launched has finished.
    fn drain(&self) -> bool {
        let before = Timestamp::from_nanos(boot_nanos().saturating_sub(CLOCK_MARGIN_NANOS));
        let have_launches_returned = !calls::is_launching();
        self.cupti.flush(self.start_nanos, boot_nanos);
        // A launch that has returned has its records. If CUPTI holds none, no more will come.
        let is_drained = have_launches_returned && !self.cupti.holds_records();
        if is_drained {
            self.feed.push(Report::Drained(before));
        }
        is_drained
    }

    fn with_subscription(
        &self,
        action: impl FnOnce(&Subscription) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let subscription = self
            .subscription
            .read()
            .unwrap_or_else(PoisonError::into_inner);
        subscription.as_ref().map_or(Ok(()), action)
    }

    fn report(&self, outcome: Result<(), Error>) {
        if let Err(error) = outcome {
            self.feed
                .push(Report::Notice(super::failure(error).to_string()));
        }
    }
}

/// A profile that began before `main`, and saw no launch since, ends only after CUPTI's destructors.
extern "C" fn close_if_open() {
    if !Cupti::is_inherited() {
        os::shielded(|| guard::run(|| _ = Attachment::current().inspect(|it| it.close())));
    }
}

/// A CUPTI that is linked ahead of this library is unloaded first. But `exit` drops its thread's
/// locals before it runs any handler.
struct ExitWatch;

impl Drop for ExitWatch {
    fn drop(&mut self) {
        if !calls::has_launched() {
            os::call_at_exit(|_| close_if_open());
        }
    }
}

fn enter(stage: &mut Stage, next: Stage) {
    IS_DETACHING.store(matches!(next, Stage::Detaching { .. }), SeqCst);
    *stage = next;
}
