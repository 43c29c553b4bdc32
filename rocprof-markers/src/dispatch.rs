//! Where each marker goes.
//!
//! A region that is opened and closed in order takes the inlined fast path, which writes straight
//! to the thread's buffer. Everything else goes to the [`Recorder`]: the one that is linked beside
//! this crate, or that of another instance in the process.

use crate::argument::Argument;
use crate::clock::Ticks;
use crate::instances::{self, LINK, Remote};
use crate::recorder::{ContextSnapshot, Recorder, TaskId, Token};
use crate::site::{Name, Site};
use crate::thread::ThreadState;

/// Whether markers are being recorded.
#[inline(always)]
pub fn is_recording() -> bool {
    match LINK.recording() {
        0 => false,
        instances::REMOTE => is_owner_recording(),
        _ => true,
    }
}

/// As [`is_recording`], but never makes a call. It is always true if another instance records.
#[inline(always)]
pub fn may_be_recording() -> bool {
    LINK.recording() != 0
}

#[cold]
fn is_owner_recording() -> bool {
    LINK.owner().is_some_and(|owner| (owner.is_recording)())
}

#[inline]
fn recorder() -> Option<&'static dyn Recorder> {
    match LINK.owner() {
        Some(owner) => Some(Remote::new(owner)),
        None => instances::local_recorder(),
    }
}

/// Opens a region.
#[inline(always)]
pub fn open(name: Name<'_>, arguments: &[Argument<'_>]) -> Option<Token> {
    match name {
        Name::Site(site) => open_with(site, arguments),
        Name::Text(text) => open_named(text, arguments),
    }
}

/// Opens a region that has no arguments.
#[inline(always)]
pub(crate) fn open_site(site: &'static Site) -> Option<Token> {
    let epoch = LINK.recording();
    if epoch == 0 {
        return None;
    }
    ThreadState::current()
        .try_open(epoch, Name::Site(site), &[])
        .or_else(|| open_site_slowly(site))
}

/// Opens a region that has no arguments, if the fast path can. This cannot panic.
#[inline(always)]
pub fn try_open_site(site: &'static Site) -> Option<Token> {
    ThreadState::current().try_open(LINK.recording(), Name::Site(site), &[])
}

#[cold]
#[inline(never)]
fn open_site_slowly(site: &'static Site) -> Option<Token> {
    open_slowly(Name::Site(site), &[])
}

/// Inlined, the arguments' names and types are constants.
#[inline(always)]
pub(crate) fn open_with(site: &'static Site, arguments: &[Argument<'_>]) -> Option<Token> {
    ThreadState::current()
        .try_open(LINK.recording(), Name::Site(site), arguments)
        .or_else(|| open_slowly(Name::Site(site), arguments))
}

/// Opens a region whose name is made at run time.
#[inline(always)]
pub fn open_named(name: &str, arguments: &[Argument<'_>]) -> Option<Token> {
    ThreadState::current()
        .try_open_named(LINK.recording(), name, arguments)
        .or_else(|| open_slowly(Name::Text(name), arguments))
}

#[cold]
#[inline(never)]
fn open_slowly(name: Name<'_>, arguments: &[Argument<'_>]) -> Option<Token> {
    recorder()?.open(name, arguments)
}

/// Closes any frame of this thread.
#[inline(always)]
pub fn close(token: Token) {
    if !try_close(token) {
        close_slowly(token);
    }
}

/// Closes a frame, if the fast path can. This cannot panic.
#[inline(always)]
pub fn try_close(token: Token) -> bool {
    ThreadState::current().try_close(token)
}

#[cold]
#[inline(never)]
fn close_slowly(token: Token) {
    recorder().inspect(|recorder| recorder.close(token));
}

/// Opens a region for [`pop`] to close. Without a name, it only keeps that pop from closing another.
#[inline(always)]
pub fn push(name: Option<&str>, arguments: &[Argument<'_>]) {
    if let Some(owner) = LINK.owner() {
        return Remote::new(owner).push(name, arguments);
    }
    let token = name.and_then(|name| open_named(name, arguments));
    ThreadState::current().push(token);
}

/// Closes the region of this thread's last [`push`].
#[inline(always)]
pub fn pop() {
    if let Some(owner) = LINK.owner() {
        return (owner.pop)();
    }
    match ThreadState::current().pop() {
        Some(Some(token)) => close(token),
        Some(None) => {}
        None => count_misuse(),
    }
}

/// Records a mark.
pub fn mark(name: Name<'_>, arguments: &[Argument<'_>]) {
    recorder().inspect(|recorder| recorder.mark(name, arguments));
}

/// Records a point of a series.
pub fn plot(name: Name<'_>, value: f64) {
    recorder().inspect(|recorder| recorder.plot(name, value));
}

/// Counts a call that had to be ignored.
#[cold]
pub fn count_misuse() {
    recorder().inspect(|recorder| recorder.count_misuse());
}

/// Begins a region that belongs to no thread.
pub fn begin_task(name: Name<'_>, arguments: &[Argument<'_>]) -> Option<TaskId> {
    recorder()?.begin_task(name, arguments)
}

/// Opens a frame in a task. Also returns when it opened.
#[inline]
pub fn enter_task(task: &TaskId, name: Name<'_>) -> Option<(Token, Ticks)> {
    recorder()?.enter_task(task, name)
}

/// Ends a task, on any thread.
pub fn end_task(task: &TaskId, busy_ticks: i64) {
    recorder().inspect(|recorder| recorder.end_task(task, busy_ticks));
}

/// Copies the regions that this thread is in.
pub fn context() -> ContextSnapshot {
    recorder().map(Recorder::context).unwrap_or_default()
}

/// Puts this thread in the regions of `context`, until the token is closed.
pub fn enter_context(context: &ContextSnapshot) -> Option<Token> {
    recorder()?.enter_context(context)
}
