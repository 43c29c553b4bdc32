//! Puts a profile's parts together.

use std::sync::{Arc, Mutex, Weak};
use std::{io, mem};

use once_cell::sync::OnceCell;
use rocprof_core::capture::Writer;

use super::profile::Session;
use super::{children, lifecycle, steering};
use crate::collector::{self, Gate, Handle, Inbox, Setup};
use crate::common::IdResolver;
use crate::common::feed::Feed;
use crate::common::limits::DEFAULT_WINDOW_SIZE;
use crate::ctl::Server;
use crate::gpu::counting::LegacyOutput;
use crate::gpu::{self, Backend, Opened};
use crate::journal::{Journal, PendingManifest};
use crate::marker::ENABLED;
use crate::options::{Clock, Options};
use crate::os::clock::{self, Calibration, Source};
use crate::os::{OwnThreads, budget};
use crate::recorder::{ActiveProfile, Message};
use crate::store::{Store, Trigger};
use crate::{Error, ErrorKind, hpc};

impl Session {
    /// It waits for no thread, as it may run under the loader's lock.
    ///
    /// If it `is_inherited`, each forked child gets a profile with the same options.
    pub(super) fn start(options: Options, is_inherited: bool) -> Result<Self, Error> {
        if !budget::has_room_to_start() {
            let message = "the process is too near its memory limit to start a profile";
            return Err(Error::new(ErrorKind::Collector, message));
        }
        budget::limit_arenas();
        let inbox = Inbox::default();
        let collector = Handle::new(&inbox);
        let mut notices = Vec::new();
        let mut notice = |notice: String| notices.push(notice);
        if !ENABLED {
            notice("markers are compiled out by rocprof's `disable` feature".into());
        }
        let selected = for_this_rank(options).map_err(&mut notice).ok();
        let is_selected = selected.is_some();
        let options = within_budget(selected.unwrap_or_else(Options::idle), &mut notice);
        options.unapplied_input().for_each(&mut notice);

        let prints_dispatches = options.counting.prints_dispatches;
        let legacy = prints_dispatches.then(LegacyOutput::open).transpose()?;
        let forward_to = options
            .forward
            .map(gpu::markers::load_library)
            .transpose()?;
        let feed = Arc::new(Feed::default());
        let (opened, own_threads) = OwnThreads::started_by(|| gpu::open(&options, &feed));
        let backend = match opened? {
            Opened::Backend(backend) => Some(backend),
            Opened::Absent(reason) => {
                notice(format!("only the host was recorded: {reason}"));
                None
            }
        };
        let clock = match options.clock {
            Clock::Auto => clock::best_source(),
            Clock::Boot => Source::Boot,
        };
        let journal =
            is_selected.then(|| open_journal(&options, clock, backend.as_ref(), &feed, notice));
        let (journal, pending_manifest) = journal.flatten().unzip();
        let buffer_size = options.buffer_size as usize;
        let active = Arc::new(ActiveProfile::new(
            clock,
            buffer_size,
            options.when_full,
            collector.mailbox.clone(),
            forward_to,
            journal,
        ));
        let description = backend.as_ref().map(|backend| backend.description());
        let process = Arc::new(crate::os::process::describe(
            description.unwrap_or_default(),
        ));
        // After the profile's start is taken, so that the delay counts from no earlier.
        let gate = Arc::new(Gate::new(
            &options,
            Arc::clone(&active),
            backend.clone(),
            Arc::clone(&feed),
        ));
        let calibration = Calibration::new(clock);

        let undo = Undo {
            active: &active,
            gate: &gate,
            backend: backend.as_ref(),
        };
        // Before the output is taken, so that a GPU's refusal leaves an earlier capture in place.
        gate.open()?;
        let store = if is_selected {
            Store::open(&options)?
        } else {
            Store::in_memory()?
        };
        if let Some(pending_manifest) = pending_manifest.filter(|_| store.path().is_file()) {
            let mut opening = Writer::new(Arc::clone(&process));
            notices.iter().for_each(|notice| opening.notice(notice));
            let sent = pending_manifest.send(store.path(), opening.unflushed());
            notices.extend(sent.err().map(no_recovery));
        }
        (notices.into_iter()).for_each(|notice| collector.mailbox.post(Message::Notice(notice)));
        let is_flight_recorder = options.is_flight_recorder();
        let trigger = is_flight_recorder
            .then(|| Trigger::new(&options, store.path()))
            .transpose()?;
        let session = Self {
            pid: process.pid,
            path: store.path().to_owned(),
            is_flight_recorder,
            is_selected,
            finish_timeout: options.finish_timeout,
            exports: Mutex::new(options.exports.clone()),
            active: Arc::clone(&active),
            backend: backend.clone(),
            gate: Arc::clone(&gate),
            collector,
            reserve: Arc::default(),
            child_options: (is_inherited && is_selected)
                .then(|| children::child_options(&options, store.path()).map(Arc::new))
                .flatten(),
            ctl: (is_selected && !options.no_ctl).then(|| Arc::new(Server::new(steering::execute))),
            exported: Mutex::default(),
            last_statistics: OnceCell::new(),
            outcome: OnceCell::new(),
        };
        session.reserve.take_if_limited();
        hpc::open(&options, lifecycle::abort_job);
        let setup = Setup {
            options,
            process,
            calibration,
            store,
            backend: backend.clone(),
            feed,
            gate: Arc::clone(&gate),
            inbox,
            active: Arc::clone(&active),
            reserve: Arc::clone(&session.reserve),
            own_threads,
            ctl: session.ctl.clone(),
            legacy,
        };
        session
            .collector
            .spawn(move || collector::run(setup, trigger))?;
        mem::forget(undo);
        Ok(session)
    }
}

