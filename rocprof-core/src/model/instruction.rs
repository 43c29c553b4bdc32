use std::sync::Arc;

use super::Timestamp;

/// A PC sample: waves that were at one instruction when the GPU was sampled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sample {
    /// When, or zero if the vendor does not say.
    pub time: Timestamp,
    /// The [id](super::Dispatch::id) of their dispatch, or 0.
    pub dispatch: u64,
    /// The [correlation](super::Dispatch::correlation) of their dispatch, or 0.
    pub correlation: u64,
    /// How many samples this represents.
    pub count: u64,
    /// Where they were.
    pub instruction: SampledInstruction,
    /// The vendor's stall reason. `None` if the waves issued, or the sampling method does not say.
    pub stall: Option<Arc<str>>,
}

/// A sampled instruction, as the vendor or an imported file describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct SampledInstruction {
    /// The id of its code object, or 0.
    pub code_object: u64,
    /// The symbol of its function.
    pub function: Option<Arc<str>>,
    /// Its offset in that function if one is named, and otherwise in the code object.
    pub offset: Option<u64>,
    /// Its assembly.
    pub text: Option<Arc<str>>,
    /// Its source line, as `file:line`.
    pub source: Option<Arc<str>>,
}

/// Part of a thread trace, or of a code object that is needed to decode one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Piece {
    /// What the bytes belong to.
    pub whole: Whole,
    /// The length of the whole.
    pub length: u64,
    /// Where in the whole they start. Pieces come in order.
    pub offset: u64,
    /// The bytes.
    pub bytes: Vec<u8>,
}

impl Piece {
    /// Cuts `bytes` into pieces that suit a capture.
    pub fn cut<'a>(whole: &'a Whole, bytes: &'a [u8]) -> impl Iterator<Item = Self> + 'a {
        const LENGTH: usize = 128 << 10;
        bytes.chunks(LENGTH).enumerate().map(|(index, piece)| Self {
            whole: whole.clone(),
            length: bytes.len() as u64,
            offset: (index * LENGTH) as u64,
            bytes: piece.into(),
        })
    }
}

/// What a [`Piece`] belongs to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Whole {
    /// The ELF file of the code object of this id.
    Code(u64),
    /// What one shader engine traced.
    ThreadTrace {
        /// The [id](super::Dispatch::id) of the dispatch, or 0 for a time range.
        dispatch: u64,
        /// The number of the time range, from 1, or 0 for a dispatch.
        stretch: u64,
        /// The [node](super::Agent::node) of the GPU.
        node: u32,
        /// The number of the shader engine.
        engine: u32,
        /// The counters that were read during the trace.
        counters: Vec<String>,
    },
}
