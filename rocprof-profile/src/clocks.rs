use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::model::Process;

/// The offsets that align several hosts' processes to one clock.
#[derive(Clone, Debug, Default)]
pub struct Clocks {
    /// The nanoseconds to add to each process's times.
    pub offsets: HashMap<Arc<Process>, i64>,
    /// Notes on the alignment's accuracy, and on missing ranks.
    pub notes: Vec<String>,
}
