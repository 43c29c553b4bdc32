//! The counters of one process's dispatches.

use std::sync::Arc;

use rocprof_core::model::{Aggregation, Reading};
use rocprof_core::{Id, Interner, id};
use serde_json::{Value, json};

use super::spool::Spool;
use crate::append::Append;

id! { struct CounterId; }

#[derive(Debug, Default)]
pub(super) struct Counters {
    /// The elements of `counter_collection`.
    pub(super) records: Spool,
    /// By agent and name, with whether the counter is a plain count.
    known: Interner<CounterId, (u64, Arc<str>), bool>,
}

impl Counters {
    /// The array of a dispatch's values. JSON cannot hold one that is not finite.
    pub(super) fn values(&mut self, readings: &[Reading], agent: u64) -> Vec<u8> {
        let mut out = Vec::from(b"[");
        for reading in readings {
            let is_count = reading.counter.aggregation == Aggregation::Sum;
            let key = (agent, Arc::clone(&reading.counter.name));
            let handle = self.known.intern(key, || is_count).index() + 1;
            // Readers add up a counter's instances, but those of a ratio do not add up to it.
            let values = match is_count && !reading.instances.is_empty() {
                true => &reading.instances[..],
                false => &[reading.value],
            };
            for &value in values.iter().filter(|_| reading.value.is_finite()) {
                out.raw(r#"{"counter_id":{"handle":"#).integer(handle);
                out.raw(r#"},"value":"#)
                    .raw(&Value::from(value).to_string())
                    .raw("},");
            }
        }
        out.pop_if(|last| *last == b',');
        out.push(b']');
        out
    }

    /// The member `counters`, which names the ids.
    pub(super) fn descriptions(&self) -> Value {
        let describe = |(((agent, name), is_count), handle): ((&(u64, Arc<str>), &bool), u64)| {
            json!({
                "agent_id": { "handle": agent },
                "id": { "handle": handle },
                "is_constant": 0,
                "is_derived": u8::from(!is_count),
                "name": &**name,
                "description": "",
                "block": "",
                "expression": "",
            })
        };
        self.known.iter().zip(1..).map(describe).collect()
    }
}
