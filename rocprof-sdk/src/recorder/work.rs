//! What is recorded on a thread that calls a runtime or a library, so that it gets its region.

use rocprof_core::model::{Loss, MemoryAction, Message};

use super::{active, is_recording, with_existing_frames, with_frames};
use crate::buffer::Priority;
use crate::common::feed::Called;
use crate::common::record::{
    CallArguments, Enqueued, Launched, Memory, Record, ViewMemory, WorkRecord,
};
use crate::marker::{Argument, Value};
use crate::os::clock::Ticks;

/// Whether a profile runs, though it may be paused.
pub(crate) fn is_running() -> bool {
    active::running_epoch() != 0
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

/// Withdraws a launch of this thread that will cause no work: it failed, or went into a graph.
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
    write_call(&[], arguments.as_str(), WorkRecord::Call(call));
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

/// Records the allocation or the release of a Kokkos view, with its label and its memory space.
pub(crate) fn view_memory(memory: ViewMemory, names: [&str; 2]) {
    let arguments = [0, 1].map(|it| Argument::of(MemoryAction::VIEW[it], Value::Text(names[it])));
    with_frames(active::recording_epoch(), |frames| {
        let record = |now| Record::Work(WorkRecord::View(memory, now));
        if !frames.write_inside(Priority::Marker, &arguments, "", record) {
            frames.lose(Loss::GpuRecords, 1);
        }
    });
}

/// Adds a message to the MPI call that this thread has open.
#[inline(never)]
pub(crate) fn message(message: &Message) {
    with_existing_frames(|frames| {
        let is_written = frames.write_backlog(Priority::Marker)
            && frames.write_untimed(Priority::Marker, Record::Message(*message));
        if !is_written {
            frames.lose(Loss::Arguments, 1);
        }
    });
}

#[inline]
fn write_inside(record: impl Fn(Ticks) -> WorkRecord) {
    with_frames(active::running_epoch(), |frames| {
        frames.define_ids(&record(Ticks::default()));
        if !frames.write_inside(Priority::Launch, &[], "", |now| Record::Work(record(now))) {
            frames.lose(Loss::Launches, 1);
        }
    });
}

#[inline]
fn write(record: WorkRecord) {
    with_frames(active::running_epoch(), |frames| {
        frames.define_ids(&record);
        frames.write_untimed(Priority::Launch, Record::Work(record))
    });
}

fn write_call(arguments: &[Argument<'_>], text: &str, record: WorkRecord) {
    with_frames(active::recording_epoch(), |frames| {
        frames.define_ids(&record);
        if !frames.write_inside(Priority::Marker, arguments, text, |_| Record::Work(record)) {
            frames.lose(Loss::GpuRecords, 1);
        }
    });
}
