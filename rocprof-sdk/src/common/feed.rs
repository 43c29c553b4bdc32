//! The queue from a vendor's threads to the collector.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_queue::SegQueue;
use once_cell::sync::OnceCell;
use rocprof_core::model::{
    Argument, CodeObjectChange, Pause, Piece, Reading, Sample, Timestamp, Whole,
};

/// Seconds of launching at full speed. The queue takes memory only as it fills.
const CAPACITY: usize = 1 << 18;
/// One dispatch's counters can take as much memory as hundreds of other reports.
const COUNTER_BYTES_CAPACITY: u64 = 64 << 20;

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
    /// Tracing has gone on after a pause.
    Pause(Pause),
    /// Something that the profile's readers should know.
    Notice(String),
}

impl Report {
    #[inline]
    fn counter_bytes(&self) -> u64 {
        let readings = match self {
            Self::Dispatch(dispatch) => &dispatch.counters,
            Self::DeviceCounters { readings, .. } => readings,
            _ => return 0,
        };
        let bytes =
            |it: &Reading| size_of_val(it) + size_of_val(&*it.instances) + size_of_val(&*it.inputs);
        readings.iter().map(bytes).sum::<usize>() as u64
    }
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
    /// For [`IdResolver::operation`](super::IdResolver::operation).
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
    /// For [`IdResolver::operation`](super::IdResolver::operation).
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
    /// In place of a node's id, for a replay that is traced as a whole.
    pub(crate) const WHOLE_GRAPH: u64 = u64::MAX;

    /// The node at `index` in `graph`, with an id that no other graph's has.
    pub(crate) fn numbered(graph: u32, index: u32) -> Self {
        let graph = u64::from(graph);
        let node = graph << u32::BITS | u64::from(index);
        Self { graph, node }
    }
}

/// Keeps a copy of reports, in the order in which they enter a feed.
pub(crate) trait Mirror: fmt::Debug + Send + Sync {
    /// Passes `report` on to `enqueue`.
    fn push(&self, report: Report, enqueue: &dyn Fn(Report));
}

/// Bounded and lock-free, so a vendor's thread never waits for the collector.
#[derive(Debug, Default)]
pub(crate) struct Feed {
    reports: SegQueue<Report>,
    dropped: AtomicU64,
    counter_bytes: AtomicU64,
    pub(crate) mirror: OnceCell<Arc<dyn Mirror>>,
}

impl Feed {
    pub(crate) fn push_in_pieces(&self, whole: &Whole, bytes: &[u8]) {
        Piece::cut(whole, bytes).for_each(|piece| self.push(Report::Piece(Box::new(piece))));
    }

    pub(crate) fn push(&self, report: Report) {
        let bytes = report.counter_bytes();
        let has_room = bytes == 0 || self.counter_bytes.load(Relaxed) < COUNTER_BYTES_CAPACITY;
        if has_room && self.reports.len() < CAPACITY {
            if bytes > 0 {
                self.counter_bytes.fetch_add(bytes, Relaxed);
            }
            match self.mirror.get() {
                Some(mirror) => mirror.push(report, &|report| self.reports.push(report)),
                None => self.reports.push(report),
            }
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
        let counters = self.counter_bytes.load(Relaxed) as f64 / COUNTER_BYTES_CAPACITY as f64;
        counters.max(self.len() as f64 / CAPACITY as f64).min(1.0)
    }

    pub(crate) fn pop(&self) -> Option<Report> {
        let report = self.reports.pop()?;
        if let bytes @ 1.. = report.counter_bytes() {
            self.counter_bytes.fetch_sub(bytes, Relaxed);
        }
        Some(report)
    }

    pub(crate) fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_fill_the_queue_by_their_size_and_leave_room_for_the_rest() {
        let counted = || {
            let mut reading = Reading::new(Default::default(), 0.0);
            reading.instances = vec![0.0; COUNTER_BYTES_CAPACITY as usize / 16];
            Report::Dispatch(Dispatched {
                counters: vec![reading],
                ..Dispatched::default()
            })
        };
        let feed = Feed::default();
        (0..3).for_each(|_| feed.push(counted()));
        feed.push(Report::Dispatch(Dispatched::default()));
        assert_eq!((feed.len(), feed.dropped(), feed.fullness()), (3, 1, 1.0));
        while feed.pop().is_some() {}
        assert_eq!(feed.fullness(), 0.0);
    }
}
