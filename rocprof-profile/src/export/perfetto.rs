//! Perfetto's trace format: one sequence of packets, with interned names and absolute times.

use std::path::Path;

use rocprof_core::model::{Timestamp, Value};
use rocprof_core::{Error, Id};

use super::Export;
use super::protobuf::{Fields, OpenMessage, Protobuf};
use super::timeline::{self, Canvas, Detail, Name, Names, Shape, Track, TrackEvent, TrackKind};
use crate::Profile;
use crate::append::Append;
use crate::output::Output;

// Field numbers, by message, from `perfetto_trace.proto`.
mod trace {
    pub(super) const PACKET: u32 = 1;
}
mod packet {
    pub(super) const TIMESTAMP: u32 = 8;
    pub(super) const SEQUENCE_ID: u32 = 10;
    pub(super) const TRACK_EVENT: u32 = 11;
    pub(super) const INTERNED_DATA: u32 = 12;
    pub(super) const SEQUENCE_FLAGS: u32 = 13;
    pub(super) const TRACK_DESCRIPTOR: u32 = 60;
}
mod event {
    pub(super) const CATEGORY_IIDS: u32 = 3;
    pub(super) const DEBUG_ANNOTATIONS: u32 = 4;
    pub(super) const TYPE: u32 = 9;
    pub(super) const NAME_IID: u32 = 10;
    pub(super) const TRACK_UUID: u32 = 11;
    pub(super) const DOUBLE_COUNTER_VALUE: u32 = 44;
    pub(super) const FLOW_IDS: u32 = 47;
}
mod annotation {
    pub(super) const NAME_IID: u32 = 1;
    pub(super) const BOOL: u32 = 2;
    pub(super) const UINT: u32 = 3;
    pub(super) const INT: u32 = 4;
    pub(super) const DOUBLE: u32 = 5;
    pub(super) const STRING: u32 = 6;
    pub(super) const STRING_IID: u32 = 17;
}
mod descriptor {
    pub(super) const UUID: u32 = 1;
    pub(super) const NAME: u32 = 2;
    pub(super) const PROCESS: u32 = 3;
    pub(super) const THREAD: u32 = 4;
    pub(super) const PARENT_UUID: u32 = 5;
    pub(super) const COUNTER: u32 = 8;
    // Of the process and thread descriptors within.
    pub(super) const PID: u32 = 1;
    pub(super) const TID: u32 = 2;
    pub(super) const THREAD_NAME: u32 = 5;
    pub(super) const PROCESS_NAME: u32 = 6;
}
mod interned {
    pub(super) const CATEGORIES: u32 = 1;
    pub(super) const EVENT_NAMES: u32 = 2;
    pub(super) const ANNOTATION_NAMES: u32 = 3;
    pub(super) const ANNOTATION_STRINGS: u32 = 29;
    // Of each entry within.
    pub(super) const IID: u32 = 1;
    pub(super) const TEXT: u32 = 2;
}

const STATE_CLEARED: u64 = 1;
const NEEDS_STATE: u64 = 2;

pub(super) fn export(profile: &Profile, path: &Path) -> Result<Export, Error> {
    let canvas = Perfetto::create(path)?;
    timeline::export(profile, canvas, path)
}

pub(super) fn is_export(head: &[u8]) -> bool {
    head.starts_with(&first_packet())
}

fn first_packet() -> Vec<u8> {
    let mut bytes = Vec::new();
    packet(&mut bytes, |out| {
        out.varint_field(packet::SEQUENCE_FLAGS, STATE_CLEARED);
    });
    bytes
}

#[derive(Clone, Copy)]
enum EventType {
    Begin = 1,
    End = 2,
    Instant = 3,
    Counter = 4,
}

#[derive(Debug)]
pub(super) struct Perfetto {
    out: Output,
    /// For each name, a bit for each table of interned data that has it, by field number.
    interned: Vec<u32>,
}

impl Perfetto {
    pub(super) fn create(path: &Path) -> Result<Self, Error> {
        let mut out = Output::create(path, is_export)?;
        out.buffer = first_packet();
        let interned = Vec::new();
        Ok(Self { out, interned })
    }

