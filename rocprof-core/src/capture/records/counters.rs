//! Counters and their readings.

use std::sync::Arc;

use super::Kind;
use crate::capture::Writer;
use crate::capture::decoder::{Decoded, Decoder};
use crate::capture::encoder::Encoder;
use crate::capture::wire::{Coded, Cursor, Malformed, Put, codes};
use crate::model::{
    Aggregation, Counter, DeviceCounters, Dimension, Event, Formula, Operator, Reading, Step,
};

codes!(
    enum AggregationType {
        Unknown = 0,
        Sum = 1,
        Formula = 2,
    }
);
codes!(
    enum StepType {
        Number = 0,
        Input = 1,
        Apply = 2,
    }
);
codes!(Operator { Add = 0, Subtract = 1, Multiply = 2, Divide = 3 });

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
    /// Defines the counters, and returns a closure that writes their readings into a record.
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
        self.define(Some(counter), |encoder, counter| {
            encoder.record(Kind::Counter, |out| define(counter, out))
        })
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

impl Decoder<'_> {
    pub(super) fn device_counters(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let agent = self.tables.agents.required(fields)?;
        let start = fields.time()?;
        let end = start.saturating_add_nanos(fields.number()?);
        let counted = DeviceCounters::new(agent, start, end, self.readings(fields)?);
        self.extend_to(end);
        Ok(self.sink.event(Event::DeviceCounters(&counted))?)
    }

    pub(super) fn readings(&self, fields: &mut Cursor<'_>) -> Result<Vec<Reading>, Malformed> {
        fields.list(|fields| {
            Ok(Reading {
                counter: self.tables.counters.required(fields)?,
                value: fields.quantity()?,
                instances: fields.list(Cursor::quantity)?,
                inputs: fields.list(Cursor::quantity)?,
            })
        })
    }

    pub(super) fn define_counter(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let counter = Counter {
            name: fields.text()?.into(),
            dimensions: fields.list(|it| Ok(Dimension::new(it.text()?, it.narrow()?)))?,
            aggregation: self.aggregation(fields)?,
        };
        self.tables
            .counters
            .push(self.catalog.counters.intern(counter));
        Ok(())
    }

    /// An unknown aggregation from a later release leaves the counter without a total.
    fn aggregation(&mut self, fields: &mut Cursor<'_>) -> Result<Aggregation, Malformed> {
        let aggregation = self.unknown.decode(fields.number()?);
        let steps = fields.list(|fields| Ok(self.step(fields.number()?, fields.number()?)))?;
        let steps: Option<Vec<Step>> = steps.into_iter().collect();
        Ok(match (aggregation, steps.and_then(Formula::new)) {
            (Some(AggregationType::Sum), _) => Aggregation::Sum,
            (Some(AggregationType::Formula), Some(formula)) => Aggregation::Formula(formula),
            _ => Aggregation::Unknown,
        })
    }

    fn step(&mut self, step_type: u64, operand: u64) -> Option<Step> {
        Some(match self.unknown.decode(step_type)? {
            StepType::Number => Step::Number(operand),
            StepType::Input => Step::Input(operand.try_into().ok()?),
            StepType::Apply => Step::Apply(self.unknown.decode(operand)?),
        })
    }
}
