//! Groups processes into jobs: those that ran together are the ranks of one job.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use rocprof_core::model::Process;
use rocprof_profile::Run;

/// The allowed error between two hosts' wall clocks when testing for overlap.
const WALL_SLACK_NANOS: i128 = 5_000_000_000;
/// Processes with one host name are on different clocks if their boot times differ by more.
const BOOT_SLACK_NANOS: i128 = 1_000_000_000;

/// The facts that assign a process to a job.
#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub(crate) process: Arc<Process>,
    /// On its own boot clock.
    span: RangeInclusive<i128>,
    pub(super) communicates: bool,
}

impl Member {
    pub(crate) fn new(run: &Run, communicates: bool) -> Self {
        let process = Arc::clone(&run.conclusion.process);
        let (start, end) = (process.start, run.conclusion.end.max(process.start));
        Self {
            process,
            span: start.nanos().into()..=end.nanos().into(),
            communicates,
        }
    }

    /// When its machine booted, in nanoseconds since 1970.
    pub(super) fn boot(&self) -> Option<i128> {
        let wall = self.process.start_unix_nanos;
        (wall != 0).then(|| i128::from(wall) - self.span.start())
    }

    pub(super) fn start(&self) -> i128 {
        *self.span.start()
    }

    fn overlaps(&self, other: &Self, offset: i128, slack: i128) -> bool {
        self.span.start() + offset <= other.span.end() + slack
            && *other.span.start() <= self.span.end() + offset + slack
    }

    /// Processes without a host name share a clock if their times overlap.
    pub(super) fn shares_clock(&self, other: &Self) -> bool {
        let boots = self.boot().zip(other.boot());
        self.process.host == other.process.host
            && boots.is_none_or(|(a, b)| (a - b).abs() < BOOT_SLACK_NANOS)
            && (!self.process.host.is_empty() || self.overlaps(other, 0, 0))
    }
}

/// One run of a program, on any number of hosts.
#[derive(Debug, Default)]
struct Job {
    members: Vec<usize>,
    /// One representative member for each clock.
    hosts: Vec<Member>,
    ranks: BTreeSet<u32>,
}

impl Job {
    fn runs_beside(&self, new: &Member) -> bool {
        let mut hosts = self.hosts.iter();
        hosts.any(|host| host.shares_clock(new) && host.overlaps(new, 0, 0))
    }

    fn can_admit(&self, new: &Member) -> bool {
        let is_about_then = |host: &Member| match (host.boot(), new.boot()) {
            (Some(own), Some(other)) => host.overlaps(new, own - other, WALL_SLACK_NANOS),
            (own, other) => own == other,
        };
        let fits = match new.process.rank {
            Some(rank) => !self.ranks.is_empty() && !self.ranks.contains(&rank),
            None => {
                new.communicates
                    && self.hosts.iter().any(|host| host.communicates)
                    && !self.hosts.iter().any(|host| host.shares_clock(new))
            }
        };
        fits && self.hosts.iter().any(is_about_then)
    }

    fn add(&mut self, index: usize, new: &Member) {
        self.members.push(index);
        self.ranks.extend(new.process.rank);
        match self.hosts.iter_mut().find(|host| host.shares_clock(new)) {
            Some(host) => {
                host.span = *host.span.start()..=*host.span.end().max(new.span.end());
                host.communicates |= new.communicates;
            }
            None => self.hosts.push(new.clone()),
        }
    }
}

/// The indices of each job's members, with the earliest job first.
///
/// Processes belong to one job if they overlap on one host, or ran at about the same time with
/// different rank numbers, or on different hosts with collectives.
pub(crate) fn jobs(members: &[Member]) -> Vec<Vec<usize>> {
    let mut order: Vec<_> = members.iter().enumerate().collect();
    order.sort_by_key(|(_, member)| (member.process.start_unix_nanos, member.start()));
    let mut jobs: Vec<Job> = Vec::new();
    for (index, member) in order {
        let found =
            (jobs.iter().position(|job| job.runs_beside(member))).or_else(|| match member.boot() {
                Some(_) => jobs.iter().rposition(|job| job.can_admit(member)),
                // Without wall-clock times, the nth runs of all hosts form one job.
                None => jobs.iter().position(|job| job.can_admit(member)),
            });
        let job_index = found.unwrap_or_else(|| {
            jobs.push(Job::default());
            jobs.len() - 1
        });
        jobs[job_index].add(index, member);
    }
    let in_order = |mut job: Job| {
        job.members
            .sort_by_key(|&it| (members[it].process.rank, it));
        job.members
    };
    jobs.into_iter().map(in_order).collect()
}

/// The ranges of rank numbers that have no process, up to the job's declared size.
pub(crate) fn missing<'a>(
    processes: impl Iterator<Item = &'a Process> + Clone,
) -> Vec<RangeInclusive<u32>> {
    let present: BTreeSet<u32> = processes.clone().filter_map(|it| it.rank).collect();
    let size = processes.filter_map(job_size).max();
    let beyond = size.filter(|size| present.last().is_some_and(|last| last < size));
    let (mut gaps, mut next) = (Vec::new(), 0);
    for rank in present.into_iter().chain(beyond) {
        gaps.extend((next < rank).then(|| next..=rank - 1));
        next = rank.saturating_add(1);
    }
    gaps
}

/// MPI knows best. A capture lists its variables with the most reliable first.
fn job_size(process: &Process) -> Option<u32> {
    let is_size = |name: &str| {
        ["_SIZE", "_NTASKS", "_NRANKS"]
            .iter()
            .any(|it| name.ends_with(it))
    };
    let mut sizes = process.variables.iter().filter(|(name, _)| is_size(name));
    (process.job_size).or_else(|| sizes.find_map(|(_, value)| value.trim().parse().ok()))
}
