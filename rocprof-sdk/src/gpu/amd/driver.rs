//! The kernel driver's page migrations and queue evictions.

use std::fs::{File, OpenOptions};
use std::io;

use rocprof_profile::model::{Argument, Timestamp, Value};
use rocprof_sdk_sys::rocprofiler::DriverEvent;

use super::{agents, current};
use crate::gpu::{Called, Report};

pub(super) const DEVICE: &str = "/dev/kfd";

pub(super) fn open(path: &str) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).open(path)
}

/// The events belong to no thread, so they are put on the process's first.
pub(super) fn on_event(first_operation: u32, event: DriverEvent) {
    let node = |name, id| Some((name, agents::get(id)?.node.into()));
    let (operation, times, fields) = match event {
        DriverEvent::Migration(it) => (
            it.operation,
            [it.start_timestamp, it.end_timestamp],
            vec![
                Some(("address", it.start_address)),
                Some(("bytes", it.end_address.saturating_sub(it.start_address))),
                node("source_node", it.src_agent),
                node("destination_node", it.dst_agent),
                (it.error_code != 0).then(|| ("error", it.error_code.unsigned_abs().into())),
            ],
        ),
        DriverEvent::Eviction(it) => (
            it.operation,
            [it.start_timestamp, it.end_timestamp],
            vec![node("node", it.agent_id)],
        ),
        DriverEvent::Dropped(it) => {
            return current::with_feed(current::number(), |feed| {
                feed.count_dropped(it.count.into())
            });
        }
        _ => return,
    };
    let [start, end] = times.map(Timestamp::from_nanos);
    let argument = |(name, value): (&str, u64)| Argument::new(name, Value::Unsigned(value));
    current::report(Report::Call {
        tid: std::process::id(),
        call: Called {
            operation: first_operation + operation.cast_unsigned(),
            correlation: 0,
            start,
            end,
        },
        arguments: fields.into_iter().flatten().map(argument).collect(),
    });
}