    #[inline]
    fn intern(&mut self, table: u32, name: Name, names: &Names) {
        let tables = self.interned.get(name.index());
        if tables.is_none_or(|tables| tables & 1 << table == 0) {
            self.define(table, name, names);
        }
    }

    #[cold]
    fn define(&mut self, table: u32, name: Name, names: &Names) {
        self.interned
            .resize(self.interned.len().max(name.index() + 1), 0);
        self.interned[name.index()] |= 1 << table;
        packet(&mut self.out.buffer, |out| {
            out.varint_field(packet::SEQUENCE_FLAGS, NEEDS_STATE);
            out.message(packet::INTERNED_DATA, |out| {
                out.message(table, |out| {
                    out.varint_field(interned::IID, iid(name));
                    out.text_field(interned::TEXT, names.text(name));
                });
            });
        });
    }

    /// The event that opens a slice, or is an instant.
    #[inline]
    fn opening(&mut self, kind: EventType, time: Timestamp, event: &TrackEvent<'_>, names: &Names) {
        self.intern(interned::EVENT_NAMES, event.name, names);
        if let Some(category) = event.category {
            self.intern(interned::CATEGORIES, category, names);
        }
        let out = &mut self.out.buffer;
        let open = out.fields(|out| {
            let open = open_event(out, kind, event.track, time, true);
            out.varint(event::NAME_IID, iid(event.name));
            if let Some(category) = event.category {
                out.varint(event::CATEGORY_IIDS, iid(category));
            }
            open
        });
        if !event.details.is_empty() {
            annotations(out, event.details);
        }
        for id in event.flow.ids() {
            out.fields(|out| out.fixed(event::FLOW_IDS, id));
        }
        close_event(out, open);
    }
}

impl Canvas for Perfetto {
    fn describe(&mut self, track: Track, track_kind: TrackKind, name: &str) {
        let describe = |out: &mut Vec<u8>| {
            out.varint_field(descriptor::UUID, track.id.into());
            match track_kind {
                TrackKind::Process => out.message(descriptor::PROCESS, |out| {
                    out.varint_field(descriptor::PID, track.pid.into());
                    out.text_field(descriptor::PROCESS_NAME, name);
                }),
                TrackKind::Thread => out.message(descriptor::THREAD, |out| {
                    out.varint_field(descriptor::PID, track.pid.into());
                    out.varint_field(descriptor::TID, track.tid.into());
                    if !name.is_empty() {
                        out.text_field(descriptor::THREAD_NAME, name);
                    }
                }),
                TrackKind::Lane { parent } | TrackKind::Series { parent } => {
                    out.varint_field(descriptor::PARENT_UUID, parent.id.into());
                    out.text_field(descriptor::NAME, name);
                }
            }
            if matches!(track_kind, TrackKind::Series { .. }) {
                out.message(descriptor::COUNTER, |_| {});
            }
        };
        packet(&mut self.out.buffer, |out| {
            out.message(packet::TRACK_DESCRIPTOR, describe)
        });
    }

    #[inline]
    fn draw(&mut self, event: &TrackEvent<'_>, names: &Names) {
        for (key, detail) in event.details {
            self.intern(interned::ANNOTATION_NAMES, *key, names);
            if let Detail::Name(name) = detail {
                self.intern(interned::ANNOTATION_STRINGS, *name, names);
            }
        }
        let (track, out) = (event.track, &mut self.out.buffer);
        match event.shape {
            Shape::Slice(start, end) => {
                self.opening(EventType::Begin, start, event, names);
                let out = &mut self.out.buffer;
                let open = out.fields(|out| open_event(out, EventType::End, track, end, false));
                close_event(out, open);
            }
            Shape::Begin(time) => self.opening(EventType::Begin, time, event, names),
            Shape::Instant(time) => self.opening(EventType::Instant, time, event, names),
            Shape::End(time) => {
                let open = out.fields(|out| open_event(out, EventType::End, track, time, true));
                annotations(out, event.details);
                close_event(out, open);
            }
            Shape::Point(time, value) => {
                let open =
                    out.fields(|out| open_event(out, EventType::Counter, track, time, false));
                out.fields(|out| out.fixed(event::DOUBLE_COUNTER_VALUE, value.to_bits()));
                close_event(out, open);
            }
        }
    }

