//! What a marker does on its own thread.
//!
//! A plain region, opened and closed in order, takes the inlined fast path here. All else goes
//! through the thread's [`Attachment`]. After a thread's first event, neither locks, allocates or
//! makes a system call.

mod attachment;
mod forward;
mod frames;
mod intake;
mod record;
mod trail;
mod work;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::num::NonZeroU64;

use rocprof_profile::model::{Loss, RegionId};

use self::attachment::Attachment;
use self::frames::Frames;
use self::intake::Epoch;
pub use self::intake::is_recording;
pub(crate) use self::intake::{Intake, IntakeLock, LossCounters, NewThread};
pub(crate) use self::record::Record;
pub(crate) use self::trail::Trail;
pub(crate) use self::work::*;
use crate::buffer::{Frame, Priority, Stack, Writer};
use crate::clock::{self, Source, Ticks};
use crate::collector::Message;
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
    /// The last serial given out.
    serial: Cell<u64>,
    stack: Stack,
    buffer: Writer,
    /// Borrowed for the whole of a slow path, which turns away a marker that interrupts one.
    attachment: RefCell<Option<Attachment>>,
}

thread_local! {
    /// With no destructor, it needs no check before use, and outlives other thread-locals.
    static RECORDER: ManuallyDrop<Recorder> = const {
        ManuallyDrop::new(Recorder {
            fast_epoch: Cell::new(NEVER),
            serial: Cell::new(0),
            stack: Stack::new(),
            buffer: Writer::new(),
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
    let frame = RECORDER.with(|recorder| {
        if recorder.fast_epoch.get() != epoch {
            return None;
        }
        recorder.stack.push_with(|| {
            let is_written = recorder.buffer.try_begin(site, clock::read_counter);
            is_written.then(|| Frame {
                site: Some(site),
                key: recorder.next_serial(),
            })
        })
    });
    match frame {
        Some(frame) => Token::new(frame.key),
        None => open_site_slowly(site),
    }
}

#[cold]
#[inline(never)]
fn open_site_slowly(site: &'static Site) -> Option<Token> {
    open(Name::Site(site), &[])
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

pub(crate) fn open(name: Name<'_>, arguments: &[Argument<'_>]) -> Option<Token> {
    with_frames(intake::recording_epoch(), |frames| {
        frames.open_region(name, arguments)
    })?
}

/// Records a mark.
pub fn mark(site: &'static Site, arguments: &[Argument<'_>]) {
    mark_named(Name::Site(site), arguments);
}

pub(crate) fn mark_named(name: Name<'_>, arguments: &[Argument<'_>]) {
    with_frames(intake::recording_epoch(), |frames| {
        frames.mark(name, arguments)
    });
}

/// Records a point of a series.
pub fn plot(site: &'static Site, value: f64) {
    with_frames(intake::recording_epoch(), |frames| {
        let record = |ticks| Record::Plot { site, value, ticks };
        if !frames.write_inside(Priority::Marker, &[], "", record) {
            frames.lose(Loss::Marks, 1);
        }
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
fn with_existing_frames<T>(act: impl FnOnce(&mut Frames<'_>) -> T) -> Option<T> {
    RECORDER.with(|recorder| {
        let mut attachment = recorder.attachment.try_borrow_mut().ok()?;
        Some(act(&mut Frames::new(recorder, attachment.as_mut()?)))
    })
}

impl Recorder {
    #[inline(always)]
    fn next_serial(&self) -> u64 {
        let serial = self.serial.get().wrapping_add(1);
        self.serial.set(serial);
        serial
    }
}
