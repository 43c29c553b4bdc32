//! What an [`Allocation`] does, which recorders and readers agree on by its operation's name.

use super::Allocation;

/// What happened to a block of memory.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryAction {
    /// It was taken.
    Allocate,
    /// It was given back.
    Free,
    /// It was asked for, and there was no room. It has no address.
    OutOfMemory,
    /// `Tensor.detach()` made a second tensor of it. Nothing is taken, and it has no size.
    Detach,
}

/// Who hands out a block. A library's blocks lie inside the vendor's.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Allocator {
    Vendor,
    Kokkos,
    PyTorch,
}

impl MemoryAction {
    /// Each, at the index of its number.
    pub const ALL: [Self; 4] = [Self::Allocate, Self::Free, Self::OutOfMemory, Self::Detach];
    /// The domain of the operations of PyTorch's caching allocator.
    pub const PYTORCH: &str = "PYTORCH_ALLOCATOR";
    /// The domain of the allocations of Kokkos's views.
    pub const KOKKOS: &str = "KOKKOS";
    /// Their arguments: the view's label, and its memory space.
    pub const VIEW: [&str; 2] = ["view", "space"];
    /// The arguments in which PyTorch's allocator has its totals for the device, after the operation.
    pub const TOTALS: [&str; 2] = ["allocated", "reserved"];

    /// Its operation's name in the domain [`PYTORCH`](Self::PYTORCH). A vendor's name ends with it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allocate => "ALLOCATE",
            Self::Free => "FREE",
            Self::OutOfMemory => "OUT_OF_MEMORY",
            Self::Detach => "DETACH",
        }
    }

    /// Whether memory is taken or given back.
    pub fn changes_memory(self) -> bool {
        matches!(self, Self::Allocate | Self::Free)
    }
}

impl Allocation {
    /// What it does.
    #[doc(hidden)]
    pub fn action(&self) -> MemoryAction {
        let name = &self.call.operation.name;
        let named = |action: &MemoryAction| name.ends_with(action.name());
        match MemoryAction::ALL.into_iter().find(named) {
            Some(action) => action,
            None if name.ends_with("RECLAIM") => MemoryAction::Free,
            None => MemoryAction::Allocate,
        }
    }

    /// Whether its `address` is a handle of physical memory.
    #[doc(hidden)]
    pub fn is_physical(&self) -> bool {
        self.call.operation.name.contains("VMEM")
    }

    /// Whether it is of a queue's scratch memory, which has no address.
    #[doc(hidden)]
    pub fn is_scratch(&self) -> bool {
        &*self.call.operation.domain == "SCRATCH_MEMORY"
    }

    /// Whose block it is.
    #[doc(hidden)]
    pub fn allocator(&self) -> Allocator {
        match &*self.call.operation.domain {
            MemoryAction::PYTORCH => Allocator::PyTorch,
            MemoryAction::KOKKOS => Allocator::Kokkos,
            _ => Allocator::Vendor,
        }
    }
}
