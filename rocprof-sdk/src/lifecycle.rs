//! The process's one running profile, and what becomes of it at exit and at a fork.

use std::cell::Cell;
use std::mem::{self, ManuallyDrop};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rocprof_profile::model::Ending;

use crate::error::tell;
use crate::options::Options;
use crate::recorder::IntakeLock;
use crate::session::Session;
use crate::{Error, ErrorKind, os};

/// What a Rust program exits with when `main` panics.
const PANIC_STATUS: i32 = 101;

/// Never held for longer than a move, so that a fork can wait for it.
static SLOT: Mutex<Slot> = Mutex::new(Slot::Empty);

#[derive(Clone)]
enum Slot {
    Empty,
    Starting,
    /// Started by the environment, and with no `Profiler` yet.
    Unowned(Arc<Session>),
    Owned(Arc<Session>),
}

/// Without a destructor, so that a thread can still fork while it is ending.
type ForkLocks = ManuallyDrop<(MutexGuard<'static, Slot>, IntakeLock)>;

thread_local! {
    static HELD_ACROSS_FORK: Cell<Option<ForkLocks>> = const { Cell::new(None) };
}

/// Starts the profile that runs from load to exit.
pub(crate) fn start_unowned(options: Options) -> Result<(), Error> {
    start(options, Slot::Unowned).map(drop)
}

/// Starts a profile for a `Profiler`, or hands it the one that the environment started.
pub(crate) fn start_owned(options: Options) -> Result<Arc<Session>, Error> {
    let mut slot = lock();
    let Slot::Unowned(session) = slot.clone() else {
        drop(slot);
        return start(options, Slot::Owned);
    };
    *slot = Slot::Owned(Arc::clone(&session));
    drop(slot);
    session.add_exports(&options.exports);
    let notice = "start() joined the profile that ROCPROF_RS_OUTPUT began, with that one's options";
    tell(format_args!("{notice}: {}", session.path().display()));
    session.notice(notice.to_owned());
    Ok(session)
}

fn start(options: Options, running: fn(Arc<Session>) -> Slot) -> Result<Arc<Session>, Error> {
    install_handlers();
    let mut slot = lock();
    let rival = match &*slot {
        Slot::Empty => None,
        Slot::Starting => Some("another thread is starting one".to_owned()),
        Slot::Unowned(session) | Slot::Owned(session) => {
            Some(format!("it writes to {}", session.path().display()))
        }
    };
    if let Some(rival) = rival {
        let message = format!("a profile is already running ({rival}): finish it first");
        return Err(Error::new(ErrorKind::AlreadyRunning, message));
    }
    *slot = Slot::Starting;
    drop(slot);

    let session = Session::start(options).map(Arc::new);
    *lock() = session.clone().map_or(Slot::Empty, running);
    session
}

pub(crate) fn running() -> Option<Arc<Session>> {
    match &*lock() {
        Slot::Unowned(session) | Slot::Owned(session) => Some(Arc::clone(session)),
        Slot::Empty | Slot::Starting => None,
    }
}

/// Makes way for the next profile, once this one is finished.
pub(crate) fn release(session: &Arc<Session>) {
    let mut slot = lock();
    if matches!(&*slot, Slot::Unowned(running) | Slot::Owned(running) if Arc::ptr_eq(running, session))
    {
        *slot = Slot::Empty;
    }
}

/// Finishes the running profile, if there is one. A back end whose vendor has an exit handler
/// registers this again after it, so that this runs first.
pub(crate) fn finish_at_exit(status: i32) {
    let slot = lock().clone();
    let (Slot::Unowned(session) | Slot::Owned(session)) = slot else {
        return;
    };
    if !session.is_of_this_process() || session.is_finished() {
        return;
    }
    if status != 0 {
        session.notice(format!("the program exited with status {status}"));
    }
    let ending = if status == PANIC_STATUS {
        Ending::CutShort
    } else {
        Ending::Finished
    };
    if let Err(error) = session.finish(ending) {
        tell(error);
    }
    release(&session);
}

fn install_handlers() {
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if !INSTALLED.swap(true, Relaxed) {
        os::stay_loaded();
        os::call_at_exit(finish_at_exit);
        os::call_around_fork(before_fork, after_fork_in_parent, after_fork_in_child);
    }
}

extern "C" fn before_fork() {
    HELD_ACROSS_FORK.set(Some(ManuallyDrop::new((lock(), IntakeLock::acquire()))));
}

extern "C" fn after_fork_in_parent() {
    drop(HELD_ACROSS_FORK.take().map(ManuallyDrop::into_inner));
}

/// The child starts with no profile. The parent's is leaked, as dropping it could take a lock
/// that one of the parent's other threads held.
extern "C" fn after_fork_in_child() {
    if let Some((mut slot, intake)) = HELD_ACROSS_FORK.take().map(ManuallyDrop::into_inner) {
        mem::forget(mem::replace(&mut *slot, Slot::Empty));
        intake.forget_profile();
    }
}

fn lock() -> MutexGuard<'static, Slot> {
    SLOT.lock().unwrap_or_else(PoisonError::into_inner)
}
