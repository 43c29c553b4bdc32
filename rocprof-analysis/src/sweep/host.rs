//! Sweeps a thread's acts in the order of time, for each path's own time and each gap's cause.

use serde::{Deserialize, Serialize};

use super::Tallies;
use super::functions::FunctionId;
use super::gap::{Cause, Gap, PROMPT, SHORT};
use super::paths::PathId;

/// How far a GPU's timestamps may be from the host's.
const CLOCK_ERROR: u64 = 5_000;
/// A thread that has been silent for less than this has hardly been waiting.
const LEAST_SILENCE: u64 = 15_000;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Act {
    Frame(Frame),
    Call(FunctionId),
    /// The thread is yet to launch the work that ends this gap.
    Gap(Gap),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Frame {
    Region(PathId),
    /// Its time is in no duration, so it is not in an own time either.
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
    /// Since when the thread has shown no sign of life, until it shows the next.
    silent_since: Option<u64>,
}

#[derive(Debug, Default)]
pub(crate) struct Sweep {
    /// Whether the runtime's calls were traced. Otherwise waits are inferred.
    has_calls: bool,
    now: u64,
    /// Each open frame with its end, outermost first.
    frames: Vec<(Frame, u64)>,
    last_frame_edge: u64,
    /// The outermost call under way.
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

    /// Takes the act that starts next. Of two that start together, the longer comes first.
    pub(crate) fn next(&mut self, act: Act, (start, end): (u64, u64), tallies: &mut Tallies) {
        self.advance(start, tallies);
        match act {
            Act::Frame(frame) => {
                self.frames.push((frame, end));
                self.last_frame_edge = start;
            }
            Act::Call(_) if self.call.is_some() => {}
            Act::Call(function) => {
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
            Act::Gap(gap) => self.gaps.push(OpenGap {
                gap,
                waited_in: None,
                silent_since: (gap.before.launched)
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

    /// Goes on to `time`, in stretches in which nothing ends.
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
            if open.waited_in.is_none() && !open.gap.before.moved_data {
                open.waited_in = (open.seen_wait(self.last_wait, tallies))
                    .or_else(|| open.inferred_wait(path, until, tallies));
            }
            let gap = &open.gap;
            let idle = &mut tallies.devices[gap.device].idle;
            let stake = idle.entry(cause).or_default();
            stake.add_part(gap.start, until - now);

            let avoidable = open.waited_in.map_or(0, |_| gap.avoidable());
            let rest = until.saturating_sub(now.max(gap.start + avoidable));
            if gap.nanos() > SHORT && rest > 0 {
                let stake = tallies.stakes.host_work.entry(path).or_default();
                stake.add_part(gap.start, rest);
            }
        }
    }
}

impl OpenGap {
    /// A call that waits, and that returned between the gap's start and the launch.
    fn seen_wait(&self, last_wait: Option<Call>, tallies: &mut Tallies) -> Option<PathId> {
        let between = self.gap.start.saturating_sub(CLOCK_ERROR)..=self.gap.launched;
        let call = last_wait.filter(|call| between.contains(&call.end))?;
        let calls = &mut tallies.stakes.waiting_calls;
        *calls.entry(call.function).or_default() += 1;
        Some(call.path)
    }

    /// A thread that was silent while the GPU worked, and went on as soon as it had finished.
    fn inferred_wait(&mut self, path: PathId, woke: u64, tallies: &mut Tallies) -> Option<PathId> {
        let silence = self.gap.start.saturating_sub(self.silent_since.take()?);
        if silence < LEAST_SILENCE {
            return None;
        }
        *tallies.stakes.silences.entry(path).or_default() += 1;
        (woke - self.gap.start <= PROMPT.min(silence / 3)).then_some(path)
    }
}
