//! Decodes the length and kind of an instruction, following AMD's ISA manuals. That is enough to
//! follow a wave, so no statistic depends on a disassembler.

use self::Generation::{Gfx9, Gfx10, Gfx11, Gfx12};
use crate::Category::{Flat, Immediate, Lds, Scalar, ScalarMemory, Vector, VectorMemory};
use crate::{Category, bits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Generation {
    Gfx9 = 9,
    Gfx10 = 10,
    Gfx11 = 11,
    Gfx12 = 12,
}

impl Generation {
    pub(crate) const ALL: [Self; 4] = [Gfx9, Gfx10, Gfx11, Gfx12];

    /// Of a name such as `gfx90a`: all but the last two digits.
    pub(crate) fn of(architecture: &str) -> Option<Self> {
        let name = architecture.split(':').next()?;
        match name.get(..name.len().checked_sub(2)?)? {
            "gfx9" => Some(Gfx9),
            "gfx10" => Some(Gfx10),
            "gfx11" => Some(Gfx11),
            "gfx12" if name.starts_with("gfx120") => Some(Gfx12),
            _ => None,
        }
    }
}

/// How an instruction shows in a trace, and where a wave goes after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// One step of this category.
    Plain(Category),
    /// No step at all.
    Silent,
    /// A branch, with its offset in words from the next instruction.
    Branch(i16),
    /// A call, with its offset in words.
    Call(i16),
    /// A jump to an address in registers, which the trace gives.
    Jump,
    /// gfx9's barrier: a step to arrive, and another to leave.
    Barrier,
    /// gfx12's wait at a barrier, which may leave no step.
    BarrierWait,
    /// gfx950's matrix product with scales: two instructions, traced as one.
    ScaledMatrix,
    /// The end of the wave.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub(crate) length: u8,
    pub(crate) role: Role,
}

/// This operand means that a literal word follows the instruction.
const LITERAL: u64 = 255;

impl Shape {
    /// The shape of the first instruction in `code`, or `None` if it is truncated.
    #[inline(always)]
    pub(crate) fn of(code: &[u8], generation: Generation) -> Option<Self> {
        let word = match code.first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => u32::from_le_bytes(*code.first_chunk()?).into(),
        };
        let (words, role) = match (bits(word, 30, 2), generation) {
            (0 | 1, _) => (
                1 + u8::from(has_vector_suffix(word, generation)),
                Role::Plain(Vector),
            ),
            (2, _) => scalar(word, generation),
            (_, Gfx9) => long_gfx9(word),
            (_, Gfx10) => long_gfx10(word),
            _ => long_from_gfx11(word, generation),
        };
        let length = 4 * words;
        (usize::from(length) <= code.len()).then_some(Self { length, role })
    }
}

/// Whether a VOP1, VOP2 or VOPC instruction has a literal, or an SDWA or DPP word.
fn has_vector_suffix(word: u64, generation: Generation) -> bool {
    let (opcode, source) = (bits(word, 25, 6), bits(word, 0, 9));
    match generation {
        Gfx9 => matches!(source, 249 | 250 | LITERAL) || matches!(opcode, 23 | 24 | 36 | 37),
        Gfx10 if source == 249 || matches!(opcode, 32 | 33) => true,
        _ => extends_rdna_vector(source) || matches!(opcode, 44 | 45 | 55 | 56),
    }
}

fn extends_rdna_vector(source: u64) -> bool {
    matches!(source, 233 | 234 | 250 | LITERAL)
}

fn scalar(word: u64, generation: Generation) -> (u8, Role) {
    const SOP1: u64 = 0x7d;
    const SOPP: u64 = 0x7f;
    const SOPK: u64 = 0x60;
    let literals = [0, 8].map(|low| bits(word, low, 8) == LITERAL);
    let offset = word as i16;
    match bits(word, 23, 7) {
        SOPP => (1, control(bits(word, 16, 7), offset, generation)),
        SOP1 => {
            let role = match (generation, bits(word, 8, 8)) {
                (Gfx9, 29..=31) | (Gfx10, 32..=34) | (Gfx11 | Gfx12, 72..=74) => Role::Jump,
                // Messages that return a value, and barriers.
                (Gfx11 | Gfx12, 76..=79 | 82 | 88) => Role::Plain(Immediate),
                _ => Role::Plain(Scalar),
            };
            (1 + u8::from(literals[0]), role)
        }
        opcode @ SOPK..SOP1 => match (generation, opcode - SOPK) {
            (Gfx9, 20) | (Gfx10, 21) | (Gfx11 | Gfx12, 19) => (2, Role::Plain(Scalar)),
            (Gfx9, 21) | (Gfx10, 22) | (Gfx11 | Gfx12, 20) => (1, Role::Call(offset)),
            // `s_version`, and the waits for one counter.
            (Gfx10, 1 | 23..=26) | (Gfx11 | Gfx12, 1 | 24..=27) => (1, Role::Plain(Immediate)),
            _ => (1, Role::Plain(Scalar)),
        },
        // `s_fmaak_f32` and `s_fmamk_f32`.
        69 | 70 if matches!(generation, Gfx11 | Gfx12) => (2, Role::Plain(Scalar)),
        _ => (
            1 + u8::from(literals[0] || literals[1]),
            Role::Plain(Scalar),
        ),
    }
}

