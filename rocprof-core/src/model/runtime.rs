use std::sync::Arc;
use std::time::Duration;

use super::{Agent, Argument, Attribution, CodeObject, Thread, Timestamp};

/// Something that a GPU runtime or driver does, under the vendor's own names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Operation {
    /// Its family, such as `HIP_RUNTIME_API` or `MEMORY_COPY`.
    pub domain: Arc<str>,
    /// Its name, such as `hipMalloc`.
    pub name: Arc<str>,
}

impl Operation {
    /// Names an operation.
    #[doc(hidden)]
    pub fn new(domain: impl Into<Arc<str>>, name: impl Into<Arc<str>>) -> Self {
        Self {
            domain: domain.into(),
            name: name.into(),
        }
    }
}

/// An API call, or another timed operation of the runtime or driver, such as a page migration.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// What was done.
    pub operation: Arc<Operation>,
    /// The vendor's correlation id, shared with the work that it launched, or 0.
    pub correlation: u64,
    /// The calling thread.
    pub thread: Arc<Thread>,
    /// When it began.
    pub start: Timestamp,
    /// When it returned.
    pub end: Timestamp,
    /// The region that it was made in.
    pub region: Option<Attribution>,
    /// Its arguments, where they were asked for.
    pub arguments: Vec<Argument>,
}

impl Call {
    /// The nanoseconds that it took, or `None` if it has no time and must stay out of all times.
    #[doc(hidden)]
    #[inline]
    pub fn measured_nanos(&self) -> Option<u64> {
        self.end.measured_since(self.start)
    }

    /// A call with defaults for the other fields.
    #[doc(hidden)]
    pub fn new(
        operation: Arc<Operation>,
        thread: Arc<Thread>,
        start: Timestamp,
        end: Timestamp,
    ) -> Self {
        Self {
            operation,
            correlation: 0,
            thread,
            start,
            end,
            region: None,
            arguments: Vec::new(),
        }
    }

    /// How long it took.
    pub fn duration(&self) -> Duration {
        self.end.since(self.start)
    }
}

/// An allocation or release of device or scratch memory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Allocation {
    /// The operation, its thread and its time.
    pub call: Call,
    /// Whose memory it is.
    pub agent: Option<Arc<Agent>>,
    /// The queue that scratch memory serves.
    pub queue: Option<u64>,
    /// Its address, or 0 if unknown.
    pub address: u64,
    /// Its size, or 0 if unknown.
    pub bytes: u64,
}

impl Allocation {
    /// An allocation with defaults for the other fields.
    #[doc(hidden)]
    pub fn new(call: Call) -> Self {
        Self {
            call,
            agent: None,
            queue: None,
            address: 0,
            bytes: 0,
        }
    }
}

/// A code object being loaded or unloaded.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CodeObjectChange {
    /// The code object.
    pub code_object: Arc<CodeObject>,
    /// When.
    pub time: Timestamp,
    /// False for a load.
    pub unloaded: bool,
}
