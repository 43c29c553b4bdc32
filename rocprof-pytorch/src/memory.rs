//! Records what the caching allocator does.

use rocprof::__private::binding::{self, TensorMemory};

use crate::libtorch::MemoryObserver;
use crate::state;

pub(crate) struct Recording;

impl MemoryObserver for Recording {
    /// It starts no profile, as the allocator's lock is held. The GPU's runtime has done that.
    #[inline]
    fn observe(memory: TensorMemory) {
        if state::is_attached() {
            binding::tensor_memory(memory);
        }
    }
}