fn control(opcode: u64, offset: i16, generation: Generation) -> Role {
    match (generation, opcode) {
        (Gfx9 | Gfx10, 1 | 27 | 30) | (Gfx11 | Gfx12, 48..=50) => Role::End,
        (Gfx9 | Gfx10, 2 | 4..=9 | 23..=26) | (Gfx11 | Gfx12, 32..=42) => Role::Branch(offset),
        (Gfx9, 10) => Role::Barrier,
        (Gfx12, 20) => Role::BarrierWait,
        // Changes of mode.
        (Gfx9, 28 | 29) | (Gfx10, 36 | 37) | (Gfx11 | Gfx12, 17 | 18) => Role::Plain(Scalar),
        // `s_delay_alu` and `s_wait_alu`.
        (Gfx11, 7) | (Gfx12, 7 | 8) => Role::Silent,
        _ => Role::Plain(Immediate),
    }
}

fn long_gfx9(word: u64) -> (u8, Role) {
    /// `v_mfma_ld_scale_b32`.
    const LOAD_SCALE: u64 = 0xd3ac;
    let (words, category) = match bits(word, 26, 4) {
        0x0 => (2, ScalarMemory),
        0x4 if bits(word, 16, 16) == LOAD_SCALE => return (4, Role::ScaledMatrix),
        0x4 => (2, Vector),
        0x5 => (1, Vector),
        0x6 => (2, Lds),
        0x7 => (2, flat(bits(word, 14, 2))),
        0x8 | 0xa | 0xc => (2, VectorMemory),
        0x1 => return (2, Role::Silent),
        _ => (1, Category::Unknown),
    };
    (words, Role::Plain(category))
}

fn long_gfx10(word: u64) -> (u8, Role) {
    let (words, category) = match bits(word, 26, 4) {
        0x2 => (1, Vector),
        0x3 | 0x5 => {
            let sources = [32, 41, 50].map(|low| bits(word, low, 9));
            (2 + u8::from(sources.contains(&LITERAL)), Vector)
        }
        0x6 => (2, Lds),
        0x7 => (2, flat(bits(word, 14, 2))),
        0x8 | 0xa => (2, VectorMemory),
        // An image access, with up to three words of further address registers.
        0xc => (2 + bits(word, 1, 2) as u8, VectorMemory),
        0xd => (2, ScalarMemory),
        0xe => return (2, Role::Silent),
        _ => (1, Category::Unknown),
    };
    (words, Role::Plain(category))
}

fn long_from_gfx11(word: u64, generation: Generation) -> (u8, Role) {
    let source = |index: u32| bits(word, 32 + 9 * index, 9);
    let three_operands = || {
        let suffix = extends_rdna_vector(source(0)) || source(1) == LITERAL || source(2) == LITERAL;
        (2 + u8::from(suffix), Vector)
    };
    let (words, category) = match (bits(word, 26, 4), generation) {
        (0x2, _) => {
            // A pair of instructions, which share one literal.
            let constant = |opcode| matches!(opcode, 1 | 2);
            let suffix = constant(bits(word, 22, 4)) || constant(bits(word, 17, 5));
            let suffix = suffix || bits(word, 0, 9) == LITERAL || source(0) == LITERAL;
            (2 + u8::from(suffix), Vector)
        }
        (0x3, _) => match bits(word, 24, 2) {
            0 => three_operands(),
            1 => (2, Vector),
            _ => (1, Lds),
        },
        (0x5, _) => three_operands(),
        (0x6, _) => (2, Lds),
        (0xd, _) => (2, ScalarMemory),
        (0xe, _) => return (2, Role::Silent),
        (0x7, Gfx11) => (2, flat(bits(word, 16, 2))),
        (0x8 | 0xa, Gfx11) => (2, VectorMemory),
        (0xc, Gfx11) => (2 + bits(word, 0, 1) as u8, VectorMemory),
        (0xb, Gfx12) => (3, flat(bits(word, 24, 2))),
        (0x1 | 0x4 | 0x9, Gfx12) => (3, VectorMemory),
        _ => (1, Category::Unknown),
    };
    (words, Role::Plain(category))
}

/// The other segments are scratch and global memory.
fn flat(segment: u64) -> Category {
    if segment == 0 { Flat } else { VectorMemory }
}
