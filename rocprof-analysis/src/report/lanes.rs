//! What the threads and streams of a process did during one step, in bounded memory.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::by_address::address;
use rocprof_core::model::{Agent, Attribution, Event, RegionPath, Stream, Timestamp};

use super::shown_steps::Step;

/// A step is resolved to this many parts. Finer detail is merged.
const RESOLUTION: u64 = 800;
/// The deepest level of regions that is drawn.
const MAX_DEPTH: usize = 4;
const MAX_LANES: usize = 12;
const MAX_BARS_OF_A_LANE: usize = 100;

/// A row of a timeline. The host's come first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Lane {
    Thread { tid: u32, depth: usize },
    Stream { device: String, stream: Option<u64> },
}

/// Neighbouring calls of one path, or neighbouring GPU work that one path launched.
#[derive(Clone, Debug)]
pub(super) struct Bar {
    pub(super) path: Option<Arc<RegionPath>>,
    /// Relative to the step's start.
    pub(super) span: Range<u64>,
    /// The part of the span that the calls or the work took.
    pub(super) nanos: u64,
    pub(super) count: u64,
}

impl Bar {
    fn absorb(&mut self, other: &Self) {
        self.span = self.span.start.min(other.span.start)..self.span.end.max(other.span.end);
        self.nanos = self.nanos.saturating_add(other.nanos);
        self.count += other.count;
    }
}

#[derive(Debug)]
pub(super) struct Lanes<'a> {
    step: &'a Step,
    /// Each lane's bars, by their path's address and the part of the step in which they start.
    bars: HashMap<Lane, BTreeMap<(usize, u64), Bar>>,
}

impl<'a> Lanes<'a> {
    pub(super) fn new(step: &'a Step) -> Self {
        let bars = HashMap::new();
        Self { step, bars }
    }

    fn grain(&self) -> u64 {
        (self.step.nanos() / RESOLUTION).max(1)
    }

    pub(super) fn record(&mut self, event: Event<'_>) {
        let on_gpu = |agent: &Agent, stream: Option<&Stream>| Lane::Stream {
            device: agent.to_string(),
            stream: stream.map(|it| it.id),
        };
        let path = |region: Option<&Attribution>| region.map(|it| Arc::clone(&it.path));
        let Step { host, gpu, .. } = self.step;
        match event {
            Event::End(it) if it.busy.is_none() && it.path.depth <= MAX_DEPTH => {
                let (tid, depth) = (it.thread.tid, it.path.depth);
                self.add(host, [it.start, it.end], || {
                    (Lane::Thread { tid, depth }, Some(Arc::clone(&it.path)))
                });
            }
            Event::Dispatch(it) => self.add(gpu, [it.start, it.end], || {
                (on_gpu(&it.agent, it.stream.as_deref()), path(it.region()))
            }),
            Event::Transfer(it) => self.add(gpu, [it.start, it.end], || {
                (on_gpu(it.device(), it.stream.as_deref()), path(it.region()))
            }),
            _ => {}
        }
    }

    /// `place` is called only for what overlaps the window.
    fn add(
        &mut self,
        window: &Range<u64>,
        times: [Timestamp; 2],
        place: impl FnOnce() -> (Lane, Option<Arc<RegionPath>>),
    ) {
        let [start, end] =
            times.map(|it| it.nanos().clamp(window.start, window.end) - window.start);
        if start >= end {
            return;
        }
        let (lane, path) = place();
        let key = (path.as_ref().map_or(0, address), start / self.grain());
        let bar = Bar {
            path,
            span: start..end,
            nanos: end - start,
            count: 1,
        };
        let entry = self.bars.entry(lane).or_default().entry(key);
        entry.and_modify(|known| known.absorb(&bar)).or_insert(bar);
    }

    /// The busiest lanes in order, each with its bars by time, and how many lanes are left out.
    pub(super) fn busiest(&self) -> (Vec<(&Lane, Vec<Bar>)>, usize) {
        let mut lanes = Vec::from_iter(
            self.bars
                .iter()
                .map(|(lane, bars)| (lane, self.merge(bars))),
        );
        let time = |bars: &[Bar]| bars.iter().map(|it| it.nanos).fold(0, u64::saturating_add);
        lanes.sort_by_cached_key(|&(lane, ref bars)| (Reverse(time(bars)), lane));
        lanes.truncate(MAX_LANES);
        lanes.sort_by_key(|&(lane, _)| lane);
        let omitted = self.bars.len() - lanes.len();
        (lanes, omitted)
    }

    /// Joins each path's bars across ever wider gaps, until they are few enough to draw.
    fn merge(&self, bars: &BTreeMap<(usize, u64), Bar>) -> Vec<Bar> {
        let (mut bars, mut gap) = (Vec::from_iter(bars.values().cloned()), self.grain());
        loop {
            bars.dedup_by(|next, bar| {
                let is_same_path =
                    bar.path.as_ref().map(address) == next.path.as_ref().map(address);
                let is_near = is_same_path && next.span.start <= bar.span.end.saturating_add(gap);
                if is_near {
                    bar.absorb(next);
                }
                is_near
            });
            if bars.len() <= MAX_BARS_OF_A_LANE || gap >= self.step.nanos() {
                break;
            }
            gap = gap.saturating_mul(2);
        }
        bars.sort_by_key(|bar| (Reverse(bar.nanos), bar.span.start));
        bars.truncate(MAX_BARS_OF_A_LANE);
        bars.sort_by_key(|bar| bar.span.start);
        bars
    }
}
