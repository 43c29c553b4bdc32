//! Brings the hosts of a job to one clock.

use std::sync::Arc;
use std::time::Duration;

use rocprof_core::model::Timestamp;

use super::job::Member;
use super::survey::label;
use super::workload::Workload;

/// How many ends of each collective are kept at most.
const MAX_ENDS: usize = 128;
/// Fewer say too little of their own scatter.
const MIN_ENDS: usize = 5;
/// Ends that scatter more than this are no better than wall clocks, unless those are far out.
const WALL_QUALITY_NANOS: u64 = 1_000_000;

/// How one host's times are brought to the job's clock.
#[derive(Clone, Debug)]
pub struct Clock {
    /// The host's name, or that of its first rank where the files have none.
    pub host: String,
    /// What to add to its times.
    pub offset_nanos: i64,
    /// What that comes from.
    pub alignment: Alignment,
    /// How far it may be out. `None` where the data cannot tell.
    pub uncertainty: Option<Duration>,
}

/// What a [`Clock`]'s offset comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alignment {
    /// It is the job's clock: that of its first rank.
    Reference,
    /// Collectives, which end together. Nine in ten of them do so to within the uncertainty.
    Collectives,
    /// The two hosts' wall clocks, which are as close as their time service keeps them.
    WallClock,
    /// Nothing better than taking the two profiles to have begun together.
    Start,
}

/// When the collectives of one name ended: an even sample, alike on ranks that have as many.
#[derive(Debug, Default)]
pub(super) struct Ends {
    count: u64,
    /// The logarithm of the distance between those kept.
    thinning: u32,
    times: Vec<Timestamp>,
}

impl Ends {
    pub(super) fn add(&mut self, end: Timestamp) {
        if self.count.trailing_zeros() >= self.thinning {
            self.times.push(end);
        }
        self.count += 1;
        if self.times.len() > MAX_ENDS {
            self.times = self.times.iter().copied().step_by(2).collect();
            self.thinning += 1;
        }
    }

    /// What to add to these to meet `reference`, and the most that nine in ten then miss by.
    fn offset_to(&self, reference: &Self) -> Option<(i128, u64)> {
        if self.count != reference.count || self.times.len() < MIN_ENDS {
            return None;
        }
        let pairs = self.times.iter().zip(&reference.times);
        let gap = |(own, other): (&Timestamp, &Timestamp)| {
            i128::from(other.nanos()) - i128::from(own.nanos())
        };
        let mut gaps: Vec<_> = pairs.map(gap).collect();
        gaps.sort_unstable();
        let offset = gaps[gaps.len() / 2];
        gaps.iter_mut().for_each(|gap| *gap = (*gap - offset).abs());
        gaps.sort_unstable();
        Some((offset, gaps[gaps.len() * 9 / 10].try_into().ok()?))
    }
}

/// A process of the job, and what it did.
pub(super) type Participant<'a> = (&'a Member, &'a Workload);

/// Each clock, the reference first, and the position among them of each participant's.
pub(super) fn align(job: &[Participant<'_>]) -> (Vec<Clock>, Vec<usize>) {
    let mut hosts: Vec<Vec<Participant<'_>>> = Vec::new();
    let mut place = |&(member, workload)| {
        let known = hosts.iter().position(|host| host[0].0.shares_clock(member));
        let place = known.unwrap_or(hosts.len());
        hosts.resize_with(hosts.len().max(place + 1), Vec::new);
        hosts[place].push((member, workload));
        place
    };
    let places = job.iter().map(&mut place).collect();
    let clock = |(place, host): (usize, &Vec<Participant<'_>>)| {
        let (offset, alignment, uncertainty) = match place {
            0 => (0, Alignment::Reference, Some(0)),
            _ => offset(host, &hosts[0]),
        };
        let process = &host[0].0.process;
        Clock {
            host: match &*process.host {
                "" => label(process),
                name => name.to_owned(),
            },
            offset_nanos: offset.clamp(i64::MIN.into(), i64::MAX.into()) as i64,
            alignment,
            uncertainty: uncertainty.map(Duration::from_nanos),
        }
    };
    (hosts.iter().enumerate().map(clock).collect(), places)
}

fn offset(
    host: &[Participant<'_>],
    reference: &[Participant<'_>],
) -> (i128, Alignment, Option<u64>) {
    /// The ranks of a host that are tried. Not every pair takes part in the same collectives.
    const TRIED: usize = 8;
    let with_meetings = |ranks: &[Participant<'_>]| -> Vec<usize> {
        let places = (0..ranks.len()).filter(|&it| !ranks[it].1.meetings.is_empty());
        places.take(TRIED).collect()
    };
    let mut estimates = Vec::new();
    for own in with_meetings(host) {
        for other in with_meetings(reference) {
            let (own, other) = (&host[own].1.meetings, &reference[other].1.meetings);
            let offset = |(name, ends): (&Arc<str>, &Ends)| ends.offset_to(other.get(name)?);
            estimates.extend(own.iter().filter_map(offset));
        }
    }
    let (own, other) = (host[0].0, reference[0].0);
    let by_wall = own.boot().zip(other.boot()).map(|(own, other)| own - other);
    let beats_wall = |&(offset, scatter): &(i128, u64)| {
        let is_far_out = |wall: i128| (wall - offset).abs() > 3 * i128::from(scatter);
        scatter <= WALL_QUALITY_NANOS || by_wall.is_none_or(is_far_out)
    };
    let best = estimates.into_iter().min_by_key(|&(_, scatter)| scatter);
    match (best.filter(beats_wall), by_wall) {
        (Some((offset, scatter)), _) => (offset, Alignment::Collectives, Some(scatter)),
        (None, Some(offset)) => (offset, Alignment::WallClock, None),
        (None, None) => (other.start() - own.start(), Alignment::Start, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ends_are_thinned_evenly() {
        let mut ends = Ends::default();
        (0..1000).for_each(|nanos| ends.add(Timestamp::from_nanos(nanos)));
        let kept: Vec<_> = ends.times.iter().map(|time| time.nanos()).collect();
        assert_eq!(kept, (0..1000).step_by(8).collect::<Vec<_>>());
    }
}