/// `None` unless the process is under `rocprof-rs run`, and can reach it.
fn open_journal(
    options: &Options,
    clock: Source,
    backend: Option<&Arc<dyn Backend>>,
    feed: &Feed,
    notice: impl FnOnce(String),
) -> Option<(Arc<Journal>, PendingManifest)> {
    let ids = backend.map(|backend| Arc::downgrade(backend) as Weak<dyn IdResolver>);
    let opened = Journal::open(options, clock, ids)?;
    let (journal, pending_manifest) = opened.map_err(no_recovery).map_err(notice).ok()?;
    feed.mirror.get_or_init(|| journal.reports.clone());
    Some((Arc::new(journal), pending_manifest))
}

fn no_recovery(error: io::Error) -> String {
    format!("if this process dies, `rocprof-rs run` cannot recover its last events: {error}")
}

/// The error is the notice for a rank that is not to be profiled.
fn for_this_rank(options: Options) -> Result<Options, String> {
    match crate::os::process::rank().unwrap_or(0) {
        rank if options.selects_rank(rank) => Ok(options),
        rank => Err(format!("rank {rank} is not among those to be profiled")),
    }
}

/// Shortens a flight recorder's window to what the process's memory limit allows.
fn within_budget(mut options: Options, notice: impl FnOnce(String)) -> Options {
    let wanted = options.keep_size.unwrap_or(DEFAULT_WINDOW_SIZE);
    if let Some(most) = budget::window_size()
        && options.is_flight_recorder()
        && most < wanted
    {
        notice(format!(
            "the flight recorder keeps at most {most} bytes, as the process's memory is limited"
        ));
        options.keep_size = Some(most);
    }
    options
}

/// Turns everything off again if the start fails part of the way.
struct Undo<'a> {
    active: &'a ActiveProfile,
    gate: &'a Gate,
    backend: Option<&'a Arc<dyn Backend>>,
}

impl Drop for Undo<'_> {
    fn drop(&mut self) {
        self.gate.close();
        self.active.close();
        self.backend.inspect(|backend| backend.close());
    }
}
