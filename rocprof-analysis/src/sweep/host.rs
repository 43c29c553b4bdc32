//! Sweeps a thread's events in time order, to find each path's own time and each gap's cause.

use serde::{Deserialize, Serialize};

use super::Tallies;
use super::functions::FunctionId;
use super::gap::{Cause, Gap, RELAUNCH_NANOS};
use super::paths::PathId;

/// The allowed error between GPU and host timestamps.
const CLOCK_ERROR: u64 = 5_000;
/// A shorter period without events is not taken for a wait.
const MIN_INACTIVE_NANOS: u64 = 15_000;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum HostEvent {
    Frame(Frame),
    Call(FunctionId),
    /// A device is idle until this thread's next launch.
    Gap(Gap),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Frame {
    Region(PathId),
    /// A region with no duration, which therefore has no own time either.
    Unfinished(PathId),
    Visit(PathId),
}

#[derive(Clone, Copy, Debug)]
struct Call {
    function: FunctionId,
    path: PathId,
    end: u64,
}

#[derive(Debug)]
struct OpenGap {
    gap: Gap,
    /// Where the thread waited for the GPU, if it did.
    waited_in: Option<PathId>,
    /// The time of the thread's last event, until its next one.
    inactive_since: Option<u64>,
}

#[derive(Debug, Default)]
pub(crate) struct Sweep {
    /// Whether the runtime's calls were traced. Otherwise waits are inferred.
    has_calls: bool,
    now: u64,
    /// Each open frame with its end, outermost first.
    frames: Vec<(Frame, u64)>,
    last_frame_edge: u64,
    /// The outermost API call in progress.
    call: Option<Call>,
    last_wait: Option<Call>,
    /// At most one for each device.
    gaps: Vec<OpenGap>,
}

impl Sweep {
    pub(crate) fn new(has_calls: bool) -> Self {
        Self {
            has_calls,
            ..Self::default()
        }
    }

    /// Adds the next event. Of two that start together, the longer must come first.
    pub(crate) fn next(
        &mut self,
        event: HostEvent,
        (start, end): (u64, u64),
        tallies: &mut Tallies,
    ) {
        self.advance(start, tallies);
        match event {
            HostEvent::Frame(frame) => {
                self.frames.push((frame, end));
                self.last_frame_edge = start;
            }
            HostEvent::Call(_) if self.call.is_some() => {}
            HostEvent::Call(function) => {
                let call = Call {
                    function,
                    path: self.path(),
                    end,
                };
                self.call = Some(call);
                if tallies.functions[function].waits {
                    self.last_wait = Some(call);
                }
            }
            HostEvent::Gap(gap) => self.gaps.push(OpenGap {
                gap,
                waited_in: None,
                inactive_since: (gap.before.launched)
                    .map(|launched| launched.max(self.last_frame_edge))
                    .filter(|_| !self.has_calls),
            }),
        }
    }

    pub(crate) fn finish(mut self, tallies: &mut Tallies) {
        self.advance(u64::MAX, tallies);
    }

    fn path(&self) -> PathId {
        match self.frames.last() {
            Some(&(Frame::Region(path) | Frame::Unfinished(path) | Frame::Visit(path), _)) => path,
            None => PathId::OUTSIDE,
        }
    }

    /// Advances to `time`, stopping wherever a frame, call or gap ends.
    fn advance(&mut self, time: u64, tallies: &mut Tallies) {
        loop {
            self.close_what_has_ended(tallies);
            if self.now >= time {
                return;
            }
            let frame_end = self.frames.last().map(|&(_, end)| end);
            let launches = self.gaps.iter().map(|open| open.gap.launched);
            let ends = launches.chain(frame_end).chain(self.call.map(|it| it.end));
            let until = ends.fold(time, u64::min);
            self.charge_frame(until - self.now, tallies);
            self.charge_gaps(until, tallies);
            self.now = until;
        }
    }

    fn close_what_has_ended(&mut self, tallies: &mut Tallies) {
        let now = self.now;
        while self.frames.pop_if(|&mut (_, end)| end <= now).is_some() {
            self.last_frame_edge = now;
        }
        self.call.take_if(|call| call.end <= now);
        for open in self.gaps.extract_if(.., |open| open.gap.launched <= now) {
            open.gap.close(open.waited_in, tallies);
        }
    }

    fn charge_frame(&self, nanos: u64, tallies: &mut Tallies) {
        let time = match self.frames.last() {
            Some(&(Frame::Region(path), _)) => &mut tallies.paths[path].innermost,
            Some(&(Frame::Visit(path), _)) => &mut tallies.paths[path].visited,
            _ => return,
        };
        *time = time.saturating_add(nanos);
    }

    fn charge_gaps(&mut self, until: u64, tallies: &mut Tallies) {
        let (now, path) = (self.now, self.path());
        let cause = Cause::Host(path, self.call.map(|call| call.function));
        for open in &mut self.gaps {
            if open.waited_in.is_none() && !open.gap.justifies_wait() {
                open.waited_in = (open.traced_wait(self.last_wait, tallies))
                    .or_else(|| open.inferred_wait(path, until, tallies));
            }
            let gap = &open.gap;
            let idle = &mut tallies.devices[gap.device].idle;
            let cost = idle.entry(cause).or_default();
            cost.add_part(gap.start, until - now);
            gap.charge_host(
                path,
                now..until,
                open.waited_in.is_some(),
                &mut tallies.costs,
            );
        }
    }
}

impl OpenGap {
    /// Finds a synchronising call that returned between the gap's start and the launch.
    fn traced_wait(&self, last_wait: Option<Call>, tallies: &mut Tallies) -> Option<PathId> {
        let between = self.gap.start.saturating_sub(CLOCK_ERROR)..=self.gap.launched;
        let call = last_wait.filter(|call| between.contains(&call.end))?;
        let calls = &mut tallies.costs.waiting_calls;
        *calls.entry(call.function).or_default() += 1;
        Some(call.path)
    }

    /// Infers a wait if the thread had no events while the GPU worked, and resumed right after.
    fn inferred_wait(
        &mut self,
        path: PathId,
        resumed: u64,
        tallies: &mut Tallies,
    ) -> Option<PathId> {
        let inactive = self.gap.start.saturating_sub(self.inactive_since.take()?);
        if inactive < MIN_INACTIVE_NANOS {
            return None;
        }
        *tallies.costs.inactive_periods.entry(path).or_default() += 1;
        (resumed - self.gap.start <= RELAUNCH_NANOS.min(inactive / 3)).then_some(path)
    }
}
