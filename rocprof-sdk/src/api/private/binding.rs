//! What the C library needs beyond the Rust API: markers whose ends are plain numbers, not guards.

pub use rocprof_sdk_sys::guard;

pub use crate::buffer::persistent_site;
pub use crate::common::record::TensorMemory;
use crate::marker::{self, Argument, Name, Site, TaskId, Token};
pub use crate::marker::{count_misuse, may_be_recording, pop, push};
pub use crate::recorder::{name_of_kind, named_site};
pub use crate::session::startup::load;
use crate::{Context, Error, Profile, Profiler, recorder, session};

/// Opens a region, and returns what closes it.
#[inline(always)]
pub fn open(name: Name<'_>, arguments: &[Argument<'_>]) -> u64 {
    marker::open(name, arguments).map_or(0, Token::get)
}

/// Opens a region if the fast path can, which cannot panic. If not, [`open`] will.
#[inline(always)]
pub fn try_open(site: &'static Site) -> Option<u64> {
    marker::try_open_site(site).map(Token::get)
}

/// Closes a region if the fast path can, which cannot panic. If not, [`close`] will.
#[inline(always)]
pub fn try_close(token: u64) -> bool {
    Token::new(token).is_none_or(marker::try_close)
}

/// Enters a context, and returns what leaves it.
pub fn enter(context: &Context) -> u64 {
    context.__open().map_or(0, Token::get)
}

/// Closes a region or leaves a context, on the thread that opened it.
#[inline(always)]
pub fn close(token: u64) {
    if let Some(token) = Token::new(token) {
        marker::close(token);
    }
}

/// Begins a region that no thread is in, and returns what ends it.
pub fn begin_range(name: &str, arguments: &[Argument<'_>]) -> [u64; 4] {
    let task = marker::begin_task(Name::Text(name), arguments);
    task.map(|task| task.to_words()).unwrap_or_default()
}

/// Ends a range, on any thread.
pub fn end_range(range: [u64; 4]) {
    TaskId::from_words(range).inspect(|task| marker::end_task(task, 0));
}

/// Records what PyTorch's caching allocator has just done on this thread.
#[inline]
pub fn tensor_memory(memory: TensorMemory) {
    match session::instances::owner() {
        Some(owner) => owner.tensor_memory(memory),
        None => recorder::tensor_memory(memory),
    }
}

/// Lets a profile run on without its `Profiler`, until it is finished or the process exits.
pub fn detach(profiler: Profiler) {
    profiler.0.detach();
}

/// Finishes a profile whose `Profiler` others may still hold.
///
/// # Errors
/// As for [`Profiler::finish`].
pub fn finish(profiler: &Profiler) -> Result<Profile, Error> {
    profiler.0.finish()
}

/// Whether this instance runs a profile. Unlike [`running`], it starts none in a forked child.
pub fn has_started() -> bool {
    session::has_started()
}

/// The running profile, which goes on when the `Profiler` is dropped.
///
/// # Errors
/// If there is none.
pub fn running() -> Result<Profiler, Error> {
    session::running().map(Profiler)
}
