//! gfx11 and gfx12, which trace one SIMD. An instruction leaves one packet, when it is issued. If
//! its wave was ready before that, another packet said so.

mod packets;

use self::packets::{Layout, Operation, Packet};
use super::engine_state::{EngineState, Pipe};
use super::loads::Loads;
use super::wave::{PendingStep, Then, TracedWave};
use super::{END_OF_TIME, Reader, word_at};
use crate::code::Generation;
use crate::{Address, Category, Problem, Slot, bits};

#[derive(Debug)]
pub(super) struct Rdna {
    generation: Generation,
    layouts: [Layout; 256],
    operations: [Operation; 256],
    /// The traced unit and SIMD.
    traced: (u8, u8),
    now: u64,
    /// Whether the next packet starts in the middle of a byte.
    half: usize,
    waves: [Option<Box<Running>>; 32],
}

#[derive(Debug)]
struct Running {
    tracked: TracedWave,
    /// When it ended. It stays until its slot is needed, as the target of a jump can come later.
    end: Option<u64>,
    /// Whether it is in a trap handler, or switched out.
    away: bool,
    /// Whether its last step is gfx11's barrier, which lasts until the wave's next packet.
    at_barrier: bool,
    ready_since: Option<u64>,
    /// It cannot have been ready for its next instruction before this.
    last_issue: u64,
}

impl Reader for Rdna {
    fn read(
        &mut self,
        bytes: &[u8],
        start: usize,
        end: usize,
        state: &mut EngineState<'_>,
    ) -> usize {
        // In units of four bits.
        let mut at = 2 * start + self.half;
        while at < 2 * end {
            let packet = nibbles_at(bytes, at);
            let layout = self.layouts[packet as usize & 0xff];
            let next = at + usize::from(layout.nibbles);
            if next > 2 * bytes.len() {
                return bytes.len();
            }
            self.now += bits(packet, layout.delay.0.into(), layout.delay.1.into());
            let from = std::mem::replace(&mut at, next);
            match layout.packet {
                Packet::Other => {}
                Packet::Pause => self.now += 4,
                Packet::VectorInstruction => self.operate(
                    bits(packet, 7, 5),
                    Operation::Plain(Category::Vector, 1),
                    state,
                ),
                Packet::Instruction => {
                    let (wave, code) = match self.generation {
                        Generation::Gfx12 => (bits(packet, 7, 5), bits(packet, 12, 8)),
                        _ => (bits(packet, 8, 5), bits(packet, 13, 7)),
                    };
                    self.operate(wave, self.operations[code as usize], state);
                }
                Packet::Immediate => {
                    self.each(1 << bits(packet, 7, 5), |wave, now| wave.wait(now, state))
                }
                Packet::Immediates => {
                    self.each(bits(packet, 8, 16), |wave, now| wave.wait(now, state))
                }
                Packet::Ready if self.generation == Generation::Gfx12 => {
                    self.each(bits(packet, 8, 16), Running::ready)
                }
                Packet::Ready => self.each(bits(packet, 8, 16), Running::was_ready),
                Packet::JumpTarget => {
                    let target = state
                        .loads
                        .resolve(bits(nibbles_at(bytes, from + 4), 0, 46) << 2);
                    self.each(1 << bits(packet, 11, 5), |wave, now| {
                        wave.jump_to(now, target)
                    });
                }
                Packet::Timestamp => self.timestamp(packet, state),
                Packet::WaveStart => self.start(packet, state),
                Packet::LongWaveStart => {
                    self.start(packet, state);
                    while self.generation == Generation::Gfx12
                        && at < next + 8
                        && at + 2 <= 2 * bytes.len()
                        && nibbles_at(bytes, at) & 1 == 1
                    {
                        at += 2;
                    }
                }
                Packet::WaveEnd => self.end(packet, state),
                Packet::Register => write_register(packet, state),
                // The waves are about to be switched out.
                Packet::Status if bits(packet, 19, 1) == 1 => {
                    self.each(u32::MAX.into(), |wave, _| wave.away = true)
                }
                Packet::Status => {}
            }
        }
        self.half = at % 2;
        at / 2
    }

