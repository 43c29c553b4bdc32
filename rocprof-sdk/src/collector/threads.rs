//! Translates one thread's buffer into the capture.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use rocprof_profile::capture::{SiteHandle, ThreadWriter, Writer};
use rocprof_profile::model::{
    Argument, Loss, Losses, Outcome, Process, RegionId, Thread, Timestamp,
};

use super::pass::Resolver;
use crate::buffer::{Entry, Reader};
use crate::limits::MAX_OPEN_TASKS;
use crate::marker::Name;
use crate::recorder::{LossCounters, NewThread, Record};

#[derive(Debug)]
pub(super) struct TaskEnd {
    pub(super) id: RegionId,
    pub(super) time: Timestamp,
    pub(super) busy: Duration,
}

#[derive(Debug)]
pub(super) struct ThreadLog {
    thread: Arc<Thread>,
    buffer: Option<Reader>,
    losses: Arc<LossCounters>,
    /// Read ahead of the record that they belong to.
    arguments: Vec<Argument>,
    has_ended: bool,
    has_given_name: bool,
}

impl ThreadLog {
    pub(super) fn new(new: NewThread, process: &Arc<Process>, writer: &mut Writer) -> Self {
        let thread = Arc::new(Thread::new(
            Arc::clone(process),
            new.number,
            new.tid,
            &new.name,
        ));
        writer.add_thread(Arc::clone(&thread));
        if new.buffer.is_none() {
            writer.notice("there was no memory for a thread's buffer, so its markers are dropped");
        }
        Self {
            thread,
            buffer: new.buffer,
            losses: new.losses,
            arguments: Vec::new(),
            has_ended: false,
            has_given_name: false,
        }
    }

    pub(super) fn number(&self) -> u32 {
        self.thread.number
    }

    /// Takes in what the thread has written, and returns how full its buffer is.
    pub(super) fn look(&mut self) -> f64 {
        let Some(buffer) = &mut self.buffer else {
            return 0.0;
        };
        self.has_ended = !buffer.look();
        buffer.fullness()
    }

    /// Translates what `look` took in. It breaks off when the segment is full.
    pub(super) fn drain(
        &mut self,
        writer: &mut Writer,
        resolver: &mut Resolver,
    ) -> ControlFlow<()> {
        let buffer = self
            .buffer
            .as_mut()
            .filter(|buffer| buffer.fullness() > 0.0);
        let Some((buffer, out)) =
            buffer.and_then(|buffer| Some((buffer, writer.thread(self.thread.number)?)))
        else {
            return ControlFlow::Continue(());
        };
        let mut translator = Translator {
            out,
            resolver,
            arguments: &mut self.arguments,
        };
        buffer.read(|entry| {
            translator.entry(entry);
            if translator.out.is_full() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })
    }

    /// Once the thread has ended, hands over its losses and returns false.
    pub(super) fn retire(&self, writer: &mut Writer, losses: &mut Losses) -> bool {
        if self.has_ended {
            self.add_losses_to(losses);
            writer.remove_thread(self.number());
        }
        !self.has_ended
    }

    pub(super) fn add_losses_to(&self, total: &mut Losses) {
        self.losses.add_to(total);
    }

    pub(super) fn thread(&self) -> &Arc<Thread> {
        &self.thread
    }

    pub(super) fn give_name(&mut self, name: &str, writer: &mut Writer) {
        self.has_given_name = false;
        self.rename(name, writer);
        self.has_given_name = true;
    }

    pub(super) fn rename(&mut self, name: &str, writer: &mut Writer) {
        if self.has_given_name {
            return;
        }
        let Thread {
            process,
            number,
            tid,
            ..
        } = &*self.thread;
        self.thread = Arc::new(Thread::new(Arc::clone(process), *number, *tid, name));
        writer.add_thread(Arc::clone(&self.thread));
    }

