//! The packets of gfx11 and gfx12: sequences of nibbles, of which the first give the type.

use crate::Category;
use crate::code::Generation;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Packet {
    /// One that only moves the clock.
    Other,
    /// Time that has passed, less four cycles.
    Pause,
    Timestamp,
    Instruction,
    VectorInstruction,
    Immediate,
    /// Of every wave in a mask.
    Immediates,
    /// The waves of a mask are ready to issue.
    Ready,
    JumpTarget,
    WaveStart,
    /// With more fields, and on gfx12 perhaps another byte.
    LongWaveStart,
    WaveEnd,
    Register,
    Status,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub(super) packet: Packet,
    pub(super) nibbles: u8,
    /// The lowest bit and the width of the time since the packet before.
    pub(super) delay: (u8, u8),
}

/// The layout of the packet that starts with each byte.
pub(super) fn layouts(generation: Generation) -> [Layout; 256] {
    let gfx12 = generation == Generation::Gfx12;
    std::array::from_fn(|byte| {
        let starts = |width: u32, pattern: usize| byte & ((1 << width) - 1) == pattern;
        let by_generation = |older, newer| if gfx12 { newer } else { older };
        let (packet, nibbles, delay) = match byte & 15 {
            0b0010 | 0b1010 => (Packet::Instruction, 5, (by_generation(4, 3), 3)),
            0b0011 | 0b1011 => (Packet::VectorInstruction, 3, (3, 3)),
            0b1101 => (Packet::Immediate, 3, (4, 3)),
            0b1000 => (Packet::Pause, 2, (4, 4)),
            0b1001 => (Packet::Register, 16, (4, 3)),
            // An ALU or the memory pipe has run an instruction.
            0b1110 | 0b1111 => (Packet::Other, 2, (4, 2)),
            _ if starts(5, 0b0_0100) => (Packet::Immediates, 6, (5, 3)),
            _ if starts(5, 0b1_0100) => (Packet::Ready, 6, (5, 3)),
            _ if starts(5, 0b0_1100) => (Packet::WaveStart, 8, (5, 2)),
            _ if starts(5, 0b1_1100) => (Packet::LongWaveStart, by_generation(12, 10), (5, 2)),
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
            _ if starts(7, 0b000_0001) => (Packet::Timestamp, by_generation(12, 16), (0, 0)),
            _ if starts(7, 0b010_0001) => (Packet::JumpTarget, by_generation(16, 18), (8, 3)),
            _ if starts(7, 0b101_0001) => (Packet::Status, 6, (7, 9)),
            // The header, utilisation, the start of a dispatch, and two sizes of event.
            _ if starts(7, 0b001_0001) => (Packet::Other, 16, (0, 0)),
            _ if starts(7, 0b011_0001) => (Packet::Other, 12, (7, 2)),
            _ if starts(7, 0b111_0001) => (Packet::Other, 16, (7, 3)),
            _ if starts(8, 0b0110_0001) => (Packet::Other, 6, (8, 3)),
            _ if starts(8, 0b1110_0001) => (Packet::Other, 8, (8, 3)),
            // Padding.
            _ => (Packet::Other, 1, (0, 0)),
        };
        Layout {
            packet,
            nibbles,
            delay,
        }
    })
}

/// What a [`Packet::Instruction`] says.
#[derive(Clone, Copy, Debug)]
pub(super) enum Operation {
    /// With the cycles that it takes.
    Plain(Category, u64),
    Jump,
    Barrier,
    Trap,
    ReturnFromTrap,
    /// It belongs to the neighbouring SIMD, or is only for graphics.
    Foreign,
}

/// What each operation code means, given the trace's header.
pub(super) fn operations(generation: Generation, header: u64) -> [Operation; 256] {
    use Category::{BranchNotTaken, BranchTaken, Flat, Lds, Message, RayTracing};
    use Category::{Scalar, ScalarMemory, Vector, VectorMemory};
    let gfx12 = generation == Generation::Gfx12;
    // Double precision runs at a rate that the header gives, and some of it more slowly still.
    let double = (1 << crate::bits(header, 28, 3) >> 1).max(1);
    let slower = 1 << crate::bits(header, 33, 3);
    std::array::from_fn(|code| {
        let code = code as u64;
        // Most codes come in runs, of one cycle more each.
        let run = |category, first, cycles| (category, code - first + cycles);
        let (category, cycles) = match code {
            5 => return Operation::Jump,
            6 | 8 => return Operation::Trap,
            19 => return Operation::Barrier,
            117 => return Operation::ReturnFromTrap,
            0 | 7 | 112..=114 | 135..=137 => (Scalar, 1),
            1 | 2 | 150 | 151 => (ScalarMemory, 1),
            3 => (BranchTaken, 1),
            4 => (BranchNotTaken, 1),
            9 | 122 | 138 => (Message, 1),
            10 | 15 if !gfx12 => (Vector, double),
            10 | 12 | 16..=18 | 115 | 153 => (Vector, 1),
            13 | 116 => (Vector, 2),
            11 | 14 => (Vector, 4),
            15 => (Vector, 16),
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
            _ => return Operation::Foreign,
        };
        Operation::Plain(category, cycles)
    })
}
