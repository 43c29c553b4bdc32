//! The driver's allocations, under the names that rocprofiler-sdk has for AMD's.

use std::collections::BTreeMap;
use std::sync::Mutex;

use rocprof_core::model::{Operation, Timestamp};
use rocprof_sdk_sys::cuda::{ApiCall, MemoryCall, current_device};

use super::agents::HOST;
use super::calls::{unique_id, untraced};
use crate::common::feed::Called;
use crate::common::lock;
use crate::common::record::Memory;
use crate::os::clock;
use crate::recorder;

/// Above the ids of copies and of API calls.
const FIRST_OPERATION: u32 = 1 << 24;
/// In the order of [`Action`].
const NAMES: [&str; 5] = [
    "MEMORY_ALLOCATION_ALLOCATE",
    "MEMORY_ALLOCATION_FREE",
    "MEMORY_ALLOCATION_VMEM_ALLOCATE",
    "MEMORY_ALLOCATION_VMEM_FREE",
    "MEMORY_ALLOCATION_OUT_OF_MEMORY",
];

static PHYSICAL: Mutex<Physical> = Mutex::new(Physical::new());

#[derive(Clone, Copy)]
enum Action {
    Allocate,
    Free,
    Create,
    Destroy,
    Fail,
}

/// The live memory of `cuMemCreate`. Programs often release its handle as soon as it is mapped.
struct Physical {
    /// By handle: its references and mappings together.
    users: BTreeMap<u64, u64>,
    /// The handle that is mapped at each address.
    mappings: BTreeMap<u64, u64>,
}

impl Physical {
    const fn new() -> Self {
        Self {
            users: BTreeMap::new(),
            mappings: BTreeMap::new(),
        }
    }

    /// False if the handle is unknown.
    fn retain(&mut self, handle: u64) -> bool {
        let users = self.users.get_mut(&handle);
        users.map(|users| *users += 1).is_some()
    }

    /// Whether that frees it. An unknown handle is taken to have had one user.
    fn release(&mut self, handle: u64) -> bool {
        match self.users.remove(&handle) {
            Some(users @ 2..) => self.users.insert(handle, users - 1).is_some(),
            _ => true,
        }
    }

    /// Returns the handles that this frees.
    fn unmap(&mut self, address: u64, bytes: u64) -> Vec<u64> {
        let mapped = self.mappings.range(address..address.saturating_add(bytes));
        let mapped: Vec<_> = mapped.map(|(&start, &handle)| (start, handle)).collect();
        let unmap = |(start, handle)| {
            self.mappings.remove(&start);
            self.release(handle).then_some(handle)
        };
        mapped.into_iter().filter_map(unmap).collect()
    }
}

/// Calls may have been missed since the last subscription.
pub(super) fn forget() {
    *lock(&PHYSICAL) = Physical::new();
}

pub(super) fn on_entry(call: &ApiCall<'_>) {
    (call.user_data()).inspect(|start| start.set(clock::boot_time().nanos()));
}

pub(super) fn on_exit(call: &ApiCall<'_>) {
    let Some(done) = MemoryCall::of(call) else {
        return;
    };
    let end = clock::boot_time();
    let start = call.user_data().map(|start| start.get());
    let start = start.filter(|start| (1..=end.nanos()).contains(start));
    let record = |action: Action, agent, address, bytes| {
        let called = Called {
            operation: FIRST_OPERATION + action as u32,
            correlation: unique_id(call.correlation()),
            start: start.map_or(end, Timestamp::from_nanos),
            end,
        };
        let memory = Memory {
            agent,
            queue: None,
            address,
            bytes,
        };
        recorder::allocation(called, memory);
    };
    let current = || untraced(current_device).map(u64::from);
    let destroy = |handle| record(Action::Destroy, None, handle, 0);
    match done {
        MemoryCall::Allocated { address: 0, .. } | MemoryCall::Freed { address: 0 } => {}
        MemoryCall::Allocated { address, bytes } => {
            record(Action::Allocate, current(), address, bytes);
        }
        MemoryCall::Freed { address } => record(Action::Free, None, address, 0),
        MemoryCall::Failed { bytes, device } => {
            let agent = device.map(u64::from).or_else(current);
            record(Action::Fail, agent, 0, bytes);
        }
        MemoryCall::Created {
            handle,
            bytes,
            device,
        } => {
            lock(&PHYSICAL).users.insert(handle, 1);
            let agent = device.map_or(HOST, u64::from);
            record(Action::Create, Some(agent), handle, bytes);
        }
        MemoryCall::Retained { handle } => _ = lock(&PHYSICAL).retain(handle),
        MemoryCall::Mapped { address, handle } => {
            let mut physical = lock(&PHYSICAL);
            if physical.retain(handle) {
                physical.mappings.insert(address, handle);
            }
        }
        MemoryCall::Released { handle } => {
            if lock(&PHYSICAL).release(handle) {
                destroy(handle);
            }
        }
        MemoryCall::Unmapped { address, bytes } => {
            let freed = lock(&PHYSICAL).unmap(address, bytes);
            freed.into_iter().for_each(destroy);
        }
    }
}

pub(super) fn operation(id: u32) -> Option<Operation> {
    let name = NAMES.get(id.checked_sub(FIRST_OPERATION)? as usize)?;
    Some(Operation::new("MEMORY_ALLOCATION", *name))
}
