//! The kernel driver's events, which the SDK delivers only through buffers.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::Mutex;

use super::abi::{self, read_sized};
use super::driver_abi::{
    DroppedV0, DroppedV1, EvictionV0, EvictionV1, InstantV0, IntervalV0, MigrationEndV0,
    MigrationV0, MigrationV1, RestoreV0, SuspensionV0, Tagged,
};
use super::kind::KindQueries;
use super::sdk::call;
use super::{Buffer, Context, Kind, Sdk, Setup};
use crate::{Error, lock};

const MIGRATIONS: &str = "KFD_PAGE_MIGRATE";
const EVICTIONS: &str = "KFD_QUEUE";
const DROPS: &str = "KFD_EVENT_DROPPED_EVENTS";
/// ROCm 6 has one kind for all of these.
const ROCM_6_KIND: &str = "PAGE_MIGRATION";

/// The operations of [`ROCM_6_KIND`] that are read. Their names tell which form the SDK has.
const MIGRATION: &str = "PAGE_MIGRATION_PAGE_MIGRATE";
const SUSPENSION: &str = "PAGE_MIGRATION_QUEUE_SUSPEND";
const MIGRATION_END: &str = "PAGE_MIGRATION_PAGE_MIGRATE_END";
const EVICTION: &str = "PAGE_MIGRATION_QUEUE_EVICTION";
const RESTORE: &str = "PAGE_MIGRATION_QUEUE_RESTORE";
const DROP: &str = "PAGE_MIGRATION_DROPPED_EVENT";

/// An event of the kernel driver in this process.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum DriverEvent {
    /// It migrated pages.
    Migration(EventInfo, Pages),
    /// It evicted the process's queues from the agent with this id.
    Eviction(EventInfo, u64),
    /// It dropped this many events.
    Dropped(u32),
}

/// The time and the cause of an event.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EventInfo {
    /// Which of its kind's operations it is.
    pub operation: i32,
    /// On the boot clock. It is empty if only the end is known.
    pub time: Range<u64>,
    /// The driver's number for the cause. From ROCm 7, the operation names that instead.
    pub trigger: Option<i32>,
}

/// Pages that were moved.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pages {
    /// Their addresses.
    pub addresses: Range<u64>,
    /// The ids of the agents that they came from and went to.
    pub agents: [u64; 2],
    /// The driver's error, or 0.
    pub error: i32,
}

impl Sdk {
    /// The kinds in which this version reports [`DriverEvent`]s.
    pub fn driver_kinds(&self) -> Vec<Kind> {
        self.buffer_kinds(Kind::is_driver_kind)
    }

    fn buffer_kinds(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Kind> {
        let names = [
            c"rocprofiler_iterate_buffer_tracing_kinds",
            c"rocprofiler_iterate_buffer_tracing_kind_operations",
            c"rocprofiler_query_buffer_tracing_kind_name",
            c"rocprofiler_query_buffer_tracing_kind_operation_name",
        ];
        let queries = KindQueries::resolve(self.library, names);
        let kinds = queries.map(|it| it.kinds(is_wanted));
        kinds.unwrap_or_default()
    }
}

impl Kind {
    /// Whether the kind called `name` is one of the [`driver_kinds`](Sdk::driver_kinds).
    pub fn is_driver_kind(name: &str) -> bool {
        [MIGRATIONS, EVICTIONS, DROPS, ROCM_6_KIND].contains(&name)
    }
}

impl Setup<'_> {
    /// Sends the events of one of the [`driver_kinds`](Sdk::driver_kinds) to `handler`, on a thread
    /// of the SDK's, while `context` runs.
    ///
    /// The SDK aborts here if it cannot open `/dev/kfd`. It starts a thread, which aborts or ends if
    /// a signal interrupts it.
    pub fn trace_driver(
        &self,
        context: Context,
        kind: &Kind,
        buffer_bytes: usize,
        handler: impl Fn(DriverEvent) + Sync + 'static,
    ) -> Result<Buffer, Error> {
        let (sdk, reader) = (self.sdk, Reader::new(self.sdk, kind)?);
        let buffer = self.buffer(context, buffer_bytes, move |header| {
            if header.kind as c_int == reader.kind.id {
                // SAFETY: the record is live, and is of the reader's kind.
                unsafe { reader.read(header.payload) }.map(&handler);
            }
        })?;
        // The SDK pairs starts with ends only if the context also traces the unpaired events.
        let unpaired = kind.name().replace("KFD_", "KFD_EVENT_");
        for kind in sdk.buffer_kinds(|name| name == kind.name() || name == unpaired) {
            let operations = operations_to_trace(&kind);
            // SAFETY: the type is the function's, and it reads that many operations.
            unsafe {
                call!(sdk, c"rocprofiler_configure_buffer_tracing_service":
                    abi::ConfigureBuffered,
                    (context.0, kind.id, operations.as_ptr(), operations.len(), buffer.0))
            }?;
        }
        Ok(buffer)
    }
}

