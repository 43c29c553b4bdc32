//! Writes PC samples, and the bytes of thread traces and code objects.

use super::Writer;
use crate::capture::record::{Coded, Kind, WholeType};
use crate::capture::wire::Put;
use crate::model::{Piece, Sample, Whole};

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

    /// Writes some of a thread trace, or of a code object.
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
