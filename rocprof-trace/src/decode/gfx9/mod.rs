//! gfx9, which traces the four SIMDs of one compute unit.
//!
//! An instruction produces two packets. The first says, for each wave of a SIMD, whether it issued
//! or stalled. The second comes once the instruction is executing, and gives its kind.

mod packets;

use std::collections::VecDeque;

use self::packets::*;
use super::engine_state::{EngineState, Pipe};
use super::loads::Loads;
use super::wave::{Ending, PendingStep, Then, TracedWave};
use super::{END_OF_TIME, Reader, word_at, zeros};
use crate::code::Generation;
use crate::{Address, Bytes, Category, CounterSample, Problem, Slot, bits};

/// A SIMD gets its turn once in this many cycles, and times count turns.
const TURN: u64 = 4;
const SLOTS: usize = 16;

#[derive(Debug)]
pub(super) struct Gfx9 {
    traced_unit: u8,
    now: u64,
    /// The timestamp that stands for the start of the trace.
    epoch: Option<u64>,
    /// Whether the next clock packet has been read ahead.
    read_ahead: bool,
    /// Maps cycles to SIMD turns. The trace does not say, so overlapping steps correct it.
    rotation: u64,
    waves: [Option<Box<Running>>; 4 * SLOTS],
}

#[derive(Debug)]
struct Running {
    tracked: TracedWave,
    state: State,
    /// When it stalled, and has not issued since.
    stalls: VecDeque<u64>,
    /// How many of its steps have no kind yet.
    unclassified: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Running,
    /// The hardware has been asked to switch it out.
    Leaving,
    Away,
    /// In the trap handler, whose next jump is the return.
    Returning,
}

impl Reader for Gfx9 {
    fn read(
        &mut self,
        bytes: &[u8],
        start: usize,
        end: usize,
        state: &mut EngineState<'_>,
    ) -> usize {
        let mut at = start;
        while at < end {
            let packet = word_at(bytes, at);
            let kind = packet & 15;
            at += usize::from(LENGTHS[kind as usize]);
            let Some(rest) = bytes.get(at..) else {
                return bytes.len();
            };
            if is_clock_packet(packet) && std::mem::take(&mut self.read_ahead) {
                continue;
            }
            self.now += TURN * bits(packet, 4, if kind == MISC { 8 } else { 1 });
            match kind {
                ISSUE => self.issue(packet, state),
                INSTRUCTION => self.name(packet, state),
                MISC if packet == 0 => at += zeros(rest) / 2 * 2,
                MISC => match bits(packet, 13, 3) {
                    TIME_RESET => self.reset_clock(rest),
                    PACKETS_LOST => state.report(Problem::PacketsLost),
                    SAVE_CONTEXT => self
                        .waves
                        .iter_mut()
                        .flatten()
                        .for_each(|wave| wave.state = State::Leaving),
                    _ => {}
                },
                WAVE_START => self.start(packet, state),
                WAVE_END => self.end(packet, state),
                JUMP_TARGET => {
                    let wave = self.waves[index_of_step(packet)].as_mut();
                    if let Some(wave) = wave.filter(|wave| wave.state == State::Running) {
                        wave.tracked.jump_to(state.loads.resolve(packet >> 16 << 2));
                    }
                }
                COMPUTE_REGISTER | PRIVATE_COMPUTE_REGISTER => {
                    let pipe = Pipe::new(bits(packet, 7, 2) + 1, bits(packet, 5, 2));
                    state.write_compute_register(pipe, bits(packet, 9, 7), (packet >> 16) as u32);
                }
                REGISTER if bits(packet, 16, 16) == Loads::REGISTER => {
                    state.loads.write((packet >> 32) as u32)
                }
                COUNTERS if state.keeps_timelines && bits(packet, 5, 1) == 0 => {
                    let unit = bits(packet, 6, 4);
                    state.engine.counters.push(CounterSample {
                        // All are read at once, and written in turn.
                        time: self.now.saturating_sub(TURN * unit),
                        unit: unit as u8,
                        bank: bits(packet, 10, 2) as u8,
                        values: [12, 25, 38, 51].map(|low| bits(packet, low, 13) as u16),
                    });
                }
                _ => {}
            }
        }
        at
    }

    fn finish(&mut self, state: &mut EngineState<'_>) {
        for wave in self.waves.iter_mut().filter_map(Option::take) {
            wave.tracked.close(Ending::Unseen, state);
        }
    }
}

