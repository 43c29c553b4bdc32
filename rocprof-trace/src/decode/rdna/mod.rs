//! gfx10, gfx11 and gfx12, which trace one SIMD. An instruction leaves one packet, when it is
//! issued. If its wave was ready before that, another packet said so.

mod packets;
mod running;
mod scanner;

use self::packets::{Operation, Packet};
use self::running::Running;
use self::scanner::{Scanner, Token};
use super::Reader;
use super::engine_state::{EngineState, Pipe};
use super::loads::Loads;
use crate::code::Generation;
use crate::{Category, Problem, Slot, bits};

#[derive(Debug)]
pub(super) struct Rdna {
    scanner: Scanner,
    /// Whether the next packet starts in the middle of a byte.
    half: usize,
    simd: Simd,
}

/// The traced SIMD.
#[derive(Debug)]
struct Simd {
    generation: Generation,
    operations: [Operation; 256],
    /// Its unit, and its number there.
    place: (u8, u8),
    waves: [Option<Box<Running>>; 32],
}

impl Rdna {
    pub(super) fn new(generation: Generation, header: u64) -> Self {
        let unit = bits(header, 19, 1) << 7 | bits(header, 15, 3);
        Self {
            scanner: Scanner::new(generation),
            half: 0,
            simd: Simd {
                generation,
                operations: packets::operations(generation, header),
                place: (unit as u8, bits(header, 13, 2) as u8),
                waves: [const { None }; _],
            },
        }
    }
}

impl Reader for Rdna {
    fn read(
        &mut self,
        bytes: &[u8],
        start: usize,
        end: usize,
        state: &mut EngineState<'_>,
    ) -> usize {
        let mut at = 2 * start + self.half;
        while at < 2 * end {
            at = self.scanner.scan(bytes, at, 2 * end);
            self.scanner.drain(|tokens| self.simd.apply(tokens, state));
        }
        self.half = at % 2;
        at / 2
    }

    fn finish(&mut self, state: &mut EngineState<'_>) {
        self.simd.apply(self.scanner.rest(), state);
        for wave in self.simd.waves.iter_mut().filter_map(Option::take) {
            wave.close(state);
        }
    }
}

impl Simd {
    fn apply(&mut self, tokens: &[Token], state: &mut EngineState<'_>) {
        for &Token { packet, word, time } in tokens {
            match packet {
                Packet::VectorInstruction => {
                    if let Some(wave) = &mut self.waves[bits(word, 7, 5) as usize] {
                        wave.issue(time, Category::Vector, 1, state);
                    }
                }
                Packet::Instruction => {
                    let (index, code) = match self.generation {
                        Generation::Gfx12 => (bits(word, 7, 5), bits(word, 12, 8)),
                        _ => (bits(word, 8, 5), bits(word, 13, 7)),
                    };
                    if let Some(wave) = &mut self.waves[index as usize] {
                        wave.operate(time, self.operations[code as usize], state);
                    }
                }
                Packet::Immediate => {
                    self.each(1 << bits(word, 7, 5), |wave| wave.wait(time, state));
                }
                Packet::Immediates => self.each(bits(word, 8, 16), |wave| wave.wait(time, state)),
                Packet::Ready | Packet::WasReady => {
                    self.each(bits(word, 8, 16), |wave| wave.ready(time));
                }
                Packet::JumpTarget => {
                    let target = state.loads.resolve(bits(word, 16, 46) << 2);
                    self.each(1 << bits(word, 11, 5), |wave| wave.jump_to(time, target));
                }
                Packet::WaveStart | Packet::ExtensibleWaveStart => self.start(word, time, state),
                Packet::WaveEnd => self.end(word, time, state),
                Packet::Register => self.write_register(word, state),
                Packet::Status => self.status(word, state),
                Packet::Lost => state.report(Problem::PacketsLost),
                Packet::Timestamp | Packet::Other => {}
            }
        }
    }

    #[inline]
    fn each(&mut self, mut mask: u64, mut visit: impl FnMut(&mut Running)) {
        while mask != 0 {
            if let Some(wave) = &mut self.waves[mask.trailing_zeros() as usize] {
                visit(wave);
            }
            mask &= mask - 1;
        }
    }

    fn status(&mut self, word: u64, state: &mut EngineState<'_>) {
        if self.generation == Generation::Gfx10 && bits(word, 16, 1) == 1 {
            state.report(Problem::PacketsLost);
        }
        // The waves are about to be switched out.
        if bits(word, 19, 1) == 1 {
            self.each(u32::MAX.into(), Running::suspend);
        }
    }

    fn write_register(&self, word: u64, state: &mut EngineState<'_>) {
        let (register, value) = (bits(word, 16, 16), (word >> 32) as u32);
        let is_compute = bits(word, 15, 1) == 1;
        if register == Loads::REGISTER && (!is_compute || self.generation == Generation::Gfx10) {
            state.loads.write(value);
        } else if is_compute {
            let pipe = Pipe::new(bits(word, 9, 2), bits(word, 7, 2));
            state.write_compute_register(pipe, register, value);
        }
    }

    /// `fields` holds the shader array, the SIMD and the unit.
    fn slot(&self, fields: u64, index: u64) -> Slot {
        let width = match self.generation {
            Generation::Gfx12 => 4,
            _ => 3,
        };
        Slot {
            unit: (bits(fields, 0, 1) << 7 | bits(fields, 3, width)) as u8,
            simd: bits(fields, 1, 2) as u8,
            index: index as u8,
        }
    }

    /// The place of the wave in `slot`, if that is a slot of this SIMD.
    fn traced(&mut self, slot: Slot) -> Option<&mut Option<Box<Running>>> {
        ((slot.unit, slot.simd) == self.place).then(|| &mut self.waves[usize::from(slot.index)])
    }

    fn start(&mut self, word: u64, now: u64, state: &mut EngineState<'_>) {
        let generation = self.generation;
        let (index, pipe) = match generation {
            Generation::Gfx12 => (bits(word, 15, 5), bits(word, 20, 3)),
            _ => (bits(word, 13, 5), bits(word, 21, 3)),
        };
        let slot = self.slot(word >> 7, index);
        let traced = self.traced(slot);
        // A lane count above the wave size marks a context save or restore.
        match bits(word, 25, 7) {
            66 | 67 | 70 | 71 => {
                state.slots.save(slot, now);
                if let Some(Some(wave)) = traced
                    && !wave.has_ended()
                {
                    wave.leave(now, state);
                }
            }
            68 | 69 | 72..=75 => {
                state.slots.restore(slot, now);
                let Some(traced) = traced else { return };
                // A wave comes back in any free slot, so it is not the one that ended here.
                if let Some(ended) = traced.take_if(|wave| wave.has_ended()) {
                    ended.close(state);
                }
                let wave = traced.get_or_insert_with(|| Running::new(generation, slot, now, None));
                wave.suspend();
            }
            76..90 => {}
            _ => {
                let entry = state.entry(Pipe::new(pipe >> 2, pipe));
                state.slots.occupy(slot, now, entry);
                let begun = || Running::new(generation, slot, now, entry);
                if let Some(before) = traced.and_then(|wave| wave.replace(begun())) {
                    before.close(state);
                }
            }
        }
    }

    fn end(&mut self, word: u64, now: u64, state: &mut EngineState<'_>) {
        let slot = self.slot(word >> 8, bits(word, 15, 5));
        if let Some(Some(wave)) = self.traced(slot) {
            wave.end(now);
        }
        state.slots.vacate(slot, now);
    }
}