    fn finish(&mut self, state: &mut EngineState<'_>) {
        for wave in self.waves.iter_mut().filter_map(Option::take) {
            wave.tracked.close(wave.end, state);
        }
    }
}

/// The 64 bits from the `at`th group of four.
#[inline]
fn nibbles_at(bytes: &[u8], at: usize) -> u64 {
    let (first, shift) = (at / 2, at % 2 * 4);
    match bytes.get(first..).and_then(<[u8]>::first_chunk) {
        Some(&chunk) => (u128::from_le_bytes(chunk) >> shift) as u64,
        // The two words overlap in all but their first and last bytes.
        None => word_at(bytes, first) >> shift | word_at(bytes, first + 1) << (8 - shift),
    }
}

fn write_register(packet: u64, state: &mut EngineState<'_>) {
    let (register, value) = (bits(packet, 16, 16), (packet >> 32) as u32);
    if bits(packet, 15, 1) == 1 {
        let pipe = Pipe::new(bits(packet, 9, 2), bits(packet, 7, 2));
        state.write_compute_register(pipe, register, value);
    } else if register == Loads::REGISTER {
        state.loads.write(value);
    }
}

impl Rdna {
    pub(super) fn new(generation: Generation, header: u64) -> Self {
        let unit = bits(header, 19, 1) << 7 | bits(header, 15, 3);
        Self {
            generation,
            layouts: packets::layouts(generation),
            operations: packets::operations(generation, header),
            traced: (unit as u8, bits(header, 13, 2) as u8),
            now: 0,
            half: 0,
            waves: [const { None }; _],
        }
    }

    #[inline]
    fn each(&mut self, mut mask: u64, mut visit: impl FnMut(&mut Running, u64)) {
        while mask != 0 {
            if let Some(wave) = &mut self.waves[mask.trailing_zeros() as usize] {
                visit(wave, self.now);
            }
            mask &= mask - 1;
        }
    }

    #[inline(always)]
    fn operate(&mut self, wave: u64, operation: Operation, state: &mut EngineState<'_>) {
        let (Some(wave), now) = (&mut self.waves[wave as usize], self.now) else {
            return;
        };
        match operation {
            Operation::Plain(category, cycles) => {
                wave.issue(now, category, cycles, Then::Onward, state)
            }
            Operation::Jump => wave.issue(now, Category::Scalar, 1, Then::Awaited, state),
            Operation::Barrier => {
                wave.wait(now, state);
                wave.at_barrier = self.generation == Generation::Gfx11 && !wave.away;
            }
            Operation::Trap => wave.leave(now, state),
            Operation::ReturnFromTrap => {
                wave.away = false;
                wave.tracked.resume(now + 1);
            }
            Operation::Foreign => {}
        }
    }

    fn timestamp(&mut self, packet: u64, state: &mut EngineState<'_>) {
        let (real_time, width) = match self.generation {
            Generation::Gfx12 => (bits(packet, 7, 1), 52),
            _ => (bits(packet, 9, 1), 36),
        };
        if real_time == 0 {
            self.now = (self.now + bits(packet, 12, width)).min(END_OF_TIME);
            if bits(packet, 8, 1) == 1 {
                state.report(Problem::PacketsLost);
            }
        }
    }

    /// `fields` holds the shader array, the SIMD and the unit.
    fn slot(&self, fields: u64, index: u64) -> Slot {
        let width = if self.generation == Generation::Gfx12 {
            4
        } else {
            3
        };
        Slot {
            unit: (bits(fields, 0, 1) << 7 | bits(fields, 3, width)) as u8,
            simd: bits(fields, 1, 2) as u8,
            index: index as u8,
        }
    }

