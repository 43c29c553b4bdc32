//! How other threads reach the collector.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use once_cell::sync::OnceCell;
use rocprof_profile::Profile;
use rocprof_profile::model::Ending;

use super::LiveStatistics;
use crate::recorder::NewThread;
use crate::{Error, ErrorKind, os};

pub(crate) type Reply<T> = Sender<Result<T, Error>>;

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
    Request(Request),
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
    messages: Sender<Message>,
    collector: Arc<OnceCell<Thread>>,
}

impl Mailbox {
    pub(crate) fn new() -> (Self, Receiver<Message>) {
        let (messages, receiver) = crossbeam_channel::unbounded();
        (
            Self {
                messages,
                collector: Arc::default(),
            },
            receiver,
        )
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
        let _ = self.messages.send(message);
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
        let (reply, answer) = crossbeam_channel::bounded(1);
        self.post(Message::Request(request(reply)));
        self.wake();
        answer.recv_timeout(timeout).unwrap_or_else(|failure| {
            Err(match failure {
                RecvTimeoutError::Disconnected => {
                    Error::new(ErrorKind::NotRunning, "the profile has ended")
                }
                RecvTimeoutError::Timeout => Error::new(
                    ErrorKind::Collector,
                    format!(
                        "no answer from the collector in {timeout:?}: a disk or GPU driver hangs"
                    ),
                ),
            })
        })
    }
}
