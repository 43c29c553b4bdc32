//! Times the steps of one wave.

use super::packets::Operation;
use crate::code::Generation;
use crate::decode::engine_state::EngineState;
use crate::decode::wave::{Ending, PendingStep, TracedWave};
use crate::{Address, Category, Slot};

#[derive(Debug)]
pub(super) struct Running {
    tracked: TracedWave,
    /// An ended wave stays until its slot is needed, as the target of a jump can come later.
    ending: Ending,
    /// Whether it is in a trap handler, or switched out.
    away: bool,
    /// Whether its last step is a barrier that lasts until the wave's next packet.
    at_barrier: bool,
    /// Whether it is ready to issue, and has been since `since`.
    is_ready: bool,
    /// When it last became ready, issued, or got past a wait.
    since: u64,
}

impl Running {
    pub(super) fn new(
        generation: Generation,
        slot: Slot,
        start: u64,
        entry: Option<Address>,
    ) -> Box<Self> {
        Box::new(Self {
            tracked: TracedWave::new(generation, slot, start, entry),
            ending: Ending::Unseen,
            away: false,
            at_barrier: false,
            is_ready: false,
            since: start,
        })
    }

    #[inline(always)]
    pub(super) fn operate(&mut self, now: u64, operation: Operation, state: &mut EngineState<'_>) {
        match operation {
            Operation::Plain(category, cycles) => self.issue(now, category, cycles.into(), state),
            Operation::Jump => {
                self.issue(now, Category::Scalar, 1, state);
                if !self.away {
                    self.tracked.await_target();
                }
            }
            Operation::Wait => self.wait(now, state),
            Operation::Barrier => {
                self.wait(now, state);
                self.at_barrier = !self.away;
            }
            Operation::Trap => self.leave(now, state),
            Operation::ReturnFromTrap => {
                self.pass_barrier(now);
                self.away = false;
                self.tracked.resume(now + 1);
            }
            Operation::Other => self.pass_barrier(now),
            Operation::Foreign => {}
        }
    }

    #[inline]
    pub(super) fn ready(&mut self, now: u64) {
        self.pass_barrier(now.saturating_sub(1));
        self.change(true, now);
    }

    #[inline(always)]
    pub(super) fn issue(
        &mut self,
        now: u64,
        category: Category,
        cycles: u64,
        state: &mut EngineState<'_>,
    ) {
        self.pass_barrier(now);
        if self.away {
            return;
        }
        let stall = u64::from(self.is_ready) * now.saturating_sub(self.since);
        self.change(false, now);
        let step = PendingStep::new(category, now - stall, stall, stall + cycles);
        self.tracked.push(step, state);
    }

    /// An instruction that the sequencer does itself has waited since the one before it.
    #[inline]
    pub(super) fn wait(&mut self, now: u64, state: &mut EngineState<'_>) {
        self.pass_barrier(now);
        if self.away {
            return;
        }
        let before = self.tracked.recent.last();
        let stall = before.map_or(0, |before| now.saturating_sub(before.end()));
        self.change(false, now + 1);
        let step = PendingStep::new(Category::Immediate, now - stall, stall, stall + 1);
        self.tracked.push(step, state);
    }

    pub(super) fn jump_to(&mut self, now: u64, target: Option<Address>) {
        self.pass_barrier(now);
        if !self.away {
            self.tracked.jump_to(target);
        }
    }

    /// What it issues from here on is the trap handler's, until that returns.
    pub(super) fn suspend(&mut self) {
        self.away = true;
    }

    pub(super) fn leave(&mut self, now: u64, state: &mut EngineState<'_>) {
        self.pass_barrier(now);
        self.suspend();
        let step = PendingStep::new(Category::Trap, now, 0, 1);
        self.tracked.push(step, state);
    }

    pub(super) fn end(&mut self, now: u64) {
        self.ending = if self.away {
            Ending::Plain(now)
        } else {
            Ending::WithInstruction(now)
        };
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ending != Ending::Unseen
    }

    pub(super) fn close(self, state: &mut EngineState<'_>) {
        self.tracked.close(self.ending, state);
    }

    #[inline]
    fn change(&mut self, is_ready: bool, now: u64) {
        (self.is_ready, self.since) = (is_ready, self.since.max(now));
    }

    #[inline]
    fn pass_barrier(&mut self, now: u64) {
        if self.at_barrier
            && let Some(barrier) = self.tracked.recent.last_mut()
        {
            barrier.duration = now.saturating_sub(barrier.time);
            barrier.category = Category::Message;
            self.at_barrier = false;
            self.change(false, now + 1);
        }
    }
}
