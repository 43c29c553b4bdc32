//! Tells which processes ran together, as the ranks of one job, and which ran one after another.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use rocprof_core::model::Process;
use rocprof_profile::Run;

/// How far apart two hosts' wall clocks may be, and their processes still run together.
const WALL_SLACK_NANOS: i128 = 5_000_000_000;
/// Two processes of one host name whose machines booted further apart are on two clocks.
const BOOT_SLACK_NANOS: i128 = 1_000_000_000;

/// What places a process in a job.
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

    /// Files that name no host are from one if their times overlap.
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
    /// For each clock, a member that stands for all of those on it.
    hosts: Vec<Member>,
    ranks: BTreeSet<u32>,
}

impl Job {
    fn runs_beside(&self, new: &Member) -> bool {
        let mut hosts = self.hosts.iter();
        hosts.any(|host| host.shares_clock(new) && host.overlaps(new, 0, 0))
    }

    fn lacks(&self, new: &Member) -> bool {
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

/// The positions of each job's members, with the earliest job first.
///
/// Processes are of one job if they ran on one host at one time. So are those that ran at about
/// one time with different rank numbers, or on different hosts with collectives.
pub(crate) fn jobs(members: &[Member]) -> Vec<Vec<usize>> {
    let mut order: Vec<_> = members.iter().enumerate().collect();
    order.sort_by_key(|(_, member)| (member.process.start_unix_nanos, member.start()));
    let mut jobs: Vec<Job> = Vec::new();
    for (index, member) in order {
        let found =
            (jobs.iter().position(|job| job.runs_beside(member))).or_else(|| match member.boot() {
                Some(_) => jobs.iter().rposition(|job| job.lacks(member)),
                // Without dates, each host's first run goes with the others' first.
                None => jobs.iter().position(|job| job.lacks(member)),
            });
        let place = found.unwrap_or_else(|| {
            jobs.push(Job::default());
            jobs.len() - 1
        });
        jobs[place].add(index, member);
    }
    let in_order = |mut job: Job| {
        job.members
            .sort_by_key(|&it| (members[it].process.rank, it));
        job.members
    };
    jobs.into_iter().map(in_order).collect()
}

/// The stretches of rank numbers that none of `processes` has, up to the size that they state.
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

/// A capture keeps its variables in the order that they are believed.
fn job_size(process: &Process) -> Option<u32> {
    let is_size = |name: &str| {
        ["_SIZE", "_NTASKS", "_NRANKS"]
            .iter()
            .any(|it| name.ends_with(it))
    };
    let mut sizes = process.variables.iter().filter(|(name, _)| is_size(name));
    sizes.find_map(|(_, value)| value.trim().parse().ok())
}
