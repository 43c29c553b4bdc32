//! Decodes what threads do.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::Stop;
use super::profile::Shared;
use super::stack::Stack;
use crate::capture::record::{Coded, Role};
use crate::capture::wire::{Cursor, Malformed};
use crate::model::{
    Argument, Attribution, Event, Mark, Outcome, Plot, Region, RegionId, Thread, Timestamp,
};
use crate::{Error, Sink};

type Decoded = Result<(), Stop>;

#[derive(Debug, Default)]
pub(super) struct Threads {
    /// The thread that thread records now apply to.
    current: Option<Stack>,
    /// The other threads that have frames open, by number.
    others: BTreeMap<u32, Stack>,
    /// For the next region or mark.
    arguments: Vec<Argument>,
    tasks: BTreeMap<RegionId, Task>,
    latest: Timestamp,
}

#[derive(Debug)]
struct Task {
    region: Region,
    /// It may have ended in a gap.
    is_in_doubt: bool,
}

impl Threads {
    pub(super) fn latest(&self) -> Timestamp {
        self.latest.max(
            self.current
                .as_ref()
                .map(|stack| stack.time)
                .unwrap_or_default(),
        )
    }

    pub(super) fn start_segment(&mut self) {
        self.set_current_aside();
        self.arguments.clear();
        self.others
            .values_mut()
            .for_each(|stack| stack.is_unconfirmed = true);
    }

    pub(super) fn resume_after_gap(&mut self) {
        self.tasks
            .values_mut()
            .for_each(|task| task.is_in_doubt = true);
    }

    /// Keeps the frames that the segment confirms, abandons the rest, and opens any new to it.
    pub(super) fn restate(&mut self, fields: &mut Cursor<'_>, shared: &mut Shared<'_>) -> Decoded {
        let stack = self.select(shared.tables.threads.required(fields)?);
        stack.is_unconfirmed = false;
        let depth: usize = fields.narrow()?;
        for index in 0..depth {
            let role = Role::from_code(fields.number()?).ok_or(Malformed)?;
            let (site, id, start) = (fields.number()?, region_id(fields)?, fields.time()?);
            let mut arguments = shared.tables.arguments(fields)?;
            let identity = (role != Role::Barrier).then_some((id, start));
            if stack
                .frames
                .get(index)
                .is_some_and(|frame| frame.identity() == identity)
            {
                continue;
            }
            stack.unwind(index, Outcome::Abandoned, stack.time, shared.sink)?;
            if role == Role::Barrier {
                stack.barrier()?;
                continue;
            }
            let path = shared
                .tables
                .sites
                .get(site)?
                .path_under(stack.path(), shared.catalog);
            if role == Role::Region {
                stack.begin(Attribution { id, path }, start, &mut arguments, shared)?;
            } else {
                stack.enter(Attribution { id, path }, start, shared.sink)?;
            }
        }
        Ok(stack.unwind(depth, Outcome::Abandoned, stack.time, shared.sink)?)
    }

    pub(super) fn end_restating(&mut self, shared: &mut Shared<'_>) -> Decoded {
        for stack in self
            .others
            .values_mut()
            .filter(|stack| stack.is_unconfirmed)
        {
            stack.unwind(0, Outcome::Abandoned, stack.time, shared.sink)?;
        }
        self.others.retain(|_, stack| !stack.frames.is_empty());
        Ok(())
    }

    pub(super) fn switch(&mut self, fields: &mut Cursor<'_>, shared: &mut Shared<'_>) -> Decoded {
        let stack = self.select(shared.tables.threads.required(fields)?);
        (stack.time, stack.serial) = (fields.time()?, fields.number()?);
        Ok(())
    }

    pub(super) fn serial(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        self.current()?.serial = fields.number()?;
        Ok(())
    }

    pub(super) fn arguments(
        &mut self,
        fields: &mut Cursor<'_>,
        shared: &mut Shared<'_>,
    ) -> Decoded {
        self.arguments = shared.tables.arguments(fields)?;
        Ok(())
    }

    #[inline]
    pub(super) fn begin(&mut self, site: u64, step: u64, shared: &mut Shared<'_>) -> Decoded {
        let stack = self.current.as_mut().ok_or(Malformed)?;
        let path = shared
            .tables
            .sites
            .get(site)?
            .path_under(stack.path(), shared.catalog);
        stack.serial = stack.serial.wrapping_add(1);
        let id = RegionId {
            thread: stack.thread.number,
            serial: stack.serial,
        };
        let start = stack.advance(step);
        stack.begin(Attribution { id, path }, start, &mut self.arguments, shared)
    }

    #[inline]
    pub(super) fn end(&mut self, step: u64, shared: &mut Shared<'_>) -> Decoded {
        let stack = self.current()?;
        let time = stack.advance(step);
        stack.end(time, shared.sink)
    }

    pub(super) fn enter(&mut self, fields: &mut Cursor<'_>, shared: &mut Shared<'_>) -> Decoded {
        let stack = self.current()?;
        let site = shared.tables.sites.get(fields.number()?)?;
        let path = site.path_under(stack.path(), shared.catalog);
        let start = stack.advance(fields.number()?);
        stack.enter(
            Attribution {
                id: region_id(fields)?,
                path,
            },
            start,
            shared.sink,
        )
    }

