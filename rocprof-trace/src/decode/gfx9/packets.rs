//! gfx9's packets: whole numbers of 16-bit words, with the type in the low four bits.

use crate::{Category, bits};

pub(super) const MISC: u64 = 0;
pub(super) const TIMESTAMP: u64 = 1;
pub(super) const REGISTER: u64 = 2;
pub(super) const WAVE_START: u64 = 3;
pub(super) const COMPUTE_REGISTER: u64 = 5;
pub(super) const WAVE_END: u64 = 6;
pub(super) const INSTRUCTION: u64 = 10;
pub(super) const JUMP_TARGET: u64 = 11;
pub(super) const ISSUE: u64 = 13;
pub(super) const COUNTERS: u64 = 14;
pub(super) const PRIVATE_COMPUTE_REGISTER: u64 = 15;

/// In bytes, by type.
pub(super) const LENGTHS: [u8; 16] = [2, 8, 8, 4, 2, 6, 2, 2, 2, 2, 2, 8, 6, 4, 8, 6];

// The kinds of `MISC`.
pub(super) const TIME_RESET: u64 = 1;
pub(super) const PACKETS_LOST: u64 = 2;
pub(super) const SAVE_CONTEXT: u64 = 6;

/// What the second packet of an instruction says.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    /// With the cycles that the packet takes to be written.
    Plain(Category, u64),
    Jump,
    Trap,
    /// An access to memory is tried again, after a page fault.
    Replay(Category),
}

impl Kind {
    pub(super) fn of(code: u64) -> Self {
        match code {
            0 | 16 => Self::Plain(Category::ScalarMemory, 5),
            1 | 17 => Self::Plain(Category::Scalar, 5),
            2 | 3 => Self::Plain(Category::VectorMemory, 0),
            4 | 14 => Self::Plain(Category::Flat, 0),
            5 | 18 | 28 => Self::Plain(Category::Vector, 2),
            6 => Self::Plain(Category::Lds, 1),
            7 => Self::Jump,
            12 => Self::Plain(Category::BranchTaken, 1),
            13 => Self::Plain(Category::BranchNotTaken, 1),
            15 => Self::Plain(Category::Message, 1),
            19 | 20 => Self::Replay(Category::ScalarMemory),
            21 | 22 => Self::Replay(Category::VectorMemory),
            23 | 24 => Self::Replay(Category::Flat),
            29 => Self::Trap,
            // Graphics only: a replay of nothing.
            _ => Self::Replay(Category::Unknown),
        }
    }
}

pub(super) fn is_clock_packet(packet: u64) -> bool {
    packet & 15 == TIMESTAMP || packet & 0xe00f == TIME_RESET << 13
}

pub(super) fn index_of_step(packet: u64) -> usize {
    bits(packet, 5, 6) as usize
}
