//! Goes through the calls of all ranks in time order, to find how long each waited and for whom.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io;

use hashbrown::HashSet;

use super::blame::{Arrival, History, NOBODY, Share};
use super::columns::Columns;
use super::log::RankLog;
use super::matching::{Counts, Keyed, Matcher, Resolved};
use super::spool::{Reader, Spool};

/// A thread runs ahead of the others by at most this many calls that do not wait.
const MAX_AHEAD: usize = 64;

/// A rank to replay.
#[derive(Debug)]
pub(super) struct Input<'a> {
    pub(super) number: u32,
    /// From its clock to the job's.
    pub(super) offset_nanos: i64,
    /// Its places get their waiting, and its threads are used up.
    pub(super) log: &'a mut RankLog,
}

/// The waiting of other ranks that one rank caused.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Caused {
    pub(super) nanos: u64,
    /// The part that reached them through the waiting of others.
    pub(super) indirect: u64,
}

#[derive(Debug)]
pub(super) struct Replayed {
    pub(super) counts: Counts,
    /// By the rank's index.
    pub(super) caused: Vec<Caused>,
    /// By column, and then by rank: the waiting that it caused, and its busiest thread's time in MPI.
    pub(super) caused_by_column: Vec<Vec<u64>>,
    pub(super) inside_by_column: Vec<Vec<u64>>,
}

struct Thread {
    calls: Reader,
    /// Whether it is its rank's busiest.
    is_main: bool,
    /// Where its rank's places begin in [`Replay::waiting`].
    first_place: usize,
    /// On its own clock.
    last_end: u64,
    /// The call that it is in.
    place: usize,
    times: [u64; 2],
    items: Vec<Keyed>,
    /// Whether it has to wait for a rank that is missing.
    lacks_partner: bool,
    column: usize,
}

struct Replay<'a, 'b> {
    spool: &'a Spool,
    columns: &'a Columns,
    ranks: &'a mut [Input<'b>],
    /// `None` if no rank is missing.
    present: Option<HashSet<u32>>,
    threads: Vec<Thread>,
    histories: Vec<History>,
    /// That of each rank's places, in one list, as the ranks take turns at every call.
    waiting: Vec<u64>,
    matcher: Matcher,
    /// The messages to and from ranks that are missing.
    with_missing: u64,
    resolved: Vec<Resolved>,
    shares: Vec<Share>,
    result: Replayed,
}

