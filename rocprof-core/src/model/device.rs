use std::fmt;
use std::sync::Arc;

use super::{Argument, Label, Process};

/// A processor, as one process sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Agent {
    /// The process that sees it.
    pub process: Arc<Process>,
    /// What kind of processor it is.
    pub kind: AgentKind,
    /// Its number among all the machine's agents (rocprofv3's absolute index).
    pub node: u32,
    /// Its number among the agents that can be used (the relative index).
    pub logical_node: u32,
    /// Its number among the agents of its kind (the type-relative index).
    pub index: u32,
    /// The device number that the program's HIP or CUDA calls use, after any device mask.
    pub runtime_index: Option<u32>,
    /// The product's name.
    pub name: String,
    /// The instruction set, such as `gfx942` or `sm_90`.
    pub architecture: String,
    /// Everything else that the vendor reports, under the vendor's names.
    pub properties: Vec<Argument>,
}

/// `GPU 0`, or `agent 4` where an imported file gives only the number.
impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            AgentKind::Cpu => write!(f, "CPU {}", self.index),
            AgentKind::Gpu => write!(f, "GPU {}", self.index),
            AgentKind::Other => write!(f, "agent {}", self.node),
        }
    }
}

/// What kind of processor an agent is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AgentKind {
    /// The host's.
    Cpu,
    /// A GPU, or a partition of one.
    #[default]
    Gpu,
    /// Any other.
    Other,
}

/// A HIP or CUDA stream.
#[derive(Debug)]
#[non_exhaustive]
pub struct Stream {
    /// The process that made it.
    pub process: Arc<Process>,
    /// Unique among the process's streams. A reused handle gets a new id.
    pub id: u64,
    /// The name that the program gave it.
    pub name: Label,
}

impl Stream {
    /// Describes a stream.
    #[doc(hidden)]
    pub fn new(process: Arc<Process>, id: u64, name: &str) -> Self {
        Self {
            process,
            id,
            name: Label::new(name),
        }
    }
}

/// A file or block of memory that holds kernels.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct CodeObject {
    /// The vendor's id.
    pub id: u64,
    /// Where it was loaded from.
    pub uri: String,
    /// The agent that it was loaded for.
    pub agent: Option<Arc<Agent>>,
    /// Everything else that the vendor reports, under the vendor's names.
    pub properties: Vec<Argument>,
}

/// A kernel. Its symbol identifies it, because demanglers disagree on spelling.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Kernel {
    /// The vendor's id, or 0 if it has none.
    pub id: u64,
    /// The symbol as the vendor reports it, mangled.
    pub symbol: Arc<str>,
    /// Its display name in an imported file.
    pub given_name: Option<Arc<str>>,
    /// What it was loaded from.
    pub code_object: Option<Arc<CodeObject>>,
    /// Vector registers per work-item.
    pub vector_registers: u32,
    /// Accumulation registers per work-item.
    pub accumulation_registers: u32,
    /// Scalar registers per wave.
    pub scalar_registers: u32,
    /// Static LDS or shared memory per workgroup.
    pub shared_bytes: u32,
    /// Static scratch or local memory per work-item.
    pub scratch_bytes: u32,
    /// Everything else that the vendor reports, under the vendor's names.
    pub properties: Vec<Argument>,
}
