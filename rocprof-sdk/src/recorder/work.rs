//! What a back end records on a thread that calls the GPU's runtime, so that it gets its region.

use rocprof_profile::model::{LaunchKind, Loss};

use super::{Record, intake, is_recording, with_frames};
use crate::buffer::Priority;
use crate::clock::Ticks;
use crate::gpu::{Called, Launched};
use crate::limits::{self, MAX_TEXT_LEN};
use crate::marker::{Argument, Value};

#[derive(Clone, Copy, Debug)]
pub(crate) enum WorkRecord {
    Launch(Launched, Ticks),
    /// Its work is to be left out of the profile.
    Ignore {
        launch: u64,
        kind: LaunchKind,
    },
    /// It will cause no work.
    Withdraw {
        launch: u64,
    },
    Request(Launched, Ticks),
    Enqueue(Enqueued),
    /// The text has its arguments, as [`CallArguments`] joins them.
    Call(Called),
    /// The arguments have the fields of a [`Memory`].
    Allocation(Called),
    CaptureNode(u64),
}

/// One kernel, on its way to the GPU.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Enqueued {
    /// The [`request`] that it serves, or 0 if that is unknown.
    pub(crate) request: u64,
    /// The id that [`Backend::queued`](crate::gpu::Backend::queued) gave it, if it waited.
    pub(crate) packet: u64,
    /// The id that its report will carry.
    pub(crate) launch: u64,
    pub(crate) kernel: u64,
    /// Its graph, and its place there.
    pub(crate) node: Option<(u32, u32)>,
}

/// The memory that a call took or gave back.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Memory {
    pub(crate) agent: Option<u64>,
    pub(crate) queue: Option<u64>,
    pub(crate) address: u64,
    pub(crate) bytes: u64,
}

impl Memory {
    pub(crate) const FIELDS: [&str; 4] = ["agent", "queue", "address", "bytes"];
}

/// A call's arguments as one text, in which a NUL ends each name and each value.
#[derive(Debug, Default)]
pub(crate) struct CallArguments(String);

impl CallArguments {
    /// So that one long value, such as a struct's, leaves room for the others.
    const MAX_VALUE_LEN: usize = MAX_TEXT_LEN;
    const MAX_LEN: usize = 16 * MAX_TEXT_LEN;

    pub(crate) fn push(&mut self, name: &str, value: &str) {
        let value = limits::cut(value, Self::MAX_VALUE_LEN);
        if self.0.len() + name.len() + value.len() + 2 <= Self::MAX_LEN {
            self.0.extend([name, "\0", value, "\0"]);
        }
    }

    pub(crate) fn split(text: &str) -> impl Iterator<Item = (&str, &str)> {
        let mut parts = text.split_terminator('\0');
        std::iter::from_fn(move || parts.next().zip(parts.next()))
    }
}

/// Whether a profile runs, though it may be paused.
pub(crate) fn is_running() -> bool {
    intake::running_epoch() != 0
}

/// Ties a launch to the region that this thread is in. Call it before the work can finish.
///
/// While the profile is not recording, this has the launch's work left out of it instead.
pub(crate) fn launch(launch: Launched) {
    if is_recording() {
        write_inside(|ticks| WorkRecord::Launch(launch, ticks));
    } else {
        let (launch, kind) = (launch.id, launch.kind);
        write(WorkRecord::Ignore { launch, kind });
    }
}

/// Takes back a launch of this thread that will cause no work: it failed, or went into a graph.
pub(crate) fn withdraw(launch: u64) {
    write(WorkRecord::Withdraw { launch });
}

/// The first half of a launch, where the vendor learns of the work later and on any thread.
///
/// It notes this thread's region under `request.id`. By itself it leaves nothing in the capture.
#[inline]
pub(crate) fn request(request: Launched) {
    write_inside(|ticks| WorkRecord::Request(request, ticks));
}

/// The second half: each call makes one launch of a request. Call it before the work can finish.
#[inline]
pub(crate) fn enqueue(enqueued: Enqueued) {
    write(WorkRecord::Enqueue(enqueued));
}

/// Notes this thread's region as the one that a graph's node was captured in.
pub(crate) fn capture_node(node: u64) {
    write_call(&[], "", WorkRecord::CaptureNode(node));
}

/// Records an API call that this thread has just made.
pub(crate) fn call(call: Called, arguments: &CallArguments) {
    write_call(&[], &arguments.0, WorkRecord::Call(call));
}

/// Records an allocation or a release that this thread has just made.
pub(crate) fn allocation(call: Called, memory: Memory) {
    let values = [
        memory.agent,
        memory.queue,
        Some(memory.address),
        Some(memory.bytes),
    ];
    let fields: [_; 4] = std::array::from_fn(|field| Argument {
        name: Memory::FIELDS[field],
        value: values[field].map_or(Value::Bool(false), Value::Unsigned),
    });
    write_call(&fields, "", WorkRecord::Allocation(call));
}

#[inline]
fn write_inside(record: impl Fn(Ticks) -> WorkRecord) {
    with_frames(intake::running_epoch(), |frames| {
        frames.define_ids(&record(Ticks::default()));
        if !frames.write_inside(Priority::Launch, &[], "", |now| Record::Work(record(now))) {
            frames.lose(Loss::Launches, 1);
        }
    });
}

#[inline]
fn write(record: WorkRecord) {
    with_frames(intake::running_epoch(), |frames| {
        frames.define_ids(&record);
        frames.write_untimed(Priority::Launch, Record::Work(record))
    });
}

fn write_call(arguments: &[Argument<'_>], text: &str, record: WorkRecord) {
    with_frames(intake::recording_epoch(), |frames| {
        frames.define_ids(&record);
        if !frames.write_inside(Priority::Marker, arguments, text, |_| Record::Work(record)) {
            frames.lose(Loss::GpuRecords, 1);
        }
    });
}
