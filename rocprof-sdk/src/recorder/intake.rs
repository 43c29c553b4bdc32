//! How threads find the running profile.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crossbeam_utils::CachePadded;
use once_cell::sync::OnceCell;
use rocprof_sdk_sys::MarkerLibrary;

use super::attachment;
use crate::buffer::Reader;
use crate::clock::Source;
use crate::collector::Mailbox;
use crate::copies::{self, Owner};
use crate::journal::Journal;
use crate::journal::directory::Registration;
use crate::options::WhenFull;
use crate::os::PrivatePage;

/// Numbers a process's profiles from 1. 0 stands for none.
pub(super) type Epoch = u64;
/// What a guest always seems to record into. No profile has this epoch.
const GUEST: Epoch = Epoch::MAX - 1;
/// What a forked child seems to record into until its first marker starts its own profile.
const FORKED: Epoch = Epoch::MAX - 2;

/// Zeroes in a forked child, which must not write to its parent's buffers.
static EPOCHS: PrivatePage<2> = PrivatePage::new();
/// The profile that markers record into. Every marker reads it, so it has a cache line to itself.
const RECORDING: &CachePadded<AtomicU64> = &EPOCHS.0[0];
/// The profile that is running, though it may be paused.
const RUNNING: &CachePadded<AtomicU64> = &EPOCHS.0[1];
static LAST_EPOCH: AtomicU64 = AtomicU64::new(0);
/// Locked only for a thread's first event, and never for longer than a clone.
static INTAKE: Mutex<Option<Arc<Intake>>> = Mutex::new(None);
/// What the first marker of a forked child calls.
static START_IN_CHILD: OnceCell<fn()> = OnceCell::new();

/// Whether markers are being recorded.
#[inline(always)]
pub fn is_recording() -> bool {
    match recording_epoch() {
        0 => false,
        GUEST => is_owner_recording(),
        _ => true,
    }
}

/// As [`is_recording`], but never makes a call: in a guest it is always true.
#[inline(always)]
pub fn may_be_recording() -> bool {
    recording_epoch() != 0
}

#[cold]
fn is_owner_recording() -> bool {
    copies::owner().is_some_and(Owner::is_recording)
}

/// Sends every marker down its slow path, which leads to another copy of the library.
pub(crate) fn become_guest() {
    RECORDING.store(GUEST, Relaxed);
}

/// Ends a forked child's wait for its first marker, whether or not a profile has started.
pub(crate) fn settle_fork() {
    let _ = RECORDING.compare_exchange(FORKED, 0, Relaxed, Relaxed);
}

#[inline(always)]
pub(super) fn recording_epoch() -> Epoch {
    RECORDING.load(Relaxed)
}

#[inline]
pub(super) fn running_epoch() -> Epoch {
    RUNNING.load(Relaxed)
}

/// What a thread needs to join a profile.
#[derive(Debug)]
pub(crate) struct Intake {
    pub(super) epoch: Epoch,
    pub(super) clock: Source,
    pub(super) buffer_size: usize,
    pub(super) when_full: WhenFull,
    pub(super) collector: Mailbox,
    pub(super) outlet: Option<MarkerLibrary>,
    pub(crate) journal: Option<Arc<Journal>>,
    arrivals: AtomicU32,
    departures: AtomicU32,
    /// Events of threads for which there was no memory.
    refusals: AtomicU64,
}

impl Intake {
    pub(crate) fn new(
        clock: Source,
        buffer_size: usize,
        when_full: WhenFull,
        collector: Mailbox,
        outlet: Option<MarkerLibrary>,
        journal: Option<Arc<Journal>>,
    ) -> Self {
        let epoch = LAST_EPOCH.fetch_add(1, Relaxed) + 1;
        Self {
            epoch,
            clock,
            buffer_size,
            when_full,
            collector,
            outlet,
            journal,
            arrivals: AtomicU32::new(0),
            departures: AtomicU32::new(0),
            refusals: AtomicU64::new(0),
        }
    }

    /// Makes this the running profile, not yet recording.
    pub(crate) fn open(self: &Arc<Self>) {
        EPOCHS.wipe_on_fork();
        *lock() = Some(Arc::clone(self));
        RUNNING.store(self.epoch, Relaxed);
    }

    pub(crate) fn set_recording(&self, is_recording: bool) {
        if is_recording {
            RECORDING.store(self.epoch, Relaxed);
        } else {
            let _ = RECORDING.compare_exchange(self.epoch, 0, Relaxed, Relaxed);
        }
    }

    pub(crate) fn close(&self) {
        self.set_recording(false);
        let _ = RUNNING.compare_exchange(self.epoch, 0, Relaxed, Relaxed);
        let closed = lock().take_if(|open| open.epoch == self.epoch);
        drop(closed);
    }

    pub(super) fn of(mut epoch: Epoch) -> Option<Arc<Self>> {
        if epoch == FORKED {
            START_IN_CHILD.get()?();
            epoch = recording_epoch();
        }
        lock()
            .as_ref()
            .filter(|intake| intake.epoch == epoch)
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
pub(crate) struct IntakeLock(MutexGuard<'static, Option<Arc<Intake>>>);

impl IntakeLock {
    pub(crate) fn acquire() -> Self {
        Self(lock())
    }

    /// Takes a forked child out of its parent's profile, which is leaked: its threads are gone.
    ///
    /// The child's first marker calls `start`. Without that, its markers are off.
    pub(crate) fn forget_profile(mut self, start: Option<fn()>) {
        let start = start.map(|start| START_IN_CHILD.get_or_init(|| start));
        RECORDING.store(start.map_or(0, |_| FORKED), Relaxed);
        RUNNING.store(0, Relaxed);
        std::mem::forget(self.0.take());
        attachment::forget_after_fork();
    }
}

fn lock() -> MutexGuard<'static, Option<Arc<Intake>>> {
    INTAKE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A thread's introduction to the collector.
#[derive(Debug)]
pub(crate) struct NewThread {
    pub(crate) number: u32,
    pub(crate) tid: u32,
    pub(crate) name: String,
    pub(crate) buffer: Reader,
    /// `None` if the profile has no journal.
    pub(crate) registration: Option<Registration>,
}
