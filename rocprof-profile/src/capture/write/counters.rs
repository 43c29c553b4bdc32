//! Writes counters and their readings.

use std::sync::Arc;

use super::Writer;
use super::encoder::Encoder;
use crate::capture::record::{AggregationType, Coded, Kind, StepType};
use crate::capture::wire::Put;
use crate::model::{Aggregation, Counter, DeviceCounters, Reading, Step};

impl Writer {
    /// Writes what a GPU counted during an interval.
    pub fn device_counters(&mut self, counted: &DeviceCounters) {
        let agent = self.encoder.agent_id(Some(&counted.agent));
        let readings = self.encoder.readings(&counted.readings);
        self.encoder.events += 1;
        self.encoder.record(Kind::DeviceCounters, |out| {
            out.number(agent);
            out.number(counted.start.nanos());
            out.number(counted.end.nanos_since(counted.start));
            readings(out);
        });
    }
}

impl Encoder {
    /// Defines the counters, and returns what writes their readings inside a record.
    pub(super) fn readings<'a>(
        &mut self,
        readings: &'a [Reading],
    ) -> impl FnOnce(&mut Vec<u8>) + use<'a> {
        let ids = readings.iter().map(|it| self.counter_id(&it.counter));
        let ids: Vec<u64> = ids.collect();
        move |out| {
            out.number(ids.len() as u64);
            for (id, reading) in ids.into_iter().zip(readings) {
                out.number(id);
                out.quantity(reading.value);
                for list in [&reading.instances, &reading.inputs] {
                    out.number(list.len() as u64);
                    list.iter().for_each(|&value| out.quantity(value));
                }
            }
        }
    }

    fn counter_id(&mut self, counter: &Arc<Counter>) -> u64 {
        self.define(
            |defined| &mut defined.counters,
            Some(counter),
            |encoder, counter| encoder.record(Kind::Counter, |out| define(counter, out)),
        )
    }
}

fn define(counter: &Counter, out: &mut Vec<u8>) {
    out.text(&counter.name);
    out.number(counter.dimensions.len() as u64);
    for dimension in &counter.dimensions {
        out.text(&dimension.name);
        out.number(dimension.size as u64);
    }
    let (aggregation, steps) = match &counter.aggregation {
        Aggregation::Unknown => (AggregationType::Unknown, &[][..]),
        Aggregation::Sum => (AggregationType::Sum, &[][..]),
        Aggregation::Formula(formula) => (AggregationType::Formula, formula.steps()),
    };
    out.number(aggregation.code());
    out.number(steps.len() as u64);
    for &step in steps {
        let (step_type, operand) = match step {
            Step::Number(bits) => (StepType::Number, bits),
            Step::Input(index) => (StepType::Input, index as u64),
            Step::Apply(operator) => (StepType::Apply, operator.code()),
        };
        out.number(step_type.code());
        out.number(operand);
    }
}
