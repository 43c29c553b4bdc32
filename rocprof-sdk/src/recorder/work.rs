//! What a back end records on a thread that calls the GPU's runtime, so that it gets its region.

use rocprof_core::model::Loss;

use super::{active, is_recording, with_frames};
use crate::buffer::Priority;
use crate::common::feed::Called;
use crate::common::record::{CallArguments, Enqueued, Launched, Memory, Record, WorkRecord};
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
