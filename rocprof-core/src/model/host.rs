use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use super::Timestamp;

/// One profile of one process. A process that was profiled twice appears twice.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Process {
    /// The operating system's id.
    pub pid: u32,
    /// The id of the process that started it, or 0 if unknown.
    pub parent_pid: u32,
    /// The machine's name.
    pub host: String,
    /// The command line.
    pub command: Vec<String>,
    /// Its rank in a parallel job.
    pub rank: Option<u32>,
    /// The size of `MPI_COMM_WORLD`, if MPI itself gave that and the rank.
    pub job_size: Option<u32>,
    /// The rank and device variables that were set. The rest of the environment is never kept.
    pub variables: Vec<(String, String)>,
    /// What traced the GPU, with its version. Empty if only the host was recorded.
    pub gpu_backend: String,
    /// When the profile began.
    pub start: Timestamp,
    /// The same moment in nanoseconds since 1970, or 0 if unknown.
    pub start_unix_nanos: u64,
}

/// A process's place in `MPI_COMM_WORLD`, which is often learnt after its profile has begun.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Membership {
    pub rank: u32,
    pub size: u32,
}

/// `train (pid 7, rank 0, on node3)`, without the parts that are unknown.
impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let program = self
            .command
            .first()
            .and_then(|path| path.rsplit('/').next());
        f.write_str(program.unwrap_or("process"))?;
        let details = [
            (self.pid != 0).then(|| format!("pid {}", self.pid)),
            self.rank.map(|rank| format!("rank {rank}")),
            (!self.host.is_empty()).then(|| format!("on {}", self.host)),
        ];
        let details: Vec<_> = details.into_iter().flatten().collect();
        if !details.is_empty() {
            write!(f, " ({})", details.join(", "))?;
        }
        Ok(())
    }
}

/// A thread of a profiled process.
#[derive(Debug)]
#[non_exhaustive]
pub struct Thread {
    /// The process that it belongs to.
    pub process: Arc<Process>,
    /// Unique among the process's threads, unlike `tid`, which the system reuses.
    pub number: u32,
    /// The operating system's id.
    pub tid: u32,
    /// Its name.
    pub name: Label,
}

impl Thread {
    /// Describes a thread.
    #[doc(hidden)]
    pub fn new(process: Arc<Process>, number: u32, tid: u32, name: &str) -> Self {
        Self {
            process,
            number,
            tid,
            name: Label::new(name),
        }
    }
}

/// A name that can change during a run. It reads as the latest one seen so far.
#[derive(Debug, Default)]
pub struct Label(Mutex<Arc<str>>);

impl Label {
    pub(crate) fn new(name: &str) -> Self {
        Self(Mutex::new(name.into()))
    }

    /// The name, or an empty string if none was given.
    pub fn get(&self) -> Arc<str> {
        Arc::clone(&self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Changes the name. An empty name is ignored.
    pub(crate) fn set(&self, name: Arc<str>) {
        if !name.is_empty() {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = name;
        }
    }
}
