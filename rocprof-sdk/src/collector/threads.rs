//! What the collector keeps for each thread: its name, its buffer and its losses.

use std::ops::ControlFlow;
use std::sync::Arc;

use rocprof_core::capture::Writer;
use rocprof_core::model::{Losses, Process, Thread};

use super::budget::Budget;
use super::budgeted::StepWatcher;
use super::checkpoint::ThreadProgress;
use super::resolver::Resolver;
use super::translator::{ThreadState, Translator};
use crate::buffer::{Listener, Reader};
use crate::journal::directory::Registration;
use crate::os::clock::Ticks;
use crate::recorder::NewThread;

#[derive(Debug)]
pub(super) struct ThreadReader {
    thread: Arc<Thread>,
    /// Before the buffer, so that it is dropped first.
    registration: Option<Registration>,
    buffer: Reader,
    state: ThreadState,
    has_ended: bool,
    has_given_name: bool,
}

impl ThreadReader {
    pub(super) fn new(mut new: NewThread, process: &Arc<Process>, writer: &mut Writer) -> Self {
        let thread = Arc::new(Thread::new(
            Arc::clone(process),
            new.number,
            new.tid,
            &new.name,
        ));
        writer.add_thread(Arc::clone(&thread));
        if new.registration.is_some() {
            new.buffer.free_what_was_read();
        }
        Self {
            thread,
            buffer: new.buffer,
            registration: new.registration,
            state: ThreadState::default(),
            has_ended: false,
            has_given_name: false,
        }
    }

    pub(super) fn number(&self) -> u32 {
        self.thread.number
    }

    /// Loads how far the thread has written, and returns how full its buffer is.
    pub(super) fn refresh(&mut self) -> f64 {
        self.has_ended = !self.buffer.refresh();
        self.buffer.fullness()
    }

    /// Translates up to where `refresh` found the head. It breaks off when the segment is full.
    // Inlined into the pass, its loop loses its registers.
    #[inline(never)]
    pub(super) fn drain(
        &mut self,
        writer: &mut Writer,
        resolver: &mut Resolver,
        budget: Option<&mut Budget>,
    ) -> ControlFlow<()> {
        let has_entries = self.buffer.fullness() > 0.0;
        let Some(out) = has_entries
            .then(|| writer.thread(self.thread.number))
            .flatten()
        else {
            return ControlFlow::Continue(());
        };
        let mut translator = Translator {
            out,
            resolver,
            state: &mut self.state,
        };
        match budget {
            None => self.buffer.read(&mut translator),
            Some(budget) => StepWatcher { translator, budget }.read(&mut self.buffer),
        }
    }

    /// Ends all that the thread has open.
    pub(super) fn end_frames(
        &mut self,
        ticks: Ticks,
        writer: &mut Writer,
        resolver: &mut Resolver,
    ) {
        if let Some(out) = writer.thread(self.thread.number) {
            let (depth, state) = (out.depth(), &mut self.state);
            let mut translator = Translator {
                out,
                resolver,
                state,
            };
            (0..depth).for_each(|_| translator.end(ticks));
        }
    }

    /// Once the thread has ended, hands over its losses and returns true.
    pub(super) fn retire(&self, writer: &mut Writer, losses: &mut Losses) -> bool {
        if self.has_ended {
            self.add_losses_to(losses);
            writer.remove_thread(self.number());
        }
        self.has_ended
    }

    pub(super) fn add_losses_to(&self, total: &mut Losses) {
        self.buffer.add_losses_to(total);
    }

    /// `None` unless its buffer is in the journal.
    pub(super) fn progress(&self, writer: &Writer) -> Option<ThreadProgress> {
        self.registration
            .as_ref()?
            .is_listed()
            .then(|| ThreadProgress {
                number: self.number(),
                tail: self.buffer.tail(),
                serial: writer.last_serial(self.number()),
            })
    }

    /// Under a journal, a buffer keeps what was read until a checkpoint has it.
    pub(super) fn on_checkpoint(&mut self) {
        self.buffer.free_what_was_read();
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
