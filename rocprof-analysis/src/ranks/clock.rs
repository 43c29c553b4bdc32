//! Aligns the clocks of a job's hosts.

use std::sync::Arc;
use std::time::Duration;

use rocprof_core::model::Timestamp;

use super::job::Member;
use super::survey::label;
use super::workload::Workload;

/// The most end times that are kept for each collective.
const MAX_ENDS: usize = 128;
/// The fewest end times from which an uncertainty can be estimated.
const MIN_ENDS: usize = 5;
/// End times that scatter more than this lose to wall clocks, unless those are clearly wrong.
const WALL_QUALITY_NANOS: u64 = 1_000_000;

/// The offset from one host's clock to the job's clock.
#[derive(Clone, Debug)]
pub struct Clock {
    /// The host's name, or that of its first rank where the files have none.
    pub host: String,
    /// What to add to its times.
    pub offset_nanos: i64,
    /// How the offset was estimated.
    pub alignment: Alignment,
    /// The offset's possible error. `None` if it is unknown.
    pub uncertainty: Option<Duration>,
}

/// How a [`Clock`]'s offset was estimated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alignment {
    /// It is the job's reference clock: that of the first rank.
    Reference,
    /// From the ends of collectives, nine in ten of which agree to within the uncertainty.
    Collectives,
    /// From the two hosts' wall clocks, which are only as close as NTP keeps them.
    WallClock,
    /// By assuming that the two profiles began together.
    Start,
}

/// The end times of one collective, sampled evenly. Ranks with equal counts keep the same calls.
#[derive(Debug, Default)]
pub(super) struct EndTimes {
    count: u64,
    /// Every 2^`thinning`th end is kept.
    thinning: u32,
    times: Vec<Timestamp>,
}

impl EndTimes {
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

    /// The offset to `reference`, and the 90th percentile of the remaining error.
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

pub(super) type Participant<'a> = (&'a Member, &'a Workload);

/// Returns the clocks, the reference first, and the index of each participant's clock.
pub(super) fn align(job: &[Participant<'_>]) -> (Vec<Clock>, Vec<usize>) {
    let mut hosts: Vec<Vec<Participant<'_>>> = Vec::new();
    let mut index = |&(member, workload)| {
        let known = hosts.iter().position(|host| host[0].0.shares_clock(member));
        let index = known.unwrap_or(hosts.len());
        hosts.resize_with(hosts.len().max(index + 1), Vec::new);
        hosts[index].push((member, workload));
        index
    };
    let indices = job.iter().map(&mut index).collect();
    let clock = |(index, host): (usize, &Vec<Participant<'_>>)| {
        let (offset, alignment, uncertainty) = match index {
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
    (hosts.iter().enumerate().map(clock).collect(), indices)
}

fn offset(
    host: &[Participant<'_>],
    reference: &[Participant<'_>],
) -> (i128, Alignment, Option<u64>) {
    /// Several ranks per host are tried, as not every pair shares a collective.
    const TRIED: usize = 8;
    let with_end_times = |ranks: &[Participant<'_>]| -> Vec<usize> {
        let indices = (0..ranks.len()).filter(|&it| !ranks[it].1.end_times.is_empty());
        indices.take(TRIED).collect()
    };
    let mut estimates = Vec::new();
    for own in with_end_times(host) {
        for other in with_end_times(reference) {
            let (own, other) = (&host[own].1.end_times, &reference[other].1.end_times);
            let offset = |(name, ends): (&Arc<str>, &EndTimes)| ends.offset_to(other.get(name)?);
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
        let mut ends = EndTimes::default();
        (0..1000).for_each(|nanos| ends.add(Timestamp::from_nanos(nanos)));
        let kept: Vec<_> = ends.times.iter().map(|time| time.nanos()).collect();
        assert_eq!(kept, (0..1000).step_by(8).collect::<Vec<_>>());
    }
}
