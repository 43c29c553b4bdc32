//! What a marker does on its own thread.
//!
//! A plain region, opened and closed in order, takes the inlined fast path here. All else goes
//! through the thread's [`Attachment`]. After a thread's first event, neither locks, allocates or
//! makes a system call.

mod attachment;
mod forward;
mod frames;
mod intake;
mod names;
mod pushes;
mod ranges;
mod record;
mod tasks;
mod trail;
mod work;
mod writing;

use std::cell::{Cell, RefCell};
use std::collections::TryReserveError;
use std::mem::ManuallyDrop;
use std::num::NonZeroU64;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_profile::model::Loss;

use self::attachment::Attachment;
use self::frames::Frames;
use self::intake::Epoch;
pub(crate) use self::intake::{Intake, IntakeLock, NewThread, become_guest, settle_fork};
pub use self::intake::{is_recording, may_be_recording};
pub(crate) use self::pushes::{pop, push};
pub(crate) use self::ranges::{RangeDomain, pop_range, push_range};
pub(crate) use self::record::Record;
pub(crate) use self::tasks::{TaskId, begin_task, end_task, enter_task};
pub(crate) use self::trail::{Trail, follow, trail};
pub(crate) use self::work::*;
use crate::buffer::{Local, Stack, Writer};
use crate::collector::Message;
use crate::limits::MAX_ARGUMENTS;
use crate::marker::{Argument, Name, Site};
use crate::{clock, copies};

/// False when the `disable` feature has compiled the markers out.
pub const ENABLED: bool = !cfg!(feature = "disable");

/// What a guard closes its frame with: the frame's serial, which its thread never uses again.
pub(crate) type Token = NonZeroU64;

/// A stamp that matches no profile.
const NEVER: u64 = u64::MAX;

/// What a site is marked with once the profile `epoch` has seen it. Its first use takes the slow
/// path, which defines it in the journal.
#[inline(always)]
const fn site_stamp(epoch: Epoch) -> u64 {
    epoch << u32::BITS
}

/// The epoch in both halves, so that one comparison checks a thread and a site.
#[inline(always)]
const fn fast_stamp(epoch: Epoch) -> u64 {
    site_stamp(epoch) | epoch
}

struct Recorder {
    /// The [`fast_stamp`] of the profile in which a plain region may take the fast path, or `NEVER`.
    fast_stamp: Cell<u64>,
    stack: Stack,
    buffer: Writer,
    /// How many pushes are open, recorded or not.
    push_depth: Cell<usize>,
    /// Borrowed for the whole of a slow path, which turns away a marker that interrupts one.
    attachment: RefCell<Option<Attachment>>,
}

thread_local! {
    /// With no destructor, it needs no check before use, and outlives other thread-locals.
    static RECORDER: ManuallyDrop<Recorder> = const {
        ManuallyDrop::new(Recorder {
            fast_stamp: Cell::new(NEVER),
            stack: Stack::new(),
            buffer: Writer::new(),
            push_depth: Cell::new(0),
            attachment: RefCell::new(None),
        })
    };
}

#[inline(always)]
pub(crate) fn open(name: Name<'_>, arguments: &[Argument<'_>]) -> Option<Token> {
    match name {
        Name::Site(site) => open_with(site, arguments),
        Name::Text(text) => open_named(text, arguments),
    }
}

/// Opens a region that has no arguments.
#[inline(always)]
pub(crate) fn open_site(site: &'static Site) -> Option<Token> {
    let epoch = intake::recording_epoch();
    if epoch == 0 {
        return None;
    }
    Local::of(&RECORDER)
        .try_open(epoch, Name::Site(site), &[])
        .or_else(|| open_site_slowly(site))
}

/// The fast path of [`open_site`] alone.
#[inline(always)]
pub(crate) fn try_open_site(site: &'static Site) -> Option<Token> {
    Local::of(&RECORDER).try_open(intake::recording_epoch(), Name::Site(site), &[])
}

#[cold]
#[inline(never)]
fn open_site_slowly(site: &'static Site) -> Option<Token> {
    open_slowly(Name::Site(site), &[])
}

/// Inlined, the arguments' names and types are constants.
#[inline(always)]
pub(crate) fn open_with(site: &'static Site, arguments: &[Argument<'_>]) -> Option<Token> {
    Local::of(&RECORDER)
        .try_open(intake::recording_epoch(), Name::Site(site), arguments)
        .or_else(|| open_slowly(Name::Site(site), arguments))
}

