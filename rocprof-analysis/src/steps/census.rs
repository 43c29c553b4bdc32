//! Counts a process's regions and marks, to find those that could be its step.

use std::cmp::Reverse;
use std::iter::successors;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{
    Dispatch, Event, Mark, Process, Region, RegionPath, SiteKind, Timestamp,
};
use rocprof_core::{Accumulator, Error, Sink};
use rocprof_profile::coverage::Coverage;

use super::starts::Starts;
use super::{Anchor, Chosen, Loop, MIN_STARTS};

/// Deeper regions are steps only if the user names them.
const MAX_DEPTH: usize = 8;
/// How many candidates of each process are kept, for the processes to agree on one.
const MAX_CANDIDATES: usize = 8;
/// A step holds at least 1/`MIN_PART` of its loop's time, or of all kernel time. That rules out the
/// ranges that libraries put around their own calls.
const MIN_PART: u64 = 10;
/// A mark of this name starts a step.
const STEP_MARK: &str = "step";
/// A census keeps the starts of short, shallow loops, which usually saves reading the input again.
const MAX_KEPT_DEPTH: usize = 3;
const MAX_KEPT_EACH: usize = 4096;
const MAX_KEPT_IN_ALL: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct Candidate {
    pub(super) anchor: Anchor,
    /// From its first start to its last end.
    pub(super) extent: Range<u64>,
}

/// What repeats in one process.
#[derive(Debug)]
pub(super) struct Repeats {
    pub(super) process: Arc<Process>,
    /// The likeliest first.
    pub(super) candidates: Vec<Candidate>,
    /// The likeliest, if all its starts were kept. Its share counts only the kernels launched in it.
    pub(super) first_loop: Option<Loop>,
    pub(super) has_kernels: bool,
    pub(super) calls_step: bool,
}

#[derive(Clone, Debug, Default)]
struct Tally {
    depth: usize,
    durations: Accumulator,
    /// How many of its calls an overhead budget did not trace wholly.
    untraced: u64,
    /// The times of its starts and ends.
    edges: Accumulator,
    /// The time of the kernels launched in it, nested regions included.
    kernel_nanos: u64,
    /// Its first starts.
    starts: Vec<u64>,
}

impl Tally {
    /// `room` is how many more starts may be kept.
    fn add(&mut self, start: Timestamp, end: Timestamp, room: &mut usize) {
        if *room > 0 && self.depth <= MAX_KEPT_DEPTH && self.starts.len() < MAX_KEPT_EACH {
            self.starts.push(start.nanos());
            *room -= 1;
        }
        self.durations.add(end.nanos_since(start));
        self.edges.add(start.nanos());
        self.edges.add(end.nanos());
    }

    fn at(path: &RegionPath) -> Self {
        Self {
            depth: path.depth,
            ..Self::default()
        }
    }

    fn merge(&mut self, other: &Self) {
        self.starts.extend(&other.starts);
        self.depth = other.depth;
        self.durations += &other.durations;
        self.untraced += other.untraced;
        self.edges += &other.edges;
        self.kernel_nanos = self.kernel_nanos.saturating_add(other.kernel_nanos);
    }
}

#[derive(Debug, Default)]
pub(super) struct Census<'a> {
    /// The step that the user named.
    name: Option<&'a str>,
    process: Arc<Process>,
    paths: AddressMap<RegionPath, Tally>,
    marks: Tally,
    step_calls: Tally,
    room: usize,
    /// The kernel time launched directly in each path.
    launched: AddressMap<RegionPath, Accumulator>,
    kernels: Accumulator,
    coverage: Coverage,
}

impl<'a> Census<'a> {
    pub(super) fn new(name: Option<&'a str>) -> Self {
        Self {
            name,
            room: MAX_KEPT_IN_ALL,
            ..Self::default()
        }
    }

    fn region(&mut self, region: &Region) {
        let tally = (self.paths).get_or_insert_with(&region.path, || Tally::at(&region.path));
        tally.add(region.start, region.end, &mut self.room);
        let time = region.start.nanos()..region.end.nanos();
        tally.untraced += u64::from(self.coverage.is_sampled() && !self.coverage.is_traced(&time));
    }

    fn mark(&mut self, mark: &Mark) {
        let tally = match mark.site.kind {
            SiteKind::Step => &mut self.step_calls,
            SiteKind::Plain if *mark.site.name == *self.name.unwrap_or(STEP_MARK) => {
                &mut self.marks
            }
            _ => return,
        };
        tally.add(mark.time, mark.time, &mut self.room);
    }

    fn dispatch(&mut self, dispatch: &Dispatch) {
        let nanos = dispatch.measured_nanos().unwrap_or(0);
        self.kernels.add(nanos);
        let path = dispatch.region().map(|region| &region.path);
        let mut paths = successors(path, |path| path.parent.as_ref());
        if let Some(path) = paths.find(|path| path.depth <= MAX_DEPTH) {
            (self.launched.get_or_insert_with(path, Accumulator::default)).add(nanos);
        }
    }

    fn may_be_step(&self, path: &RegionPath) -> bool {
        // A step has many MPI calls, of which none stands for it.
        (path.depth <= MAX_DEPTH && path.site.kind != SiteKind::Mpi)
            || self.name.is_some_and(|name| name.ends_with(path.name()))
    }

