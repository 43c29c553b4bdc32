//! Looking inside kernels: thread trace and PC sampling.

use std::fmt;
use std::ops::RangeInclusive;

use super::Builder;
use super::parse::{self, Parsed};

/// How AMD's hardware traces waves, instruction by instruction. See [`Builder::thread_trace`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThreadTrace {
    pub(crate) unit: u64,
    pub(crate) simd: u64,
    pub(crate) engines: u64,
    pub(crate) buffer_size: u64,
    pub(crate) counters: Vec<String>,
    pub(crate) counter_period: u64,
    pub(crate) is_stretch: bool,
}

impl Default for ThreadTrace {
    fn default() -> Self {
        Self {
            unit: 1,
            simd: 0xf,
            engines: 1,
            buffer_size: 128 << 20,
            counters: Vec::new(),
            counter_period: 8,
            is_stretch: false,
        }
    }
}

impl ThreadTrace {
    /// Traces dispatches, on compute unit 1 of the first shader engine, into 128 MiB.
    pub fn new() -> Self {
        Self::default()
    }

    /// The compute unit, from 0 to 15, whose instructions each shader engine traces.
    #[must_use]
    pub fn compute_unit(self, unit: u8) -> Self {
        Self {
            unit: unit.into(),
            ..self
        }
    }

    /// That unit's SIMDs: a mask on gfx9, and the number of one on later GPUs.
    #[must_use]
    pub fn simd(self, simd: u8) -> Self {
        Self {
            simd: simd.into(),
            ..self
        }
    }

    /// A mask of the shader engines to trace.
    #[must_use]
    pub fn shader_engines(self, engines: u64) -> Self {
        Self { engines, ..self }
    }

    /// The GPU memory that one trace may fill, of 1 MiB or more.
    #[must_use]
    pub fn buffer_size(self, buffer_size: u64) -> Self {
        Self {
            buffer_size,
            ..self
        }
    }

    /// Also reads these `SQ_` counters, once in each `period`, which is from 1 to 32. Only on gfx9.
    #[must_use]
    pub fn counters(self, names: impl IntoIterator<Item: Into<String>>, period: u8) -> Self {
        let counters = names.into_iter().map(Into::into).collect();
        Self {
            counters,
            counter_period: period.into(),
            ..self
        }
    }

    /// Traces each stretch of time in which the profile records, and serialises nothing.
    #[must_use]
    pub fn stretch(self) -> Self {
        Self {
            is_stretch: true,
            ..self
        }
    }

    pub(super) fn parse(text: &str) -> Parsed<Self> {
        let expected = || "on, or settings such as cu=1,simd=0xf,engines=0x1,buffer=128MiB,counters=SQ_A+SQ_B,period=8,stretch";
        let number = |text: &str| {
            let number = match text.to_lowercase().strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16),
                None => text.parse(),
            };
            number.map_err(|_| expected())
        };
        let mut trace = Self::default();
        for part in text
            .split(',')
            .map(str::trim)
            .filter(|part| !part.is_empty())
        {
            let (key, value) = part.split_once('=').unwrap_or((part, ""));
            match (&*key.trim().to_lowercase(), value.trim()) {
                ("on" | "1" | "true" | "yes", "") => {}
                ("stretch", "") => trace.is_stretch = true,
                ("cu", value) => trace.unit = number(value)?,
                ("simd", value) => trace.simd = number(value)?,
                ("engines", value) => trace.engines = number(value)?,
                ("period", value) => trace.counter_period = number(value)?,
                ("buffer", value) => {
                    trace.buffer_size = parse::size(value).or_else(|expected| {
                        number(value)
                            .ok()
                            .filter(|&bytes| bytes >= 4096)
                            .ok_or(expected)
                    })?
                }
                ("counters", names) => {
                    let names = names.split(['+', ' ']).filter(|name| !name.is_empty());
                    trace.counters = names.map(str::to_uppercase).collect();
                }
                _ => return Err(expected().into()),
            }
        }
        Ok(trace)
    }

    fn fault(&self) -> Option<&'static str> {
        let faults = [
            (
                self.unit > 15,
                "a thread trace's compute unit is from 0 to 15",
            ),
            (self.simd > 15, "a thread trace's simd is from 0 to 15"),
            (
                self.engines == 0,
                "a thread trace's mask of shader engines is empty",
            ),
            (
                self.buffer_size < 1 << 20,
                "a thread trace's buffer is under its limit of 1 MiB",
            ),
            (
                !(1..=32).contains(&self.counter_period),
                "a thread trace's counter period is from 1 to 32",
            ),
            (
                self.counters.iter().any(|name| !name.starts_with("SQ_")),
                "a thread trace can read only SQ_ counters",
            ),
        ];
        faults
            .into_iter()
            .find_map(|(is_fault, fault)| is_fault.then_some(fault))
    }
}

