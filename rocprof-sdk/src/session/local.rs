//! Starts or finds the profile behind a `Profiler`, and controls one that this instance runs.

use std::fmt::Arguments;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_core::model::Ending;
use rocprof_profile::Profile;

use super::profile::Session;
use super::{Control, instances, lifecycle};
use crate::options::Options;
use crate::os::{self, warn};
use crate::{Error, ErrorKind, LiveStatistics, Measurement, Request};

/// Starts a profile, which ends when its control is dropped.
pub(crate) fn start(options: Options) -> Result<Box<dyn Control>, Error> {
    os::shielded_with_stack(|| {
        if let Some(owner) = instances::find_owner() {
            return owner.start(&options);
        }
        let session = lifecycle::start_owned(options.resolve()?)?;
        Ok(Box::new(Local {
            session,
            ends_on_drop: true.into(),
        }))
    })
}

/// The running profile, whoever started it. It goes on when this control is dropped.
pub(crate) fn running() -> Result<Box<dyn Control>, Error> {
    if let Some(owner) = instances::owner() {
        return owner.running();
    }
    lifecycle::start_if_forked();
    let absent = || Error::new(ErrorKind::NotRunning, "no profile is running");
    let session = lifecycle::running().ok_or_else(absent)?;
    Ok(Box::new(Local {
        session,
        ends_on_drop: false.into(),
    }))
}

/// Whether this instance runs a profile. Unlike [`running`], it starts none in a forked child.
pub(crate) fn has_started() -> bool {
    lifecycle::running().is_some()
}

struct Local {
    session: Arc<Session>,
    ends_on_drop: AtomicBool,
}

impl Local {
    fn is_running(&self) -> bool {
        self.session.is_of_this_process() && !self.session.is_finished()
    }

    fn end(&self, ending: Ending, notice: Option<Arguments<'_>>) -> Result<Profile, Error> {
        let outcome = self.session.finish(ending, notice);
        lifecycle::release(&self.session);
        outcome
    }
}

impl Control for Local {
    fn path(&self) -> &Path {
        self.session.path()
    }

    fn set_paused(&self, is_paused: bool) {
        self.session.set_paused(is_paused);
    }

    fn step(&self) {
        self.session.step();
    }

    fn flush(&self) -> Result<(), Error> {
        self.session.flush()
    }

    fn statistics(&self) -> Result<LiveStatistics, Error> {
        self.session.statistics()
    }

    fn save(&self) -> Result<Option<PathBuf>, Error> {
        self.session.save()
    }

    fn measure(&self, request: &Request, launch: &mut dyn FnMut()) -> Result<Measurement, Error> {
        if !self.is_running() {
            return Err(Error::new(ErrorKind::NotRunning, "the profile has ended"));
        }
        self.session.measure(request, launch)
    }

    fn finish(&self) -> Result<Profile, Error> {
        self.end(Ending::Finished, None)
    }

    fn detach(&self) {
        self.ends_on_drop.store(false, Relaxed);
    }

    fn abandon(&self) {
        if self.is_running() {
            let notice = format_args!("the program panicked");
            let _ = self.end(Ending::CutShort, Some(notice)).map_err(warn);
        }
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        if !*self.ends_on_drop.get_mut() {
            return;
        }
        if self.is_running() {
            let _ = self.finish().map_err(warn);
        } else if self.session.is_of_this_process() {
            // A profile that `ctl` has finished keeps its place until the program lets go of it.
            lifecycle::release(&self.session);
        }
    }
}
