//! Turns one process's records, given in any order, into events.
//!
//! Host events are sorted by time, which nests the ranges and puts each call in one. GPU work is
//! then joined to a range or a call by correlation id, never by its own time.

mod definitions;
mod gaps;
mod host_events;
mod readings;
mod work;

use std::mem;
use std::sync::Arc;

use rocprof_core::model::{Conclusion, Ending, Event, Process, Timestamp};
use rocprof_core::{Error, text};
use serde::{Deserialize, Serialize};

use self::definitions::PathId;
pub(super) use self::definitions::{Definitions, Resolver};
use super::Target;
use super::records::{HostEvent, HostEventKind, Name, RawArgument, RawSample, Span, Work};
use crate::amd::extras::{Extras, ProcessExtras, TracingExtras, Unended};
use crate::progress::Meter;
use crate::sorter::Sorter;

const MAX_NOTICES: usize = 100;

#[derive(Debug, Default)]
pub(super) struct Assembler {
    pub(super) process: Process,
    pub(super) definitions: Definitions,
    pub(super) end: u64,
    pub(super) ending: Ending,
    pub(super) tracing: TracingExtras,
    notices: Vec<String>,
    earliest: Option<u64>,
    events: Sorter<HostEvent>,
    work: Sorter<Work>,
    samples: Sorter<RawSample>,
    counter_values: Sorter<(Name, f64)>,
}

/// A range or a call that work may refer to.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Cause {
    tid: u32,
    /// The time of a call. For a range it is 0, as the launch time is unknown.
    time: u64,
    region: Option<RegionNumber>,
}

/// A serialisable [`Attribution`](rocprof_core::model::Attribution).
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct RegionNumber {
    thread: u32,
    serial: u64,
    path: PathId,
}

impl Assembler {
    pub(super) fn add_host_event(
        &mut self,
        mut span: Span,
        name: Name,
        kind: HostEventKind,
        arguments: Vec<RawArgument>,
        extras: Option<Extras>,
    ) -> Result<(), Error> {
        let mut extras = extras.unwrap_or_default();
        let is_range = matches!(kind, HostEventKind::Range | HostEventKind::FreeRange);
        if is_range && (span.start == 0 || span.end < span.start) {
            // It has at most one time, so nothing is known to be inside it.
            span.start = span.start.max(span.end);
            extras.unended = Some(Unended::Abandoned);
        }
        self.include_span(&mut span);
        // Of two ranges that start together, the longer is the outer, or else the older.
        let key = [span.tid.into(), span.start, !span.end, span.correlation];
        self.events.push(
            key,
            &HostEvent {
                span,
                name,
                kind,
                arguments,
                extras,
            },
        )
    }

    pub(super) fn add_work(&mut self, mut work: Work) -> Result<(), Error> {
        self.include_span(&mut work.span);
        self.work.push([work::cause_id(&work), 0, 0, 0], &work)
    }

    pub(super) fn add_counter_value(
        &mut self,
        dispatch: u64,
        counter: Name,
        value: f64,
    ) -> Result<(), Error> {
        self.counter_values
            .push([dispatch, 0, 0, 0], &(counter, value))
    }

    pub(super) fn add_sample(&mut self, sample: &RawSample) -> Result<(), Error> {
        let mut span = Span::default();
        (span.start, span.end) = (sample.time, sample.time);
        self.include_span(&mut span);
        self.samples.push([sample.time, 0, 0, 0], sample)
    }

    pub(super) fn notice(&mut self, notice: impl Into<String>) {
        let notice = notice.into();
        if self.notices.len() < MAX_NOTICES && !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }

    /// Notes that the file has `count` records that are not imported.
    pub(super) fn note_skipped(&mut self, what: &str, count: u64) {
        if count > 0 {
            self.notice(format!("not imported: {what}: {}", text::count(count)));
        }
    }

    /// Restores the process's details from one of our own exports.
    pub(super) fn restore(&mut self, extras: ProcessExtras) {
        self.process.command = extras.command;
        self.process.rank = extras.rank;
        self.process.gpu_backend = extras.gpu_backend;
        self.process.start_unix_nanos = extras.start_unix_nanos;
        self.definitions.thread_names.extend(extras.threads);
        self.definitions.stream_names.extend(extras.streams);
        self.notices.extend(extras.notes);
        self.tracing = extras.tracing.unwrap_or_default();
    }

    /// Emits the profile's events, and advances the progress by `work` meanwhile.
    pub(super) fn finish(mut self, target: &mut Target<'_>, work: f64) -> Result<(), Error> {
        let values = mem::take(&mut self.counter_values);
        let (pieces, unclaimed) = readings::attach(mem::take(&mut self.work), values)?;
        self.work = pieces;
        self.note_skipped("counter values of unknown dispatches", unclaimed);
        if self.process.start == Timestamp::default() {
            self.process.start = Timestamp::from_nanos(self.earliest.unwrap_or(0));
        }
        self.process.command = target.catalog.command(self.process.command);
        let process = Arc::new(self.process);
        let mut meter = Meter::new(target.progress, work, self.events.len() + self.work.len());
        let mut resolver = Resolver::new(self.definitions, &process, target.catalog, target.sink)?;
        self.tracing.replay(resolver.sink)?;

        let has_work = self.work.len() > 0;
        let causes = host_events::replay(self.events, has_work, &mut resolver, &mut meter)?;
        let has_ranges = resolver.has_paths();
        let (joined, any_linked) = work::join(self.work, causes, &mut resolver)?;
        work::replay(joined, &mut resolver, &mut meter)?;
        work::replay_samples(self.samples, &mut resolver)?;
        if has_work && has_ranges && !any_linked {
            self.notices.push(UNLINKED.into());
        }
        let mut conclusion = Conclusion::default();
        (conclusion.process, conclusion.end) = (process, Timestamp::from_nanos(self.end));
        (conclusion.ending, conclusion.notices) = (self.ending, self.notices);
        conclusion.overhead = self.tracing.overhead();
        target.sink.event(Event::Conclusion(&conclusion))
    }

    /// Extends the profile over `span`. If that lacks either time, it is left with no length.
    fn include_span(&mut self, span: &mut Span) {
        span.end = span.end.max(span.start);
        self.end = self.end.max(span.end);
        if span.start == 0 {
            span.end = 0;
        } else {
            self.earliest = Some(self.earliest.map_or(span.start, |t| t.min(span.start)));
        }
    }
}

const UNLINKED: &str = "nothing in the file links GPU work to its ranges: if some was launched in \
                        them, record with rocprofv3's --hip-trace or --kernel-rename";
