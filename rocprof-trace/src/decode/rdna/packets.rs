//! The packets of gfx10 to gfx12: sequences of nibbles, of which the first give the type.

use crate::code::Generation::{self, Gfx10, Gfx11, Gfx12};
use crate::{Category, bits};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Packet {
    /// One that only moves the clock.
    Other,
    Timestamp,
    /// A timestamp that says that packets were lost.
    Lost,
    Instruction,
    VectorInstruction,
    Immediate,
    /// Of every wave in a mask.
    Immediates,
    /// The waves of a mask are ready to issue.
    Ready,
    /// The same before gfx12. It comes a cycle late, even after the issue that it belongs to.
    WasReady,
    JumpTarget,
    WaveStart,
    /// More bytes may follow it.
    ExtensibleWaveStart,
    WaveEnd,
    Register,
    Status,
}

#[derive(Clone, Copy, Debug)]
#[repr(align(8))]
pub(super) struct Layout {
    pub(super) packet: Packet,
    pub(super) nibbles: u8,
    /// Where the time since the packet before is.
    delay_shift: u8,
    delay_mask: u16,
    /// The cycles that the field leaves out.
    least_delay: u8,
}

impl Layout {
    /// The cycles since the packet before.
    #[inline]
    pub(super) fn delay(self, word: u64) -> u64 {
        (word >> self.delay_shift & u64::from(self.delay_mask)) + u64::from(self.least_delay)
    }
}

/// The layout of the packet that starts with each byte.
pub(super) fn layouts(generation: Generation) -> [Layout; 256] {
    const PAUSE: usize = 0b1000;
    let (gfx11, gfx12) = (generation == Gfx11, generation == Gfx12);
    std::array::from_fn(|byte| {
        let starts = |width: u32, pattern: usize| byte & ((1 << width) - 1) == pattern;
        let by_generation = |older, newer| if gfx12 { newer } else { older };
        let (packet, nibbles, (delay_shift, delay_width)) = match byte & 15 {
            0b0010 | 0b1010 => (Packet::Instruction, 5, (by_generation(4, 3), 3)),
            0b0011 | 0b1011 => (Packet::VectorInstruction, 3, (3, 3)),
            0b1101 => (Packet::Immediate, 3, (4, 3)),
            PAUSE => (Packet::Other, 2, (4, 4)),
            0b1001 => (Packet::Register, 16, (4, 3)),
            // An ALU or the memory pipe has run an instruction.
            0b1110 | 0b1111 => (Packet::Other, 2, (4, 2)),
            _ if starts(5, 0b0_0100) => (Packet::Immediates, 6, (5, 3)),
            _ if gfx12 && starts(5, 0b1_0100) => (Packet::Ready, 6, (5, 3)),
            _ if starts(5, 0b1_0100) => (Packet::WasReady, 6, (5, 3)),
            _ if starts(5, 0b0_1100) => (Packet::WaveStart, 8, (5, 2)),
            _ if gfx12 && starts(5, 0b1_1100) => (Packet::ExtensibleWaveStart, 10, (5, 2)),
            _ if starts(5, 0b1_1100) => (Packet::WaveStart, 12, (5, 2)),
            _ if starts(5, 0b1_0101) => (Packet::WaveEnd, 5, (5, 3)),
            // Room is made for a wave.
            _ if starts(5, 0b0_0101) => (Packet::Other, by_generation(5, 6), (5, 3)),
            // Data that a shader wrote, and on gfx12 counts of active lanes.
            _ if gfx12 && starts(7, 0b000_0110) => (Packet::Other, 14, (7, 3)),
            _ if gfx12 && starts(7, 0b100_0110) => (Packet::Other, 8, (7, 3)),
            _ if gfx12 && starts(7, 0b110_0110) => (Packet::Other, 6, (7, 3)),
            _ if gfx12 && starts(6, 0b01_0110) => (Packet::Other, 12, (6, 3)),
            _ if starts(5, 0b0_0110) => (Packet::Other, 13, (5, 3)),
            _ if starts(5, 0b1_0110) => (Packet::Other, 7, (5, 3)),
            _ if starts(7, 0b000_0001) => (Packet::Timestamp, if gfx11 { 12 } else { 16 }, (0, 0)),
            _ if starts(7, 0b010_0001) => (Packet::JumpTarget, by_generation(16, 18), (8, 3)),
            _ if starts(7, 0b101_0001) => (Packet::Status, 6, (7, 9)),
            // The header, utilisation, the start of a dispatch, and two sizes of event.
            _ if starts(7, 0b001_0001) => (Packet::Other, 16, (0, 0)),
            _ if starts(7, 0b011_0001) => (
                Packet::Other,
                if generation == Gfx10 { 16 } else { 12 },
                (7, 2),
            ),
            _ if starts(7, 0b111_0001) => (Packet::Other, 16, (7, 3)),
            _ if starts(8, 0b0110_0001) => (Packet::Other, 6, (8, 3)),
            _ if starts(8, 0b1110_0001) => (Packet::Other, 8, (8, 3)),
            // Padding.
            _ => (Packet::Other, 1, (0, 0)),
        };
        Layout {
            packet,
            nibbles,
            delay_shift,
            delay_mask: (1 << delay_width) - 1,
            least_delay: if starts(4, PAUSE) { 4 } else { 0 },
        }
    })
}

