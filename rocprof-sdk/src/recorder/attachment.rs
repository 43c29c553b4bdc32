//! A thread's part in one profile, from its first event until it, or the profile, ends.

use std::mem;
use std::sync::Arc;

use super::forward::Forwarder;
use super::frames::Detail;
use super::intake::{self, Epoch, Intake, NewThread};
use super::names::Names;
use super::pushes::Recorded;
use super::ranges::Ranges;
use super::{NEVER, RECORDER, Recorder, reserved};
use crate::budget::Allowance;
use crate::collector::Message;
use crate::journal::Journal;
use crate::limits::MAX_DEPTH;
use crate::os::Pages;
use crate::{buffer, os, startup};

pub(super) struct Attachment {
    pub(super) intake: Arc<Intake>,
    pub(super) number: u32,
    /// By depth. Only the entries of detailed frames mean anything.
    pub(super) details: Vec<Detail>,
    pub(super) names: Names,
    pub(super) pushes: Recorded,
    pub(super) ranges: Ranges,
    /// How many of the innermost frames the collector has not been told of.
    pub(super) unwritten: usize,
    pub(super) forwarder: Forwarder,
    /// What the kernel called the thread when it joined.
    system_name: String,
}

impl Attachment {
    #[inline]
    pub(super) fn epoch(&self) -> Epoch {
        self.intake.epoch
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.intake.count_departure();
    }
}

/// Joins the profile `epoch`, if it still runs. Frames of an earlier one are forgotten.
///
/// It uses little stack, as the thread may have the smallest that there is.
#[cold]
#[inline(never)]
pub(super) fn attach(recorder: &Recorder, slot: &mut Option<Attachment>, epoch: Epoch) {
    startup::keep_constructor();
    os::keeping_errno(|| {
        if let Some(earlier) = slot {
            earlier.forwarder.close_all();
        }
        detach(recorder, slot);
        if let Some(intake) = Intake::of(epoch)
            && join(recorder, slot, &intake).is_none()
        {
            detach(recorder, slot);
            intake.count_refusal();
        }
    });
}

/// `None` if memory is short. The thread's next event tries again.
fn join(recorder: &Recorder, slot: &mut Option<Attachment>, intake: &Arc<Intake>) -> Option<()> {
    let allowance = Allowance::of_thread(intake.buffer_size, intake.live_threads())?;
    let names = Names::new(allowance.names).ok()?;
    let (details, pushes) = (reserved(MAX_DEPTH).ok()?, Recorded::new().ok()?);
    let ranges = Ranges::new().ok()?;
    recorder.stack.allocate().ok()?;
    let journal = intake.journal.as_ref();
    let map = |len| match journal.map(|journal| journal.allocate(len)) {
        Some(Ok(shared)) => Ok(shared),
        _ => Pages::private(len),
    };
    let buffer = buffer::open(allowance.buffer_size, &recorder.buffer, map).ok()?;

    let system_name = os::system_thread_name();
    let (number, tid, name) = (
        intake.count_arrival(),
        os::thread_id(),
        full_name(&system_name),
    );
    let register = |it: &Arc<Journal>| {
        it.directory
            .register((number, tid, &name), buffer.geometry())
    };
    let thread = NewThread {
        registration: journal.map(register),
        number,
        tid,
        name,
        buffer,
    };
    *slot = Some(Attachment {
        forwarder: Forwarder::new(intake.outlet),
        intake: Arc::clone(intake),
        number: thread.number,
        details,
        names,
        pushes,
        ranges,
        unwritten: 0,
        system_name,
    });
    intake.collector.post(Message::Thread(thread));
    os::call_at_thread_exit(at_thread_exit);
    Some(())
}

/// Leaves the parent's profile in a forked child. Its guards then close nothing.
pub(super) fn forget_after_fork() {
    RECORDER.with(|recorder| {
        if let Ok(mut slot) = recorder.attachment.try_borrow_mut() {
            // Leaked, as an allocator need not work yet.
            mem::forget(slot.take());
            recorder.buffer.forget();
            detach(recorder, &mut slot);
        }
    });
}

fn detach(recorder: &Recorder, slot: &mut Option<Attachment>) {
    recorder.fast_stamp.set(NEVER);
    recorder.stack.free();
    recorder.buffer.close();
    *slot = None;
}

/// Runs after the thread's Rust and C++ destructors, so that their markers are recorded too.
fn at_thread_exit() {
    RECORDER.with(|recorder| {
        let Ok(mut slot) = recorder.attachment.try_borrow_mut() else {
            return;
        };
        let running = slot
            .as_ref()
            .filter(|joined| joined.epoch() == intake::running_epoch());
        let collector = running.map(|joined| {
            let name = os::system_thread_name();
            if name != joined.system_name {
                joined.intake.collector.post(Message::Rename {
                    thread: joined.number,
                    name,
                });
            }
            joined.intake.collector.clone()
        });
        detach(recorder, &mut slot);
        // Its buffer is freed only once the collector has emptied it.
        collector.inspect(|collector| collector.wake());
    });
}

/// The kernel keeps 15 bytes of a name, and Rust the whole.
fn full_name(system_name: &str) -> String {
    let rust_name = || std::thread::current().name().map(str::to_owned);
    // `current` panics in a thread's very last destructors, so it is asked only when needed.
    let may_be_cut = system_name.len() >= os::MAX_SYSTEM_THREAD_NAME_LEN;
    let full = may_be_cut
        .then(|| std::panic::catch_unwind(rust_name).ok()?)
        .flatten();
    let stem = system_name.trim_end_matches(char::REPLACEMENT_CHARACTER);
    full.filter(|full| full.starts_with(stem))
        .unwrap_or_else(|| system_name.to_owned())
}
