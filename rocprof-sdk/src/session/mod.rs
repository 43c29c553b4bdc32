//! One profile, from its start to its end.

mod children;
mod start;

use std::fmt::Arguments;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use once_cell::sync::OnceCell;
use rocprof_profile::model::Ending;
use rocprof_profile::{Format, Profile};

use crate::budget::{self, Reserve};
use crate::collector::{LiveStatistics, Mailbox, Message, Reply, Request};
use crate::descriptor::avoiding_standard_streams;
use crate::gate::Gate;
use crate::gpu::Backend;
use crate::measure::{self, Measurement};
use crate::options::Options;
use crate::os::{self, Shield};
use crate::recorder::Intake;
use crate::{Error, ErrorKind};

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
            let profile = profile.inspect_err(|error| self.export_what_is_left(error))?;
            self.export(&profile).map(|()| profile)
        };
        // Before anything is allocated.
        self.reserve.release();
        os::sheltered(|| self.outcome.get_or_init(finish).clone())
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.outcome.get().is_some()
    }

    /// A capture that lacks some events says so, and is still worth exporting.
    fn export_what_is_left(&self, error: &Error) {
        if error.kind() == ErrorKind::Output
            && self.path.is_file()
            && let Ok(profile) = Profile::open([&self.path])
        {
            let _ = self.export(&profile).map_err(crate::error::tell);
        }
    }

    /// Tries every format, and returns the first failure.
    fn export(&self, profile: &Profile) -> Result<(), Error> {
        let wanted = self.exports.lock().unwrap_or_else(PoisonError::into_inner);
        if self.is_selected && !wanted.is_empty() && !budget::has_room_to_export() {
            let capture = self.path.display();
            let message =
                format!("too little memory is left to export: use `rocprof-rs convert {capture}`");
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