/// What a [`Packet::Instruction`] says.
#[derive(Clone, Copy, Debug)]
pub(super) enum Operation {
    /// With the cycles that it takes.
    Plain(Category, u32),
    Jump,
    /// gfx12's wait at a barrier, which is reported when it is over.
    Wait,
    /// The barrier of earlier generations, which is reported on arrival.
    Barrier,
    Trap,
    ReturnFromTrap,
    /// It belongs to the neighbouring SIMD.
    Foreign,
    /// It leaves no step, but ends a barrier. That includes graphics, and, as in AMD's decoder,
    /// gfx10's packets of the neighbouring SIMD.
    Other,
}

/// What each operation code means, given the trace's header.
pub(super) fn operations(generation: Generation, header: u64) -> [Operation; 256] {
    use Category::{BranchNotTaken, BranchTaken, Flat, Lds, Message, RayTracing};
    use Category::{Scalar, ScalarMemory, Vector, VectorMemory};
    let (gfx10, gfx12) = (generation == Gfx10, generation == Gfx12);
    // Double precision runs at a rate that the header gives, and some of it more slowly still.
    let double = (1 << bits(header, 28, if gfx10 { 4 } else { 3 }) >> 1).max(1);
    let slower = 1 << bits(header, 33, 3);
    std::array::from_fn(|code| {
        let code = code as u32;
        // Most codes come in runs, of one cycle more each.
        let run = |category, first, cycles| (category, code - first + cycles);
        let (category, cycles) = match code {
            5 => return Operation::Jump,
            6 => return Operation::Trap,
            19 if gfx12 => return Operation::Wait,
            19 => return Operation::Barrier,
            117 => return Operation::ReturnFromTrap,
            80..=101 | 119 if !gfx10 => return Operation::Foreign,
            0 | 7 | 112..=114 | 135..=137 => (Scalar, 1),
            1 | 2 | 150 | 151 => (ScalarMemory, 1),
            3 => (BranchTaken, 1),
            4 => (BranchNotTaken, 1),
            // A fatal halt.
            8 => (Category::Trap, 1),
            9 | 122 | 138 => (Message, 1),
            12..=14 if gfx10 => (Vector, double << (code - 12)),
            15 if gfx10 => (Vector, 16 * double),
            16 | 17 if gfx10 => (Vector, double),
            10 | 15 if generation == Gfx11 => (Vector, double),
            10 | 12 | 16..=18 | 115 | 153 => (Vector, 1),
            13 | 116 => (Vector, 2),
            11 | 14 => (Vector, 4),
            15 => (Vector, 16),
            30..=34 if gfx10 => run(Flat, 30, 1),
            36..=40 if gfx10 => run(VectorMemory, 36, 1),
            28..=32 => run(Flat, 28, 2),
            33..=34 => run(VectorMemory, 33, 1),
            35..=40 => run(VectorMemory, 35, 1),
            41 | 110 | 111 => (Lds, 1),
            42..=46 => run(Lds, 42, 1),
            47..=48 => run(VectorMemory, 47, 1),
            49..=54 => run(VectorMemory, 49, 1),
            55..=66 => run(VectorMemory, 55, 1),
            68..=71 => run(VectorMemory, 68, 1),
            72..=78 => run(VectorMemory, 72, 2),
            103..=104 => run(RayTracing, 103, 8),
            105..=106 => run(RayTracing, 105, 11),
            118 => (if gfx12 { RayTracing } else { Lds }, 6),
            121 => (RayTracing, 10),
            140..=143 => (Vector, 8 << (code - 140)),
            146 => (Vector, double),
            147 => (Vector, double * slower),
            152 => (Scalar, 3),
            155 => (Scalar, 2),
            156 => (Scalar, 5),
            222.. => run(VectorMemory, 222, 1),
            _ => return Operation::Other,
        };
        Operation::Plain(category, cycles)
    })
}
