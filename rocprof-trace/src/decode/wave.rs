//! A traced wave: its latest steps, and its position in the code.

use super::engine_state::{EngineState, InstructionId};
use crate::Category::{BranchNotTaken, BranchTaken, Flat, Immediate, Lds, Message, RayTracing};
use crate::Category::{Scalar, Trap, Unknown, Vector, VectorMemory};
use crate::code::{Generation, Role, Shape};
use crate::{Address, Category, Cost, Problem, Slot, Step, Wave};

/// How many steps later packets can still amend. Steps are finalised in batches of this size.
const WINDOW: usize = 64;
/// How many instructions a step may skip while searching for its own.
const SEARCH: usize = 16;
/// The cycles that gfx9 takes to issue an instruction.
const ISSUE: u64 = 4;

/// A step that has no address yet.
#[derive(Clone, Copy, Debug)]
pub(super) struct PendingStep {
    pub(super) time: u64,
    pub(super) stall: u64,
    pub(super) duration: u64,
    pub(super) category: Category,
    pub(super) then: Then,
}

impl PendingStep {
    pub(super) fn new(category: Category, time: u64, stall: u64, duration: u64) -> Self {
        Self {
            time,
            stall,
            duration,
            category,
            then: Then::Onward,
        }
    }

    pub(super) fn end(&self) -> u64 {
        self.time + self.duration
    }
}

/// Where a wave goes after a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Then {
    /// The address follows from the code.
    Onward,
    /// A later packet will give the address.
    Awaited,
    /// A packet gave the address.
    To(Option<Address>),
}

#[derive(Debug)]
pub(super) struct TracedWave {
    /// The latest steps, oldest first.
    pub(super) recent: Vec<PendingStep>,
    wave: Wave,
    generation: Generation,
    /// The next instruction.
    next: Option<Address>,
    /// Why there is no next instruction, until a step needs one.
    lost: Option<Problem>,
    /// When the finalised steps ended.
    busy_until: u64,
}

impl TracedWave {
    pub(super) fn new(
        generation: Generation,
        slot: Slot,
        start: u64,
        entry: Option<Address>,
    ) -> Self {
        Self {
            recent: Vec::new(),
            wave: Wave {
                slot,
                entry,
                start,
                ..Wave::default()
            },
            generation,
            next: entry,
            lost: Some(Problem::UnknownCode),
            busy_until: start,
        }
    }

    #[inline]
    pub(super) fn push(&mut self, step: PendingStep, state: &mut EngineState<'_>) {
        if self.recent.len() == 2 * WINDOW {
            self.finalise(WINDOW, state);
        }
        self.recent.push(step);
    }

    /// Takes the address that a jump, or the return from a trap, led to.
    pub(super) fn jump_to(&mut self, target: Option<Address>) {
        let jump = self
            .recent
            .iter()
            .position(|step| step.then == Then::Awaited);
        match jump.or(self.recent.len().checked_sub(1)) {
            Some(index) => self.recent[index].then = Then::To(target),
            None => self.next = target,
        }
    }

    /// Notes the return from a trap handler, or from being switched out.
    pub(super) fn resume(&mut self, time: u64) {
        if let Some(step) = self.recent.last_mut() {
            step.then = Then::Awaited;
            if step.category == Trap {
                step.duration = time.saturating_sub(step.time);
            }
        }
    }

    /// Finalises the last steps. `end` is `None` if the trace does not have the end of the wave.
    pub(super) fn close(mut self, end: Option<u64>, state: &mut EngineState<'_>) {
        self.finalise(self.recent.len(), state);
        if let Some(end) = end.filter(|_| self.generation != Generation::Gfx9) {
            // The last instruction leaves no packet of its own.
            if let Some((address, Role::End)) = self.upcoming(state).next() {
                let time = self.busy_until.min(end);
                let id = state.visit(address, self.generation).map(|it| it.0);
                self.record_step(&PendingStep::new(Message, time, 0, end - time), id, state);
            }
        }
        state.engine.waves_traced += 1;
        if state.keeps_timelines {
            self.wave.end = end.unwrap_or(self.busy_until).max(self.wave.start);
            state.engine.waves.push(self.wave);
        }
    }