#[inline(always)]
pub(crate) fn open_named(name: &str, arguments: &[Argument<'_>]) -> Option<Token> {
    Local::of(&RECORDER)
        .try_open_named(name, arguments)
        .or_else(|| open_slowly(Name::Text(name), arguments))
}

#[cold]
#[inline(never)]
fn open_slowly(name: Name<'_>, arguments: &[Argument<'_>]) -> Option<Token> {
    if let Some(owner) = copies::owner() {
        return owner.open(name, arguments);
    }
    with_frames(intake::recording_epoch(), |frames| {
        frames.open_region(name, arguments)
    })?
}

#[inline(always)]
pub(crate) fn close(token: Token) {
    if !try_close(token) {
        close_slowly(token);
    }
}

/// The fast path of [`close`] alone. False if it does not apply.
#[inline(always)]
pub(crate) fn try_close(token: Token) -> bool {
    let recorder = Local::of(&RECORDER);
    let is_innermost = recorder.stack.pop_if(token);
    if is_innermost {
        recorder.buffer.end(clock::read_counter());
    }
    is_innermost
}

#[cold]
#[inline(never)]
fn close_slowly(token: Token) {
    if let Some(owner) = copies::owner() {
        return owner.close(token);
    }
    with_existing_frames(|frames| frames.close(token));
}

/// Records a mark.
pub fn mark(name: Name<'_>, arguments: &[Argument<'_>]) {
    if let Some(owner) = copies::owner() {
        return owner.mark(name, arguments);
    }
    with_frames(intake::recording_epoch(), |frames| {
        frames.mark(name, arguments)
    });
}

/// Records a point of a series.
pub fn plot(name: Name<'_>, value: f64) {
    if let Some(owner) = copies::owner() {
        return owner.plot(name, value);
    }
    with_frames(intake::recording_epoch(), |frames| frames.plot(name, value));
}

/// Counts a call that had to be ignored.
#[cold]
pub fn count_misuse() {
    if let Some(owner) = copies::owner() {
        return owner.count_misuse();
    }
    with_frames(intake::recording_epoch(), |frames| {
        frames.lose(Loss::Misuses, 1)
    });
}

/// Gives this thread a name, in place of the one that the system has for it.
pub(crate) fn name_thread(name: &str) {
    with_frames(intake::running_epoch(), |frames| {
        let Attachment { intake, number, .. } = &*frames.attachment;
        intake.collector.post(Message::Name {
            thread: *number,
            name: name.to_owned(),
        });
    });
}

/// Runs `act` on this thread's frames in the profile `epoch`, and joins that profile if need be.
#[inline]
fn with_frames<T>(epoch: Epoch, act: impl FnOnce(&mut Frames<'_>) -> T) -> Option<T> {
    if epoch == 0 {
        return None;
    }
    RECORDER.with(|recorder| {
        let mut attachment = recorder.attachment.try_borrow_mut().ok()?;
        if attachment
            .as_ref()
            .is_none_or(|attachment| attachment.epoch() != epoch)
        {
            attachment::attach(recorder, &mut attachment, epoch);
        }
        Some(act(&mut Frames::new(recorder, attachment.as_mut()?)))
    })
}

/// Runs `act` on whatever frames this thread has, which may be of a profile that has ended.
#[inline]
fn with_existing_frames<T>(act: impl FnOnce(&mut Frames<'_>) -> T) -> Option<T> {
    RECORDER.with(|recorder| {
        let mut attachment = recorder.attachment.try_borrow_mut().ok()?;
        Some(act(&mut Frames::new(recorder, attachment.as_mut()?)))
    })
}

/// An empty list that can grow to `capacity` without allocating.
fn reserved<T>(capacity: usize) -> Result<Vec<T>, TryReserveError> {
    let mut list = Vec::new();
    list.try_reserve_exact(capacity).map(|()| list)
}

impl Recorder {
    /// The fast path. A run-time name must be in its slot already.
    #[inline(always)]
    fn try_open(&self, epoch: Epoch, name: Name<'_>, arguments: &[Argument<'_>]) -> Option<Token> {
        let is_fast = match name {
            Name::Site(site) => self.fast_stamp.get() == epoch | site.stamp.load(Relaxed),
            Name::Text(_) => self.fast_stamp.get() as u32 == epoch as u32,
        };
        if !is_fast || arguments.len() > MAX_ARGUMENTS {
            return None;
        }
        self.stack.push_with(
            name.split().0,
            #[inline(always)]
            || {
                let is_written = self.buffer.try_begin(name, arguments, clock::read_counter);
                is_written.then(|| self.stack.next_serial())
            },
        )
    }

    #[inline(always)]
    fn try_open_named(&self, name: &str, arguments: &[Argument<'_>]) -> Option<Token> {
        let mut attachment = self.attachment.try_borrow_mut().ok()?;
        if !attachment.as_mut()?.names.set(self.stack.depth(), name) {
            return None;
        }
        self.try_open(intake::recording_epoch(), Name::Text(name), arguments)
    }
}
