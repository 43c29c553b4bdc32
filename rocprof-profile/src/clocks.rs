use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::model::Process;

/// What puts several hosts' processes on one clock.
#[derive(Clone, Debug, Default)]
pub struct Clocks {
    /// The nanoseconds to add to each process's times.
    pub offsets: HashMap<Arc<Process>, i64>,
    /// How well that does, and which ranks are missing.
    pub notes: Vec<String>,
}
