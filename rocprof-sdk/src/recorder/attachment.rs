//! A thread's part in one profile, from its first event until it, or the profile, ends.

use std::mem;
use std::sync::Arc;

use super::active::{self, ActiveProfile, Epoch};
use super::forward::Forwarder;
use super::frames::Detail;
use super::polls::Polls;
use super::ranges::Ranges;
use super::{ATTACHMENT, Message, NewThread, reserved};
use crate::buffer::{self, StackPages, Writer};
use crate::common::limits::MAX_DEPTH;
use crate::journal::Journal;
use crate::marker::thread::{Tables, ThreadState};
use crate::os::budget::Allowance;
use crate::os::{self, Pages};

pub(super) struct Attachment {
    pub(super) profile: Arc<ActiveProfile>,
    pub(super) number: u32,
    pub(super) buffer: Writer,
    _stack: StackPages,
    /// By depth. Only the entries of detailed frames mean anything.
    pub(super) details: Vec<Detail>,
    pub(super) ranges: Ranges,
    /// How many of the innermost frames the collector has not been told of.
    pub(super) unwritten: usize,
    pub(super) polls: Polls,
    pub(super) forwarder: Forwarder,
    /// What the kernel called the thread when it joined.
    system_name: String,
}

impl Attachment {
    #[inline]
    pub(super) fn epoch(&self) -> Epoch {
        self.profile.epoch
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.profile.count_departure();
    }
}

/// Joins the profile `epoch`, if it still runs. Frames of an earlier one are forgotten.
///
/// It uses little stack, as the thread may have the smallest that there is.
#[cold]
#[inline(never)]
pub(super) fn attach(slot: &mut Option<Attachment>, epoch: Epoch) {
    os::keeping_errno(|| {
        if let Some(earlier) = slot {
            earlier.forwarder.close_all();
        }
        detach(slot);
        if let Some(profile) = ActiveProfile::of(epoch)
            && join(slot, &profile).is_none()
        {
            detach(slot);
            profile.count_refusal();
        }
    });
}

/// `None` if memory is short. The thread's next event tries again.
fn join(slot: &mut Option<Attachment>, profile: &Arc<ActiveProfile>) -> Option<()> {
    let allowance = Allowance::of_thread(profile.buffer_size, profile.live_threads())?;
    let state = ThreadState::current();
    *state.tables.try_borrow_mut().ok()? = Tables::new(allowance.names).ok()?;
    let (details, ranges) = (reserved(MAX_DEPTH).ok()?, Ranges::new().ok()?);
    let stack = StackPages::new(&state.stack).ok()?;
    let journal = profile.journal.as_ref();
    let map = |len| match journal.map(|journal| journal.allocate(len)) {
        Some(Ok(shared)) => Ok(shared),
        _ => Pages::private(len),
    };
    let (writer, buffer) = buffer::open(allowance.buffer_size, &state.cursor, map).ok()?;

    let system_name = os::system_thread_name();
    let (number, tid, name) = (
        profile.count_arrival(),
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
        forwarder: Forwarder::new(profile.forward_to),
        profile: Arc::clone(profile),
        number: thread.number,
        buffer: writer,
        _stack: stack,
        details,
        ranges,
        unwritten: 0,
        polls: Polls::default(),
        system_name,
    });
    profile.collector.post(Message::Thread(thread));
    os::call_at_thread_exit(at_thread_exit);
    Some(())
}

/// Leaves the parent's profile in a forked child. Its guards then close nothing.
pub(super) fn forget_after_fork() {
    let state = ThreadState::current();
    ATTACHMENT.with(|slot| {
        if let (Ok(mut slot), Ok(mut tables)) =
            (slot.try_borrow_mut(), state.tables.try_borrow_mut())
        {
            // Leaked, as an allocator need not work yet.
            mem::forget((slot.take(), mem::take(&mut *tables)));
            state.allow_fast_path(None);
            state.cursor.disconnect();
            state.stack.release();
        }
    });
}

fn detach(slot: &mut Option<Attachment>) {
    let state = ThreadState::current();
    state.allow_fast_path(None);
    *slot = None;
    if let Ok(mut tables) = state.tables.try_borrow_mut() {
        *tables = Tables::default();
    }
}

/// Runs after the thread's Rust and C++ destructors, so that their markers are recorded too.
fn at_thread_exit() {
    ATTACHMENT.with(|slot| {
        let Ok(mut slot) = slot.try_borrow_mut() else {
            return;
        };
        let running = slot
            .as_ref()
            .filter(|joined| joined.epoch() == active::running_epoch());
        let collector = running.map(|joined| {
            let name = os::system_thread_name();
            if name != joined.system_name {
                joined.profile.collector.post(Message::Rename {
                    thread: joined.number,
                    name,
                });
            }
            joined.profile.collector.clone()
        });
        detach(&mut slot);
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
