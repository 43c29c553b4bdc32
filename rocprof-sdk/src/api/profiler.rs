use std::fmt;
use std::path::{Path, PathBuf};

use rocprof_profile::Profile;

use crate::session::{self, Control};
use crate::{Builder, Error, LiveStatistics, Measurement, Request};

/// A running profile. A process has one at a time, and any number one after another.
///
/// Dropping it finishes the profile, and so does the process's exit.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # std::env::set_current_dir(&folder).unwrap();
/// let profiler = rocprof::Profiler::builder().output("train.rocprof").start()?;
/// drop(rocprof::scope!("step"));
/// let profile = profiler.finish()?;
/// println!("{}", profile.summary()?);
/// # Ok::<(), rocprof::Error>(())
/// ```
#[must_use = "dropping a `Profiler` finishes its profile"]
pub struct Profiler(pub(crate) Box<dyn Control>);

impl Builder {
    /// Starts the profile. On AMD, call it before the first HIP call.
    ///
    /// If `ROCPROF_RS_OUTPUT` has started one already, this returns a handle to that one, and says
    /// so on standard error. Of the builder's options, only the exports then apply.
    ///
    /// # Errors
    /// If an option is malformed, the output cannot be written, a profile is running, or there is
    /// a GPU that cannot be traced. Also on any target but 64-bit Linux with glibc. Markers stay
    /// harmless, and the program can go on.
    pub fn start(self) -> Result<Profiler, Error> {
        session::start(self.0).map(Profiler)
    }
}

impl Profiler {
    /// Sets up a profile.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The capture's path, with its placeholders expanded. Empty in a rank that is not profiled.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Stops recording. Regions that are open still end, and kernels in flight still count.
    pub fn pause(&self) {
        self.0.set_paused(true);
    }

    /// Records again. A region that was opened during the pause stays unknown.
    pub fn resume(&self) {
        self.0.set_paused(false);
    }

    /// Ends a step, for the [`Schedule`](crate::Schedule), the overhead budget and the analyses.
    pub fn step(&self) {
        self.0.step();
    }

    /// Returns once everything recorded so far is in the file. It does not wait for the GPU.
    ///
    /// A flight recorder has no such file: see [`save`](Self::save).
    ///
    /// # Errors
    /// If a write has failed, now or earlier.
    pub fn flush(&self) -> Result<(), Error> {
        self.0.flush()
    }

    /// The totals, percentiles and losses so far. [`LiveStatistics::to_prometheus`] makes text of them.
    ///
    /// # Errors
    /// If the collector does not answer.
    pub fn statistics(&self) -> Result<LiveStatistics, Error> {
        self.0.statistics()
    }

    /// Writes what the flight recorder holds to the next numbered file, and returns its path.
    ///
    /// It waits up to a second for the kernels already launched. It returns `None`, and saves
    /// nothing, within the [`save_interval`](Builder::save_interval) of the last save.
    ///
    /// # Errors
    /// If this is no flight recorder, or the file cannot be written.
    pub fn save(&self) -> Result<Option<PathBuf>, Error> {
        self.0.save()
    }

    /// Returns the counters of the kernels that `launch` launches on this thread, once they have run.
    ///
    /// If the counters do not fit the hardware together, `launch` runs once for each group of them,
    /// and must launch the same kernels each time. Kernels are serialised only meanwhile.
    ///
    /// ```no_run
    /// # fn launch_gemm() {}
    /// let profiler = rocprof::Profiler::builder().measurable().start()?;
    /// let measured = profiler.measure(["memory"], launch_gemm)?;
    /// println!("{:?} bytes read", measured.counter("bytes_read"));
    /// # Ok::<(), rocprof::Error>(())
    /// ```
    ///
    /// # Errors
    /// If no GPU is traced, a counter is unknown, `launch` launches nothing, or on AMD the process's
    /// first profile was not [`measurable`](Builder::measurable). Where a process has several
    /// instances of rocprof, all but the first give [`Unsupported`](crate::ErrorKind::Unsupported).
    pub fn measure(
        &self,
        request: impl Into<Request>,
        mut launch: impl FnMut(),
    ) -> Result<Measurement, Error> {
        self.0.measure(&request.into(), &mut launch)
    }

    /// Ends the profile, writes the exports, and returns what was recorded.
    ///
    /// It waits for the kernels already launched, up to the
    /// [`finish_timeout`](Builder::finish_timeout). Any still running then count as unfinished.
    ///
    /// # Errors
    /// If a write has failed, with how many events that cost, or an export does.
    pub fn finish(self) -> Result<Profile, Error> {
        self.0.finish()
    }
}

impl fmt::Debug for Profiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Profiler");
        fields.field("path", &self.path()).finish_non_exhaustive()
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.abandon();
        }
    }
}
