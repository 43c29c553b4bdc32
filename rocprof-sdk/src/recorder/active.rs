//! How threads find the running profile.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard};

use once_cell::sync::OnceCell;
use rocprof_core::model::TracingSwitch;
use rocprof_sdk_sys::MarkerLibrary;

use super::{Mailbox, Message, attachment};
use crate::common::lock;
use crate::journal::Journal;
use crate::marker::instances::{LINK, REMOTE};
use crate::options::WhenFull;
use crate::os::clock::{self, Source};
use crate::os::{self, PrivateWord};

/// Numbers a process's profiles from 1. 0 stands for none.
pub(super) type Epoch = u64;
/// What a forked child seems to record into until its first marker starts its own profile.
const FORKED: Epoch = REMOTE - 1;

/// The profile that markers record into.
static RECORDING: &AtomicU64 = &LINK.recording;
/// The profile that is running, though it may be paused.
static RUNNING: PrivateWord = PrivateWord(AtomicU64::new(0));
static LAST_EPOCH: AtomicU64 = AtomicU64::new(0);
/// Locked only for a thread's first event, and never for longer than a clone.
static ACTIVE: Mutex<Option<Arc<ActiveProfile>>> = Mutex::new(None);
/// What the first marker of a forked child calls.
static START_IN_CHILD: OnceCell<fn()> = OnceCell::new();

/// Ends a forked child's wait for its first marker, whether or not a profile has started.
pub(crate) fn clear_fork_state() {
    let _ = RECORDING.compare_exchange(FORKED, 0, Relaxed, Relaxed);
}

#[inline(always)]
pub(super) fn recording_epoch() -> Epoch {
    RECORDING.load(Relaxed)
}

#[inline]
pub(super) fn running_epoch() -> Epoch {
    RUNNING.0.load(Relaxed)
}

/// What a thread needs to join a profile.
#[derive(Debug)]
pub(crate) struct ActiveProfile {
    pub(super) epoch: Epoch,
    pub(super) clock: Source,
    pub(super) buffer_size: usize,
    pub(super) when_full: WhenFull,
    pub(super) collector: Mailbox,
    pub(super) forward_to: Option<MarkerLibrary>,
    pub(crate) journal: Option<Arc<Journal>>,
    arrivals: AtomicU32,
    departures: AtomicU32,
    /// Events of threads for which there was no memory.
    refusals: AtomicU64,
}

impl ActiveProfile {
    pub(crate) fn new(
        clock: Source,
        buffer_size: usize,
        when_full: WhenFull,
        collector: Mailbox,
        forward_to: Option<MarkerLibrary>,
        journal: Option<Arc<Journal>>,
    ) -> Self {
        let epoch = LAST_EPOCH.fetch_add(1, Relaxed) + 1;
        Self {
            epoch,
            clock,
            buffer_size,
            when_full,
            collector,
            forward_to,
            journal,
            arrivals: AtomicU32::new(0),
            departures: AtomicU32::new(0),
            refusals: AtomicU64::new(0),
        }
    }

    /// Makes this the running profile, not yet recording.
    pub(crate) fn open(self: &Arc<Self>) {
        os::wipe_link_on_fork();
        RUNNING.wipe_on_fork();
        *lock(&ACTIVE) = Some(Arc::clone(self));
        RUNNING.0.store(self.epoch, Relaxed);
    }

    pub(crate) fn set_recording(&self, is_recording: bool) {
        if is_recording != (recording_epoch() == self.epoch) {
            let switch = TracingSwitch::new(clock::boot_time(), is_recording);
            self.collector.post(Message::Recording(switch));
        }
        if is_recording {
            RECORDING.store(self.epoch, Relaxed);
        } else {
            let _ = RECORDING.compare_exchange(self.epoch, 0, Relaxed, Relaxed);
        }
    }

    pub(crate) fn close(&self) {
        self.set_recording(false);
        let _ = RUNNING.0.compare_exchange(self.epoch, 0, Relaxed, Relaxed);
        let closed = lock(&ACTIVE).take_if(|open| open.epoch == self.epoch);
        drop(closed);
    }

    pub(super) fn of(mut epoch: Epoch) -> Option<Arc<Self>> {
        if epoch == FORKED {
            START_IN_CHILD.get()?();
            epoch = recording_epoch();
        }
        lock(&ACTIVE)
            .as_ref()
            .filter(|profile| profile.epoch == epoch)
            .cloned()
    }

    /// Returns the new thread's number.
    pub(super) fn count_arrival(&self) -> u32 {
        self.arrivals.fetch_add(1, Relaxed)
    }

    pub(super) fn count_departure(&self) {
        self.departures.fetch_add(1, Relaxed);
    }

    pub(super) fn live_threads(&self) -> usize {
        let departures = self.departures.load(Relaxed);
        self.arrivals.load(Relaxed).saturating_sub(departures) as usize
    }

    pub(super) fn count_refusal(&self) {
        self.refusals.fetch_add(1, Relaxed);
    }

    pub(crate) fn refusals(&self) -> u64 {
        self.refusals.load(Relaxed)
    }
}

/// Keeps threads from joining a profile. Held across a fork, it leaves the child's lock usable.
#[derive(Debug)]
pub(crate) struct ActiveProfileLock(MutexGuard<'static, Option<Arc<ActiveProfile>>>);

impl ActiveProfileLock {
    pub(crate) fn acquire() -> Self {
        Self(lock(&ACTIVE))
    }

    /// Takes a forked child out of its parent's profile, which is leaked: its threads are gone.
    ///
    /// The child's first marker calls `start`. Without that, its markers are off.
    pub(crate) fn forget_profile(mut self, start: Option<fn()>) {
        let start = start.map(|start| START_IN_CHILD.get_or_init(|| start));
        RECORDING.store(start.map_or(0, |_| FORKED), Relaxed);
        RUNNING.0.store(0, Relaxed);
        std::mem::forget(self.0.take());
        attachment::forget_after_fork();
    }
}
