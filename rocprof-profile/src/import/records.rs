//! What AMD's files have in common. A record names things by the numbers that its file uses.

use rocprof_core::id;
use rocprof_core::model::{Argument, Kernel, Value};
use serde::{Deserialize, Serialize};

use crate::amd::extras::Extras;

id! {
    /// A text that an assembler has numbered.
    #[derive(Serialize, Deserialize)]
    pub(super) struct Name;
}

/// Who did something, and when. A thread or correlation id of 0 is unknown.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Span {
    pub(super) tid: u32,
    pub(super) correlation: u64,
    pub(super) start: u64,
    pub(super) end: u64,
}

/// What a thread did.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Act {
    pub(super) span: Span,
    pub(super) name: Name,
    pub(super) kind: ActKind,
    pub(super) arguments: Vec<RawArgument>,
    pub(super) extras: Extras,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum ActKind {
    /// A range that was pushed and popped.
    Range,
    /// A range that was started and stopped, and need not nest.
    FreeRange,
    Mark,
    Call {
        domain: Name,
    },
}

impl ActKind {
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
    /// Undoes [`type_name`](crate::amd::extras::type_name). A value of any other type stays text.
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

/// What the runtime or a GPU did for a thread.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Work {
    pub(super) span: Span,
    pub(super) kind: WorkKind,
    pub(super) stream: Option<u64>,
    pub(super) queue: Option<u64>,
    /// The region that the file names for it.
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

/// A wave that was found at an instruction.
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

/// A kernel whose resources are not known yet. `given_name` is what the file shows it as.
pub(super) fn named_kernel(id: u64, symbol: &str, given_name: Option<&str>) -> Kernel {
    let mut kernel = Kernel::default();
    (kernel.id, kernel.symbol) = (id, symbol.into());
    kernel.given_name = given_name.map(Into::into);
    kernel
}
