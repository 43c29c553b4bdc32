//! The builder, and the options of every profile.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use rocprof_profile::Format;

use super::declare::options;
use super::syntax::{
    Choice, Flag, Formats, Limit, List, Number, Optional, Path, Percent, Ranks, Size, Switch, Time,
};
use super::{
    Clock, CounterOptions, DEFAULT_OUTPUT, Domain, Forward, Gpu, Graphs, InstructionOptions,
    KernelFilter, Schedule, WhenFull,
};

/// Sets up a profile. [`Profiler::builder`](crate::Profiler::builder) makes one.
///
/// Each option has a variable of its name, such as `ROCPROF_RS_BUFFER_SIZE`, which overrides it.
/// A method that takes a list adds to what earlier calls gave, unless it says otherwise.
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is recorded until `start` is called"]
pub struct Builder(pub(crate) Options);

options! {
    /// What a profile is asked to do.
    struct Options {
        filter: KernelFilter,
        counting: CounterOptions,
        instructions: InstructionOptions,
    }

    /// Where the capture goes. The default is `%tag%-%pid%.rocprof`, after the program's name.
    ///
    /// It may hold rocprofv3's placeholders, such as `%hostname%` and `%rank%`. A folder gets a
    /// capture of the default name. If another profile is writing to the path, the process id is
    /// added to the name.
    pub fn output(path: impl Into<PathBuf>) { *output = path.into() }
    output: PathBuf as Path = DEFAULT_OUTPUT.into();
    "The capture, or a folder for it";

    /// Has [`Profiler::finish`](crate::Profiler::finish) write `format` beside the capture. Call it once for each format.
    pub fn export(format: Format) { exports.push(format) }
    exports: Vec<Format> as Formats;
    "Also write these beside it, such as perfetto,rocpd";

    /// Profiles only these ranks of a parallel job. The others record nothing and write no file.
    pub fn ranks(numbers: impl IntoIterator<Item = u32>) {
        ranks.get_or_insert_default().extend(numbers.into_iter().map(|rank| rank..=rank))
    }
    ranks: Option<Vec<RangeInclusive<u32>>> as Optional<List<Ranks>>;
    "Profile only these ranks, such as 0,4-7";

    /// How often the capture is written, which is what a crash can lose unless the program is under
    /// `rocprof-rs run`. The default is 100 ms.
    pub fn write_interval(interval: Duration) { *write_interval = interval }
    write_interval: Duration as Time = Duration::from_millis(100);
    "How often the capture is written";

    /// How long [`Profiler::finish`](crate::Profiler::finish) waits for kernels still running. The default is 10 s.
    pub fn finish_timeout(timeout: Duration) { *finish_timeout = timeout }
    finish_timeout: Duration as Time = Duration::from_secs(10);
    "How long to wait for running kernels";

    /// Each thread's buffer, in bytes. The default, 8 MiB, holds 260,000 regions or more.
    ///
    /// Less than 256 KiB is rounded up, and more than 4 GiB is refused.
    pub fn buffer_size(bytes: u64) { *buffer_size = bytes }
    buffer_size: u64 as Size = 8 << 20;
    "The size of each thread's buffer";

    /// What a marker does when its thread's buffer is full.
    pub fn when_full(action: WhenFull) { *when_full = action }
    when_full: WhenFull as Choice<WhenFull>;
    "What a marker does when its buffer is full";

    /// What markers read the time from.
    pub fn clock(source: Clock) { *clock = source }
    clock: Clock as Choice<Clock>;
    "What markers read the time from";

    /// Which vendor's GPUs to trace.
    pub fn gpu(vendor: Gpu) { *gpu = vendor }
    gpu: Gpu as Choice<Gpu>;
    "Whose GPUs to trace";

    /// Makes a machine with no GPU an error. Otherwise the host is recorded, with a notice.
    pub fn require_gpu() { *require_gpu = true }
    require_gpu: bool as Flag;
    "Fail if there is no GPU";

    /// What to trace besides kernels, in place of the default: copies, markers and tensors.
    ///
    /// On AMD, a process can trace only the APIs that its first profile asked for.
    ///
    /// ```
    /// use rocprof::{Domain, Profiler};
    ///
    /// let builder = Profiler::builder().domains([Domain::Copies, Domain::RuntimeApi]);
    /// ```
    pub fn domains(chosen: impl IntoIterator<Item = Domain>) { *domains = Vec::from_iter(chosen) }
    domains: Vec<Domain> as List<Domain> = Domain::DEFAULT.into();
    "What to trace besides kernels";

    /// Keeps the arguments of the API calls that are traced.
    pub fn call_arguments() { *call_arguments = true }
    call_arguments: bool as Flag;
    "Keep the arguments of traced API calls";

    /// How the replays of a graph are traced. Only NVIDIA's GPUs have any choice but the default.
    ///
    /// A graph that was instantiated before the profile started is always traced by kernel.
    pub fn graphs(detail: Graphs) { *graphs = detail }
    graphs: Graphs as Choice<Graphs>;
    "Trace each kernel of a graph, or whole replays";

    /// Traces the GPU only for as many steps as slow the program by `percent` in the mean.
    ///
    /// Regions are always recorded. The steps are chosen at random, and need not be marked.
    ///
    /// ```
    /// let builder = rocprof::Profiler::builder().overhead(2.0);
    /// ```
    pub fn overhead(percent: f64) { *overhead = Some(percent) }
    overhead: Option<f64> as Switch<Percent>;
    "Trace the GPU only as much as costs this, such as 2%";

    /// Keeps NVIDIA's CUPTI attached from the start, even while no GPU work is traced.
    ///
    /// Attaching waits for every running kernel, and blocks all launches meanwhile. So a program
    /// needs this if one of its kernels may be waiting for the host when tracing resumes.
    pub fn stay_attached() { *stay_attached = true }
    stay_attached: bool as Flag;
    "Keep CUPTI attached during pauses";

    /// Records PyTorch's operators, with their shapes and types, and its modules.
    ///
    /// It is for the Python package and for `rocprof-rs run`, which hook PyTorch.
    pub fn operators() { *operators = true }
    operators: bool as Flag;
    "Record PyTorch's operators and modules";

    /// Also sends each recorded region and mark to another profiler. Markers then cost more.
    pub fn forward(to: Forward) { *forward = Some(to) }
    forward: Option<Forward> as Switch<Choice<Forward>>;
    "Also send regions to another profiler";

    /// Records nothing until [`Profiler::resume`](crate::Profiler::resume).
    pub fn paused() { *paused = true }
    paused: bool as Flag;
    "Record nothing until the program or `ctl` resumes the profile";

    /// Keeps `rocprof-rs ctl` from steering the profile, which then opens no socket.
    pub fn no_ctl() { *no_ctl = true }
    no_ctl: bool as Flag;
    "Keep `rocprof-rs ctl` from steering the profile";

    /// Records nothing for this long after the start.
    pub fn delay(time: Duration) { *delay = time }
    delay: Duration as Time;
    "Record nothing for this long";

    /// Records for this long after the delay, and nothing afterwards.
    pub fn duration(time: Duration) { *duration = Some(time) }
    duration: Option<Duration> as Optional<Time>;
    "Record for this long, after the delay";

    /// Records only the steps that `schedule` chooses.
    pub fn schedule(steps: Schedule) { *schedule = Some(steps) }
    schedule: Option<Schedule> as Optional<Schedule>;
    "The steps to record, such as skip=10,record=3";

    /// Makes this a flight recorder, which keeps the last `time` in memory and writes only saves.
    ///
    /// Unless [`keep_size`](Self::keep_size) says otherwise, it keeps at most 256 MiB.
    pub fn keep_time(time: Duration) { *keep_time = Some(time) }
    keep_time: Option<Duration> as Optional<Time>;
    "Be a flight recorder, and keep this long";

    /// Makes this a flight recorder, which keeps the last `bytes` in memory and writes only saves.
    pub fn keep_size(bytes: u64) { *keep_size = Some(bytes) }
    keep_size: Option<u64> as Optional<Size>;
    "Be a flight recorder, and keep this much";

    /// Has the flight recorder save when a region of this name has been open for `limit`.
    pub fn save_when_slower(region: impl Into<String>, limit: Duration) {
        save_when_slower.push((region.into(), limit))
    }
    save_when_slower: Vec<(String, Duration)> as List<Limit>;
    "Save when a region is slow, such as step=2s";

    /// Has the flight recorder save when this file is touched. Many processes can share one.
    ///
    /// The default is the capture's path with `.trigger` added.
    pub fn save_trigger(path: impl Into<PathBuf>) { *save_trigger = Some(path.into()) }
    save_trigger: Option<PathBuf> as Optional<Path>;
    "Save when this file is touched";

    /// The least time from one save to the next. The default is 10 s.
    pub fn save_interval(interval: Duration) { *save_interval = interval }
    save_interval: Duration as Time = Duration::from_secs(10);
    "The least time between saves";

    /// Moves the capture to a numbered name, and starts another, whenever it reaches `bytes`.
    pub fn rotate_size(bytes: u64) { *rotate_size = Some(bytes) }
    rotate_size: Option<u64> as Optional<Size>;
    "Start another file at this size";

    /// Deletes all but the newest `files` rotated parts, or saves. By default all are kept.
    pub fn rotate_keep(files: usize) { *rotate_keep = Some(files) }
    rotate_keep: Option<usize> as Optional<Number<usize>>;
    "How many parts or saves to keep";
}
