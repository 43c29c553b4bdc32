//! The runtime API functions that a program called, merged by name.

use std::sync::Arc;

use rocprof_core::{Interner, id};
use serde::{Deserialize, Serialize};

id! {
    #[derive(Serialize, Deserialize)]
    pub(crate) struct FunctionId;
}

pub(crate) type Functions = Interner<FunctionId, Arc<str>, Function>;

#[derive(Debug)]
pub(crate) struct Function {
    /// Whether it is HIP's, CUDA's or HSA's.
    pub(crate) is_runtime: bool,
    /// Whether it blocks until the GPU has finished.
    pub(crate) waits: bool,
}

impl Function {
    pub(crate) fn new(name: &str) -> Self {
        let has = |part| name.contains(part);
        let frees = ["hipFree", "cudaFree", "cuMemFree"].contains(&name);
        let copies = has("Memcpy") && !has("Async");
        Self {
            is_runtime: ["hip", "cu", "hsa_"].iter().any(|it| name.starts_with(it)),
            waits: has("Synchronize") || has("hsa_signal_wait") || copies || frees,
        }
    }
}
