//! What a marker or a launch does on its own thread, beyond the fast path of `rocprof-markers`.
//!
//! All of it goes through the thread's [`Attachment`]. After a thread's first event, none of it
//! locks, allocates or makes a system call.

mod active;
mod attachment;
mod forward;
mod frames;
mod mailbox;
mod polls;
mod ranges;
mod sites;
mod slow_path;
mod tensors;
mod work;
mod writing;

use std::cell::RefCell;
use std::collections::TryReserveError;
use std::mem::ManuallyDrop;

use self::active::Epoch;
pub(crate) use self::active::{ActiveProfile, ActiveProfileLock, clear_fork_state};
use self::attachment::Attachment;
pub(crate) use self::forward::unless_forwarding;
use self::frames::Frames;
pub(crate) use self::mailbox::{Mailbox, Message, Messages, NewThread};
pub(crate) use self::polls::{begin_poll, count_polls, end_poll};
pub(crate) use self::ranges::{RangeDomain, pop_range, push_range};
pub use self::sites::{name_of_kind, named_site};
pub(crate) use self::slow_path::install;
pub(crate) use self::tensors::{tensor_memory, watch_tensors};
pub(crate) use self::work::*;
use crate::marker::Token;
pub(crate) use crate::marker::{context, is_recording, mark};
use crate::os::clock::Ticks;

thread_local! {
    /// With no destructor, it needs no check before use, and outlives other thread-locals.
    ///
    /// It is borrowed for the whole of a slow path, which turns away a marker that interrupts one.
    static ATTACHMENT: ManuallyDrop<RefCell<Option<Attachment>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Gives this thread a name, in place of the one that the system has for it.
pub(crate) fn name_thread(name: &str) {
    with_frames(active::running_epoch(), |frames| {
        let Attachment {
            profile, number, ..
        } = &*frames.attachment;
        profile.collector.post(Message::Name {
            thread: *number,
            name: name.to_owned(),
        });
    });
}

/// Leaves a message for the collector of the running profile, if there is one.
pub(crate) fn post(message: Message) {
    ActiveProfile::of(active::running_epoch()).inspect(|profile| profile.collector.post(message));
}

/// Now, on the clock of the profile that this thread has joined.
pub(crate) fn now() -> Option<Ticks> {
    with_existing_frames(|frames| frames.clock().now())
}

/// Closes a frame as of an earlier time, since which this thread has recorded nothing.
pub(crate) fn close_at(token: Token, ticks: Ticks) {
    with_existing_frames(|frames| frames.close(token, ticks));
}

/// Runs `act` on this thread's frames in the profile `epoch`, and joins that profile if need be.
#[inline]
fn with_frames<T>(epoch: Epoch, act: impl FnOnce(&mut Frames<'_>) -> T) -> Option<T> {
    with_polling_frames(epoch, |frames| {
        frames.end_idle_polling();
        act(frames)
    })
}

/// The same, but a run of polls that the thread has open stays open.
#[inline]
fn with_polling_frames<T>(epoch: Epoch, act: impl FnOnce(&mut Frames<'_>) -> T) -> Option<T> {
    if epoch == 0 {
        return None;
    }
    ATTACHMENT.with(|slot| {
        let mut slot = slot.try_borrow_mut().ok()?;
        if slot.as_ref().is_none_or(|it| it.epoch() != epoch) {
            attachment::attach(&mut slot, epoch);
        }
        Some(act(&mut Frames::new(slot.as_mut()?)?))
    })
}

/// Runs `act` on whatever frames this thread has, which may be of a profile that has ended.
#[inline]
fn with_existing_frames<T>(act: impl FnOnce(&mut Frames<'_>) -> T) -> Option<T> {
    ATTACHMENT.with(|slot| {
        let mut slot = slot.try_borrow_mut().ok()?;
        let mut frames = Frames::new(slot.as_mut()?)?;
        frames.end_idle_polling();
        Some(act(&mut frames))
    })
}

/// An empty list that can grow to `capacity` without allocating.
fn reserved<T>(capacity: usize) -> Result<Vec<T>, TryReserveError> {
    let mut list = Vec::new();
    list.try_reserve_exact(capacity).map(|()| list)
}