/// As `ROCPROF_RS_THREAD_TRACE` takes it.
impl fmt::Display for ThreadTrace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            unit,
            simd,
            engines,
            buffer_size,
            ..
        } = self;
        write!(
            f,
            "cu={unit},simd={simd:#x},engines={engines:#x},buffer={buffer_size}B"
        )?;
        if !self.counters.is_empty() || self.counter_period != Self::new().counter_period {
            write!(
                f,
                ",counters={},period={}",
                self.counters.join("+"),
                self.counter_period
            )?;
        }
        f.write_str(if self.is_stretch { ",stretch" } else { "" })
    }
}

/// How a GPU's program counters are sampled. See [`Builder::pc_sampling`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PcSampling {
    /// The best that each GPU has. It is the only choice on NVIDIA's.
    Auto,
    /// The driver interrupts waves. On AMD's GPUs from gfx90a.
    HostTrap,
    /// The hardware notes a wave, and why it is stalled. On AMD's GPUs from gfx942.
    Stochastic,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct InstructionOptions {
    pub(crate) trace: Option<ThreadTrace>,
    pub(crate) declared: Vec<ThreadTrace>,
    pub(crate) kernels: Option<String>,
    /// Empty for all.
    pub(crate) regions: Vec<String>,
    pub(crate) iterations: Vec<RangeInclusive<u64>>,
    /// Whether traces also go to the legacy tool's file. Only an input file sets it.
    pub(crate) copies_bytes: bool,
    pub(crate) sampling: Option<PcSampling>,
    pub(crate) sampling_interval: Option<u64>,
}

impl Default for InstructionOptions {
    fn default() -> Self {
        Self {
            trace: None,
            declared: Vec::new(),
            kernels: None,
            regions: Vec::new(),
            iterations: vec![1..=1],
            copies_bytes: false,
            sampling: None,
            sampling_interval: None,
        }
    }
}

impl InstructionOptions {
    /// Every thread trace that the process is to provide for.
    pub(crate) fn traces(&self) -> impl Iterator<Item = &ThreadTrace> {
        self.trace.iter().chain(&self.declared)
    }

    pub(super) fn fault(&self) -> Option<String> {
        if let Some(Err(error)) = self.kernels.as_deref().map(regex_lite::Regex::new) {
            return Some(format!("trace_kernels is no regular expression: {error}"));
        }
        let chooses =
            self.kernels.is_some() || !self.regions.is_empty() || self.iterations != [1..=1];
        let faults = [
            (
                chooses && self.trace.as_ref().is_none_or(|trace| trace.is_stretch),
                "trace_kernels, trace_regions and trace_iterations need a thread_trace of dispatches",
            ),
            (
                self.iterations
                    .iter()
                    .all(|runs| runs.is_empty() || *runs.end() == 0),
                "trace_iterations has no run: they count from 1",
            ),
            (
                self.sampling_interval.is_some() && self.sampling.is_none(),
                "pc_interval needs pc_sampling",
            ),
        ];
        let fault = faults
            .into_iter()
            .find_map(|(is_fault, fault)| is_fault.then_some(fault));
        fault
            .or_else(|| self.traces().find_map(ThreadTrace::fault))
            .map(String::from)
    }
}

impl Builder {
    /// Traces the instructions of each kernel's first run, on AMD's GPUs from ROCm 7. A traced
    /// kernel runs alone. `rocprof-rs att` reads the result.
    ///
    /// ```
    /// use rocprof::{Profiler, ThreadTrace};
    ///
    /// let trace = ThreadTrace::new().shader_engines(0b11);
    /// let builder = Profiler::builder().thread_trace(trace).trace_kernels("gemm");
    /// ```
    pub fn thread_trace(mut self, trace: ThreadTrace) -> Self {
        self.0.instructions.trace = Some(trace);
        self
    }

    /// Provides for a later profile with these settings, which only the first profile can do.
    ///
    /// Each takes its buffer of GPU memory for as long as the process runs.
    pub fn declare_traces(mut self, traces: impl IntoIterator<Item = ThreadTrace>) -> Self {
        self.0.instructions.declared.extend(traces);
        self
    }

    /// Traces only the kernels whose demangled names match this regular expression.
    pub fn trace_kernels(mut self, pattern: impl Into<String>) -> Self {
        self.0.instructions.kernels = Some(pattern.into());
        self
    }

    /// Traces only the kernels launched in regions of these names, or in regions nested in them.
    pub fn trace_regions(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        (self.0.instructions.regions).extend(names.into_iter().map(Into::into));
        self
    }

    /// Traces these runs of each kernel, counted from 1 among those in the chosen regions.
    pub fn trace_iterations(mut self, runs: impl IntoIterator<Item = RangeInclusive<u64>>) -> Self {
        self.0.instructions.iterations = runs.into_iter().collect();
        self
    }

    /// Samples which instructions the GPU's waves are at. `rocprof-rs samples` reads the result.
    ///
    /// NVIDIA's GPUs then run kernels one at a time.
    pub fn pc_sampling(mut self, method: PcSampling) -> Self {
        self.0.instructions.sampling = Some(method);
        self
    }

    /// The interval between PC samples: microseconds for host trap, and otherwise cycles.
    pub fn pc_interval(mut self, interval: u64) -> Self {
        self.0.instructions.sampling_interval = Some(interval);
        self
    }
}
