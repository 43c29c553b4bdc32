//! How a session gives the collector commands.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crossbeam_queue::SegQueue;
use rocprof_core::model::{Ending, Losses};
use rocprof_profile::Profile;

use super::reply::{self, Reply};
use crate::recorder::{Mailbox, Messages};
use crate::{Error, ErrorKind, LiveStatistics, os};

/// The collector's end. What is still in it when the collector ends is dropped.
#[derive(Debug, Default)]
pub(crate) struct Inbox {
    pub(super) messages: Arc<Messages>,
    pub(super) commands: Arc<SegQueue<Command>>,
}

#[derive(Debug)]
pub(crate) enum Command {
    Flush(Reply<()>),
    Statistics(Reply<LiveStatistics>),
    Losses(Reply<Losses>),
    Save(Reply<Option<PathBuf>>),
    Finish(Ending, Reply<Profile>),
}

#[derive(Debug)]
pub(crate) struct Handle {
    pub(crate) mailbox: Mailbox,
    commands: Weak<SegQueue<Command>>,
}

impl Handle {
    pub(crate) fn new(inbox: &Inbox) -> Self {
        Self {
            mailbox: Mailbox::new(&inbox.messages),
            commands: Arc::downgrade(&inbox.commands),
        }
    }

    /// Starts the collector's thread, and does not wait for it.
    pub(crate) fn spawn(&self, body: impl FnOnce() + Send + 'static) -> Result<(), Error> {
        let mailbox = self.mailbox.clone();
        let spawned = os::spawn(c"rocprof", move || {
            mailbox.become_reader();
            body();
        });
        spawned.map_err(|error| {
            let message = format!("cannot start the collector: {error}");
            Error::new(ErrorKind::Collector, message)
        })
    }

    pub(crate) fn ask<T>(
        &self,
        command: impl FnOnce(Reply<T>) -> Command,
        timeout: Duration,
    ) -> Result<T, Error> {
        let (reply, answer) = reply::pair();
        match self.commands.upgrade() {
            Some(commands) => commands.push(command(reply)),
            None => drop(reply),
        }
        self.mailbox.wake();
        answer.wait(timeout)
    }
}