    pub(super) fn barrier(&mut self) -> Decoded {
        self.current()?.barrier()
    }

    pub(super) fn remove(&mut self, fields: &mut Cursor<'_>, shared: &mut Shared<'_>) -> Decoded {
        let stack = self.current()?;
        let (frames_inside, outcome) = (fields.narrow()?, outcome(fields)?);
        stack.advance(fields.number()?);
        stack.remove(frames_inside, outcome, shared.catalog, shared.sink)
    }

    pub(super) fn mark(&mut self, fields: &mut Cursor<'_>, shared: &mut Shared<'_>) -> Decoded {
        let arguments = mem::take(&mut self.arguments);
        let stack = self.current()?;
        let mark = Mark {
            site: shared.tables.sites.get(fields.number()?)?.site.clone(),
            time: stack.advance(fields.number()?),
            thread: Arc::clone(&stack.thread),
            region: stack.attribution(),
            arguments,
        };
        Ok(shared.sink.event(Event::Mark(&mark))?)
    }

    pub(super) fn plot(&mut self, fields: &mut Cursor<'_>, shared: &mut Shared<'_>) -> Decoded {
        let stack = self.current()?;
        let plot = Plot {
            site: shared.tables.sites.get(fields.number()?)?.site.clone(),
            time: stack.advance(fields.number()?),
            thread: Arc::clone(&stack.thread),
            value: fields.float()?,
        };
        Ok(shared.sink.event(Event::Plot(&plot))?)
    }

    pub(super) fn begin_task(
        &mut self,
        fields: &mut Cursor<'_>,
        shared: &mut Shared<'_>,
    ) -> Decoded {
        let thread = shared.tables.threads.required(fields)?;
        let id = RegionId {
            thread: thread.number,
            serial: fields.number()?,
        };
        let (path, start) = (shared.tables.paths.required(fields)?, fields.time()?);
        let region = Region {
            id,
            parent: fields.flag()?.then(|| region_id(fields)).transpose()?,
            path,
            thread,
            start,
            end: start,
            outcome: Outcome::Open,
            busy: Some(Duration::ZERO),
            arguments: shared.tables.arguments(fields)?,
        };
        match self.tasks.entry(id) {
            Entry::Occupied(mut restated) => restated.get_mut().is_in_doubt = false,
            Entry::Vacant(new) => {
                shared.sink.event(Event::Begin(&region))?;
                new.insert(Task {
                    region,
                    is_in_doubt: false,
                });
            }
        }
        self.latest = self.latest.max(start);
        Ok(())
    }

    pub(super) fn end_task(&mut self, fields: &mut Cursor<'_>, shared: &mut Shared<'_>) -> Decoded {
        let id = region_id(fields)?;
        let (duration, busy, outcome) = (fields.number()?, fields.number()?, outcome(fields)?);
        let Task { mut region, .. } = self.tasks.remove(&id).ok_or(Malformed)?;
        region.end = Timestamp::from_nanos(region.start.nanos().saturating_add(duration));
        (region.busy, region.outcome) = (Some(Duration::from_nanos(busy)), outcome);
        self.latest = self.latest.max(region.end);
        Ok(shared.sink.event(Event::End(&region))?)
    }

    /// Ends all that is open: as open at `end`, or as abandoned if the end was not read.
    pub(super) fn conclude(
        &mut self,
        end: Option<Timestamp>,
        sink: &mut dyn Sink,
    ) -> Result<(), Error> {
        let ending = |end: Option<Timestamp>, last_seen| match end {
            Some(end) => (Outcome::Open, end),
            None => (Outcome::Abandoned, last_seen),
        };
        self.set_current_aside();
        for stack in self.others.values_mut() {
            let (outcome, time) = ending(end, stack.time);
            stack.unwind(0, outcome, time, sink)?;
        }
        for Task {
            region,
            is_in_doubt,
        } in self.tasks.values_mut()
        {
            (region.outcome, region.end) = ending(end.filter(|_| !*is_in_doubt), region.start);
            sink.event(Event::End(region))?;
        }
        Ok(())
    }

    #[inline]
    fn current(&mut self) -> Result<&mut Stack, Malformed> {
        self.current.as_mut().ok_or(Malformed)
    }

    fn select(&mut self, thread: Arc<Thread>) -> &mut Stack {
        self.set_current_aside();
        let known = self.others.remove(&thread.number);
        self.current
            .insert(known.unwrap_or_else(|| Stack::new(thread)))
    }

    fn set_current_aside(&mut self) {
        self.latest = self.latest();
        if let Some(stack) = self.current.take().filter(|stack| !stack.frames.is_empty()) {
            self.others.insert(stack.thread.number, stack);
        }
    }
}

fn region_id(fields: &mut Cursor<'_>) -> Result<RegionId, Malformed> {
    Ok(RegionId {
        thread: fields.narrow()?,
        serial: fields.number()?,
    })
}

fn outcome(fields: &mut Cursor<'_>) -> Result<Outcome, Malformed> {
    Ok(Outcome::from_code(fields.number()?).unwrap_or(Outcome::Abandoned))
}
