//! What a trace says beside its events. Any other member, such as an environment, is never parsed.

use std::io::Read;

use rocprof_core::model::{Agent, Argument, Process, Timestamp, Value};
use serde::Deserialize;

use super::trace::Trace;
use crate::import::walker::{Walked, Walker};

/// Traces without a base time count from 1970, so their times are after this one, in 2001.
const EARLIEST_UNIX_NANOS: u64 = 1_000_000_000_000_000_000;

#[derive(Debug, Default)]
pub(super) struct Header {
    devices: Vec<Device>,
    job: Job,
    host: String,
    base_nanos: u64,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Device {
    id: u32,
    name: String,
    compute_major: u32,
    compute_minor: u32,
    num_sms: u64,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Job {
    rank: Option<i64>,
    world_size: Option<i64>,
}

impl Header {
    pub(super) fn member(&mut self, key: &str, walker: &mut Walker<impl Read>) -> Walked {
        match key {
            "deviceProperties" => self.devices = walker.value()?,
            "distributedInfo" => self.job = walker.value()?,
            "host_name" => self.host = walker.value()?,
            "baseTimeNanoseconds" => self.base_nanos = walker.value()?,
            _ => walker.skip()?,
        }
        Ok(())
    }

    pub(super) fn process(&self, trace: &Trace) -> Process {
        let (mut process, start) = (Process::default(), trace.times.min());
        (process.pid, process.start) = (trace.pid, Timestamp::from_nanos(start));
        process.command = Vec::from_iter(trace.process_names.get(&trace.pid).cloned());
        process.host.clone_from(&self.host);
        process.rank = self.job.rank.and_then(|rank| rank.try_into().ok());
        let size = self.job.world_size.filter(|&size| size > 0);
        process.variables = Vec::from_iter(size.map(|it| ("WORLD_SIZE".into(), it.to_string())));
        let unix_nanos = self.base_nanos.saturating_add(start);
        if unix_nanos >= EARLIEST_UNIX_NANOS {
            process.start_unix_nanos = unix_nanos;
        }
        if trace.links.len() > 0 {
            process.gpu_backend = "PyTorch's profiler".into();
        }
        process
    }

    /// The GPUs that did work.
    pub(super) fn agents(&self, trace: &Trace) -> Vec<(u64, Agent)> {
        let agent = |&number: &u32| {
            let mut agent = Agent::default();
            (agent.node, agent.logical_node, agent.index) = (number, number, number);
            if let Some(device) = self.device(number, trace.is_amd) {
                agent.name.clone_from(&device.name);
                let units = if trace.is_amd {
                    "cu_count"
                } else {
                    "multiprocessor_count"
                };
                agent.properties = vec![Argument::new(units, Value::Unsigned(device.num_sms))];
                if !trace.is_amd && device.compute_major > 0 {
                    agent.architecture =
                        format!("sm_{}{}", device.compute_major, device.compute_minor);
                }
            }
            (number.into(), agent)
        };
        trace.devices.working.iter().map(agent).collect()
    }

    /// On ROCm, work has the number of its GPU among all agents, which the list does not give.
    fn device(&self, number: u32, is_amd: bool) -> Option<&Device> {
        let first = self.devices.first()?;
        let is_like_first = |it: &Device| (&it.name, it.num_sms) == (&first.name, first.num_sms);
        match self.devices.iter().all(is_like_first) {
            true => Some(first),
            false => self.devices.iter().find(|it| it.id == number && !is_amd),
        }
    }
}
