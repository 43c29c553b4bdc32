//! The process's one running profile, and what becomes of it at exit and at a fork.

use std::cell::Cell;
use std::mem::{self, ManuallyDrop};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use rocprof_core::model::Ending;
use rocprof_core::{ABORT_NOTICE, FAILURE_NOTICE, LAST_WRITES};
use rocprof_sdk_sys::guard;

use super::instances;
use super::profile::Session;
use crate::common::lock;
use crate::options::Options;
use crate::os::{self, warn};
use crate::recorder::{self, ActiveProfileLock};
use crate::{Error, ErrorKind, gpu};

/// What a Rust program exits with when `main` panics.
const PANIC_STATUS: i32 = 101;
const START_TIMEOUT: Duration = Duration::from_secs(5);
const START_POLL_INTERVAL: Duration = Duration::from_micros(200);

/// Never held for longer than a move, so that a fork can wait for it.
static SLOT: Mutex<Slot> = Mutex::new(Slot::Empty);

#[derive(Clone)]
enum Slot {
    Empty,
    Starting,
    /// In a forked child, which starts a profile with these options once it marks or uses a GPU.
    Forked(Arc<Options>),
    /// Started by the environment, and with no `Profiler` yet.
    Unowned(Arc<Session>),
    Owned(Arc<Session>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Starter {
    Environment,
    Profiler,
}

/// Without a destructor, so that a thread can still fork while it is ending.
type ForkLocks = ManuallyDrop<(MutexGuard<'static, Slot>, ActiveProfileLock)>;

thread_local! {
    static HELD_ACROSS_FORK: Cell<Option<ForkLocks>> = const { Cell::new(None) };
}

/// Starts the profile that runs from load to exit.
pub(super) fn start_unowned(options: Options) -> Result<(), Error> {
    start(options, Starter::Environment).map(drop)
}

/// Starts a forked child's own profile, if its parent's calls for one and it has none yet.
pub(super) fn start_if_forked() {
    let mut slot = lock(&SLOT);
    let Slot::Forked(options) = slot.clone() else {
        return;
    };
    *slot = Slot::Starting;
    drop(slot);
    let start = || start_in_slot(Options::clone(&options), Starter::Environment);
    if let Err(error) = os::shielded_with_stack(start) {
        warn(format_args!(
            "{error}. A forked process runs on without a profile"
        ));
    }
}

/// Another thread may be starting the profile. The wait for it is bounded, as that thread may need
/// a lock that this one holds, such as the loader's.
fn start_for_first_marker() {
    start_if_forked();
    let began = Instant::now();
    while matches!(*lock(&SLOT), Slot::Starting) && began.elapsed() < START_TIMEOUT {
        os::shielded(|| thread::sleep(START_POLL_INTERVAL));
    }
}

/// Starts a profile for a `Profiler`, or hands it the one that the environment started.
pub(super) fn start_owned(options: Options) -> Result<Arc<Session>, Error> {
    let mut slot = lock(&SLOT);
    let Slot::Unowned(session) = slot.clone() else {
        drop(slot);
        return start(options, Starter::Profiler);
    };
    *slot = Slot::Owned(Arc::clone(&session));
    drop(slot);
    session.add_exports(&options.exports);
    let notice = "start() joined the profile that ROCPROF_RS_OUTPUT began, with that one's options";
    warn(format_args!("{notice}: {}", session.path().display()));
    session.notice(notice.to_owned());
    Ok(session)
}

fn start(options: Options, starter: Starter) -> Result<Arc<Session>, Error> {
    install_handlers();
    let mut slot = lock(&SLOT);
    let conflict = match &*slot {
        Slot::Empty | Slot::Forked(_) => None,
        Slot::Starting => Some("another thread is starting one".to_owned()),
        Slot::Unowned(session) | Slot::Owned(session) => {
            Some(format!("it writes to {}", session.path().display()))
        }
    };
    if let Some(conflict) = conflict {
        let message = format!("a profile is already running ({conflict}): finish it first");
        return Err(Error::new(ErrorKind::AlreadyRunning, message));
    }
    *slot = Slot::Starting;
    drop(slot);
    start_in_slot(options, starter)
}

/// The caller has set the slot to `Starting`.
fn start_in_slot(options: Options, starter: Starter) -> Result<Arc<Session>, Error> {
    let start = || Session::start(options, starter == Starter::Environment).map(Arc::new);
    let fault = || Error::new(ErrorKind::Collector, "rocprof had an internal error");
    let session = guard::catch(start).unwrap_or_else(|| Err(fault()));
    recorder::clear_fork_state();
    *lock(&SLOT) = session.clone().map_or(
        Slot::Empty,
        match starter {
            Starter::Environment => Slot::Unowned,
            Starter::Profiler => Slot::Owned,
        },
    );
    // The runtime may have started on another thread, and found no profile to tell.
    if let Ok(session) = &session
        && !gpu::is_deferring()
    {
        session.runtime_starts();
    }
    session
}

pub(super) fn running() -> Option<Arc<Session>> {
    match &*lock(&SLOT) {
        Slot::Unowned(session) | Slot::Owned(session) => Some(Arc::clone(session)),
        Slot::Empty | Slot::Starting | Slot::Forked(_) => None,
    }
}

/// Makes way for the next profile, once this one is finished.
pub(super) fn release(session: &Arc<Session>) {
    let mut slot = lock(&SLOT);
    if matches!(&*slot, Slot::Unowned(running) | Slot::Owned(running) if Arc::ptr_eq(running, session))
    {
        *slot = Slot::Empty;
    }
}

fn set_paused(is_paused: bool) {
    running().inspect(|session| session.set_paused(is_paused));
}

/// Finishes the running profile, if there is one.
fn finish_at_exit(status: i32) {
    let slot = lock(&SLOT).clone();
    let (Slot::Unowned(session) | Slot::Owned(session)) = slot else {
        return;
    };
    if !session.is_of_this_process() || session.is_finished() {
        return;
    }
    let ending = if status == PANIC_STATUS && is_rust_main() {
        Ending::CutShort
    } else {
        Ending::Finished
    };
    let notice = format_args!("{FAILURE_NOTICE} {status}");
    if let Err(error) = session.finish(ending, (status != 0).then_some(notice)) {
        warn(error);
    }
    release(&session);
}

/// Finishes the running profile, as `MPI_Abort` is about to end every rank with no exit handler.
pub(super) fn abort_job(code: i32) {
    let Some(session) = running().filter(|it| it.is_of_this_process() && !it.is_finished()) else {
        return;
    };
    let notice = format_args!("{ABORT_NOTICE} {code}");
    let _ = session.finish(Ending::CutShort, Some(notice)).map_err(warn);
    os::shielded(|| thread::sleep(LAST_WRITES));
}

/// Only the runtime of a Rust executable gives its first thread this name.
fn is_rust_main() -> bool {
    guard::or(false, || thread::current().name() == Some("main"))
}

fn install_handlers() {
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if !INSTALLED.swap(true, Relaxed) {
        os::stay_loaded();
        recorder::install();
        instances::attach_marked_libraries();
        let hooks = gpu::Hooks {
            finish_at_exit,
            start_if_forked,
            set_paused,
        };
        hooks.install();
        os::call_at_exit(finish_at_exit);
        os::call_around_fork(before_fork, after_fork_in_parent, after_fork_in_child);
    }
}

extern "C" fn before_fork() {
    let hold = || {
        HELD_ACROSS_FORK.set(Some(ManuallyDrop::new((
            lock(&SLOT),
            ActiveProfileLock::acquire(),
        ))))
    };
    os::keeping_errno(|| guard::run(hold));
}

extern "C" fn after_fork_in_parent() {
    let release = || drop(HELD_ACROSS_FORK.take().map(ManuallyDrop::into_inner));
    os::keeping_errno(|| guard::run(release));
}

extern "C" fn after_fork_in_child() {
    os::keeping_errno(|| guard::run(leave_parents_profile));
}

/// Nothing starts yet, as most children only call `exec`. The parent's profile is leaked, as
/// dropping it could take a lock that one of the parent's other threads held.
fn leave_parents_profile() {
    let Some((mut slot, active)) = HELD_ACROSS_FORK.take().map(ManuallyDrop::into_inner) else {
        return;
    };
    let options = match &*slot {
        Slot::Unowned(session) | Slot::Owned(session) => session.leave_after_fork(),
        Slot::Forked(options) => Some(Arc::clone(options)),
        Slot::Empty | Slot::Starting => None,
    };
    active.forget_profile(options.is_some().then_some(start_for_first_marker));
    let in_child = options.map_or(Slot::Empty, Slot::Forked);
    mem::forget(mem::replace(&mut *slot, in_child));
}