    /// Picks up a name that a living thread was given after its first event.
    pub(super) fn refresh_name(&mut self, writer: &mut Writer) {
        let Ok(name) = std::fs::read_to_string(format!("/proc/self/task/{}/comm", self.thread.tid))
        else {
            return;
        };
        let name = name.trim_end_matches('\n');
        if !self.thread.name.get().starts_with(name) {
            self.rename(name, writer);
        }
    }
}

struct Translator<'a> {
    out: ThreadWriter<'a>,
    resolver: &'a mut Resolver,
    arguments: &'a mut Vec<Argument>,
}

impl Translator<'_> {
    #[inline(always)]
    fn entry(&mut self, entry: Entry<'_>) {
        let Resolver {
            calibration,
            sites,
            statistics,
            ..
        } = &mut *self.resolver;
        match entry {
            Entry::Begin(site, ticks) => {
                let site = sites.of_site(site, statistics);
                begin_next(&mut self.out, site, calibration.time(ticks), self.arguments);
            }
            Entry::BeginNamed(name, ticks) => {
                let site = sites.of_name(Name::Text(name), statistics);
                begin_next(
                    &mut self.out,
                    &site,
                    calibration.time(ticks),
                    self.arguments,
                );
            }
            Entry::End(ticks) => {
                let time = calibration.time(ticks);
                let ended = self.out.end(time);
                self.count(ended, time);
            }
            Entry::Remove {
                frames_inside,
                is_abandoned,
                ticks,
            } => {
                let time = calibration.time(ticks);
                let outcome = if is_abandoned {
                    Outcome::Abandoned
                } else {
                    Outcome::Finished
                };
                let ended = self.out.remove(frames_inside, outcome, time);
                self.count(ended.filter(|_| !is_abandoned), time);
            }
            Entry::Argument(argument) => self.arguments.push(sites.argument(argument)),
            Entry::Record(record, text) => {
                self.record(record, text);
                self.arguments.clear();
            }
        }
    }

    #[inline(always)]
    fn count(&mut self, ended: Option<(RegionId, SiteHandle, Timestamp)>, time: Timestamp) {
        if let Some((id, site, start)) = ended {
            self.resolver
                .statistics
                .add_region(id, &site, time.nanos_since(start));
        }
    }

    #[inline(never)]
    fn record(&mut self, record: Record, text: &str) {
        let Self {
            out,
            arguments,
            resolver,
        } = self;
        let Resolver {
            calibration,
            sites,
            statistics,
            work,
            task_ends,
            losses,
            open_tasks,
            ..
        } = &mut **resolver;
        let mut handle = |site| sites.of_name(Name::join(site, text), statistics);
        match record {
            Record::Begin {
                site,
                serial,
                ticks,
            } => {
                out.begin(&handle(site), serial, calibration.time(ticks), arguments);
            }
            Record::Enter { site, id, ticks } => {
                out.enter(&handle(site), id, calibration.time(ticks))
            }
            Record::Barrier => out.barrier(),
            Record::Mark { site, ticks } => {
                out.mark(&handle(site), calibration.time(ticks), arguments);
            }
            Record::Plot { site, value, ticks } => {
                out.plot(&handle(site), calibration.time(ticks), value);
            }
            Record::TaskBegin { .. } if *open_tasks >= MAX_OPEN_TASKS => {
                losses[Loss::TooManyTasks] += 1;
            }
            Record::TaskBegin {
                site,
                serial,
                ticks,
            } => {
                out.begin_task(&handle(site), serial, calibration.time(ticks), arguments);
                *open_tasks += 1;
            }
            Record::TaskEnd {
                id,
                ticks,
                busy_ticks,
            } => {
                let (time, busy) = (calibration.time(ticks), calibration.duration(busy_ticks));
                task_ends.push(TaskEnd { id, time, busy });
            }
            Record::Work(record) => work.record(record, text, arguments, out, calibration),
        }
    }
}

#[inline(always)]
fn begin_next(
    out: &mut ThreadWriter<'_>,
    site: &SiteHandle,
    time: Timestamp,
    arguments: &mut Vec<Argument>,
) {
    out.begin(site, out.last_serial() + 1, time, arguments);
    if !arguments.is_empty() {
        arguments.clear();
    }
}
