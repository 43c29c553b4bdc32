//! The events of a trace, as they wait in a sorter.

use serde::{Deserialize, Serialize};

use super::inputs::Inputs;
use crate::import::records::Name;
use crate::sorter::Key;

/// A time on a thread.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Span {
    pub(super) tid: u32,
    pub(super) start: u64,
    pub(super) end: u64,
}

/// GPU work has the span of the call that launched it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) span: Span,
    pub(super) kind: Kind,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Kind {
    /// A `record_function`, or with its number a `ProfilerStep`.
    Annotation(Name, Option<u64>),
    Module(Name),
    /// A node of the backward pass.
    Backward(Operator),
    Operator(Operator),
    Call {
        domain: Name,
        name: Name,
        correlation: u64,
    },
    /// Work that has no call in the trace is unattributed.
    Work(Work, Option<Launcher>),
    Memory(Memory),
    Mark(Name),
}

impl Record {
    /// Of two that start together, the longer is the outer, or else the one of the outer kind,
    /// or else the one whose `id` is lower.
    pub(super) fn key(&self, id: u64) -> Key {
        let kind: u64 = match self.kind {
            Kind::Annotation(..) => 0,
            Kind::Module(_) => 1,
            Kind::Backward(_) => 2,
            Kind::Operator(_) => 3,
            Kind::Call { .. } => 4,
            Kind::Work(..) | Kind::Memory(_) | Kind::Mark(_) => 5,
        };
        [
            self.span.start,
            !self.span.end,
            self.span.tid.into(),
            kind << 60 | id & (u64::MAX >> 4),
        ]
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Operator {
    pub(super) name: Name,
    pub(super) inputs: Inputs,
    /// The number that autograd gives, on the forward thread, to the node of the backward pass.
    pub(super) sequence: Option<u64>,
    /// PyTorch's own id of that thread. It is 0 in the forward pass.
    pub(super) forward_thread: u64,
}

/// An allocation, or with negative `bytes` a release, or a request that found no room.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Memory {
    pub(super) device: u32,
    pub(super) address: u64,
    pub(super) bytes: i64,
    pub(super) has_failed: bool,
    pub(super) allocated: Option<u64>,
    pub(super) reserved: Option<u64>,
}

/// What a correlation id joins.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Link {
    Call(Span, Launcher),
    Work(Work),
}

/// What a call says of its work.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Launcher {
    pub(super) is_graph: bool,
    /// Its grid counts work-items, not workgroups.
    pub(super) counts_items: bool,
    /// Older traces of ROCm have it only here.
    pub(super) geometry: Option<Geometry>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Geometry {
    pub(super) grid: [u64; 3],
    pub(super) block: [u64; 3],
    pub(super) shared_bytes: u32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Work {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) correlation: u64,
    pub(super) device: u32,
    pub(super) stream: Option<u64>,
    pub(super) kind: WorkKind,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum WorkKind {
    Kernel {
        kernel: u64,
        geometry: Option<Geometry>,
        /// The graph and its node, or zeros.
        node: [u64; 2],
    },
    Transfer {
        name: Name,
        /// Whether the source and the destination are the host. A fill has no source.
        on_host: (Option<bool>, bool),
        bytes: u64,
    },
}
