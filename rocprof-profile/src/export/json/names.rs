//! Numbers the kinds, agents, kernels and names that records refer to.

use std::collections::BTreeMap;
use std::sync::Arc;

use rocprof_core::by_address::{AddressMap, address};
use rocprof_core::model::{Agent, CodeObject, Kernel, Operation};
use rocprof_core::{Id, Interner, NameStyle, id};
use serde_json::{Value, json};

use crate::export::ids::Ids;
use crate::{View, amd};

/// rocprofv3's kinds, with the operation numbers that scripts rely on. New ones are appended.
const KINDS: [(usize, &str, &str); 14] = [
    (1, "HSA_CORE_API", ""),
    (2, "HSA_AMD_EXT_API", ""),
    (3, "HSA_IMAGE_EXT_API", ""),
    (4, "HSA_FINALIZE_EXT_API", ""),
    (5, "HIP_RUNTIME_API", ""),
    (6, "HIP_COMPILER_API", ""),
    (
        10,
        amd::COPY,
        "NONE HOST_TO_HOST HOST_TO_DEVICE DEVICE_TO_HOST DEVICE_TO_DEVICE",
    ),
    (DISPATCH.0, amd::DISPATCH, "NONE ENQUEUE COMPLETE"),
    (12, amd::memory::SCRATCH, "NONE ALLOC FREE ASYNC_RECLAIM"),
    (14, "RCCL_API", ""),
    (
        16,
        amd::memory::ALLOCATION,
        "NONE ALLOCATE VMEM_ALLOCATE FREE VMEM_FREE",
    ),
    (21, "HIP_RUNTIME_API_EXT", ""),
    (22, "HIP_COMPILER_API_EXT", ""),
    (MARK.0, amd::MARKER, ""),
];

const MOST_FIXED_OPERATIONS: usize = 5;
const MAX_KEPT_ID: u64 = 1 << 17;

/// A kind and an operation.
pub(super) type Code = (usize, usize);

pub(super) const DISPATCH: Code = (11, 2);
pub(super) const MARK: Code = (32, 0);
pub(super) const THREAD_RANGE: Code = (32, 1);
pub(super) const PROCESS_RANGE: Code = (32, 2);

id! { struct AgentId; }
id! { struct RenameId; }

#[derive(Debug)]
pub(super) struct Names {
    kinds: Vec<(String, Vec<String>)>,
    codes: AddressMap<Operation, Code>,
    /// By address.
    agents: Interner<AgentId, usize, Arc<Agent>>,
    kernels: BTreeMap<u64, Arc<Kernel>>,
    kernel_ids: (AddressMap<Kernel, u64>, Ids),
    renames: Interner<RenameId, Box<str>>,
}

impl Names {
    pub(super) fn code(&mut self, operation: &Arc<Operation>) -> Code {
        *self.codes.get_or_insert_with(operation, || {
            let mut domains = self.kinds.iter().map(|(domain, _)| &**domain);
            let known = domains.position(|domain| domain == &*operation.domain);
            let kind = known.unwrap_or_else(|| {
                self.kinds.push((operation.domain.to_string(), Vec::new()));
                self.kinds.len() - 1
            });
            // Operations are interned, so only a predefined one can be listed already.
            let names = &mut self.kinds[kind].1;
            let mut fixed = names.iter().take(MOST_FIXED_OPERATIONS);
            let number = fixed
                .position(|name| **name == *operation.name)
                .unwrap_or_else(|| {
                    names.push(operation.name.to_string());
                    names.len() - 1
                });
            (kind, number)
        })
    }

    /// 0 for none.
    pub(super) fn handle(&mut self, agent: Option<&Arc<Agent>>) -> u64 {
        agent.map_or(0, |agent| {
            let id = self.agents.intern(address(agent), || Arc::clone(agent));
            id.index() as u64 + 1
        })
    }

    /// Scripts index the list of symbols by id, so the ids are kept small enough to pad it.
    pub(super) fn kernel(&mut self, kernel: &Arc<Kernel>) -> u64 {
        let (known, ids) = &mut self.kernel_ids;
        *known.get_or_insert_with(kernel, || {
            let id = ids.claim(Some(kernel.id).filter(|id| (1..MAX_KEPT_ID).contains(id)));
            self.kernels.insert(id, Arc::clone(kernel));
            id
        })
    }

    /// The external correlation id of work in a region of this name.
    pub(super) fn rename(&mut self, name: &str) -> usize {
        self.renames.intern_text(name, || ()).index() + 1
    }

    pub(super) fn kinds(&self) -> Value {
        let kind = |(kind, operations): &(_, _)| json!({ "kind": kind, "operations": operations });
        self.kinds.iter().map(kind).collect()
    }

    pub(super) fn renames(&self) -> Value {
        let numbered = self.renames.iter().zip(1..);
        numbered
            .map(|((name, ()), key)| json!({ "key": key, "value": name }))
            .collect()
    }

    pub(super) fn agents(&self) -> Value {
        self.agents
            .values()
            .zip(1..)
            .map(|(agent, handle)| amd::agent::to_json(agent, handle))
            .collect()
    }

    pub(super) fn code_objects(&mut self) -> Value {
        let used = self
            .kernels
            .values()
            .filter_map(|kernel| kernel.code_object.clone());
        let by_id: BTreeMap<_, Arc<CodeObject>> = used.map(|object| (object.id, object)).collect();
        let describe = |object: &Arc<CodeObject>| {
            let handle = self.handle(object.agent.as_ref());
            json!({ "code_object_id": object.id, "agent_id": { "handle": handle }, "uri": object.uri })
        };
        by_id.values().map(describe).collect()
    }

    pub(super) fn kernel_symbols(&self, view: View) -> impl Iterator<Item = Value> {
        let last = self.kernels.keys().next_back().copied().unwrap_or(0);
        let padding = Kernel::default();
        (0..=last).map(move |id| {
            let (id, kernel) = self
                .kernels
                .get(&id)
                .map_or((0, &padding), |kernel| (id, kernel));
            json!({
                "kernel_id": id,
                "code_object_id": kernel.code_object.as_ref().map_or(0, |object| object.id),
                "kernel_name": &*kernel.symbol,
                "group_segment_size": kernel.shared_bytes,
                "private_segment_size": kernel.scratch_bytes,
                "sgpr_count": kernel.scalar_registers,
                "arch_vgpr_count": kernel.vector_registers,
                "accum_vgpr_count": kernel.accumulation_registers,
                "formatted_kernel_name": kernel.name(view.names),
                "demangled_kernel_name": kernel.name(NameStyle::Demangled),
                "truncated_kernel_name": kernel.name(NameStyle::Truncated),
            })
        })
    }
}

impl Default for Names {
    fn default() -> Self {
        let mut kinds = vec![("NONE".to_owned(), Vec::new()); MARK.0 + 1];
        for (number, kind, operations) in KINDS {
            let operations = operations
                .split_whitespace()
                .map(|name| format!("{kind}_{name}"));
            kinds[number] = (kind.to_owned(), operations.collect());
        }
        kinds[MARK.0].1 = [amd::MARK, amd::THREAD_RANGE, amd::PROCESS_RANGE]
            .map(Into::into)
            .into();
        Self {
            kinds,
            codes: AddressMap::default(),
            agents: Interner::default(),
            kernels: BTreeMap::new(),
            kernel_ids: (AddressMap::default(), Ids::with_spares_from(1)),
            renames: Interner::default(),
        }
    }
}
