//! How other threads reach the collector.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use crossbeam_queue::SegQueue;
use once_cell::sync::OnceCell;
use rocprof_profile::Profile;
use rocprof_profile::model::Ending;

use super::LiveStatistics;
use super::reply::{self, Reply};
use crate::recorder::NewThread;
use crate::{Error, ErrorKind, os};

/// The collector's end. What is still in it when the collector ends is dropped.
#[derive(Debug, Default)]
pub(crate) struct Inbox {
    pub(super) messages: SegQueue<Message>,
    pub(super) requests: SegQueue<Request>,
}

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
    Notice(String),
}

#[derive(Debug)]
pub(crate) enum Request {
    Flush(Reply<()>),
    Statistics(Reply<LiveStatistics>),
    Save(Reply<Option<PathBuf>>),
    Finish(Ending, Reply<Profile>),
}

#[derive(Clone, Debug)]
pub(crate) struct Mailbox {
    inbox: Weak<Inbox>,
    collector: Arc<OnceCell<Thread>>,
}

impl Mailbox {
    pub(crate) fn new() -> (Self, Arc<Inbox>) {
        let inbox = Arc::default();
        let mailbox = Self {
            inbox: Arc::downgrade(&inbox),
            collector: Arc::default(),
        };
        (mailbox, inbox)
    }

    /// Starts the collector's thread, and does not wait for it.
    pub(crate) fn spawn_reader(&self, body: impl FnOnce() + Send + 'static) -> Result<(), Error> {
        let collector = Arc::clone(&self.collector);
        let spawned = os::spawn(c"rocprof", move || {
            collector.get_or_init(thread::current);
            body();
        });
        spawned.map_err(|error| {
            let message = format!("cannot start the collector: {error}");
            Error::new(ErrorKind::Collector, message)
        })
    }

    /// Leaves a message for the collector's next pass. If it has ended, nobody needs it.
    pub(crate) fn post(&self, message: Message) {
        if let Some(inbox) = self.inbox.upgrade() {
            inbox.messages.push(message);
        }
    }

    pub(crate) fn wake(&self) {
        if let Some(collector) = self.collector.get() {
            collector.unpark();
        }
    }

    pub(crate) fn ask<T>(
        &self,
        request: impl FnOnce(Reply<T>) -> Request,
        timeout: Duration,
    ) -> Result<T, Error> {
        let (reply, answer) = reply::pair();
        match self.inbox.upgrade() {
            Some(inbox) => inbox.requests.push(request(reply)),
            None => drop(reply),
        }
        self.wake();
        answer.wait(timeout)
    }
}
