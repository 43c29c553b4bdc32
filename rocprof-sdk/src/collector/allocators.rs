//! Makes events of what PyTorch's caching allocator and Kokkos did with memory.

use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::capture::ThreadWriter;
use rocprof_core::model::{
    Agent, Allocation, Argument, Call, MemoryAction, Operation, Timestamp, Value,
};

use super::devices::Devices;
use crate::common::record::{TensorMemory, ViewMemory};

#[derive(Debug)]
pub(super) struct Allocators {
    /// PyTorch's, and Kokkos's.
    operations: [[Arc<Operation>; MemoryAction::ALL.len()]; 2],
    totals: [Arc<str>; 2],
    /// By the runtime's device number, which is one byte.
    agents: HashMap<u32, Arc<Agent>>,
}

impl Allocators {
    pub(super) fn new() -> Self {
        let operations =
            |domain| MemoryAction::ALL.map(|it| Arc::new(Operation::new(domain, it.name())));
        Self {
            operations: [MemoryAction::PYTORCH, MemoryAction::KOKKOS].map(operations),
            totals: MemoryAction::TOTALS.map(Arc::from),
            agents: HashMap::new(),
        }
    }

    pub(super) fn tensor(
        &mut self,
        memory: TensorMemory,
        time: Timestamp,
        devices: &mut Devices,
        out: &mut ThreadWriter<'_>,
    ) {
        let operation = Arc::clone(&self.operations[0][memory.action as usize]);
        let mut call = Call::new(operation, Arc::clone(out.thread()), time, time);
        call.region = out.region();
        if memory.action != MemoryAction::Detach {
            let totals = self.totals.iter().zip([memory.allocated, memory.reserved]);
            let argument = |(name, bytes)| Argument::new(Arc::clone(name), Value::Unsigned(bytes));
            call.arguments = totals.map(argument).collect();
        }
        let mut allocation = Allocation::new(call);
        allocation.agent = Some(self.agent(memory.device, devices));
        (allocation.address, allocation.bytes) = (memory.address, memory.bytes);
        out.allocation(&allocation);
    }

    pub(super) fn view(
        &mut self,
        memory: ViewMemory,
        names: &[Argument],
        time: Timestamp,
        devices: &mut Devices,
        out: &mut ThreadWriter<'_>,
    ) {
        let operation = Arc::clone(&self.operations[1][memory.action as usize]);
        let mut call = Call::new(operation, Arc::clone(out.thread()), time, time);
        (call.region, call.arguments) = (out.region(), names.to_vec());
        let mut allocation = Allocation::new(call);
        allocation.agent = memory.device.map(|device| self.agent(device, devices));
        (allocation.address, allocation.bytes) = (memory.address, memory.bytes);
        out.allocation(&allocation);
    }

    fn agent(&mut self, device: u32, devices: &mut Devices) -> Arc<Agent> {
        let agent = self.agents.entry(device);
        Arc::clone(agent.or_insert_with(|| devices.with_runtime_index(device)))
    }
}
