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

/// What a trace says of the end of a wave.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ending {
    /// Nothing.
    Unseen,
    /// Its time.
    Plain(u64),
    /// Its time, which is all that the last instruction leaves from gfx10 on.
    WithInstruction(u64),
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
    /// Whether a later packet will give the address of the first step.
    awaits_entry: bool,
    /// When all the finalised steps had ended.
    busy_until: u64,
    /// When the last of them ended, which can be sooner.
    last_end: u64,
}

impl TracedWave {
    pub(super) fn new(
        generation: Generation,
        slot: Slot,
        start: u64,
        entry: Option<Address>,
    ) -> Self {
        Self {
            recent: Vec::with_capacity(2 * WINDOW),
            wave: Wave {
                slot,
                entry,
                start,
                ..Wave::default()
            },
            generation,
            next: entry,
            lost: Some(Problem::UnknownCode),
            awaits_entry: false,
            busy_until: start,
            last_end: start,
        }
    }

    #[inline]
    pub(super) fn push(&mut self, step: PendingStep, state: &mut EngineState<'_>) {
        if self.recent.len() == 2 * WINDOW {
            self.finalise(WINDOW, state);
        }
        self.recent.push(step);
    }

    /// Notes that a later packet will say where the latest step led.
    pub(super) fn await_target(&mut self) {
        match self.recent.last_mut() {
            Some(step) => step.then = Then::Awaited,
            None => self.awaits_entry = true,
        }
    }

    /// Takes the address that a jump, or the return from a trap, led to.
    pub(super) fn jump_to(&mut self, target: Option<Address>) {
        if std::mem::take(&mut self.awaits_entry) {
            self.next = target;
            return;
        }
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
        self.await_target();
        if let Some(step) = self.recent.last_mut().filter(|step| step.category == Trap) {
            step.duration = time.saturating_sub(step.time);
        }
    }

    /// Finalises the last steps.
    pub(super) fn close(mut self, ending: Ending, state: &mut EngineState<'_>) {
        self.finalise(self.recent.len(), state);
        if let Ending::WithInstruction(end) = ending
            && let Some((address, Role::End)) = self.upcoming(state).next()
        {
            let time = self.last_end.min(end);
            let id = state.visit(address, self.generation).map(|it| it.0);
            self.record_step(&PendingStep::new(Message, time, 0, end - time), id, state);
        }
        self.wave.end = match ending {
            Ending::Unseen => self.busy_until,
            Ending::Plain(end) | Ending::WithInstruction(end) => end.max(self.wave.start),
        };
        state.add_wave(self.wave);
    }

    fn finalise(&mut self, count: usize, state: &mut EngineState<'_>) {
        self.awaits_entry = false;
        let mut steps = std::mem::take(&mut self.recent);
        let (mut index, mut plain) = (0, None);
        while index < count {
            let id = self.locate(&mut steps[index..], plain, state);
            let step = &steps[index];
            self.record_step(step, id, state);
            index += 1;
            plain = id.filter(|&id| matches!(state.shape(id).role, Role::Plain(_)));
            if let Then::To(target) = step.then {
                (self.next, self.lost, plain) = (target, Some(Problem::UnknownCode), None);
            }
            if let Some(last) = &mut plain {
                index += self.run_straight(last, &steps[index..count], state);
            }
        }
        steps.drain(..count);
        self.recent = steps;
        state.drain(&mut self.wave);
    }

    /// Records steps for as long as they follow code that a wave has already run straight through,
    /// which needs no search. Moves `last` along, and says how many there were.
    #[inline]
    fn run_straight(
        &mut self,
        last: &mut InstructionId,
        steps: &[PendingStep],
        state: &mut EngineState<'_>,
    ) -> usize {
        let mut count = 0;
        while let Some(step) = steps.get(count)
            && let Some((id, category)) = state.straight_from(*last)
            && category == step.category
            && matches!(step.then, Then::Onward)
        {
            self.record_step(step, Some(id), state);
            *last = id;
            count += 1;
        }
        let length = state.shape(*last).length;
        self.next = Some(advanced(state.address(*last), length.into()));
        count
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
            self.last_end = step.end();
            self.busy_until = self.busy_until.max(self.last_end);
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

    /// Finds the instruction of the first of `steps`, and moves past it. `plain` is the instruction
    /// before, if the wave can only have gone straight on from it.
    #[inline]
    fn locate(
        &mut self,
        steps: &mut [PendingStep],
        mut plain: Option<InstructionId>,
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
                    if let Some(before) = plain {
                        state.link(before, id, category);
                    }
                    return Some(id);
                }
                (Role::Silent, _) => {}
                (Role::Branch(_), BranchNotTaken) => return Some(id),
                (Role::Branch(words), BranchTaken) | (Role::Call(words), Scalar | BranchTaken) => {
                    self.next = Some(advanced(after, 4 * i64::from(words)));
                    return Some(id);
                }
                (Role::Jump, Scalar) | (Role::End, Immediate | Message) => {
                    (self.next, self.lost) = (None, Some(Problem::CodeDiffers));
                    return Some(id);
                }
                (Role::Barrier, category @ (Message | Immediate)) => {
                    // Arriving and waiting are two steps of the one instruction.
                    if category == Message
                        && steps.get(1).is_some_and(|it| it.category == Immediate)
                    {
                        self.next = Some(here);
                    }
                    return Some(id);
                }
                (Role::BarrierWait, _) if self.barrier_left_step(steps, state) => {
                    return Some(id);
                }
                (Role::BarrierWait, _) => {
                    let wait = wait_before(&mut steps[0], self.last_end);
                    self.record_step(&wait, Some(id), state);
                }
                (Role::ScaledMatrix, Vector) => {
                    include_scale(steps, self.last_end);
                    return Some(id);
                }
                (Role::Plain(kind), _) if self.are_swapped(kind, steps, state) => {
                    steps.swap(0, 1);
                    return Some(id);
                }
                (Role::Plain(_), _) => state.report(Problem::CodeDiffers),
                _ => break,
            }
            plain = plain.filter(|_| role == Role::Silent);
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

/// The step of a barrier wait that left no packet: the gap before `next`, or else its first cycle.
fn wait_before(next: &mut PendingStep, last_end: u64) -> PendingStep {
    if next.time == last_end && next.duration > 1 {
        next.time += 1;
        next.duration -= 1;
    }
    let time = last_end.min(next.time);
    PendingStep::new(Immediate, time, 0, next.time - time)
}

/// Loading the scales takes an issue of its own, which leaves no packet. It is counted where the
/// neighbouring steps leave room for it, as AMD's tools do.
fn include_scale(steps: &mut [PendingStep], last_end: u64) {
    let limit = steps.get(1).map_or(u64::MAX, |next| next.time);
    let step = &mut steps[0];
    if step.time > last_end {
        step.time = step.time.saturating_sub(ISSUE);
        step.duration += ISSUE;
    }
    if step.end() + ISSUE <= limit {
        step.duration += ISSUE;
    }
}
