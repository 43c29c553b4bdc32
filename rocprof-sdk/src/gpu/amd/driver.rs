//! The kernel driver's page migrations and queue evictions.

use std::fs::{File, OpenOptions};
use std::io;
use std::ops::Range;

use rocprof_profile::model::{Argument, Timestamp, Value};
use rocprof_sdk_sys::rocprofiler::{DriverEvent, Version};

use super::{agents, current, refusal};
use crate::Error;
use crate::gpu::{Called, Report};

pub(super) const DEVICE: &str = "/dev/kfd";

pub(super) fn open(path: &str) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).open(path)
}

/// The SDK would abort if it could not open the device for `purpose`.
pub(super) fn require(purpose: &str) -> Result<(), Error> {
    let refuse = |error| format!("{purpose} need {DEVICE} ({error}): see `rocprof-rs doctor`");
    open(DEVICE).map(drop).map_err(|it| refusal(refuse(it)))
}

/// Refuses a version that would abort the program. It parses every event before it filters them.
pub(super) fn require_events(version: Version) -> Result<(), Error> {
    if version.major == 1 && version.minor < 3 {
        return Err(refusal(format!(
            "rocprofiler-sdk {version} cannot trace driver_events, as it aborts the program when \
             managed memory migrates: leave that out, or use ROCm 7.13 or later"
        )));
    }
    require("driver_events")
}

/// The events belong to no thread, so they are put on the process's first.
pub(super) fn on_event(first_operation: u32, event: DriverEvent) {
    let node = |name, id| Some((name, agents::get(id)?.node.into()));
    let (episode, mut fields) = match event {
        DriverEvent::Migration(episode, pages) => {
            let Range { start, end } = pages.addresses;
            let fields = vec![
                Some(("address", start)),
                Some(("bytes", end.saturating_sub(start))),
                node("source_node", pages.agents[0]),
                node("destination_node", pages.agents[1]),
                (pages.error != 0).then(|| ("error", pages.error.unsigned_abs().into())),
            ];
            (episode, fields)
        }
        DriverEvent::Eviction(episode, agent) => (episode, vec![node("node", agent)]),
        DriverEvent::Dropped(count) => {
            return current::with_feed(current::number(), |feed| feed.count_dropped(count.into()));
        }
        _ => return,
    };
    fields.push((episode.trigger).map(|it| ("trigger", it.unsigned_abs().into())));
    let argument = |(name, value): (&str, u64)| Argument::new(name, Value::Unsigned(value));
    current::report(Report::Call {
        tid: std::process::id(),
        call: Called {
            operation: first_operation + episode.operation.cast_unsigned(),
            correlation: 0,
            start: Timestamp::from_nanos(episode.time.start),
            end: Timestamp::from_nanos(episode.time.end),
        },
        arguments: fields.into_iter().flatten().map(argument).collect(),
    });
}
