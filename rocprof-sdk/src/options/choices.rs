//! The options whose value is one of a few keywords.

use super::syntax::Keyword;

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

impl Keyword for WhenFull {
    const NAMES: &[(&str, Self)] = &[("drop", Self::Drop), ("wait", Self::Wait)];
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

impl Keyword for Clock {
    const NAMES: &[(&str, Self)] = &[("auto", Self::Auto), ("boot", Self::Boot)];
}

/// A marker API that other profilers listen to. See [`Builder::forward`](crate::Builder::forward).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Forward {
    /// AMD's, for rocprofv3.
    Roctx,
    /// NVIDIA's, for Nsight.
    Nvtx,
}

impl Keyword for Forward {
    const NAMES: &[(&str, Self)] = &[("roctx", Self::Roctx), ("nvtx", Self::Nvtx)];
}

/// How a GPU's program counters are sampled.
///
/// See [`Builder::pc_sampling`](crate::Builder::pc_sampling).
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

impl Keyword for PcSampling {
    const NAMES: &[(&str, Self)] = &[
        ("auto", Self::Auto),
        ("host_trap", Self::HostTrap),
        ("stochastic", Self::Stochastic),
    ];
    const ON: Option<Self> = Some(Self::Auto);
}

/// How the replays of a graph are traced. See [`Builder::graphs`](crate::Builder::graphs).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Graphs {
    /// Each kernel and copy of each replay.
    #[default]
    Kernels,
    /// One record for each replay, which costs far less.
    Whole,
    /// Whole replays, but each kernel of about one in fifty.
    Sampled,
}

impl Keyword for Graphs {
    const NAMES: &[(&str, Self)] = &[
        ("kernels", Self::Kernels),
        ("whole", Self::Whole),
        ("sampled", Self::Sampled),
    ];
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

impl Keyword for Gpu {
    const NAMES: &[(&str, Self)] = &[
        ("auto", Self::Auto),
        ("none", Self::None),
        ("amd", Self::Amd),
        ("nvidia", Self::Nvidia),
    ];
}
