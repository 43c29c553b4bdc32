//! What a profile is asked to do, by its builder and by the environment.
//!
//! Each option is declared in one place, by [`options!`](declare::options).

mod builder;
mod choices;
mod counting;
mod declare;
mod domain;
#[cfg(recorder)]
mod environment;
mod filter;
mod instructions;
mod request;
mod schedule;
mod syntax;
#[cfg(test)]
mod tests;
mod thread_trace;
mod trace_input;

use std::path::PathBuf;
use std::time::Duration;

use rocprof_profile::Format;

pub use self::builder::Builder;
pub(crate) use self::builder::Options;
pub use self::choices::{Clock, Forward, Gpu, Graphs, PcSampling, WhenFull};
pub(crate) use self::counting::CounterOptions;
pub use self::counting::check_plan;
pub use self::declare::Setting;
pub use self::domain::Domain;
#[cfg(recorder)]
pub use self::environment::unwrapped;
#[cfg(recorder)]
pub(crate) use self::environment::{path_variable, requested_output};
pub(crate) use self::filter::{KernelFilter, kernel_pattern};
pub(crate) use self::instructions::InstructionOptions;
pub use self::request::Request;
pub(crate) use self::schedule::Phase;
pub use self::schedule::Schedule;
pub use self::thread_trace::ThreadTrace;
use crate::common::limits::MAX_BUFFER_SIZE;
use crate::{Error, ErrorKind};

/// Each variable's name starts with this.
const PREFIX: &str = "ROCPROF_RS_";

pub(crate) const DEFAULT_OUTPUT: &str = "%tag%-%pid%.rocprof";

/// For a profile that is wanted only for what it prints.
pub(crate) const NO_OUTPUT: &str = "/dev/null";

impl Options {
    /// For a rank that is not profiled: they record nothing, and never write.
    pub(crate) fn idle() -> Self {
        Self {
            gpu: Gpu::None,
            domains: Vec::new(),
            duration: Some(Duration::ZERO),
            write_interval: Duration::MAX,
            ..Self::default()
        }
    }

    pub(crate) fn is_flight_recorder(&self) -> bool {
        self.keep_time.is_some() || self.keep_size.is_some()
    }

    /// Whether the GPU is traced from the profile's first moment.
    pub(crate) fn starts_tracing(&self) -> bool {
        let is_skipped = self.schedule.is_some_and(|it| it.phase(0) == Phase::Skip);
        !self.paused && self.delay.is_zero() && !is_skipped
    }

    pub(crate) fn selects_rank(&self, rank: u32) -> bool {
        let ranks = self.ranks.as_ref();
        ranks.is_none_or(|ranks| ranks.iter().any(|range| range.contains(&rank)))
    }

    /// Applies the `ROCPROF_RS_*` variables, and refuses what cannot be done.
    #[cfg(recorder)]
    pub(crate) fn resolve(mut self) -> Result<Self, Error> {
        environment::apply(&mut self)?;
        self.checked()
    }

    /// Resolved options, for the profile that starts as a library loads.
    pub(crate) fn at_load(mut self, output: PathBuf) -> Result<Self, Error> {
        self.counting.is_at_load = true;
        Self { output, ..self }.without_fault()
    }

    /// Reads the input file, and refuses what cannot be done.
    pub(crate) fn checked(mut self) -> Result<Self, Error> {
        self.counting.read_input()?;
        let taken = (self.instructions).take_from(&self.counting.input_plan.traces);
        taken.map_err(|fault| Error::new(ErrorKind::InvalidOption, fault))?;
        self.without_fault()
    }

    /// A notice for each part of the input file that has settings with no effect.
    pub(crate) fn unapplied_input(&self) -> impl Iterator<Item = String> {
        self.counting.input_plan.traces.iter().filter_map(|trace| {
            let (part, names) = (&trace.name, trace_input::unapplied(trace).join(", "));
            let notice = format!("these settings of the input file's {part} were not applied");
            (!names.is_empty()).then(|| format!("{notice}: {names}"))
        })
    }

    fn without_fault(self) -> Result<Self, Error> {
        match self.fault() {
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
            (
                "pc_interval",
                self.instructions.sampling_interval == Some(0),
            ),
            ("rotate_keep", self.rotate_keep == Some(0)),
        ];
        if let Some((option, _)) = amounts.into_iter().find(|&(_, is_zero)| is_zero) {
            return Some(format!("{option} is 0: give more, or leave it unset"));
        }
        let of_a_group = (self.filter.fault())
            .or_else(|| self.instructions.fault())
            .or_else(|| self.counting.fault());
        if of_a_group.is_some() {
            return of_a_group;
        }
        let saves = !self.save_when_slower.is_empty() || self.save_trigger.is_some();
        let counts = self.counting.counts_dispatches() || !self.counting.device_counters.is_empty();
        let profiles_instructions =
            self.instructions.trace.is_some() || self.instructions.sampling.is_some();
        first_fault(&[
            (
                counts && profiles_instructions,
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
                (self.overhead).is_some_and(|percent| !(percent > 0.0 && percent <= 100.0)),
                "overhead is a percentage above 0 and up to 100",
            ),
            (
                self.overhead.is_some() && self.schedule.is_some(),
                "overhead and schedule both choose which steps to trace: set one",
            ),
            (
                self.graphs != Graphs::Kernels && (counts || profiles_instructions),
                "counters and PC sampling need each kernel: leave graphs at kernels",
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
        ])
    }
}

/// The message of the first check that holds.
fn first_fault(checks: &[(bool, &str)]) -> Option<String> {
    let failed = checks.iter().find(|&&(is_fault, _)| is_fault);
    failed.map(|&(_, message)| message.to_owned())
}
