//! A thread's part in one profile, from its first event until it, or the profile, ends.

use std::sync::Arc;

use super::forward::Forwarder;
use super::frames::Detail;
use super::intake::{self, Epoch, Intake, LossCounters, NewThread};
use super::names::Names;
use super::pushes::Recorded;
use super::{NEVER, RECORDER, Recorder};
use crate::collector::Message;
use crate::limits::MAX_DEPTH;
use crate::{buffer, os, startup};

pub(super) struct Attachment {
    pub(super) intake: Arc<Intake>,
    pub(super) number: u32,
    pub(super) losses: Arc<LossCounters>,
    /// By depth. Only the entries of detailed frames mean anything.
    pub(super) details: Vec<Detail>,
    pub(super) names: Names,
    pub(super) pushes: Recorded,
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

/// Joins the profile `epoch`, if it still runs. Frames of an earlier one are forgotten.
#[cold]
pub(super) fn attach(recorder: &Recorder, slot: &mut Option<Attachment>, epoch: Epoch) {
    startup::keep_constructor();
    if let Some(earlier) = slot {
        earlier.forwarder.close_all();
    }
    detach(recorder, slot);
    let Some(intake) = Intake::of(epoch) else {
        return;
    };

    let system_name = os::system_thread_name();
    let thread = NewThread {
        number: intake.next_thread_number(),
        tid: os::thread_id(),
        name: full_name(&system_name),
        buffer: buffer::open(intake.buffer_size, &recorder.buffer).ok(),
        losses: Arc::default(),
    };
    recorder.stack.allocate();
    let attachment = slot.insert(Attachment {
        forwarder: Forwarder::new(intake.outlet),
        intake,
        number: thread.number,
        losses: Arc::clone(&thread.losses),
        details: Vec::with_capacity(MAX_DEPTH),
        names: Names::new(),
        pushes: Recorded::new(),
        unwritten: 0,
        system_name,
    });
    attachment.intake.collector.post(Message::Thread(thread));
    os::call_at_thread_exit(at_thread_exit);
}

fn detach(recorder: &Recorder, slot: &mut Option<Attachment>) {
    recorder.fast_epoch.set(NEVER);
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
