//! Compares the ranks of a parallel job, finds stragglers, and aligns clocks.

mod clock;
mod delays;
mod doubt;
mod inferred;
pub(crate) mod job;
mod late;
mod lockstep;
mod sampled;
mod steady;
mod step_times;
mod straggler;
mod survey;
mod text;
mod workload;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use rocprof_core::Error;
use rocprof_core::model::Process;
use rocprof_profile::{By, Profile, Summary};

pub use self::clock::{Alignment, Clock};
pub use self::doubt::Doubt;
pub use self::straggler::Straggler;
use self::survey::Survey;
pub use self::survey::with_aligned_clocks;
pub(crate) use self::text::missing_note;
use crate::MpiJob;
use crate::steps::{SteadyState, StepOptions};

/// The ranks of a parallel job, side by side. It displays as a section for a terminal.
///
/// ```no_run
/// let profile = rocprof_profile::Profile::open(["job/"])?;
/// for straggler in rocprof_analysis::Ranks::of(&profile, &Default::default())?.stragglers {
///     println!("{straggler}");
/// }
/// # Ok::<(), rocprof_profile::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Ranks {
    /// The summary of all the inputs, as [`Profile::summary`] gives it.
    pub summary: Summary,
    /// Every rank that has a profile, in order. Empty unless processes ran together.
    pub all: Vec<Rank>,
    /// Each region and kernel, the largest gap between the median and the slowest rank first.
    pub spreads: Vec<Spread>,
    /// The ranks that delay the others, the worst first.
    pub stragglers: Vec<Straggler>,
    /// If there is no straggler, why one may have gone unnoticed.
    pub doubt: Option<Doubt>,
    /// What the ranks' MPI calls say, if any were recorded.
    pub mpi: Option<MpiJob>,
    /// How many steady steps the times cover. `None` if they cover the whole run.
    pub steps: Option<u64>,
    /// How many of those were compared one by one.
    compared_steps: u64,
    /// Each host's clock, starting with that of the first rank.
    pub clocks: Vec<Clock>,
    /// The rank numbers that have no profile.
    pub missing: Vec<RangeInclusive<u32>>,
    /// How many profiles belong to helper processes or to other jobs.
    others: usize,
    /// The steps of every process, if they were searched for.
    pub(crate) steady: Option<SteadyState>,
}

/// One rank. Its time is divided into waiting for other ranks, and work.
#[derive(Clone, Debug)]
pub struct Rank {
    /// `rank 3`, or `pid 71 on node2` where the files give no number.
    pub label: String,
    /// Its process.
    pub process: Arc<Process>,
    /// The length of its profile.
    pub duration: Duration,
    /// Its threads' time in regions, less their waiting and traced calls that wait for the GPU.
    pub host_work: Duration,
    /// Its threads' time in collectives.
    pub host_wait: Duration,
    /// The time for which it seems to have waited for a straggler in an ordinary region.
    pub inferred_wait: Duration,
    /// The time of its kernels, less collectives.
    pub gpu_work: Duration,
    /// The time of its collectives' kernels.
    pub gpu_wait: Duration,
    /// Whether enough of it was read to compare it. A truncated rank would seem to wait least.
    pub is_complete: bool,
}

/// How the own time of one region or kernel varies across the ranks.
#[derive(Clone, Debug)]
pub struct Spread {
    /// [`By::Region`] or [`By::Kernel`].
    pub by: By,
    /// The region's path, or the kernel's name.
    pub name: String,
    /// A kernel's short name.
    short_name: Option<String>,
    /// Whether these are the times of kernels, or of the host.
    pub on_gpu: bool,
    /// The least that a rank spent in it.
    pub min: Duration,
    /// What the median rank spent in it.
    pub median: Duration,
    /// The most that a rank spent in it.
    pub max: Duration,
    /// The [label](Rank::label) of that rank.
    pub max_rank: String,
}

impl Ranks {
    /// Reads the processes' files in parallel. Of several jobs, it compares the largest.
    pub fn of(profile: &Profile, options: &StepOptions) -> Result<Self, Error> {
        if profile.inputs().is_one_named_capture() {
            // One capture nearly always holds one process, for which a plain summary is faster.
            let summary = profile.summary()?;
            if summary.runs().len() < 2
                && summary
                    .runs()
                    .iter()
                    .all(|it| it.process().job_size.is_none())
            {
                return Ok(Self::without_job(summary));
            }
        }
        let (survey, search) = Survey::with_step_search(profile, options, true)?;
        let steady = survey.has_ranks().then(|| search.finish()).transpose()?;
        let ranks = survey.compare(profile, steady.as_ref().unwrap_or(&SteadyState::default()))?;
        Ok(Self { steady, ..ranks })
    }

    pub(crate) fn with_steps(profile: &Profile, steady: &SteadyState) -> Result<Self, Error> {
        Survey::of(profile, true)?.compare(profile, steady)
    }

    fn without_job(summary: Summary) -> Self {
        Self {
            summary,
            ..Self::default()
        }
    }
}
