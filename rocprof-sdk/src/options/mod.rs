//! What a profile is asked to do, by its builder and by the environment.

mod builder;
mod counting;
mod environment;
mod instructions;
mod parse;
mod schedule;
mod settings;
mod trace_input;
mod tracing;

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use rocprof_profile::Format;

pub use self::builder::Builder;
pub(crate) use self::counting::CounterOptions;
pub(crate) use self::environment::{path_variable, requested_output};
pub(crate) use self::instructions::InstructionOptions;
pub use self::instructions::{PcSampling, ThreadTrace};
pub(crate) use self::schedule::Phase;
pub use self::schedule::Schedule;
pub use self::settings::{OPTIONS, OptionHelp};
pub(crate) use self::trace_input::unapplied;
pub(crate) use self::tracing::KernelFilter;
pub use self::tracing::{Domain, Forward};
use crate::limits::MAX_BUFFER_SIZE;
use crate::{Error, ErrorKind};

pub(crate) const DEFAULT_OUTPUT: &str = "%tag%-%pid%.rocprof";

/// For a profile that is wanted only for what it prints.
pub(crate) const NO_OUTPUT: &str = "/dev/null";

/// What a marker does when its thread's buffer is full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenFull {
    /// It is dropped and counted, and the program runs on.
    #[default]
    Drop,
    /// It waits for the collector, so nothing is lost.
    Wait,
}

/// Which vendor's GPUs to trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gpu {
    /// Whichever the machine has.
    #[default]
    Auto,
    /// None: record the host alone, and load no vendor library.
    None,
    /// AMD's, through rocprofiler-sdk.
    Amd,
    /// NVIDIA's, through CUPTI.
    Nvidia,
}

/// What markers read the time from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    /// The processor's counter where the kernel trusts it, and otherwise the boot clock.
    #[default]
    Auto,
    /// `CLOCK_BOOTTIME`, which costs more.
    Boot,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Options {
    pub(crate) output: PathBuf,
    pub(crate) exports: Vec<Format>,
    pub(crate) ranks: Option<Vec<RangeInclusive<u32>>>,
    pub(crate) write_interval: Duration,
    pub(crate) finish_timeout: Duration,

    pub(crate) buffer_size: u64,
    pub(crate) when_full: WhenFull,
    pub(crate) clock: Clock,

    pub(crate) gpu: Gpu,
    pub(crate) require_gpu: bool,
    pub(crate) domains: Vec<Domain>,
    pub(crate) call_arguments: bool,
    pub(crate) forward: Option<Forward>,
    pub(crate) filter: KernelFilter,
    pub(crate) counting: CounterOptions,

    pub(crate) instructions: InstructionOptions,
    pub(crate) paused: bool,
    pub(crate) schedule: Option<Schedule>,
    pub(crate) delay: Duration,
    pub(crate) duration: Option<Duration>,

    pub(crate) keep_time: Option<Duration>,
    pub(crate) keep_size: Option<u64>,
    pub(crate) save_when_slower: Vec<(String, Duration)>,
    pub(crate) save_trigger: Option<PathBuf>,
    pub(crate) save_interval: Duration,

    pub(crate) rotate_size: Option<u64>,
    pub(crate) rotate_keep: Option<usize>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            output: DEFAULT_OUTPUT.into(),
            exports: Vec::new(),
            ranks: None,
            write_interval: Duration::from_millis(100),
            finish_timeout: Duration::from_secs(10),
            buffer_size: 8 << 20,
            when_full: WhenFull::default(),
            clock: Clock::default(),
            gpu: Gpu::default(),
            require_gpu: false,
            domains: vec![Domain::Copies, Domain::Markers],
            call_arguments: false,
            forward: None,
            filter: KernelFilter::default(),
            instructions: InstructionOptions::default(),
            counting: CounterOptions::default(),
            paused: false,
            schedule: None,
            delay: Duration::ZERO,
            duration: None,
            keep_time: None,
            keep_size: None,
            save_when_slower: Vec::new(),
            save_trigger: None,
            save_interval: Duration::from_secs(10),
            rotate_size: None,
            rotate_keep: None,
        }
    }
}

impl Options {
    /// For a rank that is not profiled: they record nothing, and never write.
    pub(crate) fn idle() -> Self {
        Self {
            gpu: Gpu::None,
            duration: Some(Duration::ZERO),
            write_interval: Duration::MAX,
            ..Self::default()
        }
    }

