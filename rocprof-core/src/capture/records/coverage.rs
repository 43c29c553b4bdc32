//! Records of when the GPU was traced, and of what that cost.

use std::time::Duration;

use super::{Kind, ThreadWriter};
use crate::capture::Writer;
use crate::capture::decoder::{Decoded, Decoder};
use crate::capture::encoder::Encoder;
use crate::capture::wire::{Cursor, Put};
use crate::model::{Event, Overhead, Pause, TracingSwitch, saturating_nanos};

impl Writer {
    /// Writes a pause that has ended.
    pub fn pause(&mut self, pause: &Pause) {
        self.encoder.record(Kind::Pause, |out| {
            out.number(pause.start.nanos());
            out.number(pause.end.nanos_since(pause.start));
        });
    }

    /// Writes a switch of GPU tracing.
    pub fn tracing(&mut self, switch: TracingSwitch) {
        self.encoder.tracing(switch);
    }

    /// Writes the overhead since the profile began.
    pub fn overhead(&mut self, overhead: Overhead) {
        self.overhead = Some(overhead);
        self.encoder.record(Kind::Overhead, |out| {
            out.float(overhead.budget);
            out.number(saturating_nanos(overhead.cost));
            out.number(saturating_nanos(overhead.span));
            out.number(overhead.is_measured);
        });
    }

    /// Repeats the latest switch and the overhead in a new segment.
    pub(crate) fn restate_coverage(&mut self) {
        if let Some(switch) = self.encoder.last_switch {
            self.tracing(switch);
        }
        if let Some(overhead) = self.overhead {
            self.overhead(overhead);
        }
    }
}

impl ThreadWriter<'_> {
    /// As [`Writer::tracing`].
    pub fn tracing(&mut self, switch: TracingSwitch) {
        self.encoder.tracing(switch);
    }
}

impl Encoder {
    fn tracing(&mut self, switch: TracingSwitch) {
        self.last_switch = Some(switch);
        self.record(Kind::Tracing, |out| {
            out.number(switch.time.nanos());
            out.number(switch.is_on);
        });
    }
}

impl Decoder<'_> {
    pub(super) fn pause(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let start = fields.time()?;
        let pause = Pause::new(start, start.saturating_add_nanos(fields.number()?));
        self.extend_to(pause.end);
        Ok(self.sink.event(Event::Pause(&pause))?)
    }

    pub(super) fn tracing(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let switch = TracingSwitch::new(fields.time()?, fields.flag()?);
        if self.last_switch.replace(switch) != Some(switch) {
            self.sink.event(Event::Tracing(&switch))?;
        }
        Ok(())
    }

    pub(super) fn overhead(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        self.conclusion.overhead = Some(Overhead {
            budget: fields.float()?,
            cost: Duration::from_nanos(fields.number()?),
            span: Duration::from_nanos(fields.number()?),
            is_measured: fields.flag()?,
        });
        Ok(())
    }
}