pub(super) fn replay(
    ranks: &mut [Input<'_>],
    job_size: u32,
    slack_nanos: u64,
    columns: &Columns,
    spool: &Spool,
) -> io::Result<Replayed> {
    let (mut threads, mut histories, mut places) = (Vec::new(), Vec::new(), 0);
    for (rank, input) in (0..).zip(ranks.iter_mut()) {
        for (nth, thread) in input.log.threads.drain(..).enumerate() {
            histories.push(History::new(rank));
            threads.push(Thread {
                calls: thread.calls,
                is_main: nth == 0,
                first_place: places,
                last_end: 0,
                place: 0,
                times: [0; 2],
                items: Vec::new(),
                lacks_partner: false,
                column: 0,
            });
        }
        places += input.log.places.len();
    }
    let by_column = vec![vec![0; ranks.len()]; columns.len()];
    let mut replay = Replay {
        spool,
        columns,
        present: (ranks.len() < job_size as usize)
            .then(|| ranks.iter().map(|it| it.number).collect()),
        result: Replayed {
            counts: Counts::default(),
            caused: vec![Caused::default(); ranks.len()],
            caused_by_column: by_column.clone(),
            inside_by_column: by_column,
        },
        ranks,
        threads,
        histories,
        waiting: vec![0; places],
        matcher: Matcher::new(slack_nanos),
        with_missing: 0,
        resolved: Vec::new(),
        shares: Vec::new(),
    };
    // As one number, a call's end and its thread compare without a branch.
    let turn = |end: u64, thread: u32| Reverse(u128::from(end) << 32 | u128::from(thread));
    let mut ends = BinaryHeap::new();
    for thread in 0..replay.threads.len() as u32 {
        ends.extend(replay.advance(thread)?.map(|end| turn(end, thread)));
    }
    while let Some(mut first) = ends.peek_mut() {
        let thread = first.0 as u32;
        replay.resolve(thread, job_size);
        match replay.advance(thread)? {
            Some(end) => *first = turn(end, thread),
            None => _ = PeekMut::pop(first),
        }
    }
    let places = replay.ranks.iter_mut().flat_map(|it| &mut it.log.places);
    (places.zip(replay.waiting)).for_each(|((_, tally), nanos)| tally.waiting = nanos);
    let mut counts = replay.matcher.finish();
    counts.unmatched += replay.with_missing;
    Ok(Replayed {
        counts,
        ..replay.result
    })
}

impl Replay<'_, '_> {
    /// Announces a thread's calls, up to one that waits. Returns that call's end, if there is one.
    #[inline]
    fn advance(&mut self, index: u32) -> io::Result<Option<u64>> {
        let (thread, history) = (
            &mut self.threads[index as usize],
            &self.histories[index as usize],
        );
        let rank = &self.ranks[history.rank as usize];
        for _ in 0..MAX_AHEAD {
            thread.items.clear();
            thread.lacks_partner = false;
            let take = |item| thread.items.push(self.matcher.key(item, rank.number));
            let Some(call) = thread.calls.next(self.spool, take)? else {
                return Ok(None);
            };
            let start = thread.last_end + call.gap;
            (thread.last_end, thread.place) = (start + call.nanos, call.place as usize);
            thread.times =
                [start, thread.last_end].map(|it| it.saturating_add_signed(rank.offset_nanos));
            let inside = &mut self.result.inside_by_column;
            self.columns
                .spread(thread.times, &mut thread.column, |column, nanos| {
                    inside[column][history.rank as usize] += nanos * u64::from(thread.is_main);
                });
            if thread.items.is_empty() {
                // Polling that finds nothing is waiting, though nothing says for whom.
                let is_poll = rank.log.places[thread.place].0.is_poll();
                self.waiting[thread.first_place + thread.place] += call.nanos * u64::from(is_poll);
            } else if let Some(present) = &self.present {
                let is_missing =
                    |it: &mut Keyed| it.peer().is_some_and(|it| !present.contains(&it));
                for item in thread.items.extract_if(.., is_missing) {
                    thread.lacks_partner |= item.blocks();
                    self.with_missing += u64::from(item.blocks());
                }
            }
            let arrival = Arrival {
                time: thread.times[0],
                thread: index,
                waited: history.waited,
            };
            thread
                .items
                .iter()
                .for_each(|&item| self.matcher.announce(item, arrival));
            if thread.lacks_partner || thread.items.iter().any(Keyed::blocks) {
                break;
            }
        }
        Ok(Some(thread.times[1]))
    }

    /// Ends the call that a thread is in.
    #[inline]
    fn resolve(&mut self, index: u32, job_size: u32) {
        let thread = &self.threads[index as usize];
        let ([start, end], lacks_partner) = (thread.times, thread.lacks_partner);
        self.resolved.clear();
        for &item in thread.items.iter().filter(|it| it.blocks()) {
            if let Some(resolved) = self.matcher.resolve(item, end) {
                self.resolved.push(resolved);
            }
        }
        let last = self
            .resolved
            .iter()
            .map(|it| it.arrival)
            .max_by_key(|it| it.time);
        if let Some(arrival) = last.filter(|it| it.time > start) {
            self.add_wait(index, arrival.time.min(end) - start, arrival);
        }
        let history = &mut self.histories[index as usize];
        if lacks_partner {
            history.add_wait_for_nobody(end - last.map_or(start, |it| it.time.clamp(start, end)));
        }
        for resolved in &self.resolved {
            match resolved.met == job_size {
                true => history.meet_all(start),
                false => history.meet(resolved.arrival),
            }
        }
    }

    fn add_wait(&mut self, index: u32, nanos: u64, arrival: Arrival) {
        let (thread, history) = (
            &self.threads[index as usize],
            &self.histories[index as usize],
        );
        let waiting = &mut self.waiting[thread.first_place + thread.place];
        *waiting = waiting.saturating_add(nanos);
        history.split(
            nanos,
            arrival,
            &self.histories[arrival.thread as usize],
            &mut self.shares,
        );
        let column = self.columns.containing(thread.times[0], thread.column);
        for share in self.shares.iter().filter(|it| it.rank != NOBODY) {
            let caused = &mut self.result.caused[share.rank as usize];
            caused.nanos = caused.nanos.saturating_add(share.nanos);
            caused.indirect = caused
                .indirect
                .saturating_add(share.nanos * u64::from(share.is_indirect));
            if let Some(column) = column {
                let sum = &mut self.result.caused_by_column[column][share.rank as usize];
                *sum = sum.saturating_add(share.nanos);
            }
        }
        self.histories[index as usize].add_wait(&self.shares);
    }
}
