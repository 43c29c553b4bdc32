//! Decodes PC samples, and the bytes of thread traces and code objects.

use super::Stop;
use super::profile::Shared;
use crate::capture::record::{Coded, WholeType};
use crate::capture::wire::Cursor;
use crate::model::{Event, Piece, Sample, SampledInstruction, Timestamp, Whole};

pub(super) fn sample(fields: &mut Cursor<'_>, shared: &mut Shared<'_>) -> Result<(), Stop> {
    let tables = &mut *shared.tables;
    let sample = Sample {
        time: Timestamp::from_nanos(fields.delta(&mut tables.previous.sample_time)?),
        dispatch: fields.number()?,
        correlation: fields.number()?,
        count: fields.number()?,
        instruction: SampledInstruction {
            code_object: fields.number()?,
            offset: fields.optional()?,
            function: tables.texts.optional(fields)?,
            text: tables.texts.optional(fields)?,
            source: tables.texts.optional(fields)?,
        },
        stall: tables.texts.optional(fields)?,
    };
    Ok(shared.sink.event(Event::Sample(&sample))?)
}

pub(super) fn piece(fields: &mut Cursor<'_>, shared: &mut Shared<'_>) -> Result<(), Stop> {
    let (length, offset, bytes) = (fields.number()?, fields.number()?, fields.bytes()?.into());
    let whole = match WholeType::from_code(fields.number()?) {
        Some(WholeType::Code) => Whole::Code(fields.number()?),
        Some(WholeType::ThreadTrace) => Whole::ThreadTrace {
            dispatch: fields.number()?,
            stretch: fields.number()?,
            node: fields.narrow()?,
            engine: fields.narrow()?,
            counters: fields.list(|fields| Ok(fields.text()?.into()))?,
        },
        None => return Ok(()),
    };
    let piece = Piece {
        whole,
        length,
        offset,
        bytes,
    };
    Ok(shared.sink.event(Event::Piece(&piece))?)
}
