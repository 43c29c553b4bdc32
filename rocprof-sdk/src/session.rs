//! One profile, from its start to its end.

use std::fmt::Arguments;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{mem, process};

use once_cell::sync::OnceCell;
use rocprof_profile::capture::Writer;
use rocprof_profile::model::Ending;
use rocprof_profile::{Format, Profile};

use crate::budget::{self, Reserve};
use crate::clock::{Calibration, Source};
use crate::collector::{self, LiveStatistics, Mailbox, Message, Reply, Request, Setup};
use crate::counting::LegacyOutput;
use crate::descriptor::avoiding_standard_streams;
use crate::gate::Gate;
use crate::gpu::{self, Backend, Feed, Opened};
use crate::journal::Journal;
use crate::limits::DEFAULT_WINDOW_SIZE;
use crate::measure::{self, Measurement};
use crate::options::{Clock, Options};
use crate::os::{self, OwnThreads, Shield};
use crate::recorder::{ENABLED, Intake};
use crate::store::{Store, Trigger};
use crate::{Error, ErrorKind, fork};

/// How long the collector may take to answer, beyond any wait for the GPU.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(crate) struct Session {
    pid: u32,
    path: PathBuf,
    is_flight_recorder: bool,
    /// False in a rank that is not to be profiled.
    is_selected: bool,
    finish_timeout: Duration,
    exports: Mutex<Vec<Format>>,
    intake: Arc<Intake>,
    backend: Option<Arc<dyn Backend>>,
    gate: Arc<Gate>,
    collector: Mailbox,
    reserve: Arc<Reserve>,
    child_options: Option<Arc<Options>>,
    outcome: OnceCell<Result<Profile, Error>>,
}

impl Session {
    /// It waits for no thread, as it may run under the loader's lock.
    ///
    /// If it `is_inherited`, each forked child gets a profile with the same options.
    pub(crate) fn start(options: Options, is_inherited: bool) -> Result<Self, Error> {
        if !budget::has_room_to_start() {
            let message = "the process is too near its memory limit to start a profile";
            return Err(Error::new(ErrorKind::Collector, message));
        }
        budget::limit_arenas();
        let (collector, inbox) = Mailbox::new();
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
        let outlet = options.forward.map(gpu::markers::outlet).transpose()?;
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
            Clock::Auto => Source::best(),
            Clock::Boot => Source::Boot,
        };
        let unshared = |error| {
            format!(
                "if this process dies, `rocprof-rs run` cannot recover its last events: {error}"
            )
        };
        let journal = is_selected.then(|| Journal::open(&options, clock, backend.as_ref()));
        let journal = journal
            .flatten()
            .and_then(|it| it.map_err(|error| notice(unshared(error))).ok());
        let (journal, handover) = journal
            .map(|(it, handover)| (Arc::new(it), handover))
            .unzip();
        if let Some(journal) = &journal {
            feed.mirror.get_or_init(|| journal.reports.clone());
        }
        let buffer_size = options.buffer_size as usize;
        let intake = Arc::new(Intake::new(
            clock,
            buffer_size,
            options.when_full,
            collector.clone(),
            outlet,
            journal,
        ));
        let description = backend.as_ref().map(|backend| backend.description());
        let process = Arc::new(crate::process::describe(description.unwrap_or_default()));
        // After the profile's start is taken, so that the delay counts from no earlier.
        let gate = Arc::new(Gate::new(
            &options,
            Arc::clone(&intake),
            backend.clone(),
            Arc::clone(&feed),
        ));
        let calibration = Calibration::new(clock);

        let undo = Undo {
            intake: &intake,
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
        if let Some(handover) = handover.filter(|_| store.path().is_file()) {
            let mut opening = Writer::new(Arc::clone(&process));
            notices.iter().for_each(|notice| opening.notice(notice));
            let sent = handover.send(store.path(), opening.unflushed());
            notices.extend(sent.err().map(unshared));
        }
        (notices.into_iter()).for_each(|notice| collector.post(Message::Notice(notice)));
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
            intake: Arc::clone(&intake),
            backend: backend.clone(),
            gate: Arc::clone(&gate),
            collector,
            reserve: Arc::default(),
            child_options: (is_inherited && is_selected)
                .then(|| fork::child_options(&options, store.path()).map(Arc::new))
                .flatten(),
            outcome: OnceCell::new(),
        };
        session.reserve.leaves_room();
        let setup = Setup {
            options,
            process,
            calibration,
            store,
            backend: backend.clone(),
            feed,
            gate: Arc::clone(&gate),
            inbox,
            intake: Arc::clone(&intake),
            reserve: Arc::clone(&session.reserve),
            own_threads: Arc::new(own_threads),
            legacy,
        };
        session
            .collector
            .spawn_reader(move || collector::run(setup, trigger))?;
        mem::forget(undo);
        Ok(session)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn child_options(&self) -> Option<Arc<Options>> {
        self.child_options.clone()
    }

