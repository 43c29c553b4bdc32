//! The records that all importers produce. They refer to objects by the file's own ids.

use rocprof_core::id;
use rocprof_core::model::{Argument, Kernel, Value};
use serde::{Deserialize, Serialize};

use crate::amd::extras::Extras;

id! {
    /// A text interned by an assembler.
    #[derive(Serialize, Deserialize)]
    pub(super) struct Name;
}

/// A record's thread, correlation id and times. An id of 0 means unknown.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Span {
    pub(super) tid: u32,
    pub(super) correlation: u64,
    pub(super) start: u64,
    pub(super) end: u64,
}

/// A range, a mark or an API call.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct HostEvent {
    pub(super) span: Span,
    pub(super) name: Name,
    pub(super) kind: HostEventKind,
    pub(super) arguments: Vec<RawArgument>,
    pub(super) extras: Extras,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum HostEventKind {
    /// A range that was pushed and popped.
    Range,
    /// A range that was started and stopped, and need not nest.
    FreeRange,
    Mark,
    Call {
        domain: Name,
    },
}

impl HostEventKind {
    /// The kind of a marker, from its ROCTx operation where the file gives one.
    pub(super) fn of_marker(operation: &str, span: Span) -> Self {
        match operation {
            "roctxThreadRangeA" => Self::Range,
            "roctxProcessRangeA" | "roctxRangeStartA" => Self::FreeRange,
            _ if span.start == span.end => Self::Mark,
            _ => Self::Range,
        }
    }
}

/// An argument as rocprofv3 stores it: a type's name, and the value as text.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct RawArgument {
    pub(super) r#type: String,
    pub(super) name: String,
    pub(super) value: String,
}

impl RawArgument {
    /// The inverse of [`type_name`](crate::amd::extras::type_name). Other types stay text.
    pub(super) fn parse(&self) -> Argument {
        let typed = match &*self.r#type {
            "bool" => self.value.parse().ok().map(Value::Bool),
            "int64_t" => self.value.parse().ok().map(Value::Signed),
            "uint64_t" => self.value.parse().ok().map(Value::Unsigned),
            "double" => self.value.parse().ok().map(Value::Float),
            _ => None,
        };
        let value = typed.unwrap_or_else(|| Value::Text(self.value.as_str().into()));
        Argument::new(self.name.as_str(), value)
    }
}

/// A dispatch, a transfer or an allocation.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Work {
    pub(super) span: Span,
    pub(super) kind: WorkKind,
    pub(super) stream: Option<u64>,
    pub(super) queue: Option<u64>,
    /// The name of its region, if the file gives one.
    pub(super) rename: Option<Name>,
    pub(super) counters: Vec<(Name, f64)>,
    pub(super) extras: Extras,
}

impl Work {
    pub(super) fn new(span: Span, kind: WorkKind) -> Self {
        Self {
            span,
            kind,
            stream: None,
            queue: None,
            rename: None,
            counters: Vec::new(),
            extras: Extras::default(),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum WorkKind {
    Dispatch {
        id: u64,
        kernel: u64,
        agent: AgentKey,
        grid: [u64; 3],
        workgroup: [u32; 3],
        shared_bytes: u32,
        scratch_bytes: u32,
    },
    Transfer {
        name: Name,
        source: Option<AgentKey>,
        destination: AgentKey,
        source_address: u64,
        destination_address: u64,
        bytes: u64,
    },
    Allocation {
        domain: Name,
        name: Name,
        agent: Option<AgentKey>,
        address: u64,
        bytes: u64,
    },
}

/// A PC sample.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct RawSample {
    pub(super) time: u64,
    pub(super) dispatch: u64,
    pub(super) correlation: u64,
    pub(super) text: Option<Name>,
    pub(super) source: Option<Name>,
    pub(super) stall: Option<Name>,
}

/// How a file refers to an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum AgentKey {
    /// A handle, a row id, or a node's number.
    Id(u64),
    /// Its number among the CPUs.
    Cpu(u32),
    /// Its number among the GPUs.
    Gpu(u32),
}

/// A kernel whose resources are not known yet. `given_name` is its display name in the file.
pub(super) fn named_kernel(id: u64, symbol: &str, given_name: Option<&str>) -> Kernel {
    let mut kernel = Kernel::default();
    (kernel.id, kernel.symbol) = (id, symbol.into());
    kernel.given_name = given_name.map(Into::into);
    kernel
}
