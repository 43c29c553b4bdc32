//! The queue from a vendor's threads to the collector.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_queue::SegQueue;
use rocprof_profile::model::{Argument, CodeObjectChange, Piece, Reading, Sample, Timestamp};

/// Seconds of launching at full speed. The queue takes memory only as it fills.
const CAPACITY: usize = 1 << 18;

/// Something that a back end has learnt.
#[derive(Debug)]
pub(crate) enum Report {
    Dispatch(Dispatched),
    Transfer(Transferred),
    /// A call that is learnt of away from its thread, and so belongs to no region.
    Call {
        tid: u32,
        call: Called,
        arguments: Vec<Argument>,
    },
    /// What a whole GPU counted between two times on the boot clock.
    DeviceCounters {
        agent: u64,
        start: Timestamp,
        end: Timestamp,
        readings: Vec<Reading>,
    },
    CodeObject(CodeObjectChange),
    Sample(Box<Sample>),
    Piece(Box<Piece>),
    StreamName {
        stream: u64,
        name: String,
    },
    /// The graph node `copy` was made from `original`, and was captured where that was.
    NodeCopied {
        original: u64,
        copy: u64,
    },
    /// All work launched before this time has been reported. Such a launch may have had none.
    Drained(Timestamp),
    /// Something that the profile's readers should know.
    Notice(String),
}

/// A finished kernel, with ids where the model has names. Its times are on the boot clock.
#[derive(Debug, Default)]
pub(crate) struct Dispatched {
    /// The id that its launch was recorded with.
    pub(crate) launch: Option<u64>,
    pub(crate) id: u64,
    pub(crate) correlation: u64,
    pub(crate) kernel: u64,
    pub(crate) agent: u64,
    pub(crate) queue: Option<u64>,
    /// Where this is `None`, the launch's is taken.
    pub(crate) stream: Option<u64>,
    pub(crate) start: Timestamp,
    pub(crate) end: Timestamp,
    pub(crate) grid: [u64; 3],
    pub(crate) workgroup: [u32; 3],
    pub(crate) shared_bytes: u32,
    pub(crate) scratch_bytes: u32,
    pub(crate) node: Option<Node>,
    pub(crate) counters: Vec<Reading>,
}

/// A finished copy or fill. Its times are on the boot clock.
#[derive(Debug, Default)]
pub(crate) struct Transferred {
    /// The id that its launch was recorded with.
    pub(crate) launch: Option<u64>,
    /// For [`Backend::operation`](super::Backend::operation).
    pub(crate) operation: u32,
    pub(crate) correlation: u64,
    /// The agent whose memory was read. A fill has none.
    pub(crate) source: Option<u64>,
    pub(crate) destination: u64,
    pub(crate) source_address: u64,
    pub(crate) destination_address: u64,
    pub(crate) bytes: u64,
    /// Where this is `None`, the launch's is taken.
    pub(crate) stream: Option<u64>,
    pub(crate) start: Timestamp,
    pub(crate) end: Timestamp,
}

/// An API call that has returned. Its times are on the boot clock.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Called {
    /// For [`Backend::operation`](super::Backend::operation).
    pub(crate) operation: u32,
    pub(crate) correlation: u64,
    pub(crate) start: Timestamp,
    pub(crate) end: Timestamp,
}

/// A node of a graph.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub(crate) graph: u64,
    /// As given to [`recorder::capture_node`](crate::recorder::capture_node), or made from that.
    pub(crate) node: u64,
}

impl Node {
    /// The node at `place` in `graph`, with an id that no other graph's has.
    pub(crate) fn numbered(graph: u32, place: u32) -> Self {
        let graph = u64::from(graph);
        let node = graph << u32::BITS | u64::from(place);
        Self { graph, node }
    }
}

/// Bounded and lock-free, so a vendor's thread never waits for the collector.
#[derive(Debug, Default)]
pub(crate) struct Feed {
    reports: SegQueue<Report>,
    dropped: AtomicU64,
}

impl Feed {
    pub(crate) fn push(&self, report: Report) {
        if self.reports.len() < CAPACITY {
            self.reports.push(report);
        } else {
            self.count_dropped(1);
        }
    }

    /// Counts records that never reached the queue.
    pub(crate) fn count_dropped(&self, count: u64) {
        self.dropped.fetch_add(count, Relaxed);
    }

    pub(crate) fn len(&self) -> usize {
        self.reports.len()
    }

    /// The share of the queue, from 0 to 1, that is in use.
    pub(crate) fn fullness(&self) -> f64 {
        self.len() as f64 / CAPACITY as f64
    }

    pub(crate) fn pop(&self) -> Option<Report> {
        self.reports.pop()
    }

    pub(crate) fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }
}