    /// False in a forked child, which has the session's memory but not its collector.
    pub(crate) fn is_of_this_process(&self) -> bool {
        self.pid == process::id()
    }

    /// The gate, unless its lock may have been left held by a fork.
    pub(crate) fn gate(&self) -> Option<&Gate> {
        self.is_of_this_process().then_some(&self.gate)
    }

    pub(crate) fn runtime_starts(&self) {
        self.backend.as_ref().inspect(|it| it.runtime_starts());
    }

    pub(crate) fn add_exports(&self, formats: &[Format]) {
        self.exports
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(formats);
    }

    pub(crate) fn notice(&self, notice: String) {
        self.collector.post(Message::Notice(notice));
    }

    pub(crate) fn flush(&self) -> Result<(), Error> {
        self.ask(Request::Flush)
    }

    pub(crate) fn statistics(&self) -> Result<LiveStatistics, Error> {
        self.ask(Request::Statistics)
    }

    pub(crate) fn save(&self) -> Result<Option<PathBuf>, Error> {
        if self.is_flight_recorder {
            self.ask(Request::Save)
        } else if self.is_selected {
            let message = "only a flight recorder saves: set keep_time or keep_size";
            Err(Error::new(ErrorKind::InvalidOption, message))
        } else {
            Ok(None)
        }
    }

    pub(crate) fn measure(
        &self,
        request: &measure::Request,
        launch: &mut dyn FnMut(),
    ) -> Result<Measurement, Error> {
        let absent = || Error::new(ErrorKind::Gpu, "nothing can be measured: no GPU is traced");
        let backend = self.backend.as_deref().ok_or_else(absent)?;
        // The closure is the program's, and runs in the thread's own state.
        let mut shield = Some(Shield::raise());
        measure::measure(backend, request, self.finish_timeout, &mut || {
            shield = None;
            launch();
            shield = Some(Shield::raise());
        })
    }

    /// Ends the profile and writes its exports. Later calls get the same outcome.
    pub(crate) fn finish(
        &self,
        ending: Ending,
        notice: Option<Arguments<'_>>,
    ) -> Result<Profile, Error> {
        let collector = self.mailbox()?;
        let finish = || {
            self.intake.set_recording(false);
            notice.inspect(|notice| self.notice(notice.to_string()));
            let timeout = self.finish_timeout.saturating_add(ANSWER_TIMEOUT);
            let profile = collector.ask(|reply| Request::Finish(ending, reply), timeout);
            self.intake.close();
            profile.and_then(|profile| self.export(&profile).map(|()| profile))
        };
        // Before anything is allocated.
        self.reserve.release();
        os::sheltered(|| self.outcome.get_or_init(finish).clone())
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.outcome.get().is_some()
    }

    /// Tries every format, and returns the first failure.
    fn export(&self, profile: &Profile) -> Result<(), Error> {
        let wanted = self.exports.lock().unwrap_or_else(PoisonError::into_inner);
        if self.is_selected && !wanted.is_empty() && !budget::has_room_to_export() {
            let capture = self.path.display();
            let message = format!(
                "the process is too near its memory limit to export: use `rocprof-rs convert {capture}`"
            );
            return Err(Error::new(ErrorKind::Profile, message));
        }
        let formats = Format::ALL
            .iter()
            .filter(|format| self.is_selected && wanted.contains(format));
        let exports = formats.map(|&format| {
            let export = avoiding_standard_streams(|| profile.export_beside(format));
            let usual = format.path_beside(profile.path());
            if let Some(export) = export.iter().find(|export| export.path != usual) {
                let (usual, path) = (usual.display(), export.path.display());
                crate::error::tell(format_args!(
                    "another file is at {usual}, so this goes to {path}"
                ));
            }
            for omission in export.iter().flat_map(|export| &export.omissions) {
                crate::error::tell(format_args!("left out of {format}: {omission}"));
            }
            export
        });
        let failures: Vec<_> = exports.filter_map(Result::err).collect();
        failures
            .into_iter()
            .next()
            .map_or(Ok(()), |failure| Err(failure.into()))
    }

    fn ask<T>(&self, request: fn(Reply<T>) -> Request) -> Result<T, Error> {
        os::shielded(|| self.mailbox()?.ask(request, ANSWER_TIMEOUT))
    }

    fn mailbox(&self) -> Result<&Mailbox, Error> {
        let message = "the profile belongs to the process that this one was forked from";
        let mailbox = self.is_of_this_process().then_some(&self.collector);
        mailbox.ok_or_else(|| Error::new(ErrorKind::NotRunning, message))
    }
}

/// The error is the notice for a rank that is not to be profiled.
fn for_this_rank(options: Options) -> Result<Options, String> {
    match crate::process::rank().unwrap_or(0) {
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
    intake: &'a Intake,
    gate: &'a Gate,
    backend: Option<&'a Arc<dyn Backend>>,
}

impl Drop for Undo<'_> {
    fn drop(&mut self) {
        self.gate.close();
        self.intake.close();
        self.backend.inspect(|backend| backend.close());
    }
}
