//! Translates the SDK's callbacks.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_profile::model::Timestamp;
use rocprof_sdk_sys::rocprofiler::{self, Context, Payload, Phase, Record, Setup, abi};

use super::current::{self, NO_PROFILE, Number};
use super::domains::{self, Numbered};
use super::queues::Ticket;
use super::{counters, exit, submission};
use crate::clock;
use crate::gpu::{Called, Dispatched, Report, Transferred};
use crate::recorder::{self, CallArguments, Enqueued, Memory};

/// Has the records of a kind translated while `context` runs.
pub(super) fn subscribe(
    setup: &Setup<'_>,
    context: Context,
    numbered: Numbered<'_>,
) -> Result<(), rocprofiler::Error> {
    let Numbered {
        kind,
        first_operation,
    } = numbered;
    let operation = move |record: &Record<'_>| first_operation + record.operation.cast_unsigned();
    match kind.name() {
        domains::DISPATCHES => setup.trace(context, kind, &[], on_dispatch),
        domains::COPIES => setup.trace(context, kind, &[], move |it| on_copy(operation(&it), it)),
        _ => setup.trace(context, kind, &[], move |it| on_call(operation(&it), it)),
    }
}

/// What the SDK carries for us from the beginning of a kernel or a copy to its end.
#[derive(Clone, Copy)]
struct Note {
    profile: Number,
    /// Counts copies. Kernels have ids of the SDK's.
    serial: u64,
}

impl Note {
    /// Keeps copies' launch ids apart from kernels'.
    const COPY: u64 = 1 << 47;

    fn pack(self) -> u64 {
        self.serial << Number::BITS | u64::from(self.profile)
    }

    fn unpack(word: u64) -> Self {
        Self {
            profile: word as Number,
            serial: word >> Number::BITS,
        }
    }
}

fn on_dispatch(record: Record<'_>) {
    match (record.operation, record.phase) {
        (abi::DISPATCH_ENQUEUE, Phase::Enter) => {
            if let Payload::Dispatch(abi::Dispatch {
                dispatch_info: info,
                ..
            }) = record.payload()
            {
                let (ticket, node) = submission::kernel_ticket();
                counters::note_enqueue(info.dispatch_id, ticket.request);
                let profile = enqueue(ticket, info.dispatch_id, Some(info.kernel_id), node);
                if profile != NO_PROFILE {
                    super::inside::on_enqueue(ticket.request, info.dispatch_id, info.kernel_id);
                }
                *record.note = Note { profile, serial: 0 }.pack();
            }
        }
        (abi::DISPATCH_COMPLETE, _) => {
            if let Payload::Dispatch(dispatch) = record.payload() {
                let dispatch = dispatched(&dispatch, correlation(&record));
                counters::report(Note::unpack(*record.note).profile, dispatch);
            }
            exit::work_ended();
        }
        _ => {}
    }
}

/// Returns the profile that the work belongs to.
#[inline]
fn enqueue(ticket: Ticket, launch: u64, kernel: Option<u64>, node: Option<(u32, u32)>) -> Number {
    exit::work_began();
    if ticket.profile == NO_PROFILE || ticket.profile != current::number() {
        return NO_PROFILE;
    }
    let request = ticket.request;
    if request == 0 {
        current::note_unattributed();
    }
    recorder::enqueue(Enqueued {
        request,
        launch,
        kernel,
        node,
    });
    ticket.profile
}

fn dispatched(from: &abi::Dispatch, correlation: u64) -> Dispatched {
    let info = &from.dispatch_info;
    Dispatched {
        launch: Some(info.dispatch_id),
        id: info.dispatch_id,
        correlation,
        kernel: info.kernel_id,
        agent: info.agent_id,
        queue: Some(info.queue_id),
        start: Timestamp::from_nanos(from.start_timestamp),
        end: Timestamp::from_nanos(from.end_timestamp),
        grid: info.grid_size.map(u64::from),
        workgroup: info.workgroup_size,
        shared_bytes: info.group_segment_size,
        scratch_bytes: info.private_segment_size,
        ..Dispatched::default()
    }
}

fn on_copy(operation: u32, record: Record<'_>) {
    static COPIES: AtomicU64 = AtomicU64::new(0);
    if record.phase == Phase::Enter {
        let serial = Note::COPY | (COPIES.fetch_add(1, Relaxed) % Note::COPY);
        let profile = enqueue(submission::copy_ticket(), serial, None, None);
        *record.note = Note { profile, serial }.pack();
        return;
    }
    if let Payload::MemoryCopy(copy) = record.payload() {
        let note = Note::unpack(*record.note);
        let transferred = Transferred {
            launch: Some(note.serial),
            operation,
            correlation: correlation(&record),
            source: Some(copy.src_agent_id),
            destination: copy.dst_agent_id,
            source_address: copy.src_address,
            destination_address: copy.dst_address,
            bytes: copy.bytes,
            stream: None,
            start: Timestamp::from_nanos(copy.start_timestamp),
            end: Timestamp::from_nanos(copy.end_timestamp),
        };
        current::report_to(note.profile, Report::Transfer(transferred));
    }
    exit::work_ended();
}

/// Anything that begins and ends on one thread.
fn on_call(operation: u32, record: Record<'_>) {
    if !recorder::is_recording() {
        return;
    }
    let end = clock::boot_time();
    let start = match (record.phase, *record.note) {
        (Phase::Enter, _) => return *record.note = end.nanos(),
        (Phase::Moment, _) => end,
        // It began before the recording did.
        (Phase::Exit, 0) => return,
        (Phase::Exit, start) => Timestamp::from_nanos(start),
    };
    let correlation = correlation(&record);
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

/// A release names no agent, which the SDK spells in several ways.
fn known(agent: u64) -> Option<u64> {
    super::agents::get(agent).map(|_| agent)
}

/// With no call to match it to, the SDK's id means nothing: launches under an anchor all share one.
fn correlation(record: &Record<'_>) -> u64 {
    if current::traces_calls() {
        record.correlation
    } else {
        0
    }
}
