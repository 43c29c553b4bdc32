//! Decodes per-thread records.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use super::stack::Stack;
use super::{Role, Track};
use crate::capture::decoder::{Decoded, Decoder};
use crate::capture::wire::{Coded, Cursor, Malformed};
use crate::model::{Argument, Event, Mark, Message, Outcome, Plot, RegionId, Thread, Timestamp};
use crate::{Error, Sink};

impl Decoder<'_> {
    #[inline(always)]
    pub(crate) fn begin(&mut self, site: u64, step: u64) -> Decoded {
        let stack = self.threads.current.as_mut().ok_or(Malformed)?;
        let site = self.tables.sites.get(site)?;
        stack.serial = stack.serial.wrapping_add(1);
        let id = RegionId {
            thread: stack.thread.number,
            serial: stack.serial,
        };
        let (start, arguments) = (stack.advance(step), &mut self.threads.arguments);
        stack.begin((site, id, start), arguments, self.catalog, self.sink)
    }

    #[inline(always)]
    pub(crate) fn end(&mut self, step: u64) -> Decoded {
        let stack = self.threads.current()?;
        let time = stack.advance(step);
        stack.end(time, self.sink)
    }

    pub(crate) fn switch(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let stack = self.threads.select(self.tables.threads.required(fields)?);
        (stack.time, stack.serial) = (fields.time()?, fields.number()?);
        Ok(())
    }

    pub(crate) fn serial(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        self.threads.current()?.serial = fields.number()?;
        Ok(())
    }

    pub(crate) fn next_arguments(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        self.threads.arguments = self.arguments(fields)?;
        Ok(())
    }

    pub(crate) fn enter(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let stack = self.threads.current()?;
        let site = self.tables.sites.get(fields.number()?)?;
        let (step, id) = (fields.number()?, fields.region_id()?);
        let start = stack.advance(step);
        stack.enter((site, id, start), self.catalog, self.sink)
    }

    pub(crate) fn barrier(&mut self, _: &mut Cursor<'_>) -> Decoded {
        self.threads.current()?.barrier()
    }

    pub(crate) fn remove(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let (frames_inside, outcome) = (fields.narrow()?, self.outcome(fields)?);
        let stack = self.threads.current()?;
        stack.advance(fields.number()?);
        stack.remove(frames_inside, outcome, self.catalog, self.sink)
    }

    pub(crate) fn mark(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let arguments = mem::take(&mut self.threads.arguments);
        let stack = self.threads.current()?;
        let mark = Mark {
            site: self.tables.sites.required(fields)?,
            time: stack.advance(fields.number()?),
            thread: Arc::clone(&stack.thread),
            region: stack.attribution(),
            arguments,
        };
        Ok(self.sink.event(Event::Mark(&mark))?)
    }

    pub(crate) fn plot(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let stack = self.threads.current()?;
        let plot = Plot {
            site: self.tables.sites.required(fields)?,
            time: stack.advance(fields.number()?),
            thread: Arc::clone(&stack.thread),
            value: fields.float()?,
        };
        Ok(self.sink.event(Event::Plot(&plot))?)
    }

    /// Keeps the frames that the segment repeats, abandons the rest, and opens any new ones.
    pub(crate) fn restate_stack(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let thread = self.tables.threads.required(fields)?;
        self.threads.select(thread).is_unconfirmed = false;
        let depth: usize = fields.narrow()?;
        (0..depth).try_for_each(|index| self.restate_frame(index, fields))?;
        let stack = self.threads.current()?;
        Ok(stack.unwind(depth, Outcome::Abandoned, stack.time, self.sink)?)
    }

    fn restate_frame(&mut self, index: usize, fields: &mut Cursor<'_>) -> Decoded {
        let role = Role::from_code(fields.number()?).ok_or(Malformed)?;
        let (site, id, start) = (fields.number()?, fields.region_id()?, fields.time()?);
        let mut arguments = self.arguments(fields)?;
        let stack = self.threads.current()?;
        let identity = (role != Role::Barrier).then_some((id, start));
        if stack.open().get(index).map(|frame| frame.identity()) == Some(identity) {
            return Ok(());
        }
        stack.unwind(index, Outcome::Abandoned, stack.time, self.sink)?;
        if role == Role::Barrier {
            return stack.barrier();
        }
        let frame = (self.tables.sites.get(site)?, id, start);
        match role {
            Role::Region => stack.begin(frame, &mut arguments, self.catalog, self.sink),
            _ => stack.enter(frame, self.catalog, self.sink),
        }
    }

    pub(crate) fn end_restating(&mut self, _: &mut Cursor<'_>) -> Decoded {
        let others = &mut self.threads.others;
        for stack in others.values_mut().filter(|stack| stack.is_unconfirmed) {
            stack.unwind(0, Outcome::Abandoned, stack.time, self.sink)?;
        }
        others.retain(|_, stack| !stack.open().is_empty());
        Ok(())
    }

    pub(crate) fn outcome(&mut self, fields: &mut Cursor<'_>) -> Result<Outcome, Malformed> {
        let outcome = self.unknown.decode(fields.number()?);
        Ok(outcome.unwrap_or(Outcome::Abandoned))
    }
}

/// The reader's stack for each thread.
#[derive(Debug, Default)]
pub(crate) struct Threads {
    /// The thread that thread records currently apply to.
    current: Option<Stack>,
    /// The other threads that have frames open, by number.
    others: BTreeMap<u32, Stack>,
    /// For the next region or mark.
    arguments: Vec<Argument>,
    latest: Timestamp,
}

impl Threads {
    /// The latest time on any thread's clock.
    pub(crate) fn latest(&self) -> Timestamp {
        let current = self.current.as_ref();
        current.map_or(self.latest, |stack| stack.time.max(self.latest))
    }

    pub(crate) fn start_segment(&mut self) {
        self.park_current();
        self.arguments.clear();
        self.others
            .values_mut()
            .for_each(|stack| stack.is_unconfirmed = true);
    }

    #[inline(always)]
    pub(crate) fn add_message(&mut self, message: Message) -> Result<(), Malformed> {
        self.current()?.add_message(message);
        Ok(())
    }

    /// Converts the stacks for a writer that resumes the capture.
    pub(crate) fn into_tracks(mut self) -> BTreeMap<u32, Track> {
        self.park_current();
        let stacks = self.others.into_iter();
        stacks
            .map(|(number, it)| (number, Track::of(&it)))
            .collect()
    }

    /// Ends every open frame: as open at `end`, or as abandoned if `end` is unknown.
    pub(crate) fn conclude(
        mut self,
        end: Option<Timestamp>,
        sink: &mut dyn Sink,
    ) -> Result<(), Error> {
        self.park_current();
        self.others.values_mut().try_for_each(|stack| match end {
            Some(end) => stack.unwind(0, Outcome::Open, end, sink),
            None => stack.unwind(0, Outcome::Abandoned, stack.time, sink),
        })
    }

    #[inline]
    fn current(&mut self) -> Result<&mut Stack, Malformed> {
        self.current.as_mut().ok_or(Malformed)
    }

    fn select(&mut self, thread: Arc<Thread>) -> &mut Stack {
        self.park_current();
        let known = self.others.remove(&thread.number);
        self.current
            .insert(known.unwrap_or_else(|| Stack::new(thread)))
    }

    fn park_current(&mut self) {
        self.latest = self.latest();
        if let Some(stack) = self.current.take().filter(|stack| !stack.open().is_empty()) {
            self.others.insert(stack.thread.number, stack);
        }
    }
}
