//! Translates CUPTI's records of finished work.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;
use rocprof_core::model::{Operation, Reading, Timestamp};
use rocprof_sdk_sys::cuda::{Activity, Kernel, Location, Replay, Transfer, TransferKind};

use super::calls::{began_unseen, unique_id};
use super::counter_join::{CounterJoin, ExpectedRecords};
use super::{agents, kernels, local_memory};
use crate::common::feed::{Dispatched, Feed, Node, Report, Transferred};
use crate::common::lock;
use crate::os::clock;

/// Indexed by operation id. The names are rocprofv3's, so that the same scripts read both vendors'.
const TRANSFERS: [&str; 5] = [
    "MEMORY_COPY_HOST_TO_HOST",
    "MEMORY_COPY_HOST_TO_DEVICE",
    "MEMORY_COPY_DEVICE_TO_HOST",
    "MEMORY_COPY_DEVICE_TO_DEVICE",
    "MEMORY_FILL",
];
/// Streams are forgotten at this many, as a program can make a new one for every launch.
const MAX_STREAMS: usize = 1 << 16;
/// Correlation ids wrap around, so one that is left out is forgotten after this many later calls.
const LEFT_OUT_LIFETIME: i32 = 1 << 16;

static TRANSLATOR: Mutex<Option<Translator>> = Mutex::new(None);
static TRANSLATED: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
struct Translator {
    feed: Arc<Feed>,
    /// For each stream id, the context that it was first seen in.
    contexts: HashMap<u32, u32>,
    counted: CounterJoin,
    /// The correlation ids of launches that began during a pause, and may have been recorded.
    left_out: Vec<u32>,
}

pub(super) fn send_to(feed: Option<Arc<Feed>>) {
    *lock(&TRANSLATOR) = feed.map(|feed| Translator {
        feed,
        ..Translator::default()
    });
}

/// Discards the records of a launch that is no part of the profile.
pub(super) fn leave_out(correlation: u32) {
    if let Some(translator) = &mut *lock(&TRANSLATOR) {
        translator.left_out.push(correlation);
    }
}

/// Undoes [`leave_out`], for a launch that turned out to have no records.
pub(super) fn cancel_leave_out(correlation: u32) {
    if let Some(translator) = &mut *lock(&TRANSLATOR) {
        translator.left_out.retain(|&id| id != correlation);
    }
}

pub(super) fn with_feed(action: impl FnOnce(&Feed)) {
    if let Some(translator) = &*lock(&TRANSLATOR) {
        action(&translator.feed);
    }
}

pub(super) fn expect_counters(correlation: u32, expected: ExpectedRecords) {
    if let Some(translator) = &mut *lock(&TRANSLATOR) {
        (translator.counted).expect(unique_id(correlation), expected, clock::boot_time());
    }
}

pub(super) fn add_readings(correlation: u32, readings: Vec<Reading>) {
    if let Some(Translator { counted, feed, .. }) = &mut *lock(&TRANSLATOR)
        && let Some(dispatch) = counted.add_readings(unique_id(correlation), readings)
    {
        feed.push(Report::Dispatch(dispatch));
    }
}

/// How many records CUPTI has handed over in this process.
pub(super) fn translated() -> u64 {
    TRANSLATED.load(Relaxed)
}

pub(super) fn translate(activities: &mut dyn Iterator<Item = Activity<'_>>) {
    let Some(translator) = &mut *lock(&TRANSLATOR) else {
        return;
    };
    for activity in activities {
        TRANSLATED.fetch_add(1, Relaxed);
        let report = match activity {
            Activity::Kernel(Kernel { correlation, .. })
            | Activity::Transfer(Transfer { correlation, .. })
            | Activity::Replay(Replay { correlation, .. })
                if translator.is_left_out(correlation) =>
            {
                continue;
            }
            Activity::Kernel(mut kernel) => {
                kernel.local_bytes = local_memory::of(&kernel);
                let dispatch = translator.dispatch(&kernel);
                match translator
                    .counted
                    .add_record(dispatch, || kernels::launched(kernel.symbol))
                {
                    Some(dispatch) => Report::Dispatch(dispatch),
                    None => continue,
                }
            }
            Activity::Transfer(transfer) => Report::Transfer(translator.transfer(&transfer)),
            Activity::Replay(replay) => Report::Dispatch(translator.replay(&replay)),
            Activity::StreamName(location, name) => Report::StreamName {
                stream: translator.stream(location),
                name: name.to_string_lossy().into_owned(),
            },
        };
        match report {
            // CUPTI had no room on the GPU for its times.
            Report::Dispatch(Dispatched { end, .. })
            | Report::Transfer(Transferred { end, .. })
                if end.nanos() == 0 =>
            {
                translator.feed.count_dropped(1)
            }
            report => translator.feed.push(report),
        }
    }
}

