//! Decodes counters and their readings.

use super::Stop;
use super::definitions::Tables;
use super::profile::Shared;
use crate::Catalog;
use crate::capture::record::{AggregationType, Coded, StepType};
use crate::capture::wire::{Cursor, Malformed};
use crate::model::{
    Aggregation, Counter, DeviceCounters, Dimension, Event, Formula, Operator, Reading, Step,
    Timestamp,
};

impl Tables {
    pub(super) fn define_counter(
        &mut self,
        fields: &mut Cursor<'_>,
        catalog: &mut Catalog,
    ) -> Result<(), Malformed> {
        self.counters.push(catalog.counters.intern(Counter {
            name: fields.text()?.into(),
            dimensions: fields.list(|it| Ok(Dimension::new(it.text()?, it.narrow()?)))?,
            aggregation: aggregation(fields)?,
        }));
        Ok(())
    }

    pub(super) fn readings(&mut self, fields: &mut Cursor<'_>) -> Result<Vec<Reading>, Malformed> {
        fields.list(|fields| {
            Ok(Reading {
                counter: self.counters.required(fields)?,
                value: fields.quantity()?,
                instances: fields.list(Cursor::quantity)?,
                inputs: fields.list(Cursor::quantity)?,
            })
        })
    }
}

/// Returns when the interval ended.
pub(super) fn device_counters(
    fields: &mut Cursor<'_>,
    shared: &mut Shared<'_>,
) -> Result<Timestamp, Stop> {
    let agent = shared.tables.agents.required(fields)?;
    let start = fields.time()?;
    let end = Timestamp::from_nanos(start.nanos().saturating_add(fields.number()?));
    let counted = DeviceCounters::new(agent, start, end, shared.tables.readings(fields)?);
    shared.sink.event(Event::DeviceCounters(&counted))?;
    Ok(end)
}

/// Whatever a later release adds here leaves the counter without a total.
fn aggregation(fields: &mut Cursor<'_>) -> Result<Aggregation, Malformed> {
    let aggregation = AggregationType::from_code(fields.number()?);
    let steps = fields.list(|fields| Ok(step(fields.number()?, fields.number()?)))?;
    let steps: Option<Vec<Step>> = steps.into_iter().collect();
    Ok(match (aggregation, steps.and_then(Formula::new)) {
        (Some(AggregationType::Sum), _) => Aggregation::Sum,
        (Some(AggregationType::Formula), Some(formula)) => Aggregation::Formula(formula),
        _ => Aggregation::Unknown,
    })
}

fn step(step_type: u64, operand: u64) -> Option<Step> {
    Some(match StepType::from_code(step_type)? {
        StepType::Number => Step::Number(operand),
        StepType::Input => Step::Input(operand.try_into().ok()?),
        StepType::Apply => Step::Apply(Operator::from_code(operand)?),
    })
}
