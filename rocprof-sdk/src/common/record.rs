//! What a thread writes to its buffer for the collector.

use rocprof_core::model::{LaunchKind, MemoryAction, Message, RegionId};

use super::codec::codec;
use super::feed::Called;
use super::limits::{self, MAX_TEXT_LEN};
use crate::marker::Site;
use crate::marker::clock::Ticks;

/// What a thread tells the collector, besides ends and the begins of plain regions.
///
/// It goes through the buffer with a text. Where `site` is `None`, that text is the name.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Record {
    Begin {
        site: Option<&'static Site>,
        serial: u64,
        ticks: Ticks,
    },
    Enter {
        site: Option<&'static Site>,
        id: RegionId,
        ticks: Ticks,
    },
    Barrier,
    Mark {
        site: Option<&'static Site>,
        ticks: Ticks,
    },
    Plot {
        site: Option<&'static Site>,
        value: f64,
        ticks: Ticks,
    },
    TaskBegin {
        site: Option<&'static Site>,
        serial: u64,
        ticks: Ticks,
    },
    TaskEnd {
        id: RegionId,
        ticks: Ticks,
        busy_ticks: i64,
    },
    Work(WorkRecord),
    /// It belongs to the innermost frame.
    Message(Message),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum WorkRecord {
    Launch(Launched, Ticks),
    /// Its work is to be left out of the profile.
    Ignore {
        launch: u64,
        kind: LaunchKind,
    },
    /// It will cause no work.
    Withdraw {
        launch: u64,
    },
    Request(Launched, Ticks),
    Enqueue(Enqueued),
    /// The text has its arguments, as [`CallArguments`] joins them.
    Call(Called),
    /// The arguments have the fields of a [`Memory`].
    Allocation(Called),
    CaptureNode(u64),
    Tensor(TensorMemory, Ticks),
    /// The arguments are the [`MemoryAction::VIEW`].
    View(ViewMemory, Ticks),
}

/// One kernel, on its way to the GPU.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Enqueued {
    /// The [`WorkRecord::Request`] that it serves, or 0 if that is unknown.
    pub(crate) request: u64,
    /// The id that [`Backend::queued`](crate::gpu::Backend::queued) gave it, if it waited.
    pub(crate) packet: u64,
    /// The id that its report will carry.
    pub(crate) launch: u64,
    pub(crate) kernel: u64,
    /// Its graph, and its index there.
    pub(crate) node: Option<(u32, u32)>,
}

/// The memory that a call took or gave back.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Memory {
    pub(crate) agent: Option<u64>,
    pub(crate) queue: Option<u64>,
    pub(crate) address: u64,
    pub(crate) bytes: u64,
}

impl Memory {
    pub(crate) const FIELDS: [&str; 4] = ["agent", "queue", "address", "bytes"];
}

/// What PyTorch's caching allocator did with one block.
#[derive(Clone, Copy, Debug)]
pub struct TensorMemory {
    /// What it did.
    pub action: MemoryAction,
    /// PyTorch's number for the GPU.
    pub device: u32,
    /// Where the block starts.
    pub address: u64,
    /// Its size, as the allocator has rounded it.
    pub bytes: u64,
    /// The bytes in all the device's blocks that are in use afterwards.
    pub allocated: u64,
    /// The bytes that the allocator then has from the driver.
    pub reserved: u64,
}

impl TensorMemory {
    /// The `words` are its other four fields, in order.
    #[inline]
    pub fn from_words(action: MemoryAction, device: u32, words: [u64; 4]) -> Self {
        let [address, bytes, allocated, reserved] = words;
        Self {
            action,
            device,
            address,
            bytes,
            allocated,
            reserved,
        }
    }

    pub(crate) fn words(&self) -> [u64; 4] {
        [self.address, self.bytes, self.allocated, self.reserved]
    }
}

/// What Kokkos did with the memory of one view.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ViewMemory {
    pub(crate) action: MemoryAction,
    /// The runtime's number for the GPU. `None` for the host's memory.
    pub(crate) device: Option<u32>,
    pub(crate) address: u64,
    pub(crate) bytes: u64,
}

/// A call's arguments as one text, in which a NUL ends each name and each value.
#[derive(Debug, Default)]
pub(crate) struct CallArguments(String);

impl CallArguments {
    /// So that one long value, such as a struct's, leaves room for the others.
    const MAX_VALUE_LEN: usize = MAX_TEXT_LEN;
    const MAX_LEN: usize = 16 * MAX_TEXT_LEN;

    pub(crate) fn push(&mut self, name: &str, value: &str) {
        let value = limits::cut(value, Self::MAX_VALUE_LEN);
        if self.0.len() + name.len() + value.len() + 2 <= Self::MAX_LEN {
            self.0.extend([name, "\0", value, "\0"]);
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn split(text: &str) -> impl Iterator<Item = (&str, &str)> {
        let mut parts = text.split_terminator('\0');
        std::iter::from_fn(move || parts.next().zip(parts.next()))
    }
}

/// A request for GPU work, as the launching thread sees it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Launched {
    /// Unique among the launches in flight. A `LaunchKind::Kernel` has exactly one dispatch.
    pub(crate) id: u64,
    pub(crate) kind: LaunchKind,
    pub(crate) stream: Option<u64>,
    /// For [`IdResolver::kernel`](super::IdResolver::kernel). It names a kernel that never finishes.
    pub(crate) kernel: Option<u64>,
}

codec!(enum Record {
    0 => Begin { site, serial, ticks },
    1 => Enter { site, id, ticks },
    2 => Barrier,
    3 => Mark { site, ticks },
    4 => Plot { site, value, ticks },
    5 => TaskBegin { site, serial, ticks },
    6 => TaskEnd { id, ticks, busy_ticks },
    7 => Work(record),
    8 => Message(message),
});
codec!(enum WorkRecord {
    0 => Launch(launch, ticks),
    1 => Ignore { launch, kind },
    2 => Withdraw { launch },
    3 => Request(request, ticks),
    4 => Enqueue(enqueued),
    5 => Call(called),
    6 => Allocation(called),
    7 => CaptureNode(node),
    8 => Tensor(memory, ticks),
    9 => View(memory, ticks),
});
codec!(struct ViewMemory { action, device, address, bytes });
codec!(struct TensorMemory { action, device, address, bytes, allocated, reserved });
codec!(struct Launched { id, kind, stream, kernel });
codec!(struct Enqueued { request, packet, launch, kernel, node });
codec!(struct Called { operation, correlation, start, end });
