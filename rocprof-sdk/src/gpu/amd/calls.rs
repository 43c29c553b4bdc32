//! Translates the SDK's callbacks for API calls, allocations and scratch memory.

use std::cell::Cell;

use rocprof_core::model::Timestamp;
use rocprof_sdk_sys::rocprofiler::{self, Payload, Phase, Record};

use super::current;
use crate::common::feed::Called;
use crate::common::record::{CallArguments, Memory};
use crate::os::clock;
use crate::recorder;

thread_local! {
    /// The id of the outermost traced call that this thread is in, or 0.
    static ENCLOSING: Cell<u64> = const { Cell::new(0) };
}

pub(super) fn enclosing() -> u64 {
    ENCLOSING.get()
}

/// Handles any operation that begins and ends on one thread.
pub(super) fn on_record(operation: u32, record: &Record<'_>) {
    let correlation = correlation(record);
    match (record.phase, ENCLOSING.get()) {
        (Phase::Enter, 0) => ENCLOSING.set(correlation),
        (Phase::Exit, outermost) if outermost == record.correlation => ENCLOSING.set(0),
        _ => {}
    }
    if !recorder::is_recording() || rocprofiler::is_own_call() {
        return;
    }
    let end = clock::boot_time();
    let start = match (record.phase, record.user_data.get()) {
        (Phase::Enter, _) => return record.user_data.set(end.nanos()),
        (Phase::Instantaneous, _) => end,
        // It began before the recording did.
        (Phase::Exit, 0) => return,
        (Phase::Exit, start) => Timestamp::from_nanos(start),
    };
    let call = Called {
        operation,
        correlation,
        start,
        end,
    };
    let mut arguments = CallArguments::default();
    match record.payload() {
        Payload::Allocation(allocation) => {
            let memory = Memory {
                agent: known(allocation.agent_id),
                queue: None,
                address: allocation.address,
                bytes: allocation.allocation_size,
            };
            return recorder::allocation(call, memory);
        }
        Payload::Scratch(scratch) => {
            let memory = Memory {
                agent: known(scratch.agent_id),
                queue: Some(scratch.queue_id),
                address: 0,
                bytes: scratch.bytes().unwrap_or_default(),
            };
            return recorder::allocation(call, memory);
        }
        Payload::RuntimeStart(runtime) => arguments.push("version", &runtime.version.to_string()),
        _ if current::keeps_arguments() => {
            record.arguments(|name, value| arguments.push(name, value))
        }
        _ => {}
    }
    recorder::call(call, &arguments);
}

/// A deallocation has no agent, which SDK versions encode in different ways.
fn known(agent: u64) -> Option<u64> {
    super::agents::get(agent).map(|_| agent)
}

/// 0 unless API calls are traced, because launches under an anchor all share one id.
pub(super) fn correlation(record: &Record<'_>) -> u64 {
    if current::traces_calls() {
        record.correlation
    } else {
        0
    }
}
