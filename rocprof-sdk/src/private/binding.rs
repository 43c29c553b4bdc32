//! What the C library needs beyond the Rust API: markers whose ends are plain numbers, not guards.

pub use rocprof_sdk_sys::guard;

pub use crate::copies::lasting_site;
use crate::marker::{Argument, Name, Site};
use crate::recorder::{self, TaskId, Token};
pub use crate::recorder::{count_misuse, may_be_recording};
pub use crate::startup::load;
use crate::{Context, Error, Profiler, control};

/// Opens a region, and returns what closes it.
#[inline(always)]
pub fn open(name: Name<'_>, arguments: &[Argument<'_>]) -> u64 {
    recorder::open(name, arguments).map_or(0, Token::get)
}

/// Opens a region if the fast path can, which cannot panic. If not, [`open`] will.
#[inline(always)]
pub fn try_open(site: &'static Site) -> Option<u64> {
    recorder::try_open_site(site).map(Token::get)
}

/// Closes a region if the fast path can, which cannot panic. If not, [`close`] will.
#[inline(always)]
pub fn try_close(token: u64) -> bool {
    Token::new(token).is_none_or(recorder::try_close)
}

/// Enters a context, and returns what leaves it.
pub fn enter(context: &Context) -> u64 {
    context.follow().map_or(0, Token::get)
}

/// Closes a region or leaves a context, on the thread that opened it.
#[inline(always)]
pub fn close(token: u64) {
    if let Some(token) = Token::new(token) {
        recorder::close(token);
    }
}

/// Opens a region for [`pop`] to close. Without a name, it only keeps that pop from closing another.
#[inline(always)]
pub fn push(name: Option<&str>, arguments: &[Argument<'_>]) {
    recorder::push(name, arguments);
}

/// Closes the region of this thread's last [`push`].
#[inline(always)]
pub fn pop() {
    recorder::pop();
}

/// Begins a region that no thread is in, and returns what ends it.
pub fn begin_range(name: &str, arguments: &[Argument<'_>]) -> [u64; 4] {
    let task = recorder::begin_task(Name::Text(name), arguments);
    task.map(|task| task.to_words()).unwrap_or_default()
}

/// Ends a range, on any thread.
pub fn end_range(range: [u64; 4]) {
    TaskId::from_words(range).inspect(|task| recorder::end_task(task, 0));
}

/// Lets a profile run on without its `Profiler`, until it is finished or the process exits.
pub fn detach(profiler: Profiler) {
    profiler.0.detach();
}

/// The running profile, which goes on when the `Profiler` is dropped.
///
/// # Errors
/// If there is none.
pub fn running() -> Result<Profiler, Error> {
    control::running().map(Profiler)
}
