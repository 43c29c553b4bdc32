//! The machine's CPUs and GPUs.

use std::sync::Arc;

use once_cell::sync::OnceCell;
use rocprof_core::model::{Agent, AgentKind, Argument, Value};
use rocprof_sdk_sys::rocprofiler::{Sdk, abi, hsa};

use super::masks::Masks;

static MACHINE: OnceCell<Machine> = OnceCell::new();
/// Each agent with the SDK's id. Set when HSA starts, because that fixes the device numbers.
static AGENTS: OnceCell<Vec<(u64, Arc<Agent>)>> = OnceCell::new();

#[derive(Debug)]
pub(super) struct Machine(Vec<Listed>);

#[derive(Debug)]
struct Listed {
    id: u64,
    /// 0 if the GPU has none, or the SDK is too old to say.
    uuid: u64,
    agent: Agent,
}

pub(super) fn query(sdk: &Sdk) -> Result<Machine, rocprof_sdk_sys::Error> {
    let mut listed = Vec::new();
    sdk.agents(|agent| {
        listed.push(Listed {
            id: agent.id,
            uuid: agent.uuid,
            agent: describe(agent),
        });
    })?;
    listed.sort_unstable_by_key(|listed| listed.agent.node);
    Ok(Machine(listed))
}

impl Machine {
    pub(super) fn has_gpu(&self) -> bool {
        self.gpus().next().is_some()
    }

    pub(super) fn keep(self) {
        MACHINE.get_or_init(|| self);
    }

    /// Each agent with its id, numbered by the device masks as they are now.
    pub(super) fn numbered(&self) -> Vec<(u64, Arc<Agent>)> {
        let gpus: Vec<_> = self.gpus().collect();
        let uuids: Vec<_> = gpus.iter().map(|gpu| gpu.uuid).collect();
        let devices = Masks::from_environment().devices(&uuids);
        let numbered = |listed: &Listed| {
            let mut agent = listed.agent.clone();
            let device = devices.iter().position(|&gpu| gpus[gpu].id == listed.id);
            agent.runtime_index = device.map(|device| device as u32);
            (listed.id, Arc::new(agent))
        };
        self.0.iter().map(numbered).collect()
    }

    fn gpus(&self) -> impl Iterator<Item = &Listed> {
        self.0.iter().filter(|it| it.agent.kind == AgentKind::Gpu)
    }
}

pub(super) fn apply_masks() {
    AGENTS.get_or_init(|| MACHINE.get().map(Machine::numbered).unwrap_or_default());
}

/// Each agent with its id, without device numbers.
pub(super) fn unmasked() -> Vec<(u64, Agent)> {
    let listed = MACHINE.get().into_iter().flat_map(|machine| &machine.0);
    listed.map(|it| (it.id, it.agent.clone())).collect()
}

/// Each agent with its id. Before HSA starts, they are numbered as if it started now.
pub(super) fn current() -> Vec<(u64, Arc<Agent>)> {
    let unstarted = || MACHINE.get().map(Machine::numbered);
    AGENTS.get().cloned().or_else(unstarted).unwrap_or_default()
}

pub(super) fn ids() -> Vec<u64> {
    AGENTS
        .get()
        .into_iter()
        .flatten()
        .map(|&(id, _)| id)
        .collect()
}

pub(super) fn get(id: u64) -> Option<&'static Arc<Agent>> {
    let (_, agent) = AGENTS.get()?.iter().find(|(known, _)| *known == id)?;
    Some(agent)
}

/// The id and the agent that this HSA handle refers to.
pub(super) fn find(agent: hsa::Agent) -> Option<&'static (u64, Arc<Agent>)> {
    let node = agent.node()?;
    AGENTS.get()?.iter().find(|it| it.1.logical_node == node)
}

/// The id and the agent of the first CPU.
pub(super) fn host() -> Option<&'static (u64, Arc<Agent>)> {
    AGENTS.get()?.iter().find(|it| it.1.kind == AgentKind::Cpu)
}

fn describe(from: &abi::Agent<'_>) -> Agent {
    let mut agent = Agent::default();
    agent.kind = match from.r#type {
        abi::AGENT_CPU => AgentKind::Cpu,
        abi::AGENT_GPU => AgentKind::Gpu,
        _ => AgentKind::Other,
    };
    agent.node = from.node_id;
    agent.logical_node = from.logical_node_id.cast_unsigned();
    agent.index = from.logical_node_type_id.cast_unsigned();
    agent.name = from.product_name.get().into_owned();
    if agent.kind == AgentKind::Gpu {
        agent.architecture = from.name.get().into_owned();
    }

    let mut numbers: Vec<_> = (from.numbers())
        .filter(|(name, _)| !["size", "id", "r#type"].contains(name))
        .map(|(name, value)| (name.to_owned(), value))
        .collect();
    for (name, sizes) in [
        ("workgroup_max_dim", from.workgroup_max_dim),
        ("grid_max_dim", from.grid_max_dim),
    ] {
        let axes = ["x", "y", "z"].into_iter().zip(sizes);
        numbers.extend(axes.map(|(axis, size)| (format!("{name}_{axis}"), size.into())));
    }
    let texts = [
        ("name", from.name),
        ("vendor_name", from.vendor_name),
        ("product_name", from.product_name),
        ("model_name", from.model_name),
    ];
    agent.properties = (numbers.into_iter())
        .map(|(name, value)| Argument::new(name, Value::Unsigned(value)))
        .chain(texts.map(|(name, text)| Argument::new(name, Value::Text(text.get().into()))))
        .collect();
    agent
}
