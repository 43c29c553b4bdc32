//! Follows waiting back to the rank that caused it.
//!
//! A rank that arrives late may only have been waiting for another. So a wait is split. As much as
//! the late rank has waited more than this one, since the two last met, goes to those whom it waited
//! for. The rest is its own doing. This is a forward form of the delay analysis of Böhme and others
//! (2010).

use std::collections::VecDeque;

use hashbrown::HashMap;

/// How many of a thread's last waits are remembered. Earlier ones count as the oldest of those.
const MAX_WAITS: usize = 16;
/// When a thread has met more ranks than this, it forgets when.
const MAX_PEERS: usize = 256;
/// The index of no rank.
pub(super) const NOBODY: u32 = u32::MAX;

/// A thread's start of a call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arrival {
    pub(super) time: u64,
    /// Its index among the threads of all ranks.
    pub(super) thread: u32,
    /// How long it had waited by then, in all.
    pub(super) waited: u64,
}

/// What one thread has waited for.
#[derive(Debug, Default)]
pub(super) struct History {
    /// The index of its rank.
    pub(super) rank: u32,
    pub(super) waited: u64,
    /// The rank that caused each wait, and what `waited` was after it. The latest is last.
    waits: VecDeque<(u32, u64)>,
    /// By the other's thread: what each of the two had waited when they last met.
    meetings: HashMap<u32, [u64; 2]>,
    /// What it had waited when all ranks last met, and the time before.
    waited_by_meetings: [u64; 2],
    /// When it arrived at the last of those meetings.
    arrived_at_meeting: u64,
}

/// A part of a wait, and who caused it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Share {
    pub(super) rank: u32,
    pub(super) nanos: u64,
    /// Whether it came through the waiting of another rank.
    pub(super) is_indirect: bool,
}

impl History {
    pub(super) fn new(rank: u32) -> Self {
        Self {
            rank,
            ..Self::default()
        }
    }

    /// Splits a wait of `nanos` for `arrival`, which was `late`'s. The largest share comes first.
    pub(super) fn split(&self, nanos: u64, arrival: Arrival, late: &Self, shares: &mut Vec<Share>) {
        let [its_then, own_then] = self
            .meetings
            .get(&arrival.thread)
            .copied()
            .unwrap_or_default();
        // The late thread may already be past the collective that this one is in.
        let is_past = late.arrived_at_meeting >= arrival.time;
        let its_meeting = late.waited_by_meetings[usize::from(is_past)];
        let its_then = its_then.max(its_meeting).min(arrival.waited);
        let own = self.waited - own_then.max(self.waited_by_meetings[0]);
        let its = arrival.waited - its_then;
        let indirect = its.saturating_sub(own).min(nanos);

        shares.clear();
        let mut from = its_then;
        for &(rank, to) in late
            .waits
            .iter()
            .filter(|it| indirect > 0 && it.1 > its_then)
        {
            let part = to.min(arrival.waited) - from;
            from += part;
            let nanos = (part as f64 / its as f64 * indirect as f64) as u64;
            match shares.iter_mut().find(|it| it.rank == rank) {
                Some(share) => share.nanos += nanos,
                None => shares.push(Share {
                    rank,
                    nanos,
                    is_indirect: true,
                }),
            }
        }
        let rest = nanos.saturating_sub(shares.iter().map(|it| it.nanos).sum());
        shares.push(Share {
            rank: late.rank,
            nanos: rest,
            is_indirect: false,
        });
        shares.retain(|it| it.nanos > 0);
        shares.sort_unstable_by_key(|it| std::cmp::Reverse(it.nanos));
    }

    /// Only the two largest shares are remembered, and the second stands for the rest too.
    pub(super) fn add_wait(&mut self, shares: &[Share]) {
        for (nth, share) in shares.iter().enumerate() {
            self.waited = self.waited.saturating_add(share.nanos);
            match self.waits.back_mut() {
                Some((rank, waited)) if *rank == share.rank || nth > 1 => *waited = self.waited,
                _ => {
                    self.waits
                        .drain(..self.waits.len().saturating_sub(MAX_WAITS - 1));
                    self.waits.push_back((share.rank, self.waited));
                }
            }
        }
    }

    /// Call it after the wait has been added.
    #[inline]
    pub(super) fn meet(&mut self, arrival: Arrival) {
        if self.meetings.len() == MAX_PEERS {
            self.meetings.clear();
        }
        let [its, own] = self.meetings.entry(arrival.thread).or_default();
        (*its, *own) = (arrival.waited.max(*its), self.waited);
    }

    pub(super) fn meet_all(&mut self, arrived: u64) {
        self.waited_by_meetings = [self.waited, self.waited_by_meetings[0]];
        self.arrived_at_meeting = arrived;
    }

    /// Adds time that went to a rank which is not in the input, so that this one is not blamed for it.
    pub(super) fn add_wait_for_nobody(&mut self, nanos: u64) {
        self.add_wait(&[Share {
            rank: NOBODY,
            nanos,
            is_indirect: false,
        }]);
    }
}
