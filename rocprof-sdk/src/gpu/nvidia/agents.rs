//! Describes the devices. A GPU's id is its CUDA ordinal.

use std::fs;

use rocprof_core::model::{Agent, AgentKind, Argument, Value};
use rocprof_sdk_sys::cuda::Driver;

use super::calls::untraced;

/// The host's id, as the source or destination of a copy.
pub(super) const HOST: u64 = u64::MAX;
/// The driver's directory, with a folder for each GPU that is named by its PCI address.
pub(super) const GPUS: &str = "/proc/driver/nvidia/gpus";

pub(super) fn ids(driver: &Driver) -> Vec<u64> {
    (0..untraced(|| driver.device_count()).into()).collect()
}

pub(super) fn describe(driver: &Driver, id: u64) -> Agent {
    let mut agent = Agent::default();
    let Ok(ordinal) = u32::try_from(id) else {
        (agent.kind, agent.name) = (AgentKind::Cpu, "Host".into());
        return agent;
    };
    let device = untraced(|| driver.device(ordinal));
    let on_bus = device.as_ref().and_then(|device| bus_order(&device.bus_id));
    // The host is node 0.
    agent.index = on_bus.unwrap_or(ordinal);
    (agent.node, agent.logical_node) = (agent.index + 1, ordinal + 1);
    agent.runtime_index = Some(ordinal);
    if let Some(device) = device {
        agent.name = device.name;
        agent.architecture = format!("sm_{}{}", device.capability.0, device.capability.1);
        let numbers = device.properties.into_iter();
        agent.properties = numbers
            .map(|(name, value)| Argument::new(name, Value::Unsigned(value)))
            .chain([Argument::new(
                "pci_bus_id",
                Value::Text(device.bus_id.into()),
            )])
            .collect();
    }
    agent
}

/// The number that nvidia-smi gives a GPU, whatever `CUDA_VISIBLE_DEVICES` hides.
fn bus_order(bus_id: &str) -> Option<u32> {
    let folders = fs::read_dir(GPUS).ok()?.flatten();
    let addresses: Vec<_> = folders.map(|folder| folder.file_name()).collect();
    let own = addresses
        .iter()
        .find(|it| it.eq_ignore_ascii_case(bus_id))?;
    let earlier = addresses.iter().filter(|&address| address < own);
    earlier.count().try_into().ok()
}
