//! The kernel driver's page migrations and queue evictions.

use std::fs::{File, OpenOptions};
use std::io;
use std::ops::Range;

use rocprof_core::model::{Argument, Timestamp, Value};
use rocprof_sdk_sys::Version;
use rocprof_sdk_sys::rocprofiler::DriverEvent;

use super::{agents, current, refusal};
use crate::Error;
use crate::common::feed::{Called, Report};

pub(super) const DEVICE: &str = "/dev/kfd";
pub(super) const BUFFER_BYTES: usize = 16 << 10;

pub(super) fn open(path: &str) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).open(path)
}

/// Fails unless the device can be opened, because the SDK would abort.
pub(super) fn require(purpose: &str) -> Result<(), Error> {
    let refuse = |error| format!("{purpose} need {DEVICE} ({error}): see `rocprof-rs doctor`");
    open(DEVICE).map(drop).map_err(|it| refusal(refuse(it)))
}

/// Rejects a version that aborts on a migration event. No filter helps: it parses events first.
pub(super) fn require_events(version: Version) -> Result<(), Error> {
    if version.major == 1 && version.minor < 3 {
        return Err(refusal(format!(
            "rocprofiler-sdk {version} cannot trace driver_events, as it aborts the program when \
             managed memory migrates: leave that out, or use ROCm 7.13 or later"
        )));
    }
    require("driver_events")
}

/// The events belong to no thread, so they are attributed to the main thread.
pub(super) fn on_event(first_operation: u32, event: DriverEvent) {
    let node = |name, id| Some((name, agents::get(id)?.node.into()));
    let (info, mut fields) = match event {
        DriverEvent::Migration(info, pages) => {
            let Range { start, end } = pages.addresses;
            let fields = vec![
                Some(("address", start)),
                Some(("bytes", end.saturating_sub(start))),
                node("source_node", pages.agents[0]),
                node("destination_node", pages.agents[1]),
                (pages.error != 0).then(|| ("error", pages.error.unsigned_abs().into())),
            ];
            (info, fields)
        }
        DriverEvent::Eviction(info, agent) => (info, vec![node("node", agent)]),
        DriverEvent::Dropped(count) => {
            return current::with_feed(current::number(), |feed| feed.count_dropped(count.into()));
        }
        _ => return,
    };
    fields.push((info.trigger).map(|it| ("trigger", it.unsigned_abs().into())));
    let argument = |(name, value): (&str, u64)| Argument::new(name, Value::Unsigned(value));
    current::report(Report::Call {
        tid: std::process::id(),
        call: Called {
            operation: first_operation + info.operation.cast_unsigned(),
            correlation: 0,
            start: Timestamp::from_nanos(info.time.start),
            end: Timestamp::from_nanos(info.time.end),
        },
        arguments: fields.into_iter().flatten().map(argument).collect(),
    });
}
