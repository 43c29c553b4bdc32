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
mod record;
mod trail;
mod work;
mod writing;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::num::NonZeroU64;

use rocprof_profile::model::{Loss, RegionId};

use self::attachment::Attachment;
use self::frames::Frames;
use self::intake::Epoch;
pub use self::intake::is_recording;
pub(crate) use self::intake::{Intake, IntakeLock, LossCounters, NewThread};
pub(crate) use self::pushes::{Pusher, pop, push};
pub(crate) use self::record::Record;
pub(crate) use self::trail::Trail;
pub(crate) use self::work::*;
use crate::buffer::{Priority, Stack, Writer};
use crate::clock::{self, Source, Ticks};
use crate::collector::Message;
use crate::limits::MAX_ARGUMENTS;
use crate::marker::{Argument, Name, Site};

/// False when the `disable` feature has compiled the markers out.
pub const ENABLED: bool = !cfg!(feature = "disable");

/// What a guard closes its frame with: the frame's serial, which its thread never uses again.
pub(crate) type Token = NonZeroU64;

/// No profile has this epoch.
const NEVER: Epoch = Epoch::MAX;

struct Recorder {
    /// The profile in which a plain region may take the fast path, or `NEVER`.
    fast_epoch: Cell<Epoch>,
    stack: Stack,
    buffer: Writer,
    depths: pushes::Depths,
    /// Borrowed for the whole of a slow path, which turns away a marker that interrupts one.
    attachment: RefCell<Option<Attachment>>,
}

thread_local! {
    /// With no destructor, it needs no check before use, and outlives other thread-locals.
    static RECORDER: ManuallyDrop<Recorder> = const {
        ManuallyDrop::new(Recorder {
            fast_epoch: Cell::new(NEVER),
            stack: Stack::new(),
            buffer: Writer::new(),
            depths: [Cell::new(0), Cell::new(0)],
            attachment: RefCell::new(None),
        })
    };
}

/// Opens a region that has no arguments.
#[inline(always)]
pub(crate) fn open_site(site: &'static Site) -> Option<Token> {
    let epoch = intake::recording_epoch();
    if epoch == 0 {
        return None;
    }
    RECORDER
        .with(|recorder| recorder.try_open(epoch, Name::Site(site), &[]))
        .or_else(|| open_site_slowly(site))
}

#[cold]
#[inline(never)]
fn open_site_slowly(site: &'static Site) -> Option<Token> {
    open_slowly(Name::Site(site), &[])
}

/// Inlined, the arguments' names and types are constants.
#[inline(always)]
pub(crate) fn open_with(site: &'static Site, arguments: &[Argument<'_>]) -> Option<Token> {
    RECORDER
        .with(|recorder| recorder.try_open(intake::recording_epoch(), Name::Site(site), arguments))
        .or_else(|| open_slowly(Name::Site(site), arguments))
}

#[inline]
pub(crate) fn open_named(name: &str, arguments: &[Argument<'_>]) -> Option<Token> {
    let token = RECORDER.with(|recorder| {
        let mut attachment = recorder.attachment.try_borrow_mut().ok()?;
        let is_kept = attachment.as_mut()?.names.set(recorder.stack.depth(), name);
        is_kept
            .then(|| recorder.try_open(intake::recording_epoch(), Name::Text(name), arguments))?
    });
    token.or_else(|| open_slowly(Name::Text(name), arguments))
}

#[cold]
#[inline(never)]
fn open_slowly(name: Name<'_>, arguments: &[Argument<'_>]) -> Option<Token> {
    with_frames(intake::recording_epoch(), |frames| {
        frames.open_region(name, arguments)
    })?
}

#[inline(always)]
pub(crate) fn close(token: Token) {
    let is_closed = RECORDER.with(|recorder| {
        let is_plain_and_innermost = recorder.stack.pop_if(token);
        if is_plain_and_innermost {
            recorder.buffer.end(clock::read_counter());
        }
        is_plain_and_innermost
    });
    if !is_closed {
        close_slowly(token);
    }
}

#[cold]
#[inline(never)]
fn close_slowly(token: Token) {
    with_existing_frames(|frames| frames.close(token));
}

/// Records a mark.
pub fn mark(name: Name<'_>, arguments: &[Argument<'_>]) {
    with_frames(intake::recording_epoch(), |frames| {
        frames.mark(name, arguments)
    });
}

/// Records a point of a series.
pub fn plot(name: Name<'_>, value: f64) {
    with_frames(intake::recording_epoch(), |frames| frames.plot(name, value));
}

#[cold]
pub(crate) fn lose(loss: Loss) {
    with_frames(intake::recording_epoch(), |frames| frames.lose(loss, 1));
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

/// Which task, in which profile.
#[derive(Debug)]
pub(crate) struct TaskId {
    epoch: Epoch,
    region: RegionId,
    /// False if its begin was dropped. It can still be entered, so its launches stay its own.
    is_written: bool,
    pub(crate) clock: Source,
}

pub(crate) fn begin_task(name: Name<'_>, arguments: &[Argument<'_>]) -> Option<TaskId> {
    let epoch = intake::recording_epoch();
    with_frames(epoch, |frames| {
        let (region, is_written) = frames.begin_task(name, arguments);
        TaskId {
            epoch,
            region,
            is_written,
            clock: frames.clock(),
        }
    })
}

pub(crate) fn enter_task(task: &TaskId, name: Name<'_>) -> Option<(Token, Ticks)> {
    if intake::recording_epoch() != task.epoch {
        return None;
    }
    with_frames(task.epoch, |frames| frames.enter(name, task.region))?
}

pub(crate) fn end_task(task: &TaskId, busy_ticks: i64) {
    if !task.is_written || intake::running_epoch() != task.epoch {
        return;
    }
    with_frames(task.epoch, |frames| {
        let record = |ticks| Record::TaskEnd {
            id: task.region,
            ticks,
            busy_ticks,
        };
        if !frames.write(Priority::Launch, &[], "", record) {
            frames.lose(Loss::Regions, 1);
        }
    });
}

/// The frames that this thread is in, by value.
pub(crate) fn trail() -> Trail {
    with_existing_frames(|frames| Trail::of(frames)).unwrap_or_default()
}

/// Puts this thread in the frames of `trail`.
pub(crate) fn follow(trail: &Trail) -> Option<Token> {
    with_frames(intake::recording_epoch(), |frames| trail.follow(frames))?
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

impl Recorder {
    /// The fast path. A run-time name must be in its slot already.
    #[inline(always)]
    fn try_open(&self, epoch: Epoch, name: Name<'_>, arguments: &[Argument<'_>]) -> Option<Token> {
        if self.fast_epoch.get() != epoch || arguments.len() > MAX_ARGUMENTS {
            return None;
        }
        self.stack.push_with(name.split().0, || {
            let is_written = self.buffer.try_begin(name, arguments, clock::read_counter);
            is_written.then(|| self.stack.next_serial())
        })
    }
}