pub(super) fn operation(id: u32) -> Option<Operation> {
    Some(Operation::new("MEMORY_COPY", *TRANSFERS.get(id as usize)?))
}

impl Translator {
    fn is_left_out(&mut self, correlation: u32) -> bool {
        let age = |id: u32| correlation.wrapping_sub(id).cast_signed();
        self.left_out.retain(|&id| age(id) < LEFT_OUT_LIFETIME);
        self.left_out.contains(&correlation) || began_unseen(correlation)
    }

    fn dispatch(&mut self, run: &Kernel<'_>) -> Dispatched {
        Dispatched {
            launch: Some(unique_id(run.correlation)),
            id: 0,
            correlation: unique_id(run.correlation),
            kernel: kernels::finished(run),
            agent: run.location.device.into(),
            queue: run.channel.map(u64::from),
            stream: Some(self.stream(run.location)),
            start: Timestamp::from_nanos(run.time.start),
            end: Timestamp::from_nanos(run.time.end),
            grid: [0, 1, 2].map(|axis| u64::from(run.grid[axis]) * u64::from(run.block[axis])),
            workgroup: run.block,
            shared_bytes: run
                .static_shared_bytes
                .saturating_add(run.dynamic_shared_bytes),
            scratch_bytes: run.local_bytes,
            counters: Vec::new(),
            node: run.node.map(|(graph, node)| Node {
                graph: graph.into(),
                node,
            }),
        }
    }

    fn replay(&mut self, replay: &Replay) -> Dispatched {
        Dispatched {
            launch: Some(unique_id(replay.correlation)),
            correlation: unique_id(replay.correlation),
            kernel: kernels::whole_graph(replay.graph),
            agent: replay.location.device.into(),
            stream: Some(self.stream(replay.location)),
            start: Timestamp::from_nanos(replay.time.start),
            end: Timestamp::from_nanos(replay.time.end),
            node: Some(Node {
                graph: replay.graph.into(),
                node: Node::WHOLE_GRAPH,
            }),
            ..Dispatched::default()
        }
    }

    fn transfer(&mut self, transfer: &Transfer) -> Transferred {
        let (host, device) = (agents::HOST, transfer.location.device.into());
        let (operation, source, destination) = match transfer.kind {
            TransferKind::HostToHost => (0, Some(host), host),
            TransferKind::HostToDevice => (1, Some(host), device),
            TransferKind::DeviceToHost => (2, Some(device), host),
            TransferKind::DeviceToDevice {
                source,
                destination,
            } => (3, Some(source.into()), destination.into()),
            TransferKind::Fill => (4, None, device),
        };
        Transferred {
            launch: Some(unique_id(transfer.correlation)),
            operation,
            correlation: unique_id(transfer.correlation),
            source,
            destination,
            bytes: transfer.bytes,
            stream: Some(self.stream(transfer.location)),
            start: Timestamp::from_nanos(transfer.time.start),
            end: Timestamp::from_nanos(transfer.time.end),
            ..Transferred::default()
        }
    }

    /// CUPTI's own id, as Nsight shows it, unless a stream of another context has that too.
    fn stream(
        &mut self,
        Location {
            context, stream, ..
        }: Location,
    ) -> u64 {
        if self.contexts.len() == MAX_STREAMS {
            self.contexts.clear();
        }
        let is_first = *self.contexts.entry(stream).or_insert(context) == context;
        u64::from(if is_first { 0 } else { context }) << 32 | u64::from(stream)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streams_of_two_contexts_get_different_ids() {
        let mut translator = Translator::default();
        let ids = [(1, 7), (2, 7), (2, 8), (1, 7)].map(|(context, stream)| {
            translator.stream(Location {
                device: 0,
                context,
                stream,
            })
        });
        assert_eq!(ids, [7, 2 << 32 | 7, 8, 7]);
    }
}
