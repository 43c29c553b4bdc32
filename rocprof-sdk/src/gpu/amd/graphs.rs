//! Graphs' ids, and where their kernels were captured.
//!
//! A dispatch does not identify its node, so a replay's kernels are numbered as they are enqueued.
//! That matches the capture order only for a graph of one stream's kernels and nothing else. The
//! nodes of any other graph get no capture region.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_sdk_sys::rocprofiler::hip::Stream;
use rocprof_sdk_sys::rocprofiler::hip_graphs::{Executable, Graph, GraphHooks};

use super::handles::Handles;
use super::{current, streams};
use crate::common::feed::{Node, Report};
use crate::common::{IdMap, id_map, lock};
use crate::recorder;

static EXECUTABLES: Handles = Handles::new();
/// How many captures are under way, so that other launches need not take the lock.
static CAPTURING: AtomicUsize = AtomicUsize::new(0);
static CAPTURES: Mutex<Captures> = Mutex::new(Captures {
    by_stream: id_map(),
    ended: id_map(),
    last_id: u32::MAX,
});

struct Captures {
    by_stream: IdMap<Capture>,
    /// By the graph's address.
    ended: IdMap<Capture>,
    /// Counts down, as executables' ids count up.
    last_id: u32,
}

#[derive(Clone, Copy)]
struct Capture {
    id: u32,
    kernels: u32,
}

#[inline]
pub(super) fn id(Executable(address): Executable) -> Option<u32> {
    EXECUTABLES.number(address)?.try_into().ok()
}

/// Call it for a kernel that was launched without error.
#[inline]
pub(super) fn record_if_captured(stream: Stream) {
    if CAPTURING.load(Relaxed) > 0 {
        record_node(stream);
    }
}

#[cold]
fn record_node(stream: Stream) {
    let mut captures = lock(&CAPTURES);
    if let Some(capture) = streams::id(stream).and_then(|id| captures.by_stream.get_mut(&id)) {
        recorder::capture_node(Node::numbered(capture.id, capture.kernels).node);
        capture.kernels = capture.kernels.saturating_add(1);
    }
}

pub(super) struct Hooks;

impl GraphHooks for Hooks {
    fn on_capture_begin(stream: Stream) {
        let mut captures = lock(&CAPTURES);
        captures.last_id = captures.last_id.wrapping_sub(1);
        let capture = Capture {
            id: captures.last_id,
            kernels: 0,
        };
        captures
            .by_stream
            .extend(streams::id(stream).map(|id| (id, capture)));
        CAPTURING.store(captures.by_stream.len(), Relaxed);
    }

    fn on_capture_end(stream: Stream, graph: Option<Graph>) {
        let mut captures = lock(&CAPTURES);
        let capture = streams::id(stream).and_then(|id| captures.by_stream.remove(&id));
        captures.ended.extend(graph.map(key).zip(capture));
        CAPTURING.store(captures.by_stream.len(), Relaxed);
    }

    fn on_instantiated(executable: Executable, graph: Graph, nodes: Option<usize>) {
        Self::before_executable_change(executable);
        let capture = lock(&CAPTURES).ended.get(&key(graph)).copied();
        let matching = capture.filter(|capture| Some(capture.kernels as usize) == nodes);
        if let Some((id, capture)) = id(executable).zip(matching) {
            for index in 0..capture.kernels {
                current::report(Report::NodeCopied {
                    original: Node::numbered(capture.id, index).node,
                    copy: Node::numbered(id, index).node,
                });
            }
        }
    }

    fn before_graph_destroy(graph: Graph) {
        lock(&CAPTURES).ended.remove(&key(graph));
    }

    /// HIP does not say which graph a node is in, so every graph's capture regions are discarded.
    fn before_graph_edit() {
        lock(&CAPTURES).ended.clear();
    }

    fn before_executable_change(Executable(address): Executable) {
        EXECUTABLES.remove(address);
    }
}

fn key(Graph(address): Graph) -> u64 {
    address as u64
}