    fn by_anchor(&mut self) -> HashMap<Anchor, Tally> {
        for (path, launched) in self.launched.iter() {
            for outer in successors(Some(path), |path| path.parent.as_ref()) {
                let tally = self.paths.get_or_insert_with(outer, || Tally::at(outer));
                tally.kernel_nanos = tally.kernel_nanos.saturating_add(launched.total());
            }
        }
        let mut tallies = HashMap::<_, Tally>::new();
        for (path, tally) in self.paths.iter() {
            // `conv1` and `conv2` repeat, and `step 1` and `step 2` do not.
            let numbered = (tally.durations.count() == 1).then(|| Anchor::numbered(path));
            let anchor = (numbered.flatten()).unwrap_or_else(|| Anchor::Region(path.to_string()));
            tallies.entry(anchor).or_default().merge(tally);
        }
        let mark = Anchor::Mark(self.name.unwrap_or(STEP_MARK).into());
        tallies.insert(mark, mem::take(&mut self.marks));
        tallies.insert(Anchor::StepCall, mem::take(&mut self.step_calls));
        tallies
    }

    fn is_candidate(&self, anchor: &Anchor, tally: &Tally) -> bool {
        let count = tally.durations.count();
        let Some(name) = self.name else {
            let extent = tally.edges.max() - tally.edges.min();
            let is_large = tally.durations.total() >= extent / MIN_PART
                || tally.kernel_nanos > self.kernels.total() / MIN_PART;
            return match anchor {
                Anchor::StepCall => count > 1,
                Anchor::Mark(_) => count >= MIN_STARTS,
                _ => is_large && count >= MIN_STARTS,
            };
        };
        let outer = anchor.parts().1.strip_suffix(name);
        outer.is_some_and(|it| it.is_empty() || it.ends_with('/')) && count > 1
    }

    /// The lowest wins. A user who names the step means something other than `Profiler::step`.
    fn precedence(&self, anchor: &Anchor) -> u8 {
        match anchor {
            Anchor::StepCall if self.name.is_none() => 0,
            Anchor::Mark(_) => 1,
            Anchor::StepCall => 3,
            _ => 2,
        }
    }

    /// `None` unless all its starts were kept.
    fn loop_of(&self, anchor: &Anchor, tally: &Tally) -> Option<Loop> {
        (tally.starts.len() as u64 == tally.durations.count()).then(|| {
            let mut starts = Starts::default();
            tally.starts.iter().for_each(|&time| starts.add(time));
            let kernel_nanos = [tally.kernel_nanos, self.kernels.total()];
            Loop::marked(&self.process, anchor, starts, kernel_nanos)
        })
    }

    pub(super) fn finish(mut self) -> Repeats {
        let calls_step = self.step_calls.durations.count() > 0;
        let mut tallies = Vec::from_iter(self.by_anchor());
        tallies.retain(|(anchor, tally)| self.is_candidate(anchor, tally));
        // What is longer than the windows of tracing, such as an epoch, cannot be accounted for.
        let is_traced = |(_, it): &(Anchor, Tally)| it.durations.count() > it.untraced + 1;
        if tallies.iter().any(is_traced) {
            tallies.retain(is_traced);
        }
        // No region launches more than the one around it, so the first is an outermost one.
        tallies.sort_by_cached_key(|(anchor, it)| {
            let (gpu, host) = (it.kernel_nanos, it.durations.without_max().total());
            let size = (Reverse(gpu), it.depth, Reverse(host));
            (self.precedence(anchor), size, anchor.clone())
        });
        tallies.truncate(MAX_CANDIDATES);
        let candidate = |(anchor, tally): (Anchor, Tally)| Candidate {
            anchor,
            extent: tally.edges.min()..tally.edges.max(),
        };
        Repeats {
            first_loop: (tallies.first()).and_then(|(anchor, it)| self.loop_of(anchor, it)),
            process: self.process,
            candidates: tallies.into_iter().map(candidate).collect(),
            calls_step,
            has_kernels: self.kernels.count() > 0,
        }
    }
}

impl Sink for Census<'_> {
    #[inline]
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        match event {
            Event::Process(process) => self.process = Arc::clone(process),
            Event::End(region) if self.may_be_step(&region.path) => self.region(region),
            Event::Mark(mark) => self.mark(mark),
            Event::Dispatch(dispatch) => self.dispatch(dispatch),
            Event::Tracing(_) => self.coverage.record(event),
            _ => {}
        }
        Ok(())
    }
}

/// Each process takes the candidate that most processes put first, so that ranks agree.
pub(super) fn choose(processes: &[Repeats]) -> Chosen<'_> {
    let mut votes = HashMap::<_, usize>::new();
    for first in processes.iter().filter_map(|it| it.candidates.first()) {
        *votes.entry(&first.anchor).or_default() += 1;
    }
    let chosen = processes.iter().filter_map(|repeats| {
        let candidates = repeats.candidates.iter();
        let best = candidates.max_by_key(|it| (votes.get(&it.anchor), Reverse(&it.anchor)))?;
        Some((&*repeats.process, best))
    });
    chosen.collect()
}