/// An empty list means all operations, the only filter that SDK 0.4 applies correctly.
///
/// 0.6 aborts on reading the start of a migration whose pages have no preferred location.
fn operations_to_trace(kind: &Kind) -> Vec<c_int> {
    let is_wanted =
        |&(_, name): &(_, &str)| [MIGRATION_END, EVICTION, RESTORE, DROP].contains(&name);
    let wanted = kind.operations().filter(is_wanted);
    wanted.map(|(id, _)| id).collect()
}

/// Turns one kind's records into events.
struct Reader {
    kind: Kind,
    /// Maps the driver's GPU ids to agent ids. The first CPU stands for the host.
    agents: BTreeMap<u64, u64>,
    /// By agent, the eviction that has not ended.
    evicted: Mutex<BTreeMap<u64, EventInfo>>,
}

impl Reader {
    fn new(sdk: &Sdk, kind: &Kind) -> Result<Self, Error> {
        let mut agents = BTreeMap::new();
        sdk.agents(|agent| {
            agents.entry(agent.gpu_id).or_insert(agent.id);
        })?;
        Ok(Self {
            kind: kind.clone(),
            agents,
            evicted: Mutex::default(),
        })
    }

    /// # Safety
    /// `record` is live, and is of this kind.
    unsafe fn read(&self, record: *const c_void) -> Option<DriverEvent> {
        let info = |operation, time| EventInfo {
            operation,
            time,
            trigger: None,
        };
        // SAFETY: the kind says which struct a record is, and each begins with its size.
        unsafe {
            Some(match self.kind.name() {
                MIGRATIONS => {
                    let it: MigrationV1 = read_sized(record);
                    let pages = Pages {
                        addresses: it.start_address..it.end_address,
                        agents: [it.src_agent, it.dst_agent],
                        error: it.error_code,
                    };
                    let time = it.start_timestamp..it.end_timestamp;
                    DriverEvent::Migration(info(it.operation, time), pages)
                }
                EVICTIONS => {
                    let it: EvictionV1 = read_sized(record);
                    let time = it.start_timestamp..it.end_timestamp;
                    DriverEvent::Eviction(info(it.operation, time), it.agent_id)
                }
                DROPS => DriverEvent::Dropped(read_sized::<DroppedV1>(record).count),
                _ => self.read_rocm_6(record)?,
            })
        }
    }

    /// # Safety
    /// `record` is live, and is of the kind [`ROCM_6_KIND`].
    unsafe fn read_rocm_6(&self, record: *const c_void) -> Option<DriverEvent> {
        // SAFETY: both forms begin alike, up to the operation.
        let operation = unsafe { read_sized::<InstantV0>(record) }.operation;
        let (_, name) = self.kind.operations().find(|&(id, _)| id == operation)?;
        // The start is 0 if it came while the context was stopped.
        let info = |start, end, trigger| EventInfo {
            operation,
            time: if start == 0 { end..end } else { start..end },
            trigger: Some(trigger),
        };
        let agent = |gpu: u32| self.agents.get(&gpu.into()).copied().unwrap_or(u64::MAX);
        // SAFETY: the operation says which form the record has, and which member of its union.
        unsafe {
            match name {
                MIGRATION => {
                    let Tagged::<IntervalV0, MigrationV0>(head, it) = read_sized(record);
                    let pages = Pages {
                        addresses: it.start_addr..it.end_addr.saturating_add(1),
                        agents: [it.from_node, it.to_node].map(agent),
                        error: 0,
                    };
                    let info = info(head.start_timestamp, head.end_timestamp, it.trigger);
                    Some(DriverEvent::Migration(info, pages))
                }
                SUSPENSION => {
                    let Tagged::<IntervalV0, SuspensionV0>(head, it) = read_sized(record);
                    let info = info(head.start_timestamp, head.end_timestamp, it.trigger);
                    Some(DriverEvent::Eviction(info, agent(it.node_id)))
                }
                MIGRATION_END => {
                    let Tagged::<InstantV0, MigrationEndV0>(head, it) = read_sized(record);
                    let pages = Pages {
                        addresses: it.start_addr..it.end_addr.saturating_add(1),
                        agents: [it.from_agent, it.to_agent],
                        error: it.error_code,
                    };
                    let info = info(0, head.timestamp, it.trigger);
                    Some(DriverEvent::Migration(info, pages))
                }
                EVICTION => {
                    let Tagged::<InstantV0, EvictionV0>(head, it) = read_sized(record);
                    lock(&self.evicted).insert(it.agent_id, info(0, head.timestamp, it.trigger));
                    None
                }
                RESTORE => {
                    let Tagged::<InstantV0, RestoreV0>(head, it) = read_sized(record);
                    let mut info = lock(&self.evicted).remove(&it.agent_id)?;
                    info.time.end = head.timestamp;
                    Some(DriverEvent::Eviction(info, it.agent_id))
                }
                DROP => {
                    let Tagged::<InstantV0, DroppedV0>(_, it) = read_sized(record);
                    Some(DriverEvent::Dropped(it.dropped_events_count))
                }
                _ => None,
            }
        }
    }
}
