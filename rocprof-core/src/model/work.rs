use std::sync::Arc;
use std::time::Duration;

use super::{
    Agent, AgentKind, Attribution, Kernel, Operation, Reading, RegionPath, Stream, Thread,
    Timestamp,
};

/// A thread's request for GPU work: the link between a region and what ran.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// Unique among the process's launches.
    pub id: u64,
    /// What was launched.
    pub kind: LaunchKind,
    /// The launching thread.
    pub thread: Arc<Thread>,
    /// The launch time, or zero if an imported file does not have it.
    pub time: Timestamp,
    /// The innermost region that the thread was in.
    pub region: Option<Attribution>,
    /// The stream, where it is known at the launch.
    pub stream: Option<Arc<Stream>>,
    /// The kernel, where it is known at the launch.
    pub kernel: Option<Arc<Kernel>>,
}

impl Launch {
    /// A launch outside any region, whose stream and kernel are unknown.
    #[doc(hidden)]
    pub fn new(id: u64, kind: LaunchKind, thread: Arc<Thread>, time: Timestamp) -> Self {
        Self {
            id,
            kind,
            thread,
            time,
            region: None,
            stream: None,
            kernel: None,
        }
    }
}

/// What was launched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LaunchKind {
    /// One kernel.
    Kernel,
    /// A graph: any number of kernels and transfers.
    Graph,
    /// A copy or a fill.
    Transfer,
}

impl LaunchKind {
    /// Its name in JSON and CSV, which must stay the same if the variant is renamed.
    #[doc(hidden)]
    pub const fn key(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Graph => "graph",
            Self::Transfer => "transfer",
        }
    }
}

/// One run of a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dispatch {
    /// The dispatch's number in its process, or 0 if the vendor gives none.
    pub id: u64,
    /// The vendor's id of the API call that caused it, or 0. See [`Call`](super::Call).
    pub correlation: u64,
    /// The code that ran.
    pub kernel: Arc<Kernel>,
    /// Where it ran.
    pub agent: Arc<Agent>,
    /// The hardware queue that it went through.
    pub queue: Option<u64>,
    /// The stream that it was launched on.
    pub stream: Option<Arc<Stream>>,
    /// When it began.
    pub start: Timestamp,
    /// When it ended.
    pub end: Timestamp,
    /// The grid's size in work-items, not in workgroups.
    pub grid: [u64; 3],
    /// A workgroup's size in work-items.
    pub workgroup: [u32; 3],
    /// LDS or shared memory per workgroup, static and dynamic.
    pub shared_bytes: u32,
    /// Scratch or local memory per work-item.
    pub scratch_bytes: u32,
    /// Its launch. `None` means unattributed, which is not the same as outside any region.
    pub launch: Option<Arc<Launch>>,
    /// The graph node that it ran as.
    pub graph: Option<GraphNode>,
    /// What the hardware counted while it ran. Counting runs kernels one at a time.
    pub counters: Vec<Reading>,
}

impl Dispatch {
    /// A dispatch with defaults for the other fields.
    #[doc(hidden)]
    pub fn new(kernel: Arc<Kernel>, agent: Arc<Agent>, start: Timestamp, end: Timestamp) -> Self {
        Self {
            id: 0,
            correlation: 0,
            kernel,
            agent,
            queue: None,
            stream: None,
            start,
            end,
            grid: [0; 3],
            workgroup: [0; 3],
            shared_bytes: 0,
            scratch_bytes: 0,
            launch: None,
            graph: None,
            counters: Vec::new(),
        }
    }

    /// How long it ran.
    #[inline]
    pub fn duration(&self) -> Duration {
        self.end.since(self.start)
    }

    /// The nanoseconds that it ran, or `None` if it has no time and must stay out of all times.
    #[doc(hidden)]
    #[inline]
    pub fn measured_nanos(&self) -> Option<u64> {
        self.end.measured_since(self.start)
    }

    /// Whether it is a whole replay of a graph, whose kernels were not traced.
    #[inline]
    pub fn is_whole_graph(&self) -> bool {
        self.graph.as_ref().is_some_and(|node| node.is_whole_graph)
    }

    /// The value of the counter called `name`, if that was read for this dispatch.
    pub fn counter(&self, name: &str) -> Option<f64> {
        Some(Reading::find(&self.counters, name)?.value)
    }

    /// The innermost region that it was launched in.
    #[inline]
    pub fn region(&self) -> Option<&Attribution> {
        self.launch.as_ref()?.region.as_ref()
    }

    /// The name of that region.
    #[inline]
    pub fn region_name(&self) -> Option<&str> {
        Some(self.region()?.path.name())
    }

    /// The name that `#[profile_kernel]` gave it, at its launch or when its graph was captured.
    #[inline]
    pub fn given_name(&self) -> Option<&str> {
        let captured = || self.graph.as_ref()?.captured_in.as_ref()?.given_name();
        captured().or_else(|| self.region()?.path.given_name())
    }
}

/// A node of a replayed graph.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GraphNode {
    /// The vendor's id of the graph.
    pub graph: u64,
    /// The vendor's id of the node.
    pub node: u64,
    /// Whether the dispatch is no kernel, but a whole replay of the graph, gaps included.
    pub is_whole_graph: bool,
    /// The region that the node was captured in.
    pub captured_in: Option<Arc<RegionPath>>,
}

/// A copy or a fill.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Transfer {
    /// What it did, such as `MEMORY_COPY_HOST_TO_DEVICE`.
    pub operation: Arc<Operation>,
    /// The vendor's id of the API call that caused it, or 0.
    pub correlation: u64,
    /// Whose memory was read. A fill has no source.
    pub source: Option<Arc<Agent>>,
    /// Whose memory was written.
    pub destination: Arc<Agent>,
    /// The address read, or 0 if unknown.
    pub source_address: u64,
    /// The address written, or 0 if unknown.
    pub destination_address: u64,
    /// Its size, or 0 if unknown.
    pub bytes: u64,
    /// The stream that it was launched on.
    pub stream: Option<Arc<Stream>>,
    /// When it began.
    pub start: Timestamp,
    /// When it ended.
    pub end: Timestamp,
    /// Its launch.
    pub launch: Option<Arc<Launch>>,
}

impl Transfer {
    /// A transfer with defaults for the other fields.
    #[doc(hidden)]
    pub fn new(
        operation: Arc<Operation>,
        destination: Arc<Agent>,
        start: Timestamp,
        end: Timestamp,
    ) -> Self {
        Self {
            operation,
            correlation: 0,
            source: None,
            destination,
            source_address: 0,
            destination_address: 0,
            bytes: 0,
            stream: None,
            start,
            end,
            launch: None,
        }
    }

    /// How long it took.
    #[inline]
    pub fn duration(&self) -> Duration {
        self.end.since(self.start)
    }

    /// The nanoseconds that it took, or `None` if it has no time and must stay out of all times.
    #[doc(hidden)]
    #[inline]
    pub fn measured_nanos(&self) -> Option<u64> {
        self.end.measured_since(self.start)
    }

    /// The GPU side of the transfer, or the destination if both sides are GPUs.
    pub fn device(&self) -> &Arc<Agent> {
        let to_host = self.destination.kind == AgentKind::Cpu;
        let source = self.source.as_ref().filter(|_| to_host);
        source.unwrap_or(&self.destination)
    }

    /// The innermost region that it was launched in.
    #[inline]
    pub fn region(&self) -> Option<&Attribution> {
        self.launch.as_ref()?.region.as_ref()
    }
}