impl Gfx9 {
    pub(super) fn new(header: u64) -> Self {
        Self {
            traced_unit: bits(header, 20, 5) as u8,
            now: 0,
            epoch: None,
            read_ahead: false,
            rotation: 3,
            waves: [const { None }; _],
        }
    }

    /// Sets the clock from the timestamp that follows, a few packets on.
    fn reset_clock(&mut self, rest: &[u8]) {
        let mut at = 0;
        while at < rest.len().min(Bytes::LOOKAHEAD / 2) {
            let packet = word_at(rest, at);
            at += usize::from(LENGTHS[packet as usize & 15]);
            if !is_clock_packet(packet) {
                continue;
            }
            self.read_ahead = true;
            if packet & 15 == TIMESTAMP && at <= rest.len() {
                let stamp = packet >> 16;
                let epoch = *self
                    .epoch
                    .get_or_insert((stamp + TURN).wrapping_sub(self.now));
                if let since @ 1..END_OF_TIME = stamp.wrapping_sub(epoch) {
                    self.now = since / TURN * TURN;
                }
            }
            return;
        }
    }

    /// The slot that a wave starts or ends in, and its index if it is traced.
    fn slot(&self, packet: u64) -> (Slot, Option<usize>) {
        let [unit, index, simd] =
            [(6, 4), (10, 4), (14, 2)].map(|(low, width)| bits(packet, low, width) as u8);
        let traced = unit == self.traced_unit && bits(packet, 5, 1) == 0;
        (
            Slot { unit, simd, index },
            traced.then_some(bits(packet, 10, 6) as usize),
        )
    }

    fn start(&mut self, packet: u64, state: &mut EngineState<'_>) {
        let (slot, traced) = self.slot(packet);
        // A lane count above the wave size marks a context save or restore.
        if let (Some(index), 65..) = (traced, bits(packet, 22, 7)) {
            return self.switch(index, state);
        }
        let wave = traced.map(|index| &mut self.waves[index]);
        let entry = state.entry(Pipe::new(bits(packet, 18, 2), bits(packet, 16, 2)));
        state.slots.occupy(slot, self.now, entry);
        if let Some(unended) =
            wave.and_then(|wave| wave.replace(Running::new(slot, self.now, entry)))
        {
            unended.tracked.close(Ending::Unseen, state);
        }
    }

    fn switch(&mut self, index: usize, state: &mut EngineState<'_>) {
        let Some(wave) = &mut self.waves[index] else {
            return;
        };
        match wave.state {
            State::Leaving => {
                wave.state = State::Away;
                wave.tracked
                    .push(PendingStep::new(Category::Trap, self.now, 0, TURN), state);
            }
            State::Away => wave.state = State::Returning,
            State::Running | State::Returning => {}
        }
    }

    fn end(&mut self, packet: u64, state: &mut EngineState<'_>) {
        let (slot, traced) = self.slot(packet);
        if let Some(wave) = traced.map(|index| &mut self.waves[index]) {
            // A wave that is switched out will come back.
            let Some(wave) = wave.take_if(|wave| wave.state == State::Running) else {
                return;
            };
            // The packet comes at the start of the wave's last turn.
            wave.tracked.close(Ending::Plain(self.now + TURN), state);
        }
        state.slots.vacate(slot, self.now);
    }

    fn issue(&mut self, packet: u64, state: &mut EngineState<'_>) {
        let first = bits(packet, 5, 2) as usize * SLOTS;
        let mut outcomes = bits(packet, 8, 20);
        while outcomes != 0 {
            let slot = outcomes.trailing_zeros() / 2;
            let outcome = bits(outcomes, 2 * slot, 2);
            outcomes ^= outcome << (2 * slot);
            let wave = self.waves[first + slot as usize].as_mut();
            if let Some(wave) = wave.filter(|wave| wave.state == State::Running) {
                match outcome {
                    1 => wave.stall(self.now),
                    2 => wave.issue(self.now, state),
                    _ => wave.issue_immediate(self.now, state),
                }
            }
        }
    }

