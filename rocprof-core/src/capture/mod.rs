//! The capture: rocprof's own file format. `docs/capture-format.md` specifies it.
//!
//! A capture is a series of segments, each readable alone. A segment is a series of checksummed
//! blocks, and a block a series of records. `records` has the writer and reader of each kind.

mod block;
mod decoder;
mod definitions;
mod encoder;
mod origin;
mod overlap;
mod reader;
mod records;
mod resume;
mod scanner;
mod tables;
#[cfg(test)]
mod tests;
mod unknown;
mod wire;
mod writer;

pub use block::{
    TRAILER_LEN, ends_in_trailer, flag_as_converted, is_capture, is_converted, trailer,
};
pub use definitions::Definitions;
pub use origin::Origin;
pub use reader::{Fault, Reader};
pub use records::{SiteHandle, ThreadWriter};
pub use resume::{Resumed, resume};
pub use writer::{Block, Writer};
