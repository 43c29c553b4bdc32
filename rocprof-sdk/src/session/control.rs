//! What is behind a `Profiler`: this instance's session, or that of another in the process.

use std::path::{Path, PathBuf};

use rocprof_profile::Profile;

use crate::{Error, LiveStatistics, Measurement, Request};

/// Each method is [`Profiler`](crate::Profiler)'s of the same name.
pub(crate) trait Control: Send + Sync {
    fn path(&self) -> &Path;
    fn set_paused(&self, is_paused: bool);
    fn step(&self);
    fn flush(&self) -> Result<(), Error>;
    fn statistics(&self) -> Result<LiveStatistics, Error>;
    fn save(&self) -> Result<Option<PathBuf>, Error>;
    fn measure(&self, request: &Request, launch: &mut dyn FnMut()) -> Result<Measurement, Error>;
    fn finish(&self) -> Result<Profile, Error>;
    /// Ends the profile as cut short by a panic, unless it has ended.
    fn abandon(&self);
    /// Lets the profile go on when this is dropped.
    fn detach(&self);
}
