//! How the program's threads leave messages for the collector.

use std::sync::{Arc, Weak};
use std::thread::{self, Thread};

use crossbeam_queue::SegQueue;
use once_cell::sync::OnceCell;
use rocprof_core::model::{Membership, TracingSwitch};

use crate::buffer::Reader;
use crate::journal::directory::Registration;
use crate::os::clock::Ticks;

/// The collector's end. What is still in it when the collector ends is dropped.
pub(crate) type Messages = SegQueue<Message>;

#[derive(Debug)]
pub(crate) enum Message {
    Thread(NewThread),
    /// The system's name for a thread has changed.
    Rename {
        thread: u32,
        name: String,
    },
    /// The program has given a thread a name that outranks the system's.
    Name {
        thread: u32,
        name: String,
    },
    /// The profile has been paused or resumed, by whatever means.
    Recording(TracingSwitch),
    Notice(String),
    /// MPI has said which rank the process is.
    Membership(Membership),
    /// The profile is ending, and this thread has been idle since then. Its frames ended there.
    Idle {
        tid: u32,
        since: Ticks,
    },
}

/// What the collector needs to read a thread that has just joined.
#[derive(Debug)]
pub(crate) struct NewThread {
    pub(crate) number: u32,
    pub(crate) tid: u32,
    pub(crate) name: String,
    pub(crate) buffer: Reader,
    /// `None` if the profile has no journal.
    pub(crate) registration: Option<Registration>,
}

#[derive(Clone, Debug)]
pub(crate) struct Mailbox {
    messages: Weak<Messages>,
    collector: Arc<OnceCell<Thread>>,
}

impl Mailbox {
    pub(crate) fn new(messages: &Arc<Messages>) -> Self {
        Self {
            messages: Arc::downgrade(messages),
            collector: Arc::default(),
        }
    }

    /// Makes the calling thread the one that [`wake`](Self::wake) wakes.
    pub(crate) fn become_reader(&self) {
        self.collector.get_or_init(thread::current);
    }

    /// Leaves a message for the collector's next pass. If it has ended, nobody needs it.
    pub(crate) fn post(&self, message: Message) {
        if let Some(messages) = self.messages.upgrade() {
            messages.push(message);
        }
    }

    pub(crate) fn wake(&self) {
        if let Some(collector) = self.collector.get() {
            collector.unpark();
        }
    }
}
