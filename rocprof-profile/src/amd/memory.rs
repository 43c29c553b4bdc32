//! Memory operations, which rocpd stores as a type and a level.

use rocprof_core::model::{Allocation, Allocator, Operation};

pub(crate) const ALLOCATION: &str = "MEMORY_ALLOCATION";
pub(crate) const SCRATCH: &str = "SCRATCH_MEMORY";

/// Each type and level, with rocprofv3's name.
const OPERATIONS: [(&str, &str, &str); 7] = [
    ("ALLOC", "REAL", "MEMORY_ALLOCATION_ALLOCATE"),
    ("ALLOC", "VIRTUAL", "MEMORY_ALLOCATION_VMEM_ALLOCATE"),
    ("FREE", "REAL", "MEMORY_ALLOCATION_FREE"),
    ("FREE", "VIRTUAL", "MEMORY_ALLOCATION_VMEM_FREE"),
    ("ALLOC", "SCRATCH", "SCRATCH_MEMORY_ALLOC"),
    ("FREE", "SCRATCH", "SCRATCH_MEMORY_FREE"),
    ("RECLAIM", "SCRATCH", "SCRATCH_MEMORY_ASYNC_RECLAIM"),
];

/// AMD's formats have none for a failure, and their readers would count PyTorch's blocks twice.
pub(crate) fn has_record_for(allocation: &Allocation) -> bool {
    allocation.allocator() == Allocator::Vendor && allocation.action().changes_memory()
}

/// The domain and the name.
pub(crate) fn operation(kind: &str, level: &str) -> (&'static str, &'static str) {
    let domain = match level {
        "SCRATCH" => SCRATCH,
        _ => ALLOCATION,
    };
    let known = OPERATIONS
        .iter()
        .find(|known| (known.0, known.1) == (kind, level));
    (domain, known.map_or(OPERATIONS[0].2, |known| known.2))
}

/// The type and the level. For another vendor's operation they are guessed from its name.
pub(crate) fn kind_and_level(operation: &Operation) -> (&'static str, &'static str) {
    match OPERATIONS.iter().find(|known| known.2 == &*operation.name) {
        Some(&(kind, level, _)) => (kind, level),
        None if operation.name.to_ascii_uppercase().contains("FREE") => ("FREE", "REAL"),
        None => ("ALLOC", "REAL"),
    }
}
