use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Bytes, CodeObject, Problem};

/// The raw trace of one dispatch or one time range, with the code that ran.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Trace {
    /// The GPU's architecture, such as `gfx942`, for code objects that do not state their own.
    pub architecture: Option<String>,
    /// The number of the GPU.
    pub agent: u64,
    /// The number of the dispatch, or 0 for a time range.
    pub dispatch: u64,
    /// The number of the time range, or 0 for a dispatch.
    pub stretch: u64,
    /// The bytes of each shader engine, by its number.
    pub engines: BTreeMap<u32, Bytes>,
    /// The code objects that may have run.
    pub code: Vec<Arc<CodeObject>>,
    /// The names of the counters that were read during the trace.
    pub counters: Vec<String>,
    /// The problems that were found before decoding.
    pub problems: Vec<Problem>,
}