    fn finalise(&mut self, count: usize, state: &mut EngineState<'_>) {
        let mut steps = std::mem::take(&mut self.recent);
        for index in 0..count {
            let id = self.locate(&mut steps[index..], state);
            let step = &steps[index];
            self.record_step(step, id, state);
            if let Then::To(target) = step.then {
                (self.next, self.lost) = (target, Some(Problem::UnknownCode));
            }
        }
        steps.drain(..count);
        self.recent = steps;
    }

    #[inline(always)]
    fn record_step(
        &mut self,
        step: &PendingStep,
        id: Option<InstructionId>,
        state: &mut EngineState<'_>,
    ) {
        let PendingStep {
            time,
            stall,
            duration,
            category,
            ..
        } = *step;
        if category == Unknown {
            return;
        }
        if category != Trap {
            let idle = time.saturating_sub(self.busy_until);
            state.add_cost(
                id,
                Cost {
                    hits: 1,
                    latency: duration,
                    stall,
                    idle,
                },
            );
            self.busy_until = self.busy_until.max(step.end());
        }
        if state.keeps_timelines {
            self.wave.steps.push(Step {
                time,
                stall,
                duration,
                category,
                address: id.map(|id| state.address(id)),
            });
        }
    }

    /// Finds the instruction of the first of `steps`, and moves past it.
    #[inline]
    fn locate(
        &mut self,
        steps: &mut [PendingStep],
        state: &mut EngineState<'_>,
    ) -> Option<InstructionId> {
        if matches!(steps[0].category, Trap | Unknown) {
            return None;
        }
        let Some(mut here) = self.next.take() else {
            self.lost
                .take()
                .into_iter()
                .for_each(|problem| state.report(problem));
            return None;
        };
        for _ in 0..SEARCH {
            let Some((id, Shape { length, role })) = state.visit(here, self.generation) else {
                (self.next, self.lost) = (None, None);
                return None;
            };
            let after = advanced(here, length.into());
            self.next = Some(after);
            match (role, steps[0].category) {
                (Role::Plain(kind), category) if self.can_produce(kind, category) => {
                    return Some(id);
                }
                (Role::Silent, _) => {}
                (Role::Branch(_), BranchNotTaken) => return Some(id),
                (Role::Branch(words), BranchTaken) | (Role::Call(words), Scalar | BranchTaken) => {
                    self.next = Some(advanced(after, 4 * i64::from(words)));
                    return Some(id);
                }
                (Role::Jump, Scalar) | (Role::End, Immediate | Message) => {
                    if role == Role::End && self.generation == Generation::Gfx9 {
                        include_wait(&mut steps[0], self.busy_until);
                    }
                    (self.next, self.lost) = (None, Some(Problem::CodeDiffers));
                    return Some(id);
                }
                (Role::Barrier, Message | Immediate) => {
                    if join_barrier(steps) {
                        self.next = Some(here);
                    }
                    return Some(id);
                }
                (Role::BarrierWait, _) if self.barrier_left_step(steps, state) => {
                    return Some(id);
                }
                (Role::BarrierWait, _) => {
                    let time = self.busy_until.min(steps[0].time);
                    let wait = PendingStep::new(Immediate, time, 0, steps[0].time - time);
                    self.record_step(&wait, Some(id), state);
                }
                (Role::ScaledMatrix, Vector) => {
                    include_scale(steps, self.busy_until);
                    return Some(id);
                }
                (Role::Plain(kind), _) if self.are_swapped(kind, steps, state) => {
                    steps.swap(0, 1);
                    return Some(id);
                }
                (Role::Plain(_), _) => state.report(Problem::CodeDiffers),
                _ => break,
            }
            here = after;
        }
        (self.next, self.lost) = (None, None);
        state.report(Problem::CodeDiffers);
        None
    }

