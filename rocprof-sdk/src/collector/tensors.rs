//! Makes events of what PyTorch's caching allocator did.

use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::capture::ThreadWriter;
use rocprof_core::model::{
    Agent, Allocation, Argument, Call, MemoryAction, Operation, Timestamp, Value,
};

use super::devices::Devices;
use crate::common::record::TensorMemory;

#[derive(Debug)]
pub(super) struct Tensors {
    operations: [Arc<Operation>; MemoryAction::ALL.len()],
    totals: [Arc<str>; 2],
    /// By PyTorch's device number, which is one byte.
    agents: HashMap<u32, Arc<Agent>>,
}

impl Tensors {
    pub(super) fn new() -> Self {
        let operation = |it: MemoryAction| Operation::new(MemoryAction::PYTORCH, it.name());
        Self {
            operations: MemoryAction::ALL.map(operation).map(Arc::new),
            totals: MemoryAction::TOTALS.map(Arc::from),
            agents: HashMap::new(),
        }
    }

    pub(super) fn write(
        &mut self,
        memory: TensorMemory,
        time: Timestamp,
        devices: &mut Devices,
        out: &mut ThreadWriter<'_>,
    ) {
        let operation = Arc::clone(&self.operations[memory.action as usize]);
        let mut call = Call::new(operation, Arc::clone(out.thread()), time, time);
        call.region = out.region();
        if memory.action != MemoryAction::Detach {
            let totals = self.totals.iter().zip([memory.allocated, memory.reserved]);
            let argument = |(name, bytes)| Argument::new(Arc::clone(name), Value::Unsigned(bytes));
            call.arguments = totals.map(argument).collect();
        }
        let agent = (self.agents.entry(memory.device))
            .or_insert_with(|| devices.with_runtime_index(memory.device));
        let mut allocation = Allocation::new(call);
        allocation.agent = Some(Arc::clone(agent));
        (allocation.address, allocation.bytes) = (memory.address, memory.bytes);
        out.allocation(&allocation);
    }
}
