use rocprof_core::model::{Agent, Kernel, Operation};

/// Says what the ids in a back end's records stand for.
pub(crate) trait IdResolver: Send + Sync {
    /// The ids of the agents known so far.
    fn agent_ids(&self) -> Vec<u64>;

    /// Describes an agent, all but its process.
    fn agent(&self, id: u64) -> Option<Agent>;

    /// Describes a kernel, though its code has been unloaded.
    fn kernel(&self, id: u64) -> Option<Kernel>;

    /// Names the operation of a transfer or a call.
    fn operation(&self, id: u32) -> Option<Operation>;
}