    /// Sets the kind and duration of the oldest unclassified step.
    fn name(&mut self, packet: u64, state: &mut EngineState<'_>) {
        let (index, kind) = (index_of_step(packet), Kind::of(bits(packet, 11, 5)));
        let slot = Slot {
            unit: self.traced_unit,
            simd: (index / SLOTS) as u8,
            index: (index % SLOTS) as u8,
        };
        let wave = self.waves[index].get_or_insert_with(|| Running::new(slot, self.now, None));
        match (wave.state, kind) {
            (State::Running, _) => {}
            (State::Returning, Kind::Jump) => {
                wave.state = State::Running;
                return wave.tracked.resume(self.now + TURN);
            }
            _ => return,
        }
        let Some(position) = wave.take_unclassified() else {
            return state.report(Problem::UnknownCode);
        };
        let steps = &mut wave.tracked.recent;
        let issued = steps[position].time;
        if let [.., before, _] = &steps[..] {
            self.rotation += u64::from(issued < before.end());
        }
        let mut free_since = 0;
        if let Some(before) = steps[..position].last_mut() {
            shorten(before, issued);
            free_since = before.end();
        }
        let (category, delay) = match kind {
            Kind::Plain(category, delay) => (category, delay),
            Kind::Jump => {
                steps[position].then = Then::Awaited;
                (Category::Scalar, 0)
            }
            Kind::Trap => {
                wave.state = State::Returning;
                (Category::Trap, 0)
            }
            Kind::Replay(category) => {
                steps.remove(position);
                return replay(&mut steps[..position], category, self.now + TURN);
            }
        };
        let in_transit = ((self.rotation + u64::from(slot.simd)) % TURN + delay) / TURN * TURN;
        let end = issued + TURN + self.now.saturating_sub(issued + in_transit);
        let mut tried = issued;
        while let Some(&stalled) = wave.stalls.front().filter(|&&stalled| stalled < issued) {
            tried = stalled.max(free_since);
            wave.stalls.pop_front();
        }
        let duration = end.saturating_sub(tried).max(TURN);
        let step = &mut steps[position];
        *step = PendingStep {
            time: tried,
            stall: issued.saturating_sub(tried),
            duration,
            category,
            ..*step
        };
    }
}

impl Running {
    fn new(slot: Slot, start: u64, entry: Option<Address>) -> Box<Self> {
        Box::new(Self {
            tracked: TracedWave::new(Generation::Gfx9, slot, start, entry),
            state: State::Running,
            stalls: VecDeque::new(),
            unclassified: 0,
        })
    }

    fn stall(&mut self, now: u64) {
        // Only the last stall before each issue counts, and few issues are ever unclassified.
        if self.stalls.len() == SLOTS {
            self.stalls.pop_front();
        }
        self.stalls.push_back(now);
    }

    fn issue(&mut self, now: u64, state: &mut EngineState<'_>) {
        self.unclassified += 1;
        self.tracked
            .push(PendingStep::new(Category::Unknown, now, 0, 0), state);
    }

    /// An instruction that the sequencer does itself has waited since the one before it.
    fn issue_immediate(&mut self, now: u64, state: &mut EngineState<'_>) {
        let before = self.tracked.recent.last_mut();
        let time = before
            .filter(|step| step.category != Category::Unknown)
            .map_or(now, |before| {
                shorten(before, now);
                before.end().min(now)
            });
        let duration = now - time + TURN;
        self.tracked.push(
            PendingStep::new(Category::Immediate, time, duration, duration),
            state,
        );
    }

    fn take_unclassified(&mut self) -> Option<usize> {
        let steps = self.tracked.recent.iter().enumerate().rev();
        let unclassified = steps.filter(|(_, step)| step.category == Category::Unknown);
        let (later, (position, _)) = unclassified.take(self.unclassified).enumerate().last()?;
        self.unclassified = later;
        Some(position)
    }
}

/// A step is over by the time that the wave issues the next.
fn shorten(step: &mut PendingStep, next: u64) {
    if next < step.end() {
        step.duration = next.saturating_sub(step.time).max(TURN);
        step.stall = step.stall.min(step.duration);
    }
}

/// The latest step of that category was stalled until `end`.
fn replay(steps: &mut [PendingStep], category: Category, end: u64) {
    let mut steps = steps
        .iter_mut()
        .filter(|step| step.category != Category::Unknown);
    if let Some(step) = steps.rfind(|step| step.category == category) {
        let longer = end.saturating_sub(step.end());
        step.duration += longer;
        step.stall += longer;
    }
}
