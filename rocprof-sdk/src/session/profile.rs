//! One profile, from its start to its end.

use std::fmt::Arguments;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use once_cell::sync::OnceCell;
use rocprof_core::model::Ending;
use rocprof_profile::{Format, Profile};

use crate::collector::{Command, Gate, Handle, Reply};
use crate::common::lock;
use crate::gpu::{Backend, measure};
use crate::options::Options;
use crate::os::budget::{self, Reserve};
use crate::os::descriptor::avoiding_standard_streams;
use crate::os::{self, Shield};
use crate::recorder::{ActiveProfile, Message};
use crate::{Error, ErrorKind, LiveStatistics, Measurement, Request};

/// How long the collector may take to answer, beyond any wait for the GPU.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(super) struct Session {
    pub(super) pid: u32,
    pub(super) path: PathBuf,
    pub(super) is_flight_recorder: bool,
    /// False in a rank that is not to be profiled.
    pub(super) is_selected: bool,
    pub(super) finish_timeout: Duration,
    pub(super) exports: Mutex<Vec<Format>>,
    pub(super) active: Arc<ActiveProfile>,
    pub(super) backend: Option<Arc<dyn Backend>>,
    pub(super) gate: Arc<Gate>,
    pub(super) collector: Handle,
    pub(super) reserve: Arc<Reserve>,
    pub(super) child_options: Option<Arc<Options>>,
    pub(super) outcome: OnceCell<Result<Profile, Error>>,
}

impl Session {
    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn child_options(&self) -> Option<Arc<Options>> {
        self.child_options.clone()
    }

    /// False in a forked child, which has the session's memory but not its collector.
    pub(super) fn is_of_this_process(&self) -> bool {
        self.pid == process::id()
    }

    pub(super) fn set_paused(&self, is_paused: bool) {
        self.gate().inspect(|gate| gate.set_paused(is_paused));
    }

    pub(super) fn step(&self) {
        self.gate().inspect(|gate| gate.step());
    }

    /// The gate, unless its lock may have been left held by a fork.
    fn gate(&self) -> Option<&Gate> {
        self.is_of_this_process().then_some(&self.gate)
    }

    pub(super) fn runtime_starts(&self) {
        self.backend.as_ref().inspect(|it| it.runtime_starts());
    }

    pub(super) fn add_exports(&self, formats: &[Format]) {
        lock(&self.exports).extend(formats);
    }

    pub(super) fn notice(&self, notice: String) {
        self.collector.mailbox.post(Message::Notice(notice));
    }

    pub(super) fn flush(&self) -> Result<(), Error> {
        self.ask(Command::Flush)
    }

    pub(super) fn statistics(&self) -> Result<LiveStatistics, Error> {
        self.ask(Command::Statistics)
    }

    pub(super) fn save(&self) -> Result<Option<PathBuf>, Error> {
        if self.is_flight_recorder {
            self.ask(Command::Save)
        } else if self.is_selected {
            let message = "only a flight recorder saves: set keep_time or keep_size";
            Err(Error::new(ErrorKind::InvalidOption, message))
        } else {
            Ok(None)
        }
    }

    pub(super) fn measure(
        &self,
        request: &Request,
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
    pub(super) fn finish(
        &self,
        ending: Ending,
        notice: Option<Arguments<'_>>,
    ) -> Result<Profile, Error> {
        let collector = self.collector()?;
        let finish = || {
            self.active.set_recording(false);
            notice.inspect(|notice| self.notice(notice.to_string()));
            let timeout = self.finish_timeout.saturating_add(ANSWER_TIMEOUT);
            let profile = collector.ask(|reply| Command::Finish(ending, reply), timeout);
            self.active.close();
            let profile = profile.inspect_err(|error| self.export_what_is_left(error))?;
            self.export(&profile).map(|()| profile)
        };
        // Before anything is allocated.
        self.reserve.release();
        os::shielded_with_stack(|| self.outcome.get_or_init(finish).clone())
    }

    pub(super) fn is_finished(&self) -> bool {
        self.outcome.get().is_some()
    }

    /// A capture that lacks some events says so, and is still worth exporting.
    fn export_what_is_left(&self, error: &Error) {
        if error.kind() == ErrorKind::Output
            && self.path.is_file()
            && let Ok(profile) = Profile::open([&self.path])
        {
            let _ = self.export(&profile).map_err(os::warn);
        }
    }

    /// Tries every format, and returns the first failure.
    fn export(&self, profile: &Profile) -> Result<(), Error> {
        let wanted = lock(&self.exports);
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
                os::warn(format_args!(
                    "another file is at {usual}, so this goes to {path}"
                ));
            }
            for omission in export.iter().flat_map(|export| &export.omissions) {
                os::warn(format_args!("left out of {format}: {omission}"));
            }
            export
        });
        let failures: Vec<_> = exports.filter_map(Result::err).collect();
        failures
            .into_iter()
            .next()
            .map_or(Ok(()), |failure| Err(failure.into()))
    }

    fn ask<T>(&self, command: fn(Reply<T>) -> Command) -> Result<T, Error> {
        os::shielded(|| self.collector()?.ask(command, ANSWER_TIMEOUT))
    }

    fn collector(&self) -> Result<&Handle, Error> {
        let message = "the profile belongs to the process that this one was forked from";
        let collector = self.is_of_this_process().then_some(&self.collector);
        collector.ok_or_else(|| Error::new(ErrorKind::NotRunning, message))
    }
}