    fn start(&mut self, packet: u64, state: &mut EngineState<'_>) {
        let (index, pipe) = match self.generation {
            Generation::Gfx12 => (bits(packet, 15, 5), bits(packet, 20, 3)),
            _ => (bits(packet, 13, 5), bits(packet, 21, 3)),
        };
        let slot = self.slot(packet >> 7, index);
        let wave = ((slot.unit, slot.simd) == self.traced).then(|| &mut self.waves[index as usize]);
        // A lane count above the wave size marks a context save or restore.
        let entry = match bits(packet, 25, 7) {
            66 | 67 | 70 | 71 => {
                if let Some(Some(wave)) = wave {
                    wave.leave(self.now, state);
                }
                return state.vacate(slot, self.now);
            }
            68 | 69 | 72..=75 => {
                state.occupy(slot, self.now, None);
                if let Some(wave) = wave {
                    let wave = wave
                        .get_or_insert_with(|| Running::new(self.generation, slot, self.now, None));
                    (wave.away, wave.end) = (true, None);
                }
                return;
            }
            76..90 => return,
            _ => state.entry(Pipe::new(pipe >> 2, pipe)),
        };
        state.occupy(slot, self.now, entry);
        let begun = || Running::new(self.generation, slot, self.now, entry);
        if let Some(before) = wave.and_then(|wave| wave.replace(begun())) {
            before.tracked.close(before.end, state);
        }
    }

    fn end(&mut self, packet: u64, state: &mut EngineState<'_>) {
        let slot = self.slot(packet >> 8, bits(packet, 15, 5));
        if (slot.unit, slot.simd) == self.traced {
            self.each(1 << slot.index, |wave, now| wave.end = Some(now));
        }
        state.vacate(slot, self.now);
    }
}

impl Running {
    fn new(generation: Generation, slot: Slot, start: u64, entry: Option<Address>) -> Box<Self> {
        Box::new(Self {
            tracked: TracedWave::new(generation, slot, start, entry),
            end: None,
            away: false,
            at_barrier: false,
            ready_since: None,
            last_issue: start,
        })
    }

    #[inline]
    fn pass_barrier(&mut self, now: u64) {
        if std::mem::take(&mut self.at_barrier)
            && let Some(barrier) = self.tracked.recent.last_mut()
        {
            barrier.duration = now.saturating_sub(barrier.time).max(barrier.stall);
            barrier.category = Category::Message;
            self.last_issue = now + 1;
        }
    }

    fn ready(&mut self, now: u64) {
        self.pass_barrier(now.saturating_sub(1));
        self.ready_since = Some(now.max(self.last_issue));
    }

    /// gfx11 reports readiness a cycle late, so it can follow the issue that it belongs to.
    fn was_ready(&mut self, now: u64) {
        let since = now.saturating_sub(1);
        match &mut self.tracked.recent[..] {
            [before @ .., last] if last.time + last.stall == now => {
                let is_waiting =
                    |it: &PendingStep| it.category == Category::Immediate && it.end() > since;
                let could = !before.last().is_some_and(is_waiting);
                if could && last.stall == 0 && last.category != Category::Immediate {
                    (last.time, last.stall, last.duration) = (since, 1, last.duration + 1);
                }
            }
            _ => self.ready(since),
        }
    }

    #[inline]
    fn issue(
        &mut self,
        now: u64,
        category: Category,
        cycles: u64,
        then: Then,
        state: &mut EngineState<'_>,
    ) {
        self.pass_barrier(now);
        let tried = self.ready_since.take().map_or(now, |ready| ready.min(now));
        self.last_issue = now;
        if !self.away {
            let step = PendingStep::new(category, tried, now - tried, now - tried + cycles);
            self.tracked.push(PendingStep { then, ..step }, state);
        }
    }

    /// An instruction that the sequencer does itself has waited since the one before it.
    fn wait(&mut self, now: u64, state: &mut EngineState<'_>) {
        self.pass_barrier(now);
        let since = self
            .tracked
            .recent
            .last()
            .map_or(now, |before| before.end().min(now));
        (self.ready_since, self.last_issue) = (None, now + 1);
        if !self.away {
            self.tracked.push(
                PendingStep::new(Category::Immediate, since, now - since, now - since + 1),
                state,
            );
        }
    }

    fn jump_to(&mut self, now: u64, target: Option<Address>) {
        self.pass_barrier(now);
        if !self.away {
            self.tracked.jump_to(target);
        }
    }

    fn leave(&mut self, now: u64, state: &mut EngineState<'_>) {
        self.pass_barrier(now);
        self.away = true;
        self.tracked
            .push(PendingStep::new(Category::Trap, now, 0, 1), state);
    }
}