    #[inline]
    fn drain(&mut self) -> Result<(), Error> {
        self.out.drain()
    }

    fn finish(self) -> Result<(), Error> {
        self.out.close()?.commit()
    }
}

/// Perfetto reserves the id 0.
fn iid(name: Name) -> u64 {
    name.index() as u64 + 1
}

#[inline(always)]
fn packet(out: &mut Vec<u8>, body: impl FnOnce(&mut Vec<u8>)) {
    out.message(trace::PACKET, |out| {
        out.varint_field(packet::SEQUENCE_ID, 1);
        body(out);
    });
}

/// Begins a packet, and the event in it.
#[inline(always)]
fn open_event(
    out: &mut Fields<'_>,
    kind: EventType,
    track: Track,
    time: Timestamp,
    uses_names: bool,
) -> [OpenMessage; 2] {
    let packet = out.open(trace::PACKET);
    out.varint(packet::SEQUENCE_ID, 1);
    out.varint(packet::TIMESTAMP, time.nanos());
    if uses_names {
        out.varint(packet::SEQUENCE_FLAGS, NEEDS_STATE);
    }
    let event = out.open(packet::TRACK_EVENT);
    out.varint(event::TYPE, kind as u64);
    out.varint(event::TRACK_UUID, track.id.into());
    [packet, event]
}

#[inline(always)]
fn close_event(out: &mut Vec<u8>, [packet, event]: [OpenMessage; 2]) {
    out.close(event);
    out.close(packet);
}

#[inline(never)]
fn annotations(out: &mut Vec<u8>, details: &[(Name, Detail)]) {
    for &(key, ref detail) in details {
        match *detail {
            Detail::Name(name) => number_annotation(out, key, annotation::STRING_IID, iid(name)),
            Detail::Size(size) => text_annotation(out, key, |out| write_size(out, size)),
            Detail::Value(Value::Unsigned(value)) => {
                number_annotation(out, key, annotation::UINT, value);
            }
            Detail::Value(ref value) => rare_annotation(out, key, value),
        }
    }
}

#[inline(never)]
fn rare_annotation(out: &mut Vec<u8>, key: Name, value: &Value) {
    match *value {
        Value::Bool(value) => number_annotation(out, key, annotation::BOOL, value.into()),
        Value::Signed(value) => number_annotation(out, key, annotation::INT, value.cast_unsigned()),
        Value::Float(value) => {
            let open = out.fields(|out| open_annotation(out, key));
            out.fields(|out| out.fixed(annotation::DOUBLE, value.to_bits()));
            out.close(open);
        }
        Value::Text(ref text) => text_annotation(out, key, |out| _ = out.raw(text)),
        ref other => text_annotation(out, key, |out| _ = out.raw(&other.to_string())),
    }
}

#[inline(always)]
fn open_annotation(out: &mut Fields<'_>, key: Name) -> OpenMessage {
    let open = out.open(event::DEBUG_ANNOTATIONS);
    out.varint(annotation::NAME_IID, iid(key));
    open
}

#[inline(always)]
fn number_annotation(out: &mut Vec<u8>, key: Name, field: u32, value: u64) {
    let open = out.fields(
        #[inline(always)]
        |out| {
            let open = open_annotation(out, key);
            out.varint(field, value);
            open
        },
    );
    out.close(open);
}

#[inline(always)]
fn text_annotation(out: &mut Vec<u8>, key: Name, write: impl FnOnce(&mut Vec<u8>)) {
    let (open, text) = out.fields(|out| (open_annotation(out, key), out.open(annotation::STRING)));
    write(out);
    out.close(text);
    out.close(open);
}

#[inline(always)]
fn write_size(out: &mut Vec<u8>, size: [u64; 3]) {
    match size {
        // Most launches have one dimension.
        [x, 1, 1] => out.integer(x).raw("x1x1"),
        [x, y, z] => out.integer(x).raw("x").integer(y).raw("x").integer(z),
    };
}
