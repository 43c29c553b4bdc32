//! PC samples, and the bytes of thread traces and code objects.

use super::Kind;
use crate::capture::Writer;
use crate::capture::decoder::{Decoded, Decoder};
use crate::capture::wire::{Coded, Cursor, Put, codes};
use crate::model::{Event, Piece, Sample, SampledInstruction, Whole};

codes!(
    enum WholeType {
        Code = 0,
        ThreadTrace = 1,
    }
);

impl Writer {
    /// Writes a PC sample.
    pub fn sample(&mut self, sample: &Sample) {
        let at = &sample.instruction;
        let texts = [&at.function, &at.text, &at.source, &sample.stall];
        let texts = texts.map(|text| text.as_ref().map_or(0, |it| self.encoder.text_id(it)));
        self.encoder.events += 1;
        self.encoder
            .record_with_deltas(Kind::Sample, |out, previous| {
                out.delta(&mut previous.sample_time, sample.time.nanos());
                out.number(sample.dispatch);
                out.number(sample.correlation);
                out.number(sample.count);
                out.number(at.code_object);
                out.optional(at.offset);
                texts.into_iter().for_each(|text| out.number(text));
            });
    }

    /// Writes part of a thread trace or of a code object.
    pub fn piece(&mut self, piece: &Piece) {
        self.encoder.events += 1;
        self.encoder.record(Kind::Piece, |out| {
            out.number(piece.length);
            out.number(piece.offset);
            out.number(piece.bytes.len() as u64);
            out.extend_from_slice(&piece.bytes);
            match &piece.whole {
                Whole::Code(id) => {
                    out.number(WholeType::Code.code());
                    out.number(*id);
                }
                Whole::ThreadTrace {
                    dispatch,
                    stretch,
                    node,
                    engine,
                    counters,
                } => {
                    out.number(WholeType::ThreadTrace.code());
                    out.number(*dispatch);
                    out.number(*stretch);
                    out.number(*node);
                    out.number(*engine);
                    out.number(counters.len() as u64);
                    counters.iter().for_each(|name| out.text(name));
                }
            }
        });
    }
}

impl Decoder<'_> {
    pub(super) fn sample(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let texts = &self.tables.texts;
        let sample = Sample {
            time: fields.time_delta(&mut self.previous.sample_time)?,
            dispatch: fields.number()?,
            correlation: fields.number()?,
            count: fields.number()?,
            instruction: SampledInstruction {
                code_object: fields.number()?,
                offset: fields.optional()?,
                function: texts.optional(fields)?,
                text: texts.optional(fields)?,
                source: texts.optional(fields)?,
            },
            stall: texts.optional(fields)?,
        };
        Ok(self.sink.event(Event::Sample(&sample))?)
    }

    pub(super) fn piece(&mut self, fields: &mut Cursor<'_>) -> Decoded {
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
            None => {
                self.unknown.records += 1;
                *fields = Cursor::new(&[]);
                return Ok(());
            }
        };
        let piece = Piece {
            whole,
            length,
            offset,
            bytes,
        };
        Ok(self.sink.event(Event::Piece(&piece))?)
    }
}
