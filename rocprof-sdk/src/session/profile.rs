//! One profile, from its start to its end.

use std::fmt::Arguments;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use once_cell::sync::OnceCell;
use rocprof_core::model::{Ending, Losses};
use rocprof_profile::{Format, Profile};

use crate::collector::{Command, Gate, Handle, Reply};
use crate::common::lock;
use crate::ctl::Server;
use crate::gpu::{Backend, measure};
use crate::marker::{Name, Site, SiteKind, SiteName};
use crate::options::Options;
use crate::os::budget::{self, Reserve};
use crate::os::descriptor::avoiding_standard_streams;
use crate::os::{self, Shield};
use crate::recorder::{self, ActiveProfile, Message};
use crate::{Error, ErrorKind, LiveStatistics, Measurement, Request, hpc};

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
    pub(super) ctl: Option<Arc<Server>>,
    /// The exports that have been written.
    pub(super) exported: Mutex<Vec<PathBuf>>,
    /// Set once `rocprof-rs ctl` finishes the profile, which the program does not expect.
    pub(super) last_statistics: OnceCell<LiveStatistics>,
    pub(super) outcome: OnceCell<Result<Profile, Error>>,
}

impl Session {
    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Call it in a forked child. Returns the options of the child's own profile, if it gets one.
    pub(super) fn leave_after_fork(&self) -> Option<Arc<Options>> {
        self.ctl.as_ref().inspect(|it| it.close_after_fork());
        let is_over = self.last_statistics.get().is_some();
        self.child_options.clone().filter(|_| !is_over)
    }

    /// False in a forked child, which has the session's memory but not its collector.
    pub(super) fn is_of_this_process(&self) -> bool {
        self.pid == process::id()
    }

    pub(super) fn set_paused(&self, is_paused: bool) {
        self.gate().inspect(|gate| gate.set_paused(is_paused));
    }

    pub(super) fn step(&self) {
        static STEP: Site = Site::new(SiteName::Given("step"), SiteKind::Step, "", 0);
        let Some(gate) = self.gate().filter(|_| !self.is_finished()) else {
            return;
        };
        let mark = || recorder::mark(Name::Site(&STEP), &[]);
        // A schedule's recorded steps have a mark at both ends.
        let ends_recorded_step = recorder::is_recording();
        if ends_recorded_step {
            mark();
        }
        gate.step();
        if !ends_recorded_step && recorder::is_recording() {
            mark();
        }
    }

    /// The gate, unless its lock may have been left held by a fork.
    fn gate(&self) -> Option<&Gate> {
        self.is_of_this_process().then_some(&self.gate)
    }

    pub(super) fn runtime_starts(&self) {
        let backend = self.backend.as_ref().filter(|_| !self.is_finished());
        backend.inspect(|it| it.runtime_starts());
    }

    pub(super) fn add_exports(&self, formats: &[Format]) {
        lock(&self.exports).extend(formats);
    }

    pub(super) fn notice(&self, notice: String) {
        self.collector.mailbox.post(Message::Notice(notice));
    }

    pub(super) fn flush(&self) -> Result<(), Error> {
        self.ask(Command::Flush, |_| ())
    }

    pub(super) fn statistics(&self) -> Result<LiveStatistics, Error> {
        self.ask(Command::Statistics, LiveStatistics::clone)
    }

    pub(super) fn losses(&self) -> Result<Losses, Error> {
        self.ask(Command::Losses, |last| last.losses.clone())
    }

    pub(super) fn save(&self) -> Result<Option<PathBuf>, Error> {
        if self.is_flight_recorder {
            self.ask(Command::Save, |_| None)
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
            hpc::close();
            self.active.set_recording(false);
            self.ctl.as_ref().inspect(|server| server.close());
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

    /// Ends the profile unknown to the program, whose calls go on succeeding.
    pub(super) fn finish_from_outside(&self) -> Result<Profile, Error> {
        self.gate.close();
        let statistics = self.statistics()?;
        self.last_statistics.get_or_init(|| statistics);
        self.finish(Ending::Finished, None)
    }

    pub(super) fn exported(&self) -> Vec<PathBuf> {
        lock(&self.exported).clone()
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
            lock(&self.exported).extend(export.iter().map(|export| export.path.clone()));
            export
        });
        let failures: Vec<_> = exports.filter_map(Result::err).collect();
        failures
            .into_iter()
            .next()
            .map_or(Ok(()), |failure| Err(failure.into()))
    }

    /// Once `ctl` has finished the profile, `if_finished` answers in the collector's place.
    fn ask<T>(
        &self,
        command: fn(Reply<T>) -> Command,
        if_finished: fn(&LiveStatistics) -> T,
    ) -> Result<T, Error> {
        os::shielded(|| {
            let answer = self.collector()?.ask(command, ANSWER_TIMEOUT);
            answer.or_else(|error| {
                let last = self.last_statistics.get();
                let last = last.filter(|_| error.kind() == ErrorKind::NotRunning);
                last.map(if_finished).ok_or(error)
            })
        })
    }

    fn collector(&self) -> Result<&Handle, Error> {
        let message = "the profile belongs to the process that this one was forked from";
        let collector = self.is_of_this_process().then_some(&self.collector);
        collector.ok_or_else(|| Error::new(ErrorKind::NotRunning, message))
    }
}
