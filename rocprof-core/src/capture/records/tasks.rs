//! Tasks: regions that are not on any thread's stack.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use super::Kind;
use crate::capture::decoder::{Decoded, Decoder};
use crate::capture::encoder::Encoder;
use crate::capture::wire::{Coded, Cursor, Malformed, Put};
use crate::capture::{SiteHandle, ThreadWriter, Writer};
use crate::model::{Argument, Event, Outcome, Region, RegionId, RegionPath, Thread, Timestamp};
use crate::{Error, Sink};

/// A task that the writer must restate in each segment.
#[derive(Debug)]
pub(crate) struct OpenTask {
    pub(crate) site: SiteHandle,
    pub(crate) start: Timestamp,
    serial: u64,
    thread: Arc<Thread>,
    parent: Option<RegionId>,
    path: Arc<RegionPath>,
    arguments: Vec<Argument>,
    /// The last segment that it was written to.
    segment: u64,
}

impl OpenTask {
    fn of(site: SiteHandle, task: &Region) -> Self {
        Self {
            site,
            start: task.start,
            serial: task.id.serial,
            thread: Arc::clone(&task.thread),
            parent: task.parent,
            path: Arc::clone(&task.path),
            arguments: task.arguments.clone(),
            segment: 0,
        }
    }

    /// Writes its begin record, unless this segment has it.
    pub(crate) fn state(&mut self, encoder: &mut Encoder) {
        if std::mem::replace(&mut self.segment, encoder.segment) == encoder.segment {
            return;
        }
        let thread = encoder.thread_id(&self.thread);
        let path = encoder.path_id(Some(&self.path));
        let arguments = encoder.arguments(&self.arguments);
        encoder.record(Kind::TaskBegin, |out| {
            out.number(thread);
            out.number(self.serial);
            out.number(path);
            out.number(self.start.nanos());
            out.number(self.parent.is_some());
            if let Some(parent) = self.parent {
                out.region_id(parent);
            }
            arguments.write(out);
        });
    }
}

impl ThreadWriter<'_> {
    /// Opens a task inside the current region. [`end_task`](Writer::end_task) ends it.
    pub fn begin_task(
        &mut self,
        site: &SiteHandle,
        serial: u64,
        time: Timestamp,
        arguments: &[Argument],
    ) {
        let (parent, parent_path) = self.region().map(|region| (region.id, region.path)).unzip();
        self.open_task(OpenTask {
            site: site.clone(),
            start: time,
            serial,
            thread: Arc::clone(self.thread()),
            parent,
            path: Arc::new(RegionPath::new(parent_path, Arc::clone(site.site()))),
            arguments: arguments.to_vec(),
            segment: 0,
        });
    }

    /// Opens a task from another capture, keeping its path and parent.
    pub fn copy_task(&mut self, site: &SiteHandle, task: &Region) {
        let thread = Arc::clone(self.thread());
        self.open_task(OpenTask {
            thread,
            ..OpenTask::of(site.clone(), task)
        });
    }

    fn open_task(&mut self, mut task: OpenTask) {
        task.state(self.encoder);
        self.encoder.events += 1;
        let (thread, serial) = (task.thread.number, task.serial);
        self.tasks.insert(RegionId { thread, serial }, task);
    }
}

impl Writer {
    /// Ends a task, and returns its start. `None` if it is not open.
    pub fn end_task(
        &mut self,
        id: RegionId,
        time: Timestamp,
        busy: Duration,
        outcome: Outcome,
    ) -> Option<Timestamp> {
        let mut task = self.tasks.remove(&id)?;
        task.state(&mut self.encoder);
        self.encoder.record(Kind::TaskEnd, |out| {
            out.region_id(id);
            out.number(time.nanos_since(task.start));
            out.number(crate::model::saturating_nanos(busy));
            out.number(outcome.code());
        });
        Some(task.start)
    }
}

impl Decoder<'_> {
    pub(super) fn begin_task(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let thread = self.tables.threads.required(fields)?;
        let id = RegionId {
            thread: thread.number,
            serial: fields.number()?,
        };
        let (path, start) = (self.tables.paths.required(fields)?, fields.time()?);
        let region = Region {
            messages: Vec::new(),
            id,
            parent: fields.flag()?.then(|| fields.region_id()).transpose()?,
            path,
            thread,
            start,
            end: start,
            outcome: Outcome::Open,
            busy: Some(Duration::ZERO),
            arguments: self.arguments(fields)?,
        };
        self.extend_to(start);
        match self.tasks.0.entry(id) {
            Entry::Occupied(mut restated) => restated.get_mut().may_have_ended = false,
            Entry::Vacant(new) => {
                self.sink.event(Event::Begin(&region))?;
                let may_have_ended = false;
                new.insert(Task {
                    region,
                    may_have_ended,
                });
            }
        }
        Ok(())
    }

    pub(super) fn end_task(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let (id, duration, busy) = (fields.region_id()?, fields.number()?, fields.number()?);
        let outcome = self.outcome(fields)?;
        let Task { mut region, .. } = self.tasks.0.remove(&id).ok_or(Malformed)?;
        region.end = region.start.saturating_add_nanos(duration);
        (region.busy, region.outcome) = (Some(Duration::from_nanos(busy)), outcome);
        self.extend_to(region.end);
        Ok(self.sink.event(Event::End(&region))?)
    }
}

/// The reader's open tasks.
#[derive(Debug, Default)]
pub(crate) struct Tasks(BTreeMap<RegionId, Task>);

#[derive(Debug)]
struct Task {
    region: Region,
    /// Set after a gap, until a segment restates the task.
    may_have_ended: bool,
}

impl Tasks {
    pub(crate) fn resume_after_gap(&mut self) {
        self.0
            .values_mut()
            .for_each(|task| task.may_have_ended = true);
    }

    /// Converts the tasks for a writer that resumes the capture.
    pub(crate) fn into_open(self) -> BTreeMap<RegionId, OpenTask> {
        let open = |(id, Task { region, .. }): (RegionId, Task)| {
            let site = SiteHandle::new(Arc::clone(&region.path.site), 0);
            (id, OpenTask::of(site, &region))
        };
        self.0.into_iter().map(open).collect()
    }

    /// Ends every task: as open at `end`, or as abandoned if `end` is unknown.
    pub(crate) fn conclude(self, end: Option<Timestamp>, sink: &mut dyn Sink) -> Result<(), Error> {
        for mut task in self.0.into_values() {
            match end.filter(|_| !task.may_have_ended) {
                Some(end) => task.region.end = end,
                None => task.region.outcome = Outcome::Abandoned,
            }
            sink.event(Event::End(&task.region))?;
        }
        Ok(())
    }
}
