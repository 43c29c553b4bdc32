use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use rocprof_profile::Format;

use super::{Clock, Gpu, Options, Schedule, WhenFull, environment, parse};
use crate::{Error, Profiler, control};

/// Sets up a profile. [`Profiler::builder`] makes one.
///
/// Each option has a variable of its name, such as `ROCPROF_RS_BUFFER_SIZE`, which overrides it.
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is recorded until `start` is called"]
pub struct Builder(pub(super) Options);

impl Builder {
    /// Where the capture goes. The default is `%tag%-%pid%.rocprof`, after the program's name.
    ///
    /// It may hold rocprofv3's placeholders, such as `%hostname%` and `%rank%`. A folder gets a
    /// capture of the default name. If another profile is writing to the path, the process id is
    /// added to the name.
    pub fn output(mut self, path: impl Into<PathBuf>) -> Self {
        self.0.output = path.into();
        self
    }

    /// Has [`Profiler::finish`] write `format` beside the capture. Call it once for each format.
    pub fn export(mut self, format: Format) -> Self {
        self.0.exports.push(format);
        self
    }

    /// Profiles only these ranks of a parallel job. The others record nothing and write no file.
    pub fn ranks(mut self, ranks: impl IntoIterator<Item = u32>) -> Self {
        self.0.ranks = Some(ranks.into_iter().map(|rank| rank..=rank).collect());
        self
    }

    /// How often the capture is written, which is what a crash can lose. The default is 100 ms.
    pub fn write_interval(mut self, interval: Duration) -> Self {
        self.0.write_interval = interval;
        self
    }

    /// How long [`Profiler::finish`] waits for kernels still running. The default is 10 s.
    pub fn finish_timeout(mut self, timeout: Duration) -> Self {
        self.0.finish_timeout = timeout;
        self
    }

    /// Each thread's buffer, in bytes. The default, 8 MiB, holds 260,000 regions or more.
    ///
    /// Less than 256 KiB is rounded up, and more than 4 GiB is refused.
    pub fn buffer_size(mut self, bytes: usize) -> Self {
        self.0.buffer_size = bytes as u64;
        self
    }

    /// What a marker does when its thread's buffer is full.
    pub fn when_full(mut self, when_full: WhenFull) -> Self {
        self.0.when_full = when_full;
        self
    }

    /// What markers read the time from.
    pub fn clock(mut self, clock: Clock) -> Self {
        self.0.clock = clock;
        self
    }

    /// Which vendor's GPUs to trace.
    pub fn gpu(mut self, gpu: Gpu) -> Self {
        self.0.gpu = gpu;
        self
    }

    /// Makes a machine with no GPU an error. Otherwise the host is recorded, with a notice.
    pub fn require_gpu(mut self) -> Self {
        self.0.require_gpu = true;
        self
    }

    /// Records nothing until [`Profiler::resume`].
    pub fn paused(mut self) -> Self {
        self.0.paused = true;
        self
    }

    /// Records only the steps that `schedule` chooses.
    pub fn schedule(mut self, schedule: Schedule) -> Self {
        self.0.schedule = Some(schedule);
        self
    }

    /// Records nothing for this long after the start.
    pub fn delay(mut self, delay: Duration) -> Self {
        self.0.delay = delay;
        self
    }

    /// Records for this long after the delay, and nothing afterwards.
    pub fn duration(mut self, duration: Duration) -> Self {
        self.0.duration = Some(duration);
        self
    }

    /// Makes this a flight recorder, which keeps the last `time` in memory and writes only saves.
    ///
    /// Unless [`keep_size`](Self::keep_size) says otherwise, it keeps at most 256 MiB.
    pub fn keep_time(mut self, time: Duration) -> Self {
        self.0.keep_time = Some(time);
        self
    }

    /// Makes this a flight recorder, which keeps the last `bytes` in memory and writes only saves.
    pub fn keep_size(mut self, bytes: u64) -> Self {
        self.0.keep_size = Some(bytes);
        self
    }

    /// Has the flight recorder save when a region of this name has been open for `limit`.
    pub fn save_when_slower(mut self, region: impl Into<String>, limit: Duration) -> Self {
        self.0.save_when_slower.push((region.into(), limit));
        self
    }

    /// Has the flight recorder save when this file is touched. Many processes can share one.
    ///
    /// The default is the capture's path with `.trigger` added.
    pub fn save_trigger(mut self, path: impl Into<PathBuf>) -> Self {
        self.0.save_trigger = Some(path.into());
        self
    }

    /// The least time from one save to the next. The default is 10 s.
    pub fn save_interval(mut self, interval: Duration) -> Self {
        self.0.save_interval = interval;
        self
    }

    /// Moves the capture to a numbered name, and starts another, whenever it reaches `bytes`.
    pub fn rotate_size(mut self, bytes: u64) -> Self {
        self.0.rotate_size = Some(bytes);
        self
    }

    /// Deletes all but the newest `files` rotated parts, or saves. By default all are kept.
    pub fn rotate_keep(mut self, files: usize) -> Self {
        self.0.rotate_keep = Some(files);
        self
    }

    /// Starts the profile. On AMD, call it before the first HIP call.
    ///
    /// If `ROCPROF_RS_OUTPUT` has started one already, this returns a handle to that one, and says
    /// so on standard error. Of the builder's options, only the exports then apply.
    ///
    /// # Errors
    /// If an option is malformed, the output cannot be written, a profile is running, or there is
    /// a GPU that cannot be traced. Markers stay harmless, and the program can go on.
    pub fn start(self) -> Result<Profiler, Error> {
        control::start(self.0).map(Profiler)
    }

    /// Sets an option from the text that its variable would have.
    #[doc(hidden)]
    pub fn __set(mut self, name: &str, value: &OsStr) -> Result<Self, Error> {
        self.0.set(name, value).map(|()| self)
    }

    /// The same, where the user wrote `spelling` for the option's name.
    #[doc(hidden)]
    pub fn __set_as(mut self, name: &str, value: &OsStr, spelling: &str) -> Result<Self, Error> {
        parse::set(
            &mut self.0,
            &name.to_ascii_uppercase(),
            environment::unwrapped(value),
            spelling,
        )
        .map(|_| self)
    }

    /// Checks the options, and returns the exports that they ask for.
    #[doc(hidden)]
    pub fn __check(mut self) -> Result<Vec<Format>, Error> {
        let exports = std::mem::take(&mut self.0.exports);
        self.0.checked().map(|_| exports)
    }
}
