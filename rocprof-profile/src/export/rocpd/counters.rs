//! Counters. AMD's views add up the rows that one event has of one counter.

use std::sync::Arc;

use rocprof_core::Interner;
use rocprof_core::model::{Agent, Aggregation, Reading};

use super::database::insert;
use super::info::{Info, RowId};

#[derive(Debug, Default)]
pub(super) struct Counters {
    /// The row ids of counters, by their agent's and their name.
    ids: Interner<RowId, (u64, Arc<str>)>,
}

impl Counters {
    /// Attaches `readings` to the event with the row id `event`.
    pub(super) fn add(
        &mut self,
        readings: &[Reading],
        agent: &Arc<Agent>,
        event: u64,
        info: &mut Info,
    ) {
        for reading in readings {
            let (counter, agent) = (&reading.counter, info.agent(agent));
            let is_count = counter.aggregation == Aggregation::Sum;
            let next = self.ids.len() as u64 + 1;
            let key = (agent, Arc::clone(&counter.name));
            let id = self.ids.intern(key, || ()).number();
            if id == next {
                insert!(info.database, "info_pmc",
                    id: id, nid: info.nid, pid: info.pid, agent_id: agent, target_arch: "GPU",
                    name: &*counter.name, symbol: &*counter.name, description: "",
                    component: "rocm", value_type: "ABS", block: "", expression: "",
                    is_constant: 0_u64, is_derived: u64::from(!is_count));
            }
            // The instances of a ratio do not add up to it.
            let values = match is_count && !reading.instances.is_empty() {
                true => &reading.instances[..],
                false => &[reading.value],
            };
            for &value in values {
                insert!(info.database, "pmc_event", event_id: event, pmc_id: id, value: value);
            }
        }
    }
}