    /// Whether an instruction of this `kind` can leave a step of this `category`.
    #[inline]
    fn can_produce(&self, kind: Category, category: Category) -> bool {
        kind == category
            || match (kind, category) {
                (Immediate, Message) | (VectorMemory, Flat) | (VectorMemory | Lds, RayTracing) => {
                    true
                }
                // With no lane active, the sequencer deals with it alone.
                (_, Immediate) => kind != Scalar && self.generation != Generation::Gfx9,
                _ => false,
            }
    }

    /// The instructions that leave steps, from the next one on, as long as the wave does not branch.
    fn upcoming<'a>(
        &self,
        state: &EngineState<'a>,
    ) -> impl Iterator<Item = (Address, Role)> + use<'a> {
        let (mut next, generation) = (self.next, self.generation);
        let object = next.and_then(|next| state.code_object(next.code_object));
        let instructions = std::iter::from_fn(move || {
            let here = next?;
            let shape = Shape::of(object?.code_at(here.vaddr), generation)?;
            next = Some(advanced(here, shape.length.into()));
            Some((here, shape.role))
        });
        instructions
            .take(SEARCH)
            .filter(|&(_, role)| role != Role::Silent)
    }

    /// Whether a barrier wait produced a step: there is then one more immediate step than the
    /// following instructions explain.
    fn barrier_left_step(&self, steps: &[PendingStep], state: &EngineState<'_>) -> bool {
        let upcoming = self.upcoming(state);
        let explained = upcoming
            .take_while(|&(_, role)| role == Role::Plain(Immediate))
            .count();
        let run = steps.get(..=explained);
        run.is_some_and(|run| run.iter().all(|step| matches!(step.category, Immediate)))
    }

    /// Whether gfx9 reported the kinds of two neighbouring instructions in swapped order.
    #[cold]
    fn are_swapped(&self, kind: Category, steps: &[PendingStep], state: &EngineState<'_>) -> bool {
        let ([first, second, ..], Some((_, Role::Plain(following)))) =
            (steps, self.upcoming(state).next())
        else {
            return false;
        };
        self.generation == Generation::Gfx9
            && self.can_produce(kind, second.category)
            && self.can_produce(following, first.category)
    }
}

fn advanced(address: Address, bytes: i64) -> Address {
    Address {
        vaddr: address.vaddr.wrapping_add_signed(bytes),
        ..address
    }
}

/// A wave ends once its memory accesses are done, and that wait is the last instruction's.
fn include_wait(step: &mut PendingStep, busy_until: u64) {
    if step.stall == 0 && busy_until < step.time {
        step.duration = step.time + ISSUE - busy_until;
        step.time = busy_until;
    }
}

/// Makes one step, the second, of the arrival at a barrier and the wait there.
fn join_barrier(steps: &mut [PendingStep]) -> bool {
    let [
        arrival @ PendingStep {
            category: Message, ..
        },
        wait @ PendingStep {
            category: Immediate,
            ..
        },
        ..,
    ] = steps
    else {
        return false;
    };
    let time = wait.time.min(arrival.time + arrival.stall);
    let duration = wait.end() - time;
    *wait = PendingStep {
        time,
        duration,
        stall: duration,
        ..*wait
    };
    arrival.category = Unknown;
    true
}

/// Loading the scales takes an issue of its own, which leaves no packet. It is counted where the
/// neighbouring steps leave room for it, as AMD's tools do.
fn include_scale(steps: &mut [PendingStep], busy_until: u64) {
    let limit = steps.get(1).map_or(u64::MAX, |next| next.time);
    let step = &mut steps[0];
    if step.time > busy_until {
        step.time = step.time.saturating_sub(ISSUE);
        step.duration += ISSUE;
    }
    if step.end() + ISSUE <= limit {
        step.duration += ISSUE;
    }
}
