use std::sync::Arc;

use super::Timestamp;

/// Waves that were found at one instruction, when the GPU was sampled.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sample {
    /// When, or zero if the vendor does not say.
    pub time: Timestamp,
    /// The [id](super::Dispatch::id) of their dispatch, or 0.
    pub dispatch: u64,
    /// The [correlation](super::Dispatch::correlation) of their dispatch, or 0.
    pub correlation: u64,
    /// How many samples this stands for.
    pub count: u64,
    /// Where they were.
    pub instruction: SampledInstruction,
    /// Why they did not issue, in the vendor's word. `None` if they did, or the method cannot tell.
    pub stall: Option<Arc<str>>,
}

/// What a vendor, or a file, says of a sampled instruction.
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

/// Some of the bytes of a thread trace, or of the code that it takes to read one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Piece {
    /// What they are of.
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

/// What a [`Piece`] is of.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Whole {
    /// The ELF file of the code object of this id.
    Code(u64),
    /// What one shader engine traced.
    ThreadTrace {
        /// The [id](super::Dispatch::id) of the dispatch, or 0 for a stretch of time.
        dispatch: u64,
        /// Counts the process's stretches from 1, and is 0 for a dispatch.
        stretch: u64,
        /// The [node](super::Agent::node) of the GPU.
        node: u32,
        /// The number of the shader engine.
        engine: u32,
        /// The counters that were read during the trace.
        counters: Vec<String>,
    },
}
