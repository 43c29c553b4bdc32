//! Translates the SDK's callbacks for kernels.

use rocprof_core::model::Timestamp;
use rocprof_sdk_sys::rocprofiler::queues::Contents;
use rocprof_sdk_sys::rocprofiler::{Payload, Phase, Record, abi};

use super::current::{self, NO_PROFILE, ProfileNumber};
use super::submission::{self, KernelPacket};
use super::{calls, code, counters, in_flight, queues};
use crate::common::feed::Dispatched;
use crate::common::record::Enqueued;
use crate::gpu::Queued;
use crate::recorder;

/// The record's user data carries the kernel's profile number from enqueue to completion.
pub(super) fn on_record(record: &Record<'_>) {
    match (record.operation, record.phase) {
        (abi::DISPATCH_ENQUEUE, Phase::Enter) => {
            in_flight::begin();
            if let Payload::Dispatch(dispatch) = record.payload() {
                (record.user_data).set(enqueue(&dispatch.dispatch_info).into());
            }
        }
        (abi::DISPATCH_COMPLETE, _) => {
            if let Payload::Dispatch(dispatch) = record.payload() {
                let dispatch = dispatched(&dispatch, calls::correlation(record));
                counters::report(record.user_data.get() as ProfileNumber, dispatch);
            }
            in_flight::end();
        }
        _ => {}
    }
}

/// Returns the profile that the kernel belongs to.
#[inline]
fn enqueue(info: &abi::DispatchInfo) -> ProfileNumber {
    let KernelPacket { ticket, id, node } = submission::kernel_packet();
    counters::on_enqueue(info.dispatch_id, ticket.request);
    if ticket.profile == NO_PROFILE || ticket.profile != current::number() {
        return NO_PROFILE;
    }
    if ticket.request == 0 {
        current::warn_unattributed();
    }
    recorder::enqueue(Enqueued {
        request: ticket.request,
        packet: id,
        launch: info.dispatch_id,
        kernel: info.kernel_id,
        node,
    });
    super::instruction_profiling::on_enqueue(ticket.request, info.dispatch_id, info.kernel_id);
    ticket.profile
}

/// The running profile's packets that the SDK has yet to enqueue.
pub(super) fn queued() -> Vec<Queued> {
    let (mut queued, profile) = (Vec::new(), current::number());
    queues::visit_pending(|packet, ticket, contents| {
        let kernel = match contents {
            _ if ticket.profile != profile || ticket.request == 0 => return,
            Contents::Other => return,
            Contents::Unwritten => None,
            Contents::Kernel(object) => Some(code::kernel_id(object)),
        };
        queued.push(Queued {
            packet,
            request: ticket.request,
            kernel,
        });
    });
    queued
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
