//! Instruction profiling: thread trace and PC sampling.

use std::ops::{RangeBounds, RangeInclusive};

use super::declare::options;
use super::filter::runs;
use super::syntax::{Choice, List, Name, Number, Optional, Pattern, Runs, Switch};
use super::thread_trace::ThreadTraces;
use super::{PcSampling, ThreadTrace, first_fault};

options! {
    struct InstructionOptions in instructions {
        /// Whether traces also go to the legacy tool's file. Only an input file sets it.
        copies_bytes: bool,
    }

    /// Traces the instructions of each kernel's first run, on AMD's GPUs from ROCm 7. A traced
    /// kernel runs alone. `rocprof-rs att` reads the result.
    ///
    /// ```
    /// use rocprof::{Profiler, ThreadTrace};
    ///
    /// let trace = ThreadTrace::new().shader_engines(0b11);
    /// let builder = Profiler::builder().thread_trace(trace).trace_kernels("gemm");
    /// ```
    pub fn thread_trace(settings: ThreadTrace) { *trace = Some(settings) }
    trace: Option<ThreadTrace> as Switch<ThreadTrace>;
    "Trace instructions: on, or such as cu=1,engines=0x3,buffer=64MiB";

    /// Reserves a thread trace for a later profile with these settings, which only the first profile can do.
    ///
    /// Each takes its buffer of GPU memory for as long as the process runs.
    pub fn declare_traces(traces: impl IntoIterator<Item = ThreadTrace>) { declared.extend(traces) }
    declared: Vec<ThreadTrace> as ThreadTraces;
    "Reserve thread traces for later profiles";

    /// Traces only the kernels whose demangled names match this regular expression.
    pub fn trace_kernels(pattern: impl Into<String>) { *kernels = Some(pattern.into()) }
    kernels: Option<String> as Optional<Pattern>;
    "Trace only the kernels that match";

    /// Traces only the kernels launched in regions of these names, or in regions nested in them.
    pub fn trace_regions(names: impl IntoIterator<Item: Into<String>>) {
        regions.extend(names.into_iter().map(Into::into))
    }
    regions: Vec<String> as List<Name>;
    "Trace only the kernels of these regions";

    /// Traces these runs of each kernel, counted from 1 among those in the chosen regions. Call it
    /// once for each range. The default is the first run.
    pub fn trace_iterations(range: impl RangeBounds<u64>) { iterations.push(runs(range)) }
    iterations: Vec<RangeInclusive<u64>> as List<Runs>;
    "Trace these runs of each kernel, in place of the first";

    /// Samples which instructions the GPU's waves are at. `rocprof-rs samples` reads the result.
    ///
    /// NVIDIA's GPUs then run kernels one at a time.
    pub fn pc_sampling(method: PcSampling) { *sampling = Some(method) }
    sampling: Option<PcSampling> as Switch<Choice<PcSampling>>;
    "Sample which instructions waves are at";

    /// The interval between PC samples: microseconds for host trap, and otherwise cycles.
    pub fn pc_interval(interval: u64) { *sampling_interval = Some(interval) }
    sampling_interval: Option<u64> as Optional<Number<u64>>;
    "Cycles between PC samples, or microseconds for host_trap";
}

impl InstructionOptions {
    /// Every thread trace that the process must reserve.
    pub(crate) fn traces(&self) -> impl Iterator<Item = &ThreadTrace> {
        self.trace.iter().chain(&self.declared)
    }

    /// The runs of each kernel to trace.
    pub(crate) fn traced_runs(&self) -> Vec<RangeInclusive<u64>> {
        match &*self.iterations {
            [] => vec![1..=1],
            chosen => chosen.to_vec(),
        }
    }

    pub(super) fn fault(&self) -> Option<String> {
        if let Some(Err(error)) = self.kernels.as_deref().map(regex_lite::Regex::new) {
            return Some(format!(
                "trace_kernels is not a regular expression: {error}"
            ));
        }
        let chooses =
            self.kernels.is_some() || !self.regions.is_empty() || self.traced_runs() != [1..=1];
        let fault = first_fault(&[
            (
                chooses && self.trace.as_ref().is_none_or(|trace| trace.is_stretch),
                "trace_kernels, trace_regions and trace_iterations need a thread_trace of dispatches",
            ),
            (
                self.iterations.iter().any(RangeInclusive::is_empty),
                "trace_iterations has a range with no run: they count from 1",
            ),
            (
                self.sampling_interval.is_some() && self.sampling.is_none(),
                "pc_interval needs pc_sampling",
            ),
        ]);
        fault.or_else(|| self.traces().find_map(ThreadTrace::fault))
    }
}
