//! Chrome's trace JSON. It has only threads, so every other track is written as a thread.

use std::path::Path;

use rocprof_core::Error;
use rocprof_core::model::{Timestamp, Value};

use super::Export;
use super::timeline::{
    self, Canvas, Detail, FIRST_SPARE_ID, Flow, Names, Shape, Track, TrackEvent, TrackKind,
};
use crate::Profile;
use crate::append::Append;
use crate::output::Output;

const OPENING: &str = r#"{"displayTimeUnit":"ns","traceEvents":["#;

pub(super) fn export(profile: &Profile, path: &Path) -> Result<Export, Error> {
    let canvas = Chrome::new(Output::create(path, is_export)?);
    timeline::export(profile, canvas, path)
}

pub(super) fn is_export(head: &[u8]) -> bool {
    let first_event = head.strip_prefix(OPENING.as_bytes());
    first_event.is_some_and(|event| event.starts_with(b"\n{\"ph\":\"M\",\"name\":"))
}

#[derive(Debug)]
struct Chrome {
    out: Output,
    /// What goes before the next event.
    separator: &'static str,
    /// The track and the times of the last events, if they are equal slices, and where they begin in the buffer.
    last_slices: Option<((Track, Timestamp, Timestamp), usize)>,
}

impl Chrome {
    fn new(mut out: Output) -> Self {
        out.buffer.raw(OPENING);
        Self {
            out,
            separator: "\n",
            last_slices: None,
        }
    }

    /// Viewers nest equal slices in the order written, but the inner one is drawn first. So this
    /// moves the event that begins at `offset` in front of its equals.
    fn put_before_equals(&mut self, event: &TrackEvent<'_>, offset: usize) {
        let Shape::Slice(start, end) = event.shape else {
            self.last_slices = None;
            return;
        };
        let slice = (event.track, start, end);
        match self.last_slices {
            Some((last, first)) if last == slice && start < end => {
                self.out.buffer[first..].rotate_left(offset - first)
            }
            _ => self.last_slices = Some((slice, offset)),
        }
    }

    /// Leaves the event's object open.
    fn event(&mut self, phase: &str, track: Track, name: &str) -> &mut Vec<u8> {
        let tid = match track.tid {
            0 => FIRST_SPARE_ID + track.id,
            own => own,
        };
        let out = self
            .out
            .buffer
            .raw(std::mem::replace(&mut self.separator, ",\n"));
        out.raw(r#"{"ph":""#)
            .raw(phase)
            .raw(r#"","name":"#)
            .json_text(name);
        out.raw(r#","pid":"#)
            .integer(track.pid)
            .raw(r#","tid":"#)
            .integer(tid)
    }

    fn flows(&mut self, event: &TrackEvent<'_>, nanos: u64) {
        let is_start = matches!(event.flow, Flow::From { .. } | Flow::Sent { .. });
        let phase = if is_start { "s" } else { "f" };
        let is_message = matches!(event.flow, Flow::Sent { .. } | Flow::Received { .. });
        let name = if is_message { "message" } else { "launch" };
        for id in event.flow.ids() {
            let out = self.event(phase, event.track, name);
            out.raw(r#","cat":"#).json_text(name);
            out.raw(r#","bp":"e","ts":"#).micros(nanos).raw(r#","id":"#);
            // As a number, a message's id would not fit a double.
            match is_message {
                true => out.json_text(&format!("{id:#x}")),
                false => out.integer(id),
            }
            .raw("}");
        }
    }
}

impl Canvas for Chrome {
    const NESTS_BY_LENGTH: bool = true;

    fn describe(&mut self, track: Track, track_kind: TrackKind, name: &str) {
        let field = match track_kind {
            TrackKind::Process => "process_name",
            TrackKind::Thread | TrackKind::Lane { .. } if !name.is_empty() => "thread_name",
            _ => return,
        };
        let out = self.event("M", track, field);
        out.raw(r#","args":{"name":"#).json_text(name).raw("}}");
    }

    fn draw(&mut self, event: &TrackEvent<'_>, names: &Names) {
        let (phase, time, end) = match event.shape {
            Shape::Slice(start, end) => ("X", start, Some(end)),
            // An arrow can only start from a slice.
            Shape::Instant(time) if !matches!(event.flow, Flow::None) => ("X", time, Some(time)),
            Shape::Instant(time) => ("i", time, None),
            Shape::Begin(time) => ("B", time, None),
            Shape::End(time) => ("E", time, None),
            Shape::Point(time, _) => ("C", time, None),
        };
        let offset = self.out.buffer.len();
        let out = self.event(phase, event.track, names.text(event.name));
        out.raw(r#","ts":"#).micros(time.nanos());
        if let Some(end) = end {
            out.raw(r#","dur":"#).micros(end.nanos_since(time));
        }
        if let Some(category) = event.category {
            out.raw(r#","cat":"#).json_text(names.text(category));
        }
        if let Shape::Point(_, number) = event.shape {
            value(out.raw(r#","args":{"value":"#), &Value::Float(number)).raw("}");
        }
        for (position, (key, detail)) in event.details.iter().enumerate() {
            out.raw(if position == 0 { r#","args":{"# } else { "," });
            out.json_text(names.text(*key)).raw(":");
            match detail {
                Detail::Value(detail) => value(out, detail),
                Detail::Name(name) => out.json_text(names.text(*name)),
                Detail::Size([x, y, z]) => out.json_text(&format!("{x}x{y}x{z}")),
            };
        }
        out.raw(if event.details.is_empty() { "}" } else { "}}" });
        self.flows(event, time.nanos());
        self.put_before_equals(event, offset);
    }

    fn drain(&mut self) -> Result<(), Error> {
        self.out.drain()?;
        self.last_slices.take_if(|_| self.out.buffer.is_empty());
        Ok(())
    }

    fn finish(mut self) -> Result<(), Error> {
        self.out.buffer.raw("\n]}\n");
        self.out.close()?.commit()
    }
}

fn value<'o>(out: &'o mut Vec<u8>, value: &Value) -> &'o mut Vec<u8> {
    match value {
        Value::Text(text) => out.json_text(text),
        Value::Unsigned(number) => out.integer(*number),
        Value::Float(number) if number.is_finite() => out.raw(&format!("{number:?}")),

        Value::Bool(_) | Value::Signed(_) => out.raw(&value.to_string()),
        other => out.json_text(&other.to_string()),
    }
}