    pub(crate) fn is_flight_recorder(&self) -> bool {
        self.keep_time.is_some() || self.keep_size.is_some()
    }

    pub(crate) fn selects_rank(&self, rank: u32) -> bool {
        let ranks = self.ranks.as_ref();
        ranks.is_none_or(|ranks| ranks.iter().any(|range| range.contains(&rank)))
    }

    /// Applies the `ROCPROF_RS_*` variables, and refuses what cannot be done.
    pub(crate) fn resolve(mut self) -> Result<Self, Error> {
        environment::apply(&mut self)?;
        self.checked()
    }

    pub(crate) fn with_output(mut self, output: PathBuf) -> Result<Self, Error> {
        self.counting.is_at_load = true;
        Self { output, ..self }.checked()
    }

    fn checked(mut self) -> Result<Self, Error> {
        // A file that cannot be read is among the other faults.
        let traces = self
            .counting
            .plan()
            .map(|plan| plan.traces)
            .unwrap_or_default();
        match self
            .instructions
            .take_from(&traces)
            .err()
            .or_else(|| self.fault())
        {
            Some(fault) => Err(Error::new(ErrorKind::InvalidOption, fault)),
            None => Ok(self),
        }
    }

    fn fault(&self) -> Option<String> {
        let unwritable = |format: &Format| Some((*format, format.missing_feature()?));
        if let Some((format, feature)) = self.exports.iter().find_map(unwritable) {
            return Some(format!(
                "the {format} export needs rocprof's `{feature}` cargo feature"
            ));
        }
        let is_export = |format: &Format| *format != Format::Capture;
        if let Some(format) = Format::of_path(&self.output).filter(is_export) {
            let output = self.output.display();
            return Some(format!(
                "the output is a capture, which {output} does not name: end it in .rocprof, and \
                 export {format} beside it (ROCPROF_RS_EXPORT={format})"
            ));
        }
        let amounts = [
            ("duration", self.duration == Some(Duration::ZERO)),
            ("keep_time", self.keep_time == Some(Duration::ZERO)),
            ("keep_size", self.keep_size == Some(0)),
            ("rotate_size", self.rotate_size == Some(0)),
            ("rotate_keep", self.rotate_keep == Some(0)),
        ];
        if let Some((option, _)) = amounts.into_iter().find(|&(_, is_zero)| is_zero) {
            return Some(format!("{option} is 0: give more, or leave it unset"));
        }
        if let Err(fault) = self.filter.patterns() {
            return Some(fault);
        }
        if let Some(fault) = self.instructions.fault() {
            return Some(fault);
        }
        if let Some(fault) = self.counting.fault() {
            return Some(fault);
        }
        let saves = !self.save_when_slower.is_empty() || self.save_trigger.is_some();
        let counts = self.counting.counts_dispatches() || !self.counting.device_counters.is_empty();
        let looks_inside =
            self.instructions.trace.is_some() || self.instructions.sampling.is_some();
        let faults = [
            (
                counts && looks_inside,
                "counters cannot be collected beside a thread trace or PC sampling: choose one",
            ),
            (
                self.output.as_os_str().is_empty(),
                "the output path is empty",
            ),
            (
                self.ranks.as_ref().is_some_and(Vec::is_empty),
                "the list of ranks is empty",
            ),
            (
                self.buffer_size > MAX_BUFFER_SIZE,
                "buffer_size is over its limit of 4 GiB",
            ),
            (
                self.require_gpu && self.gpu == Gpu::None,
                "require_gpu is set, but gpu is none",
            ),
            (
                self.schedule.is_some_and(|schedule| !schedule.records()),
                "the schedule records no step",
            ),
            (
                saves && !self.is_flight_recorder(),
                "saves need a flight recorder: set keep_time or keep_size",
            ),
            (
                self.rotate_size.is_some() && self.is_flight_recorder(),
                "a flight recorder cannot rotate: set rotate_size, or keep_time and keep_size",
            ),
            (
                self.rotate_keep.is_some()
                    && self.rotate_size.is_none()
                    && !self.is_flight_recorder(),
                "rotate_keep needs rotate_size, or a flight recorder",
            ),
        ];
        faults
            .into_iter()
            .find_map(|(is_fault, fault)| is_fault.then(|| fault.to_owned()))
    }
}
